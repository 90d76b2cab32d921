"""Finds redundant corners: a point that was added early may end up within a face, or on an edge.

The hull is then built again from its corners, those that protrude most first. By the time that a redundant
one has its turn, it is within the tolerance of the hull, and is left out.
"""

from jostle.constants import HULL_PRIORITIES, HULL_PRIORITY_RATIO
from jostle.math import ZERO, dot
from jostle.native import copy_record, double, kernel, reciprocal
from jostle.shapes.quickhull.half_edges import NO_INDEX, HalfEdgeMesh


@kernel
def prioritize_corners(mesh: HalfEdgeMesh) -> bool:
    """Lower the priority of corners that protrude less than the tolerance. Says whether there are any."""
    found = False
    for i in range(mesh.vertex_count):
        vertex = mesh.vertices[i]
        if vertex.edge != NO_INDEX:
            protrusion = _protrusion(mesh, i)
            while protrusion <= mesh.tolerance and vertex.priority > 0:
                protrusion *= HULL_PRIORITY_RATIO
                vertex.priority -= 1
            found |= vertex.priority < HULL_PRIORITIES
    return found


@kernel
def _protrusion(mesh: HalfEdgeMesh, corner: int) -> float:
    """Return a lower bound of a corner's distance from the hull of the others.

    It is the height over the highest neighbor, along the mean of the normals of the corner's faces.
    """
    vertex = mesh.vertices[corner]
    edge, normal = vertex.edge, double(ZERO)
    for _ in range(vertex.degree):
        face = mesh.faces[edge // 3]
        edge, normal = mesh.around(edge), normal.plus(face.normal, reciprocal(face.length))
    normal = normal.unit()
    least = 2 * mesh.tolerance  # how much more does not matter
    for _ in range(vertex.degree):
        edge, least = mesh.around(edge), min(least, dot(normal, vertex.position - mesh.head(edge)))
    return least


@kernel
def keep_only_corners(mesh: HalfEdgeMesh) -> None:
    """Remove the other points. The corners keep their order, but the half-edges no longer refer to them."""
    count = 0
    for i in range(mesh.vertex_count):
        if mesh.vertices[i].edge != NO_INDEX:
            copy_record(mesh.vertices[count], mesh.vertices[i])
            count += 1
    mesh.vertex_count = count
