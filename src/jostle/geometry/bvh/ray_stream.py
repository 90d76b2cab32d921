"""Traces a stream of rays through one BVH, with their traversals interleaved.

A single `OrderedTraversal` spends most of its time on mispredicted branches and on waiting for its next node.
Here each ray takes one step in each round. Rays choose their next child side by side in lanes, and are sorted
into queues by what that is. Each queue is then a loop of similar and independent work.
"""

from typing import Annotated

from jostle.constants import FAR, MAX_TREE_DEPTH, STREAM_RAYS
from jostle.geometry.bvh.ordered_traversal import SweptBox, padded_limit
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, Tree
from jostle.native import (
    LANES,
    Array,
    Record,
    any_lane,
    each_number,
    each_of,
    gather,
    integer,
    kernel,
    lane_numbers,
    load_lanes,
    maximum,
    prefetch,
    select,
    splat,
    store_compressed,
    store_lanes,
)


class PendingChildren(Record, padding=64):
    """The children of a node on a ray's path, which the ray may still have to visit."""

    distances: Annotated[Array[float], ARITY]  # FAR once it has been visited, or if the ray misses it
    links: Annotated[Array[int], ARITY]


class SlotQueue(Record):
    """A list of slots, with room for a block more."""

    slots: Annotated[Array[int], STREAM_RAYS + LANES]
    count: int

    def push_lanes(self, condition: bool, slots: int) -> None:
        self.count = store_compressed(self.slots, self.count, condition, slots)


class RayStream(Record):
    """The rays that are in flight, each in a *slot*.

    Call `begin`. Then, in each round, call `pick_children`, fill the free slots with `add_ray`, call
    `test_nodes`, and test the leaves that the slots in `at_leaf` have reached.
    """

    pending: Annotated[Array[PendingChildren], STREAM_RAYS * (MAX_TREE_DEPTH + 2)]  # by depth, then slot
    depths: Annotated[Array[int], STREAM_RAYS]  # how many nodes on its path have children left; −1 if free
    max_distances: Annotated[Array[float], STREAM_RAYS]
    links: Annotated[Array[int], STREAM_RAYS]  # what it visits in this round
    rays: Annotated[Array[int], STREAM_RAYS]  # the caller's number for it
    swept_boxes: Annotated[Array[SweptBox], STREAM_RAYS]
    size: int  # how many slots are used, in whole blocks
    free: SlotQueue
    at_node: SlotQueue
    at_leaf: SlotQueue

    @kernel
    def begin(self, rays: int) -> None:
        self.size = self.free.count = min(rays + LANES - 1 & -LANES, STREAM_RAYS)
        for slot in range(self.size):
            self.free.slots[slot], self.depths[slot], self.max_distances[slot] = slot, -1, 0.0
            store_lanes(self.pending[slot].distances, 0, splat(FAR, ARITY))
            store_lanes(self.pending[slot].links, 0, lane_numbers(ARITY) * 0)

    def add_ray(self, ray: int, swept_box: SweptBox, limit: float, root: int) -> None:
        """Starts a ray at a root, in a free slot."""
        self.free.count -= 1
        slot = self.at_node.slots[self.at_node.count] = self.free.slots[self.free.count]
        self.at_node.count += 1
        self.rays[slot], self.swept_boxes[slot], self.max_distances[slot] = (
            ray,
            swept_box,
            padded_limit(limit),
        )
        self.depths[slot], self.links[slot] = 0, root

    @kernel
    def test_nodes(self, tree: Tree) -> None:
        """Tests each ray that is at a node against the boxes of that node's children."""
        for i in range(self.at_node.count):
            slot = self.at_node.slots[i]
            children, depth = tree.nodes[self.links[slot]].children, self.depths[slot]
            pending = self.pending[(depth + 1) * STREAM_RAYS + slot]
            distances = select(children.link != 0, self.swept_boxes[slot].distances(children.bounds), FAR)
            store_lanes(pending.distances, 0, distances)
            store_lanes(pending.links, 0, children.link)
            self.depths[slot] = depth + any_lane(distances <= self.max_distances[slot])

    def _pick_block(self, first: int) -> None:
        slots = lane_numbers() + first
        depth, limit = load_lanes(self.depths, first), load_lanes(self.max_distances, first)
        pending = gather(self.pending, maximum(depth, 0) * STREAM_RAYS + slots)
        children = [(pending.distances[i], pending.links[i], i) for i in range(ARITY)]
        near = sum(integer(distance <= limit) for distance, _, _ in children)
        while len(children) > 1:
            children = [select(b[0] < a[0], b, a) for a, b in zip(children[::2], children[1::2], strict=True)]
        _, link, nearest = children[0]
        for own, child in zip(each_of(pending), each_number(nearest), strict=True):
            own.distances[child] = FAR
        link = select(near > 0, link, 0)
        store_lanes(self.links, first, link)
        store_lanes(
            self.depths, first, maximum(depth - integer(near <= 1), -1)
        )  # Go up after the last child.
        self.free.push_lanes(depth == 0, slots)
        self.at_node.push_lanes(link > 0, slots)
        self.at_leaf.push_lanes(link < 0, slots)

    @kernel
    def pick_children(self, tree: Tree) -> None:
        """Moves each ray on to the nearest child that is left at its deepest node."""
        self.at_node.count = self.at_leaf.count = 0
        for first in range(0, self.size, LANES):
            self._pick_block(first)
        for i in range(self.at_node.count):
            prefetch(tree.nodes[self.links[self.at_node.slots[i]]], NODE_LINES)
