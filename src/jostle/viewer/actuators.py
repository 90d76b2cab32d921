"""Reads the ranges of a robot's actuators, and has its motors hold a pose that the user has given it."""

import math
from collections.abc import Iterator

import numpy as np

from jostle.state.schema.component import Column
from jostle.world import Joint, Joints, Robot, World


def _tendons(robot: Robot) -> Iterator[tuple[Column, list[int]]]:
    """Yield the terms of each actuator's tendon, with the ids of their joints."""
    joints = robot._store.joints
    terms = joints.tendons.view
    ids = joints.view["id"][terms["row"]]
    is_first = (terms["terms"] > 0) & (terms["actuator"] >= 0) & np.isin(ids, robot._record.joints)
    for first in np.flatnonzero(is_first):
        run = slice(first, first + terms["terms"][first])
        yield terms[run], ids[run].tolist()


def _is_servo(term: Column) -> bool:
    """Whether an actuator's control is a position, as it is if its force falls when its length grows."""
    return bool(term["gain"] and term["bias"][1] < 0)


def control_ranges(robot: Robot) -> dict[int, tuple[float, float]]:
    """Return each actuator's range, by its place in `control`. Without one it gets ±1, and a servo ±π."""
    ranges = {}
    for (first, *_), _ in _tendons(robot):
        reach = math.pi if _is_servo(first) else 1.0
        ranges[int(first["actuator"])] = finite_range(first["min_control"], first["max_control"], reach)
    return dict(sorted(ranges.items()))


def finite_range(low: float, high: float, reach: float) -> tuple[float, float]:
    """Replace the infinite ends of a range by ±`reach`, or by what leaves it that wide."""
    low = low if math.isfinite(low) else min(-reach, high - reach)
    return float(low), float(high if math.isfinite(high) else max(reach, low + reach))


def has_target(joint: Joint) -> bool:
    """Whether a joint has a motor that heads for a position."""
    return joint._stored("main_axis")[0] >= 0 and joint.motor is not None and not math.isnan(joint.target)


def hold_pose(world: World, posed: Joints | list[Joint]) -> None:
    """Aim the robots' motors and servos on some joints at where those stand, so that no step undoes that."""
    by_id = {joint.id: joint for joint in posed}
    for robot in world.robots:
        for id in by_id.keys() & set(robot._record.joints.tolist()):
            if has_target(by_id[id]):
                by_id[id].target = by_id[id].position
        control = robot.control.copy()
        for terms, ids in _tendons(robot):
            if _is_servo(first := terms[0]) and not by_id.keys().isdisjoint(ids):
                # The force at rest, gain × control + bias · (1, L), is to be zero.
                length = terms["coefficient"] @ [world.joint(id).position for id in ids]
                control[first["actuator"]] = -(first["bias"][0] + first["bias"][1] * length) / first["gain"]
        if not np.array_equal(control, robot.control):
            robot.control = control
