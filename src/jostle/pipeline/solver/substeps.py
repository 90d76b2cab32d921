"""The substep loop. docs/solver.md derives it.

It is the soft step of Erin Catto's Box2D 3: a few short substeps, each with one Gauss-Seidel iteration of
sequential impulses on soft constraints, and a relax iteration after the bodies have moved.
"""

from jostle.constants import FRICTION_PRESOLVES, ITERATION_HALVINGS, MAX_BOUNCE_ITERATIONS
from jostle.native import kernel, maximum
from jostle.pipeline.solver import bodies, constraints
from jostle.pipeline.solver.records import Solver


def _iterations_in(solver: Solver, substep: int) -> int:
    """Each substep starts from the last one's answer, so the further iterations of an island can tail off."""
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
    """Decide whether a relax iteration is certain.

    If not, any constraint that has not converged asks for it.
    """
    joints = solver.joints
    solver.relaxes_all = solver.softness.relaxes_always or substep == solver.softness.substeps - 1
    has_couplings = joints.has_loose_gears or len(joints.trees) > 0
    solver.needs_iteration = (
        solver.relaxes_all or solver.has_restitution or solver.has_rolling or has_couplings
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
