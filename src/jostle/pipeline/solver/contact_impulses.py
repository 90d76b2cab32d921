"""One sweep of sequential impulses over eight manifolds.

A *push* sweep treats each point as a stiff, damped spring, or as a limit on speed while there is a gap.
After the bodies have moved, a *relax* sweep takes back the speed that the springs added.
"""

import functools
import operator

from jostle.constants import BRACE_STEP, FRICTION_STEP, GRIP, JOLTS
from jostle.native import Vec3, any_lane, clamp, fma, maximum, minimum, product, select, sqrt, where_needed
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.work import Contact, Row, Solver


def within_disc(u: float, v: float, radius: float) -> tuple[float, float]:
    squared = fma(u, u, v * v)
    shrink = select(squared > radius * radius, radius / sqrt(squared), 1.0)
    return u * shrink, v * shrink


def _solve_points(solver: Solver, pair: ContactPair, size: int, relax: bool) -> float:
    """Gives the sum of the points' impulses."""
    contact, softness = pair.contact, solver.softness
    points, closing = [contact.points[i] for i in range(size)], pair.closing(contact.normal)
    olds, answers, alone = [point.row.impulse for point in points], [], []
    for point, old in zip(points, olds, strict=True):
        speed = pair.speed(point.row, closing)
        if relax:
            answer = select(old > 0, -point.mass, 0.0)
            change = answer * speed
        else:
            gap = pair.gap(point, solver.time)
            # Rigidly, it may close a gap but no more, or leave an overlap but not fast.
            rigid = -point.mass * (
                speed + select(gap > 0, gap * (1 / softness.h), -softness.max_push_speed * contact.ends.share)
            )
            yielding = -point.mass * softness.scale
            spring = fma(yielding, fma(gap, softness.rate, speed), old * (softness.scale - 1))
            answer, change = select((gap > 0) | (rigid < spring), (-point.mass, rigid), (yielding, spring))
        answers.append(answer)  # the impulse for each unit of speed
        alone.append(change)  # if the other points' impulses stay

    def sweep(changes: list[float], order: list[int]) -> tuple[float, ...]:
        for turn, i in enumerate(order):
            change = alone[i]
            for j in (order[(turn + k) % size] for k in range(1, size)):  # the newest last
                change = fma(changes[j], contact.coupling(i, j) * answers[i], change)
            changes[i] = maximum(change, -olds[i])
        return tuple(changes)

    # The point that comes first takes too much. Going back the other way in the next sweep evens that out.
    order = [*range(size)][:: -1 if relax else 1]
    changes = sweep([0.0] * size, order)
    if size > 1:  # after a jolt that is not enough: a box that lands flat would start to spin
        sizes = [(abs(change), -answer) for change, answer in zip(changes, answers, strict=True)]
        for speed, rounds in JOLTS:
            jolted = functools.reduce(operator.or_, (change > speed * mass for change, mass in sizes))
            changes = where_needed(jolted, functools.partial(sweep, [*changes], order * rounds), changes)
    for point, old, change in zip(points, olds, changes, strict=True):
        point.row.impulse = old + change
    pair.twirl((point.row, change) for point, change in zip(points, changes, strict=True))
    pushed, load = sum(changes[1:], changes[0]), sum(olds[1:], olds[0])
    pair.push(contact.normal * pushed)
    if not relax:
        slides = Vec3(load, contact.slides[0].impulse, contact.slides[1].impulse)
        contact.total = contact.total.plus(slides, solver.tally)
    return maximum(load + pushed, 0.0)


def against_slip(
    solver: Solver, pair: ContactPair, row: Row, mass: float, direction: Vec3 | None, grip: float
) -> float:
    """The impulse that a row of friction asks for. With `grip` 1 it also takes back the step's slip."""
    slip = pair.speed(row, 0.0 if direction is None else pair.closing(direction))
    slid = pair.opened(row, 0.0 if direction is None else pair.parting(direction), solver.time)
    return fma(-mass, fma(slid, product(GRIP / solver.softness.h, grip), slip), row.impulse)  # type: ignore[no-any-return]


def _solve_friction(
    solver: Solver, pair: ContactPair, size: int, load: float, step: float, grip: float
) -> None:
    contact = pair.contact
    limit = load * contact.friction
    wanted = functools.partial(against_slip, solver, pair, grip=grip)
    rows, directions = [contact.slides[0], contact.slides[1]], (contact.tangent, contact.bitangent)
    u, v = (wanted(row, contact.slide_mass * step, way) for row, way in zip(rows, directions, strict=True))
    impulses = [*within_disc(u, v, limit)]
    if size > 1:
        most = limit * contact.twist_radius
        impulses.append(clamp(wanted(contact.twist, contact.twist_mass * step, None), -most, most))
        rows.append(contact.twist)
    changes = [new - row.impulse for row, new in zip(rows, impulses, strict=True)]
    for row, new in zip(rows, impulses, strict=True):
        row.impulse = new
    pair.twirl(zip(rows, changes, strict=True))
    pair.push((directions[0] * changes[0]).plus(directions[1], changes[1]))


def _solve(physics: Physics, contact: Contact, size: int, relax: bool) -> None:
    pair = ContactPair(physics.dynamics.motions, contact)
    load = _solve_points(physics.solver, pair, size, relax)
    _solve_friction(physics.solver, pair, size, load, FRICTION_STEP, grip=0.0 if relax else 1.0)
    pair.store()


def is_loaded(physics: Physics, contact: Contact, size: int) -> bool:
    """Whether any lane carries an impulse."""
    rows = [contact.slides[0], contact.slides[1], *(contact.points[i].row for i in range(size))]
    return any_lane(sum(abs(row.impulse) for row in [*rows, contact.twist][: len(rows) + (size > 1)]) != 0)


def may_push(physics: Physics, contact: Contact, size: int) -> bool:
    """Whether any point touches, or will within the substep."""
    solver, pair, near = physics.solver, ContactPair(physics.dynamics.motions, contact), False
    for i in range(size):
        point = contact.points[i]
        gap = pair.gap(point, solver.time)
        speed = pair.speed(point.row, pair.closing(contact.normal))
        near |= (point.mass > 0) & (minimum(gap, speed + gap * (1 / solver.softness.h)) <= 0)
    return any_lane(near)


def brace_contact(physics: Physics, contact: Contact, size: int) -> None:
    """Friction alone, under the loads that the depths tell."""
    pair = ContactPair(physics.dynamics.motions, contact)
    load = sum(contact.points[i].row.impulse for i in range(size))
    _solve_friction(physics.solver, pair, size, load, step=BRACE_STEP, grip=0.0)
    pair.store()


def push_contact(physics: Physics, contact: Contact, size: int) -> None:
    _solve(physics, contact, size, relax=False)


def relax_contact(physics: Physics, contact: Contact, size: int) -> None:
    _solve(physics, contact, size, relax=True)
