"""Sorts the exact joints into trees, by a breadth-first search from the ground."""

from jostle.constants import MAX_EXACT_COUPLINGS
from jostle.native import RETRY, kernel
from jostle.pipeline.data.keys import is_end_b, joint_of
from jostle.pipeline.solver.joints.records import pattern_of
from jostle.pipeline.solver.joints.vertices import index_bodies, joint_acts, vertices_of
from jostle.pipeline.solver.records import Solver


@kernel
def _add_link(solver: Solver, row: int, slot: int, parent: int) -> None:
    """Attach a body to its tree by a joint, or by none (−1) as the root of a tree that floats."""
    joints = solver.joints
    index = joints.links.claim(1)
    link = joints.links[index]
    link.slot, link.parent, link.count = slot, parent, 0
    link.joint.indices.item = row
    if row >= 0:
        index_bodies(solver, link.joint.indices, row)
        link.child_is_a = link.joint.indices.solver_body_a == slot
        link.pattern = pattern_of(solver.state.joints[row])
        solver.impulses.joints[row].link = index


@kernel
def _grow_links(solver: Solver, tree: int, row: int, slot: int) -> None:
    """Add the links of a tree, breadth first.

    A joint that would close a loop, even one through the ground, is left to be solved in a block.
    """
    joints = solver.joints
    joints.reached[slot], index = 1, len(joints.links)
    _add_link(solver, row, slot, -1)
    while index < len(joints.links):
        joints.links[index].tree = tree
        end = joints.first_end[joints.links[index].slot]
        while end >= 0:
            a, b = vertices_of(solver, solver.state.joints[joint_of(end)])
            other = a if is_end_b(end) else b
            if other > 0 and not joints.reached[other]:
                joints.reached[other] = 1
                _add_link(solver, joint_of(end), other, index)
            end = joints.next_end[end]
        index += 1
    joints.trees[tree].stop = index


@kernel
def _grow_tree(solver: Solver, row: int, slot: int) -> None:
    """Start a tree at a body, which a joint holds to the ground unless `row` is −1."""
    joints = solver.joints
    index = joints.trees.claim(1)
    tree = joints.trees[index]
    tree.first, tree.gears, tree.gear_count = len(joints.links), -1, 0
    tree.root_row, tree.root_slot, tree.host, tree.next = row, slot, index, -1
    _grow_links(solver, index, row, slot)


@kernel
def _group_geared_trees(solver: Solver) -> bool:
    """Group the trees that couplings tie together, and say whether there are any.

    The fingers on a fixed palm are such trees.
    """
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
def find_trees(solver: Solver, count: int) -> int:
    """Find the trees of so many exact joints."""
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
        if table[joint_of(end)].exact and joint_acts(solver, table[joint_of(end)]):
            a, b = vertices_of(solver, table[joint_of(end)])
            slot = b if is_end_b(end) else a
            if slot > 0:
                joints.next_end[end], joints.first_end[slot] = joints.first_end[slot], end
    for row in range(len(table)):  # first the trees that stand on the ground
        if table[row].exact and joint_acts(solver, table[row]):
            a, b = vertices_of(solver, table[row])
            if a | b < 0 and not joints.reached[max(a, b)]:
                _grow_tree(solver, row, max(a, b))
    for slot in range(bodies):
        if joints.first_end[slot] >= 0 and not joints.reached[slot]:
            _grow_tree(solver, -1, slot)
    if _group_geared_trees(solver):
        _regrow_groups(solver)
    return 0
