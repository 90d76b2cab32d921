"""Estimates the loads in an island that is too large to weigh body by body."""

from jostle.constants import (
    BUCKLING_MARGIN,
    MAX_HEAP_DOUBLINGS,
    MAX_ISLAND_WORK,
    MAX_LOAD_DEPTH,
    MAX_SINK,
)
from jostle.math import dot
from jostle.native import kernel, maximum, minimum, reciprocal, select, single
from jostle.pipeline.solver.islands.demands import extent_of
from jostle.pipeline.solver.islands.records import (
    FIRM_BASE,
    BodyLoad,
    base_points_of,
)
from jostle.pipeline.solver.records import Solver


@kernel
def measure_heaps(solver: Solver) -> None:
    """Sum up the heights and thicknesses of each large island's bodies at its root."""
    state = solver.state
    for slot in range(1, len(solver.loads)):
        root = solver.parents[slot]
        island = solver.loads[root]
        if island.work << MAX_HEAP_DOUBLINGS > MAX_ISLAND_WORK and solver.loads[slot].joints == 0:
            extent, first = extent_of(solver, slot), extent_of(solver, root)
            gravity = state.worlds[state.bodies[first.row].world].gravity
            potential = dot(single(extent.center - first.center), gravity)
            island.gravity = gravity.length()
            island.locked_bodies += extent.is_locked
            island.depth = island.depth + potential
            island.bottom = max(island.bottom, potential)
            island.total_thickness = island.total_thickness + extent.thickness
            island.loose_bodies = island.loose_bodies + 1
    for i in range(solver.joint_count, len(solver.edges)):
        edge = solver.edges[i]
        if base_points_of(edge.marks) == FIRM_BASE:
            solver.loads[solver.parents[max(edge.a, edge.b)]].faces += 1


def heap_demand(solver: Solver, island: BodyLoad) -> float:
    """The demand of a large island, which is taken as columns of its mean body and its mean height.

    In a column of n, the lowest contact sinks by 2 n g / ω², and all of them by n² g / 2 ω². Bodies that are
    stacked on their faces buckle once that sag × the height exceeds their width², as Greenhill's column does.
    """
    count = single(island.loose_bodies)
    thickness = island.total_thickness / count
    potential = 2 * (island.bottom - island.depth / count)
    sink = 2 * potential * reciprocal(thickness) * solver.compliance
    layers = potential * reciprocal(thickness * island.gravity)
    buckling = BUCKLING_MARGIN * (sink * layers / 4) * layers * reciprocal(thickness)
    # A wall buckles out of its plane, which one that is locked into that plane cannot do.
    can_buckle = (island.faces >= island.loose_bodies) & (island.locked_bodies < island.loose_bodies)
    return maximum(
        sink * reciprocal(minimum(MAX_SINK * thickness, MAX_LOAD_DEPTH)),
        select(can_buckle, buckling, 0.0),
    )
