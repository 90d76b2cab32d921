"""Leaves out the parts of a contact that locked axes make idle.

Two boxes in 2D touch at four corners, but those in front have the same rows as those behind. Bodies that
cannot turn at all need just one row. Fewer rows cost less, and converge sooner than redundant ones.

A contact is *planar* if both its bodies keep to one plane, in which its normal lies. It then needs one row of
friction, and one component of each angular Jacobian.
"""

import functools
import operator

from jostle.constants import FAR, PARALLEL_SINE, SLOP
from jostle.geometry.manifold.reduction import PointAndGap
from jostle.math import UNIT_AXES, ZERO, Vec3, cross, dot
from jostle.native import integer, maximum, minimum, negate, reciprocal, select, where_needed
from jostle.pipeline.data.bodies import MOVES_ALONG, TURNS_ABOUT, StepBody
from jostle.pipeline.data.manifolds import MAX_POINTS, Manifold


def _merged(points: list[PointAndGap], members: list[bool]) -> PointAndGap:
    """The center of some points, with the least of their gaps."""
    total, count, least = ZERO, 0.0, FAR
    for (offset, gap), is_member in zip(points, members, strict=True):
        weight = select(is_member, 1.0, 0.0)
        total, count, least = (
            total.plus(offset, weight),
            count + weight,
            minimum(select(is_member, gap, FAR), least),
        )
    return total * reciprocal(count), least


def distinct_points(manifold: Manifold, a: StepBody, b: StepBody) -> tuple[list[PointAndGap], int]:
    """A manifold's points that have different rows, and how many those are."""
    points = [(manifold.points[i].offset, manifold.points[i].gap) for i in range(MAX_POINTS)]
    count, turns = manifold.count, (a.flags | b.flags) & sum(TURNS_ABOUT)

    def merge() -> tuple[list[PointAndGap], int]:
        # A row's angular Jacobian is axis · (r × n), so only a point's place along n × axis counts.
        axis = Vec3(*(select(turns & bit != 0, 1.0, 0.0) for bit in TURNS_ABOUT))
        places = [dot(offset, cross(manifold.normal, axis)) for offset, _ in points]
        places = [select(i < count, place, places[0]) for i, place in enumerate(places)]
        low, high = functools.reduce(minimum, places), functools.reduce(maximum, places)
        is_low = [(i < count) & (place <= low + SLOP) for i, place in enumerate(places)]
        is_high = [
            (i < count) & (place > low + SLOP) & (place >= high - SLOP) for i, place in enumerate(places)
        ]
        merged_count = 1 + integer(high > low + SLOP)
        has_two_ends = sum(integer(one | other) for one, other in zip(is_low, is_high, strict=True)) == count
        # Friction against twisting needs the points where they are.
        may_twist = abs(dot(manifold.normal, axis)) > PARALLEL_SINE
        first = _merged(points, is_low)
        second = select(merged_count > 1, _merged(points, is_high), first)
        is_merged = has_two_ends & negate(may_twist) & (merged_count < count)
        return select(is_merged, ([first, second, *points[2:]], merged_count), (points, count))

    return where_needed((turns & turns - 1 == 0) & (count > 1), merge, (points, count))


def plane_normal(manifold: Manifold, a: StepBody, b: StepBody) -> Vec3:
    """The world axis at right angles to a contact's plane, or zero if it is not planar."""
    freedoms = a.flags | b.flags
    are_kept = [
        freedoms & (along | sum(TURNS_ABOUT) - about) == 0
        for along, about in zip(MOVES_ALONG, TURNS_ABOUT, strict=True)
    ]

    def search() -> Vec3:
        found = ZERO
        for axis, is_kept in zip(UNIT_AXES, are_kept, strict=True):
            tilt, belt = abs(dot(manifold.normal, axis)), dot(manifold.surface_velocity, axis)
            found = select(is_kept & (tilt <= PARALLEL_SINE) & (belt == 0), axis, found)
        return found

    return where_needed(functools.reduce(operator.or_, are_kept), search, ZERO)
