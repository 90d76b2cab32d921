"""Loads object code into this process."""

import contextlib
import functools
import signal
import threading
from collections.abc import Iterator
from typing import Any

from llvmlite import binding as llvm

from jostle.native.compiler.targets import host_target


@functools.cache
def _engine() -> Any:
    """LLVM's just-in-time linker, which keeps the loaded code."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_target().machine())


@contextlib.contextmanager
def _interrupts_postponed() -> Iterator[None]:
    """Hold `KeyboardInterrupt` back until the end. In the middle of llvmlite it can free memory twice."""
    numbers = signal.valid_signals() if threading.current_thread() is threading.main_thread() else ()
    interrupts = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]
    received: list[int] = []
    try:
        for number in interrupts:
            signal.signal(number, lambda number, frame: received.append(number))
        yield
    finally:
        for number in interrupts:
            signal.signal(number, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt


@_interrupts_postponed()
def load_code(code: bytes, symbol: str) -> int:
    """Load object code for the life of the process, and give the address of a function in it."""
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(symbol))
