"""Runs the shape tests on eight pairs at a time, and writes their manifolds."""

from collections.abc import Callable

from jostle.collision.collider import COLLIDER_LINES, Collider
from jostle.constants import ROCKING_DEPTH, SLOP
from jostle.geometry.baked import BOX
from jostle.geometry.clipping import is_broad
from jostle.geometry.flight import rocking_depth
from jostle.native import (
    LANES,
    ZERO,
    Array,
    bit_count,
    cross,
    dot,
    eight_from,
    gather,
    into_lanes,
    kernel,
    lane_bits,
    local,
    maximum,
    minimum,
    prefetch,
    scatter,
    select,
    single,
    trailing_zeros,
    where_needed,
)
from jostle.native.records import CACHE_LINE
from jostle.pipeline.contact import MAX_POINTS, SOLID, Manifold, role_of
from jostle.pipeline.narrowphase.boxes import collide_boxes
from jostle.pipeline.narrowphase.patch import Patch
from jostle.pipeline.narrowphase.rounds import collide_round_box, collide_rounds
from jostle.pipeline.narrowphase.work import Narrowphase, Queue

LOT = 8 * LANES + 1  # manifolds that a thread claims at once
ShapeTest = Callable[[Collider, Collider, float], Patch]


def _goes_second(a: Collider, b: Collider) -> bool:
    """Whether `a` is the box of the two, or else the larger."""
    return select(a.kind == b.kind, a.reach > b.reach, a.kind == BOX)


def _rocks(a: Collider, b: Collider, dt: float) -> bool:
    """Whether one has a straight side that needs more points on the other's curve than the formulas give."""

    def on(flat: Collider, curved: Collider) -> bool:
        tumble = select(flat.kind == BOX, flat.spin, cross(flat.spin, flat.axes.z)).length()
        depth = rocking_depth(flat.radius + curved.radius, flat.reach, tumble * dt)
        return (depth > ROCKING_DEPTH) | is_broad(curved.radius, flat.reach, flat.radius)

    return on(a, b) | on(b, a)


def _fetch_eight(work: Narrowphase, queue: Array[int], first: int, stop: int) -> None:
    """Pairs are sorted by their first bodies, so the second ones lie anywhere."""
    for i in eight_from(first, stop):
        prefetch(work.collision.colliders[work.pairs[queue[i]].b], COLLIDER_LINES)


def _write(manifold: Manifold, small: Collider, large: Collider, patch: Patch, swapped: bool) -> None:
    arms = -small.center, single(small.position - large.position) - large.center
    manifold.arm_a, manifold.arm_b = select(swapped, arms[::-1], arms)
    manifold.normal = large.axes.apply(patch.normal) * select(swapped, -1.0, 1.0)
    for i in range(MAX_POINTS):
        offset, gap = patch.points[i] if i < len(patch.points) else (ZERO, 0.0)
        used = select(i < patch.count, (large.axes.apply(offset), gap), (ZERO, 0.0))
        manifold.points[i].offset, manifold.points[i].gap = used
    manifold.describe(small, large, small.material, large.material)
    manifold.surface_velocity *= select(swapped, -1.0, 1.0)
    manifold.part_a = manifold.part_b = 0


def _collide_eight(
    work: Narrowphase, test: ShapeTest, queue: Array[int], first: int, stop: int, room: int
) -> tuple[int, int, int]:
    """Gives bits for the hits, whose manifolds go from `room` on; for the pairs too fast for one look
    at their start; and for the other footings.
    """
    colliders, indices = work.collision.colliders, [queue[i] for i in eight_from(first, stop)]
    rows = [(work.pairs[i].a, work.pairs[i].b) for i in indices]
    swaps = [_goes_second(colliders[a], colliders[b]) for a, b in rows]
    ordered = [select(swap, pair[::-1], pair) for swap, pair in zip(swaps, rows, strict=True)]
    small, large = (gather(colliders, into_lanes(side)) for side in zip(*ordered, strict=True))

    prefetch(work.manifolds[room], LANES * Manifold.dtype().itemsize // CACHE_LINE)  # to be written
    travel = (small.velocity - large.velocity) * work.dt
    swing = (small.spin.length() * small.reach + large.spin.length() * large.reach) * work.dt
    patch = test(small, large, work.margin + travel.length() + swing)
    normal, swapped = large.axes.apply(patch.normal), into_lanes(swaps)
    closing = maximum(dot(travel, normal), 0.0)
    triggers = small.filter.trigger, large.filter.trigger
    role = role_of(*select(swapped, triggers[::-1], triggers))
    limit = select(role == SOLID, work.margin + closing + swing, 0.0)
    count = select(patch.separation < limit, minimum(patch.count, select(role == SOLID, MAX_POINTS, 1)), 0)

    # The misses all write to the next free place.
    hits = lane_bits(count > 0) & (1 << minimum(stop - first, LANES)) - 1
    places = [room + bit_count(hits & select(hits >> i & 1 != 0, (1 << i) - 1, -1)) for i in range(LANES)]
    manifold = gather(work.manifolds, into_lanes(places))
    manifold.a, manifold.b = (into_lanes(side) for side in zip(*rows, strict=True))
    manifold.count, manifold.role = count, role
    _write(manifold, small, large, patch, swapped)
    scatter(manifold)
    for i in reversed(range(LANES)):  # a spare lane repeats the last pair
        work.pairs[indices[i]].first, work.pairs[indices[i]].count = places[i], hits >> i & 1

    straying = (
        travel.plus(normal, -dot(travel, normal)).length() + swing + select(patch.count == 0, closing, 0.0)
    )
    may_meet = (patch.separation > SLOP) & (patch.separation < closing + swing)
    # A hit that is long for the body's thickness can spin it through a wall.
    is_hard = (small.reach > 0) & (closing > maximum(small.half.smallest() + small.radius, work.margin))
    is_hard &= patch.separation < closing + swing
    is_curved = (count > 0) & (small.radius + large.radius > 0) & (small.reach + large.reach > 0)
    rocks = where_needed(is_curved, lambda: _rocks(small, large, work.dt), False)
    fast = lane_bits(((may_meet & (straying > work.margin)) | is_hard | rocks) & (role == SOLID))
    is_footing = (count > 0) & (role == SOLID) & (small.dynamic != large.dynamic)
    return hits, fast, lane_bits(is_footing) & ~fast


@kernel
def _pick(queue: Queue, first: int, bits: int, picked: Queue) -> None:
    bits &= (1 << min(queue.count - first, LANES)) - 1
    while bits:
        picked.add(queue.pairs[first + trailing_zeros(bits)])
        bits &= bits - 1


@kernel
def _collide_queue(work: Narrowphase, test: ShapeTest, queue: Queue) -> None:
    """What it hands on it gathers first, since threads take turns at the shared lists."""
    referred, footed, count = local(Queue), local(Queue), queue.count
    referred.count = footed.count = room = end = 0
    for first in range(0, count, LANES):
        if end - room <= min(count - first, LANES):
            lot = min(count - first + 1, LOT)
            room = work.manifolds.claim(lot)
            end = room + lot
        if room < 0:
            return
        _fetch_eight(work, queue.pairs, first + LANES, count)
        hits, fast, footings = _collide_eight(work, test, queue.pairs, first, count, room)
        room += bit_count(hits)
        _pick(queue, first, fast, referred)
        _pick(queue, first, footings, footed)
    work.refer(referred)
    place = work.footings.claim(footed.count) if footed.count else 0
    for i in range(footed.count):
        work.set_footing(work.footings[place + i], footed.pairs[i])


@kernel
def round_pairs(work: Narrowphase, queue: Queue) -> None:
    _collide_queue(work, collide_rounds, queue)


@kernel
def round_box_pairs(work: Narrowphase, queue: Queue) -> None:
    _collide_queue(work, collide_round_box, queue)


@kernel
def box_pairs(work: Narrowphase, queue: Queue) -> None:
    _collide_queue(work, collide_boxes, queue)
