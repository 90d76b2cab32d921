"""What a world remembers of a robot beyond its bodies and joints: its names, its links and its keyframes.

None of it ever changes, so snapshots and the worlds of a batch share it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.state.storage.entities import Entities


class LinkPlace(NamedTuple):
    """A frame on one of a robot's bodies."""

    body: int  # its place in `RobotRecord.bodies`
    position: Floats  # in that body's frame
    rotation: Floats
    parts: range  # its own colliders, as `world.contacts` numbers the parts of that body


class Keyframe(NamedTuple):
    """A state to which a robot can be reset. The first four have a row a body, and are its components."""

    position: Floats
    rotation: Floats
    velocity: Floats
    angular_velocity: Floats
    angles: Floats  # a row a joint: rx, ry and rz with their whole turns, which the poses do not tell
    control: Floats


@dataclass(frozen=True, eq=False)
class RobotRecord:
    """One robot. Its ids are those in the world that it was added to, which is the first world of a batch."""

    name: str
    bodies: Ints  # ids
    joints: Ints  # ids, ascending, of all the joints in its tree
    listed: Ints  # the ids in `Robot.joints`
    joint_names: Mapping[str, int]  # to ids
    jointless: Mapping[str, str]  # the type of each of the file's joints that needs none in the world
    links: Mapping[str, LinkPlace]
    actuators: tuple[str, ...]  # their names
    start: Keyframe
    keyframes: Mapping[str, Keyframe]
    visuals: Mapping[int, Any] = field(default_factory=dict)  # like `World._visuals`, and saved with those

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"visuals": {}}


def remaining_robots(
    robots: tuple[RobotRecord, ...], bodies: Entities, rows: Ints
) -> tuple[RobotRecord, ...]:
    """Leave out the robots that have lost their last body, now that those in `rows` are dead."""
    removed = set(bodies.view["id"][rows].tolist())
    return tuple(
        robot
        for robot in robots
        if removed.isdisjoint(robot.bodies.tolist()) or np.any(bodies.find(robot.bodies) >= 0)
    )
