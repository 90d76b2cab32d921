"""The solve stage: color the constraints, then sweep over them in each substep."""

from jostle.constants import (
    DAMPING_RATIO,
    MAX_FREQUENCY,
    MOTION_GRAIN,
    STIFFNESS,
    WARM_STIFFNESS,
)
from jostle.native import (
    RETRY,
    ZERO,
    address_of,
    copy_record,
    kernel,
    local,
    minimum,
    parallel,
    select,
    single,
    sqrt,
    zero_record,
)
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.arranging import arrange
from jostle.pipeline.solver.coloring import is_crowded
from jostle.pipeline.solver.ends import Softness
from jostle.pipeline.solver.sweeps import brace, sweep, sweep_bounces
from jostle.pipeline.solver.work import PREPARE, PUSH, RELAX, REPORT
from jostle.state.tables import Settings


def _set_softness(softness: Softness, settings: Settings) -> None:
    """Sweeps take a while to find a force, and that lag limits how stiff a spring can be."""
    h = single(settings.dt / settings.substeps)
    frequency = minimum(
        select(settings.warm_start, WARM_STIFFNESS, STIFFNESS) * sqrt(single(settings.iterations)) / h,
        MAX_FREQUENCY,
    )
    lead = 2 * DAMPING_RATIO + h * frequency
    softness.h, softness.rate, softness.gain = h, frequency / lead, h * frequency * lead
    softness.scale, softness.max_push_speed = softness.gain / (1 + softness.gain), settings.max_push_speed


@kernel
def _start_motions(physics: Physics, start: int, stop: int) -> None:
    dynamics, h = physics.dynamics, physics.solver.softness.h
    for i in range(start, stop):
        motion, earlier = dynamics.motions[i], dynamics.earlier[i]
        zero_record(motion)
        earlier.velocity, earlier.spin = ZERO, ZERO
        if i < len(dynamics.bodies):
            body = dynamics.bodies[i]
            motion.velocity, motion.spin = body.acceleration * h, body.spin_acceleration * h


@kernel
def _repeat_changes(physics: Physics, start: int, stop: int) -> None:
    """The last substep's forces and impulses act again, as each body repeats its change of velocity."""
    for i in range(physics.solver.first_slot + start, physics.solver.first_slot + stop):
        motion, earlier = physics.dynamics.motions[i], physics.dynamics.earlier[i]
        velocity, spin = motion.velocity, motion.spin
        motion.velocity, motion.spin = velocity + (velocity - earlier.velocity), spin + (spin - earlier.spin)
        earlier.velocity, earlier.spin = velocity, spin


@kernel
def _advance(physics: Physics, start: int, stop: int) -> None:
    h, first = physics.solver.softness.h, physics.solver.first_slot
    for i in range(first + start, first + stop):
        motion = physics.dynamics.motions[i]
        motion.shift, motion.turn = motion.shift.plus(motion.velocity, h), motion.turn.plus(motion.spin, h)


@kernel
def _take_substeps(physics: Physics, slots: int) -> None:
    solver, settings, team = physics.solver, physics.state.settings, physics.team
    if not settings.warm_start:
        sweep(physics, PREPARE)
        brace(physics)
    for substep in range(settings.substeps):
        if substep:
            parallel(team, _repeat_changes, physics, slots, MOTION_GRAIN)
        sweep_bounces(physics)
        for iteration in range(settings.iterations):
            solver.tally = 1.0 if substep > 0 and iteration == 0 else 0.0
            sweep(physics, PUSH)
        parallel(team, _advance, physics, slots, MOTION_GRAIN)
        solver.time = solver.softness.h * (substep + 1)
        if settings.substeps > 1:  # a single substep is the classic loop, which ends as the bodies move
            sweep(physics, RELAX)
    if len(physics.state.joints):
        sweep(physics, REPORT)


@kernel
def _solve_groups(physics: Physics, start: int, stop: int) -> None:
    """A group takes all its substeps on one thread, while its blocks are in that core's cache."""
    own, groups, count = local(Physics), physics.solver.groups, physics.solver.color_count
    for group in range(start, stop):
        copy_record(own, physics)  # which shares the arrays, but has its own sweep in progress
        own.team.threads, own.solver.first_slot = 1, groups[group]
        own.solver.own_colors.first, own.solver.own_colors.count = group * count, count
        _take_substeps(own, groups[group + 1] - groups[group])


@kernel
def solve(physics: Physics) -> int:
    solver, dynamics, settings, team = physics.solver, physics.dynamics, physics.state.settings, physics.team
    if not arrange(physics):
        return RETRY
    _set_softness(solver.softness, settings)
    solver.time, solver.tally, solver.first_slot = 0.0, 0.0, 0
    solver.own_colors.first, solver.own_colors.count = 0, len(solver.colors)
    parallel(team, _start_motions, physics, len(dynamics.motions), MOTION_GRAIN)
    if is_crowded(solver):
        solver.calm_crowds.call(address_of(physics))
    if settings.warm_start:  # what was carried is matched in one pass over all the groups
        sweep(physics, PREPARE)
    if len(solver.groups) > 2 and not solver.regional:
        parallel(team, _solve_groups, physics, len(solver.groups) - 1, 1)
    else:
        _take_substeps(physics, len(dynamics.bodies))
    return 0
