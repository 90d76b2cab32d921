"""The midphase for meshes: lists the triangles that one convex leaf may reach within the step.

Such pairs wait until they fill a block, whose meshes `mesh_search` then searches together. The triangles that
it finds are culled in lanes by two separating axes. The better of those is GJK's first guess for each
triangle that is left.
"""

from jostle.constants import BOUNDS_ROUNDING, CROP_WINDOW, MAX_TRIANGLES, SMALL_TURN_SHARE
from jostle.geometry.bit_masks import low_bits, without_lowest_bit
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.bvh.region import Region
from jostle.geometry.convex.gjk import weights_in_plane
from jostle.geometry.convex.gjk_lanes import nearest_point
from jostle.geometry.convex.shape import centroid
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, cross, dot, precise_cross
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Record,
    bits_of,
    block_from,
    copy_record,
    double,
    each_of,
    gather,
    gather_block,
    into_lanes,
    kernel,
    lane,
    lane_bits,
    lane_value,
    local,
    maximum,
    minimum,
    select,
    sign,
    single,
    splat,
    trailing_zeros,
    used_lanes,
    where_needed,
)
from jostle.pipeline.narrowphase.mesh_search import MeshSearch
from jostle.pipeline.narrowphase.pair_frames import place_leaf
from jostle.pipeline.narrowphase.pair_queues import LeafRef, end_group, fill_leaf_pair
from jostle.pipeline.narrowphase.posed_leaves import (
    LeafPairs,
    PosedLeaf,
    offset_between,
    triangle_near,
)
from jostle.pipeline.narrowphase.records import (
    B_IS_PART,
    ENDS_GROUP,
    ONE_POINT,
    TRIANGLE_PAIRS,
    LeafPair,
    Narrowphase,
    Scratch,
)
from jostle.pipeline.narrowphase.time_of_impact import RelativeMotion

TRIANGLE_BITS = MAX_TRIANGLES.bit_length()


class SweptLeaf(Record):
    """A mover and its motion through the step, in the axes of its mesh."""

    kind: int  # This and the next four are as in its `PosedLeaf`.
    half: Vec3
    radius: float
    bounding_radius: float
    scale: float
    axes: Mat3
    travel: Vec3
    delta_rotation: Vec3
    angular_bound: float  # m; the most that turning adds in any direction
    curve: float  # m; the most by which a point leaves its tangent
    padding: float
    window: float  # m from its origin, beyond which a triangle may be cropped
    mesh_axes: Mat3
    mesh_scale: float

    def set_up(self, a: PosedLeaf, mesh: PosedLeaf, motion: RelativeMotion) -> None:
        """Fills in all but the window."""
        self.kind, self.half, self.radius, self.scale = a.kind, a.half, a.radius, a.scale
        self.bounding_radius, self.axes = a.bounding_radius, mesh.axes.transposed().times(a.axes)
        self.travel, self.delta_rotation = map(mesh.axes.project, (motion.travel, motion.delta_rotation))
        angle = a.delta_rotation.length() + mesh.delta_rotation.length()
        self.curve = angle * motion.delta_rotation.length() * a.bounding_radius / 2 + motion.arc_error
        self.angular_bound, self.padding = motion.angular_bound, motion.margin + a.radius
        self.mesh_axes, self.mesh_scale = mesh.axes, mesh.scale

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


@kernel
def _reached_box(shape: ConvexLanes, swept: SweptLeaf, axes: Mat3) -> Bounds:
    """Returns the box in some axes around all that each lane's mover may reach, from its origin."""
    low = high = splat(ZERO)
    for i in range(3):
        low = low.plus(UNIT_AXES[i], -swept.extents(shape, -axes[i])[1])
        high = high.plus(UNIT_AXES[i], swept.extents(shape, axes[i])[1])
    return Bounds(low, high)


def _place_movers(
    work: Narrowphase, scratch: Scratch, shape: ConvexLanes, swept: SweptLeaf, region: Region
) -> Vec3:
    """Fills in a lane for the mover of each waiting pair. Returns their origins in their meshes' frames."""
    first = scratch.mesh_pairs.first
    pairs = LeafPairs(work, scratch, block_from(first, first + scratch.mesh_pairs.count))
    a, mesh = pairs.leaves()
    motion, origin = RelativeMotion.of(a, triangle_near(a, mesh)), -offset_between(a, mesh)
    swept.set_up(a, mesh, motion)
    place_leaf(shape, swept, lambda: each_of(pairs.geometries("a")), ZERO, swept.axes)

    radius, unit = a.bounding_radius + motion.arc_error + swept.padding, 1 / double(mesh.scale)
    ball = Bounds.around(ZERO, ZERO.padded(radius)).swept(swept.travel)
    box = _reached_box(shape, swept, splat(UNIT_AXES)).within(ball)
    swept.window = CROP_WINDOW * maximum(-box.low, box.high).length()
    region.bounds = box.shifted(origin).scaled(unit).rounded_out()

    middle = swept.travel * 0.5
    radius += middle.length()
    rounding = 8 * BOUNDS_ROUNDING * (single(origin).length() + radius)
    region.center, region.radius = single((origin + middle) * unit), (radius + rounding) * unit
    oriented = _reached_box(shape, swept, swept.axes).shifted(-swept.axes.project(middle))
    region.axes, region.oriented = swept.axes, single(oriented.padded(rounding).scaled(unit))
    return origin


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
def _list_triangles(
    scratch: Scratch, template: LeafPair, mover: SweptLeaf, origin: Vec3, found: Array[int]
) -> None:
    """Adds a leaf pair for each of the triangles found that the mover may reach."""
    shape, kept, geometry = local(ConvexLanes), local(Lanes[NearTriangle]), template.geometry_b
    if len(geometry.frictions):
        _sort_by_friction(geometry, found, scratch)
    _place_in_all_lanes(shape, mover, template.geometry_a)
    template.flags |= ONE_POINT * (mover.bounding_radius == 0)
    index, count = len(scratch.leaf_pairs), len(scratch.triangles)
    for first in range(0, len(found), LANES):
        kept.corners = _fetch_triangles(
            geometry, found, first, double(mover.mesh_scale), origin, mover.window
        )
        near, axes = _cull_triangles(shape, kept.corners, mover)
        near, kept.axis = near & used_lanes(first, found.count), mover.mesh_axes.apply(axes)
        while near:
            k, near = trailing_zeros(near), without_lowest_bit(near)
            copy_record(scratch.leaf_pairs[index], template)
            scratch.leaf_pairs[index].triangle, scratch.contacts[index].normal = count, lane(kept, k).axis
            triangle, face = scratch.triangles[count], geometry.triangles[found[first + k]].face
            triangle.corners = lane(kept, k).corners
            triangle.friction = geometry.friction_of(found[first + k])
            triangle.part = select(template.flags & B_IS_PART != 0, template.placement_b.part, face)
            scratch.queues[TRIANGLE_PAIRS].items.push(index)
            index, count = index + 1, count + 1
    scratch.leaf_pairs.resize(index)
    scratch.triangles.resize(count)


def _place_in_all_lanes(shape: ConvexLanes, mover: SweptLeaf, geometry: Geometry) -> None:
    place_leaf(shape, mover, lambda: [geometry] * LANES, ZERO, mover.axes)


@kernel
def list_waiting_meshes(work: Narrowphase, scratch: Scratch) -> None:
    """Lists the triangles of the waiting pairs in turn, and ends the groups that they complete."""
    waiting, search, movers = scratch.mesh_pairs, local(MeshSearch), local(Lanes[SweptLeaf])
    origins = _place_movers(work, scratch, local(ConvexLanes), movers, search.regions)
    search.count, waiting.count = waiting.count, 0
    for k in range(search.count):
        search.meshes[k] = scratch.leaf_pairs[waiting.first + k].geometry_b
    found, hits = scratch.tests, scratch.mesh_hits
    if not (search.run(found, hits) and scratch.leaf_pairs.reserve(len(scratch.leaf_pairs) + len(hits))):
        work.is_too_small = scratch.has_failed = True
        return
    for k in range(search.count):
        template = scratch.leaf_pairs[waiting.first + k]
        search.prefetch_vertices(k + 1, hits)
        search.results_of(k, hits, found)
        if len(found):
            _list_triangles(scratch, template, lane(movers, k), lane_value(origins, k), found)
        if template.flags & ENDS_GROUP:
            end_group(scratch)
    found.resize(0)


@kernel
def add_mesh_pair(
    work: Narrowphase, scratch: Scratch, pair: int, mover: LeafRef, mesh: LeafRef, role: int, flags: int
) -> None:
    """Has a leaf and a mesh wait for their triangles."""
    waiting = scratch.mesh_pairs
    if waiting.count == LANES:
        list_waiting_meshes(work, scratch)
    fill_leaf_pair(scratch.leaf_pairs[waiting.first + waiting.count], pair, mover, mesh, role, flags)
    waiting.count += 1
