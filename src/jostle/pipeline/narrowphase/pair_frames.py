"""Places a block of leaf pairs as convex shapes, in a frame that has b's axes and a's origin.

Coordinates are small in that frame, so float32 is precise wherever in the world the pair is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from jostle.constants import GJK_TOLERANCE, SLOP, SLOP_SIZE
from jostle.geometry.bit_masks import bit_at
from jostle.geometry.convex.gjk_lanes import SpeculativeDistance
from jostle.geometry.convex.shape import centroid
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import BOX, CONE, HULL, TRIANGLE, Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3
from jostle.native import (
    LANES,
    Array,
    each_of,
    if_any,
    into_lanes,
    lane_bits,
    maximum,
    minimum,
    select,
    single,
    splat,
    trailing_zeros,
)
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs, PosedLeaf, cropped_box, offset_between
from jostle.pipeline.narrowphase.records import Narrowphase, Scratch
from jostle.pipeline.narrowphase.time_of_impact import RelativeMotion


def slop_between(a: ConvexLanes, b: ConvexLanes) -> float:
    """Returns by how much an axis may be worse than the best one, and still be taken for it."""
    return SLOP * minimum(minimum(a.size, b.size) * (1 / SLOP_SIZE), 1.0)


def tolerance_between(a: ConvexLanes, b: ConvexLanes) -> float:
    """Returns the rounding error of a gap between two shapes in float32."""
    return GJK_TOLERANCE * maximum(a.bounding_radius, b.middle.length() + b.bounding_radius)


class LeafShape(Protocol):
    """The numbers of a `PosedLeaf` that tell its shape."""

    @property
    def kind(self) -> int: ...

    @property
    def half(self) -> Vec3: ...

    @property
    def radius(self) -> float: ...

    @property
    def bounding_radius(self) -> float: ...

    @property
    def scale(self) -> float: ...


def place_leaf(
    shape: ConvexLanes,
    leaf: LeafShape,
    geometries: Callable[[], Sequence[Geometry]],
    origin: Vec3,
    axes: Mat3,
) -> None:
    """Makes `shape` the given leaves, at an origin and with axes in the pair's frame."""

    def borrow_hulls() -> None:
        """Lanes without a hull borrow one from another lane, so that every lane can be looked up."""
        hulls = lane_bits(splat(leaf.kind) == HULL)
        for i, geometry in enumerate(geometries()):
            shape.hulls.each[i] = geometry
        for i in range(LANES):
            shape.hulls.each[i] = shape.hulls.each[select(bit_at(hulls, i) != 0, i, trailing_zeros(hulls))]
        shape.hulls.cells = -1
        shape.hulls.resolution = into_lanes(shape.hulls.each[i].resolution for i in range(LANES))

    shape.kind, shape.half, shape.radius, shape.scale = leaf.kind, leaf.half, leaf.radius, leaf.scale
    shape.origin, shape.axes, shape.bounding_radius, shape.residual = origin, axes, leaf.bounding_radius, ZERO
    shape.middle = origin.plus(axes.z, select(leaf.kind == CONE, -leaf.half.z / 2, 0.0))
    if_any(leaf.kind == HULL, borrow_hulls)


def _place_target(pairs: LeafPairs, a: PosedLeaf, b: PosedLeaf, limit: float, shape: ConvexLanes) -> None:
    """Places b. A box or a plane is cropped to its part near a, and a triangle gets its corners."""
    offset = offset_between(a, b)
    origin = single(offset)
    place_leaf(shape, b, lambda: each_of(pairs.geometries("b")), origin, UNIT_AXES)
    shape.residual = single(offset - origin)

    def crop_boxes() -> None:
        box, is_box = cropped_box(a, b, limit), b.kind == BOX
        shape.origin = select(is_box, box.center, shape.origin)
        shape.middle = select(is_box, box.center, shape.middle)
        shape.half = select(is_box, box.half, shape.half)
        shape.bounding_radius = select(is_box, box.half.length(), shape.bounding_radius)
        shape.residual = select(is_box, ZERO, shape.residual)

    def fetch_triangles() -> None:
        corners = shape.corners = pairs.triangles().corners
        middle = centroid(corners)
        radius = Vec3(*((corner - middle).length() for corner in corners)).largest()
        shape.middle = select(b.kind == TRIANGLE, origin + middle, shape.middle)
        shape.bounding_radius = select(b.kind == TRIANGLE, radius, shape.bounding_radius)

    if_any(b.kind == BOX, crop_boxes)
    if_any(b.kind == TRIANGLE, fetch_triangles)


@dataclass(frozen=True)
class PosedPairs:
    """A block of leaf pairs, each at the time at which it is measured."""

    a: PosedLeaf
    b: PosedLeaf
    motion: RelativeMotion

    @property
    def speculative(self) -> SpeculativeDistance:
        """The speculative distance between the cores, in the pair's frame."""
        motion, radii = self.motion, self.a.radius + self.b.radius
        return SpeculativeDistance(
            motion.margin + motion.angular_bound + radii, self.b.axes.project(motion.travel)
        )


def place_pairs(
    work: Narrowphase,
    scratch: Scratch,
    queue: Array[int],
    first: int,
    shape_a: ConvexLanes,
    shape_b: ConvexLanes,
) -> PosedPairs:
    """Places the block of a queue that begins at `first` into `shape_a` and `shape_b`."""
    pairs = LeafPairs.of(work, scratch, queue, first)
    a, b = pairs.leaves()
    motion = RelativeMotion.of(a, b)
    place_leaf(shape_a, a, lambda: each_of(pairs.geometries("a")), ZERO, b.axes.transposed().times(a.axes))
    _place_target(pairs, a, b, motion.limit, shape_b)
    return PosedPairs(a, b, motion)
