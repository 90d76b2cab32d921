"""Vectors, quaternions and matrices. Their components may be numbers, lanes or NumPy arrays.

Every method is a formula, without branches. Sums of products are fused in a fixed order, so the bits of a
result do not depend on the compiler.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from jostle.math.trigonometry import SMALL_ANGLE, atan2, sin_cos, small_sinc_cos
from jostle.native.language.functions import (
    fma,
    maximum,
    minimum,
    product,
    reciprocal,
    select,
    sign,
    sqrt,
    where_needed,
)


@dataclass(frozen=True)
class Vec3:
    """A vector or a point in three dimensions."""

    x: float
    y: float
    z: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.z))

    def __getitem__(self, axis: int) -> float:
        return select(axis == 0, self.x, select(axis == 1, self.y, self.z))

    def __add__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: "Vec3") -> "Vec3":
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> "Vec3":
        return Vec3(-self.x, -self.y, -self.z)

    def __abs__(self) -> "Vec3":
        return Vec3(abs(self.x), abs(self.y), abs(self.z))

    def __mul__(self, factor: "float | Vec3") -> "Vec3":
        """The product with a number, or with a vector component by component."""
        x, y, z = factor if isinstance(factor, Vec3) else (factor, factor, factor)
        return Vec3(product(self.x, x), product(self.y, y), product(self.z, z))

    def plus(self, direction: "Vec3", factor: "float | Vec3") -> "Vec3":
        """self + direction × factor, fused."""
        factors = factor if isinstance(factor, Vec3) else (factor, factor, factor)
        return Vec3(*(fma(d, f, s) for s, d, f in zip(self, direction, factors, strict=True)))

    def padded(self, amount: float) -> "Vec3":
        """The same number added to each component."""
        return Vec3(self.x + amount, self.y + amount, self.z + amount)

    def length(self) -> float:
        return sqrt(dot(self, self))  # type: ignore[no-any-return]

    def unit(self) -> "Vec3":
        """The normalized vector. A zero vector stays zero."""
        return self * reciprocal(self.length())

    def across(self, axis: "Vec3") -> "Vec3":
        """The part that is at right angles to a unit axis."""
        return self.plus(axis, -dot(self, axis))

    def largest(self) -> float:
        """The largest component."""
        return maximum(maximum(self.x, self.y), self.z)

    def smallest(self) -> float:
        """The smallest component."""
        return minimum(minimum(self.x, self.y), self.z)

    def tangents(self) -> tuple["Vec3", "Vec3"]:
        """Two unit vectors that make a right-handed frame with this unit vector as the third axis.

        This is the branchless orthonormal basis of Duff and others.
        """
        side = sign(self.z)
        scale = -1 / (side + self.z)
        shear = self.x * self.y * scale
        return (
            Vec3(1 + side * self.x * self.x * scale, side * shear, -side * self.x),
            Vec3(shear, side + self.y * self.y * scale, -self.y),
        )


def dot(a: Vec3, b: Vec3, start: float | None = None) -> float:
    """a · b, fused onto `start` if there is one."""
    first = product(a.x, b.x) if start is None else fma(a.x, b.x, start)
    return fma(a.z, b.z, fma(a.y, b.y, first))  # type: ignore[no-any-return]


def cross(a: Vec3, b: Vec3) -> Vec3:
    return Vec3(
        fma(a.y, b.z, -product(a.z, b.y)),
        fma(a.z, b.x, -product(a.x, b.z)),
        fma(a.x, b.y, -product(a.y, b.x)),
    )


def precise_cross(a: Vec3, b: Vec3) -> Vec3:
    """a × b with no cancellation, even if they are nearly parallel: Kahan's difference of products."""

    def difference(p: float, q: float, r: float, s: float) -> float:
        return fma(p, q, -(r * s)) - fma(r, s, -(r * s))  # type: ignore[no-any-return]

    return Vec3(
        difference(a.y, b.z, a.z, b.y), difference(a.z, b.x, a.x, b.z), difference(a.x, b.y, a.y, b.x)
    )


@dataclass(frozen=True)
class Mat3:
    """A 3 × 3 matrix, as three columns. For a rotation they are the local axes, seen from the world."""

    x: Vec3
    y: Vec3
    z: Vec3

    def __iter__(self) -> Iterator[Vec3]:
        return iter((self.x, self.y, self.z))

    def __getitem__(self, axis: int) -> Vec3:
        return select(axis == 0, self.x, select(axis == 1, self.y, self.z))

    def __abs__(self) -> "Mat3":
        return Mat3(abs(self.x), abs(self.y), abs(self.z))

    def apply(self, v: Vec3) -> Vec3:
        """M v: from local axes to the world's."""
        return (self.x * v.x).plus(self.y, v.y).plus(self.z, v.z)

    def project(self, v: Vec3) -> Vec3:
        """Mᵀ v: from the world's axes to local ones."""
        return Vec3(dot(self.x, v), dot(self.y, v), dot(self.z, v))

    def times(self, other: "Mat3") -> "Mat3":
        """The matrix product."""
        return Mat3(*map(self.apply, other))

    def transposed(self) -> "Mat3":
        return Mat3(*(Vec3(*row) for row in zip(*self, strict=True)))


@dataclass(frozen=True)
class Quat:
    """A rotation as a unit quaternion, with the scalar part last."""

    x: float
    y: float
    z: float
    w: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.z, self.w))

    @property
    def vector(self) -> Vec3:
        return Vec3(self.x, self.y, self.z)

    @staticmethod
    def of(vector: Vec3, w: float) -> "Quat":
        return Quat(vector.x, vector.y, vector.z, w)

    @staticmethod
    def from_turn(turn: Vec3) -> "Quat":
        """The exponential map: the rotation about a rotation vector, by its length in radians."""
        squared = dot(turn, turn)

        def any_angle() -> tuple[float, float]:
            sine, cosine = sin_cos(sqrt(squared) * 0.5)
            return sine * reciprocal(sqrt(squared)), cosine

        sine, cosine = small_sinc_cos(squared * 0.25)
        sine, cosine = where_needed(squared > 4 * SMALL_ANGLE**2, any_angle, (sine * 0.5, cosine))
        return Quat.of(turn * sine, cosine)

    def turn(self) -> Vec3:
        """The logarithmic map: the rotation vector (axis × angle) that goes the short way around."""
        sine = self.vector.length()
        scale = select(sine > 1e-6, 2 * atan2(sine, abs(self.w)) * reciprocal(sine), 2.0)
        return self.vector * (scale * sign(self.w))

    def __mul__(self, other: "Quat") -> "Quat":
        """The rotation `other`, then this one."""
        vector = cross(self.vector, other.vector).plus(self.vector, other.w).plus(other.vector, self.w)
        return Quat.of(vector, fma(self.w, other.w, -dot(self.vector, other.vector)))

    def inverse(self) -> "Quat":
        """The opposite rotation, which for a unit quaternion is its conjugate."""
        return Quat.of(-self.vector, self.w)

    def unit(self) -> "Quat":
        """The normalized quaternion."""
        scale = 1 / sqrt(dot(self.vector, self.vector, self.w * self.w))
        return Quat.of(self.vector * scale, self.w * scale)

    def displacement(self, v: Vec3) -> Vec3:
        """How far the rotation moves a point. Unlike `rotate(v) - v`, it stays precise for small angles."""
        twice = cross(self.vector, v) * 2
        return cross(self.vector, twice).plus(twice, self.w)

    def rotate(self, v: Vec3) -> Vec3:
        return v + self.displacement(v)

    def axes(self) -> Mat3:
        """The rotation matrix."""
        x, y, z, w = self
        x2, y2, z2 = x + x, y + y, z + z
        return Mat3(
            Vec3(1 - fma(y, y2, z * z2), fma(x, y2, w * z2), fma(x, z2, -(w * y2))),
            Vec3(fma(x, y2, -(w * z2)), 1 - fma(x, x2, z * z2), fma(y, z2, w * x2)),
            Vec3(fma(x, z2, w * y2), fma(y, z2, -(w * x2)), 1 - fma(x, x2, y * y2)),
        )


Point = Annotated[Vec3, np.float64]  # A field of a record with this type holds a vector in float64.
ZERO = Vec3(0.0, 0.0, 0.0)
UNIT_AXES = Mat3(Vec3(1.0, 0.0, 0.0), Vec3(0.0, 1.0, 0.0), Vec3(0.0, 0.0, 1.0))
IDENTITY = Quat(0.0, 0.0, 0.0, 1.0)
