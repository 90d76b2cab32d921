"""Cuts the moving bodies into partitions: groups whose constraints lie together, and stay with one core.

Partitions change no result. Where no constraint joins two of them, each takes all its substeps while it is in
a cache, with no thread waiting for another. The worlds of a batch are like that. Otherwise each thread gets
one compact region, so that few bodies pass between the cores.
"""

from jostle.collision.collider import DYNAMIC_TREE
from jostle.constants import HEAD_START, ISLAND_BODIES, PARTITION_BODIES
from jostle.geometry.bvh.building import LEAF_MASK
from jostle.native import LANES, RETRY, bit_count, bit_length, kernel
from jostle.pipeline.solver.islands.records import iteration_doublings, substep_doublings
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import has_overflow_colors

LEAST_LOT = 4 * LANES  # bodies, so that their constraints fill the lanes


@kernel
def _cut_islands(solver: Solver, count: int) -> int:
    """Cut only between islands, aiming at so many partitions of one size. Gives the size of the largest."""
    partitions, slots, last_linked, largest = solver.partitions, len(solver.vertices), 0, 0
    for slot in range(1, slots):
        if (
            slot > last_linked
            and slot * count >= slots * len(partitions)
            and slot >= partitions[len(partitions) - 1] + PARTITION_BODIES // 2
        ):
            largest = max(largest, slot - partitions[len(partitions) - 1])
            partitions.append(slot)
        last_linked = max(last_linked, solver.vertices[slot].partition)
    return max(largest, slots - partitions[len(partitions) - 1])


@kernel
def _cut_evenly(solver: Solver, count: int) -> None:
    """Cut so that all partitions have about the same number of constraints.

    The first gets somewhat more, because the calling thread starts on it before the others have woken.
    """
    vertices, total = solver.vertices, 1
    solver.partitions.resize(1)
    for slot in range(len(vertices)):
        total += bit_count(vertices[slot].taken)
    passed = -min(HEAD_START * solver.color_count, total // (4 * count))
    total += passed
    for i in range(len(vertices)):
        if passed * count >= total * len(solver.partitions):
            solver.partitions.append(i)
        passed += bit_count(vertices[solver.order[i]].taken)


@kernel
def _are_entangled(solver: Solver) -> bool:
    """Whether the order of the slots makes poor partitions.

    It does if over an eighth of the bodies have a constraint with a later partition.
    """
    partitions, crossing = solver.partitions, 0
    for partition in range(1, len(partitions)):
        for slot in range(partitions[partition - 1], partitions[partition]):
            crossing += solver.vertices[slot].partition >= partitions[partition]
    return 8 * crossing > partitions[len(partitions) - 1]


@kernel
def _order_by_position(solver: Solver) -> None:
    """Order the bodies along the Morton curve of the dynamic tree.

    That is possible only if the tree was just built of exactly the moving bodies.
    """
    bodies, count = solver.collision.trees[DYNAMIC_TREE], len(solver.dynamics.rows)
    if bodies.size == count and not bodies.incremental:
        for i in range(count):
            solver.order[i + 1] = (bodies.tree.keys[i] & LEAF_MASK) + 1


@kernel
def _add_refined(solver: Solver, refinement: int, count: int) -> int:
    """List the islands of one refinement after `count` slots, in partitions. Gives the new count."""
    last_linked = 0
    lot = max(ISLAND_BODIES >> substep_doublings(refinement) + iteration_doublings(refinement), LEAST_LOT)
    for slot in range(1, len(solver.vertices)):
        if solver.loads[slot].refinement == refinement:
            if slot > last_linked and (
                last_linked == 0 or count - solver.partitions[len(solver.partitions) - 1] >= lot
            ):
                solver.partitions.push(count)
            solver.order[count], count = slot, count + 1
            last_linked = max(last_linked, slot, solver.vertices[slot].partition)
    return count


@kernel
def _set_refined_apart(solver: Solver) -> None:
    """Move the islands of other refinements to partitions of their own, after the main ones."""
    partitions, count = solver.partitions, 0
    for partition in range(solver.main_partitions):
        first, partitions[partition] = partitions[partition], count
        for i in range(first, partitions[partition + 1]):
            solver.order[count] = solver.order[i]
            count += solver.loads[solver.order[i]].refinement == solver.main_refinement
    partitions.resize(solver.main_partitions)
    for refinement in range(bit_length(solver.refinements_used)):
        if refinement != solver.main_refinement and solver.refinements_used >> refinement & 1:
            count = _add_refined(solver, refinement, count)
    partitions.push(count)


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
    """Order the bodies, and cut that order into partitions."""
    partitions, slots, plans = solver.partitions, len(solver.vertices), solver.clusters.plans
    threads = max(min(solver.thread_pool.threads, slots // PARTITION_BODIES), 1)
    count = threads * (1 + slots // (threads * ISLAND_BODIES))
    if has_overflow_colors(solver):  # each partition has every color, and now there may be thousands
        threads = count = 1
    if not partitions.reserve(count + 1 + bit_count(solver.refinements_used) + slots // LEAST_LOT):
        return RETRY
    for slot in range(slots):
        solver.order[slot] = slot
    for i in range(len(plans)):  # The loose bodies of a cluster must stay together.
        vertex = solver.vertices[plans[i].first_loose]
        vertex.partition = max(vertex.partition, plans[i].last_loose)
    for i in range(len(solver.vehicles.edges)):  # So must a chassis and what its wheels touch.
        edge = solver.vehicles.edges[i]
        vertex = solver.vertices[min(edge.chassis, edge.ground)]
        vertex.partition = max(vertex.partition, edge.chassis, edge.ground)
    partitions.resize(0)
    partitions.append(0)
    solver.has_separate_partitions = count > 1
    if solver.has_separate_partitions:  # unless the largest would keep the other threads waiting
        solver.has_separate_partitions = (
            3 * threads * _cut_islands(solver, count) <= 4 * slots and len(partitions) > 1
        )
    if not solver.has_separate_partitions:
        partitions.resize(1)
        if threads > 1:
            _cut_evenly(solver, threads)
            if _are_entangled(solver):
                _order_by_position(solver)
                _cut_evenly(solver, threads)
    partitions.append(slots)
    solver.main_partitions = len(partitions) - 1
    if solver.refinements_used & ~(1 << solver.main_refinement):
        _set_refined_apart(solver)
    for partition in range(len(partitions) - 1):
        for i in range(partitions[partition], partitions[partition + 1]):
            solver.vertices[solver.order[i]].partition = partition
    return RETRY if _assign_vehicles(solver) == RETRY else _assign_clusters(solver)
