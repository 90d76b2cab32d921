"""Collides spheres and capsules with each other and with boxes, in closed form and without a branch.

Each is a segment, `axis` × t for |t| ≤ half.z, that is thickened by a radius, so a sphere is a capsule of
length 0. The nearest points of two segments are found as in Ericson's "Real-Time Collision Detection".
"""

from collections.abc import Callable

from jostle.constants import (
    CAPSULE_LEVEL_GAP,
    CAPSULE_LEVEL_SINE,
    CAPSULE_MIN_SKEW,
    CAPSULE_PARALLEL,
    CAPSULE_POINT_SPACING,
    CORE_TOUCH_SHARE,
    FAR,
    SHARED_NORMAL,
    SLOP,
)
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.manifold.reduction import PointAndGap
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
from jostle.pipeline.narrowphase.patch import Patch, best_of, inverse_slope
from jostle.pipeline.narrowphase.posed_leaves import PosedLeaf, cropped_box


def _segment_patch(
    small: PosedLeaf,
    axis: Vec3,
    normal: Vec3,
    separation: float,
    closest: float,
    ends: Callable[[], tuple[float, float]],
    nearest: Callable[[Vec3], Vec3],
    radii: float,
    limit: float,
) -> Patch:
    """Returns the patch of a segment: both `ends` of the stretch that faces the other shape.

    `closest` and `ends` are values of t along the segment, and `nearest` gives the other core's nearest
    point. If the closest point is clearly deeper than the ends, the patch is that point and the farther end.
    """

    def contact_at(t: float) -> tuple[float, float, Vec3]:
        """Returns t, the gap there, and the direction from there to the other surface.

        That direction may differ from the normal only along the axis, or else rolling would push.
        """
        across = nearest(axis * t) - axis * t
        distance = across.length()
        gap = select(dot(across, normal) >= SHARED_NORMAL * distance, distance - radii, FAR)
        direction = normal.plus(axis, dot(across * reciprocal(distance) - normal, axis)).unit()
        sunk = separation - (t - closest) * dot(axis, normal)
        return select(separation + radii > CORE_TOUCH_SHARE * radii, (t, gap, direction), (t, sunk, normal))

    def point_of(t: float, gap: float, direction: Vec3) -> PointAndGap:
        return (axis * t).plus(direction, small.radius + gap / 2), gap

    def of_capsule() -> tuple[PointAndGap, PointAndGap, bool]:
        low, high = map(contact_at, ends())
        farther = select(abs(high[0] - closest) > abs(low[0] - closest), high, low)
        level = (minimum(low[1], high[1]) < separation + CAPSULE_LEVEL_GAP) & (
            maximum(low[1], high[1]) < limit
        )
        first, second = select(level, (low, high), ((closest, separation, normal), farther))
        both = (second[1] < limit) & (abs(second[0] - first[0]) > CAPSULE_POINT_SPACING * small.radius)
        return point_of(*first), point_of(*select(both, second, first)), both

    of_sphere = point_of(closest, separation, normal)
    one, other, has_both = where_needed(small.half.z > 0, of_capsule, (of_sphere, of_sphere, False))
    return Patch(normal, separation, [one, other], select(separation < limit, 1 + integer(has_both), 0))


def collide_capsules(small: PosedLeaf, large: PosedLeaf, limit: float) -> Patch:
    """Returns the contact patch of two spheres or capsules."""
    axis, other = large.axes.project(small.axes.z), UNIT_AXES.z
    center = large.axes.project(single(large.position - small.position))
    half, other_half, radii = small.half.z, large.half.z, small.radius + large.radius

    def nearest(point: Vec3) -> Vec3:
        return Vec3(center.x, center.y, clamp(point.z, center.z - other_half, center.z + other_half))

    # Closest on the two lines, then clamped to each segment in turn.
    slant = axis.x * axis.x + axis.y * axis.y
    t = select(slant > CAPSULE_PARALLEL, (axis.x * center.x + axis.y * center.y) / slant, 0.0)
    t = clamp(dot(nearest(axis * clamp(t, -half, half)), axis), -half, half)
    across = nearest(axis * t) - axis * t
    distance = across.length()
    sideways = select(slant > CAPSULE_PARALLEL, cross(axis, other).unit(), UNIT_AXES.x)
    normal = select(distance > CORE_TOUCH_SHARE * radii, across * reciprocal(distance), sideways)

    def ends() -> tuple[float, float]:
        """Skew capsules curve away from each other, so they share a normal only along a short stretch."""
        middle, half_span = dot(center, axis), abs(axis.z) * other_half
        facing = clamp(middle - half_span, -half, half), clamp(middle + half_span, -half, half)
        skew = dot(cross(axis, other), normal)
        stretch = sqrt(
            6 * SLOP * radii * large.radius / maximum(small.radius * skew * skew, CAPSULE_MIN_SKEW)
        )
        return clamp(facing, (t - stretch,) * 2, (t + stretch,) * 2)

    return _segment_patch(small, axis, normal, distance - radii, t, ends, nearest, radii, limit)


def _slab_crossings(axis: Vec3, box: Bounds) -> list[tuple[float, float]]:
    """Returns where the line enters and leaves each of the box's three slabs."""
    inverses = [inverse_slope(part) for part in axis]
    crossings = [(low * s, high * s) for low, high, s in zip(box.low, box.high, inverses, strict=True)]
    return [(minimum(a, b), maximum(a, b)) for a, b in crossings]


def _closest_on_segment(axis: Vec3, half: float, box: Bounds) -> float:
    """Returns the t at which a segment is nearest to a box.

    The squared distance has a rising, piecewise linear slope. This finds its zero between two of the kinks.
    """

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


def _least_overlap_axis(axis: Vec3, half: float, box: Bounds) -> tuple[Vec3, float]:
    """Returns the axis of least overlap and its gap, by the separating axis test, for a segment in a box."""

    def gap(direction: Vec3) -> float:
        extent = dot(abs(direction), box.half) + abs(dot(direction, axis)) * half
        return select(dot(direction, direction) > 0.5, abs(dot(direction, box.center)) - extent, -FAR)

    direction, separation = best_of([*UNIT_AXES, *(cross(axis, edge).unit() for edge in UNIT_AXES)], gap)
    return direction * sign(dot(direction, box.center)), separation


def collide_capsule_box(small: PosedLeaf, large: PosedLeaf, limit: float) -> Patch:
    """Returns the contact patch of a sphere or a capsule with a box or a plane."""
    axis, box = large.axes.project(small.axes.z), cropped_box(small, large, limit)
    half, radius = small.half.z, small.radius

    def nearest(point: Vec3) -> Vec3:
        return clamp(point, box.low, box.high)

    t = where_needed(half > 0, lambda: _closest_on_segment(axis, half, box), 0.0)
    across = nearest(axis * t) - axis * t
    distance = across.length()
    apart = distance > CORE_TOUCH_SHARE * radius
    normal, distance = where_needed(
        negate(apart), lambda: _least_overlap_axis(axis, half, box), (across * reciprocal(distance), distance)
    )
    facing = dot(axis, normal)
    t = select(apart | (abs(facing) < CAPSULE_LEVEL_SINE), t, half * sign(facing))

    def ends() -> tuple[float, float]:
        """The stretch that lies over the face, or along the edge, that the normal comes from."""
        low, high = -half, half
        for (enter, leave), lean in zip(_slab_crossings(axis, box), normal, strict=True):
            beside = lean * lean < 1 - SHARED_NORMAL**2
            low, high = select(beside, (maximum(enter, low), minimum(leave, high)), (low, high))
        return select(low <= high, (low, high), (t, t))

    return _segment_patch(small, axis, normal, distance - radius, t, ends, nearest, radius, limit)
