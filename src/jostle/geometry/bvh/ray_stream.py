"""Traces a stream of rays through one BVH, with their traversals interleaved.

A single `OrderedTraversal` spends most of its time on mispredicted branches and on waiting for its next node.
Here each ray takes one step in each round, and a step only sorts it into a queue by what it needs next. Each
queue is then a loop of similar and independent work, which the CPU can overlap.
"""

from typing import Annotated

from jostle.constants import FAR, MAX_TREE_DEPTH, STREAM_RAYS
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.ordered_traversal import SweptBox, padded_limit
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, Tree
from jostle.native import (
    Array,
    Eight,
    Record,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    prefetch,
    select,
    smallest_lane,
    trailing_zeros,
)


class PendingChild(Record, padding=4):
    """A child of a node on a ray's path, which the ray may still have to visit."""

    distance: float  # FAR once it has been visited, or if the ray misses it
    link: int


class RaySlot(Record):
    """The state of one ray's traversal."""

    swept_box: SweptBox
    max_distance: float
    depth: int  # how many nodes on its path have children left to visit
    link: int  # what it visits in this round
    ray: int  # the caller's number for it


class RayStream(Record):
    """The rays that are in flight.

    Call `begin`. Then, in each round, call `pick_children`, fill the free slots with `add_ray`, call
    `test_nodes`, and test the leaves that the slots in `at_leaf` have reached.
    """

    pending: Annotated[Array[Eight[PendingChild]], STREAM_RAYS * (MAX_TREE_DEPTH + 2)]  # by depth, then slot
    slots: Annotated[Array[RaySlot], STREAM_RAYS]
    # These are queues of slots. Each has a spare item, because it is written one past its end.
    active: Annotated[Array[int], STREAM_RAYS + 1]
    free: Annotated[Array[int], STREAM_RAYS + 1]
    at_node: Annotated[Array[int], STREAM_RAYS + 1]
    at_leaf: Annotated[Array[int], STREAM_RAYS + 1]
    active_count: int
    free_count: int
    node_count: int
    leaf_count: int

    @kernel
    def begin(self) -> None:
        self.active_count, self.free_count, self.node_count = 0, STREAM_RAYS, 0
        for index in range(STREAM_RAYS):
            self.free[index], self.pending[index].distance, self.pending[index].link = index, FAR, 0

    def add_ray(self, ray: int, swept_box: SweptBox, limit: float, root: int) -> None:
        """Starts a ray at a root, in a free slot."""
        self.free_count -= 1
        index = self.free[self.free_count]
        slot = self.slots[index]
        slot.ray = ray
        slot.swept_box = swept_box
        slot.max_distance = padded_limit(limit)
        slot.depth = 0
        slot.link = root
        self.active[self.active_count] = self.at_node[self.node_count] = index
        self.active_count, self.node_count = self.active_count + 1, self.node_count + 1

    @kernel
    def test_nodes(self, tree: Tree) -> None:
        """Tests each ray that is at a node against the boxes of that node's children."""
        for i in range(self.node_count):
            index = self.at_node[i]
            slot = self.slots[index]
            children = tree.nodes[slot.link].children
            pending = self.pending[(slot.depth + 1) * STREAM_RAYS + index]
            distances = select(children.link != 0, slot.swept_box.distances(children.bounds), FAR)
            pending.distance, pending.link = distances, children.link
            slot.depth += lane_bits(distances <= slot.max_distance) != 0

    @kernel
    def pick_children(self, tree: Tree) -> None:
        """Moves each ray on to the nearest child that is left at its deepest node."""
        for i in range(self.active_count):
            index = self.active[i]
            slot = self.slots[index]
            pending = self.pending[slot.depth * STREAM_RAYS + index]
            distances = pending.distance
            near = lane_bits(distances <= slot.max_distance)
            # The mask keeps the index in range even if no lane matches.
            nearest = trailing_zeros(lane_bits(distances == smallest_lane(distances))) & ARITY - 1
            slot.link = lane(pending, nearest).link * (near != 0)
            prefetch(tree.nodes[max(slot.link, 0)], NODE_LINES)
            pending.distance = select(lane_numbers(ARITY) == nearest, FAR, distances)
            slot.depth -= without_lowest_bit(near) == 0  # Go up once the last child is taken.
        self._fill_queues()

    @kernel
    def _fill_queues(self) -> None:
        """Sorts the slots into the queues, without a branch.

        This is a loop of its own, because a store whose address comes late can hold up the loads behind it.
        """
        active, free, nodes, leaves = 0, self.free_count, 0, 0
        for i in range(self.active_count):
            index = self.active[i]
            link, is_done = self.slots[index].link, self.slots[index].depth < 0
            self.active[active] = self.free[free] = self.at_node[nodes] = self.at_leaf[leaves] = index
            active, free = active + 1 - is_done, free + is_done
            nodes, leaves = nodes + (link > 0), leaves + (link < 0)
        self.active_count, self.free_count, self.node_count, self.leaf_count = active, free, nodes, leaves
