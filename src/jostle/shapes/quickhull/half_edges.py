"""A hull under construction, as a half-edge mesh. Lengths are in cells of the grid of `orientation.py`."""

from jostle.math import Point, Vec3
from jostle.native import Array, Double, Long, Record

NO_INDEX = -1


class HullVertex(Record):
    """One of the points. It is a corner of the hull while it has an `edge`."""

    position: Point
    height: Double  # above the face whose outside set holds it, times that face's `length`
    next: int  # in that outside set
    source: int  # its row in the given points
    priority: int  # points of a higher one are added first
    edge: int  # a half-edge that starts here
    degree: int  # how many do
    face: int  # the last face that took it as a corner
    index: int  # among the corners of the finished hull


class HalfEdge(Record):
    """One side of an edge. Those of a face run counter-clockwise, seen from outside."""

    origin: int
    twin: int
    next: int
    previous: int


class HullFace(Record):
    """Face f starts as the triangle of half-edges 3f, 3f + 1 and 3f + 2, and keeps that triangle's plane."""

    origin: Point  # its first corner
    normal: Point  # outward
    length: Double  # of the normal: twice the triangle's area
    visit: Long  # the last search that found it visible
    outside: int  # the first of a list of points above it, which is the one to add next
    edge: int  # one of its half-edges, or NONE once the face is removed


class HalfEdgeMesh(Record):
    """The vertices, half-edges and faces.

    Each array is as long as its capacity, and a count says how much is in use.
    """

    vertices: Array[HullVertex]  # sorted by x, y, z
    edges: Array[HalfEdge]
    faces: Array[HullFace]
    vertex_count: int
    face_count: int  # removed ones included
    tolerance: Double

    def tail(self, edge: int) -> Vec3:
        """Return the point at which a half-edge starts."""
        return self.vertices[self.edges[edge].origin].position

    def head(self, edge: int) -> Vec3:
        """Return the point at which a half-edge ends."""
        return self.tail(self.edges[edge].next)

    def around(self, edge: int) -> int:
        """Return the next half-edge that starts at the same vertex."""
        return self.edges[self.edges[edge].twin].next

    def chain(self, first: int, second: int) -> None:
        """Make one half-edge follow another around a face."""
        self.edges[first].next, self.edges[second].previous = second, first

    def pair(self, first: int, second: int) -> None:
        """Make two half-edges the sides of one edge."""
        self.edges[first].twin, self.edges[second].twin = second, first
