"""Finds the distance between two convex cores by GJK, one pair at a time and in float64.

That distance is the one from the origin to the Minkowski difference b − a. GJK closes in on it with a simplex
of support points (Gilbert, Johnson and Keerthi 1988). `gjk_lanes` is the faster version in float32.
"""

from dataclasses import dataclass
from typing import Annotated

from jostle.constants import CONVERGENCE, FAR, MAX_EPA_VERTICES, MAX_GJK_STEPS
from jostle.geometry.convex.shape import Convex, smaller_size
from jostle.math import Point, Vec3, cross, dot
from jostle.native import Array, Record, clamp, double, kernel, reciprocal, select, sqrt


@dataclass(frozen=True)
class Separation:
    """The axis that best separates two shapes, with their gap along it and a witness point."""

    normal: Vec3  # from a to b
    gap: float  # m along it; negative is a depth
    point: Vec3  # the place on a's core that is nearest to b, or deepest in it


class MinkowskiPoints(Record):
    """Points of the Minkowski difference b − a. GJK leaves a simplex of up to four, and EPA adds more."""

    points: Annotated[Array[Point], MAX_EPA_VERTICES + 1]
    on_a: Annotated[Array[Point], MAX_EPA_VERTICES + 1]  # the point of a that each came from
    count: int

    @kernel
    def find_support(self, a: Convex, b: Convex, normal: Vec3) -> float:
        """Puts the point that is lowest along a normal in the first free slot, and returns the gap on that
        axis.
        """
        on_a = a.support(normal)
        point = b.support(-normal) - on_a
        self.points[self.count], self.on_a[self.count] = point, on_a
        return dot(point, normal)

    def move(self, target: int, source: int) -> None:
        self.points[target], self.on_a[target] = self.points[source], self.on_a[source]

    def witness(self, i: int, j: int, k: int, weights: Vec3) -> Vec3:
        """Returns the point of a that has these barycentric weights for three of the points."""
        return (self.on_a[i] * weights.x).plus(self.on_a[j], weights.y).plus(self.on_a[k], weights.z)


@dataclass(frozen=True)
class TrianglePoint:
    """The point of a triangle that is nearest to the origin."""

    point: Vec3
    weights: Vec3  # of the three corners


def weights_in_plane(p: Vec3, q: Vec3, r: Vec3) -> Vec3:
    """Returns the barycentric coordinates of the origin's projection onto a triangle's plane."""
    area = cross(q - p, r - p)
    shares = Vec3(dot(cross(q, r - q), area), dot(cross(r, p - r), area), dot(cross(p, q - p), area))
    return shares * select(dot(area, area) > 0, 1 / dot(area, area), 0.0)


def _nearest_on_edge(end: Vec3, newest: Vec3) -> tuple[Vec3, float]:
    """Returns the point of a segment that is nearest to the origin, and the weight of `end` in it."""
    edge = end - newest
    share = clamp(-dot(newest, edge) * reciprocal(dot(edge, edge)), 0.0, 1.0)
    return newest.plus(edge, share), share


def _nearest_on_new_edges(p: Vec3, q: Vec3, newest: Vec3) -> TrianglePoint:
    """Returns the point nearest to the origin on the two edges that meet at the newest corner."""
    (first, s), (second, t) = _nearest_on_edge(p, newest), _nearest_on_edge(q, newest)
    closer = dot(first, first) <= dot(second, second)
    return select(
        closer, TrianglePoint(first, Vec3(s, 0.0, 1 - s)), TrianglePoint(second, Vec3(0.0, t, 1 - t))
    )


@kernel
def _nearest_on_triangle(p: Vec3, q: Vec3, newest: Vec3) -> TrianglePoint:
    """Returns the point nearest to the origin. The edge without the newest corner was searched before."""
    weights = weights_in_plane(p, q, newest)
    if weights.smallest() > 0:
        area = cross(q - p, newest - p)  # gives an exact direction, however short the distance
        return TrianglePoint(area * (dot(area, p) / dot(area, area)), weights)
    return _nearest_on_new_edges(p, q, newest)


@kernel
def _reduce_simplex(simplex: MinkowskiPoints) -> tuple[Vec3, Vec3]:
    """Adds the new support point, and keeps only the points that span the place nearest to the origin.

    Returns that place and its witness point on a. If the origin is inside a tetrahedron, all four stay.
    """
    points, last = simplex.points, simplex.count
    newest, i, j = points[last], 0, last - 1
    if last < 3:
        nearest = _nearest_on_triangle(points[0], points[j], newest)
    else:
        least, nearest = double(FAR), TrianglePoint(newest, newest)
        volume = dot(cross(points[1] - points[0], points[2] - points[0]), newest - points[0])
        for side in range(3):
            p, q = points[side], points[(side + 1) % 3]
            if dot(cross(q - p, newest - p), p) * volume <= 0:  # the origin is outside this face
                found = _nearest_on_triangle(p, q, newest)
                if dot(found.point, found.point) < least:
                    least = dot(found.point, found.point)
                    nearest = found
                    i = side
                    j = (side + 1) % 3
        if least >= FAR / 2:
            simplex.count = 4
            return newest * 0.0, simplex.on_a[last]
    on_a, count = simplex.witness(i, j, last, nearest.weights), 0
    for k in range(last + 1):
        if k == last or (k == i and nearest.weights.x > 0) or (k == j and nearest.weights.y > 0):
            simplex.move(count, k)
            count += 1
    simplex.count = count
    return nearest.point, on_a


@kernel
def distance(a: Convex, b: Convex, guess: Vec3, limit: float, simplex: MinkowskiPoints) -> Separation:
    """Returns the separation of two cores, starting from a guess at the normal.

    A gap of 0 means that they overlap, and the simplex then holds the origin. A gap above `limit` may be less
    than the true one.
    """
    tolerance = CONVERGENCE * smaller_size(a, b)
    simplex.count = 0
    height = simplex.find_support(a, b, guess)
    nearest, on_a, simplex.count = simplex.points[0], simplex.on_a[0], 1
    if height > limit:
        return Separation(guess, height, on_a)
    found = Separation(guess, double(FAR), on_a)
    for _ in range(MAX_GJK_STEPS):
        length = sqrt(dot(nearest, nearest))
        if length <= tolerance:
            return Separation(found.normal, double(0.0), on_a)
        if length >= found.gap:  # Rounding prevents any further progress.
            break
        found = Separation(nearest * (1 / length), length, on_a)
        height = simplex.find_support(a, b, found.normal)
        if height > limit or length - height <= tolerance:
            break
        nearest, on_a = _reduce_simplex(simplex)
    return found
