"""Finds the clusters, and takes their constraints out of the graph that the blocks are made from.

A cluster has every constraint on its links, and so the loose bodies at the other end of those. It then takes
in further loose bodies along contacts, nearest first and up to a bound. That covers what a robot holds or
pushes and whatever that rests on, while a great heap stays with the blocks.
"""

from jostle.constants import MAX_CLUSTER_BODIES, MAX_CLUSTER_RINGS
from jostle.geometry.joint_axes import AXES, DISTANCE
from jostle.native import RETRY, copy_record, kernel, reciprocal, zero_record
from jostle.pipeline.data.joint_graph import tie_count, tied_joints, vertices_of
from jostle.pipeline.data.union_find import find_root, unite
from jostle.pipeline.solver.articulations.memory import lines_for
from jostle.pipeline.solver.articulations.records import (
    CONTACT,
    COUPLING,
    JOINT,
    LINK_RING,
    TENDON,
    TREE,
    ClusterPlan,
)
from jostle.pipeline.solver.islands.records import A_CARRIES, B_CARRIES, TOUCHES
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import Edge

OUTER_RING = LINK_RING + 2 + 2 * MAX_CLUSTER_RINGS  # of a loose body that is near a link, and not touched


@kernel
def _slot_of_joint(solver: Solver, row: int) -> int:
    """The slot of a dynamic body of a joint, or 0 if it has none or has broken."""
    a, b = vertices_of(solver.collision, solver.state.joints[row])
    return 0 if solver.state.joints[row].broken else max(a, b, 0)


@kernel
def _join_trees(solver: Solver) -> None:
    """Start a set for each tree, and merge those that couplings and tendons tie together."""
    clusters, branches = solver.clusters, solver.forest.branches
    for slot in range(len(clusters.parents)):
        clusters.parents[slot], clusters.rings[slot] = slot, 0
        clusters.plan_of[slot] = clusters.link_of[slot] = -1
    for i in range(len(branches)):
        clusters.rings[branches[i].slot] = LINK_RING
        unite(clusters.parents, branches[i].slot, branches[branches[i].root].slot)
    last = 0
    for i in range(tie_count(solver.state)):
        one, other = tied_joints(solver.state, i)
        slot = _slot_of_joint(solver, one)
        if one == other or i < len(solver.state.couplings):  # Else a tendon goes on.
            last = _slot_of_joint(solver, other)
        if slot and last:
            unite(clusters.parents, slot, last)
        last = slot if slot else last


@kernel
def _take_neighbors(solver: Solver) -> bool:
    """Merge across every constraint on a link. Says whether that took in any loose body."""
    clusters, found = solver.clusters, False
    for i in range(len(solver.edges)):
        a, b = solver.edges[i].a, solver.edges[i].b
        if a | b > 0 and (clusters.rings[a] == LINK_RING or clusters.rings[b] == LINK_RING):
            other = b if clusters.rings[a] == LINK_RING else a
            if clusters.rings[other] == 0:
                clusters.rings[other], found = OUTER_RING, True
            if i < solver.joint_count or solver.edges[i].marks & TOUCHES:
                clusters.rings[other] = min(clusters.rings[other], LINK_RING + 1)
            unite(clusters.parents, a, b)
    return found


@kernel
def _take_ring(solver: Solver, ring: int, supports_only: bool) -> bool:
    """Take in the loose bodies that touch those of a cluster, or only those that carry them, while it has
    room.

    They become a new ring. Meanwhile `plan_of` counts the loose bodies of each set. Says whether there were
    any.
    """
    clusters, rings, found = solver.clusters, solver.clusters.rings, False
    for i in range(solver.joint_count, len(solver.edges)):
        a, b = solver.edges[i].a, solver.edges[i].b
        if a | b < 0:
            continue
        inner, outer = (a, b) if 0 < rings[a] < ring else (b, a)
        if 0 < rings[inner] < ring and rings[outer] % OUTER_RING == 0:
            wanted = (B_CARRIES if inner == a else A_CARRIES) if supports_only else TOUCHES
            count = clusters.plan_of[find_root(clusters.parents, inner)] + 1
            if solver.edges[i].marks & wanted and count < MAX_CLUSTER_BODIES:
                rings[outer], found = ring, True
                unite(clusters.parents, a, b)
                clusters.plan_of[find_root(clusters.parents, a)] = count
    return found


@kernel
def _take_further_rings(solver: Solver) -> None:
    """Take in further loose bodies: first down to the ground, as the loads go, and then all around."""
    clusters, rings = solver.clusters, solver.clusters.rings
    for slot in range(len(rings)):
        if rings[slot] == LINK_RING + 1:
            clusters.plan_of[find_root(clusters.parents, slot)] += 1
    for turn in range(2):
        first = LINK_RING + 2 + turn * MAX_CLUSTER_RINGS
        for ring in range(first, first + MAX_CLUSTER_RINGS):
            if not _take_ring(solver, ring, turn == 0):
                break
    for i in range(solver.joint_count, len(solver.edges)):
        a, b = solver.edges[i].a, solver.edges[i].b
        if a | b > 0 and rings[a] and rings[b]:
            unite(clusters.parents, a, b)
    for slot in range(len(rings)):
        clusters.plan_of[slot] = -1


@kernel
def _plan_at(solver: Solver, slot: int) -> ClusterPlan:
    """The plan of a body's cluster, which is begun if there is none."""
    clusters = solver.clusters
    root = find_root(clusters.parents, slot)
    if clusters.plan_of[root] < 0:
        clusters.plan_of[root] = len(clusters.plans)
        clusters.plans.resize(len(clusters.plans) + 1)
        zero_record(clusters.plans[clusters.plan_of[root]])
        clusters.plans[clusters.plan_of[root]].first_member = -1
    return clusters.plans[clusters.plan_of[root]]


@kernel
def _add_member(solver: Solver, slot: int, kind: int, item: int) -> ClusterPlan:
    """Put something at the front of the list of a body's cluster. Gives that cluster's plan."""
    plan, members = _plan_at(solver, slot), solver.clusters.members
    index = len(members)
    members.resize(index + 1)
    members[index].kind, members[index].item = kind, item
    members[index].next, plan.first_member = plan.first_member, index
    return plan


def _count_joints(plan: ClusterPlan, count: int) -> None:
    """Make room for joints that are in no tree. Each may bring two bodies that are in none either."""
    plan.joints += count
    plan.axes += count * AXES
    plan.links += 2 * count


@kernel
def _list_ties(solver: Solver) -> None:
    """List the tendons and the couplings that can move something."""
    state = solver.state
    for first in range(len(state.tendons) - 1, -1, -1):
        slot, count = 0, state.tendons[first].terms
        for i in range(first, first + count):
            slot = max(slot, _slot_of_joint(solver, state.tendons[i].row))
        if slot:
            plan = _add_member(solver, slot, TENDON, first)
            plan.terms += count
            for i in range(first, first + count):
                _count_joints(plan, _slot_of_joint(solver, state.tendons[i].row) == 0)
    for i in range(len(state.couplings) - 1, -1, -1):
        one, other = (
            _slot_of_joint(solver, state.couplings[i].follower),
            _slot_of_joint(solver, state.couplings[i].leader),
        )
        if one or other:
            plan = _add_member(solver, max(one, other), COUPLING, i)
            plan.terms += 2
            _count_joints(plan, min(one, other) == 0)


@kernel
def _is_held(solver: Solver, edge: Edge, is_joint: bool) -> bool:
    """Whether a cluster solves a constraint. An ordinary joint between loose bodies stays in its block."""
    rings = solver.clusters.rings
    a, b = rings[max(edge.a, 0)], rings[max(edge.b, 0)]
    if is_joint:
        return a == LINK_RING or b == LINK_RING
    return (a > 0 or edge.a < 0) and (b > 0 or edge.b < 0)


@kernel
def _is_in_tree(solver: Solver, edge: Edge) -> bool:
    """Whether a link hangs by a joint. Such a joint has one link at least."""
    forest = solver.forest
    return (
        forest.branches[max(forest.branch_of[max(edge.a, 0)], forest.branch_of[max(edge.b, 0)])].joint
        == edge.item
    )


@kernel
def _take_edges(solver: Solver) -> None:
    """Move the clusters' constraints to their lists, and leave the others in the graph."""
    clusters, edges, joint_count = solver.clusters, solver.edges, solver.joint_count
    for i in range(len(edges) - 1, -1, -1):
        edge = edges[i]
        copy_record(clusters.edges[i], edge)
        clusters.edges[i].bucket = 0
        if not _is_held(solver, edge, i < joint_count):
            continue
        clusters.edges[i].bucket = -1
        if i >= joint_count:
            plan = _add_member(solver, max(edge.a, edge.b), CONTACT, i)
            plan.contacts += 1
            plan.links += min(edge.a, edge.b) < -1
        elif not _is_in_tree(solver, edge):
            _count_joints(_add_member(solver, max(edge.a, edge.b), JOINT, i), 1)
    kept = manifolds = 0
    for i in range(len(edges)):
        copy_record(edges[kept], edges[i])
        kept += clusters.edges[i].bucket == 0
        manifolds += clusters.edges[i].bucket == 0 and i >= joint_count
    edges.resize(kept)
    solver.manifold_count = manifolds


@kernel
def _list_bodies(solver: Solver) -> None:
    """List the trees, and count the loose bodies. A link that wheels act on opens its cluster as those do."""
    forest, bodies = solver.forest, solver.dynamics.bodies
    for i in range(len(forest.roots) - 1, -1, -1):
        root = forest.branches[forest.roots[i]]
        plan, count = _add_member(solver, root.slot, TREE, forest.roots[i]), root.stop - forest.roots[i]
        plan.links, plan.joints, plan.axes = (
            plan.links + count + 1,
            plan.joints + count,
            plan.axes + root.axes,
        )
        plan.most_dofs, plan.spin = max(plan.most_dofs, root.most_dofs, DISTANCE), max(plan.spin, root.spin)
    for slot in range(1, len(bodies)):
        if solver.clusters.rings[slot] > LINK_RING or solver.vehicles.act_on_link(slot):
            plan = _plan_at(solver, slot)
            plan.first_loose, plan.last_loose = plan.first_loose if plan.loose else slot, slot
            plan.loose, plan.links = plan.loose + 1, plan.links + 1
    for i in range(len(forest.branches) if len(solver.edges) else 0):
        body = bodies[forest.branches[i].slot]
        weight = body.acceleration.length() * reciprocal(body.inverse_mass.largest())
        _plan_at(solver, forest.branches[i].slot).weight += weight


@kernel
def _allot_memory(solver: Solver) -> bool:
    """Give each cluster its memory. That of the closed ones comes first, in their order."""
    clusters, total = solver.clusters, 0
    for is_open in range(2):
        for i in range(len(clusters.plans)):
            plan = clusters.plans[i]
            if (plan.loose > 0) == is_open:
                plan.start, total = total, total + lines_for(plan)
                if not is_open:
                    clusters.closed.push(i)
    return clusters.memory.reserve(total)


@kernel
def find_clusters(solver: Solver) -> int:
    """Find the clusters of a step that has trees, once all its edges are listed."""
    clusters, slots, trees = solver.clusters, len(solver.dynamics.bodies), len(solver.forest.roots)
    fits = clusters.parents.resize(slots) & clusters.rings.resize(slots) & clusters.plan_of.resize(slots)
    fits &= clusters.link_of.resize(slots) & clusters.plans.reserve(trees) & clusters.closed.reserve(trees)
    fits &= clusters.members.reserve(trees + len(solver.edges) + tie_count(solver.state))
    fits &= clusters.edges.resize(len(solver.edges))
    if not fits:
        return RETRY
    clusters.members.resize(0)
    _join_trees(solver)
    if _take_neighbors(solver):
        _take_further_rings(solver)
    _list_ties(solver)
    _take_edges(solver)
    _list_bodies(solver)
    return 0 if _allot_memory(solver) else RETRY
