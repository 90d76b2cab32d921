"""Carries the forces of contacts from one step to the next, if `warm_start` is set.

Each manifold leaves a *record* of its forces, which export makes a part of `state.carried`. Both steps list
their manifolds in the order of their bodies' ids, so a merge finds the pairs that last. Within a pair,
manifolds are matched by their parts and their anchors, and points by their anchors.

Forces are carried, and not impulses, because the length of a substep may change.
"""

from jostle.constants import (
    FAR,
    MANIFOLD_MATCH,
    MATCH_WINDOW,
    POINT_MATCH,
    SLOP,
)
from jostle.math import ZERO, Vec3, dot
from jostle.native import (
    LANES,
    Array,
    clamp,
    gather,
    kernel,
    maximum,
    negate,
    prefetch,
    scatter,
    select,
    single,
    where_needed,
)
from jostle.pipeline.data.manifolds import MAX_POINTS, Manifold
from jostle.pipeline.solver.contacts.friction import clamp_length
from jostle.pipeline.solver.contacts.records import ContactConstraint
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.state.schema.contact_cache import CARRIED_LINES, CarriedForces, find_pair, has_ids, is_before


def _anchors(manifold: Manifold, b_moves: bool, size: int = MAX_POINTS) -> list[Vec3]:
    """A manifold's points from the center of mass of b, or from that of a if b cannot be moved.

    They are in world axes, because there the contact point of a rolling body stays in place.
    """
    arm = select(b_moves, manifold.arm_b, manifold.arm_a)
    return [arm + manifold.points[i].offset for i in range(size)]


def _center(anchors: list[Vec3] | Array[Vec3], count: int) -> Vec3:
    """The mean of the first `count` anchors."""
    total = ZERO
    for i in range(MAX_POINTS):
        total += select(i < count, anchors[i], ZERO)
    return total * (1 / single(maximum(count, 1)))


def _has_parts_of(old: CarriedForces, manifold: Manifold) -> bool:
    return (old.part_a == manifold.part_a) & (old.part_b == manifold.part_b)


def _mismatch(old: CarriedForces, manifold: Manifold, b_moves: bool) -> float:
    """A score that is lower the better a record matches a manifold, and FAR if it does not match.

    A record of the same parts always beats one of other parts. That one must also be close by, as it is when
    a body slides over a mesh.
    """
    center = _center(_anchors(manifold, b_moves), manifold.count)
    moved = (center - _center(old.anchors, old.count)).length()
    share = moved / maximum(center.length() + moved, 1 / FAR)
    return select(_has_parts_of(old, manifold), share, select(share < MANIFOLD_MATCH, 1 + share, FAR))


@kernel
def _best_match(carried: Array[CarriedForces], cursor: int, manifold: Manifold, b_moves: bool) -> int:
    """The index of the pair's best record near `cursor`, or −1.

    A pair's manifolds mostly keep their order, so a small window is enough. The anchors are compared only
    if the parts do not tell.
    """
    a, b, best, alike, least = carried[cursor].a, carried[cursor].b, -1, 0, FAR
    first, stop = max(cursor - MATCH_WINDOW, 0), min(cursor + MATCH_WINDOW + 1, len(carried))
    for index in range(first, stop):
        is_alike = has_ids(carried[index], a, b) & _has_parts_of(carried[index], manifold)
        best, alike = select(is_alike, index, best), alike + is_alike
    for index in range(first, stop if alike != 1 else 0):
        if has_ids(carried[index], a, b):
            mismatch = _mismatch(carried[index], manifold, b_moves)
            best, least = select(mismatch < least, (index, mismatch), (best, least))
    return best


@kernel
def match_manifolds(solver: Solver, start: int, stop: int, cursor: int) -> int:
    """Find the record of each edge's manifold, from `cursor` on unless that is −1. Gives the next cursor."""
    manifolds = solver.contacts.manifolds
    carried, identities = solver.state.carried, solver.collision.identities
    for i in range(start, stop):
        edge = solver.edges[i]
        manifold, source = manifolds[edge.item], -1
        a, b = identities[manifold.a].id, identities[manifold.b].id
        if cursor < 0:
            cursor = find_pair(carried, a, b)
        while cursor < len(carried) and is_before(carried[cursor], a, b):
            cursor += 1
        if cursor < len(carried) and has_ids(carried[cursor], a, b):
            has_later = cursor + 1 < len(carried) and has_ids(carried[cursor + 1], a, b)
            has_earlier = cursor > 0 and has_ids(carried[cursor - 1], a, b)
            source = cursor
            if has_later or has_earlier or not _has_parts_of(carried[cursor], manifold):
                source = _best_match(carried, cursor, manifold, edge.b >= 0)
                cursor += has_later
        edge.source = source
        prefetch(carried[min(cursor + LANES, len(carried) - 1)], CARRIED_LINES)
    return cursor


def _matched_loads(
    old: CarriedForces, anchors: list[Vec3], count: int, is_alike: bool
) -> tuple[list[float], bool]:
    """The load of the nearest old point for each new one, and whether they are all near."""
    size = len(anchors)
    squared_limits = [POINT_MATCH**2 * dot(anchor, anchor) for anchor in anchors]
    olds = [(old.anchors[j], old.loads[j]) for j in range(size)]

    def search() -> tuple[list[float], bool]:
        loads, are_near = [], is_alike
        for i, anchor in enumerate(anchors):
            nearest = FAR, 0.0
            for j, (other, load) in enumerate(olds):
                squared = dot(anchor - other, anchor - other)
                nearest = select((j < count) & (squared < nearest[0]), (squared, load), nearest)
            are_near &= (i >= count) | (nearest[0] <= squared_limits[i])
            loads.append(nearest[1])
        return loads, are_near

    have_stayed = is_alike
    for i, (anchor, (other, _)) in enumerate(zip(anchors, olds, strict=True)):
        have_stayed &= (i >= count) | (dot(anchor - other, anchor - other) <= SLOP**2)
    return where_needed(is_alike & negate(have_stayed), search, ([load for _, load in olds], is_alike))


def warm_start_contact(solver: Solver, contact: ContactConstraint, manifold: Manifold, size: int) -> None:
    """Replace a block's guessed impulses with those that were carried over.

    A manifold whose points have changed keeps the normal impulses that were guessed from its depths.
    """
    indices = contact.indices
    h = solver.softness.h
    source = indices.source
    old = gather(solver.state.carried, maximum(source, 0))
    is_known = (source >= 0) & (indices.size > 0)
    anchors = _anchors(manifold, indices.slot_b == indices.solver_body_b, size)
    softness = solver.softness
    loads, has_same_points = _matched_loads(
        old, anchors, indices.size, is_known & (old.count == indices.size)
    )
    # A load that has been taken off, or a mass that has been cut, leaves far more than the spring could give.
    depth = maximum(-manifold.least_gap(), 0.0) + SLOP
    for i in range(size):
        point = contact.points[i]
        most = (
            MAX_POINTS
            * point.effective_mass
            * softness.gain
            * (softness.bias_rate * depth + abs(point.row.speed))
        )
        carried = clamp(loads[i] * h, 0.0, most)
        point.row.impulse = select(has_same_points, carried, point.row.impulse)

    limit = sum(contact.points[i].row.impulse for i in range(size)) * contact.friction
    friction = clamp_length(
        [dot(old.force, direction) * h for direction in (contact.tangent, contact.bitangent)], limit
    )
    for i in range(2):
        contact.tangent_rows[i].impulse = select(is_known, friction[i], contact.tangent_rows[i].impulse)
    if size > 1:
        most = limit * contact.twist_radius
        contact.twist.impulse = select(is_known, clamp(old.torque * h, -most, most), 0.0)


def describe_record(
    solver: Solver, record: CarriedForces, manifold: Manifold, b_moves: bool, size: int
) -> None:
    """Write the ids and the anchors by which the next step will know a manifold of at most `size` points.

    Adding zero turns −0 into 0, so that equal states have equal bits.
    """
    record.a, record.b = (gather(solver.collision.identities, row).id for row in (manifold.a, manifold.b))
    anchors = _anchors(manifold, b_moves, size)
    for i in range(MAX_POINTS):
        record.anchors[i] = select(i < manifold.count, anchors[i] + ZERO, ZERO) if i < size else ZERO


def begin_record(solver: Solver, contact: ContactConstraint, manifold: Manifold, size: int) -> None:
    """Describe a block's manifolds while they are at hand. `store_forces` finishes their records."""
    indices = contact.indices
    record = gather(solver.state.next_carried, indices.record)
    describe_record(solver, record, manifold, indices.slot_b == indices.solver_body_b, size)
    scatter(record)
    contact.part_a, contact.part_b = manifold.part_a, manifold.part_b


def store_forces(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Write the forces of a block's last substep to their records."""
    contact, inverse_h = solver.contact(block), solver.softness.inverse_h
    record, count = gather(solver.state.next_carried, contact.indices.record), contact.indices.size

    def rolling_torque() -> Vec3:
        return (
            contact.axes.apply(Vec3(*(contact.rolling_rows[i].impulse for i in range(3)))) * inverse_h + ZERO
        )

    record.count, record.part_a, record.part_b = count, contact.part_a, contact.part_b
    for i in range(MAX_POINTS):
        record.loads[i] = (
            select(i < count, contact.points[i].row.impulse * inverse_h + 0, 0.0) if i < size else 0.0
        )
    friction = (contact.tangent * contact.tangent_rows[0].impulse).plus(
        contact.bitangent, contact.tangent_rows[1].impulse
    )
    record.force = friction * inverse_h + ZERO
    record.torque = select(count > 1, contact.twist.impulse * inverse_h + 0, 0.0) if size > 1 else 0.0
    record.rolling_torque = where_needed(solver.has_rolling & (count > 0), rolling_torque, ZERO)
    scatter(record)
