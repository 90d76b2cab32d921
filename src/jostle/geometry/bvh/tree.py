"""A bounding volume hierarchy with eight children a node, so one comparison tests them all."""

from typing import Annotated

from jostle.constants import MAX_TREE_DEPTH
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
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
TRAVERSAL_DEPTH = (ARITY - 1) * MAX_TREE_DEPTH + ARITY


class Child(Record, padding=4):
    bounds: Bounds  # NOWHERE in an empty lane
    link: int  # a node's index, or ~item for a leaf; 0 in an empty lane


class Node(Record, padding=64):
    children: Eight[Child]
    parent: int  # its place in the parent, as node × 8 + lane; −1 for a root
    depth: int
    start: int  # the range of sorted leaves below it, while the tree is built
    stop: int

    def child(self, index: int) -> Child:
        return lane(self.children, index)

    def bounds(self) -> Bounds:
        """The box around all its children."""
        return Bounds(smallest_lane(self.children.bounds.low), largest_lane(self.children.bounds.high))

    def touching(self, bounds: Bounds) -> int:
        """One bit for each child whose box overlaps these bounds."""
        return lane_bits(self.children.bounds.overlaps(bounds) & (self.children.link != 0))

    def clear(self, parent: int, depth: int) -> None:
        self.children.bounds, self.children.link = NOWHERE, 0
        self.parent, self.depth = parent, depth


NODE_LINES = Node.dtype().itemsize // CACHE_LINE


class Leaf(Record):
    bounds: Bounds
    item: int


class Tree(Record):
    """A forest, with one root for each world. A shape's own tree has one."""

    nodes: Array[Node]
    roots: Array[int]
    leaves: Array[Leaf]  # what a build reads
    keys: Array[Long]
    spare_keys: Array[Long]


class OverlapTraversal(Record):
    """A search for the boxes that overlap some bounds: `begin`, then read `item` after each true `next`."""

    stack: Annotated[Array[int], TRAVERSAL_DEPTH]
    size: int
    item: int

    def begin(self, root: int) -> None:
        self.stack[0], self.size = root, 1

    @kernel
    def next(self, tree: Tree, bounds: Bounds) -> bool:
        size = self.size
        while size:
            size -= 1
            link = self.stack[size]
            if link < 0:
                self.size, self.item = size, ~link
                return True
            node = tree.nodes[link]
            hits = node.touching(bounds)
            while hits:
                self.stack[size] = node.child(trailing_zeros(hits)).link
                size, hits = size + 1, hits & hits - 1
        self.size = 0
        return False
