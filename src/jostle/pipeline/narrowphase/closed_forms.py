"""Runs the closed forms for spheres, capsules and boxes, each of which gives a whole manifold at once."""

from collections.abc import Callable
from dataclasses import replace

from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.convex.shape import box_support
from jostle.math import ZERO, Vec3
from jostle.native import (
    LANES,
    Array,
    if_any,
    kernel,
    lane_bits,
    negate,
    select,
    single,
    trailing_zeros,
    used_lanes,
    where_needed,
)
from jostle.pipeline.narrowphase.boxes import collide_boxes
from jostle.pipeline.narrowphase.capsules import collide_capsule_box, collide_capsules
from jostle.pipeline.narrowphase.manifolds import write_manifolds
from jostle.pipeline.narrowphase.measured_pairs import (
    advance_by_role,
    is_locked_in,
    note_pressed,
    pressed_lanes,
    requeue,
    store_contacts,
)
from jostle.pipeline.narrowphase.patch import Patch
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs, PosedLeaf
from jostle.pipeline.narrowphase.records import (
    BOX_PAIRS,
    GROUPED,
    ROUND_BOX_PAIRS,
    ROUND_PAIRS,
    SWAPPED,
    Narrowphase,
    Scratch,
    hand_to_gjk,
)
from jostle.pipeline.narrowphase.time_of_impact import RelativeMotion, start_gap

ClosedForm = Callable[[PosedLeaf, PosedLeaf, float], Patch]


def _collide_block(
    work: Narrowphase, scratch: Scratch, collide: ClosedForm, queue: Array[int], first: int
) -> tuple[float, int, int]:
    """Measures a block of leaf pairs, and writes the manifolds of those that are final.

    Returns the times at which to measure again, a mask of the lanes whose way out is locked, and a mask of
    those that are pressed deep into each other.
    """
    pairs = LeafPairs.of(work, scratch, queue, first)
    a, b = pairs.leaves(are_primitive=True)
    motion = RelativeMotion.of(a, b)
    patch = collide(a, b, motion.limit)
    normal, gap = b.axes.apply(patch.normal), patch.separation
    points = [(b.axes.apply(point), point_gap) for point, point_gap in patch.points]

    def support(direction: Vec3) -> Vec3:
        return a.axes.apply(box_support(a.half, a.axes.project(direction)))

    # Only a line's two ends may come in either order.
    middle, deepest = select((patch.count == 2) & (points[1][1] < points[0][1]), points[1], points[0])
    middle, deepest = select(patch.count > 0, (middle, deepest), (ZERO, gap))
    advance = advance_by_role(pairs, a, b, motion, normal, gap, middle, support)
    is_locked = is_locked_in(pairs, a, b, normal, gap)
    count = select(advance.is_final & negate(is_locked), patch.count, 0)

    def store() -> None:
        """Keeps the contacts for ghost removal, which needs them from the mover to the target."""
        swapped = pairs.has(SWAPPED)
        (mover, target), toward = select(swapped, (b, a), (a, b)), select(swapped, -normal, normal)
        point = (middle + single(a.position - mover.position) + mover.arm).plus(toward, deepest / 2)
        is_close = advance.is_close & negate(is_locked) & (patch.count > 0)
        store_contacts(pairs, mover, target, toward, deepest, point, replace(advance, is_close=is_close))

    def from_start() -> list[float]:
        """Returns the gaps with which the points must begin the step."""
        return [
            start_gap(point_gap, motion.closing(point, normal), pairs.time) for point, point_gap in points
        ]

    if_any(pairs.has(GROUPED), store)
    gaps = where_needed(pairs.time > 0, from_start, [point_gap for _, point_gap in points])
    points = [(point, point_gap) for (point, _), point_gap in zip(points, gaps, strict=True)]
    write_manifolds(pairs, a, b, normal, points, count, used_lanes(first, queue.count))
    return advance.next_time, lane_bits(is_locked), pressed_lanes(pairs, a, b, gap)


@kernel
def _collide_queue(work: Narrowphase, scratch: Scratch, collide: ClosedForm, queue: Array[int]) -> None:
    """Measures all the leaf pairs of a queue once, and leaves those in it that must be measured again."""
    kept = 0
    for first in range(0, len(queue), LANES):
        if not work.claim_block(scratch, len(queue) - first):
            return
        times, locked, pressed = _collide_block(work, scratch, collide, queue, first)
        used = used_lanes(first, queue.count)
        note_pressed(work, scratch, queue, first, pressed & used)
        locked &= used
        while locked:
            hand_to_gjk(work, scratch, queue[first + trailing_zeros(locked)])
            locked = without_lowest_bit(locked)
        kept = requeue(scratch, queue, first, lane_bits(times > 0) & used, times, kept)
    queue.resize(kept)


@kernel
def round_pairs(work: Narrowphase, scratch: Scratch) -> None:
    _collide_queue(work, scratch, collide_capsules, scratch.queues[ROUND_PAIRS].items)


@kernel
def round_box_pairs(work: Narrowphase, scratch: Scratch) -> None:
    _collide_queue(work, scratch, collide_capsule_box, scratch.queues[ROUND_BOX_PAIRS].items)


@kernel
def box_pairs(work: Narrowphase, scratch: Scratch) -> None:
    _collide_queue(work, scratch, collide_boxes, scratch.queues[BOX_PAIRS].items)
