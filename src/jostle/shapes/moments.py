"""The integrals over a solid from which its mass, center of mass and inertia follow."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.shapes.algebra import cross, dot, outer, rotate, rotate_tensor


class Moments(NamedTuple):
    """Integrals about the shape's origin. Those of several solids add up to those of the whole."""

    mass: float  # ∫ dm
    first: Floats  # ∫ r dm, (3,)
    second: Floats  # ∫ r rᵀ dm, (3, 3); the inertia tensor is trace(second) × 1 − second

    def plus(self, other: Moments, weight: float = 1.0) -> Moments:
        """These and `weight` times `other` together."""
        return Moments(
            self.mass + weight * other.mass,
            self.first + weight * other.first,
            self.second + weight * other.second,
        )

    def placed(self, position: Floats, rotation: Floats | None = None) -> Moments:
        """The moments of the same solid, turned and then moved: r becomes R r + p."""
        mass, first, second = self
        if rotation is not None:
            first, second = rotate(rotation, first), rotate_tensor(rotation, second)
        mixed = outer(first, position)
        second = second + (mixed + mixed.T) + mass * outer(position, position)
        return Moments(mass, first + mass * position, second)


def aligned(volume: float, xx: float, yy: float, zz: float, z: float = 0.0) -> Moments:
    """The moments of a solid mirrored in x and y, from the means of x², y², z² and z over it."""
    return Moments(volume, np.array([0.0, 0.0, volume * z]), volume * np.diag([xx, yy, zz]))


NOTHING = aligned(0.0, 0.0, 0.0, 0.0)


def enclosed(vertices: Floats, faces: Ints) -> Moments:
    """The moments inside a closed surface of triangles, whichever way it faces, at unit density.

    Each triangle (a, b, c) spans a signed tetrahedron with the middle of the bounds. With s = a + b + c, it
    has ∫ r dV = V s / 4 and ∫ r rᵀ dV = V (a aᵀ + b bᵀ + c cᵀ + s sᵀ) / 20.
    """
    middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    a, b, c = (vertices - middle)[faces.T]
    s = a + b + c
    volumes = dot(a, cross(b, c)) / 6
    volumes *= np.sign(volumes.sum())
    first = (volumes[:, None] * s).sum(axis=0) / 4
    second = (volumes[:, None, None] * (outer(a, a) + outer(b, b) + outer(c, c) + outer(s, s))).sum(axis=0)
    return Moments(float(volumes.sum()), first, second / 20).placed(middle)
