"""The bodies of a cluster: the links of its trees, its loose bodies, and the bases that cannot be moved.

A loose body keeps its solver body, through which blocks of other constraints act on it too. It is a link
whose motion is given by that solver body, with six degrees of freedom for what the cluster's rows add.
"""

from jostle.articulations.kinematics import move_joint, place_link
from jostle.articulations.loading import add_base, add_dof, add_link, add_root, finite_axes
from jostle.articulations.records import GROUND_LINK, TreeLink
from jostle.collision.collider import ALL_AXES, slot_of
from jostle.constants import FAR, KICK_TOLERANCE, MAX_MASS, RIGID
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.math import UNIT_AXES, ZERO, Mat3, Quat, Vec3, dot
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import double, kernel, reciprocal, select, single, sqrt
from jostle.pipeline.data.bodies import StepBody, damped_share, turning
from jostle.pipeline.solver.articulations.records import Cluster, LinkLoads
from jostle.pipeline.solver.articulations.rows import add_block, in_rows, row_numbers, set_wrenches
from jostle.pipeline.solver.records import Solver
from jostle.state.joint_pose import center_of
from jostle.state.schema.body import BodyState
from jostle.state.schema.joint import LOCKABLE_AXIS_BITS


@kernel
def note_link(cluster: Cluster, index: int, slot: int, branch: int) -> LinkLoads:
    """Begin what the cluster keeps of the link that was added last."""
    link = cluster.multibody.links[index]
    cluster.loads.resize(index + 1)
    loads = cluster.loads[index]
    loads.slot, loads.branch = slot, branch
    loads.start_center, loads.start_rotation = link.center, link.rotation
    loads.from_wheels = loads.from_rows = loads.subtree = SPATIAL_ZERO
    for dof in range(link.first_dof, link.stop_dof):
        cluster.first_blocks[dof] = cluster.entry_of[dof] = -1
        cluster.scratch[dof] = loads.applied[dof - link.first_dof] = 0.0
    return loads


def _mass_roots(body: StepBody) -> Vec3:
    """√(1 / m) along each axis, which is to a velocity what S is to an angular velocity."""
    return Vec3(*(sqrt(double(part)) for part in body.inverse_mass))


def _solver_velocities(solver: Solver, slot: int) -> Spatial:
    """What the step has added to a loose body's velocities, in the units of its degrees of freedom."""
    body, roots = solver.dynamics.solver_bodies[slot], _mass_roots(solver.dynamics.bodies[slot])
    return Spatial(double(body.angular_velocity), body.velocity * Vec3(*map(reciprocal, roots)))


def _along(vector: Spatial, axis: int) -> float:
    return select(axis < RX, vector.linear[axis], vector.angular[axis - RX])


@kernel
def follow_body(solver: Solver, cluster: Cluster, index: int) -> None:
    """Give a loose or a kinematic body the pose and the twist that it has as the substep begins."""
    link, loads, time = cluster.multibody.links[index], cluster.loads[index], cluster.time
    body, solver_body = solver.dynamics.bodies[loads.slot], solver.dynamics.solver_bodies[loads.slot]
    velocity, spin = double(body.velocity), double(body.angular_velocity)
    center, turn = loads.start_center.plus(velocity, time), Quat.from_turn(spin * time)
    if link.stop_dof > link.first_dof and time > 0:
        velocity += solver_body.velocity
        spin += body.inverse_inertia_root.apply(solver_body.angular_velocity)
        center, turn = center + solver_body.delta_position, double(turning(body, solver_body, single(time)))
    link.center, link.rotation = center, turn * loads.start_rotation
    link.twist = Spatial.twist(spin, velocity, center)
    for i in range(link.first_dof, link.stop_dof):
        dof = cluster.multibody.dofs[i]
        if dof.axis < RX:
            dof.twist = Spatial(ZERO, UNIT_AXES[dof.axis] * _mass_roots(body)[dof.axis])
        else:
            dof.twist = Spatial.twist(double(body.inverse_inertia_root[dof.axis - RX]), double(ZERO), center)
        dof.speed = _along(_solver_velocities(solver, loads.slot), dof.axis) if time > 0 else double(0.0)


@kernel
def _read_wheels(solver: Solver, link: TreeLink, loads: LinkLoads) -> None:
    """Give a link the impulse that wheels now have on it."""
    total = solver.vehicles.on_links[loads.slot]
    wrench = Spatial.wrench(double(total.angular), double(total.linear), link.center)
    link.impulse, loads.from_wheels = link.impulse + (wrench - loads.from_wheels), wrench


@kernel
def _show_to_wheels(solver: Solver, link: TreeLink, slot: int) -> None:
    """Give a link's solver body, which is all that wheels see, the solved velocities. S⁻¹ is Sᵀ I."""
    body, solver_body = solver.dynamics.bodies[slot], solver.dynamics.solver_bodies[slot]
    twist = link.twist + link.change
    solver_body.velocity = twist.velocity_at(link.center) - body.velocity
    momentum = link.inertia.apply(twist.angular - body.angular_velocity)
    solver_body.angular_velocity = body.inverse_inertia_root.project(momentum)


@kernel
def read_loose_bodies(solver: Solver, cluster: Cluster) -> bool:
    """Take what forces and blocks have done to each loose body in this substep as an impulse on it.

    Says whether that differs from what the last solve was given.
    """
    has_changed = False
    for index in range(1, len(cluster.multibody.links)):
        link, loads = cluster.multibody.links[index], cluster.loads[index]
        if link.parent < 0 and link.stop_dof > link.first_dof:
            now = _solver_velocities(solver, loads.slot)
            for axis in range(DISTANCE):
                dof = cluster.multibody.dofs[link.first_dof + axis]
                impulse = _along(now, axis) - loads.applied[axis] - dof.speed
                has_changed |= abs(impulse - dof.impulse) > 1e-6 * abs(_along(now, axis))
                dof.impulse = impulse
        elif loads.branch >= 0 and solver.vehicles.act_on_link(loads.slot):
            _read_wheels(solver, link, loads)
            has_changed = True
    return has_changed


@kernel
def write_loose_bodies(solver: Solver, cluster: Cluster) -> None:
    """Give each loose body's solver body the velocities that were solved for."""
    dofs = cluster.multibody.dofs
    for index in range(1, len(cluster.multibody.links)):
        link, loads = cluster.multibody.links[index], cluster.loads[index]
        if loads.branch >= 0 and solver.vehicles.act_on_link(loads.slot):
            _show_to_wheels(solver, link, loads.slot)
        if link.parent >= 0 or link.stop_dof == link.first_dof:
            continue
        linear = angular = double(ZERO)
        for axis in range(DISTANCE):
            dof = dofs[link.first_dof + axis]
            loads.applied[axis] = dof.change - dof.impulse
            if axis < RX:
                linear = linear.plus(dof.twist.linear, dof.speed + dof.change)
            else:
                angular = angular.plus(UNIT_AXES[axis - RX], dof.speed + dof.change)
        solver_body = solver.dynamics.solver_bodies[loads.slot]
        solver_body.velocity, solver_body.angular_velocity = linear, angular


@kernel
def link_for(solver: Solver, cluster: Cluster, row: int) -> int:
    """The link of a body, which is added if it is loose and new, or cannot be moved. Row −1 is the world."""
    if row < 0:
        return GROUND_LINK
    vertex, multibody = solver.collision.identities[row].vertex, cluster.multibody
    if vertex > 0 and solver.clusters.link_of[vertex] >= 0:
        return solver.clusters.link_of[vertex]
    index = add_base(multibody, solver.state, row)
    link = multibody.links[index]
    if vertex > 0:
        solver.clusters.link_of[vertex] = index
        for axis in range(DISTANCE):
            dof = multibody.dofs[add_dof(multibody, link, axis)]
            dof.reaction, dof.scale = SPATIAL_ZERO, 1.0
    note_link(cluster, index, slot_of(vertex), -1)
    follow_body(solver, cluster, index)
    return index


@kernel
def _add_hold(cluster: Cluster, link: int, axes: int, is_turn: bool, is_in_body: bool) -> None:
    if axes:
        cluster.holds.resize(len(cluster.holds) + 1)
        hold = cluster.holds[len(cluster.holds) - 1]
        hold.link, hold.axes, hold.is_turn, hold.is_in_body = link, axes, is_turn, is_in_body
        hold.block = add_block(cluster, link, GROUND_LINK)


@kernel
def _add_holds(solver: Solver, cluster: Cluster, index: int) -> None:
    """Add rows for a link's locked axes, unless it is a root, and for those along which
    nothing can move it.
    """
    link = cluster.multibody.links[index]
    body = solver.state.bodies[link.row]
    locked, (x, y, z) = body.lock * (link.joint >= 0), finite_axes(body.inertia)
    _add_hold(cluster, index, locked & ALL_AXES if body.mass <= MAX_MASS else ALL_AXES, False, False)
    _add_hold(cluster, index, locked >> RX, True, False)
    _add_hold(cluster, index, (x == 0) + 2 * (y == 0) + 4 * (z == 0), True, True)


def _unit_rows() -> Vec3:
    """The x, y and z axis, in the first three rows."""
    return Vec3(*(select(row_numbers() == axis, in_rows(1.0), 0.0) for axis in range(3)))


@kernel
def measure_holds(solver: Solver, cluster: Cluster) -> None:
    """Have each held axis keep the speed with which its body began the step."""
    for i in range(len(cluster.holds)):
        hold, zero = cluster.holds[i], in_rows(ZERO)
        link, block = cluster.multibody.links[hold.link], cluster.blocks[hold.block]
        body = solver.dynamics.bodies[cluster.loads[hold.link].slot]
        axes = link.rotation.rotate(_unit_rows()) if hold.is_in_body else _unit_rows()
        wrench = Spatial(axes, zero) if hold.is_turn else Spatial.wrench(zero, axes, link.center)
        set_wrenches(cluster, block, wrench, -wrench)
        block.target = dot(axes, body.angular_velocity if hold.is_turn else body.velocity)
        block.gain = RIGID * (cluster.inertia if hold.is_turn else cluster.mass)
        block.high = select(1 << row_numbers() & hold.axes != 0, FAR, 0.0)
        block.low = -block.high


def _root_freedoms(body: BodyState) -> int:
    """The axes of a root, less those that are locked and those on which an infinite mass stands still."""
    stands = (body.mass > MAX_MASS) & (body.velocity.length() == 0)
    is_upright = (finite_axes(body.inertia).largest() == 0) & (body.angular_velocity.length() == 0)
    held = body.lock | select(stands, ALL_AXES, 0) | select(is_upright, ALL_AXES << RX, 0)
    return ~held & LOCKABLE_AXIS_BITS


@kernel
def add_branch(solver: Solver, cluster: Cluster, branch_index: int) -> int:
    """Add a link of a tree, after its parent. Gives its index."""
    branch, state, multibody = solver.forest.branches[branch_index], solver.state, cluster.multibody
    if branch.joint < 0:
        index = add_root(multibody, state, branch.row, _root_freedoms(state.bodies[branch.row]))
    else:
        joint = state.joints[branch.joint]
        parent = link_for(solver, cluster, joint.b if joint.a == branch.row else joint.a)
        index = add_link(multibody, state, branch.joint, branch.row, parent)
    solver.clusters.link_of[branch.slot] = index
    link, loads = multibody.links[index], note_link(cluster, index, branch.slot, branch_index)

    # Damping makes a body answer forces as if it were heavier.
    body, source, dt = solver.dynamics.bodies[branch.slot], state.bodies[branch.row], solver.dynamics.dt
    factor = 1 / double(damped_share(source.angular_damping, dt))
    link.mass /= damped_share(source.linear_damping, dt)
    link.body_inertia = Mat3(
        link.body_inertia.x * factor, link.body_inertia.y * factor, link.body_inertia.z * factor
    )
    link.inertia = Mat3(link.inertia.x * factor, link.inertia.y * factor, link.inertia.z * factor)
    loads.force = body.acceleration * link.mass
    loads.torque = link.inertia.apply(double(body.inverse_inertia_root.apply(body.angular_acceleration)))

    loads.velocity, loads.body_spin = (
        body.velocity,
        link.rotation.inverse().rotate(double(body.angular_velocity)),
    )

    cluster.mass += link.mass
    cluster.inertia += (link.inertia.x.x + link.inertia.y.y + link.inertia.z.z) / 3
    cluster.inertia += link.mass * dot(link.anchor, link.anchor)
    for dof in range(link.first_dof, link.stop_dof):
        cluster.inertia += multibody.dofs[dof].armature
    _add_holds(solver, cluster, index)
    return index


@kernel
def find_kicks(cluster: Cluster) -> bool:
    """Give each link, as its impulse, the momentum of its body that its joint does not allow.

    Says whether any is more than rounding, as after a blow or when a kinematic base has changed its speed.
    """
    greatest = fastest = double(0.0)
    for index in range(1, len(cluster.multibody.links)):
        link = cluster.multibody.links[index]
        if link.parent >= 0:
            loads = cluster.loads[index]
            own = Spatial.twist(link.rotation.rotate(loads.body_spin), loads.velocity, link.center)
            kick = own - link.twist
            link.impulse = link.momentum(kick)
            greatest, fastest = max(greatest, kick.dot(kick)), max(fastest, own.dot(own))
    return greatest > KICK_TOLERANCE**2 * fastest


def displacement_of(solver: Solver, cluster: Cluster, link: TreeLink) -> Vec3:
    """How far closing the joints has moved a link from where its body is in the state."""
    return link.center - center_of(solver.state.bodies[link.row], cluster.multibody.origin)


@kernel
def move_links(solver: Solver, cluster: Cluster) -> None:
    """Bring every link to the end of the substep, whose time the cluster already has."""
    multibody = cluster.multibody
    for index in range(1, len(multibody.links)):
        link = multibody.links[index]
        if link.parent >= 0:
            if cluster.is_too_fast:
                twist, loads = link.twist + link.change, cluster.loads[index]
                loads.velocity = twist.velocity_at(link.center)
                loads.body_spin = link.rotation.inverse().rotate(twist.angular)
            for i in range(link.first_dof, link.stop_dof):
                multibody.dofs[i].speed += multibody.dofs[i].change
            move_joint(multibody, link, cluster.travels)
            place_link(multibody, link)
        elif cluster.loads[index].slot:
            follow_body(solver, cluster, index)


@kernel
def _keep_held_speeds(solver: Solver, cluster: Cluster) -> None:
    """End each held axis at the speed with which it began. The next step would keep any error for good."""
    for i in range(len(cluster.holds)):
        hold = cluster.holds[i]
        loads = cluster.loads[hold.link]
        body, end = solver.dynamics.bodies[loads.slot], solver.forest.branches[loads.branch].end_state
        for axis in range(RX):
            along = UNIT_AXES[axis] * select(hold.axes >> axis & 1 != 0, 1.0, 0.0)
            along = end.rotation.rotate(along) if hold.is_in_body else along
            if hold.is_turn:
                end.angular_velocity += along * dot(along, body.angular_velocity - end.angular_velocity)
            else:
                end.velocity += along * dot(along, body.velocity - end.velocity)


@kernel
def store_links(solver: Solver, cluster: Cluster) -> None:
    """Write the end state of each link of a tree."""
    for index in range(1, len(cluster.multibody.links)):
        link, branch = cluster.multibody.links[index], cluster.loads[index].branch
        if branch >= 0:
            end, rotation = solver.forest.branches[branch].end_state, link.rotation.unit()
            center = double(solver.state.bodies[link.row].center_of_mass)
            end.position = cluster.multibody.origin + (link.center - rotation.rotate(center))
            end.rotation, end.velocity = rotation, link.twist.velocity_at(link.center)
            end.angular_velocity = link.twist.angular
    _keep_held_speeds(solver, cluster)
