"""A robot as plain values: its bodies in the file's frame with every joint at zero, and what joins them.

The readers of URDF and MJCF both give this description, and `world/robot_assembly.py` puts it into a world.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.formats.scene import BodySpec, JointSpec
from jostle.shapes import Shape
from jostle.shapes.algebra import compose, rotate
from jostle.shapes.moments import NO_MOMENTS, Moments
from jostle.state.storage.robots import Keyframe


class Frame(NamedTuple):
    """A rigid pose: a position in m, and a unit quaternion."""

    position: Floats
    rotation: Floats

    def then(self, local: Frame) -> Frame:
        """Return the frame that has the pose `local` in this one."""
        position = self.position + rotate(self.rotation, local.position)
        return Frame(position, compose(self.rotation, local.rotation))


IDENTITY_FRAME = Frame(np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0]))
UNLIMITED = -math.inf, math.inf


class Visual(NamedTuple):
    """Something to draw on a link: a `shape`, or else a mesh file, which has not been opened."""

    frame: Frame  # in the link's frame
    shape: Shape | None
    filename: str  # as the robot's file spells it
    path: Path | None  # None if the file was not found
    scale: Floats  # (3,), of the mesh
    color: Floats | None  # red, green, blue and opacity, from 0 to 1


class LinkSpec(NamedTuple):
    """Where a link of the file went. Links that are fixed to each other share a body."""

    body: int  # its place in `RobotSpec.bodies`
    frame: Frame  # in that body's frame
    visuals: list[Visual]
    parts: range = range(0)  # its own colliders, as `world.contacts` numbers the parts of that body
    moments: Moments = NO_MOMENTS  # its own, in its own frame; only MJCF gives them


class Mimic(NamedTuple):
    """This joint's position is ratio × the leader's + offset. The leader mimics no other."""

    leader: str
    ratio: float
    offset: float


class MovingJoint(NamedTuple):
    """A joint that moves. Its axes are those of the child body. Units are m and N, or rad and N m."""

    name: str
    kind: str  # "hinge", "slider", "ball" or "planar"
    child: int  # places in `RobotSpec.bodies`
    parent: int | None  # None for the world
    axis: Floats  # a unit vector in the child's frame; the normal of a planar joint
    limits: tuple[float, float] | None
    effort: float  # inf where the file gives none
    drag: float  # for each unit of speed
    friction: float
    mimic: Mimic | None
    max_velocity: float = math.inf
    is_listed: bool = True  # whether it is among `Robot.joints`, if it is no mimic
    anchor: Floats = IDENTITY_FRAME.position  # in the child's frame
    collide: bool = False
    spring: float = 0.0  # N m/rad with which a ball joint turns back to zero
    axis_fields: Mapping[str, float] = MappingProxyType({})  # further fields of `Axis`, for each free axis


class Tendon(NamedTuple):
    """A sum L of joints' positions, with limits, and the force gain × control + bias · (1, L, L′) on it."""

    terms: Sequence[tuple[int, float]]  # places in `RobotSpec.joints`, each with its coefficient
    actuator: int = -1  # its place in `RobotSpec.actuators`, unless it is passive
    gain: float = 0.0
    bias: Sequence[float] = (0.0, 0.0, 0.0)
    control_range: tuple[float, float] = UNLIMITED
    force_range: tuple[float, float] = UNLIMITED
    limits: tuple[float, float] = UNLIMITED


class GearSpec(NamedTuple):
    """A coupling of two joints that are both listed, by their places in `RobotSpec.joints`."""

    follower: int
    leader: int
    ratio: float
    offset: float


class RobotSpec(NamedTuple):
    """All that a robot's file says."""

    name: str
    bodies: list[BodySpec]  # the root first, and each after its parent
    joints: list[MovingJoint]  # in the file's order
    links: dict[str, LinkSpec]
    jointless: dict[str, str]  # the type of each of the file's joints that needs no joint: fixed or floating
    # With a start, the robot is put there. Without, each joint starts as near to zero as its limits allow.
    start: Keyframe | None = None  # in the file's frame, with a row of `angles` for each of `joints`
    keyframes: Mapping[str, Keyframe] = MappingProxyType({})
    loops: Sequence[JointSpec] = ()  # further joints, made at the start: they close loops, or forbid contact
    gears: Sequence[GearSpec] = ()
    tendons: Sequence[Tendon] = ()
    actuators: Sequence[str] = ()  # their names
