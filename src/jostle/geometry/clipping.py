"""Where two convex shapes touch: the overlap of their faces, as seen along the contact normal."""

from jostle.constants import BROAD_CURVE, FACE_COSINE, FAR, PARALLEL_SINE, SLOP
from jostle.geometry.baked import ROUND
from jostle.geometry.convex import Convex
from jostle.geometry.faces import MAX_CORNERS, Face, Polygon, facing, outline
from jostle.geometry.gjk import Separation
from jostle.geometry.patch import Patch
from jostle.geometry.separation import slop
from jostle.native import Vec3, cross, dot, double, kernel, local, reciprocal, select, sqrt


@kernel
def _cut(source: Polygon, target: Polygon, origin: Vec3, inward: Vec3) -> None:
    """Keep the part of a polygon that is on one side of a plane."""
    count, tail = 0, source.corners[max(source.count - 1, 0)]
    before = dot(tail - origin, inward)
    for i in range(source.count):
        head = source.corners[i]
        height = dot(head - origin, inward)
        if (before < 0) != (height < 0) and count < MAX_CORNERS:
            target.corners[count] = tail.plus(head - tail, before / (before - height))
            count += 1
        if height >= 0 and count < MAX_CORNERS:
            target.corners[count] = head
            count += 1
        tail, before = head, height
    target.count = count


@kernel
def _top_edge(polygon: Polygon, direction: Vec3) -> tuple[Vec3, Vec3]:
    """The farthest corner along a direction, and the way to the neighbor that falls off less steeply."""
    top, best, count = 0, double(-FAR), polygon.count
    for i in range(count):
        if dot(polygon.corners[i], direction) > best:
            top, best = i, dot(polygon.corners[i], direction)
    corner = polygon.corners[top]
    ahead = polygon.corners[top + 1 if top + 1 < count else 0] - corner
    behind = polygon.corners[top - 1 if top else count - 1] - corner
    return corner, select(dot(ahead.unit(), direction) > dot(behind.unit(), direction), ahead, behind)


@kernel
def _along_edges(a: Convex, b: Convex, on_a: Polygon, on_b: Polygon, patch: Patch) -> None:
    """The two ends of the stretch that parallel edges share."""
    normal = patch.normal
    start_a, edge_a = _top_edge(on_a, normal)
    start_b, edge_b = _top_edge(on_b, -normal)
    skew, scale = cross(edge_a, edge_b), reciprocal(dot(edge_a, edge_a))
    if dot(skew, skew) * scale >= PARALLEL_SINE * PARALLEL_SINE * dot(edge_b, edge_b) or scale == 0:
        return
    first, span = dot(start_b - start_a, edge_a) * scale, dot(edge_b, edge_a) * scale  # b's edge, along a's
    low, high = max(min(first, first + span), 0.0), min(max(first, first + span), 1.0)
    for end in range(2 * (low <= high)):
        share = high if end else low
        point = start_a.plus(edge_a, share)
        gap = dot(start_b.plus(edge_b, (share - first) / span) - point, normal)
        patch.add(point.plus(normal, a.radius), gap - a.radius - b.radius)


@kernel
def overlap_faces(a: Convex, b: Convex, face_a: Face, face_b: Face, patch: Patch) -> None:
    """Add the corners of the overlap. The face that is more square to the normal cuts the other one."""
    normal, cutter, rest = patch.normal, local(Polygon), local(Polygon)
    a_cuts = dot(face_a.normal, normal) > -dot(face_b.normal, normal)
    outward, face = select(a_cuts, normal, -normal), select(a_cuts, face_a, face_b)
    cutting, cut = (a, b) if a_cuts else (b, a)
    outline(cut, select(a_cuts, face_b, face_a), -outward, cutting, cut.middle, rest)
    outline(cutting, face, outward, cut, rest.corners[0], cutter)
    if dot(face.normal, outward) < FACE_COSINE:
        _along_edges(a, b, cutter if a_cuts else rest, rest if a_cuts else cutter, patch)
        return
    _clip(a, b, a_cuts, face.normal, cutter, rest, patch)


@kernel
def _clip(a: Convex, b: Convex, a_cuts: bool, up: Vec3, cutter: Polygon, rest: Polygon, patch: Patch) -> None:
    """Add the corners of what lies over the cutter, a polygon whose normal is `up`."""
    normal, tail, spare = patch.normal, cutter.corners[cutter.count - 1], local(Polygon)
    outward = select(a_cuts, normal, -normal)
    for i in range(cutter.count):
        _cut(rest, spare, tail, cross(outward, cutter.corners[i] - tail))
        tail, rest, spare = cutter.corners[i], spare, rest
    upward = up * (1 / dot(up, outward))
    for i in range(rest.count):
        height = dot(rest.corners[i] - tail, upward)
        patch.add(rest.corners[i].plus(normal, a.radius - height * a_cuts), height - a.radius - b.radius)


def is_broad(curve: float, spread: float, radius: float) -> bool:
    """Whether a curve is so wide that a shape with a straight side needs more than one point on it."""
    return (spread > 0) & (curve > BROAD_CURVE * (spread + radius))


@kernel
def _on_facet(a: Convex, b: Convex, found: Separation, patch: Patch) -> bool:
    """Take b's curve for flat as far as it is so within the slop. False if that is not where it is touched.

    On a single point, a small body would rock faster than the steps can follow, and never rest.
    """
    normal, facet, rest = found.normal, local(Polygon), local(Polygon)
    face, width = facing(b, -normal), sqrt(2 * SLOP * b.curve)
    outline(b, face, -normal, a, a.middle, facet)
    center = found.point.plus(normal, found.gap + a.radius + b.radius)
    start, end = facet.corners[0], facet.corners[facet.count - 1]
    along = (end - start).unit()
    is_line = facet.count == 2 and abs(dot(along, normal)) * b.curve < width
    if not (is_line or b.kind == ROUND):
        return False
    if is_line:
        start, end = (
            start.plus(normal, dot(center - start, normal)),
            end.plus(normal, dot(center - end, normal)),
        )
    else:
        along = normal.tangents()[0]
        start, end = center.plus(along, -width), center.plus(along, width)
    aside = cross(along, normal) * width
    facet.set(start - aside, end - aside, end + aside, start + aside)
    outline(a, facing(a, normal), normal, b, center, rest)
    _clip(a, b, False, -normal, facet, rest, patch)
    return True


@kernel
def touch(a: Convex, b: Convex, found: Separation, limit: float, patch: Patch) -> None:
    """Start a patch with all the points of contact. Its normal is a face's, if that is as good an axis."""
    normal, tolerance = found.normal, slop(a, b)
    patch.begin(normal, limit)
    is_done = is_broad(b.curve, a.spread, a.radius) and _on_facet(a, b, found, patch)
    if not (is_done or a.is_ball or b.is_ball):
        face_a, face_b = facing(a, normal), facing(b, -normal)
        axis = select(dot(face_a.normal + face_b.normal, normal) > 0, face_a.normal, -face_b.normal)
        change = axis - normal
        is_near = dot(change, change) > 1e-20 and dot(axis, normal) > FACE_COSINE
        if is_near and -a.extent(axis) - b.extent(-axis) >= found.gap - tolerance:
            patch.normal = axis
        overlap_faces(a, b, face_a, face_b, patch)
    if patch.lowest() > found.gap + tolerance:
        patch.add(found.point.plus(patch.normal, a.radius), found.gap)
