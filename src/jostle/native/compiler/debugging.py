"""Refuses `print` and `breakpoint()` in compiled code.

They would run once, inside the compiler, where there are no numbers to look at, and never again.
"""

import contextlib
import dis
import sys
from collections.abc import Callable, Iterator
from typing import Any

from jostle.native.language.backend import context

DEBUGGING_HINT = "set JOSTLE_INTERPRET=1 to run the kernels as plain Python"


def refuse_debugging_calls(function: Callable[..., Any]) -> None:
    """Raise if a kernel names one. It reads bytecode, as Numba fails obscurely on a formatted string."""
    for instruction in dis.get_instructions(function):
        loads = instruction.opname in ("LOAD_GLOBAL", "IMPORT_NAME")
        if loads and instruction.positions and instruction.argval in ("print", "breakpoint", "pdb"):
            place = f"{function.__code__.co_filename}:{instruction.positions.lineno}"
            raise TypeError(f"{place}: a compiled kernel cannot use {instruction.argval}: {DEBUGGING_HINT}")


@contextlib.contextmanager
def refusing_breakpoints() -> Iterator[None]:
    """For a while, have `breakpoint()` raise in a formula that is being compiled."""
    usual = sys.breakpointhook

    def hook(*arguments: Any, **keywords: Any) -> Any:
        if context.in_kernel:
            raise TypeError(f"compiled code cannot stop at a breakpoint: {DEBUGGING_HINT}")
        return usual(*arguments, **keywords)  # another thread has reached one

    sys.breakpointhook = hook
    try:
        yield
    finally:
        sys.breakpointhook = usual
