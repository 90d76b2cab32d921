"""Converts the anchors and axes of new joints from the world's coordinates to those of their bodies."""

from functools import cached_property

import numpy as np

from jostle.checks import Floats, Ints
from jostle.math import Quat, Vec3
from jostle.shapes.algebra import quaternion, stacked, vector
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.component import Column
from jostle.state.storage.entities import Entities

_OF_THE_WORLD = {"rotation": np.array([0.0, 0.0, 0.0, 1.0])}  # all else is zero


class JointBodies:
    """The poses of one body for each of some joints.

    A row of −1 is the world, which rests at the origin.
    """

    def __init__(self, bodies: Entities, rows: Ints) -> None:
        self._view, self._rows, self._world = bodies.view, rows, rows < 0
        self._any_world = np.count_nonzero(self._world)
        self.position, rotation = self._vector("position"), self._column("rotation")
        self._turned = np.count_nonzero(rotation != _OF_THE_WORLD["rotation"])  # most are not, when joined
        self.rotation = quaternion(rotation).unit() if self._turned else quaternion(rotation)

    def _column(self, name: str) -> Column:
        column: Column = self._view[name][self._rows]
        if self._any_world:
            column[self._world] = _OF_THE_WORLD.get(name, 0)
        return column

    def _vector(self, name: str) -> Vec3:
        return vector(self._column(name))

    @property
    def dynamic(self) -> Column:
        return np.asarray((self._view["motion"][self._rows] == DYNAMIC) & ~self._world)

    @cached_property
    def center(self) -> Vec3:
        """The center of mass, in world coordinates."""
        return self.to_world(self._vector("center_of_mass"))

    def to_world(self, point: Vec3) -> Vec3:
        return self.position + self.rotation.rotate(point)

    def to_body(self, point: Vec3, rotation: Quat) -> tuple[Floats, Floats]:
        """Express a point and a rotation of the world in the body's frame."""
        point -= self.position
        if self._turned:
            back = self.rotation.inverse()
            point, rotation = back.rotate(point), back * rotation
        return stacked(point) + 0.0, stacked(rotation) + 0.0  # no −0, so that both ways give the same bits
