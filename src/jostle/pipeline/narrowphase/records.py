"""The records that the narrowphase works on. `find_contacts` explains leaves, movers, groups and blocks."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.geometry.cooking.records import Geometry, Placement
from jostle.geometry.manifold.reduction import ContactPoint
from jostle.math import Mat3, Vec3
from jostle.native import (
    ATOMIC_SPACING,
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

# Leaf pairs wait in queues by kind. The first three have closed forms, for 0, 1 and 2 boxes in the pair.
ROUND_PAIRS, ROUND_BOX_PAIRS, BOX_PAIRS, CONVEX_PAIRS, TRIANGLE_PAIRS = range(5)
GROUPS = 5  # This queue holds pairs of bodies, which wait for the midphase.
QUEUES = 6
# A thread claims so many manifolds at once, so that claims seldom contend and leave few gaps. One is spare.
MANIFOLD_CLAIM = 256 + 1

# A leaf pair's flags.
A_IS_PART, B_IS_PART = 1, 2  # That leaf is a part of a compound, so its placement applies.
SWAPPED = 4  # A closed form needed the mover to be b.
CLOSED_FORM = 8  # It is measured by a closed form, and not by GJK.
GROUPED = 16  # Its contact is judged together with the others of its group.
CORE_SPHERE = 32  # The mover is a core sphere.
HAS_NEIGHBORS = 64  # The target is a triangle or immovable, so other pieces may lie flush with it.
EXACT = 128  # It was measured in float64.
HAS_CONTACT = 256  # It has a `LeafContact`.
MISSES = 512  # The gap stays open if both bodies coast.
FINAL_NORMAL = 1024  # No face's normal may replace it.
NO_WITNESS = 2048  # The contact's point and gap were found along another normal.
OCCLUDED = 4096  # It lies under the plane of its primary.
NORMAL_REPLACED = 8192  # Its normal was replaced, so it must be clipped anew.
ONE_POINT = 16384  # The mover is a sphere, whose manifold gains nothing from further triangles.
ENDS_GROUP = 32768  # It waits for the triangles of its mesh, which are the last of their group.


class LeafPair(Record):
    """Two convex leaves. Unless it is `SWAPPED`, a is the *mover*, and b is the *target*."""

    a: int  # rows of the bodies
    b: int
    pair: int  # the index of their pair of bodies
    flags: int
    time: float  # share of the step at which it is measured
    role: int  # SOLID, or which of the two is a trigger
    triangle: int  # in `Scratch.triangles` if b is one, or −1
    mover_leaf: int  # the mover's index in its compound, or 0
    placement_a: Ref[Placement]
    placement_b: Ref[Placement]
    geometry_a: Ref[Geometry]  # only where no closed form applies
    geometry_b: Ref[Geometry]


class LeafTriangle(Record, padding=64):
    """A triangle that the midphase has found."""

    corners: Mat3  # in the axes of its body, from where the mover's leaf begins the step
    part: int
    friction: float  # −1 unless the mesh has one for each face


class LeafContact(Record, padding=64):
    """The contact of a leaf pair at its time. Vectors are in world axes, from the mover's center of mass."""

    normal: Vec3  # from the mover to the target
    gap: float
    point: Vec3  # the witness point: the place on the target that is nearest to the mover, or deepest in it
    face_padding: float  # m by which the target's face is widened for clipping
    start: Vec3  # where that place was as the step began
    order: float  # lower for a contact that comes sooner, and then for a deeper one
    manifold: int  # or −1
    primary: int  # the leaf pair whose plane it is tested against, or whose manifold it is merged into
    first_point: int  # of those in `Scratch.merged_points` that others add to its manifold
    point_count: int
    is_uneven: int  # Those points are from faces that are not level with it.
    group: int
    angle_tolerance: float  # rad by which the normal of a miss may turn, and still not push


class ExactResult(Record):
    """A separation that was measured in float64, in world axes."""

    normal: Vec3
    gap: float
    point: Vec3  # the witness point on the mover's core, from its origin


class LeafPairGroup(Record):
    """A range of leaf pairs whose contacts are judged together."""

    first: int
    stop: int


class PairQueue(Record):
    """The indices of the leaf pairs of one kind that wait to be measured."""

    items: Array[int]


class MeshPairs(Record):
    """A block of leaf pairs whose b is a whole mesh. Each waits to be copied for all its near triangles."""

    first: int
    count: int


class Scratch(Record):
    """One thread's batch of leaf pairs. Its arrays borrow a share of `Narrowphase.memory`."""

    exact: Lanes[ExactResult]  # for the block at hand
    unmeasured: Array[int]  # pairs of bodies
    leaf_pairs: Array[LeafPair]
    contacts: Array[LeafContact]  # by leaf pair
    triangles: Array[LeafTriangle]
    cores: Array[Placement]  # the placements of core spheres
    groups: Array[LeafPairGroup]
    group_start: int  # the first leaf pair of the group that is being listed
    mesh_pairs: MeshPairs
    mesh_hits: Array[int]  # the triangles that their searches find
    spare_hits: Array[int]
    queues: Annotated[Array[PairQueue], QUEUES]
    primaries: Array[int]  # leaf pairs that are yet to be clipped, and then give a manifold
    merged: Array[int]  # leaf pairs that only add points to a primary's manifold, sorted by their primaries
    members: Array[Long]  # of the groups, while their ghost contacts are removed
    spare_members: Array[Long]
    tests: Array[int]  # leaf pairs that wait for a test in `occlusion`
    points: Array[Lanes[ContactPoint]]  # the clipped points of the block at hand
    merged_points: Array[ContactPoint]
    next_manifold: int  # the next free manifold of those that this thread has claimed
    claim_end: int  # the end of that claim
    has_failed: bool  # It lacks memory or code.
    leaf_pair_count: int
    reused_count: int  # manifolds
    exact_count: int  # leaf pairs that were measured in float64


class ScratchSlot(Atomic, padding=ATOMIC_SPACING):
    """A lock on one share of the scratch memory, with the counts of the work that was done in it."""

    leaf_pairs: Long
    exact_count: Long
    reused_count: Long


class Narrowphase(Record):
    """The stage's inputs and outputs, its scratch memory, and the kernels that it compiles on first use."""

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
    is_too_small: bool  # Some scratch ran out of room, so the stage doubles `capacity` and starts again.
    has_failed: bool  # Some thread lacked memory or code.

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
        """Makes sure that the scratch owns `count` manifolds in a row. A new claim is for up to `more`."""
        if scratch.claim_end - scratch.next_manifold < count:
            lot = max(min(more, MANIFOLD_CLAIM), count)
            scratch.next_manifold = self.manifolds.claim(lot)
            scratch.claim_end = scratch.next_manifold + lot if scratch.next_manifold >= 0 else -1
            scratch.has_failed |= scratch.next_manifold < 0
        return scratch.next_manifold >= 0

    def claim_block(self, scratch: Scratch, left: int) -> bool:
        """Claims manifolds for the next block of `left` leaf pairs, and a spare for lanes without one."""
        return self.claim_manifolds(scratch, minimum(left, LANES) + 1, left + 1)


def swap_sides(pair: LeafPair) -> None:
    """Exchanges a leaf pair's a and b. The geometries stay, because no closed form reads them."""
    pair.a, pair.b = pair.b, pair.a
    pair.placement_a, pair.placement_b = pair.placement_b, pair.placement_a
    parts = (pair.flags & A_IS_PART != 0) * B_IS_PART + (pair.flags & B_IS_PART != 0) * A_IS_PART
    pair.flags = pair.flags & ~(A_IS_PART | B_IS_PART) | parts


@kernel
def put_mover_first(pair: LeafPair) -> None:
    """Undoes the swap that a closed form needed."""
    if pair.flags & SWAPPED:
        swap_sides(pair)
        pair.flags ^= SWAPPED


@kernel
def hand_to_gjk(work: Narrowphase, scratch: Scratch, index: int) -> None:
    """Moves a leaf pair that its closed form cannot answer to GJK's queue."""
    pair = scratch.leaf_pairs[index]
    put_mover_first(pair)
    pair.flags &= ~CLOSED_FORM
    scratch.queues[CONVEX_PAIRS].items.push(index)
