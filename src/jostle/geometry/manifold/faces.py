"""Finds the supporting face of a convex shape: the polygon, line or point of its core that faces a direction.

`supporting_face` gives its plane, and `face_polygon` its corners. Both work on one shape in each lane.
"""

import math
from dataclasses import dataclass
from typing import Annotated

from jostle.constants import CAP_CORNERS, LEVEL_CAP, MAX_FACE_CORNERS, MIN_RADIAL_SINE
from jostle.geometry.convex.shape import has_rim, inside_edge, largest_axis
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.convex.support_map import unpack_faces
from jostle.geometry.cooking.records import BOX, CONE, CYLINDER, HULL, ROUND, TRIANGLE
from jostle.math import UNIT_AXES, ZERO, Vec3, cross, dot, precise_cross
from jostle.native import (
    Array,
    Lanes,
    Record,
    double,
    each_number,
    gather_each,
    integer,
    into_lanes,
    kernel,
    lane_value,
    largest_lane,
    minimum,
    prefetch,
    select,
    sign,
    single,
    splat,
    where_needed,
)

# tan(θ / 2) for the corners of a cap. The one that is infinite is only large.
HALF_TANGENTS = [min(round(math.tan(math.pi * i / CAP_CORNERS), 12), 1e15) for i in range(CAP_CORNERS)]


@dataclass(frozen=True)
class Face:
    """The plane of a supporting face, and what is needed to list its corners later."""

    normal: Vec3  # outward; zero where the shape is round, and offers a line or a point
    offset: float  # normal · x on the face
    first: int  # the first of a hull's face corners; a box's axis; 1 for the back of a triangle
    count: int  # of corners

    def height(self, point: Vec3) -> float:
        """Returns how far a point is above the face's plane."""
        return dot(point, self.normal, -self.offset)


class Polygon(Record):
    """The corners of a face in each lane, counter-clockwise from outside. A shorter one repeats its last."""

    corners: Annotated[Array[Lanes[Vec3]], MAX_FACE_CORNERS]
    count: int  # the largest count of any lane


def _primitive_face(shape: ConvexLanes, direction: Vec3) -> Face:
    """Returns a box's face, a cylinder's or cone's cap, or the line or point of a round side."""
    kind, half, size = shape.kind, shape.half, abs(direction)
    axis = select(kind == BOX, largest_axis(size), 2)
    outward = Vec3(direction.x, direction.y, 0.0).length()
    side = Vec3(2 * half.z, 0.0, half.x).unit()  # the normal of a cone's side
    is_cap = select(kind == CONE, -direction.z > outward * side.x + direction.z * side.z, size.z > outward)
    is_flat = (kind == BOX) | (has_rim(kind) & is_cap)
    count = select(is_flat, select(kind == BOX, 4, CAP_CORNERS), 1 + integer(half.z > 0))
    return Face(UNIT_AXES[axis] * select(is_flat, sign(direction[axis]), 0.0), half[axis], axis, count)


def _triangle_face(shape: ConvexLanes, direction: Vec3) -> Face:
    """Returns the side of a triangle that faces the direction."""
    a, b, c = shape.corners
    normal = precise_cross(b - a, c - a).unit()
    is_back = dot(normal, direction) < 0
    normal = select(is_back, -normal, normal)
    return Face(normal, dot(normal, a + b + c) * (1 / 3), integer(is_back), splat(3))


def _hull_face(shape: ConvexLanes, direction: Vec3) -> Face:
    """Takes the most level edge at the farthest vertex, and of its two faces the better aligned one."""
    both = shape.hulls.most_level_edges(direction)
    left, right = (
        gather_each([shape.hulls.each[i].faces[index] for i, index in enumerate(each_number(indices))])
        for indices in unpack_faces(both)
    )
    one, other = (Face(face.normal, face.offset, face.first, face.count) for face in (left, right))
    face = select(dot(other.normal, direction) > dot(one.normal, direction), other, one)
    for k, first in enumerate(each_number(face.first)):
        prefetch(shape.hulls.each[k].face_corners[first])
    return face


def _face_by_kind(shape: ConvexLanes, direction: Vec3) -> Face:
    """Returns the supporting face of each lane's shape, whatever its kind."""
    kind, along = shape.kind, shape.axes.project(direction)
    face = where_needed(kind < HULL, lambda: _primitive_face(shape, along), Face(ZERO, 0.0, 0, 1))
    face = where_needed(kind == TRIANGLE, lambda: _triangle_face(shape, along), face)
    face = where_needed(kind == HULL, lambda: _hull_face(shape, along), face)
    # The plane is located in float64, so a depth is as precise on a slab a kilometer wide as on a tile.
    normal, origin = shape.axes.apply(face.normal), double(shape.origin) + shape.residual
    offset = dot(double(normal), origin, double(face.offset) * select(kind == HULL, shape.scale, 1.0))
    return Face(normal, single(offset), face.first, face.count)


@kernel
def supporting_face(shape: ConvexLanes, direction: Vec3) -> Face:
    """Returns the face that holds the shape's farthest point along a unit direction."""
    return _face_by_kind(shape, direction)


@dataclass(frozen=True)
class FaceFrame:
    """A primitive's face, with its corners at center + s u + t v."""

    center: Vec3
    u: Vec3
    v: Vec3
    crowding: float  # below 1, a cap's corners move closer together around u


def _radial(shape: ConvexLanes, direction: Vec3, least: float) -> Vec3:
    """Returns the unit vector away from the shape's axis that is nearest to a direction.

    If the direction leans from the axis by less than `least`, it returns the shape's x axis.
    """
    flat = direction.across(shape.axes.z)
    return select(dot(flat, flat) > least * least, flat.across(shape.axes.z).unit(), shape.axes.x)


def _frame(shape: ConvexLanes, face: Face, direction: Vec3, other: ConvexLanes) -> FaceFrame:
    """Returns the frame of a primitive's face. `other` is the shape that it touches."""
    kind, half, axes = shape.kind, shape.half, shape.axes
    center = shape.origin.plus(face.normal, half[face.first])
    after = select(face.first == 2, 0, face.first + 1)
    u = axes[after] * half[after]
    box = FaceFrame(center, u, cross(face.normal, axes[after]) * half[3 - face.first - after], 1.0)

    def round_frame() -> FaceFrame:
        # A cap starts at its farthest point. If it is level, its corners stay fixed on the body. Against a
        # much smaller shape they crowd toward that shape instead.
        crowding = minimum(2 * other.size / half.x, 1.0)
        start = _radial(shape, select(crowding < 1, (other.middle - center).unit(), direction), LEVEL_CAP)
        cap = FaceFrame(center, start * half.x, cross(face.normal, start) * half.x, crowding)
        rim = _radial(shape, direction, MIN_RADIAL_SINE) * half.x
        top = select(kind == CYLINDER, rim, ZERO).plus(axes.z, half.z)
        base = rim.plus(axes.z, -half.z)
        side = FaceFrame(shape.origin + (top + base) * 0.5, (top - base) * 0.5, ZERO, 1.0)
        return select(face.count > 2, cap, side)

    return where_needed((kind == ROUND) | has_rim(kind), round_frame, box)


def _corner(shape: ConvexLanes, face: Face, frame: FaceFrame, index: int) -> Vec3:
    """Returns one corner of a face. Past the last corner, that one repeats."""
    kind, i = shape.kind, minimum(index, face.count - 1)

    def on_cap() -> tuple[float, float]:
        """Returns the cosine and the sine of the corner's angle θ, with tan(θ / 2) scaled by the crowding."""
        tangent = lane_value(into_lanes(HALF_TANGENTS), minimum(index, CAP_CORNERS - 1)) * frame.crowding
        scale = 2 / (1 + tangent * tangent)
        return scale - 1, scale * tangent

    def on_triangle() -> Vec3:
        return shape.corners[select((face.first == 1) & (i > 0), 3 - i, i)]

    def on_hull() -> Vec3:
        places = select(kind == HULL, face.first + i, 0)
        corners = gather_each(
            [shape.hulls.each[k].face_corners[place] for k, place in enumerate(each_number(places))]
        )
        return corners.point * shape.scale

    def placed() -> Vec3:
        own = where_needed(kind == HULL, on_hull, where_needed(kind == TRIANGLE, on_triangle, ZERO))
        return shape.origin + shape.axes.apply(own)

    square = select((i == 0) | (i == 3), 1.0, -1.0), select(i < 2, 1.0, -1.0)
    s, t = where_needed(has_rim(kind) & (face.count > 2), on_cap, square)
    return where_needed(kind >= HULL, placed, frame.center.plus(frame.u, s).plus(frame.v, t))


def _frame_if_needed(shape: ConvexLanes, face: Face, direction: Vec3, other: ConvexLanes) -> FaceFrame:
    nothing = FaceFrame(ZERO, ZERO, ZERO, 1.0)
    return where_needed(shape.kind < HULL, lambda: _frame(shape, face, direction, other), nothing)


@kernel
def face_polygon(
    shape: ConvexLanes, face: Face, direction: Vec3, other: ConvexLanes, polygon: Polygon
) -> None:
    """Lists the corners of a face. A round side gives the line that is farthest along the direction."""
    frame, polygon.count = _frame_if_needed(shape, face, direction, other), largest_lane(face.count)
    for i in range(polygon.count):
        polygon.corners[i] = _corner(shape, face, frame, i)


@kernel
def polygon_contains(polygon: Polygon, up: Vec3, point: Vec3, tolerance: float) -> bool:
    """Says whether a point is within a polygon as seen from `up`, where it runs counter-clockwise."""
    tail, is_within = polygon.corners[polygon.count - 1], point.x == point.x  # True in each lane
    for i in range(polygon.count):
        edge = polygon.corners[i] - tail
        is_within &= inside_edge(up, tail, edge, point) >= -tolerance * tolerance * dot(edge, edge)
        tail = polygon.corners[i]
    return is_within
