"""With `warm_start`, export keeps the manifolds of pairs that have barely moved, for the next step to reuse.

Their points and gaps are moved on as the bodies moved. A pair is measured anew once its points may have
drifted by a share of the contact margin, so no point that is missing can have come to touch.
"""

from jostle.constants import FAR, LIST_GRAIN
from jostle.math import ZERO, Vec3, dot
from jostle.native import (
    LANES,
    block_from,
    gather,
    kernel,
    parallel,
    prefetch,
    scatter,
    select,
    zero_record,
)
from jostle.pipeline.data.bodies import Displacement
from jostle.pipeline.data.cache_rules import pair_fingerprint
from jostle.pipeline.data.manifolds import MANIFOLD_LINES, MAX_POINTS
from jostle.pipeline.export.records import Exporter


def _displacement(exporter: Exporter, row: int) -> Displacement:
    return exporter.dynamics.displacements[exporter.collision.identities[row].slot]


@kernel
def _count_records(exporter: Exporter, start: int, stop: int) -> None:
    """Count the manifolds to keep. A pair is kept if it could take one more step like this one."""
    parts = exporter.cache_parts
    pairs = exporter.contacts.pairs
    identities = exporter.collision.identities
    for part in range(start, stop):
        count = 0
        for i in range(parts.first(part), parts.first(part + 1)):
            pair, drift = pairs[i], FAR
            if identities[pair.a].fingerprint & identities[pair.b].fingerprint:
                a, b = _displacement(exporter, pair.a), _displacement(exporter, pair.b)
                drift = pair.drift + a.distance + b.distance
                drift = select(
                    drift + a.distance + b.distance < min(a.allowed_drift, b.allowed_drift), drift, FAR
                )
            pair.next_drift = drift
            count += max(pair.count, 1) * (drift < FAR)
        parts.places[part] = count


def _advance_manifolds(exporter: Exporter, first: int, stop: int) -> None:
    """Move a block of manifolds on as their bodies moved.

    Adding zero turns −0 into 0, so that equal states have equal bits.
    """
    source = gather(exporter.cache_sources, block_from(first, stop))
    old = gather(exporter.contacts.manifolds, source.manifold)
    new = gather(exporter.state.cached, source.record)
    a, b = (gather(exporter.dynamics.displacements, slot) for slot in (source.slot_a, source.slot_b))

    def moved(body: Displacement, arm: Vec3) -> Vec3:
        return body.delta_position + body.rotation.displacement(arm)

    # The points go with the body whose center is nearer, and the normal with the other.
    is_a = dot(old.arm_a, old.arm_a) < dot(old.arm_b, old.arm_b)
    origin = select(is_a, moved(a, old.arm_a), moved(b, old.arm_b))
    own, other = select(is_a, (a.rotation, b.rotation), (b.rotation, a.rotation))
    new.normal = normal = other.rotate(old.normal) + ZERO
    new.arm_a = old.arm_a + (origin - a.delta_position) + ZERO
    new.arm_b = old.arm_b + (origin - b.delta_position) + ZERO
    for i in range(MAX_POINTS):
        offset, gap = old.points[i].offset, old.points[i].gap
        gap += dot(moved(b, old.arm_b + offset) - moved(a, old.arm_a + offset), normal)
        point = own.rotate(offset) + ZERO, gap + 0
        new.points[i].offset, new.points[i].gap = select(i < old.count, point, (ZERO, 0.0))
    new.surface_velocity = old.surface_velocity + ZERO
    new.count = old.count
    new.part_a = old.part_a
    new.part_b = old.part_b
    for name in (
        "friction",
        "static_friction",
        "restitution",
        "rolling_friction",
        "share",
        "pivot_a",
        "pivot_b",
    ):
        setattr(new, name, getattr(old, name) + 0)
    scatter(new)


@kernel
def _advance_block(exporter: Exporter, first: int, stop: int) -> None:
    _advance_manifolds(exporter, first, stop)


@kernel
def _write_records(exporter: Exporter, start: int, stop: int) -> None:
    """Write the records of the pairs that some parts keep."""
    parts, contacts, collision = exporter.cache_parts, exporter.contacts, exporter.collision
    first = next_record = listed = parts.places[start]
    for i in range(parts.first(start), parts.first(stop)):
        pair = contacts.pairs[i]
        if pair.next_drift < FAR:
            fingerprint = pair_fingerprint(collision, contacts, pair)
            prefetch(contacts.manifolds[pair.first if pair.count else 0], MANIFOLD_LINES)
            prefetch(
                exporter.state.cached[min(next_record + 2 * LANES, parts.places[stop] - 1)], MANIFOLD_LINES
            )
            for k in range(max(pair.count, 1)):
                record = exporter.state.cached[next_record]
                source = exporter.cache_sources[listed]
                if pair.count == 0:
                    zero_record(record)
                record.a = collision.identities[pair.a].id
                record.b = collision.identities[pair.b].id
                record.fingerprint, record.drift = fingerprint, pair.next_drift
                source.manifold, source.record = pair.first + k, next_record
                source.slot_a = collision.identities[pair.a].slot
                source.slot_b = collision.identities[pair.b].slot
                next_record, listed = next_record + 1, listed + (pair.count > 0)
            while listed - first >= 2 * LANES:  # The later block is still on its way from memory.
                _advance_block(exporter, first, listed)
                first += LANES
    for block in range(first, listed, LANES):
        _advance_block(exporter, block, listed)


@kernel
def plan_cache(exporter: Exporter) -> bool:
    """Find which pairs are kept. It changes no state, and says whether there is room for them."""
    parts, thread_pool = exporter.cache_parts, exporter.thread_pool
    parts.divide(thread_pool, len(exporter.contacts.pairs), LIST_GRAIN)
    parallel(thread_pool, _count_records, exporter, parts.count, 1)
    count = parts.add_up(0)
    return exporter.state.cached.reserve(count) & exporter.cache_sources.resize(count)


@kernel
def store_cache(exporter: Exporter) -> None:
    """Write `state.cached`, as `plan_cache` has planned it."""
    exporter.state.cached.resize(len(exporter.cache_sources))
    parallel(exporter.thread_pool, _write_records, exporter, exporter.cache_parts.count, 1)
