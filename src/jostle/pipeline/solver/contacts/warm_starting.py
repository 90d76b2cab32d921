"""Carries the forces of contacts from one step to the next, if `warm_start` is set.

Each manifold leaves a *record* of its forces in `state.carried`. Both steps list their manifolds in the order
of their bodies' ids, so a merge finds the pairs that last. Within a pair, manifolds are matched by their
parts and their anchors, and points by their anchors.

Forces are carried, and not impulses, because the length of a substep may change.
"""

from jostle.constants import (
    BLOCK_GRAIN,
    FAR,
    LIST_GRAIN,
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
    copy_record,
    gather,
    kernel,
    maximum,
    negate,
    parallel,
    prefetch,
    scatter,
    select,
    single,
    where_needed,
)
from jostle.pipeline.data.manifolds import MANIFOLD_LINES, MAX_POINTS, Manifold
from jostle.pipeline.solver.contacts.friction import clamp_length
from jostle.pipeline.solver.contacts.records import ContactConstraint
from jostle.pipeline.solver.islands.records import substep_doublings
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import by_size
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.state.schema.contact_cache import CarriedForces, find_pair, has_ids, is_before
from jostle.state.schema.tables import substeps_of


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

    A pair's manifolds mostly keep their order, so a small window is enough.
    """
    best, least = -1, FAR
    for index in range(max(cursor - MATCH_WINDOW, 0), min(cursor + MATCH_WINDOW + 1, len(carried))):
        old = carried[index]
        if has_ids(old, carried[cursor].a, carried[cursor].b):
            mismatch = _mismatch(old, manifold, b_moves)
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
        solver.sources[edge.item] = source
        prefetch(carried[min(cursor + LANES, len(carried) - 1)], 2)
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
    source = gather(solver.sources, contact.indices.item)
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


def fetch_carried(solver: Solver, block: int) -> None:
    """Ask for the memory of a block's records early."""
    for i in range(LANES):
        prefetch(
            solver.state.carried[maximum(solver.sources[solver.assignments[block * LANES + i].item], 0)], 2
        )


def _describe(record: CarriedForces, manifold: Manifold, b_moves: bool) -> None:
    """Write what the next step will know a manifold by."""
    record.part_a = manifold.part_a
    record.part_b = manifold.part_b
    record.count = manifold.count
    for i, anchor in enumerate(_anchors(manifold, b_moves)):
        record.anchors[i] = select(i < manifold.count, anchor + ZERO, ZERO)


def _copy_forces(record: CarriedForces, source: CarriedForces) -> None:
    record.force, record.rolling_torque = source.force + ZERO, source.rolling_torque + ZERO
    record.torque = source.torque + 0
    for i in range(MAX_POINTS):
        record.loads[i] = source.loads[i] + 0


@kernel
def _list_records(solver: Solver, start: int, stop: int) -> None:
    """Give each edge a record, in the order of the pairs."""
    manifolds, identities = solver.contacts.manifolds, solver.collision.identities
    for i in range(start, stop):
        prefetch(manifolds[solver.listed_edge(min(i + LANES, stop - 1)).item], MANIFOLD_LINES)
        edge, record = solver.listed_edge(i), solver.state.carried[i]
        manifold = manifolds[edge.item]
        record.a = identities[manifold.a].id
        record.b = identities[manifold.b].id
        solver.sources[edge.item] = i
        _describe(record, manifold, edge.b >= 0)
        if edge.bucket < 0:  # A cluster has solved it.
            _copy_forces(record, solver.clusters.forces[i])


def _store_block(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Write a block's forces to their records.

    Adding zero turns −0 into 0, so that equal states have equal bits.
    """
    settings, contact = solver.state.settings, solver.contact(block)
    indices, spare = contact.indices, solver.listed_manifolds
    slot = select(indices.slot_b == indices.solver_body_b, indices.slot_b, indices.slot_a)
    inverse_h = single(
        substeps_of(settings) << substep_doublings(gather(solver.loads, slot).refinement)
    ) / single(settings.dt)

    def rolling_torque() -> Vec3:
        return (
            contact.axes.apply(Vec3(*(contact.rolling_rows[i].impulse for i in range(3)))) * inverse_h + ZERO
        )

    record = gather(
        solver.state.carried, select(indices.size > 0, gather(solver.sources, indices.item), spare)
    )
    for i in range(MAX_POINTS):
        record.loads[i] = (
            select(i < indices.size, contact.points[i].row.impulse * inverse_h + 0, 0.0) if i < size else 0.0
        )
    friction = (contact.tangent * contact.tangent_rows[0].impulse).plus(
        contact.bitangent, contact.tangent_rows[1].impulse
    )
    record.force = friction * inverse_h + ZERO
    record.torque = select(indices.size > 1, contact.twist.impulse * inverse_h + 0, 0.0) if size > 1 else 0.0
    record.rolling_torque = where_needed(solver.has_rolling & (indices.size > 0), rolling_torque, ZERO)
    scatter(record)


@kernel
def _store_blocks(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        if solver.blocks[index].size:
            by_size(_store_block, solver, solver.blocks[index])


@kernel
def store_forces(solver: Solver, has_failures: int) -> None:
    """Write the contacts' forces to `state.carried`.

    Export calls this. The solve stage has made the room, with one more record for spare lanes.
    """
    carried = solver.state.carried
    carried.resize(solver.listed_manifolds + 1)
    parallel(solver.thread_pool, _list_records, solver, solver.listed_manifolds, LIST_GRAIN)
    parallel(solver.thread_pool, _store_blocks, solver, len(solver.blocks), 8 * BLOCK_GRAIN)
    carried.resize(solver.listed_manifolds)
    if has_failures:  # A world that has just failed keeps none of its numbers.
        kept = 0
        for i in range(len(carried)):
            row = solver.contacts.manifolds[solver.listed_edge(i).item].a
            copy_record(carried[kept], carried[i])
            kept += not solver.state.worlds[solver.state.bodies[row].world].failed
        carried.resize(kept)
