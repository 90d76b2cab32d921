"""Estimates the loads from motors, efforts, applied forces and taut joints, which weight does not tell."""

from jostle.constants import (
    FAR,
    JOINT_LEVERAGE,
    MAX_STRETCH,
    SLACK_TIME,
)
from jostle.geometry.joint_axes import is_linear
from jostle.native import kernel, reciprocal, select
from jostle.pipeline.data.keys import is_end_b, joint_of
from jostle.pipeline.solver.islands.demands import (
    GROUND_SLOT,
    collider_of,
    flutter_demand,
    inverse_mass_of,
    may_refine,
    note_sink,
    thickness_of,
)
from jostle.pipeline.solver.islands.motor_loads import motor_force
from jostle.pipeline.solver.islands.records import (
    TOUCHES,
)
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.tables import substeps_of


def _thickness_at(solver: Solver, slot: int) -> float:
    return select(slot > 0, thickness_of(collider_of(solver, slot)), FAR)


@kernel
def note_applied_forces(solver: Solver) -> bool:
    """Give each body the force with which motors, efforts and users press it on. Says whether any has one."""
    state, bodies, loads = solver.state, solver.dynamics.bodies, solver.loads
    has_any = len(state.pushes) > 0
    for i in range(len(state.pushes)):
        loads[solver.collision.colliders[state.pushes[i].row].slot].applied_force += state.pushes[
            i
        ].force.length()
    for end in range(2 * solver.joint_count if solver.joints.has_drives else 0):
        edge = solver.edges[joint_of(end)]
        joint, slot = state.joints[edge.item], edge.b if is_end_b(end) else edge.a
        if joint.driven and slot > 0 and may_refine(solver, slot):
            a = bodies[max(edge.a, ~edge.a)]
            b = bodies[max(edge.b, ~edge.b)]
            collider = collider_of(solver, slot)
            arm = collider.max_extent + collider.radius
            stiffness = reciprocal(inverse_mass_of(solver, slot) * solver.compliance)
            effort = abs(solver.impulses.joints[edge.item].effort) * select(
                is_linear(joint.main_axis), 1.0, reciprocal(arm)
            )
            loads[slot].applied_force += effort + motor_force(solver, joint, a, b, arm, stiffness)
            has_any |= loads[slot].applied_force > 0
    return has_any


@kernel
def weigh_applied_forces(solver: Solver) -> None:
    """Take the force on each body as a load on every contact that it has."""
    loads = solver.loads
    for i in range(solver.joint_count, len(solver.edges)):
        a, b = max(solver.edges[i].a, GROUND_SLOT), max(solver.edges[i].b, GROUND_SLOT)
        force = max(loads[a].applied_force * (a > 0), loads[b].applied_force * (b > 0))
        if force > 0 and solver.marks[solver.edges[i].item] & TOUCHES and may_refine(solver, max(a, b)):
            inverse_mass = inverse_mass_of(solver, a) + inverse_mass_of(solver, b)
            sink = JOINT_LEVERAGE * force * inverse_mass * solver.compliance
            thickness = min(_thickness_at(solver, a), _thickness_at(solver, b))
            note_sink(loads[solver.parents[max(a, b)]], sink, thickness)


@kernel
def weigh_tensions(solver: Solver) -> None:
    """Raise the islands' demands by the forces that their joints carried over from the last step.

    Those forces tell the load whatever its cause, as in a sling. A joint that is new or fast may be about to
    meet any load, so it gets all the substeps that the settings name. It keeps them for a while, because a
    length of substep that changes with each swing drains the swing.
    """
    bodies, dt = solver.dynamics.bodies, solver.dynamics.dt
    h = dt / substeps_of(solver.state.settings)
    for i in range(solver.joint_count):
        edge = solver.edges[i]
        a, b = bodies[max(edge.a, ~edge.a)], bodies[max(edge.b, ~edge.b)]
        joint = solver.state.joints[edge.item]
        island = solver.loads[solver.parents[max(edge.a, edge.b)]]
        stretch = joint.force.length() * (a.inverse_mass + b.inverse_mass).largest() * solver.compliance
        island.demand = max(island.demand, select(joint.is_warm, stretch / MAX_STRETCH, 0.0))
        if joint.is_warm and may_refine(solver, max(edge.a, edge.b)):
            island.demand = max(island.demand, joint.force.length() * flutter_demand(solver, joint))
        is_busy = not joint.is_warm or max((a.velocity - b.velocity).length() * h, stretch) > MAX_STRETCH
        busy_time = select(is_busy, SLACK_TIME, max(joint.busy_time - dt, 0.0))
        solver.impulses.joints[edge.item].busy_time = busy_time
        island.needs_all_substeps |= busy_time > 0
