"""Lists the leaf pairs that are to be measured, each in the queue of its kind.

Two convex bodies are a leaf pair as they are. Any other pair waits in the queue of groups for the midphase.
"""

from dataclasses import dataclass

from jostle.collision.collider import CONTACT_LINES, Collider, margin_between
from jostle.constants import BOUNDS_ROUNDING, BROAD_CURVE, SLOP
from jostle.geometry.cooking.records import BOX, GEOMETRY_LINES, HULL, Geometry, Placement
from jostle.math import Vec3, dot
from jostle.native import (
    LANES,
    gather,
    gather_block,
    if_any,
    kernel,
    lane_numbers,
    maximum,
    negate,
    prefetch,
    push_lanes,
    scatter,
    select,
    single,
    where_needed,
)
from jostle.pipeline.data.manifolds import role_of
from jostle.pipeline.data.movers import is_b_mover
from jostle.pipeline.narrowphase.records import (
    A_IS_PART,
    B_IS_PART,
    CLOSED_FORM,
    CONVEX_PAIRS,
    GROUPED,
    GROUPS,
    HAS_NEIGHBORS,
    SWAPPED,
    TRIANGLE_PAIRS,
    LeafPair,
    Narrowphase,
    Scratch,
    swap_sides,
)

Primitive = tuple[int, float, float]  # a leaf's kind, the square of its half diagonal, and its radius


@dataclass(frozen=True)
class LeafRef:
    """Names a leaf: a body's whole shape, or one part of its compound."""

    row: int
    index: int  # of the part, or −1
    placement: Placement
    geometry: Geometry
    kind: int
    half: Vec3
    radius: float


def whole_shape_ref(work: Narrowphase, row: int) -> LeafRef:
    """Returns the leaf that is a body's whole shape."""
    body = work.collision.colliders[row]
    return LeafRef(row, -1, work.collision.no_placement, body.geometry, body.kind, body.half, body.radius)


def may_tunnel(a: Collider, b: Collider, dt: float) -> bool:
    """Says whether the center of one body could pass that of the other within the step.

    A static body does not count, because continuous collision guards it after the solve.
    """
    travel, room = (a.velocity - b.velocity) * dt, a.inner_radius + b.inner_radius
    return where_needed(dot(travel, travel) > room * room, lambda: (a.static | b.static) == 0, False)


def _are_apart(a: Collider, b: Collider, dt: float) -> bool:
    """Says whether the bounding spheres about two centers of mass stay more than the margin apart."""
    offset = single(b.position - a.position) + b.center - a.center
    distance, reach = (
        offset.length(),
        a.max_extent + a.radius + b.max_extent + b.radius + margin_between(a, b),
    )
    closing = maximum(dot(a.velocity - b.velocity, offset) * dt, 0.0)
    return distance * (distance - reach * (1 + 4 * BOUNDS_ROUNDING) - SLOP) > closing


def _queue_and_flags(mover: Primitive, target: Primitive) -> tuple[int, int]:
    """Returns the queue and the flags for a pair of leaves.

    A closed form takes a box, or else the larger leaf, as b. It cannot treat a broad curve as a facet, so
    such a pair goes to GJK. The queue of a closed form is the sum of the two kinds.
    """
    (kind, half_squared, radius), (other_kind, other_half_squared, other_radius) = mover, target
    room = other_radius * (1 / BROAD_CURVE) - radius
    is_broad = (half_squared > 0) & (room > 0) & (room * room > half_squared)
    is_closed = (maximum(kind, other_kind) <= BOX) & negate(is_broad)
    is_swapped = is_closed & select(kind == other_kind, half_squared > other_half_squared, kind == BOX)
    flags = select(is_swapped, SWAPPED, 0) | select(is_closed, CLOSED_FORM, 0)
    return select(is_closed, kind + other_kind, CONVEX_PAIRS), flags


def _primitive(leaf: LeafRef | Collider) -> Primitive:
    return leaf.kind, dot(leaf.half, leaf.half), leaf.radius


@kernel
def add_leaf_pair(
    scratch: Scratch, pair: int, mover: LeafRef, target: LeafRef, role: int, flags: int
) -> None:
    """Adds a leaf pair that the midphase has found to the queue of its kind."""
    index = len(scratch.leaf_pairs)
    if scratch.leaf_pairs.resize(index + 1):
        queue, own_flags = _queue_and_flags(_primitive(mover), _primitive(target))
        fill_leaf_pair(scratch.leaf_pairs[index], pair, mover, target, role, flags | own_flags)
        if own_flags & SWAPPED:
            swap_sides(scratch.leaf_pairs[index])
        scratch.queues[queue].items.push(index)


@kernel
def end_group(scratch: Scratch) -> None:
    """Makes a group of the leaf pairs that were listed since the last one. A lone one needs no group."""
    first, stop = scratch.group_start, len(scratch.leaf_pairs)
    scratch.group_start = stop
    if stop == first + 1 and scratch.leaf_pairs.fits:
        scratch.leaf_pairs[first].flags &= ~(GROUPED | HAS_NEIGHBORS)
    elif stop > first and scratch.leaf_pairs.fits:
        scratch.groups.resize(len(scratch.groups) + 1)
        group = scratch.groups[len(scratch.groups) - 1]
        group.first, group.stop = first, stop


def fill_leaf_pair(
    added: LeafPair, pair: int, mover: LeafRef, target: LeafRef, role: int, flags: int
) -> None:
    """Fills in a new leaf pair with the mover as a, to be measured at the start of the step."""
    added.a, added.b, added.pair = mover.row, target.row, pair
    added.flags = flags + A_IS_PART * (mover.index >= 0) + B_IS_PART * (target.index >= 0)
    added.time, added.role, added.triangle, added.mover_leaf = 0.0, role, -1, maximum(mover.index, 0)
    added.placement_a, added.placement_b = mover.placement, target.placement
    added.geometry_a, added.geometry_b = mover.geometry, target.geometry


def _list_block(work: Narrowphase, scratch: Scratch, first: int, stop: int) -> None:
    """Lists a block of pairs of bodies. Each gets a leaf pair, which stays unused if it is in a group."""
    colliders, start = work.collision.colliders, scratch.leaf_pairs.count
    own = gather_block(scratch.unmeasured, first, stop)
    pair, later = (
        gather(work.pairs, own),
        gather(work.pairs, gather_block(scratch.unmeasured, first + LANES, stop)),
    )
    prefetch(gather(colliders, later.b), CONTACT_LINES)
    prefetch(gather(colliders, later.a), CONTACT_LINES)
    rows, fixed = (pair.a, pair.b), pair.fixed
    a, b = (gather(colliders, row) for row in rows)
    b_moves = is_b_mover(fixed, a.outer_radius, b.outer_radius)
    shapes = _primitive(a), _primitive(b)
    queue, flags = _queue_and_flags(*select(b_moves, shapes[::-1], shapes))
    is_b_first = b_moves ^ (flags & SWAPPED != 0)

    added = gather(scratch.leaf_pairs, start + lane_numbers())
    (added.a, added.b), added.pair = select(is_b_first, rows[::-1], rows), own
    added.flags, added.time, added.triangle, added.mover_leaf = flags, 0.0, -1, 0
    added.role = role_of(a.filter.trigger, b.filter.trigger)
    added.placement_a = added.placement_b = work.collision.no_placement
    geometries = [gather(colliders, row).geometry for row in select(b_moves, rows[::-1], rows)]
    added.geometry_a, added.geometry_b = geometries
    scatter(added)
    scratch.leaf_pairs.resize(start + LANES)

    is_grouped = (pair.earlier >= 0) | (maximum(a.kind, b.kind) > HULL) | may_tunnel(a, b, work.dt)
    is_wanted = ((pair.earlier >= 0) | negate(_are_apart(a, b, work.dt))) & (lane_numbers() < stop - first)
    push_lanes(scratch.queues[GROUPS].items, is_wanted & is_grouped, own)
    for kind in range(TRIANGLE_PAIRS):
        push_lanes(
            scratch.queues[kind].items,
            is_wanted & negate(is_grouped) & (queue == kind),
            start + lane_numbers(),
        )

    def prefetch_hulls() -> None:
        for geometry in geometries:
            prefetch(geometry, GEOMETRY_LINES)

    if_any((a.kind == HULL) | (b.kind == HULL), prefetch_hulls)


@kernel
def list_pairs(work: Narrowphase, scratch: Scratch) -> None:
    """Lists all the pairs of bodies in `scratch.unmeasured`."""
    for first in range(0, len(scratch.unmeasured), LANES):
        _list_block(work, scratch, first, len(scratch.unmeasured))
