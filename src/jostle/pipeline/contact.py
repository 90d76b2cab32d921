"""Pairs and manifolds: what the broadphase and the narrowphase give."""

import functools
from typing import Annotated

from jostle.collision.collider import Collider, Material
from jostle.constants import COMBINE_MODES, FAR
from jostle.native import Array, Record, Vec3, maximum, minimum, select, sqrt

MAX_POINTS = 4
GENERAL = 3
MANIFOLD_LINES = 3  # of the cache
SOLID, A_TRIGGERS, B_TRIGGERS = 1, 2, 4  # roles, as bits


class Pair(Record, padding=4):
    """Two rows of the body table, a < b, and their manifolds: `count` of them from `first` on."""

    a: int
    b: int
    first: int
    count: int
    queue: int  # how many of the two are boxes, if the rest are round; otherwise GENERAL


class ContactPoint(Record):
    offset: Vec3  # from the manifold's origin, midway between the two surfaces
    gap: float  # m along the normal at the start of the step; negative is a depth


class Manifold(Record):
    """Up to four points that share a normal. Vectors are in world axes.

    The origin is any place near the points, which keeps float32 precise against a huge floor.
    """

    a: int  # rows, as in the pair
    b: int
    part_a: int  # a compound's part or a mesh's face; otherwise 0
    part_b: int
    normal: Vec3  # from a to b
    count: int  # of points; the rest hold any finite numbers
    points: Annotated[Array[ContactPoint], MAX_POINTS]
    arm_a: Vec3  # from a's center of mass to the origin
    friction: float
    arm_b: Vec3
    restitution: float
    surface_velocity: Vec3  # of b's surface relative to a's, beyond the bodies' own motion
    rolling_friction: float
    mass_scale_a: float
    mass_scale_b: float
    role: int

    def least_gap(self) -> float:
        gaps = (select(i < self.count, self.points[i].gap, FAR) for i in range(MAX_POINTS))
        return functools.reduce(minimum, gaps)

    def describe(self, a: Collider, b: Collider, material_a: Material, material_b: Material) -> None:
        """Fill in what does not depend on the geometry."""
        self.friction = _combined(
            material_a.friction, material_b.friction, maximum(material_a.modes & 7, material_b.modes & 7)
        )
        self.restitution = _combined(
            material_a.restitution,
            material_b.restitution,
            maximum(material_a.modes >> 3, material_b.modes >> 3),
        )
        self.rolling_friction = maximum(material_a.rolling_friction, material_b.rolling_friction)
        self.surface_velocity = b.surface_velocity - a.surface_velocity
        self.mass_scale_a = self.mass_scale_b = 1.0


def role_of(a_is_trigger: int, b_is_trigger: int) -> int:
    return maximum(a_is_trigger * A_TRIGGERS + b_is_trigger * B_TRIGGERS, SOLID)


def _combined(a: float, b: float, mode: int) -> float:
    rules = {
        "geometric": sqrt(a * b),
        "multiply": a * b,
        "max": maximum(a, b),
        "min": minimum(a, b),
        "mean": (a + b) * 0.5,
    }
    result: float = rules[COMBINE_MODES[0]]
    for index, name in enumerate(COMBINE_MODES[1:], 1):
        result = select(mode == index, rules[name], result)
    return result
