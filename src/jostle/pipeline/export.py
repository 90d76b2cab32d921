"""Stage 6: write the step's results to the components, all or nothing."""

from jostle.collision.collider import NO_TREE
from jostle.collision.world import KEPT
from jostle.constants import MOTION_GRAIN
from jostle.native import ZERO, Quat, copy_record, kernel, parallel, single
from jostle.pipeline.dynamics import Outcome
from jostle.pipeline.physics import NON_FINITE, Physics
from jostle.state.tables import State


def _is_finite(outcome: Outcome) -> bool:
    total = single(outcome.position) + outcome.velocity + outcome.spin + outcome.rotation.vector
    return (total.x + total.y + total.z + outcome.rotation.w) * 0 == 0


@kernel
def _check(physics: Physics) -> int:
    dynamics = physics.dynamics
    for i in range(len(dynamics.rows)):
        if not _is_finite(dynamics.outcomes[i + 1]):
            physics.culprit = dynamics.rows[i]
            if not physics.isolate_failures:
                return NON_FINITE
            physics.state.worlds[physics.state.bodies[physics.culprit].world].failed = True
    return 0


@kernel
def _write_bodies(physics: Physics, start: int, stop: int) -> None:
    state, dynamics = physics.state, physics.dynamics
    for i in range(start, stop):
        body, outcome = state.bodies[dynamics.rows[i]], dynamics.outcomes[i + 1]
        if not state.worlds[body.world].failed:
            body.previous_position, body.previous_rotation = body.position, body.rotation
            # Adding zero turns −0 into 0: which of the two a lane gives can depend on its neighbors.
            body.position = outcome.position + ZERO
            body.rotation = Quat.of(outcome.rotation.vector + ZERO, outcome.rotation.w + 0)
            body.velocity, body.angular_velocity = outcome.velocity + ZERO, outcome.spin + ZERO


@kernel
def _count_down(state: State) -> None:
    """Drop the pushes that have run out, and stop the bodies that have arrived."""
    kept = 0
    for i in range(len(state.pushes)):
        state.pushes[i].steps -= 1
        if state.pushes[i].steps > 0:
            copy_record(state.pushes[kept], state.pushes[i])
            kept += 1
    state.pushes.resize(kept)
    kept = 0
    for i in range(len(state.moves)):
        move = state.moves[i]
        move.steps -= 1
        body = state.bodies[move.row]
        if move.steps > 0:
            copy_record(state.moves[kept], move)
            kept += 1
        elif not state.worlds[body.world].failed:
            body.position, body.rotation = move.position, move.rotation
            body.velocity, body.angular_velocity = ZERO, ZERO
    state.moves.resize(kept)


@kernel
def _report(physics: Physics) -> None:
    report = physics.report
    for index in range(NO_TREE):
        report.trees[index], physics.collision.trees[index].news = physics.collision.trees[index].news, KEPT
    report.pairs, report.contacts = len(physics.narrowphase.pairs), physics.solver.manifold_count
    report.bodies = len(physics.dynamics.rows)


@kernel
def export(physics: Physics) -> int:
    state = physics.state
    if _check(physics) == NON_FINITE:
        return NON_FINITE
    parallel(physics.team, _write_bodies, physics, len(physics.dynamics.rows), MOTION_GRAIN)
    _count_down(state)
    state.time += state.settings.dt
    state.steps += 1
    _report(physics)
    return 0
