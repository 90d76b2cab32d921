"""Fetches a block of leaf pairs into lanes: where each leaf stands at the pair's time, and how it moves."""

from dataclasses import dataclass, replace

from jostle.collision.collider import Collider
from jostle.constants import CROP_WINDOW
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.cooking.records import BOX, HULL, TRIANGLE, Geometry, Placement
from jostle.math import ZERO, Mat3, Quat, Vec3
from jostle.native import (
    Array,
    double,
    gather,
    gather_block,
    maximum,
    minimum,
    select,
    single,
    where_needed,
)
from jostle.pipeline.narrowphase.records import (
    A_IS_PART,
    B_IS_PART,
    LeafContact,
    LeafPair,
    LeafTriangle,
    Narrowphase,
    Scratch,
)


@dataclass(frozen=True)
class PosedLeaf:
    """A convex piece of a body, with its pose and its motion in the step. Vectors are in world axes."""

    position: Vec3  # of its origin, in float64. A hull's origin is its middle.
    axes: Mat3
    arm: Vec3  # from the body's center of mass to that origin
    kind: int
    half: Vec3
    radius: float
    bounding_radius: float  # from the origin to the core's farthest point
    inner_radius: float  # 0 for a plane or a triangle
    scale: float
    travel: Vec3  # m in the step, of the center of mass
    delta_rotation: Vec3  # rad in the step
    margin: float
    reach: float

    @property
    def size(self) -> float:
        return self.bounding_radius + self.radius

    def shifted(self, offset: Vec3) -> "PosedLeaf":
        """Returns the leaf with its origin moved along its own axes, as precisely as the offset is given."""
        shift = self.axes.apply(offset)
        return replace(self, position=self.position + shift, arm=single(shift + self.arm))

    def at(self, time: float) -> "PosedLeaf":
        """Returns the leaf as it stands once its body has coasted for a fraction of the step."""
        turn = Quat.from_turn(self.delta_rotation * time).axes()
        arm = turn.apply(self.arm)
        position = self.position + (arm - self.arm).plus(self.travel, time)
        return replace(self, position=position, axes=turn.times(self.axes), arm=arm)


def whole_leaf(body: Collider, dt: float) -> PosedLeaf:
    """Returns a body's whole shape as a leaf."""
    half = body.half
    shape = body.kind, half, body.radius, half.length(), body.inner_radius, body.scale
    return PosedLeaf(
        body.position,
        body.axes,
        -body.center,
        *shape,
        body.velocity * dt,
        body.angular_velocity * dt,
        body.margin,
        body.reach,
    )


def part_of(body: PosedLeaf, part: Placement) -> PosedLeaf:
    """Returns the leaf that is one part of a body's compound."""
    scale, half = body.scale, part.half * body.scale
    return replace(
        body.shifted(part.origin * scale),
        axes=body.axes.times(part.rotation.axes()),
        kind=part.kind,
        half=half,
        radius=part.radius * scale,
        bounding_radius=half.length(),
        inner_radius=part.inner_radius * scale,
    )


def centered_hull(leaf: PosedLeaf, hull: Geometry) -> PosedLeaf:
    """Moves a hull's leaf to its middle, because a hull may lie far from its own origin."""
    return replace(leaf.shifted(hull.middle * leaf.scale), bounding_radius=hull.bounding_radius * leaf.scale)


class LeafPairs:
    """A block of leaf pairs, one in each lane. Spare lanes repeat the last pair.

    Its methods gather the records that belong to the pairs into lanes. A `side` is "a" or "b".
    """

    def __init__(self, work: Narrowphase, scratch: Scratch, indices: int) -> None:
        self.work, self.scratch, self.indices = work, scratch, indices
        pairs = self.stored()
        self.flags, self.time, self.role, self.triangle = pairs.flags, pairs.time, pairs.role, pairs.triangle
        self.rows, self.pair = (pairs.a, pairs.b), pairs.pair

    @staticmethod
    def of(work: Narrowphase, scratch: Scratch, queue: Array[int], first: int) -> "LeafPairs":
        """Returns the block of a queue that begins at `first`."""
        return LeafPairs(work, scratch, gather_block(queue, first, queue.count))

    def has(self, flag: int) -> bool:
        return self.flags & flag != 0

    def stored(self) -> LeafPair:
        return gather(self.scratch.leaf_pairs, self.indices)

    def bodies(self, side: str) -> Collider:
        return gather(self.work.collision.colliders, self.rows[side == "b"])

    def is_part(self, side: str) -> bool:
        return self.has(A_IS_PART if side == "a" else B_IS_PART)

    def placements(self, side: str) -> Placement:
        return getattr(self.stored(), f"placement_{side}")  # type: ignore[no-any-return]

    def geometries(self, side: str) -> Geometry:
        return getattr(self.stored(), f"geometry_{side}")  # type: ignore[no-any-return]

    def contacts(self) -> LeafContact:
        return gather(self.scratch.contacts, self.indices)

    def triangles(self) -> LeafTriangle:
        return gather(self.scratch.triangles, maximum(self.triangle, 0))

    def _leaf(self, side: str, is_primitive: bool) -> PosedLeaf:
        body = whole_leaf(self.bodies(side), self.work.dt)
        leaf = where_needed(self.is_part(side), lambda: part_of(body, self.placements(side)), body)
        if is_primitive:
            return leaf
        return where_needed(leaf.kind == HULL, lambda: centered_hull(leaf, self.geometries(side)), leaf)

    def leaves(self, are_primitive: bool = False) -> tuple[PosedLeaf, PosedLeaf]:
        """Returns both leaves at each pair's time. `are_primitive` rules out hulls and triangles."""
        a, b = (self._leaf(side, are_primitive) for side in "ab")
        if not are_primitive:
            b = select(self.triangle >= 0, triangle_near(a, b), b)
        return where_needed(self.time > 0, lambda: (a.at(self.time), b.at(self.time)), (a, b))


def triangle_near(mover: PosedLeaf, mesh: PosedLeaf) -> PosedLeaf:
    """Returns the leaf for a mesh's triangles. It has the mover's origin, which keeps float32 precise."""
    arm = single(mover.position - mesh.position) + mesh.arm
    return replace(
        mesh,
        position=mover.position,
        arm=arm,
        kind=TRIANGLE,
        half=ZERO,
        bounding_radius=0.0,
        inner_radius=0.0,
    )


def offset_between(a: PosedLeaf, b: PosedLeaf) -> Vec3:
    """Returns b's origin relative to a's, in b's axes and in float64."""
    return double(b.axes).project(b.position - a.position)


def cropped_box(small: PosedLeaf, box: PosedLeaf, limit: float) -> Bounds:
    """Returns the part of a box or a plane that is near another leaf.

    It is given from that leaf's origin, in the box's axes. The faces are located in float64, so a depth is as
    precise on a floor a kilometer wide as on a tile.
    """
    center, top = offset_between(small, box), select(is_plane(box), 0.0, box.half.z)
    low, high = single(center - box.half), single(center + Vec3(box.half.x, box.half.y, top))
    window = ZERO.padded(CROP_WINDOW * small.size + limit + 2 * abs(maximum(low, -high).largest()))
    return Bounds(maximum(low, -window), minimum(high, window))


def is_plane(leaf: PosedLeaf) -> bool:
    """Says whether a leaf is a plane, which is stored as a huge box with no inner radius."""
    return (leaf.kind == BOX) & (leaf.inner_radius == 0)
