"""Runs the steps that lead from points to the polygons of their hull.

The points are sorted and snapped to a grid, and quickhull triangulates their hull. If that has redundant
corners, it runs once more. Coplanar triangles are then merged, and the polygons are written in an order that
does not depend on the order of the points.
"""

from jostle.constants import (
    COPLANAR_TOLERANCE,
    HULL_FACE_ROOM,
    HULL_PRIORITIES,
    MIN_HULL_THICKNESS,
    MIN_SIZE,
)
from jostle.math import Point, Vec3
from jostle.native import RETRY, Array, Record, kernel, maximum, select
from jostle.shapes.polygons import Polygons, bounds, measure
from jostle.shapes.quickhull.half_edges import NO_INDEX, HalfEdgeMesh
from jostle.shapes.quickhull.merge_sort import MergeSort, precedes
from jostle.shapes.quickhull.merging import merge_faces
from jostle.shapes.quickhull.orientation import grid_scale, snapped
from jostle.shapes.quickhull.redundancy import keep_only_corners, prioritize_corners
from jostle.shapes.quickhull.triangulation import Quickhull, expand, start_with_tetrahedron

HULL_IS_SOLID, HULL_IS_FLAT = 0, 1


class HullBuilder(Record):
    """The input, the output and the scratch memory of one hull. It is reused for the next."""

    points: Array[Point]  # given: four or more, within MAX_SIZE of the origin
    polygons: Polygons  # the result
    hull: Quickhull
    sort: MergeSort
    face_room: int  # the capacity in faces that the last attempt asked for when it ran out


@kernel
def build_hull(builder: HullBuilder) -> int:
    """Fill in the polygons, planes and moments. Returns `HULL_IS_SOLID`, `HULL_IS_FLAT` or `RETRY`."""
    points, mesh, sort = builder.points, builder.hull.mesh, builder.sort
    count = len(points)
    if not _resize(builder, count, min(2 * count, max(builder.face_room, HULL_FACE_ROOM))):
        return RETRY
    low, high = bounds(points)
    extent = (high - low).largest()
    if extent < MIN_SIZE:
        return HULL_IS_FLAT

    scale = grid_scale(extent)
    mesh.tolerance = COPLANAR_TOLERANCE * extent * scale
    _read_points(builder, low, scale)
    for attempt in range(2):
        if not start_with_tetrahedron(builder.hull, (high - low) * (scale / 2)):
            return HULL_IS_FLAT
        if not expand(builder.hull):
            builder.face_room = 4 * len(mesh.faces)
            _resize(builder, count, min(2 * count, builder.face_room))
            return RETRY
        if attempt == 1 or not prioritize_corners(mesh):
            break
        keep_only_corners(mesh)

    merge_faces(mesh, sort)
    _write_polygons(builder)
    measure(builder.polygons)
    thickness = 2 * builder.polygons.moments[0] / builder.polygons.area
    return HULL_IS_SOLID if thickness >= MIN_HULL_THICKNESS * extent else HULL_IS_FLAT


@kernel
def _read_points(builder: HullBuilder, origin: Vec3, scale: float) -> None:
    """Sort the points and skip repeated ones, so that ties fall the same way however they were given."""
    points, mesh, sort = builder.points, builder.hull.mesh, builder.sort
    for i in range(len(points)):
        sort.put(i, points[i], i)
    sort.run(len(points))
    mesh.vertex_count = 0
    for i in range(len(points)):
        item = sort.items[i]
        if i == 0 or precedes(sort.items[i - 1].key, item.key):
            vertex = mesh.vertices[mesh.vertex_count]
            vertex.position, vertex.source = snapped(item.key - origin, scale), item.index
            vertex.priority = HULL_PRIORITIES
            mesh.vertex_count += 1


def _resize(builder: HullBuilder, points: int, faces: int) -> bool:
    """Resize all arrays, and say whether they had room.

    By Euler's formula, f triangles have f / 2 + 2 corners.
    """
    hull, sort, polygons = builder.hull, builder.sort, builder.polygons
    per_face = hull.mesh.faces, hull.visible, hull.horizon, hull.cone, hull.free
    fits = hull.mesh.vertices.resize(points)
    fits &= polygons.vertices.resize(faces // 2 + 2) & polygons.face_starts.resize(faces + 1)
    fits &= hull.mesh.edges.resize(3 * faces) & polygons.face_vertices.resize(3 * faces)
    fits &= sort.items.resize(maximum(points, faces)) & sort.spare.resize(maximum(points, faces))
    for array in *per_face, polygons.normals, polygons.offsets:
        fits &= array.resize(faces)
    return fits


@kernel
def _write_polygons(builder: HullBuilder) -> None:
    """List the corners and the faces in the order that `Polytope` describes."""
    mesh, sort, polygons = builder.hull.mesh, builder.sort, builder.polygons
    vertices = faces = corners = 0
    for i in range(mesh.vertex_count):
        vertex = mesh.vertices[i]
        if vertex.edge != NO_INDEX:
            vertex.index, polygons.vertices[vertices] = vertices, builder.points[vertex.source]
            vertices += 1
    for i in range(mesh.face_count):
        face = mesh.faces[i]
        if face.edge != NO_INDEX:
            lowest = _lowest_edge(mesh, face.edge)
            first, second = mesh.edges[lowest].origin, mesh.edges[mesh.edges[lowest].next].origin
            sort.put(faces, Vec3(first, second, 0.0), lowest)
            faces += 1
    sort.run(faces)
    polygons.face_starts[0] = 0
    for i in range(faces):
        edge = start = sort.items[i].index
        while edge != start or corners == polygons.face_starts[i]:
            polygons.face_vertices[corners] = mesh.vertices[mesh.edges[edge].origin].index
            edge, corners = mesh.edges[edge].next, corners + 1
        polygons.face_starts[i + 1] = corners
    polygons.vertices.resize(vertices)
    polygons.face_starts.resize(faces + 1)
    polygons.face_vertices.resize(corners)
    polygons.normals.resize(faces)
    polygons.offsets.resize(faces)


@kernel
def _lowest_edge(mesh: HalfEdgeMesh, start: int) -> int:
    """Find the half-edge of a face that starts at its lowest-numbered vertex."""
    lowest, edge = start, mesh.edges[start].next
    while edge != start:
        lowest = select(mesh.edges[edge].origin < mesh.edges[lowest].origin, edge, lowest)
        edge = mesh.edges[edge].next
    return lowest
