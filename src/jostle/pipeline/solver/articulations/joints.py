"""The rows of a cluster's joints: their drives, and the locked axes that no tree holds."""

from jostle.articulations.loading import TURN_BITS, free_axes
from jostle.articulations.records import GROUND_LINK, TreeLink
from jostle.constants import (
    BREAKING_EXCESS,
    CLUSTER_CORRECTION,
    CLUSTER_RIGIDITY,
    DRIFT_SHARE,
    FAR,
    HARD_DRIVE,
    IDLE_RESPONSE,
    MAX_DRIFT_SPEED,
    MAX_JOINT_SPEED,
)
from jostle.geometry.joint_axes import AXES, DISTANCE, RX, aimed_at, lock_error
from jostle.math import UNIT_AXES, ZERO, Quat, Vec3
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import (
    bit_count,
    clamp,
    copy_record,
    double,
    fma,
    into_lanes,
    kernel,
    lane_sum,
    lane_value,
    minimum,
    reciprocal,
    select,
    single,
    where_needed,
)
from jostle.pipeline.data.joint_graph import joint_acts
from jostle.pipeline.solver.articulations.links import link_for
from jostle.pipeline.solver.articulations.records import Cluster, ClusterJoint, JointAxis, RowBlock
from jostle.pipeline.solver.articulations.rows import (
    add_block,
    in_rows,
    measure_dof,
    project,
    row_numbers,
    set_wrenches,
)
from jostle.pipeline.solver.joints.drives import LIMIT_ROW, MOTOR_ROW, DriveRows
from jostle.pipeline.solver.records import Solver
from jostle.state.joint_pose import JointPose, measure_axis, unit_rotation
from jostle.state.schema.joint import DRIVE_ROWS, SPEED_MOTOR, JointState


@kernel
def _dof_of(cluster: Cluster, child: TreeLink, source: JointState, axis: int) -> int:
    """The degree of freedom that an axis of a link's joint is, or −1.

    Where a joint turns three ways, its angles are not its degrees of freedom. Those serve only for speeds,
    and for a ball motor.
    """
    law = source.axes[axis]
    reads_angle = (
        law.has_limit or (law.motor > SPEED_MOTOR and not source.has_ball_motor) or axis == source.main_axis
    )
    if axis >= RX and reads_angle and bit_count(free_axes(source) & TURN_BITS) > 1:
        return -1
    for index in range(child.first_dof, child.stop_dof):
        if cluster.multibody.dofs[index].axis == axis:
            return index
    return -1


@kernel
def _add_axis(solver: Solver, cluster: Cluster, joint: ClusterJoint, axis: int) -> None:
    """Add an axis of the last joint, with its block."""
    source, index = solver.state.joints[joint.row], len(cluster.axes)
    cluster.axes.resize(index + 1)
    own, joint.stop_axis = cluster.axes[index], index + 1
    dof = _dof_of(cluster, cluster.multibody.links[joint.child], source, axis) if joint.child >= 0 else -1
    own.joint, own.axis, own.exerted = len(cluster.joints) - 1, axis, 0.0
    own.block = add_block(cluster, joint.links[0], joint.links[1])
    own.is_locked = dof < 0 and source.locked >> axis & 1  # A degree of freedom is locked by its limit's row.
    copy_record(own.drive.axis, source.axes[axis])
    own.drive.effort = solver.impulses.joints[joint.row].efforts[axis]
    joint.has_wrenches |= dof < 0 or source.has_ball_motor
    block = cluster.blocks[own.block]
    block.axis = index
    if dof >= 0:
        measure_dof(cluster, own.block, dof, double(1.0))
    if solver.state.settings.warm_start and source.is_warm:
        block.impulse = _carried_forces(source, axis, own.is_locked != 0) * cluster.softness.h


def _carried_forces(source: JointState, axis: int, is_locked: bool) -> float:
    drive = into_lanes(source.drive_forces[axis * DRIVE_ROWS + i] for i in range(DRIVE_ROWS))
    lock = select(row_numbers() == 0, source.lock_forces[minimum(axis, DISTANCE - 1)], 0.0)
    return select(is_locked, lock, drive)


@kernel
def add_joint(solver: Solver, cluster: Cluster, row: int, child: int) -> int:
    """Add the joint by which a link hangs, or with a `child` of −1 one that is in no tree.

    Gives its index.
    """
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
    error = (pose.rotation * source.ball_target.inverse()).turn() if source.has_ball_motor else double(ZERO)
    for i in range(joint.first_axis, joint.stop_axis):
        own = cluster.axes[i]
        block, is_aimed = cluster.blocks[own.block], source.has_ball_motor and RX <= own.axis < DISTANCE
        if block.dof >= 0:
            if is_aimed:
                cluster.multibody.dofs[block.dof].position, own.drive.axis.target = error[own.axis - RX], 0.0
            continue
        if own.is_locked and own.axis >= RX:
            value, gradient = lock_error(pose.rotation, own.axis - RX, double(own.drive.axis.low))
            wrench = pose.wrench(own.axis, gradient)
        else:
            value, wrench = measure_axis(pose, source, own.axis, joint.angles)
            value -= own.drive.axis.low if own.is_locked else 0.0
            _count_turns(joint, own.axis, value)
        if is_aimed:
            limited = value, pose.frame_b.inverse().rotate(wrench.angular)
            value, gradient, own.drive.axis.target = aimed_at(
                error, own.axis - RX, limited, own.drive.axis.has_limit
            )
            wrench = pose.wrench(own.axis, gradient)
        block.value = value
        set_wrenches(cluster, block, wrench, -wrench)


@kernel
def _count_turns(joint: ClusterJoint, axis: int, value: float) -> None:
    if RX <= axis < DISTANCE:
        joint.angles = joint.angles.across(UNIT_AXES[axis - RX]).plus(UNIT_AXES[axis - RX], value)


@kernel
def measure_joints(solver: Solver, cluster: Cluster) -> None:
    """Find the value and the speed of every axis."""
    for index in range(len(cluster.joints)):
        if cluster.joints[index].has_wrenches:
            _measure_wrenches(solver, cluster, cluster.joints[index])
    for index in range(len(cluster.axes)):
        block = cluster.blocks[cluster.axes[index].block]
        if block.dof >= 0:
            block.value = cluster.multibody.dofs[block.dof].position
            block.speed = cluster.multibody.dofs[block.dof].speed


def set_drive(cluster: Cluster, block: RowBlock, inertia: float) -> None:
    """Give the rows of a driven axis their laws for this substep, given the inertia that it has to move."""
    drive, softness = cluster.axes[block.axis].drive, cluster.softness
    position, speed = single(lane_value(block.value, 0)), single(lane_value(block.speed, 0))
    drive.inertia, drive.start = inertia, select(cluster.time == 0, position, drive.start)
    hard = CLUSTER_CORRECTION * softness.inverse_h, HARD_DRIVE
    laws = [
        *DriveRows(drive, position, speed, softness, single(cluster.time), hard, is_converged=True).all(
            relax=False
        )
    ]
    force, block.gain, block.low, block.high = (
        double(into_lanes(getattr(law, name) for law in laws)) for name in ("force", "gain", "low", "high")
    )

    # A hard limit that has been passed pushes the joint back without giving it speed.
    limit = laws[LIMIT_ROW]
    is_bias = (row_numbers() == LIMIT_ROW) & ((limit.loaded > 0) & (drive.axis.limit_stiffness > FAR))
    block.target = block.bias = where_needed(is_bias, lambda: force * reciprocal(block.gain), in_rows(0.0))
    block.force = select(is_bias, 0.0, force)


@kernel
def lock_law(cluster: Cluster, error: float, is_length: bool) -> tuple[float, float, float]:
    """The gain, the target and the bias of a rigid row that undoes an error.

    A joint that swings leaves its path a little in every substep, and the speed that undoes that belongs to
    the swing. Only what is beyond that is bias.
    """
    target = clamp(
        -error * CLUSTER_CORRECTION * cluster.softness.inverse_h, -MAX_JOINT_SPEED, MAX_JOINT_SPEED
    )
    drift = max(DRIFT_SHARE * cluster.top_speed, MAX_DRIFT_SPEED)
    gain = CLUSTER_RIGIDITY * (cluster.mass if is_length else cluster.inertia)
    return gain, target, target - clamp(target, -drift, drift)


@kernel
def _response_of(cluster: Cluster, block: RowBlock) -> float:
    """The speed that a unit impulse along an axis would give it. It leaves no entries behind."""
    project(cluster, block)
    cluster.entries.resize(block.first_entry)
    return lane_value(block.diagonal - block.compliance, 0)


@kernel
def _set_lock(solver: Solver, cluster: Cluster, own: JointAxis) -> None:
    """Give the row of a locked axis its law. Over the step it exerts no more than its joint can bear."""
    joint, block = cluster.joints[own.joint], cluster.blocks[own.block]
    source = solver.state.joints[joint.row]
    gain, target, bias = lock_law(cluster, lane_value(block.value, 0), own.axis < RX)
    strength, borne = select(
        own.axis < RX, (source.break_force, joint.force), (source.break_torque, joint.torque)
    )
    most = clamp(strength * solver.dynamics.dt * (1 + BREAKING_EXCESS) - borne.length(), 0.0, FAR)
    # The trees may forbid this motion already, as in a flat loop. Its error is then only rounding.
    if gain * _response_of(cluster, block) < IDLE_RESPONSE:
        most = double(0.0)
    block.gain, block.target, block.bias, block.high = select(
        row_numbers() == 0, (gain, target, bias, most), (0.0, 0.0, 0.0, 0.0)
    )
    block.low = -block.high


@kernel
def set_other_axes(solver: Solver, cluster: Cluster) -> None:
    """Give their laws to the axes that are no degrees of freedom, once the trees are factored."""
    for index in range(len(cluster.axes)):
        own = cluster.axes[index]
        block, armature = cluster.blocks[own.block], own.drive.axis.armature
        if block.dof >= 0 or solver.impulses.joints[cluster.joints[own.joint].row].member < 0:
            continue
        if own.is_locked:
            _set_lock(solver, cluster, own)
            continue
        if cluster.time == 0:
            own.drive.inertia = reciprocal(_response_of(cluster, block)) + armature
        set_drive(cluster, block, own.drive.inertia)
        added = select(row_numbers() == 0, armature, 0.0)  # It resists a change of speed, in the row of drag.
        block.gain, block.force = block.gain + added, fma(added, block.speed, block.force)


def _add_impulse(joint: ClusterJoint, on_a: Spatial) -> None:
    joint.force += on_a.linear
    joint.torque += on_a.torque_about(joint.anchor)


@kernel
def note_impulses(cluster: Cluster, block: RowBlock, impulse: float) -> None:
    """Add impulses along a block's wrenches to its links' `from_rows`, and to its joint's totals if it has
    one.
    """
    for side in range(2):
        if block.links[side] != GROUND_LINK:
            loads = cluster.loads[block.links[side]]
            loads.from_rows = loads.from_rows.plus(
                lane_sum(block.wrenches[side] * impulse), block.shares[side]
            )
    if block.axis >= 0:
        _add_impulse(cluster.joints[cluster.axes[block.axis].joint], lane_sum(block.wrenches[0] * impulse))


@kernel
def add_up_links(cluster: Cluster) -> None:
    """Add to the totals of the links' joints what they have passed on in the last solve.

    A link's joint gives it whatever it and all beyond it have gained, and have not got from anything else.
    """
    links, loads = cluster.multibody.links, cluster.loads
    for index in range(len(loads)):
        loads[index].subtree = SPATIAL_ZERO
    for index in range(len(cluster.joints) - 1, -1, -1):
        joint = cluster.joints[index]
        if joint.child >= 0:
            link, own = links[joint.child], loads[joint.child]
            impulse = own.subtree + link.momentum(link.change) - link.impulse - own.from_rows
            loads[link.parent].subtree += impulse
            joint.anchor = link.pivot
            _add_impulse(joint, impulse * link.sign)


@kernel
def add_up_axes(cluster: Cluster) -> None:
    """Add the substep's impulses of each axis to its own total and to its joint's."""
    for index in range(len(cluster.axes)):
        own = cluster.axes[index]
        block = cluster.blocks[own.block]
        own.exerted += own.drive.effort * cluster.softness.h + lane_value(block.impulse, MOTOR_ROW)
        if block.dof < 0:
            note_impulses(cluster, block, block.impulse)


@kernel
def store_joints(solver: Solver, cluster: Cluster) -> None:
    """Write each joint's mean forces and its angles, and the forces that its rows had in the last substep."""
    inverse_dt, inverse_h = 1 / solver.dynamics.dt, cluster.softness.inverse_h
    for index in range(len(cluster.joints)):
        joint = cluster.joints[index]
        result = solver.impulses.joints[joint.row]
        if result.member < 0:  # Only a coupling or a tendon reads it.
            continue
        for i in range(AXES):
            result.efforts[i] = result.slack[i % 4] = result.lock_forces[i % DISTANCE] = 0.0
        for i in range(joint.first_axis, joint.stop_axis):
            own = cluster.axes[i]
            block = cluster.blocks[own.block]
            if block.dof >= 0:
                _count_turns(joint, own.axis, cluster.multibody.dofs[block.dof].position)
            result.efforts[own.axis] = own.exerted * inverse_dt
            for k in range(DRIVE_ROWS):
                result.drive_forces[own.axis * DRIVE_ROWS + k] = lane_value(block.impulse, k) * inverse_h
            if own.is_locked:
                result.lock_forces[own.axis] = lane_value(block.impulse, 0) * inverse_h
        result.force, result.torque = joint.force * inverse_dt, joint.torque * inverse_dt
        result.angles, result.solved, result.stiffness, result.busy_time = joint.angles, 1, 0.0, 0.0
