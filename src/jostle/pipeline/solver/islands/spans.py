"""A span is an assembly that the ground holds at two bodies or more, like a rope bridge or a net.

A small stretch of its joints is a deep sag, so it is made stiff enough for some times its own weight.
If it stiffened further whenever a load touched it, it would toss the load ever higher. With `warm_start`,
`joints.slack` prevents that. Without it, a span's joints keep their stiffness, whatever lands on them.
"""

from jostle.constants import MAX_ISLAND_WORK, SPAN_LOAD
from jostle.native import gather, kernel, minimum, select, single
from jostle.pipeline.solver.islands.records import doublings_for, substep_doublings
from jostle.pipeline.solver.records import Solver


@kernel
def find_spans(solver: Solver, is_warm: bool) -> None:
    """Find the spans and their stiffness, once the assemblies have been weighed."""
    loads = solver.loads
    for i in range(solver.joint_count):
        edge = solver.edges[i]
        slot = max(edge.a, edge.b)
        root = loads[loads[slot].assembly]
        root.assembly_joints += 1
        if min(edge.a, edge.b) <= 0:
            root.is_span |= root.grounded != 0 and root.grounded != slot
            root.grounded = slot
    for slot in range(1, len(loads)):
        root = loads[slot]
        if root.is_span:
            # It leaves room in its island's work for three times as many contacts.
            count = doublings_for(SPAN_LOAD * root.assembly_demand, 4 * root.assembly_joints, MAX_ISLAND_WORK)
            island = loads[solver.parents[slot]]
            root.span_doublings, solver.has_spans = count, not is_warm
            island.demand = max(island.demand, single(1 << 2 * count))


def span_share(solver: Solver, slot: int) -> float:
    """The share of its island's stiffness that a joint on this body gets."""
    load = gather(solver.loads, slot)
    root = gather(solver.loads, load.assembly)
    doublings = substep_doublings(load.refinement)
    share = single(1 << 2 * minimum(root.span_doublings, doublings)) / single(1 << 2 * doublings)
    return select(root.is_span != 0, share, 1.0)
