"""`Value`, which stands for a number in engine code, and the rules that give each result its type.

Operands are promoted to the widest type among them, in the order of `PROMOTION`. Python's own numbers
count as the narrowest of their kind, so `1 - 2 * x` stays float32, where Numba would make it float64.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from jostle.native.language.backend import BOOL, F32, F64, I32, I64, Code, Element, context
from jostle.native.runtime.machine import INTERPRET

PROMOTION = {BOOL: 0, I64: 1, I32: 2, F32: 3, F64: 4}  # a lone integer has 64 bits, and one in lanes 32
PYTHON_ELEMENTS = {bool: BOOL, int: I64, float: F32}


class Value:
    """One number or truth value, or one in each of several lanes. Every operator is one instruction.

    Under the interpreter it can also be printed, formatted, tested and used as an index.
    """

    constant: float | None = None  # the number, if it is written in the source of a formula

    def __init__(self, code: Code) -> None:
        self.code = code
        self.element, self.width = context.backend.type_of(code)

    def to_numpy(self) -> Any:
        """Under the interpreter: a NumPy scalar, or an array with an item for each lane."""
        return context.backend.contents(self.code)

    def __neg__(self) -> Any:
        return unary("neg", self)

    def __invert__(self) -> Any:
        return unary("invert", self)

    def __abs__(self) -> Any:
        return unary("abs", self)

    def __bool__(self) -> bool:
        if not INTERPRET:
            raise TypeError("a formula cannot branch on a number: use select(), or make it a @kernel")
        if self.width:
            raise TypeError("lanes have no single truth value: use any_lane() or lane_value()")
        return bool(self.code)

    def __int__(self) -> int:
        return int(self.to_numpy())

    def __index__(self) -> int:
        return int(self.to_numpy().__index__())

    def __float__(self) -> float:
        return float(self.to_numpy())

    def __repr__(self) -> str:
        return format(self)

    def __format__(self, spec: str) -> str:
        numbers = np.atleast_1d(self.to_numpy())
        text = " ".join(format(number, spec) if spec else str(number) for number in numbers)
        return f"[{text}]" if self.width else text


def unary(operation: str, value: Any) -> Any:
    return Value(context.backend.unary(operation, value.code))


def _operator(operation: str, least: Element, reflected: bool = False) -> Callable[[Value, Any], Any]:
    """The method for a binary operator, whose operands are promoted to `least` or beyond."""

    def apply(self: Value, other: Any) -> Any:
        if type(other) is not Value and dataclasses.is_dataclass(other):
            return NotImplemented  # so that a vector's own operator is tried
        a, b = promote(other, self, least=least) if reflected else promote(self, other, least=least)
        return Value(context.backend.binary(operation, a.code, b.code))

    return apply


# `//` and `%` round toward zero, so they agree with Python's only on operands that are not negative.
for _least, _operations in (
    (BOOL, "and or xor"),
    (I64, "add sub mul floordiv mod lshift rshift"),
    (F32, "truediv"),
):
    for _name in _operations.split():
        setattr(Value, f"__{_name}__", _operator(_name, _least))
        setattr(Value, f"__r{_name}__", _operator(_name, _least, reflected=True))
for _least, _operations in (BOOL, "eq ne"), (I64, "lt le gt ge"):
    for _name in _operations.split():
        setattr(Value, f"__{_name}__", _operator(_name, _least))


def element_of(number: Any) -> Element:
    return number.element if isinstance(number, Value) else PYTHON_ELEMENTS[type(number)]


def width_of(number: Any) -> int:
    return number.width if isinstance(number, Value) else 0


def convert(number: Any, element: Element, width: int = 0) -> Value:
    """A Python number or a `Value` as the given type. Floats become integers by dropping the fraction."""
    if type(number) is Value and number.element is element and number.width == width:
        return number
    backend = context.backend
    if not isinstance(number, Value):
        constant = (
            float(number) if element in (F32, F64) else bool(number) if element is BOOL else int(number)
        )
        value = Value(backend.constant(constant, element, width))
        value.constant = constant
        return value
    if number.width not in (0, width):
        raise TypeError(f"{number.width} lanes cannot become {width or 'one number'}")
    if number.element is not element:
        number = Value(backend.convert(number.code, number.element, element))
    return number if number.width == width else Value(backend.splat(number.code, width))


def promote(*numbers: Any, least: Element = BOOL, width: int = 0) -> list[Value]:
    """Bring numbers to the widest type among them and `least`, and into lanes if any of them is."""
    element = least
    for number in numbers:
        own = element_of(number)
        if PROMOTION[own] > PROMOTION[element]:
            element = own
        width = width or width_of(number)
    return [convert(number, I32 if width and element is I64 else element, width) for number in numbers]


def componentwise(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to the matching numbers of vectors, matrices or tuples. A lone number suits all."""
    if isinstance(first, tuple | list):
        return tuple(componentwise(function, *parts) for parts in zip(first, *others, strict=True))
    if type(first) is Value or not dataclasses.is_dataclass(first):
        return function(first, *others)
    names = [field.name for field in dataclasses.fields(first)]
    parts = ([getattr(item, name, item) for item in (first, *others)] for name in names)
    return type(first)(*(componentwise(function, *part) for part in parts))  # type: ignore[misc]
