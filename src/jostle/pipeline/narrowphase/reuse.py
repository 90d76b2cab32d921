"""With `warm_start`, a pair that has barely moved takes its manifolds from the cache, and is not measured."""

from jostle.native import (
    copy_record,
    kernel,
    prefetch,
)
from jostle.pipeline.data.cache_rules import pair_fingerprint
from jostle.pipeline.data.manifolds import HAS_LATER, MANIFOLD_LINES, SOLID, Pair
from jostle.pipeline.narrowphase.records import Narrowphase, Scratch
from jostle.state.schema.carried import has_ids, is_before, search


@kernel
def _holds(work: Narrowphase, pair: Pair, place: int) -> bool:
    cache, identities = work.state.cached, work.collision.identities
    return (
        place < len(cache)
        and has_ids(cache[place], identities[pair.a].id, identities[pair.b].id)
        and cache[place].fingerprint == pair_fingerprint(work.collision, work.contacts, pair)
    )


@kernel
def _place_of(work: Narrowphase, pair: Pair) -> int:
    return search(
        work.state.cached, work.collision.identities[pair.a].id, work.collision.identities[pair.b].id
    )


@kernel
def _restore(work: Narrowphase, scratch: Scratch, pair: Pair, place: int, pairs_left: int) -> None:
    cache, count = work.state.cached, 0
    pair.drift = cache[place].drift
    while (
        place + count < len(cache)
        and has_ids(cache[place + count], cache[place].a, cache[place].b)
        and cache[place + count].count
    ):
        count += 1
    if work.claim_manifolds(scratch, count, pairs_left):
        pair.first, pair.count, scratch.room = scratch.room, count, scratch.room + count
        scratch.reused_count += count
        for i in range(count):
            manifold = work.manifolds[pair.first + i]
            copy_record(manifold, cache[place + i])
            manifold.a, manifold.b, manifold.role = pair.a, pair.b, SOLID
            manifold.mass_scale_a = manifold.mass_scale_b = 1.0


@kernel
def _reuse_group(work: Narrowphase, scratch: Scratch, last: Pair, place: int, pairs_left: int) -> bool:
    """All of it or none."""
    if not _holds(work, last, place):
        return False
    index = last.earlier
    while index >= 0:
        if not _holds(work, work.pairs[index], _place_of(work, work.pairs[index])):
            return False
        index = work.pairs[index].earlier
    _restore(work, scratch, last, place, pairs_left)
    index = last.earlier
    while index >= 0:
        _restore(work, scratch, work.pairs[index], _place_of(work, work.pairs[index]), pairs_left)
        index = work.pairs[index].earlier
    return True


@kernel
def reuse_manifolds(work: Narrowphase, scratch: Scratch, start: int, stop: int) -> None:
    """List the pairs that must be measured after all. A group is known by its last pair."""
    cache, collision, unmeasured = work.state.cached, work.collision, scratch.unmeasured
    has_cache = work.state.settings.warm_start and len(cache) > 0
    place, count = _place_of(work, work.pairs[start]) if has_cache else 0, 0
    for index in range(start, stop):
        pair = work.pairs[index]
        is_left = pair.fixed & HAS_LATER == 0
        if has_cache and is_left & (
            collision.identities[pair.a].fingerprint & collision.identities[pair.b].fingerprint != 0
        ):
            while place < len(cache) and is_before(
                cache[place], collision.identities[pair.a].id, collision.identities[pair.b].id
            ):
                place += 1
            prefetch(cache[min(place + 4, len(cache) - 1)], MANIFOLD_LINES)
            is_left = not _reuse_group(work, scratch, pair, place, stop - index)
        unmeasured[count] = index
        count += is_left
    unmeasured.resize(count)
