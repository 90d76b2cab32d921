"""Spheres and capsules against each other and against boxes, without a branch.

Each is a segment, `axis` × t for |t| ≤ half.z, thickened by a radius.
"""

from collections.abc import Callable

from jostle.constants import FAR, SHARED_NORMAL, SLOP
from jostle.geometry.bvh.bounds import Bounds
from jostle.math import UNIT_AXES, Vec3, cross, dot
from jostle.native import (
    clamp,
    integer,
    maximum,
    minimum,
    negate,
    reciprocal,
    select,
    sign,
    single,
    sqrt,
    where_needed,
)
from jostle.pipeline.narrowphase.leaves import PosedLeaf, nearby_part
from jostle.pipeline.narrowphase.patch import Patch, best_of

TOUCHING = 1e-5  # of the radius: cores nearer than this give no direction
PARALLEL = 1e-6  # squared sine of an angle that counts as none


def _segment_patch(
    small: PosedLeaf,
    axis: Vec3,
    normal: Vec3,
    separation: float,
    closest: float,
    ends: tuple[float, float],
    nearest: Callable[[Vec3], Vec3],
    radii: float,
    limit: float,
) -> Patch:
    """Both `ends` of the stretch that faces the other shape, unless the `closest` place is clearly deeper."""

    def place(t: float) -> tuple[float, float, Vec3]:
        """Its gap, and the way to the surface. That leans only along the axis, or rolling would push."""
        across = nearest(axis * t) - axis * t
        distance = across.length()
        gap = select(dot(across, normal) >= SHARED_NORMAL * distance, distance - radii, FAR)
        way = normal.plus(axis, dot(across * reciprocal(distance) - normal, axis)).unit()
        sunk = separation - (t - closest) * dot(axis, normal)
        return select(separation + radii > TOUCHING * radii, (t, gap, way), (t, sunk, normal))

    low, high = map(place, ends)
    farther = select(abs(high[0] - closest) > abs(low[0] - closest), high, low)
    level = (minimum(low[1], high[1]) < separation + SLOP / 10) & (maximum(low[1], high[1]) < limit)
    first, second = select(level, (low, high), ((closest, separation, normal), farther))
    both = (second[1] < limit) & (abs(second[0] - first[0]) > 0.01 * small.radius)
    points = [
        ((axis * t).plus(way, small.radius + gap / 2), gap)
        for t, gap, way in (first, select(both, second, first))
    ]
    return Patch(normal, separation, points, select(separation < limit, 1 + integer(both), 0))


def collide_rounds(small: PosedLeaf, large: PosedLeaf, limit: float) -> Patch:
    axis, other = large.axes.project(small.axes.z), UNIT_AXES.z
    center = large.axes.project(single(large.position - small.position))
    half, other_half, radii = small.half.z, large.half.z, small.radius + large.radius

    def nearest(point: Vec3) -> Vec3:
        return Vec3(center.x, center.y, clamp(point.z, center.z - other_half, center.z + other_half))

    # Closest on the two lines, then clamped to each segment in turn.
    slant = axis.x * axis.x + axis.y * axis.y
    t = select(slant > PARALLEL, (axis.x * center.x + axis.y * center.y) / slant, 0.0)
    t = clamp(dot(nearest(axis * clamp(t, -half, half)), axis), -half, half)
    across = nearest(axis * t) - axis * t
    distance = across.length()
    sideways = select(slant > PARALLEL, cross(axis, other).unit(), UNIT_AXES.x)
    normal = select(distance > TOUCHING * radii, across * reciprocal(distance), sideways)
    middle, spread = dot(center, axis), abs(axis.z) * other_half
    ends = clamp(middle - spread, -half, half), clamp(middle + spread, -half, half)
    # Skew capsules curve away from each other, so they share a normal only along a short stretch.
    skew = dot(cross(axis, other), normal)
    stretch = sqrt(6 * SLOP * radii * large.radius / maximum(small.radius * skew * skew, 1e-20))
    ends = clamp(ends, (t - stretch,) * 2, (t + stretch,) * 2)
    return _segment_patch(small, axis, normal, distance - radii, t, ends, nearest, radii, limit)


def _slab_crossings(axis: Vec3, box: Bounds) -> list[tuple[float, float]]:
    """For each pair of the box's faces, where the line enters and leaves the space between them."""
    inverses = [1 / select(abs(part) < 1e-9, 1e-9, part) for part in axis]
    crossings = [(low * s, high * s) for low, high, s in zip(box.low, box.high, inverses, strict=True)]
    return [(minimum(a, b), maximum(a, b)) for a, b in crossings]


def _closest_on_segment(axis: Vec3, half: float, box: Bounds) -> float:
    """The squared distance to a box has a rising, piecewise linear slope; find its zero between the kinks."""

    def slope(t: float) -> float:
        return dot(axis * t - clamp(axis * t, box.low, box.high), axis)

    low, high = (-half, slope(-half)), (half, slope(half))
    for crossing in _slab_crossings(axis, box):
        for kink in crossing:
            t = clamp(kink, low[0], high[0])
            here = t, slope(t)
            low, high = select(here[1] < 0, (here, high), (low, here))
    share = clamp(-low[1] * reciprocal(high[1] - low[1]), 0.0, 1.0)
    return low[0] + share * (high[0] - low[0])


def _way_out(axis: Vec3, half: float, box: Bounds) -> tuple[Vec3, float]:
    """The axis of least overlap, for a segment that pierces a box."""

    def gap(direction: Vec3) -> float:
        extent = dot(abs(direction), box.half) + abs(dot(direction, axis)) * half
        return select(dot(direction, direction) > 0.5, abs(dot(direction, box.center)) - extent, -FAR)

    direction, separation = best_of([*UNIT_AXES, *(cross(axis, edge).unit() for edge in UNIT_AXES)], gap)
    return direction * sign(dot(direction, box.center)), separation


def collide_round_box(small: PosedLeaf, large: PosedLeaf, limit: float) -> Patch:
    axis, box = large.axes.project(small.axes.z), nearby_part(small, large, limit)
    half, radius = small.half.z, small.radius

    def nearest(point: Vec3) -> Vec3:
        return clamp(point, box.low, box.high)

    t = _closest_on_segment(axis, half, box)
    across = nearest(axis * t) - axis * t
    distance = across.length()
    apart = distance > TOUCHING * radius
    normal, distance = where_needed(
        negate(apart), lambda: _way_out(axis, half, box), (across * reciprocal(distance), distance)
    )
    facing = dot(axis, normal)
    t = select(apart | (abs(facing) < 1e-3), t, half * sign(facing))

    # The stretch that lies over the face, or along the edge, that the normal comes from.
    low, high = -half, half
    for (enter, leave), lean in zip(_slab_crossings(axis, box), normal, strict=True):
        beside = lean * lean < 1 - SHARED_NORMAL**2
        low, high = select(beside, (maximum(enter, low), minimum(leave, high)), (low, high))
    ends = select(low <= high, (low, high), (t, t))
    return _segment_patch(small, axis, normal, distance - radius, t, ends, nearest, radius, limit)
