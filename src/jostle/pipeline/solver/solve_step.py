"""The solve stage, which schedules the constraints, runs the substeps and hands on the impulses."""

from jostle.constants import FAR, MAX_CONSTRAINTS
from jostle.native import (
    RETRY,
    ThreadPool,
    address_of,
    claim_lock,
    copy_record,
    kernel,
    local,
    overlay,
    parallel,
)
from jostle.pipeline.solver.body_pair import BodyIndices
from jostle.pipeline.solver.contacts.edges import list_contacts
from jostle.pipeline.solver.contacts.storing import clear_impulses
from jostle.pipeline.solver.islands.refinement import choose_refinements
from jostle.pipeline.solver.joints.records import PATTERN_COUNT
from jostle.pipeline.solver.records import OVERFULL, WHOLE_STEP, Solver
from jostle.pipeline.solver.schedule.coloring import choose_colors
from jostle.pipeline.solver.schedule.lane_assignment import assign_lanes
from jostle.pipeline.solver.schedule.partitions import cut_partitions
from jostle.pipeline.solver.substeps import take_substeps


@kernel
def _list_constraints(solver: Solver) -> int:
    """Make an edge of the constraint graph for each joint and each manifold that can move a body."""
    solver.edges.resize(0)
    solver.clusters.plans.resize(0)
    solver.clusters.closed.resize(0)
    solver.vehicles.clear()
    if len(solver.state.vehicles) and solver.vehicles.find.attempt(solver) == RETRY:
        return RETRY
    if len(solver.state.joints) and solver.joints.list_joints.attempt(solver) == RETRY:
        return RETRY
    if list_contacts(solver) == RETRY:
        return RETRY
    return solver.clusters.find.attempt(solver) if len(solver.forest.roots) else 0


@kernel
def _has_code(solver: Solver) -> bool:
    """Ask for the lazy kernels that this step's constraints need, and say whether all are there."""
    joints = solver.joints
    ready = not solver.has_restitution or solver.bounce.ready()
    ready &= not solver.has_rolling or solver.resist_rolling.ready()
    ready &= not solver.has_turning_supports or solver.turn_supports.ready()
    ready &= not len(solver.clusters.plans) or solver.clusters.solve.ready()
    for index in range(len(solver.colors) if len(solver.state.joints) else 0):
        starts = solver.colors[index].starts
        for i in range(PATTERN_COUNT):
            ready &= starts[i + 1] == starts[i + 2] or joints.solve_blocks[i].ready()
    return ready


@kernel
def _schedule(solver: Solver) -> bool:
    """Put the constraints in blocks and clusters. Says whether all the memory and code for them is there."""
    if _list_constraints(solver) == RETRY or choose_colors(solver) == RETRY:
        return False
    if (
        choose_refinements(solver) == RETRY
        or cut_partitions(solver) == RETRY
        or assign_lanes(solver) == RETRY
    ):
        return False
    fits = solver.impulses.contacts.resize(len(solver.contacts.manifolds) + 1)
    records = solver.impulses.solid_manifolds + 1  # Spare lanes write to the last.
    fits &= not solver.state.settings.warm_start or solver.state.next_carried.resize(records)
    return _has_code(solver) & fits


@kernel
def _solve_partitions(solver: Solver, start: int, stop: int) -> None:
    """Take each of some partitions that share no constraint through all its substeps, on this thread."""
    own, serial_pool = local(Solver), local(ThreadPool)
    copy_record(serial_pool, solver.thread_pool)
    serial_pool.threads = 1
    lock = claim_lock(
        solver.memory_locks,
        (start - solver.shared_partitions)
        * len(solver.memory_locks)
        // (len(solver.partitions) - 1 - solver.shared_partitions),
    )
    memory = address_of(overlay(BodyIndices, solver.memory, lock * solver.partition_length))
    for partition in range(start, stop):
        copy_record(own, solver)  # The copy shares the arrays, but has its own substep in progress.
        own.thread_pool = serial_pool
        own.memory.borrow(memory, solver.partition_length)
        own.own_partitions.first = partition
        own.own_partitions.count = 1
        if partition >= solver.main_partitions:
            first_slot = solver.order[solver.partitions[partition]]
            own.softness.choose(solver.state.settings, solver.loads[first_slot].refinement)
        take_substeps(own)
    solver.memory_locks[lock].set(0)


@kernel
def solve(solver: Solver) -> int:
    """Run the stage. Gives 0, or `RETRY` if it lacks memory or code, or `OVERFULL`."""
    if len(solver.contacts.manifolds) + len(solver.state.joints) > MAX_CONSTRAINTS:
        return OVERFULL
    if not _schedule(solver):
        return RETRY
    solver.softness.choose(solver.state.settings, solver.main_refinement)
    solver.own_partitions.first, solver.own_partitions.count = 0, solver.main_partitions
    clear_impulses(solver)
    first = solver.shared_partitions
    if first:
        take_substeps(solver)
    if len(solver.partitions) - 1 > first:
        parallel(solver.thread_pool, _solve_partitions, solver, len(solver.partitions) - 1 - first, 1, first)
    if len(solver.clusters.closed):
        solver.clusters.solve.call(address_of(solver), WHOLE_STEP)
    solver.impulses.contacts[len(solver.contacts.manifolds)].gap = FAR  # It now stands for no manifold.
    return 0
