"""Computes the planes and the moments of a solid from its polygons, for both new and loaded hulls."""

from typing import Annotated

from jostle.math import ZERO, Point, Vec3, cross, dot
from jostle.native import Array, Double, Long, Record, double, kernel, maximum, minimum
from jostle.shapes.moments import PACKED_LENGTH, Packed, tetrahedron, translated


class Polygons(Record):
    """The arrays of a `Polytope`, and what follows from them."""

    vertices: Array[Point]
    face_starts: Array[Long]
    face_vertices: Array[Long]
    normals: Array[Point]
    offsets: Array[Double]
    moments: Annotated[Array[Double], PACKED_LENGTH]  # at a density of 1
    area: Double


@kernel
def bounds(points: Array[Point]) -> tuple[Vec3, Vec3]:
    """Return the lowest and the highest coordinates of one or more points."""
    low = high = points[0]
    for i in range(len(points)):
        low, high = minimum(low, points[i]), maximum(high, points[i])
    return low, high


@kernel
def measure(polygons: Polygons) -> None:
    """Fill in the planes, for which there must be room, the moments and the area.

    Each face must have three or more valid indices. One without an area gets a normal that is not finite.
    """
    vertices, corners = polygons.vertices, polygons.face_vertices
    low, high = bounds(vertices)
    middle = (low + high) * 0.5  # moments about it lose no digits to a distant origin
    moments, area = double((0.0,) * PACKED_LENGTH), double(0.0)
    for face in range(len(polygons.normals)):
        start, stop = polygons.face_starts[face], polygons.face_starts[face + 1]
        a, normal = vertices[corners[start]], double(ZERO)
        for i in range(start + 2, stop):
            b, c = vertices[corners[i - 1]], vertices[corners[i]]
            normal += cross(b - a, c - a)
            moments = _sum(moments, tetrahedron(a - middle, b - middle, c - middle))
        length = normal.length()
        normal = Vec3(normal.x / length, normal.y / length, normal.z / length).padded(0.0)  # −0 becomes 0
        offset = dot(normal, a)
        for i in range(start + 1, stop):
            offset = max(offset, dot(normal, vertices[corners[i]]))
        polygons.normals[face], polygons.offsets[face] = normal, offset
        area += length / 2
    _store(polygons.moments, translated(moments, middle))
    polygons.area = area


def _sum(first: Packed, second: Packed) -> Packed:
    return tuple(a + b for a, b in zip(first, second, strict=True))


def _store(target: Array[Double], numbers: Packed) -> None:
    for i, number in enumerate(numbers):
        target[i] = number
