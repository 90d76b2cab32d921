"""The kernel that adds joints. It converts their frames from the world's coordinates to their bodies'."""

from jostle.geometry.joint_axes import DISTANCE, RX, twist
from jostle.math import IDENTITY, ZERO, Quat, Vec3
from jostle.native import (
    RETRY,
    Array,
    Long,
    Record,
    address_of,
    bits_of,
    clamp,
    copy_record,
    double,
    kernel,
    maximum,
    memory_barrier,
    minimum,
    select,
)
from jostle.state.edit.arguments import following, is_given, quaternion_of, row_address, vector_of
from jostle.state.edit.fields import copy_bytes
from jostle.state.schema.body import DYNAMIC, BodyState
from jostle.state.schema.joint import LOCKABLE_AXIS_BITS, JointState
from jostle.state.storage.editor import SAME_BODY, Editor, Parameter, Selected
from jostle.state.storage.joint_bits import derive_joint


class JointAddition(Record, padding=8):
    """Says which rows and ids new joints get."""

    start: Long
    count: Long
    first_id: Long
    birth_salt: Long
    aims_at_center: Long  # If not 0, Z points from the anchor to the center of mass.


def frame_along(direction: Vec3) -> Quat:
    """Return a rotation that takes Z to a direction, or none for a direction of zero.

    It is the shortest one from +Z or from −Z, whichever is nearer, since the arc from the other is
    ill-defined.
    """
    (x, y, z), length = direction, direction.length()
    far = select(length == 0, 1.0, length + abs(z))
    return select(z >= 0, Quat(-y, x, 0.0, far), Quat(far, 0.0, x, -y)).unit()


def acting_axes(main_axis: int, locked: int) -> int:
    """The bits of the axes that friction and the like act on: the main one, or else all that are free."""
    return select(main_axis < 0, ~locked & LOCKABLE_AXIS_BITS, 1 << maximum(main_axis, 0))


def _end(bodies: Selected, place: int) -> int:
    """The row of the body at one end of a joint. A lone row stands for all."""
    return bodies.rows[minimum(place, bodies.count - 1)]


def _pose(bodies: Array[BodyState], row: int) -> tuple[Vec3, Quat]:
    """A body's position and rotation in float64. A row of −1 is the world, which rests at the origin."""
    body = bodies[maximum(row, 0)]
    position, rotation = select(row < 0, (ZERO, IDENTITY), (body.position, body.rotation))
    return position, double(rotation).unit()


def _center(bodies: Array[BodyState], joint: JointState) -> Vec3:
    """The center of mass of a, or of b if only that is dynamic, in the world."""
    takes_b = (joint.b >= 0) & (bodies[maximum(joint.b, 0)].motion == DYNAMIC)
    row = select(takes_b & (bodies[joint.a].motion != DYNAMIC), joint.b, joint.a)
    position, rotation = _pose(bodies, row)
    return position + rotation.rotate(double(bodies[row].center_of_mass))


def _to_body(bodies: Array[BodyState], row: int, point: Vec3, frame: Quat) -> tuple[Vec3, Quat]:
    """Express a point and a rotation of the world in a body's frame. Adding 0 turns −0 into 0."""
    position, rotation = _pose(bodies, row)
    local = rotation.inverse() * frame
    return rotation.inverse().rotate(point - position).padded(0.0), Quat(*(part + 0.0 for part in local))


def _scaled_to_one(direction: Vec3) -> Vec3:
    """Divide a direction by its largest component, so that its squares neither overflow nor vanish."""
    return Vec3(*(part / abs(direction).largest() for part in direction))


def _nearest_turns(joint: JointState, rotation: Quat) -> Vec3:
    """The three angles of a rotation, each in the turn that is nearest to its limits."""
    nearest = (clamp(0.0, joint.axes[axis].low, joint.axes[axis].high) for axis in range(RX, DISTANCE))
    return Vec3(*(twist(rotation, index, double(near))[0] for index, near in enumerate(nearest)))


@kernel
def _write_run(target: int, argument: Parameter, place: int, count: int) -> None:
    """Write the values that a run of checked arguments has at a place to the record at an address."""
    memory_barrier()  # LLVM must not assume that those bytes keep their type.
    while is_given(argument):
        copy_bytes(target + argument.offset, row_address(argument, place), argument.size)
        argument = following(argument, count)
    memory_barrier()


@kernel
def append_joints(
    editor: Editor,
    addition: JointAddition,
    blank: JointState,
    a: Selected,
    b: Selected,
    anchor_a: Parameter,
    anchor_b: Parameter,
    axis: Parameter,
    rotation_a: Parameter,
    rotation_b: Parameter,
    fields: Parameter,
    axis_fields: Parameter,
) -> int:
    """Fill rows at the end of the table from a blank joint, the frames of a `Plan`, and two runs.

    `fields` are those of the joint, and `axis_fields` those of each of its `acting_axes`.
    """
    bodies, joints, count = editor.state.bodies, editor.state.joints, addition.count
    for i in range(count):
        if _end(a, i) == _end(b, i):
            return editor.refuse(SAME_BODY, i if max(a.count, b.count) > 1 else -1, _end(a, i), ZERO)
    if not joints.reserve(addition.start + count):
        return RETRY
    joints.resize(addition.start + count)
    for i in range(count):
        joint = joints[addition.start + i]
        copy_record(joint, blank)
        joint.a, joint.b, joint.id = _end(a, i), _end(b, i), addition.first_id + i
        # Worlds that are built alike agree on `birth`, so one's handles outlast a restore from the other.
        joint.birth = addition.birth_salt ^ bits_of(double(joint.kind))
        _write_run(address_of(joint), fields, i, count)
        derive_joint(joint)
        for index in range(DISTANCE + 1):
            if acting_axes(joint.main_axis, joint.locked) >> index & 1:
                _write_run(address_of(joint.axes[index]), axis_fields, i, count)
        derive_joint(joint)

        point_a = vector_of(anchor_a, i) if is_given(anchor_a) else _center(bodies, joint)
        point_b = vector_of(anchor_b, i) if is_given(anchor_b) else point_a
        frame_a = quaternion_of(rotation_a, i).unit() if is_given(rotation_a) else double(IDENTITY)
        if is_given(axis):
            frame_a = frame_along(_scaled_to_one(vector_of(axis, i)))
        elif addition.aims_at_center:
            frame_a = frame_along(_center(bodies, joint) - point_a)
        frame_b = frame_a
        if is_given(rotation_b):
            frame_b = quaternion_of(rotation_b, i).unit()
            joint.angles = _nearest_turns(joint, frame_b.inverse() * frame_a)
        joint.anchor_a, joint.frame_a = _to_body(bodies, joint.a, point_a, frame_a)
        joint.anchor_b, joint.frame_b = _to_body(bodies, joint.b, point_b, frame_b)
    editor.version += 1
    editor.joint_version += 1
    editor.state.joints_changed = True
    return 0
