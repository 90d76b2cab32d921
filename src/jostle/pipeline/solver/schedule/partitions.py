"""Cuts the moving bodies into partitions: groups whose constraints lie together, and stay with one core.

Partitions change no result. Where no constraint joins two of them, each takes all its substeps while it is in
a cache, with no thread waiting for another. The worlds of a batch are like that. Otherwise each thread gets
one compact region, so that few bodies pass between the cores.
"""

from jostle.collision.collider import DYNAMIC_TREE
from jostle.constants import HEAD_START, PARTITION_BODIES, PARTITION_CONSTRAINTS
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.building import LEAF_MASK
from jostle.native import LANES, RETRY, bit_count, kernel, trailing_zeros
from jostle.pipeline.solver.islands.records import iteration_doublings, substep_doublings
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import has_overflow_colors

LEAST_LOT = 4 * LANES  # bodies, so that their constraints fill the lanes


@kernel
def _count_bodies(solver: Solver, refinement: int) -> tuple[int, int]:
    """Count one refinement's bodies and constraints, and each island's bodies in its root's `partition`."""
    vertices, bodies, constraints = solver.vertices, 0, 0
    for slot in range(1, len(vertices)):
        if solver.loads[slot].refinement == refinement:
            root = solver.parents[slot]
            vertices[root].partition = 1 if root == slot else vertices[root].partition + 1
            bodies, constraints = bodies + 1, constraints + solver.loads[slot].work * (root == slot)
    return bodies, constraints


@kernel
def _threads_for(solver: Solver, refinement: int, bodies: int) -> int:
    """How many threads so many bodies can keep busy."""
    least = max(
        PARTITION_BODIES >> substep_doublings(refinement) + iteration_doublings(refinement), LEAST_LOT
    )
    return max(min(solver.thread_pool.threads, bodies // least), 1)


@kernel
def _partition_count(solver: Solver, refinement: int, bodies: int, constraints: int) -> int:
    """How many partitions for separate islands: enough to fit a cache, and as many for each thread."""
    if has_overflow_colors(solver):  # Each partition has every color, and there may now be thousands.
        return 1
    threads = _threads_for(solver, refinement, bodies)
    return threads * (1 + (constraints + bodies // 2) // (threads * PARTITION_CONSTRAINTS))


@kernel
def _add_islands(solver: Solver, refinement: int, bodies: int, constraints: int) -> int:
    """List the islands of one refinement one after another, in partitions of about one size.

    This is a counting sort by root, which is an island's lowest slot. It gives the largest partition's size.
    """
    partitions, vertices = solver.partitions, solver.vertices
    count = _partition_count(solver, refinement, bodies, constraints)
    first = start = end = partitions[len(partitions) - 1]
    largest = 0
    for slot in range(1, len(vertices)):
        if solver.loads[slot].refinement == refinement:
            root = vertices[solver.parents[slot]]
            if solver.parents[slot] == slot:
                is_due = (end - first) * count // bodies > (start - first) * count // bodies
                if is_due and end - start >= LEAST_LOT:
                    partitions.push(end)
                    start = end
                root.partition, end = end, end + root.partition
                largest = max(largest, end - start)
            solver.order[root.partition], root.partition = slot, root.partition + 1
    partitions.push(end)
    return largest


@kernel
def _cut_evenly(solver: Solver, count: int, end: int) -> None:
    """Cut the order up to `end` so that all partitions have about the same number of constraints.

    The first gets somewhat more, because the calling thread starts on it before the others have woken.
    """
    vertices, total = solver.vertices, 1
    solver.partitions.resize(1)
    for i in range(end):
        total += bit_count(vertices[solver.order[i]].taken)
    passed = -min(HEAD_START * solver.color_count, total // (4 * count))
    total += passed
    for i in range(end):
        if passed * count >= total * len(solver.partitions):
            solver.partitions.push(i)
        vertex = vertices[solver.order[i]]
        vertex.partition, passed = len(solver.partitions) - 1, passed + bit_count(vertex.taken)
    solver.partitions.push(end)


@kernel
def _are_entangled(solver: Solver, end: int) -> bool:
    """Whether over an eighth of the bodies that were cut evenly have a constraint with a later partition."""
    crossing = 0
    for i in range(end):
        vertex = solver.vertices[solver.order[i]]
        crossing += solver.vertices[vertex.last_neighbor].partition > vertex.partition
    return 8 * crossing > end


@kernel
def _order_by_position(solver: Solver) -> None:
    """Order the bodies of the main partitions along the Morton curve of the dynamic tree.

    That is possible only if the tree was just built of exactly the moving bodies.
    """
    bodies, count, end = solver.collision.trees[DYNAMIC_TREE], len(solver.dynamics.rows), 1
    for i in range(count if bodies.size == count and not bodies.incremental else 0):
        slot = (bodies.tree.keys[i] & LEAF_MASK) + 1
        if solver.loads[slot].refinement == solver.main_refinement:
            solver.order[end], end = slot, end + 1


@kernel
def _cut_main_partitions(solver: Solver) -> None:
    """Cut between islands, unless the largest would keep the other threads waiting."""
    partitions, (bodies, constraints) = solver.partitions, _count_bodies(solver, solver.main_refinement)
    partitions.resize(1)
    partitions[0], solver.order[0] = 1, 0
    largest = _add_islands(solver, solver.main_refinement, bodies, constraints)
    partitions[0], threads = 0, _threads_for(solver, 0, bodies)
    are_several = len(partitions) > 2 or solver.refinements_used != 1 << solver.main_refinement
    are_separate = are_several and 3 * threads * largest <= 4 * bodies
    if not are_separate and threads > 1 and not has_overflow_colors(solver):
        _cut_evenly(solver, threads, bodies + 1)
        if _are_entangled(solver, bodies + 1):
            _order_by_position(solver)
            _cut_evenly(solver, threads, bodies + 1)
    solver.main_partitions = len(partitions) - 1
    solver.shared_partitions = 0 if are_separate else solver.main_partitions


@kernel
def _assign_clusters(solver: Solver) -> int:
    """List each open cluster with the partition of its first loose body."""
    plans, first_open = solver.clusters.plans, solver.clusters.first_open
    if not first_open.resize(len(solver.partitions) if solver.clusters.has_open else 0):
        return RETRY
    for partition in range(len(first_open)):
        first_open[partition] = -1
    for i in range(len(plans)):
        if plans[i].loose:
            partition = solver.vertices[plans[i].first_loose].partition
            plans[i].next, first_open[partition] = first_open[partition], i
    return 0


@kernel
def _assign_vehicles(solver: Solver) -> int:
    """List each vehicle with the partition of its island's root, so that no two threads push on one body."""
    active, first_in = solver.vehicles.active, solver.vehicles.first_in
    if not first_in.resize(len(solver.partitions) if len(active) else 0):
        return RETRY
    for partition in range(len(first_in)):
        first_in[partition] = -1
    for i in range(len(active) - 1, -1, -1):
        partition = solver.vertices[solver.parents[active[i].slot]].partition
        active[i].next, first_in[partition] = first_in[partition], i
    return 0


@kernel
def cut_partitions(solver: Solver) -> int:
    """Order the bodies, and cut that order into partitions. Islands of other refinements come last."""
    partitions, others = solver.partitions, solver.refinements_used & ~(1 << solver.main_refinement)
    if not partitions.reserve(2 + bit_count(others) + len(solver.vertices) // LEAST_LOT):
        return RETRY
    _cut_main_partitions(solver)
    while others:
        refinement, others = trailing_zeros(others), without_lowest_bit(others)
        bodies, constraints = _count_bodies(solver, refinement)
        _add_islands(solver, refinement, bodies, constraints)
    for partition in range(len(partitions) - 1):
        for i in range(partitions[partition], partitions[partition + 1]):
            solver.vertices[solver.order[i]].partition = partition
    return RETRY if _assign_vehicles(solver) == RETRY else _assign_clusters(solver)
