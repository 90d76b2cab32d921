"""Stage 6: write the step's results to the components, all or nothing."""

from jostle.collision.collider import NO_TREE
from jostle.collision.world import KEPT
from jostle.constants import SOLVER_BODY_GRAIN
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
)
from jostle.pipeline.data.impulses import JointResult
from jostle.pipeline.events.recording import has_room, record
from jostle.pipeline.export.accelerations import begin_accelerations, finish_accelerations
from jostle.pipeline.export.characters import finish_characters, press_characters
from jostle.pipeline.export.manifold_cache import plan_cache, store_cache
from jostle.pipeline.export.records import NON_FINITE, Exporter
from jostle.pipeline.sleep.sleeping import can_sleep_islands, note_switch
from jostle.state.schema.joint import BALL_AXIS_BITS, DRIVE_ROWS, Effort, JointState, chosen_axis
from jostle.state.schema.tables import Move, Push, State


@kernel
def _check(exporter: Exporter) -> int:
    """Refuse a step that is not finite. In a batch, freeze just the world that it is in."""
    dynamics, exporter.culprit = exporter.dynamics, -1
    for i in range(len(dynamics.rows) if dynamics.has_non_finite else 0):
        if not dynamics.end_states[i + 1].is_finite:
            exporter.culprit = dynamics.rows[i]
            if not exporter.isolate_failures:
                return NON_FINITE
            exporter.state.worlds[exporter.state.bodies[exporter.culprit].world].failed = True
            exporter.state.renumbered = True  # so the next build takes its bodies out of the step
    for i in range(len(dynamics.rows) if exporter.culprit >= 0 else 0):
        if exporter.state.worlds[exporter.state.bodies[dynamics.rows[i]].world].failed:
            exporter.collision.identities[dynamics.rows[i]].fingerprint = 0  # Its manifolds are not cached.
    return 0


@kernel
def _write_bodies(exporter: Exporter, start: int, stop: int) -> None:
    """Write the end states of a range of the moving bodies to their components."""
    state, dynamics = exporter.state, exporter.dynamics
    for i in range(start, stop):
        prefetch(state.bodies[dynamics.rows[min(i + LANES, stop - 1)]], lines=2)
        body, end_state = state.bodies[dynamics.rows[i]], dynamics.end_states[i + 1]
        if not state.worlds[body.world].failed:
            body.previous_position, body.previous_rotation = body.position, body.rotation
            # Adding zero turns −0 into 0: which of the two a lane gives can depend on its neighbors.
            body.position = end_state.position + ZERO
            body.rotation = Quat.of(end_state.rotation.vector + ZERO, end_state.rotation.w + 0)
            body.velocity = end_state.velocity + ZERO
            body.angular_velocity = end_state.angular_velocity + ZERO


@kernel
def _carry_contact_forces(exporter: Exporter) -> None:
    """Take over the records that the solver has written. A world that has just failed keeps none."""
    state, carried = exporter.state, exporter.state.carried
    carried.swap(state.next_carried)
    carried.resize(exporter.impulses.solid_manifolds)
    if exporter.culprit >= 0:
        kept = row = 0
        for i in range(len(carried)):
            while state.bodies[row].id < carried[i].a:
                row += 1
            copy_record(carried[kept], carried[i])
            kept += not state.worlds[state.bodies[row].world].failed
        carried.resize(kept)


@kernel
def _carry_forces(joint: JointState, result: JointResult, is_warm: bool) -> None:
    """Keep what the next warm start needs of a joint, or clear it."""
    joint.is_warm = is_warm
    joint.stiffness, joint.busy_time = select(is_warm, (result.stiffness, result.busy_time), (0.0, 0.0))
    for i in range(4):
        joint.slack[i] = select(is_warm, result.slack[i] + 0, 0.0)
    for axis in range(DISTANCE):
        is_locked = is_warm & (joint.locked >> axis & 1 != 0)
        joint.lock_forces[axis] = select(is_locked, result.lock_forces[axis] + 0, 0.0)
    for i in range(AXES * DRIVE_ROWS if joint.driven else 0):
        is_driven = is_warm & (joint.driven >> i // DRIVE_ROWS & 1 != 0)
        joint.drive_forces[i] = select(is_driven, result.drive_forces[i] + 0, 0.0)


@kernel
def _write_joints(exporter: Exporter, start: int, stop: int) -> None:
    """Write the forces of a range of joints, and break those that bore too much."""
    state, rows = exporter.state, exporter.dynamics.joint_rows
    for i in range(start, stop):
        prefetch(state.joints[rows[min(i + LANES, stop - 1)]])
        joint, result = state.joints[rows[i]], exporter.impulses.joints[rows[i]]
        if result.solved and not (
            exporter.isolate_failures and state.worlds[state.bodies[joint.a].world].failed
        ):
            joint.force = result.force + ZERO
            joint.torque = result.torque + ZERO
            joint.angles = result.angles + ZERO
            for axis in range(AXES if joint.locked != BALL_AXIS_BITS or joint.driven else 0):
                joint.efforts[axis] = result.efforts[axis] + 0
            if state.settings.warm_start or joint.is_warm:
                _carry_forces(joint, result, state.settings.warm_start)
            if result.force.length() > joint.break_force or result.torque.length() > joint.break_torque:
                joint.broken = True
                state.joints_changed = True
                exporter.has_broken_joints = True


@kernel
def _count_down(pending: Array[Push] | Array[Move] | Array[Effort]) -> None:
    """Drop the pushes, moves or efforts whose last step this was."""
    kept = 0
    for i in range(len(pending)):
        pending[i].steps -= 1
        if pending[i].steps > 0:
            copy_record(pending[kept], pending[i])
            kept += 1
    pending.resize(kept)


@kernel
def _count_down_efforts(state: State) -> None:
    """Count the efforts down, and keep each joint marked as driven while one lasts."""
    for i in range(len(state.efforts)):
        joint = state.joints[state.efforts[i].row]
        joint.driven &= ~joint.effort_bit
    _count_down(state.efforts)
    for i in range(len(state.efforts)):
        joint = state.joints[state.efforts[i].row]
        joint.driven |= joint.effort_bit & 1 << chosen_axis(joint.main_axis, state.efforts[i].along)


@kernel
def _stop_arrivals(state: State) -> None:
    """Put each kinematic body whose move ends now exactly at its target, and stop it unless it coasts."""
    for i in range(len(state.moves)):
        move, body = state.moves[i], state.bodies[state.moves[i].row]
        if move.steps == 1 and not state.worlds[body.world].failed:
            body.position, body.rotation = move.position, move.rotation
            if not move.coasts:
                body.velocity, body.angular_velocity = ZERO, ZERO


@kernel
def _wake_reached(exporter: Exporter) -> None:
    """Write to the state that the sleepers which build took into this step are awake."""
    state, woken = exporter.state, exporter.sleep.woken
    for i in range(len(woken)):
        body = state.bodies[woken[i]]
        body.asleep = state.worlds[body.world].failed
        note_switch(state, woken[i])


@kernel
def _report(exporter: Exporter) -> None:
    """Note the counts for `Stats`."""
    report = exporter.counts
    for index in range(NO_TREE):
        report.trees[index] = exporter.collision.trees[index].last_update
        exporter.collision.trees[index].last_update = KEPT
    contacts = exporter.contacts
    report.bodies, report.pairs = len(exporter.dynamics.rows), len(contacts.pairs)
    report.contacts, report.reused = exporter.impulses.solid_manifolds, contacts.reused
    report.leaf_pairs = contacts.leaf_pairs
    report.leaf_pairs_in_lanes = contacts.leaf_pairs_in_lanes


@kernel
def export(exporter: Exporter) -> int:
    """Run the stage. It first makes sure of all the room that it needs, so that it writes all or nothing."""
    state = exporter.state
    if _check(exporter) == NON_FINITE:
        return NON_FINITE
    may_sleep = state.settings.sleep or exporter.sleep.watching
    switches = len(exporter.sleep.woken) + (len(exporter.dynamics.rows) if may_sleep else 0)
    if not state.switched.reserve(len(state.switched) + switches):
        return RETRY
    if not has_room(exporter.events) or (may_sleep and not can_sleep_islands(exporter.sleep)):
        return RETRY
    if len(state.vehicles) and not exporter.store_vehicles.code.ready():
        return RETRY
    if not state.settings.warm_start:
        state.carried.resize(0)
        state.cached.resize(0)
    elif plan_cache(exporter):
        store_cache(exporter)
        _carry_contact_forces(exporter)
    else:
        return RETRY
    press_characters(exporter)
    record(exporter.events)  # which takes the manifolds away
    begin_accelerations(exporter)
    parallel(exporter.thread_pool, _write_bodies, exporter, len(exporter.dynamics.rows), SOLVER_BODY_GRAIN)
    finish_accelerations(exporter)
    parallel(
        exporter.thread_pool, _write_joints, exporter, len(exporter.dynamics.joint_rows), SOLVER_BODY_GRAIN
    )
    if len(state.vehicles):
        exporter.store_vehicles.attempt()
    _stop_arrivals(state)
    finish_characters(state)
    _wake_reached(exporter)
    if may_sleep:
        exporter.sleep.sleep_islands.call(address_of(exporter.sleep))
    _count_down(state.pushes)
    _count_down(state.moves)
    _count_down_efforts(state)
    state.time += state.settings.dt
    state.steps += 1
    _report(exporter)
    return 0
