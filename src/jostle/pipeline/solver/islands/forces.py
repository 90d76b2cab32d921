"""Estimates the loads from motors, efforts, applied forces and taut joints, which weight does not tell."""

from jostle.constants import (
    FAR,
    JOINT_LEVERAGE,
    MAX_SUBSTEP_TURN,
)
from jostle.native import kernel, select
from jostle.pipeline.solver.islands.demands import (
    GROUND_SLOT,
    extent_of,
    inverse_mass_of,
    may_refine,
    note_sink,
)
from jostle.pipeline.solver.islands.records import (
    TOUCHES,
)
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.tables import substeps_of


def _thickness_at(solver: Solver, slot: int) -> float:
    return select(slot > 0, extent_of(solver, slot).thickness, FAR)


@kernel
def note_applied_forces(solver: Solver) -> bool:
    """Give each body the force with which motors, efforts and users press it on. Says whether any has one."""
    pushes, loads = solver.state.pushes, solver.loads
    has_any = len(pushes) + len(solver.vehicles.edges) > 0 or solver.clusters.has_open
    for i in range(len(pushes)):
        loads[solver.collision.colliders[pushes[i].row].slot].applied_force += pushes[i].force.length()
    for i in range(solver.joint_count if solver.joints.has_drives else 0):
        edge, joint = solver.edges[i], solver.joint_loads[i]
        loads[max(edge.a, GROUND_SLOT)].applied_force += joint.force_a
        loads[max(edge.b, GROUND_SLOT)].applied_force += joint.force_b
        has_any |= joint.force_a + joint.force_b > 0
    return has_any


@kernel
def weigh_applied_forces(solver: Solver) -> None:
    """Take the force on each body as a load on every contact that it has."""
    loads = solver.loads
    for i in range(solver.joint_count, len(solver.edges)):
        a, b = max(solver.edges[i].a, GROUND_SLOT), max(solver.edges[i].b, GROUND_SLOT)
        force = max(loads[a].applied_force * (a > 0), loads[b].applied_force * (b > 0))
        if force > 0 and solver.edges[i].marks & TOUCHES and may_refine(solver, max(a, b)):
            inverse_mass = inverse_mass_of(solver, a) + inverse_mass_of(solver, b)
            sink = force * inverse_mass * solver.compliance
            thickness = min(_thickness_at(solver, a), _thickness_at(solver, b))
            note_sink(loads[solver.parents[max(a, b)]], sink, thickness, JOINT_LEVERAGE)


@kernel
def weigh_wheels(solver: Solver) -> None:
    """Take a wheel's load as one on a contact with the body below, whatever it is that holds that body."""
    for i in range(len(solver.vehicles.edges)):
        edge = solver.vehicles.edges[i]
        sink = edge.force * inverse_mass_of(solver, edge.ground) * solver.compliance
        note_sink(solver.loads[solver.parents[edge.ground]], sink, _thickness_at(solver, edge.ground))


@kernel
def weigh_tensions(solver: Solver) -> None:
    """Raise the islands' demands by the forces that their joints carried over from the last step."""
    for i in range(solver.joint_count):
        edge, joint = solver.edges[i], solver.joint_loads[i]
        island = solver.loads[solver.parents[max(edge.a, edge.b)]]
        island.demand = max(island.demand, joint.demand)
        island.needs_all_substeps |= joint.is_busy


@kernel
def weigh_spins(solver: Solver) -> None:
    """Raise the demand of each open cluster's island, so that no link turns too far in a substep."""
    h = solver.dynamics.dt / substeps_of(solver.state.settings)
    for i in range(len(solver.clusters.plans) if solver.clusters.has_open else 0):
        plan = solver.clusters.plans[i]
        island, excess = solver.loads[solver.parents[plan.first_loose]], plan.spin * h / MAX_SUBSTEP_TURN
        island.demand = max(island.demand, excess * excess * (plan.loose > 0))
