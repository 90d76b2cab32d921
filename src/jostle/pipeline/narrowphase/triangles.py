"""The midphase for meshes: lists the triangles that one convex leaf may reach."""

from dataclasses import dataclass

from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, Node
from jostle.geometry.convex.gjk_lanes import nearest_point
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import HULL, Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, cross, dot, precise_cross
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Record,
    block_from,
    copy_record,
    double,
    into_lanes,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    lane_value,
    local,
    maximum,
    minimum,
    prefetch,
    select,
    sign,
    single,
    splat,
    trailing_zeros,
    where_needed,
)
from jostle.pipeline.narrowphase.advancement import RelativeMotion
from jostle.pipeline.narrowphase.frames import PosedPairs, place_leaf
from jostle.pipeline.narrowphase.leaves import (
    WINDOW,
    PosedLeaf,
    centered_hull,
    part_of,
    triangle_near,
    whole_leaf,
)
from jostle.pipeline.narrowphase.listing import Piece, fill_leaf_pair
from jostle.pipeline.narrowphase.records import ONE_POINT, TRIANGLE_PAIRS, LeafPair, Narrowphase, Scratch
from jostle.pipeline.narrowphase.results import used_lanes

LOOKAHEAD = 3  # nodes
SMALL_TURN = 0.02  # of its size; where turning moves a leaf less, the direction is not worth finding


def _leaf_of(work: Narrowphase, piece: Piece) -> PosedLeaf:
    """Exactly as the lanes will find it."""
    body = whole_leaf(work.collision.colliders[piece.row], work.dt)
    leaf = where_needed(piece.index >= 0, lambda: part_of(body, piece.placement), body)
    return where_needed(piece.kind == HULL, lambda: centered_hull(leaf, piece.geometry), leaf)


def _place_mover(work: Narrowphase, mover: Piece, mesh: Piece, shape: ConvexLanes) -> tuple[PosedPairs, Vec3]:
    """In every lane, in the mesh's axes. Also gives the mover's origin in the mesh's frame."""
    a, ground = _leaf_of(work, mover), _leaf_of(work, mesh)
    b = triangle_near(a, ground)
    place_leaf(shape, a, [mover.geometry] * LANES, ZERO, b.axes.transposed().times(a.axes))
    return PosedPairs(a, b, RelativeMotion.of(a, b)), double(b.axes).project(a.position - ground.position)


@dataclass(frozen=True)
class SweptLeaf:
    """How the mover goes through the step, in the mesh's axes."""

    travel: Vec3
    delta_rotation: Vec3
    angular_bound: float  # m; the most that turning adds in any direction
    curve: float  # m; the most by which a point leaves its tangent
    padding: float

    @staticmethod
    def of(posed: PosedPairs) -> "SweptLeaf":
        motion, axes = posed.motion, posed.b.axes
        angle = posed.a.delta_rotation.length() + posed.b.delta_rotation.length()
        curve = angle * motion.delta_rotation.length() * posed.a.bounding_radius / 2 + motion.arc_error
        padding = motion.margin + posed.a.radius
        return SweptLeaf(
            axes.project(motion.travel),
            axes.project(motion.delta_rotation),
            motion.angular_bound,
            curve,
            padding,
        )

    def extents(self, shape: ConvexLanes, axis: Vec3) -> tuple[float, float]:
        """How far the core reaches along a unit axis at the start; and all that it may touch in the step.

        Along tangents, n · (p + t ω × p) = (n + t n × ω) · p. The most of that is at t = 0 or at t = 1.
        """
        start, closing = dot(shape.support(axis), axis), dot(self.travel, axis)
        anywhere = start + self.angular_bound + maximum(closing, 0.0)

        def along_tangents() -> float:
            turned = axis + cross(axis, self.delta_rotation)
            return minimum(maximum(dot(shape.support(turned), turned, closing), start) + self.curve, anywhere)

        most = where_needed(
            splat(self.angular_bound) > SMALL_TURN * shape.bounding_radius, along_tangents, anywhere
        )
        return start, most + self.padding


def _region(shape: ConvexLanes, posed: PosedPairs, swept: SweptLeaf) -> Bounds:
    """A box around all that the mover may reach, from its origin. Six lanes find its six sides."""
    directions = UNIT_AXES[lane_numbers() >> 1] * (1.0 - 2 * (lane_numbers() & 1))
    ball = maximum(dot(swept.travel, directions), 0.0) + (
        posed.a.bounding_radius + posed.motion.arc_error + swept.padding
    )
    extents = minimum(swept.extents(shape, directions)[1], ball)
    high, low = (Vec3(*(lane_value(extents, 2 * axis + side) for axis in range(3))) for side in (0, 1))
    return Bounds(-low, high)


def _copy_links(node: Node, hits: int, flip: int, target: Array[int], place: int) -> int:
    for k in range(ARITY):
        target[place] = node.child(k).link ^ flip
        place += hits >> k & 1
    return place


@kernel
def _search(mesh: Geometry, region: Bounds, nodes: Array[int], found: Array[int]) -> bool:
    """List the triangles whose boxes overlap a region, if there is room.

    It goes breadth first, with no branch on the hits, so that many nodes can be on their way from memory.
    """
    nodes[0], waiting, done, count = 0, 1, 0, 0
    while done < waiting:
        if not nodes.reserve(waiting + ARITY + 1) & found.reserve(count + ARITY + 1):
            return False
        prefetch(mesh.tree.nodes[nodes[min(done + LOOKAHEAD, waiting - 1)]], NODE_LINES)
        node, done = mesh.tree.nodes[nodes[done]], done + 1
        hits, inner = node.touching(region), lane_bits(node.children.link > 0)
        if hits & inner:
            waiting = _copy_links(node, hits & inner, 0, nodes, waiting)
        if hits & ~inner:
            count = _copy_links(node, hits & ~inner, -1, found, count)
    for i in range(count):
        prefetch(mesh.triangles[found[i]])
    return found.resize(count)


def _cropped(corners: Mat3, window: float) -> Mat3:
    """A similar triangle that is the same within a window around the origin, and so precise in float32.

    Each edge moves inward until it is that near. If the triangle is farther off, its corners all meet.
    """
    a, b, c = corners
    area = cross(b - a, c - a)
    weights = Vec3(dot(cross(b, c), area), dot(cross(c, a), area), dot(cross(a, b), area)) * (
        1 / dot(area, area)
    )
    lengths = Vec3((c - b).length(), (a - c).length(), (b - a).length())
    least = maximum(weights.plus(lengths, -window / area.length()), ZERO)
    base, rest = corners.apply(least), maximum(1 - least.x - least.y - least.z, 0.0)
    return Mat3(base.plus(a, rest), base.plus(b, rest), base.plus(c, rest))


def _fetch_triangles(
    mesh: Geometry, found: Array[int], first: int, scale: float, origin: Vec3, window: float
) -> Mat3:
    each = [mesh.triangles[found[i]] for i in block_from(first, found.count)]

    def corner(name: str) -> Vec3:
        points = [mesh.vertices[getattr(triangle, name)] for triangle in each]
        return (-origin).plus(Vec3(*map(into_lanes, zip(*points, strict=True))), scale)

    exact = Mat3(*map(corner, "abc"))
    corners = single(exact)
    is_large = maximum(maximum(abs(corners.x), abs(corners.y)), abs(corners.z)).largest() > 2 * window
    return where_needed(is_large, lambda: single(_cropped(exact, window)), corners)


def _cull_triangles(shape: ConvexLanes, corners: Mat3, swept: SweptLeaf) -> tuple[int, Vec3]:
    """Bits for the triangles that neither of two axes parts from the mover, and the better axis of each."""
    inner = shape.toward((corners.x + corners.y + corners.z) * (1 / 3))
    p, q, r = (corner - inner for corner in corners)
    area = precise_cross(q - p, r - p)

    def gap_along(axis: Vec3) -> tuple[float, bool]:
        level, (start, most) = corners.project(axis).smallest(), swept.extents(shape, axis)
        return level - start, level <= most

    normal, toward = area.unit() * sign(dot(area, p)), nearest_point(Mat3(p, q, r)).direction
    (height, is_low), (gap, is_near) = gap_along(normal), gap_along(toward)
    is_near &= is_low & (dot(normal, normal) > 0)
    return lane_bits(is_near), select((gap > height) & (dot(toward, toward) > 0), toward, normal)


class NearTriangle(Record):
    corners: Mat3
    axis: Vec3


@kernel
def list_triangles(
    work: Narrowphase, scratch: Scratch, pair: int, mover: Piece, mesh: Piece, role: int, flags: int
) -> None:
    shape, kept, geometry, found = (
        local(ConvexLanes),
        local(Lanes[NearTriangle]),
        mesh.geometry,
        scratch.tests,
    )
    posed, origin = _place_mover(work, mover, mesh, shape)
    swept, scale = SweptLeaf.of(posed), double(posed.b.scale)
    region = _region(shape, posed, swept)
    unscaled = Bounds(origin + region.low, origin + region.high).scaled(1 / scale)
    is_found = _search(geometry, unscaled.rounded_out(), scratch.primaries, found)
    if not is_found & scratch.leaf_pairs.reserve(len(scratch.leaf_pairs) + len(found)):
        work.is_too_small = scratch.has_failed = True
        return
    window, model = WINDOW * maximum(-region.low, region.high).length(), local(LeafPair)
    fill_leaf_pair(model, pair, mover, mesh, role, flags | ONE_POINT * (posed.a.bounding_radius == 0))
    index, count = len(scratch.leaf_pairs), len(scratch.triangles)
    for first in range(0, len(found), LANES):
        kept.corners = _fetch_triangles(geometry, found, first, scale, origin, window)
        near, axes = _cull_triangles(shape, kept.corners, swept)
        near, kept.axis = near & used_lanes(found, first), posed.b.axes.apply(axes)
        while near:
            k, near = trailing_zeros(near), near & near - 1
            copy_record(scratch.leaf_pairs[index], model)
            scratch.leaf_pairs[index].triangle, scratch.contacts[index].normal = count, lane(kept, k).axis
            triangle, face = scratch.triangles[count], geometry.triangles[found[first + k]].face
            triangle.corners = lane(kept, k).corners
            triangle.part = select(mesh.index >= 0, mesh.placement.part, face)
            scratch.queues[TRIANGLE_PAIRS].items.push(index)
            index, count = index + 1, count + 1
    scratch.leaf_pairs.resize(index)
    scratch.triangles.resize(count)
    found.resize(0)
