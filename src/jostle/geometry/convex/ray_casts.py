"""Casts a ray against one convex shape or one triangle, in that shape's own frame and in float64.

A line is inside a convex solid for one interval. Boxes use the slab test (Kay and Kajiya 1986), hulls clip
the interval by each face's plane (Cyrus and Beck 1978), and round shapes solve a quadratic. Triangles use the
edge functions of Woop, Benthin and Wald (2013, "Watertight Ray/Triangle Intersection").
"""

from dataclasses import dataclass

from jostle.constants import FAR, RAY_EPSILON
from jostle.geometry.cooking.records import BOX, CONE, HULL, HULL_BLOCK, ROUND, Geometry
from jostle.math import UNIT_AXES, Mat3, Vec3, dot
from jostle.native import (
    double,
    kernel,
    lane_bits,
    lane_value,
    largest_lane,
    maximum,
    minimum,
    select,
    sign,
    single,
    smallest_lane,
    splat,
    sqrt,
    trailing_zeros,
)


@dataclass(frozen=True)
class Ray:
    """The points origin + t × direction. A change of frame keeps t, so the direction may have any length."""

    origin: Vec3
    direction: Vec3

    def at(self, t: float) -> Vec3:
        return self.origin.plus(self.direction, t)

    def in_frame(self, origin: Vec3, axes: Mat3, scale: float) -> "Ray":
        """Returns the ray in the frame of a shape that has this pose and scale."""
        shrink = 1 / double(scale)
        return Ray(axes.project(self.origin - origin) * shrink, axes.project(self.direction) * shrink)

    def recentered(self, point: Vec3) -> tuple["Ray", float]:
        """Returns the same line, relative to a point and starting where it is nearest to it, and the t there.

        A quadratic in the new ray loses no digits, however far away the old one began.
        """
        start = self.origin - point
        t = -dot(start, self.direction) / dot(self.direction, self.direction)
        return Ray(start.plus(self.direction, t), self.direction), t


@dataclass(frozen=True)
class RayInterval:
    """The interval of t for which a line is inside a convex solid. It is empty if `leave` < `enter`."""

    enter: float
    leave: float
    normal: Vec3  # where it enters, of any length

    def shifted(self, t: float) -> "RayInterval":
        return RayInterval(self.enter + t, self.leave + t, self.normal)

    def intersection(self, other: "RayInterval") -> "RayInterval":
        normal = select(other.enter > self.enter, other.normal, self.normal)
        return RayInterval(maximum(self.enter, other.enter), minimum(self.leave, other.leave), normal)

    def union(self, other: "RayInterval") -> "RayInterval":
        """Joins the intervals in two parts of one convex solid, which can leave no hole between them."""
        a, b = self.only_if(self.enter <= self.leave), other.only_if(other.enter <= other.leave)
        normal = select(b.enter < a.enter, b.normal, a.normal)
        return RayInterval(minimum(a.enter, b.enter), maximum(a.leave, b.leave), normal)

    def only_if(self, condition: bool) -> "RayInterval":
        """Returns this interval where the condition holds, and an empty one elsewhere."""
        return RayInterval(
            select(condition, self.enter, FAR), select(condition, self.leave, -FAR), self.normal
        )

    @property
    def is_ahead(self) -> bool:
        """Says whether some of the interval lies at t ≥ 0, so that the ray hits."""
        return maximum(self.enter, 0.0) <= self.leave


def _intersect_slab(ray: Ray, axis: int, low: float, high: float) -> RayInterval:
    """Intersects a ray with the space between two planes across an axis.

    A ray that runs along the slab gets infinite ends. `RAY_EPSILON` keeps one on the boundary from 0 × ∞.
    """
    start, slope = ray.origin[axis], ray.direction[axis]
    first, second = (low - start - RAY_EPSILON) * (1 / slope), (high - start + RAY_EPSILON) * (1 / slope)
    return RayInterval(minimum(first, second), maximum(first, second), UNIT_AXES[axis] * -slope)


def intersect_box(ray: Ray, low: Vec3, high: Vec3) -> RayInterval:
    slabs = [_intersect_slab(ray, axis, low[axis], high[axis]) for axis in range(3)]
    enter, leave = Vec3(*(slab.enter for slab in slabs)), Vec3(*(slab.leave for slab in slabs))
    is_last = Vec3(*(t == enter.largest() for t in enter))
    return RayInterval(enter.largest(), leave.smallest(), -ray.direction * is_last)


def intersect_sphere(ray: Ray, center: Vec3, radius: float) -> RayInterval:
    near, t = ray.recentered(center)
    room = double(radius) * radius - dot(near.origin, near.origin)
    half = sqrt(maximum(room, 0.0) / dot(ray.direction, ray.direction))
    return RayInterval(t - half, t + half, near.at(-half)).only_if(room >= 0)


@kernel
def _intersect_frustum(ray: Ray, radius: float, taper: float, half: float) -> RayInterval:
    """Intersects a ray with a cylinder or a cone: x² + y² ≤ (radius − taper × z)² for |z| ≤ half.

    Along the ray, that is a t² + 2 b t + c ≤ 0.
    """
    near, t = ray.recentered(Vec3(0.0, 0.0, 0.0))
    start, slope = near.origin, near.direction
    width, widening = radius - taper * start.z, -taper * slope.z
    a = slope.x * slope.x + slope.y * slope.y - widening * widening
    b = start.x * slope.x + start.y * slope.y - width * widening
    c = start.x * start.x + start.y * start.y - width * width
    a = select(abs(a) > RAY_EPSILON * dot(slope, slope), a, RAY_EPSILON * dot(slope, slope))
    discriminant = b * b - a * c
    q = -(b + sign(b) * sqrt(max(discriminant, 0.0)))
    one, other = select(q != 0, (q / a, c / q), select(taper == 0, (-1 / sqrt(a), 1 / sqrt(a)), (q, q)))
    enter, leave = min(one, other), max(one, other)
    if a < 0:  # steeper than a cone's side: it is inside from one root on, downward
        enter, leave = select(slope.z < 0, (leave, FAR), (-FAR, enter))
    point = near.at(enter)
    outward = Vec3(point.x, point.y, 0.0).unit()
    side = RayInterval(enter, leave, Vec3(outward.x, outward.y, taper)).only_if((discriminant >= 0) | (a < 0))
    return side.shifted(t).intersection(_intersect_slab(ray, 2, -half, half))


@kernel
def _intersect_hull(ray: Ray, hull: Geometry) -> RayInterval:
    """A ray is inside from the last plane that it crosses inward to the first that it crosses outward."""
    near, t = ray.recentered(hull.middle)
    start, slope = single(near.origin), single(near.direction)
    enter = splat(-FAR, HULL_BLOCK)
    leave = splat(FAR, HULL_BLOCK)
    normals = hull.planes[0].normal
    for block in range(len(hull.planes)):
        planes = hull.planes[block]
        depth, rise = planes.offset - dot(planes.normal, start), dot(planes.normal, slope)
        is_later = (rise < 0) & (depth / rise > enter)
        enter, normals = select(is_later, (depth / rise, planes.normal), (enter, normals))
        leave = minimum(select(rise > 0, depth / rise, select((rise == 0) & (depth < 0), -FAR, FAR)), leave)
    normal = lane_value(normals, trailing_zeros(lane_bits(enter == largest_lane(enter))) % HULL_BLOCK)
    return RayInterval(t + largest_lane(enter), t + smallest_lane(leave), double(normal))


@kernel
def intersect_convex(ray: Ray, shape: Geometry) -> RayInterval:
    """Intersects a ray with a convex shape of any kind."""
    half = double(shape.half)
    if shape.kind == BOX:
        return intersect_box(ray, shape.bounds.low, shape.bounds.high)
    if shape.kind == HULL:
        return _intersect_hull(ray, shape)
    if shape.kind == ROUND:
        caps = intersect_sphere(ray, half, shape.radius).union(intersect_sphere(ray, -half, shape.radius))
        return caps.union(_intersect_frustum(ray, double(shape.radius), double(0.0), half.z))
    if shape.kind == CONE:
        return _intersect_frustum(ray, half.x / 2, half.x / (2 * half.z), half.z)
    return _intersect_frustum(ray, half.x, double(0.0), half.z)


def ray_space(ray: Ray) -> Mat3:
    """Returns axes in which the ray is (0, 0, t)."""
    across, up = ray.direction.unit().tangents()
    return Mat3(across, up, ray.direction * (1 / dot(ray.direction, ray.direction)))


def intersect_triangle(a: Vec3, b: Vec3, c: Vec3) -> float:
    """Returns the t at which a ray meets a triangle, or −1 for a miss. The corners are in `ray_space`.

    An edge's signed area is the same number, but for its sign, in both triangles that share it, because no
    operation here is fused. So a ray that is outside one by that edge is inside the other, and none slips
    between them.
    """
    areas = Vec3(*(p.x * q.y - p.y * q.x for p, q in ((b, c), (c, a), (a, b))))
    total = areas.x + areas.y + areas.z
    is_inside = ((areas.smallest() >= 0) | (areas.largest() <= 0)) & (total != 0)
    return select(is_inside, dot(areas, Vec3(a.z, b.z, c.z)) / total, -1.0)
