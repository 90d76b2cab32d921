"""Sorts the step's joints into exact trees and edges to color, and lists the couplings."""

from jostle.constants import LIST_GRAIN, MAX_EXACT_COUPLINGS
from jostle.math import ZERO
from jostle.native import LANES, RETRY, kernel, parallel, prefetch
from jostle.pipeline.solver.articulations.tree_search import find_trees
from jostle.pipeline.solver.joints.records import pattern_of
from jostle.pipeline.solver.joints.vertices import index_bodies, joint_acts, vertices_of
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import IDLE, drop_idle, joint_bucket


@kernel
def _list_gears(solver: Solver) -> None:
    """List the couplings. One whose joints are in the same exact tree is solved with that tree."""
    joints, table = solver.joints, solver.state.joints
    for i in range(len(solver.state.couplings)):
        coupling = solver.state.couplings[i]
        follower, leader = table[coupling.follower], table[coupling.leader]
        if (
            follower.broken
            or leader.broken
            or not (joint_acts(solver, follower) or joint_acts(solver, leader))
        ):
            continue
        index = joints.gears.claim(1)
        gear = joints.gears[index]
        gear.ratio = coupling.ratio
        gear.offset = coupling.offset
        gear.impulse = 0.0
        gear.exact = False
        for side in range(2):
            row = coupling.leader if side else coupling.follower
            index_bodies(solver, gear.joints[side].indices, row)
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
    """Flag a vertex's body as having a joint, if it can be moved."""
    if vertex > 0:
        solver.dynamics.bodies[vertex].is_jointed = 1


@kernel
def _list_edges(solver: Solver, start: int, stop: int) -> None:
    """Write an edge for each row of the joint table in a range."""
    table, any_idle, any_exact = solver.state.joints, False, False
    driven = 0
    for row in range(start, stop):
        prefetch(table[min(row + LANES, stop - 1)])
        joint, result, edge = table[row], solver.impulses.joints[row], solver.edges[row]
        result.force, result.effort, result.solved, result.link = ZERO, 0.0, 0, -1
        if joint_acts(solver, joint):
            edge.a, edge.b = vertices_of(solver, joint)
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
    """List the joints as edges or as links of exact trees, and list the couplings."""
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
        if exact and find_trees(solver, exact) == RETRY:
            return RETRY
        for row in range(len(table) if exact else 0):
            if solver.impulses.joints[row].link >= 0:
                solver.edges[row].bucket = IDLE
        drop_idle(solver, 0)
    _list_gears(solver)
    return 0
