"""What a load asks of an island. Its *demand* is how many times as stiff its springs must be."""

from jostle.constants import (
    MAX_FLUTTER,
    MAX_ISLAND_WORK,
    MAX_LOAD_DEPTH,
    MAX_SINK,
    SHARED_JOINTS,
)
from jostle.math import cross, dot
from jostle.native import maximum, reciprocal, select, single
from jostle.pipeline.data.bodies import BodyExtent
from jostle.pipeline.solver.islands.records import (
    BodyLoad,
)
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.joint import JointState
from jostle.state.schema.tables import substeps_of

GROUND_SLOT = 0  # the slot that stands for every body that cannot be moved


def joint_share(joints: int) -> float:
    """The share of the usual stiffness that a joint gets on a body with so many.

    This is mass splitting, after Tonge, Benevolenski and Voroshilov. The stiffness of all the joints together
    is then bounded, and with it the body's natural frequency.
    """
    return SHARED_JOINTS / single(maximum(joints, SHARED_JOINTS))


def inverse_mass_of(solver: Solver, slot: int) -> float:
    """A body's inverse mass along the axis on which it is most free."""
    return solver.dynamics.bodies[slot].inverse_mass.largest()


def flutter_demand(solver: Solver, joint: JointState) -> float:
    """The demand that each newton on a joint makes, if its bodies are not to flutter.

    A force F at an arm r is a spring against turning, as on a pendulum, of frequency √(F r / I). The substeps
    take that spring explicitly, so h times this frequency must stay small.
    """
    total = 0.0
    for row, anchor in (joint.a, joint.anchor_a), (joint.b, joint.anchor_b):
        body = solver.state.bodies[maximum(row, 0)]
        arm, root = single(anchor) - body.center_of_mass, body.inertia_root
        across = sum(dot(cross(column, arm), cross(column, arm)) for column in root)  # r² / I, about two axes
        total = maximum(
            total, select((row >= 0) & (body.motion == DYNAMIC), across * reciprocal(arm.length()), 0.0)
        )
    h = solver.dynamics.dt / substeps_of(solver.state.settings)
    return total * h * h / MAX_FLUTTER**2


def may_refine(solver: Solver, slot: int) -> bool:
    """Whether a body's island is small enough for its substeps to be doubled."""
    return 2 * solver.loads[solver.parents[slot]].work <= MAX_ISLAND_WORK


def extent_of(solver: Solver, slot: int) -> BodyExtent:
    return solver.dynamics.extents[slot]


def note_sink(island: BodyLoad, sink: float, thickness: float, leverage: float = 1.0) -> None:
    """Raise the demands of an island for a contact that would sink so far at rest.

    A load that is put on suddenly sinks twice as far, so only half of `MAX_LOAD_DEPTH` is allowed. A thin
    body must not be pressed through even if the load has some `leverage`.
    """
    island.thin_demand = maximum(island.thin_demand, leverage * sink * reciprocal(MAX_SINK * thickness))
    island.demand = maximum(island.demand, sink * (2 / MAX_LOAD_DEPTH))
