"""The volume integrals from which a solid's mass, center of mass and inertia follow.

Those of a polyhedron are the sum over the signed tetrahedra between a fixed point and its triangles.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jostle.checks import Floats, Ints
from jostle.math import Vec3, cross, dot
from jostle.shapes.algebra import rotate, rotate_tensor

# Moments as one row, for formulas: the mass, the three first moments, and the nine second ones by rows.
Packed: TypeAlias = tuple[Any, ...]
PACKED_LENGTH = 13
_AXIS_PAIRS = [(i, j) for i in range(3) for j in range(3)]


class Moments(NamedTuple):
    """Integrals about the shape's origin. Those of several solids add up to those of the whole."""

    mass: float  # ∫ dm
    first: Floats  # ∫ r dm, (3,)
    second: Floats  # ∫ r rᵀ dm, (3, 3); the inertia tensor is trace(second) × 1 − second

    @staticmethod
    def unpacked(row: Floats) -> Moments:
        """Return the moments in a `Packed` row, whose memory they share."""
        return Moments(row.item(0), row[1:4], row[4:].reshape(3, 3))

    def plus(self, other: Moments, weight: float = 1.0) -> Moments:
        """Return the sum of these moments and `weight` times the `other`."""
        return Moments(
            self.mass + weight * other.mass,
            self.first + weight * other.first,
            self.second + weight * other.second,
        )

    def placed(self, position: Floats, rotation: Floats | None = None) -> Moments:
        """Return the moments of the same solid, turned and then moved: r becomes R r + p."""
        mass, first, second = self
        if rotation is not None:
            first, second = rotate(rotation, first), rotate_tensor(rotation, second)
        packed = mass, *first.tolist(), *second.ravel().tolist()
        return Moments.unpacked(np.array(translated(packed, Vec3(*position.tolist()))))


def translated(moments: Packed, offset: Vec3) -> Packed:
    """Return the moments of the same solid once r becomes r + p, by the parallel axis theorem."""
    mass, first, second, p = moments[0], moments[1:4], moments[4:], tuple(offset)
    return (
        mass,
        *[first[i] + mass * p[i] for i in range(3)],
        *[
            second[3 * i + j] + (first[i] * p[j] + first[j] * p[i]) + mass * (p[i] * p[j])
            for i, j in _AXIS_PAIRS
        ],
    )


def tetrahedron(a: Vec3, b: Vec3, c: Vec3) -> Packed:
    """Return the moments of the signed tetrahedron between the origin and a triangle, at unit density.

    With s = a + b + c, they are ∫ r dV = V s / 4 and ∫ r rᵀ dV = V (a aᵀ + b bᵀ + c cᵀ + s sᵀ) / 20.
    """
    volume = dot(a, cross(b, c)) / 6
    u, v, w, s = (tuple(corner) for corner in (a, b, c, a + b + c))
    return (
        volume,
        *[volume / 4 * s[i] for i in range(3)],
        *[volume / 20 * (u[i] * u[j] + v[i] * v[j] + w[i] * w[j] + s[i] * s[j]) for i, j in _AXIS_PAIRS],
    )


def aligned(volume: float, xx: float, yy: float, zz: float, z: float = 0.0) -> Moments:
    """Return the moments of a solid that is symmetric in x and y, from its means of x², y², z² and z."""
    return Moments(volume, np.array([0.0, 0.0, volume * z]), volume * np.diag([xx, yy, zz]))


NO_MOMENTS = aligned(0.0, 0.0, 0.0, 0.0)


def enclosed(vertices: Floats, faces: Ints) -> Moments:
    """Return the moments inside a closed surface of triangles, whichever way it faces, at unit density.

    Each triangle spans a signed tetrahedron with the middle of the bounds.
    """
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    a, b, c = (Vec3(*corners.T) for corners in (vertices - middle)[faces.T])
    total = np.array([column.sum() for column in tetrahedron(a, b, c)])
    return Moments.unpacked(total * np.sign(total[0])).placed(middle)
