"""Stage 2: the pairs whose boxes overlap, sorted by row so that the shape of the trees cannot matter."""

from typing import Annotated

from jostle.collision.collider import DYNAMIC_TREE, STATIC_TREE, Collider
from jostle.constants import BODY_GRAIN
from jostle.geometry.baked import BOX, COMPOUND
from jostle.geometry.bounds import NOWHERE, Bounds
from jostle.geometry.sorting import sort_keys
from jostle.geometry.tree import WALK_DEPTH, Node, Walk
from jostle.native import (
    LANES,
    RETRY,
    Array,
    Long,
    Record,
    bit_length,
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
from jostle.pipeline.contact import GENERAL
from jostle.pipeline.physics import Physics

QUEUE_BITS = 2  # a pair's key is its lower row, its higher row, and its narrowphase queue
BATCH = 256


class Found(Record):
    """One thread's newest keys, which it hands in a batch at a time."""

    keys: Annotated[Array[Long], BATCH + LANES * LANES]
    count: int
    row_bits: int


def _may_meet(a: Collider, b: Collider) -> bool:
    """Whether one can push or sense the other. A compound's parts are filtered in the narrowphase."""
    compound = (a.kind == COMPOUND) | (b.kind == COMPOUND)
    senses = (a.filter.trigger != 0) & negate(b.static) | (b.filter.trigger != 0) & negate(a.static)
    pushes = (a.dynamic | b.dynamic) & (a.filter.trigger + b.filter.trigger == 0)
    return compound | (senses | pushes) & a.filter.admits(b.filter)


def _note(physics: Physics, found: Found, row_a: int, row_b: int) -> None:
    a, b = physics.collision.colliders[row_a], physics.collision.colliders[row_b]
    queue = select(maximum(a.kind, b.kind) <= BOX, a.kind + b.kind, GENERAL)
    rows = minimum(row_a, row_b) << found.row_bits | maximum(row_a, row_b)
    found.keys[found.count] = rows << QUEUE_BITS | queue
    found.count += _may_meet(a, b)


@kernel
def _hand_in(physics: Physics, found: Found) -> None:
    first = physics.pair_keys.claim(found.count)
    for i in range(found.count if first >= 0 else 0):
        physics.pair_keys[first + i] = found.keys[i]
    found.count = 0


def _leaves(node: Node) -> int:
    return lane_bits(node.children.link < 0)


def _around_leaves(node: Node) -> Bounds:
    bounds = select(node.children.link < 0, node.children.bounds, NOWHERE)
    return Bounds(smallest_lane(bounds.low), largest_lane(bounds.high))


@kernel
def _pair_node(physics: Physics, found: Found, home: int, root: int) -> None:
    """Pair one node's leaves with each other and with those of later nodes, in one walk for them all."""
    nodes = physics.collision.trees[DYNAMIC_TREE].tree.nodes
    own, around = nodes[home], _around_leaves(nodes[home])
    stack, size = local_array(int, WALK_DEPTH), 1
    stack[0] = root
    while size:
        size -= 1
        index = stack[size]
        node = nodes[index]
        near, leaves = node.touching(around), _leaves(node)
        below = near & ~leaves
        while below:
            stack[size] = node.child(trailing_zeros(below)).link
            size, below = size + 1, below & below - 1
        if index < home or not near & leaves:
            continue
        hits = _leaf_pairs(own, node, leaves, index == home)
        while hits:
            bit = trailing_zeros(hits)
            _note(physics, found, ~own.child(bit // LANES).link, ~node.child(bit % LANES).link)
            hits &= hits - 1
        if found.count >= BATCH:
            _hand_in(physics, found)


def _leaf_pairs(own: Node, other: Node, leaves: int, same: bool) -> int:
    """Bit 8 i + j tells whether leaf i of one node overlaps leaf j of the other."""
    hits = 0
    for i in range(LANES):
        wanted = select(own.child(i).link < 0, leaves & select(same, -2 << i, -1), 0)
        hits |= (lane_bits(other.children.bounds.overlaps(own.child(i).bounds)) & wanted) << i * LANES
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
        home = collider.place // LANES
        if (
            trailing_zeros(_leaves(dynamic.nodes[home])) == collider.place % LANES
        ):  # a node's first leaf leads
            _pair_node(physics, found, home, dynamic.roots[collider.world])
        walk.begin(static.roots[collider.world])
        while walk.next(static, collider.bounds):
            _note(physics, found, row, walk.item)
            if found.count >= BATCH:
                _hand_in(physics, found)
    _hand_in(physics, found)


@kernel
def broadphase(physics: Physics) -> int:
    keys, pairs = physics.pair_keys, physics.narrowphase.pairs
    keys.resize(0)
    parallel(physics.team, _find_pairs, physics, len(physics.dynamics.rows), BODY_GRAIN)
    if not keys.fits & physics.spare_pair_keys.resize(len(keys)) & pairs.resize(len(keys)):
        return RETRY
    bits = bit_length(len(physics.collision.colliders))
    sort_keys(keys, physics.spare_pair_keys, 0, len(keys), QUEUE_BITS, 2 * bits)
    apart, passed, count = physics.solver.joints.apart, 0, 0
    for i in range(len(keys)):
        pair, rows = pairs[count], keys[i] >> QUEUE_BITS
        pair.a, pair.b, pair.queue = rows >> bits, rows & (1 << bits) - 1, keys[i] & (1 << QUEUE_BITS) - 1
        while passed < len(apart) and apart[passed] < pair.a << 32 | pair.b:
            passed += 1
        count += passed == len(apart) or apart[passed] != pair.a << 32 | pair.b
    pairs.resize(count)
    return 0
