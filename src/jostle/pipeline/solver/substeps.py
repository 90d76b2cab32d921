"""The substep loop. docs/solver.md derives it.

It is the soft step of Erin Catto's Box2D 3: a few short substeps, each with one Gauss-Seidel iteration of
sequential impulses on soft constraints, and a relax iteration after the bodies have moved.

Two things differ from Box2D. A solver body holds only what the step has added to the body's *coasting*, which
is its motion at the velocity that it began with. And gravity is applied only once, before the first substep:
each later warm start repeats a body's whole change of velocity, and gravity is a part of that.
"""

from jostle.constants import FRICTION_PRESOLVES, ITERATION_HALVINGS, MAX_BOUNCE_ITERATIONS
from jostle.native import kernel, maximum
from jostle.pipeline.solver import bodies, constraints
from jostle.pipeline.solver.records import Solver


def _iterations_in(solver: Solver, substep: int) -> int:
    """How many biased iterations a substep gets.

    Each substep starts from the last one's answer. So where an island has more iterations than the settings
    name, they are halved several times in the course of the step.
    """
    softness = solver.softness
    halvings = ITERATION_HALVINGS * substep // softness.substeps
    return maximum(softness.iterations >> halvings, solver.state.settings.iterations)


@kernel
def _bounce(solver: Solver) -> None:
    """Apply restitution until no impact is left to pass on to a further body."""
    for _ in range(MAX_BOUNCE_ITERATIONS):
        solver.needs_iteration = False
        constraints.bounce(solver)
        if not solver.needs_iteration:
            break


@kernel
def _plan_relaxing(solver: Solver, substep: int) -> None:
    """Decide whether this substep is sure to need a relax iteration.

    If it is not, a constraint that has not converged can still ask for one by setting `needs_iteration`.
    """
    solver.ends_step = substep == solver.softness.substeps - 1
    solver.relaxes_all = solver.softness.relaxes_always or solver.ends_step
    solver.needs_iteration = (
        solver.relaxes_all or solver.has_restitution or solver.has_rolling or solver.clusters.has_open
    )


@kernel
def take_substeps(solver: Solver) -> None:
    """Solve the partitions in `solver.own_partitions` for a whole step."""
    solver.time, solver.starts_substep = 0.0, 0.0
    bodies.apply_forces(solver)
    constraints.prepare(solver)
    if not solver.state.settings.warm_start:
        for _ in range(FRICTION_PRESOLVES):
            constraints.presolve_friction(solver)

    for substep in range(solver.softness.substeps):
        if substep > 0:
            bodies.warm_start(solver)
        if solver.has_restitution:
            _bounce(solver)

        _plan_relaxing(solver, substep)
        for iteration in range(_iterations_in(solver, substep)):
            solver.starts_substep = 1.0 if substep > 0 and iteration == 0 else 0.0
            constraints.solve(solver)

        bodies.integrate_positions(solver)
        solver.time = solver.softness.h * (substep + 1)
        if solver.needs_iteration:
            constraints.relax(solver)

    constraints.store(solver)
