"""The solve stage: color the constraints, then sweep over them in each substep."""

from collections.abc import Callable

from jostle.constants import (
    BRACE_SWEEPS,
    CALM_SHARE,
    DAMPING_RATIO,
    DT,
    FACE_FRICTION_STEP,
    FRICTION_STEP,
    GRIP,
    LIGHT_DAMPING_RATIO,
    MAX_BOUNCE_SWEEPS,
    MAX_CONSTRAINTS,
    MAX_JOINT_DAMPING_RATIO,
    MAX_LOAD_DEPTH,
    MOTION_GRAIN,
    STIFFNESS,
    SUBSTEPS,
)
from jostle.native import (
    RETRY,
    ThreadPool,
    copy_record,
    fma,
    kernel,
    local,
    minimum,
    overlay,
    parallel,
    select,
    single,
)
from jostle.pipeline.data.bodies import SolverBodyLanes
from jostle.pipeline.solver.contacts.storing import store_impulses
from jostle.pipeline.solver.ends import Softness
from jostle.pipeline.solver.islands.loads import frequency_of
from jostle.pipeline.solver.records import (
    BOUNCE,
    BRACE,
    EFFORT_SHIFT,
    OVERFULL,
    PREPARE,
    PUSH,
    RELAX,
    REPORT,
    SUBSTEP_DOUBLINGS,
    Solver,
)
from jostle.pipeline.solver.schedule.constraint_graph import arrange
from jostle.pipeline.solver.schedule.iteration import SLICES, grain_for, slice_of, sweep
from jostle.pipeline.solver.schedule.lane_assignment import clear_motion
from jostle.state.schema.tables import Settings, substeps_of


def _damping_ratios(settings: Settings, softness: Softness) -> tuple[float, float]:
    """Of contacts and of joints.

    A step that starts from depth loses the force of each damper, so there contacts get little damping.
    A joint that swings drifts by v² h / 2 r, which the rate ω / (2 ζ + h ω) must undo. So its ζ, which keeps
    it from fluttering under a load, can grow with ω / h from what it is at the default step.
    """
    cold = select(softness.relaxes_always, 1.0, LIGHT_DAMPING_RATIO)
    fineness = softness.frequency * softness.inverse_h * ((DT / SUBSTEPS) ** 2 / STIFFNESS)
    for_joints = minimum(LIGHT_DAMPING_RATIO * fineness, MAX_JOINT_DAMPING_RATIO)
    return select(settings.warm_start, DAMPING_RATIO, cold), for_joints


def _set_softness(softness: Softness, settings: Settings, effort: int) -> None:
    doublings, is_warm = effort & SUBSTEP_DOUBLINGS, settings.warm_start
    softness.substeps, softness.iterations = (
        substeps_of(settings) << doublings,
        settings.iterations << (effort >> EFFORT_SHIFT),
    )
    h, frequency = (
        single(settings.dt / softness.substeps),
        frequency_of(settings, substeps_of(settings)) * (1 << doublings),
    )
    softness.h, softness.inverse_h, softness.max_push_speed = h, 1 / h, settings.max_push_speed
    softness.relaxes_always, softness.calm_share = (
        softness.substeps >= 2 * settings.substeps,
        select(is_warm, 0.0, CALM_SHARE),
    )
    softness.frequency = frequency
    for_contacts, softness.joint_damping_ratio = _damping_ratios(settings, softness)
    softness.lock_damping_ratio = select(is_warm, 1.0, 0.0)  # twice what a carried force needs to be stable
    softness.rate, softness.gain = softness.spring(for_contacts)
    softness.scale = softness.gain / (1 + softness.gain)
    softness.leak, softness.max_load = 1 - softness.scale, softness.stiffness * MAX_LOAD_DEPTH
    # Friction that is carried over, or iterated, needs neither caution nor a way to take slip back.
    fading = minimum(SUBSTEPS / single(softness.substeps), 1.0)
    cautious = GRIP / h * fading * fading, FRICTION_STEP, FACE_FRICTION_STEP
    friction = select(is_warm | (effort >> EFFORT_SHIFT > 0), (0.0, 1.0, 1.0), cautious)
    softness.grip, softness.friction_step, softness.face_friction_step = friction


def _start_motion(solver: Solver, slot: int) -> None:
    clear_motion(solver, slot)
    motion, body, h = (
        solver.dynamics.solver_bodies[slot],
        solver.dynamics.bodies[slot],
        solver.softness.h,
    )
    share = select(body.solves_gyroscopic, 1 / solver.softness.substeps, 0.0)
    motion.velocity, motion.angular_velocity = (
        body.acceleration * h,
        (body.spin_acceleration * h).plus(body.gyroscopic, share),
    )


def _shift_out_of_crowd(solver: Solver, slot: int) -> None:
    solver.dynamics.solver_bodies[slot].delta_position = solver.crowd[slot].delta_position


def _repeat_change(solver: Solver, slot: int) -> None:
    """The last substep's forces and impulses act again, as each body repeats its change of velocity."""
    motion, earlier = (
        overlay(SolverBodyLanes, array, slot, 8)
        for array in (solver.dynamics.solver_bodies, solver.dynamics.previous_velocities)
    )
    motion.rates, earlier.rates = motion.rates + (motion.rates - earlier.rates), motion.rates


def _advance(solver: Solver, slot: int) -> None:
    motion = overlay(SolverBodyLanes, solver.dynamics.solver_bodies, slot, 8)
    motion.amounts = fma(motion.rates, solver.softness.h, motion.amounts)


@kernel
def _each_body(formula: Callable[[Solver, int], None], solver: Solver, start: int, stop: int) -> None:
    zones, own = solver.zones, solver.own_zones
    for zone in range(start // SLICES, (stop + SLICES - 1) // SLICES):
        first, end = slice_of(zones[own.first + zone], zones[own.first + zone + 1], zone, start, stop)
        for i in range(first, end):
            formula(solver, solver.order[i])


@kernel
def _start_motions(solver: Solver, start: int, stop: int) -> None:
    _each_body(_start_motion, solver, start, stop)
    if solver.has_overlaps:
        _each_body(_shift_out_of_crowd, solver, start, stop)


@kernel
def _repeat_changes(solver: Solver, start: int, stop: int) -> None:
    _each_body(_repeat_change, solver, start, stop)


@kernel
def _advance_all(solver: Solver, start: int, stop: int) -> None:
    _each_body(_advance, solver, start, stop)


def _on_bodies(task: Callable[[Solver, int, int], None], solver: Solver) -> None:
    """Each thread takes the bodies of the zone whose constraints it solves."""
    own = solver.own_zones
    slots = solver.zones[own.first + own.count] - solver.zones[own.first]
    parallel(solver.thread_pool, task, solver, own.count * SLICES, grain_for(solver, slots, MOTION_GRAIN))


@kernel
def _bounce(solver: Solver) -> None:
    for _ in range(MAX_BOUNCE_SWEEPS):
        solver.stirred = False
        sweep(solver, BOUNCE)
        if not solver.stirred:
            break


@kernel
def _take_substeps(solver: Solver) -> None:
    settings, joints = (solver.state.settings, solver.joints)
    _on_bodies(_start_motions, solver)
    sweep(solver, PREPARE)
    for _ in range(0 if settings.warm_start else BRACE_SWEEPS):  # Find the friction before anything can slip.
        sweep(solver, BRACE)
    for substep in range(solver.softness.substeps):
        if substep:
            _on_bodies(_repeat_changes, solver)
        if solver.bouncy:
            _bounce(solver)
        solver.relaxes_all = solver.softness.relaxes_always or substep == solver.softness.substeps - 1
        solver.stirred = (
            solver.relaxes_all
            or solver.bouncy
            or solver.rolling
            or joints.loose_gears
            or len(joints.trees) > 0
        )
        # Each substep starts from the last one's answer, so an island's further iterations can tail off.
        iterations = solver.softness.iterations >> 4 * substep // solver.softness.substeps
        for iteration in range(max(iterations, settings.iterations)):
            solver.tally = 1.0 if substep > 0 and iteration == 0 else 0.0
            sweep(solver, PUSH)
        _on_bodies(_advance_all, solver)
        solver.time = solver.softness.h * (substep + 1)
        if solver.stirred:
            sweep(solver, RELAX)
    if len(solver.state.joints):
        sweep(solver, REPORT)


@kernel
def _solve_islands(solver: Solver, start: int, stop: int) -> None:
    own, alone = local(Solver), local(ThreadPool)
    copy_record(alone, solver.thread_pool)
    alone.threads = 1
    for zone in range(start, stop):
        copy_record(own, solver)  # which shares the arrays, but has its own sweep in progress
        own.thread_pool, own.own_zones.first, own.own_zones.count = alone, zone, 1
        own.time, own.tally = 0.0, 0.0
        if zone >= solver.plain_zones:
            effort = solver.loads[solver.order[solver.zones[zone]]].effort
            _set_softness(own.softness, solver.state.settings, effort)
            own.joints.trees.resize(0)
            own.joints.loose_gears = False
        _take_substeps(own)


@kernel
def solve(solver: Solver) -> int:
    settings = solver.state.settings
    if len(solver.contacts.manifolds) + len(solver.state.joints) > MAX_CONSTRAINTS:
        return OVERFULL
    if not arrange(solver) & solver.impulses.contacts.resize(len(solver.contacts.manifolds) + 1):
        return RETRY
    _set_softness(solver.softness, settings, solver.plain_effort)
    solver.time, solver.tally = 0.0, 0.0
    solver.own_zones.first, solver.own_zones.count = 0, solver.plain_zones
    for blank in range(len(solver.dynamics.bodies), solver.next_blank):  # those of exact trees and couplings
        clear_motion(solver, blank)
    zones, first = len(solver.zones) - 1, solver.plain_zones
    if solver.islands:
        first = 0
    else:
        _take_substeps(solver)
    parallel(solver.thread_pool, _solve_islands, solver, zones - first, 1, first)
    store_impulses(solver)
    return 0
