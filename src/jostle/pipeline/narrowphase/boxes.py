"""Collides two boxes without a branch, by finding the axis of least overlap and clipping two faces.

The axis comes from the separating axis test on six face normals and nine cross products of edges (Gottschalk,
Lin and Manocha 1996).

The clipping is the method of `geometry.manifold.clipping`, specialized to an axis-aligned rectangle (Liang
and Barsky 1984). It is kept apart for speed, because boxes are the most common pair. The general clipper
loops over polygons of any size in memory, and needs a cross product and a division for each pair of edges.
Here both faces are parallelograms, so four reciprocals serve all the edges, and the twelve candidate points
and their reduction to four unroll into straight code.
"""

from jostle.constants import (
    BOX_EDGE_PARALLEL,
    BOX_FACE_PARALLEL,
    BOX_SLIVER,
    BOX_TIE_SLOPES,
    FACE_PREFERENCE,
    FAR,
    SHARED_NORMAL,
)
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, cross, dot
from jostle.native import (
    clamp,
    fma,
    integer,
    maximum,
    minimum,
    negate,
    reciprocal,
    select,
    sign,
    sqrt,
    value_barrier,
    where_needed,
)
from jostle.pipeline.narrowphase.patch import Patch, best_of, inverse_slope
from jostle.pipeline.narrowphase.posed_leaves import PosedLeaf, cropped_box


def _best_axis_last(axes: Mat3, half: Vec3, scores: Vec3) -> tuple[Mat3, Vec3, float]:
    """Cycles a box's axes and half extents so that the best-scoring axis is last. Also returns the score."""
    columns, sides, marks = list(axes), list(half), list(scores)
    turns = [(Mat3(*columns[i:], *columns[:i]), Vec3(*sides[i:], *sides[:i]), marks[i - 1]) for i in range(3)]
    return best_of(turns, lambda turn: turn[2])[0]


def _best_edge_axis(axes: Mat3, half: Vec3, center: Vec3, other_half: Vec3) -> tuple[Vec3, Vec3, Vec3, float]:
    """Tests the nine cross products of edges. Returns the best axis, its two edges' directions, and the gap.

    All is in the axes of the second box, from the first one's center.
    """
    candidates, spans = [], abs(axes)
    for i in range(3):
        edge, i1, i2 = axes[i], (i + 1) % 3, (i + 2) % 3
        for j in range(3):
            j1, j2 = (j + 1) % 3, (j + 2) % 3
            squared = edge[j1] * edge[j1] + edge[j2] * edge[j2]
            extent = half[i1] * spans[i2][j] + half[i2] * spans[i1][j]
            extent += other_half[j1] * spans[i][j2] + other_half[j2] * spans[i][j1]
            gap = abs(center[j2] * edge[j1] - center[j1] * edge[j2]) - extent
            candidates.append((select(squared > BOX_EDGE_PARALLEL, gap / sqrt(squared), -FAR), i, j))
    (gap, i, j), _ = best_of(candidates, lambda candidate: candidate[0])
    axis = cross(UNIT_AXES[j], axes[i]).unit()
    return axis * sign(dot(axis, center)), axes[i], UNIT_AXES[j], gap


def _edge_point(
    axes: Mat3, half: Vec3, center: Vec3, other_half: Vec3, normal: Vec3, edge: Vec3, other_edge: Vec3
) -> Vec3:
    """Returns the point where the first box's leading edge passes closest to the second one's."""
    corner = axes.apply(Vec3(*map(sign, axes.project(normal))) * half)
    between = center - Vec3(*map(sign, normal)) * other_half - corner
    cosine = dot(edge, other_edge)
    along = (dot(between, edge) - cosine * dot(between, other_edge)) * reciprocal(1 - cosine * cosine)
    extent, start = dot(abs(axes.project(edge)), half), dot(corner, edge)
    return corner.plus(edge, clamp(along, -extent - start, extent - start))


def _clip_to_rectangle(center: Vec3, u: Vec3, v: Vec3, half: Vec3) -> list[Vec3]:
    """Returns twelve candidates for the corners of the overlap of the incident and the reference face.

    The incident face is center ± u ± v, and the reference face is the rectangle ± half in the plane z = 0.
    Each incident edge gives the points where it enters and leaves, and each reference corner gives one more.
    A candidate's z is its gap, or FAR if it is no corner of the overlap.
    """
    corners = [center + u + v, center - u + v, center - u - v, center + u - v]
    inverses = [[inverse_slope(part, 2) for part in (side.x, side.y)] for side in (u, v)]
    points = []
    edges = zip(corners, (u, v) * 2, (-1, -1, 1, 1), inverses * 2, strict=True)
    for start, side, side_sign, inverse in edges:
        enter, leave = 0.0, 1.0
        for axis in range(2):
            middle, half_span = start[axis] * inverse[axis] * -side_sign, half[axis] * abs(inverse[axis])
            enter, leave = maximum(middle - half_span, enter), minimum(middle + half_span, leave)
        for t in (enter, leave):
            point = start.plus(side, t * (2 * side_sign))
            points.append(Vec3(point.x, point.y, select(enter <= leave, point.z, FAR)))
    # A reference corner lies under the incident face if it is center + s u + t v with |s| and |t| up to 1.
    scale = 1 / (u.x * v.y - u.y * v.x)
    for x, y in ((half.x, half.y), (-half.x, half.y), (-half.x, -half.y), (half.x, -half.y)):
        dx, dy = x - center.x, y - center.y
        s, t = (dx * v.y - dy * v.x) * scale, (u.x * dy - u.y * dx) * scale
        points.append(Vec3(x, y, select((abs(s) <= 1) & (abs(t) <= 1), center.z + s * u.z + t * v.z, FAR)))
    return points


def _keep_four(points: list[Vec3], limit: float, size: float) -> tuple[list[Vec3], int]:
    """Returns the deepest point, the farthest from it, and the farthest on each side of their line.

    It also returns how many of those are in use.
    """

    downhill = Vec3(*BOX_TIE_SLOPES, -1.0)
    first, found = best_of(points, lambda p: select(p.z < limit, dot(p, downhill), -FAR))
    # The others are taken relative to it. Those beyond the limit are put onto it, where they never win.
    others = [Vec3(*select(p.z < limit, (p.x - first.x, p.y - first.y), (0.0, 0.0)), p.z) for p in points]
    second, span = best_of(others, lambda p: fma(p.x, p.x, p.y * p.y))

    def area(p: Vec3) -> float:
        return fma(second.x, p.y, -(second.y * p.x))  # type: ignore[no-any-return]

    (left, left_area), (right, right_area) = best_of(others, area), best_of(others, lambda p: -area(p))
    long = span > (BOX_SLIVER * size) * (BOX_SLIVER * size)
    has_left, has_right = long & (left_area > BOX_SLIVER * span), long & (right_area > BOX_SLIVER * span)
    count = integer(found > -FAR) + integer(long) + integer(has_left) + integer(has_right)
    # Opposite corners come together, which keeps the solver's iteration balanced.
    rest = second, select(has_left, left, right), right
    return [first, *(Vec3(first.x + p.x, first.y + p.y, p.z) for p in rest)], count


def collide_boxes(small: PosedLeaf, large: PosedLeaf, limit: float) -> Patch:
    """Returns the contact patch of two boxes, of which `large` may be a plane.

    Gaps beyond `limit` give no point.
    """
    box, half = cropped_box(small, large, limit), small.half
    axes, center = Mat3(*map(large.axes.project, small.axes)), box.center
    tolerance = FACE_PREFERENCE * half.smallest()
    # Each box's best face, as its cycled axes, its cycled half extents, and the gap along that face.
    own = _best_axis_last(axes, half, abs(axes.project(center)) - half - abs(axes).project(box.half))
    other = _best_axis_last(UNIT_AXES, box.half, maximum(box.low, -box.high) - abs(axes).apply(half))

    # The reference face has the least overlap; the other box's most opposed face is clipped to it.
    flip = own[2] <= other[2] + tolerance
    (reference, extent, _), (incident, sides, _) = select(flip, (other, own), (own, other))
    toward = center * select(flip, -1.0, 1.0)
    up = reference.z * sign(dot(reference.z, toward))
    incident, sides, _ = _best_axis_last(incident, sides, abs(incident.project(up)))
    middle = toward.plus(incident.z, -sides.z * sign(dot(incident.z, up))).plus(up, -extent.z)
    reference = Mat3(reference.x, reference.y, up)
    middle, u, v = map(reference.project, (middle, incident.x * sides.x, incident.y * sides.y))
    candidates = _clip_to_rectangle(*value_barrier((middle, u, v, extent)))
    corners, count = _keep_four(candidates, limit, half.largest())
    origin, face_normal = select(flip, center, ZERO).plus(up, extent.z), select(flip, -up, up)

    # Where two edges cross, their axis is the normal. The clipped points stay if the crossing is among them.
    is_level = abs(dot(incident.z, up)) > BOX_FACE_PARALLEL
    edge_normal, edge, other_edge, edge_gap = where_needed(
        negate(is_level), lambda: _best_edge_axis(axes, half, center, box.half), (ZERO, ZERO, ZERO, -FAR)
    )
    face_gap = maximum(own[2], other[2])
    edges_cross = edge_gap > face_gap + tolerance
    cosine = select(edges_cross, dot(edge_normal, face_normal), 1.0)
    is_among_points = (
        (count > 0) & (cosine > SHARED_NORMAL) & (abs(corners[0].z * cosine - edge_gap) < 2 * tolerance)
    )
    is_single_point = edges_cross & negate(is_among_points)
    min_gap = select(edges_cross, edge_gap, -FAR)
    points = [
        (origin + reference.apply(Vec3(p.x, p.y, p.z / 2)), maximum(p.z * cosine, min_gap)) for p in corners
    ]
    separation = maximum(face_gap, edge_gap)

    def crossing() -> tuple[Vec3, float]:
        point = _edge_point(axes, half, center, box.half, edge_normal, edge, other_edge)
        return point.plus(edge_normal, edge_gap / 2), edge_gap

    points[0] = where_needed(edges_cross & (separation < limit), crossing, points[0])
    count = select(separation < limit, select(is_single_point, 1, count), 0)
    return Patch(select(edges_cross, edge_normal, face_normal), separation, points, count)
