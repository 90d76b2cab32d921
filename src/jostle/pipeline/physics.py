"""A whole step: the data that passes between the stages, and each stage's own record.

Only the driver sees all of this. A stage's record refers to just the data that the stage reads or writes.
"""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.native import Array, BoundKernel, Long, Record, Ref, ThreadPool, address_of
from jostle.native.runtime.layout import Pointer, Struct
from jostle.pipeline.broadphase.records import Broadphase
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.forest import Forest
from jostle.pipeline.data.impulses import StepImpulses
from jostle.pipeline.data.manifolds import StepContacts
from jostle.pipeline.events.records import EventFinder, StepOutput
from jostle.pipeline.export.records import Exporter
from jostle.pipeline.integrate.records import Integrator
from jostle.pipeline.narrowphase.records import Narrowphase
from jostle.pipeline.sleep.records import Sleep
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.tables import State

STAGES = "build", "broadphase", "narrowphase", "solve", "integrate", "export"


class Physics(Record):
    """The record of a whole step. Only the state lasts, so a new record gives the same bits."""

    state: Ref[State]
    thread_pool: ThreadPool

    # The data of the step.
    collision: CollisionWorld
    dynamics: DynamicsWorld
    contacts: StepContacts
    impulses: StepImpulses
    forest: Forest
    output: StepOutput

    # The stages, and two parts of them.
    builder: Builder
    broadphase: Broadphase
    narrowphase: Narrowphase
    solver: Solver
    integrator: Integrator
    exporter: Exporter
    sleep: Sleep
    events: EventFinder

    stages: Annotated[Array[BoundKernel], len(STAGES)]
    stage: int  # the next to run
    stop_stage: int
    steps_left: Long
    nanoseconds: Annotated[Array[Long], len(STAGES)]  # that each stage took in the last step

    def connect(self) -> None:
        """From Python: point each reference of a stage at the data of that name."""
        stages: list[Record] = [
            self.builder,
            self.broadphase,
            self.narrowphase,
            self.solver,
            self.integrator,
            self.exporter,
        ]
        for record in *stages, self.sleep, self.events:
            for name, layout in Struct(type(record)).fields.items():
                if isinstance(layout, Pointer):
                    setattr(record, name, getattr(self, name))
        for i, record in enumerate(stages):
            self.stages[i].record = address_of(record)
        self.exporter.store_vehicles.record = address_of(self.solver)
        self.output.manifolds.pair_with(self.contacts.manifolds)
        self.output.extents.pair_with(self.dynamics.extents)
        self.output.results.pair_with(self.impulses.contacts)
