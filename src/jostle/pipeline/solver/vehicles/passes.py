"""Takes the vehicles through the phases of a step. Those of one island are solved in turn, on one thread."""

import math

from jostle.constants import MAX_SPEED
from jostle.math import ZERO, Vec3, cross
from jostle.native import clamp, copy_record, floor, kernel, parallel, select, sqrt
from jostle.pipeline.solver.records import PREPARE, SOLVE, STORE, Solver
from jostle.pipeline.solver.vehicles.drivetrain import differential_spin, prepare_drivetrain, solve_drivetrain
from jostle.pipeline.solver.vehicles.preparing import prepare_wheels
from jostle.pipeline.solver.vehicles.records import ActiveVehicle, WheelContact
from jostle.pipeline.solver.vehicles.rows import speed_of
from jostle.pipeline.solver.vehicles.suspension import (
    load_spring,
    measure_struts,
    normal_impulse,
    prepare_springs,
    solve_strut,
    solve_wall,
)
from jostle.pipeline.solver.vehicles.tires import aim_tire, solve_free_wheel, solve_tire


@kernel
def _load_springs(solver: Solver, active: ActiveVehicle) -> None:
    measure_struts(solver, active)
    for i in range(active.first, active.stop):
        load_spring(solver, i)


@kernel
def _begin_substep(solver: Solver, active: ActiveVehicle) -> None:
    """Begin any substep but the first. Like a body, each wheel repeats its last change of speed."""
    _load_springs(solver, active)
    for i in range(active.first, active.stop):
        own = solver.vehicles.wheels[i]
        spin = own.motion.spin
        own.motion.angle += spin * solver.softness.h
        own.motion.spin, own.previous_spin = spin + (spin - own.previous_spin), spin
        if own.ground.exists:
            aim_tire(solver, active.slot, own)


@kernel
def _iterate(solver: Solver, active: ActiveVehicle) -> None:
    """Solve each row of a vehicle once. The struts come before the tires, whose friction they bound."""
    wheels, constraints = solver.state.wheels, solver.vehicles.wheels
    if active.max_drive_impulse > 0:
        solve_drivetrain(solver, active)
    for i in range(active.first, active.stop):
        if constraints[i].ground.exists:
            solve_strut(solver, active.slot, wheels[i], constraints[i])
    for i in range(active.first, active.stop):
        if constraints[i].ground.exists:
            solve_tire(solver, active.slot, wheels[i], constraints[i])
        else:
            solve_free_wheel(solver, wheels[i], constraints[i])
        if constraints[i].wall.exists:
            solve_wall(solver, active.slot, constraints[i])


@kernel
def _finish(solver: Solver, active: ActiveVehicle) -> None:
    """Work out what the step is to write. Adding zero turns −0 into 0."""
    rate = solver.softness.inverse_h
    measure_struts(solver, active)
    for i in range(active.first, active.stop):
        wheel, own = solver.state.wheels[i], solver.vehicles.wheels[i]
        motion = own.motion
        motion.spin = clamp(motion.spin, -MAX_SPEED, MAX_SPEED) + 0
        angle = motion.angle + motion.spin * solver.softness.h
        motion.angle = angle - 2 * math.pi * floor(angle / (2 * math.pi) + 0.5)
        motion.on_ground = motion.compression > -wheel.travel
        motion.compression = min(motion.compression, wheel.travel) + 0
        if motion.on_ground:
            forward = speed_of(solver, active.slot, own.ground, own.along) - wheel.radius * motion.spin
            sideways = speed_of(solver, active.slot, own.ground, own.across)
            motion.load = (normal_impulse(own) + own.floor_row.impulse) * rate
            motion.slip = sqrt(forward * forward + sideways * sideways)
        else:
            motion.load, motion.slip, motion.ground_offset, motion.is_sliding = 0.0, 0.0, 0, False
        motion.spring_force, motion.bump_force = own.spring_impulse * rate, own.bump_impulse * rate
        motion.force_along, motion.force_across = own.along.impulse * rate + 0, own.across.impulse * rate + 0
        motion.wall_force = own.wall_row.impulse * rate
        motion.differential_torque = own.differential_impulse * rate + 0
    active.engine.speed = max(active.ratio * differential_spin(solver, active), 0.0) + 0
    active.engine.axle_torque = active.drive_impulse * rate + 0


@kernel
def _add_to_link(solver: Solver, slot: int, arm: Vec3, impulse: Vec3, is_clearing: bool) -> None:
    total = solver.vehicles.on_links[slot]
    if total.is_used:
        total.linear = select(is_clearing, ZERO, total.linear + impulse)
        total.angular = select(is_clearing, ZERO, total.angular + cross(arm, impulse))


@kernel
def _add_to_links(
    solver: Solver, chassis: int, contact: WheelContact, impulse: Vec3, is_clearing: bool
) -> None:
    if contact.exists:
        _add_to_link(solver, chassis, contact.arm, impulse, is_clearing)
        _add_to_link(solver, contact.slot, contact.ground_arm, -impulse, is_clearing)


@kernel
def _sum_link_impulses(solver: Solver, first: int, is_clearing: bool) -> None:
    """For a list of vehicles, clear or add up the impulses of their wheels on links.

    A link's solver body only stands in for it. Its cluster takes these sums, and then corrects that solver
    body.
    """
    while first >= 0:
        active = solver.vehicles.active[first]
        for i in range(active.first, active.stop if active.has_links else 0):
            own = solver.vehicles.wheels[i]
            tire = (own.along.direction * own.along.impulse).plus(own.across.direction, own.across.impulse)
            on_ground = tire.plus(own.strut.direction, own.strut.impulse)
            _add_to_links(solver, active.slot, own.ground, on_ground, is_clearing)
            _add_to_links(
                solver, active.slot, own.floor, own.floor_row.direction * own.floor_row.impulse, is_clearing
            )
            _add_to_links(
                solver, active.slot, own.wall, own.wall_row.direction * own.wall_row.impulse, is_clearing
            )
        first = active.next


@kernel
def _run_partitions(solver: Solver, start: int, stop: int) -> None:
    """Run `solver.phase` on the vehicles of some partitions."""
    vehicles = solver.vehicles
    for partition in range(start, stop):
        index = vehicles.first_in[partition]
        while index >= 0:
            active = vehicles.active[index]
            if solver.phase == PREPARE:
                prepare_wheels(solver, active)
                prepare_springs(solver, active)
                prepare_drivetrain(solver, active)
                _load_springs(solver, active)
            elif solver.phase == STORE:
                _finish(solver, active)
            else:
                if solver.phase == SOLVE and solver.starts_substep > 0:
                    _begin_substep(solver, active)
                _iterate(solver, active)
            index = active.next
        if len(vehicles.on_links):
            _sum_link_impulses(solver, vehicles.first_in[partition], True)
            _sum_link_impulses(solver, vehicles.first_in[partition], False)


@kernel
def solve_vehicles(solver: Solver, phase: int) -> None:
    """Run a phase on the vehicles of the partitions in hand."""
    solver.phase, own = phase, solver.own_partitions
    parallel(solver.thread_pool, _run_partitions, solver, own.count, 1, own.first)


@kernel
def store_vehicles(solver: Solver) -> int:
    """Write the motion of the engines and the wheels to the state, once the step is sure to be taken."""
    state = solver.state
    for index in range(len(solver.vehicles.active)):
        active = solver.vehicles.active[index]
        vehicle = state.vehicles[active.index]
        if not state.worlds[state.bodies[vehicle.row].world].failed:
            copy_record(vehicle.engine, active.engine)
            for i in range(active.first, active.stop):
                copy_record(state.wheels[i].motion, solver.vehicles.wheels[i].motion)
    return 0
