"""The separation of a capsule from a triangle or another capsule, in closed form and in float64.

Both come down to the nearest points of two segments, as in Ericson's "Real-Time Collision Detection".
"""

from jostle.constants import CONVERGENCE
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.separation import separate
from jostle.geometry.convex.shape import Convex, inside_edge
from jostle.geometry.cooking.records import ROUND
from jostle.math import Vec3, cross, dot
from jostle.native import clamp, kernel, reciprocal, select, sign


def _core(capsule: Convex) -> tuple[Vec3, Vec3]:
    """Returns the upper end of a capsule's core, which wins ties, and the vector to the other."""
    half = capsule.axes.z * capsule.half.z
    return capsule.origin + half, half * -2


def _nearest_points(p: Vec3, u: Vec3, q: Vec3, v: Vec3) -> tuple[Vec3, Vec3]:
    """Returns the point of p + s u that is nearest to q + t v, for s and t in [0, 1], and the way there."""
    uu, uv, vv, ur, vr = dot(u, u), dot(u, v), dot(v, v), dot(u, p - q), dot(v, p - q)
    s = clamp((uv * vr - ur * vv) * reciprocal(uu * vv - uv * uv), 0.0, 1.0)
    t = clamp((uv * s + vr) * reciprocal(vv), 0.0, 1.0)
    point = p.plus(u, clamp((uv * t - ur) * reciprocal(uu), 0.0, 1.0))
    return point, q.plus(v, t) - point


def _nearest_on_edges(start: Vec3, along: Vec3, triangle: Convex) -> tuple[Vec3, Vec3]:
    """Does what `_nearest_points` does, for the nearest of a triangle's edges."""
    a, b, c = triangle.corners
    best = _nearest_points(start, along, a, b - a)
    for tail, head in (b, c), (c, a):
        other = _nearest_points(start, along, tail, head - tail)
        best = select(dot(other[1], other[1]) < dot(best[1], best[1]), other, best)
    return best


def _is_over(triangle: Convex, point: Vec3) -> bool:
    """Says whether a point projects into a triangle."""
    (a, b, c), up, is_inside = triangle.corners, triangle.axes.z, True
    for tail, head in (a, b), (b, c), (c, a):
        is_inside = (inside_edge(up, tail, head - tail, point) >= 0) & is_inside
    return is_inside


@kernel
def separate_capsule(a: Convex, b: Convex, limit: float) -> Separation:
    """This is `separate` for a capsule a, and a triangle or a capsule b. It leaves piercing to EPA."""
    start, along = _core(a)
    if b.kind == ROUND:
        other_start, other_along = _core(b)
        point, way = _nearest_points(start, along, other_start, other_along)
    else:
        first, last = dot(start - b.corners.x, b.axes.z), dot(start + along - b.corners.x, b.axes.z)
        if first * last > 0:
            end, height = select(abs(first) <= abs(last), (start, first), (start + along, last))
            if abs(height) - a.radius > limit or _is_over(b, end):
                return Separation(b.axes.z * -sign(height), abs(height) - a.radius, end)
        elif _is_over(b, start.plus(along, abs(first) * reciprocal(abs(first - last)))):
            return separate(a, b, limit)
        point, way = _nearest_on_edges(start, along, b)
    distance = way.length()
    if distance <= CONVERGENCE * a.size and b.kind == ROUND:
        across = cross(a.axes.z, b.axes.z)
        normal = across.unit() if across.length() > CONVERGENCE else a.axes.z.unit().tangents()[0]
        return Separation(normal, -a.radius - b.radius, point)
    if distance <= CONVERGENCE * a.size:
        return separate(a, b, limit)
    return Separation(way * (1 / distance), distance - a.radius - b.radius, point)
