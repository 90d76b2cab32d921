"""The constraint graph, and the blocks of lanes that its edges are put into."""

from typing import Annotated

from jostle.native import Array, Byte, Long, Record
from jostle.pipeline.solver.joints.records import PATTERN_COUNT


class Edge(Record):
    """A constraint in the graph of bodies."""

    a: int  # a vertex: the slot of a dynamic body, or ~slot for one that cannot be moved
    b: int
    item: int  # the manifold or the joint
    bucket: int  # what it is sorted by: see `coloring`
    marks: int  # the bits that `islands/records.py` names
    source: int  # of a manifold: its record among the forces that the last step left, or −1
    record: int  # likewise among those that this step leaves
    dummy: int  # the solver body that stands in for a body that cannot be moved


class Vertex(Record):
    """A moving body in that graph."""

    taken: Long  # a bit for each color that it already has
    last_neighbor: int  # the highest slot that shares a constraint with it
    partition: int  # While the partitions are cut, it holds the count or the cursor of a counting sort.


class ConstraintBlock(Record):
    """Constraints that are solved side by side, one in each lane."""

    start: Long  # where its body indices are in the memory of its partitions
    size: Byte  # the most points that a lane has; 0 for joints
    is_planar: bool  # All its contacts are: see `contacts/locked_axes.py`.
    loaded_lanes: int  # a bit for each lane that carries an impulse
    unconverged_lanes: int  # a bit for each lane that the next relax iteration must solve


class ColorBlocks(Record):
    """The blocks of one partition and one color. No two of their constraints share a movable body."""

    starts: Annotated[Array[int], PATTERN_COUNT + 2]  # of the contacts, of each joint pattern, and the end


class IndexRange(Record, padding=4):
    """A range of `count` indices from `first` on."""

    first: int
    count: int
