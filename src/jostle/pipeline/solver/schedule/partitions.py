"""Cuts the moving bodies into zones: groups whose constraints lie together, and stay with one core.

Zones change no result. Where no constraint joins two of them they are *islands*, and each takes all its
substeps while it is in a cache, with no thread waiting for another. So it goes with the worlds of a batch.
Otherwise each thread gets one compact region, so that few bodies pass between the cores.
"""

from jostle.collision.collider import DYNAMIC_TREE
from jostle.constants import HEAD_START, ISLAND_BODIES, ZONE_BODIES
from jostle.geometry.bvh.building import LEAF_MASK
from jostle.native import LANES, RETRY, bit_count, bit_length, kernel
from jostle.pipeline.solver.records import EFFORT_SHIFT, SUBSTEP_DOUBLINGS, Solver
from jostle.pipeline.solver.schedule.coloring import is_crowded

LEAST_LOT = 4 * LANES  # bodies, so that their constraints fill the lanes


@kernel
def _cut_islands(solver: Solver, count: int) -> int:
    """Aim at so many of one size. Gives the size of the largest."""
    zones, slots, reach, largest = solver.zones, len(solver.vertices), 0, 0
    for slot in range(1, slots):
        if (
            slot > reach
            and slot * count >= slots * len(zones)
            and slot >= zones[len(zones) - 1] + ZONE_BODIES // 2
        ):
            largest = max(largest, slot - zones[len(zones) - 1])
            zones.append(slot)
        reach = max(reach, solver.vertices[slot].zone)
    return max(largest, slots - zones[len(zones) - 1])


@kernel
def _cut_evenly(solver: Solver, count: int) -> None:
    """So that each has as many constraints."""
    vertices, total = solver.vertices, 1
    solver.zones.resize(1)
    for slot in range(len(vertices)):
        total += bit_count(vertices[slot].taken)
    passed = -min(HEAD_START * solver.color_count, total // (4 * count))
    total += passed
    for i in range(len(vertices)):
        if passed * count >= total * len(solver.zones):
            solver.zones.append(i)
        passed += bit_count(vertices[solver.order[i]].taken)


@kernel
def _are_entangled(solver: Solver) -> bool:
    """Whether over an eighth of the bodies have a constraint with a later zone, in the order of the slots."""
    zones, crossing = solver.zones, 0
    for zone in range(1, len(zones)):
        for slot in range(zones[zone - 1], zones[zone]):
            crossing += solver.vertices[slot].zone >= zones[zone]
    return 8 * crossing > zones[len(zones) - 1]


@kernel
def _order_by_place(solver: Solver) -> None:
    """Along the curve of the dynamic tree, if that was just built of exactly the moving bodies."""
    bodies, count = solver.collision.trees[DYNAMIC_TREE], len(solver.dynamics.rows)
    if bodies.size == count and not bodies.incremental:
        for i in range(count):
            solver.order[i + 1] = (bodies.tree.keys[i] & LEAF_MASK) + 1


@kernel
def _add_refined(solver: Solver, effort: int, count: int) -> int:
    """List the islands with an effort after `count` slots, in lots. Gives the new count."""
    reach, lot = 0, max(ISLAND_BODIES >> (effort & SUBSTEP_DOUBLINGS) + (effort >> EFFORT_SHIFT), LEAST_LOT)
    for slot in range(1, len(solver.vertices)):
        if solver.loads[slot].effort == effort:
            if slot > reach and (reach == 0 or count - solver.zones[len(solver.zones) - 1] >= lot):
                solver.zones.push(count)
            solver.order[count], count = slot, count + 1
            reach = max(reach, slot, solver.vertices[slot].zone)
    return count


@kernel
def _set_refined_apart(solver: Solver) -> None:
    """Islands with another effort move to zones of their own, after the others."""
    zones, count = solver.zones, 0
    for zone in range(solver.plain_zones):
        first, zones[zone] = zones[zone], count
        for i in range(first, zones[zone + 1]):
            solver.order[count] = solver.order[i]
            count += solver.loads[solver.order[i]].effort == solver.plain_effort
    zones.resize(solver.plain_zones)
    for effort in range(bit_length(solver.efforts_used)):
        if effort != solver.plain_effort and solver.efforts_used >> effort & 1:
            count = _add_refined(solver, effort, count)
    zones.push(count)


@kernel
def cut_zones(solver: Solver) -> int:
    joints = solver.joints
    zones, slots = solver.zones, len(solver.vertices)
    threads = max(min(solver.thread_pool.threads, slots // ZONE_BODIES), 1)
    count = threads * (1 + slots // (threads * ISLAND_BODIES))
    if is_crowded(solver):  # each zone has every color, and now there may be thousands
        threads = count = 1
    if not zones.reserve(count + 1 + bit_count(solver.efforts_used) + slots // LEAST_LOT):
        return RETRY
    for slot in range(slots):
        solver.order[slot] = slot
    zones.resize(0)
    zones.append(0)
    solver.islands = count > 1 and not (len(joints.trees) or joints.loose_gears)  # whose lists mix them
    if solver.islands:  # unless the largest would keep the other threads waiting
        solver.islands = 3 * threads * _cut_islands(solver, count) <= 4 * slots and len(zones) > 1
    if not solver.islands:
        zones.resize(1)
        if threads > 1:
            _cut_evenly(solver, threads)
            if _are_entangled(solver):
                _order_by_place(solver)
                _cut_evenly(solver, threads)
    zones.append(slots)
    solver.plain_zones = len(zones) - 1
    if solver.efforts_used & ~(1 << solver.plain_effort):
        _set_refined_apart(solver)
    for zone in range(len(zones) - 1):
        for i in range(zones[zone], zones[zone + 1]):
            solver.vertices[solver.order[i]].zone = zone
    return 0
