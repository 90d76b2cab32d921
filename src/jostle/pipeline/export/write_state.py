"""Stage 6: write the step's results to the components, all or nothing."""

from jostle.collision.collider import NO_TREE
from jostle.collision.world import KEPT
from jostle.constants import MOTION_GRAIN
from jostle.geometry.joint_axes import AXES, DISTANCE
from jostle.math import ZERO, Quat
from jostle.native import (
    LANES,
    RETRY,
    Array,
    address_of,
    copy_record,
    kernel,
    parallel,
    prefetch,
    select,
    single,
)
from jostle.pipeline.data.bodies import Outcome
from jostle.pipeline.events.recording import has_room, record
from jostle.pipeline.export.manifold_cache import plan_cache, store_cache
from jostle.pipeline.physics import NON_FINITE, Physics
from jostle.pipeline.sleep.sleeping import can_doze, note_switch
from jostle.pipeline.solver.contacts.warm_starting import store_forces
from jostle.pipeline.solver.joints.records import JointOutcome
from jostle.state.schema.joint import LAWS, Effort, JointState
from jostle.state.schema.tables import Move, Push, State


def _is_finite(outcome: Outcome) -> bool:
    total = single(outcome.position) + outcome.velocity + outcome.spin + outcome.rotation.vector
    return (total.x + total.y + total.z + outcome.rotation.w) * 0 == 0


@kernel
def _look_over(physics: Physics, start: int, stop: int) -> None:
    for i in range(start, stop):
        if not _is_finite(physics.dynamics.outcomes[i + 1]):
            physics.culprit = i


@kernel
def _check(physics: Physics) -> int:
    dynamics, physics.culprit = physics.dynamics, -1
    parallel(physics.team, _look_over, physics, len(dynamics.rows), MOTION_GRAIN)
    for i in range(len(dynamics.rows) if physics.culprit >= 0 else 0):
        if not _is_finite(dynamics.outcomes[i + 1]):
            physics.culprit = dynamics.rows[i]
            if not physics.isolate_failures:
                return NON_FINITE
            physics.state.worlds[physics.state.bodies[physics.culprit].world].failed = True
            physics.state.renumbered = True  # so the next build takes its bodies out of the step
    return 0


@kernel
def _write_bodies(physics: Physics, start: int, stop: int) -> None:
    state, dynamics = physics.state, physics.dynamics
    for i in range(start, stop):
        prefetch(state.bodies[dynamics.rows[min(i + LANES, stop - 1)]], lines=2)
        body, outcome = state.bodies[dynamics.rows[i]], dynamics.outcomes[i + 1]
        if not state.worlds[body.world].failed:
            body.previous_position, body.previous_rotation = body.position, body.rotation
            # Adding zero turns −0 into 0: which of the two a lane gives can depend on its neighbors.
            body.position = outcome.position + ZERO
            body.rotation = Quat.of(outcome.rotation.vector + ZERO, outcome.rotation.w + 0)
            body.velocity, body.angular_velocity = outcome.velocity + ZERO, outcome.spin + ZERO


@kernel
def _carry_forces(joint: JointState, outcome: JointOutcome, is_warm: bool) -> None:
    joint.is_warm = is_warm
    joint.stiffness, joint.busy_time = select(is_warm, (outcome.stiffness, outcome.busy_time), (0.0, 0.0))
    for i in range(4):
        joint.slack[i] = select(is_warm, outcome.slack[i] + 0, 0.0)
    for axis in range(DISTANCE):
        is_locked = is_warm & (joint.locked >> axis & 1 != 0)
        joint.lock_forces[axis] = select(is_locked, outcome.lock_forces[axis] + 0, 0.0)
    for i in range(AXES * LAWS if joint.driven else 0):
        is_driven = is_warm & (joint.driven >> i // LAWS & 1 != 0)
        joint.law_forces[i] = select(is_driven, outcome.law_forces[i] + 0, 0.0)


@kernel
def _write_joints(physics: Physics, start: int, stop: int) -> None:
    state = physics.state
    for row in range(start, stop):
        prefetch(state.joints[min(row + LANES, stop - 1)])
        joint, outcome = state.joints[row], physics.solver.joints.outcomes[row]
        if outcome.solved and not (
            physics.isolate_failures and state.worlds[state.bodies[joint.a].world].failed
        ):
            joint.force = outcome.force + ZERO
            joint.torque = outcome.torque + ZERO
            joint.angles = outcome.angles + ZERO
            if state.settings.warm_start or joint.is_warm:
                _carry_forces(joint, outcome, state.settings.warm_start and outcome.link < 0)
            if outcome.force.length() > joint.break_force or outcome.torque.length() > joint.break_torque:
                joint.broken, state.joints_changed, physics.has_news = True, True, True


@kernel
def _count_down(pending: Array[Push] | Array[Move] | Array[Effort]) -> None:
    kept = 0
    for i in range(len(pending)):
        pending[i].steps -= 1
        if pending[i].steps > 0:
            copy_record(pending[kept], pending[i])
            kept += 1
    pending.resize(kept)


@kernel
def _count_down_efforts(state: State) -> None:
    for i in range(len(state.efforts)):
        joint = state.joints[state.efforts[i].row]
        joint.driven &= ~joint.effort_bit
    _count_down(state.efforts)
    for i in range(len(state.efforts)):
        joint = state.joints[state.efforts[i].row]
        joint.driven |= joint.effort_bit


@kernel
def _stop_arrivals(state: State) -> None:
    for i in range(len(state.moves)):
        move, body = state.moves[i], state.bodies[state.moves[i].row]
        if move.steps == 1 and not state.worlds[body.world].failed:
            body.position, body.rotation = move.position, move.rotation
            body.velocity, body.angular_velocity = ZERO, ZERO


@kernel
def _wake_roused(physics: Physics) -> None:
    state, roused = physics.state, physics.sleep.roused
    for i in range(len(roused)):
        body = state.bodies[roused[i]]
        body.asleep = state.worlds[body.world].failed
        note_switch(state, roused[i])


@kernel
def _report(physics: Physics) -> None:
    report = physics.report
    for index in range(NO_TREE):
        report.trees[index], physics.collision.trees[index].news = physics.collision.trees[index].news, KEPT
    report.pairs, report.contacts = len(physics.narrowphase.pairs), physics.solver.manifold_count
    report.bodies, report.leaf_pairs, report.leaf_pairs_in_lanes = len(physics.dynamics.rows), 0, 0
    report.reused = 0
    for i in range(len(physics.narrowphase.slots)):
        slot = physics.narrowphase.slots[i]
        report.leaf_pairs += slot.leaf_pairs + slot.reused_count
        report.leaf_pairs_in_lanes += slot.leaf_pairs + slot.reused_count - slot.exact_count
        report.reused += slot.reused_count


@kernel
def export(physics: Physics) -> int:
    state = physics.state
    if _check(physics) == NON_FINITE:
        return NON_FINITE
    dozes = state.settings.sleep or physics.sleep.watching
    switches = len(physics.sleep.roused) + (len(physics.dynamics.rows) if dozes else 0)
    if not state.switched.reserve(len(state.switched) + switches):
        return RETRY
    if not has_room(physics) or (dozes and not can_doze(physics)):
        return RETRY
    if not state.settings.warm_start:
        state.carried.resize(0)
        state.cached.resize(0)
    elif plan_cache(physics):
        store_cache(physics)
        store_forces(physics)
    else:
        return RETRY
    record(physics)  # which takes the manifolds away
    parallel(physics.team, _write_bodies, physics, len(physics.dynamics.rows), MOTION_GRAIN)
    parallel(physics.team, _write_joints, physics, len(state.joints), MOTION_GRAIN)
    _stop_arrivals(state)
    _wake_roused(physics)
    if dozes:
        physics.sleep.doze.call(address_of(physics))
    _count_down(state.pushes)
    _count_down(state.moves)
    _count_down_efforts(state)
    state.time += state.settings.dt
    state.steps += 1
    _report(physics)
    return 0
