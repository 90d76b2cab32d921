"""Handles a block of leaf pairs once it is measured, whether by a closed form or by GJK.

It stores the contacts, queues the pairs that must be measured again, and notes deep and locked overlaps.
"""

from collections.abc import Callable

from jostle.collision.collider import ALL_AXES
from jostle.constants import FAR, LOCKED_COSINE, LOCKED_DEPTH, PRESSED_DEPTH_SHARE, ROTATION_DEPTH_SHARE, SLOP
from jostle.geometry.bit_masks import bit_at, without_lowest_bit
from jostle.math import Vec3, cross, dot
from jostle.native import (
    LANES,
    Array,
    kernel,
    lane_bits,
    lane_value,
    maximum,
    minimum,
    negate,
    scatter,
    select,
    single,
    trailing_zeros,
    where_needed,
)
from jostle.pipeline.data.manifolds import SOLID
from jostle.pipeline.narrowphase.posed_leaves import LeafPairs, PosedLeaf, is_plane
from jostle.pipeline.narrowphase.records import (
    CORE_SPHERE,
    HAS_CONTACT,
    HAS_NEIGHBORS,
    MISSES,
    NORMAL_REPLACED,
    Narrowphase,
    Scratch,
)
from jostle.pipeline.narrowphase.time_of_impact import Advance, RelativeMotion, next_advance

# `LeafContact.order` is the gap of a contact that touches now, and these plus a time or a gap for the rest.
HIT_ORDER, MISS_ORDER = 2, 4


def advance_by_role(
    pairs: LeafPairs,
    a: PosedLeaf,
    b: PosedLeaf,
    motion: RelativeMotion,
    normal: Vec3,
    gap: float,
    witness: Vec3,
    support: Callable[[Vec3], Vec3],
) -> Advance:
    """Advances a pair in time. A trigger counts only while it overlaps, and a core sphere only if it hits."""
    allowed_depth = (
        minimum(a.inner_radius, select(b.inner_radius > 0, b.inner_radius, FAR)) * ROTATION_DEPTH_SHARE
    )
    advance = next_advance(motion, pairs.time, normal, gap, witness, support, allowed_depth)
    is_solid = pairs.role == SOLID
    is_close = select(is_solid, advance.is_close & negate(advance.is_apart & pairs.has(CORE_SPHERE)), gap < 0)
    return Advance(is_close, advance.is_apart, select(is_solid, advance.next_time, 0.0))


def free_axes(lock_a: int, lock_b: int) -> Vec3:
    """Returns 1 for each world axis along which either of two bodies can be pushed, and 0 for the others."""
    return Vec3(*(select(bit_at(lock_a & lock_b, axis) != 0, 0.0, 1.0) for axis in range(3)))


def is_locked_in(pairs: LeafPairs, a: PosedLeaf, b: PosedLeaf, normal: Vec3, gap: float) -> bool:
    """Says whether the shortest way out of an overlap lies along locked axes, so that another is needed.

    A body that is held slightly into its floor is left there.
    """

    def check() -> bool:
        locks = [pairs.bodies(side).lock for side in "ab"]
        free, is_floor = free_axes(*locks), (locks[0] == ALL_AXES) | (locks[1] == ALL_AXES)
        own = select(locks[0] == ALL_AXES, b.inner_radius, a.inner_radius)
        is_deep = negate(is_floor) | (-gap > own + SLOP)
        return is_deep & (free.largest() > 0) & ((normal * free).length() < LOCKED_COSINE)

    return where_needed((gap < -LOCKED_DEPTH) & negate(is_plane(b)) & (pairs.role == SOLID), check, False)


@kernel
def copy_lanes(queue: Array[int], first: int, lanes: int, target: Array[int], end: int) -> int:
    """Copies the leaf pairs of a block that are in a mask to `target`, from `end` on, without a branch.

    It returns the new end.
    """
    for k in range(min(len(queue) - first, LANES)):
        target[end] = queue[first + k]
        end += bit_at(lanes, k)
    return end


@kernel
def requeue(scratch: Scratch, queue: Array[int], first: int, lanes: int, times: float, kept: int) -> int:
    """Moves a block's leaf pairs in a mask to the head of their queue, with the times to measure them at.

    They go after the `kept` ones that are there already. Returns the new count.
    """
    while lanes:
        k, lanes = trailing_zeros(lanes), without_lowest_bit(lanes)
        index = queue[kept] = queue[first + k]
        scratch.leaf_pairs[index].time, kept = lane_value(times, k), kept + 1
    return kept


def pressed_lanes(pairs: LeafPairs, a: PosedLeaf, b: PosedLeaf, gap: float) -> int:
    """Returns a mask of the pairs that are pressed deep into each other."""
    inner_radius = minimum(*(select(leaf.inner_radius > 0, leaf.inner_radius, FAR) for leaf in (a, b)))
    return lane_bits((-gap > PRESSED_DEPTH_SHARE * inner_radius) & (pairs.role == SOLID))


@kernel
def note_pressed(work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, lanes: int) -> None:
    """Flags the bodies that are pressed into immovable ones, so that continuous collision checks them.

    All such pairs of one body go to one thread, so no other thread writes its flag.
    """
    while lanes:
        pair, lanes = scratch.leaf_pairs[queue[first + trailing_zeros(lanes)]], without_lowest_bit(lanes)
        a, b = work.collision.colliders[pair.a], work.collision.colliders[pair.b]
        if a.dynamic != b.dynamic:
            work.contacts.is_pressed[a.slot if a.dynamic else b.slot] = True


def store_contacts(
    pairs: LeafPairs,
    mover: PosedLeaf,
    target: PosedLeaf,
    normal: Vec3,
    gap: float,
    point: Vec3,
    advance: Advance,
) -> None:
    """Stores a block's contacts. `point` is the witness point on the target, from the mover's center of mass.

    A pair that is measured again later in the step replaces its contact only if it is close then. So a piece
    of ground that the mover leaves behind before it lands keeps its first contact, as a miss. The points that
    this piece adds to a manifold stand in for the piece that is really hit.
    """
    contact, time, misses = pairs.contacts(), pairs.time, advance.is_apart
    on_target = point - mover.arm + single(mover.position - target.position) + target.arm
    travel = mover.travel - target.travel - cross(target.delta_rotation, on_target)
    closing = dot(travel + cross(mover.delta_rotation, point), normal)
    clearance = gap - maximum(closing, 0.0)
    slide = travel.length() + cross(mover.delta_rotation, point).length()
    arrival = time - maximum(SLOP - gap, 0.0) / (slide + SLOP)  # at the latest
    order = select(misses, MISS_ORDER + gap, select(time > 0, HIT_ORDER + maximum(arrival, 0.0), gap))
    angle_tolerance = select(misses, clearance / (2 * slide + SLOP), 0.0)
    is_new = (time == 0) | advance.is_close
    contact.normal = select(is_new, normal, contact.normal)
    contact.gap = select(is_new, gap, contact.gap)
    contact.point = select(is_new, point, contact.point)
    contact.start = select(is_new, point.plus(travel, time), contact.start)
    contact.order = select(is_new, order, contact.order)
    contact.angle_tolerance = select(is_new, angle_tolerance, contact.angle_tolerance)
    contact.manifold = contact.primary = -1
    contact.first_point = contact.point_count = contact.is_uneven = contact.group = 0
    contact.face_padding = 0.0
    scatter(contact)

    stored, is_early = pairs.stored(), advance.is_close & negate(advance.is_final)
    flags = select(advance.is_final, HAS_CONTACT | select(misses, MISSES, 0), 0)
    flags = select(is_early & pairs.has(HAS_NEIGHBORS), HAS_CONTACT | MISSES | NORMAL_REPLACED, flags)
    stored.flags = select(
        is_new, stored.flags & ~(HAS_CONTACT | MISSES | NORMAL_REPLACED) | flags, stored.flags
    )
    stored.time = select(is_new | negate(pairs.has(HAS_CONTACT)), time, 0.0)
    scatter(stored)
