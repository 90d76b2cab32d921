"""Merges the coplanar triangles of a hull into convex polygons."""

from jostle.math import Vec3, cross, dot
from jostle.native import kernel
from jostle.shapes.quickhull.half_edges import NO_INDEX, HalfEdgeMesh
from jostle.shapes.quickhull.merge_sort import MergeSort


@kernel
def merge_faces(mesh: HalfEdgeMesh, sort: MergeSort) -> None:
    """Grow polygons from the largest triangles first, since rounding tilts their planes the least."""
    count = 0
    for face in range(mesh.face_count):
        if mesh.faces[face].edge != NO_INDEX and _has_coplanar_neighbor(mesh, face):
            sort.put(count, Vec3(-mesh.faces[face].length, 0.0, 0.0), face)
            count += 1
    sort.run(count)
    for i in range(count):
        face = sort.items[i].index
        if mesh.faces[face].edge != NO_INDEX:
            _grow(mesh, face)


def _apex(mesh: HalfEdgeMesh, edge: int) -> int:
    """Return the third corner of the triangle on the other side of a half-edge."""
    return mesh.edges[mesh.edges[mesh.edges[edge].twin].previous].origin


def _is_coplanar(mesh: HalfEdgeMesh, face: int, vertex: int) -> bool:
    plane = mesh.faces[face]
    return (
        abs(dot(plane.normal, mesh.vertices[vertex].position - plane.origin)) < mesh.tolerance * plane.length
    )


def _has_coplanar_neighbor(mesh: HalfEdgeMesh, face: int) -> bool:
    a, b, c = (_is_coplanar(mesh, face, _apex(mesh, 3 * face + k)) for k in range(3))
    return a | b | c


@kernel
def _grow(mesh: HalfEdgeMesh, face: int) -> None:
    """Go once around a face, and merge each triangle that fits. Its two other sides are tried next."""
    for edge in range(3 * face, 3 * face + 3):
        mesh.vertices[mesh.edges[edge].origin].face = face
    edge, untried = 3 * face, 3
    while untried > 0:
        inner = mesh.edges[edge]
        if _can_merge(mesh, face, edge):
            outer = mesh.edges[inner.twin]
            mesh.vertices[_apex(mesh, edge)].face = face
            mesh.vertices[inner.origin].degree -= 1
            mesh.vertices[outer.origin].degree -= 1
            mesh.faces[inner.twin // 3].edge = NO_INDEX
            mesh.chain(inner.previous, outer.next)
            mesh.chain(outer.previous, inner.next)
            edge, untried = outer.next, untried + 1
        else:
            edge, untried = inner.next, untried - 1
    mesh.faces[face].edge = edge


def _can_merge(mesh: HalfEdgeMesh, face: int, edge: int) -> bool:
    """Whether a triangle lies beyond an edge, with which the face stays flat, simple and convex."""
    inner, apex = mesh.edges[edge], _apex(mesh, edge)
    outer, normal = mesh.edges[inner.twin], mesh.faces[face].normal
    is_triangle = mesh.edges[outer.next].next == outer.previous
    stays_simple = mesh.vertices[apex].face != face
    # Three faces or more must go on meeting at each corner.
    keeps_corners = (mesh.vertices[inner.origin].degree > 3) & (mesh.vertices[outer.origin].degree > 3)
    fits = is_triangle & stays_simple & keeps_corners & _is_coplanar(mesh, face, apex)
    tip = mesh.vertices[apex].position
    path = mesh.tail(inner.previous), mesh.tail(edge), tip, mesh.head(edge), mesh.head(inner.next)
    for a, b, c in zip(path, path[1:], path[2:], strict=False):
        fits &= dot(cross(b - a, c - b), normal) > 0
    return fits
