"""With `warm_start`, export keeps the manifolds of pairs that have barely moved, for the next step to reuse.

Their points and gaps are moved on as the bodies moved. A pair is measured anew once its points may have
drifted by a share of the contact margin, so no point that is missing can have come to touch.
"""

from jostle.collision.collider import SENSOR, Collider
from jostle.collision.fingerprints import posed_fingerprint
from jostle.constants import BODY_GRAIN, CONTACT_MARGIN, FAR, LIST_GRAIN, MARGIN_SIZE, MAX_DRIFT
from jostle.geometry.cooking.records import CONE, CYLINDER
from jostle.math import IDENTITY, ZERO, Quat, Vec3, dot
from jostle.native import (
    LANES,
    Array,
    block_from,
    gather,
    gather_each,
    into_lanes,
    kernel,
    maximum,
    minimum,
    parallel,
    scatter,
    select,
    single,
    zero_record,
)
from jostle.pipeline.data.bodies import Displacement
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.narrowphase.reuse import pair_fingerprint
from jostle.pipeline.physics import Physics
from jostle.state.schema.tables import Settings


def _allowed_drift(settings: Settings, collider: Collider) -> float:
    size = collider.reach + collider.radius
    return (
        MAX_DRIFT * minimum(settings.contact_margin, CONTACT_MARGIN) * minimum(size * (1 / MARGIN_SIZE), 1.0)
    )


def _coasting(collider: Collider, velocity: Vec3, spin: Vec3, dt: float) -> float:
    """The most that any point moves in a step."""
    return (velocity.length() + spin.length() * collider.reach) * dt


@kernel
def fingerprint_rows(physics: Physics, rows: Array[int], start: int, stop: int) -> None:
    """For build. A body gets 0 if its contacts must be measured in any case.

    So it is with a rounded body that can move, whose contact points wander over its surface as it turns.
    """
    state, collision, dt = physics.state, physics.collision, single(physics.state.settings.dt)
    for i in range(start, stop):
        row, fingerprint = rows[i], 0
        collider = collision.colliders[row]
        body = physics.dynamics.bodies[collider.slot]
        if collision.traits[row] & SENSOR == 0 and (
            collider.slot == 0
            or (
                not collider.is_rounded
                and _coasting(collider, body.velocity, body.spin, dt)
                < _allowed_drift(state.settings, collider)
            )
        ):
            fingerprint = posed_fingerprint(
                collider.fingerprint, collider.position, state.bodies[row].rotation
            )
        collision.identities[row].fingerprint = fingerprint


def _measure_block(physics: Physics, first: int, stop: int) -> None:
    slots, dynamics, dt = into_lanes(block_from(first, stop)), physics.dynamics, physics.narrowphase.dt
    rows = gather(dynamics.bodies, slots).row
    collider, body = gather(physics.collision.colliders, rows), gather(physics.state.bodies, rows)
    outcome, moved = gather(dynamics.outcomes, slots), gather(dynamics.displacements, slots)
    # As a difference, so that rounding is in proportion to the turn.
    change = Quat.of(outcome.rotation.vector - body.rotation.vector, outcome.rotation.w - body.rotation.w)
    rotation = change * body.rotation.inverse()
    rotation = Quat.of(rotation.vector, rotation.w + 1)
    moved.shift = shift = single(outcome.position - body.position) + rotation.displacement(collider.center)
    distance = shift.length() + 2 * rotation.vector.length() * collider.reach
    moved.distance = maximum(distance, _coasting(collider, outcome.velocity, outcome.spin, dt))
    is_round = (collider.kind == CYLINDER) | (collider.kind == CONE)  # It turns in place about its axis.
    moved.rotation = select(is_round, Quat.of(rotation.vector.across(collider.axes.z), rotation.w), rotation)
    moved.allowed_drift = _allowed_drift(physics.state.settings, collider)
    scatter(moved)


@kernel
def _measure_displacements(physics: Physics, start: int, stop: int) -> None:
    """The fingerprints become those of the new poses."""
    dynamics, collision = physics.dynamics, physics.collision
    for first in range(start + 1, stop + 1, LANES):
        has_any = False
        for slot in range(first, min(first + LANES, stop + 1)):
            identity = collision.identities[dynamics.rows[slot - 1]]
            if identity.fingerprint:
                collider, outcome = collision.colliders[dynamics.rows[slot - 1]], dynamics.outcomes[slot]
                fingerprint = posed_fingerprint(collider.fingerprint, outcome.position, outcome.rotation)
                is_lost = physics.narrowphase.is_pressed[slot] | physics.state.worlds[collider.world].failed
                identity.fingerprint, has_any = select(is_lost, 0, fingerprint), True
        if has_any:
            _measure_block(physics, first, stop + 1)


def _displacement(physics: Physics, row: int) -> Displacement:
    return physics.dynamics.displacements[physics.collision.identities[row].slot]


@kernel
def _count_records(physics: Physics, start: int, stop: int) -> None:
    """A pair is kept if it could take one more step like this one. Otherwise its drift becomes FAR."""
    parts, pairs, identities = (
        physics.cache_parts,
        physics.narrowphase.pairs,
        physics.collision.identities,
    )
    for part in range(start, stop):
        count = 0
        for i in range(parts.first(part), parts.first(part + 1)):
            pair, drift = pairs[i], FAR
            if identities[pair.a].fingerprint & identities[pair.b].fingerprint:
                a, b = _displacement(physics, pair.a), _displacement(physics, pair.b)
                drift = pair.drift + a.distance + b.distance
                drift = select(
                    drift + a.distance + b.distance < min(a.allowed_drift, b.allowed_drift), drift, FAR
                )
            pair.next_drift = drift
            count += max(pair.count, 1) * (drift < FAR)
        parts.places[part] = count


def _advance_block(physics: Physics, first: int, stop: int) -> None:
    """Adding zero turns −0 into 0, so that equal states have equal bits."""
    sources = [physics.cache_sources[i] for i in block_from(first, stop)]
    old = gather_each([physics.narrowphase.manifolds[source.manifold] for source in sources])
    new = gather_each([physics.state.cached[source.record] for source in sources])
    a = gather(physics.dynamics.displacements, into_lanes(source.slot_a for source in sources))
    b = gather(physics.dynamics.displacements, into_lanes(source.slot_b for source in sources))

    def moved(body: Displacement, lever: Vec3) -> Vec3:
        return body.shift + body.rotation.displacement(lever)

    # The points go with the body whose center is nearer, and the normal with the other.
    is_a = dot(old.arm_a, old.arm_a) < dot(old.arm_b, old.arm_b)
    origin = select(is_a, moved(a, old.arm_a), moved(b, old.arm_b))
    own, other = select(is_a, (a.rotation, b.rotation), (b.rotation, a.rotation))
    new.normal = normal = other.rotate(old.normal) + ZERO
    new.arm_a, new.arm_b = old.arm_a + (origin - a.shift) + ZERO, old.arm_b + (origin - b.shift) + ZERO
    for i in range(MAX_POINTS):
        offset, gap = old.points[i].offset, old.points[i].gap
        gap += dot(moved(b, old.arm_b + offset) - moved(a, old.arm_a + offset), normal)
        point = own.rotate(offset) + ZERO, gap + 0
        new.points[i].offset, new.points[i].gap = select(i < old.count, point, (ZERO, 0.0))
    new.surface_velocity, new.count, new.part_a, new.part_b = (
        old.surface_velocity + ZERO,
        old.count,
        old.part_a,
        old.part_b,
    )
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
def _write_records(physics: Physics, start: int, stop: int) -> None:
    parts, work, collision = physics.cache_parts, physics.narrowphase, physics.collision
    first = place = listed = parts.places[start]
    for i in range(parts.first(start), parts.first(stop)):
        pair = work.pairs[i]
        if pair.next_drift < FAR:
            fingerprint = pair_fingerprint(work, pair)
            for k in range(max(pair.count, 1)):
                record, source = physics.state.cached[place], physics.cache_sources[listed]
                if pair.count == 0:
                    zero_record(record)
                record.a, record.b = collision.identities[pair.a].id, collision.identities[pair.b].id
                record.fingerprint, record.drift = fingerprint, pair.next_drift
                source.manifold, source.record = pair.first + k, place
                source.slot_a, source.slot_b = (
                    collision.identities[pair.a].slot,
                    collision.identities[pair.b].slot,
                )
                place, listed = place + 1, listed + (pair.count > 0)
    for block in range(first, listed, LANES):
        _advance_block(physics, block, listed)


@kernel
def plan_cache(physics: Physics) -> bool:
    """Find which pairs are kept. It changes no state, and says whether there is room for them."""
    dynamics, parts, team = physics.dynamics, physics.cache_parts, physics.team
    if not dynamics.displacements.resize(len(dynamics.bodies)):
        return False
    static = dynamics.displacements[0]
    static.shift, static.rotation, static.distance, static.allowed_drift = ZERO, IDENTITY, 0.0, FAR
    parallel(team, _measure_displacements, physics, len(dynamics.rows), BODY_GRAIN)
    parts.divide(team, len(physics.narrowphase.pairs), LIST_GRAIN)
    parallel(team, _count_records, physics, parts.count, 1)
    count = parts.add_up(0)
    return physics.state.cached.reserve(count) & physics.cache_sources.resize(count)


@kernel
def store_cache(physics: Physics) -> None:
    physics.state.cached.resize(len(physics.cache_sources))
    parallel(physics.team, _write_records, physics, physics.cache_parts.count, 1)
