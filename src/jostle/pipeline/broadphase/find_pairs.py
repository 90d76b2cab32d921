"""Finds the pairs whose boxes overlap, by searching the dynamic tree against itself and the static one.

The pairs are then sorted by row, so that the shape of the trees and the order of the threads cannot matter.
"""

from jostle.collision.collider import DYNAMIC_TREE, GROUND, ORDINARY, PUSHABLE, STATIC_TREE, Collider
from jostle.collision.world import CollisionWorld
from jostle.constants import BODY_GRAIN, LIST_GRAIN, SEED_GRAIN, SEEDS_PER_THREAD, TRAVERSAL_BATCH
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.bvh.tandem_traversal import (
    FAN_OUT,
    LEAVES,
    NODES,
    PairStack,
    TandemTraversal,
)
from jostle.geometry.bvh.tree import leaf_item
from jostle.native import (
    LANES,
    RETRY,
    Array,
    Long,
    bit_length,
    clamp,
    copy_record,
    gather,
    in_lanes,
    kernel,
    lane_bits,
    lane_numbers,
    lane_value,
    load_lanes,
    local,
    maximum,
    minimum,
    negate,
    parallel,
    select,
    trailing_zeros,
)
from jostle.pipeline.broadphase.records import Broadphase
from jostle.pipeline.data.keys import pair_key
from jostle.pipeline.data.manifolds import A_IS_FIXED, B_IS_FIXED, Pair

FIXED_BITS = 2  # a pair's key is its lower row, its higher row, and which of them cannot be pushed
KEY_BATCH = 256  # keys that a thread collects before it hands them in


def _may_meet(a: Collider, b: Collider) -> bool:
    """Whether one can push or sense the other. Parts with filters of their own wait for the narrowphase."""
    senses = (a.filter.trigger != 0) & negate(b.static) | (b.filter.trigger != 0) & negate(a.static)
    pushes = (a.dynamic | b.dynamic) & (a.filter.trigger + b.filter.trigger == 0)
    return a.geometry.has_filters | b.geometry.has_filters | (senses | pushes) & a.filter.admits(b.filter)


def _only_first_is_pushable(a: int, b: int) -> bool:
    """Whether, by their traits, only the first of two bodies can be pushed, and it is all convex leaves."""
    return (a & (PUSHABLE | GROUND) == PUSHABLE) & (b & PUSHABLE == 0)


def _plain_pairs(collision: CollisionWorld, found: PairStack, first: int) -> tuple[int, int, int, int]:
    """Look at a block of pairs of leaves.

    Gives their lower rows, their higher rows with the bits of `Pair.fixed`, a mask of the lanes that hold
    pairs, and a mask of those whose traits already show that they may meet.
    """
    is_used = lane_numbers() < found.size - first
    one, other = (
        select(is_used, leaf_item(load_lanes(links, first)), 0) for links in (found.firsts, found.seconds)
    )
    row_a, row_b = minimum(one, other), maximum(one, other)
    a, b = gather(collision.traits, row_a), gather(collision.traits, row_b)
    fixed = A_IS_FIXED * _only_first_is_pushable(b, a) + B_IS_FIXED * _only_first_is_pushable(a, b)
    is_plain = a & b & ORDINARY | (a | b) & PUSHABLE == ORDINARY | PUSHABLE
    return row_a, row_b << FIXED_BITS | fixed, lane_bits(row_a != row_b), lane_bits(is_plain)


@kernel
def _hand_in(work: Broadphase, found: PairStack) -> None:
    """Add a key for each pair of leaves that a search has found, if their filters allow."""
    colliders, kept = work.collision.colliders, local(PairStack)
    kept.size = 0
    for first in range(0, found.size, LANES):
        rows_a, rests, allowed, plain = _plain_pairs(work.collision, found, first)
        doubtful = allowed & ~plain
        while doubtful:
            k, doubtful = trailing_zeros(doubtful), without_lowest_bit(doubtful)
            if not _may_meet(colliders[lane_value(rows_a, k)], colliders[lane_value(rests, k) >> FIXED_BITS]):
                allowed ^= 1 << k
        kept.push_lanes(in_lanes(allowed), rows_a, rests)
    first, shift, found.size = work.found.claim(kept.size), bit_length(len(colliders)) + FIXED_BITS, 0
    for i in range(kept.size if first >= 0 else 0):
        work.found[first + i] = kept.firsts[i] << shift | kept.seconds[i]


def _begin(work: Broadphase, search: TandemTraversal) -> None:
    trees = work.collision.trees
    search.begin(trees[DYNAMIC_TREE].tree, trees[work.searched].tree, work.searched == DYNAMIC_TREE)


@kernel
def _search_below(work: Broadphase, start: int, stop: int) -> None:
    """Find all the pairs below a range of the seeds."""
    search = local(TandemTraversal)
    _begin(work, search)
    for first in range(start, stop, TRAVERSAL_BATCH):
        for i in range(first, min(first + TRAVERSAL_BATCH, stop)):
            seed = work.seeds[i]
            search.stacks[seed.kind].push(seed.first, seed.second)
        while search.advance():
            if search.stacks[LEAVES].size >= KEY_BATCH:
                _hand_in(work, search.stacks[LEAVES])
    _hand_in(work, search.stacks[LEAVES])


@kernel
def _split_seeds(work: Broadphase, enough: int) -> None:
    """Replace the seeds by the pairs below them, level by level, until there are enough to share out."""
    search, seeds, done = local(TandemTraversal), work.seeds, 0
    _begin(work, search)
    while 0 < len(seeds) - done < enough and len(seeds) < 4 * enough:
        search.stacks[seeds[done].kind].push(seeds[done].first, seeds[done].second)
        search.advance()
        _hand_in(work, search.stacks[LEAVES])
        done += 1
        for kind in range(LEAVES):
            stack, first = search.stacks[kind], len(seeds)
            seeds.resize(first + stack.size)
            for i in range(stack.size):
                seed = seeds[first + i]
                seed.kind, seed.first, seed.second = kind, stack.firsts[i], stack.seconds[i]
            stack.size = 0
    for i in range(done, len(seeds)):
        copy_record(seeds[i - done], seeds[i])
    seeds.resize(len(seeds) - done)


@kernel
def _search(work: Broadphase, index: int) -> None:
    """Find the pairs of the dynamic tree with the tree at an index."""
    trees, seeds, pool = work.collision.trees, work.seeds, work.thread_pool
    work.searched = index
    seeds.resize(len(trees[index].tree.roots))
    for world in range(len(seeds)):
        seeds[world].kind = NODES
        seeds[world].first = trees[DYNAMIC_TREE].tree.roots[world]
        seeds[world].second = trees[index].tree.roots[world]
    shares = trees[DYNAMIC_TREE].size // BODY_GRAIN
    if min(shares, pool.threads + pool.timed) > 1:
        _split_seeds(work, min(SEEDS_PER_THREAD * pool.threads, trees[DYNAMIC_TREE].size // SEED_GRAIN))
    parallel(pool, _search_below, work, len(seeds), max(len(seeds) // max(shares, 1), 1))


@kernel
def _first_key(work: Broadphase, part: int, bits: int) -> int:
    """The lowest key of a part. Each part sorts the pairs that begin with its share of the moving bodies."""
    rows, parts = work.dynamics.rows, work.parts
    if part == 0 or part == parts:
        return min(part, 1) << 2 * bits + FIXED_BITS
    return rows[len(rows) * part // parts] << bits + FIXED_BITS


@kernel
def _sort_pairs(work: Broadphase, start: int, stop: int) -> None:
    """Sort some threads' shares of the keys, and unpack them into pairs."""
    pairs = work.contacts.pairs
    bits = bit_length(len(work.collision.colliders))
    found, own, first, end = work.found, work.found, 0, len(work.found)
    if stop - start < work.parts:
        low = _first_key(work, start, bits)
        high = _first_key(work, stop, bits)
        own = work.shares
        end = 0
        for i in range(len(found)):
            first, end = first + (found[i] < low), end + (found[i] < high)
        i, next_key = 0, first
        while next_key < end:
            own[next_key] = found[i]
            i, next_key = i + 1, next_key + ((found[i] >= low) & (found[i] < high))
    sort_keys(own, work.spare, first, end, FIXED_BITS, 2 * bits)
    for i in range(first, end):
        pair, key = pairs[i], own[i]
        pair.a = key >> bits + FIXED_BITS
        pair.b = key >> FIXED_BITS & (1 << bits) - 1
        pair.fixed, pair.earlier, pair.crossed = key & (1 << FIXED_BITS) - 1, -1, 0


@kernel
def _drop_jointed(pairs: Array[Pair], jointed: Array[Long]) -> None:
    """Remove the pairs that a joint keeps from colliding, by merging two sorted lists."""
    passed, count = 0, 0
    for i in range(len(pairs)):
        key = pair_key(pairs[i].a, pairs[i].b)
        while passed < len(jointed) and jointed[passed] < key:
            passed += 1
        copy_record(pairs[count], pairs[i])
        count += passed == len(jointed) or jointed[passed] != key
    pairs.resize(count)


@kernel
def broadphase(work: Broadphase) -> int:
    """Run the stage, and give its status."""
    pairs, thread_pool = work.contacts.pairs, work.thread_pool
    work.found.resize(0)
    if not work.seeds.reserve(
        len(work.collision.trees[DYNAMIC_TREE].tree.roots)
        + 4 * SEEDS_PER_THREAD * thread_pool.threads
        + FAN_OUT
    ):
        return RETRY
    _search(work, DYNAMIC_TREE)
    _search(work, STATIC_TREE)
    count = len(work.found)
    work.parts = clamp(count // LIST_GRAIN, 1, thread_pool.threads + thread_pool.timed)
    fits = work.found.fits & work.spare.resize(count) & work.shares.resize(count * (work.parts > 1))
    if not fits & pairs.resize(count):
        return RETRY
    parallel(thread_pool, _sort_pairs, work, work.parts, 1)
    if len(work.contacts.jointed_pairs):
        _drop_jointed(pairs, work.contacts.jointed_pairs)
    return 0
