"""Sorts the step's joints into exact trees and edges to color, and lists the couplings."""

from jostle.constants import LIST_GRAIN, MAX_EXACT_COUPLINGS
from jostle.math import ZERO
from jostle.native import LANES, RETRY, kernel, maximum, parallel, prefetch, select
from jostle.pipeline.solver.body_pair import BodyIndices
from jostle.pipeline.solver.joints.records import pattern_of
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import IDLE, drop_idle, joint_bucket
from jostle.state.schema.joint import JointState


def _vertices(solver: Solver, joint: JointState) -> tuple[int, int]:
    identities = solver.collision.identities
    return identities[joint.a].vertex, select(joint.b < 0, -1, identities[maximum(joint.b, 0)].vertex)


def _index_bodies(solver: Solver, indices: BodyIndices, row: int) -> None:
    """Outside the blocks, an end that cannot move gets a blank motion of its own too."""
    a, b = _vertices(solver, solver.state.joints[row])
    indices.assign(a, b, row, 1, solver.next_dummy)
    solver.next_dummy += a | b < 0


@kernel
def _acts(solver: Solver, joint: JointState) -> bool:
    if not joint.alive or joint.broken:
        return False
    a, b = _vertices(solver, joint)
    return a & b >= 0


@kernel
def _add_link(solver: Solver, row: int, slot: int, parent: int) -> None:
    """Attach a body to its tree by a joint, or by none (−1) as the root of a tree that floats."""
    joints = solver.joints
    index = joints.links.claim(1)
    link = joints.links[index]
    link.slot, link.parent, link.count = slot, parent, 0
    link.joint.indices.item = row
    if row >= 0:
        _index_bodies(solver, link.joint.indices, row)
        link.child_is_a = link.joint.indices.solver_body_a == slot
        link.pattern = pattern_of(solver.state.joints[row])
        solver.impulses.joints[row].link = index


@kernel
def _grow_links(solver: Solver, tree: int, row: int, slot: int) -> None:
    """Breadth first. A joint that closes a loop, through the ground too, is left to the sweeps."""
    joints = solver.joints
    joints.reached[slot], index = 1, len(joints.links)
    _add_link(solver, row, slot, -1)
    while index < len(joints.links):
        joints.links[index].tree = tree
        end = joints.first_end[joints.links[index].slot]
        while end >= 0:
            a, b = _vertices(solver, solver.state.joints[end >> 1])
            other = a if end & 1 else b
            if other > 0 and not joints.reached[other]:
                joints.reached[other] = 1
                _add_link(solver, end >> 1, other, index)
            end = joints.next_end[end]
        index += 1
    joints.trees[tree].stop = index


@kernel
def _grow_tree(solver: Solver, row: int, slot: int) -> None:
    joints = solver.joints
    index = joints.trees.claim(1)
    tree = joints.trees[index]
    tree.first, tree.gears, tree.gear_count = len(joints.links), -1, 0
    tree.root_row, tree.root_slot, tree.host, tree.next = row, slot, index, -1
    _grow_links(solver, index, row, slot)


@kernel
def _group_geared_trees(solver: Solver) -> bool:
    """As the fingers on a fixed palm are. Says whether there are any such."""
    joints, trees, found = solver.joints, solver.joints.trees, False
    for i in range(len(solver.state.couplings)):
        coupling = solver.state.couplings[i]
        a = solver.impulses.joints[coupling.follower].link
        b = solver.impulses.joints[coupling.leader].link
        if a | b < 0:
            continue
        a, b = trees[joints.links[a].tree].host, trees[joints.links[b].tree].host
        host, guest = min(a, b), max(a, b)
        if host == guest:
            trees[host].gear_count += 1
        elif trees[host].gear_count + trees[guest].gear_count < MAX_EXACT_COUPLINGS:
            trees[host].gear_count += trees[guest].gear_count + 1
            last, found = host, True
            while trees[last].next >= 0:
                last = trees[last].next
            trees[last].next = guest
            while guest >= 0:
                trees[guest].host, guest = host, trees[guest].next
    for i in range(len(trees)):
        trees[i].gear_count = 0
    return found


@kernel
def _regrow_groups(solver: Solver) -> None:
    """Make each group one tree with several roots."""
    joints, trees, count = solver.joints, solver.joints.trees, 0
    for index in range(len(joints.links)):
        joints.reached[joints.links[index].slot] = 0
    joints.links.resize(0)
    for host in range(len(trees)):
        if trees[host].host == host:
            trees[count].first, member = len(joints.links), host
            while member >= 0:
                _grow_links(solver, count, trees[member].root_row, trees[member].root_slot)
                member = trees[member].next
            count += 1
    trees.resize(count)


@kernel
def _find_trees(solver: Solver, count: int) -> int:
    joints, table, bodies = solver.joints, solver.state.joints, len(solver.dynamics.bodies)
    fits = (
        joints.first_end.resize(bodies)
        & joints.reached.resize(bodies)
        & joints.next_end.resize(2 * len(table))
    )
    if not fits & joints.links.reserve(2 * count) & joints.trees.reserve(count):
        return RETRY
    for slot in range(bodies):
        joints.first_end[slot], joints.reached[slot] = -1, 0
    for end in range(2 * len(table) - 1, -1, -1):
        if table[end >> 1].exact and _acts(solver, table[end >> 1]):
            a, b = _vertices(solver, table[end >> 1])
            slot = b if end & 1 else a
            if slot > 0:
                joints.next_end[end], joints.first_end[slot] = joints.first_end[slot], end
    for row in range(len(table)):  # first the trees that stand on the ground
        if table[row].exact and _acts(solver, table[row]):
            a, b = _vertices(solver, table[row])
            if a | b < 0 and not joints.reached[max(a, b)]:
                _grow_tree(solver, row, max(a, b))
    for slot in range(bodies):
        if joints.first_end[slot] >= 0 and not joints.reached[slot]:
            _grow_tree(solver, -1, slot)
    if _group_geared_trees(solver):
        _regrow_groups(solver)
    return 0


@kernel
def _list_gears(solver: Solver) -> None:
    joints, table = solver.joints, solver.state.joints
    for i in range(len(solver.state.couplings)):
        coupling = solver.state.couplings[i]
        follower, leader = table[coupling.follower], table[coupling.leader]
        if follower.broken or leader.broken or not (_acts(solver, follower) or _acts(solver, leader)):
            continue
        index = joints.gears.claim(1)
        gear = joints.gears[index]
        gear.ratio = coupling.ratio
        gear.offset = coupling.offset
        gear.impulse = 0.0
        gear.exact = False
        for side in range(2):
            row = coupling.leader if side else coupling.follower
            _index_bodies(solver, gear.joints[side].indices, row)
            gear.axes[side] = table[row].main_axis
            gear.links[side] = solver.impulses.joints[row].link
        if (
            min(gear.links[0], gear.links[1]) >= 0
            and joints.links[gear.links[0]].tree == joints.links[gear.links[1]].tree
        ):
            tree = joints.trees[joints.links[gear.links[0]].tree]
            if tree.gear_count < MAX_EXACT_COUPLINGS:
                gear.exact, gear.next, tree.gears = True, tree.gears, index
                tree.gear_count += 1
        joints.has_loose_gears |= not gear.exact


@kernel
def _note_jointed(solver: Solver, vertex: int) -> None:
    if vertex > 0:
        solver.dynamics.bodies[vertex].is_jointed = 1


@kernel
def _list_edges(solver: Solver, start: int, stop: int) -> None:
    """One for each row of the table."""
    table, any_idle, any_exact = solver.state.joints, False, False
    driven = 0
    for row in range(start, stop):
        prefetch(table[min(row + LANES, stop - 1)])
        joint, outcome, edge = table[row], solver.impulses.joints[row], solver.edges[row]
        outcome.force, outcome.effort, outcome.solved, outcome.link = ZERO, 0.0, 0, -1
        if _acts(solver, joint):
            edge.a, edge.b = _vertices(solver, joint)
            edge.item, edge.bucket = row, joint_bucket(pattern_of(joint))
            any_exact, driven = any_exact | joint.exact, driven | joint.driven
            _note_jointed(solver, edge.a)
            _note_jointed(solver, edge.b)
        else:
            edge.bucket, any_idle = IDLE, True
    if driven:
        solver.joints.has_drives = True
    if any_idle or any_exact:
        solver.may_drop_edges = True


@kernel
def list_joints(solver: Solver) -> int:
    state = solver.state
    joints, table = solver.joints, state.joints
    fits = solver.impulses.joints.resize(len(table) + 1) & joints.gears.reserve(len(state.couplings))
    if not fits & solver.edges.resize(len(table)):
        return RETRY
    joints.has_drives = solver.may_drop_edges = False
    parallel(solver.thread_pool, _list_edges, solver, len(table), LIST_GRAIN)
    for i in range(len(state.efforts)):
        solver.impulses.joints[state.efforts[i].row].effort += state.efforts[i].value
    if solver.may_drop_edges:
        exact = 0
        for row in range(len(table)):
            exact += table[row].exact
        if exact and _find_trees(solver, exact) == RETRY:
            return RETRY
        for row in range(len(table) if exact else 0):
            if solver.impulses.joints[row].link >= 0:
                solver.edges[row].bucket = IDLE
        drop_idle(solver, 0)
    _list_gears(solver)
    return 0
