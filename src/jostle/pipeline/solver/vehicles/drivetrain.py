"""The engine, its automatic gearbox and the differential.

The differential turns at the mean of the driven wheels' spins, and shares its torque among them, both
weighted by `drives`. The engine is a motor on it, which heads for the top speed of the gear with a bounded
torque.
"""

from jostle.constants import DOWNSHIFT_SHARE, GRAVITY, UPSHIFT_SHARES
from jostle.native import clamp, copy_record, integer, kernel, reciprocal, select, sign, single, sqrt
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.vehicles.records import ActiveVehicle
from jostle.state.schema.vehicle import REVERSE, EngineMotion, VehicleState


@kernel
def _shift(vehicle: VehicleState, engine: EngineMotion, road_spin: float) -> None:
    """Choose the gear for the spin that the wheels would have if they did not slip."""
    if vehicle.throttle < 0 or (vehicle.throttle == 0 and engine.gear == REVERSE):
        engine.gear, engine.shift_timer = REVERSE, 0.0
        return
    gentle, full = UPSHIFT_SHARES
    top, gear = (gentle + (full - gentle) * vehicle.throttle) * vehicle.max_engine_speed, max(engine.gear, 1)
    while gear > 1 and road_spin * vehicle.gear_ratios[gear - 2] < DOWNSHIFT_SHARE * top:
        gear -= 1
    while gear < vehicle.gear_count and road_spin * vehicle.gear_ratios[gear - 1] > top:
        gear, engine.shift_timer = gear + 1, vehicle.shift_time
    engine.gear = gear


@kernel
def _curve_at(vehicle: VehicleState, speed: float) -> float:
    """The share of its torque that the engine has at a speed."""
    last = vehicle.curve_count - 1
    place = clamp(speed / vehicle.max_engine_speed, 0.0, 1.0) * single(last)
    index = clamp(integer(place), 0, last)
    low, high = vehicle.torque_curve[index], vehicle.torque_curve[min(index + 1, last)]
    return low + (high - low) * (place - single(index))


@kernel
def differential_spin(solver: Solver, active: ActiveVehicle) -> float:
    spin = 0.0
    for i in range(active.first, active.stop):
        spin += solver.vehicles.wheels[i].drive_share * solver.vehicles.wheels[i].motion.spin
    return spin


@kernel
def _turn_differential(solver: Solver, active: ActiveVehicle, impulse: float) -> None:
    """Share an angular impulse among the driven wheels."""
    for i in range(active.first, active.stop):
        own = solver.vehicles.wheels[i]
        own.motion.spin += impulse * own.drive_share * own.inverse_inertia


@kernel
def _stable_share(solver: Solver, active: ActiveVehicle) -> float:
    """The share of its torque that stability control leaves the engine.

    It fades as the driven wheels slide sideways, which gives their friction back to holding the course. At a
    crawl, a sideways speed is measured against √(g r) instead of the forward one.
    """
    state, sideways, forward = solver.state, 0.0, 0.0
    for i in range(active.first, active.stop):
        own = solver.vehicles.wheels[i]
        if own.ground.exists:
            crawl = sqrt(-GRAVITY[2] * state.wheels[i].radius)
            sideways += own.drive_share * own.across.speed
            forward += own.drive_share * max(abs(own.along.speed), crawl)
    drift = abs(sideways) * reciprocal(forward)
    return clamp(2 - 2 * drift / state.vehicles[active.index].max_drift, 0.0, 1.0)


@kernel
def prepare_drivetrain(solver: Solver, active: ActiveVehicle) -> None:
    """Choose the gear and the torque of this step, and warm start the wheels' spins."""
    vehicle, wheels = solver.state.vehicles[active.index], solver.state.wheels
    engine, h = active.engine, solver.softness.h
    total = road_spin = response = moved = 0.0
    for i in range(active.first, active.stop):
        total += wheels[i].drives
    for i in range(active.first, active.stop):
        own = solver.vehicles.wheels[i]
        own.drive_share = share = wheels[i].drives * reciprocal(total)
        road_spin += share * select(own.ground.exists, own.along.speed / wheels[i].radius, own.motion.spin)
        response += share * share * own.inverse_inertia
    copy_record(engine, vehicle.engine)
    engine.shift_timer = max(engine.shift_timer - solver.dynamics.dt, 0.0)
    _shift(vehicle, engine, road_spin)
    active.ratio = -vehicle.reverse_ratio if engine.gear == REVERSE else vehicle.gear_ratios[engine.gear - 1]
    torque = vehicle.engine_torque * _curve_at(vehicle, active.ratio * differential_spin(solver, active))
    torque *= _stable_share(solver, active)
    most = select(
        (engine.shift_timer == 0) & (total > 0), h * abs(vehicle.throttle * torque * active.ratio), 0.0
    )
    active.drive_response, active.max_drive_impulse = response, most
    active.drive_impulse = clamp(h * engine.axle_torque, -most, most)
    for i in range(active.first, active.stop):
        own = solver.vehicles.wheels[i]
        slip_limit = select(own.drive_share > 0, vehicle.limited_slip * most, 0.0)
        own.differential_impulse = clamp(h * own.motion.differential_torque, -slip_limit, slip_limit)
        impulse = h * wheels[i].torque + own.differential_impulse - wheels[i].radius * own.along.impulse
        own.previous_spin, own.brake_impulse = own.motion.spin, 0.0
        own.motion.spin += impulse * own.inverse_inertia
        moved += own.differential_impulse
    _turn_differential(solver, active, active.drive_impulse - moved)


@kernel
def solve_drivetrain(solver: Solver, active: ActiveVehicle) -> None:
    """Solve the engine, and then the clutches that hold each driven wheel to the differential."""
    vehicle, way = solver.state.vehicles[active.index], sign(active.ratio)
    lag = vehicle.max_engine_speed / active.ratio - differential_spin(solver, active)
    wanted = active.drive_impulse + lag * reciprocal(active.drive_response)
    impulse = way * clamp(way * wanted, 0.0, active.max_drive_impulse)
    _turn_differential(solver, active, impulse - active.drive_impulse)
    active.drive_impulse, limit = impulse, vehicle.limited_slip * active.max_drive_impulse
    for i in range(active.first, active.stop if limit > 0 else 0):
        own = solver.vehicles.wheels[i]
        if 0 < own.drive_share < 1:
            response = active.drive_response + (1 - 2 * own.drive_share) * own.inverse_inertia
            lag = differential_spin(solver, active) - own.motion.spin
            impulse = clamp(own.differential_impulse + lag * reciprocal(response), -limit, limit)
            change, own.differential_impulse = impulse - own.differential_impulse, impulse
            own.motion.spin += change * own.inverse_inertia
            _turn_differential(solver, active, -change)
