"""Sorts out, eight at a time, the triangles that are surely too far from a convex shape to matter."""

from typing import Annotated

from jostle.constants import FAR
from jostle.geometry.axes import Cloud, is_small_hull
from jostle.geometry.baked import HULL, ROUND
from jostle.geometry.convex import Convex, Transform
from jostle.native import (
    LANES,
    ZERO,
    Array,
    Lanes,
    Mat3,
    Point,
    Record,
    Vec3,
    cross,
    dot,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    maximum,
    minimum,
    select,
    sign,
    single,
    splat,
)

ROUNDING = 2e-6  # of the largest coordinate


class Corners(Record):
    corners: Mat3


def _narrowed(slopes: tuple[float, float], h: float, u: float) -> tuple[float, float]:
    """The range of slopes t that also suit a point h above a triangle and u outside one of its edges.

    If h + t u > 0 for all points and some t ≥ 0, a plane through that edge separates them from the triangle.
    """
    (least, most), ratio = slopes, h / abs(u)
    return select(u > 0, (maximum(-ratio, least), most), (least, minimum(ratio, most)))


def _side(corners: Mat3, direction: Vec3, distance: float) -> tuple[Vec3, float]:
    """A plane that the triangle is at least a distance under, however the direction was rounded."""
    return direction, -(corners.project(direction).largest() + distance)


def _outward(corners: Mat3, normal: Vec3, distance: float) -> tuple[tuple[Vec3, float], ...]:
    edges = corners.y - corners.x, corners.z - corners.y, corners.x - corners.z
    return tuple(_side(corners, cross(edge, normal).unit(), distance) for edge in edges)


class Sieve(Record):
    """`begin`, then `add` up to eight triangles before each `sift`."""

    triangles: Lanes[Corners]  # from the shape's middle
    cloud: Cloud  # points whose hull holds the shape's core
    middle: Point
    distance: float
    leaves: Annotated[Array[int], LANES]
    indices: Annotated[Array[int], LANES]
    count: int

    def surround(self, middle: Vec3, spread: float, distance: float) -> None:
        """`begin`, for a cloud that the caller fills."""
        self.middle, self.count, self.distance = middle, 0, distance + ROUNDING * spread

    @kernel
    def begin(self, shape: Convex, distance: float) -> None:
        self.surround(shape.middle, shape.spread, distance + shape.radius)
        if is_small_hull(shape):
            self.cloud.fill(shape.geometry, Transform(ZERO, _scaled(shape)))
            return
        half, center = shape.half, shape.origin
        if shape.kind == HULL:
            half = shape.geometry.bounds.half * shape.scale
            center += shape.axes.apply(shape.geometry.bounds.center * shape.scale)
        corners = single(shape.axes).apply(_box_corners() * single(half))
        self.cloud.blocks[0].point = single(center - shape.middle) + corners
        self.cloud.count = 2 if shape.kind == ROUND else LANES

    def add(self, leaf: int, index: int, corners: Mat3) -> None:
        lane(self.triangles, self.count).corners = Mat3(*(corner - self.middle for corner in corners))
        self.leaves[self.count], self.indices[self.count] = leaf, index
        self.count += 1

    @kernel
    def sift(self) -> int:
        """A bit for each of the triangles that may be within the distance."""
        corners, used, self.count = self.triangles.corners, lane_numbers() < self.count, 0
        corners = select(used, corners, Mat3(ZERO, ZERO, ZERO))
        size = maximum(maximum(abs(corners.x), abs(corners.y)), abs(corners.z)).largest()
        normal = cross(corners.y - corners.x, corners.z - corners.x).unit()
        distance = self.distance + ROUNDING * size
        up, level = _side(corners, normal * -sign(dot(normal, corners.x)), distance)
        a, b, c = _outward(corners, normal, distance)
        over_a = over_b = over_c = splat(0.0), splat(FAR)
        for i in range(self.cloud.count):
            point = self.cloud.point(i)
            height = dot(up, point, level)
            over_a = _narrowed(over_a, height, dot(a[0], point, a[1]))
            over_b = _narrowed(over_b, height, dot(b[0], point, b[1]))
            over_c = _narrowed(over_c, height, dot(c[0], point, c[1]))
        return lane_bits(
            used & (over_a[0] >= over_a[1]) & (over_b[0] >= over_b[1]) & (over_c[0] >= over_c[1])
        )


def _scaled(shape: Convex) -> Mat3:
    return single(Mat3(*(axis * shape.scale for axis in shape.axes)))


def _box_corners() -> Vec3:
    """Of a cube, the first two apart in z."""
    return Vec3(*(select(lane_numbers() & bit != 0, 1.0, -1.0) for bit in (4, 2, 1)))
