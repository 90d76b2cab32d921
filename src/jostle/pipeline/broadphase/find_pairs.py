"""Finds the pairs whose boxes overlap, by searching the bounding volume hierarchies.

The pairs are then sorted by row, so that the shape of the trees and the order of the threads cannot matter.
"""

from typing import Annotated

from jostle.collision.collider import DYNAMIC_TREE, GROUND, ORDINARY, PUSHABLE, STATIC_TREE, Collider
from jostle.constants import BODY_GRAIN, LIST_GRAIN
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.bvh.tree import ARITY, TRAVERSAL_DEPTH, Node, OverlapTraversal
from jostle.native import (
    RETRY,
    Array,
    Long,
    Record,
    bit_length,
    clamp,
    copy_record,
    kernel,
    lane_bits,
    largest_lane,
    local,
    local_array,
    maximum,
    minimum,
    negate,
    parallel,
    select,
    smallest_lane,
    trailing_zeros,
)
from jostle.pipeline.broadphase.records import Broadphase
from jostle.pipeline.data.keys import pair_key
from jostle.pipeline.data.manifolds import A_IS_FIXED, B_IS_FIXED, Pair

FIXED_BITS = 2  # a pair's key is its lower row, its higher row, and which of them cannot be pushed
KEY_BATCH = 256
# Masks for 8 × 8 bits, a row for each child of one node and a column for each of another.
EACH_ROW = sum(1 << ARITY * i for i in range(ARITY))
EARLIER_WITH_LATER = sum(1 << ARITY * i + j for j in range(ARITY) for i in range(j))


class KeyBatch(Record):
    """One thread's newest keys, which it hands in a batch at a time."""

    keys: Annotated[Array[Long], KEY_BATCH + ARITY * ARITY]
    count: int
    row_bits: int


def _may_meet(a: Collider, b: Collider) -> bool:
    """Whether one can push or sense the other. Parts with filters of their own wait for the narrowphase."""
    senses = (a.filter.trigger != 0) & negate(b.static) | (b.filter.trigger != 0) & negate(a.static)
    pushes = (a.dynamic | b.dynamic) & (a.filter.trigger + b.filter.trigger == 0)
    return a.geometry.has_filters | b.geometry.has_filters | (senses | pushes) & a.filter.admits(b.filter)


def _only_first_is_pushable(a: int, b: int) -> bool:
    """Whether, by their traits, only the first of two bodies can be pushed, and it is all convex leaves."""
    return (a & (PUSHABLE | GROUND) == PUSHABLE) & (b & PUSHABLE == 0)


@kernel
def _add_key(work: Broadphase, found: KeyBatch, row_a: int, row_b: int) -> None:
    """Note a pair whose boxes overlap, if its filters allow."""
    colliders = work.collision.colliders
    row_a, row_b = minimum(row_a, row_b), maximum(row_a, row_b)
    a, b = work.collision.traits[row_a], work.collision.traits[row_b]
    fixed = A_IS_FIXED * _only_first_is_pushable(b, a) + B_IS_FIXED * _only_first_is_pushable(a, b)
    found.keys[found.count] = (row_a << found.row_bits | row_b) << FIXED_BITS | fixed
    if a & b & ORDINARY | (a | b) & PUSHABLE == ORDINARY | PUSHABLE or _may_meet(
        colliders[row_a], colliders[row_b]
    ):
        found.count += 1


@kernel
def _flush_keys(work: Broadphase, found: KeyBatch) -> None:
    """Move a thread's keys to the shared list."""
    first = work.found.claim(found.count)
    for i in range(found.count if first >= 0 else 0):
        work.found[first + i] = found.keys[i]
    found.count = 0


def _node_and_child(place: int) -> tuple[int, int]:
    """Divide a number that is not negative by `ARITY`, with the remainder."""
    return place >> ARITY.bit_length() - 1, place & ARITY - 1


def _leaves(node: Node) -> int:
    """A bit for each of a node's children that is a leaf."""
    return lane_bits(node.children.link < 0)


def _around_leaves(node: Node) -> Bounds:
    """The box around a node's leaves."""
    bounds = select(node.children.link < 0, node.children.bounds, NOWHERE)
    return Bounds(smallest_lane(bounds.low), largest_lane(bounds.high))


@kernel
def _pair_leaves(work: Broadphase, found: KeyBatch, own: Node, other: Node, hits: int) -> None:
    """Note the pair for each bit that `_leaf_pairs` gave."""
    while hits:
        mine, theirs = _node_and_child(trailing_zeros(hits))
        _add_key(work, found, ~own.child(mine).link, ~other.child(theirs).link)
        hits &= hits - 1
    if found.count >= KEY_BATCH:
        _flush_keys(work, found)


@kernel
def _pair_node(work: Broadphase, found: KeyBatch, home: int) -> None:
    """Pair one node's leaves with each other, with those above, and with those in later branches."""
    nodes = work.collision.trees[DYNAMIC_TREE].tree.nodes
    own, around = nodes[home], _around_leaves(nodes[home])
    stack, size = local_array(int, TRAVERSAL_DEPTH), 0
    index, branches, above, is_home = home, 0, own.parent, True
    while True:
        node = nodes[index]
        near, leaves = node.touching(around), _leaves(node)
        branches &= near & ~leaves
        while branches:
            stack[size] = node.child(trailing_zeros(branches)).link
            size, branches = size + 1, branches & branches - 1
        if near & leaves:
            hits = _leaf_pairs(own, node) & select(is_home, EARLIER_WITH_LATER, -1)
            _pair_leaves(work, found, own, node, hits & leaves * EACH_ROW)
        is_home = False
        if size:
            size -= 1
            index, branches = stack[size], -1
        elif above >= 0:
            index, child = _node_and_child(above)
            branches = -2 << child  # These are the children after the one that we came from.
            above = nodes[index].parent
        else:
            return


def _leaf_pairs(own: Node, other: Node) -> int:
    """Bit 8 i + j tells whether child i of one node is a leaf that overlaps child j of the other."""
    hits = 0
    for i in range(ARITY):
        overlaps = lane_bits(other.children.bounds.overlaps(own.child(i).bounds))
        hits |= (overlaps & own.child(i).link >> 31) << i * ARITY
    return hits


@kernel
def _find_pairs(work: Broadphase, start: int, stop: int) -> None:
    """Find the pairs of a range of the moving bodies, with each other and with static ones."""
    collision, found, traversal = work.collision, local(KeyBatch), local(OverlapTraversal)
    dynamic, static = collision.trees[DYNAMIC_TREE].tree, collision.trees[STATIC_TREE].tree
    found.count, found.row_bits = 0, bit_length(len(collision.colliders))
    for i in range(start, stop):
        row = work.dynamics.rows[i]
        collider = collision.colliders[row]
        if collider.tree != DYNAMIC_TREE:
            continue
        home, first_leaf = collider.place // ARITY, collider.place % ARITY
        if trailing_zeros(_leaves(dynamic.nodes[home])) == first_leaf:
            _pair_node(work, found, home)
        traversal.begin(static.roots[collider.world])
        while traversal.next(static, collider.bounds):
            _add_key(work, found, row, traversal.item)
            if found.count >= KEY_BATCH:
                _flush_keys(work, found)
    _flush_keys(work, found)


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
    parallel(thread_pool, _find_pairs, work, len(work.dynamics.rows), BODY_GRAIN)
    count = len(work.found)
    work.parts = clamp(count // LIST_GRAIN, 1, thread_pool.threads + thread_pool.timed)
    fits = work.found.fits & work.spare.resize(count) & work.shares.resize(count * (work.parts > 1))
    if not fits & pairs.resize(count):
        return RETRY
    parallel(thread_pool, _sort_pairs, work, work.parts, 1)
    if len(work.contacts.jointed_pairs):
        _drop_jointed(pairs, work.contacts.jointed_pairs)
    return 0
