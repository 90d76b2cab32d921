"""The solve stage: color the constraints, then sweep over them in each substep."""

from collections.abc import Callable

from jostle.constants import (
    BRACE_SWEEPS,
    DAMPING_RATIO,
    MAX_BOUNCE_SWEEPS,
    MAX_CONSTRAINTS,
    MAX_FREQUENCY,
    MOTION_GRAIN,
    STIFFNESS,
    WARM_STIFFNESS,
)
from jostle.native import (
    RETRY,
    address_of,
    copy_record,
    fma,
    kernel,
    local,
    minimum,
    overlay,
    parallel,
    select,
    single,
    sqrt,
)
from jostle.pipeline.dynamics import Halves
from jostle.pipeline.physics import OVERFULL, Physics
from jostle.pipeline.solver.arranging import arrange
from jostle.pipeline.solver.coloring import is_crowded
from jostle.pipeline.solver.ends import Softness
from jostle.pipeline.solver.seating import clear_motion
from jostle.pipeline.solver.sweeps import SLICES, grain_for, slice_of, sweep
from jostle.pipeline.solver.work import BOUNCE, BRACE, PREPARE, PUSH, RELAX, REPORT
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
    softness.inverse_h, softness.leak = 1 / h, 1 - softness.scale


def _start_motion(physics: Physics, slot: int) -> None:
    clear_motion(physics, slot)
    motion, body, h = physics.dynamics.motions[slot], physics.dynamics.bodies[slot], physics.solver.softness.h
    share = select(body.solves_gyroscopic, 1 / physics.state.settings.substeps, 0.0)
    motion.velocity, motion.spin = (
        body.acceleration * h,
        (body.spin_acceleration * h).plus(body.gyroscopic, share),
    )


def _repeat_change(physics: Physics, slot: int) -> None:
    """The last substep's forces and impulses act again, as each body repeats its change of velocity."""
    motion, earlier = (
        overlay(Halves, array, slot, 8) for array in (physics.dynamics.motions, physics.dynamics.earlier)
    )
    motion.rates, earlier.rates = motion.rates + (motion.rates - earlier.rates), motion.rates


def _advance(physics: Physics, slot: int) -> None:
    motion = overlay(Halves, physics.dynamics.motions, slot, 8)
    motion.amounts = fma(motion.rates, physics.solver.softness.h, motion.amounts)


@kernel
def _each_body(formula: Callable[[Physics, int], None], physics: Physics, start: int, stop: int) -> None:
    zones, own = physics.solver.zones, physics.solver.own_zones
    for zone in range(start // SLICES, (stop + SLICES - 1) // SLICES):
        first, end = slice_of(zones[own.first + zone], zones[own.first + zone + 1], zone, start, stop)
        for i in range(first, end):
            formula(physics, physics.solver.order[i])


@kernel
def _start_motions(physics: Physics, start: int, stop: int) -> None:
    _each_body(_start_motion, physics, start, stop)


@kernel
def _repeat_changes(physics: Physics, start: int, stop: int) -> None:
    _each_body(_repeat_change, physics, start, stop)


@kernel
def _advance_all(physics: Physics, start: int, stop: int) -> None:
    _each_body(_advance, physics, start, stop)


def _on_bodies(task: Callable[[Physics, int, int], None], physics: Physics) -> None:
    """Each thread takes the bodies of the zone whose constraints it solves."""
    solver, own = physics.solver, physics.solver.own_zones
    slots = solver.zones[own.first + own.count] - solver.zones[own.first]
    parallel(physics.team, task, physics, own.count * SLICES, grain_for(solver, slots, MOTION_GRAIN))


@kernel
def _prepare(physics: Physics) -> None:
    _on_bodies(_start_motions, physics)
    sweep(physics, PREPARE)


@kernel
def _bounce(physics: Physics) -> None:
    for _ in range(MAX_BOUNCE_SWEEPS):
        physics.solver.stirred = False
        sweep(physics, BOUNCE)
        if not physics.solver.stirred:
            break


@kernel
def _take_substeps(physics: Physics) -> None:
    solver, settings, joints = physics.solver, physics.state.settings, physics.solver.joints
    if not settings.warm_start:
        _prepare(physics)
        for _ in range(BRACE_SWEEPS):  # with the loads known, find the friction before anything can slip
            sweep(physics, BRACE)
    for substep in range(settings.substeps):
        if substep:
            _on_bodies(_repeat_changes, physics)
        if solver.bouncy:
            _bounce(physics)
        solver.is_last = substep == settings.substeps - 1
        solver.stirred = (
            solver.is_last or solver.bouncy or solver.rolling or joints.loose_gears or len(joints.trees) > 0
        )
        for iteration in range(settings.iterations):
            solver.tally = 1.0 if substep > 0 and iteration == 0 else 0.0
            sweep(physics, PUSH)
        _on_bodies(_advance_all, physics)
        solver.time = solver.softness.h * (substep + 1)
        # A single substep is the classic loop, which ends as the bodies move.
        if solver.stirred and settings.substeps > 1:
            sweep(physics, RELAX)
    if len(physics.state.joints):
        sweep(physics, REPORT)


@kernel
def _solve_islands(physics: Physics, start: int, stop: int) -> None:
    own = local(Physics)
    for zone in range(start, stop):
        copy_record(own, physics)  # which shares the arrays, but has its own sweep in progress
        own.team.threads, own.solver.own_zones.first, own.solver.own_zones.count = 1, zone, 1
        _take_substeps(own)


@kernel
def solve(physics: Physics) -> int:
    solver, settings = physics.solver, physics.state.settings
    if len(physics.narrowphase.manifolds) + len(physics.state.joints) > MAX_CONSTRAINTS:
        return OVERFULL
    if not arrange(physics):
        return RETRY
    _set_softness(solver.softness, settings)
    solver.time, solver.tally = 0.0, 0.0
    solver.own_zones.first, solver.own_zones.count = 0, len(solver.zones) - 1
    for blank in range(len(physics.dynamics.bodies), solver.next_blank):  # those of exact trees and couplings
        clear_motion(physics, blank)
    if is_crowded(solver):
        solver.count_crowds.call(address_of(physics))
    if settings.warm_start:  # what was carried is matched in one pass over all the zones
        _prepare(physics)
    if solver.islands:
        parallel(physics.team, _solve_islands, physics, solver.own_zones.count, 1)
    else:
        _take_substeps(physics)
    return 0
