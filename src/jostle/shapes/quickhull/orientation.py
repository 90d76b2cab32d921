"""The exact test of whether a point is above a face, for points that are snapped to a grid of integers.

Rounded tests can contradict each other, and then tear holes in a hull. Exact ones cannot.
"""

from typing import Annotated

import numpy as np

from jostle.constants import HULL_GRID_CELLS, MAX_SIZE
from jostle.math import Vec3, dot
from jostle.native import Record, double, floor, kernel, local
from jostle.shapes.quickhull.half_edges import HalfEdgeMesh

# With coordinates from 0 to c, a determinant in float64 is off by less than 11 c³ / 2⁵³. A larger one than
# this thus has the right sign, and a smaller one fits an int64.
_CERTAIN_DETERMINANT = 32 * HULL_GRID_CELLS**3 / 2**53
_COARSEST_SCALE = HULL_GRID_CELLS / 2 ** int(2 * MAX_SIZE).bit_length()  # cells in a meter


class _IntegerMatrix(Record):
    """Three vectors as int64. Storing floats in it is how a kernel converts them."""

    u: Annotated[Vec3, np.int64]
    v: Annotated[Vec3, np.int64]
    w: Annotated[Vec3, np.int64]


@kernel
def grid_scale(extent: float) -> float:
    """Choose the cells in a meter.

    It is a power of two, so that points with short binary fractions stay coplanar.
    """
    scale: float = double(_COARSEST_SCALE)
    while 2 * scale * extent <= HULL_GRID_CELLS:
        scale *= 2
    return scale


def snapped(offset: Vec3, scale: float) -> Vec3:
    """Return the nearest grid point to an offset in meters."""
    return Vec3(*(floor(part * scale + 0.5) for part in offset))


def _determinant(a: Vec3, b: Vec3, c: Vec3) -> float:
    """Compute a determinant in int64. Products wrap around, but the result is exact if it fits an int64."""
    matrix = local(_IntegerMatrix)
    matrix.u, matrix.v, matrix.w = a, b, c
    u, v, w = matrix.u, matrix.v, matrix.w
    return double(
        w.x * (u.y * v.z - u.z * v.y) + w.y * (u.z * v.x - u.x * v.z) + w.z * (u.x * v.y - u.y * v.x)
    )


@kernel
def height_above(mesh: HalfEdgeMesh, face: int, point: Vec3) -> float:
    """Return a point's height above a triangle, times twice the triangle's area. The sign is exact."""
    origin = mesh.faces[face].origin
    height = dot(mesh.faces[face].normal, point - origin)
    if abs(height) > _CERTAIN_DETERMINANT:
        return height
    return _determinant(mesh.tail(3 * face + 1) - origin, mesh.tail(3 * face + 2) - origin, point - origin)
