"""A convex shape at a pose, known by its support function. All of it is float64."""

from dataclasses import dataclass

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
    """From one frame to another. Only a rigid one has an `inverse`."""

    origin: Vec3
    axes: Mat3

    def apply(self, point: Vec3) -> Vec3:
        return self.origin + self.axes.apply(point)

    def inverse(self) -> "Transform":
        return Transform(-self.axes.project(self.origin), self.axes.transposed())


class Convex(Record):
    """A core, thickened by a radius. Two of them that meet must be placed in the same frame."""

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
        return self.bounding_radius + self.radius

    @property
    def is_ball(self) -> bool:
        return self.bounding_radius == 0

    def place(self, geometry: Geometry, scale: float, pose: Transform) -> None:
        self.kind, self.geometry, self.scale = geometry.kind, geometry, scale
        self.radius, self.bounding_radius = geometry.radius * scale, geometry.bounding_radius * scale
        self.half, self.origin, self.axes = geometry.half * scale, pose.origin, pose.axes
        self.middle = pose.apply(geometry.middle * scale)

    def place_triangle(self, a: Vec3, b: Vec3, c: Vec3) -> None:
        middle = (a + b + c) * (1 / 3)
        first, second, third = (dot(corner - middle, corner - middle) for corner in (a, b, c))
        self.kind, self.radius, self.bounding_radius = (
            TRIANGLE,
            0.0,
            sqrt(maximum(maximum(first, second), third)),
        )
        self.corners, self.middle = Mat3(a, b, c), middle
        self.axes = Mat3(ZERO, ZERO, cross(b - a, c - a).unit())

    def shrink_to_ball(self, center: Vec3, radius: float) -> None:
        self.kind, self.radius, self.bounding_radius, self.half = ROUND, radius, 0.0, ZERO
        self.origin = self.middle = center

    def carry(self, pose: Transform, start: "Convex") -> None:
        """Stand where a copy of this shape gets to by a rigid motion. Not for triangles."""
        self.origin, self.middle = pose.apply(start.origin), pose.apply(start.middle)
        self.axes = pose.axes.times(start.axes)

    @kernel
    def support(self, direction: Vec3) -> Vec3:
        """A point of the core that is farthest along a direction."""
        if self.kind == TRIANGLE:
            return farthest_corner(self.corners, direction)
        along = self.axes.project(direction)
        if self.kind == HULL:
            point = self.geometry.vertices[farthest_vertex(self.geometry, single(along))] * self.scale
        else:
            point = primitive_support(self.kind, self.half, along)
        return self.origin + self.axes.apply(point)

    def extent(self, direction: Vec3) -> float:
        """How far the surface reaches along a unit direction."""
        return dot(self.support(direction), direction, self.radius)

    @kernel
    def bounds(self) -> Bounds:
        """The smallest box around it, but for rounding."""
        low, high = double(ZERO), double(ZERO)
        for axis in range(3):
            along = double(UNIT_AXES)[axis]
            low, high = low.plus(along, -self.extent(-along)), high.plus(along, self.extent(along))
        # A hull's farthest vertex is chosen in float32.
        return Bounds(low, high).padded(select(self.kind == HULL, 1e-6 * self.bounding_radius, 0.0))


def smaller_size(a: Convex, b: Convex) -> float:
    """The length that tolerances between two shapes are measured against."""
    return minimum(a.size, b.size)


def farthest_corner(corners: Mat3, direction: Vec3) -> Vec3:
    a, b, c = corners.project(direction)
    return select(c > maximum(a, b), corners.z, select(b > a, corners.y, corners.x))


def primitive_support(kind: int, half: Vec3, direction: Vec3) -> Vec3:
    """The farthest point of a box, a segment, a cylinder or a cone, in its own frame."""

    def on_rim() -> Vec3:
        x, y, _ = Vec3(direction.x, direction.y, 0.0).unit() * half.x
        base, top = Vec3(x, y, -half.z), select(kind == CONE, Vec3(0.0, 0.0, half.z), Vec3(x, y, half.z))
        return select(dot(top - base, direction) > 0, top, base)

    return where_needed(has_rim(kind), on_rim, box_support(half, direction))


def box_support(half: Vec3, direction: Vec3) -> Vec3:
    """The corner of a box that is farthest along a direction."""
    return Vec3(*(select(way < 0, -side, side) for side, way in zip(half, direction, strict=True)))


def has_rim(kind: int) -> bool:
    return (kind == CYLINDER) | (kind == CONE)
