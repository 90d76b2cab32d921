"""Functions of numbers: choices without branches, fused arithmetic, casts and bit counts.

Those that `jostle.math` uses also take Python's numbers and NumPy arrays, so it works outside kernels.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jostle.native.language.backend import F32, F64, I32, I64, Element, context, in_scope
from jostle.native.language.values import Value, componentwise, convert, element_of, promote, unary, width_of

T = TypeVar("T")


def _any_value(*numbers: Any) -> bool:
    return Value in map(type, numbers)


def select(condition: bool, yes: T, no: T) -> T:
    """`yes if condition else no`, lane by lane, for numbers, vectors, matrices and tuples of them."""
    mask: Any = condition

    def choose(a: Any, b: Any) -> Any:
        if not isinstance(mask, Value):
            return (a if mask else b) if isinstance(mask, bool) else np.where(mask, a, b)
        a, b = promote(a, b, width=mask.width)
        return Value(context.backend.select(mask.code, a.code, b.code))

    return componentwise(choose, yes, no)  # type: ignore[no-any-return]


def where_needed(condition: bool, compute: Callable[[], T], otherwise: T, is_rare: bool = False) -> T:
    """`select(condition, compute(), otherwise)`, but `compute` is skipped when no lane needs it.

    It must not write to memory, nor assign to a gathered record. If it `is_rare`, the code around it keeps
    the registers.
    """
    mask: Any = condition
    if not isinstance(mask, Value):
        return select(condition, compute(), otherwise)
    chosen = otherwise = componentwise(lambda value: promote(value, width=mask.width)[0], otherwise)

    def choose() -> None:
        nonlocal chosen
        chosen = select(condition, compute(), otherwise)

    with in_scope():
        merge = context.backend.if_any(mask.code, choose, likely=False if is_rare else None)
    return componentwise(lambda new, old: Value(merge(new.code, old.code)), chosen, otherwise)  # type: ignore[no-any-return]


def if_any(condition: bool, action: Callable[[], None]) -> None:
    """Have `action` write to memory, unless the condition fails in every lane."""
    mask: Any = condition
    with in_scope():
        context.backend.if_any(mask.code, action)


def minimum(a: T, b: T) -> T:
    """The smaller of each component; `b` where either is NaN."""
    return componentwise(lambda x, y: select(x < y, x, y), a, b)  # type: ignore[no-any-return]


def maximum(a: T, b: T) -> T:
    """The larger of each component; `b` where either is NaN."""
    return componentwise(lambda x, y: select(x > y, x, y), a, b)  # type: ignore[no-any-return]


def clamp(value: T, low: T, high: T) -> T:
    return minimum(maximum(value, low), high)


def negate(condition: bool) -> bool:
    """`not`, lane by lane."""
    return condition ^ True


def sign(value: float) -> float:
    """−1 below zero, otherwise 1."""
    return select(value < 0, -1.0, 1.0)


def reciprocal(value: float) -> float:
    """1 / value, or 0 where the value is not safely positive, as for a missing mass or length."""
    return select(value > 1e-30, 1 / value, 0.0)


def product(a: Any, b: Any) -> Any:
    """a × b. A constant 0 or 1 emits nothing, so a formula costs less when it is given unit vectors."""
    if not _any_value(a, b):
        return a * b
    a, b = promote(a, b, least=F32)
    return a if a.constant == 0 or b.constant == 1 else b if b.constant == 0 or a.constant == 1 else a * b


def fma(a: Any, b: Any, c: Any) -> Any:
    """The fused multiply-add: a × b + c, rounded once. Constants 0 and 1 are folded, as in `product`."""
    if not _any_value(a, b, c):
        return a * b + c
    a, b, c = promote(a, b, c, least=F32)
    if a.constant in (0, 1) or b.constant in (0, 1) or c.constant == 0:
        term = product(a, b)
        return c if term.constant == 0 else term if c.constant == 0 else term + c
    return Value(context.backend.fma(a.code, b.code, c.code))


def sqrt(value: Any) -> Any:
    if isinstance(value, Value):
        return unary("sqrt", value)
    return np.sqrt(value) if isinstance(value, np.ndarray | np.generic) else float(np.sqrt(value))


def floor(value: Any) -> Any:
    return unary("floor", value) if isinstance(value, Value) else value // 1.0


def _cast(element: Element, value: Any) -> Any:
    return componentwise(lambda x: convert(x, element, width_of(x)), value)


def single(value: T) -> T:
    """Round a number or a vector to float32."""
    return _cast(F32, value)  # type: ignore[no-any-return]


def double(value: T) -> T:
    """Widen a number or a vector to float64."""
    return _cast(F64, value)  # type: ignore[no-any-return]


def bits_of(value: float) -> int:
    """The 64 bits of a float64, as an integer."""
    return Value(context.backend.reinterpret(value.code, I64))  # type: ignore[attr-defined, return-value]


def integer(value: Any) -> int:
    """Drop the fraction. Floats are clamped to ±2³⁰ first, so that even NaN gives a number."""
    if element_of(value) in (F32, F64):
        value = clamp(value, -(2.0**30), 2.0**30)
    return _cast(I32 if width_of(value) else I64, value)  # type: ignore[no-any-return]


def trailing_zeros(bits: Any) -> int:
    """The index of the lowest set bit; 64 for zero."""
    return unary("cttz", bits)  # type: ignore[no-any-return]


def bit_count(bits: Any) -> int:
    """How many bits are set."""
    return unary("ctpop", bits)  # type: ignore[no-any-return]


def bit_length(bits: Any) -> int:
    """One more than the index of the highest set bit; 0 for zero."""
    return 64 - unary("ctlz", bits)  # type: ignore[no-any-return]
