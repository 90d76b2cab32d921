"""A wide bounding volume hierarchy (BVH), and the search in it for the boxes that overlap a given box.

Each node holds the boxes of eight children side by side, so one vector comparison tests them all (Wald,
Benthin and Boulos 2008, "Getting Rid of Packets").

A child's *link* says what it is. A positive link is the index of a node, a negative one encodes the item of a
leaf, and 0 marks an empty lane. A child's *place* packs the index of its node and its lane into one integer.
"""

from typing import Annotated

from jostle.constants import MAX_TREE_DEPTH
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.region import Region
from jostle.native import (
    Array,
    Eight,
    Long,
    Record,
    kernel,
    lane,
    lane_bits,
    largest_lane,
    smallest_lane,
    trailing_zeros,
)
from jostle.native.runtime.records import CACHE_LINE

ARITY = 8  # children of a node
# A search leaves at most seven siblings waiting on each level.
TRAVERSAL_DEPTH = (ARITY - 1) * MAX_TREE_DEPTH + ARITY


def leaf_link(item: int) -> int:
    """Returns the link of the leaf that holds an item. It is negative, even for item 0."""
    return ~item


def leaf_item(link: int) -> int:
    """Returns the item that a leaf's link encodes."""
    return ~link


def child_place(node: int, index: int) -> int:
    """Packs the index of a node and that of one of its children. `Tree.child_at` finds that child again."""
    return node * ARITY + index


def node_and_child(place: int) -> tuple[int, int]:
    """The inverse of `child_place`."""
    return place >> ARITY.bit_length() - 1, place & ARITY - 1


class Child(Record, padding=4):
    """One of a node's children, which is a further node or a leaf."""

    bounds: Bounds  # NOWHERE in an empty lane
    link: int  # a node's index, or a `leaf_link`; 0 in an empty lane


class Node(Record, padding=64):
    """An inner node of the tree, with its children in lanes."""

    children: Eight[Child]
    parent: int  # its `child_place` in the parent; −1 for a root
    depth: int
    start: int  # the range of sorted leaves below it, while the tree is built
    stop: int

    def child(self, index: int) -> Child:
        return lane(self.children, index)

    def bounds(self) -> Bounds:
        """Returns the box around all its children."""
        return Bounds(smallest_lane(self.children.bounds.low), largest_lane(self.children.bounds.high))

    def touching(self, bounds: Bounds | Region) -> int:
        """Returns a mask with a bit for each child whose box overlaps these bounds."""
        return lane_bits(bounds.overlaps(self.children.bounds) & (self.children.link != 0))

    def clear(self, parent: int, depth: int) -> None:
        self.children.bounds, self.children.link = NOWHERE, 0
        self.parent, self.depth = parent, depth


NODE_LINES = Node.dtype().itemsize // CACHE_LINE  # cache lines to prefetch for one node


class Leaf(Record):
    """The input of a build: a box, and the caller's number for what is in it."""

    bounds: Bounds
    item: int


class Tree(Record):
    """A forest with one root for each world. The tree of a mesh or a compound has a single root."""

    nodes: Array[Node]
    roots: Array[int]
    leaves: Array[Leaf]  # what a build reads
    keys: Array[Long]  # Morton codes, each with the index of its leaf
    spare_keys: Array[Long]  # the radix sort's second buffer

    def child_at(self, place: int) -> Child:
        """Returns the child at a place that `child_place` has packed."""
        node, index = node_and_child(place)
        return self.nodes[node].child(index)


class OverlapTraversal(Record):
    """A depth-first search for the leaves whose boxes overlap a given box.

    Call `begin`, and then read `item` each time that `next` returns True.
    """

    stack: Annotated[Array[int], TRAVERSAL_DEPTH]
    size: int
    item: int

    def begin(self, root: int) -> None:
        self.stack[0], self.size = root, 1

    @kernel
    def next(self, tree: Tree, bounds: Bounds | Region) -> bool:
        """Moves on to the next leaf that overlaps the bounds, and says whether there is one."""
        size = self.size
        while size:
            size -= 1
            link = self.stack[size]
            if link < 0:
                self.size, self.item = size, leaf_item(link)
                return True
            node = tree.nodes[link]
            hits = node.touching(bounds)
            while hits:
                self.stack[size] = node.child(trailing_zeros(hits)).link
                size, hits = size + 1, without_lowest_bit(hits)
        self.size = 0
        return False
