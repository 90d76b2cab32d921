"""The constraint graph, and the blocks of lanes that its edges are put into."""

from typing import Annotated

from jostle.native import Array, Long, Record
from jostle.pipeline.solver.joints.records import PATTERN_COUNT

SIZE_BITS = 3  # for the number of a manifold's points


class Edge(Record):
    """A constraint in the graph of bodies."""

    a: int  # a vertex: the slot of a dynamic body, or ~slot for one that cannot be moved
    b: int
    item: int  # the manifold or the joint
    bucket: int  # what it is sorted by: see `coloring`. At last it is the index of its lane assignment.


class Vertex(Record):
    """A moving body in that graph."""

    taken: Long  # a bit for each color that it already has
    last_neighbor: int  # the highest slot that shares a constraint with it
    partition: int  # While the partitions are cut, it holds the count or the cursor of a counting sort.


class LaneAssignment(Record):
    """The constraint that one lane of a block solves."""

    a: int  # as in an edge
    b: int
    item: int
    dummy_and_size: int

    def set(self, a: int, b: int, item: int, dummy: int, size: int) -> None:
        self.a = a
        self.b = b
        self.item = item
        self.dummy_and_size = dummy << SIZE_BITS | size

    @property
    def dummy(self) -> int:
        """The solver body that stands in for a body that cannot be moved."""
        return self.dummy_and_size >> SIZE_BITS

    @property
    def size(self) -> int:
        """How many points it has. That is 1 for a joint, and 0 in a spare lane."""
        return self.dummy_and_size & (1 << SIZE_BITS) - 1


class ConstraintBlock(Record):
    """Constraints that are solved side by side, one in each lane."""

    start: Long  # where its body indices are in the solver's memory
    size: int  # the most points that a lane has; 0 for joints
    loaded_lanes: int  # a bit for each lane that carries an impulse
    unconverged_lanes: int  # a bit for each lane that the next relax iteration must solve


class ColorBlocks(Record):
    """The blocks of one partition and one color. No two of their constraints share a movable body."""

    starts: Annotated[Array[int], PATTERN_COUNT + 2]  # of the contacts, of each joint pattern, and the end


class IndexRange(Record, padding=4):
    """A range of `count` indices from `first` on."""

    first: int
    count: int
