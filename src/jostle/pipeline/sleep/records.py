"""What waking and falling asleep work on. All of it can be made again from the state."""

from jostle.collision.world import CollisionWorld
from jostle.geometry.bvh.bounds import Bounds
from jostle.native import Array, LazyKernel, Long, Record, Ref, ThreadPool
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.manifolds import StepContacts
from jostle.state.schema.tables import State


class EditBounds(Record):
    """Where a body stood before an edit."""

    bounds: Bounds
    is_spared: bool  # The edit itself puts it to sleep.


class Swing(Record):
    """The fields of `BodyState` by these names, for a `settle` with sleep off, which must not write those."""

    swing_time: float
    sways: bool


class Sleep(Record):
    """Build wakes islands with it, and export puts them to sleep."""

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]

    count: int  # of colliders that are asleep
    woken: Array[int]  # rows that take part in this step, though the state has them asleep until export
    links: Array[Long]  # sorted keys of two rows, for each joint and coupling in both directions
    spare_links: Array[Long]
    links_known: bool
    parents: Array[int]  # by slot: a forest of islands. The one with root 0 is not ready to sleep

    # For edits.
    edit_bounds: Array[EditBounds]
    links_version: Long  # the editor's `joint_version` when the links were last known to hold
    woken_by_edit: Array[int]
    keeps_sleepers: bool  # build is to leave every sleeper in its tree

    # For `settle`.
    watching: bool
    resting_time: float  # s for which nothing has moved
    swings: Array[Swing]  # by row

    wake_islands: LazyKernel
    sleep_islands: LazyKernel
