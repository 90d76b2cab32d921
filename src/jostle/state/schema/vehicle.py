"""Declares the tables of the vehicles and of their wheels.

Both are sorted by the row of the chassis, so a vehicle's wheels are one run, which binary search finds.
"""

import math
from typing import Annotated, Any

from jostle import constants as limits
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.math import Mat3, Vec3, cross, sin_cos
from jostle.native import Array, Long, Record, kernel, maximum, sqrt
from jostle.state.schema.component import component, declared
from jostle.state.schema.rules import between, bounded

REVERSE = -1  # the gear
_SIZE_RULE = between(limits.MIN_SIZE, limits.MAX_SIZE)
_RATIO_RULE = between(1 / limits.MAX_COEFFICIENT, limits.MAX_COEFFICIENT)
_FACTOR_RULE = between(0, limits.MAX_COEFFICIENT)
_TORQUE_RULE = between(0, limits.MAX_WHEEL_TORQUE)


class EngineMotion(Record):
    """What a step writes of a vehicle."""

    gear: int  # from 1, or `REVERSE`
    speed: float  # rad/s
    shift_timer: float  # s until the next gear has engaged
    axle_torque: float  # N m on all the driven wheels together, which warm starts the next step


class VehicleState(Record):
    """One row of the vehicle table. A default of None is worked out when the vehicle is added."""

    row: int  # of the chassis
    wheel_count: int
    forward: Vec3  # in chassis axes
    up: Vec3
    throttle: float
    engine: EngineMotion
    engine_torque: float = component(None, _TORQUE_RULE, "The most that the engine gives, in N m.")
    max_engine_speed: float = component(
        limits.ENGINE_SPEED, _RATIO_RULE, "The speed beyond which the engine gives nothing, in rad/s."
    )
    reverse_ratio: float = component(None, _RATIO_RULE, "The engine's turns for one of a wheel, in reverse.")
    shift_time: float = component(
        limits.SHIFT_TIME, _FACTOR_RULE, "How long the engine gives nothing when it shifts up, in s."
    )
    limited_slip: float = component(
        limits.LIMITED_SLIP,
        between(0, 1),
        "The share of the engine's torque that the differential may move to a slower wheel. 0 is open.",
    )
    max_drift: float = component(
        limits.MAX_SLIP_ANGLE,
        between(1 / limits.MAX_COEFFICIENT, math.inf),
        "The driven wheels' sideways ÷ forward speed at which the engine is cut. `inf` allows drifting.",
    )
    gear_count: int
    gear_ratios: Annotated[Array[float], limits.MAX_GEARS]  # descending; those that are not used are 0
    curve_count: int
    torque_curve: Annotated[Array[float], limits.MAX_CURVE_POINTS]  # at even steps from 0 to the top speed


class WheelMotion(Record):
    """What a step writes of a wheel."""

    ground_offset: Long  # the id of what it stands on less that of its chassis, or 0. A batch keeps that.
    spin: float  # rad/s; positive when it rolls forward
    angle: float  # rad by which it has rolled, within ±π
    compression: float  # m by which it is above its `position`
    load: float  # N along the normal of the ground
    slip: float  # m/s at which the tire slides over the ground
    on_ground: bool
    is_sliding: bool  # Its friction is at the limit.

    # The forces of the last substep, which warm start the next step. They are in N, and the last in N m.
    spring_force: float
    bump_force: float
    wall_force: float
    force_along: float
    force_across: float
    differential_torque: float


class WheelState(Record):
    """One row of the wheel table. A default of None is worked out when the vehicle is added."""

    motion: WheelMotion
    row: int  # of the chassis
    position: Vec3  # of its center at rest, in chassis axes
    share: float  # of the chassis' weight, which it carries at rest
    partner: int  # how many rows on the other end of its anti-roll bar is; 0 if it has none
    # For a steering angle δ it turns by the angle whose tangent is steers × tan δ / (1 − ackermann × tan δ).
    steers: float
    ackermann: float

    radius: float = component(None, _SIZE_RULE, "In m.")
    width: float = component(None, _SIZE_RULE, "In m.")
    drives: float = component(0, _FACTOR_RULE, "Its share of the engine's torque, relative to the others'.")
    friction: float = component(1, _FACTOR_RULE, "The tire's coefficient along its heading.")
    side_friction: float = component(None, _FACTOR_RULE, "The tire's coefficient across its heading.")
    slip_stiffness: float = component(
        None, _RATIO_RULE, "The tire's force ÷ its load, for each unit of slip ratio or radian of slip angle."
    )
    rolling_resistance: float = component(
        limits.ROLLING_RESISTANCE, _FACTOR_RULE, "The force against rolling ÷ the load."
    )
    inertia: float = component(
        None, between(limits.MIN_INERTIA, limits.MAX_WHEEL_TORQUE), "About its axle, in kg m²."
    )
    travel: float = component(None, _SIZE_RULE, "How far it can rise or drop from its position, in m.")
    frequency: float = component(None, _RATIO_RULE, "At which the chassis bounces on its spring, in Hz.")
    damping_ratio: float = component(limits.SUSPENSION_DAMPING, _FACTOR_RULE, "Of that bouncing.")
    anti_roll: float = component(
        limits.ANTI_ROLL, _FACTOR_RULE, "The stiffness of its anti-roll bar ÷ that of its spring."
    )
    brake_torque: float = component(None, _TORQUE_RULE, "What `drive(brake=1)` gives it, in N m.")

    torque: float = component(
        0, bounded(limits.MAX_WHEEL_TORQUE), "N m that turn it forward, besides what the engine gives."
    )
    brake: float = component(0, _TORQUE_RULE, "N m that resist its turning. `drive` assigns it too.")
    steer: float = component(
        0, bounded(limits.MAX_WHEEL_STEER), "Radians to the left. `drive` assigns it too, if it steers."
    )

    def axle(self, vehicle: VehicleState) -> Vec3:
        """The axis about which it rolls forward, in chassis axes. It points to the left."""
        sine, cosine = sin_cos(self.steer)
        return (cross(vehicle.up, vehicle.forward) * cosine).plus(vehicle.forward, -sine)

    def bounds(self, center: Vec3, up: Vec3, axle: Vec3) -> Bounds:
        """The box around it over its whole travel, given its place at rest in any frame."""
        rim = Vec3(*(sqrt(maximum(1 - part * part, 0.0)) for part in axle)) * self.radius
        half = rim.plus(abs(axle), self.width / 2).plus(abs(up), self.travel)
        return Bounds.around(center, half.padded(limits.WALL_MARGIN * self.radius))


VEHICLE_COMPONENTS, WHEEL_COMPONENTS = declared(VehicleState), declared(WheelState)


@kernel
def first_at(records: Array[Any], row: int) -> int:
    """Find the index of the first vehicle or wheel whose chassis is not before a row."""
    low, high = 0, len(records)
    while low < high:
        middle = (low + high) // 2
        if records[middle].row < row:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def vehicle_at(vehicles: Array[VehicleState], row: int) -> int:
    """Find the vehicle whose chassis is in a row, or give −1."""
    index = first_at(vehicles, row)
    return index if index < len(vehicles) and vehicles[index].row == row else -1


@kernel
def wheel_bounds(vehicles: Array[VehicleState], wheels: Array[WheelState], row: int, axes: Mat3) -> Bounds:
    """The box around all that a body's wheels can reach, from its origin. It is empty if it has none."""
    index, bounds = vehicle_at(vehicles, row), NOWHERE
    if index >= 0:
        vehicle, first = vehicles[index], first_at(wheels, row)
        for i in range(first, first + vehicle.wheel_count):
            wheel = wheels[i]
            center, axle = axes.apply(wheel.position), axes.apply(wheel.axle(vehicle))
            bounds = bounds.joined(wheel.bounds(center, axes.apply(vehicle.up), axle))
    return bounds
