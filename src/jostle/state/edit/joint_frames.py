"""Measures joints between steps: where their two frames are, and how fast they move.

It runs the solver's formulas from `geometry/joint_axes.py` on NumPy arrays, so both agree on the coordinates.
"""

from functools import cached_property

import numpy as np

from jostle.checks import Floats, Ints
from jostle.geometry.joint_axes import AXES, coordinate, is_linear
from jostle.math import IDENTITY, ZERO, Quat, Vec3, cross, dot
from jostle.shapes.algebra import quaternion, stacked, vector
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.component import Column
from jostle.state.storage.entities import Entities

_OF_THE_WORLD = {"rotation": np.array([0.0, 0.0, 0.0, 1.0])}  # all else is zero


class JointBodies:
    """The poses and velocities of one body for each of some joints.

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

    @cached_property
    def angular_velocity(self) -> Vec3:
        return self._vector("angular_velocity")

    def to_world(self, point: Vec3) -> Vec3:
        return self.position + self.rotation.rotate(point)

    def to_body(self, point: Vec3, rotation: Quat) -> tuple[Floats, Floats]:
        """Express a point and a rotation of the world in the body's frame."""
        point -= self.position
        if self._turned:
            back = self.rotation.inverse()
            point, rotation = back.rotate(point), back * rotation
        return stacked(point) + 0.0, stacked(rotation) + 0.0  # no −0, so that both ways give the same bits

    def velocity_at(self, point: Vec3) -> Vec3:
        return self._vector("velocity") + cross(self.angular_velocity, point - self.center)


class JointFrames:
    """The two frames of some joints, from which it measures frame a relative to frame b."""

    def __init__(self, bodies: Entities, joints: Column) -> None:
        self._joints, self.a, self.b = (
            joints,
            JointBodies(bodies, joints["a"]),
            JointBodies(bodies, joints["b"]),
        )
        self.frame_b = (self.b.rotation * quaternion(joints["frame_b"])).unit()

    @cached_property
    def anchor_a(self) -> Vec3:
        return self.a.to_world(vector(self._joints["anchor_a"]))

    @cached_property
    def anchor_b(self) -> Vec3:
        return self.b.to_world(vector(self._joints["anchor_b"]))

    def coordinate(self, axis: int) -> tuple[Floats, Vec3]:
        """Return one of the eight coordinates of every joint, and its gradient in world axes."""
        joints, back = self._joints, self.frame_b.inverse()
        if is_linear(axis):
            offset, rotation = back.rotate(self.anchor_a - self.anchor_b), IDENTITY
        else:
            offset, rotation = ZERO, back * (self.a.rotation * quaternion(joints["frame_a"]))
        known = (vector(joints[name]) for name in ("angles", "distance_axes", "swing_axes"))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # in values that are not selected
            value, gradient = coordinate(axis, offset, rotation, *known)
        return np.reshape(value, -1), self.frame_b.rotate(gradient)

    def main(self) -> tuple[Floats, Floats]:
        """Return the coordinate along each joint's main axis, and its gradient."""
        axes = self._joints["main_axis"]
        values, gradients = np.zeros(len(axes)), np.zeros((len(axes), 3))
        for axis in set(axes.tolist()):
            value, gradient = self.coordinate(axis)
            np.copyto(values, value, where=axes == axis)
            np.copyto(gradients, stacked(gradient), where=(axes == axis)[:, None])
        return values, gradients

    @property
    def linear(self) -> Column:
        """Whether the main axis is a length, and not an angle."""
        return np.array([is_linear(axis) for axis in range(AXES)])[self._joints["main_axis"]]  # type: ignore[no-any-return]

    def main_rate(self) -> Floats:
        """Return how fast each main coordinate changes: its gradient times the bodies' relative velocity."""
        gradient = vector(self.main()[1])
        slip = self.a.velocity_at(self.anchor_a) - self.b.velocity_at(self.anchor_a)
        return np.where(
            self.linear, dot(gradient, slip), dot(gradient, self.a.angular_velocity - self.b.angular_velocity)
        )
