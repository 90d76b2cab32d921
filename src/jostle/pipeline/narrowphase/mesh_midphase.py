"""The midphase for meshes: lists the triangles that one convex leaf may reach within the step.

It searches the mesh's BVH with the leaf's swept box, and then culls the triangles in lanes by two separating
axes. The better of those is GJK's first guess for each triangle that is left.
"""

from dataclasses import dataclass

from jostle.constants import CROP_WINDOW, MAX_TRIANGLES, SMALL_TURN_SHARE
from jostle.geometry.bit_masks import low_bits, without_lowest_bit
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, leaf_item
from jostle.geometry.convex.gjk import weights_in_plane
from jostle.geometry.convex.gjk_lanes import nearest_point
from jostle.geometry.convex.shape import centroid
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import HULL, Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, cross, dot, precise_cross
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Record,
    bits_of,
    copy_record,
    double,
    each_of,
    gather,
    gather_block,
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
    push_lanes,
    select,
    sign,
    single,
    splat,
    trailing_zeros,
    where_needed,
)
from jostle.pipeline.narrowphase.measured_pairs import used_lanes
from jostle.pipeline.narrowphase.pair_frames import PosedPairs, place_leaf
from jostle.pipeline.narrowphase.pair_queues import LeafRef, fill_leaf_pair
from jostle.pipeline.narrowphase.posed_leaves import (
    PosedLeaf,
    centered_hull,
    part_of,
    triangle_near,
    whole_leaf,
)
from jostle.pipeline.narrowphase.records import ONE_POINT, TRIANGLE_PAIRS, LeafPair, Narrowphase, Scratch
from jostle.pipeline.narrowphase.time_of_impact import RelativeMotion

TRIANGLE_BITS = MAX_TRIANGLES.bit_length()


def _leaf_of(work: Narrowphase, piece: LeafRef) -> PosedLeaf:
    """Returns a posed leaf, with the same bits that `LeafPairs` will later find in lanes."""
    body = whole_leaf(work.collision.colliders[piece.row], work.dt)
    leaf = where_needed(piece.index >= 0, lambda: part_of(body, piece.placement), body)
    return where_needed(piece.kind == HULL, lambda: centered_hull(leaf, piece.geometry), leaf)


def _place_mover(
    work: Narrowphase, mover: LeafRef, mesh: LeafRef, shape: ConvexLanes
) -> tuple[PosedPairs, Vec3]:
    """Places the mover in every lane, in the mesh's axes. Also returns its origin in the mesh's frame."""
    a, ground = _leaf_of(work, mover), _leaf_of(work, mesh)
    b = triangle_near(a, ground)
    place_leaf(shape, a, lambda: [mover.geometry] * LANES, ZERO, b.axes.transposed().times(a.axes))
    return PosedPairs(a, b, RelativeMotion.of(a, b)), double(b.axes).project(a.position - ground.position)


@dataclass(frozen=True)
class SweptLeaf:
    """The mover's motion through the step, in the mesh's axes."""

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
        """Returns how far the core reaches along a unit axis now, and how far a contact may within the step.

        If each point p moves along its tangent, n · (p + t ω × p) = (n + t n × ω) · p. That is largest at t =
        0 or at t = 1.
        """
        start, closing = dot(shape.support(axis), axis), dot(self.travel, axis)
        anywhere = start + self.angular_bound + maximum(closing, 0.0)

        def along_tangents() -> float:
            turned = axis + cross(axis, self.delta_rotation)
            return minimum(maximum(dot(shape.support(turned), turned, closing), start) + self.curve, anywhere)

        most = where_needed(
            splat(self.angular_bound) > SMALL_TURN_SHARE * shape.bounding_radius, along_tangents, anywhere
        )
        return start, most + self.padding


def _region(shape: ConvexLanes, posed: PosedPairs, swept: SweptLeaf) -> Bounds:
    """Returns a box around all that the mover may reach, from its origin. Six lanes find its six sides."""
    lane_axis, is_negative = lane_numbers() >> 1, lane_numbers() & 1
    directions = UNIT_AXES[lane_axis] * (1.0 - 2 * is_negative)
    ball = maximum(dot(swept.travel, directions), 0.0) + (
        posed.a.bounding_radius + posed.motion.arc_error + swept.padding
    )
    extents = minimum(swept.extents(shape, directions)[1], ball)
    high, low = (Vec3(*(lane_value(extents, 2 * axis + side) for axis in range(3))) for side in (0, 1))
    return Bounds(-low, high)


@kernel
def _search(mesh: Geometry, region: Bounds, nodes: Array[int], found: Array[int]) -> bool:
    """Lists the triangles whose boxes overlap a region. Returns False if there is no room.

    It goes breadth first, so that all the nodes of a level are on their way from memory at once.
    """
    nodes.resize(0)
    nodes.push(0)
    found.resize(0)
    done, fits = 0, True
    while done < len(nodes) and fits:
        level = len(nodes)
        fits = nodes.reserve(level + (level - done + 1) * ARITY) & found.reserve(
            len(found) + (level - done + 1) * ARITY
        )
        for i in range(done, level if fits else 0):
            children = mesh.tree.nodes[nodes[i]].children
            hits = children.bounds.overlaps(region)
            push_lanes(nodes, hits & (children.link > 0), children.link)
            push_lanes(found, hits & (children.link < 0), leaf_item(children.link))
        for i in range(level, len(nodes)):
            prefetch(mesh.tree.nodes[nodes[i]], NODE_LINES)
        done = level
    nodes.resize(0)
    for i in range(len(found)):
        prefetch(mesh.triangles[found[i]])
    return fits


@kernel
def _sort_by_friction(mesh: Geometry, found: Array[int], scratch: Scratch) -> None:
    """Puts triangles of equal friction next to each other, since only those can share a manifold.

    A key is the leading bits of the friction, which tell any two float32 apart, and then the triangle.
    """
    keys = scratch.members
    for i in range(len(found)):
        keys[i] = bits_of(double(mesh.frictions[found[i]])) & ~low_bits(TRIANGLE_BITS) | found[i]
    sort_keys(keys, scratch.spare_members, 0, len(found), TRIANGLE_BITS, 63 - TRIANGLE_BITS)
    for i in range(len(found)):
        found[i] = keys[i] & low_bits(TRIANGLE_BITS)


def _cropped(corners: Mat3, window: float) -> Mat3:
    """Returns a smaller, similar triangle that is the same within a window around the origin.

    Its corners are then precise in float32. Each edge moves inward until it is that near. If the triangle is
    farther off, its corners all meet.
    """
    a, b, c = corners
    area = cross(b - a, c - a)
    weights = weights_in_plane(a, b, c)
    lengths = Vec3((c - b).length(), (a - c).length(), (b - a).length())
    least = maximum(weights.plus(lengths, -window / area.length()), ZERO)
    base, rest = corners.apply(least), maximum(1 - least.x - least.y - least.z, 0.0)
    return Mat3(base.plus(a, rest), base.plus(b, rest), base.plus(c, rest))


def _fetch_triangles(
    mesh: Geometry, found: Array[int], first: int, scale: float, origin: Vec3, window: float
) -> Mat3:
    """Returns the corners of a block of triangles from the mover's origin, cropping the very large ones."""
    each = each_of(gather(mesh.triangles, gather_block(found, first, found.count)))

    def corner(name: str) -> Vec3:
        points = [mesh.vertices[getattr(triangle, name)] for triangle in each]
        return (-origin).plus(Vec3(*map(into_lanes, zip(*points, strict=True))), scale)

    exact = Mat3(*map(corner, "abc"))
    corners = single(exact)
    is_large = maximum(maximum(abs(corners.x), abs(corners.y)), abs(corners.z)).largest() > 2 * window
    return where_needed(is_large, lambda: single(_cropped(exact, window)), corners)


def _cull_triangles(shape: ConvexLanes, corners: Mat3, swept: SweptLeaf) -> tuple[int, Vec3]:
    """Returns a mask of the triangles that neither of two axes separates from the mover, and the better axis.

    The axes are the triangle's normal, and the direction to the triangle from a point inside the mover.
    """
    inner = shape.interior_point(centroid(corners))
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
    """A triangle that may be near the mover, with a first guess at their normal."""

    corners: Mat3
    axis: Vec3


@kernel
def list_triangles(
    work: Narrowphase, scratch: Scratch, pair: int, mover: LeafRef, mesh: LeafRef, role: int, flags: int
) -> None:
    """Adds a leaf pair for each triangle of a mesh that the mover may reach."""
    shape = local(ConvexLanes)
    kept = local(Lanes[NearTriangle])
    geometry = mesh.geometry
    found = scratch.tests
    posed, origin = _place_mover(work, mover, mesh, shape)
    swept, scale = SweptLeaf.of(posed), double(posed.b.scale)
    region = _region(shape, posed, swept)
    unscaled = Bounds(origin + region.low, origin + region.high).scaled(1 / scale)
    is_found = _search(geometry, unscaled.rounded_out(), scratch.primaries, found)
    if not is_found & scratch.leaf_pairs.reserve(len(scratch.leaf_pairs) + len(found)):
        work.is_too_small = scratch.has_failed = True
        return
    if len(geometry.frictions):
        _sort_by_friction(geometry, found, scratch)
    window, template = CROP_WINDOW * maximum(-region.low, region.high).length(), local(LeafPair)
    fill_leaf_pair(template, pair, mover, mesh, role, flags | ONE_POINT * (posed.a.bounding_radius == 0))
    index, count = len(scratch.leaf_pairs), len(scratch.triangles)
    for first in range(0, len(found), LANES):
        kept.corners = _fetch_triangles(geometry, found, first, scale, origin, window)
        near, axes = _cull_triangles(shape, kept.corners, swept)
        near, kept.axis = near & used_lanes(found, first), posed.b.axes.apply(axes)
        while near:
            k, near = trailing_zeros(near), without_lowest_bit(near)
            copy_record(scratch.leaf_pairs[index], template)
            scratch.leaf_pairs[index].triangle, scratch.contacts[index].normal = count, lane(kept, k).axis
            triangle, face = scratch.triangles[count], geometry.triangles[found[first + k]].face
            triangle.corners = lane(kept, k).corners
            triangle.friction = geometry.friction_of(found[first + k])
            triangle.part = select(mesh.index >= 0, mesh.placement.part, face)
            scratch.queues[TRIANGLE_PAIRS].items.push(index)
            index, count = index + 1, count + 1
    scratch.leaf_pairs.resize(index)
    scratch.triangles.resize(count)
    found.resize(0)
