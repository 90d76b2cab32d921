"""Finds a step's events, by comparing its pairs with those that touched before."""

from jostle.constants import FAR, LIST_GRAIN, RELEASE_GAP, SLOP
from jostle.math import ZERO, cross, dot
from jostle.native import clamp, copy_record, kernel, maximum, minimum, parallel, reciprocal, select
from jostle.pipeline.data.keys import pair_key
from jostle.pipeline.data.manifolds import A_TRIGGERS, B_TRIGGERS, MAX_POINTS, SOLID, Manifold, Pair
from jostle.pipeline.events.dormant_touches import sleeps_on, sort_touches
from jostle.pipeline.events.records import ENDED_SHIFT, Event, EventFinder, StepOutput
from jostle.state.schema.tables import Touch

LAST_KEY = 1 << 62


@kernel
def _sensed(finder: EventFinder, pair: Pair) -> int:
    """Which of the two are triggers with the other inside. A static body is never sensed."""
    roles, colliders = pair.crossed, finder.collision.colliders
    for index in range(pair.first, pair.first + pair.count):
        manifold = finder.contacts.manifolds[index]
        roles |= select(manifold.count > 0, manifold.role & ~SOLID, 0)
    if roles:
        roles &= select(colliders[pair.b].static, 0, A_TRIGGERS) | select(
            colliders[pair.a].static, 0, B_TRIGGERS
        )
    return roles


@kernel
def _least_gap(finder: EventFinder, pair: Pair) -> float:
    """The least gap that the solver reported for any of a pair's manifolds."""
    gap = FAR
    for index in range(pair.first, pair.first + pair.count):
        gap = minimum(gap, finder.output.results[index].gap)
    return gap


def _impact_impulse(finder: EventFinder, manifold: Manifold, impulse: float) -> float:
    """The whole impulse of a manifold's impact, of which the step may have applied only a part.

    If the bodies still close as the step ends, the rest of their speed adds to it at the same rate.
    """
    dynamics, identities, nearest = finder.dynamics, finder.collision.identities, (FAR, ZERO)
    for i in range(MAX_POINTS):
        point = manifold.points[i]
        nearest = select((i < manifold.count) & (point.gap < nearest[0]), (point.gap, point.offset), nearest)
    before = after = heavier = 0.0
    for row, arm, side in (manifold.a, manifold.arm_a, 1.0), (manifold.b, manifold.arm_b, -1.0):
        slot, to_point = identities[row].slot, arm + nearest[1]
        start, end = dynamics.bodies[slot], dynamics.end_states[slot]
        coasting = start.velocity.plus(start.acceleration, finder.dynamics.dt)
        before += side * dot(coasting + cross(start.angular_velocity, to_point), manifold.normal)
        after += side * select(
            slot > 0, dot(end.velocity + cross(end.angular_velocity, to_point), manifold.normal), 0.0
        )
        heavier = maximum(heavier, reciprocal(start.inverse_mass.largest()))
    rest = select(before > after, impulse * after / (before - after), 0.0)
    return impulse + clamp(rest, 0.0, heavier * maximum(after, 0.0))


@kernel
def _pair_impulse(finder: EventFinder, pair: Pair) -> float:
    """The impulse along the normals of all a pair's manifolds."""
    total = 0.0
    for index in range(pair.first, pair.first + pair.count):
        result = finder.output.results[index]
        if result.gap <= 0:
            manifold = finder.contacts.manifolds[index]
            total += _impact_impulse(finder, manifold, dot(result.impulse, manifold.normal))
    return total


def _write_event(
    finder: EventFinder, event: Event, touch: Touch, before: int, now: int, impulse: float
) -> None:
    """Write an event from the roles that a pair had before and has now."""
    event.a, event.b, event.step = touch.a, touch.b, finder.output.steps
    event.impulse, event.changes = impulse, now & ~before | (before & ~now) << ENDED_SHIFT


@kernel
def _touches_before(finder: EventFinder, part: int) -> int:
    """How many of the old touches come before a part's pairs."""
    parts, old = finder.output.touch_parts, finder.state.touching
    if part == 0 or part == parts.count:
        return len(old) if part else 0
    pair, low, high = finder.contacts.pairs[parts.first(part)], 0, len(old)
    while low < high:
        middle = (low + high) // 2
        if pair_key(old[middle].row_a, old[middle].row_b) < pair_key(pair.a, pair.b):
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _compare(finder: EventFinder, part: int) -> None:
    """Merge two sorted lists: a part of the step's pairs, and the touches of the step before."""
    output, pairs, bodies = finder.output, finder.contacts.pairs, finder.collision.identities
    old, new, events = finder.state.touching, output.touching, output.events
    start, stop = output.touch_parts.first(part), output.touch_parts.first(part + 1)
    passed, end = _touches_before(finder, part), _touches_before(finder, part + 1)
    first = count = start + passed  # no earlier part can get so far
    written = len(events) + first
    for i in range(start, stop + 1):
        key = pair_key(pairs[i].a, pairs[i].b) if i < stop else LAST_KEY
        while passed < end and pair_key(old[passed].row_a, old[passed].row_b) < key:
            if sleeps_on(finder, old[passed]):
                copy_record(new[count], old[passed])
                count += 1
            else:
                _write_event(finder, events[written], old[passed], old[passed].roles, 0, 0.0)
                written += 1
                if pair_key(old[passed].row_a, old[passed].row_b) < 0:
                    output.has_orphans = True
            passed += 1
        if i == stop:
            break
        pair, touch, before = pairs[i], new[count], 0
        gap = output.results[select(pair.count > 0, pair.first, len(output.results) - 1)].gap
        if pair.count > 1:
            gap = _least_gap(finder, pair)
        if passed < end:  # taken before it is known to match, which spares a branch
            matches = pair_key(old[passed].row_a, old[passed].row_b) == key
            copy_record(touch, old[passed])
            before, passed = old[passed].roles * matches, passed + matches
        # It takes a wider gap to end a contact than to begin one, or a rolling body's would flicker.
        now = select(gap <= select(before & SOLID != 0, RELEASE_GAP, SLOP), SOLID, 0)
        if finder.collision.may_sense:
            now |= _sensed(finder, pair)
        if now != before:
            touch.a, touch.b, touch.world = bodies[pair.a].id, bodies[pair.b].id, bodies[pair.a].world
            touch.row_a, touch.row_b, touch.roles = pair.a, pair.b, now
            _write_event(finder, events[written], touch, before, now, _pair_impulse(finder, pair))
            written += 1
        count += now != 0
    output.touch_parts.places[part], output.found_at[part] = count - first, first
    output.event_counts[part] = written - len(events) - first


@kernel
def _compare_parts(finder: EventFinder, start: int, stop: int) -> None:
    for part in range(start, stop):
        _compare(finder, part)


@kernel
def _keep_touches(finder: EventFinder, start: int, stop: int) -> None:
    """Copy the parts' touches to the state, without the gaps between them."""
    output, places = finder.output, finder.output.touch_parts.places
    for part in range(start, stop):
        for i in range(places[part], places[part + 1]):
            copy_record(finder.state.touching[i], output.touching[output.found_at[part] + i - places[part]])


@kernel
def _copy_back(finder: EventFinder, start: int, stop: int) -> None:
    """Copy those to the output."""
    for i in range(start, stop):
        copy_record(finder.output.touching[i], finder.state.touching[i])


@kernel
def _gather_events(output: StepOutput) -> bool:
    """Close the gaps between the parts. Says whether there are any events."""
    events = output.events
    written = count = len(events)
    for part in range(output.touch_parts.count):
        for i in range(output.event_counts[part]):
            copy_record(events[count], events[written + output.found_at[part] + i])
            count += 1
    events.resize(count)
    return count > written


@kernel
def find_events(finder: EventFinder) -> None:
    """Update `state.touching`, and add an event for each pair whose roles have changed."""
    output = finder.output
    parts = finder.output.touch_parts
    thread_pool = finder.thread_pool
    output.events.resize(len(output.events) if output.steps else 0)
    output.breakages.resize(len(output.breakages) if output.steps else 0)
    parts.divide(thread_pool, len(finder.contacts.pairs), LIST_GRAIN)
    output.has_orphans = False
    sort_touches(finder)
    parallel(thread_pool, _compare_parts, finder, parts.count, 1)
    if output.has_orphans and parts.count > 1:  # Orphans are out of order, and mislead the search.
        parts.count = 1
        _compare_parts(finder, 0, 1)
    count = parts.add_up(0)
    if _gather_events(output):
        finder.state.touching.resize(count)
        parallel(thread_pool, _keep_touches, finder, parts.count, 1)
    if parts.count > 1:
        parallel(thread_pool, _copy_back, finder, count, LIST_GRAIN)
    output.touching.resize(count)
