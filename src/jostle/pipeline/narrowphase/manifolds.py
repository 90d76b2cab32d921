"""Writes the manifolds of a block of leaf pairs, and gathers those of each pair of bodies into one run."""

from collections.abc import Sequence

from jostle.collision.collider import Surface
from jostle.constants import FAR, PARALLEL_MANIFOLDS
from jostle.geometry.manifold.reduction import MAX_POINTS, Sample
from jostle.math import ZERO, Mat3, Vec3, dot
from jostle.native import (
    LANES,
    bit_count,
    copy_record,
    gather,
    into_lanes,
    kernel,
    lane_bits,
    maximum,
    minimum,
    prefetch,
    scatter,
    select,
    single,
    where_needed,
)
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.data.manifolds import SOLID, Manifold
from jostle.pipeline.narrowphase.leaves import LeafPairs, PosedLeaf
from jostle.pipeline.narrowphase.records import MISSES, NEAR, Narrowphase, Scratch
from jostle.pipeline.narrowphase.rocking import NO_PIVOT, pivot_depth


def _surface(pairs: LeafPairs, side: str) -> tuple[Surface, int]:
    """A leaf's material, and the part that the user knows it by."""
    own = Surface.of(pairs.bodies(side))

    def of_part() -> tuple[Surface, int]:
        part = pairs.placements(side)
        return own.overridden(part), part.part

    return where_needed(pairs.is_part(side), of_part, (own, 0))


def write_manifolds(
    pairs: LeafPairs,
    a: PosedLeaf,
    b: PosedLeaf,
    normal: Vec3,
    points: Sequence[Sample],
    count: int,
    used: int,
) -> None:
    """The points are in world axes, from a's origin. The scratch must have room for one more than `used`."""
    work, scratch = pairs.work, pairs.scratch
    count = minimum(count, select(pairs.role == SOLID, MAX_POINTS, 1))
    # A lane with no points writes to the next free place, and a spare lane to that of the last.
    hits, room = lane_bits(count > 0), scratch.room
    before = [select(hits >> i & 1 != 0, (1 << i) - 1 & used >> 1, used) for i in range(LANES)]
    places = [room + bit_count(hits & earlier) for earlier in before]
    prefetch(work.manifolds[room], 2 * LANES * Manifold.dtype().itemsize // CACHE_LINE, skip=0)
    manifold, (row_a, row_b) = gather(work.manifolds, into_lanes(places)), pairs.rows
    swapped, way = row_a > row_b, select(row_a > row_b, -1.0, 1.0)
    (surface_a, part_a), (surface_b, part_b) = _surface(pairs, "a"), _surface(pairs, "b")
    part_b = where_needed(pairs.triangle >= 0, lambda: pairs.triangles().part, part_b)
    arms = a.arm, single(a.position - b.position) + b.arm
    manifold.a, manifold.b = minimum(row_a, row_b), maximum(row_a, row_b)
    manifold.part_a, manifold.part_b = select(swapped, (part_b, part_a), (part_a, part_b))
    manifold.arm_a, manifold.arm_b = select(swapped, arms[::-1], arms)
    pivots = [
        select(pairs.bodies(side).dynamic, pivot_depth(leaf, other, outward, arm, points[0]), NO_PIVOT)
        for side, leaf, other, outward, arm in zip("ab", (a, b), (b, a), (normal, -normal), arms, strict=True)
    ]
    manifold.pivot_a, manifold.pivot_b = select(swapped, pivots[::-1], pivots)
    manifold.normal, manifold.count, manifold.role = normal * way, count, pairs.role
    for i in range(MAX_POINTS):
        point = points[i] if i < len(points) else (ZERO, 0.0)
        manifold.points[i].offset, manifold.points[i].gap = select(i < count, point, (ZERO, 0.0))
    manifold.describe(surface_a, surface_b)
    manifold.surface_velocity *= way
    scatter(manifold)
    rolls = lane_bits((count > 0) & (maximum(*pivots) > 0))  # Its point wanders, so it cannot be cached.
    for i, (index, leaf_pair) in enumerate(zip(pairs.indices, pairs.each, strict=True)):
        pair, is_hit = work.pairs[leaf_pair.pair], hits >> i & 1
        pair.first, pair.count = places[i], is_hit
        pair.drift = select(rolls >> i & 1 != 0, FAR, pair.drift)
        scratch.contacts[index].manifold = places[i] | is_hit - 1
    scratch.room = room + bit_count(hits & used)


def _manifold_of(scratch: Scratch, index: int) -> int:
    return select(scratch.leaf_pairs[index].flags & NEAR != 0, scratch.contacts[index].manifold, -1)


@kernel
def _collect(work: Narrowphase, scratch: Scratch, first: int, limit: int) -> int:
    """Of the pair whose leaf pairs begin at `first`. Gives their end. Often the manifolds lie in a row."""
    own, stop, count, start, is_run = scratch.leaf_pairs[first].pair, first, 0, 0, True
    while stop < limit and scratch.leaf_pairs[stop].pair == own:
        manifold, stop = _manifold_of(scratch, stop), stop + 1
        start = select(count == 0, manifold, start)
        is_run &= (manifold < 0) | (manifold == start + count)
        count += manifold >= 0
    pair = work.pairs[own]
    pair.first, pair.count = max(start, 0), count
    if not is_run and work.claim_manifolds(scratch, count, len(scratch.leaf_pairs) - first):
        pair.first = scratch.room
        for index in range(first, stop):
            if _manifold_of(scratch, index) >= 0:
                copy_record(work.manifolds[scratch.room], work.manifolds[_manifold_of(scratch, index)])
                scratch.contacts[index].manifold, scratch.room = scratch.room, scratch.room + 1
    return stop


@kernel
def _share_stiffness(work: Narrowphase, scratch: Scratch, first: int, stop: int) -> None:
    """Each manifold is a spring for the whole body. Thousands in parallel would sink less than float32 can
    tell, and take rounding for load. So those along one normal n, which number n · (Σ m mᵀ) n, share."""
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
    for i in range(len(scratch.groups)):
        first, stop, count = scratch.groups[i].first, scratch.groups[i].stop, 0
        while first < stop:
            pair = work.pairs[scratch.leaf_pairs[first].pair]
            first = _collect(work, scratch, first, stop)
            count += pair.count
        if count > PARALLEL_MANIFOLDS:
            _share_stiffness(work, scratch, scratch.groups[i].first, stop)
