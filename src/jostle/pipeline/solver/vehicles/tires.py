"""The tire and the brake of one wheel, which are solved together.

The tire's force is load × stiffness × slip ÷ speed, within an ellipse of friction. That is a damper which
gets rigid as the wheel stops, so a parked car does not creep. A wheel is far lighter than what it carries, so
a brake that was iterated apart from its tire would give way.
"""

from jostle.constants import ELLIPSE_ITERATIONS, IDLE_LOAD_SHARE
from jostle.math import dot
from jostle.native import clamp, kernel, reciprocal, select, sign, sqrt
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.vehicles.records import TireRow, WheelConstraint
from jostle.pipeline.solver.vehicles.rows import push_centers, set_impulse, speed_of
from jostle.pipeline.solver.vehicles.suspension import normal_impulse
from jostle.state.schema.vehicle import WheelState


def _aim_row(row: TireRow, own: WheelConstraint, time: float) -> None:
    row.direction = row.middle.plus(row.turn_rate, time)
    row.speed = dot(row.direction, own.velocity.plus(own.drift, time), row.spin_speed)


@kernel
def aim_tire(solver: Solver, chassis: int, own: WheelConstraint) -> None:
    """Turn a tire's rows, and the impulses that they have, to where the chassis heads in this substep."""
    along, across = own.along, own.across
    time = solver.time + (solver.softness.h - solver.dynamics.dt) / 2
    before = (along.direction * along.impulse).plus(across.direction, across.impulse)
    _aim_row(along, own, time)
    _aim_row(across, own, time)
    after = (along.direction * along.impulse).plus(across.direction, across.impulse)
    push_centers(solver, chassis, own.ground, after - before)


@kernel
def _within_circle(u: float, v: float, a: float, b: float) -> tuple[float, float, bool]:
    """Minimize a x² / 2 + u x + b y² / 2 + v y over the unit disk, and say whether that is on the rim.

    There x = −u / (a + ν) and y = −v / (b + ν), and Newton's method finds the multiplier ν. So sliding
    friction opposes the slip. It would not if the free answer were only scaled down, since a and b differ
    widely.
    """
    x, y = -u * reciprocal(a), -v * reciprocal(b)
    if x * x + y * y <= 1:
        return x, y, False
    multiplier = max(abs(u) - a, abs(v) - b, 0.0)
    for _ in range(ELLIPSE_ITERATIONS):
        p, q = reciprocal(a + multiplier), reciprocal(b + multiplier)
        x, y = -u * p, -v * q
        squared = x * x + y * y
        multiplier += (sqrt(squared) - 1) * squared * reciprocal(x * x * p + y * y * q)
    scale = reciprocal(sqrt(x * x + y * y))
    return x * scale, y * scale, True


def _brake_limit(solver: Solver, wheel: WheelState, own: WheelConstraint, load: float) -> float:
    """The most angular impulse that the brake and rolling resistance give.

    The bearing drags even in the air.
    """
    h = solver.softness.h
    return h * wheel.brake + wheel.rolling_resistance * wheel.radius * (
        load + IDLE_LOAD_SHARE * h * own.preload
    )


@kernel
def solve_free_wheel(solver: Solver, wheel: WheelState, own: WheelConstraint) -> None:
    """Solve the brake of a wheel that touches nothing."""
    limit = _brake_limit(solver, wheel, own, 0.0)
    momentum = own.motion.spin * wheel.inertia - own.brake_impulse
    own.brake_impulse = clamp(-momentum, -limit, limit)
    own.motion.spin = (momentum + own.brake_impulse) * own.inverse_inertia


@kernel
def solve_tire(solver: Solver, chassis: int, wheel: WheelState, own: WheelConstraint) -> None:
    """Solve a tire with its brake.

    The wheel rolls forward, is locked, or rolls back. It is first taken to go on as it is, and where the
    answer contradicts that, the next case is tried.
    """
    along, across, radius, load = own.along, own.across, wheel.radius, normal_impulse(own)
    grip = select(own.motion.is_sliding, own.sliding, own.sticking)
    limit, road_speed = _brake_limit(solver, wheel, own, load), speed_of(solver, chassis, own.ground, along)
    give = abs(road_speed) / wheel.slip_stiffness  # m/s of slip for a force as great as the load

    # The speeds and the momentum without what the tire and the brake have applied so far.
    forward = road_speed - along.response * along.impulse
    sideways = speed_of(solver, chassis, own.ground, across) - across.response * across.impulse
    momentum = own.motion.spin * wheel.inertia + radius * along.impulse - own.brake_impulse

    b = (across.response * load + give) * grip.y * grip.y
    rolls = select(own.motion.spin == 0, 0.0, sign(own.motion.spin))
    traction = side = brake = rest = 0.0
    for _ in range(3):
        mobility = select(rolls == 0, 0.0, radius * own.inverse_inertia)
        slip = forward - mobility * (momentum - rolls * limit)
        a = ((along.response + mobility * radius) * load + give) * grip.x * grip.x
        x, y, is_sliding = _within_circle(slip * grip.x, sideways * grip.y, a, b)
        traction, side, own.motion.is_sliding = x * grip.x * load, y * grip.y * load, is_sliding
        unbraked = momentum - radius * traction
        brake = clamp(-unbraked, -limit, limit)
        rest = unbraked + brake
        found = select(rest == 0, 0.0, sign(rest))
        if found == rolls:
            break
        rolls = select(rolls == 0, found, 0.0)
    own.brake_impulse, own.motion.spin = brake, rest * own.inverse_inertia
    set_impulse(solver, chassis, own.ground, along, traction)
    set_impulse(solver, chassis, own.ground, across, side)
