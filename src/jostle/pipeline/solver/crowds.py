"""Keeps many bodies that start inside each other from flying apart.

Hundreds of contacts would each take its depth for a load, and each push as if it were the only one.
"""

from jostle.native import kernel
from jostle.pipeline.physics import Physics


@kernel
def count_crowds(physics: Physics) -> None:
    """Count each movable body's contacts, among which its push is then shared."""
    solver, vertices = physics.solver, physics.solver.vertices
    for slot in range(len(vertices)):
        vertices[slot].contacts = 0
    for i in range(len(solver.edges) - solver.manifold_count, len(solver.edges)):
        edge = solver.edges[i]
        vertices[max(edge.a, 0)].contacts += edge.a > 0
        vertices[max(edge.b, 0)].contacts += edge.b > 0
