"""Finds a step's events, by comparing its pairs with those that touched before."""

from jostle.collision.collider import SLEEPING_TREE
from jostle.constants import FAR, LIST_GRAIN, RELEASE_GAP, SLOP
from jostle.math import ZERO, cross, dot
from jostle.native import clamp, copy_record, kernel, maximum, minimum, parallel, reciprocal, select
from jostle.pipeline.data.manifolds import A_TRIGGERS, B_TRIGGERS, MAX_POINTS, SOLID, Manifold, Pair
from jostle.pipeline.events.records import Event, Journal
from jostle.pipeline.physics import Physics
from jostle.state.schema.tables import Touch

LAST_KEY = 1 << 62


@kernel
def _sensed(physics: Physics, pair: Pair) -> int:
    """Which of the two are triggers with the other inside. A static body is never sensed."""
    roles, colliders = pair.crossed, physics.collision.colliders
    for index in range(pair.first, pair.first + pair.count):
        manifold = physics.narrowphase.manifolds[index]
        roles |= select(manifold.count > 0, manifold.role & ~SOLID, 0)
    if roles:
        roles &= select(colliders[pair.b].static, 0, A_TRIGGERS) | select(
            colliders[pair.a].static, 0, B_TRIGGERS
        )
    return roles


@kernel
def _least_gap(physics: Physics, pair: Pair) -> float:
    gap = FAR
    for index in range(pair.first, pair.first + pair.count):
        gap = minimum(gap, physics.journal.results[index].gap)
    return gap


def _whole_blow(physics: Physics, manifold: Manifold, impulse: float) -> float:
    """If the bodies still close as the step ends, the rest of their speed takes impulse at the same rate."""
    dynamics, colliders, nearest = physics.dynamics, physics.collision.colliders, (FAR, ZERO)
    for i in range(MAX_POINTS):
        point = manifold.points[i]
        nearest = select((i < manifold.count) & (point.gap < nearest[0]), (point.gap, point.offset), nearest)
    before = after = heavier = 0.0
    for row, arm, side in (manifold.a, manifold.arm_a, 1.0), (manifold.b, manifold.arm_b, -1.0):
        slot, lever = colliders[row].slot, arm + nearest[1]
        start, end = dynamics.bodies[slot], dynamics.outcomes[slot]
        coasting = start.velocity.plus(start.acceleration, physics.narrowphase.dt)
        before += side * dot(coasting + cross(start.spin, lever), manifold.normal)
        after += side * select(slot > 0, dot(end.velocity + cross(end.spin, lever), manifold.normal), 0.0)
        heavier = maximum(heavier, reciprocal(start.inverse_mass.largest()))
    rest = select(before > after, impulse * after / (before - after), 0.0)
    return impulse + clamp(rest, 0.0, heavier * maximum(after, 0.0))


@kernel
def _pushed(physics: Physics, pair: Pair) -> float:
    total = 0.0
    for index in range(pair.first, pair.first + pair.count):
        result = physics.journal.results[index]
        if result.gap <= 0:
            manifold = physics.narrowphase.manifolds[index]
            total += _whole_blow(physics, manifold, dot(result.impulse, manifold.normal))
    return total


@kernel
def _sleeps_on(physics: Physics, touch: Touch) -> bool:
    """Whether a touch lasts without a pair, because nothing looks for the pairs of a sleeping body."""
    if touch.row_a | touch.row_b < 0:
        return False
    a, b = physics.collision.colliders[touch.row_a], physics.collision.colliders[touch.row_b]
    return (max(a.tree, b.tree) == SLEEPING_TREE) & a.bounds.overlaps(b.bounds)  # not NO_TREE, the last


def _key(row_a: int, row_b: int) -> int:
    """Negative if a body's row is gone, so such a touch ends as soon as its turn comes."""
    return row_a << 32 | row_b


def _tell(physics: Physics, event: Event, touch: Touch, before: int, now: int, impulse: float) -> None:
    event.a, event.b, event.step = touch.a, touch.b, physics.journal.steps
    event.impulse, event.changes = impulse, now & ~before | (before & ~now) << 4


@kernel
def _touches_before(physics: Physics, part: int) -> int:
    """How many of the old touches come before a part's pairs."""
    parts, old = physics.journal.touch_parts, physics.state.touching
    if part == 0 or part == parts.count:
        return len(old) if part else 0
    pair, low, high = physics.narrowphase.pairs[parts.first(part)], 0, len(old)
    while low < high:
        middle = (low + high) // 2
        if _key(old[middle].row_a, old[middle].row_b) < _key(pair.a, pair.b):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _compare(physics: Physics, part: int) -> None:
    """Merge two sorted lists: a part of the step's pairs, and the touches of the step before."""
    journal, pairs, bodies = physics.journal, physics.narrowphase.pairs, physics.state.bodies
    old, new, events = physics.state.touching, journal.touching, journal.events
    start, stop = journal.touch_parts.first(part), journal.touch_parts.first(part + 1)
    passed, end = _touches_before(physics, part), _touches_before(physics, part + 1)
    first = count = start + passed  # no earlier part can get so far
    told = len(events) + first
    for i in range(start, stop + 1):
        key = _key(pairs[i].a, pairs[i].b) if i < stop else LAST_KEY
        while passed < end and _key(old[passed].row_a, old[passed].row_b) < key:
            if _sleeps_on(physics, old[passed]):
                copy_record(new[count], old[passed])
                count += 1
            else:
                _tell(physics, events[told], old[passed], old[passed].roles, 0, 0.0)
                told += 1
                if _key(old[passed].row_a, old[passed].row_b) < 0:
                    journal.has_orphans = True
            passed += 1
        if i == stop:
            break
        pair, touch, before = pairs[i], new[count], 0
        gap = journal.results[select(pair.count > 0, pair.first, journal.spare)].gap
        if pair.count > 1:
            gap = _least_gap(physics, pair)
        if passed < end:  # taken before it is known to match, which spares a branch
            matches = _key(old[passed].row_a, old[passed].row_b) == key
            copy_record(touch, old[passed])
            before, passed = old[passed].roles * matches, passed + matches
        # It takes a wider gap to end a contact than to begin one, or a rolling body's would flicker.
        now = select(gap <= select(before & SOLID != 0, RELEASE_GAP, SLOP), SOLID, 0)
        if physics.collision.may_sense:
            now |= _sensed(physics, pair)
        if now != before:
            touch.a, touch.b, touch.world = bodies[pair.a].id, bodies[pair.b].id, bodies[pair.a].world
            touch.row_a, touch.row_b, touch.roles = pair.a, pair.b, now
            _tell(physics, events[told], touch, before, now, _pushed(physics, pair))
            told += 1
        count += now != 0
    journal.touch_parts.places[part], journal.found_at[part] = count - first, first
    journal.event_counts[part] = told - len(events) - first


@kernel
def _compare_parts(physics: Physics, start: int, stop: int) -> None:
    for part in range(start, stop):
        _compare(physics, part)


@kernel
def _keep_touches(physics: Physics, start: int, stop: int) -> None:
    journal, places = physics.journal, physics.journal.touch_parts.places
    for part in range(start, stop):
        for i in range(places[part], places[part + 1]):
            copy_record(
                physics.state.touching[i], journal.touching[journal.found_at[part] + i - places[part]]
            )


@kernel
def _copy_back(physics: Physics, start: int, stop: int) -> None:
    for i in range(start, stop):
        copy_record(physics.journal.touching[i], physics.state.touching[i])


@kernel
def _gather_events(journal: Journal) -> bool:
    """Close the gaps between the parts. Says whether there are any events."""
    events = journal.events
    told = count = len(events)
    for part in range(journal.touch_parts.count):
        for i in range(journal.event_counts[part]):
            copy_record(events[count], events[told + journal.found_at[part] + i])
            count += 1
    events.resize(count)
    return count > told


@kernel
def find_events(physics: Physics) -> None:
    journal, parts, team = physics.journal, physics.journal.touch_parts, physics.team
    journal.events.resize(len(journal.events) if journal.steps else 0)
    journal.breakages.resize(len(journal.breakages) if journal.steps else 0)
    parts.divide(team, len(physics.narrowphase.pairs), LIST_GRAIN)
    journal.has_orphans = False
    parallel(team, _compare_parts, physics, parts.count, 1)
    if journal.has_orphans and parts.count > 1:  # which are out of order, and so mislead the search
        parts.count = 1
        _compare_parts(physics, 0, 1)
    count = parts.add_up(0)
    if _gather_events(journal):
        physics.state.touching.resize(count)
        parallel(team, _keep_touches, physics, parts.count, 1)
    if parts.count > 1:
        parallel(team, _copy_back, physics, count, LIST_GRAIN)
    journal.touching.resize(count)
