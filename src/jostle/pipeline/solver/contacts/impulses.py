"""One sweep of sequential impulses over a block of manifolds.

A *push* sweep treats each point as a stiff, damped spring, or as a limit on speed while there is a gap.
After the bodies have moved, a *relax* sweep takes back the speed that the springs added. Where they added
next to none, that waits for the end of the step.
"""

import functools
import operator
from collections.abc import Sequence

from jostle.constants import (
    CALM_SHARE,
    CALM_SPEED,
    FACE_BRACE_STEP,
    JOLTS,
)
from jostle.math import Vec3
from jostle.native import (
    any_lane,
    clamp,
    fma,
    in_lanes,
    integer,
    lane_bits,
    maximum,
    memory_barrier,
    minimum,
    select,
    sqrt,
    value_barrier,
    where_needed,
)
from jostle.pipeline.solver.contacts.block_sizes import fetch_next
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.records import Block, Contact, PointRow, Row, Solver


def shortened(parts: Sequence[float], limit: float) -> list[float]:
    """A vector, made no longer than a limit."""
    squared = functools.reduce(lambda total, part: fma(part, part, total), parts, 0.0)
    shrink = select(squared > limit * limit, limit / sqrt(squared), 1.0)
    shrink = select(limit > 0, shrink, 0.0)  # the square of a tiny vector is 0 too
    return [part * shrink for part in parts]


def _spring(
    solver: Solver, contact: Contact, point: PointRow, gap: float, speed: float
) -> tuple[float, float]:
    """The impulse that a point gives up for each unit of speed, and what it gives up if the others stay."""
    softness = solver.softness
    # Rigidly, it may close a gap but no more, or leave an overlap but not fast.
    allowed = select(gap > 0, gap * softness.inverse_h, -softness.max_push_speed * contact.ends.share)
    rigid = point.mass * (speed + allowed)
    yielding = point.mass * softness.scale
    spring = fma(yielding, fma(gap, softness.rate, speed), point.row.impulse * softness.leak)
    return select((gap > 0) | (rigid > spring), (point.mass, rigid), (yielding, spring))


def _share_out(
    contact: Contact, asks: Sequence[tuple[float, float]], order: list[int]
) -> tuple[Sequence[float], bool]:
    """What each point gives up once they have all answered each other, and whether that was a jolt."""
    size = len(asks)

    def sweep(drops: list[float], order: list[int]) -> tuple[float, ...]:
        for turn, i in enumerate(order):
            answer, drop = asks[i]
            for j in (order[(turn + k) % size] for k in range(1, size)):  # the newest last
                drop = fma(-drops[j], contact.coupling(i, j) * answer, drop)
            drops[i] = minimum(drop, contact.points[i].row.impulse)
        return tuple(drops)

    def exceeds(speed: float, drops: Sequence[float]) -> bool:
        limits = (fma(CALM_SHARE, contact.points[i].row.impulse, speed * asks[i][0]) for i in range(size))
        beyond = [abs(drop) > limit for drop, limit in zip(drops, limits, strict=True)]
        is_any: bool = functools.reduce(operator.or_, beyond)
        return is_any

    def even_out() -> tuple[float, ...]:
        """The point that comes first takes too much, so a box that lands flat would start to spin."""
        memory_barrier()
        closer = sweep([*drops], order * JOLTS[0][1])
        return where_needed(
            exceeds(JOLTS[1][0], drops), lambda: sweep([*closer], order * JOLTS[1][1]), closer
        )

    drops = sweep([0.0] * size, order)
    jolted = exceeds(JOLTS[0][0], drops)
    return where_needed(jolted, even_out, drops) if size > 1 else drops, jolted


def _lighten(pair: ContactPair, drops: Sequence[float]) -> tuple[float, float]:
    """Take impulses off the points. Gives their sum as it was, and its change."""
    rows = [pair.contact.points[i].row for i in range(len(drops))]
    memory_barrier()
    load = sum((row.impulse for row in rows[1:]), rows[0].impulse)
    for row, drop in zip(rows, drops, strict=True):
        row.impulse -= drop
    pair.twirl((row, -drop) for row, drop in zip(rows, drops, strict=True))
    return load, -sum(drops[1:], drops[0])


def _friction_rows(contact: Contact, size: int) -> list[tuple[Row, Vec3 | None]]:
    slides = [(contact.slides[0], contact.tangent), (contact.slides[1], contact.bitangent)]
    return [*slides, (contact.twist, None)] if size > 1 else [*slides]


def slip_without_spin(
    solver: Solver, pair: ContactPair, row: Row, direction: Vec3 | None, grips: bool
) -> float:
    """The linear part of a row's slip. If it `grips`, a share of what has slid in this step counts too."""
    slip = 0.0 if direction is None else pair.closing(direction)
    if not grips:
        return slip
    slid = pair.opened(row, 0.0 if direction is None else pair.parting(direction), solver.time)
    return fma(slid, solver.softness.grip, slip)  # type: ignore[no-any-return]


def _slips(solver: Solver, pair: ContactPair, size: int, grips: bool) -> Sequence[float]:
    return value_barrier(
        [slip_without_spin(solver, pair, *row, grips) for row in _friction_rows(pair.contact, size)]
    )


def _step(solver: Solver, pair: ContactPair, size: int, on_face: float) -> float:
    """How much of its answer friction applies. A face holds couples, so there it fights the springs."""
    step = solver.softness.friction_step
    return select(pair.contact.is_face != 0, on_face, step) if size > 2 else step


def _rub(
    pair: ContactPair, slips: Sequence[float], load: float, pushed: float, step: float, acts: bool = True
) -> None:
    """Solve friction under a load, and finish with the bodies. `pushed` is the change along the normal."""
    memory_barrier()
    contact, limit = pair.contact, load * pair.contact.friction
    rows = [row for row, _ in _friction_rows(contact, len(slips) - 1)]
    masses = contact.slide_mass * step, contact.slide_mass * step, contact.twist_mass * step
    wanted = [
        fma(-mass, pair.speed(row, slip), row.impulse)
        for row, slip, mass in zip(rows, slips, masses, strict=False)
    ]
    most = limit * contact.twist_radius
    impulses = [*shortened(wanted[:2], limit), *(clamp(twist, -most, most) for twist in wanted[2:])]
    changes: list[float] = []
    for row, new in zip(rows, impulses, strict=True):
        new = new if acts is True else select(acts, new, row.impulse)
        row.impulse, changes = new, [*changes, new - row.impulse]
    pair.twirl(zip(rows, changes, strict=True))
    pair.push((contact.normal * pushed).plus(contact.tangent, changes[0]).plus(contact.bitangent, changes[1]))
    pair.store()


def _pair(solver: Solver, block: Block) -> ContactPair:
    return ContactPair(solver.dynamics.solver_bodies, solver.contact(block))


def may_push(solver: Solver, block: Block, size: int) -> bool:
    """Whether any point touches, or will within the substep."""
    pair, near = (_pair(solver, block), False)
    for i in range(size):
        point = pair.contact.points[i]
        gap = pair.gap(point, solver.time)
        speed = pair.speed(point.row, pair.closing(pair.contact.normal))
        near |= (point.mass > 0) & (minimum(gap, speed + gap * solver.softness.inverse_h) <= 0)
    return any_lane(near)


def brace_contact(solver: Solver, block: Block, size: int) -> None:
    """Friction alone, under the loads that the depths tell."""
    pair = _pair(solver, block)
    loads = [pair.contact.points[i].row.impulse for i in range(size)]
    slips = _slips(solver, pair, size, grips=False)
    _rub(pair, slips, sum(loads[1:], loads[0]), 0.0, _step(solver, pair, size, FACE_BRACE_STEP))


def push_contact(solver: Solver, block: Block, size: int, grips: bool = False) -> None:
    """It also notes which lanes carry a load, and which are stirred enough to be relaxed."""
    pair = _pair(solver, block)
    contact, points = pair.contact, [pair.contact.points[i] for i in range(size)]
    gaps = value_barrier([pair.gap(point, solver.time) for point in points])
    slips = _slips(solver, pair, size, grips)
    closing, asks, worst = value_barrier(pair.closing(contact.normal)), [], 0.0
    for point, gap in zip(points, gaps, strict=True):
        speed = pair.speed(point.row, closing)
        asks.append(value_barrier(_spring(solver, contact, point, gap, speed)))
        unrest = fma(abs(speed) - CALM_SPEED, point.mass, -solver.softness.calm_share * point.row.impulse)
        worst = value_barrier(maximum(select(point.row.impulse > 0, unrest, 0.0), worst))
    drops, jolted = _share_out(contact, asks, [*range(size)])
    fetch_next(contact, size, half=0)
    block.stirred = lane_bits(jolted | (worst > 0)) | -integer(solver.relaxes_all)
    before, pushed = _lighten(pair, drops)
    finished = Vec3(before, contact.slides[0].impulse, contact.slides[1].impulse)
    contact.total = contact.total.plus(finished, solver.tally)
    load = maximum(before + pushed, 0.0)
    block.loaded = lane_bits(load > 0)
    fetch_next(contact, size, half=1)
    _rub(
        pair,
        slips,
        load,
        pushed,
        _step(solver, pair, size, solver.softness.face_friction_step),
    )


def push_and_grip(solver: Solver, block: Block, size: int) -> None:
    push_contact(solver, block, size, grips=True)


def relax_contact(solver: Solver, block: Block, size: int) -> None:
    """It goes through the points the other way, which evens out what the first one took too much."""
    pair, acts = _pair(solver, block), in_lanes(block.stirred & block.loaded)
    slips = _slips(solver, pair, size, grips=False)
    closing, asks = pair.closing(pair.contact.normal), []
    for point in (pair.contact.points[i] for i in range(size)):
        answer = select(acts & (point.row.impulse > 0), point.mass, 0.0)
        asks.append(value_barrier((answer, answer * pair.speed(point.row, closing))))
    before, pushed = _lighten(pair, _share_out(pair.contact, asks, [*range(size)][::-1])[0])
    _rub(
        pair,
        slips,
        maximum(before + pushed, 0.0),
        pushed,
        _step(solver, pair, size, solver.softness.face_friction_step),
        acts,
    )
