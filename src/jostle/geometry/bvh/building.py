"""Builds a tree from nothing: sort the leaves along a Morton curve, then split where the codes differ."""

from jostle.constants import MAX_TREE_DEPTH
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.sorting import sort_keys
from jostle.geometry.bvh.tree import ARITY, Leaf, Node, Tree
from jostle.math import Vec3
from jostle.native import (
    RETRY,
    bit_length,
    block_from,
    clamp,
    gather,
    integer,
    into_lanes,
    kernel,
    lane_numbers,
    lane_value,
    largest_lane,
    local_array,
    reciprocal,
    select,
    smallest_lane,
    splat,
)

AXIS_BITS = 10
CODE_SHIFT, LEAF_MASK = 32, 2**32 - 1  # a key is a Morton code above the index of its leaf
HALVING_DEPTH = MAX_TREE_DEPTH - 16  # from here on ranges are halved, which bounds the depth for any input


def _spread(value: int) -> int:
    """Put two zeros between each two of ten bits."""
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        value = (value | value << shift) & mask
    return value


def _morton_code(bounds: Bounds, extent: Bounds) -> int:
    cells = 2.0**AXIS_BITS - 1
    scale = cells * reciprocal(2 * extent.half.largest())
    x, y, z = (_spread(integer(clamp(c * scale, 0.0, cells))) for c in bounds.center - extent.low)
    return x | y << 1 | z << 2


def _eight_leaves(tree: Tree, first: int, stop: int) -> tuple[list[int], Leaf]:
    """Those that the keys from `first` on stand for."""
    indices = [tree.keys[i] & LEAF_MASK for i in block_from(first, stop, ARITY)]
    return indices, gather(tree.leaves, into_lanes(indices))


def _eight_centers(tree: Tree, first: int, stop: int) -> Vec3:
    return _eight_leaves(tree, first, stop)[1].bounds.center


def _encode_eight(tree: Tree, first: int, stop: int, extent: Bounds) -> None:
    indices, leaves = _eight_leaves(tree, first, stop)
    codes = _morton_code(leaves.bounds, extent)
    for lane, (i, index) in enumerate(zip(block_from(first, stop, ARITY), indices, strict=True)):
        tree.keys[i] = lane_value(codes, lane) << CODE_SHIFT | index


def _hang_leaves(tree: Tree, node: Node) -> None:
    leaves, is_used = (
        _eight_leaves(tree, node.start, node.stop)[1],
        lane_numbers(ARITY) < node.stop - node.start,
    )
    node.children.bounds, node.children.link = select(is_used, (leaves.bounds, ~leaves.item), (NOWHERE, 0))


@kernel
def _sort_along_curve(tree: Tree, start: int, stop: int) -> None:
    """The grid fits just this range, so one distant leaf cannot squeeze the others into a cell for good."""
    lanes = splat(NOWHERE, ARITY)
    for first in range(start, stop, ARITY):
        center = _eight_centers(tree, first, stop)
        lanes = lanes.joined(Bounds(center, center))
    extent = Bounds(smallest_lane(lanes.low), largest_lane(lanes.high))
    for first in range(start, stop, ARITY):
        _encode_eight(tree, first, stop, extent)
    sort_keys(tree.keys, tree.spare_keys, start, stop, CODE_SHIFT, 3 * AXIS_BITS)


@kernel
def _split(tree: Tree, start: int, stop: int, depth: int) -> int:
    """Where the highest bit in which a range's codes differ turns from 0 to 1."""
    keys = tree.keys
    if depth < HALVING_DEPTH and (keys[start] ^ keys[stop - 1]) >> CODE_SHIFT == 0:
        _sort_along_curve(tree, start, stop)
    bit = bit_length(keys[start] ^ keys[stop - 1]) - 1
    if depth >= HALVING_DEPTH or bit < CODE_SHIFT:
        return (start + stop) // 2
    low, high = start, stop - 1
    while high - low > 1:
        middle = (low + high) // 2
        if keys[middle] >> bit & 1:
            high = middle
        else:
            low = middle
    return high


@kernel
def _divide(tree: Tree, index: int, free: int) -> int:
    """Give a node its children, taking new nodes from `free` on. Returns the next free one."""
    node = tree.nodes[index]
    if node.stop - node.start <= ARITY:
        if node.stop > node.start:
            _hang_leaves(tree, node)
        return free
    starts, stops, count = local_array(int, ARITY), local_array(int, ARITY), 1
    starts[0], stops[0] = node.start, node.stop
    while count < ARITY:
        longest = 0
        for i in range(1, count):
            if stops[i] - starts[i] > stops[longest] - starts[longest]:
                longest = i
        if stops[longest] - starts[longest] <= ARITY:
            break
        middle = _split(tree, starts[longest], stops[longest], node.depth)
        starts[count], stops[count], stops[longest] = middle, stops[longest], middle
        count += 1
    for i in range(count):
        if stops[i] - starts[i] == 1:
            leaf = tree.leaves[tree.keys[starts[i]] & LEAF_MASK]
            node.child(i).bounds, node.child(i).link = leaf.bounds, ~leaf.item
        else:
            below = tree.nodes[free]
            below.clear(index * ARITY + i, node.depth + 1)
            below.start, below.stop, node.child(i).link = starts[i], stops[i], free
            free += 1
    return free


@kernel
def plant(tree: Tree, root: int, start: int, stop: int) -> None:
    """Begin a tree over `leaves[start:stop]`. It takes at most that many nodes, or one if there are none."""
    for i in range(start, stop):
        tree.keys[i] = i
    top = tree.nodes[root]
    top.clear(-1, 0)
    top.start, top.stop = start, stop


@kernel
def branch_out(tree: Tree, index: int, free: int, enough: int) -> tuple[int, int]:
    """Divide a node and then its descendants, which go from `free` on, until `enough` of them are waiting.

    Gives the range of those.
    """
    waiting, free = free, _divide(tree, index, free)
    while 0 < free - waiting < enough:
        waiting, free = waiting + 1, _divide(tree, waiting, free)
    return waiting, free


@kernel
def refit(tree: Tree, first: int, stop: int) -> None:
    """Give these nodes their boxes. Children follow their parents, so one sweep in reverse does it."""
    for index in range(stop - 1, first - 1, -1):
        node = tree.nodes[index]
        tree.nodes[node.parent // ARITY].child(node.parent % ARITY).bounds = node.bounds()


@kernel
def complete(tree: Tree, index: int, free: int) -> int:
    """Build all that is below a node, from `free` on. Gives the first node left unused."""
    end = branch_out(tree, index, free, 2**31)[1]
    refit(tree, free, end)
    return end


def reserve(tree: Tree, leaves: int, roots: int) -> bool:
    """Size a tree's arrays for a build, and say whether they have the room."""
    sized = tree.leaves.resize(leaves) & tree.keys.resize(leaves) & tree.spare_keys.resize(leaves)
    return sized & tree.roots.resize(roots) & tree.nodes.resize(leaves + roots)


@kernel
def build_single(tree: Tree) -> int:
    """Build one root over all the leaves."""
    if not reserve(tree, len(tree.leaves), 1):
        return RETRY
    tree.roots[0] = 0
    plant(tree, 0, 0, len(tree.leaves))
    tree.nodes.resize(complete(tree, 0, 1))
    return 0
