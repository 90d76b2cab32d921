"""The kernels that read bodies as rigid bodies: their poses, velocities, momenta and energy, in float64."""

from math import inf
from typing import Annotated

import numpy as np

from jostle.math import Mat3, Point, Quat, Vec3, cross, dot
from jostle.native import Array, Double, Record, double, kernel, select
from jostle.native.runtime.calls import Result
from jostle.state.edit.arguments import accepts, is_given, number_of, quaternion_of, vector_of
from jostle.state.schema.body import BodyState
from jostle.state.storage.editor import OUT_OF_RANGE, Editor, Parameter, Selected

PreciseQuat = Annotated[Quat, np.float64]


class PoseMatrix(Record):
    """A 4 × 4 matrix that takes points from body axes to the world's."""

    rows: Annotated[Array[PreciseQuat], 4]

    def hold(self, position: Vec3, rotation: Quat) -> None:
        for i, (row, shift) in enumerate(zip(rotation.unit().axes().transposed(), position, strict=True)):
            self.rows[i] = Quat.of(row, shift)
        self.rows[3] = Quat(0.0, 0.0, 0.0, 1.0)


class BodyFrame(Record, padding=8):
    """A frame that is fixed on a body, such as a link's."""

    position: Point
    rotation: PreciseQuat

    def origin_on(self, body: BodyState) -> Vec3:
        return body.position + double(body.rotation).rotate(self.position)

    def rotation_on(self, body: BodyState) -> Quat:
        return double(body.rotation) * self.rotation


def arm_to(body: BodyState, point: Vec3) -> Vec3:
    """The vector r from the center of mass to a point."""
    return point - body.position - double(body.rotation).rotate(double(body.center_of_mass))


def _material_velocity(body: BodyState, point: Vec3) -> Vec3:
    """The velocity v + ω × r of a body's material at a point."""
    return double(body.velocity) + cross(double(body.angular_velocity), arm_to(body, point))


def _momentum(body: BodyState) -> Vec3:
    """The linear momentum m v. An infinite mass counts as none."""
    return double(body.velocity) * select(body.mass < inf, body.mass, 0.0)


def _angular_momentum(body: BodyState) -> Vec3:
    """The angular momentum R I Rᵀ ω. An infinite moment counts as none, as do the products with its axis."""
    inertia, rotation = body.inertia, double(body.rotation).unit()
    finite = [moment < inf for moment in (inertia.x.x, inertia.y.y, inertia.z.z)]
    columns = (
        Vec3(*(select(finite[i] & finite[j], entry, 0.0) for j, entry in enumerate(column)))
        for i, column in enumerate(inertia)
    )
    return rotation.rotate(Mat3(*columns).apply(rotation.inverse().rotate(double(body.angular_velocity))))


def _between_poses(body: BodyState, alpha: float) -> tuple[Vec3, Quat]:
    """The pose at a fraction `alpha` of the last step.

    The rotation is a normalized linear blend, and the center of mass moves in a straight line.
    """
    before, after, center = double(body.previous_rotation), double(body.rotation), double(body.center_of_mass)
    is_far = dot(before.vector, after.vector, before.w * after.w) < 0
    rest = 1 - alpha
    weight = select(is_far, -rest, rest)  # the short way around
    rotation = Quat(*(old * weight + new * alpha for old, new in zip(before, after, strict=True))).unit()
    start, end, now = (turn.unit().rotate(center) for turn in (before, after, rotation))
    position = body.previous_position * rest + body.position * alpha
    return position + (start * rest + end * alpha - now), rotation


@kernel
def read_origins(editor: Editor, selected: Selected, result: Result, frame: BodyFrame) -> None:
    """Give the origin of a frame on each body."""
    rows, origins = selected.rows, result.items(Point, selected.count)
    for i in range(len(rows)):
        origins[i] = frame.origin_on(editor.state.bodies[rows[i]])


@kernel
def read_rotations(editor: Editor, selected: Selected, result: Result, frame: BodyFrame) -> None:
    """Give the rotation of a frame on each body."""
    rows, rotations = selected.rows, result.items(PreciseQuat, selected.count)
    for i in range(len(rows)):
        rotations[i] = frame.rotation_on(editor.state.bodies[rows[i]])


@kernel
def read_matrices(editor: Editor, selected: Selected, result: Result, frame: BodyFrame) -> None:
    """Give the pose of a frame on each body, as a matrix."""
    rows, matrices = selected.rows, result.items(PoseMatrix, selected.count)
    for i in range(len(rows)):
        body = editor.state.bodies[rows[i]]
        matrices[i].hold(frame.origin_on(body), frame.rotation_on(body))


@kernel
def make_matrices(poses: Selected, result: Result, position: Parameter, rotation: Parameter) -> None:
    """Give the matrices of so many poses as `poses` counts."""
    for i in range(poses.count):
        result.items(PoseMatrix, poses.count)[i].hold(vector_of(position, i), quaternion_of(rotation, i))


@kernel
def read_velocities(
    editor: Editor, selected: Selected, result: Result, point: Parameter, frame: BodyFrame
) -> int:
    """Give the velocity of each body at a point of the world or, without one, at the origin of a frame."""
    rows, velocities = selected.rows, result.items(Point, selected.count)
    if not accepts(editor, point, len(rows)):
        return OUT_OF_RANGE
    for i in range(len(rows)):
        body = editor.state.bodies[rows[i]]
        velocities[i] = _material_velocity(
            body, vector_of(point, i) if is_given(point) else frame.origin_on(body)
        )
    return 0


@kernel
def read_momenta(editor: Editor, selected: Selected, result: Result) -> None:
    """Give each body's momentum, then its angular momentum, and then its energy (p · v + L · ω) / 2."""
    rows, numbers = selected.rows, result.items(Double, 7 * selected.count)
    for i in range(len(rows)):
        body = editor.state.bodies[rows[i]]
        linear, angular = _momentum(body), _angular_momentum(body)
        numbers[7 * i], numbers[7 * i + 1], numbers[7 * i + 2] = linear
        numbers[7 * i + 3], numbers[7 * i + 4], numbers[7 * i + 5] = angular
        numbers[7 * i + 6] = (dot(linear, body.velocity) + dot(angular, body.angular_velocity)) / 2


@kernel
def interpolate(
    editor: Editor, selected: Selected, positions: Result, rotations: Result, alpha: Parameter
) -> int:
    """Give each body's pose at a fraction of the last step."""
    rows = selected.rows
    if not accepts(editor, alpha, len(rows)):
        return OUT_OF_RANGE
    for i in range(len(rows)):
        position, rotation = _between_poses(editor.state.bodies[rows[i]], number_of(alpha, i))
        positions.items(Point, len(rows))[i], rotations.items(Quat, len(rows))[i] = position, rotation
    return 0
