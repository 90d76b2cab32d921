"""Solves the couplings that no exact tree holds, one at a time.

A coupling, or *gear*, keeps one joint's coordinate in a ratio to another's. It is one row over the four
bodies of those two joints.
"""

from collections.abc import Sequence

from jostle.constants import MAX_JOINT_SPEED
from jostle.geometry.joint_axes import is_linear
from jostle.math import ZERO, Vec3, dot
from jostle.native import Array, clamp, kernel, reciprocal, select
from jostle.pipeline.solver.joints.loading import load_joint
from jostle.pipeline.solver.joints.records import GENERIC, Gear, JointConstraint
from jostle.pipeline.solver.joints.rows import JointPair
from jostle.pipeline.solver.records import PREPARE, RELAX, SOLVE, Solver
from jostle.pipeline.solver.softness import soft_decrease


def _jacobian(gear: Gear) -> list[tuple[int, Vec3, Vec3, Vec3]]:
    """For each of the four bodies: its index, its inverse mass, and its linear and angular Jacobian."""
    parts = []
    for side, weight in enumerate((1.0, -gear.ratio)):
        joint, axis = gear.joints[side], gear.axes[side]
        row = joint.rows[axis]
        linear = select(is_linear(axis), row.direction * weight, ZERO)
        parts.append((joint.indices.solver_body_a, joint.a.inverse_mass, linear, row.angular_a * weight))
        parts.append((joint.indices.solver_body_b, joint.b.inverse_mass, -linear, row.angular_b * weight))
    return parts


def _effects(gear: Gear) -> list[Vec3]:
    """What a unit impulse does to each body's velocity and angular velocity."""
    return [
        part
        for _, inverse_mass, linear, angular in _jacobian(gear)
        for part in (linear * inverse_mass, angular)
    ]


def _apply(solver: Solver, gear: Gear, effects: Sequence[Vec3] | Array[Vec3], factor: float) -> None:
    """Add a multiple of some changes of velocity, ordered as in `_effects`, to the four bodies."""
    for i, (index, *_) in enumerate(_jacobian(gear)):
        body = solver.dynamics.solver_bodies[index]
        body.velocity = body.velocity.plus(effects[2 * i], factor)
        body.angular_velocity = body.angular_velocity.plus(effects[2 * i + 1], factor)


def _add_redirection(gear: Gear, factor: float, keep: bool) -> None:
    """Add to the changes that turn the last impulse from the old row to the new one."""
    for i, effect in enumerate(_effects(gear)):
        gear.redirections[i] = select(keep, gear.redirections[i], ZERO).plus(effect, factor)


def _new_impulse(solver: Solver, gear: Gear, phase: int) -> float:
    """The coupling's impulse after this phase. When preparing, it is guessed from the error."""
    softness, parts = solver.softness, _jacobian(gear)
    follower, leader = (gear.joints[side].rows[gear.axes[side]] for side in range(2))
    speed, inverse_effective_mass = follower.speed - gear.ratio * leader.speed, 0.0
    for index, inverse_mass, linear, angular in parts:
        speed += dot(solver.dynamics.solver_bodies[index].velocity, linear) + dot(
            solver.dynamics.solver_bodies[index].angular_velocity, angular
        )
        for other, _, other_linear, other_angular in parts:  # the two joints may share bodies
            inverse_effective_mass += select(
                index == other, dot(linear * inverse_mass, other_linear) + dot(angular, other_angular), 0.0
            )
    mass = reciprocal(inverse_effective_mass)
    error = follower.value - gear.ratio * leader.value - gear.offset
    bias = clamp(error * softness.bias_rate, -MAX_JOINT_SPEED, MAX_JOINT_SPEED)
    soft = soft_decrease(mass * (speed + bias), gear.impulse, softness.mass_scale)
    solved = gear.impulse - select(phase == SOLVE, soft, mass * speed)
    return select(phase == PREPARE, -mass * softness.gain * bias, solved)


def _measure(solver: Solver, joint: JointConstraint) -> None:
    JointPair(solver, joint, GENERIC).measure(solver.time)


@kernel
def solve_gears(solver: Solver, phase: int) -> int:
    """Run a phase on each coupling that no exact tree holds."""
    gears = solver.joints.gears
    for i in range(len(gears)):
        gear = gears[i]
        if gear.exact:
            continue
        if phase == SOLVE:
            _apply(solver, gear, gear.redirections, solver.starts_substep)
        else:
            _add_redirection(gear, -gear.impulse, keep=False)
            for side in range(2):
                if phase == PREPARE:
                    load_joint(solver, gear.joints[side], GENERIC)
                _measure(solver, gear.joints[side])
            _add_redirection(gear, gear.impulse, keep=phase == RELAX)
        impulse = _new_impulse(solver, gear, phase)
        _apply(solver, gear, _effects(gear), impulse - gear.impulse)
        gear.impulse = impulse
    return 0
