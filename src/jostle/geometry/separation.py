"""The gap between two convex shapes, or their overlap."""

from jostle.constants import FAR, SLOP
from jostle.geometry.axes import hull_to_hull, hull_to_triangle, is_small_hull, suits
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

# Where a shape's lowest point is on a face.
BESIDE, OVER = 0, 1
EXACT = 2  # so far within it that no other axis can be better


def slop_at(size: float) -> float:
    """By how much a face's normal may be worse than the best axis, and still be taken for it."""
    return minimum(2 * SLOP * size, SLOP)


def slop(a: Convex, b: Convex) -> float:
    return slop_at(smaller_size(a, b))


def _over_triangle(a: Convex, b: Convex) -> tuple[Separation, int]:
    corners, up = b.corners, b.axes.z
    height = dot(a.middle - corners.x, up)
    normal = up * -sign(height)
    point = a.support(normal)
    gap = dot(corners.x - point, normal)
    # From the deepest point to the middle, a passes through the plane. That must be in the triangle too.
    sunk = maximum(-gap, 0.0)
    stem = (a.middle - point) * (sunk * reciprocal(sunk + abs(height)))
    over = inside = True
    for tail, head in ((corners.x, corners.y), (corners.y, corners.z), (corners.z, corners.x)):
        inward = dot(cross(up, head - tail), point - tail)
        over &= inward >= -1e-12 * dot(head - tail, head - tail)
        inside &= inward * abs(inward) >= dot(stem, stem) * dot(head - tail, head - tail)
    return Separation(normal, gap - a.radius, point), select(inside, EXACT, select(over, OVER, BESIDE))


def _over_box(a: Convex, b: Convex) -> tuple[Separation, int]:
    middle = b.axes.project(a.middle - b.origin)
    beyond = abs(middle) - b.half
    axis = select(beyond.z >= beyond.largest(), 2, select(beyond.y > beyond.x, 1, 0))
    normal = b.axes[axis] * -sign(middle[axis])
    point = a.support(normal)
    gap = dot(b.origin - point, normal) - b.half[axis]
    room = (b.half - abs(b.axes.project(point - b.origin))).plus(UNIT_AXES[axis], FAR)
    inside = minimum(room.smallest(), b.half[axis]) >= maximum(-gap, 0.0)
    over = room.smallest() >= 0
    return Separation(normal, gap - a.radius, point), select(inside, EXACT, select(over, OVER, BESIDE))


@kernel
def over_face(a: Convex, b: Convex) -> tuple[Separation, int]:
    """The separation along the face of b that is toward a, and where a's lowest point is on that face.

    Its gap is a lower bound on the true one. Only triangles and boxes have such a shortcut.
    """
    if b.kind == TRIANGLE:
        return _over_triangle(a, b)
    if b.kind == BOX:
        return _over_box(a, b)
    apart = (b.middle - a.middle).unit()
    normal = select(dot(apart, apart) > 0, apart, Vec3(0.0, 0.0, 1.0))
    return Separation(normal, double(-FAR), a.middle), BESIDE


@kernel
def refine(a: Convex, b: Convex, face: Separation, limit: float, tolerance: float) -> Separation:
    """`separate`, for when `over_face` was not exact."""
    cores, certain, radii = face, False, a.radius + b.radius
    if is_small_hull(a) and suits(a, b):
        if b.kind == TRIANGLE:
            cores, certain = hull_to_triangle(a, b, face, limit)
        elif is_small_hull(b):
            cores, certain = hull_to_hull(a, b, face, limit)
    if not certain:
        simplex = local(Difference)
        cores = distance(a, b, face.normal, limit + radii, simplex)
        if cores.gap == 0:
            cores = depth(a, b, cores, simplex)
    gap = cores.gap - radii
    return Separation(select(face.gap >= gap - tolerance, face.normal, cores.normal), gap, cores.point)


@kernel
def separate(a: Convex, b: Convex, limit: float, tolerance: float) -> Separation:
    """The separation of the surfaces. A gap above `limit` only says that the true one is above it too.

    The normal is that of the face which a is over, if its gap is within `tolerance` of the true one.
    """
    face, where = over_face(a, b)
    return face if where == EXACT or face.gap > limit else refine(a, b, face, limit, tolerance)
