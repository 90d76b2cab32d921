"""Gives points to the leaf pairs that have only a normal so far, and writes their manifolds.

For each pair it finds the two supporting faces, clips them against each other, and reduces the result to four
points. `geometry/manifold/` has those steps. The triangles that `ghosts` has merged into a primary contact
are clipped first, and their points join the primary's before the reduction.
"""

from dataclasses import dataclass

from jostle.constants import (
    BROAD_CURVE,
    CLIP_TOLERANCES,
    FACE_COSINE,
    FAR,
    LEVEL_TRIANGLE_COSINE,
    MAX_FACE_CORNERS,
    RESTING_MARGIN_SHARE,
    ROLLING_SINE,
    SLOP,
)
from jostle.geometry.bit_masks import bit_at
from jostle.geometry.convex.shape import has_rim
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import ROUND
from jostle.geometry.manifold.clipping import ClipSettings, add_point, clip_faces
from jostle.geometry.manifold.faces import Face, Polygon, face_polygon, supporting_face
from jostle.geometry.manifold.reduction import ContactPoint, lowest_gap, reduce_points
from jostle.math import Vec3, cross, dot
from jostle.native import (
    LANES,
    Array,
    Lanes,
    any_lane,
    clamp,
    gather,
    kernel,
    lane,
    lane_bits,
    largest_lane,
    local,
    maximum,
    negate,
    select,
    single,
    sqrt,
    used_lanes,
    where_needed,
)
from jostle.pipeline.narrowphase.manifolds import write_manifolds
from jostle.pipeline.narrowphase.pair_frames import PosedPairs, place_pairs, slop_between, tolerance_between
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs
from jostle.pipeline.narrowphase.records import FINAL_NORMAL, MISSES, NO_WITNESS, Narrowphase, Scratch
from jostle.pipeline.narrowphase.time_of_impact import start_gap, surface_rotation

# One clip adds at most two points for each incident edge, one for each reference corner, and a few more.
CLIP_ROWS = 3 * MAX_FACE_CORNERS + 4


@dataclass(frozen=True)
class Witness:
    """A leaf pair's contact, in the frame that `place_pairs` has put its shapes in."""

    normal: Vec3
    gap: float
    point: Vec3  # on the mover's core
    face_padding: float
    flags: int


def _witness(
    work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, posed: PosedPairs
) -> Witness:
    """Returns the stored contacts of a block, moved into the frames of their pairs."""
    pairs = LeafPairs.of(work, scratch, queue, first)
    contact, axes = pairs.contacts(), posed.b.axes
    point = (contact.point - posed.a.arm).plus(contact.normal, -contact.gap - posed.a.radius)
    return Witness(
        axes.project(contact.normal).unit(),
        contact.gap,
        axes.project(point),
        contact.face_padding,
        pairs.flags,
    )


@kernel
def _snapped_normal(a: ConvexLanes, b: ConvexLanes, face_a: Face, face_b: Face, witness: Witness) -> Vec3:
    """Returns the normal of b's face, or else of a's, if it is as good an axis. That keeps it steady."""
    normal, least = witness.normal, witness.gap + a.radius + b.radius - slop_between(a, b)
    is_free = (witness.flags & FINAL_NORMAL == 0) & (witness.gap <= SLOP)
    takes_b = is_free & (dot(face_b.normal, normal) < -FACE_COSINE)
    if any_lane(takes_b):
        takes_b &= face_b.height(a.support(-face_b.normal)) >= least
    takes_a = is_free & negate(takes_b) & (dot(face_a.normal, normal) > FACE_COSINE)
    if any_lane(takes_a):
        takes_a &= face_a.height(b.support(-face_a.normal)) >= least
    return select(takes_b, -face_b.normal, select(takes_a, face_a.normal, normal))


def _on_lowest_line(shape: ConvexLanes, point: Vec3, normal: Vec3) -> Vec3:
    """Turns a point of a round core about its axis to face the normal, so that spin cannot push on it."""
    axis, radial = shape.axes.z, normal.across(shape.axes.z)
    along = clamp(dot(point, axis), -shape.half.z, shape.half.z)
    turned = (axis * along).plus(radial.unit(), point.across(axis).length())
    is_rolling = has_rim(shape.kind) & (radial.length() > ROLLING_SINE)
    return select(shape.kind == ROUND, axis * along, select(is_rolling, turned, point))


def curvature_radius(shape: ConvexLanes) -> float:
    """Returns the radius of a shape's round side, or 0 if it has none."""
    return select(has_rim(shape.kind), shape.half.x, shape.radius)


@dataclass(frozen=True)
class CurveFacet:
    """The part of a broad curve that is near the witness point, taken as flat.

    On a single point a small body would rock faster than the steps can follow, and never rest.
    """

    is_used: bool
    center: Vec3
    along: Vec3
    is_straight: bool  # along that direction
    flat: float  # m from the center, within which the curve falls off by less than the slop
    width: float  # m from the center to as far as the contact may roll in the step


def _facet(
    a: ConvexLanes, b: ConvexLanes, face_b: Face, clip: ClipSettings, witness: Witness, posed: PosedPairs
) -> CurveFacet:
    """Returns the facet of b, which is used where b's curve is much larger than a."""
    curve, normal = curvature_radius(b), clip.normal
    flat = sqrt(2 * SLOP * curve)
    is_straight = (face_b.count == 2) & (abs(dot(b.axes.z, normal)) * curve < flat)
    is_broad = (a.bounding_radius > 0) & (curve > BROAD_CURVE * a.size) & (is_straight | (b.kind == ROUND))
    along = select(is_straight, b.axes.z.across(normal).unit(), normal.tangents()[0])
    center = witness.point.plus(normal, witness.gap + a.radius + b.radius)
    width = maximum(curve * posed.motion.delta_rotation.length(), flat)
    return CurveFacet(is_broad & (witness.flags & NO_WITNESS == 0), center, along, is_straight, flat, width)


@kernel
def _use_facet(facet: CurveFacet, normal: Vec3, face: Face, polygon: Polygon) -> Face:
    """Replaces b's line or point by the facet's rectangle, and returns the face of that."""
    ends = polygon.corners[0], polygon.corners[polygon.count - 1]
    distances = dot(ends[0] - facet.center, facet.along), dot(ends[1] - facet.center, facet.along)
    line = min(distances[0], distances[1]), max(distances[0], distances[1])
    low, high = select(facet.is_straight, line, (-facet.width, facet.width))
    aside = cross(facet.along, normal) * facet.width
    for i in range(max(polygon.count, 4) - 1, -1, -1):
        end = facet.center.plus(facet.along, high if 0 < i < 3 else low)
        corner = end.plus(aside, -1.0 if i < 2 else 1.0)
        polygon.corners[i] = select(facet.is_used, corner, polygon.corners[min(i, polygon.count - 1)])
    polygon.count = max(polygon.count, 4)
    return select(
        facet.is_used, Face(-normal, -dot(normal, facet.center), face.first, face.count * 0 + 4), face
    )


@kernel
def _bend_facet(facet: CurveFacet, normal: Vec3, curve: float, points: Array[Lanes[ContactPoint]]) -> None:
    """Widens the gaps of the points beyond the facet's flat part, by as much as the curve falls off there."""
    for i in range(len(points)):
        point = points[i]
        away = point.offset - facet.center
        along = select(facet.is_straight, 0.0, abs(dot(away, facet.along)))
        distance = max(abs(dot(away, cross(facet.along, normal))), along, facet.flat)
        fall = (distance * distance - facet.flat * facet.flat) / (2 * curve)
        point.gap = select(facet.is_used & (point.gap < FAR), point.gap + fall, point.gap)


@kernel
def _clip_block(
    scratch: Scratch, a: ConvexLanes, b: ConvexLanes, witness: Witness, posed: PosedPairs
) -> tuple[Vec3, bool]:
    """Clips a block of leaf pairs into `scratch.points`.

    Returns the normal, and whether b's face is tilted to it.
    """
    on_a, on_b, points = local(Polygon), local(Polygon), scratch.points
    face_a, face_b = supporting_face(a, witness.normal), supporting_face(b, -witness.normal)
    normal = _snapped_normal(a, b, face_a, face_b, witness)
    limit = max(posed.speculative.along(normal) - a.radius - b.radius, witness.gap + SLOP)
    tolerance = CLIP_TOLERANCES * min(tolerance_between(a, b), slop_between(a, b))
    clip = ClipSettings(normal, a.radius, b.radius, limit, tolerance)
    face_polygon(a, face_a, normal, b, on_a)
    face_polygon(b, face_b, -normal, a, on_b)
    facet = _facet(a, b, face_b, clip, witness, posed)
    if any_lane(facet.is_used):
        face_b = _use_facet(facet, normal, face_b, on_b)
    points.resize(0)
    clip_faces(clip, face_a, face_b, on_a, on_b, witness.face_padding, points)
    if any_lane(facet.is_used):
        _bend_facet(facet, normal, curvature_radius(b), points)
    # If clipping has missed the deepest place, as between crossed edges, the witness point is added.
    is_needed = (witness.flags & NO_WITNESS == 0) & (lowest_gap(points) > witness.gap + slop_between(a, b))
    if any_lane(is_needed):
        add_point(points, clip, _on_lowest_line(a, witness.point, normal), witness.gap, is_needed)
    return normal, dot(face_b.normal, normal) > -LEVEL_TRIANGLE_COSINE


@kernel
def _place_block(
    work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, a: ConvexLanes, b: ConvexLanes
) -> PosedPairs:
    """This is `place_pairs` as a kernel, so that its two callers here share one copy of the code."""
    return place_pairs(work, scratch, queue, first, a, b)


@kernel
def _clip_merged(work: Narrowphase, scratch: Scratch) -> None:
    """Clips the merged leaf pairs, and lists their points in one run for each primary."""
    a = local(ConvexLanes)
    b = local(ConvexLanes)
    queue = scratch.merged
    listed = scratch.merged_points
    for first in range(0, len(queue), LANES):
        posed = _place_block(work, scratch, queue, first, a, b)
        is_uneven = lane_bits(
            _clip_block(scratch, a, b, _witness(work, scratch, queue, first, posed), posed)[1]
        )
        if not listed.reserve(len(listed) + LANES * len(scratch.points) + 1):
            work.is_too_small = scratch.has_failed = True
            return
        for k in range(min(len(queue) - first, LANES)):
            primary, count = scratch.contacts[scratch.contacts[queue[first + k]].primary], len(listed)
            if primary.point_count == 0:
                primary.first_point = count
            for i in range(len(scratch.points)):
                point = lane(scratch.points[i], k)
                listed[count].offset, listed[count].gap = point.offset, point.gap
                count += point.gap < FAR
            primary.is_uneven |= bit_at(is_uneven, k) & (count > len(listed))
            primary.point_count += count - len(listed)
            listed.resize(count)


def _merged_runs(work: Narrowphase, scratch: Scratch, queue: Array[int], first: int) -> tuple[int, int, bool]:
    """Returns the start and the length of each primary's run of merged points, and whether it is uneven."""
    contact = LeafPairs.of(work, scratch, queue, first).contacts()
    return contact.first_point, contact.point_count, contact.is_uneven != 0


def _add_merged(scratch: Scratch, start: int, count: int, i: int) -> None:
    """Adds point i of each primary's run to the points that are to be reduced."""
    point = gather(scratch.merged_points, select(i < count, start + i, 0))
    row = scratch.points[scratch.points.count]
    row.offset, row.gap = point.offset, select(i < count, point.gap, FAR)
    scratch.points.resize(scratch.points.count + 1)


def _reduce_and_write(
    work: Narrowphase,
    scratch: Scratch,
    queue: Array[int],
    first: int,
    posed: PosedPairs,
    normal: Vec3,
    min_spacing: float,
    is_uneven: bool,
) -> None:
    """Reduces the scratch's points to four, and writes them with their gaps at the start of the step."""
    pairs, a, b = LeafPairs.of(work, scratch, queue, first), posed.a, posed.b
    # Gravity alone would close a few millimeters, which do not count for a body at rest.
    closing = (
        dot(posed.speculative.travel, normal) * (1 - pairs.time)
        + posed.motion.angular_bound
        - posed.motion.margin * RESTING_MARGIN_SHARE
    )
    closing = select(is_uneven, maximum(closing, 0.0), FAR)
    reduced, count = reduce_points(scratch.points, normal, min_spacing, closing)
    normal, points = b.axes.apply(normal), [(b.axes.apply(point), gap) for point, gap in reduced]

    def from_start() -> list[float]:
        """Returns the gaps with which the points must begin the step."""
        return [own_start_gap(gap, posed.motion.closing(point, normal)) for point, gap in points]

    def own_start_gap(gap: float, closing: float) -> float:
        """Returns one point's gap at the start. For a miss, it is wider than the step can close.

        A miss may have taken on another normal, or may pass on an arc, but it still must not push.
        """
        gap = start_gap(gap, closing, pairs.time)
        return select(
            pairs.has(MISSES) & (gap < closing + SLOP),
            maximum(closing, 0.0) + posed.motion.margin + SLOP,
            gap,
        )

    def with_spin() -> list[float]:
        """Adds to each gap what the solver would take to be closed by a round surface that turns in place.

        The solver treats a contact point as fixed on its body, but such a surface does not move.
        """
        spin_a = a.delta_rotation - surface_rotation(a)
        spin_b = b.delta_rotation - surface_rotation(b)
        apart = single(a.position - b.position)
        closings = (dot(cross(spin_a, point) - cross(spin_b, point + apart), normal) for point, _ in points)
        return [gap + maximum(closing, 0.0) for gap, closing in zip(gaps, closings, strict=True)]

    gaps = where_needed((pairs.time > 0) | pairs.has(MISSES), from_start, [gap for _, gap in points])
    gaps = where_needed(has_rim(a.kind) | has_rim(b.kind), with_spin, gaps)
    points = [(point, gap) for (point, _), gap in zip(points, gaps, strict=True)]
    write_manifolds(pairs, a, b, normal, points, count, used_lanes(first, queue.count))


@kernel
def clip_primaries(work: Narrowphase, scratch: Scratch) -> None:
    """Clips each primary, adds the points of those that are merged into it, and writes its manifold."""
    a, b, queue = local(ConvexLanes), local(ConvexLanes), scratch.primaries
    _clip_merged(work, scratch)
    for first in range(0, len(queue), LANES):
        if scratch.has_failed or not work.claim_block(scratch, len(queue) - first):
            return
        posed = _place_block(work, scratch, queue, first, a, b)
        normal = _clip_block(scratch, a, b, _witness(work, scratch, queue, first, posed), posed)[0]
        start, count, is_uneven = _merged_runs(work, scratch, queue, first)
        if not scratch.points.reserve(len(scratch.points) + largest_lane(count)):
            work.is_too_small = scratch.has_failed = True
            return
        for i in range(largest_lane(count)):
            _add_merged(scratch, start, count, i)
        _reduce_and_write(work, scratch, queue, first, posed, normal, slop_between(a, b), is_uneven)
