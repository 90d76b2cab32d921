"""The solve stage: color the constraints, then sweep over them in each substep."""

from jostle.constants import (
    BLOCK_GRAIN,
    BRACE_SWEEPS,
    DAMPING_RATIO,
    GROUP_BODIES,
    MAX_BOUNCE_SWEEPS,
    MAX_FREQUENCY,
    MOTION_GRAIN,
    STIFFNESS,
    WARM_STIFFNESS,
)
from jostle.native import (
    LANES,
    RETRY,
    ZERO,
    address_of,
    copy_record,
    integer,
    kernel,
    lane,
    local,
    minimum,
    parallel,
    prefetch,
    select,
    single,
    sqrt,
    zero_record,
)
from jostle.pipeline.contact import MAX_POINTS, SOLID, Manifold
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.coloring import contact_bucket, is_crowded, lay_out, vertex_of
from jostle.pipeline.solver.contact_impulses import (
    brace_contact,
    is_loaded,
    may_push,
    push_contact,
    relax_contact,
)
from jostle.pipeline.solver.contact_rows import prepare_contact
from jostle.pipeline.solver.ends import Softness
from jostle.pipeline.solver.joints.work import PATTERN_COUNT
from jostle.pipeline.solver.sizes import by_size
from jostle.pipeline.solver.work import BRACE, PREPARE, PUSH, RELAX, REPORT, Color, Contact
from jostle.state.tables import Settings


def _touches(manifold: Manifold) -> bool:
    return sum(integer((i < manifold.count) & (manifold.points[i].gap <= 0)) for i in range(MAX_POINTS)) > 0


@kernel
def _list_contacts(physics: Physics) -> int:
    solver, work, colliders = physics.solver, physics.narrowphase, physics.collision.colliders
    if not solver.edges.reserve(len(solver.edges) + len(work.manifolds)):
        return RETRY
    count, restitution, rolling = len(solver.edges), 0.0, 0.0
    for i in range(len(work.pairs)):
        pair = work.pairs[i]
        a, b = vertex_of(colliders[pair.a]), vertex_of(colliders[pair.b])
        for index in range(pair.first, pair.first + pair.count):
            manifold, edge = work.manifolds[index], solver.edges[count]
            edge.a, edge.b, edge.item = a, b, index
            edge.bucket = contact_bucket(manifold.count, _touches(manifold))
            wanted = (manifold.count > 0) & (manifold.role == SOLID) & (a & b >= 0)
            restitution = max(restitution, select(wanted, manifold.restitution, 0.0))
            rolling = max(rolling, select(wanted, manifold.rolling_friction, 0.0))
            count += wanted
    solver.manifold_count, solver.bouncy, solver.rolling = (
        count - len(solver.edges),
        restitution > 0,
        rolling > 0,
    )
    solver.edges.resize(count)
    return 0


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


def _fetch_manifolds(physics: Physics, contact: Contact) -> None:
    """A color's manifolds lie far apart, so ask for the next block's while this one is prepared."""
    for i in range(LANES):
        prefetch(physics.narrowphase.manifolds[lane(contact.ends, i).item], lines=3)


@kernel
def _sweep_contacts(physics: Physics, start: int, stop: int) -> None:
    """A block of near misses is passed over, where solving it would change nothing."""
    task, contacts = physics.solver.task, physics.solver.contacts
    if task == PUSH:
        for i in range(start, stop):
            if by_size(is_loaded, physics, contacts[i]) or by_size(may_push, physics, contacts[i]):
                by_size(push_contact, physics, contacts[i])
    elif task == RELAX:
        for i in range(start, stop):
            if by_size(is_loaded, physics, contacts[i]):
                by_size(relax_contact, physics, contacts[i])
    elif task == BRACE:
        for i in range(start, stop):
            if by_size(is_loaded, physics, contacts[i]):
                by_size(brace_contact, physics, contacts[i])
    elif task == PREPARE:
        for i in range(start, stop):
            _fetch_manifolds(physics, contacts[min(i + 1, stop - 1)])
            by_size(prepare_contact, physics, contacts[i])


@kernel
def _sweep_color(physics: Physics, start: int, stop: int) -> None:
    """A range of a color's blocks, counting its contacts first, and then its joints of each pattern."""
    solver = physics.solver
    first, count = solver.current.contacts.first, solver.current.contacts.count
    _sweep_contacts(physics, first + start, first + min(stop, count))
    if solver.rolling and solver.task != REPORT:
        solver.resist_rolling.call(address_of(physics), start, min(stop, count))
    for i in range(PATTERN_COUNT if stop > count else 0):
        start, stop, count = start - count, stop - count, solver.current.joints[i].count
        if max(start, 0) < min(stop, count):
            solver.joints.patterns[i].sweep.call(address_of(physics), max(start, 0), min(stop, count))


def _block_count(color: Color) -> int:
    return color.contacts.count + sum(color.joints[i].count for i in range(PATTERN_COUNT))


@kernel
def _sweep(physics: Physics, task: int) -> None:
    solver, joints = physics.solver, physics.solver.joints
    solver.task = task
    if joints.loose_gears and task != REPORT:
        joints.sweep_gears.call(address_of(physics))
    for index in range(solver.own_colors.first, solver.own_colors.first + solver.own_colors.count):
        solver.current = solver.colors[index]
        parallel(physics.team, _sweep_color, physics, _block_count(solver.current), BLOCK_GRAIN)
    if task == PREPARE and physics.state.settings.warm_start:
        solver.resume_friction.call(address_of(physics))
    if len(joints.trees):  # last, so that the bodies move exactly as their joints allow
        physics.team.run(joints.sweep_trees, physics, len(joints.trees), 1)


@kernel
def _brace(physics: Physics) -> None:
    """With the loads known, find the friction that balances them before anything can slip."""
    solver = physics.solver
    solver.task = BRACE
    for _ in range(0 if physics.state.settings.warm_start else BRACE_SWEEPS):
        for index in range(solver.own_colors.first, solver.own_colors.first + solver.own_colors.count):
            solver.current = solver.colors[index]
            parallel(physics.team, _sweep_color, physics, solver.current.contacts.count, BLOCK_GRAIN)


@kernel
def _bounce(physics: Physics) -> None:
    solver = physics.solver
    for _ in range(MAX_BOUNCE_SWEEPS if solver.bouncy else 0):
        solver.bounced = False
        for index in range(solver.own_colors.first, solver.own_colors.first + solver.own_colors.count):
            solver.current = solver.colors[index]
            physics.team.run(solver.bounce, physics, solver.current.contacts.count, BLOCK_GRAIN)
        if not solver.bounced:
            break


@kernel
def _list_groups(physics: Physics) -> int:
    """Cut a batch's slots between worlds. Not if it has exact trees or gears, whose lists mix worlds.

    Failing that, cut the slots into regions.
    """
    solver, rows, colliders = physics.solver, physics.dynamics.rows, physics.collision.colliders
    if not solver.groups.reserve(len(rows) // GROUP_BODIES + 2):
        return RETRY
    solver.groups.resize(0)
    solver.groups.append(0)
    if len(physics.state.worlds) > 1 and not (len(solver.joints.trees) or solver.joints.loose_gears):
        i = GROUP_BODIES
        while i < len(rows):
            if colliders[rows[i]].world != colliders[rows[i - 1]].world:
                solver.groups.append(i + 1)
                i += GROUP_BODIES - 1
            i += 1
    regions = min(physics.team.threads, len(rows) // GROUP_BODIES)
    solver.regional = len(solver.groups) == 1 and regions > 1
    for region in range(1, regions if solver.regional else 1):
        solver.groups.append(len(rows) * region // regions)
    solver.groups.append(len(rows) + 1)
    return 0


@kernel
def _arrange(physics: Physics) -> bool:
    """Put the constraints in blocks and trees. Says whether all the memory and code for them is there."""
    solver, joints = physics.solver, physics.solver.joints
    solver.next_blank, joints.loose_gears = len(physics.dynamics.bodies), False
    solver.edges.resize(0)
    joints.links.resize(0)
    joints.trees.resize(0)
    joints.gears.resize(0)
    if len(physics.state.joints) and joints.list_joints.attempt(physics) == RETRY:
        return False
    if _list_groups(physics) == RETRY:
        return False
    if _list_contacts(physics) == RETRY or lay_out(solver, physics.dynamics) == RETRY:
        return False
    ready = not solver.bouncy or solver.bounce.ready()
    ready &= not is_crowded(solver) or solver.calm_crowds.ready()
    ready &= not solver.rolling or solver.resist_rolling.ready()
    if physics.state.settings.warm_start:
        ready &= solver.resume_friction.ready() & solver.carry_friction.ready()
        ready &= physics.state.carried.reserve(solver.manifold_count)
    ready &= not len(joints.trees) or joints.sweep_trees.ready()
    ready &= not joints.loose_gears or joints.sweep_gears.ready()
    for i in range(PATTERN_COUNT):
        ready &= not len(joints.patterns[i].blocks) or joints.patterns[i].sweep.ready()
    return ready


@kernel
def _take_substeps(physics: Physics, slots: int) -> None:
    solver, settings, team = physics.solver, physics.state.settings, physics.team
    _brace(physics)
    for substep in range(settings.substeps):
        if substep:
            parallel(team, _repeat_changes, physics, slots, MOTION_GRAIN)
        _bounce(physics)
        for iteration in range(settings.iterations):
            solver.tally = 1.0 if substep > 0 and iteration == 0 else 0.0
            _sweep(physics, PUSH)
        parallel(team, _advance, physics, slots, MOTION_GRAIN)
        solver.time = solver.softness.h * (substep + 1)
        if settings.substeps > 1:  # a single substep is the classic loop, which ends as the bodies move
            _sweep(physics, RELAX)
    if len(physics.state.joints):
        _sweep(physics, REPORT)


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
    if not _arrange(physics):
        return RETRY
    _set_softness(solver.softness, settings)
    solver.time, solver.tally, solver.first_slot = 0.0, 0.0, 0
    solver.own_colors.first, solver.own_colors.count = 0, len(solver.colors)
    parallel(team, _start_motions, physics, len(dynamics.motions), MOTION_GRAIN)
    if is_crowded(solver):
        solver.calm_crowds.call(address_of(physics))
    _sweep(physics, PREPARE)
    if len(solver.groups) > 2 and not solver.regional:
        parallel(team, _solve_groups, physics, len(solver.groups) - 1, 1)
    else:
        _take_substeps(physics, len(dynamics.bodies))
    return 0
