"""Hands on the impulses that the contacts have gathered over the substeps."""

import functools

from jostle.constants import FAR, LIST_GRAIN
from jostle.native import gather, kernel, minimum, parallel, scatter, select
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import ConstraintBlock


def store_impulses(solver: Solver, block: ConstraintBlock, size: int) -> None:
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
def clear_impulses(solver: Solver) -> None:
    """Mark every manifold as one that the solver has not seen."""
    parallel(solver.thread_pool, _clear_results, solver, len(solver.impulses.contacts), 4 * LIST_GRAIN)
