"""Parallel loops over the bodies and the constraint blocks of the partitions that are being solved.

Each partition is cut into slices. A thread starts with the slices of its own partition, whose bodies are in
its cache, and then helps with those of others.
"""

from collections.abc import Callable

from jostle.constants import CONSTRAINT_GRAIN, SOLVER_BODY_GRAIN
from jostle.native import LANES, address_of, clamp, kernel, negate, parallel
from jostle.pipeline.solver.joints.records import PATTERN_COUNT
from jostle.pipeline.solver.records import PREPARE, Solver
from jostle.pipeline.solver.schedule.lane_assignment import fill_indices

SLICES = 8  # of a partition
COLOR_SHIFT = 32  # The color rides above the numbers of the slices, so no other memory passes between cores.
CONTACTS_ONLY = -1  # in place of a phase, for a pass in which joints take no part

RangeTask = Callable[[Solver, int, int], None]


def _slice_of(first: int, end: int, partition: int, start: int, stop: int) -> tuple[int, int]:
    """The part of one partition's items, from `first` to `end`, that a range of slices covers."""
    low, high = (clamp(bound - partition * SLICES, 0, SLICES) for bound in (start, stop))
    return first + (end - first) * low // SLICES, first + (end - first) * high // SLICES


def _is_alone(solver: Solver) -> bool:
    """Whether this thread does all the work, and so need not divide it."""
    return (solver.thread_pool.threads == 1) & negate(solver.thread_pool.timed)


def _grain_for(solver: Solver, items: int, least: int) -> int:
    """How many slices hold the least work that is worth a thread."""
    return 1 + solver.own_partitions.count * SLICES * least // (items + 1)


@kernel
def visit_bodies(formula: Callable[[Solver, int], None], solver: Solver, start: int, stop: int) -> None:
    """Call a formula with the slot of each body in a range of slices."""
    for partition in range(start // SLICES, (stop + SLICES - 1) // SLICES):
        index = solver.own_partitions.first + partition
        first, end = _slice_of(solver.partitions[index], solver.partitions[index + 1], partition, start, stop)
        for i in range(first, end):
            formula(solver, solver.order[i])


@kernel
def for_all_bodies(task: RangeTask, solver: Solver) -> None:
    """Have a task that uses `visit_bodies` cover all the bodies."""
    own = solver.own_partitions
    if _is_alone(solver):
        task(solver, 0, own.count * SLICES)
        return
    slots = solver.partitions[own.first + own.count] - solver.partitions[own.first]
    parallel(
        solver.thread_pool, task, solver, own.count * SLICES, _grain_for(solver, slots, SOLVER_BODY_GRAIN)
    )


@kernel
def visit_blocks(on_contacts: RangeTask, phase: int, solver: Solver, start: int, stop: int) -> None:
    """In a range of slices of one color, hand the contact blocks to a task, and run a phase of the joints."""
    color = start >> COLOR_SHIFT
    start, stop = start - (color << COLOR_SHIFT), stop - (color << COLOR_SHIFT)
    for partition in range(start // SLICES, (stop + SLICES - 1) // SLICES):
        starts = solver.colors[(solver.own_partitions.first + partition) * solver.color_count + color].starts
        patterns = PATTERN_COUNT * ((phase != CONTACTS_ONLY) & (starts[1] < starts[PATTERN_COUNT + 1]))
        first, end = _slice_of(starts[0], starts[1 + patterns], partition, start, stop)
        for index in range(first, end if phase == PREPARE else 0):
            fill_indices(solver, index)
        if first < min(end, starts[1]):
            on_contacts(solver, first, min(end, starts[1]))
        for pattern in range(patterns):
            low, high = max(first, starts[pattern + 1]), min(end, starts[pattern + 2])
            if low < high:
                solver.joints.solve_blocks[pattern].call(address_of(solver), phase, low, high)


@kernel
def for_all_colors(task: RangeTask, solver: Solver, with_joints: bool) -> None:
    """Have a task that uses `visit_blocks` cover each color in turn. The threads meet after every color."""
    own, pool = solver.own_partitions, solver.thread_pool
    for color in range(solver.color_count):
        first, slices, blocks = color << COLOR_SHIFT, own.count * SLICES, 0
        if _is_alone(solver):
            task(solver, first, first + slices)
            continue
        for partition in range(own.first, own.first + own.count):
            starts = solver.colors[partition * solver.color_count + color].starts
            blocks += starts[PATTERN_COUNT + 1 if with_joints else 1] - starts[0]
        parallel(pool, task, solver, slices, _grain_for(solver, blocks * LANES, CONSTRAINT_GRAIN), first)
