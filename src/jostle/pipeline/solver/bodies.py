"""What a substep does to each body: forces, the warm start, and semi-implicit Euler integration."""

from jostle.native import fma, kernel, overlay, select
from jostle.pipeline.data.bodies import SolverBodyLanes
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.lane_assignment import clear_solver_body
from jostle.pipeline.solver.schedule.loops import for_all_bodies, visit_bodies


def _apply_force(solver: Solver, slot: int) -> None:
    """Clear a solver body, and give it one substep's worth of its accelerations."""
    clear_solver_body(solver, slot)
    body = solver.dynamics.solver_bodies[slot]
    start = solver.dynamics.bodies[slot]
    h = solver.softness.h
    gyroscopic_share = select(start.solves_gyroscopic, 1 / solver.softness.substeps, 0.0)
    body.velocity = start.acceleration * h
    body.angular_velocity = (start.angular_acceleration * h).plus(start.gyroscopic, gyroscopic_share)


def _shift_out_of_crowd(solver: Solver, slot: int) -> None:
    """Start a body at the shift that `contacts/crowds.py` has chosen for it."""
    solver.dynamics.solver_bodies[slot].delta_position = solver.crowd[slot].delta_position


def _warm_start(solver: Solver, slot: int) -> None:
    """Add to a body's velocities what they gained in the last substep."""
    body = overlay(SolverBodyLanes, solver.dynamics.solver_bodies, slot, 8)
    previous = overlay(SolverBodyLanes, solver.dynamics.previous_velocities, slot, 8)
    velocities = body.velocities
    body.velocities = velocities + (velocities - previous.velocities)
    previous.velocities = velocities


def _integrate_position(solver: Solver, slot: int) -> None:
    body = overlay(SolverBodyLanes, solver.dynamics.solver_bodies, slot, 8)
    body.deltas = fma(body.velocities, solver.softness.h, body.deltas)


@kernel
def _apply_forces(solver: Solver, start: int, stop: int) -> None:
    visit_bodies(_apply_force, solver, start, stop)
    if solver.has_overlaps:
        visit_bodies(_shift_out_of_crowd, solver, start, stop)


@kernel
def _warm_start_all(solver: Solver, start: int, stop: int) -> None:
    visit_bodies(_warm_start, solver, start, stop)


@kernel
def _integrate_positions(solver: Solver, start: int, stop: int) -> None:
    visit_bodies(_integrate_position, solver, start, stop)


def apply_forces(solver: Solver) -> None:
    """Give each body the change of velocity that gravity and other forces cause in the first substep."""
    for_all_bodies(_apply_forces, solver)


def warm_start(solver: Solver) -> None:
    """Apply the last substep's forces and impulses again.

    Their sum is the body's change of velocity in that substep. So each body repeats that change, and no pass
    over the constraints is needed.
    """
    for_all_bodies(_warm_start_all, solver)


def integrate_positions(solver: Solver) -> None:
    """Move each body for one substep at its new velocity."""
    for_all_bodies(_integrate_positions, solver)
