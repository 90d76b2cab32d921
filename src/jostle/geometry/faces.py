"""The part of a convex shape that faces a direction: a polygon, a line or a point."""

import math
from dataclasses import dataclass
from typing import Annotated

from jostle.constants import CAP_CORNERS, FAR, MAX_FACE_CORNERS
from jostle.geometry.baked import BOX, CYLINDER, HULL, ROUND, Geometry
from jostle.geometry.convex import TRIANGLE, Convex, Highest, farthest_vertex
from jostle.native import (
    ZERO,
    Array,
    Point,
    Record,
    Vec3,
    cross,
    dot,
    double,
    kernel,
    select,
    sign,
    sin_cos,
    single,
)

MAX_CORNERS = 2 * MAX_FACE_CORNERS  # of two faces' overlap
ON_PLANE = 1e-5  # of a hull's size; well above the rounding of its planes to float32
LEVEL = 1e-7  # a cap tilted less than this has no lowest point


@dataclass(frozen=True)
class Face:
    normal: Vec3  # outward; zero where the shape is round, and offers a line or a point
    index: int  # a hull's face or a box's axis


class Polygon(Record):
    corners: Annotated[Array[Point], MAX_CORNERS]  # counter-clockwise about the face's normal
    count: int

    def set(self, *corners: Vec3) -> None:
        self.count = len(corners)
        for i, corner in enumerate(corners):
            self.corners[i] = corner


@kernel
def hull_face(hull: Geometry, farthest: int, direction: Vec3) -> int:
    """Of the faces around the farthest vertex, the one that is most square to the direction."""
    vertex = hull.corner(farthest)
    highest = Highest.start()
    for block in range(len(hull.planes)):
        planes = hull.planes[block]
        around = dot(planes.normal, vertex, ON_PLANE * hull.spread) >= planes.offset
        highest = highest.offer(select(around, dot(planes.normal, direction), -FAR), block)
    return highest.index(len(hull.face_starts) - 1)


@kernel
def facing(shape: Convex, direction: Vec3) -> Face:
    """The face that holds the shape's farthest point along a unit direction."""
    along, up = shape.axes.project(direction), shape.axes.z
    if shape.kind == HULL:
        index = hull_face(shape.geometry, farthest_vertex(shape.geometry, single(along)), single(along))
        return Face(shape.axes.apply(shape.geometry.normals[index]), index)
    if shape.kind == BOX:
        size = abs(along)
        axis = select(size.z >= size.largest(), 2, select(size.y > size.x, 1, 0))
        return Face(shape.axes[axis] * sign(along[axis]), axis)
    if shape.kind == TRIANGLE or shape.kind == ROUND:
        return Face(up * (sign(along.z) * (shape.kind == TRIANGLE)), 0)
    outward = Vec3(along.x, along.y, 0.0).length()
    if shape.kind == CYLINDER:
        return Face(up * (sign(along.z) * (abs(along.z) > outward)), 0)
    side = Vec3(2 * shape.half.z, 0.0, shape.half.x).unit()  # the normal of a cone's side
    return Face(select(-along.z > outward * side.x + along.z * side.z, -up, ZERO), 0)


def _outward(shape: Convex, direction: Vec3, otherwise: Vec3) -> Vec3:
    """The unit vector away from the shape's axis that is nearest to a direction, or else to a second one."""
    x, y, _ = shape.axes
    chosen = x
    for choice in (otherwise, direction):
        flat = (x * dot(choice, x)).plus(y, dot(choice, y))
        chosen = select(dot(flat, flat) > LEVEL * LEVEL, flat, chosen)
    return chosen.unit()


@kernel
def _cap(shape: Convex, normal: Vec3, direction: Vec3, other: Convex, near: Vec3, polygon: Polygon) -> None:
    """A polygon within the rim, which starts at its farthest point, or if the cap is level, toward `near`.

    Against a much smaller shape, the corners crowd toward that shape instead: tan(θ / 2) is scaled down.
    """
    center, radius = shape.origin.plus(normal, shape.half.z), shape.half.x
    crowding = min(2 * other.size / radius, 1.0)
    first = _outward(shape, select(crowding < 1, other.middle - center, direction), near - center) * radius
    second = cross(normal, first)
    for i in range(CAP_CORNERS):
        s, c = sin_cos(double(i) * (math.pi / CAP_CORNERS))
        s *= crowding
        scale = 1 / (c * c + s * s)
        polygon.corners[i] = center.plus(first, (c * c - s * s) * scale).plus(second, 2 * c * s * scale)
    polygon.count = CAP_CORNERS


def _box_face(shape: Convex, face: Face, polygon: Polygon) -> None:
    u, v = (shape.axes[axis] * shape.half[axis] for axis in ((face.index + 1) % 3, (face.index + 2) % 3))
    v *= sign(dot(face.normal, shape.axes[face.index]))
    center = shape.origin.plus(face.normal, shape.half[face.index])
    polygon.set(center + u + v, center - u + v, center - u - v, center + u - v)


def _side(shape: Convex, direction: Vec3, polygon: Polygon) -> None:
    """The line along a capsule's core, a cylinder or a cone."""
    rim, up = _outward(shape, direction, ZERO) * shape.half.x, shape.axes.z * shape.half.z
    polygon.set(shape.origin + rim - up, shape.origin + select(shape.kind == CYLINDER, rim, ZERO) + up)
    polygon.count = select(shape.is_ball, 1, 2)


@kernel
def outline(shape: Convex, face: Face, direction: Vec3, other: Convex, near: Vec3, polygon: Polygon) -> None:
    """The corners of a face, on the core. `other` and `near` tell a round cap where corners are needed."""
    if shape.kind == HULL:
        hull = shape.geometry
        start = hull.face_starts[face.index]
        count = hull.face_starts[face.index + 1] - start
        polygon.count = min(count, MAX_FACE_CORNERS)
        for i in range(polygon.count):
            corner = i if count <= MAX_FACE_CORNERS else i * count // MAX_FACE_CORNERS
            polygon.corners[i] = shape.vertex(hull.face_vertices[start + corner])
    elif shape.kind == TRIANGLE:
        a, b, c = shape.corners
        front = dot(face.normal, shape.axes.z) > 0
        polygon.set(a, select(front, b, c), select(front, c, b))
    elif shape.kind == BOX:
        _box_face(shape, face, polygon)
    elif dot(face.normal, face.normal) > 0:
        _cap(shape, face.normal, direction, other, near, polygon)
    else:
        _side(shape, direction, polygon)
