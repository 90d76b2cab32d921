"""One sweep of sequential impulses over eight manifolds.

A *push* sweep treats each point as a stiff, damped spring, or as a limit on speed while there is a gap.
After the bodies have moved, a *relax* sweep takes back the speed that the springs added.
"""

from jostle.constants import FRICTION_STEP, GRIP
from jostle.native import Vec3, clamp, fma, maximum, select, sqrt
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.work import Contact, Row, Solver


def within_disc(u: float, v: float, radius: float) -> tuple[float, float]:
    size = sqrt(fma(u, u, v * v))
    shrink = select(size > radius, radius / size, 1.0)
    return u * shrink, v * shrink


def _solve_points(solver: Solver, pair: ContactPair, size: int, relax: bool) -> float:
    """Gives the sum of the points' impulses."""
    contact = pair.contact
    closing, load, earlier_load = pair.closing(contact.normal), 0.0, 0.0
    changes: list[float] = []
    for i in range(size):
        point = contact.points[i]
        old, speed = point.row.impulse, pair.speed(point.row, closing)
        if relax:
            mass, scale = select(old > 0, point.mass, 0.0), 1.0
        else:
            gap = pair.opened(point.row, point.gap + pair.parting(contact.normal), solver.time)
            sunk = maximum(gap * solver.softness.rate, -solver.max_push_speed)
            speed += select(gap > 0, gap * (1 / solver.h), sunk)
            mass, scale = point.mass, select(gap > 0, 1.0, solver.softness.scale)
        for j, change in enumerate(changes):
            speed = fma(point.coupling[j], change, speed)
        point.row.impulse = new = maximum(fma(-mass * scale, speed, old * scale), 0.0)
        changes.append(new - old)
        load, earlier_load = load + new, earlier_load + old
    pair.twirl((contact.points[i].row, change) for i, change in enumerate(changes))
    pair.push(contact.normal * sum(changes[1:], changes[0]))
    if not relax:
        slides = Vec3(earlier_load, contact.slides[0].impulse, contact.slides[1].impulse)
        contact.total = contact.total.plus(slides, solver.tally)
    return load


def _solve_friction(solver: Solver, pair: ContactPair, size: int, load: float, relax: bool) -> None:
    contact = pair.contact
    limit = load * contact.friction

    def wanted(row: Row, mass: float, direction: Vec3 | None) -> float:
        slip = pair.speed(row, 0.0 if direction is None else pair.closing(direction))
        if not relax:  # also take back what has slipped in this step
            slid = pair.opened(row, 0.0 if direction is None else pair.parting(direction), solver.time)
            slip = fma(slid, GRIP / solver.h, slip)
        return fma(mass * -FRICTION_STEP, slip, row.impulse)  # type: ignore[no-any-return]

    rows, directions = [contact.slides[0], contact.slides[1]], (contact.tangent, contact.bitangent)
    u, v = (wanted(row, contact.slide_mass, way) for row, way in zip(rows, directions, strict=True))
    impulses = [*within_disc(u, v, limit)]
    if size > 1:
        most = limit * contact.twist_radius
        impulses.append(clamp(wanted(contact.twist, contact.twist_mass, None), -most, most))
        rows.append(contact.twist)
    changes = [new - row.impulse for row, new in zip(rows, impulses, strict=True)]
    for row, new in zip(rows, impulses, strict=True):
        row.impulse = new
    pair.twirl(zip(rows, changes, strict=True))
    pair.push((directions[0] * changes[0]).plus(directions[1], changes[1]))


def _solve(physics: Physics, contact: Contact, size: int, relax: bool) -> None:
    pair = ContactPair(physics.dynamics.motions, contact)
    _solve_friction(physics.solver, pair, size, _solve_points(physics.solver, pair, size, relax), relax)
    pair.store()


def push_contact(physics: Physics, contact: Contact, size: int) -> None:
    _solve(physics, contact, size, relax=False)


def relax_contact(physics: Physics, contact: Contact, size: int) -> None:
    _solve(physics, contact, size, relax=True)
