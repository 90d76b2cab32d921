"""Manifold reduction: chooses four points that stand for any number which share a normal.

It takes the deepest point, the one farthest from it, and then twice the one that adds the most area
(Gregorius 2015, "Robust Contact Creation for Physics Simulations"). The solver reads depth as load, so a face
at rest must keep the same four points as it sways. No choice may therefore depend on rounding, or on the
order of the points.
"""

from collections.abc import Sequence

from jostle.constants import (
    FAR,
    FLAT_DEPTH_RANGE,
    FLAT_SLOPE,
    REDUCTION_BIAS,
    RESTING_EDGE_SLOPE,
    SLOP,
    TIE_BREAK_SKEW,
    TIE_SLOPE,
)
from jostle.math import Vec3, cross, dot
from jostle.native import Array, Lanes, Record, integer, kernel, maximum, minimum, select, splat

MAX_POINTS = 4


class ContactPoint(Record):
    """One point of a manifold."""

    offset: Vec3  # midway between the two surfaces
    gap: float  # m along the normal; negative is a depth. FAR in a lane that has no such point


PointAndGap = tuple[Vec3, float]  # the two fields of a `ContactPoint`, as values


@kernel
def lowest_gap(points: Array[Lanes[ContactPoint]]) -> float:
    lowest = splat(FAR)
    for i in range(len(points)):
        lowest = minimum(points[i].gap, lowest)
    return lowest


@kernel
def _first_point(points: Array[Lanes[ContactPoint]], tie_axis: Vec3) -> PointAndGap:
    """Returns the deepest point. On a face that lies flat, it returns an outermost one instead."""
    highest = splat(-FAR)
    for i in range(len(points)):
        highest = maximum(select(points[i].gap < FAR, points[i].gap, -FAR), highest)
    weight = select(
        (highest > 0) | (highest - lowest_gap(points) > FLAT_DEPTH_RANGE), 1.0, TIE_SLOPE / FLAT_SLOPE
    )
    chosen, best = (tie_axis * 0.0, splat(FAR)), splat(FAR)
    for i in range(len(points)):
        point = points[i]
        score = select(point.gap < FAR, dot(point.offset, tie_axis * TIE_SLOPE, point.gap * weight), FAR)
        chosen, best = select(score < best, (point.offset, point.gap), chosen), minimum(score, best)
    return chosen


def _gap_weight(gap: float, first: PointAndGap, closing: float) -> float:
    """Returns a weight for a point's score, which falls the longer the point will take to touch.

    A distance times this weight is in proportion to the inverse of the slope up to the point.
    """
    rise = maximum(gap - maximum(first[1], 0.0) - closing, 0.0)
    return select(gap < FAR, SLOP / (rise + SLOP), 0.0)


@kernel
def _second_point(
    points: Array[Lanes[ContactPoint]], first: PointAndGap, skew: Vec3, min_spacing: float, closing: float
) -> tuple[PointAndGap, PointAndGap, bool]:
    """Returns two choices for the second point, and whether any point differs from the first.

    One choice is the farthest from the first point. The other is the same, unless the face rests on an edge:
    then it is that edge's other end.
    """
    steepest = best = best_on_edge = splat(0.0)  # The slope is squared.
    for i in range(len(points)):
        gap, away = points[i].gap, points[i].offset - first[0]
        slope = (gap - first[1]) * (gap - first[1]) / maximum(dot(away, away), min_spacing * min_spacing)
        steepest = maximum(select((gap > 0) & (gap - first[1] > SLOP) & (gap < FAR), slope, 0.0), steepest)
    farthest = end = first
    for i in range(len(points)):
        point = points[i].offset, points[i].gap
        gap, away = point[1], point[0] - first[0]
        rise = gap - first[1]
        squared = dot(away, away)
        weight = _gap_weight(gap, first, closing)
        score = squared + REDUCTION_BIAS * dot(away, skew) * abs(dot(away, skew))
        score = select(squared > min_spacing * min_spacing, score * weight * weight, 0.0)
        farthest, best = select(score > best, point, farthest), maximum(score, best)
        score = select(
            (gap < SLOP) & (rise * rise < RESTING_EDGE_SLOPE * RESTING_EDGE_SLOPE * steepest * squared),
            score,
            0.0,
        )
        end, best_on_edge = select(score > best_on_edge, point, end), maximum(score, best_on_edge)
    return farthest, select(best_on_edge > 0, end, farthest), best > 0


def _sides(polygon: Sequence[PointAndGap], normal: Vec3) -> tuple[tuple[Vec3, Vec3], ...]:
    """Returns the tail of each edge of a polygon, and that edge turned outward."""
    return tuple(
        (tail[0], cross(head[0] - tail[0], normal))
        for tail, head in zip(polygon, [*polygon[1:], polygon[0]], strict=True)
    )


def _added_area(
    sides: Sequence[tuple[Vec3, Vec3]], normal: Vec3, point: Vec3, min_spacing: float
) -> tuple[float, int]:
    """Returns twice the area that a point adds to a polygon, and the edge that it lies outside."""
    best, edge = splat(0.0), splat(0)
    for i, (tail, outward) in enumerate(sides):
        area = dot(point - tail, outward)
        biased = dot(point - tail, cross(normal, outward) * REDUCTION_BIAS, area) * (1 + REDUCTION_BIAS * i)
        score = select(area > min_spacing * outward.length(), maximum(biased, area * 0.5), 0.0)
        best, edge = maximum(score, best), select(score > best, i, edge)
    return best, edge


@kernel
def _next_point(
    points: Array[Lanes[ContactPoint]],
    polygon: Sequence[PointAndGap],
    normal: Vec3,
    min_spacing: float,
    closing: float,
) -> tuple[PointAndGap, int]:
    """Returns the point that adds the most area to a polygon, and the edge that it lies outside, or −1."""
    sides, chosen, best, after = _sides(polygon, normal), polygon[0], splat(0.0), splat(-1)
    for i in range(len(points)):
        area, edge = _added_area(sides, normal, points[i].offset, min_spacing)
        score = area * _gap_weight(points[i].gap, polygon[0], closing)
        chosen, after = select(score > best, ((points[i].offset, points[i].gap), edge), (chosen, after))
        best = maximum(score, best)
    return chosen, after


def reduce_points(
    points: Array[Lanes[ContactPoint]], normal: Vec3, min_spacing: float, closing: float
) -> tuple[list[PointAndGap], int]:
    """Returns four points, and how many of them are in use.

    They run counter-clockwise about the normal, and are at least `min_spacing` apart. On an uneven surface
    the points come from several faces, so an inner one may be the next to touch. There, points whose gaps are
    more than `closing` count for less.
    """
    u, v = normal.tangents()
    tie_axis = u.plus(v, TIE_BREAK_SKEW)
    first = _first_point(points, tie_axis)
    farthest, second, is_long = _second_point(points, first, cross(tie_axis, normal), min_spacing, closing)
    third, edge = _next_point(points, (first, second), normal, min_spacing, closing)
    is_wide = is_long & (edge >= 0)
    second = select(is_wide, second, farthest)  # A line needs its far end, whatever its slope.
    second, third = select(edge == 0, (third, second), (second, third))
    fourth, edge = _next_point(points, (first, second, third), normal, min_spacing, closing)
    edge = select(is_wide, edge, -1)
    polygon = select(
        edge == 0,
        (fourth, second, third),
        select(edge == 1, (second, fourth, third), (second, third, fourth)),
    )
    return [first, *polygon], integer(first[1] < FAR) + integer(is_long) + integer(is_wide) + integer(
        edge >= 0
    )
