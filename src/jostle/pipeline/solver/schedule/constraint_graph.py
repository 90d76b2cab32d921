"""Lists a step's constraints, and puts them in blocks, trees and zones."""

from jostle.native import RETRY, kernel
from jostle.pipeline.solver.islands.effort import choose_efforts
from jostle.pipeline.solver.joints.records import PATTERN_COUNT
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import (
    choose_colors,
)
from jostle.pipeline.solver.schedule.edges import list_contacts
from jostle.pipeline.solver.schedule.lane_assignment import seat_all
from jostle.pipeline.solver.schedule.partitions import cut_zones


@kernel
def _has_code(solver: Solver) -> bool:
    joints = solver.joints
    ready = not solver.bouncy or solver.bounce.ready()
    ready &= not solver.rolling or solver.resist_rolling.ready()
    ready &= not solver.has_turning_supports or solver.turn_supports.ready()
    ready &= not len(joints.trees) or joints.sweep_trees.ready()
    ready &= not joints.loose_gears or joints.sweep_gears.ready()
    for index in range(len(solver.colors) if len(solver.state.joints) else 0):
        starts = solver.colors[index].starts
        for i in range(PATTERN_COUNT):
            ready &= starts[i + 1] == starts[i + 2] or joints.sweeps[i].ready()
    return ready


@kernel
def arrange(solver: Solver) -> bool:
    """Put the constraints in blocks and trees. Says whether all the memory and code for them is there."""
    joints, state = (solver.joints, solver.state)
    solver.next_blank, joints.loose_gears = len(solver.dynamics.bodies), False
    solver.edges.resize(0)
    joints.links.resize(0)
    joints.trees.resize(0)
    joints.gears.resize(0)
    if len(state.joints) and joints.list_joints.attempt(solver) == RETRY:
        return False
    if list_contacts(solver) == RETRY or choose_colors(solver, len(solver.dynamics.bodies)) == RETRY:
        return False
    if choose_efforts(solver) == RETRY or cut_zones(solver) == RETRY or seat_all(solver) == RETRY:
        return False
    return _has_code(solver) and (
        not state.settings.warm_start or state.carried.reserve(solver.manifold_count + 1)
    )
