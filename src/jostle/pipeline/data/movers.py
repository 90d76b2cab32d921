"""Chooses the *mover* of a pair, whose leaves are swept against the other body, the *target*."""

from jostle.collision.collider import GROUND
from jostle.collision.world import CollisionWorld
from jostle.constants import FAR
from jostle.geometry.cooking.records import HULL
from jostle.native import (
    select,
)
from jostle.pipeline.data.manifolds import A_IS_FIXED, Pair


def is_b_mover(fixed: int, size_a: float, size_b: float) -> bool:
    """Whether b is the only one that can be pushed, or else the smaller."""
    return select(fixed != 0, fixed & A_IS_FIXED != 0, size_a > size_b)


def mover_of(collision: CollisionWorld, pair: Pair) -> int:
    """The row of the only dynamic body; or else of the one that has no triangles, or is the smaller."""

    def size(row: int) -> float:
        body, is_ground = collision.colliders[row], collision.traits[row] & GROUND != 0
        return select((body.kind > HULL) & is_ground, FAR, body.outer_radius)

    return select(is_b_mover(pair.fixed, size(pair.a), size(pair.b)), pair.b, pair.a)
