"""Hands on the impulses that the contacts have gathered over the substeps."""

import functools

from jostle.constants import BLOCK_GRAIN, FAR, LIST_GRAIN
from jostle.native import gather, kernel, minimum, parallel, scatter, select
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import by_size
from jostle.pipeline.solver.schedule.records import ConstraintBlock


def _note_block(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Write the impulse of all the substeps, and the least gap, of a block's manifolds."""
    contact = solver.contact(block)
    results = solver.impulses.contacts
    spare = solver.impulses.contacts.count - 1
    used = [i < contact.indices.size for i in range(size)]
    load = contact.total.x + sum(select(used[i], contact.points[i].row.impulse, 0.0) for i in range(size))
    gap = functools.reduce(minimum, (select(used[i], contact.points[i].gap, FAR) for i in range(size)))
    impulse = (contact.normal * load).plus(contact.tangent, contact.total.y + contact.tangent_rows[0].impulse)
    result = gather(results, select(used[0], contact.indices.item, spare))
    result.impulse = impulse.plus(contact.bitangent, contact.total.z + contact.tangent_rows[1].impulse)
    result.gap = select(load > 0, minimum(gap, 0.0), gap)
    scatter(result)


@kernel
def _clear_results(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        solver.impulses.contacts[index].gap = FAR


@kernel
def _note_impulses(solver: Solver, start: int, stop: int) -> None:
    """Write the impulses of the contact blocks in a range. A block of joints has size 0."""
    for index in range(start, stop):
        if solver.blocks[index].size:
            by_size(_note_block, solver, solver.blocks[index])


@kernel
def clear_impulses(solver: Solver) -> None:
    """Mark every manifold as one that the solver has not seen."""
    parallel(solver.thread_pool, _clear_results, solver, len(solver.impulses.contacts), 4 * LIST_GRAIN)


@kernel
def store_impulses(solver: Solver) -> None:
    """Give each manifold the impulse of the whole step."""
    results = solver.impulses.contacts
    parallel(solver.thread_pool, _note_impulses, solver, len(solver.blocks), 8 * BLOCK_GRAIN)
    results[len(results) - 1].gap = FAR  # From here on the spare item stands for no manifold.
    solver.impulses.manifold_count = solver.listed_manifolds
