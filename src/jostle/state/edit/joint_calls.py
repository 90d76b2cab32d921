"""The kernels that measure joints, drive them with efforts, and read and assign their motors' fields."""

from math import inf, nan

from jostle.constants import MAX_FORCE
from jostle.geometry.joint_axes import DISTANCE, RX, is_linear, twist
from jostle.math import IDENTITY, UNIT_AXES, ZERO, Point, Vec3, dot
from jostle.math.spatial import Spatial
from jostle.native import RETRY, Array, Double, address_of, double, kernel, maximum, select, trailing_zeros
from jostle.native.runtime.calls import Result, array_at
from jostle.native.runtime.layout import Struct
from jostle.state.edit.arguments import Quantity, accepts, number_of, whole_of
from jostle.state.joint_pose import JointPose, frame_of, measure_axis, pose_of, twist_of
from jostle.state.schema.body import BodyState
from jostle.state.schema.joint import (
    BALL_KIND,
    FORCE_SPRING,
    LOCKABLE_AXIS_BITS,
    NO_MOTOR,
    POSITION_MOTOR,
    SPEED_MOTOR,
    Axis,
    JointState,
    chosen_axis,
)
from jostle.state.storage.editor import (
    LACKS_MOTOR,
    LACKS_STIFFNESS,
    NO_MAIN_AXIS,
    OUT_OF_RANGE,
    Editor,
    Parameter,
    Selected,
    begin_joint_edit,
    finish_waking,
)

TARGET_OFFSET, STIFFNESS_OFFSET, DAMPING_OFFSET = map(Struct(Axis).offset, ("target", "stiffness", "damping"))
SPEED_OFFSET = Struct(Axis).offset("target_velocity")
ANCHOR_A, ANCHOR_B = Quantity("anchor_a", (3,)), Quantity("anchor_b", (3,), offset=1)


def simplest_motor_with(offset: int) -> int:
    """The first kind of motor that uses the field at an offset of `Axis`. Every later kind uses it too."""
    is_gain = (offset == STIFFNESS_OFFSET) | (offset == DAMPING_OFFSET)
    return select(is_gain, FORCE_SPRING, select(offset == TARGET_OFFSET, POSITION_MOTOR, SPEED_MOTOR))


def _field_of(axis: Axis, field: Parameter) -> Array[float]:
    return array_at(float, address_of(axis) + field.offset, 1)


@kernel
def require_axes(editor: Editor, selected: Selected, wanted: Parameter) -> int:
    """Refuse joints that have no single free axis, unless one is chosen, and so lack what is `wanted`."""
    for i in range(selected.count):
        if chosen_axis(editor.state.joints[selected.rows[i]].main_axis, selected.along) < 0:
            return editor.refuse_for(NO_MAIN_AXIS, wanted, selected.rows[i])
    return 0


def _motor_axes(joint: JointState, along: int, field: Parameter) -> tuple[int, int]:
    """The range of axes whose motors have a field.

    A ball joint's three turns share one, but not its targets.
    """
    axis = chosen_axis(joint.main_axis, along)
    is_shared = (joint.kind == BALL_KIND) & (field.offset != TARGET_OFFSET) & (field.offset != SPEED_OFFSET)
    return select(is_shared, (RX, DISTANCE), (axis, axis + 1))


@kernel
def _require_motors(editor: Editor, selected: Selected, field: Parameter) -> int:
    """Refuse joints that have no motor with a field."""
    for i in range(selected.count):
        joint = editor.state.joints[selected.rows[i]]
        first = _motor_axes(joint, selected.along, field)[0]
        if first < 0 or joint.axes[first].motor == NO_MOTOR:
            return editor.refuse_for(NO_MAIN_AXIS if first < 0 else LACKS_MOTOR, field, selected.rows[i])
    return 0


def measure_along(
    bodies: Array[BodyState], joint: JointState, axis: int, origin: Vec3
) -> tuple[JointPose, float, Spatial]:
    """How a joint stands, its coordinate along an axis, and the wrench of a unit effort along that."""
    pose = pose_of(bodies, joint, origin)
    return pose, *measure_axis(pose, joint, axis, joint.angles)


def speed_along(bodies: Array[BodyState], joint: JointState, wrench: Spatial, origin: Vec3) -> float:
    """How fast a coordinate changes: the power of a unit effort along it on the bodies' relative twist."""
    return wrench.dot(twist_of(bodies, joint.a, origin) - twist_of(bodies, joint.b, origin))


def direction_of(axis: int, pose: JointPose, wrench: Spatial) -> Vec3:
    """The unit vector in the world along which an axis slides, or about which it turns."""
    about = pose.frame_b.rotate(double(UNIT_AXES[axis - RX]))
    return select(is_linear(axis), wrench.linear, about)


def _measure_turn(bodies: Array[BodyState], joint: JointState, axis: int) -> tuple[float, float]:
    """The angle and the speed of a joint that turns. Neither needs the anchors, or unit quaternions."""
    a, b, index = bodies[joint.a], bodies[maximum(joint.b, 0)], axis - RX
    rotation_b, spin_b = select(joint.b < 0, (IDENTITY, ZERO), (b.rotation, b.angular_velocity))
    frame_a, frame_b = double(a.rotation) * double(joint.frame_a), double(rotation_b) * double(joint.frame_b)
    angle, gradient = twist(frame_b.inverse() * frame_a, index, joint.angles[index])
    return angle, dot(frame_b.rotate(gradient), double(a.angular_velocity) - spin_b)


@kernel
def read_positions(editor: Editor, selected: Selected, result: Result, wanted: Parameter) -> int:
    """Give each joint's coordinate."""
    rows, bodies, positions = selected.rows, editor.state.bodies, result.items(Double, selected.count)
    status = require_axes(editor, selected, wanted)
    for i in range(0 if status else len(rows)):
        joint = editor.state.joints[rows[i]]
        axis = chosen_axis(joint.main_axis, selected.along)
        if is_linear(axis):
            positions[i] = measure_along(bodies, joint, axis, bodies[joint.a].position)[1]
        else:
            positions[i] = _measure_turn(bodies, joint, axis)[0]
    return status


@kernel
def read_speeds(editor: Editor, selected: Selected, result: Result, wanted: Parameter) -> int:
    """Give the rate of each joint's coordinate."""
    rows, bodies, speeds = selected.rows, editor.state.bodies, result.items(Double, selected.count)
    status = require_axes(editor, selected, wanted)
    for i in range(0 if status else len(rows)):
        joint = editor.state.joints[rows[i]]
        axis = chosen_axis(joint.main_axis, selected.along)
        if is_linear(axis):
            origin = bodies[joint.a].position
            speeds[i] = speed_along(bodies, joint, measure_along(bodies, joint, axis, origin)[2], origin)
        else:
            speeds[i] = _measure_turn(bodies, joint, axis)[1]
    return status


@kernel
def read_directions(editor: Editor, selected: Selected, result: Result, wanted: Parameter) -> int:
    """Give each joint's axis, in the world."""
    rows, bodies, directions = selected.rows, editor.state.bodies, result.items(Point, selected.count)
    status = require_axes(editor, selected, wanted)
    for i in range(0 if status else len(rows)):
        joint = editor.state.joints[rows[i]]
        axis = chosen_axis(joint.main_axis, selected.along)
        pose, _, wrench = measure_along(bodies, joint, axis, bodies[joint.a].position)
        directions[i] = direction_of(axis, pose, wrench)
    return status


@kernel
def read_anchors(editor: Editor, selected: Selected, result: Result, anchor: Parameter) -> None:
    """Give each joint's anchor in the world: `ANCHOR_A` or `ANCHOR_B`."""
    rows, anchors = selected.rows, result.items(Point, selected.count)
    for i in range(len(rows)):
        joint = editor.state.joints[rows[i]]
        row, point = select(anchor.offset == 0, (joint.a, joint.anchor_a), (joint.b, joint.anchor_b))
        anchors[i] = frame_of(editor.state.bodies, row, point, joint.frame_a, double(ZERO))[0]


@kernel
def read_efforts(editor: Editor, selected: Selected, result: Result, wanted: Parameter) -> int:
    """Give the effort along each joint's axis in the last step."""
    rows, efforts = selected.rows, result.items(float, selected.count)
    status = require_axes(editor, selected, wanted)
    for i in range(0 if status else len(rows)):
        joint = editor.state.joints[rows[i]]
        axis = chosen_axis(joint.main_axis, selected.along)
        efforts[i] = joint.efforts[axis]
    return status


@kernel
def read_limits(editor: Editor, selected: Selected, result: Result, wanted: Parameter) -> int:
    """Give the range of each joint's coordinate. That of a length starts at zero or above."""
    rows, limits = selected.rows, result.items(float, 2 * selected.count)
    status = require_axes(editor, selected, wanted)
    for i in range(0 if status else len(rows)):
        joint = editor.state.joints[rows[i]]
        axis = chosen_axis(joint.main_axis, selected.along)
        law = joint.axes[axis]
        limits[2 * i] = max(law.low, 0.0) if axis == DISTANCE else law.low
        limits[2 * i + 1] = law.high
    return status


@kernel
def read_axis_field(editor: Editor, selected: Selected, result: Result, field: Parameter) -> None:
    """Give a field of each joint's main axis or, if it has none, of its first free one."""
    rows, values = selected.rows, result.items(float, selected.count)
    for i in range(len(rows)):
        joint = editor.state.joints[rows[i]]
        free = ~joint.locked & LOCKABLE_AXIS_BITS
        axis = chosen_axis(joint.main_axis, selected.along)
        axis = axis if axis >= 0 else trailing_zeros(free) if free else 0
        values[i] = _field_of(joint.axes[axis], field)[0]


@kernel
def read_motor_field(editor: Editor, selected: Selected, result: Result, field: Parameter) -> int:
    """Give a field of each joint's motor, or NaN where that kind of motor does not use it."""
    rows, values = selected.rows, result.items(float, selected.count)
    status = _require_motors(editor, selected, field)
    for i in range(0 if status else len(rows)):
        joint = editor.state.joints[rows[i]]
        axis = joint.axes[_motor_axes(joint, selected.along, field)[0]]
        is_critical = field.offset == DAMPING_OFFSET and axis.damping < 0
        is_used = axis.motor >= simplest_motor_with(field.offset) and not is_critical
        values[i] = _field_of(axis, field)[0] if is_used else nan
    return status


@kernel
def assign_motor_field(editor: Editor, selected: Selected, field: Parameter) -> int:
    """Assign a field of each joint's motor, which becomes a kind that uses it."""
    rows, joints = selected.rows, editor.state.joints
    status = _require_motors(editor, selected, field) if accepts(editor, field, len(rows)) else OUT_OF_RANGE
    for i in range(len(rows) if status == 0 and field.offset == DAMPING_OFFSET else 0):
        if (
            joints[rows[i]].axes[_motor_axes(joints[rows[i]], selected.along, field)[0]].motor
            == POSITION_MOTOR
        ):
            return LACKS_STIFFNESS
    status = status if status else begin_joint_edit(editor, rows)
    if status:
        return status
    for i in range(len(rows)):
        (first, stop), value = _motor_axes(joints[rows[i]], selected.along, field), number_of(field, i)
        for index in range(first, stop):
            axis = joints[rows[i]].axes[index]
            axis.motor = max(axis.motor, simplest_motor_with(field.offset))
            _field_of(axis, field)[0] = select(value > MAX_FORCE, inf, value)  # as in the rule `CAP`
    finish_waking(editor)
    return 0


@kernel
def drive(editor: Editor, selected: Selected, value: Parameter, steps: Parameter, wanted: Parameter) -> int:
    """Queue a force or a torque along each axis for some `steps`. A broken joint takes none."""
    rows, efforts = selected.rows, editor.state.efforts
    if not (accepts(editor, value, len(rows)) and accepts(editor, steps, len(rows))):
        return OUT_OF_RANGE
    status = require_axes(editor, selected, wanted)
    status = status if status else begin_joint_edit(editor, rows)
    if status or not efforts.reserve(len(efforts) + len(rows)):
        return status if status else RETRY
    count = len(efforts)
    for i in range(len(rows)):
        joint, effort = editor.state.joints[rows[i]], efforts[count]
        if joint.alive:
            effort.row, effort.steps, effort.value = rows[i], whole_of(steps, i), number_of(value, i)
            effort.along = selected.along
            joint.driven |= joint.effort_bit & 1 << chosen_axis(joint.main_axis, selected.along)
            count += 1
    efforts.resize(count)
    finish_waking(editor)
    return 0


@kernel
def set_controls(
    editor: Editor,
    selected: Selected,
    terms: Selected,
    places: Selected,
    given: Selected,
    controls: Parameter,
) -> int:
    """Give some `terms` of tendons the controls at some `places` among all that are `given`.

    The selected joints, which those terms act on, are woken.
    """
    if not accepts(editor, controls, given.count):
        return OUT_OF_RANGE
    status = begin_joint_edit(editor, selected.rows)
    if status:
        return status
    for i in range(terms.count):
        editor.state.tendons[terms.rows[i]].control = number_of(controls, places.rows[i])
    finish_waking(editor)
    return 0
