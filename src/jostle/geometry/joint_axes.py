"""Computes a joint's eight coordinates from the pose of frame a relative to frame b.

Each function returns a coordinate and its gradient, which gives its row of the Jacobian. The gradient is the
direction in frame b whose dot product with the relative velocity of a's anchor, or with the relative angular
velocity, is the coordinate's rate. Angles come from the swing-twist decomposition of a quaternion.
"""

import math

from jostle.constants import JOINT_AXIS_EPSILON, TWIST_EPSILON
from jostle.math import UNIT_AXES, Quat, Vec3, atan2, cross, dot, sin_cos
from jostle.native import floor, fma, reciprocal, select, sqrt, where_needed

X, Y, Z, RX, RY, RZ, DISTANCE, SWING = range(8)
AXES = 8


def is_linear(axis: int) -> bool:
    return (axis < RX) | (axis == DISTANCE)


def distance(offset: Vec3, axes: Vec3) -> tuple[float, Vec3]:
    """Returns the distance from b's anchor, counting only the axes that are 1 in `axes`."""
    along = offset * axes
    length = along.length()
    return length, select(length > JOINT_AXIS_EPSILON, along * reciprocal(length), axes.unit())


def part_rate(rotation: Quat, direction: Vec3) -> Vec3:
    """Returns the gradient of 2 q · direction, for the vector part of q. It follows from q′ = ω q / 2."""
    return cross(rotation.vector, direction).plus(direction, rotation.w)


def twist(rotation: Quat, index: int, near: float) -> tuple[float, Vec3]:
    """Returns the angle about x, y or z, with the whole turns that bring it nearest to `near`."""
    part, w = rotation.vector[index], rotation.w
    angle = 2 * atan2(part, w)
    angle += math.tau * floor((near - angle) * (1 / math.tau) + 0.5)
    gradient = (part_rate(rotation, UNIT_AXES[index]) * w).plus(rotation.vector, part)
    return angle, gradient * (1 / (w * w + part * part + TWIST_EPSILON))


def swing(rotation: Quat, axes: Vec3) -> tuple[float, Vec3]:
    """Returns the angle between the two frames' remaining axis, or with all three `axes` the whole angle."""
    across = rotation.vector * axes
    rest = rotation.vector - across
    sine, cosine = across.length(), sqrt(dot(rest, rest, rotation.w * rotation.w))
    direction = select(sine > JOINT_AXIS_EPSILON, across * reciprocal(sine), axes.unit())
    return 2 * atan2(sine, cosine), part_rate(rotation, direction) * (1 / (cosine + JOINT_AXIS_EPSILON))


def coordinate(
    axis: int, offset: Vec3, rotation: Quat, angles: Vec3, distance_axes: Vec3, swing_axes: Vec3
) -> tuple[float, Vec3]:
    """Returns any of the eight coordinates. `angles` are the last ones known, which count the turns."""
    if axis < RX:
        return offset[axis], UNIT_AXES[axis]
    if axis < DISTANCE:
        return twist(rotation, axis - RX, angles[axis - RX])
    return distance(offset, distance_axes) if axis == DISTANCE else swing(rotation, swing_axes)


def lock_error(rotation: Quat, index: int, held: float) -> tuple[float, Vec3]:
    """Returns the error of a turn about x, y or z that is locked at the angle `held`.

    An angle has no gradient once another has reached half a turn. This is 2 sin(error / 2), which still has.
    """
    sine, cosine = where_needed(held != 0, lambda: sin_cos(held * 0.5), (held * 0, held * 0 + 1))
    unit = UNIT_AXES[index]
    error = 2 * fma(dot(rotation.vector, unit), cosine, -rotation.w * sine)
    return error, (part_rate(rotation, unit) * cosine).plus(rotation.vector, sine)


def aimed_at(
    error: Vec3, index: int, limited: tuple[float, Vec3], is_limited: bool
) -> tuple[float, Vec3, float]:
    """Returns the value, the gradient and the target of one turn of a ball joint whose motor has an error.

    The error is a rotation vector, which is defined at any rotation, as the three angles are not. Only a turn
    that `is_limited` must keep its angle and gradient. Its target is then where the motor's error along it
    would vanish.
    """
    value, gradient = select(is_limited, limited, (error[index], UNIT_AXES[index]))
    return value, gradient, value - dot(gradient, error)
