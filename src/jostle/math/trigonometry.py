"""Sine, cosine and arctangent, as Taylor series on a reduced argument.

The C library's versions differ between machines. These use only operations that IEEE 754 rounds exactly, so
they give the same bits everywhere, and they work on lanes.
"""

import math
from collections.abc import Sequence

from jostle.native.language.functions import floor, fma, maximum, minimum, reciprocal, select, sqrt

SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7)]
COSINE_SERIES = [(-1) ** k / math.factorial(2 * k) for k in range(7)]
SMALL_ANGLE = 0.2  # rad; four terms are then good to 1e-10
ARCTANGENT_SERIES = [(-1) ** k / (2 * k + 1) for k in range(9)]


def _polynomial(coefficients: Sequence[float], x: float) -> float:
    """A polynomial in x by Horner's rule. The constant term comes first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def small_sinc_cos(squared: float) -> tuple[float, float]:
    """sin x / x and cos x from x², for x up to `SMALL_ANGLE`."""
    return _polynomial(SINE_SERIES[:4], squared), _polynomial(COSINE_SERIES[:4], squared)


def sin_cos(angle: float) -> tuple[float, float]:
    """The sine and cosine, good to float32. The series are taken about the nearest multiple of π."""
    half_turns = floor(fma(angle, 1 / math.pi, 0.5))
    x = fma(half_turns, -math.pi, angle)
    flip = 1 - 2 * (half_turns - 2 * floor(half_turns * 0.5))  # each half turn changes both signs
    return flip * x * _polynomial(SINE_SERIES, x * x), flip * _polynomial(COSINE_SERIES, x * x)


def atan2(y: float, x: float) -> float:
    """The angle of (x, y), in −π to π, good to float32.

    The point is mirrored into the first octant and its angle halved, so that the series converges quickly.
    """
    small, large = minimum(abs(x), abs(y)), maximum(abs(x), abs(y))
    half = small * reciprocal(large + sqrt(fma(small, small, large * large)))  # tan of half the angle
    angle = 2 * half * _polynomial(ARCTANGENT_SERIES, half * half)
    angle = select(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = select(x < 0, math.pi - angle, angle)
    return select(y < 0, -angle, angle)
