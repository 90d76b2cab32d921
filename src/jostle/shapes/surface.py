"""Tessellates any shape into triangles, for drawing and for building hulls around it."""

import math

import numpy as np

from jostle.checks import Floats
from jostle.shapes.algebra import rotate
from jostle.shapes.base import Shape
from jostle.shapes.compound import Compound
from jostle.shapes.hull import Hull
from jostle.shapes.mesh import HeightField, Mesh
from jostle.shapes.primitives import Box, Capsule, Cone, Cylinder, Plane, Sphere
from jostle.shapes.triangles import Surface, cleaned, grid_faces, joined

# The x, y and z of corner i are the three bits of i.
UNIT_CUBE_CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T
_BOX_CORNERS = UNIT_CUBE_CORNERS - 0.5
_BOX_SIDES = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])


def triangles(shape: Shape, *, detail: int = 3, plane_size: float = 100.0) -> Surface:
    """Tessellate a shape into vertices (m) and faces that run counter-clockwise from outside.

    Do not write to them. A circle has 4 × 2^`detail` sides, and a plane is a square of `plane_size` meters.
    """
    match shape:
        case Sphere():
            return revolved(capsule_profile(shape.radius, shape.radius, 0.0, detail), detail)
        case Capsule():
            return revolved(capsule_profile(shape.radius, shape.radius, shape.length, detail), detail)
        case Cylinder():
            return revolved(frustum_profile(shape.radius, shape.radius, shape.length), detail)
        case Cone():
            return revolved(frustum_profile(shape.radius, 0.0, shape.length), detail)
        case Box():
            faces = _BOX_SIDES[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
            return Surface(_BOX_CORNERS * (shape.x, shape.y, shape.z), faces)
        case Plane():
            return Surface(_BOX_CORNERS[1::2] * (plane_size, plane_size, 0.0), grid_faces(2, 2))
        case Hull():
            return Surface(shape._polytope.vertices, shape._polytope.triangles())
        case Mesh() | HeightField():
            return shape._surface
        case Compound():
            pieces = []
            for _, part in shape._leaves:
                vertices, faces = triangles(part.shape, detail=detail, plane_size=plane_size)
                pieces.append(Surface(rotate(part.rotation, vertices) + part.position, faces))
            return joined(pieces)
    raise TypeError(f"shape must be a shape such as Box(1, 1, 1), got {shape!r}")


def _arc(knots: list[tuple[float, float]], detail: int) -> Floats:
    """Make points on the unit circle by halving the arcs between `knots`.

    This takes only square roots, which unlike sines give the same bits on every CPU.
    """
    points = np.array(knots, np.float64)
    for _ in range(detail):
        sums = points[:-1] + points[1:]
        middles = sums / np.sqrt((sums * sums).sum(axis=1, keepdims=True))
        points = np.insert(points, np.arange(1, len(points)), middles, axis=0)
    return points


def frustum_profile(bottom: float, top: float, length: float) -> Floats:
    """Return the outline, as (radius, z) from the bottom up, of a cylinder with a radius for each end."""
    return np.array([[0.0, -length / 2], [bottom, -length / 2], [top, length / 2], [0.0, length / 2]])


def capsule_profile(bottom: float, top: float, length: float, detail: int) -> Floats:
    """Outline the hull of two spheres, `length` apart, of which neither is inside the other."""
    sine = (bottom - top) / length if length else 0.0
    side = (math.sqrt(1 - sine * sine), sine)  # the normal of the line that touches both
    lower = _arc([(0, -1), side], detail) * bottom - (0, length / 2)
    upper = _arc([side, (0, 1)], detail) * top + (0, length / 2)
    return np.vstack([lower, upper])


def revolved(profile: Floats, detail: int) -> Surface:
    """Return the surface that an outline sweeps out about Z."""
    circle = _arc([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 0)], detail)
    vertices = np.empty((len(circle), len(profile), 3))
    vertices[..., :2] = circle[:, None] * profile[:, :1]
    vertices[..., 2] = profile[:, 1]
    return cleaned(vertices.reshape(-1, 3) + 0.0, grid_faces(len(circle), len(profile)))[0]
