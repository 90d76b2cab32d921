"""The instructions that all engine code comes down to, and the backend that now receives them.

There are two backends. `compiler/emitter.py` writes each instruction as LLVM code, and
`interpreter/evaluator.py` carries it out at once with NumPy. Neither converts or broadcasts on its own:
operands arrive with one type and one width.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np

from jostle.native.runtime.layout import Layout

Code = Any  # a backend's own form of a number, of lanes or of a pointer: an LLVM value, or NumPy data
Element = Any  # the type of one number, which is one of the following
BOOL, I8, I32, U32, I64 = np.bool_, np.int8, np.int32, np.uint32, np.int64
F32, F64, POINTER = np.float32, np.float64, np.void


class Backend(Protocol):
    """Receives instructions. A `width` is a number of lanes, or 0 for a lone number."""

    # Numbers

    def type_of(self, code: Code) -> tuple[Element, int]:
        """The element and the width."""

    def contents(self, code: Code) -> Any:
        """The numbers themselves, which only the interpreter knows."""

    def constant(self, number: float, element: Element, width: int = 0) -> Code:
        """A number, repeated in each lane. An integer that is too large wraps around."""

    def unary(self, operation: str, code: Code) -> Code:
        """One of `neg`, `invert`, `abs`, `sqrt`, `floor`, and LLVM's bit counts `cttz`, `ctlz`, `ctpop`."""

    def binary(self, operation: str, a: Code, b: Code) -> Code:
        """An operator or a comparison, named as in the `operator` module. Integers divide as in C."""

    def fma(self, a: Code, b: Code, c: Code) -> Code:
        """a × b + c, rounded once."""

    def select(self, condition: Code, yes: Code, no: Code) -> Code:
        """A choice in each lane. A lone condition serves all lanes."""

    def convert(self, code: Code, source: Element, target: Element) -> Code:
        """A cast as in C. The source is named because a `U32` is held in an `I32`."""

    def reinterpret(self, code: Code, element: Element) -> Code:
        """The same bits as another type. Lanes become fewer or more as their size changes."""

    # Lanes

    def splat(self, code: Code, width: int) -> Code:
        """A lone number in every lane."""

    def into_lanes(self, codes: Sequence[Code]) -> Code:
        """Lone numbers, one in each lane."""

    def extract(self, code: Code, index: Code) -> Code:
        """The number in one lane."""

    def shuffle(self, a: Code, b: Code, order: Sequence[int]) -> Code:
        """The lanes that `order` names, counting on from those of `a` to those of `b`."""

    def compress(self, condition: Code, code: Code) -> Code:
        """The lanes in which the condition holds, moved to the front. The rest may be anything."""

    def lane_bits(self, condition: Code) -> Code:
        """An `I64` with a bit for each lane."""

    # Memory

    def offset(self, pointer: Code, size: Code) -> Code:
        """A pointer moved by so many bytes."""

    def load(self, pointer: Code, element: Element, width: int = 0, typed: bool = True) -> Code:
        """Read memory. `typed` promises that these bytes are only ever accessed as this element."""

    def store(self, pointer: Code, code: Code, typed: bool = True) -> None:
        """Write memory, with the same promise."""

    def allocate(self, size: int) -> Code:
        """A pointer to so many bytes, which last until the running kernel returns."""

    def copy(self, target: Code, source: Code, size: int) -> None:
        """Copy bytes, which may overlap."""

    def zero(self, target: Code, size: int) -> None:
        """Clear bytes."""

    def atomic(self, operation: str, pointer: Code, *operands: Code) -> Code:
        """An atomic `load`, `store`, `add`, `swap` or `compare_and_swap` of an `I64`.

        The last tells whether it succeeded. The others give the value before, except for `store`.
        """

    # Control

    def if_any(
        self, condition: Code, action: Callable[[], object], likely: bool | None = None
    ) -> Callable[[Code, Code], Code]:
        """Run `action` if the condition holds in some lane.

        The result is a function, which merges a value from the action with one for when it was skipped.
        """

    def check_index(self, index: Code, capacity: Code) -> None:
        """Fail, as below, unless 0 ≤ index < capacity."""

    def fail_if(self, condition: Code) -> None:
        """Leave every running kernel, so that Python gets an `IndexError`."""

    def call_kernel(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        """Call the function of a kernel on any values."""

    def kernel_address(self, name: str, function: Callable[..., Any], layouts: list[Layout]) -> Code:
        """An `I64` by which `call_address` can call a kernel."""

    def call_address(self, address: Code, arguments: Sequence[Code]) -> Code:
        """Call a C function, or a kernel, that takes and gives `I64`."""

    # Hints, which change no result

    def prefetch(self, pointer: Code) -> None:
        """Ask for a cache line."""

    def memory_barrier(self) -> None:
        """Keep no loaded value in a register beyond this point."""

    def value_barrier(self, code: Code) -> Code:
        """The same lanes, computed by this point."""

    def pause(self) -> None:
        """Tell the CPU that this thread is spinning."""


class Scope:
    """A part of a formula that may be skipped. What it computes is of no use once it has ended."""

    has_ended = False


class ThreadContext(threading.local):
    """Whether this thread is compiling or interpreting a kernel, and where its instructions go."""

    in_kernel = False
    backend: Backend
    scope = Scope()


context = ThreadContext()


@contextlib.contextmanager
def in_scope() -> Iterator[None]:
    """Mark what follows as a part of a formula that may be skipped."""
    outer, context.scope = context.scope, Scope()
    try:
        yield
    finally:
        context.scope.has_ended, context.scope = True, outer


@contextlib.contextmanager
def running_on(backend: Backend) -> Iterator[None]:
    """Send this thread's instructions to a backend for a while."""
    outer = dict(vars(context))
    context.in_kernel, context.backend = True, backend
    try:
        yield
    finally:
        vars(context).clear()
        vars(context).update(outer)
