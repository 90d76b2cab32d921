"""The fused multiply-add for CPUs that lack it, with the same bits as the instruction.

The C library's `fma` takes one lane at a time, and is not exact on every system. The method here is Boldo and
Melquiond's. Rounding twice can go wrong only where the first rounding lands on a tie of the second. So the
first one rounds *to odd*: of the two neighbors of an inexact sum it takes the one whose last bit is set.
"""

import math
from typing import Any

from jostle.native.language.backend import F32, F64, I64, context
from jostle.native.language.functions import double, select, single
from jostle.native.language.values import Value, convert

SPLITTER = 2.0**27 + 1  # Veltkamp's factor, which cuts a float64 into two halves of 26 bits


def software_fma(a: Any, b: Any, c: Any) -> Any:
    """a × b + c, rounded once. In float64 that holds for factors and products within 10^±290, or zero."""
    if a.element is F32:
        return single(_sum_to_odd(double(a) * double(b), double(c)))  # The product is exact.
    product, product_error = _exact_product(a, b)
    total, total_error = _exact_sum(c, product)
    rest = _sum_to_odd(total_error, product_error)
    # Adding a rest of zero would lose the sign of −0, and the rest of an infinite sum is NaN.
    return select((abs(rest) > 0) & (abs(rest) < math.inf), total + rest, total)


def _exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its error, by Knuth's two-sum."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _halves(number: Any) -> tuple[Any, Any]:
    scaled = number * SPLITTER
    high = scaled - (scaled - number)
    return high, number - high


def _exact_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded product and its error, by Dekker's method."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _sum_to_odd(a: Any, b: Any) -> Any:
    """Round an inexact sum toward zero, and set its last bit. Only the backend has lanes of int64."""
    backend, (total, error) = context.backend, _exact_sum(a, b)
    is_inexact = abs(error) > 0
    overshot = is_inexact & ((error < 0) ^ (total < 0))
    bits = backend.binary("sub", backend.reinterpret(total.code, I64), convert(overshot, I64, a.width).code)
    return Value(backend.reinterpret(backend.binary("or", bits, convert(is_inexact, I64, a.width).code), F64))
