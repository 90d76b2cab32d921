"""Cuts the moving bodies into zones: ranges of slots whose constraints lie together, and stay with one core.

Zones change no result. Where no constraint joins two of them they are *islands*, and each takes all its
substeps while it is in a cache, with no thread waiting for another. So it goes with the worlds of a batch.
"""

from jostle.constants import ISLAND_BODIES, ZONE_BODIES
from jostle.native import RETRY, bit_count, kernel
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.coloring import is_crowded
from jostle.pipeline.solver.work import Solver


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
    vertices, total, passed = solver.vertices, 1, 0
    for slot in range(len(vertices)):
        total += bit_count(vertices[slot].taken)
    for slot in range(len(vertices)):
        if passed * count >= total * len(solver.zones):
            solver.zones.append(slot)
        passed += bit_count(vertices[slot].taken)


@kernel
def cut_zones(physics: Physics) -> int:
    solver, joints = physics.solver, physics.solver.joints
    zones, slots = solver.zones, len(solver.vertices)
    threads = max(min(physics.team.threads, slots // ZONE_BODIES), 1)
    count = threads * (1 + slots // (threads * ISLAND_BODIES))
    if is_crowded(solver):  # each zone has every color, and now there may be thousands
        threads = count = 1
    if not zones.reserve(count + 1):
        return RETRY
    zones.resize(0)
    zones.append(0)
    solver.islands = count > 1 and not (len(joints.trees) or joints.loose_gears)  # whose lists mix them
    if solver.islands:  # unless the largest would keep the other threads waiting
        solver.islands = 3 * threads * _cut_islands(solver, count) <= 4 * slots and len(zones) > 1
    if not solver.islands:
        zones.resize(1)
        if threads > 1:
            _cut_evenly(solver, threads)
    zones.append(slots)
    for zone in range(len(zones) - 1):
        for slot in range(zones[zone], zones[zone + 1]):
            solver.vertices[slot].zone = zone
    return 0
