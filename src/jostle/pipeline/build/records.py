"""What the build stage reads and writes."""

from jostle.collision.world import CollisionWorld
from jostle.native import Array, LazyKernel, Long, Record, Ref, ThreadPool
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.forest import Forest
from jostle.pipeline.data.manifolds import StepContacts
from jostle.pipeline.sleep.records import Sleep
from jostle.state.schema.tables import State


class Builder(Record):
    """All that the build stage works on.

    The stage reads the state, and writes the collision world, the dynamics world and
    `contacts.jointed_pairs`.
    """

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    sleep: Ref[Sleep]
    forest: Ref[Forest]

    known_rows: int  # how many rows of the body table have a collider
    postponed: Array[int]  # changed rows that `update_colliders` has seen to, but a whole build has not
    postponed_places: Array[int]  # by row: where it was last put in that list
    pushed: Array[int]  # the rows of the moving bodies that users push
    spare_keys: Array[Long]  # for sorting the jointed pairs
    first_ends: Array[int]  # by slot: the first end of its exact joints, or −1. `joint_of` explains ends.
    next_ends: Array[int]  # by end: the next one on the same body, or −1
    end_vertices: Array[int]  # by end: its body, or 0 if its joint cannot be in a tree
    find_trees: LazyKernel
    update_tree: LazyKernel
    list_jointed_pairs: LazyKernel
