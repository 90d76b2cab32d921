"""Finds how deep two cores overlap, by the expanding polytope algorithm (EPA), in float64.

A polytope inside the Minkowski difference b − a starts as GJK's last simplex. It grows by the support point
beyond its facet that is nearest to the origin, until that facet lies on the surface of the difference. See
van den Bergen 2001, "Proximity Queries and Penetration Depth Computation on 3D Game Objects".
"""

from typing import Annotated

from jostle.constants import (
    CONVERGENCE,
    EPA_SURFACE_TOLERANCES,
    EPA_VISIBILITY_SHARE,
    FAR,
    MAX_EPA_FACETS,
    MAX_EPA_VERTICES,
)
from jostle.geometry.bit_masks import bit_at, without_lowest_bit
from jostle.geometry.convex.gjk import MinkowskiPoints, Separation, weights_in_plane
from jostle.geometry.convex.shape import Convex, smaller_size
from jostle.math import Point, Vec3, cross, dot
from jostle.native import Array, Double, Long, Record, copy_record, double, kernel, local, trailing_zeros


class Facet(Record):
    """A triangle of the polytope."""

    normal: Point  # outward
    depth: Double  # of the origin below it
    i: int  # its corners, counter-clockwise
    j: int
    k: int


class ExpandingPolytope(Record):
    """A convex polytope around the origin, whose vertices are points of the Minkowski difference."""

    facets: Annotated[Array[Facet], MAX_EPA_FACETS]
    count: int
    # Bit j of item i is set if the edge from vertex i to vertex j borders the hole.
    horizon: Annotated[Array[Long], MAX_EPA_VERTICES]

    @kernel
    def add_facet(self, points: Array[Point], i: int, j: int, k: int) -> None:
        """Adds a facet. One without area gets the depth FAR, so that it is never the nearest."""
        if self.count < MAX_EPA_FACETS:  # There is always room, unless rounding has torn the surface.
            facet, area = self.facets[self.count], cross(points[j] - points[i], points[k] - points[i])
            facet.normal, facet.i, facet.j, facet.k = area.unit(), i, j, k
            facet.depth = dot(facet.normal, points[i]) if dot(area, area) > 0 else FAR
            self.count += 1

    def remove_edge(self, i: int, j: int) -> None:
        """Notes that an edge has lost its facet. If its twin has too, both are inside the hole."""
        twin = bit_at(self.horizon[j], i)
        self.horizon[j] ^= twin << i
        self.horizon[i] |= (twin ^ 1) << j

    @kernel
    def expand(self, points: Array[Point], newest: int, tolerance: float) -> None:
        """Removes the facets that are visible from a new point, and joins the horizon to that point."""
        point, index, corners = points[newest], 0, 0
        self.horizon[newest] = 0
        while index < self.count:
            facet = self.facets[index]
            if dot(facet.normal, point) - facet.depth > tolerance:
                i, j, k = facet.i, facet.j, facet.k
                self.remove_edge(i, j)
                self.remove_edge(j, k)
                self.remove_edge(k, i)
                corners |= 1 << i | 1 << j | 1 << k
                self.count -= 1
                copy_record(facet, self.facets[self.count])
            else:
                index += 1
        while corners:
            i = trailing_zeros(corners)
            corners = without_lowest_bit(corners)
            while self.horizon[i]:
                self.add_facet(points, i, trailing_zeros(self.horizon[i]), newest)
                self.horizon[i] = without_lowest_bit(self.horizon[i])


def _perpendiculars(simplex: MinkowskiPoints) -> tuple[Vec3, Vec3]:
    """Returns a direction at right angles to the simplex's first two points, and one to its first three."""
    p, q, r = (simplex.points[i] for i in range(3))
    return (q - p).unit().tangents()[0], cross(q - p, r - p).unit()


@kernel
def penetration(a: Convex, b: Convex, touching: Separation, simplex: MinkowskiPoints) -> Separation:
    """Returns the separation of two overlapping cores, whose gap is minus their penetration depth.

    `touching` and `simplex` are what GJK has left. `touching` is returned if the difference has no volume.
    """
    tolerance = CONVERGENCE * smaller_size(a, b)
    points = simplex.points
    normal = touching.normal
    while simplex.count < 4:  # First complete the simplex to a tetrahedron.
        if simplex.count > 1:
            normal = _perpendiculars(simplex)[0] if simplex.count == 2 else _perpendiculars(simplex)[1]
        if dot(normal, normal) == 0:
            return touching
        # The origin is on the surface.
        if simplex.find_support(a, b, normal) >= -EPA_SURFACE_TOLERANCES * tolerance:
            return Separation(normal, touching.gap, touching.point)
        simplex.count += 1

    polytope = local(ExpandingPolytope)
    polytope.count = 0
    # Wind each of the tetrahedron's four facets so that its normal points outward.
    flip = int(dot(cross(points[1] - points[0], points[2] - points[0]), points[3] - points[0]) < 0)
    for corner in range(4):
        turn = (corner ^ flip) & 1
        polytope.horizon[corner] = 0
        polytope.add_facet(points, (corner + 1) % 4, (corner + 2 + turn) % 4, (corner + 3 - turn) % 4)

    gap = double(-FAR)
    while True:
        nearest, least = 0, double(FAR)
        for index in range(polytope.count):
            if polytope.facets[index].depth < least:
                nearest, least = index, polytope.facets[index].depth
        if least >= FAR / 2:
            return touching
        facet = polytope.facets[nearest]
        height = simplex.find_support(a, b, -facet.normal)
        if height > gap:  # any axis gives a true gap, so the best so far will do if the room runs out
            normal, gap = -facet.normal, height
        if -gap - least <= tolerance or simplex.count == MAX_EPA_VERTICES:
            weights = weights_in_plane(points[facet.i], points[facet.j], points[facet.k])
            return Separation(normal, gap, simplex.witness(facet.i, facet.j, facet.k, weights))
        polytope.expand(points, simplex.count, tolerance * EPA_VISIBILITY_SHARE)
        simplex.count += 1
