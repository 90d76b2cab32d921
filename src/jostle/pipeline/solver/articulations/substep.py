"""One substep of a cluster: it is begun, solved, relaxed if any row had a bias, and finished.

A row along one degree of freedom, such as a motor or a limit, is first guessed to be either within its bounds or
at one. Either way the articulated-body algorithm solves it exactly, and contacts then feel the motor's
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
    MAX_CLUSTER_ROUNDS,
    MAX_KEPT_BIAS,
    MAX_SUBSTEP_TURN,
    MIDPOINT_ITERATIONS,
    MIDPOINT_TOLERANCES,
    WEAKEST_DOF,
)
from jostle.geometry.joint_axes import RX
from jostle.math import cross, dot
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import clamp, double, kernel, reciprocal, sqrt
from jostle.pipeline.solver.articulations import contacts, joints, links, tendons
from jostle.pipeline.solver.articulations.iteration import iterate
from jostle.pipeline.solver.articulations.records import IMPLICIT, ITERATED, SATURATED, Cluster
from jostle.pipeline.solver.articulations.rows import (
    balanced_impulse,
    iterate_row,
    project,
    solved_speed,
    wanted_impulse,
)
from jostle.pipeline.solver.records import Solver


@kernel
def _is_balanced_wheel(cluster: Cluster, link: TreeLink) -> bool:
    """Whether a link only turns about an axis through its center, and carries no other."""
    if link.stop_dof != link.first_dof + 1:
        return False
    axis = cluster.multibody.dofs[link.first_dof].twist.angular
    offset = cross(axis, link.center - link.pivot)
    return link.mass * dot(offset, offset) < BALANCE_SHARE * dot(axis, link.inertia.apply(axis))


@kernel
def find_speeds(solver: Solver, cluster: Cluster) -> None:
    """Find the cluster's `spin` and `top_speed`."""
    spin = speed = double(0.0)
    for index in range(1, len(cluster.multibody.links)):
        link, branch = cluster.multibody.links[index], cluster.loads[index].branch
        own, velocity = dot(link.twist.angular, link.twist.angular), link.twist.velocity_at(link.center)
        speed = max(speed, dot(velocity, velocity))
        if branch >= 0 and own > spin:
            spin = (
                own
                if solver.forest.branches[branch].has_children or not _is_balanced_wheel(cluster, link)
                else spin
            )
    cluster.spin, cluster.top_speed = sqrt(spin), sqrt(speed)


@kernel
def _apply_forces(cluster: Cluster) -> None:
    """Give each link the impulse of its forces, less what its motion alone calls for.

    That motion is taken at the mean of the speeds before and after the substep, as far as those are known. With
    the speeds before it alone, a swinging tree would gain energy. A tree that turns too far for the substep
    gets only a share of that impulse, which keeps it from growing without bound.
    """
    multibody, h = cluster.multibody, double(cluster.softness.h)
    excess = max(cluster.spin * h / (2 * MAX_SUBSTEP_TURN), 1.0)
    for index in range(1, len(multibody.links)):
        link, loads = multibody.links[index], cluster.loads[index]
        find_bias(multibody, link, double(0.5))
        if link.parent >= 0:
            applied = Spatial.wrench(loads.torque, loads.force, link.center)
            link.impulse = loads.kick.plus(
                applied.plus(inertial_wrench(link, link.bias), -1 / (excess * excess)), h
            )


@kernel
def _flutter_damping(cluster: Cluster, link: TreeLink, pull: Spatial) -> float:
    """The gain that a link's joint needs so that its parent does not flutter under an impulse through it.

    A link of length l under a tension F is a spring of F l against turning. That spring is explicit, so where
    it is too stiff for the link's inertia it gets the damping of an implicit step. This takes a load of some
    hundred times the link's mass.
    """
    parent = cluster.multibody.links[link.parent]
    if parent.parent < 0 or parent.stop_dof == parent.first_dof:
        return double(0.0)
    lever, tensor = link.pivot - parent.pivot, parent.inertia
    squared, trace = dot(lever, lever), tensor.x.x + tensor.y.y + tensor.z.z
    stiffness = cluster.softness.h * sqrt(dot(pull.linear, pull.linear) * squared)
    offset = (parent.center - parent.pivot).plus(lever, -0.5)
    inertia = (trace - dot(lever, tensor.apply(lever)) * reciprocal(squared)) / 2 + parent.mass * dot(
        offset, offset
    )
    return max(stiffness - inertia - cluster.multibody.dofs[parent.first_dof].armature, 0.0) / 2


@kernel
def _guess_modes(cluster: Cluster, index: int, inertia: float) -> None:
    """Guess for each row of a degree of freedom whether it is saturated.

    The guess is that all else will do to it what it did in the last substep.
    """
    change, row_index = cluster.multibody.dofs[index].change, cluster.first_rows[index]
    while row_index >= 0:
        row = cluster.rows[row_index]
        gear = cluster.terms[row.first_term].coefficient
        row.impulse = balanced_impulse(row, row.speed + gear * change, gear * gear / inertia)
        row.mode, row_index = IMPLICIT if row.low < row.impulse < row.high else SATURATED, row.next


@kernel
def _sum_rows(cluster: Cluster, index: int) -> tuple[float, float]:
    """What the rows of a degree of freedom that are not iterated add to its inertia, and their impulse."""
    gain, impulse, row_index = double(0.0), double(0.0), cluster.first_rows[index]
    while row_index >= 0:
        row = cluster.rows[row_index]
        gear, row_index = cluster.terms[row.first_term].coefficient, row.next
        if row.mode == IMPLICIT:
            gain, impulse = gain + gear * gear * row.gain, impulse + gear * wanted_impulse(row, row.speed)
        elif row.mode == SATURATED:
            impulse += gear * row.impulse
    return gain, impulse


@kernel
def _factor(cluster: Cluster, sets_drives: bool) -> None:
    """Factor the trees from the leaves inward. A drive learns on the way what inertia it has to move."""
    multibody = cluster.multibody
    for index in range(1, len(multibody.links)):
        cluster.loads[index].subtree = multibody.links[index].impulse + cluster.loads[index].from_rows
        if multibody.links[index].parent >= 0:
            detach(multibody.links[index])
    for index in range(len(multibody.links) - 1, 0, -1):
        link, loads = multibody.links[index], cluster.loads[index]
        if link.parent < 0:
            continue
        loads.damping = _flutter_damping(cluster, link, loads.subtree) if sets_drives else loads.damping
        for i in range(link.stop_dof - 1, link.first_dof - 1, -1):
            dof = multibody.dofs[i]
            momentum, added = articulated_momentum(link, dof.twist), dof.armature
            if sets_drives and cluster.first_rows[i] >= 0:
                inertia = max(dof.twist.dot(momentum) + added, WEAKEST_DOF * link.mass)
                joints.set_drive(cluster, cluster.axes[cluster.axis_of[i]], inertia)
                _guess_modes(cluster, i, inertia)
            added += _sum_rows(cluster, i)[0] + (loads.damping if dof.axis >= RX else double(0.0))
            eliminate(link, dof, momentum, added)
        if multibody.links[link.parent].parent >= 0:
            attach(link, multibody.links[link.parent])
            cluster.loads[link.parent].subtree += loads.subtree


@kernel
def _project_rows(cluster: Cluster) -> None:
    """List the entries of all the iterated rows anew."""
    cluster.entries.resize(0)
    for i in range(len(cluster.iterated)):
        project(cluster, cluster.rows[cluster.iterated[i]])
    for i in range(len(cluster.frictions)):
        for index in range(cluster.frictions[i].first, cluster.frictions[i].stop):
            project(cluster, cluster.rows[index])


@kernel
def begin(solver: Solver, cluster: Cluster) -> None:
    """Measure all the rows at the present poses, factor the trees, and choose how each row is solved."""
    _apply_forces(cluster)
    joints.measure_joints(solver, cluster)
    tendons.measure_ties(solver, cluster)
    links.measure_holds(solver, cluster)
    contacts.measure_contacts(solver, cluster)
    _factor(cluster, True)
    cluster.entries.resize(0)
    joints.set_other_axes(solver, cluster)

    cluster.iterated.resize(0)
    for i in range(len(cluster.bounded)):
        row = cluster.rows[cluster.bounded[i]]
        if row.dof < 0:
            row.impulse = clamp(row.impulse, row.low, row.high)
            wanted = wanted_impulse(row, row.speed)
            is_slack = row.impulse == 0 and (
                row.low == row.high == 0 or wanted < row.low == 0 or wanted > row.high == 0
            )
            row.mode = SATURATED if is_slack else ITERATED
            if not is_slack:
                cluster.iterated.push(cluster.bounded[i])
    _project_rows(cluster)


@kernel
def _revise_modes(cluster: Cluster) -> tuple[bool, bool]:
    """Have each row iterated whose guess the last solve contradicts.

    Says whether there was any, and whether any was implicit, so that the trees must be factored anew.
    """
    found = was_implicit = False
    for i in range(len(cluster.bounded)):
        row = cluster.rows[cluster.bounded[i]]
        if row.mode == ITERATED:
            continue
        wanted = wanted_impulse(row, solved_speed(cluster, row))
        allowed = clamp(wanted, row.low, row.high)
        if row.mode == IMPLICIT:
            is_wrong, row.impulse, row.first_impulse = allowed != wanted, allowed, allowed
            was_implicit |= is_wrong
        else:
            is_wrong = abs(allowed - row.impulse) > CLUSTER_TOLERANCE * row.gain
        if is_wrong:
            iterate_row(cluster, cluster.bounded[i])
            found = True
    return found, was_implicit


@kernel
def _solve_once(cluster: Cluster) -> float:
    """Solve with the present modes. Gives by how much that changed the greatest `change` of a turn's speed."""
    multibody = cluster.multibody
    for index in range(1, len(multibody.links)):
        link = multibody.links[index]
        for i in range(link.first_dof, link.stop_dof if link.parent >= 0 else 0):
            dof = multibody.dofs[i]
            damping = cluster.loads[index].damping if dof.axis >= RX else double(0.0)
            dof.impulse, cluster.previous[i] = _sum_rows(cluster, i)[1] - damping * dof.speed, dof.change
    pass_inward(multibody)
    iterate(cluster)
    pass_outward(multibody)
    error = double(0.0)
    for index in range(1, len(multibody.links)):
        link = multibody.links[index]
        for i in range(link.first_dof, link.stop_dof if link.parent >= 0 else 0):
            if multibody.dofs[i].axis >= RX:
                error = max(error, abs(multibody.dofs[i].change - cluster.previous[i]))
    return error


@kernel
def solve(solver: Solver, cluster: Cluster, is_first: bool) -> None:
    """Find the speeds at the end of the substep. Its first solve also improves the mean speeds."""
    first_tolerance, tolerance = MIDPOINT_TOLERANCES
    for i in range(len(cluster.rows)):
        cluster.rows[i].first_impulse = cluster.rows[i].impulse
    for attempt in range(MAX_CLUSTER_ROUNDS):
        error = _solve_once(cluster) * cluster.softness.h
        if attempt == MAX_CLUSTER_ROUNDS - 1:
            _revise_modes(cluster)  # which only keeps the implicit rows' impulses, as no round is left
            break
        again, was_implicit = _revise_modes(cluster)
        again |= contacts.catch_contacts(solver, cluster)
        if was_implicit:  # That row was stronger than it can be, and so was all that answered it.
            for i in range(len(cluster.rows)):
                cluster.rows[i].impulse = cluster.rows[i].first_impulse
            _factor(cluster, False)
            _project_rows(cluster)
        is_guess = attempt == 0 and cluster.time == 0  # No earlier substep has told how the speeds change.
        if (
            is_first
            and attempt < MIDPOINT_ITERATIONS
            and error > (first_tolerance if is_guess else tolerance)
        ):
            _apply_forces(cluster)
        elif not again:
            break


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
    for i in range(len(cluster.bounded)):
        row = cluster.rows[cluster.bounded[i]]
        has_bias |= abs(row.bias) > MAX_KEPT_BIAS and row.impulse != 0
        row.target, row.bias = row.target - row.bias, 0.0
    return has_bias


@kernel
def _find_joint_impulses(cluster: Cluster) -> None:
    """Find the impulse of the rows on each coordinate and each link, and that of each link's joint."""
    multibody, loads = cluster.multibody, cluster.loads
    for i in range(len(cluster.coordinates)):
        cluster.coordinates[i].impulse = 0.0
    for index in range(len(cluster.rows)):
        row = cluster.rows[index]
        for i in range(row.first_term, row.stop_term if row.dof < 0 else 0):
            cluster.coordinates[cluster.terms[i].coordinate].impulse += (
                cluster.terms[i].coefficient * row.impulse
            )
    for index in range(len(loads)):
        loads[index].from_rows = loads[index].subtree = loads[index].kick = SPATIAL_ZERO
    for i in range(len(cluster.coordinates)):
        coordinate = cluster.coordinates[i]
        for side in range(2 if coordinate.dof < 0 else 0):
            own = loads[coordinate.links[side]]
            own.from_rows = own.from_rows.plus(
                coordinate.wrenches[side], coordinate.impulse * coordinate.shares[side]
            )
    for index in range(len(loads) - 1, 0, -1):
        link, own = multibody.links[index], loads[index]
        if link.parent >= 0:
            own.subtree += link.momentum(link.change) - link.impulse - own.from_rows
            loads[link.parent].subtree += own.subtree


@kernel
def finish(solver: Solver, cluster: Cluster) -> None:
    """Add the substep's impulses to the step's, and bring the links to where it ends."""
    _find_joint_impulses(cluster)
    joints.add_up_joints(cluster)
    tendons.add_up_actuators(solver, cluster)
    contacts.add_up_contacts(cluster)
    cluster.time += cluster.softness.h
    links.move_links(solver, cluster)
    find_speeds(solver, cluster)
