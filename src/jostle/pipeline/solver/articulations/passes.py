"""Takes the clusters through a step: the closed ones on their own, and the open ones phase by phase."""

from jostle.articulations.loading import begin_multibody
from jostle.articulations.records import GROUND_LINK
from jostle.constants import MAX_SUBSTEP_SPLIT, MAX_SUBSTEP_TURN
from jostle.math import ZERO
from jostle.native import address_of, double, kernel, overlay_record, parallel, prefetch, single
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.solver.articulations import contacts, joints, links, momentum, substep, tendons
from jostle.pipeline.solver.articulations.memory import lay_out
from jostle.pipeline.solver.articulations.records import (
    CONTACT,
    JOINT,
    TENDON,
    TREE,
    Cluster,
    ClusterPlan,
)
from jostle.pipeline.solver.records import PREPARE, RELAX, SOLVE, STORE, WHOLE_STEP, Solver
from jostle.state.joint_pose import center_of
from jostle.state.schema.joint import JointState
from jostle.state.schema.tables import substeps_of

JOINT_LINES = JointState.dtype().itemsize // CACHE_LINE


@kernel
def _add_tree(solver: Solver, cluster: Cluster, root: int) -> None:
    for index in range(root, solver.forest.branches[root].stop):
        link = links.add_branch(solver, cluster, index)
        if solver.forest.branches[index].joint >= 0:
            joints.add_joint(solver, cluster, solver.forest.branches[index].joint, link)


@kernel
def _load(solver: Solver, cluster: Cluster, plan: ClusterPlan, h: float) -> None:
    """Fill a cluster from the state, for substeps of about h. Its trees are its first members."""
    lay_out(cluster, plan, address_of(cluster))
    cluster.mass = cluster.inertia = cluster.time = 0.0
    cluster.softness.h, cluster.softness.inverse_h = h, 1 / h
    cluster.softness.max_push_speed, cluster.softness.slip_bias_rate = (
        solver.state.settings.max_push_speed,
        0.0,
    )
    cluster.softness.dt = solver.dynamics.dt
    index, members = plan.first_member, solver.clusters.members
    row = solver.forest.branches[members[index].item].row
    begin_multibody(cluster.multibody, center_of(solver.state.bodies[row], double(ZERO)))
    links.note_link(cluster, GROUND_LINK, 0, -1)
    while index >= 0 and members[index].kind == TREE:
        _add_tree(solver, cluster, members[index].item)
        index = members[index].next
    substep.apply_kicks(cluster)
    momentum.note_momenta(cluster)
    while index >= 0:
        kind, item, index = members[index].kind, members[index].item, members[index].next
        if kind == JOINT:
            joints.add_joint(solver, cluster, solver.clusters.edges[item].item, -1)
        elif kind == CONTACT:
            contacts.add_contact(solver, cluster, item)
        else:
            tendons.add_tie(solver, cluster, item, kind == TENDON)
    cluster.needs_factors = False
    cluster.is_solved = False
    substep.find_speeds(solver, cluster)


@kernel
def _store(solver: Solver, cluster: Cluster) -> None:
    joints.measure_joints(solver, cluster)
    momentum.restore_momenta(cluster)
    links.store_links(solver, cluster)
    joints.store_joints(solver, cluster)
    contacts.store_contacts(solver, cluster)


@kernel
def _solve(solver: Solver, cluster: Cluster) -> None:
    """Solve the substep in progress, unless it is solved and no block has moved a loose body since."""
    is_first = not cluster.is_solved
    has_changed = links.read_loose_bodies(solver, cluster)
    if is_first:
        substep.begin(solver, cluster)
        substep.solve(solver, cluster, True)
    elif has_changed:
        substep.solve_again(solver, cluster)
    if is_first or has_changed:
        links.write_loose_bodies(solver, cluster)
    cluster.is_solved = True


@kernel
def _finish(solver: Solver, cluster: Cluster) -> None:
    """Relax the substep in progress if it needs that, and go on to its end."""
    if substep.move(solver, cluster) | links.read_loose_bodies(solver, cluster):
        substep.solve_again(solver, cluster)
        links.write_loose_bodies(solver, cluster)
    substep.finish(solver, cluster)
    cluster.is_solved = False


@kernel
def _set_substep(cluster: Cluster, h: float) -> None:
    """Change the length of the substeps. What the last one found is scaled, to start the next."""
    ratio = h * cluster.softness.inverse_h
    for i in range(len(cluster.blocks)):
        cluster.blocks[i].impulse *= ratio
    for i in range(len(cluster.multibody.dofs)):
        cluster.multibody.dofs[i].change *= ratio
    cluster.softness.h, cluster.softness.inverse_h = h, 1 / h


@kernel
def _fetch(solver: Solver, plan: ClusterPlan) -> None:
    """Ask early for the memory of a cluster's first tree, which lies all over the wide tables."""
    first, branches = solver.clusters.members[plan.first_member].item, solver.forest.branches
    for index in range(first, branches[first].stop):
        branch = branches[index]
        prefetch(solver.state.bodies[branch.row], lines=6)
        prefetch(solver.dynamics.bodies[branch.slot], lines=3)
        if branch.joint >= 0:
            prefetch(solver.state.joints[branch.joint], lines=JOINT_LINES)


@kernel
def _step_closed(solver: Solver, start: int, stop: int) -> None:
    """Take some closed clusters through the step. All use the first one's memory, which stays in the cache.

    A substep in which a link would turn too far is halved, as often as it takes.
    """
    clusters, substeps = solver.clusters, substeps_of(solver.state.settings)
    cluster = overlay_record(Cluster, clusters.memory, clusters.plans[clusters.closed[start]].start)
    h = single(solver.state.settings.dt / substeps)
    for i in range(start, stop):
        _load(solver, cluster, clusters.plans[clusters.closed[i]], h)
        _fetch(solver, clusters.plans[clusters.closed[min(i + 1, stop - 1)]])
        left, last = substeps * MAX_SUBSTEP_SPLIT, MAX_SUBSTEP_SPLIT  # in the shortest substeps
        while left:
            length = min(left & -left, MAX_SUBSTEP_SPLIT)
            while length > 1 and cluster.spin * h * length > MAX_SUBSTEP_TURN * MAX_SUBSTEP_SPLIT:
                length >>= 1
            if length != last:
                _set_substep(cluster, h * length / MAX_SUBSTEP_SPLIT)
            _solve(solver, cluster)
            _finish(solver, cluster)
            left, last = left - length, length
        _store(solver, cluster)


@kernel
def _run_phase(solver: Solver, start: int, stop: int) -> None:
    """Run `solver.phase` on the open clusters of some partitions."""
    clusters = solver.clusters
    for partition in range(start, stop):
        index = clusters.first_open[partition]
        while index >= 0:
            plan = clusters.plans[index]
            cluster, index = overlay_record(Cluster, clusters.memory, plan.start), plan.next
            if solver.phase == PREPARE:
                _load(solver, cluster, plan, solver.softness.h)
            if solver.phase == PREPARE or solver.phase == SOLVE:
                _solve(solver, cluster)
            elif solver.phase == RELAX:
                _finish(solver, cluster)
            elif solver.phase == STORE:
                _store(solver, cluster)


@kernel
def solve_clusters(solver: Solver, phase: int) -> None:
    """Run a phase on the open clusters of the partitions in hand, or a whole step on the closed ones."""
    if phase == WHOLE_STEP:
        parallel(solver.thread_pool, _step_closed, solver, len(solver.clusters.closed), 1)
    else:
        solver.phase, own = phase, solver.own_partitions
        parallel(solver.thread_pool, _run_phase, solver, own.count, 1, own.first)
