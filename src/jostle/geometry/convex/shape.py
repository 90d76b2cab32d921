"""A convex shape at a pose in float64, known only by its support function.

The support function gives the point of a shape that is farthest along a direction. It describes the shape's
*core*, and a radius is added afterward: the core of a sphere is a point, and that of a capsule is a segment.
"""

from dataclasses import dataclass

from jostle.constants import HULL_SUPPORT_ERROR
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.convex.support_map import farthest_vertex
from jostle.geometry.cooking.records import CONE, CYLINDER, HULL, ROUND, TRIANGLE, Axes, Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Point, Vec3, cross, dot
from jostle.native import (
    Double,
    Record,
    Ref,
    double,
    kernel,
    maximum,
    minimum,
    select,
    single,
    sqrt,
    where_needed,
)


@dataclass(frozen=True)
class Transform:
    """An affine map from one frame to another. `inverse` holds only for a rigid one."""

    origin: Vec3
    axes: Mat3

    def apply(self, point: Vec3) -> Vec3:
        return self.origin + self.axes.apply(point)

    def inverse(self) -> "Transform":
        return Transform(-self.axes.project(self.origin), self.axes.transposed())


class Convex(Record):
    """A core that is thickened by a radius. Two shapes that are compared must be placed in the same frame."""

    kind: int
    geometry: Ref[Geometry]
    scale: Double
    radius: Double
    bounding_radius: Double  # from the middle to the core's farthest point
    half: Point
    origin: Point
    axes: Axes  # of a triangle, only z: its normal
    middle: Point  # a point inside the core
    corners: Axes  # of a triangle

    @property
    def size(self) -> float:
        """The radius of its bounding sphere."""
        return self.bounding_radius + self.radius

    @property
    def is_ball(self) -> bool:
        """Whether its core is a single point."""
        return self.bounding_radius == 0

    def place(self, geometry: Geometry, scale: float, pose: Transform) -> None:
        """Makes this a convex geometry at a scale and a pose."""
        self.kind, self.geometry, self.scale = geometry.kind, geometry, scale
        self.radius, self.bounding_radius = geometry.radius * scale, geometry.bounding_radius * scale
        self.half, self.origin, self.axes = geometry.half * scale, pose.origin, pose.axes
        self.middle = pose.apply(geometry.middle * scale)

    def place_triangle(self, a: Vec3, b: Vec3, c: Vec3) -> None:
        middle = centroid(Mat3(a, b, c))
        first, second, third = (dot(corner - middle, corner - middle) for corner in (a, b, c))
        self.kind = TRIANGLE
        self.radius = 0.0
        self.bounding_radius = sqrt(maximum(maximum(first, second), third))
        self.corners, self.middle = Mat3(a, b, c), middle
        self.axes = Mat3(ZERO, ZERO, cross(b - a, c - a).unit())

    def make_sphere(self, center: Vec3, radius: float) -> None:
        """Makes this a sphere."""
        self.kind, self.radius, self.bounding_radius, self.half = ROUND, radius, 0.0, ZERO
        self.origin = self.middle = center

    def carry(self, pose: Transform, start: "Convex") -> None:
        """Places this shape where a rigid motion takes `start`, a copy of it. It must not be a triangle."""
        self.origin, self.middle = pose.apply(start.origin), pose.apply(start.middle)
        self.axes = pose.axes.times(start.axes)

    @kernel
    def support(self, direction: Vec3) -> Vec3:
        """Returns a point of the core that is farthest along a direction."""
        if self.kind == TRIANGLE:
            return farthest_corner(self.corners, direction)
        along = self.axes.project(direction)
        if self.kind == HULL:
            point = self.geometry.vertices[farthest_vertex(self.geometry, single(along))] * self.scale
        else:
            point = primitive_support(self.kind, self.half, along)
        return self.origin + self.axes.apply(point)

    def extent(self, direction: Vec3) -> float:
        """Returns how far the surface reaches along a unit direction."""
        return dot(self.support(direction), direction, self.radius)

    @kernel
    def bounds(self) -> Bounds:
        """Returns the smallest box around the shape, but for rounding."""
        low, high = double(ZERO), double(ZERO)
        for axis in range(3):
            along = double(UNIT_AXES)[axis]
            low, high = low.plus(along, -self.extent(-along)), high.plus(along, self.extent(along))
        return Bounds(low, high).padded(
            select(self.kind == HULL, HULL_SUPPORT_ERROR * self.bounding_radius, 0.0)
        )


def smaller_size(a: Convex, b: Convex) -> float:
    """Returns the length that the tolerances between two shapes are relative to."""
    return minimum(a.size, b.size)


def centroid(corners: Mat3) -> Vec3:
    return (corners.x + corners.y + corners.z) * (1 / 3)


def inside_edge(up: Vec3, tail: Vec3, edge: Vec3, point: Vec3) -> float:
    """Returns the signed square of a point's distance from an edge's line, times the edge's squared length.

    It is positive on the inner side of a polygon that runs counter-clockwise about the unit vector `up`.
    """
    inward = dot(cross(up, edge), point - tail)
    return inward * abs(inward)


def largest_axis(vector: Vec3) -> int:
    """Returns the index of a vector's largest component."""
    return select(vector.z >= vector.largest(), 2, select(vector.y > vector.x, 1, 0))


def farthest_corner(corners: Mat3, direction: Vec3) -> Vec3:
    """The support function of a triangle."""
    a, b, c = corners.project(direction)
    return select(c > maximum(a, b), corners.z, select(b > a, corners.y, corners.x))


def primitive_support(kind: int, half: Vec3, direction: Vec3) -> Vec3:
    """The support function of a box, a segment, a cylinder or a cone, in its own frame."""

    def on_rim() -> Vec3:
        x, y, _ = Vec3(direction.x, direction.y, 0.0).unit() * half.x
        base, top = Vec3(x, y, -half.z), select(kind == CONE, Vec3(0.0, 0.0, half.z), Vec3(x, y, half.z))
        return select(dot(top - base, direction) > 0, top, base)

    return where_needed(has_rim(kind), on_rim, box_support(half, direction))


def box_support(half: Vec3, direction: Vec3) -> Vec3:
    """The support function of a box, and so of a segment or a point."""
    return Vec3(
        *(select(component < 0, -side, side) for side, component in zip(half, direction, strict=True))
    )


def has_rim(kind: int) -> bool:
    return (kind == CYLINDER) | (kind == CONE)
