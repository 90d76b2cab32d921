"""Builds a wheel's rows from its hits, as they lie halfway through the step, and warm starts them."""

from jostle.collision.collider import Collider, LeafMaterial, combined
from jostle.constants import MIN_ROAD_COSINE
from jostle.math import Mat3, Quat, Vec3, cross, dot
from jostle.native import copy_record, kernel, maximum, select, single
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.vehicles.casting import road_hit
from jostle.pipeline.solver.vehicles.records import (
    ActiveVehicle,
    TireRow,
    WheelConstraint,
    WheelContact,
    WheelHit,
    WheelRow,
)
from jostle.pipeline.solver.vehicles.rows import set_impulse, set_row
from jostle.pipeline.solver.vehicles.tires import aim_tire
from jostle.pipeline.solver.vehicles.wheel_shape import shoulder_of
from jostle.state.schema.vehicle import WheelState


def _arm_to_tread(wheel: WheelState, hub: Vec3, axle: Vec3, normal: Vec3) -> Vec3:
    """The point of the tire that faces a surface, halfway across the tread."""
    shoulder = shoulder_of(wheel)
    return hub.plus(normal.across(axle).unit(), shoulder - wheel.radius).plus(normal, -shoulder)


def _between_centers(solver: Solver, chassis: Collider, ground: Collider) -> Vec3:
    """From the ground's center of mass to that of the chassis, halfway through the step."""
    bodies = solver.dynamics.bodies
    offset = single(chassis.position - ground.position) + chassis.center - ground.center
    return offset.plus(bodies[chassis.slot].velocity - bodies[ground.slot].velocity, solver.dynamics.dt / 2)


@kernel
def _set_contact(solver: Solver, wheel: WheelState, contact: WheelContact, hit: WheelHit, arm: Vec3) -> None:
    chassis, ground = solver.collision.colliders[wheel.row], solver.collision.colliders[hit.row]
    contact.slot = select(ground.dynamic, ground.slot, 0)
    contact.arm, contact.ground_arm = arm, arm + _between_centers(solver, chassis, ground)


@kernel
def _coasting_speed(solver: Solver, chassis: int, contact: WheelContact, row: WheelRow) -> float:
    """The speed along a row that the chassis and a dynamic body began the step with."""
    body, other = solver.dynamics.bodies[chassis], solver.dynamics.bodies[contact.slot]
    swing = cross(body.angular_velocity, contact.arm) - cross(other.angular_velocity, contact.ground_arm)
    return dot(row.direction, body.velocity - other.velocity + swing)


@kernel
def _compressions(wheel: WheelState, own: WheelConstraint) -> tuple[float, float]:
    """The compression at the start and at the end of the step.

    Where a cast missed, it is beyond the travel.
    """
    if own.start.row < 0:
        return min(own.end.depth - own.end.rise, -wheel.travel), own.end.depth
    if own.end.row < 0:
        return own.start.depth, min(own.start.depth + own.start.rise, -wheel.travel)
    return own.start.depth, own.end.depth


@kernel
def _set_tire_row(
    solver: Solver,
    chassis: int,
    own: WheelConstraint,
    row: TireRow,
    tangent: Vec3,
    up: Vec3,
    normal: Vec3,
    spin: Vec3,
) -> None:
    """Build a row along a tangent of the ground. `spin` is that of the chassis relative to the ground.

    The wheel slides on its strut as the chassis nears the ground, and the row counts that motion too.
    """
    row.lean = dot(tangent, up) * own.secant
    row.middle = direction = tangent.plus(normal, -row.lean)
    set_row(solver, chassis, own.ground, row, direction)
    row.turn_rate = cross(up, direction) * dot(up, solver.dynamics.bodies[chassis].angular_velocity)
    row.spin_speed = dot(spin, cross(own.ground.arm, direction))


@kernel
def _prepare_ground(
    solver: Solver, wheel: WheelState, own: WheelConstraint, center: Vec3, up: Vec3, axle: Vec3
) -> None:
    """Build the rows of the strut and of the tire. The wheel's center at rest is from the center of mass."""
    hit, dt, bodies = road_hit(own), solver.dynamics.dt, solver.dynamics.bodies
    chassis, ground = solver.collision.colliders[wheel.row], solver.collision.colliders[hit.row]
    body, other, slot = bodies[chassis.slot], bodies[ground.slot], chassis.slot
    normal = select(own.start.row == own.end.row, own.start.normal + own.end.normal, hit.normal).unit()
    normal = normal.plus(cross(other.turn_rate, normal), dt / 2).unit()
    first, last = _compressions(wheel, own)
    hub = center.plus(up, min(max((first + last) / 2, -wheel.travel), wheel.travel))
    _set_contact(solver, wheel, own.ground, hit, _arm_to_tread(wheel, hub, axle, normal))

    own.first_compression, own.secant = first, 1 / max(dot(normal, up), MIN_ROAD_COSINE)
    set_row(solver, slot, own.ground, own.strut, normal * own.secant)
    own.strut.speed = (first - last) / dt
    if own.ground.slot:  # A loose body would take any speed that the straight road made up for a blow.
        own.strut.speed = max(own.strut.speed, min(_coasting_speed(solver, slot, own.ground, own.strut), 0.0))

    heading, spin = cross(axle, normal).unit(), body.angular_velocity - other.angular_velocity
    _set_tire_row(solver, slot, own, own.along, heading, up, normal, spin)
    _set_tire_row(solver, slot, own, own.across, cross(normal, heading), up, normal, spin)
    relative = body.velocity - other.velocity
    swirl = cross(other.angular_velocity, own.ground.ground_arm - own.ground.arm)
    own.velocity = relative - swirl - ground.surface_velocity.across(normal)
    own.drift = cross(relative, other.angular_velocity)

    mode = maximum(LeafMaterial.of(chassis).friction_combine, hit.combine)
    own.sticking = _grip(wheel, hit.static_friction, mode)
    own.sliding = _grip(wheel, hit.friction, mode)
    ids = solver.collision.identities
    own.motion.ground_offset = ids[hit.row].id - ids[wheel.row].id


@kernel
def _prepare_floor(
    solver: Solver, wheel: WheelState, own: WheelConstraint, center: Vec3, up: Vec3, axle: Vec3
) -> None:
    """Build the row of the strut on the firm ground."""
    hit, slot = own.firm, solver.collision.colliders[wheel.row].slot
    arm = _arm_to_tread(wheel, center.plus(up, hit.depth), axle, hit.normal)
    _set_contact(solver, wheel, own.floor, hit, arm)
    set_row(
        solver, slot, own.floor, own.floor_row, hit.normal * (1 / max(dot(hit.normal, up), MIN_ROAD_COSINE))
    )
    own.floor.exists, own.floor_row.speed = True, -hit.rise / solver.dynamics.dt


@kernel
def _warm_start_ground(solver: Solver, chassis: int, own: WheelConstraint) -> None:
    """Apply the last step's forces. That is not for a loose body that is new, which may be far too light."""
    motion, h = own.motion, solver.softness.h
    own.spring_impulse, own.bump_impulse = h * motion.spring_force, h * motion.bump_force
    set_impulse(solver, chassis, own.ground, own.strut, own.spring_impulse + own.bump_impulse)
    set_impulse(solver, chassis, own.ground, own.along, h * motion.force_along)
    set_impulse(solver, chassis, own.ground, own.across, h * motion.force_across)


def _grip(wheel: WheelState, friction: float, mode: int) -> Vec3:
    return Vec3(combined(wheel.friction, friction, mode), combined(wheel.side_friction, friction, mode), 0.0)


def _axes_halfway(solver: Solver, chassis: Collider) -> Mat3:
    turn = Quat.from_turn(solver.dynamics.bodies[chassis.slot].turn_rate * (solver.dynamics.dt / 2))
    return turn.axes().times(chassis.axes)


@kernel
def prepare_wheels(solver: Solver, active: ActiveVehicle) -> None:
    """Build the rows of a vehicle's wheels, and apply the forces that they had in the last step."""
    vehicle, slot, h = solver.state.vehicles[active.index], active.slot, solver.softness.h
    axes = _axes_halfway(solver, solver.collision.colliders[vehicle.row])
    up, center_of_mass = axes.apply(vehicle.up), solver.state.bodies[vehicle.row].center_of_mass
    for i in range(active.first, active.stop):
        wheel, own = solver.state.wheels[i], solver.vehicles.wheels[i]
        motion, center, axle = own.motion, axes.apply(wheel.position - center_of_mass), axes.apply(own.axle)
        copy_record(motion, wheel.motion)
        own.ground.exists, own.wall.exists = road_hit(own).row >= 0, own.obstacle.row >= 0
        own.strut.impulse = own.along.impulse = own.across.impulse = own.wall_row.impulse = 0.0
        own.spring_impulse = own.bump_impulse = own.floor_row.impulse = 0.0
        own.floor.exists = False
        own.inverse_inertia = 1 / wheel.inertia
        if own.ground.exists:
            _prepare_ground(solver, wheel, own, center, up, axle)
            aim_tire(solver, slot, own)
            if own.ground.slot == 0 or motion.ground_offset == wheel.motion.ground_offset:
                _warm_start_ground(solver, slot, own)
        if own.ground.exists and own.ground.slot and own.firm.row >= 0:
            _prepare_floor(solver, wheel, own, center, up, axle)
        if own.wall.exists:
            hit = own.obstacle
            arm = _arm_to_tread(wheel, center.plus(up, wheel.travel), axle, hit.normal)
            _set_contact(solver, wheel, own.wall, hit, arm)
            set_row(solver, slot, own.wall, own.wall_row, hit.normal)
            own.wall_row.speed = -hit.rise / solver.dynamics.dt
            if own.wall.slot:
                own.wall_row.speed = _coasting_speed(solver, slot, own.wall, own.wall_row)
            else:
                set_impulse(solver, slot, own.wall, own.wall_row, h * motion.wall_force)
