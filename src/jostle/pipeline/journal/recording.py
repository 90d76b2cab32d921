"""Notes a step's impulses, and finds its events by comparing its pairs with those that touched before."""

import functools

from jostle.collision.collider import SLEEPING_TREE
from jostle.constants import BLOCK_GRAIN, FAR, MOTION_GRAIN, RELEASE_GAP, SLOP
from jostle.native import copy_record, dot, gather, kernel, minimum, parallel, scatter, select
from jostle.pipeline.contact import A_TRIGGERS, B_TRIGGERS, SOLID, Pair
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.sizes import by_size
from jostle.pipeline.solver.work import Block
from jostle.state.tables import Touch

LAST_KEY = 1 << 62


@kernel
def has_room(physics: Physics) -> bool:
    """Whether all that `record` may write will fit."""
    journal, work, touching = physics.journal, physics.narrowphase, physics.state.touching
    most = len(work.pairs) + len(touching)
    fits = journal.results.reserve(len(work.manifolds) + 1)
    fits &= journal.starts.reserve(len(physics.dynamics.rows))
    fits &= journal.touching.reserve(most) & touching.reserve(most)
    return fits & journal.events.reserve((len(journal.events) if journal.steps else 0) + most)


def _note_block(physics: Physics, block: Block, size: int) -> None:
    contact, results, spare = physics.solver.contact(block), physics.journal.results, physics.journal.spare
    used = [i < contact.ends.size for i in range(size)]
    load = contact.total.x + sum(select(used[i], contact.points[i].row.impulse, 0.0) for i in range(size))
    gap = functools.reduce(minimum, (select(used[i], contact.points[i].gap, FAR) for i in range(size)))
    impulse = (contact.normal * load).plus(contact.tangent, contact.total.y + contact.slides[0].impulse)
    result = gather(results, select(used[0], contact.ends.item, spare))
    result.impulse = impulse.plus(contact.bitangent, contact.total.z + contact.slides[1].impulse)
    result.gap = select(load > 0, minimum(gap, 0.0), gap)
    scatter(result)


@kernel
def _note_impulses(physics: Physics, start: int, stop: int) -> None:
    for index in range(start, stop):
        if physics.solver.blocks[index].size:
            by_size(_note_block, physics, physics.solver.blocks[index])


@kernel
def _note_starts(physics: Physics, start: int, stop: int) -> None:
    for i in range(start, stop):
        row, noted = physics.dynamics.rows[i], physics.journal.starts[i]
        collider = physics.collision.colliders[row]
        noted.center, noted.row = collider.position + collider.center, row


@kernel
def _sensed(physics: Physics, pair: Pair) -> int:
    """Which of the two are triggers with the other inside. A static body is never sensed."""
    roles, colliders = 0, physics.collision.colliders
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


@kernel
def _pushed(physics: Physics, pair: Pair) -> float:
    total = 0.0
    for index in range(pair.first, pair.first + pair.count):
        result = physics.journal.results[index]
        if result.gap <= 0:
            total += dot(result.impulse, physics.narrowphase.manifolds[index].normal)
    return total


@kernel
def _tell(physics: Physics, touch: Touch, before: int, now: int, impulse: float) -> None:
    events = physics.journal.events
    events.resize(len(events) + 1)
    event = events[len(events) - 1]
    event.a, event.b, event.world, event.step = touch.a, touch.b, touch.world, physics.journal.steps
    event.impulse, event.changes = impulse, now & ~before | (before & ~now) << 4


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


@kernel
def _find_events(physics: Physics) -> None:
    """Merge two sorted lists: the step's pairs, and the touches of the step before."""
    journal, pairs, bodies = physics.journal, physics.narrowphase.pairs, physics.state.bodies
    old, new, passed, count = physics.state.touching, journal.touching, 0, 0
    for i in range(len(pairs) + 1):
        key = _key(pairs[i].a, pairs[i].b) if i < len(pairs) else LAST_KEY
        while passed < len(old) and _key(old[passed].row_a, old[passed].row_b) < key:
            if _sleeps_on(physics, old[passed]):
                copy_record(new[count], old[passed])
                count += 1
            else:
                _tell(physics, old[passed], old[passed].roles, 0, 0.0)
            passed += 1
        if i == len(pairs):
            break
        pair, touch, before = pairs[i], new[count], 0
        gap = journal.results[select(pair.count > 0, pair.first, journal.spare)].gap
        if pair.count > 1:
            gap = _least_gap(physics, pair)
        if passed < len(old) and _key(old[passed].row_a, old[passed].row_b) == key:
            copy_record(touch, old[passed])
            before, passed = old[passed].roles, passed + 1
        # It takes a wider gap to end a contact than to begin one, or a rolling body's would flicker.
        now = select(gap <= select(before & SOLID != 0, RELEASE_GAP, SLOP), SOLID, 0)
        if physics.collision.may_sense:
            now |= _sensed(physics, pair)
        if now != before:
            touch.a, touch.b, touch.world = bodies[pair.a].id, bodies[pair.b].id, bodies[pair.a].world
            touch.row_a, touch.row_b, touch.roles = pair.a, pair.b, now
            _tell(physics, touch, before, now, _pushed(physics, pair))
        count += now != 0
    new.resize(count)


@kernel
def record(physics: Physics) -> None:
    journal, work, touching = physics.journal, physics.narrowphase, physics.state.touching
    journal.spare = len(work.manifolds)
    journal.results.resize(journal.spare + 1)
    for index in range(len(journal.results)):
        journal.results[index].gap = FAR
    parallel(physics.team, _note_impulses, physics, len(physics.solver.blocks), 8 * BLOCK_GRAIN)
    journal.results[journal.spare].gap = FAR  # from here on it stands for no manifold
    journal.starts.resize(len(physics.dynamics.rows))
    parallel(physics.team, _note_starts, physics, len(journal.starts), MOTION_GRAIN)

    told = len(journal.events) if journal.steps else 0
    journal.events.resize(told)
    _find_events(physics)
    if len(journal.events) > told:
        touching.resize(len(journal.touching))
        for i in range(len(touching)):
            copy_record(touching[i], journal.touching[i])
    journal.manifolds.swap(work.manifolds)
    journal.dt, journal.serial, journal.steps = work.dt, journal.serial + 1, journal.steps + 1
