"""Prepares a block of joints with their first impulses, and stores their last ones for the next step."""

import itertools

from jostle.math import ZERO, Mat3
from jostle.native import clamp, gather, if_any, scatter, select
from jostle.pipeline.solver.joints.drives import DriveRows
from jostle.pipeline.solver.joints.factors import stopping_impulses
from jostle.pipeline.solver.joints.impulses import drive_impulses, lock_biases, reactions
from jostle.pipeline.solver.joints.loading import load_joint
from jostle.pipeline.solver.joints.moving_rows import pair_for
from jostle.pipeline.solver.joints.records import JointPattern
from jostle.pipeline.solver.joints.rows import report_joint, result_of
from jostle.pipeline.solver.joints.slack import LINEAR_AXES, give_slack, stiffness_of
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import joint_in
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.pipeline.solver.softness import mass_scale_of
from jostle.state.schema.joint import DRIVE_ROWS


def prepare_joint(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> None:
    """Build a block's rows, and apply their first impulses.

    A joint starts with the forces that it carried over. If it has none, they are guessed from its error.
    """
    joint, softness = joint_in(solver, block, pattern), solver.softness
    load_joint(solver, joint, pattern)
    pair = pair_for(solver, block, pattern)
    joint.lock_bias_rate, gain = softness.joint_spring(joint.indices.stiffness_share)
    joint.lock_mass_scale = mass_scale_of(gain)
    pair.begin()
    joint.redirection = Mat3(ZERO, ZERO, ZERO)
    source = gather(solver.state.joints, joint.indices.item)
    is_warm = source.is_warm & solver.state.settings.warm_start
    give_slack(solver, pair, source, is_warm)

    locks = stopping_impulses(pair, [bias * gain for bias in lock_biases(pair)])
    for axis in pattern.driven:
        drive = joint.drives[axis]
        drive.start = joint.rows[axis].value
        for i, row in enumerate(DriveRows.in_block(joint, axis, softness, solver.time).all(relax=False)):
            guess = select(row.loaded > 0, row.force, 0.0)
            impulse = select(is_warm, source.drive_forces[axis * DRIVE_ROWS + i] * softness.h, guess)
            drive.impulses[i] = select(drive.effective_mass > 0, clamp(impulse, row.low, row.high), 0.0)
    if drives := drive_impulses(pair):
        locks = [own + part for own, part in zip(locks, reactions(pair, drives), strict=True)]
    for axis in pattern.locked:
        carried = select(joint.rows[axis].effective_mass > 0, source.lock_forces[axis] * softness.h, 0.0)
        locks[axis] = select(is_warm, carried, locks[axis])
    pair.add_impulses([*enumerate(locks), *drives])
    pair.store()


def store_joint(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> None:
    """Write the mean force of the step, and with `warm_start` the force of each row in the last substep."""
    joint, inverse_h = solver.joint(block), solver.softness.inverse_h
    report_joint(solver, joint, pattern)

    def store_forces() -> None:
        result = result_of(solver, joint)
        result.stiffness = stiffness_of(solver, joint)
        for i in range(len(LINEAR_AXES)):
            result.slack[i] = joint.slack[i]
        for axis in pattern.locked:
            result.lock_forces[axis] = joint.rows[axis].impulse * inverse_h
        for axis, row in itertools.product(pattern.driven, range(DRIVE_ROWS)):
            result.drive_forces[axis * DRIVE_ROWS + row] = joint.drives[axis].impulses[row] * inverse_h
        scatter(result)

    if_any(solver.state.settings.warm_start, store_forces)
