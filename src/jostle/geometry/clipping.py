"""Where two convex shapes touch: the overlap of their faces, as seen along the contact normal."""

from jostle.constants import BROAD_CURVE, FACE_COSINE, PARALLEL_SINE, SLOP
from jostle.geometry.baked import ROUND
from jostle.geometry.convex import Convex
from jostle.geometry.faces import MAX_CORNERS, Face, Polygon, facing, outline
from jostle.geometry.gjk import Separation
from jostle.geometry.patch import FinePatch
from jostle.geometry.separation import slop
from jostle.native import Array, Vec3, cross, dot, kernel, local, maximum, minimum, reciprocal, select, sqrt

FACE_TANGENT = (1 / FACE_COSINE**2 - 1) ** 0.5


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
def top_edge(corners: Array[Vec3], count: int, direction: Vec3) -> tuple[Vec3, Vec3]:
    """A polygon's farthest corner along a direction, and the way to the neighbor that falls off less steeply.

    In lanes, a polygon with fewer corners repeats its last.
    """
    top = tail = corners[count - 1]
    for i in range(count - 1):
        top = select(dot(corners[i], direction) > dot(top, direction), corners[i], top)
    ahead = behind = top * 0.0
    for i in range(count):
        edge = corners[i] - tail
        is_edge = dot(edge, edge) > 0
        ahead = select(is_edge & (dot(tail - top, tail - top) == 0), edge, ahead)
        tail = corners[i]
        behind = select(is_edge & (dot(tail - top, tail - top) == 0), -edge, behind)
    return top, select(dot(ahead.unit(), direction) > dot(behind.unit(), direction), ahead, behind)


def shared_stretch(
    a: tuple[Vec3, Vec3], b: tuple[Vec3, Vec3], normal: Vec3
) -> tuple[bool, tuple[Vec3, float], tuple[Vec3, float]]:
    """Whether two edges run side by side, and where on the first that begins and ends, with the gaps."""
    (start_a, edge_a), (start_b, edge_b) = a, b
    skew, scale = cross(edge_a, edge_b), reciprocal(dot(edge_a, edge_a))
    is_parallel = dot(skew, skew) * scale < PARALLEL_SINE * PARALLEL_SINE * dot(edge_b, edge_b)
    first, span = dot(start_b - start_a, edge_a) * scale, dot(edge_b, edge_a) * scale  # b's edge, along a's
    low, high = maximum(minimum(first, first + span), 0.0), minimum(maximum(first, first + span), 1.0)

    def across(share: float) -> Vec3:
        return start_b.plus(edge_b, (share - first) / span) - start_a.plus(edge_a, share)

    def end(share: float) -> tuple[Vec3, float]:
        return start_a.plus(edge_a, share), dot(across(share), normal)

    # A normal that was taken over from another piece need not lead from one edge to the other.
    apart = across((low + high) * 0.5)
    leeway = PARALLEL_SINE * edge_a.length() + FACE_TANGENT * abs(dot(apart, normal))
    is_above = cross(apart, normal).length() <= leeway
    return is_parallel & (scale > 0) & (low <= high) & is_above, end(low), end(high)


@kernel
def _along_edges(a: Convex, b: Convex, on_a: Polygon, on_b: Polygon, patch: FinePatch) -> None:
    normal = patch.normal
    edges = top_edge(on_a.corners, on_a.count, normal), top_edge(on_b.corners, on_b.count, -normal)
    is_shared, low, high = shared_stretch(edges[0], edges[1], normal)
    for end in range(2 * is_shared):
        point, gap = high if end else low
        patch.add(point.plus(normal, a.radius), gap - a.radius - b.radius)


@kernel
def overlap_faces(a: Convex, b: Convex, face_a: Face, face_b: Face, patch: FinePatch) -> None:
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
def _clip(
    a: Convex, b: Convex, a_cuts: bool, up: Vec3, cutter: Polygon, rest: Polygon, patch: FinePatch
) -> None:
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
def _on_facet(a: Convex, b: Convex, found: Separation, patch: FinePatch) -> bool:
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
        start = start.plus(normal, dot(center - start, normal))
        end = end.plus(normal, dot(center - end, normal))
    else:
        along = normal.tangents()[0]
        start, end = center.plus(along, -width), center.plus(along, width)
    aside = cross(along, normal) * width
    facet.set(start - aside, end - aside, end + aside, start + aside)
    outline(a, facing(a, normal), normal, b, center, rest)
    _clip(a, b, False, -normal, facet, rest, patch)
    return True


def would_push(axis: Vec3, found: Separation, travel: Vec3) -> bool:
    """Whether another axis would make a hit of a near miss."""
    return (found.gap > SLOP) & (dot(travel, found.normal) < found.gap) & (dot(travel, axis) > found.gap)


@kernel
def touch(a: Convex, b: Convex, found: Separation, travel: Vec3, limit: float, patch: FinePatch) -> None:
    """Start a patch with all the points of contact. Its normal is a face's, if that is as good an axis.

    `travel` is that of a's nearest point, in what is left of the step.
    """
    normal, tolerance = found.normal, slop(a, b)
    patch.begin(normal, limit)
    is_done = is_broad(b.curve, a.spread, a.radius) and _on_facet(a, b, found, patch)
    if not (is_done or a.is_ball or b.is_ball):
        face_a, face_b = facing(a, normal), facing(b, -normal)
        axis = select(dot(face_a.normal + face_b.normal, normal) > 0, face_a.normal, -face_b.normal)
        change = axis - normal
        is_near = dot(change, change) > 1e-20 and dot(axis, normal) > FACE_COSINE
        is_near = is_near and not would_push(axis, found, travel)
        if is_near and -a.extent(axis) - b.extent(-axis) >= found.gap - tolerance:
            patch.normal = axis
        overlap_faces(a, b, face_a, face_b, patch)
    if patch.lowest() > found.gap + tolerance:
        patch.add(found.point.plus(patch.normal, a.radius), found.gap)
