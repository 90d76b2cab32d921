"""Finds the gap or the overlap of two convex shapes in float64: by a face if that is exact, or by GJK and
EPA.
"""

from jostle.constants import FAR
from jostle.geometry.convex.epa import penetration
from jostle.geometry.convex.gjk import MinkowskiPoints, Separation, distance
from jostle.geometry.convex.shape import Convex, inside_edge, largest_axis
from jostle.geometry.cooking.records import BOX, TRIANGLE
from jostle.math import UNIT_AXES, Vec3, dot
from jostle.native import double, kernel, local, maximum, minimum, reciprocal, select, sign


def _along_triangle_normal(a: Convex, b: Convex) -> tuple[Separation, bool]:
    """Returns the separation along the normal of the triangle b, and whether that is the best axis."""
    corners, up = b.corners, b.axes.z
    height = dot(a.middle - corners.x, up)
    normal = up * -sign(height)
    point = a.support(normal)
    gap = dot(corners.x - point, normal)
    # From the deepest point to the middle, a passes through the plane. That must be in the triangle too.
    sunk = maximum(-gap, 0.0)
    stem = (a.middle - point) * (sunk * reciprocal(sunk + abs(height)))
    inside = True
    for tail, head in ((corners.x, corners.y), (corners.y, corners.z), (corners.z, corners.x)):
        edge = head - tail
        inside &= inside_edge(up, tail, edge, point) >= dot(stem, stem) * dot(edge, edge)
    return Separation(normal, gap - a.radius, point), inside


def _along_box_normal(a: Convex, b: Convex) -> tuple[Separation, bool]:
    """Returns the separation along the box b's face toward a, and whether that is the best axis."""
    middle = b.axes.project(a.middle - b.origin)
    axis = largest_axis(abs(middle) - b.half)
    normal = b.axes[axis] * -sign(middle[axis])
    point = a.support(normal)
    gap = dot(b.origin - point, normal) - b.half[axis]
    room = (b.half - abs(b.axes.project(point - b.origin))).plus(UNIT_AXES[axis], FAR)
    inside = minimum(room.smallest(), b.half[axis]) >= maximum(-gap, 0.0)
    return Separation(normal, gap - a.radius, point), inside


@kernel
def _along_face_normal(a: Convex, b: Convex) -> tuple[Separation, bool]:
    """Returns the separation along the face of b that is toward a, and whether no other axis can be better.

    Its gap is a lower bound on the true one. Only triangles and boxes have such a shortcut.
    """
    if b.kind == TRIANGLE:
        return _along_triangle_normal(a, b)
    if b.kind == BOX:
        return _along_box_normal(a, b)
    apart = (b.middle - a.middle).unit()
    normal = select(dot(apart, apart) > 0, apart, Vec3(0.0, 0.0, 1.0))
    return Separation(normal, double(-FAR), a.middle), False


@kernel
def separate(a: Convex, b: Convex, limit: float) -> Separation:
    """Returns the separation of two surfaces. A gap above `limit` only says that the true one is too."""
    face, is_exact = _along_face_normal(a, b)
    if is_exact or face.gap > limit:
        return face
    simplex, radii = local(MinkowskiPoints), a.radius + b.radius
    cores = distance(a, b, face.normal, limit + radii, simplex)
    if cores.gap == 0:
        cores = penetration(a, b, cores, simplex)
    gap = cores.gap - radii
    return Separation(select(face.gap >= gap, face.normal, cores.normal), gap, cores.point)
