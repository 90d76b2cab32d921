"""One pass over the constraints, color by color."""

from jostle.constants import (
    BLOCK_GRAIN,
    BRACE_SWEEPS,
    MAX_BOUNCE_SWEEPS,
)
from jostle.native import (
    LANES,
    address_of,
    kernel,
    lane,
    parallel,
    prefetch,
)
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.contact_impulses import (
    brace_contact,
    is_loaded,
    may_push,
    push_contact,
    relax_contact,
)
from jostle.pipeline.solver.contact_rows import prepare_contact
from jostle.pipeline.solver.joints.work import PATTERN_COUNT
from jostle.pipeline.solver.sizes import by_size
from jostle.pipeline.solver.work import BRACE, PREPARE, PUSH, RELAX, REPORT, Color, Contact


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
def sweep(physics: Physics, task: int) -> None:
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
def brace(physics: Physics) -> None:
    """With the loads known, find the friction that balances them before anything can slip."""
    solver = physics.solver
    solver.task = BRACE
    for _ in range(BRACE_SWEEPS):
        for index in range(solver.own_colors.first, solver.own_colors.first + solver.own_colors.count):
            solver.current = solver.colors[index]
            parallel(physics.team, _sweep_color, physics, solver.current.contacts.count, BLOCK_GRAIN)


@kernel
def sweep_bounces(physics: Physics) -> None:
    solver = physics.solver
    for _ in range(MAX_BOUNCE_SWEEPS if solver.bouncy else 0):
        solver.bounced = False
        for index in range(solver.own_colors.first, solver.own_colors.first + solver.own_colors.count):
            solver.current = solver.colors[index]
            physics.team.run(solver.bounce, physics, solver.current.contacts.count, BLOCK_GRAIN)
        if not solver.bounced:
            break
