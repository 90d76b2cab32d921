"""Couplings outside exact trees: one row over up to four bodies, solved one by one."""

from collections.abc import Sequence

from jostle.constants import MAX_JOINT_SPEED
from jostle.geometry.joint_axes import is_linear
from jostle.math import ZERO, Vec3, dot
from jostle.native import Array, clamp, kernel, reciprocal, select
from jostle.pipeline.solver.joints.records import ANY, Gear, Joint
from jostle.pipeline.solver.joints.rows import JointPair, load_joint
from jostle.pipeline.solver.records import PREPARE, PUSH, RELAX, Solver


def _parts(gear: Gear) -> list[tuple[int, Vec3, Vec3, Vec3]]:
    """For each of the four ends: its motion, its inverse mass, and the row's two parts there."""
    parts = []
    for side, weight in enumerate((1.0, -gear.ratio)):
        joint, axis = gear.joints[side], gear.axes[side]
        row = joint.rows[axis]
        linear = select(is_linear(axis), row.direction * weight, ZERO)
        parts.append((joint.ends.motion_a, joint.a.inverse_mass, linear, row.lever_a * weight))
        parts.append((joint.ends.motion_b, joint.b.inverse_mass, -linear, row.lever_b * weight))
    return parts


def _effects(gear: Gear) -> list[Vec3]:
    """What a unit impulse does to the velocity and the spin of each end."""
    return [
        part for _, inverse_mass, linear, lever in _parts(gear) for part in (linear * inverse_mass, lever)
    ]


def _apply(solver: Solver, gear: Gear, effects: Sequence[Vec3] | Array[Vec3], factor: float) -> None:
    for end, (index, *_) in enumerate(_parts(gear)):
        motion = solver.dynamics.solver_bodies[index]
        motion.velocity = motion.velocity.plus(effects[2 * end], factor)
        motion.angular_velocity = motion.angular_velocity.plus(effects[2 * end + 1], factor)


def _aim(gear: Gear, factor: float, keep: bool) -> None:
    for i, effect in enumerate(_effects(gear)):
        gear.aims[i] = select(keep, gear.aims[i], ZERO).plus(effect, factor)


def _new_impulse(solver: Solver, gear: Gear) -> float:
    softness, parts, task = solver.softness, _parts(gear), solver.task
    follower, leader = (gear.joints[side].rows[gear.axes[side]] for side in range(2))
    speed, response = follower.speed - gear.ratio * leader.speed, 0.0
    for index, inverse_mass, linear, lever in parts:
        speed += dot(solver.dynamics.solver_bodies[index].velocity, linear) + dot(
            solver.dynamics.solver_bodies[index].angular_velocity, lever
        )
        for other, _, other_linear, other_lever in parts:  # the two joints may share bodies
            response += select(
                index == other, dot(linear * inverse_mass, other_linear) + dot(lever, other_lever), 0.0
            )
    mass, error = reciprocal(response), follower.value - gear.ratio * leader.value - gear.offset
    bias = clamp(error * softness.rate, -MAX_JOINT_SPEED, MAX_JOINT_SPEED)
    pushed = select(
        task == PUSH, (gear.impulse - mass * (speed + bias)) * softness.scale, gear.impulse - mass * speed
    )
    return select(task == PREPARE, -mass * softness.gain * bias, pushed)


def _measure(solver: Solver, joint: Joint) -> None:
    JointPair(solver, joint, ANY).measure(solver.time)


@kernel
def sweep_gears(solver: Solver) -> int:
    gears, task = solver.joints.gears, solver.task
    for i in range(len(gears)):
        gear = gears[i]
        if gear.exact:
            continue
        if task == PUSH:
            _apply(solver, gear, gear.aims, solver.tally)
        else:
            _aim(gear, -gear.impulse, keep=False)
            for side in range(2):
                if task == PREPARE:
                    load_joint(solver, gear.joints[side], ANY)
                _measure(solver, gear.joints[side])
            _aim(gear, gear.impulse, keep=task == RELAX)
        impulse = _new_impulse(solver, gear)
        _apply(solver, gear, _effects(gear), impulse - gear.impulse)
        gear.impulse = impulse
    return 0
