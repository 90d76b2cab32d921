"""Times how long each body has rested, and puts an island to sleep once all its bodies have."""

from jostle.constants import DRIFT_TIME, REST_SIZE, SLEEP_TIME, SOLVER_BODY_GRAIN, SWING_TIME
from jostle.geometry.joint_axes import AXES
from jostle.math import ZERO, Vec3, dot
from jostle.native import kernel, parallel, reciprocal, select, single
from jostle.pipeline.data.bodies import damped_share, damping_factor
from jostle.pipeline.data.joint_graph import tie_count, tied_joints
from jostle.pipeline.data.union_find import find_root, unite
from jostle.pipeline.sleep.records import Sleep, Swing
from jostle.pipeline.sleep.waking import end_of
from jostle.state.schema.body import BodyState
from jostle.state.schema.joint import NO_MOTOR, JointState
from jostle.state.schema.tables import State

RESTLESS, INERT = 0, -1  # in place of a slot: what keeps an island awake, and what has no say


def _speed_bound(velocity: Vec3, spin: Vec3, extent: float) -> float:
    """|v| + |ω| r, which no point of a body exceeds."""
    return velocity.length() + spin.length() * extent


@kernel
def _is_mid_swing(swing: BodyState | Swing, trend: int, is_slow: bool, dt: float) -> bool:
    """Follow a body's swing for one more step, in which its speed rose (1), fell (−1) or was steady (0).

    A body at a turning point is slow, but far from equilibrium. It is in equilibrium where its speed is
    steady or peaks, so only there does that speed show whether it rests. A swing is the time between two such
    moments. Jitter has short swings, and shows its peaks well within the time that sleep takes. A long swing
    is no rest, unless an earlier one peaked under the sleep speed: then the body only sways.
    """
    time = swing.swing_time
    if time > 0 and trend <= 0:
        swing.sways, time = swing.sways or time >= SWING_TIME, 0.0
    swing.swing_time = trend * min(abs(time) + dt, SWING_TIME)
    swing.sways &= is_slow
    return abs(swing.swing_time) >= SWING_TIME and not swing.sways


@kernel
def _rests(sleep: Sleep, slot: int) -> bool:
    """Whether the body is slow, and not about to speed up. A kinematic one must stand quite still."""
    row, settings = sleep.dynamics.rows[slot - 1], sleep.state.settings
    body = sleep.state.bodies[row]
    collider = sleep.collision.colliders[row]
    dt = single(settings.dt)
    if not collider.dynamic:
        return (abs(collider.velocity) + abs(collider.angular_velocity)).largest() == 0
    extent = select(collider.outer_radius > 0, collider.outer_radius, 1.0)
    speed = _speed_bound(body.velocity, body.angular_velocity, extent)
    # A body that is pushed out of an overlap moves, and yet keeps no velocity.
    turn = (body.rotation * body.previous_rotation.inverse()).vector.length() * 2
    travel = single(body.position - body.previous_position).length() + turn * extent
    start = sleep.dynamics.bodies[slot]
    # In weak gravity a fall starts slowly, and must not be taken for rest.
    gravity = sleep.state.worlds[body.world].gravity * body.gravity_scale
    falls = dot(body.velocity - start.velocity, gravity) > 0.9 * dot(gravity, gravity) * dt
    limit = settings.sleep_speed * min(extent / REST_SIZE, 1.0)
    is_slow = max(speed, travel / dt) < limit and not falls

    start_spin = start.angular_velocity * reciprocal(
        damping_factor(body, dt, damped_share(body.angular_damping, dt))
    )
    change = _speed_bound(body.velocity - start.velocity, body.angular_velocity - start_spin, extent)
    trend = select(speed > _speed_bound(start.velocity, start_spin, extent), 1, -1)
    trend = select(change * DRIFT_TIME > limit * dt, trend, 0)
    if sleep.state.worlds[body.world].failed:  # Its state is frozen.
        return is_slow
    if settings.sleep:
        return not _is_mid_swing(body, trend, is_slow, dt) and is_slow
    return not _is_mid_swing(sleep.swings[row], trend, is_slow, dt) and is_slow


@kernel
def _time_rests(sleep: Sleep, start: int, stop: int) -> None:
    """Advance the time for which each body in a range has rested, and note those that are ready to sleep."""
    settings = sleep.state.settings
    for slot in range(start + 1, stop + 1):
        body, rests = sleep.state.bodies[sleep.dynamics.rows[slot - 1]], _rests(sleep, slot)
        sleep.parents[slot] = RESTLESS
        if not rests and sleep.resting_time > 0:  # threads share it, so write it only once
            sleep.resting_time = 0.0
        if settings.sleep and not sleep.state.worlds[body.world].failed:
            body.rest_time = select(rests, min(body.rest_time + single(settings.dt), SLEEP_TIME), 0.0)
            if body.rest_time >= SLEEP_TIME and _vertex(sleep, sleep.dynamics.rows[slot - 1]) == slot:
                sleep.parents[slot] = slot


@kernel
def _vertex(sleep: Sleep, row: int) -> int:
    """A body's vertex in the sleep graph, which for a dynamic body is its slot.

    A conveyor is `RESTLESS`, and so is a kinematic body that moves. Any other body is `INERT`.
    """
    if row < 0:
        return INERT
    collider = sleep.collision.colliders[row]
    if abs(collider.surface_velocity).largest() > 0:
        return RESTLESS
    if collider.dynamic:
        return collider.slot
    return RESTLESS if (abs(collider.velocity) + abs(collider.angular_velocity)).largest() > 0 else INERT


@kernel
def _unite(sleep: Sleep, a: int, b: int) -> None:
    if a | b >= 0:
        unite(sleep.parents, a, b)


@kernel
def _keep_awake(sleep: Sleep, joint: JointState) -> None:
    """Keep the islands of a joint's two bodies awake."""
    _unite(sleep, _vertex(sleep, joint.a), RESTLESS)
    _unite(sleep, _vertex(sleep, joint.b), RESTLESS)


@kernel
def _runs(joint: JointState) -> bool:
    """Whether a joint has a motor that keeps it moving."""
    for index in range(AXES if joint.driven else 0):
        axis = joint.axes[index]
        if axis.motor != NO_MOTOR and axis.target_velocity != 0 and axis.max_force > 0:
            return True
    return False


@kernel
def _find_islands(sleep: Sleep) -> None:
    """Unite the bodies that touch or are joined, and unite with `RESTLESS` whatever is being driven."""
    state, pairs, joints = sleep.state, sleep.contacts.pairs, sleep.state.joints
    for i in range(len(pairs)):
        _unite(sleep, _vertex(sleep, pairs[i].a), _vertex(sleep, pairs[i].b))
    for i in range(len(sleep.dynamics.joint_rows)):
        row = sleep.dynamics.joint_rows[i]
        if joints[row].alive:
            _unite(sleep, _vertex(sleep, joints[row].a), _vertex(sleep, joints[row].b))
            if joints[row].broken or _runs(joints[row]):
                _keep_awake(sleep, joints[row])
    for i in range(tie_count(state)):
        one, other = tied_joints(state, i)
        follower, leader = joints[one], joints[other]
        for ends in range(4):
            a, b = end_of(follower, ends & 1), end_of(leader, ends >> 1)
            _unite(sleep, _vertex(sleep, a), _vertex(sleep, b))
    for i in range(len(state.pushes)):
        _unite(sleep, _vertex(sleep, state.pushes[i].row), RESTLESS)
    for i in range(len(state.efforts)):
        _keep_awake(sleep, joints[state.efforts[i].row])
    for i in range(len(state.vehicles)):
        if state.vehicles[i].throttle != 0:
            _unite(sleep, _vertex(sleep, state.vehicles[i].row), RESTLESS)
    for i in range(len(state.wheels)):
        wheel = state.wheels[i]
        if wheel.torque != 0 or abs(wheel.motion.spin) * wheel.radius > state.settings.sleep_speed:
            _unite(sleep, _vertex(sleep, wheel.row), RESTLESS)


@kernel
def note_switch(state: State, row: int) -> None:
    """Tell the snapshots that a body woke or fell asleep. Export has made the room."""
    if len(state.switched) >= len(state.bodies):
        state.switches_lost = True
        state.switched.resize(0)
    state.switched.append(row)


@kernel
def _put_to_sleep(sleep: Sleep, row: int) -> None:
    state, body = sleep.state, sleep.state.bodies[row]
    body.asleep, body.velocity, body.angular_velocity = True, ZERO, ZERO
    body.previous_position, body.previous_rotation = body.position, body.rotation
    body.swing_time, body.sways = 0.0, False
    state.changed.append(row)
    state.has_sleepers, state.new_sleepers = True, True
    note_switch(state, row)


@kernel
def can_sleep_islands(sleep: Sleep) -> bool:
    """Whether `sleep_islands` has its code, and room for all that it may write."""
    state, moving = sleep.state, len(sleep.dynamics.rows)
    fits = sleep.parents.resize(moving + 1) & state.changed.reserve(len(state.changed) + moving)
    return sleep.sleep_islands.ready() & fits


@kernel
def sleep_islands(sleep: Sleep) -> int:
    """Put the islands that have rested to sleep.

    Call it once the new poses are written, and before pushes are counted down.
    """
    state, rows = sleep.state, sleep.dynamics.rows
    sleep.parents[RESTLESS] = RESTLESS
    sleep.resting_time += single(state.settings.dt)
    if len(state.pushes) + len(state.moves) + len(state.efforts):
        sleep.resting_time = 0.0
    parallel(sleep.thread_pool, _time_rests, sleep, len(rows), SOLVER_BODY_GRAIN)
    ready = 0
    for slot in range(1, len(rows) + 1):
        ready += sleep.parents[slot] != RESTLESS
    if ready:
        _find_islands(sleep)
        for slot in range(1, len(rows) + 1):
            if find_root(sleep.parents, slot) != RESTLESS:
                _put_to_sleep(sleep, rows[slot - 1])
    return 0
