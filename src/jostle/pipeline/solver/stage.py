"""The solve stage: color the constraints, then sweep over them in each substep."""

from collections.abc import Callable

from jostle.collision.collider import Collider
from jostle.constants import (
    BLOCK_GRAIN,
    DAMPING_RATIO,
    MAX_BOUNCE_SWEEPS,
    MAX_FREQUENCY,
    MOTION_GRAIN,
    STIFFNESS,
)
from jostle.native import RETRY, ZERO, kernel, minimum, parallel, select, single, sqrt, zero_record
from jostle.pipeline.contact import SOLID
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.coloring import CONTACTS, bucket_for, lay_out
from jostle.pipeline.solver.contact_impulses import push_contact, relax_contact
from jostle.pipeline.solver.contact_rows import prepare_contact
from jostle.pipeline.solver.sizes import by_size
from jostle.pipeline.solver.work import Contact, Softness


def _vertex(collider: Collider) -> int:
    return select(collider.dynamic, collider.slot, ~collider.slot)


@kernel
def _list_edges(physics: Physics) -> int:
    solver, work, colliders = physics.solver, physics.narrowphase, physics.collision.colliders
    if not solver.edges.resize(len(work.manifolds)):
        return RETRY
    count, restitution, rolling = 0, 0.0, 0.0
    for i in range(len(work.pairs)):
        pair = work.pairs[i]
        a, b = _vertex(colliders[pair.a]), _vertex(colliders[pair.b])
        for index in range(pair.first, pair.first + pair.count):
            manifold, edge = work.manifolds[index], solver.edges[count]
            edge.a, edge.b, edge.item, edge.bucket = a, b, index, bucket_for(CONTACTS, manifold.count)
            wanted = (manifold.count > 0) & (manifold.role == SOLID) & (a & b >= 0)
            restitution = max(restitution, select(wanted, manifold.restitution, 0.0))
            rolling = max(rolling, select(wanted, manifold.rolling_friction, 0.0))
            count += wanted
    solver.edges.resize(count)
    solver.manifold_count, solver.bouncy, solver.rolling = count, restitution > 0, rolling > 0
    return 0


def _set_softness(softness: Softness, h: float, iterations: int) -> None:
    """Sweeps take a while to find a force, and that lag limits how stiff a spring can be."""
    frequency = minimum(STIFFNESS * sqrt(single(iterations)) / h, MAX_FREQUENCY)
    lead = 2 * DAMPING_RATIO + h * frequency
    softness.rate, softness.stiffness = frequency / lead, h * frequency * frequency
    softness.scale = 1 - 1 / (1 + h * frequency * lead)


@kernel
def _start_motions(physics: Physics, start: int, stop: int) -> None:
    dynamics, h = physics.dynamics, physics.solver.h
    for i in range(start, stop):
        motion, earlier = dynamics.motions[i], dynamics.earlier[i]
        zero_record(motion)
        earlier.velocity, earlier.spin = ZERO, ZERO
        if i < len(dynamics.bodies):
            body = dynamics.bodies[i]
            motion.velocity, motion.spin = body.acceleration * h, body.spin_acceleration * h


@kernel
def _repeat_changes(physics: Physics, start: int, stop: int) -> None:
    """The last substep's forces and impulses act again, as each body repeats its change of velocity."""
    for i in range(start, stop):
        motion, earlier = physics.dynamics.motions[i], physics.dynamics.earlier[i]
        velocity, spin = motion.velocity, motion.spin
        motion.velocity, motion.spin = velocity + (velocity - earlier.velocity), spin + (spin - earlier.spin)
        earlier.velocity, earlier.spin = velocity, spin


@kernel
def _advance(physics: Physics, start: int, stop: int) -> None:
    h = physics.solver.h
    for i in range(start, stop):
        motion = physics.dynamics.motions[i]
        motion.shift, motion.turn = motion.shift.plus(motion.velocity, h), motion.turn.plus(motion.spin, h)


@kernel
def _over_color(
    formula: Callable[[Physics, Contact, int], None], physics: Physics, start: int, stop: int
) -> None:
    first = physics.solver.colors[physics.solver.color].first_contact
    for index in range(first + start, first + stop):
        by_size(formula, physics, physics.solver.contacts[index])


@kernel
def _prepare(physics: Physics, start: int, stop: int) -> None:
    _over_color(prepare_contact, physics, start, stop)


@kernel
def _push(physics: Physics, start: int, stop: int) -> None:
    _over_color(push_contact, physics, start, stop)


@kernel
def _relax(physics: Physics, start: int, stop: int) -> None:
    _over_color(relax_contact, physics, start, stop)


@kernel
def _sweep(physics: Physics, task: Callable[[Physics, int, int], None]) -> None:
    solver = physics.solver
    for index in range(len(solver.colors)):
        solver.color = index
        parallel(physics.team, task, physics, solver.colors[index].contacts, BLOCK_GRAIN)


@kernel
def _bounce(physics: Physics) -> None:
    solver = physics.solver
    for _ in range(MAX_BOUNCE_SWEEPS if solver.bouncy else 0):
        solver.bounced = False
        for index in range(len(solver.colors)):
            solver.color = index
            physics.team.run(solver.bounce, physics, solver.colors[index].contacts, BLOCK_GRAIN)
        if not solver.bounced:
            break


@kernel
def solve(physics: Physics) -> int:
    solver, dynamics, settings, team = physics.solver, physics.dynamics, physics.state.settings, physics.team
    if _list_edges(physics) == RETRY or lay_out(solver, dynamics) == RETRY:
        return RETRY
    if solver.bouncy and not solver.bounce.ready():
        return RETRY
    solver.h, solver.max_push_speed = single(settings.dt / settings.substeps), settings.max_push_speed
    _set_softness(solver.softness, solver.h, settings.iterations)
    solver.time = 0.0
    parallel(team, _start_motions, physics, len(dynamics.motions), MOTION_GRAIN)
    _sweep(physics, _prepare)

    for substep in range(settings.substeps):
        if substep:
            parallel(team, _repeat_changes, physics, len(dynamics.bodies), MOTION_GRAIN)
        _bounce(physics)
        for iteration in range(settings.iterations):
            solver.tally = 1.0 if substep > 0 and iteration == 0 else 0.0
            _sweep(physics, _push)
        parallel(team, _advance, physics, len(dynamics.bodies), MOTION_GRAIN)
        solver.time = solver.h * (substep + 1)
        if settings.substeps > 1:  # a single substep is the classic loop, which ends as the bodies move
            _sweep(physics, _relax)
    return 0
