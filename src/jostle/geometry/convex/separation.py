"""The gap between two convex shapes, or their overlap."""

from jostle.constants import FAR
from jostle.geometry.convex.epa import depth
from jostle.geometry.convex.gjk import Difference, Separation, distance
from jostle.geometry.convex.shape import Convex
from jostle.geometry.cooking.records import BOX, TRIANGLE
from jostle.math import UNIT_AXES, Vec3, cross, dot
from jostle.native import double, kernel, local, maximum, minimum, reciprocal, select, sign


def _over_triangle(a: Convex, b: Convex) -> tuple[Separation, bool]:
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
        inward = dot(cross(up, head - tail), point - tail)
        inside &= inward * abs(inward) >= dot(stem, stem) * dot(head - tail, head - tail)
    return Separation(normal, gap - a.radius, point), inside


def _over_box(a: Convex, b: Convex) -> tuple[Separation, bool]:
    middle = b.axes.project(a.middle - b.origin)
    beyond = abs(middle) - b.half
    axis = select(beyond.z >= beyond.largest(), 2, select(beyond.y > beyond.x, 1, 0))
    normal = b.axes[axis] * -sign(middle[axis])
    point = a.support(normal)
    gap = dot(b.origin - point, normal) - b.half[axis]
    room = (b.half - abs(b.axes.project(point - b.origin))).plus(UNIT_AXES[axis], FAR)
    inside = minimum(room.smallest(), b.half[axis]) >= maximum(-gap, 0.0)
    return Separation(normal, gap - a.radius, point), inside


@kernel
def _over_face(a: Convex, b: Convex) -> tuple[Separation, bool]:
    """The separation along the face of b that is toward a, and whether no other axis can be better.

    Its gap is a lower bound on the true one. Only triangles and boxes have such a shortcut.
    """
    if b.kind == TRIANGLE:
        return _over_triangle(a, b)
    if b.kind == BOX:
        return _over_box(a, b)
    apart = (b.middle - a.middle).unit()
    normal = select(dot(apart, apart) > 0, apart, Vec3(0.0, 0.0, 1.0))
    return Separation(normal, double(-FAR), a.middle), False


@kernel
def separate(a: Convex, b: Convex, limit: float) -> Separation:
    """The separation of the surfaces. A gap above `limit` only says that the true one is above it too."""
    face, is_exact = _over_face(a, b)
    if is_exact or face.gap > limit:
        return face
    simplex, radii = local(Difference), a.radius + b.radius
    cores = distance(a, b, face.normal, limit + radii, simplex)
    if cores.gap == 0:
        cores = depth(a, b, cores, simplex)
    gap = cores.gap - radii
    return Separation(select(face.gap >= gap, face.normal, cores.normal), gap, cores.point)
