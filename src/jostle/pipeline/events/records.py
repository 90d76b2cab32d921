"""What is kept of the last whole step. Only export writes it, so a step that fails leaves it alone."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.math import Point
from jostle.native import Array, Long, Record, Ref, ThreadPool
from jostle.pipeline.data.bodies import BodyExtent, DynamicsWorld
from jostle.pipeline.data.impulses import ContactImpulse, StepImpulses
from jostle.pipeline.data.manifolds import Manifold, StepContacts
from jostle.pipeline.data.ordered_loop import MAX_PARTS, OrderedLoop
from jostle.state.schema.tables import State, Touch

ENDED_SHIFT = 4  # In the changes of an event, the roles that ended lie so far above those that began.


class Event(Record):
    """A pair that began or ceased to touch, or to be inside a trigger."""

    a: Long  # ids
    b: Long
    step: int  # counted from 0 in one call
    impulse: float  # N s along the normals
    changes: int  # the roles that began, and those that ended


class Breakage(Record):
    """A joint that broke. Python notes it between two steps, before it removes the joint."""

    joint: Long  # ids
    a: Long
    b: Long  # −1 for the world
    point: Point
    step: int


class StepOutput(Record):
    """The contacts of the last step, and the events of the last call."""

    manifolds: Array[Manifold]  # trades places with the narrowphase's, which is cheaper than a copy
    results: Array[ContactImpulse]  # likewise with the solver's
    extents: Array[BodyExtent]  # likewise with those of the dynamics world
    touching: Array[Touch]  # like the state's, but its rows are never renumbered
    dt: float
    serial: Long  # counts the steps that were noted
    events: Array[Event]
    breakages: Array[Breakage]
    steps: int  # taken so far in this call; Python sets it to 0, which disowns the events

    # Parts of the pairs add to `touching` and `events` at once, with gaps between them.
    touch_parts: OrderedLoop
    found_at: Annotated[Array[int], MAX_PARTS]  # where each begins
    event_counts: Annotated[Array[int], MAX_PARTS]
    has_orphans: bool  # some old touch was of a body whose row is gone


class EventFinder(Record):
    """All that the search for events works on.

    It reads the contacts and their impulses, and writes the output and the state's touches.
    """

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    impulses: Ref[StepImpulses]
    output: Ref[StepOutput]

    # The touches that are on their way from one of the state's two tables to the other.
    woken: Array[Touch]
    fallen_asleep: Array[Touch]
