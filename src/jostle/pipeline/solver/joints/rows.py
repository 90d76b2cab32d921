"""Measures joints: their coordinates and rows at the bodies' present poses.

Contacts keep their rows for a whole step. Joints cannot: a swinging one would lose its energy, and a taut
chain would shake itself apart.
"""

from collections.abc import Iterable

from jostle.constants import LEAST_MOBILITY
from jostle.geometry.joint_axes import DISTANCE, RX, coordinate, is_linear, part_rate
from jostle.math import IDENTITY, UNIT_AXES, ZERO, Mat3, Quat, Vec3, cross, dot, sin_cos
from jostle.native import (
    LANES,
    double,
    fma,
    gather,
    maximum,
    memory_barrier,
    prefetch,
    scatter,
    select,
    single,
    value_barrier,
    where_needed,
)
from jostle.pipeline.data.bodies import store_velocities, turning
from jostle.pipeline.data.impulses import JointOutcome
from jostle.pipeline.solver.joints.records import Joint, Pattern
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import LAWS, Axis

BREAKING_EXCESS = 1e-3  # of its strength, which a joint may exceed so that export sees it break
AXIS_FIELDS = Axis.dtype().names or ()


def fetch_joints(solver: Solver, block: int) -> None:
    for i in range(LANES):
        prefetch(solver.state.joints[solver.seats[block * LANES + i].item], lines=2)


def load_joint(solver: Solver, joint: Joint, pattern: Pattern) -> None:
    """Copy what holds for the whole step."""
    state, ends = solver.state, joint.ends
    source, used = gather(state.joints, ends.item), ends.size > 0
    sides = (
        (joint.a, ends.slot_a, source.a, source.anchor_a),
        (joint.b, ends.slot_b, source.b, source.anchor_b),
    )
    origins, reaches, rotations, velocities = [], [], [], []
    for side, slot, row, anchor in sides:
        body, pose = gather(solver.dynamics.bodies, slot), gather(state.bodies, maximum(row, 0))
        side.inverse_mass = body.inverse_mass
        side.inverse_inertia_root = body.inverse_inertia_root
        side.turn_rate = body.turn_rate
        side.angular_velocity = body.angular_velocity
        rotations.append(select(row < 0, IDENTITY, pose.rotation))
        origins.append(select(row < 0, anchor, pose.position))
        reaches.append(select(row < 0, ZERO, pose.rotation.rotate(single(anchor))))
        side.arm = select(slot == 0, ZERO, reaches[-1] - pose.rotation.rotate(pose.center_of_mass))
        velocities.append(body.velocity)
    joint.offset = single(origins[0] - origins[1] + double(reaches[0]) - double(reaches[1]))
    joint.velocity, joint.force = velocities[0] - velocities[1], ZERO
    for axis in pattern.axes:
        joint.rows[axis].impulse = 0.0
    duration = single(state.settings.dt) * (1 + BREAKING_EXCESS)
    joint.max_impulse = single(source.break_force) * duration
    if not pattern.turns:
        return
    joint.law_rate, joint.law_gain = solver.softness.of_joint(ends.share, is_lock=False)
    joint.max_angular_impulse = single(source.break_torque) * duration
    joint.frame_a, joint.frame_b = rotations[0] * source.frame_a, rotations[1] * source.frame_b
    joint.torque, joint.angles = ZERO, source.angles
    joint.distance_axes, joint.swing_axes = source.distance_axes, source.swing_axes
    joint.locked, joint.driven = select(used, (source.locked, source.driven), (0, 0))
    effort = gather(solver.impulses.joints, ends.item).effort
    for axis in pattern.axes:
        drive = joint.drives[axis]
        for name in AXIS_FIELDS if axis in pattern.driven else ["low"]:
            setattr(drive.axis, name, getattr(source.axes[axis], name))
        if axis in pattern.driven:
            drive.effort = select(source.main_axis == axis, effort, 0.0)
            for law in range(LAWS):
                drive.impulses[law] = 0.0


def can_move(joint: Joint, axis: int, response: float) -> bool:
    """Whether an axis's own response is more than the rounding that the bodies' `lock` leaves of it."""
    a, b = joint.a, joint.b
    turns = sum(dot(column, column) for column in (*a.inverse_inertia_root, *b.inverse_inertia_root))
    return response > LEAST_MOBILITY * select(
        is_linear(axis), (a.inverse_mass + b.inverse_mass).largest(), turns
    )


class JointPair:
    """A joint's two bodies, held in registers while its rows are worked on."""

    def __init__(self, solver: Solver, joint: Joint, pattern: Pattern) -> None:
        self.joint, self.pattern = joint, pattern
        self.a = gather(solver.dynamics.solver_bodies, joint.ends.motion_a)
        self.b = gather(solver.dynamics.solver_bodies, joint.ends.motion_b)

    def is_locked(self, axis: int) -> bool:
        if axis not in self.pattern.locked or self.pattern.pinned:
            return axis in self.pattern.locked
        return self.joint.locked >> axis & 1 != 0

    def push_direction(self, axis: int) -> Vec3:
        if not is_linear(axis):
            return ZERO
        return UNIT_AXES[axis] if self.pattern.pinned else self.joint.rows[axis].direction

    def speed(self, axis: int) -> float:
        row = self.joint.rows[axis]
        linear = dot(self.a.velocity - self.b.velocity, self.push_direction(axis), row.speed)
        return dot(self.b.angular_velocity, row.lever_b, dot(self.a.angular_velocity, row.lever_a, linear))

    def response(self, first: int, second: int) -> float:
        """The speed along one axis that a unit impulse along another gives."""
        one, other = self.joint.rows[first], self.joint.rows[second]
        moved = (self.joint.a.inverse_mass + self.joint.b.inverse_mass) * self.push_direction(first)
        return dot(
            moved,
            self.push_direction(second),
            dot(one.lever_b, other.lever_b, dot(one.lever_a, other.lever_a)),
        )

    def combined(self, impulses: Iterable[tuple[int, float]]) -> Mat3:
        """Impulses along axes, as the linear impulse on a, and the changes of a's and of b's spin."""
        linear = on_a = on_b = ZERO
        memory_barrier()
        for axis, impulse in impulses:
            row = self.joint.rows[axis]
            linear = linear.plus(self.push_direction(axis), impulse)
            on_a, on_b = on_a.plus(row.lever_a, impulse), on_b.plus(row.lever_b, impulse)
        return Mat3(linear, on_a, on_b)

    def carried(self) -> Mat3:
        return self.combined((axis, self.joint.rows[axis].impulse) for axis in self.pattern.axes)

    def apply(self, impulse: Mat3) -> None:
        linear, on_a, on_b = impulse
        self.a.velocity = self.a.velocity.plus(self.joint.a.inverse_mass, linear)
        self.b.velocity = self.b.velocity.plus(self.joint.b.inverse_mass, -linear)
        self.a.angular_velocity, self.b.angular_velocity = (
            self.a.angular_velocity + on_a,
            self.b.angular_velocity + on_b,
        )

    def substep_impulses(self) -> tuple[Vec3, Vec3]:
        """Linear and angular, in world axes."""
        force = torque = ZERO
        for axis in self.pattern.axes:
            row = self.joint.rows[axis]
            if is_linear(axis):
                force = force.plus(self.push_direction(axis), row.impulse)
            else:
                torque = torque.plus(row.direction, row.impulse)
        return force, torque

    def tally(self, weight: float) -> None:
        """Add the substep's impulses to the step's."""
        force, torque = self.substep_impulses()
        self.joint.force = self.joint.force.plus(force, weight)
        if self.pattern.turns:
            self.joint.torque = self.joint.torque.plus(torque, weight)

    def store(self) -> None:
        store_velocities(self.a, self.b)

    def _coordinate(self, axis: int, offset: Vec3, rotation: Quat) -> tuple[float, Vec3]:
        joint = self.joint
        free = coordinate(axis, offset, rotation, joint.angles, joint.distance_axes, joint.swing_axes)
        if axis not in self.pattern.locked:
            return free
        held = select(self.is_locked(axis), joint.drives[axis].axis.low, 0.0)
        if axis < RX:
            return free[0] - held, free[1]
        # An angle has no gradient once another has reached half a turn; 2 sin(error / 2) still has.
        sine, cosine = where_needed(held != 0, lambda: sin_cos(held * 0.5), (0.0, 1.0))
        unit = UNIT_AXES[axis - RX]
        error = 2 * fma(dot(rotation.vector, unit), cosine, -rotation.w * sine)
        return select(
            self.is_locked(axis),
            (error, (part_rate(rotation, unit) * cosine).plus(rotation.vector, sine)),
            free,
        )

    def placed(self, time: float | None) -> tuple[Vec3, tuple[Vec3, Vec3], tuple[Quat, Quat]]:
        """From anchor b to a, how far each has swung, and how the bodies have turned. None is the start."""
        joint = self.joint
        if time is None:
            return joint.offset, (ZERO, ZERO), (IDENTITY, IDENTITY)
        offset = value_barrier(
            (joint.offset + (self.a.delta_position - self.b.delta_position)).plus(joint.velocity, time)
        )
        turn_a = turning(joint.a, self.a, time)
        swing_a = value_barrier(turn_a.displacement(joint.a.arm))
        turn_b = turning(joint.b, self.b, time)
        swing_b = value_barrier(turn_b.displacement(joint.b.arm))
        return offset + (swing_a - swing_b), (swing_a, swing_b), (turn_a, turn_b)

    def set_levers(self, axis: int, on_a: Vec3, on_b: Vec3) -> None:
        row = self.joint.rows[axis]
        row.lever_a, row.lever_b = (
            self.joint.a.inverse_inertia_root.project(on_a),
            -self.joint.b.inverse_inertia_root.project(on_b),
        )

    def measure(self, time: float | None) -> None:
        joint, pattern = self.joint, self.pattern
        a, b = joint.a, joint.b
        offset, (swing_a, swing_b), (turn_a, turn_b) = self.placed(time)
        arm_a, arm_b = a.arm + swing_a, b.arm + swing_b if pattern.pinned else b.arm + swing_b + offset
        frame = turn_b * joint.frame_b
        axes, rotation, angles = frame.axes(), frame.inverse() * (turn_a * joint.frame_a), [*joint.angles]
        for axis in pattern.axes:
            memory_barrier()
            row = joint.rows[axis]
            if pattern.pinned and axis < RX:
                row.value, direction = offset[axis], UNIT_AXES[axis]
            else:
                row.value, gradient = self._coordinate(axis, axes.project(offset), rotation)
                row.direction = direction = axes.apply(gradient)
            on_a, on_b = (cross(arm, direction) if is_linear(axis) else direction for arm in (arm_a, arm_b))
            self.set_levers(axis, on_a, on_b)
            row.speed = dot(
                joint.velocity,
                self.push_direction(axis),
                dot(a.angular_velocity, on_a) - dot(b.angular_velocity, on_b),
            )
            if RX <= axis < DISTANCE:
                angles[axis - RX] = select(self.is_locked(axis), angles[axis - RX], row.value)
        if pattern.turns:
            joint.angles = Vec3(*angles)


def outcome_of(solver: Solver, joint: Joint) -> JointOutcome:
    outcomes = solver.impulses.joints
    return gather(outcomes, select(joint.ends.size > 0, joint.ends.item, outcomes.count - 1))


def report_joint(solver: Solver, joint: Joint, pattern: Pattern) -> None:
    """After the last substep."""
    JointPair(solver, joint, pattern).tally(1.0)
    outcome, rate = outcome_of(solver, joint), 1 / single(solver.state.settings.dt)
    outcome.force, outcome.solved = joint.force * rate, 1
    outcome.torque = joint.torque * rate if pattern.turns else ZERO
    outcome.angles = joint.angles if pattern.turns else ZERO
    scatter(outcome)
