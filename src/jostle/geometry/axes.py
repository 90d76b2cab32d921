"""The separating axis test, for a small hull against another or against a triangle.

It tries eight axes at a time, where each step of GJK has to wait for the last. The axis is chosen in float32
and then worked out in float64. Where the answer is not certain, it says so, and GJK takes over.
"""

from typing import Annotated

from jostle.constants import FAR, MAX_SMALL_HULL
from jostle.geometry.baked import HULL, Corner, Geometry
from jostle.geometry.convex import Convex, Highest, Pose
from jostle.geometry.gjk import Separation
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Mat3,
    Record,
    Vec3,
    cross,
    dot,
    eight_from,
    gather,
    into_lanes,
    kernel,
    lane,
    lane_bits,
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
SIZE_RATIO = 30  # beyond it, float32 is too coarse for the smaller shape
ROUNDING = 1e-6  # of a hull's size


class Cloud(Record):
    """The vertices of one shape, in the frame of a hull's `corners` and `planes`."""

    blocks: Annotated[Array[Lanes[Corner]], MAX_SMALL_HULL // LANES]
    count: int

    @kernel
    def fill(self, hull: Geometry, pose: Pose) -> None:
        self.count = len(hull.vertices)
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
    def fill(self, hull: Geometry, blocks: Array[Lanes[Corner]], normal: Vec3, level: float) -> None:
        """Those with an end where normal · x ≤ level."""
        near, count = 0, 0
        for block in range(len(hull.corners)):
            near |= lane_bits(dot(blocks[block].point, normal) <= level) << block * LANES
        for edge in range(len(hull.edges)):
            self.edges[count] = edge
            count += hull.edge_ends[edge] & near != 0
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
    edges: Annotated[Array[Rival], MAX_EDGES]
    count: int


def suits(a: Convex, b: Convex) -> bool:
    """Whether their sizes are alike enough."""
    return maximum(a.spread, b.spread) < SIZE_RATIO * minimum(a.spread, b.spread)


@kernel
def is_small_hull(shape: Convex) -> bool:
    return shape.kind == HULL and len(shape.geometry.edges) > 0


def _frame(hull: Convex) -> Pose:
    """From the common frame to that of a hull's `corners`."""
    axes = Mat3(*(axis * (1 / hull.scale) for axis in hull.axes.transposed()))
    return Pose(-axes.apply(hull.middle), axes)


def _between(source: Convex, target: Convex) -> Pose:
    """From the frame of one hull's `corners` to another's."""
    shrink = 1 / target.scale
    axes = Mat3(*(target.axes.project(axis) * (source.scale * shrink) for axis in source.axes))
    return single(Pose(target.axes.project(source.middle - target.middle) * shrink, axes))


@kernel
def _best_face(hull: Geometry, cloud: Cloud) -> tuple[float, int]:
    """The face that the points are farthest outside, and by how much."""
    highest = Highest.start()
    for block in range(len(hull.planes)):
        normals, lowest = hull.planes[block].normal, splat(FAR)
        for i in range(cloud.count):
            lowest = minimum(dot(normals, cloud.point(i)), lowest)
        highest = highest.offer(lowest - hull.planes[block].offset, block)
    return largest_lane(highest.scores), highest.index(len(hull.normals))


def _plane(hull: Geometry, face: int) -> tuple[Vec3, float]:
    plane = lane(hull.planes[face // LANES], face % LANES)
    return plane.normal, plane.offset


def _gather_edges(hull: Geometry, own: Shortlist, first: int) -> tuple[Vec3, Vec3, Vec3]:
    edges = gather(hull.edges, into_lanes(own.edges[i] for i in eight_from(first, own.count)))
    return edges.tail, edges.left, edges.right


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
    for first in range(0, own.count, LANES):
        edges = _gather_edges(hull, own, first)
        for rival in range(rivals.count):
            highest = highest.offer(_edge_gaps(edges, rivals.edges[rival]), rival * 16 + first // LANES)
    score, index = largest_lane(highest.scores), highest.index(1 << 30)
    edge = own.edges[max(min(index % (16 * LANES), own.count - 1), 0)]
    return sign(score) * sqrt(abs(score)), edge, index // (16 * LANES)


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
    geometry, foot = hull.geometry, local(Cloud)
    normal = hull.axes.apply(geometry.normals[face])
    corner = other.support(-normal)
    gap = dot(corner - hull.vertex(geometry.face_vertices[geometry.face_starts[face]]), normal)
    found = Separation(normal, gap, corner.plus(normal, -gap))
    foot.set(_frame(hull).apply(found.point))
    return found, _best_face(geometry, foot)[0] <= ROUNDING * geometry.spread


@kernel
def hull_to_triangle(a: Convex, b: Convex, face: Separation, limit: float) -> tuple[Separation, bool]:
    """The separation, and whether it is certain. `face` is that along the triangle's normal."""
    hull, frame, cloud, own, rivals = a.geometry, _frame(a), local(Cloud), local(Shortlist), local(Rivals)
    corners = single(Mat3(frame.apply(b.corners.x), frame.apply(b.corners.y), frame.apply(b.corners.z)))
    cloud.set(corners.x, corners.y, corners.z)
    height, index = _best_face(hull, cloud)
    best = max(height * a.scale, face.gap)
    if best > limit:
        return Separation(face.normal, best, face.point), True

    up, normal = single(a.axes.project(-face.normal)), single(a.axes.project(b.axes.z))
    own.fill(hull, hull.corners, up, dot(corners.x, up) + single(max(limit, -best) / a.scale))
    rivals.count = 3
    for i in range(3):
        rivals.edges[i].set(corners[i], corners[(i + 1) % 3] - corners[i], normal, -normal)
    width, edge, side = _best_edges(hull, own, rivals)
    if width * a.scale > limit:
        return Separation(face.normal, width * a.scale, face.point), True
    if width * a.scale > best + ROUNDING * a.spread:
        found, certain = _across_edges(a, edge, b.corners[side], b.corners[(side + 1) % 3])
    elif best > face.gap:
        found, certain = _off_face(a, index, b)
    else:
        return face, False
    return found, certain and -found.gap < hull.thickness * a.scale  # else the triangle's back may be nearer


@kernel
def hull_to_hull(a: Convex, b: Convex, guess: Separation, limit: float) -> tuple[Separation, bool]:
    """The separation, and whether it is certain."""
    of_a, of_b, into_a, cloud_a, cloud_b = a.geometry, b.geometry, _between(b, a), local(Cloud), local(Cloud)
    cloud_b.fill(of_b, into_a)
    cloud_a.fill(of_a, _between(a, b))
    (height_a, face_a), (height_b, face_b) = _best_face(of_a, cloud_b), _best_face(of_b, cloud_a)
    best = max(height_a * a.scale, height_b * b.scale)
    if best > limit:
        return Separation(guess.normal, best, guess.point), True

    # An edge that touches the other hull, or is deepest in it, has an end this near to each of its planes.
    reach, own, other, rivals = max(limit, -best), local(Shortlist), local(Shortlist), local(Rivals)
    (normal_a, offset_a), (normal_b, offset_b) = _plane(of_a, face_a), _plane(of_b, face_b)
    own.fill(of_a, cloud_a.blocks, normal_b, offset_b + single(reach / b.scale))
    other.fill(of_b, cloud_b.blocks, normal_a, offset_a + single(reach / a.scale))
    rivals.count, turn = other.count, into_a.axes
    for i in range(other.count):
        edge = of_b.edges[other.edges[i]]
        left, right = turn.apply(edge.left), turn.apply(edge.right)
        tail = cloud_b.point(edge.first)
        rivals.edges[i].set(tail, cloud_b.point(edge.second) - tail, left, right)
    width, index, rival = _best_edges(of_a, own, rivals)
    if width * a.scale > limit:
        return Separation(guess.normal, width * a.scale, guess.point), True
    if width * a.scale > best + ROUNDING * a.spread:
        edge = of_b.edges[other.edges[rival]]
        return _across_edges(a, index, b.vertex(edge.first), b.vertex(edge.second))
    if height_a * a.scale >= best:
        return _off_face(a, face_a, b)
    found, certain = _off_face(b, face_b, a)
    return Separation(-found.normal, found.gap, found.point.plus(found.normal, found.gap)), certain
