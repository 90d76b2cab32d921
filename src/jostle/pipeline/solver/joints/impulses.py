"""One iteration of sequential impulses on a block of joints.

A joint's locked axes are solved together, by factoring their small matrix. Its driven axes are then solved
with the locked ones held, so a motor on a door feels the door's inertia about its hinge. A driven axis uses
the value that it would have if the locked ones had no error, so that neither kind of row disturbs the other.
"""

import functools

from jostle.constants import CONVERGED_JOINT_SPEED, FAR, MAX_JOINT_SPEED
from jostle.native import clamp, fma, in_lanes, integer, lane_bits, maximum, reciprocal, select, value_barrier
from jostle.pipeline.solver.joints.drives import LIMIT_ROW, DriveRows
from jostle.pipeline.solver.joints.factors import (
    back_substitute,
    forward_substitute,
    stopping_impulses,
    without_locks,
)
from jostle.pipeline.solver.joints.moving_rows import pair_for
from jostle.pipeline.solver.joints.records import JointPattern
from jostle.pipeline.solver.joints.rows import JointPair
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.pipeline.solver.softness import soft_decrease

AxisImpulses = list[tuple[int, float]]


def reactions(pair: JointPair, impulses: AxisImpulses) -> list[float]:
    """The impulses on the locked axes that keep them still under some impulses on driven axes."""
    parts = [0.0] * len(pair.pattern.locked)
    for axis, impulse in impulses:
        parts = [fma(-impulse, pair.joint.rows[axis].factors[j], part) for j, part in enumerate(parts)]
    return back_substitute(pair, parts)


def drive_impulses(pair: JointPair) -> AxisImpulses:
    """For each driven axis, the sum of the impulses of its limit, motor, friction and drag."""
    return [(axis, sum(pair.joint.drives[axis].impulses)) for axis in pair.pattern.driven]  # type: ignore[call-overload]


def lock_biases(pair: JointPair) -> list[float]:
    """For each locked axis, the speed that undoes its error: β x, within a bound."""
    rows, rate = pair.joint.rows, pair.joint.lock_bias_rate
    return [clamp(rows[i].value * rate, -MAX_JOINT_SPEED, MAX_JOINT_SPEED) for i in pair.pattern.locked]


def _solve_locks(pair: JointPair, speeds: list[float]) -> list[float]:
    """The soft change of each locked axis's impulse."""
    locked, mass_scale = pair.pattern.locked, pair.joint.lock_mass_scale
    rigid = stopping_impulses(
        pair, [speed + bias for speed, bias in zip(speeds, lock_biases(pair), strict=True)]
    )
    springs = [pair.joint.rows[i].impulse for i in locked]
    if pair.pattern.driven:  # The reaction to a drive is rigid, so it is left out of the spring's impulse.
        springs = [
            total - part for total, part in zip(springs, reactions(pair, drive_impulses(pair)), strict=True)
        ]
    return [-soft_decrease(-rigid[i], springs[i], mass_scale) for i in locked]


def _solve_drive(
    solver: Solver, pair: JointPair, axis: int, lock_speeds: list[float], relax: bool, acts: bool
) -> bool:
    """Solve the rows of one driven axis in turn. Says whether a hard one holds the axis."""
    drive, is_held, total = pair.joint.drives[axis], False, 0.0
    speed = without_locks(pair, axis, pair.speed(axis), lock_speeds)
    inverse_mass = reciprocal(drive.effective_mass)
    for i, row in enumerate(DriveRows.in_block(pair.joint, axis, solver.softness, solver.time).all(relax)):
        old = drive.impulses[i]
        new = (row.force - row.gain * fma(-old, inverse_mass, speed)) / fma(row.gain, inverse_mass, 1.0)
        is_solved = acts & (drive.effective_mass > 0) & (row.holds > 0) if relax else drive.effective_mass > 0
        drive.impulses[i] = new = select(is_solved, clamp(new, row.low, row.high), old)
        speed, total = fma(new - old, inverse_mass, speed), total + (new - old)
        is_held |= (new != 0) & (drive.axis.limit_stiffness > FAR if i == LIMIT_ROW else row.holds > 0)
    pair.add_impulses([(axis, total), *enumerate(reactions(pair, [(axis, total)]))])
    return is_held


def _iterate(solver: Solver, pair: JointPair, relax: bool, acts: bool = True) -> bool:
    """Solve the locks, and then the drives. Says whether the joint needs relaxing afterward."""
    locked = pair.pattern.locked
    speeds = [pair.speed(axis) for axis in locked]
    fastest = functools.reduce(maximum, (select(pair.is_locked(i), abs(speeds[i]), 0.0) for i in locked))
    needs_relaxing = value_barrier(fastest) > CONVERGED_JOINT_SPEED
    changes = stopping_impulses(pair, speeds) if relax else _solve_locks(pair, speeds)
    pair.add_impulses([(axis, select(pair.is_locked(axis) & acts, changes[axis], 0.0)) for axis in locked])
    lock_speeds = [] if relax else forward_substitute(pair, [pair.speed(axis) for axis in locked])
    for axis in pair.pattern.driven:
        needs_relaxing |= _solve_drive(solver, pair, axis, lock_speeds, relax, acts)
    return needs_relaxing


def solve_joint(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> None:
    """Run the biased iteration, and note which lanes need relaxing."""
    pair = pair_for(solver, block, pattern)
    pair.add_to_totals(solver.starts_substep)
    pair.redirect_impulses(solver.starts_substep)
    block.unconverged_lanes = lane_bits(_iterate(solver, pair, relax=False)) | -integer(solver.relaxes_all)
    pair.store()


def relax_joint(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> None:
    """Run the relax iteration on the lanes that need it."""
    pair = pair_for(solver, block, pattern)
    _iterate(solver, pair, relax=True, acts=in_lanes(block.unconverged_lanes))
    pair.store()
