"""What the closed forms have in common: the contact patch that they return, and two small formulas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from jostle.constants import MIN_SLAB_SLOPE
from jostle.math import Vec3
from jostle.native import maximum, select

CandidateT = TypeVar("CandidateT")


@dataclass(frozen=True)
class Patch:
    """The contact points of a small shape with a large one.

    They are given from the small one's origin, in the large one's axes.
    """

    normal: Vec3  # from the small shape to the large one
    separation: float  # along it, at most their distance
    points: Sequence[tuple[Vec3, float]]  # each with its gap; those in use come first
    count: int


def inverse_slope(slope: float, scale: float = 1.0) -> float:
    """Returns 1 / (scale × slope), kept finite, for clipping a line to the slab between two faces."""
    return 1 / select(abs(slope) < MIN_SLAB_SLOPE, MIN_SLAB_SLOPE, scale * slope)


def best_of(
    candidates: Sequence[CandidateT], score: Callable[[CandidateT], float]
) -> tuple[CandidateT, float]:
    """Returns the candidate with the highest score, and that score. The earliest wins a tie."""
    best, best_score = candidates[0], score(candidates[0])
    for candidate in candidates[1:]:
        value = score(candidate)
        best, best_score = select(value > best_score, candidate, best), maximum(value, best_score)
    return best, best_score
