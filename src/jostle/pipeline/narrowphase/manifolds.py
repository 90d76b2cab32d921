"""Writes the manifolds of a block of leaf pairs, and gathers those of each pair of bodies into one run."""

from collections.abc import Sequence

from jostle.collision.collider import LeafMaterial
from jostle.constants import FAR, PARALLEL_MANIFOLDS
from jostle.geometry.bit_masks import bit_at
from jostle.geometry.manifold.reduction import MAX_POINTS, PointAndGap
from jostle.math import ZERO, Mat3, Vec3, dot
from jostle.native import (
    LANES,
    bit_count,
    copy_record,
    each_of,
    gather,
    if_any,
    integer,
    kernel,
    lane_bits,
    lane_numbers,
    maximum,
    minimum,
    prefetch,
    scatter,
    select,
    single,
    where_needed,
)
from jostle.pipeline.data.manifolds import MANIFOLD_LINES, SOLID
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs, PosedLeaf
from jostle.pipeline.narrowphase.records import GROUPED, HAS_CONTACT, MISSES, Narrowphase, Scratch
from jostle.pipeline.narrowphase.rocking import pivot_depth


def _surface(pairs: LeafPairs, side: str) -> tuple[LeafMaterial, int]:
    """Returns a leaf's material, and the number of the part that the user knows it by."""
    own = LeafMaterial.of(pairs.bodies(side))

    def of_part() -> tuple[LeafMaterial, int]:
        part = pairs.placements(side)
        return own.overridden(part), part.part

    return where_needed(pairs.is_part(side), of_part, (own, 0))


def _face(pairs: LeafPairs) -> tuple[int, float]:
    """Returns a triangle's part and its friction."""
    triangles = pairs.triangles()
    return triangles.part, triangles.friction


def _pivot_if_dynamic(pairs: LeafPairs, side: str, pivot: float, count: int) -> float:
    """Lets a body rock only where there is a contact, and it can move. Few bodies rock at all."""
    still = select(pivot >= 0, -1 - pivot, pivot)
    return where_needed(
        (pivot >= 0) & (count > 0), lambda: select(pairs.bodies(side).dynamic, pivot, still), still
    )


def _forbid_caching(pairs: LeafPairs, rocks_on_curve: bool) -> None:
    """Keeps the pairs that rock on a curve out of the cache, because their points wander over it."""

    def forbid() -> None:
        lanes = lane_bits(rocks_on_curve)
        for i, pair in enumerate(each_of(gather(pairs.work.pairs, pairs.pair))):
            pair.drift = select(bit_at(lanes, i) != 0, FAR, pair.drift)

    if_any(rocks_on_curve, forbid)


def write_manifolds(
    pairs: LeafPairs,
    a: PosedLeaf,
    b: PosedLeaf,
    normal: Vec3,
    points: Sequence[PointAndGap],
    count: int,
    used: int,
) -> None:
    """Writes a manifold for each lane in the mask `used` that has points, with the lower row as its body a.

    The points are in world axes, from a's origin. The scratch must have claimed one more manifold than there
    are used lanes.
    """
    work, scratch = pairs.work, pairs.scratch
    count = minimum(count, select(pairs.role == SOLID, MAX_POINTS, 1))
    # A lane with no points writes to the next free manifold, and a spare lane to that of the last used lane.
    hits, room = lane_bits(count > 0), scratch.next_manifold
    before = select(count > 0, (1 << lane_numbers()) - 1 & used >> 1, used)
    destinations = room + bit_count(hits & before)
    prefetch(work.manifolds[room], LANES * MANIFOLD_LINES, skip=LANES * MANIFOLD_LINES)
    manifold, (row_a, row_b) = gather(work.manifolds, destinations), pairs.rows
    swapped, flip = row_a > row_b, select(row_a > row_b, -1.0, 1.0)
    (surface_a, part_a), (surface_b, part_b) = _surface(pairs, "a"), _surface(pairs, "b")
    part_b, face_friction = where_needed(pairs.triangle >= 0, lambda: _face(pairs), (part_b, -1.0))
    arms = a.arm, single(a.position - b.position) + b.arm
    manifold.a, manifold.b = minimum(row_a, row_b), maximum(row_a, row_b)
    manifold.part_a, manifold.part_b = select(swapped, (part_b, part_a), (part_a, part_b))
    manifold.arm_a, manifold.arm_b = select(swapped, arms[::-1], arms)
    pivots = (
        _pivot_if_dynamic(pairs, "a", pivot_depth(a, b, normal, arms[0], points[0]), count),
        _pivot_if_dynamic(pairs, "b", pivot_depth(b, a, -normal, arms[1], points[0]), count),
    )
    manifold.pivot_a, manifold.pivot_b = select(swapped, pivots[::-1], pivots)
    manifold.normal, manifold.count, manifold.role = normal * flip, count, pairs.role
    for i in range(MAX_POINTS):
        point = points[i] if i < len(points) else (ZERO, 0.0)
        manifold.points[i].offset, manifold.points[i].gap = select(i < count, point, (ZERO, 0.0))
    manifold.describe(surface_a, surface_b.on_face(face_friction))
    manifold.surface_velocity *= flip
    scatter(manifold)
    _forbid_caching(pairs, maximum(*pivots) > 0)
    pair = gather(work.pairs, pairs.pair)
    pair.a, pair.b, pair.first, pair.count = manifold.a, manifold.b, destinations, integer(count > 0)
    scatter(pair)

    def note_manifolds() -> None:
        contact = pairs.contacts()
        contact.manifold = select(count > 0, destinations, -1)
        scatter(contact)

    if_any(pairs.has(GROUPED), note_manifolds)
    scratch.next_manifold = room + bit_count(hits & used)


def _manifold_of(scratch: Scratch, index: int) -> int:
    """Returns the index of a leaf pair's manifold, or −1 if it has none."""
    return select(scratch.leaf_pairs[index].flags & HAS_CONTACT != 0, scratch.contacts[index].manifold, -1)


@kernel
def _collect(work: Narrowphase, scratch: Scratch, first: int, limit: int) -> int:
    """Gives one pair of bodies its run of manifolds, copying them together if they do not lie in a row.

    Its leaf pairs begin at `first`. Returns where they end.
    """
    own, stop, count, start, is_run = scratch.leaf_pairs[first].pair, first, 0, 0, True
    while stop < limit and scratch.leaf_pairs[stop].pair == own:
        manifold, stop = _manifold_of(scratch, stop), stop + 1
        start = select(count == 0, manifold, start)
        is_run &= (manifold < 0) | (manifold == start + count)
        count += manifold >= 0
    pair = work.pairs[own]
    pair.first, pair.count = max(start, 0), count
    if not is_run and work.claim_manifolds(scratch, count, len(scratch.leaf_pairs) - first):
        pair.first = scratch.next_manifold
        for index in range(first, stop):
            if _manifold_of(scratch, index) >= 0:
                copy_record(
                    work.manifolds[scratch.next_manifold], work.manifolds[_manifold_of(scratch, index)]
                )
                scratch.contacts[index].manifold = scratch.next_manifold
                scratch.next_manifold = scratch.next_manifold + 1
    return stop


@kernel
def _share_stiffness(work: Narrowphase, scratch: Scratch, first: int, stop: int) -> None:
    """Softens the manifolds of a group in which many have the same normal.

    Each manifold is a spring for the whole body. Thousands in parallel would sink less than float32 can tell,
    and the solver would take rounding for load. With normals m, about n · (Σ m mᵀ) n of them act along n, and
    those share the stiffness of `PARALLEL_MANIFOLDS`.
    """
    tensor = Mat3(ZERO, ZERO, ZERO)
    for index in range(first, stop):
        if _manifold_of(scratch, index) >= 0 and not scratch.leaf_pairs[index].flags & MISSES:
            m = work.manifolds[_manifold_of(scratch, index)].normal
            tensor = Mat3(tensor.x.plus(m, m.x), tensor.y.plus(m, m.y), tensor.z.plus(m, m.z))
    for index in range(first, stop):
        if _manifold_of(scratch, index) >= 0:
            manifold = work.manifolds[_manifold_of(scratch, index)]
            manifold.share = PARALLEL_MANIFOLDS / max(
                dot(manifold.normal, tensor.apply(manifold.normal)), PARALLEL_MANIFOLDS
            )


@kernel
def collect_manifolds(work: Narrowphase, scratch: Scratch) -> None:
    """Gathers the manifolds of each pair of bodies that is in a group."""
    for i in range(len(scratch.groups)):
        first, stop, count = scratch.groups[i].first, scratch.groups[i].stop, 0
        while first < stop:
            pair = work.pairs[scratch.leaf_pairs[first].pair]
            first = _collect(work, scratch, first, stop)
            count += pair.count
        if count > PARALLEL_MANIFOLDS:
            _share_stiffness(work, scratch, scratch.groups[i].first, stop)
