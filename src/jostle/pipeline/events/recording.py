"""Notes what came of a step: its impulses, and where its bodies began."""

import functools

from jostle.constants import BLOCK_GRAIN, FAR, LIST_GRAIN, MOTION_GRAIN
from jostle.native import gather, kernel, minimum, parallel, scatter, select
from jostle.pipeline.events.find_events import find_events
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.contacts.block_sizes import by_size
from jostle.pipeline.solver.records import Block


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
def _clear_results(physics: Physics, start: int, stop: int) -> None:
    for index in range(start, stop):
        physics.journal.results[index].gap = FAR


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
def record(physics: Physics) -> None:
    journal, work = physics.journal, physics.narrowphase
    journal.spare = len(work.manifolds)
    journal.results.resize(journal.spare + 1)
    parallel(physics.team, _clear_results, physics, len(journal.results), 4 * LIST_GRAIN)
    parallel(physics.team, _note_impulses, physics, len(physics.solver.blocks), 8 * BLOCK_GRAIN)
    journal.results[journal.spare].gap = FAR  # from here on it stands for no manifold
    journal.starts.resize(len(physics.dynamics.rows))
    parallel(physics.team, _note_starts, physics, len(journal.starts), MOTION_GRAIN)

    find_events(physics)
    journal.manifolds.swap(work.manifolds)
    journal.dt, journal.serial, journal.steps = work.dt, journal.serial + 1, journal.steps + 1
