"""Builds a BVH by sorting its leaves along a Morton curve, and splitting each range where the codes differ.

This is the linear BVH of Lauterbach and others (2009, "Fast BVH Construction on GPUs"), with eight children
to a node. A range whose codes are all equal is encoded and sorted again, on a grid of its own.
"""

from jostle.constants import HALVING_DEPTH
from jostle.geometry.bit_masks import bit_at
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.radix_sort import radix_bits, sort_keys
from jostle.geometry.bvh.tree import ARITY, Leaf, Node, Tree, child_place, leaf_link
from jostle.math import Vec3
from jostle.native import (
    RETRY,
    bit_length,
    clamp,
    gather,
    integer,
    into_lanes,
    kernel,
    lane_numbers,
    lane_value,
    largest_lane,
    local_array,
    minimum,
    reciprocal,
    select,
    smallest_lane,
    splat,
)

MORTON_AXIS_BITS = 10  # for each axis, so that a whole Morton code fits 32 bits
CODE_SHIFT, LEAF_MASK = 32, 2**32 - 1  # A sort key holds a Morton code above the index of its leaf.
ALL_SUBTREES = 2**31  # more subtrees than any tree has, so that `subdivide` goes on to the end


def _spread_bits(value: int) -> int:
    """Puts two zeros between each two of ten bits, so that three coordinates can be interleaved."""
    for shift, mask in ((16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249)):
        value = (value | value << shift) & mask
    return value


def _morton_code(bounds: Bounds, extent: Bounds) -> int:
    """Returns the Morton code of the cell that holds a box's center, on a cubic grid over `extent`."""
    cells = 2.0**MORTON_AXIS_BITS - 1
    scale = cells * reciprocal(2 * extent.half.largest())
    x, y, z = (_spread_bits(integer(clamp(c * scale, 0.0, cells))) for c in bounds.center - extent.low)
    return x | y << 1 | z << 2


def _sort_key(code: int, leaf: int) -> int:
    return code << CODE_SHIFT | leaf


def _code_in(key: int) -> int:
    return key >> CODE_SHIFT


def _leaf_in(key: int) -> int:
    return key & LEAF_MASK


def _eight_from(first: int, stop: int) -> list[int]:
    return [minimum(first + i, stop - 1) for i in range(ARITY)]


def _eight_leaves(tree: Tree, first: int, stop: int) -> tuple[list[int], Leaf]:
    """Returns the indices of the eight leaves whose keys begin at `first`, and those leaves in lanes."""
    indices = [_leaf_in(tree.keys[i]) for i in _eight_from(first, stop)]
    return indices, gather(tree.leaves, into_lanes(indices))


def _eight_centers(tree: Tree, first: int, stop: int) -> Vec3:
    return _eight_leaves(tree, first, stop)[1].bounds.center


def _encode_eight(tree: Tree, first: int, stop: int, extent: Bounds, unused: int) -> None:
    """Gives eight keys the Morton codes of their leaves, without so many of the lowest bits."""
    indices, leaves = _eight_leaves(tree, first, stop)
    codes = _morton_code(leaves.bounds, extent) >> unused
    for lane, (i, index) in enumerate(zip(_eight_from(first, stop), indices, strict=True)):
        tree.keys[i] = _sort_key(lane_value(codes, lane), index)


def _attach_leaves(tree: Tree, node: Node) -> None:
    """Makes the leaves in a node's range its children. There must be at most eight."""
    leaves = _eight_leaves(tree, node.start, node.stop)[1]
    is_used = lane_numbers(ARITY) < node.stop - node.start
    children = leaves.bounds, leaf_link(leaves.item)
    node.children.bounds, node.children.link = select(is_used, children, (NOWHERE, 0))


@kernel
def _sort_along_curve(tree: Tree, start: int, stop: int) -> None:
    """Sorts a range of keys by Morton code.

    The grid fits just this range, so one distant leaf cannot squeeze the others into one cell for good.
    """
    lanes = splat(NOWHERE, ARITY)
    for first in range(start, stop, ARITY):
        center = _eight_centers(tree, first, stop)
        lanes = lanes.joined(Bounds(center, center))
    extent = Bounds(smallest_lane(lanes.low), largest_lane(lanes.high))
    bits = 2 * radix_bits(stop - start)  # Two passes of the sort tell nearly all the leaves apart.
    for first in range(start, stop, ARITY):
        _encode_eight(tree, first, stop, extent, 3 * MORTON_AXIS_BITS - bits)
    sort_keys(tree.keys, tree.spare_keys, start, stop, CODE_SHIFT, bits)


@kernel
def _split(tree: Tree, start: int, stop: int, depth: int) -> int:
    """Returns where to split a range: where the highest bit in which its codes differ turns from 0 to 1."""
    keys = tree.keys
    if depth < HALVING_DEPTH and _code_in(keys[start] ^ keys[stop - 1]) == 0:
        _sort_along_curve(tree, start, stop)
    bit = bit_length(keys[start] ^ keys[stop - 1]) - 1
    if depth >= HALVING_DEPTH or bit < CODE_SHIFT:
        return (start + stop) // 2
    low, high = start, stop - 1
    while high - low > 1:
        middle = (low + high) // 2
        if bit_at(keys[middle], bit):
            high = middle
        else:
            low = middle
    return high


@kernel
def _make_children(tree: Tree, index: int, free: int) -> int:
    """Gives a node its children, by splitting the longest part of its range until there are eight parts.

    New nodes are taken from `free` on. Returns the next free one.
    """
    node = tree.nodes[index]
    if node.stop - node.start <= ARITY:
        if node.stop > node.start:
            _attach_leaves(tree, node)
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
            leaf = tree.leaves[_leaf_in(tree.keys[starts[i]])]
            node.child(i).bounds, node.child(i).link = leaf.bounds, leaf_link(leaf.item)
        else:
            below = tree.nodes[free]
            below.clear(child_place(index, i), node.depth + 1)
            below.start, below.stop, node.child(i).link = starts[i], stops[i], free
            free += 1
    return free


@kernel
def begin_root(tree: Tree, root: int, start: int, stop: int) -> None:
    """Begins a tree over `leaves[start:stop]`. It will need at most that many nodes, and at least one."""
    for i in range(start, stop):
        tree.keys[i] = i
    top = tree.nodes[root]
    top.clear(-1, 0)
    top.start, top.stop = start, stop


@kernel
def subdivide(tree: Tree, index: int, free: int, enough: int) -> tuple[int, int]:
    """Divides a node and then its descendants, breadth first, until `enough` subtrees are waiting.

    New nodes are taken from `free` on. Returns the range of the nodes that are still to be divided.
    """
    waiting, free = free, _make_children(tree, index, free)
    while 0 < free - waiting < enough:
        waiting, free = waiting + 1, _make_children(tree, waiting, free)
    return waiting, free


@kernel
def refit(tree: Tree, first: int, stop: int) -> None:
    """Gives a range of nodes their boxes. Children follow their parents, so one pass in reverse does it."""
    for index in range(stop - 1, first - 1, -1):
        node = tree.nodes[index]
        tree.child_at(node.parent).bounds = node.bounds()


@kernel
def build_subtree(tree: Tree, index: int, free: int) -> int:
    """Builds all that is below a node, with nodes from `free` on. Returns the first one left unused."""
    end = subdivide(tree, index, free, ALL_SUBTREES)[1]
    refit(tree, free, end)
    return end


def reserve(tree: Tree, leaves: int, roots: int) -> bool:
    """Sizes a tree's arrays for a build, and says whether they have the room."""
    sized = tree.leaves.resize(leaves) & tree.keys.resize(leaves) & tree.spare_keys.resize(leaves)
    return sized & tree.roots.resize(roots) & tree.nodes.resize(leaves + roots)


@kernel
def build_single(tree: Tree) -> int:
    """Builds a tree with one root over all the leaves. Returns `RETRY` if an array must grow first."""
    if not reserve(tree, len(tree.leaves), 1):
        return RETRY
    tree.roots[0] = 0
    begin_root(tree, 0, 0, len(tree.leaves))
    tree.nodes.resize(build_subtree(tree, 0, 1))
    return 0
