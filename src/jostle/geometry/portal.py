"""The separation of eight pairs of faceted shapes at once, in float32.

Two shapes touch where the origin meets the surface of their difference, b − a. A *portal* is a triangle of
points of that difference. It starts around a point deep inside, and moves out along the line from there to
the origin, one corner at a time, until it lies in the surface. If the origin is then still outside, the
portal walks on over the surface, to the nearest place.

Each axis gives a lower bound on the gap, and each portal an upper one. The answer is certain if they agree.
"""

from dataclasses import dataclass

from jostle.constants import FAR, MAX_PORTAL_STEPS
from jostle.geometry.faceted import Clouds
from jostle.geometry.gjk import Separation, on_edge, weights_in_plane
from jostle.native import (
    Mat3,
    Vec3,
    any_lane,
    cross,
    dot,
    kernel,
    maximum,
    minimum,
    negate,
    select,
    sign,
    sqrt,
)

Choice = tuple[bool, bool]  # of a portal's corners: the first, or else the second, or else the third


@dataclass(frozen=True)
class Horizon:
    """The largest gap that matters along a normal."""

    least: float
    travel: Vec3  # of a, relative to b

    def along(self, normal: Vec3) -> float:
        return self.least + maximum(dot(self.travel, normal), 0.0)


@dataclass(frozen=True)
class Portal:
    corners: Mat3
    on_a: Mat3  # the point of a that each came from

    @staticmethod
    def around(inside: Vec3, on_a: Vec3, radius: float) -> "Portal":
        """Within a ball, across the line from its center to the origin."""
        u, v = (tangent * radius for tangent in inside.unit().tangents())
        turns = (0.96, 0.28), (-0.72, 0.69), (-0.24, -0.97)  # along no edge that a user is likely to draw
        return Portal(Mat3(*(inside.plus(u, x).plus(v, y) for x, y in turns)), Mat3(on_a, on_a, on_a))

    @property
    def area(self) -> Vec3:
        p, q, r = self.corners
        return cross(q - p, r - p)

    def yielding(self, point: Vec3, line: Vec3) -> Choice:
        """The corner that a new point can replace, so that a line through the origin still passes through.

        The corners run counter-clockwise about that line.
        """
        p, q, r = self.corners.project(cross(point, line))
        return (r > 0) & (q <= 0), (p > 0) & (r <= 0)

    def replaced(self, choice: Choice, point: Vec3, on_a: Vec3, condition: bool) -> "Portal":
        first, second = choice
        masks = first, second & negate(first), negate(first | second)

        def change(old: Mat3, new: Vec3) -> Mat3:
            return Mat3(*(select(mask & condition, new, kept) for mask, kept in zip(masks, old, strict=True)))

        return Portal(change(self.corners, point), change(self.on_a, on_a))

    def nearest(self) -> Vec3:
        """The weights of the corners in the point that is nearest to the origin."""
        p, q, r = self.corners
        (x, s), (y, t), (z, u) = on_edge(q, r), on_edge(r, p), on_edge(p, q)
        weights = select(dot(y, y) < dot(x, x), Vec3(1 - t, 0.0, t), Vec3(0.0, s, 1 - s))
        weights = select(dot(z, z) < minimum(dot(x, x), dot(y, y)), Vec3(u, 1 - u, 0.0), weights)
        within = weights_in_plane(p, q, r)
        return select(within.smallest() > 0, within * (1 / (within.x + within.y + within.z)), weights)

    def least_depth(self, inside: Vec3, radius: float) -> float:
        """The radius of a ball around the origin that lies between this and a ball inside the difference."""
        (p, q, r), area = self.corners, self.area
        level, height = -dot(area, p), dot(area, inside - p)
        depth = level / area.length()
        for tail, head in (p, q), (q, r), (r, p):
            inward = cross(tail - inside, head - inside)
            depth = minimum(dot(inward, inside) / inward.length(), depth)
        # Or the same ball, shrunk toward the place where the line leaves the portal.
        is_crossed = (depth > -1e-5 * radius) & (height > 0)
        return select(is_crossed, maximum(radius * level / height, depth), -FAR)


@kernel
def _probe(a: Clouds, b: Clouds, normal: Vec3) -> tuple[Vec3, Vec3, float]:
    """The lowest point of the difference along a normal, its point on a, and so the gap on that axis."""
    on_a = a.support(normal)
    point = b.support(-normal) - on_a
    return point, on_a, select(dot(normal, normal) > 0, dot(point, normal), -FAR)


@kernel
def _move_out(
    a: Clouds, b: Clouds, portal: Portal, inside: Vec3, horizon: Horizon, rounding: float
) -> tuple[Portal, Vec3, float]:
    """Gives the last portal, and an axis with its gap."""
    steps = 0
    while True:
        area = portal.area
        on_a = a.support(area)
        point, normal = b.support(-area) - on_a, area.unit()
        gap, steps = dot(point, normal), steps + 1
        is_moving = (dot(portal.corners.x, normal) - gap > rounding) & (gap <= horizon.along(normal))
        if steps == MAX_PORTAL_STEPS or not any_lane(is_moving):
            return portal, normal, select(dot(normal, normal) > 0, gap, -FAR)
        portal = portal.replaced(portal.yielding(point, inside), point, on_a, is_moving)


@kernel
def _walk(
    a: Clouds, b: Clouds, portal: Portal, normal: Vec3, gap: float, horizon: Horizon, rounding: float
) -> tuple[Portal, Separation, float]:
    """Where the shapes may be apart, go on to the nearest place. Also gives the portal's distance."""
    steps, distance, is_walking = 0, gap * 0.0 + FAR, (gap > 0) | (gap == -FAR)
    while True:
        weights = portal.nearest()
        nearest = portal.corners.apply(weights)
        length, steps = sqrt(dot(nearest, nearest)), steps + 1
        is_walking &= (length < distance) & (length - gap > rounding) & (gap <= horizon.along(normal))
        if steps == MAX_PORTAL_STEPS or not any_lane(is_walking):
            return portal, Separation(normal, gap, portal.on_a.apply(weights)), length
        is_within, side = weights.smallest() > 0, sign(dot(portal.area, nearest))
        axis = select(is_within, portal.area * side, nearest).unit()
        point, on_a, height = _probe(a, b, axis)
        normal, gap = select(is_walking & (height > gap), (axis, height), (normal, gap))
        first, second = portal.yielding(point, axis * side)
        choice = select(is_within, (first, second), (weights.x == 0, weights.y == 0))
        is_walking &= length - gap > rounding
        portal, distance = portal.replaced(choice, point, on_a, is_walking), length


@kernel
def find_portal(
    a: Clouds, b: Clouds, middles: tuple[Vec3, Vec3], thickness: float, horizon: Horizon, rounding: float
) -> tuple[Portal, Separation, float]:
    """The separation of two cores, and by how much the true gap may be larger.

    `thickness` is the sum of both. A gap beyond the horizon only says that the true one is at least that.
    """
    inside = middles[1] - middles[0]
    portal, normal, gap = _move_out(
        a, b, Portal.around(inside, middles[0], thickness), inside, horizon, rounding
    )
    depth = portal.least_depth(inside, thickness)
    portal, found, distance = _walk(a, b, portal, normal, gap, horizon, rounding)
    return portal, found, select(depth > 0, -depth, distance) - found.gap
