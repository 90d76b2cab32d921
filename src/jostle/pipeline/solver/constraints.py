"""The passes that the substep loop makes over every kind of constraint.

Each pass takes the contacts and joints of the blocks color by color, and then the open clusters, which
`articulations/` solves to convergence. Vehicles come first, so that what they press on has the last word.
"""

from jostle.native import address_of, kernel
from jostle.pipeline.solver.contacts import passes as contacts
from jostle.pipeline.solver.records import PREPARE, RELAX, SOLVE, STORE, Solver
from jostle.pipeline.solver.schedule.loops import CONTACTS_ONLY, for_all_colors, visit_blocks


@kernel
def _prepare_blocks(solver: Solver, start: int, stop: int) -> None:
    visit_blocks(contacts.prepare, PREPARE, solver, start, stop)


@kernel
def _presolve_blocks(solver: Solver, start: int, stop: int) -> None:
    visit_blocks(contacts.presolve_friction, CONTACTS_ONLY, solver, start, stop)


@kernel
def _bounce_blocks(solver: Solver, start: int, stop: int) -> None:
    visit_blocks(contacts.bounce, CONTACTS_ONLY, solver, start, stop)


@kernel
def _solve_blocks(solver: Solver, start: int, stop: int) -> None:
    visit_blocks(contacts.solve, SOLVE, solver, start, stop)


@kernel
def _relax_blocks(solver: Solver, start: int, stop: int) -> None:
    """The last relax iteration leaves the blocks final, so they are stored while they are in the cache."""
    visit_blocks(contacts.relax, RELAX, solver, start, stop)
    if solver.ends_step:
        visit_blocks(contacts.store, STORE, solver, start, stop)


@kernel
def _on_clusters(solver: Solver, phase: int) -> None:
    """Run a phase on the open clusters, if there are any."""
    if solver.clusters.has_open:
        solver.clusters.solve.call(address_of(solver), phase)


@kernel
def _on_vehicles(solver: Solver, phase: int) -> None:
    """Run a phase on the vehicles, if any move."""
    if len(solver.vehicles.active):
        solver.vehicles.solve.call(address_of(solver), phase)


@kernel
def _relax_vehicles(solver: Solver) -> None:
    """Their springs are real ones, so they are relaxed only where every constraint is."""
    if solver.relaxes_all:
        _on_vehicles(solver, RELAX)


def prepare(solver: Solver) -> None:
    """Build each constraint's rows, and warm start it with the impulses that it is expected to need."""
    for_all_colors(_prepare_blocks, solver, True)
    _on_vehicles(solver, PREPARE)
    _on_clusters(solver, PREPARE)


def presolve_friction(solver: Solver) -> None:
    """Improve the guess of static friction, before anything can slip."""
    for_all_colors(_presolve_blocks, solver, False)


def bounce(solver: Solver) -> None:
    """Apply restitution wherever two bodies hit within this substep."""
    for_all_colors(_bounce_blocks, solver, False)


def solve(solver: Solver) -> None:
    """Run one biased iteration, in which each constraint is a stiff, damped spring."""
    _on_vehicles(solver, SOLVE)
    for_all_colors(_solve_blocks, solver, True)
    _on_clusters(solver, SOLVE)


def relax(solver: Solver) -> None:
    """Run one rigid iteration with no bias, which takes back the speed that the springs have added."""
    _relax_vehicles(solver)
    for_all_colors(_relax_blocks, solver, True)
    _on_clusters(solver, RELAX)


@kernel
def store(solver: Solver) -> None:
    """Hand on what the vehicles and the open clusters have found. The blocks did so in their last relax."""
    _on_vehicles(solver, STORE)
    _on_clusters(solver, STORE)
