"""Manifold reduction: four points that stand for any number which share a normal.

A step takes depth for load, so a face at rest must keep the same four as it sways. No choice may hang on
rounding or on the order of the points.
"""

from collections.abc import Sequence

from jostle.constants import FAR, SLOP
from jostle.math import Vec3, cross, dot
from jostle.native import Array, Lanes, Record, integer, kernel, maximum, minimum, select, splat

MAX_POINTS = 4
LEAN = 0.01  # rad by which each search leans to one side, to break the ties of a regular shape
FLAT = 10 * SLOP  # m; touching points that differ less in depth are chosen by place alone
FLAT_SLOPE = 0.02  # but only along slopes less than this
TIE_SLOPE = 1e-6  # by which a level face counts as tilted, to break ties of depth
EDGE_SLOPE = 0.1  # of a face's steepest slope: along an edge that slopes less, the face rests on that edge


class ContactPoint(Record):
    offset: Vec3  # midway between the two surfaces
    gap: float  # m along the normal; negative is a depth. FAR in a lane that has no such point


Sample = tuple[Vec3, float]  # a contact point's two fields


@kernel
def lowest_gap(points: Array[Lanes[ContactPoint]]) -> float:
    lowest = splat(FAR)
    for i in range(len(points)):
        lowest = minimum(points[i].gap, lowest)
    return lowest


@kernel
def _first(points: Array[Lanes[ContactPoint]], aside: Vec3) -> Sample:
    """The deepest point. On a face that lies flat, an outermost one."""
    highest = splat(-FAR)
    for i in range(len(points)):
        highest = maximum(select(points[i].gap < FAR, points[i].gap, -FAR), highest)
    weight = select((highest > 0) | (highest - lowest_gap(points) > FLAT), 1.0, TIE_SLOPE / FLAT_SLOPE)
    chosen, best = (aside * 0.0, splat(FAR)), splat(FAR)
    for i in range(len(points)):
        point = points[i]
        score = select(point.gap < FAR, dot(point.offset, aside * TIE_SLOPE, point.gap * weight), FAR)
        chosen, best = select(score < best, (point.offset, point.gap), chosen), minimum(score, best)
    return chosen


def _urgency(gap: float, first: Sample, reached: float) -> float:
    """A factor on a point's distance from the chosen ones, which makes it the inverse of a slope."""
    rise = maximum(gap - maximum(first[1], 0.0) - reached, 0.0)
    return select(gap < FAR, SLOP / (rise + SLOP), 0.0)


@kernel
def _second(
    points: Array[Lanes[ContactPoint]], first: Sample, skew: Vec3, least: float, reached: float
) -> tuple[Sample, Sample, bool]:
    """The farthest from the first; the same, or if the face rests on an edge its other end; and False if all
    coincide."""
    steepest = best = best_on_edge = splat(0.0)  # The slope is squared.
    for i in range(len(points)):
        gap, away = points[i].gap, points[i].offset - first[0]
        slope = (gap - first[1]) * (gap - first[1]) / maximum(dot(away, away), least * least)
        steepest = maximum(select((gap > 0) & (gap - first[1] > SLOP) & (gap < FAR), slope, 0.0), steepest)
    farthest = end = first
    for i in range(len(points)):
        point = points[i].offset, points[i].gap
        gap, away = point[1], point[0] - first[0]
        rise, squared, urgency = gap - first[1], dot(away, away), _urgency(gap, first, reached)
        score = squared + LEAN * dot(away, skew) * abs(dot(away, skew))
        score = select(squared > least * least, score * urgency * urgency, 0.0)
        farthest, best = select(score > best, point, farthest), maximum(score, best)
        score = select(
            (gap < SLOP) & (rise * rise < EDGE_SLOPE * EDGE_SLOPE * steepest * squared), score, 0.0
        )
        end, best_on_edge = select(score > best_on_edge, point, end), maximum(score, best_on_edge)
    return farthest, select(best_on_edge > 0, end, farthest), best > 0


def _sides(ring: Sequence[Sample], normal: Vec3) -> tuple[tuple[Vec3, Vec3], ...]:
    """The tail of each edge of a ring, and the edge turned outward."""
    return tuple(
        (tail[0], cross(head[0] - tail[0], normal))
        for tail, head in zip(ring, [*ring[1:], ring[0]], strict=True)
    )


def _added_area(
    sides: Sequence[tuple[Vec3, Vec3]], normal: Vec3, point: Vec3, least: float
) -> tuple[float, int]:
    """Twice what a point adds to a ring, and the edge that it lies outside."""
    best, edge = splat(0.0), splat(0)
    for i, (tail, outward) in enumerate(sides):
        area = dot(point - tail, outward)
        leaning = dot(point - tail, cross(normal, outward) * LEAN, area) * (1 + LEAN * i)
        score = select(area > least * outward.length(), maximum(leaning, area * 0.5), 0.0)
        best, edge = maximum(score, best), select(score > best, i, edge)
    return best, edge


@kernel
def _next(
    points: Array[Lanes[ContactPoint]], ring: Sequence[Sample], normal: Vec3, least: float, reached: float
) -> tuple[Sample, int]:
    """The point that adds the most area to a ring, and the edge that it lies outside; −1 if none does."""
    sides, chosen, best, after = _sides(ring, normal), ring[0], splat(0.0), splat(-1)
    for i in range(len(points)):
        area, edge = _added_area(sides, normal, points[i].offset, least)
        score = area * _urgency(points[i].gap, ring[0], reached)
        chosen, after = select(score > best, ((points[i].offset, points[i].gap), edge), (chosen, after))
        best = maximum(score, best)
    return chosen, after


def reduce_points(
    points: Array[Lanes[ContactPoint]], normal: Vec3, least: float, reached: float
) -> tuple[list[Sample], int]:
    """Two points far apart, and then twice the one that adds the most area. Also says how many there are.

    They run counter-clockwise about the normal, at least `least` apart. On an uneven surface the points are
    from several faces, so an inner one may be the next to touch: those whose gaps are beyond `reached` count
    for less.
    """
    u, v = normal.tangents()
    aside = u.plus(v, 0.37)  # along no edge that a user is likely to draw
    first = _first(points, aside)
    farthest, second, is_long = _second(points, first, cross(aside, normal), least, reached)
    third, edge = _next(points, (first, second), normal, least, reached)
    is_wide = is_long & (edge >= 0)
    second = select(is_wide, second, farthest)  # A line needs its far end, whatever its slope.
    second, third = select(edge == 0, (third, second), (second, third))
    fourth, edge = _next(points, (first, second, third), normal, least, reached)
    edge = select(is_wide, edge, -1)
    ring = select(
        edge == 0,
        (fourth, second, third),
        select(edge == 1, (second, fourth, third), (second, third, fourth)),
    )
    return [first, *ring], integer(first[1] < FAR) + integer(is_long) + integer(is_wide) + integer(edge >= 0)
