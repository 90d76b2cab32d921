"""What the eight-lane shape tests have in common: their frame and their result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from jostle.collision.collider import Collider
from jostle.geometry.bounds import Bounds
from jostle.native import ZERO, Vec3, double, maximum, minimum, select, single

T = TypeVar("T")
WINDOW = 3  # in reaches of the smaller body: so large that the cut faces are never the nearest


@dataclass(frozen=True)
class Patch:
    """Where a small shape meets a large one: seen from the small one's origin, in the large one's axes."""

    normal: Vec3  # from the small shape to the large one
    separation: float  # along it, at most their distance
    points: Sequence[tuple[Vec3, float]]  # each with its gap; those in use come first
    count: int


def nearby_part(small: Collider, box: Collider) -> Bounds:
    """The part of a box or a plane around a smaller body, in the patch's frame.

    The faces are located in float64, so a depth is as precise on a floor a kilometer wide as on a tile.
    """
    origin = double(box.axes).project(small.position - box.position)
    low, high = single(-box.half - origin), single(Vec3(box.half.x, box.half.y, box.top) - origin)
    window = ZERO.padded(WINDOW * (small.reach + small.radius) + 2 * abs(maximum(low, -high).largest()))
    return Bounds(maximum(low, -window), minimum(high, window))


def best_of(candidates: Sequence[T], score: Callable[[T], float]) -> tuple[T, float]:
    """The candidate with the highest score, and that score. The earliest wins a tie."""
    best, best_score = candidates[0], score(candidates[0])
    for candidate in candidates[1:]:
        value = score(candidate)
        best, best_score = select(value > best_score, candidate, best), maximum(value, best_score)
    return best, best_score
