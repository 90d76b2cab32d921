"""The CPU that code is compiled for, the environment's switches, and the loading of object code."""

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from llvmlite import binding as llvm

INTERPRET = os.environ.get("JOSTLE_INTERPRET", "") not in ("", "0")  # run kernels as plain Python
BOUNDS_CHECKS = INTERPRET or os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
FAILED = -(2**62)  # what a kernel returns when a bounds check stops it


@functools.cache
def cpu() -> tuple[str, str]:
    """The name and features of this CPU, or of the one that `NUMBA_CPU_NAME` asks for."""
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _lane_count() -> int:
    """How many float32 numbers a vector register holds, and at least 8. `JOSTLE_LANES` may ask otherwise."""
    asked = os.environ.get("JOSTLE_LANES") or ("16" if "+avx512f" in cpu()[1].split(",") else "8")
    if asked not in ("8", "16"):
        raise ValueError(f"JOSTLE_LANES must be 8 or 16, not {asked!r}")
    return int(asked)


LANES = _lane_count()  # how many bodies, pairs or constraints are handled at once. No result depends on it.


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def target_machine() -> Any:
    """LLVM's code generator for that CPU."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(*cpu(), opt=2, codemodel="jitdefault", jit=True)


@functools.cache
def _engine() -> Any:
    """LLVM's just-in-time linker, which keeps the loaded code."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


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
