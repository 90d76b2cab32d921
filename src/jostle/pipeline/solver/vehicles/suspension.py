"""The suspension: a spring, a damper and an anti-roll bar, with a bump stop at the top of the travel."""

import math

from jostle.constants import LEAST_SPRUNG_SHARE
from jostle.native import clamp, kernel, maximum, minimum, reciprocal, select, single
from jostle.pipeline.solver.records import RELAX, Solver
from jostle.pipeline.solver.softness import soft_decrease
from jostle.pipeline.solver.vehicles.records import ActiveVehicle, WheelConstraint, WheelRow
from jostle.pipeline.solver.vehicles.rows import set_impulse, speed_of, travel_of
from jostle.state.schema.vehicle import WheelState


def _spring_of(wheel: WheelState, mass: float, count: int) -> tuple[float, float]:
    """The stiffness m ω² and the damping 2 ζ m ω, where m is the mass that the wheel carries."""
    sprung = mass * maximum(wheel.share, LEAST_SPRUNG_SHARE / single(count))
    frequency = 2 * math.pi * wheel.frequency
    return sprung * frequency * frequency, 2 * wheel.damping_ratio * sprung * frequency


@kernel
def prepare_springs(solver: Solver, active: ActiveVehicle) -> None:
    """Size the springs for the present mass and gravity, so that the chassis rests at its ride height."""
    state, h = solver.state, solver.softness.h
    body, count = state.bodies[state.vehicles[active.index].row], active.stop - active.first
    mass, gravity = single(body.mass), (state.worlds[body.world].gravity * body.gravity_scale).length()
    for i in range(active.first, active.stop):
        wheel, own = state.wheels[i], solver.vehicles.wheels[i]
        partner = state.wheels[i + wheel.partner]
        stiffness, damping = _spring_of(wheel, mass, count)
        bar = (wheel.anti_roll * stiffness + partner.anti_roll * _spring_of(partner, mass, count)[0]) / 2
        own.preload, own.stiffness = wheel.share * mass * gravity, stiffness
        own.bar_stiffness = select(wheel.partner != 0, bar, 0.0)
        own.gain = h * (damping + h * (stiffness + own.bar_stiffness))


@kernel
def measure_struts(solver: Solver, active: ActiveVehicle) -> None:
    """Find how far each suspension is compressed at this moment, and how far each wall is."""
    for i in range(active.first, active.stop):
        own, lowest = solver.vehicles.wheels[i], -solver.state.wheels[i].travel
        own.motion.compression = lowest
        if own.ground.exists:
            compression = own.first_compression - travel_of(solver, active.slot, own.ground, own.strut)
            if own.floor.exists:
                lowest = max(
                    own.firm.depth - travel_of(solver, active.slot, own.floor, own.floor_row), lowest
                )
            own.motion.compression, own.clearance = max(compression, lowest), compression - lowest
        if own.wall.exists:
            own.wall_gap = travel_of(solver, active.slot, own.wall, own.wall_row) - own.obstacle.depth


@kernel
def load_spring(solver: Solver, index: int) -> None:
    """Find the impulse of a spring and its bar in this substep, and how much the damper may add to that.

    Like a real one, the damper yields at speed: it never gives more than the spring does. So it pushes no
    harder on a bump than it can hold back behind it, and a rough road does not pump the chassis up.
    """
    wheel, own, h = solver.state.wheels[index], solver.vehicles.wheels[index], solver.softness.h
    partner = solver.vehicles.wheels[index + wheel.partner]
    compression = min(own.motion.compression, wheel.travel)
    twist = compression - min(partner.motion.compression, solver.state.wheels[index + wheel.partner].travel)
    force = own.preload + own.stiffness * compression + own.bar_stiffness * twist
    own.rest_impulse = h * force
    own.max_impulse = select(compression > -wheel.travel, 2 * h * maximum(force, 0.0), 0.0)


def _stop_impulse(solver: Solver, gap: float, speed: float, response: float, impulse: float) -> float:
    """The impulse of a hard stop, which is solved as a point of a contact is."""
    softness, is_soft = solver.softness, (gap < 0) & (solver.phase != RELAX)
    push = maximum(gap * softness.bias_rate, -softness.max_push_speed)
    bias = select(is_soft, push, maximum(gap, 0.0) * softness.inverse_h)
    rigid = (speed + bias) * reciprocal(response)
    return maximum(impulse - soft_decrease(rigid, impulse, select(is_soft, softness.mass_scale, 1.0)), 0.0)


def _spring_impulse(own: WheelConstraint, row: WheelRow, speed: float, borne: float) -> float:
    """The impulse of the spring and its damper on a row of that speed, less what another has `borne`."""
    impulse = (own.rest_impulse - borne - own.gain * speed) / (1 + own.gain * row.response)
    return maximum(minimum(impulse, own.max_impulse - borne), 0.0)


@kernel
def _share_with_floor(solver: Solver, chassis: int, own: WheelConstraint, speed: float) -> None:
    """Let the floor take the load that would push a loose body away faster than the wheel can follow.

    Without this, all the energy of the spring would go into any can that the wheel brushes.
    """
    row, floor_speed = own.floor_row, speed_of(solver, chassis, own.floor, own.floor_row)
    most = (floor_speed + own.clearance * solver.softness.inverse_h - speed) * reciprocal(own.strut.response)
    impulse = 0.0
    if own.spring_impulse > most:
        own.spring_impulse = max(most, 0.0)
        impulse = _spring_impulse(own, row, floor_speed - row.response * row.impulse, own.spring_impulse)
    set_impulse(solver, chassis, own.floor, row, impulse)


@kernel
def solve_strut(solver: Solver, chassis: int, wheel: WheelState, own: WheelConstraint) -> None:
    """Solve the spring and the damper by implicit Euler, and then the bump stop."""
    row, speed = own.strut, speed_of(solver, chassis, own.ground, own.strut)
    speed -= row.response * own.spring_impulse
    own.spring_impulse = _spring_impulse(own, row, speed, 0.0)
    if own.floor.exists:
        _share_with_floor(solver, chassis, own, speed)
    speed += row.response * own.spring_impulse
    gap = wheel.travel - own.motion.compression
    if own.bump_impulse > 0 or gap + speed * solver.softness.h < 0:
        own.bump_impulse = _stop_impulse(solver, gap, speed, row.response, own.bump_impulse)
    set_impulse(solver, chassis, own.ground, row, own.spring_impulse + own.bump_impulse)


@kernel
def solve_wall(solver: Solver, chassis: int, own: WheelConstraint) -> None:
    """Keep a wheel out of a wall."""
    row, speed = own.wall_row, speed_of(solver, chassis, own.wall, own.wall_row)
    set_impulse(
        solver, chassis, own.wall, row, _stop_impulse(solver, own.wall_gap, speed, row.response, row.impulse)
    )


def normal_impulse(own: WheelConstraint) -> float:
    """The impulse along the normal of the ground.

    Where that normal leans, as on the edge of a curb, the tire's friction bears a part of the strut's load.
    """
    alone = own.strut.impulse * own.secant
    borne = own.along.lean * own.along.impulse + own.across.lean * own.across.impulse
    return clamp(alone - borne, 0.0, 2 * alone)
