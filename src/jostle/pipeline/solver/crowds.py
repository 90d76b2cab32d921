"""Keeps many bodies that start inside each other from flying apart.

Hundreds of contacts would each take its depth for a load, and each push as if it were the only one.
"""

from jostle.constants import CROWD_SHARE
from jostle.native import kernel
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.coloring import ROUND, contact_of


@kernel
def calm_crowds(physics: Physics) -> None:
    """Share the push among the contacts, where both bodies have more than one round of colors holds."""
    solver, counts = physics.solver, physics.solver.taken  # which the coloring is done with
    first = len(solver.edges) - solver.manifold_count
    for slot in range(len(counts)):
        counts[slot] = 0
    for i in range(first, len(solver.edges)):
        edge = solver.edges[i]
        counts[max(edge.a, 0)] += edge.a > 0
        counts[max(edge.b, 0)] += edge.b > 0
    for i in range(first, len(solver.edges)):
        edge = solver.edges[i]
        crowd = min(counts[max(edge.a, 0)], counts[max(edge.b, 0)])
        if crowd > ROUND:
            contact_of(solver, edge).ends.share = CROWD_SHARE / crowd
