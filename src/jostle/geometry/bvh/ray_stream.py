"""Many rays down one tree, taking turns.

A lone `Descent` spends most of its time on mispredicted branches and on waiting for its next node. Here each
ray takes one step a round, and a step only sorts it into a queue by what it needs next. Each queue is then a
loop of like and independent work, which the CPU overlaps.
"""

from typing import Annotated

from jostle.constants import FAR, MAX_TREE_DEPTH
from jostle.geometry.bvh.ordered_traversal import SweptBox, reach_of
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

SEATS = 32


class Choice(Record, padding=4):
    distance: float  # FAR once it is taken, or if the ray misses it
    link: int


class RaySlot(Record):
    """One ray on its way."""

    beam: SweptBox
    reach: float
    depth: int  # how many nodes on its path have children left to visit
    link: int  # what it visits in this round
    ray: int  # the caller's number for it


class RayStream(Record):
    """`begin`; then in each round `choose`, `board` the free seats, `open` the nodes, and test the leaves."""

    choices: Annotated[Array[Eight[Choice]], SEATS * (MAX_TREE_DEPTH + 2)]  # by depth, then seat
    seats: Annotated[Array[RaySlot], SEATS]
    # Queues of seats. Each is written one past its end.
    taken: Annotated[Array[int], SEATS + 1]
    free: Annotated[Array[int], SEATS + 1]
    at_node: Annotated[Array[int], SEATS + 1]
    at_leaf: Annotated[Array[int], SEATS + 1]
    taken_count: int
    free_count: int
    node_count: int
    leaf_count: int

    @kernel
    def begin(self) -> None:
        self.taken_count, self.free_count, self.node_count = 0, SEATS, 0
        for index in range(SEATS):
            self.free[index], self.choices[index].distance, self.choices[index].link = index, FAR, 0

    def board(self, ray: int, beam: SweptBox, limit: float, root: int) -> None:
        self.free_count -= 1
        index = self.free[self.free_count]
        seat = self.seats[index]
        seat.ray, seat.beam, seat.reach, seat.depth, seat.link = ray, beam, reach_of(limit), 0, root
        self.taken[self.taken_count] = self.at_node[self.node_count] = index
        self.taken_count, self.node_count = self.taken_count + 1, self.node_count + 1

    @kernel
    def open(self, tree: Tree) -> None:
        for i in range(self.node_count):
            index = self.at_node[i]
            seat = self.seats[index]
            children, choices = tree.nodes[seat.link].children, self.choices[(seat.depth + 1) * SEATS + index]
            distances = select(children.link != 0, seat.beam.distances(children.bounds), FAR)
            choices.distance, choices.link = distances, children.link
            seat.depth += lane_bits(distances <= seat.reach) != 0

    @kernel
    def choose(self, tree: Tree) -> None:
        """Each ray takes the nearest child that is left at its deepest node."""
        for i in range(self.taken_count):
            index = self.taken[i]
            seat = self.seats[index]
            choices = self.choices[seat.depth * SEATS + index]
            distances = choices.distance
            near = lane_bits(distances <= seat.reach)
            nearest = trailing_zeros(lane_bits(distances == smallest_lane(distances))) & ARITY - 1
            seat.link = lane(choices, nearest).link * (near != 0)
            prefetch(tree.nodes[max(seat.link, 0)], NODE_LINES)
            choices.distance = select(lane_numbers(ARITY) == nearest, FAR, distances)
            seat.depth -= near & near - 1 == 0
        self._sort()

    @kernel
    def _sort(self) -> None:
        """A loop of its own, since a store whose address comes late can hold up the loads behind it."""
        taken, free, nodes, leaves = 0, self.free_count, 0, 0
        for i in range(self.taken_count):
            index = self.taken[i]
            link, is_done = self.seats[index].link, self.seats[index].depth < 0
            self.taken[taken] = self.free[free] = self.at_node[nodes] = self.at_leaf[leaves] = index
            taken, free = taken + 1 - is_done, free + is_done
            nodes, leaves = nodes + (link > 0), leaves + (link < 0)
        self.taken_count, self.free_count, self.node_count, self.leaf_count = taken, free, nodes, leaves
