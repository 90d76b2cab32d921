"""Bounds all that a convex leaf may reach within the step, in the frame of a mesh.

That gives the region with which the mesh is searched. The triangles found there are then culled by two
separating axes, and the better of those is GJK's first guess for each triangle that is left.
"""

from jostle.constants import BOUNDS_ROUNDING, CROP_WINDOW, SMALL_TURN_SHARE
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.region import Region
from jostle.geometry.convex.gjk_lanes import nearest_point
from jostle.geometry.convex.shape import centroid
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Point, Vec3, cross, dot, precise_cross
from jostle.native import (
    Array,
    Record,
    Ref,
    block_from,
    double,
    each_of,
    gather,
    lane_bits,
    lane_numbers,
    local,
    maximum,
    minimum,
    scatter,
    select,
    sign,
    single,
    splat,
    where_needed,
)
from jostle.pipeline.narrowphase.pair_frames import place_leaf
from jostle.pipeline.narrowphase.posed_leaves import (
    LeafPairs,
    PosedLeaf,
    offset_between,
    triangle_near,
)
from jostle.pipeline.narrowphase.records import (
    Narrowphase,
    Scratch,
)
from jostle.pipeline.narrowphase.time_of_impact import RelativeMotion


class SweptLeaf(Record, padding=64):
    """A mover and its motion through the step, in the axes of its mesh."""

    origin: Point  # in the mesh's frame
    geometry: Ref[Geometry]
    mesh: Ref[Geometry]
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
    part: int  # that the mesh is in a compound, or −1

    def set_up(self, a: PosedLeaf, mesh: PosedLeaf, motion: RelativeMotion) -> None:
        """Fills in all but the geometries, the part and the window."""
        self.origin = -offset_between(a, mesh)
        self.kind, self.half, self.radius, self.scale = a.kind, a.half, a.radius, a.scale
        self.bounding_radius, self.axes = a.bounding_radius, mesh.axes.transposed().times(a.axes)
        self.travel, self.delta_rotation = map(mesh.axes.project, (motion.travel, motion.delta_rotation))
        angle = a.delta_rotation.length() + mesh.delta_rotation.length()
        self.curve = angle * motion.delta_rotation.length() * a.bounding_radius / 2 + motion.arc_error
        self.angular_bound, self.padding = motion.angular_bound, motion.margin + a.radius
        self.mesh_axes, self.mesh_scale = mesh.axes, mesh.scale

    def place(self, shape: ConvexLanes) -> None:
        """Makes `shape` the movers of a block."""
        place_leaf(shape, self, lambda: each_of(self.geometry), ZERO, self.axes)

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
            self.angular_bound > SMALL_TURN_SHARE * shape.bounding_radius, along_tangents, anywhere
        )
        return start, most + self.padding


def _reached_box(shape: ConvexLanes, swept: SweptLeaf, axes: Mat3) -> Bounds:
    """Returns the box in some axes around all that each lane's mover may reach, from its origin."""
    low, high = (Vec3(*(swept.extents(shape, axis * side)[1] for axis in axes)) for side in (-1.0, 1.0))
    return Bounds(-low, high)


def place_movers(work: Narrowphase, scratch: Scratch, movers: Array[SweptLeaf], region: Region) -> None:
    """Fills in the mover of each waiting pair, and its region."""
    first, shape, swept = scratch.mesh_pairs.first, local(ConvexLanes), gather(movers, lane_numbers())
    pairs = LeafPairs(work, scratch, block_from(first, first + scratch.mesh_pairs.count))
    a, mesh = pairs.leaves()
    motion = RelativeMotion.of(a, triangle_near(a, mesh))
    swept.set_up(a, mesh, motion)
    swept.geometry, swept.mesh = pairs.geometries("a"), pairs.geometries("b")
    swept.part = select(pairs.is_part("b"), pairs.placements("b").part, -1)
    swept.place(shape)

    radius, unit = a.bounding_radius + motion.arc_error + swept.padding, 1 / double(mesh.scale)
    ball = Bounds.around(ZERO, ZERO.padded(radius)).swept(swept.travel)
    box = _reached_box(shape, swept, splat(UNIT_AXES)).within(ball)
    swept.window = CROP_WINDOW * maximum(-box.low, box.high).length()
    region.bounds = box.shifted(swept.origin).scaled(unit).rounded_out()
    scatter(swept)

    middle = swept.travel * 0.5
    radius += middle.length()
    rounding = 8 * BOUNDS_ROUNDING * (single(swept.origin).length() + radius)
    region.center, region.radius = single((swept.origin + middle) * unit), (radius + rounding) * unit
    oriented = _reached_box(shape, swept, swept.axes).shifted(-swept.axes.project(middle))
    region.axes, region.oriented = swept.axes, single(oriented.padded(rounding).scaled(unit))


def cull_triangles(shape: ConvexLanes, corners: Mat3, swept: SweptLeaf) -> tuple[int, Vec3]:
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
