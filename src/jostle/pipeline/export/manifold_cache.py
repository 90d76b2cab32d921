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
    lane_numbers,
    lane_sum,
    maximum,
    minimum,
    parallel,
    prefetch,
    scatter,
    select,
    store_compressed,
    where_needed,
    zero_record,
)
from jostle.pipeline.data.bodies import Displacement
from jostle.pipeline.data.cache_rules import pair_fingerprint
from jostle.pipeline.data.manifolds import MANIFOLD_LINES, MAX_POINTS
from jostle.pipeline.data.ordered_loop import OrderedLoop
from jostle.pipeline.export.records import Exporter


def _keep_block(exporter: Exporter, first: int, stop: int, kept: int) -> tuple[int, int]:
    """List the pairs of a block that could take one more step like this one, from `kept` on.

    Gives the end of the list, and how many records they need.
    """
    pair = gather(exporter.contacts.pairs, block_from(first, stop))
    ends = [gather(exporter.collision.identities, row) for row in (pair.a, pair.b)]
    is_slow = (ends[0].fingerprint & ends[1].fingerprint & 1 != 0) & (lane_numbers() < stop - first)

    def next_drift() -> float:
        a, b = (gather(exporter.dynamics.displacements, select(is_slow, end.slot, 0)) for end in ends)
        drift = pair.drift + a.distance + b.distance
        return select(drift + a.distance + b.distance < minimum(a.allowed_drift, b.allowed_drift), drift, FAR)

    drift = where_needed(is_slow, next_drift, FAR)
    store_compressed(exporter.kept_pairs, kept, drift < FAR, lane_numbers() + first)
    end = store_compressed(exporter.kept_drifts, kept, drift < FAR, drift)
    return end, lane_sum(select(drift < FAR, maximum(pair.count, 1), 0))


def _list_start(parts: OrderedLoop, part: int) -> int:
    """Where a part's kept pairs begin. Each has room for all its pairs, and for one block more."""
    return parts.first(part) + part * LANES


@kernel
def _list_kept(exporter: Exporter, start: int, stop: int) -> None:
    """List the pairs to keep in some parts, and count their records."""
    parts = exporter.cache_parts
    for part in range(start, stop):
        kept, parts.places[part] = _list_start(parts, part), 0
        for first in range(parts.first(part), parts.first(part + 1), LANES):
            kept, records = _keep_block(exporter, first, parts.first(part + 1), kept)
            parts.places[part] += records
        exporter.kept_ends[part] = kept


def _advance_block(exporter: Exporter, first: int, stop: int) -> None:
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
def _write_records(exporter: Exporter, start: int, stop: int) -> None:
    """Write the records of the pairs that some parts keep."""
    parts, contacts, collision = exporter.cache_parts, exporter.contacts, exporter.collision
    cached, end = exporter.state.cached, parts.places[stop]
    next_record = listed = first = parts.places[start]
    for part in range(start, stop):
        last = exporter.kept_ends[part] - 1
        for i in range(_list_start(parts, part), last + 1):
            pair, drift = contacts.pairs[exporter.kept_pairs[i]], exporter.kept_drifts[i]
            a, b = collision.identities[pair.a], collision.identities[pair.b]
            fingerprint = pair_fingerprint(collision, contacts, pair)
            prefetch(contacts.manifolds[select(pair.count > 0, pair.first, 0)], MANIFOLD_LINES)
            prefetch(cached[min(next_record + LANES, end - 1)], MANIFOLD_LINES)
            count = 0
            while count == 0 or count < pair.count:
                record, source = cached[next_record], exporter.cache_sources[listed]
                zero_record(record)
                record.a, record.b, record.fingerprint, record.drift = a.id, b.id, fingerprint, drift
                source.manifold, source.record = pair.first + count, next_record
                source.slot_a, source.slot_b = a.slot, b.slot
                next_record, listed, count = next_record + 1, listed + (pair.count > 0), count + 1
            # The later block is still on its way from memory, unless there is none to come.
            while listed - first >= (1 if next_record == end else 2 * LANES):
                _advance_block(exporter, first, listed)
                first += LANES


@kernel
def plan_cache(exporter: Exporter) -> bool:
    """Find which pairs are kept. It changes no state, and says whether there is room for them."""
    parts, thread_pool = exporter.cache_parts, exporter.thread_pool
    parts.divide(thread_pool, len(exporter.contacts.pairs), LIST_GRAIN)
    room = _list_start(parts, parts.count)
    if not exporter.kept_pairs.resize(room) & exporter.kept_drifts.resize(room):
        return False
    parallel(thread_pool, _list_kept, exporter, parts.count, 1)
    count = parts.add_up(0)
    return exporter.state.cached.reserve(count) & exporter.cache_sources.resize(count)


@kernel
def store_cache(exporter: Exporter) -> None:
    """Write `state.cached`, as `plan_cache` has planned it."""
    exporter.state.cached.resize(len(exporter.cache_sources))
    parallel(exporter.thread_pool, _write_records, exporter, exporter.cache_parts.count, 1)
