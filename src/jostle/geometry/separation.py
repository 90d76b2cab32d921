"""The gap between two convex shapes, or their overlap."""

from jostle.constants import FAR, SLOP
from jostle.geometry.baked import BOX
from jostle.geometry.convex import TRIANGLE, Convex, smaller_size
from jostle.geometry.epa import depth
from jostle.geometry.gjk import Difference, Separation, distance
from jostle.native import (
    UNIT_AXES,
    Vec3,
    cross,
    dot,
    double,
    kernel,
    local,
    maximum,
    minimum,
    reciprocal,
    select,
    sign,
)


def slop(a: Convex, b: Convex) -> float:
    """By how much a face's normal may be worse than the best axis, and still be taken for it."""
    return minimum(2 * SLOP * smaller_size(a, b), SLOP)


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
def over_face(a: Convex, b: Convex) -> tuple[Separation, bool]:
    """A lower bound on the gap, from the face of b that a is over, and whether it is the true separation.

    It is if a's lowest point is well within that face. Only triangles and boxes have such a shortcut.
    """
    if b.kind == TRIANGLE:
        return _over_triangle(a, b)
    if b.kind == BOX:
        return _over_box(a, b)
    apart = (b.middle - a.middle).unit()
    normal = select(dot(apart, apart) > 0, apart, Vec3(0.0, 0.0, 1.0))
    return Separation(normal, double(-FAR), a.middle), False


@kernel
def separate(a: Convex, b: Convex, limit: float, tolerance: float) -> Separation:
    """The separation of the surfaces. A gap above `limit` only says that the true one is above it too.

    The normal is that of the face which a is over, if its gap is within `tolerance` of the true one.
    """
    face, exact = over_face(a, b)
    if exact or face.gap > limit:
        return face
    simplex, radii = local(Difference), a.radius + b.radius
    cores = distance(a, b, face.normal, limit + radii, simplex)
    if cores.gap == 0:
        cores = depth(a, b, cores, simplex)
    gap = cores.gap - radii
    return Separation(select(face.gap >= gap - tolerance, face.normal, cores.normal), gap, cores.point)
