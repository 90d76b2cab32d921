"""Stage 2: the pairs whose boxes overlap, sorted by row so that the shape of the trees cannot matter."""

from typing import Annotated

from jostle.collision.collider import DYNAMIC_TREE, GROUND, ORDINARY, PUSHABLE, STATIC_TREE, Collider
from jostle.constants import BODY_GRAIN, LIST_GRAIN
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.sorting import sort_keys
from jostle.geometry.bvh.tree import ARITY, WALK_DEPTH, Node, Walk
from jostle.geometry.cooking.records import COMPOUND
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
from jostle.pipeline.data.manifolds import A_IS_FIXED, B_IS_FIXED, Pair
from jostle.pipeline.physics import Physics

FIXED_BITS = 2  # a pair's key is its lower row, its higher row, and which of them cannot be pushed
BATCH = 256
# Masks for 8 × 8 bits, a row for each child of one node and a column for each of another.
EACH_ROW = sum(1 << ARITY * i for i in range(ARITY))
EARLIER_WITH_LATER = sum(1 << ARITY * i + j for j in range(ARITY) for i in range(j))


class Found(Record):
    """One thread's newest keys, which it hands in a batch at a time."""

    keys: Annotated[Array[Long], BATCH + ARITY * ARITY]
    count: int
    row_bits: int


def _may_meet(a: Collider, b: Collider) -> bool:
    """Whether one can push or sense the other. A compound's parts are filtered in the narrowphase."""
    compound = (a.kind == COMPOUND) | (b.kind == COMPOUND)
    senses = (a.filter.trigger != 0) & negate(b.static) | (b.filter.trigger != 0) & negate(a.static)
    pushes = (a.dynamic | b.dynamic) & (a.filter.trigger + b.filter.trigger == 0)
    return compound | (senses | pushes) & a.filter.admits(b.filter)


def _rests_on(a: int, b: int) -> bool:
    """By their traits: whether only the first can be pushed, and it is all convex leaves."""
    return (a & (PUSHABLE | GROUND) == PUSHABLE) & (b & PUSHABLE == 0)


@kernel
def _note(physics: Physics, found: Found, row_a: int, row_b: int) -> None:
    colliders = physics.collision.colliders
    row_a, row_b = minimum(row_a, row_b), maximum(row_a, row_b)
    a, b = physics.collision.traits[row_a], physics.collision.traits[row_b]
    fixed = A_IS_FIXED * _rests_on(b, a) + B_IS_FIXED * _rests_on(a, b)
    found.keys[found.count] = (row_a << found.row_bits | row_b) << FIXED_BITS | fixed
    if a & b & ORDINARY | (a | b) & PUSHABLE == ORDINARY | PUSHABLE or _may_meet(
        colliders[row_a], colliders[row_b]
    ):
        found.count += 1


@kernel
def _hand_in(physics: Physics, found: Found) -> None:
    first = physics.pair_keys.found.claim(found.count)
    for i in range(found.count if first >= 0 else 0):
        physics.pair_keys.found[first + i] = found.keys[i]
    found.count = 0


def _leaves(node: Node) -> int:
    return lane_bits(node.children.link < 0)


def _around_leaves(node: Node) -> Bounds:
    bounds = select(node.children.link < 0, node.children.bounds, NOWHERE)
    return Bounds(smallest_lane(bounds.low), largest_lane(bounds.high))


@kernel
def _pair_leaves(physics: Physics, found: Found, own: Node, other: Node, hits: int) -> None:
    while hits:
        bit = trailing_zeros(hits)
        _note(physics, found, ~own.child(bit >> 3).link, ~other.child(bit & 7).link)
        hits &= hits - 1
    if found.count >= BATCH:
        _hand_in(physics, found)


@kernel
def _pair_node(physics: Physics, found: Found, home: int) -> None:
    """Pair one node's leaves with each other, with those above, and with those in later branches."""
    nodes = physics.collision.trees[DYNAMIC_TREE].tree.nodes
    own, around = nodes[home], _around_leaves(nodes[home])
    stack, size = local_array(int, WALK_DEPTH), 0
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
            _pair_leaves(physics, found, own, node, hits & leaves * EACH_ROW)
        is_home = False
        if size:
            size -= 1
            index, branches = stack[size], -1
        elif above >= 0:
            index, branches = above >> 3, -2 << (above & 7)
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
def _find_pairs(physics: Physics, start: int, stop: int) -> None:
    collision, found, walk = physics.collision, local(Found), local(Walk)
    dynamic, static = collision.trees[DYNAMIC_TREE].tree, collision.trees[STATIC_TREE].tree
    found.count, found.row_bits = 0, bit_length(len(collision.colliders))
    for i in range(start, stop):
        row = physics.dynamics.rows[i]
        collider = collision.colliders[row]
        if collider.tree != DYNAMIC_TREE:
            continue
        home, first_leaf = collider.place // ARITY, collider.place % ARITY
        if trailing_zeros(_leaves(dynamic.nodes[home])) == first_leaf:
            _pair_node(physics, found, home)
        walk.begin(static.roots[collider.world])
        while walk.next(static, collider.bounds):
            _note(physics, found, row, walk.item)
            if found.count >= BATCH:
                _hand_in(physics, found)
    _hand_in(physics, found)


@kernel
def _first_key(physics: Physics, part: int, bits: int) -> int:
    """Each thread sorts the pairs that begin with its share of the moving bodies."""
    rows, parts = physics.dynamics.rows, physics.pair_keys.parts
    if part == 0 or part == parts:
        return min(part, 1) << 2 * bits + FIXED_BITS
    return rows[len(rows) * part // parts] << bits + FIXED_BITS


@kernel
def _sort_pairs(physics: Physics, start: int, stop: int) -> None:
    keys = physics.pair_keys
    pairs = physics.narrowphase.pairs
    bits = bit_length(len(physics.collision.colliders))
    found, own, first, end = keys.found, keys.found, 0, len(keys.found)
    if stop - start < keys.parts:
        low, high, own = _first_key(physics, start, bits), _first_key(physics, stop, bits), keys.shares
        end = 0
        for i in range(len(found)):
            first, end = first + (found[i] < low), end + (found[i] < high)
        i, place = 0, first
        while place < end:
            own[place] = found[i]
            i, place = i + 1, place + ((found[i] >= low) & (found[i] < high))
    sort_keys(own, keys.spare, first, end, FIXED_BITS, 2 * bits)
    for i in range(first, end):
        pair, key = pairs[i], own[i]
        pair.a = key >> bits + FIXED_BITS
        pair.b = key >> FIXED_BITS & (1 << bits) - 1
        pair.fixed, pair.earlier, pair.crossed = key & (1 << FIXED_BITS) - 1, -1, 0


@kernel
def _drop_jointed(pairs: Array[Pair], apart: Array[Long]) -> None:
    passed, count = 0, 0
    for i in range(len(pairs)):
        key = pairs[i].a << 32 | pairs[i].b
        while passed < len(apart) and apart[passed] < key:
            passed += 1
        copy_record(pairs[count], pairs[i])
        count += passed == len(apart) or apart[passed] != key
    pairs.resize(count)


@kernel
def broadphase(physics: Physics) -> int:
    keys, pairs, team = physics.pair_keys, physics.narrowphase.pairs, physics.team
    keys.found.resize(0)
    parallel(team, _find_pairs, physics, len(physics.dynamics.rows), BODY_GRAIN)
    count = len(keys.found)
    keys.parts = clamp(count // LIST_GRAIN, 1, team.threads + team.timed)
    fits = keys.found.fits & keys.spare.resize(count) & keys.shares.resize(count * (keys.parts > 1))
    if not fits & pairs.resize(count):
        return RETRY
    parallel(team, _sort_pairs, physics, keys.parts, 1)
    if len(physics.solver.joints.apart):
        _drop_jointed(pairs, physics.solver.joints.apart)
    return 0
