"""EPA: how deep two cores overlap, by growing a polytope inside b − a toward its nearest face."""

from typing import Annotated

from jostle.constants import CONVERGENCE, FAR, MAX_EPA_VERTICES
from jostle.geometry.convex.gjk import Difference, Separation, weights_in_plane
from jostle.geometry.convex.shape import Convex, smaller_size
from jostle.math import Point, Vec3, cross, dot
from jostle.native import Array, Double, Long, Record, copy_record, double, kernel, local, trailing_zeros

MAX_FACETS = 2 * MAX_EPA_VERTICES


class Facet(Record):
    normal: Point  # outward
    depth: Double  # of the origin below it
    i: int  # its corners, counter-clockwise
    j: int
    k: int


class Polytope(Record):
    facets: Annotated[Array[Facet], MAX_FACETS]
    count: int
    rim: Annotated[Array[Long], MAX_EPA_VERTICES]  # bit j of item i: the edge from i to j borders a hole

    @kernel
    def add(self, points: Array[Point], i: int, j: int, k: int) -> None:
        if self.count < MAX_FACETS:  # Euler's formula says that it is, unless rounding tore the surface
            facet, area = self.facets[self.count], cross(points[j] - points[i], points[k] - points[i])
            facet.normal, facet.i, facet.j, facet.k = area.unit(), i, j, k
            facet.depth = dot(facet.normal, points[i]) if dot(area, area) > 0 else FAR
            self.count += 1

    def open(self, i: int, j: int) -> None:
        """An edge has lost its facet. If its twin had too, both are inside the hole."""
        twin = self.rim[j] >> i & 1
        self.rim[j] ^= twin << i
        self.rim[i] |= (twin ^ 1) << j

    @kernel
    def grow(self, points: Array[Point], newest: int, tolerance: float) -> None:
        """Remove the facets that a new point sees, and join the hole's rim to it."""
        point, index, corners = points[newest], 0, 0
        self.rim[newest] = 0
        while index < self.count:
            facet = self.facets[index]
            if dot(facet.normal, point) - facet.depth > tolerance:
                i, j, k = facet.i, facet.j, facet.k
                self.open(i, j)
                self.open(j, k)
                self.open(k, i)
                corners |= 1 << i | 1 << j | 1 << k
                self.count -= 1
                copy_record(facet, self.facets[self.count])
            else:
                index += 1
        while corners:
            i = trailing_zeros(corners)
            corners &= corners - 1
            while self.rim[i]:
                self.add(points, i, trailing_zeros(self.rim[i]), newest)
                self.rim[i] &= self.rim[i] - 1


def _across(simplex: Difference) -> tuple[Vec3, Vec3]:
    """Directions at right angles to a simplex of two points, and of three."""
    p, q, r = (simplex.points[i] for i in range(3))
    return (q - p).unit().tangents()[0], cross(q - p, r - p).unit()


@kernel
def depth(a: Convex, b: Convex, touching: Separation, simplex: Difference) -> Separation:
    """Between the cores, from what GJK found and left when they overlapped."""
    tolerance, points, normal = CONVERGENCE * smaller_size(a, b), simplex.points, touching.normal
    while simplex.count < 4:
        if simplex.count > 1:
            normal = _across(simplex)[0] if simplex.count == 2 else _across(simplex)[1]
        if dot(normal, normal) == 0:
            return touching
        if simplex.probe(a, b, normal) >= -4 * tolerance:  # the origin is on the surface
            return Separation(normal, touching.gap, touching.point)
        simplex.count += 1

    polytope = local(Polytope)
    polytope.count = 0
    flip = int(dot(cross(points[1] - points[0], points[2] - points[0]), points[3] - points[0]) < 0)
    for corner in range(4):
        turn = (corner ^ flip) & 1
        polytope.rim[corner] = 0
        polytope.add(points, (corner + 1) % 4, (corner + 2 + turn) % 4, (corner + 3 - turn) % 4)

    gap = double(-FAR)
    while True:
        nearest, least = 0, double(FAR)
        for index in range(polytope.count):
            if polytope.facets[index].depth < least:
                nearest, least = index, polytope.facets[index].depth
        if least >= FAR / 2:
            return touching
        facet = polytope.facets[nearest]
        height = simplex.probe(a, b, -facet.normal)
        if height > gap:  # any axis gives a true gap, so the best so far will do if the room runs out
            normal, gap = -facet.normal, height
        if -gap - least <= tolerance or simplex.count == MAX_EPA_VERTICES:
            weights = weights_in_plane(points[facet.i], points[facet.j], points[facet.k])
            return Separation(normal, gap, simplex.blend(facet.i, facet.j, facet.k, weights))
        polytope.grow(points, simplex.count, tolerance * 0.01)
        simplex.count += 1
