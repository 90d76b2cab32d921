"""Quickhull proper: grows a tetrahedron into a hull of triangles.

Each point outside the hull so far is in the outside set of one face that it is above. The farthest point of a
set is the next eye: the faces visible from it give way to a cone of triangles from the eye to their horizon.
"""

from jostle.constants import HULL_PRIORITIES
from jostle.math import ZERO, Point, Vec3, cross, dot
from jostle.native import Array, Long, Record, clamp, double, kernel, local_array, minimum, select
from jostle.shapes.quickhull.half_edges import NO_INDEX, HalfEdgeMesh
from jostle.shapes.quickhull.orientation import height_above


class Quickhull(Record):
    """The mesh so far, and the lists that are needed to add one more point to it."""

    mesh: HalfEdgeMesh
    visible: Array[int]  # faces that the eye is above
    horizon: Array[int]  # the half-edges of other faces that border on those
    cone: Array[int]  # for each of these, the face that joins it to the eye
    free: Array[int]  # removed faces, whose slots can be used again
    visible_count: int
    horizon_count: int
    free_count: int
    visit: Long  # counts the searches for visible faces


@kernel
def start_with_tetrahedron(hull: Quickhull, middle: Vec3) -> bool:
    """Make a large tetrahedron, and share out the points among its faces. False if they lie in one plane."""
    mesh = hull.mesh
    corners, axes = local_array(int, 4), local_array(Point, 4)
    origin, along, across = middle, double(ZERO), double(ZERO)
    # The corners are the farthest points from the middle, from the first, from a line and from a plane.
    for k in range(4):
        priority, farthest = -1, double(0.0)
        for i in range(mesh.vertex_count):
            vertex = mesh.vertices[i]
            offset = _rejection(_rejection(vertex.position - origin, along), across)
            square = dot(offset, offset)
            if _outranks(vertex.priority, square, priority, farthest) and square > _squared(mesh.tolerance):
                priority, farthest, corners[k], axes[k] = vertex.priority, square, i, offset
        if priority < 0:
            return False
        origin = mesh.vertices[corners[0]].position
        along, across = select(k == 1, axes[k].unit(), along), select(k == 2, axes[k].unit(), across)

    mesh.face_count, hull.free_count = 0, 0
    second = select(dot(cross(along, across), axes[3]) < 0, 1, 2)
    base = _add_face(hull, corners[0], corners[second], corners[3 - second])
    for k in range(3):
        hull.horizon[k] = 3 * base + k
    hull.horizon_count = 3
    _add_cone(hull, corners[3])
    hull.cone[3] = base
    for i in range(mesh.vertex_count):
        _assign(hull, i, 4)
    return True


def _rejection(vector: Vec3, axis: Vec3) -> Vec3:
    """Return the part of a vector that is perpendicular to a unit axis."""
    return vector.plus(axis, -dot(vector, axis))


def _squared(value: float) -> float:
    return value * value


def _outranks(priority: int, distance: float, other_priority: int, other_distance: float) -> bool:
    """Whether a point is to be added before another: by higher priority, and then by greater distance."""
    return (priority > other_priority) | (priority == other_priority) & (distance > other_distance)


@kernel
def expand(hull: Quickhull) -> bool:
    """Add points until none is farther than the tolerance from the hull. False if the faces lack room."""
    mesh = hull.mesh
    priority = HULL_PRIORITIES
    while priority >= 0:
        waiting = -1  # the highest priority that may be left after this pass over the faces
        for face in range(mesh.face_count):
            eye = mesh.faces[face].outside
            if eye == NO_INDEX:
                continue
            waiting = max(waiting, min(mesh.vertices[eye].priority, priority))
            if mesh.vertices[eye].priority < priority:
                continue
            if mesh.face_count + 2 > len(mesh.faces):  # a cone has at most two faces more than it replaces
                return False
            if _find_horizon(hull, face, eye):
                _add_eye(hull, eye)
            else:
                _drop_near_points(hull, face)
        priority = waiting
    _link_vertices(mesh)
    return True


@kernel
def _find_horizon(hull: Quickhull, start: int, eye: int) -> bool:
    """List the faces visible from a point, and their horizon. False if it is within the tolerance of one."""
    mesh = hull.mesh
    point = mesh.vertices[eye].position
    hull.visit += 1
    hull.visible[0], mesh.faces[start].visit = start, hull.visit
    done, found, edges = 0, 1, 0
    while done < found:
        face = hull.visible[done]
        done += 1
        if _is_near(mesh, face, point):
            return False
        for edge in range(3 * face, 3 * face + 3):
            twin = mesh.edges[edge].twin
            neighbor = twin // 3
            if mesh.faces[neighbor].visit == hull.visit:
                continue
            if height_above(mesh, neighbor, point) > 0:
                hull.visible[found], mesh.faces[neighbor].visit = neighbor, hull.visit
                found += 1
            else:
                hull.horizon[edges] = twin
                edges += 1
    hull.visible_count, hull.horizon_count = found, edges
    return True


@kernel
def _is_near(mesh: HalfEdgeMesh, face: int, point: Vec3) -> bool:
    """Whether a point above a triangle is within the tolerance of it.

    The height alone does not tell: beyond a sharp edge, a distant point is close to the planes on both sides.
    """
    triangle = mesh.faces[face]
    if dot(triangle.normal, point - triangle.origin) >= mesh.tolerance * triangle.length:
        return False
    is_over, square = True, _squared(2 * mesh.tolerance)
    for edge in range(3 * face, 3 * face + 3):
        side, offset = mesh.head(edge) - mesh.tail(edge), point - mesh.tail(edge)
        is_over &= dot(cross(side, offset), triangle.normal) >= 0
        gap = offset.plus(side, -clamp(dot(offset, side) / dot(side, side), 0.0, 1.0))
        square = minimum(square, dot(gap, gap))
    return is_over or square <= _squared(mesh.tolerance)


@kernel
def _drop_near_points(hull: Quickhull, face: int) -> None:
    """Take the points that are within the tolerance of the hull out of a face's outside set."""
    mesh = hull.mesh
    point, mesh.faces[face].outside = mesh.faces[face].outside, NO_INDEX
    while point != NO_INDEX:
        following = mesh.vertices[point].next
        if _find_horizon(hull, face, point):
            _insert(mesh, face, point)
        point = following


@kernel
def _add_eye(hull: Quickhull, eye: int) -> None:
    """Replace the visible faces by a cone. A point above them is now above the cone, or inside the hull."""
    mesh = hull.mesh
    for i in range(hull.visible_count):
        face = hull.visible[i]
        hull.free[hull.free_count + i] = face
        hull.visible[i] = mesh.faces[face].outside  # the cone may take the face's slot
        mesh.faces[face].outside, mesh.faces[face].edge = NO_INDEX, NO_INDEX
    hull.free_count += hull.visible_count
    _add_cone(hull, eye)
    for i in range(hull.visible_count):
        point = hull.visible[i]
        while point != NO_INDEX:
            following = mesh.vertices[point].next
            if point != eye:
                _assign(hull, point, hull.horizon_count)
            point = following


@kernel
def _add_cone(hull: Quickhull, eye: int) -> None:
    """Join each edge of the horizon to the eye by a triangle, and the triangles to each other."""
    mesh = hull.mesh
    for i in range(hull.horizon_count):
        outer = mesh.edges[hull.horizon[i]]
        first = mesh.edges[outer.next].origin
        face = _add_face(hull, first, outer.origin, eye)
        mesh.pair(3 * face, hull.horizon[i])
        hull.cone[i], mesh.vertices[first].face = face, face
    for i in range(hull.horizon_count):
        upward = 3 * hull.cone[i] + 1
        mesh.pair(upward, 3 * mesh.vertices[mesh.edges[upward].origin].face + 2)


@kernel
def _add_face(hull: Quickhull, a: int, b: int, c: int) -> int:
    """Add a triangle, in a free slot if there is one. Its half-edges have no twins yet."""
    mesh = hull.mesh
    index = mesh.face_count
    if hull.free_count > 0:
        hull.free_count -= 1
        index = hull.free[hull.free_count]
    else:
        mesh.face_count += 1
    _set_triangle(mesh, index, (a, b, c))
    return index


def _set_triangle(mesh: HalfEdgeMesh, index: int, corners: tuple[int, int, int]) -> None:
    """Link the three half-edges of a face, and work out its plane."""
    for k, corner in enumerate(corners):
        mesh.edges[3 * index + k].origin = corner
        mesh.chain(3 * index + k, 3 * index + (k + 1) % 3)
    a, b, c = (mesh.vertices[corner].position for corner in corners)
    face, normal = mesh.faces[index], cross(b - a, c - a)
    face.origin, face.normal, face.length = a, normal, normal.length()
    face.visit, face.outside, face.edge = 0, NO_INDEX, 3 * index


@kernel
def _assign(hull: Quickhull, point: int, count: int) -> None:
    """Put a point in the outside set of the first of the cone's `count` faces that it is above, if any."""
    mesh = hull.mesh
    vertex = mesh.vertices[point]
    for i in range(count):
        height = height_above(mesh, hull.cone[i], vertex.position)
        if height > 0:
            vertex.height = height
            _insert(mesh, hull.cone[i], point)
            return


@kernel
def _insert(mesh: HalfEdgeMesh, face: int, point: int) -> None:
    """Add a point to an outside set, whose first stays the farthest of those of the highest priority."""
    vertex, first = mesh.vertices[point], mesh.faces[face].outside
    if first != NO_INDEX:
        leader = mesh.vertices[first]
        if not _outranks(vertex.priority, vertex.height, leader.priority, leader.height):
            vertex.next, leader.next = leader.next, point
            return
    vertex.next, mesh.faces[face].outside = first, point


@kernel
def _link_vertices(mesh: HalfEdgeMesh) -> None:
    """Give each corner of the hull a half-edge and its degree, and the other points none."""
    for i in range(mesh.vertex_count):
        vertex = mesh.vertices[i]
        vertex.edge, vertex.degree, vertex.face = NO_INDEX, 0, NO_INDEX
    for edge in range(3 * mesh.face_count):
        if mesh.faces[edge // 3].edge != NO_INDEX:
            vertex = mesh.vertices[mesh.edges[edge].origin]
            vertex.edge, vertex.degree = edge, vertex.degree + 1
