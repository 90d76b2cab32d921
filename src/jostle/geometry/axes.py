"""The separating axis test, for a small hull against another or against a triangle.

It tries eight axes at a time, where each step of GJK has to wait for the last. The axis is chosen in float32
and then worked out in float64. Where the answer is not certain, it says so, and GJK takes over.
"""

from collections.abc import Iterable
from typing import Annotated

from jostle.constants import FAR, MAX_SMALL_HULL, SIZE_RATIO
from jostle.geometry.baked import HULL, Corner, Geometry
from jostle.geometry.convex import Convex, Highest, Transform
from jostle.geometry.gjk import Separation
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Long,
    Mat3,
    Record,
    Vec3,
    cross,
    dot,
    eight_from,
    into_lanes,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    largest_lane,
    local,
    maximum,
    minimum,
    select,
    sign,
    single,
    splat,
    sqrt,
)

MAX_EDGES = 3 * MAX_SMALL_HULL
SHALLOW = 0.03  # of a hull's size
ROUNDING = 1e-6  # of a hull's size


class Cloud(Record):
    """The vertices of one shape, in the frame of a hull's `corners` and `planes`."""

    blocks: Annotated[Array[Lanes[Corner]], MAX_SMALL_HULL // LANES]
    count: int
    outside: Annotated[Array[Long], MAX_SMALL_HULL]  # for each, bits for the planes that it is well outside

    @kernel
    def fill(self, hull: Geometry, pose: Transform) -> None:
        self.count = hull.corner_count
        for block in range(len(hull.corners)):
            self.blocks[block].point = pose.apply(hull.corners[block].point)

    def point(self, index: int) -> Vec3:
        return lane(self.blocks[index >> 3], index & 7).point

    def set(self, *points: Vec3) -> None:
        self.count = len(points)
        for i, point in enumerate(points):
            lane(self.blocks[0], i).point = point


class Shortlist(Record):
    """The edges of a hull that come near the other shape."""

    edges: Annotated[Array[int], MAX_EDGES]
    count: int

    @kernel
    def fill(self, hull: Geometry, outside: Array[Long]) -> None:
        """All but those with both ends well outside one plane of that shape."""
        count = 0
        for index in range(len(hull.edges)):
            edge, self.edges[count] = hull.edges[index], index
            count += outside[edge.first] & outside[edge.second] == 0
        self.count = count


class Rival(Record):
    """An edge of b, in a's frame."""

    tail: Vec3
    direction: Vec3
    left: Vec3  # into the face on each side
    right: Vec3

    def set(self, tail: Vec3, direction: Vec3, left_normal: Vec3, right_normal: Vec3) -> None:
        self.tail, self.direction = tail, direction
        self.left, self.right = cross(left_normal, direction), cross(direction, right_normal)


class Rivals(Record):
    blocks: Annotated[Array[Lanes[Rival]], MAX_EDGES // LANES]
    count: int


def suits(a: Convex, b: Convex) -> bool:
    """Whether their sizes are alike enough."""
    return maximum(a.spread, b.spread) < SIZE_RATIO * minimum(a.spread, b.spread)


@kernel
def is_small_hull(shape: Convex) -> bool:
    return shape.kind == HULL and len(shape.geometry.edges) > 0


def _frame(hull: Convex) -> Transform:
    """From the common frame to that of a hull's `corners`."""
    axes = Mat3(*(axis * (1 / hull.scale) for axis in hull.axes.transposed()))
    return Transform(-axes.apply(hull.middle), axes)


def _between(source: Convex, target: Convex) -> Transform:
    """From the frame of one hull's `corners` to another's."""
    shrink = 1 / target.scale
    axes = Mat3(*(target.axes.project(axis) * (source.scale * shrink) for axis in source.axes))
    return single(Transform(target.axes.project(source.middle - target.middle) * shrink, axes))


@kernel
def _best_face(hull: Geometry, cloud: Cloud, reach: float) -> tuple[float, int]:
    """The face that the points are farthest outside, and by how much. Notes which are out of reach."""
    highest = Highest.start()
    for block in range(len(hull.planes)):
        normals, offsets, lowest = hull.planes[block].normal, hull.planes[block].offset, splat(FAR)
        level, earlier = offsets + reach, -1 if block else 0
        for i in range(cloud.count):
            height = dot(normals, cloud.point(i))
            lowest = minimum(height, lowest)
            cloud.outside[i] = (cloud.outside[i] & earlier) << LANES | lane_bits(height > level)
        highest = highest.offer(lowest - offsets, block)
    return largest_lane(highest.scores), highest.index(len(hull.normals))


@kernel
def _holds(hull: Geometry, point: Vec3) -> bool:
    outside = 0
    for block in range(len(hull.planes)):
        planes = hull.planes[block]
        outside |= lane_bits(dot(planes.normal, point, -ROUNDING * hull.spread) > planes.offset)
    return outside == 0


def _edge(hull: Geometry, index: int) -> tuple[Vec3, Vec3, Vec3]:
    """Its tail, and the normals on its left and right."""
    edge = hull.edges[index]
    return hull.corner(edge.first), hull.normal(edge.left), hull.normal(edge.right)


def _edge_gaps(edges: tuple[Vec3, Vec3, Vec3], rival: Rival) -> float:
    """gap × |gap| on the axis across each two edges, where both are outermost along that axis."""
    tail, left, right = edges
    on_left, on_right = dot(left, rival.direction), dot(right, rival.direction)
    axis = (left * abs(on_right)).plus(right, abs(on_left))
    gap = dot(axis, rival.tail - tail)
    outermost = (on_left * on_right < 0) & (minimum(dot(axis, rival.left), dot(axis, rival.right)) >= 0)
    return select(outermost, gap * abs(gap) / dot(axis, axis), -FAR)


@kernel
def _best_edges(hull: Geometry, own: Shortlist, rivals: Rivals) -> tuple[float, int, int]:
    """The largest gap, the hull's edge and the rival."""
    highest = Highest.start()
    for block in range((rivals.count + LANES - 1) >> 3):
        is_used = lane_numbers() < rivals.count - block * LANES
        for i in range(own.count):
            gaps = _edge_gaps(_edge(hull, own.edges[i]), rivals.blocks[block])
            highest = highest.offer(select(is_used, gaps, -FAR), own.edges[i] * 16 + block)
    score, index = largest_lane(highest.scores), highest.index(1 << 30)
    return sign(score) * sqrt(abs(score)), index >> 7, index & 127


@kernel
def _across_edges(a: Convex, edge: int, start_b: Vec3, end_b: Vec3) -> tuple[Separation, bool]:
    ends = a.geometry.edges[edge]
    start_a = a.vertex(ends.first)
    along_a, along_b, apart = a.vertex(ends.second) - start_a, end_b - start_b, start_b - start_a
    axis = cross(along_a, along_b)
    scale = 1 / dot(axis, axis)
    s, t = dot(cross(apart, along_b), axis) * scale, dot(cross(apart, along_a), axis) * scale
    normal = axis * (sqrt(scale) * sign(dot(axis, start_a - a.middle)))
    is_crossing = (minimum(s, t) >= 0) & (maximum(s, t) <= 1)
    return Separation(normal, dot(apart, normal), start_a.plus(along_a, s)), is_crossing


@kernel
def _off_face(hull: Convex, face: int, other: Convex) -> tuple[Separation, bool]:
    """From a hull's face to the other shape's nearest corner; certain if that corner is over the face."""
    geometry = hull.geometry
    normal = hull.axes.apply(geometry.normals[face])
    corner = other.support(-normal)
    gap = dot(corner - hull.vertex(geometry.face_vertices[geometry.face_starts[face]]), normal)
    found = Separation(normal, gap, corner.plus(normal, -gap))
    return found, _holds(geometry, single(_frame(hull).apply(found.point)))


def _reach(a: Convex, limit: float) -> float:
    """Edges farther apart than this are not tried, so a greater depth is not certain."""
    return maximum(limit, SHALLOW * a.spread)


@kernel
def _note_outside(
    hull: Geometry, corners: Mat3, up: Vec3, normal: Vec3, reach: float, outside: Array[Long]
) -> None:
    """For each vertex, bits for being out of reach beside each edge of a triangle, and above it."""
    sides = lane_numbers()
    outward = cross(corners[select(sides < 2, sides + 1, 0)] - corners[sides], normal).unit()
    normals = select(sides < 3, outward, up)
    level = corners.project(normals).largest() + reach
    for i in range(len(hull.vertices)):
        outside[i] = lane_bits(dot(normals, hull.corner(i)) > level)


@kernel
def hull_to_triangle(a: Convex, b: Convex, face: Separation, limit: float) -> tuple[Separation, bool]:
    """The separation, and whether it is certain. `face` is that along the triangle's normal."""
    hull, frame, cloud, own, rivals = a.geometry, _frame(a), local(Cloud), local(Shortlist), local(Rivals)
    corners = single(Mat3(frame.apply(b.corners.x), frame.apply(b.corners.y), frame.apply(b.corners.z)))
    cloud.set(corners.x, corners.y, corners.z)
    reach = _reach(a, limit)
    height, index = _best_face(hull, cloud, single(reach / a.scale))
    best = max(height * a.scale, face.gap)
    if best > limit:
        return Separation(face.normal, best, face.point), True

    up, normal = single(a.axes.project(-face.normal)), single(a.axes.project(b.axes.z))
    _note_outside(hull, corners, up, normal, single(reach / a.scale), cloud.outside)
    own.fill(hull, cloud.outside)
    rivals.count, sides = 3, lane_numbers()
    tail, head = corners[sides], corners[select(sides < 2, sides + 1, 0)]
    rivals.blocks[0].set(tail, head - tail, normal, -normal)
    width, edge, side = _best_edges(hull, own, rivals)
    if width * a.scale > limit:
        return Separation(face.normal, width * a.scale, face.point), True
    if width * a.scale > best + ROUNDING * a.spread:
        found, certain = _across_edges(a, edge, b.corners[side], b.corners[(side + 1) % 3])
    elif best > face.gap:
        found, certain = _off_face(a, index, b)
    else:
        return face, False
    # Any deeper, the triangle's back may be nearer.
    return found, certain and -found.gap < min(hull.thickness * a.scale, reach)


def _set_rivals(
    rivals: Rival, hull: Geometry, listed: Shortlist, first: int, cloud: Cloud, turn: Mat3
) -> None:
    """Eight of a hull's listed edges, in the frame of its cloud."""

    def in_lanes(vectors: Iterable[Vec3]) -> Vec3:
        return Vec3(*map(into_lanes, zip(*vectors, strict=True)))

    edges = [hull.edges[listed.edges[i]] for i in eight_from(first, listed.count)]
    tail = in_lanes(cloud.point(edge.first) for edge in edges)
    head = in_lanes(cloud.point(edge.second) for edge in edges)
    left = in_lanes(hull.normal(edge.left) for edge in edges)
    right = in_lanes(hull.normal(edge.right) for edge in edges)
    rivals.set(tail, head - tail, turn.apply(left), turn.apply(right))


@kernel
def hull_to_hull(a: Convex, b: Convex, guess: Separation, limit: float) -> tuple[Separation, bool]:
    """The separation, and whether it is certain."""
    of_a, of_b, into_a, cloud_a, cloud_b = a.geometry, b.geometry, _between(b, a), local(Cloud), local(Cloud)
    reach = _reach(a, limit)
    cloud_a.fill(of_a, _between(a, b))
    height_b, face_b = _best_face(of_b, cloud_a, single(reach / b.scale))
    if height_b * b.scale > limit:
        return Separation(guess.normal, height_b * b.scale, guess.point), True
    cloud_b.fill(of_b, into_a)
    height_a, face_a = _best_face(of_a, cloud_b, single(reach / a.scale))
    best = max(height_a * a.scale, height_b * b.scale)
    if best > limit:
        return Separation(guess.normal, best, guess.point), True

    own, other, rivals = local(Shortlist), local(Shortlist), local(Rivals)
    own.fill(of_a, cloud_a.outside)
    other.count = 0
    if own.count:
        other.fill(of_b, cloud_b.outside)
    rivals.count = other.count
    for first in range(0, other.count, LANES):
        _set_rivals(rivals.blocks[first >> 3], of_b, other, first, cloud_b, into_a.axes)
    width, index, rival = _best_edges(of_a, own, rivals)
    if width * a.scale > limit:
        return Separation(guess.normal, width * a.scale, guess.point), True
    if width * a.scale > best + ROUNDING * a.spread:
        edge = of_b.edges[other.edges[rival]]
        found, certain = _across_edges(a, index, b.vertex(edge.first), b.vertex(edge.second))
    elif height_a * a.scale >= best:
        found, certain = _off_face(a, face_a, b)
    else:
        found, certain = _off_face(b, face_b, a)
        found = Separation(-found.normal, found.gap, found.point.plus(found.normal, found.gap))
    return found, certain and -found.gap < reach
