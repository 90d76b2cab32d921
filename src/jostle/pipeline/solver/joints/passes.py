"""The passes over a range of joint blocks. Each pattern of joint is compiled apart, when first needed."""

from jostle.native import kernel
from jostle.pipeline.solver.joints.breaking import limit_to_strength
from jostle.pipeline.solver.joints.impulses import relax_joint, solve_joint
from jostle.pipeline.solver.joints.loading import fetch_joints
from jostle.pipeline.solver.joints.moving_rows import pair_for
from jostle.pipeline.solver.joints.records import BALL, GENERIC, HINGE, SOCKET, JointPattern
from jostle.pipeline.solver.joints.warm_starting import prepare_joint, store_joint
from jostle.pipeline.solver.records import PREPARE, RELAX, SOLVE, Solver
from jostle.pipeline.solver.schedule.records import ConstraintBlock

ALL_LANES = -1


def _update_rows(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> None:
    """Measure the rows anew, once after each move: before relaxing, or else in the next substep."""
    pair_for(solver, block, pattern).follow(solver.time)


def _updates_before_relaxing(solver: Solver, block: ConstraintBlock) -> bool:
    """Whether a block's rows are measured in the relax pass, and not in the next biased iteration."""
    return (block.unconverged_lanes != 0) | solver.has_restitution


@kernel
def _prepare(solver: Solver, pattern: JointPattern, start: int, stop: int) -> None:
    for index in range(start, stop):
        fetch_joints(solver, min(index + 1, stop - 1))
        prepare_joint(solver, solver.blocks[index], pattern)
        limit_to_strength(solver, solver.blocks[index], pattern, ALL_LANES)


@kernel
def _solve(solver: Solver, pattern: JointPattern, start: int, stop: int) -> None:
    unconverged = 0
    for index in range(start, stop):
        block = solver.blocks[index]
        if solver.starts_substep > 0 and not _updates_before_relaxing(solver, block):
            _update_rows(solver, block, pattern)
        solve_joint(solver, block, pattern)
        limit_to_strength(solver, block, pattern, ALL_LANES)
        unconverged |= block.unconverged_lanes
    if unconverged and not solver.needs_iteration:  # Threads share the flag, so it is written only once.
        solver.needs_iteration = True


@kernel
def _relax(solver: Solver, pattern: JointPattern, start: int, stop: int) -> None:
    for index in range(start, stop):
        block = solver.blocks[index]
        if _updates_before_relaxing(solver, block):
            _update_rows(solver, block, pattern)
        if block.unconverged_lanes:
            relax_joint(solver, block, pattern)
            limit_to_strength(solver, block, pattern, block.unconverged_lanes)


@kernel
def _store(solver: Solver, pattern: JointPattern, start: int, stop: int) -> None:
    for index in range(start, stop):
        store_joint(solver, solver.blocks[index], pattern)


@kernel
def _run(solver: Solver, pattern: JointPattern, phase: int, start: int, stop: int) -> None:
    if phase == SOLVE:
        _solve(solver, pattern, start, stop)
    elif phase == RELAX:
        _relax(solver, pattern, start, stop)
    elif phase == PREPARE:
        _prepare(solver, pattern, start, stop)
    else:
        _store(solver, pattern, start, stop)


@kernel
def ball_joints(solver: Solver, phase: int, start: int, stop: int) -> None:
    _run(solver, BALL, phase, start, stop)


@kernel
def hinge_joints(solver: Solver, phase: int, start: int, stop: int) -> None:
    _run(solver, HINGE, phase, start, stop)


@kernel
def socket_joints(solver: Solver, phase: int, start: int, stop: int) -> None:
    _run(solver, SOCKET, phase, start, stop)


@kernel
def generic_joints(solver: Solver, phase: int, start: int, stop: int) -> None:
    _run(solver, GENERIC, phase, start, stop)
