"""Updates a block's rows and their factors as its bodies move through the substeps."""

from collections.abc import Iterable

from jostle.constants import FAR, STALE_MASS
from jostle.geometry.joint_axes import RX
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, cross, dot
from jostle.native import memory_barrier, reciprocal, select, value_barrier, where_needed
from jostle.pipeline.solver.joints.factors import factor
from jostle.pipeline.solver.joints.records import BALL, JointPattern
from jostle.pipeline.solver.joints.rows import JointPair
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import joint_in
from jostle.pipeline.solver.schedule.records import ConstraintBlock


class BlockPair(JointPair):
    """The bodies of a block of joints of any pattern."""

    def begin(self) -> None:
        """Measure and factor the rows at the poses with which the step begins."""
        self.measure(None)
        factor(self)

    def follow(self, time: float) -> None:
        """Measure and factor the rows after the bodies have moved.

        The next warm start will repeat this substep's impulses along the old rows. So this also notes the
        `redirection`, which is what must be added to turn them to the new ones.
        """
        before = value_barrier(self.carried())
        self.measure(time)
        factor(self)
        self.joint.redirection = Mat3(*(new - old for new, old in zip(self.carried(), before, strict=True)))

    def redirect_impulses(self, weight: float) -> None:
        """Turn the impulses that the warm start has repeated from the old rows to the new ones."""
        self.apply(Mat3(*(part * weight for part in self.joint.redirection)))


class BallPair(BlockPair):
    """The bodies of a block of ball joints.

    A ball joint's speeds and impulses follow from its two arms alone. It needs Jacobians only to factor its
    matrix, and does that anew only once the arms have turned far enough to change it.
    """

    def speed(self, axis: int) -> float:
        joint = self.joint
        a, b = (
            solver_body.velocity
            + cross(
                side.angular_velocity + side.inverse_inertia_root.apply(solver_body.angular_velocity),
                side.arm_now,
            )
            for side, solver_body in ((joint.a, self.a), (joint.b, self.b))
        )
        return (joint.velocity + (a - b))[axis]

    def _angular_impulses(self, arm_a: Vec3, arm_b: Vec3, impulse: Vec3) -> tuple[Vec3, Vec3]:
        """The change of each body's angular velocity from an impulse at these arms."""
        return self.joint.a.inverse_inertia_root.project(
            cross(arm_a, impulse)
        ), self.joint.b.inverse_inertia_root.project(cross(impulse, arm_b))

    def combined(self, impulses: Iterable[tuple[int, float]]) -> Mat3:
        memory_barrier()
        linear = ZERO
        for axis, impulse in impulses:
            linear = linear.plus(UNIT_AXES[axis], impulse)
        return Mat3(linear, *self._angular_impulses(self.joint.a.arm_now, self.joint.b.arm_now, linear))

    def _factors(self) -> list[float]:
        """The six numbers of L and D."""
        rows = self.joint.rows
        return [
            *(rows[i].effective_mass for i in range(RX)),
            rows[1].factors[0],
            rows[2].factors[0],
            rows[2].factors[1],
        ]

    def _factor_anew(self) -> list[float]:
        """Build the Jacobians from the present arms, factor them, and give the new factors."""
        for axis, direction in enumerate(UNIT_AXES):
            self.set_angular_jacobians(
                axis, cross(self.joint.a.arm_now, direction), cross(self.joint.b.arm_now, direction)
            )
        factor(self)
        return self._factors()

    def _move_arms(self, time: float | None) -> float:
        """Turn the arms with the bodies, and give how stale the factors from the start of the step are."""
        joint, (offset, swings, _), staleness = self.joint, self.placed(time), 0.0
        for axis in range(RX):
            joint.rows[axis].value = offset[axis]
        for side, swing in zip((joint.a, joint.b), swings, strict=True):
            side.arm_now = side.arm + swing
            staleness += dot(swing, swing) * side.mass_sensitivity
        return staleness

    def _refresh(self, staleness: float) -> None:
        """Factor anew in the lanes where the factors are too stale."""
        rows, kept = self.joint.rows, self._factors()
        # This writes the factors of all lanes, so those that are to keep theirs get them back.
        chosen = where_needed(staleness > STALE_MASS, self._factor_anew, kept, is_rare=True)
        for i in range(RX):
            rows[i].effective_mass = chosen[i]
        rows[1].factors[0], rows[2].factors[0], rows[2].factors[1] = chosen[RX:]

    def begin(self) -> None:
        a, b = self.joint.a, self.joint.b
        least = (a.inverse_mass + b.inverse_mass).smallest()  # K is no less in any direction
        for side in a, b:
            inverse_inertia_trace = sum(dot(column, column) for column in side.inverse_inertia_root)
            side.mass_sensitivity = select(least > 0, inverse_inertia_trace * reciprocal(least), FAR)
        self._move_arms(None)
        self._factor_anew()

    def follow(self, time: float) -> None:
        joint, a, b = self.joint, self.joint.a, self.joint.b
        old_a, old_b = a.arm_now, b.arm_now
        staleness = self._move_arms(time)
        impulse = Vec3(*(joint.rows[axis].impulse for axis in range(RX)))
        joint.redirection = Mat3(ZERO, *self._angular_impulses(a.arm_now - old_a, b.arm_now - old_b, impulse))
        self._refresh(staleness)

    def redirect_impulses(self, weight: float) -> None:
        self.a.angular_velocity = self.a.angular_velocity.plus(self.joint.redirection.y, weight)
        self.b.angular_velocity = self.b.angular_velocity.plus(self.joint.redirection.z, weight)


def pair_for(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> BlockPair:
    """Gather the bodies of a block of joints."""
    return (BallPair if pattern is BALL else BlockPair)(solver, joint_in(solver, block, pattern), pattern)
