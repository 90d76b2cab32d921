"""Limits, motors, springs, friction and drag in one form: a bounded impulse that falls with speed."""

from collections.abc import Iterator
from dataclasses import dataclass

from jostle.constants import BRAKING, DISTANT_LIMIT, FAR, MAX_JOINT_SPEED, RIGID
from jostle.native import clamp, maximum, minimum, reciprocal, select, sign, sqrt, where_needed
from jostle.pipeline.solver.joints.records import Drive, JointConstraint
from jostle.pipeline.solver.softness import Softness
from jostle.state.schema.joint import ACCELERATION_SPRING, NO_MOTOR, POSITION_MOTOR, SPEED_MOTOR

MOTOR_ROW, LIMIT_ROW = 1, 3  # their places among the rows of a drive


@dataclass(frozen=True)
class DriveRow:
    """The impulse of a substep is force − gain × speed, kept between low and high."""

    force: float
    gain: float
    low: float
    high: float
    holds: float  # 1 if it stands for a hard constraint on speed, which a relax iteration solves again
    loaded: float  # 1 if `force` tells the load that it carries at rest


def _spring(
    stiffness: float, damping: float, error: float, speed: float, h: float, mass: float
) -> tuple[float, float]:
    """The force and the gain of a spring that the user has set.

    An implicit step drains energy, so the stiffness is stepped implicitly only as far as stability needs.
    """
    implicit = minimum(4 * h * h * stiffness * reciprocal(mass), 1.0)
    return h * (damping * speed - stiffness * error), h * (damping + implicit * h * stiffness)


class DriveRows:
    """The four rows of one driven axis, in a block or in a cluster, given its value and its speed.

    `rigid` is the gain of a row that must not give at all. `hard` is that of the stiffest spring that the
    solver can resolve, and `rate` is that spring's bias rate. `spring` gives that rate, and that gain in
    inertias of the axis. A cluster `is_converged`, so its rows need no help against each other.
    """

    def __init__(
        self,
        drive: Drive,
        value: float,
        speed: float,
        softness: Softness,
        time: float,
        spring: tuple[float, float],
        is_converged: bool,
    ) -> None:
        self.drive, self.value, self.speed = drive, value, speed
        self.softness, self.time, self.is_converged = softness, time, is_converged
        self.rigid, self.rate, self.hard = RIGID * drive.inertia, spring[0], spring[1] * drive.inertia

    @classmethod
    def in_block(cls, joint: JointConstraint, axis: int, softness: Softness, time: float) -> "DriveRows":
        row, spring = joint.rows[axis], (joint.drive_bias_rate, joint.drive_gain)
        return cls(joint.drives[axis], row.value, row.speed, softness, time, spring, is_converged=False)

    def all(self, relax: bool) -> Iterator[DriveRow]:
        """Yield the rows for drag with effort, for the motor, for friction and for the limit.

        The limit comes last, so that it sees the impulses of the others.
        """
        axis, h = self.drive.axis, self.softness.h
        yield DriveRow(self.drive.effort * h, axis.drag * h, -FAR, FAR, 0.0, 0.0)
        yield where_needed(axis.motor != NO_MOTOR, lambda: self._motor(relax), NO_DRIVE)
        yield self._holding(0.0, axis.friction, relax)
        yield self._limit(relax)

    def _holding(self, speed: float, force: float, relax: bool) -> DriveRow:
        """A row that keeps a speed with at most some force, as a speed motor or dry friction does.

        Unless it relaxes, it also takes back a share of what has slipped in this step.
        """
        slipped = 0.0 if relax else self.value - self.drive.start - speed * self.time
        most = minimum(force * self.softness.h, FAR)
        wanted = self._within_limits(speed - slipped * self.softness.slip_bias_rate)
        return DriveRow(self.rigid * wanted, self.rigid, -most, most, 1.0, 0.0)

    def _within_limits(self, speed: float) -> float:
        """Clamp a speed so that it does not lead past a hard limit within the substep."""
        axis = self.drive.axis
        low = minimum(axis.low - self.value, 0.0)
        high = maximum(axis.high - self.value, 0.0)
        allowed = clamp(speed, low * self.softness.inverse_h, high * self.softness.inverse_h)
        return select(axis.limit_stiffness > FAR, allowed, speed)

    def _elastic(self, stiffness: float, damping: float, error: float, speed: float) -> tuple[float, float]:
        """The force and the gain of a spring, made no stiffer than a hard constraint.

        The substeps could not resolve a stiffer one.
        """
        softness = self.softness
        spring = _spring(stiffness, damping, error, speed, softness.h, self.drive.inertia)
        too_stiff = stiffness * softness.h >= self.hard * self.rate
        gain = self.hard if self.is_converged else maximum(self.hard, damping * softness.h)
        return select(too_stiff, (gain * speed - self.hard * self.rate * error, gain), spring)

    def _motor(self, relax: bool) -> DriveRow:
        """The row of a speed motor, a position motor or a spring.

        A position motor heads for its target no faster than it can brake.
        """
        axis, mass = self.drive.axis, self.drive.inertia
        error = self.value - axis.target
        top = minimum(axis.max_velocity, FAR)
        holding = self._holding(clamp(axis.target_velocity, -top, top), axis.max_force, relax)
        braking = BRAKING * minimum(axis.max_force * reciprocal(mass), FAR)
        approach = where_needed(axis.motor == POSITION_MOTOR, lambda: self._approach(braking), 0.0)
        servo = self.hard * (axis.target_velocity + approach)
        scale = select(axis.motor == ACCELERATION_SPRING, mass, 1.0)
        stiffness = axis.stiffness * scale
        damping = select(axis.damping < 0, 2 * sqrt(stiffness * mass), axis.damping * scale)
        spring = self._elastic(stiffness, damping, error, axis.target_velocity)
        force, gain = select(axis.motor == POSITION_MOTOR, (servo, self.hard), spring)
        seeking = DriveRow(
            force, gain, holding.low, holding.high, 0.0, select(axis.target_velocity == 0, 1.0, 0.0)
        )
        seeking = where_needed(abs(force) > gain * top, lambda: self._governed(seeking, top), seeking)
        return select(axis.motor == SPEED_MOTOR, holding, seeking)

    def _approach(self, braking: float) -> float:
        """The speed at which a position motor heads for its target, given how hard it can brake.

        In a cluster it keeps one speed v for the whole step, with v dt + v² / 2 a = the distance. A target
        that moves on in every step is then followed smoothly, and not in jerks that would shake a load loose.
        """
        axis, dt = self.drive.axis, self.softness.dt
        error = (self.drive.start if self.is_converged else self.value) - axis.target
        fastest = minimum(sqrt(2 * braking * abs(error)), MAX_JOINT_SPEED)
        if not self.is_converged:
            return -clamp(error * self.rate, -fastest, fastest)
        time = dt + sqrt(dt * dt + 2 * abs(error) / maximum(braking, 1 / FAR))
        planned = clamp(-2 * error / time, -fastest, fastest)
        lead = self.value - self.drive.start - (planned + axis.target_velocity) * self.time
        fastest = maximum(
            abs(planned), minimum(sqrt(2 * braking * abs(self.value - axis.target)), MAX_JOINT_SPEED)
        )
        return clamp(planned - lead * self.rate, -fastest, fastest)

    def _governed(self, spring: DriveRow, top: float) -> DriveRow:
        """The row of a motor that would drive the axis beyond its top speed. It holds that speed instead."""
        impulse = clamp(spring.force - spring.gain * clamp(self.speed, -top, top), spring.low, spring.high)
        speed = self._within_limits(sign(spring.force) * top)
        return DriveRow(
            self.rigid * speed, self.rigid, minimum(impulse, 0.0), maximum(impulse, 0.0), 1.0, 0.0
        )

    def _yielding(self, side: float, depth: float) -> tuple[float, float]:
        """The force and the gain of a limit with an impedance d, as in MuJoCo.

        The axis gets the acceleration (1 − d) × its own + d × that of a damped spring. So the limit adds an
        inertia of d / (1 − d) times the axis's, which it alone moves as that spring would.
        """
        axis, h = self.drive.axis, self.softness.h
        share = select(depth < axis.limit_width, depth * reciprocal(axis.limit_width), 1.0)
        impedance = axis.limit_impedance * select(
            share < 0.5, 2 * share * share, 1 - 2 * (1 - share) * (1 - share)
        )
        inertia = select(axis.limit_inertia > 0, axis.limit_inertia, self.drive.inertia)
        gain = inertia * impedance / (1 - impedance)
        half = minimum(h * axis.limit_damping / 2, 1.0)  # The damper acts on the mean speed of the substep.
        rate = minimum(h * axis.limit_stiffness * impedance, self.rate)
        return gain * ((1 - half) * self.speed + side * depth * rate), gain * (1 + half)

    def _limit(self, relax: bool) -> DriveRow:
        """The row of a limit, which is speculative until it is reached. Only the nearer end acts."""
        axis, softness = self.drive.axis, self.softness
        above, below = self.value - axis.low, axis.high - self.value
        side = select(above < below, 1.0, -1.0)
        gap = minimum(minimum(above, below), DISTANT_LIMIT)
        fixed, hard = axis.low == axis.high, axis.limit_stiffness > FAR
        deepest = select(fixed, MAX_JOINT_SPEED, 2 * softness.max_push_speed) / self.rate
        impulses = self.drive.impulses
        # That bounds the speed of pushing out. It grows with the load that is borne.
        if not self.is_converged:
            borne = maximum(side * sum(impulses[i] for i in range(LIMIT_ROW + 1)), 0.0)
            deepest += borne * reciprocal(self.hard * self.rate)
        error = side * select(hard, maximum(gap, -deepest), gap)
        pressed = self._elastic(minimum(axis.limit_stiffness, FAR), axis.limit_damping, error, 0.0)
        if self.is_converged:
            pressed = select(hard, (-self.rigid * self.rate * error, self.rigid), pressed)
            pressed = where_needed(axis.limit_impedance > 0, lambda: self._yielding(side, -gap), pressed)
        nearing = select(hard, (-self.rigid * side * gap / softness.h, self.rigid), (0.0, 0.0))
        force, gain = (0.0, self.rigid) if relax else select(gap > 0, nearing, pressed)
        # The axis's own motor and effort are stopped rigidly, with no spring.
        if not (relax or self.is_converged):
            driving = sum(impulses[i] for i in range(LIMIT_ROW))
            force -= select(hard & (gap <= 0) & (fixed | (side * driving < 0)), driving, 0.0)
        low = select(fixed | (side < 0), -FAR, 0.0)
        high = select(fixed | (side > 0), FAR, 0.0)
        holds = select(hard & (self.drive.impulses[LIMIT_ROW] != 0), 1.0, 0.0)
        return select(
            gap < DISTANT_LIMIT, DriveRow(force, gain, low, high, holds, select(gap > 0, 0.0, 1.0)), NO_DRIVE
        )


NO_DRIVE = DriveRow(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
