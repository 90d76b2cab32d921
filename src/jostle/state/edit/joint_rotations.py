"""The kernels that read how joints are turned, and that aim their motors at whole rotations.

A joint's rotation is that of a relative to b, in b's axes, and from the pose in which the joint was made.
"""

from typing import Annotated

import numpy as np

from jostle.constants import JOINT_AXIS_EPSILON
from jostle.geometry.joint_axes import DISTANCE, RX, RZ, SWING, twist
from jostle.math import UNIT_AXES, ZERO, Quat, sin_cos
from jostle.native import double, kernel, sign
from jostle.native.runtime.calls import Result
from jostle.state.edit.arguments import accepts, rotation_of
from jostle.state.joint_pose import pose_of, unit_rotation
from jostle.state.schema.joint import BALL_KIND, NO_MOTOR, POSITION_MOTOR, SPEED_MOTOR, JointState
from jostle.state.storage.editor import (
    LACKS_MOTOR,
    OUT_OF_RANGE,
    Editor,
    Parameter,
    Selected,
    begin_joint_edit,
    finish_waking,
)

DOUBLE_QUAT = Annotated[Quat, np.float64]


def _seen_from(frame: Quat, rotation: Quat) -> Quat:
    """The same rotation in other axes, with a scalar part that is not negative."""
    return Quat.of(frame.rotate(rotation.vector) * sign(rotation.w), abs(rotation.w))


@kernel
def _target_of(joint: JointState) -> Quat:
    """The rotation in frame b at which each turn that has a motor is at its target.

    The angle about an axis is 2 atan(part / w). So part / w = tan(target / 2), and all is multiplied by the
    cosines.
    """
    if joint.kind == BALL_KIND:
        return double(joint.ball_target)
    vector, w = double(ZERO), double(1.0)
    for axis in range(RX, DISTANCE):
        if joint.axes[axis].motor > SPEED_MOTOR:
            sine, cosine = sin_cos(double(joint.axes[axis].target) * 0.5)
            vector, w = (vector * cosine).plus(UNIT_AXES[axis - RX], sine * w), w * cosine
    return Quat.of(vector, w).unit()


@kernel
def read_joint_rotations(editor: Editor, selected: Selected, result: Result, wanted: Parameter) -> None:
    """Give each joint's rotation or, if what is `wanted` has an offset, the one that its motors head for."""
    rotations, bodies = result.items(DOUBLE_QUAT, selected.count), editor.state.bodies
    for i in range(selected.count):
        joint = editor.state.joints[selected.rows[i]]
        rotation = (
            _target_of(joint) if wanted.offset else pose_of(bodies, joint, bodies[joint.a].position).rotation
        )
        rotations[i] = _seen_from(unit_rotation(joint.frame_b), rotation)


@kernel
def _lacks_motor(joint: JointState) -> bool:
    """Whether a joint can turn, and has no motor on any turn."""
    turns = driven = False
    for axis in range(RX, DISTANCE):
        turns, driven = turns or not joint.locked >> axis & 1, driven or joint.axes[axis].motor != NO_MOTOR
    return turns and not driven


@kernel
def _within_cone_and_twist(joint: JointState, rotation: Quat) -> Quat:
    """The rotation of a ball joint with its twist and its swing each cut back to the limit.

    A motor that pressed on a limit would slide around it, since its force is bounded on each axis alone.
    """
    angle, limits = twist(rotation, RZ - RX, double(0.0))[0], joint.axes[RZ]
    swing = (rotation * Quat.from_turn(UNIT_AXES[2] * -angle)).turn()
    swing *= min(joint.axes[SWING].high / max(swing.length(), JOINT_AXIS_EPSILON), 1.0)
    return Quat.from_turn(swing) * Quat.from_turn(UNIT_AXES[2] * min(max(angle, limits.low), limits.high))


@kernel
def aim_motors(editor: Editor, selected: Selected, rotations: Parameter) -> int:
    """Give the motors on each joint's turns the targets that come nearest to a rotation."""
    rows, joints = selected.rows, editor.state.joints
    if not accepts(editor, rotations, len(rows)):
        return OUT_OF_RANGE
    for i in range(len(rows)):
        if _lacks_motor(joints[rows[i]]):
            return editor.refuse_for(LACKS_MOTOR, rotations, rows[i])
    status = begin_joint_edit(editor, rows)
    for i in range(0 if status else len(rows)):
        joint = joints[rows[i]]
        rotation = _seen_from(unit_rotation(joint.frame_b).inverse(), rotation_of(rotations, i))
        if joint.kind == BALL_KIND:
            rotation = _within_cone_and_twist(joint, rotation)
        for index in range(3):
            axis = joint.axes[RX + index]
            if axis.motor != NO_MOTOR:
                near = min(max(joint.angles[index], axis.low), axis.high)
                axis.target = (
                    rotation.turn()[index] if joint.kind == BALL_KIND else twist(rotation, index, near)[0]
                )
                axis.motor = max(axis.motor, POSITION_MOTOR)
    if not status:
        finish_waking(editor)
    return status
