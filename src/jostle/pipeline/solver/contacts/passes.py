"""The passes over a range of contact blocks. Each skips a block where it would change nothing."""

from jostle.native import address_of, gather, if_any, kernel, maximum, prefetch
from jostle.pipeline.data.manifolds import MANIFOLD_LINES
from jostle.pipeline.solver.contacts.impulses import (
    by_size_and_plane,
    may_touch,
    presolve_contact,
    relax_contact,
    solve_contact,
    solve_with_slip_bias,
)
from jostle.pipeline.solver.contacts.preparing import prepare_contact
from jostle.pipeline.solver.contacts.storing import store_impulses
from jostle.pipeline.solver.contacts.warm_starting import store_forces
from jostle.pipeline.solver.records import PREPARE, RELAX, SOLVE, Solver
from jostle.pipeline.solver.schedule.block_sizes import by_size
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.state.schema.contact_cache import CARRIED_LINES


def _fetch_inputs(solver: Solver, block: ConstraintBlock) -> None:
    """A color's manifolds lie far apart, so ask for the next block's while this one is prepared."""
    indices, carried = solver.indices(block), solver.state.carried
    prefetch(gather(solver.contacts.manifolds, indices.item), MANIFOLD_LINES)
    if_any(solver.is_warm, lambda: prefetch(gather(carried, maximum(indices.source, 0)), CARRIED_LINES))
    if_any(
        solver.state.settings.warm_start, lambda: prefetch(gather(solver.state.next_carried, indices.record))
    )


@kernel
def _turn_supports(solver: Solver, start: int, stop: int) -> None:
    if solver.has_turning_supports:
        solver.turn_supports.call(address_of(solver), start, stop)


@kernel
def _resist_rolling(solver: Solver, phase: int, start: int, stop: int) -> None:
    if solver.has_rolling:
        solver.resist_rolling.call(address_of(solver), phase, start, stop)


@kernel
def prepare(solver: Solver, start: int, stop: int) -> None:
    """Build the rows, and apply their first impulses."""
    for i in range(start, stop):
        _fetch_inputs(solver, solver.blocks[min(i + 1, stop - 1)])
        by_size(prepare_contact, solver, solver.blocks[i])
    _resist_rolling(solver, PREPARE, start, stop)


@kernel
def presolve_friction(solver: Solver, start: int, stop: int) -> None:
    """Solve friction alone, wherever there is a load."""
    _turn_supports(solver, start, stop)
    for i in range(start, stop):
        if solver.blocks[i].loaded_lanes:
            by_size_and_plane(presolve_contact, solver, solver.blocks[i])
    _resist_rolling(solver, SOLVE, start, stop)


def bounce(solver: Solver, start: int, stop: int) -> None:
    """Apply restitution."""
    solver.bounce.call(address_of(solver), start, stop)


@kernel
def solve(solver: Solver, start: int, stop: int) -> None:
    """Run the biased iteration, and note whether any lane needs relaxing."""
    _turn_supports(solver, start, stop)
    unconverged = 0
    for i in range(start, stop):
        block = solver.blocks[i]
        if block.loaded_lanes or by_size_and_plane(may_touch, solver, block):
            if solver.softness.slip_bias_rate > 0:
                by_size_and_plane(solve_with_slip_bias, solver, block)
            else:
                by_size_and_plane(solve_contact, solver, block)
            unconverged |= block.unconverged_lanes
    if unconverged and not solver.needs_iteration:  # Threads share the flag, so it is written only once.
        solver.needs_iteration = True
    _resist_rolling(solver, SOLVE, start, stop)


@kernel
def relax(solver: Solver, start: int, stop: int) -> None:
    """Run the relax iteration on the lanes that need it."""
    for i in range(start, stop):
        block = solver.blocks[i]
        if block.loaded_lanes and block.unconverged_lanes:
            by_size_and_plane(relax_contact, solver, block)
    _resist_rolling(solver, RELAX, start, stop)


@kernel
def store(solver: Solver, start: int, stop: int) -> None:
    """Hand on the impulses of the step, and the forces that the next one starts from."""
    for i in range(start, stop):
        by_size(store_impulses, solver, solver.blocks[i])
        if solver.state.settings.warm_start:
            by_size(store_forces, solver, solver.blocks[i])
