"""What the export stage reads and writes."""

from typing import Annotated

from jostle.collision.collider import NO_TREE
from jostle.collision.world import CollisionWorld
from jostle.native import Array, BoundKernel, Long, Record, Ref, ThreadPool
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.impulses import StepImpulses
from jostle.pipeline.data.manifolds import StepContacts
from jostle.pipeline.data.ordered_loop import MAX_PARTS, OrderedLoop
from jostle.pipeline.events.records import EventFinder
from jostle.pipeline.sleep.records import Sleep
from jostle.state.schema.tables import State

NON_FINITE = -2  # the status with which export refuses a step


class StepCounts(Record):
    """The numbers behind `Stats`."""

    trees: Annotated[Array[int], NO_TREE]
    bodies: int
    pairs: int
    contacts: int
    leaf_pairs: Long
    leaf_pairs_in_lanes: Long
    reused: Long


class CacheSource(Record):
    """A manifold that is about to be cached."""

    manifold: int
    record: int
    slot_a: int
    slot_b: int


class Exporter(Record):
    """All that the export stage works on.

    The stage reads what the others gave, and writes the components, the events and the caches.
    """

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    impulses: Ref[StepImpulses]
    sleep: Ref[Sleep]
    events: Ref[EventFinder]

    counts: StepCounts
    cache_parts: OrderedLoop  # over the pairs
    kept_pairs: Array[int]  # those whose manifolds are cached, in a run for each part
    kept_drifts: Array[float]  # m that their points will have moved since they were measured
    kept_ends: Annotated[Array[int], MAX_PARTS]  # of the runs
    cache_sources: Array[CacheSource]
    culprit: int  # the row that turned non-finite, or −1
    isolate_failures: bool  # Freeze such a world and go on, as a batch does.
    has_broken_joints: bool  # Python must remove them before the next step.
    store_vehicles: BoundKernel  # The solver writes the motion of the engines and the wheels.
