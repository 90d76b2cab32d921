"""What the narrowphase reads and writes."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.geometry.cooking.records import Geometry, Placement
from jostle.geometry.manifold.reduction import ContactPoint
from jostle.math import Mat3, Vec3
from jostle.native import (
    LANES,
    Array,
    Atomic,
    CacheLine,
    Lanes,
    LazyKernel,
    Long,
    Record,
    Ref,
    ThreadPool,
    kernel,
    minimum,
)
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.manifolds import Manifold, Pair, StepContacts
from jostle.state.schema.tables import State

# PosedLeaf pairs wait in queues by kind. The first three have closed forms, and are numbered by their boxes.
ROUND_PAIRS, ROUND_BOX_PAIRS, BOX_PAIRS, CONVEX_PAIRS, TRIANGLE_PAIRS = range(5)
GROUPS = 5  # This queue holds pairs of bodies, which wait for the midphase.
QUEUES = 6
MANIFOLD_LOT = 64 + 1  # how many a thread claims at once

# A leaf pair's flags.
A_IS_PART, B_IS_PART = 1, 2  # Its placement counts.
SWAPPED = 4  # A closed form needed the mover to be b.
CLOSED_FORM = 8
GROUPED = 16  # It sees the contacts of the other leaf pairs of its group.
CORE = 32  # The mover is a core sphere.
HAS_NEIGHBORS = 64  # The target is one piece of some ground.
EXACT = 128  # It was measured in float64.
NEAR = 256  # It has a `LeafContact`.
MISSES = 512  # The gap stays open if both bodies coast.
FINAL_NORMAL = 1024  # No face's normal may replace it.
NO_WITNESS = 2048  # The contact's point and gap were found along another normal.
OCCLUDED = 4096  # It lies under the plane of its primary.
TURNED = 8192  # Its normal was replaced, so it must be clipped anew.
ONE_POINT = 16384  # The mover is a sphere, whose manifold gains nothing from further triangles.


class LeafPair(Record):
    """Two convex leaves. Unless it is `SWAPPED`, a is the *mover*, and b is the *target*."""

    a: int  # rows of the bodies
    b: int
    pair: int
    flags: int
    time: float  # share of the step at which it is measured
    role: int
    triangle: int  # in `Scratch.triangles` if b is one, or −1
    mover_leaf: int  # its index in a compound
    placement_a: Ref[Placement]
    placement_b: Ref[Placement]
    geometry_a: Ref[Geometry]  # only where no closed form applies
    geometry_b: Ref[Geometry]


class LeafTriangle(Record):
    corners: Mat3  # in the axes of its body, from where the mover's leaf begins the step
    part: int


class LeafContact(Record):
    """How a leaf pair lies at its time. Vectors are in world axes, from the mover's center of mass."""

    normal: Vec3  # from the mover to the target
    gap: float
    point: Vec3  # the witness point: the place on the target that is nearest to the mover, or deepest in it
    face_padding: float  # m by which the target's face is widened for clipping
    start: Vec3  # where that place was as the step began
    order: float  # Contacts that come sooner, and then those that are deeper, have less.
    manifold: int  # or −1
    primary: int  # the leaf pair whose plane it is tested against, or whose manifold it is merged into
    first_point: int  # of those in `Scratch.merged_points` that others add to its manifold
    point_count: int
    is_uneven: int  # Those points are from faces that are not level with it.
    group: int
    angle_tolerance: float  # rad by which the normal of a miss may turn, and still not push


class ExactResult(Record):
    """In world axes."""

    normal: Vec3
    gap: float
    point: Vec3  # the witness point on the mover's core, from its origin


class Group(Record):
    """A range of leaf pairs that see each other's contacts."""

    first: int
    stop: int


class Queue(Record):
    items: Array[int]


class Scratch(Record):
    """One thread's batch of leaf pairs. Its arrays borrow a share of `Narrowphase.memory`."""

    exact: Lanes[ExactResult]  # for the block at hand
    unmeasured: Array[int]  # pairs of bodies
    leaf_pairs: Array[LeafPair]
    contacts: Array[LeafContact]  # by leaf pair
    triangles: Array[LeafTriangle]
    cores: Array[Placement]
    groups: Array[Group]
    queues: Annotated[Array[Queue], QUEUES]
    primaries: Array[int]  # leaf pairs that are yet to be clipped, and then give a manifold
    merged: Array[int]  # and those that only add points to one, sorted by their primaries
    members: Array[Long]  # of the groups, while their ghost contacts are removed
    spare_members: Array[Long]
    tests: Array[int]
    points: Array[Lanes[ContactPoint]]
    merged_points: Array[ContactPoint]
    room: int  # the next manifold that is free, up to `room_end`
    room_end: int
    has_failed: bool  # It lacks memory or code.
    leaf_pair_count: int
    reused_count: int  # manifolds
    exact_count: int  # of those, the ones that were measured in float64


class ScratchSlot(Atomic, padding=64):
    """Its value is 1 while a thread uses the share of memory with its index."""

    leaf_pairs: Long
    exact_count: Long
    reused_count: Long


class Narrowphase(Record):
    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    dt: float
    last_pairs: Array[int]  # by row, while the pairs are linked; any number if it has none

    memory: Array[CacheLine]
    slots: Array[ScratchSlot]
    capacity: int  # of a scratch, in leaf pairs
    is_too_small: bool
    has_failed: bool

    closed_forms: Annotated[Array[LazyKernel], CONVEX_PAIRS]
    midphase: LazyKernel
    collide_convex: LazyKernel
    measure_exactly: LazyKernel
    remove_ghosts: LazyKernel
    clip_primaries: LazyKernel

    @property
    def pairs(self) -> Array[Pair]:
        return self.contacts.pairs

    @property
    def manifolds(self) -> Array[Manifold]:
        return self.contacts.manifolds

    @kernel
    def claim_manifolds(self, scratch: Scratch, count: int, more: int) -> bool:
        """Make sure of room for so many in a row. If that takes a claim, it is for up to `more`."""
        if scratch.room_end - scratch.room < count:
            lot = max(min(more, MANIFOLD_LOT), count)
            scratch.room = self.manifolds.claim(lot)
            scratch.room_end = scratch.room + lot if scratch.room >= 0 else -1
            scratch.has_failed |= scratch.room < 0
        return scratch.room >= 0

    def claim_block(self, scratch: Scratch, left: int) -> bool:
        """For the next block of so many leaf pairs. Lanes that give no manifold write to one spare place."""
        return self.claim_manifolds(scratch, minimum(left, LANES) + 1, left + 1)


def swap_sides(pair: LeafPair) -> None:
    pair.a, pair.b = pair.b, pair.a
    pair.placement_a, pair.placement_b = pair.placement_b, pair.placement_a
    parts = (pair.flags & A_IS_PART != 0) * B_IS_PART + (pair.flags & B_IS_PART != 0) * A_IS_PART
    pair.flags = pair.flags & ~(A_IS_PART | B_IS_PART) | parts


@kernel
def put_mover_first(pair: LeafPair) -> None:
    if pair.flags & SWAPPED:
        swap_sides(pair)
        pair.flags ^= SWAPPED


@kernel
def hand_to_gjk(work: Narrowphase, scratch: Scratch, index: int) -> None:
    """For a leaf pair that its closed form has no answer to."""
    pair = scratch.leaf_pairs[index]
    put_mover_first(pair)
    pair.flags &= ~CLOSED_FORM
    scratch.queues[CONVEX_PAIRS].items.push(index)
