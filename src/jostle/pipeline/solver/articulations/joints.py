"""The rows of a cluster's joints: their drives, and the locked axes that no tree holds."""

from jostle.articulations.loading import TURN_BITS, free_axes
from jostle.articulations.records import TreeLink
from jostle.constants import (
    BREAKING_EXCESS,
    CLUSTER_CORRECTION,
    CLUSTER_RIGIDITY,
    CONVERGED_JOINT_SPEED,
    DRIFT_SHARE,
    FAR,
    HARD_DRIVE,
    IDLE_RESPONSE,
    MAX_JOINT_SPEED,
)
from jostle.geometry.joint_axes import AXES, DISTANCE, RX, lock_error
from jostle.math import UNIT_AXES, ZERO, Quat, Vec3
from jostle.math.spatial import Spatial
from jostle.native import bit_count, clamp, copy_record, double, kernel, reciprocal, select, single
from jostle.pipeline.data.joint_graph import joint_acts
from jostle.pipeline.solver.articulations.links import link_for
from jostle.pipeline.solver.articulations.records import Cluster, ClusterJoint, JointAxis, Row
from jostle.pipeline.solver.articulations.rows import add_coordinate, add_row, project, set_wrenches
from jostle.pipeline.solver.joints.drives import LIMIT_ROW, MOTOR_ROW, DriveRows
from jostle.pipeline.solver.records import Solver
from jostle.state.joint_pose import JointPose, measure_axis, unit_rotation
from jostle.state.schema.joint import DRIVE_ROWS, NO_MOTOR, SPEED_MOTOR, Axis, JointState

EXTRA_ROW = DRIVE_ROWS  # that of a lock, or of the armature of an axis that is no degree of freedom


def _has_limit(axis: Axis) -> bool:
    return (axis.low > -FAR) | (axis.high < FAR)


@kernel
def _dof_of(cluster: Cluster, child: TreeLink, source: JointState, axis: int) -> int:
    """The degree of freedom that an axis of a link's joint is, or −1.

    Where a joint turns three ways, its angles are not its degrees of freedom. Those serve only for speeds.
    """
    law = source.axes[axis]
    reads_angle = _has_limit(law) or law.motor > SPEED_MOTOR or axis == source.main_axis
    if axis >= RX and reads_angle and bit_count(free_axes(source) & TURN_BITS) > 1:
        return -1
    for index in range(child.first_dof, child.stop_dof):
        if cluster.multibody.dofs[index].axis == axis:
            return index
    return -1


@kernel
def _add_axis(solver: Solver, cluster: Cluster, joint: ClusterJoint, axis: int) -> None:
    """Add an axis of the last joint, with a row for each thing that acts on it."""
    source, index = solver.state.joints[joint.row], len(cluster.axes)
    cluster.axes.resize(index + 1)
    own, law, joint.stop_axis = cluster.axes[index], source.axes[axis], index + 1
    dof = _dof_of(cluster, cluster.multibody.links[joint.child], source, axis) if joint.child >= 0 else -1
    own.joint, own.axis, own.exerted = len(cluster.joints) - 1, axis, 0.0
    own.coordinate = add_coordinate(cluster, dof, joint.links[0], joint.links[1])
    own.is_locked = dof < 0 and source.locked >> axis & 1  # A degree of freedom is locked by its limit's row.
    copy_record(own.drive.axis, law)
    own.drive.effort = solver.impulses.joints[joint.row].effort if axis == source.main_axis else 0.0
    own.drive.start = 0.0
    joint.has_wrenches |= dof < 0
    if dof >= 0:
        cluster.axis_of[dof] = index

    needed = (law.drag > 0 or own.drive.effort != 0) | (law.motor != NO_MOTOR) << 1 | (law.friction > 0) << 2
    needed |= _has_limit(law) << LIMIT_ROW | (dof < 0 and law.armature > 0) << EXTRA_ROW
    needed = (1 << EXTRA_ROW if own.is_locked else needed) * joint_acts(solver.collision, source)
    h = cluster.softness.h if solver.state.settings.warm_start and source.is_warm else 0.0
    for i in range(DRIVE_ROWS + 1):
        own.rows[i] = add_row(cluster, own.coordinate) if needed >> i & 1 else -1
        if own.rows[i] >= 0 and i < DRIVE_ROWS:
            cluster.rows[own.rows[i]].impulse = source.drive_forces[axis * DRIVE_ROWS + i] * h
    if own.is_locked and own.rows[EXTRA_ROW] >= 0:
        cluster.rows[own.rows[EXTRA_ROW]].impulse = source.lock_forces[axis] * h


@kernel
def add_joint(solver: Solver, cluster: Cluster, row: int, child: int) -> int:
    """Add the joint by which a link hangs, or with a `child` of −1 one that is in no tree. Gives its index."""
    source, index = solver.state.joints[row], len(cluster.joints)
    cluster.joints.resize(index + 1)
    joint, axes = (
        cluster.joints[index],
        source.driven | (1 << source.main_axis if source.main_axis >= 0 else 0),
    )
    if child >= 0:
        parent, is_a = cluster.multibody.links[child].parent, cluster.multibody.links[child].sign > 0
        joint.links[0], joint.links[1] = select(is_a, (child, parent), (parent, child))
        axes |= source.locked & free_axes(source)
    else:
        joint.links[0], joint.links[1] = (
            link_for(solver, cluster, source.a),
            link_for(solver, cluster, source.b),
        )
        axes |= source.locked
    joint.row, joint.child, joint.has_wrenches, joint.angles = row, child, child < 0, source.angles
    joint.force = joint.torque = ZERO
    joint.first_axis = joint.stop_axis = len(cluster.axes)
    for axis in range(AXES):
        if axes >> axis & 1:
            _add_axis(solver, cluster, joint, axis)
    if joint_acts(solver.collision, source):
        solver.impulses.joints[row].member = index
    return index


@kernel
def _frame_on(solver: Solver, cluster: Cluster, index: int, anchor: Vec3, frame: Quat) -> tuple[Vec3, Quat]:
    """A joint's anchor and frame on a link, in the world."""
    link = cluster.multibody.links[index]
    center = (
        double(solver.state.bodies[link.row].center_of_mass) if link.row >= 0 else cluster.multibody.origin
    )
    return link.point(anchor - center), link.rotation * unit_rotation(frame)


@kernel
def _measure_wrenches(solver: Solver, cluster: Cluster, joint: ClusterJoint) -> None:
    """Measure those axes of a joint that are no degrees of freedom."""
    source = solver.state.joints[joint.row]
    anchor_a, frame_a = _frame_on(solver, cluster, joint.links[0], source.anchor_a, source.frame_a)
    anchor_b, frame_b = _frame_on(solver, cluster, joint.links[1], source.anchor_b, source.frame_b)
    pose, joint.anchor = JointPose.between(anchor_a, frame_a, anchor_b, frame_b), anchor_a
    for i in range(joint.first_axis, joint.stop_axis):
        own = cluster.axes[i]
        coordinate = cluster.coordinates[own.coordinate]
        if coordinate.dof >= 0:
            continue
        if own.is_locked and own.axis >= RX:
            value, gradient = lock_error(pose.rotation, own.axis - RX, double(own.drive.axis.low))
            wrench = pose.wrench(own.axis, gradient)
        else:
            value, wrench = measure_axis(pose, source, own.axis, joint.angles)
            value -= own.drive.axis.low if own.is_locked else 0.0
        coordinate.value = value
        set_wrenches(cluster, coordinate, wrench, -wrench)


@kernel
def measure_joints(solver: Solver, cluster: Cluster) -> None:
    """Find the value and the speed of every axis, and count the turns of each angle."""
    for index in range(len(cluster.joints)):
        joint = cluster.joints[index]
        if joint.has_wrenches:
            _measure_wrenches(solver, cluster, joint)
        else:
            joint.anchor = cluster.multibody.links[joint.child].pivot
        for i in range(joint.first_axis, joint.stop_axis):
            own = cluster.axes[i]
            coordinate = cluster.coordinates[own.coordinate]
            if coordinate.dof >= 0:
                dof = cluster.multibody.dofs[coordinate.dof]
                coordinate.value, coordinate.speed = dof.position, dof.speed
            if RX <= own.axis < DISTANCE and not own.is_locked:
                unit = UNIT_AXES[own.axis - RX]
                joint.angles = joint.angles.across(unit).plus(unit, coordinate.value)


def _set_drive_rows(cluster: Cluster, own: JointAxis) -> None:
    coordinate, softness = cluster.coordinates[own.coordinate], cluster.softness
    hard = CLUSTER_CORRECTION * softness.inverse_h, HARD_DRIVE
    position, speed = single(coordinate.value), single(coordinate.speed)
    laws = DriveRows(own.drive, position, speed, softness, 0.0, hard, is_converged=True)
    for i, law in enumerate(laws.all(relax=False)):
        _set_law(cluster, own.rows[i], coordinate.speed, (law.force, law.gain, law.low, law.high))
        if i == LIMIT_ROW:
            _take_push_as_bias(cluster, own, law.loaded)


@kernel
def _set_law(cluster: Cluster, index: int, speed: float, law: tuple[float, float, float, float]) -> None:
    """Give a row its force, gain and bounds, if there is such a row."""
    if index >= 0:
        row = cluster.rows[index]
        row.force, row.gain, row.low, row.high = law
        row.speed, row.target, row.bias = speed, 0.0, 0.0


@kernel
def _take_push_as_bias(cluster: Cluster, own: JointAxis, is_pressed: float) -> None:
    """A hard limit that is passed pushes the joint back without giving it speed."""
    if own.rows[LIMIT_ROW] >= 0 and is_pressed > 0 and own.drive.axis.limit_stiffness > FAR:
        row = cluster.rows[own.rows[LIMIT_ROW]]
        row.target = row.bias = row.force * reciprocal(row.gain)
        row.force = 0.0


@kernel
def set_drive(cluster: Cluster, own: JointAxis, inertia: float) -> None:
    """Give the rows of a driven axis their laws for this substep, given the inertia that it has to move."""
    own.drive.inertia = inertia
    for i in range(DRIVE_ROWS):
        own.drive.impulses[i] = cluster.rows[own.rows[i]].impulse if own.rows[i] >= 0 else double(0.0)
    _set_drive_rows(cluster, own)


@kernel
def set_lock(cluster: Cluster, row: Row, error: float, is_length: bool) -> None:
    """Make a row a rigid one that undoes an error.

    A joint that swings leaves its path a little in every substep, and the speed that undoes that belongs to the
    swing. Only what is beyond that is bias.
    """
    target = clamp(
        -error * CLUSTER_CORRECTION * cluster.softness.inverse_h, -MAX_JOINT_SPEED, MAX_JOINT_SPEED
    )
    drift = max(DRIFT_SHARE * cluster.top_speed, CONVERGED_JOINT_SPEED)
    row.target, row.bias = target, target - clamp(target, -drift, drift)
    row.gain = CLUSTER_RIGIDITY * (cluster.mass if is_length else cluster.inertia)


@kernel
def _set_locked_axis(solver: Solver, cluster: Cluster, own: JointAxis) -> None:
    """Give the row of a locked axis its law. Over the step it exerts no more than its joint can bear."""
    joint, row = cluster.joints[own.joint], cluster.rows[own.rows[EXTRA_ROW]]
    source, coordinate = solver.state.joints[joint.row], cluster.coordinates[own.coordinate]
    set_lock(cluster, row, coordinate.value, own.axis < RX)
    strength, borne = select(
        own.axis < RX, (source.break_force, joint.force), (source.break_torque, joint.torque)
    )
    most = clamp(strength * solver.dynamics.dt * (1 + BREAKING_EXCESS) - borne.length(), 0.0, FAR)
    row.speed, row.low, row.high = coordinate.speed, -most, most


@kernel
def _response_along(cluster: Cluster, index: int) -> float:
    """The speed that a unit impulse along a row would give it. It leaves no entries behind."""
    count = len(cluster.entries)
    project(cluster, cluster.rows[index])
    cluster.entries.resize(count)
    return cluster.rows[index].response


@kernel
def set_other_axes(solver: Solver, cluster: Cluster) -> None:
    """Give their laws to the axes that are no degrees of freedom, once the trees are factored."""
    for index in range(len(cluster.axes)):
        own = cluster.axes[index]
        coordinate, any_row = cluster.coordinates[own.coordinate], -1
        for i in range(DRIVE_ROWS + 1 if coordinate.dof < 0 else 0):
            any_row = max(any_row, own.rows[i])
        if any_row < 0:
            continue
        if own.is_locked:
            _set_locked_axis(solver, cluster, own)
            row = cluster.rows[any_row]
            # The trees may forbid this motion already, as in a flat loop. Its error is then only rounding.
            if row.gain * _response_along(cluster, any_row) < IDLE_RESPONSE:
                row.low = row.high = 0.0
            continue
        if cluster.time == 0:
            own.drive.inertia = reciprocal(_response_along(cluster, any_row)) + own.drive.axis.armature
        set_drive(cluster, own, own.drive.inertia)
        if own.rows[EXTRA_ROW] >= 0:
            row = cluster.rows[own.rows[EXTRA_ROW]]
            row.gain, row.target, row.speed = own.drive.axis.armature, coordinate.speed, coordinate.speed


def _add_impulse(joint: ClusterJoint, on_a: Spatial) -> None:
    joint.force += on_a.linear
    joint.torque += on_a.torque_about(joint.anchor)


@kernel
def add_up_joints(cluster: Cluster) -> None:
    """Add the substep's impulses to each joint's totals.

    A link's joint gives it whatever it and all beyond it have gained, and have not got from anything else.
    """
    links, loads = cluster.multibody.links, cluster.loads
    for index in range(len(cluster.joints)):
        joint = cluster.joints[index]
        if joint.child >= 0:
            _add_impulse(joint, loads[joint.child].subtree * links[joint.child].sign)
        for i in range(joint.first_axis, joint.stop_axis):
            own = cluster.axes[i]
            coordinate = cluster.coordinates[own.coordinate]
            if coordinate.dof < 0:
                _add_impulse(joint, coordinate.wrenches[0] * coordinate.impulse)
            own.exerted += own.drive.effort * cluster.softness.h
            if own.rows[MOTOR_ROW] >= 0:
                own.exerted += cluster.rows[own.rows[MOTOR_ROW]].impulse


@kernel
def store_joints(solver: Solver, cluster: Cluster) -> None:
    """Write each joint's mean forces and its angles, and the forces that its rows had in the last substep."""
    inverse_dt, inverse_h = 1 / solver.dynamics.dt, cluster.softness.inverse_h
    for index in range(len(cluster.joints)):
        joint = cluster.joints[index]
        result = solver.impulses.joints[joint.row]
        if result.member < 0:  # Only a coupling or a tendon reads it.
            continue
        result.force, result.torque = joint.force * inverse_dt, joint.torque * inverse_dt
        result.angles, result.solved, result.stiffness, result.busy_time = joint.angles, 1, 0.0, 0.0
        for i in range(AXES):
            result.efforts[i] = result.slack[i % 4] = result.lock_forces[i % DISTANCE] = 0.0
        for i in range(joint.first_axis, joint.stop_axis):
            own = cluster.axes[i]
            result.efforts[own.axis] = own.exerted * inverse_dt
            for k in range(DRIVE_ROWS):
                force = cluster.rows[own.rows[k]].impulse * inverse_h if own.rows[k] >= 0 else double(0.0)
                result.drive_forces[own.axis * DRIVE_ROWS + k] = force
            if own.is_locked:
                result.lock_forces[own.axis] = cluster.rows[own.rows[EXTRA_ROW]].impulse * inverse_h
