"""What follows once a block of leaf pairs is measured, by a closed form or by GJK."""

from collections.abc import Callable

from jostle.collision.collider import ALL_AXES
from jostle.constants import FAR, SLOP
from jostle.math import Vec3, cross, dot
from jostle.native import (
    LANES,
    Array,
    gather_each,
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
from jostle.pipeline.narrowphase.advancement import Advance, RelativeMotion, next_advance
from jostle.pipeline.narrowphase.leaves import LeafPairs, PosedLeaf, is_plane
from jostle.pipeline.narrowphase.records import (
    CORE,
    HAS_NEIGHBORS,
    MISSES,
    NEAR,
    TURNED,
    Narrowphase,
    Scratch,
)

LOCKED_COSINE = 0.5  # A normal that is less aligned with every free direction cannot part two bodies.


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
    """A trigger counts only while it overlaps, and a core sphere only where it hits."""
    allowed_depth = minimum(a.inner_radius, select(b.inner_radius > 0, b.inner_radius, FAR)) / 2
    advance, is_solid = (
        next_advance(motion, pairs.time, normal, gap, witness, support, allowed_depth),
        pairs.role == SOLID,
    )
    is_close = select(is_solid, advance.is_close & negate(advance.is_apart & pairs.has(CORE)), gap < 0)
    return Advance(is_close, advance.is_apart, select(is_solid, advance.next_time, 0.0))


def free_axes(lock_a: int, lock_b: int) -> Vec3:
    """1 for each world axis along which either of two bodies can be pushed."""
    return Vec3(*(select((lock_a & lock_b) >> axis & 1 != 0, 0.0, 1.0) for axis in range(3)))


def is_locked_in(pairs: LeafPairs, a: PosedLeaf, b: PosedLeaf, normal: Vec3, gap: float) -> bool:
    """Whether the shortest way out of an overlap lies along locked axes, and another way is needed.

    A body that is held slightly into its floor is left there.
    """

    def check() -> bool:
        locks = [pairs.bodies(side).lock for side in "ab"]
        free, is_floor = free_axes(*locks), (locks[0] == ALL_AXES) | (locks[1] == ALL_AXES)
        own = select(locks[0] == ALL_AXES, b.inner_radius, a.inner_radius)
        is_deep = negate(is_floor) | (-gap > own + SLOP)
        return is_deep & (free.largest() > 0) & ((normal * free).length() < LOCKED_COSINE)

    return where_needed((gap < -10 * SLOP) & negate(is_plane(b)) & (pairs.role == SOLID), check, False)


def used_lanes(queue: Array[int], first: int) -> int:
    """A bit for each lane of a block that is not spare."""
    return (1 << minimum(queue.count - first, LANES)) - 1


@kernel
def copy_lanes(queue: Array[int], first: int, lanes: int, target: Array[int], place: int) -> int:
    """Copy some of a block's leaf pairs to a place in a list, without a branch. Gives the end of them."""
    for k in range(min(len(queue) - first, LANES)):
        target[place] = queue[first + k]
        place += lanes >> k & 1
    return place


@kernel
def requeue(scratch: Scratch, queue: Array[int], first: int, lanes: int, times: float, kept: int) -> int:
    """Move some of a block's leaf pairs to the head of their queue, after the `kept` ones. Gives how many."""
    while lanes:
        k, lanes = trailing_zeros(lanes), lanes & lanes - 1
        index = queue[kept] = queue[first + k]
        scratch.leaf_pairs[index].time, kept = lane_value(times, k), kept + 1
    return kept


def pressed_lanes(pairs: LeafPairs, a: PosedLeaf, b: PosedLeaf, gap: float) -> int:
    """Bits for those that are sunk by a quarter of an inner radius."""
    inner_radius = minimum(*(select(leaf.inner_radius > 0, leaf.inner_radius, FAR) for leaf in (a, b)))
    return lane_bits((-4 * gap > inner_radius) & (pairs.role == SOLID))


@kernel
def note_pressed(work: Narrowphase, scratch: Scratch, queue: Array[int], first: int, lanes: int) -> None:
    """A body's pairs with immovable ones all go to one thread, so no other writes its flag."""
    while lanes:
        pair, lanes = scratch.leaf_pairs[queue[first + trailing_zeros(lanes)]], lanes & lanes - 1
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
    """`point` is the witness point on the target, from the mover's center of mass.

    A piece of ground that the mover leaves behind before it lands keeps its first contact, as a miss. The
    points that it adds there stand for the piece that is hit.
    """
    contact, time, misses = pairs.contacts(), pairs.time, advance.is_apart
    on_target = point - mover.arm + single(mover.position - target.position) + target.arm
    travel = mover.travel - target.travel - cross(target.delta_rotation, on_target)
    closing = dot(travel + cross(mover.delta_rotation, point), normal)
    clearance, slide = (
        gap - maximum(closing, 0.0),
        travel.length() + cross(mover.delta_rotation, point).length(),
    )
    arrival = time - maximum(SLOP - gap, 0.0) / (slide + SLOP)  # at the latest
    order = select(misses, 4 + gap, select(time > 0, 2 + maximum(arrival, 0.0), gap))
    found = (
        normal,
        gap,
        point,
        point.plus(travel, time),
        order,
        select(misses, clearance / (2 * slide + SLOP), 0.0),
    )
    kept = contact.normal, contact.gap, contact.point, contact.start, contact.order, contact.angle_tolerance
    is_new = (time == 0) | advance.is_close
    contact.normal, contact.gap, contact.point, contact.start, contact.order, contact.angle_tolerance = (
        select(is_new, found, kept)
    )
    contact.manifold = contact.primary = -1
    contact.first_point = contact.point_count = contact.is_uneven = contact.group = 0
    contact.face_padding = 0.0
    scatter(contact)

    stored, is_early = gather_each(pairs.each), advance.is_close & negate(advance.is_final)
    flags = select(advance.is_final, NEAR | select(misses, MISSES, 0), 0)
    flags = select(is_early & pairs.has(HAS_NEIGHBORS), NEAR | MISSES | TURNED, flags)
    stored.flags = select(is_new, stored.flags & ~(NEAR | MISSES | TURNED) | flags, stored.flags)
    stored.time = select(is_new | negate(pairs.has(NEAR)), time, 0.0)
    scatter(stored)
