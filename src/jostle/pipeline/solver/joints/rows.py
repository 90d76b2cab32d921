"""Measures joints: their coordinates and rows at the bodies' present poses.

Contacts keep their rows for a whole step. Joints cannot: a swinging one would lose its energy, and a taut
chain would shake itself apart.
"""

from collections.abc import Iterable

from jostle.constants import LEAST_INVERSE_MASS
from jostle.geometry.joint_axes import AXES, DISTANCE, RX, aimed_at, coordinate, is_linear, lock_error
from jostle.math import IDENTITY, UNIT_AXES, ZERO, Mat3, Quat, Vec3, cross, dot
from jostle.native import (
    fma,
    gather,
    memory_barrier,
    scatter,
    select,
    value_barrier,
    where_needed,
)
from jostle.pipeline.data.bodies import turning
from jostle.pipeline.data.impulses import JointResult
from jostle.pipeline.solver.body_pair import BodyPair
from jostle.pipeline.solver.joints.drives import MOTOR_ROW
from jostle.pipeline.solver.joints.records import JointConstraint, JointPattern
from jostle.pipeline.solver.records import Solver


def can_move(joint: JointConstraint, axis: int, inverse_effective_mass: float) -> bool:
    """Whether the bodies can move along an axis at all.

    If their `lock` forbids it, the axis's inverse effective mass is nothing but rounding error.
    """
    a, b = joint.a, joint.b
    inverse_inertia_trace = sum(
        dot(column, column) for column in (*a.inverse_inertia_root, *b.inverse_inertia_root)
    )
    return inverse_effective_mass > LEAST_INVERSE_MASS * select(
        is_linear(axis), (a.inverse_mass + b.inverse_mass).largest(), inverse_inertia_trace
    )


class JointPair(BodyPair):
    """The bodies of a joint, or of a block of them. A joint's rows measure a from b."""

    def __init__(self, solver: Solver, joint: JointConstraint, pattern: JointPattern) -> None:
        super().__init__(solver.dynamics.solver_bodies, joint.indices)
        self.joint, self.pattern = joint, pattern

    def is_locked(self, axis: int) -> bool:
        """Whether an axis is locked. Only in the generic pattern can that differ between lanes."""
        if axis not in self.pattern.locked or self.pattern.pinned:
            return axis in self.pattern.locked
        return self.joint.locked >> axis & 1 != 0

    def linear_jacobian(self, axis: int) -> Vec3:
        """The direction in which an axis pushes a's center of mass."""
        if not is_linear(axis):
            return ZERO
        return UNIT_AXES[axis] if self.pattern.pinned else self.joint.rows[axis].direction

    def speed(self, axis: int) -> float:
        """J v: the speed along an axis."""
        row = self.joint.rows[axis]
        linear = dot(self.a.velocity - self.b.velocity, self.linear_jacobian(axis), row.speed)
        return dot(
            self.b.angular_velocity, row.angular_b, dot(self.a.angular_velocity, row.angular_a, linear)
        )

    def coupling(self, first: int, second: int) -> float:
        """The speed along one axis that a unit impulse along another gives."""
        one, other = self.joint.rows[first], self.joint.rows[second]
        moved = (self.joint.a.inverse_mass + self.joint.b.inverse_mass) * self.linear_jacobian(first)
        return dot(
            moved,
            self.linear_jacobian(second),
            dot(one.angular_b, other.angular_b, dot(one.angular_a, other.angular_a)),
        )

    def combined(self, impulses: Iterable[tuple[int, float]]) -> Mat3:
        """Sum some impulses along axes into one *combined* impulse.

        Its three columns are the linear impulse on a, and the changes of a's and of b's angular velocity.
        """
        linear = on_a = on_b = ZERO
        memory_barrier()
        for axis, impulse in impulses:
            row = self.joint.rows[axis]
            linear = linear.plus(self.linear_jacobian(axis), impulse)
            on_a = on_a.plus(row.angular_a, impulse)
            on_b = on_b.plus(row.angular_b, impulse)
        return Mat3(linear, on_a, on_b)

    def carried(self) -> Mat3:
        """The impulses that all the rows have now, combined."""
        return self.combined((axis, self.joint.rows[axis].impulse) for axis in self.pattern.axes)

    def apply(self, impulse: Mat3) -> None:
        """Apply a combined impulse."""
        linear, on_a, on_b = impulse
        self.apply_linear_impulse(-linear, self.joint.a.inverse_mass, self.joint.b.inverse_mass)
        self.a.angular_velocity += on_a
        self.b.angular_velocity += on_b

    def add_impulses(self, changes: list[tuple[int, float]]) -> None:
        """Add to the impulses of some axes, and apply those changes."""
        for axis, change in changes:
            self.joint.rows[axis].impulse += change
        self.apply(self.combined(changes))

    def substep_impulses(self) -> tuple[Vec3, Vec3]:
        """The substep's linear and angular impulse, in world axes."""
        force = torque = ZERO
        for axis in self.pattern.axes:
            row = self.joint.rows[axis]
            if is_linear(axis):
                force = force.plus(self.linear_jacobian(axis), row.impulse)
            else:
                torque = torque.plus(row.direction, row.impulse)
        return force, torque

    def add_to_totals(self, weight: float) -> None:
        """Add the substep's impulses to the step's."""
        force, torque = self.substep_impulses()
        self.joint.force = self.joint.force.plus(force, weight)
        if self.pattern.turns:
            self.joint.torque = self.joint.torque.plus(torque, weight)
        for drive in (self.joint.drives[axis] for axis in self.pattern.driven):
            drive.exerted = fma(drive.impulses[MOTOR_ROW], weight, drive.exerted)

    def _coordinate(self, axis: int, offset: Vec3, rotation: Quat) -> tuple[float, Vec3]:
        """An axis's value and its gradient, from the pose of frame a in frame b.

        For a locked axis the value is its error.
        """
        joint = self.joint
        free = coordinate(axis, offset, rotation, joint.angles, joint.distance_axes, joint.swing_axes)
        if axis not in self.pattern.locked:
            return free
        held = select(self.is_locked(axis), joint.drives[axis].axis.low, 0.0)
        if axis < RX:
            return free[0] - held, free[1]
        return select(self.is_locked(axis), lock_error(rotation, axis - RX, held), free)

    def _aimed(self, axis: int, value: float, gradient: Vec3, error: Vec3) -> tuple[float, Vec3]:
        """A turn's value and gradient if its joint has a ball motor, whose target this sets. Others keep
        theirs.
        """
        law = self.joint.drives[axis].axis
        aimed = aimed_at(error, axis - RX, (value, gradient), law.has_limit)
        value, gradient, law.target = select(
            self.joint.has_ball_motor != 0, aimed, (value, gradient, law.target)
        )
        return value, gradient

    def placed(self, time: float | None) -> tuple[Vec3, tuple[Vec3, Vec3], tuple[Quat, Quat]]:
        """Where the joint stands `time` into the step, or at its start if that is None.

        It gives the offset from anchor b to anchor a, how far rotation has moved each anchor, and each body's
        rotation since the step began.
        """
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

    def set_angular_jacobians(self, axis: int, on_a: Vec3, on_b: Vec3) -> None:
        """Store an axis's angular Jacobians, given the torque of a unit impulse about each body's center."""
        row = self.joint.rows[axis]
        row.angular_a = self.joint.a.inverse_inertia_root.project(on_a)
        row.angular_b = -self.joint.b.inverse_inertia_root.project(on_b)

    def measure(self, time: float | None) -> None:
        """Find the value, the Jacobian and the coasting speed of every row."""
        joint, pattern = self.joint, self.pattern
        a, b = joint.a, joint.b
        offset, (swing_a, swing_b), (turn_a, turn_b) = self.placed(time)
        arm_a = a.arm + swing_a
        arm_b = b.arm + swing_b if pattern.pinned else b.arm + swing_b + offset
        frame = turn_b * joint.frame_b
        axes = frame.axes()
        rotation = frame.inverse() * (turn_a * joint.frame_a)
        angles = [*joint.angles]
        if RX in pattern.driven:
            target = joint.ball_target
            error = where_needed(
                joint.has_ball_motor != 0, lambda: (rotation * target.inverse()).turn(), ZERO
            )
        for axis in pattern.axes:
            memory_barrier()
            row = joint.rows[axis]
            if pattern.pinned and axis < RX:
                row.value, direction = offset[axis], UNIT_AXES[axis]
            else:
                row.value, gradient = self._coordinate(axis, axes.project(offset), rotation)
                if RX <= axis < DISTANCE and RX in pattern.driven:
                    row.value, gradient = self._aimed(axis, row.value, gradient, error)
                row.direction = direction = axes.apply(gradient)
            on_a, on_b = (cross(arm, direction) if is_linear(axis) else direction for arm in (arm_a, arm_b))
            self.set_angular_jacobians(axis, on_a, on_b)
            row.speed = dot(
                joint.velocity,
                self.linear_jacobian(axis),
                dot(a.angular_velocity, on_a) - dot(b.angular_velocity, on_b),
            )
            if RX <= axis < DISTANCE:
                angles[axis - RX] = select(self.is_locked(axis), angles[axis - RX], row.value)
        if pattern.turns:
            joint.angles = Vec3(*angles)


def result_of(solver: Solver, joint: JointConstraint) -> JointResult:
    """Gather where each lane's results go."""
    results = solver.impulses.joints
    return gather(results, select(joint.indices.size > 0, joint.indices.item, results.count - 1))


def report_joint(solver: Solver, joint: JointConstraint, pattern: JointPattern) -> None:
    """Write a joint's mean force and torque, and its angles, after the last substep."""
    JointPair(solver, joint, pattern).add_to_totals(1.0)
    result, inverse_dt = result_of(solver, joint), 1 / solver.dynamics.dt
    result.force, result.solved = joint.force * inverse_dt, 1
    result.torque = joint.torque * inverse_dt if pattern.turns else ZERO
    result.angles = joint.angles if pattern.turns else ZERO
    for axis in range(AXES if pattern.turns else 0):
        drive = joint.drives[axis]
        result.efforts[axis] = fma(drive.exerted, inverse_dt, drive.effort) if axis in pattern.driven else 0.0
    scatter(result)
