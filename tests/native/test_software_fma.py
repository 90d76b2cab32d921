"""The fused multiply-add of x86-64-v2 has the bits of exact arithmetic."""

import ctypes
import math
from fractions import Fraction

import numpy as np
import pytest

from jostle.native import Array, Double, Eight, Four, Kernel, Record, address_of, fma, kernel
from jostle.native.runtime.machine import TIERS

pytestmark = pytest.mark.skipif(not TIERS["x86-64-v2"].runs_here, reason="this CPU is not an x86")


class Table(Record):
    """In each array the first quarter is a, the second b, the third c and the last a × b + c."""

    singles: Array[float]
    doubles: Array[Double]
    single_lanes: Array[Eight[float]]
    double_lanes: Array[Four[Double]]


@kernel
def fuse(numbers: Array[float]) -> None:
    count = len(numbers) // 4
    for i in range(count):
        numbers[3 * count + i] = fma(numbers[i], numbers[count + i], numbers[2 * count + i])


@kernel
def fuse_all(table: Table) -> None:
    fuse(table.singles)
    fuse(table.doubles)
    fuse(table.single_lanes)
    fuse(table.double_lanes)


@pytest.fixture(scope="module")
def on_v2():
    from jostle.native.compiler.loading import load_code
    from jostle.native.compiler.targets import TIER_CPUS, Target, host_target

    target, entry = Target(host_target().triple, *TIER_CPUS["x86-64-v2"]), Kernel.of(fuse_all)
    code = entry.object_code(target)
    assert b"jostle.fma.v8f32" in code and b"\0fma" not in code  # It does not call the C library's.
    return ctypes.CFUNCTYPE(None, ctypes.c_int64)(load_code(code, entry._symbol(target)))


def exact(a, b, c):
    """The nearest number of the same type, or of two such the even one."""
    kind = type(a)
    if not np.isfinite([a, b, c]).all():
        return kind(float(a) * float(b) + float(c))
    if not (true := Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))):
        return a * b + c  # for the sign of zero
    guess = kind(float(true))
    near = guess, np.nextafter(guess, kind(math.inf)), np.nextafter(guess, kind(-math.inf))
    return min(near, key=lambda x: (abs(Fraction(float(x)) - true), x.tobytes()[0] & 1))


def hard_cases(kind, count=1000):
    random, info = np.random.default_rng(0), np.finfo(kind)
    a, b, c = (random.normal(size=(3, count)) * 2.0 ** random.integers(-30, 30, (3, count))).astype(kind)
    # This product is a hair less than half of the last place of `c`. Rounded, it would make a tie.
    hair, half = random.integers(1, 99, count) * info.eps, np.spacing(c) / 2 * random.choice([-1, 1], count)
    ties = 1 + hair, (1 - hair) * half, c
    special = np.array(np.meshgrid(*[[0.0, -0.0, 1, -1, math.inf, -math.inf, math.nan, 0.1]] * 3))
    groups = [(a, b, c), (a, b, -a * b), ties, special.reshape(3, -1)]
    if kind is np.float32:  # the same ties, in results that are subnormal
        groups.append(
            ((1 + hair) * 2.0**-75, (1 - hair) * 2.0**-75, random.integers(99, size=count) * 2.0**-149)
        )
    return np.hstack(groups).astype(kind)


@pytest.mark.parametrize("field", ["singles", "doubles", "single_lanes", "double_lanes"])
def test_it_is_rounded_once(on_v2, field):
    table = Table()
    array = getattr(table, field)
    a, b, c = hard_cases(array.view.dtype.type)
    array.assign(np.concatenate([a, b, c, np.zeros_like(a)]).reshape(-1, *array.view.shape[1:]))
    on_v2(address_of(table))
    found, expected = array.view.reshape(4, -1)[3], np.array(list(map(exact, a, b, c)))
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()
    with np.errstate(invalid="ignore"):
        twice = (a.astype(float) * b + c).astype(a.dtype)
    assert (twice != expected)[np.isfinite(expected)].sum() > 100  # So the cases are hard.
