"""Checks the vehicles and wheels of a state that comes from outside."""

import numpy as np

from jostle import constants as limits
from jostle.checks import require
from jostle.state.schema.component import Column
from jostle.state.schema.vehicle import REVERSE, VEHICLE_COMPONENTS, WHEEL_COMPONENTS

# As in `COLUMN_RANGES`. Stored numbers are float32, so the limits are rounded as those were.
VEHICLE_RANGES: dict[str, tuple[float, float] | None] = {
    f"{table}.{name}": (float(np.float32(item.rule.limits[0])), float(np.float32(item.rule.limits[1])))
    for table, components in (("vehicles", VEHICLE_COMPONENTS), ("wheels", WHEEL_COMPONENTS))
    for name, item in components.items()
    if item.rule.limits
}
VEHICLE_RANGES |= {
    "vehicles.wheel_count": (1, limits.MAX_WHEELS),
    "vehicles.throttle": (-1, 1),
    "vehicles.gear_count": (1, limits.MAX_GEARS),
    "vehicles.gear_ratios": (0, limits.MAX_COEFFICIENT),
    "vehicles.curve_count": (1, limits.MAX_CURVE_POINTS),
    "vehicles.torque_curve": (0, 1),
    "vehicles.engine.gear": (REVERSE, limits.MAX_GEARS),
    "vehicles.engine.shift_timer": (0, limits.MAX_COEFFICIENT),
    "wheels.position": (-limits.MAX_SIZE, limits.MAX_SIZE),
    "wheels.share": (0, 1),
    "wheels.partner": (-limits.MAX_WHEELS, limits.MAX_WHEELS),
    "wheels.motion.ground_offset": (-(2**62), 2**62),
    "wheels.motion.spin": (-limits.MAX_SPEED, limits.MAX_SPEED),
}


def check_vehicles(tables: dict[str, Column]) -> None:
    """Check that each vehicle has its own chassis and its run of wheels, a frame and a gear that exists."""
    vehicles, wheels = tables["vehicles"], tables["wheels"]
    rows, counts, gears = vehicles["row"], vehicles["wheel_count"], vehicles["engine"]["gear"]
    require("vehicles.row", rows, np.diff(rows, prepend=-1) > 0, "above the one before")
    if counts.sum() != len(wheels) or not np.array_equal(wheels["row"], rows.repeat(counts)):
        raise ValueError("wheels.row must list the row of each vehicle as often as its wheel_count says")
    others = np.arange(len(wheels)) + wheels["partner"]
    is_own = (
        (others >= 0) & (others < len(wheels)) & (wheels["row"].take(others, mode="clip") == wheels["row"])
    )
    require("wheels.partner", wheels["partner"], is_own, "the way to a wheel of the same vehicle")
    require(
        "vehicles.engine.gear", gears, (gears != 0) & (gears <= vehicles["gear_count"]), "one of its gears"
    )
    is_unused = np.arange(limits.MAX_GEARS) >= vehicles["gear_count"][:, None]
    ratios = vehicles["gear_ratios"]
    require("vehicles.gear_ratios", ratios, is_unused | (ratios > 0), "positive")
    forward, up = vehicles["forward"], vehicles["up"]
    errors = np.abs(
        [(up * up).sum(axis=1) - 1, (forward * forward).sum(axis=1) - 1, (forward * up).sum(axis=1)]
    )
    rule = "a unit vector at right angles to a unit up"
    require("vehicles.forward", forward, errors.max(axis=0) < limits.SAVED_UNIT_TOLERANCE, rule, (3,))
