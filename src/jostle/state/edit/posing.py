"""The kernels that set the positions and velocities of joints, by moving the bodies beyond them.

This is forward kinematics in steps from the present pose, so it serves any joints, not only those of a tree.
Each rigid part gets a rigid motion and a change of twist. Both accumulate on the way from the root to a part.
"""

from jostle.constants import MAX_POSITION, MAX_SPEED
from jostle.geometry.joint_axes import DISTANCE, RX, is_linear
from jostle.math import IDENTITY, UNIT_AXES, ZERO, Quat, Vec3, dot
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import RETRY, double, kernel, select
from jostle.state.edit.actions import is_within
from jostle.state.edit.arguments import accepts, number_of
from jostle.state.edit.joint_calls import direction_of, measure_along, require_axes, speed_along
from jostle.state.edit.linkage import Linkage, RigidPart, begin_search, set_coupled, set_joint, split
from jostle.state.joint_pose import JointPose, center_of, twist_of
from jostle.state.schema.joint import JointState, chosen_axis
from jostle.state.schema.tables import State
from jostle.state.storage.editor import (
    NEGATIVE_LENGTH,
    OUT_OF_RANGE,
    POSED_TOO_FAR,
    POSED_TOO_FAST,
    Editor,
    Parameter,
    Selected,
    begin_edit,
    finish_waking,
)


def _carried(part: RigidPart, twist: Spatial) -> Spatial:
    """What a twist becomes when the part's rigid motion carries its body along."""
    return Spatial.twist(part.rotation.rotate(twist.angular), part.rotation.rotate(twist.linear), part.shift)


@kernel
def _find_parts(
    editor: Editor, linkage: Linkage, selected: Selected, values: Parameter, are_positions: bool
) -> int:
    """Check the values of some joints, and find the parts that they move. A broken joint is passed over."""
    rows = selected.rows
    if not accepts(editor, values, len(rows)):
        return OUT_OF_RANGE
    status = require_axes(editor, selected, values)
    if status or not begin_search(linkage, editor):
        return status if status else RETRY
    for i in range(len(rows)):
        joint, value = editor.state.joints[rows[i]], number_of(values, i)
        if are_positions and chosen_axis(joint.main_axis, selected.along) == DISTANCE and value < 0:
            return editor.refuse(
                NEGATIVE_LENGTH, select(values.has_rows, i, -1), rows[i], Vec3(value, value, value)
            )
        if joint.alive:
            set_joint(linkage, rows[i], value)
            linkage.parts[linkage.part_of(rows[i])].along = selected.along
    status = set_coupled(linkage, editor, are_positions)
    return status if status else split(linkage, editor)


def _motion_of_a(
    joint: JointState, moved: int, pose: JointPose, turn: Vec3, slide: Vec3
) -> tuple[Quat, Vec3]:
    """The rigid motion that turns a joint's body a about its anchor, slides it, and closes the joint.

    Without that last step, the rounding errors of many poses in a row would add up.
    """
    back, locked = pose.frame_b.inverse(), [joint.locked >> axis & 1 != 0 for axis in range(DISTANCE)]
    locked = [is_locked & (moved != axis) for axis, is_locked in enumerate(locked)]
    gap = Vec3(*(select(locked[i], joint.axes[i].low - pose.offset[i], 0.0) for i in range(RX)))
    turned = Quat.from_turn(back.rotate(turn)) * pose.rotation
    kept = Vec3(*(select(locked[i] & (joint.axes[i].low == 0), 0.0, 1.0) for i in range(RX, DISTANCE)))
    vector = turned.vector * kept
    closed = Quat.of(vector, select(dot(vector, vector, turned.w * turned.w) > 0, turned.w, 1.0))
    rotation = (pose.frame_b * closed * pose.rotation.inverse() * back).unit()
    return rotation, slide + pose.frame_b.rotate(gap) - rotation.displacement(pose.anchor_a)


@kernel
def _move_part(state: State, linkage: Linkage, part: RigidPart, are_positions: bool) -> None:
    """Find a part's rigid motion and its change of twist, after those of its parent."""
    joint, bodies = state.joints[part.joint], state.bodies
    if part.parent < 0:
        part.origin, part.rotation, part.shift = bodies[joint.a].position, IDENTITY, ZERO
        part.change = SPATIAL_ZERO
    else:
        parent = linkage.parts[part.parent]
        part.origin, part.rotation, part.shift = parent.origin, parent.rotation, parent.shift
        part.change = parent.change
    axis = chosen_axis(joint.main_axis, part.along)
    pose, position, wrench = measure_along(bodies, joint, axis, part.origin)
    direction, is_slide = direction_of(axis, pose, wrench), is_linear(axis)
    amount = part.value - (position if are_positions else speed_along(bodies, joint, wrench, part.origin))
    turn, slide = select(is_slide, (double(ZERO), direction * amount), (direction * amount, double(ZERO)))
    if not are_positions:
        part.change += Spatial.twist(turn, slide, pose.anchor_a) * part.sign
        return
    rotation, shift = _motion_of_a(joint, axis, pose, turn, slide)
    if part.sign < 0:
        rotation, shift = rotation.inverse(), -rotation.inverse().rotate(shift)

    # The part keeps its velocity relative to the body that carries it.
    carrier = twist_of(bodies, select(part.sign > 0, joint.b, joint.a), part.origin)
    before = _carried(part, carrier)
    part.shift += part.rotation.rotate(shift)
    part.rotation *= rotation
    part.change += before - _carried(part, carrier)


@kernel
def _draft_bodies(editor: Editor, linkage: Linkage) -> int:
    """Work out the poses and velocities of the bodies that move, and refuse any that is out of range."""
    bodies = editor.state.bodies
    for i in range(len(editor.rows)):
        row, draft = editor.rows[i], editor.drafts[i]
        body, part = bodies[row], linkage.parts[linkage.bodies[row].part]
        draft.position = body.position + (
            part.rotation.displacement(body.position - part.origin) + part.shift
        )
        draft.rotation = (part.rotation * double(body.rotation)).unit()
        twist = _carried(part, twist_of(bodies, row, part.origin)) + part.change
        velocity = twist.velocity_at(part.rotation.rotate(center_of(body, part.origin)) + part.shift)
        draft.velocity, draft.angular_velocity = velocity, twist.angular
        if not is_within(draft.position, MAX_POSITION):
            return POSED_TOO_FAR
        if not is_within(velocity, MAX_SPEED) & is_within(twist.angular, MAX_SPEED):
            return POSED_TOO_FAST
    return 0


@kernel
def _pose(
    editor: Editor, linkage: Linkage, selected: Selected, values: Parameter, are_positions: bool
) -> int:
    state, status = editor.state, _find_parts(editor, linkage, selected, values, are_positions)
    for i in range(0 if status else len(linkage.order)):
        _move_part(state, linkage, linkage.parts[linkage.order[i]], are_positions)
    status = status if status else _draft_bodies(editor, linkage)
    status = status if status else begin_edit(editor, 0)
    if status:
        return status
    for i in range(len(editor.rows)):
        body, draft = state.bodies[editor.rows[i]], editor.drafts[i]
        body.velocity, body.angular_velocity = draft.velocity, draft.angular_velocity
        if are_positions:
            body.position = body.previous_position = draft.position
            body.rotation = body.previous_rotation = draft.rotation
    for i in range(len(linkage.parts) if are_positions else 0):
        joint = state.joints[linkage.parts[i].joint]
        index = chosen_axis(joint.main_axis, linkage.parts[i].along)
        if not is_linear(index):  # The stored angles count the whole turns.
            axis = UNIT_AXES[index - RX]
            joint.angles = joint.angles.across(axis).plus(axis, float(linkage.parts[i].value))
    finish_waking(editor)
    return 0


@kernel
def set_positions(editor: Editor, selected: Selected, positions: Parameter, linkage: Linkage) -> int:
    """Move the bodies so that the joints stand at these positions. Every joint keeps its velocity."""
    return _pose(editor, linkage, selected, positions, True)


@kernel
def set_velocities(editor: Editor, selected: Selected, velocities: Parameter, linkage: Linkage) -> int:
    """Change the bodies' velocities so that the joints move at these rates."""
    return _pose(editor, linkage, selected, velocities, False)
