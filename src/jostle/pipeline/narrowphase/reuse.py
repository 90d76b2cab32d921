"""Reuses manifolds: with `warm_start`, a pair that has barely moved takes them from the cache unmeasured.

The pairs and the cache are both sorted by the bodies' ids, so one pass through the two matches them up.
"""

from jostle.native import (
    copy_record,
    kernel,
    prefetch,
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
    cache, count = work.state.cached, 0
    pair.drift = cache[cursor].drift
    while (
        cursor + count < len(cache)
        and has_ids(cache[cursor + count], cache[cursor].a, cache[cursor].b)
        and cache[cursor + count].count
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


@kernel
def reuse_manifolds(work: Narrowphase, scratch: Scratch, start: int, stop: int) -> None:
    """Restores what it can, and lists the other pairs in `scratch.unmeasured`.

    A group is listed by its last pair.
    """
    cache, collision, unmeasured = work.state.cached, work.collision, scratch.unmeasured
    has_cache = work.state.settings.warm_start and len(cache) > 0
    cursor, count = _cache_index_of(work, work.pairs[start]) if has_cache else 0, 0
    for index in range(start, stop):
        pair = work.pairs[index]
        must_measure = pair.fixed & HAS_LATER == 0
        a, b = collision.identities[pair.a], collision.identities[pair.b]
        # A fingerprint is odd, or else 0 for a body whose contacts are never reused.
        if has_cache and must_measure & (a.fingerprint & b.fingerprint != 0):
            while cursor < len(cache) and is_before(cache[cursor], a.id, b.id):
                cursor += 1
            prefetch(cache[min(cursor + 4, len(cache) - 1)], MANIFOLD_LINES)
            must_measure = not _reuse_group(work, scratch, pair, cursor, stop - index)
        unmeasured[count] = index
        count += must_measure
    unmeasured.resize(count)
