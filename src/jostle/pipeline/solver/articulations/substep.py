"""One substep of a cluster: it is begun, solved, relaxed if any row had a bias, and finished.

A row along one degree of freedom, such as a motor or a limit, is first guessed to be either within its bounds
or at one. Either way the articulated-body algorithm solves it exactly, and contacts then feel the motor's
stiffness. If the answer contradicts a guess, that row is iterated and the substep is solved again.
"""

from jostle.articulations.articulated_body import (
    articulated_momentum,
    attach,
    detach,
    eliminate,
    pass_inward,
    pass_outward,
)
from jostle.articulations.newton_euler import find_bias, inertial_wrench
from jostle.articulations.records import TreeLink
from jostle.constants import (
    BALANCE_SHARE,
    CLUSTER_TOLERANCE,
    CLUSTER_WORK,
    MAX_CLUSTER_ROUNDS,
    MAX_KEPT_BIAS,
    MAX_SOLVED_TURN,
    MIDPOINT_ITERATIONS,
    MIDPOINT_TOLERANCES,
    WEAKEST_DOF,
)
from jostle.geometry.joint_axes import RX
from jostle.math import Vec3, cross, dot
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import (
    any_lane,
    double,
    fma,
    kernel,
    lane_sum,
    negate,
    reciprocal,
    select,
    sqrt,
)
from jostle.pipeline.solver.articulations import contacts, joints, links, momentum, tendons
from jostle.pipeline.solver.articulations.iteration import iterate
from jostle.pipeline.solver.articulations.records import IMPLICIT, ITERATED, SATURATED, Cluster
from jostle.pipeline.solver.articulations.rows import (
    in_rows,
    project,
    solved_speed,
    wanted_impulse,
    within_bounds,
)
from jostle.pipeline.solver.records import Solver

BARE, WITH_ROWS, WITH_NEW_ROWS = range(3)  # The trees are factored alone, or with their implicit rows.


@kernel
def _is_balanced_wheel(cluster: Cluster, link: TreeLink) -> bool:
    """Whether a link only turns about an axis through its center, and carries no other."""
    if link.stop_dof != link.first_dof + 1:
        return False
    axis = cluster.multibody.dofs[link.first_dof].twist.angular
    offset = cross(axis, link.center - link.pivot)
    return link.mass * dot(offset, offset) < BALANCE_SHARE * dot(axis, link.inertia.apply(axis))


@kernel
def _fastest_spin(solver: Solver, cluster: Cluster, share: float) -> float:
    """The spin of the fastest link whose turning changes the mass matrix, with a share of
    its `change` added.
    """
    most = double(0.0)
    for index in range(1, len(cluster.multibody.links)):
        link, branch = cluster.multibody.links[index], cluster.loads[index].branch
        spin = link.twist.angular.plus(link.change.angular, share)
        if dot(spin, spin) > most and branch >= 0:
            is_wheel = not solver.forest.branches[branch].has_children and _is_balanced_wheel(cluster, link)
            most = most if is_wheel else dot(spin, spin)
    return sqrt(most)  # type: ignore[no-any-return]


@kernel
def find_speeds(solver: Solver, cluster: Cluster) -> None:
    """Find the cluster's `spin` and `top_speed`."""
    most = double(0.0)
    for index in range(1, len(cluster.multibody.links)):
        link = cluster.multibody.links[index]
        velocity = link.twist.velocity_at(link.center)
        most = max(most, dot(velocity, velocity))
    cluster.spin, cluster.top_speed = _fastest_spin(solver, cluster, double(0.0)), sqrt(most)


@kernel
def _apply_forces(cluster: Cluster) -> None:
    """Give each link the impulse of its forces, less what its motion alone calls for.

    That motion is taken at the mean of the speeds before and after the substep, as far as those are known.
    With the speeds before it alone, a swinging tree would gain energy. In a cluster that `is_too_fast` it is
    left out, and `finish` makes up for that.
    """
    multibody, h = cluster.multibody, double(cluster.softness.h)
    for index in range(1, len(multibody.links)):
        link, loads = multibody.links[index], cluster.loads[index]
        if cluster.is_too_fast:
            link.mean_twist = link.bias = SPATIAL_ZERO
        else:
            find_bias(multibody, link, double(0.5))
        if link.parent >= 0:
            link.impulse = (
                Spatial.wrench(loads.torque, loads.force, link.center) - inertial_wrench(link, link.bias)
            ) * h
            link.impulse += loads.from_wheels


@kernel
def _flutter_damping(cluster: Cluster, link: TreeLink, pull: Vec3) -> float:
    """The gain that a link's joint needs so that its parent does not flutter under an impulse through it.

    A link of length l under a tension F is a spring of F l against turning. That spring is explicit, so where
    it is too stiff for the link's inertia it gets the damping of an implicit step. This takes a load of some
    hundred times the link's mass.
    """
    parent = cluster.multibody.links[link.parent]
    if parent.parent < 0 or parent.stop_dof == parent.first_dof:
        return double(0.0)
    if cluster.multibody.dofs[parent.stop_dof - 1].axis < RX:  # A parent that only slides cannot flutter.
        return double(0.0)
    lever, tensor = link.pivot - parent.pivot, parent.inertia
    squared, trace = dot(lever, lever), tensor.x.x + tensor.y.y + tensor.z.z
    stiffness = cluster.softness.h * sqrt(dot(pull, pull) * squared)
    offset = (parent.center - parent.pivot).plus(lever, -0.5)
    inertia = (trace - dot(lever, tensor.apply(lever)) * reciprocal(squared)) / 2 + parent.mass * dot(
        offset, offset
    )
    return max(stiffness - inertia - cluster.multibody.dofs[parent.first_dof].armature, 0.0) / 2


@kernel
def _prepare_dof(cluster: Cluster, index: int, inertia: float) -> None:
    """Give the drive of a degree of freedom its laws, and guess for each of its rows whether it is saturated.

    The guess is that all else will do to it what it did in the last substep.
    """
    change, block_index = cluster.multibody.dofs[index].change, cluster.first_blocks[index]
    while block_index >= 0:
        block = cluster.blocks[block_index]
        if block.axis >= 0:
            joints.set_drive(cluster, block, inertia)
        response = block.gear * block.gear / inertia
        speed = fma(-response, block.impulse, block.speed + block.gear * change)
        impulse = block.impulse = within_bounds(
            block, wanted_impulse(block, speed) / fma(block.gain, response, 1.0)
        )
        block.mode = select((block.low < impulse) & (impulse < block.high), IMPLICIT, SATURATED)
        block_index, block.is_iterated = block.next, 0


@kernel
def _sum_rows(cluster: Cluster, index: int) -> tuple[float, float]:
    """What the rows of a degree of freedom that are not iterated add to its inertia, and their impulse."""
    gain, impulse, block_index = in_rows(0.0), in_rows(0.0), cluster.first_blocks[index]
    while block_index >= 0:
        block = cluster.blocks[block_index]
        is_implicit, block_index = block.mode == IMPLICIT, block.next
        gain = fma(select(is_implicit, block.gain, 0.0), block.gear * block.gear, gain)
        fixed = select(block.mode == SATURATED, block.impulse, 0.0)
        impulse = fma(select(is_implicit, wanted_impulse(block, block.speed), fixed), block.gear, impulse)
    return lane_sum(gain), lane_sum(impulse)


@kernel
def _factor(cluster: Cluster, task: int) -> None:
    """Factor the trees from the leaves inward. A drive learns on the way what inertia it has to move."""
    multibody = cluster.multibody
    for index in range(1, len(multibody.links)):
        link, loads = multibody.links[index], cluster.loads[index]
        if link.parent >= 0:
            loads.pull = link.impulse.linear + loads.from_rows.linear
            detach(link)
    for index in range(len(multibody.links) - 1, 0, -1):
        link, loads = multibody.links[index], cluster.loads[index]
        if link.parent < 0:
            continue
        if task != WITH_ROWS:
            loads.damping = (
                _flutter_damping(cluster, link, loads.pull) if task == WITH_NEW_ROWS else double(0.0)
            )
        for i in range(link.stop_dof - 1, link.first_dof - 1, -1):
            dof = multibody.dofs[i]
            own, gain, impulse = articulated_momentum(link, dof.twist), double(0.0), double(0.0)
            if task != BARE and cluster.first_blocks[i] >= 0:
                if task == WITH_NEW_ROWS:
                    _prepare_dof(cluster, i, max(dof.twist.dot(own) + dof.armature, WEAKEST_DOF * link.mass))
                gain, impulse = _sum_rows(cluster, i)
            damping = loads.damping if dof.axis >= RX else double(0.0)
            eliminate(link, dof, own, dof.armature + damping + gain)
            dof.impulse = impulse - damping * dof.speed
        if multibody.links[link.parent].parent >= 0:
            attach(link, multibody.links[link.parent])
            cluster.loads[link.parent].pull += loads.pull


@kernel
def apply_kicks(cluster: Cluster) -> None:
    """Share out the momentum of any body that moves against its joint, as after a blow.

    That gains no energy.
    """
    multibody = cluster.multibody
    if not links.find_kicks(cluster):
        return
    for index in range(len(cluster.loads)):
        cluster.loads[index].from_rows = SPATIAL_ZERO
    for i in range(len(multibody.dofs)):
        multibody.dofs[i].impulse = 0.0
    _factor(cluster, BARE)
    pass_inward(multibody)
    pass_outward(multibody)
    joints.add_up_links(cluster)
    for i in range(len(multibody.dofs)):
        multibody.dofs[i].speed, multibody.dofs[i].change = (
            multibody.dofs[i].speed + multibody.dofs[i].change,
            0.0,
        )
    for index in range(1, len(multibody.links)):
        multibody.links[index].twist += multibody.links[index].change


@kernel
def _project_blocks(cluster: Cluster, first_new: int) -> None:
    """List and project the blocks that have iterated rows.

    From `first_new` on, a block that is not a degree of freedom's is iterated unless all its rows are slack.
    The friction of a contact goes with its normal rows.
    """
    cluster.entries.resize(0)
    cluster.iterated.resize(0)
    for index in range(len(cluster.blocks)):
        block = cluster.blocks[index]
        if index >= first_new and block.dof < 0:
            block.impulse = within_bounds(block, select(block.gain > 0, block.impulse, block.force))
            is_slack = (block.impulse == 0) & ((block.low == 0) | (block.high == 0))
            is_slack &= within_bounds(block, wanted_impulse(block, block.speed)) == 0
            block.is_iterated = block.normals >= 0 or any_lane(negate(is_slack))
            block.mode = ITERATED if block.is_iterated else SATURATED
        if block.is_iterated:
            cluster.iterated.push(index)
            project(cluster, block)


@kernel
def begin(solver: Solver, cluster: Cluster) -> None:
    """Measure all the rows at the present poses, factor the trees, and choose how each row is solved."""
    cluster.is_too_fast = cluster.spin * cluster.softness.h > MAX_SOLVED_TURN
    cluster.work_left = CLUSTER_WORK
    _apply_forces(cluster)
    joints.measure_joints(solver, cluster)
    tendons.measure_ties(solver, cluster)
    links.measure_holds(solver, cluster)
    contacts.measure_contacts(solver, cluster, False)
    _factor(cluster, WITH_NEW_ROWS)
    cluster.entries.resize(0)
    joints.set_other_axes(solver, cluster)
    _project_blocks(cluster, 0)


@kernel
def _revise_modes(cluster: Cluster) -> tuple[bool, bool]:
    """Have each row iterated whose guess the last solve contradicts.

    Says whether there was any, and whether any was implicit. The implicit rows get their impulses.
    """
    found = was_implicit = False
    for index in range(len(cluster.blocks)):
        block = cluster.blocks[index]
        if block.dof < 0 and block.is_iterated:
            continue
        wanted, is_implicit = wanted_impulse(block, solved_speed(cluster, block)), block.mode == IMPLICIT
        allowed = within_bounds(block, wanted)
        is_beyond = is_implicit & (allowed != wanted)
        is_wrong = is_beyond | (block.mode == SATURATED) & (
            abs(allowed - block.impulse) > CLUSTER_TOLERANCE * block.gain
        )
        block.impulse = select(is_implicit, allowed, block.impulse)
        if any_lane(is_wrong):
            block.first_impulse = select(is_beyond, allowed, block.first_impulse)
            block.mode, block.is_iterated = select(is_wrong | (block.dof < 0), ITERATED, block.mode), 1
            found, was_implicit = True, was_implicit or any_lane(is_beyond)
    return found, was_implicit


@kernel
def _solve_once(cluster: Cluster) -> float:
    """Solve with the present modes.

    Gives by how much that changed the greatest `change` of a turn's speed.
    """
    multibody, error = cluster.multibody, double(0.0)
    for i in range(len(multibody.dofs)):
        cluster.previous[i] = multibody.dofs[i].change
    pass_inward(multibody)
    iterate(cluster)
    pass_outward(multibody)
    for index in range(1, len(multibody.links)):
        link = multibody.links[index]
        for i in range(link.first_dof, link.stop_dof if link.parent >= 0 else 0):
            if multibody.dofs[i].axis >= RX:
                error = max(error, abs(multibody.dofs[i].change - cluster.previous[i]))
    return error


@kernel
def _improve_mean_speeds(solver: Solver, cluster: Cluster, attempt: int, error: float) -> bool:
    """Whether the forces must be applied anew, after a solve that mispredicted a turn by so many rad."""
    first_tolerance, tolerance = MIDPOINT_TOLERANCES
    # No earlier substep has told how the speeds change. Contacts lose far more energy than that error adds.
    is_guess = attempt == 0 and cluster.time == 0 and len(cluster.contacts) == 0
    if cluster.is_too_fast or error <= (first_tolerance if is_guess else tolerance):
        return False
    turn = _fastest_spin(solver, cluster, double(1.0)) * cluster.softness.h
    cluster.is_too_fast = attempt >= MIDPOINT_ITERATIONS or not turn <= MAX_SOLVED_TURN
    return True


@kernel
def solve(solver: Solver, cluster: Cluster, is_first: bool) -> None:
    """Find the speeds at the end of the substep. Its first solve also improves the mean speeds."""
    blocks = cluster.blocks
    for i in range(len(blocks)):
        blocks[i].first_impulse = blocks[i].impulse
    for attempt in range(MAX_CLUSTER_ROUNDS):
        error, known = _solve_once(cluster) * cluster.softness.h, len(blocks)
        is_revised, was_implicit = _revise_modes(cluster)
        if attempt == MAX_CLUSTER_ROUNDS - 1:
            cluster.needs_factors = is_revised
            return
        again = contacts.measure_contacts(solver, cluster, True) | is_revised
        # That row was too strong, and so was all that answered it.
        for i in range(known if was_implicit else 0):
            blocks[i].impulse = select(blocks[i].mode == ITERATED, blocks[i].first_impulse, blocks[i].impulse)
        if is_revised:
            _factor(cluster, WITH_ROWS)
        if again:
            _project_blocks(cluster, known)
        if is_first and _improve_mean_speeds(solver, cluster, attempt, error):
            _apply_forces(cluster)
        elif not again:
            return


@kernel
def solve_again(solver: Solver, cluster: Cluster) -> None:
    """Solve a substep anew, after the targets or the loose bodies have changed."""
    if cluster.needs_factors:
        _factor(cluster, WITH_ROWS)
        _project_blocks(cluster, len(cluster.blocks))
    cluster.needs_factors = False
    solve(solver, cluster, False)


@kernel
def move(solver: Solver, cluster: Cluster) -> bool:
    """Note how far the solved speeds move everything, and take the bias out of the rows' targets.

    Says whether there was any to speak of. The substep must then be solved again, which is to *relax* it.
    """
    for i in range(len(cluster.multibody.dofs)):
        dof = cluster.multibody.dofs[i]
        cluster.travels[i] = (dof.speed + dof.change) * cluster.softness.h
    contacts.move_contacts(solver, cluster)
    has_bias = False
    for i in range(len(cluster.blocks)):
        block = cluster.blocks[i]
        has_bias |= any_lane((abs(block.bias) > MAX_KEPT_BIAS) & (block.impulse != 0))
    for i in range(len(cluster.blocks) if has_bias else 0):
        block = cluster.blocks[i]
        block.target -= block.bias
        cluster.needs_factors |= block.dof >= 0 and any_lane(block.bias != 0)
    return has_bias


@kernel
def finish(solver: Solver, cluster: Cluster) -> None:
    """Add the substep's impulses to the step's, and bring the links to where it ends.

    In a cluster that `is_too_fast`, each body keeps its velocity as far as its joint then allows. That is
    less accurate than the mean speeds, but it can only lose energy.
    """
    for index in range(len(cluster.loads)):
        cluster.loads[index].from_rows = SPATIAL_ZERO
    for i in range(len(cluster.holds)):
        block = cluster.blocks[cluster.holds[i].block]
        joints.note_impulses(cluster, block, block.impulse)
    contacts.add_up_contacts(cluster)
    tendons.add_up_ties(solver, cluster)
    joints.add_up_axes(cluster)
    momentum.add_impulses(cluster)
    joints.add_up_links(cluster)
    cluster.time, cluster.needs_factors = cluster.time + cluster.softness.h, False
    links.move_links(solver, cluster)
    if cluster.is_too_fast:
        apply_kicks(cluster)
    find_speeds(solver, cluster)
