"""Reads links from the state. A joint's coordinates and their speeds follow from its two bodies.

Whatever a joint's locked axes forbid is left out, so the joint of a link is never open.
"""

from jostle.articulations.kinematics import place_link
from jostle.articulations.records import GROUND_LINK, Multibody, TreeLink
from jostle.constants import MAX_INERTIA, MAX_MASS
from jostle.geometry.joint_axes import DISTANCE, RX, twist
from jostle.math import IDENTITY, ZERO, Mat3, Quat, Vec3, dot
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import bit_count, double, kernel, select
from jostle.state.joint_pose import center_of, pose_of, twist_of, unit_rotation
from jostle.state.schema.joint import LOCKABLE_AXIS_BITS, JointState
from jostle.state.schema.tables import State

TURN_BITS = 0b111 << RX


@kernel
def free_axes(joint: JointState) -> int:
    """A bit for each axis that is a degree of freedom of a joint's link.

    A joint turns about no axis, one or all three. So a locked turn stays free if two others are free, and
    also if it is not locked at zero. A constraint row has to hold such an axis.
    """
    free = ~joint.locked & LOCKABLE_AXIS_BITS
    for axis in range(RX, DISTANCE):
        free |= (joint.axes[axis].low != 0) << axis
    return free | TURN_BITS if bit_count(free & TURN_BITS) == 2 else free


def finite_axes(inertia: Mat3) -> Vec3:
    """1 for each body axis about which the moment is finite, and else 0."""
    return Vec3(*(select(inertia[i][i] <= MAX_INERTIA, 1.0, 0.0) for i in range(3)))


def _finite_inertia(inertia: Mat3, stand_in: float) -> Mat3:
    """An inertia with a stand-in for each infinite moment. Constraint rows have to hold those axes."""
    finite = finite_axes(inertia)

    def entry(i: int, j: int) -> float:
        return select(finite[i] * finite[j] > 0, inertia[i][j], stand_in if i == j else 0.0)

    return Mat3(*(Vec3(*(entry(i, j) for j in range(3))) for i in range(3)))


@kernel
def _new_link(multibody: Multibody, row: int, joint: int, parent: int) -> TreeLink:
    index = len(multibody.links)
    multibody.links.resize(index + 1)
    link = multibody.links[index]
    link.row, link.joint, link.parent, link.sign = row, joint, parent, 1.0
    link.first_dof = link.stop_dof = len(multibody.dofs)
    link.last_dof = multibody.links[parent].last_dof if parent >= 0 else -1
    link.impulse = link.passed = link.change = SPATIAL_ZERO
    return link


@kernel
def add_dof(multibody: Multibody, link: TreeLink, axis: int) -> int:
    """Give the last link one more degree of freedom, at rest. Gives its index."""
    index = len(multibody.dofs)
    multibody.dofs.resize(index + 1)
    multibody.velocities.resize(index + 1)
    dof = multibody.dofs[index]
    dof.axis, dof.parent, link.last_dof, link.stop_dof = axis, link.last_dof, index, index + 1
    dof.position = dof.speed = dof.change = dof.impulse = dof.armature = 0.0
    return index


@kernel
def begin_multibody(multibody: Multibody, origin: Vec3) -> None:
    """Empty it of all but `GROUND_LINK`. The origin should be near its bodies."""
    multibody.origin = origin
    multibody.links.resize(0)
    multibody.dofs.resize(0)
    multibody.velocities.resize(0)
    ground = _new_link(multibody, -1, -1, -1)
    ground.center, ground.rotation = ZERO, IDENTITY
    ground.twist = ground.mean_twist = ground.bias = SPATIAL_ZERO


@kernel
def add_base(multibody: Multibody, state: State, row: int) -> int:
    """Add a body whose motion is given, such as a static or a kinematic one. Gives the index of its link."""
    link, body = _new_link(multibody, row, -1, -1), state.bodies[row]
    link.center, link.rotation = center_of(body, multibody.origin), unit_rotation(body.rotation)
    link.twist = twist_of(state.bodies, row, multibody.origin)
    return len(multibody.links) - 1


@kernel
def _finish_link(multibody: Multibody, state: State, link: TreeLink, relative: Spatial) -> None:
    """Give a link its mass and its pose, and the speeds that come nearest to its twist from its parent."""
    body = state.bodies[link.row]
    link.mass = select(body.mass <= MAX_MASS, body.mass, 1.0)
    link.body_inertia = _finite_inertia(body.inertia, link.mass)
    place_link(multibody, link)
    velocity = relative.velocity_at(link.pivot)
    for index in range(link.first_dof, link.stop_dof):
        dof = multibody.dofs[index]
        dof.speed = (
            dot(dof.twist.linear, velocity) if dof.axis < RX else dot(dof.twist.angular, relative.angular)
        )
        link.twist = link.twist.plus(dof.twist, dof.speed)


@kernel
def add_root(multibody: Multibody, state: State, row: int, free: int) -> int:
    """Add a body that floats, and is free along the world axes whose bits are set. Gives its index.

    It slides along them, and turns about its center of mass.
    """
    link, body = _new_link(multibody, row, -1, GROUND_LINK), state.bodies[row]
    link.anchor = link.parent_anchor = ZERO
    link.frame = link.parent_frame = IDENTITY
    link.offset, link.joint_rotation = center_of(body, multibody.origin), unit_rotation(body.rotation)
    for axis in range(DISTANCE):
        if free >> axis & 1:
            add_dof(multibody, link, axis)
    _finish_link(multibody, state, link, twist_of(state.bodies, row, multibody.origin))
    return len(multibody.links) - 1


def _bits_as_vector(bits: int) -> Vec3:
    return Vec3(*(select(bits >> axis & 1 != 0, 1.0, 0.0) for axis in range(3)))


@kernel
def add_link(multibody: Multibody, state: State, joint_row: int, row: int, parent: int) -> int:
    """Add the body at one end of a joint, whose other end is the link `parent`. Gives its index."""
    link, joint, origin = (
        _new_link(multibody, row, joint_row, parent),
        state.joints[joint_row],
        multibody.origin,
    )
    is_a = joint.a == row
    other = joint.b if is_a else joint.a
    anchor, parent_anchor = select(is_a, (joint.anchor_a, joint.anchor_b), (joint.anchor_b, joint.anchor_a))
    frame, parent_frame = select(is_a, (joint.frame_a, joint.frame_b), (joint.frame_b, joint.frame_a))
    link.sign, link.anchor = select(is_a, 1.0, -1.0), anchor - state.bodies[row].center_of_mass
    link.parent_anchor = parent_anchor - (
        double(state.bodies[other].center_of_mass) if other >= 0 else origin
    )
    link.frame, link.parent_frame = unit_rotation(frame), unit_rotation(parent_frame)

    pose, free = pose_of(state.bodies, joint, origin), free_axes(joint)
    held = Vec3(joint.axes[0].low, joint.axes[1].low, joint.axes[2].low)
    slides, turns = _bits_as_vector(free), _bits_as_vector(free >> RX)
    link.offset = Vec3(
        select(slides.x > 0, pose.offset.x, held.x),
        select(slides.y > 0, pose.offset.y, held.y),
        select(slides.z > 0, pose.offset.z, held.z),
    )
    vector, w = pose.rotation.vector * turns, pose.rotation.w
    link.joint_rotation = Quat.of(vector, select(dot(vector, vector, w * w) > 0, w, 1.0)).unit()
    for axis in range(DISTANCE):
        if free >> axis & 1:
            dof = multibody.dofs[add_dof(multibody, link, axis)]
            dof.armature = joint.axes[axis].armature
            if axis < RX:
                dof.position = link.offset[axis]
            else:
                dof.position = twist(link.joint_rotation, axis - RX, joint.angles[axis - RX])[0]
    relative = twist_of(state.bodies, row, origin) - twist_of(state.bodies, other, origin)
    _finish_link(multibody, state, link, relative)
    return len(multibody.links) - 1
