"""Bounds how far drives can move the links of a tree within the step, and pads their colliders by that.

Contacts are found for the velocities with which a step begins. A motor can take a light finger from rest
right through what it should grip within one step, and that finger must get its contact too.
"""

from jostle.articulations.loading import free_axes
from jostle.constants import FAR, MAX_DRIVEN_TURN, MAX_JOINT_SPEED, SLOP, TREE_GRAIN
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.math import ZERO, dot
from jostle.native import bit_count, double, kernel, parallel, reciprocal, select, single
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.forest import Branch
from jostle.pipeline.data.joint_graph import vertices_of
from jostle.state.joint_pose import center_of, measure_axis, pose_of, twist_of
from jostle.state.schema.joint import ACCELERATION_SPRING, NO_MOTOR, POSITION_MOTOR, SPEED_MOTOR, Axis


def _motor_travel(axis: Axis, position: float, speed: float, mobility: float, dt: float) -> float:
    """How far a motor may take its axis from where that would coast to, in m or rad."""
    error, lag = axis.target - position, axis.target_velocity - speed
    fastest = select(axis.max_velocity < MAX_JOINT_SPEED, axis.max_velocity, MAX_JOINT_SPEED) * dt
    seeks = (axis.motor == POSITION_MOTOR) | (axis.motor != SPEED_MOTOR) & (axis.stiffness > 0)
    wanted = select(seeks, select(abs(error) < fastest, abs(error), fastest), 0.0) + abs(lag) * dt
    is_hard = (axis.motor <= POSITION_MOTOR) | (axis.motor == ACCELERATION_SPRING) | (axis.damping < 0)
    force = select(is_hard, FAR, axis.stiffness * abs(error) + axis.damping * abs(lag))
    most = select(force < axis.max_force, force, axis.max_force) * mobility
    return select(axis.motor == NO_MOTOR, 0.0, select(wanted < most, wanted, most))


@kernel
def _add_travel(branch: Branch, axis: int, travel: float) -> None:
    if axis < RX:
        branch.shift += travel
    else:
        branch.turn += travel


@kernel
def _measure_branches(builder: Builder, start: int, stop: int) -> None:
    """Find what each joint's own motors may do. An axis has at least its own body to move."""
    state, dt = builder.state, builder.dynamics.dt
    for index in range(start, stop):
        branch = builder.forest.branches[index]
        branch.position = branch.mobility = branch.travel = branch.shift = branch.turn = 0.0
        if branch.joint < 0:
            continue
        joint, body = state.joints[branch.joint], builder.dynamics.bodies[branch.slot]
        origin = center_of(state.bodies[branch.row], double(ZERO))
        pose = pose_of(state.bodies, joint, origin)
        relative = twist_of(state.bodies, joint.a, origin) - twist_of(state.bodies, joint.b, origin)
        for axis in range(DISTANCE):
            if axis != joint.main_axis and not (joint.driven >> axis & 1):
                continue
            position, wrench = measure_axis(pose, joint, axis, double(joint.angles))
            root = body.inverse_inertia_root.project(single(wrench.angular))
            inertia = reciprocal(body.inverse_mass.largest() if axis < RX else dot(root, root))
            mobility = dt * dt * reciprocal(inertia + joint.axes[axis].armature)
            speed = single(wrench.dot(relative))
            _add_travel(branch, axis, _motor_travel(joint.axes[axis], single(position), speed, mobility, dt))
            if axis == joint.main_axis:
                branch.position, branch.mobility = position, mobility


@kernel
def _branch_of_joint(builder: Builder, row: int) -> int:
    """The branch that hangs by a joint, or −1."""
    a, b = vertices_of(builder.collision, builder.state.joints[row])
    index = max(builder.forest.branch_of[max(a, 0)], builder.forest.branch_of[max(b, 0)])
    return index if index >= 0 and builder.forest.branches[index].joint == row else -1


@kernel
def _add_efforts(builder: Builder) -> None:
    """Add what efforts and the actuators of tendons may do."""
    state, branches = builder.state, builder.forest.branches
    for i in range(len(state.efforts)):
        index = _branch_of_joint(builder, state.efforts[i].row)
        if index >= 0:
            branches[index].travel += abs(state.efforts[i].value) * branches[index].mobility
    for first in range(len(state.tendons)):
        tendon, length = state.tendons[first], 0.0
        for i in range(first, first + tendon.terms):
            index = _branch_of_joint(builder, state.tendons[i].row)
            length += state.tendons[i].coefficient * branches[index].position if index >= 0 else 0.0
        force = tendon.force_at(length)
        most = abs(force) / -tendon.bias.y if tendon.bias.y < 0 else FAR  # A servo stops at its target.
        force = min(abs(force), max(-tendon.min_force, tendon.max_force))
        for i in range(first, first + tendon.terms):
            index, gear = _branch_of_joint(builder, state.tendons[i].row), abs(state.tendons[i].coefficient)
            if index >= 0:
                branches[index].travel += min(
                    force * gear * branches[index].mobility, most * reciprocal(gear)
                )


@kernel
def _pass_through_gears(builder: Builder) -> None:
    """A follower goes as far as its leader takes it."""
    couplings, branches = builder.state.couplings, builder.forest.branches
    for i in range(len(couplings)):
        one = _branch_of_joint(builder, couplings[i].follower)
        other = _branch_of_joint(builder, couplings[i].leader)
        if min(one, other) >= 0:
            leader = branches[other]
            branches[one].travel += abs(couplings[i].ratio) * (leader.travel + leader.shift + leader.turn)


@kernel
def _pad_branch(builder: Builder, branch: Branch) -> None:
    """Add a branch's motion to its parent's, and pad its collider."""
    colliders, dt = builder.collision.colliders, builder.dynamics.dt
    collider, joint = colliders[branch.row], builder.state.joints[branch.joint]
    _add_travel(branch, joint.main_axis, branch.travel)
    anchor = joint.anchor_a if joint.a == branch.row else joint.anchor_b
    turn = min(branch.turn, MAX_DRIVEN_TURN)
    arm = (single(anchor) - builder.state.bodies[branch.row].center_of_mass).length()
    shift = min(branch.shift, MAX_JOINT_SPEED * dt) + turn * arm
    if branch.parent >= 0:
        parent = builder.forest.branches[branch.parent]
        above = colliders[parent.row]
        apart = (single(collider.position - above.position) + collider.center - above.center).length()
        shift, turn = shift + parent.shift + parent.turn * apart, min(turn + parent.turn, MAX_DRIVEN_TURN)
    branch.shift, branch.turn = shift, turn
    reach = min(shift + turn * collider.outer_radius, MAX_JOINT_SPEED * dt)
    if reach > SLOP:
        collider.reach, collider.bounds = reach, collider.bounds.padded(reach)
        builder.collision.identities[branch.row].fingerprint = 0  # Its cached manifolds lack the far points.


@kernel
def _pad_trees(builder: Builder, start: int, stop: int) -> None:
    """Pad the colliders of some trees, and note at each root how much room the solver needs for its tree."""
    branches = builder.forest.branches
    for tree in range(start, stop):
        first = builder.forest.roots[tree]
        root = branches[first]
        root.most_dofs, root.axes, root.spin = 0, 0, 0.0
        for index in range(first, root.stop):
            branch, dofs = branches[index], DISTANCE
            if branch.joint >= 0:
                _pad_branch(builder, branch)
                joint = builder.state.joints[branch.joint]
                dofs = bit_count(free_axes(joint))
                root.axes += bit_count(joint.driven | joint.locked & free_axes(joint)) + 1
            branch.dof_depth = dofs + (branches[branch.parent].dof_depth if branch.parent >= 0 else 0)
            root.most_dofs = max(root.most_dofs, branch.dof_depth)
            spin = builder.dynamics.bodies[branch.slot].angular_velocity.length()
            root.spin = max(root.spin, spin * branch.has_children)


@kernel
def pad_for_drives(builder: Builder) -> None:
    """Give the collider of each link its `reach`, once the trees are known."""
    forest = builder.forest
    parallel(builder.thread_pool, _measure_branches, builder, len(forest.branches), 8 * TREE_GRAIN)
    _add_efforts(builder)
    _pass_through_gears(builder)
    parallel(builder.thread_pool, _pad_trees, builder, len(forest.roots), TREE_GRAIN)
