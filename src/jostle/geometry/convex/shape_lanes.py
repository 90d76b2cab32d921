"""Convex shapes in float32, one in each lane, known by their support functions. Lanes may differ in kind."""

from jostle.constants import INTERIOR_SHARE
from jostle.geometry.convex.shape import farthest_corner, primitive_support
from jostle.geometry.convex.support_map import HullLanes
from jostle.geometry.cooking.records import CYLINDER, HULL, TRIANGLE
from jostle.math import ZERO, Mat3, Vec3, dot
from jostle.native import Lanes, Record, clamp, kernel, minimum, select, where_needed


class ConvexLanes(Record):
    """This is `Convex` in lanes. Two shapes that are compared are placed in one frame, near its origin."""

    kind: Lanes[int]
    origin: Lanes[Vec3]  # of a hull: its middle
    axes: Lanes[Mat3]
    half: Lanes[Vec3]
    radius: Lanes[float]
    scale: Lanes[float]  # of a hull
    corners: Lanes[Mat3]  # of a triangle, from the origin
    middle: Lanes[Vec3]  # a point inside the core
    bounding_radius: Lanes[float]  # from there to the core's farthest point
    residual: Lanes[Vec3]  # what `origin` lost to rounding, which matters on a huge shape
    hulls: HullLanes  # If any lane has a hull, the others borrow one.

    @property
    def size(self) -> float:
        return self.bounding_radius + self.radius

    @kernel
    def support(self, direction: Vec3) -> Vec3:
        """Returns a point of the core that is farthest along a direction."""
        return self.origin + self.axes.apply(_local_support(self, self.axes.project(direction)))

    def interior_point(self, point: Vec3) -> Vec3:
        """Returns a point well inside the core and near a given one.

        Cones, hulls and triangles give `middle`.
        """

        def clamped() -> Vec3:
            half, own = self.half * INTERIOR_SHARE, self.axes.project(point - self.origin)
            radial = Vec3(own.x, own.y, 0.0).length()
            shrink = select(self.kind == CYLINDER, minimum(half.x / radial, 1.0), 1.0)
            return self.origin + self.axes.apply(clamp(own * Vec3(shrink, shrink, 1.0), -half, half))

        return where_needed(self.kind <= CYLINDER, clamped, self.middle)

    def extent(self, direction: Vec3) -> float:
        """Returns how far the surface reaches along a unit direction."""
        return dot(self.support(direction), direction, self.radius)


def _local_support(shape: ConvexLanes, direction: Vec3) -> Vec3:
    """The support function in the shape's own frame. A kind that no lane has costs nothing."""
    kind = shape.kind
    point = where_needed(kind < HULL, lambda: primitive_support(kind, shape.half, direction), ZERO)
    point = where_needed(kind == TRIANGLE, lambda: farthest_corner(shape.corners, direction), point)
    return where_needed(
        kind == HULL, lambda: shape.hulls.farthest_vertices(direction)[0] * shape.scale, point
    )
