"""Sequential impulses on a block of joints at a time.

A joint's locked axes are solved together, by factoring their small matrix. Its other axes then answer
with the locked ones held, so a motor on a door feels the door's inertia about its hinge. They go by where
they would be if the locked ones had no error, so that neither kind of row disturbs the other.
"""

import functools
import itertools

from jostle.constants import CALM_JOINT_SPEED, FAR, MAX_JOINT_SPEED
from jostle.math import ZERO, Mat3, Vec3, dot
from jostle.native import (
    any_lane,
    clamp,
    fma,
    gather,
    if_any,
    in_lanes,
    integer,
    kernel,
    lane_bits,
    maximum,
    minimum,
    reciprocal,
    scatter,
    select,
    sqrt,
    value_barrier,
)
from jostle.pipeline.solver.joints.factors import apart, back_substitute, forward_substitute, stopping
from jostle.pipeline.solver.joints.laws import LIMIT, Laws
from jostle.pipeline.solver.joints.pairs import pair_for
from jostle.pipeline.solver.joints.records import ANY, BALL, HINGE, SOCKET, Joint, Pattern
from jostle.pipeline.solver.joints.rows import JointPair, fetch_joints, load_joint, outcome_of, report_joint
from jostle.pipeline.solver.joints.slack import LINEAR_AXES, give_slack, stiffness_of
from jostle.pipeline.solver.records import PREPARE, PUSH, RELAX, REPORT, Block, Solver
from jostle.state.schema.joint import LAWS


def _reactions(pair: JointPair, impulses: list[tuple[int, float]]) -> list[float]:
    """The impulses that hold the locked axes against some along driven ones."""
    parts = [0.0] * len(pair.pattern.locked)
    for axis, impulse in impulses:
        parts = [fma(-impulse, pair.joint.rows[axis].factors[j], part) for j, part in enumerate(parts)]
    return back_substitute(pair, parts)


def _driving(pair: JointPair) -> list[tuple[int, float]]:
    return [(axis, sum(pair.joint.drives[axis].impulses)) for axis in pair.pattern.driven]  # type: ignore[call-overload]


def _corrections(pair: JointPair) -> list[float]:
    rows, rate = pair.joint.rows, pair.joint.lock_rate
    return [clamp(rows[i].value * rate, -MAX_JOINT_SPEED, MAX_JOINT_SPEED) for i in pair.pattern.locked]


def _add(pair: JointPair, changes: list[tuple[int, float]]) -> None:
    for axis, change in changes:
        pair.joint.rows[axis].impulse += change
    pair.apply(pair.combined(changes))


def _laws(solver: Solver, joint: Joint, axis: int) -> Laws:
    return Laws(joint, axis, solver.softness, solver.time, exact=False)


def _solve_drive(
    solver: Solver, pair: JointPair, axis: int, slips: list[float], relax: bool, on: bool
) -> bool:
    """Says whether a hard law holds it."""
    joint, drive, is_held = pair.joint, pair.joint.drives[axis], False
    speed, response, total = apart(pair, axis, pair.speed(axis), slips), reciprocal(drive.mass), 0.0
    for i, law in enumerate(_laws(solver, joint, axis).all(relax)):
        old = drive.impulses[i]
        new = (law.force - law.gain * fma(-old, response, speed)) / fma(law.gain, response, 1.0)
        acts = on & (drive.mass > 0) & (law.holds > 0) if relax else drive.mass > 0
        drive.impulses[i] = new = select(acts, clamp(new, law.low, law.high), old)
        speed, total = fma(new - old, response, speed), total + (new - old)
        is_held |= (new != 0) & (drive.axis.limit_stiffness > FAR if i == LIMIT else law.holds > 0)
    _add(pair, [(axis, total), *enumerate(_reactions(pair, [(axis, total)]))])
    return is_held


def _solve(solver: Solver, pair: JointPair, relax: bool, on: bool = True) -> bool:
    """Says whether it moved so fast, or met such a law, that a relax sweep should follow."""
    rows, locked = pair.joint.rows, pair.pattern.locked
    speeds = [pair.speed(axis) for axis in locked]
    fastest = functools.reduce(maximum, (select(pair.is_locked(i), abs(speeds[i]), 0.0) for i in locked))
    stirred = value_barrier(fastest) > CALM_JOINT_SPEED
    if relax:
        changes = stopping(pair, speeds)
    else:
        scale = pair.joint.lock_scale
        rigid = stopping(pair, [speed + bias for speed, bias in zip(speeds, _corrections(pair), strict=True)])
        soft = [rows[i].impulse for i in locked]
        if pair.pattern.driven:  # what answers a drive is as stiff as the drive makes it
            soft = [total - part for total, part in zip(soft, _reactions(pair, _driving(pair)), strict=True)]
        changes = [fma(soft[i], scale - 1, rigid[i] * scale) for i in locked]
    _add(pair, [(axis, select(pair.is_locked(axis) & on, changes[axis], 0.0)) for axis in locked])
    slips = [] if relax else forward_substitute(pair, [pair.speed(axis) for axis in locked])
    for axis in pair.pattern.driven:
        stirred |= _solve_drive(solver, pair, axis, slips, relax, on)
    return stirred


def _prepare(solver: Solver, block: Block, pattern: Pattern) -> None:
    """A joint starts with the forces that it carried over. If it has none, its error tells its load."""
    joint, softness = solver.joint(block), solver.softness
    load_joint(solver, joint, pattern)
    pair, (joint.lock_rate, gain) = pair_for(solver, block, pattern), softness.of_joint(joint.ends.share)
    joint.lock_scale = gain / (1 + gain)
    pair.begin()
    joint.aim = Mat3(ZERO, ZERO, ZERO)
    source = gather(solver.state.joints, joint.ends.item)
    is_warm = source.is_warm & solver.state.settings.warm_start
    give_slack(solver, pair, source, is_warm)
    locks = stopping(pair, [bias * gain for bias in _corrections(pair)])
    for axis in pattern.driven:
        drive = joint.drives[axis]
        drive.start = joint.rows[axis].value
        for i, law in enumerate(_laws(solver, joint, axis).all(relax=False)):
            guess = select(law.loaded > 0, law.force, 0.0)
            impulse = select(is_warm, source.law_forces[axis * LAWS + i] * softness.h, guess)
            drive.impulses[i] = select(drive.mass > 0, clamp(impulse, law.low, law.high), 0.0)
    if driving := _driving(pair):
        locks = [own + part for own, part in zip(locks, _reactions(pair, driving), strict=True)]
    for axis in pattern.locked:
        carried = select(joint.rows[axis].mass > 0, source.lock_forces[axis] * softness.h, 0.0)
        locks[axis] = select(is_warm, carried, locks[axis])
    _add(pair, [*enumerate(locks), *driving])
    pair.store()


def _room_for(added: Vec3, total: Vec3, most: float) -> float:
    """The share s of an impulse, from 0 to 1, for which |total + s × added| is at most so much."""
    along, squared = dot(total, added), dot(added, added)
    root = sqrt(maximum(along * along + squared * (most * most - dot(total, total)), 0.0))
    return select((total + added).length() > most, clamp((root - along) * reciprocal(squared), 0.0, 1.0), 1.0)


def _yield_to_blow(solver: Solver, block: Block, pattern: Pattern) -> None:
    """Hold the step's impulse to the joint's strength. One that ends the step there has broken."""
    pair = pair_for(solver, block, pattern)
    joint, (force, torque) = pair.joint, pair.substep_impulses()
    share = _room_for(force, joint.force, joint.max_impulse)
    if pattern.turns:
        share = minimum(share, _room_for(torque, joint.torque, joint.max_angular_impulse))
    # A lane that a relax sweep has passed over must not be rounded again, whatever its neighbors do.
    share = select(in_lanes(block.stirred) | (solver.task != RELAX), share, 1.0)
    for axis in pattern.driven:
        for law in range(LAWS):
            joint.drives[axis].impulses[law] *= share
    _add(pair, [(axis, joint.rows[axis].impulse * (share - 1)) for axis in pattern.axes])
    pair.store()


def _is_breakable(joint: Joint, pattern: Pattern) -> bool:
    return any_lane(
        (minimum(joint.max_impulse, joint.max_angular_impulse) if pattern.turns else joint.max_impulse) < FAR
    )


def _follow(solver: Solver, block: Block, pattern: Pattern) -> None:
    pair_for(solver, block, pattern).follow(solver.time)


def _push(solver: Solver, block: Block, pattern: Pattern) -> None:
    pair = pair_for(solver, block, pattern)
    pair.tally(solver.tally)
    pair.take_aim(solver.tally)
    block.stirred = lane_bits(_solve(solver, pair, relax=False)) | -integer(solver.relaxes_all)
    pair.store()


def _relax(solver: Solver, block: Block, pattern: Pattern) -> None:
    pair = pair_for(solver, block, pattern)
    _solve(solver, pair, relax=True, on=in_lanes(block.stirred))
    pair.store()


def _report(solver: Solver, block: Block, pattern: Pattern) -> None:
    joint, rate = solver.joint(block), solver.softness.inverse_h
    report_joint(solver, joint, pattern)

    def note_forces() -> None:
        outcome = outcome_of(solver, joint)
        outcome.stiffness = stiffness_of(solver, joint)
        for i in range(len(LINEAR_AXES)):
            outcome.slack[i] = joint.slack[i]
        for axis in pattern.locked:
            outcome.lock_forces[axis] = joint.rows[axis].impulse * rate
        for axis, law in itertools.product(pattern.driven, range(LAWS)):
            outcome.law_forces[axis * LAWS + law] = joint.drives[axis].impulses[law] * rate
        scatter(outcome)

    if_any(solver.state.settings.warm_start, note_forces)


@kernel
def _sweep(solver: Solver, pattern: Pattern, start: int, stop: int) -> None:
    stirred = 0
    for index in range(start, stop):
        block = solver.blocks[index]
        # Once after each move: for the relax sweep, or if that passes it over, for the next push.
        is_early = block.stirred != 0 or solver.bouncy
        if (solver.task == RELAX and is_early) or (solver.task == PUSH and solver.tally > 0 and not is_early):
            _follow(solver, block, pattern)
        if solver.task == PUSH:
            _push(solver, block, pattern)
            stirred |= block.stirred
        elif solver.task == RELAX:
            if block.stirred:
                _relax(solver, block, pattern)
        elif solver.task == PREPARE:
            fetch_joints(solver, min(index + 2, stop - 1))
            _prepare(solver, block, pattern)
        else:
            _report(solver, block, pattern)
        if solver.task != REPORT and _is_breakable(solver.joint(block), pattern):
            _yield_to_blow(solver, block, pattern)
    if stirred and not solver.stirred:
        solver.stirred = True


@kernel
def ball_joints(solver: Solver, start: int, stop: int) -> None:
    _sweep(solver, BALL, start, stop)


@kernel
def hinge_joints(solver: Solver, start: int, stop: int) -> None:
    _sweep(solver, HINGE, start, stop)


@kernel
def socket_joints(solver: Solver, start: int, stop: int) -> None:
    _sweep(solver, SOCKET, start, stop)


@kernel
def other_joints(solver: Solver, start: int, stop: int) -> None:
    _sweep(solver, ANY, start, stop)
