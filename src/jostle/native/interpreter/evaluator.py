"""The interpreter's backend, which carries out each instruction at once.

A number is a NumPy scalar and lanes are a NumPy array, which round and wrap around as the CPU does. A pointer
is a Python integer, through which ctypes reaches the very memory that compiled code would use.
"""

import ctypes
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jostle.native.interpreter.adaptation import adapted, as_variable
from jostle.native.language.backend import (
    F32,
    F64,
    I64,
    POINTER,
    U32,
    Code,
    Element,
    ThreadContext,
    context,
    running_on,
)
from jostle.native.language.references import Place, Reference
from jostle.native.language.values import Value
from jostle.native.runtime.layout import Layout, Struct
from jostle.native.runtime.records import aligned_zeros

NULL_PAGE = 4096  # bytes; an address below this is a field of a record that a null pointer names
_c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
# NumPy has no fused multiply-add. C's is rounded exactly, like the CPU's instruction.
C_FMA = {
    element: ctypes.CFUNCTYPE(kind, kind, kind, kind)((name, _c_library))
    for element, kind, name in ((F32, ctypes.c_float, "fmaf"), (F64, ctypes.c_double, "fma"))
}


def _remainder(a: Code, b: Code) -> Code:
    """The remainder of integers, with the sign of `a` as in C."""
    if not b.all():
        raise ZeroDivisionError("integer division by zero")
    return np.fmod(a, b)


def _counting_bits(count: Callable[[int, int], int]) -> Callable[[Code], Code]:
    """An instruction, from a function of an unsigned Python integer and its size in bits."""

    def apply(code: Code) -> Code:
        size = 8 * code.itemsize
        counts = [count(number % 2**size, size) for number in code.ravel().tolist()]
        return np.array(counts, code.dtype).reshape(code.shape)[()]

    return apply


UNARY_OPERATIONS: dict[str, Callable[[Code], Code]] = {
    "neg": operator.neg,
    "invert": operator.invert,
    "abs": abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "cttz": _counting_bits(lambda bits, size: (bits & -bits).bit_length() - 1 if bits else size),
    "ctlz": _counting_bits(lambda bits, size: size - bits.bit_length()),
    "ctpop": _counting_bits(lambda bits, size: bits.bit_count()),
}
BINARY_OPERATIONS: dict[str, Callable[[Code, Code], Code]] = {
    **{name.strip("_"): function for name, function in vars(operator).items() if not name.startswith("_")},
    "floordiv": lambda a, b: (a - _remainder(a, b)) // b,
    "mod": _remainder,
}
_kernels_by_address: dict[int, Callable[..., int]] = {}


def _checked(pointer: int) -> int:
    if pointer < NULL_PAGE:
        raise ValueError("a kernel used a null pointer, such as a Ref that was never set")
    return pointer


class Evaluator:
    """The methods of `Backend`, which describes them. Each call of a kernel has its own, as a stack frame."""

    def __init__(self) -> None:
        self.locals: list[Any] = []  # the memory of `local` and `local_array`

    def type_of(self, code: Code) -> tuple[Element, int]:
        kind = type(code)
        return (code.dtype.type, len(code)) if kind is np.ndarray else (POINTER if kind is int else kind, 0)

    def contents(self, code: Code) -> Any:
        return code.copy()

    def constant(self, number: float, element: Element, width: int = 0) -> Code:
        try:
            code = element(number)
        except OverflowError:
            code = np.uint64(int(number) % 2**64).astype(element)
        return self.splat(code, width) if width else code

    def unary(self, operation: str, code: Code) -> Code:
        return UNARY_OPERATIONS[operation](code)

    def binary(self, operation: str, a: Code, b: Code) -> Code:
        return BINARY_OPERATIONS[operation](a, b)

    def fma(self, a: Code, b: Code, c: Code) -> Code:
        element = a.dtype.type
        if a.ndim:
            return np.fromiter(map(C_FMA[element], a.tolist(), b.tolist(), c.tolist()), element)
        return element(C_FMA[element](float(a), float(b), float(c)))

    def select(self, condition: Code, yes: Code, no: Code) -> Code:
        return np.where(condition, yes, no) if condition.ndim else yes if condition else no

    def convert(self, code: Code, source: Element, target: Element) -> Code:
        if target is POINTER:
            return int(code)
        if source is POINTER:
            return I64(code)
        return (code.view(U32) if source is U32 else code).astype(target)

    def reinterpret(self, code: Code, element: Element) -> Code:
        return code.view(element)

    def splat(self, code: Code, width: int) -> Code:
        return np.array(code).repeat(width)

    def into_lanes(self, codes: Sequence[Code]) -> Code:
        return np.array(codes)

    def extract(self, code: Code, index: Code) -> Code:
        return code[index % len(code)]  # as on the CPU, any index gives some lane

    def shuffle(self, a: Code, b: Code, order: Sequence[int]) -> Code:
        return np.concatenate((a, b)).take(order)

    def compress(self, condition: Code, code: Code) -> Code:
        return code.take(np.argsort(~condition, kind="stable"))

    def lane_bits(self, condition: Code) -> Code:
        return I64(sum(holds << i for i, holds in enumerate(condition.ravel().tolist())))

    def offset(self, pointer: Code, size: Code) -> Code:
        return pointer + int(size)

    def load(self, pointer: Code, element: Element, width: int = 0, typed: bool = True) -> Code:
        if element is POINTER:
            return int(self.load(pointer, I64))
        dtype = np.dtype(element)
        numbers = np.frombuffer(ctypes.string_at(_checked(pointer), dtype.itemsize * (width or 1)), dtype)
        return numbers if width else numbers[0]

    def store(self, pointer: Code, code: Code, typed: bool = True) -> None:
        data = (I64(code) if type(code) is int else code).tobytes()
        ctypes.memmove(_checked(pointer), data, len(data))

    def allocate(self, size: int) -> Code:
        self.locals.append(aligned_zeros(size, np.dtype(np.uint8)))
        return self.locals[-1].ctypes.data

    def copy(self, target: Code, source: Code, size: int) -> None:
        ctypes.memmove(_checked(target), _checked(source), size)

    def zero(self, target: Code, size: int) -> None:
        ctypes.memset(_checked(target), 0, size)

    def atomic(self, operation: str, pointer: Code, *operands: Code) -> Code:
        """Plain loads and stores will do, as every parallel loop stays on the thread that starts it."""
        before = self.load(pointer, I64)
        if operation == "compare_and_swap":
            self.store(pointer, operands[1] if before == operands[0] else before)
            return before == operands[0]
        if operation != "load":
            self.store(pointer, before + operands[0] if operation == "add" else operands[0])
        return before

    def if_any(
        self, condition: Code, action: Callable[[], object], likely: bool | None = None
    ) -> Callable[[Code, Code], Code]:
        if not condition.any():
            return lambda new, old: old
        action()
        return lambda new, old: new

    def check_index(self, index: Code, capacity: Code) -> None:
        if not 0 <= index < capacity:
            raise IndexError(f"index {index} is out of bounds for an array with room for {capacity}")

    def fail_if(self, condition: Code) -> None:
        if condition:
            raise IndexError("an index is out of bounds in a kernel")

    def call_kernel(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        frame = Evaluator()  # A traceback keeps it, so a debugger can still read the kernel's locals.
        with running_on(frame):
            return as_variable(adapted(function)(*map(as_variable, arguments)))

    def kernel_address(self, name: str, function: Callable[..., Any], layouts: list[Layout]) -> Code:
        return I64(register(function, layouts))

    def call_address(self, address: Code, arguments: Sequence[Code]) -> Code:
        function = _kernels_by_address.get(_checked(int(address)))
        if function is None:
            function = ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + len(arguments)))(int(address))
        return I64(function(*map(int, arguments)))

    def prefetch(self, pointer: Code) -> None:
        """Hints concern only machine code, so this one and the next three do nothing."""

    def memory_barrier(self) -> None:
        pass

    def value_barrier(self, code: Code) -> Code:
        return code

    def pause(self) -> None:
        pass


def call_on_integers(function: Callable[..., Any], layouts: list[Layout], *integers: int) -> int:
    """Call a kernel as C would: on integers and the addresses of records, for an integer."""
    arguments = [
        Reference(Place(Value(int(number))), layout) if isinstance(layout, Struct) else int(number)
        for layout, number in zip(layouts, integers, strict=True)
    ]
    with np.errstate(all="ignore"):  # kernels divide by zero on purpose, in lanes that they then discard
        result = context.backend.call_kernel(function, arguments)
    return 0 if result is None else int(result)


def register(function: Callable[..., Any], layouts: list[Layout]) -> int:
    """Give a kernel an address for `call_address`: that of its function object, where no C function lies."""
    _kernels_by_address[id(function)] = functools.partial(call_on_integers, function, layouts)
    return id(function)


# Outside any kernel too, so that a debugger can read values after an exception has left them all.
ThreadContext.backend = Evaluator()
