"""Measures and applies the rows of a wheel, each of which acts between the chassis and one other body."""

from jostle.math import Vec3, cross, dot
from jostle.native import kernel
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.vehicles.records import WheelContact, WheelRow


@kernel
def set_row(solver: Solver, chassis: int, contact: WheelContact, row: WheelRow, direction: Vec3) -> None:
    """Give a row its Jacobian and its response. Slot 0 has no mobility, so it adds nothing."""
    body, ground = solver.dynamics.bodies[chassis], solver.dynamics.bodies[contact.slot]
    angular = body.inverse_inertia_root.project(cross(contact.arm, direction))
    other = ground.inverse_inertia_root.project(cross(contact.ground_arm, direction))
    row.direction, row.angular, row.ground_angular = direction, angular, other
    linear = dot(direction, direction * (body.inverse_mass + ground.inverse_mass))
    row.response = dot(other, other, dot(angular, angular, linear))


@kernel
def speed_of(solver: Solver, chassis: int, contact: WheelContact, row: WheelRow) -> float:
    """The speed of the chassis along a row, relative to the other body."""
    body = solver.dynamics.solver_bodies[chassis]
    speed = dot(row.direction, body.velocity, row.speed) + dot(row.angular, body.angular_velocity)
    if contact.slot:
        ground = solver.dynamics.solver_bodies[contact.slot]
        speed -= dot(row.direction, ground.velocity) + dot(row.ground_angular, ground.angular_velocity)
    return speed


@kernel
def travel_of(solver: Solver, chassis: int, contact: WheelContact, row: WheelRow) -> float:
    """How far the chassis has moved along a row since the step began."""
    body = solver.dynamics.solver_bodies[chassis]
    travel = dot(row.direction, body.delta_position, row.speed * solver.time) + dot(
        row.angular, body.delta_rotation
    )
    if contact.slot:
        ground = solver.dynamics.solver_bodies[contact.slot]
        travel -= dot(row.direction, ground.delta_position) + dot(row.ground_angular, ground.delta_rotation)
    return travel


@kernel
def push_centers(solver: Solver, chassis: int, contact: WheelContact, impulse: Vec3) -> None:
    """Apply an impulse to the chassis' center of mass, and its opposite to that of the other body."""
    bodies, solver_bodies = solver.dynamics.bodies, solver.dynamics.solver_bodies
    body = solver_bodies[chassis]
    body.velocity = body.velocity.plus(bodies[chassis].inverse_mass, impulse)
    if contact.slot:
        ground = solver_bodies[contact.slot]
        ground.velocity = ground.velocity.plus(bodies[contact.slot].inverse_mass, -impulse)


@kernel
def set_impulse(solver: Solver, chassis: int, contact: WheelContact, row: WheelRow, impulse: float) -> None:
    """Give a row a new impulse, and apply the change."""
    change, row.impulse = impulse - row.impulse, impulse
    body = solver.dynamics.solver_bodies[chassis]
    body.angular_velocity = body.angular_velocity.plus(row.angular, change)
    if contact.slot:
        ground = solver.dynamics.solver_bodies[contact.slot]
        ground.angular_velocity = ground.angular_velocity.plus(row.ground_angular, -change)
    push_centers(solver, chassis, contact, row.direction * change)
