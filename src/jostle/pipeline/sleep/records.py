"""What waking and falling asleep work on. All of it can be made again from the state."""

from jostle.geometry.bvh.bounds import Bounds
from jostle.native import Array, Link, Long, Record


class Spot(Record):
    """Where a body stands, before or after an edit."""

    bounds: Bounds
    row: int
    world: int


class Swing(Record):
    """The fields of `BodyState` by these names, for a `settle` with sleep off, which must not write those."""

    swing_time: float
    sways: bool


class Sleep(Record):
    count: int  # of colliders that are asleep
    roused: Array[int]  # rows that take part in this step, though the state has them asleep until export
    ties: Array[Long]  # row << 32 | row, sorted, for each joint and coupling in both directions
    spare_ties: Array[Long]
    ties_known: bool
    parents: Array[int]  # by slot: a forest of islands. The one with root 0 is not ready to sleep

    # For edits.
    spots: Array[Spot]
    spared: Array[int]  # rows that the edit itself puts to sleep
    disturbed: Array[int]
    unrousing: bool  # build is to leave every sleeper in its tree

    # For `settle`.
    watching: bool
    calm_time: float  # s for which nothing has moved
    swings: Array[Swing]  # by row

    rouse: Link
    doze: Link
