"""Reuses manifolds: with `warm_start`, a pair that has barely moved takes them from the cache unmeasured.

The pairs and the cache are both sorted by the bodies' ids, so one pass through the two matches them up.
"""

from jostle.native import (
    LANES,
    block_from,
    copy_record,
    gather,
    kernel,
    lane_numbers,
    negate,
    prefetch,
    push_lanes,
    where_needed,
)
from jostle.pipeline.data.cache_rules import pair_fingerprint
from jostle.pipeline.data.manifolds import HAS_LATER, MANIFOLD_LINES, SOLID, Pair
from jostle.pipeline.narrowphase.records import Narrowphase, Scratch
from jostle.state.schema.contact_cache import find_pair, has_ids, is_before


@kernel
def _is_cached(work: Narrowphase, pair: Pair, cursor: int) -> bool:
    """Says whether the cache has a pair's manifolds at `cursor`, and they are still valid."""
    cache, identities = work.state.cached, work.collision.identities
    return (
        cursor < len(cache)
        and has_ids(cache[cursor], identities[pair.a].id, identities[pair.b].id)
        and cache[cursor].fingerprint == pair_fingerprint(work.collision, work.contacts, pair)
    )


@kernel
def _cache_index_of(work: Narrowphase, pair: Pair) -> int:
    """Returns where in the cache a pair's manifolds are, or would be."""
    return find_pair(
        work.state.cached, work.collision.identities[pair.a].id, work.collision.identities[pair.b].id
    )


@kernel
def _restore(work: Narrowphase, scratch: Scratch, pair: Pair, cursor: int, pairs_left: int) -> None:
    """Copies a pair's manifolds from the cache."""
    cache = work.state.cached
    pair.drift, count = cache[cursor].drift, min(cache[cursor].count, 1)
    while (
        cursor + count < len(cache)
        and count
        and has_ids(cache[cursor + count], cache[cursor].a, cache[cursor].b)
    ):
        count += 1
    if work.claim_manifolds(scratch, count, pairs_left):
        pair.first = scratch.next_manifold
        pair.count = count
        scratch.next_manifold = scratch.next_manifold + count
        scratch.reused_count += count
        for i in range(count):
            manifold = work.manifolds[pair.first + i]
            copy_record(manifold, cache[cursor + i])
            manifold.a, manifold.b, manifold.role = pair.a, pair.b, SOLID
            manifold.mass_scale_a = manifold.mass_scale_b = 1.0


@kernel
def _reuse_group(work: Narrowphase, scratch: Scratch, last: Pair, cursor: int, pairs_left: int) -> bool:
    """Restores all the pairs of a group, or none if any of them must be measured. Says which it did."""
    if not _is_cached(work, last, cursor):
        return False
    index = last.earlier
    while index >= 0:
        if not _is_cached(work, work.pairs[index], _cache_index_of(work, work.pairs[index])):
            return False
        index = work.pairs[index].earlier
    _restore(work, scratch, last, cursor, pairs_left)
    index = last.earlier
    while index >= 0:
        _restore(work, scratch, work.pairs[index], _cache_index_of(work, work.pairs[index]), pairs_left)
        index = work.pairs[index].earlier
    return True


def _sort_block(work: Narrowphase, scratch: Scratch, first: int, stop: int, has_cache: bool) -> None:
    """List a block of pairs as candidates for reuse or as unmeasured. A group is listed by its last pair."""
    indices = block_from(first, stop)
    pair = gather(work.pairs, indices)
    is_listed = (pair.fixed & HAS_LATER == 0) & (lane_numbers() < stop - first)

    def are_slow() -> bool:
        """A fingerprint is odd, or else 0 for a body whose contacts are never reused."""
        a, b = (gather(work.collision.identities, row) for row in (pair.a, pair.b))
        return a.fingerprint & b.fingerprint & 1 != 0

    is_candidate = where_needed(is_listed & has_cache, are_slow, False)
    push_lanes(scratch.tests, is_candidate, indices)
    push_lanes(scratch.unmeasured, is_listed & negate(is_candidate), indices)


@kernel
def reuse_manifolds(work: Narrowphase, scratch: Scratch, start: int, stop: int) -> None:
    """Restores what it can, and lists the other pairs in `scratch.unmeasured`."""
    cache, identities, candidates = work.state.cached, work.collision.identities, scratch.tests
    for first in range(start, stop, LANES):
        _sort_block(work, scratch, first, stop, work.state.settings.warm_start and len(cache) > 0)
    cursor = _cache_index_of(work, work.pairs[candidates[0]]) if len(candidates) else 0
    for i in range(len(candidates)):
        pair = work.pairs[candidates[i]]
        while cursor < len(cache) and is_before(cache[cursor], identities[pair.a].id, identities[pair.b].id):
            cursor += 1
        prefetch(cache[min(cursor + LANES // 2, len(cache) - 1)], MANIFOLD_LINES)
        if _reuse_group(work, scratch, pair, cursor, stop - candidates[i]):
            cursor += 1
        else:
            scratch.unmeasured.push(candidates[i])
    candidates.resize(0)
