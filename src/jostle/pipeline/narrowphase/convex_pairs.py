"""Measures the leaf pairs that have no closed form, by GJK in lanes.

This gives each a normal, a gap and a witness point. A lane whose result is in doubt is measured again by
`float64_fallback`.
"""

from jostle.constants import GJK_SLOP_SHARE, MAX_ADVANCES, MIN_SQUARED_LENGTH
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.gjk_lanes import distance_in_lanes, lowest_point, needs_epa
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.math import UNIT_AXES, Vec3, dot
from jostle.native import (
    LANES,
    Array,
    address_of,
    if_any,
    kernel,
    lane,
    lane_bits,
    local,
    maximum,
    negate,
    scatter,
    select,
    trailing_zeros,
    used_lanes,
    where_needed,
)
from jostle.pipeline.data.manifolds import SOLID
from jostle.pipeline.narrowphase.measured_pairs import (
    advance_by_role,
    copy_lanes,
    is_locked_in,
    note_pressed,
    pressed_lanes,
    requeue,
    store_contacts,
)
from jostle.pipeline.narrowphase.occlusion import snap_to_faces
from jostle.pipeline.narrowphase.pair_frames import place_pairs, slop_between, tolerance_between
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs
from jostle.pipeline.narrowphase.records import (
    CONVEX_PAIRS,
    EXACT,
    GROUPED,
    GROUPS,
    HAS_NEIGHBORS,
    Narrowphase,
    Scratch,
)


def _first_axis(a: ConvexLanes, b: ConvexLanes) -> Vec3:
    """Returns a first guess at the normal: the direction between two nearby points inside the shapes."""
    on_a = a.interior_point(b.interior_point(a.middle))
    between = b.interior_point(on_a) - on_a
    return select(dot(between, between) > MIN_SQUARED_LENGTH, between.unit(), UNIT_AXES.z)


def _cull_block(
    work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, a: ConvexLanes, b: ConvexLanes
) -> int:
    """Stores the first axis of a block of pairs, and returns a mask of those that it does not separate."""
    posed, axis = place_pairs(work, scratch, queue, first, a, b), _first_axis(a, b)
    contact = LeafPairs.of(work, scratch, queue, first).contacts()
    contact.normal, contact.gap = posed.b.axes.apply(axis), 0.0
    scatter(contact)
    return lane_bits(dot(lowest_point(a, b, axis)[0], axis) <= posed.speculative.along(axis))


@kernel
def _cull(work: Narrowphase, scratch: Scratch, queue: Array[int]) -> None:
    """Drops the pairs that are plainly apart before GJK runs, because its lanes wait for the slowest."""
    a, b, kept = local(ConvexLanes), local(ConvexLanes), 0
    for first in range(0, len(queue), LANES):
        near = _cull_block(work, scratch, queue, first, a, b) & used_lanes(first, queue.count)
        kept = copy_lanes(queue, first, near, queue, kept)
    queue.resize(kept)


@kernel
def _measure_in_float64(
    work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, lanes: int
) -> None:
    """Measures the pairs in a mask of lanes again in float64, one at a time."""
    if lanes and not work.measure_exactly.ready():
        scratch.has_failed = True
        return
    while lanes:
        k, lanes = trailing_zeros(lanes), without_lowest_bit(lanes)
        index = queue[first + k]
        scratch.exact_count += scratch.leaf_pairs[index].flags & EXACT == 0
        scratch.leaf_pairs[index].flags |= EXACT
        work.measure_exactly.call(address_of(work), address_of(scratch), index, k)
    for k in range(len(queue) - first, LANES):  # Spare lanes repeat the last pair, and so its result.
        spare, last = lane(scratch.exact, k), lane(scratch.exact, k - 1)
        spare.normal, spare.gap, spare.point = last.normal, last.gap, last.point


def _measure_block(
    work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, a: ConvexLanes, b: ConvexLanes
) -> tuple[float, int, int]:
    """Measures a block of leaf pairs, and stores their contacts.

    Returns the times at which to measure again, a mask of the lanes that are pressed deep into each other,
    and a mask of those that are ready to be clipped.
    """
    posed, pairs = place_pairs(work, scratch, queue, first, a, b), LeafPairs.of(work, scratch, queue, first)
    axes, speculative, radii = posed.b.axes, posed.speculative, a.radius + b.radius
    tolerance, slop = tolerance_between(a, b), slop_between(a, b) * GJK_SLOP_SHARE
    guess = axes.project(pairs.contacts().normal).unit()
    cores, simplex, error = distance_in_lanes(a, b, guess, speculative, tolerance)
    is_wanted = (cores.gap <= speculative.along(cores.normal)) & (pairs.role == SOLID)
    is_unsure = needs_epa(a, b, cores, simplex, slop, is_wanted) | negate(maximum(error, tolerance) <= slop)
    found = Separation(axes.apply(cores.normal), cores.gap - radii, axes.apply(cores.point))
    is_unsure &= cores.gap <= speculative.along(cores.normal)
    is_unsure |= is_locked_in(pairs, posed.a, posed.b, found.normal, found.gap)

    def in_float64() -> Separation:
        _measure_in_float64(
            work, scratch, queue, first, lane_bits(is_unsure) & used_lanes(first, queue.count)
        )
        return Separation(scratch.exact.normal, scratch.exact.gap, scratch.exact.point)

    def support(direction: Vec3) -> Vec3:
        return axes.apply(a.support(axes.project(direction)))

    found = where_needed(is_unsure, in_float64, found)
    normal, gap = found.normal, found.gap
    advance = advance_by_role(pairs, posed.a, posed.b, posed.motion, normal, gap, found.point, support)
    point = (found.point + posed.a.arm).plus(normal, a.radius + gap)
    store_contacts(pairs, posed.a, posed.b, normal, gap, point, advance)
    may_snap = advance.is_close & negate(advance.is_apart) & pairs.has(HAS_NEIGHBORS)
    if_any(may_snap, lambda: snap_to_faces(LeafPairs.of(work, scratch, queue, first), posed, a, b, may_snap))
    primaries = lane_bits(advance.is_final & negate(pairs.has(GROUPED)))
    return advance.next_time, pressed_lanes(pairs, posed.a, posed.b, gap), primaries


@kernel
def _measure(work: Narrowphase, scratch: Scratch, queue: Array[int]) -> None:
    """Measures all the leaf pairs of a queue once, and leaves those in it that must be measured again."""
    a, b, kept = local(ConvexLanes), local(ConvexLanes), 0
    for first in range(0, len(queue), LANES):
        times, pressed, primaries = _measure_block(work, scratch, queue, first, a, b)
        used = used_lanes(first, queue.count)
        scratch.primaries.resize(
            copy_lanes(queue, first, primaries & used, scratch.primaries, len(scratch.primaries))
        )
        note_pressed(work, scratch, queue, first, pressed & used)
        kept = requeue(scratch, queue, first, lane_bits(times > 0) & used, times, kept)
    queue.resize(kept)


@kernel
def collide_convex(work: Narrowphase, scratch: Scratch) -> None:
    """Measures the convex pairs and the triangles, advancing each in time until it is final."""
    _cull(work, scratch, scratch.queues[CONVEX_PAIRS].items)
    for kind in range(CONVEX_PAIRS, GROUPS):
        queue = scratch.queues[kind].items
        for _ in range(MAX_ADVANCES):
            _measure(work, scratch, queue)
        queue.resize(0)
