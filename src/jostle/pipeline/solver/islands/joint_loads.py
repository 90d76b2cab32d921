"""Reads what the estimates of load need from each joint, in one parallel pass.

The estimates themselves follow the graph on one thread, where each look at the wide joint table would miss
the cache.
"""

from jostle.collision.collider import slot_of
from jostle.constants import LIST_GRAIN, MAX_STRETCH, SLACK_TIME
from jostle.geometry.joint_axes import is_linear
from jostle.native import LANES, kernel, parallel, prefetch, reciprocal, select
from jostle.pipeline.data.bodies import StepBody
from jostle.pipeline.solver.islands.demands import (
    extent_of,
    flutter_demand,
    inverse_mass_of,
    may_refine,
)
from jostle.pipeline.solver.islands.motor_loads import bears_moments, motor_force
from jostle.pipeline.solver.islands.records import JointLoad
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.tables import substeps_of


@kernel
def _pressing_force(solver: Solver, item: int, a: StepBody, b: StepBody, slot: int) -> float:
    """The force with which a joint's effort and motors may press one of its bodies on something."""
    joint = solver.state.joints[item]
    if not joint.driven or slot <= 0:
        return 0.0
    arm = extent_of(solver, slot).outer_radius
    stiffness = reciprocal(inverse_mass_of(solver, slot) * solver.compliance)
    effort = abs(solver.impulses.joints[item].efforts[max(joint.main_axis, 0)]) * select(
        is_linear(joint.main_axis), 1.0, reciprocal(arm)
    )
    return effort + motor_force(solver, joint, a, b, arm, stiffness)


@kernel
def _read_tension(solver: Solver, item: int, a: StepBody, b: StepBody, load: JointLoad) -> None:
    """The force that a joint carried over tells its load whatever the cause, as in a sling.

    A joint that is new or fast may be about to meet any load, so it gets all the substeps that the settings
    name. It keeps them for a while, because a length of substep that changes with each swing drains the
    swing.
    """
    joint, dt = solver.state.joints[item], solver.dynamics.dt
    force = joint.force.length()
    stretch = force * (a.inverse_mass + b.inverse_mass).largest() * solver.compliance
    load.demand = select(joint.is_warm, max(stretch / MAX_STRETCH, force * load.flutter), 0.0)
    travel = (a.velocity - b.velocity).length() * (dt / substeps_of(solver.state.settings))
    is_busy = not joint.is_warm or max(travel, stretch) > MAX_STRETCH
    busy_time = select(is_busy, SLACK_TIME, max(joint.busy_time - dt, 0.0))
    solver.impulses.joints[item].busy_time, load.is_busy = busy_time, busy_time > 0


@kernel
def _read_joints(solver: Solver, start: int, stop: int) -> None:
    bodies = solver.dynamics.bodies
    for i in range(start, stop):
        prefetch(solver.state.joints[solver.edges[min(i + LANES, stop - 1)].item], lines=2)
        edge, load = solver.edges[i], solver.joint_loads[i]
        joint = solver.state.joints[edge.item]
        a = bodies[slot_of(edge.a)]
        b = bodies[slot_of(edge.b)]
        load.flutter = load.force_a = load.force_b = 0.0
        if may_refine(solver, max(edge.a, edge.b)):
            a_is_lighter = edge.a > 0 and a.inverse_mass.largest() >= b.inverse_mass.largest()
            lighter = edge.a if a_is_lighter or edge.b <= 0 else edge.b
            radius = extent_of(solver, lighter).outer_radius
            inertia = radius * radius / 3 * reciprocal(inverse_mass_of(solver, lighter))  # that of a rod
            load.bears_moments = bears_moments(joint, inertia, solver.compliance)
            load.flutter = flutter_demand(solver, joint)
            load.force_a = _pressing_force(solver, edge.item, a, b, edge.a)
            load.force_b = _pressing_force(solver, edge.item, a, b, edge.b)
        if solver.state.settings.warm_start:
            _read_tension(solver, edge.item, a, b, load)


def read_joint_loads(solver: Solver) -> None:
    """Fill in `solver.joint_loads`, once the islands are known."""
    parallel(solver.thread_pool, _read_joints, solver, solver.joint_count, LIST_GRAIN)
