"""Clips two faces against each other, to find their overlap as seen along the contact normal.

The *reference* face is the one whose normal is closer to the contact normal, and the other is the *incident*
face. The overlap's corners are where the incident edges enter and leave the reference face (Cyrus and Beck
1978), and those reference corners that lie under the incident face. Unlike Sutherland-Hodgman clipping, this
builds no polygon from one plane to the next, so all lanes take the same steps. If neither face is close to
the normal, two edges meet instead.

For two boxes, `pipeline.narrowphase.boxes` has a faster special case of this method.
"""

from dataclasses import dataclass

from jostle.constants import EDGE_ON_COSINE, FACE_COSINE, FACE_TANGENT, FAR, PARALLEL_SINE
from jostle.geometry.manifold.faces import Face, Polygon, polygon_contains
from jostle.geometry.manifold.reduction import ContactPoint
from jostle.math import Vec3, cross, dot
from jostle.native import (
    Array,
    Lanes,
    any_lane,
    kernel,
    largest_lane,
    local,
    maximum,
    minimum,
    negate,
    reciprocal,
    select,
    splat,
)


@dataclass(frozen=True)
class ClipSettings:
    """What clipping needs to know of a contact, to give each point its gap and to keep or drop it."""

    normal: Vec3  # from a to b
    radius_a: float
    radius_b: float
    limit: float  # points with a larger gap are left out
    tolerance: float  # m by which a point may lie outside a face


def add_point(
    points: Array[Lanes[ContactPoint]], clip: ClipSettings, on_a: Vec3, gap: float, condition: bool
) -> None:
    """Adds a contact point, given as a point of a's core and the gap between the surfaces.

    Lanes that do not keep it get the gap FAR. If no lane keeps it, the row is dropped.
    """
    is_kept, row = condition & (gap <= clip.limit), points[points.count]
    row.offset, row.gap = on_a.plus(clip.normal, clip.radius_a + gap * 0.5), select(is_kept, gap, FAR)
    points.resize(points.count + any_lane(is_kept))


def _add_incident(
    points: Array[Lanes[ContactPoint]],
    clip: ClipSettings,
    is_a: bool,
    point: Vec3,
    height: float,
    condition: bool,
) -> None:
    """Adds a point of the incident face, at a height over the reference face. `is_a` says whose that is."""
    on_a = point.plus(clip.normal, select(is_a, -height, 0.0))
    add_point(points, clip, on_a, height - clip.radius_a - clip.radius_b, condition)


@kernel
def _select_polygon(first: Polygon, second: Polygon, takes_first: bool, count: int, chosen: Polygon) -> None:
    """Copies one of two polygons into `chosen`, lane by lane."""
    chosen.count = largest_lane(count)
    for i in range(chosen.count):
        one, other = first.corners[min(i, first.count - 1)], second.corners[min(i, second.count - 1)]
        chosen.corners[i] = select(takes_first, one, other)


@kernel
def _clip_edge(
    reference: Polygon, up: Vec3, tail: Vec3, head: Vec3, face_padding: float
) -> tuple[float, float]:
    """Returns the fractions of an edge at which it enters and leaves the padded reference face.

    If it misses the face, it leaves before it enters.
    """
    enter, leave, start = splat(0.0), splat(1.0), reference.corners[reference.count - 1]
    for j in range(reference.count):
        inward = cross(up, reference.corners[j] - start)
        slack = face_padding * (abs(inward.x) + abs(inward.y) + abs(inward.z))
        before, after = dot(tail - start, inward, slack), dot(head - start, inward, slack)
        share, start = before / (before - after), reference.corners[j]
        enter = maximum(select(before < 0, select(after < 0, 2.0, share), 0.0), enter)
        leave = minimum(select(after < 0, share, 1.0), leave)
    return enter, leave


@kernel
def _support_edge(polygon: Polygon, direction: Vec3) -> tuple[Vec3, Vec3]:
    """Returns a polygon's farthest corner along a direction, and the edge from there that falls off least."""
    corners, count = polygon.corners, polygon.count
    top, tail = corners[0], corners[count - 1]
    for i in range(1, count):
        top = select(dot(corners[i] - top, direction) > 0, corners[i], top)
    ahead = behind = top * 0.0
    for i in range(count):
        edge = corners[i] - tail
        is_edge = dot(edge, edge) > 0
        ahead = select(is_edge & (dot(tail - top, tail - top) == 0), edge, ahead)
        tail = corners[i]
        behind = select(is_edge & (dot(tail - top, tail - top) == 0), -edge, behind)
    return top, select(dot(ahead.unit(), direction) > dot(behind.unit(), direction), ahead, behind)


def _add_parallel_edges(
    points: Array[Lanes[ContactPoint]],
    clip: ClipSettings,
    a: tuple[Vec3, Vec3],
    b: tuple[Vec3, Vec3],
    condition: bool,
) -> None:
    """Adds the two ends of the stretch along which two edges run side by side, if they do."""
    (start_a, edge_a), (start_b, edge_b), normal = a, b, clip.normal
    skew, scale = cross(edge_a, edge_b), reciprocal(dot(edge_a, edge_a))
    is_parallel = dot(skew, skew) * scale < PARALLEL_SINE * PARALLEL_SINE * dot(edge_b, edge_b)
    first, span = dot(start_b - start_a, edge_a) * scale, dot(edge_b, edge_a) * scale  # b's edge, along a's
    low, high = maximum(minimum(first, first + span), 0.0), minimum(maximum(first, first + span), 1.0)

    def across(share: float) -> Vec3:
        return start_b.plus(edge_b, (share - first) / span) - start_a.plus(edge_a, share)

    # A normal that was taken over from another piece need not lead from one edge to the other.
    apart = across((low + high) * 0.5)
    leeway = PARALLEL_SINE * edge_a.length() * (high - low) + FACE_TANGENT * abs(dot(apart, normal))
    condition &= is_parallel & (scale > 0) & (low <= high) & (cross(apart, normal).length() <= leeway)
    for share in low, high:
        gap = dot(across(share), normal) - clip.radius_a - clip.radius_b
        add_point(points, clip, start_a.plus(edge_a, share), gap, condition)


@kernel
def clip_faces(
    clip: ClipSettings,
    face_a: Face,
    face_b: Face,
    a: Polygon,
    b: Polygon,
    face_padding: float,
    points: Array[Lanes[ContactPoint]],
) -> None:
    """Adds the corners of two faces' overlap.

    With a padding, b's face is the reference, and is so much wider.
    """
    reference, incident, normal = local(Polygon), local(Polygon), clip.normal
    is_a = (dot(face_a.normal + face_b.normal, normal) > 0) & (face_padding == 0)
    face, other = select(is_a, (face_a, face_b), (face_b, face_a))
    up = select(is_a, normal, -normal)
    is_flat = dot(face.normal, up) >= FACE_COSINE
    _select_polygon(a, b, is_a, select(is_flat, face.count, 1), reference)
    _select_polygon(b, a, is_a, select(is_flat, other.count, 1), incident)

    # Clip each incident edge. `stretch` turns a height over the face into one along the contact normal.
    tail, stretch = incident.corners[incident.count - 1], 1 / dot(face.normal, up)
    for i in range(incident.count if any_lane(is_flat) else 0):
        edge = incident.corners[i] - tail
        enter, leave = _clip_edge(reference, up, tail, incident.corners[i], face_padding + clip.tolerance)
        is_inside = is_flat & (enter <= leave) & (i < other.count)
        point = tail.plus(edge, enter)
        _add_incident(points, clip, is_a, point, face.height(point) * stretch, is_inside)
        point = tail.plus(edge, leave)
        _add_incident(points, clip, is_a, point, face.height(point) * stretch, is_inside & (leave < 1))
        tail = incident.corners[i]

    # Add the reference corners that lie under the incident face.
    has_area, stretch = is_flat & (dot(other.normal, up) < -EDGE_ON_COSINE), -1 / dot(other.normal, up)
    for i in range(reference.count if any_lane(has_area) else 0):
        corner = reference.corners[i]
        height = other.height(corner) * stretch
        is_under = has_area & (i < face.count) & polygon_contains(incident, -up, corner, clip.tolerance)
        _add_incident(points, clip, is_a, corner.plus(up, height), height, is_under)

    has_edges = negate(is_flat) & (min(face_a.count, face_b.count) > 1)
    if any_lane(has_edges):
        _add_parallel_edges(points, clip, _support_edge(a, normal), _support_edge(b, -normal), has_edges)
