"""A robot as plain values: its bodies in the root's frame with every joint at zero, and what joins them.

A pickled `Robot` or `Link` names these classes.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.formats.scene import BodySpec
from jostle.shapes import Shape
from jostle.shapes.algebra import compose, rotate


class Frame(NamedTuple):
    """A rigid pose: a position in m, and a unit quaternion."""

    position: Floats
    rotation: Floats

    def then(self, local: Frame) -> Frame:
        """Return the frame that has the pose `local` in this one."""
        position = self.position + rotate(self.rotation, local.position)
        return Frame(position, compose(self.rotation, local.rotation))


IDENTITY_FRAME = Frame(np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0]))


class Visual(NamedTuple):
    """Something to draw on a link: a `shape`, or else a mesh file, which has not been opened."""

    frame: Frame  # in the link's frame
    shape: Shape | None
    filename: str  # as the URDF spells it
    path: Path | None  # None if the file was not found
    scale: Floats  # (3,), of the mesh
    color: Floats | None  # red, green, blue and opacity, from 0 to 1


class LinkSpec(NamedTuple):
    """Where a link of the file went. Links with fixed joints between them share a body."""

    body: int  # its place in `RobotSpec.bodies`
    frame: Frame  # in that body's frame
    visuals: list[Visual]
    parts: range = range(0)  # its own colliders, as `world.contacts` numbers the parts of that body


class Mimic(NamedTuple):
    """This joint's position is ratio × the leader's + offset. The leader mimics no other."""

    leader: str
    ratio: float
    offset: float


class MovingJoint(NamedTuple):
    """A joint that moves. Its frame is that of the child body. Units are m and N, or rad and N m."""

    name: str
    kind: str  # "hinge", "slider", "ball" or "planar"
    child: int  # places in `RobotSpec.bodies`
    parent: int
    axis: Floats  # a unit vector in the child's frame; the normal of a planar joint
    limits: tuple[float, float] | None
    effort: float  # inf where the file gives none
    drag: float  # for each unit of speed
    friction: float
    mimic: Mimic | None
    max_velocity: float = math.inf


class RobotSpec(NamedTuple):
    """All that a URDF file says."""

    name: str
    bodies: list[BodySpec]  # the root first, and each after its parent
    joints: list[MovingJoint]  # in the file's order
    links: dict[str, LinkSpec]
    jointless: dict[str, str]  # the type of each of the file's joints that needs no joint: fixed or floating
