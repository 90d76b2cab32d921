"""What the integration stage reads and writes."""

from jostle.collision.world import CollisionWorld
from jostle.native import LazyKernel, Record, Ref, ThreadPool
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.forest import Forest
from jostle.pipeline.data.manifolds import StepContacts
from jostle.state.schema.tables import State


class Integrator(Record):
    """All that the integration stage works on.

    The stage reads the solver bodies. It writes `dynamics.end_states`, and which triggers each pair has
    crossed.
    """

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    forest: Ref[Forest]

    cast_core_spheres: LazyKernel
    cross_triggers: LazyKernel
