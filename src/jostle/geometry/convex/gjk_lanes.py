"""GJK on a pair in each lane, in float32, extended to the shallow overlaps of bodies at rest.

The gap along an axis n is the least n · x over the Minkowski difference b − a, and the separation is the
largest such gap. GJK (Gilbert, Johnson and Keerthi 1988) finds it by closing in on the point of the
difference that is nearest to a query point outside. If the shapes are apart, the query point is the origin.
If the best axis so far shows an overlap, it is the origin's mirror image in the supporting plane of that
axis, which is always outside. So the simplex never needs a fourth corner, and a better axis pulls the query
point in.

In an overlap, that ends at an axis which is better than all those near it. `needs_epa` tells where a quite
different one may be better still. Only EPA can then say.
"""

from dataclasses import dataclass

from jostle.constants import (
    BARYCENTRIC_TOLERANCE,
    FAR,
    GJK_BIASED_STEPS,
    GJK_CORE_TOLERANCES,
    GJK_QUERY_CLEARANCE,
    GJK_SLOP_DIVISOR,
    GJK_TOLERANCE,
    MAX_GJK_STEPS,
    MAX_PROBE_TILT,
    MIN_SQUARED_LENGTH,
    SLOP,
)
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import TRIANGLE
from jostle.math import UNIT_AXES, Mat3, Vec3, cross, dot, precise_cross
from jostle.native import any_lane, kernel, maximum, minimum, negate, select, sign, splat, sqrt


@dataclass(frozen=True)
class SpeculativeDistance:
    """The largest gap at which a pair still gets a contact: a fixed part, plus what its motion can close."""

    least: float
    travel: Vec3  # of a, relative to b

    def along(self, normal: Vec3) -> float:
        return self.least + maximum(dot(self.travel, normal), 0.0)


@dataclass(frozen=True)
class Simplex:
    """Three points of the Minkowski difference, which need not be distinct."""

    corners: Mat3
    on_a: Mat3  # the point of a that each came from

    def replaced(self, masks: tuple[bool, bool, bool], point: Vec3, on_a: Vec3) -> "Simplex":
        """Returns the simplex with a new point in place of the corner whose mask is set."""

        def change(old: Mat3, new: Vec3) -> Mat3:
            return Mat3(*(select(mask, new, kept) for mask, kept in zip(masks, old, strict=True)))

        return Simplex(change(self.corners, point), change(self.on_a, on_a))


@dataclass(frozen=True)
class NearestPoint:
    """The point of a triangle that is nearest to the origin."""

    weights: Vec3  # of the corners
    toward: Vec3  # toward it, of any length
    direction: Vec3  # the same, of length 1
    distance: float
    winding: float  # ±1 as the corners run about that direction, if the point is within the triangle; else 0


def nearest_point(corners: Mat3) -> NearestPoint:
    """Finds the point of a triangle that is nearest to the origin, by its Voronoi regions.

    The direction is at right angles to the nearest face or edge to the last bit. Edge i lies opposite corner
    i. With m = tail × edge, the vector from the origin to its line is edge × m / |edge|².
    """
    p, q, r = corners
    tails, heads, edges = (q, r, p), (r, p, q), (r - q, p - r, q - p)
    area, moments = precise_cross(edges[1], edges[2]), tuple(map(cross, tails, edges))
    shares = Mat3(*moments).project(area)
    total, winding = shares.x + shares.y + shares.z, sign(dot(area, p))
    is_within = (shares.smallest() >= -BARYCENTRIC_TOLERANCE * total) & (total > MIN_SQUARED_LENGTH)

    # The origin is this far past each edge's tail and short of its head, times the edge's length.
    past, short = -Vec3(*map(dot, tails, edges)), Vec3(*map(dot, heads, edges))
    at_p, at_q, at_r = (maximum(past[(i + 2) % 3], short[(i + 1) % 3]) <= 0 for i in range(3))
    x, y, z = (select(minimum(past[i], short[i]) > 0, shares[i], FAR) for i in range(3))
    on_x, on_y = x <= minimum(y, z), y <= z
    each = [(edges[i], moments[i], past[i], short[i]) for i in range(3)]
    edge, moment, ahead, behind = select(on_x, each[0], select(on_y, each[1], each[2]))
    scale, is_corner = 1 / (ahead + behind), at_p | at_q | at_r | (Vec3(x, y, z).smallest() == FAR)
    s, t = ahead * scale, behind * scale
    on_edge = select(on_x, Vec3(0.0, t, s), select(on_y, Vec3(s, 0.0, t), Vec3(t, s, 0.0)))
    corner, on_corner = select(at_p, (p, UNIT_AXES.x), select(at_q, (q, UNIT_AXES.y), (r, UNIT_AXES.z)))

    toward = select(is_within, area * winding, select(is_corner, corner, cross(edge, moment) * scale))
    direction = toward.unit()
    return NearestPoint(
        select(is_within, shares * (1 / total), select(is_corner, on_corner, on_edge)),
        toward,
        direction,
        dot(select(is_within, p, toward), direction),
        select(is_within, winding, 0.0),
    )


def _corner_to_replace(
    corners: Mat3, nearest: NearestPoint, point: Vec3, condition: bool
) -> tuple[bool, bool, bool]:
    """Returns a mask for each corner, which is set for the one that a new point replaces.

    That is a corner without weight. If all three have some, it is chosen so that the search direction still
    passes through the triangle.
    """
    p, q, r = corners.project(cross(point, nearest.direction * nearest.winding))
    by_direction = (r > 0) & (q <= 0), (p > 0) & (r <= 0)
    by_weight = nearest.weights.x == 0, nearest.weights.y == 0
    first, second = select(nearest.winding != 0, by_direction, by_weight)
    return condition & first, condition & second & negate(first), condition & negate(first | second)


def lowest_point(a: ConvexLanes, b: ConvexLanes, axis: Vec3) -> tuple[Vec3, Vec3]:
    """Returns the lowest point of the difference along an axis, and the point of a that it came from."""
    on_a = a.support(axis)
    return b.support(-axis) - on_a, on_a


def _relative_to(corners: Mat3, origin: Vec3) -> Mat3:
    return Mat3(*(corner - origin for corner in corners))


@kernel
def distance_in_lanes(
    a: ConvexLanes, b: ConvexLanes, guess: Vec3, speculative: SpeculativeDistance, tolerance: float
) -> tuple[Separation, Simplex, float]:
    """Returns the separation of the cores, the last simplex, and the error that is left.

    A gap beyond the speculative distance only says that the true one is at least as large. Each lane stops by
    its own test. `tolerance` is the rounding error of a gap. For a small core against a large one the search
    aims lower than that, because the normal is only good to the square root of the error.
    """
    target_error = min(
        tolerance, max(GJK_CORE_TOLERANCES * GJK_TOLERANCE * a.bounding_radius, SLOP / GJK_SLOP_DIVISOR)
    )
    point, on_a = lowest_point(a, b, guess)
    simplex = Simplex(Mat3(point, point, point), Mat3(on_a, on_a, on_a))
    normal = guess
    gap = dot(point, guess)
    # A triangle's corners make the whole first simplex. Over its face, that is already the last.
    corners = select(b.kind == TRIANGLE, _relative_to(b.corners, on_a - b.origin), simplex.corners)
    simplex = Simplex(corners, simplex.on_a)
    is_running, steps = gap < FAR, 0
    while True:
        # The query point lies this far outside the supporting plane of the best axis.
        height = max(abs(gap), GJK_QUERY_CLEARANCE * tolerance)
        query = normal * (gap - height)
        corners = _relative_to(simplex.corners, query)
        nearest = nearest_point(corners)
        error, steps = nearest.distance - height, steps + 1
        is_running &= (error > target_error) & (gap <= speculative.along(normal))
        if steps == MAX_GJK_STEPS or not any_lane(is_running):
            return Separation(normal, gap, simplex.on_a.apply(nearest.weights)), simplex, error
        toward = nearest.toward
        axis = nearest.direction
        is_biased = (b.kind != TRIANGLE) & (steps <= GJK_BIASED_STEPS)
        if any_lane(is_biased):
            bias = 1 << GJK_BIASED_STEPS - steps  # It halves with each step.
            axis = select(is_biased, axis.plus(normal, bias).unit(), axis)
            toward = select(is_biased, axis, toward)
        point, on_a = lowest_point(a, b, toward)
        is_nearer = nearest.distance - dot(point - query, nearest.direction) > target_error / 2
        is_better = is_running & (dot(point, axis) > gap)
        normal, gap = select(is_better, (axis, dot(point, axis)), (normal, gap))
        is_running &= is_nearer | is_better | is_biased
        replaced = _corner_to_replace(corners, nearest, point - query, is_running & is_nearer)
        simplex = simplex.replaced(replaced, point, on_a)


@kernel
def needs_epa(
    a: ConvexLanes, b: ConvexLanes, found: Separation, simplex: Simplex, slop: float, is_wanted: bool
) -> bool:
    """Says whether the cores may overlap less, by more than the slop, along some quite different axis.

    They cannot if the difference holds a ball of that depth around the origin. For that, its surface must be
    about level all around the point that was found. Where the simplex is too small to show this, a slightly
    tilted axis is tried across each of its edges.
    """
    normal, depth, inside = found.normal, -found.gap, b.middle - a.middle
    thickness, is_wanted = dot(inside, normal) + depth, is_wanted & (depth > slop)
    needed = 2 * depth * (thickness + inside.across(normal).length()) / (thickness - 2 * depth)
    is_unsure = is_wanted & negate(thickness > 2 * depth)
    corners, tilt = simplex.corners, minimum(sqrt(2 * slop / depth), splat(MAX_PROBE_TILT))
    winding = sign(dot(cross(corners.y - corners.x, corners.z - corners.x), normal))
    for i in range(3 * any_lane(is_wanted)):
        outward = (cross(corners[(i + 1) % 3] - corners[i], normal) * winding).unit()
        outward = select(dot(outward, outward) > 0, outward, normal.tangents()[0] * (1.0 - 2 * (i & 1)))
        is_narrow = is_wanted & negate(is_unsure) & (dot(corners[i], outward) < needed)
        if any_lane(is_narrow):
            tilted_support = lowest_point(a, b, normal.plus(outward, -tilt))[0]
            is_unsure |= is_narrow & (dot(tilted_support, outward) < needed)
    return is_unsure
