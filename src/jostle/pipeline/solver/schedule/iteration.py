"""One pass over the constraints, color by color."""

from jostle.constants import BLOCK_GRAIN
from jostle.native import LANES, address_of, clamp, kernel, parallel, prefetch
from jostle.pipeline.data.manifolds import MANIFOLD_LINES
from jostle.pipeline.solver.contacts.block_sizes import by_size
from jostle.pipeline.solver.contacts.impulses import (
    brace_contact,
    may_push,
    push_and_grip,
    push_contact,
    relax_contact,
)
from jostle.pipeline.solver.contacts.rows import prepare_contact
from jostle.pipeline.solver.contacts.warm_starting import fetch_carried
from jostle.pipeline.solver.joints.records import PATTERN_COUNT
from jostle.pipeline.solver.records import BOUNCE, BRACE, PREPARE, PUSH, RELAX, REPORT, Solver
from jostle.pipeline.solver.schedule.lane_assignment import take_seats

COLOR_SHIFT = 32  # the color goes with the numbers of the slices, so that no other line passes between cores
SLICES = 8  # of a zone, which other threads can take over


def slice_of(first: int, end: int, zone: int, start: int, stop: int) -> tuple[int, int]:
    """What a range of slices covers of the range of things that one zone has."""
    low, high = (clamp(bound - zone * SLICES, 0, SLICES) for bound in (start, stop))
    return first + (end - first) * low // SLICES, first + (end - first) * high // SLICES


def grain_for(solver: Solver, things: int, least: int) -> int:
    """How many slices hold the least work that is worth a thread."""
    return 1 + solver.own_zones.count * SLICES * least // (things + 1)


def _fetch_manifolds(solver: Solver, block: int) -> None:
    """A color's manifolds lie far apart, so ask for the next block's while this one is prepared."""
    for i in range(LANES):
        prefetch(solver.contacts.manifolds[solver.seats[block * LANES + i].item], MANIFOLD_LINES)


@kernel
def _sweep_contacts(solver: Solver, start: int, stop: int) -> None:
    """A block is passed over where solving it would change nothing."""
    task, blocks = (solver.task, solver.blocks)
    if solver.has_turning_supports and (task == PUSH) | (task == BRACE):
        solver.turn_supports.call(address_of(solver), start, stop)
    if task == PUSH:
        stirred = 0
        for i in range(start, stop):
            if blocks[i].loaded or by_size(may_push, solver, blocks[i]):
                if solver.softness.grip > 0:
                    by_size(push_and_grip, solver, blocks[i])
                else:
                    by_size(push_contact, solver, blocks[i])
                stirred |= blocks[i].stirred
        if stirred and not solver.stirred:
            solver.stirred = True
    elif task == RELAX:
        for i in range(start, stop):
            if blocks[i].loaded and blocks[i].stirred:
                by_size(relax_contact, solver, blocks[i])
    elif task == BRACE:
        for i in range(start, stop):
            if blocks[i].loaded:
                by_size(brace_contact, solver, blocks[i])
    elif task == PREPARE:
        for i in range(start, stop):
            _fetch_manifolds(solver, min(i + 1, stop - 1))
            if solver.is_warm:
                fetch_carried(solver, min(i + 1, stop - 1))
            by_size(prepare_contact, solver, blocks[i])
    elif task == BOUNCE:
        solver.bounce.call(address_of(solver), start, stop)
    if solver.rolling and task != REPORT and task != BOUNCE:
        solver.resist_rolling.call(address_of(solver), start, stop)


def _has_joints(task: int) -> bool:
    return (task != BRACE) & (task != BOUNCE)


@kernel
def _sweep_slices(solver: Solver, start: int, stop: int) -> None:
    color = start >> COLOR_SHIFT
    start, stop = start - (color << COLOR_SHIFT), stop - (color << COLOR_SHIFT)
    for zone in range(start // SLICES, (stop + SLICES - 1) // SLICES):
        starts = solver.colors[(solver.own_zones.first + zone) * solver.color_count + color].starts
        families = 1 + PATTERN_COUNT * (_has_joints(solver.task) & (starts[1] < starts[PATTERN_COUNT + 1]))
        first, end = slice_of(starts[0], starts[families], zone, start, stop)
        for index in range(first, end if solver.task == PREPARE else 0):
            take_seats(solver, index)
        for family in range(families):
            low, high = max(first, starts[family]), min(end, starts[family + 1])
            if low < high and family == 0:
                _sweep_contacts(solver, low, high)
            elif low < high:
                solver.joints.sweeps[family - 1].call(address_of(solver), low, high)


@kernel
def sweep(solver: Solver, task: int) -> None:
    joints, zones = (solver.joints, solver.own_zones)
    solver.task, is_alone = task, solver.thread_pool.threads == 1 and not solver.thread_pool.timed
    if joints.loose_gears and _has_joints(task) and task != REPORT:
        joints.sweep_gears.call(address_of(solver))
    for color in range(solver.color_count):
        first, slices, blocks = color << COLOR_SHIFT, zones.count * SLICES, 0
        if is_alone:
            _sweep_slices(solver, first, first + slices)
            continue
        for zone in range(zones.first, zones.first + zones.count):
            starts = solver.colors[zone * solver.color_count + color].starts
            blocks += starts[PATTERN_COUNT + 1 if _has_joints(task) else 1] - starts[0]
        parallel(
            solver.thread_pool, _sweep_slices, solver, slices, grain_for(solver, blocks, BLOCK_GRAIN), first
        )
    if len(joints.trees) and _has_joints(task):  # last, so that the bodies move exactly as their joints allow
        solver.thread_pool.run(joints.sweep_trees, solver, len(joints.trees), 1)
