"""Coulomb friction, applied once at the center of a manifold's points.

Two tangent rows share one circle of radius μ × load, so friction is the same in every direction. A manifold
of several points has a third row, against twisting about the normal.
"""

import functools
from collections.abc import Sequence

from jostle.math import Vec3
from jostle.native import clamp, fma, memory_barrier, select, sqrt, value_barrier
from jostle.pipeline.solver.contacts.pair import ContactPair
from jostle.pipeline.solver.contacts.records import ContactConstraint, ContactRow
from jostle.pipeline.solver.records import Solver


def clamp_length(parts: Sequence[float], limit: float) -> list[float]:
    """Shorten a vector of any dimension so that it is no longer than a limit."""
    squared = functools.reduce(lambda total, part: fma(part, part, total), parts, 0.0)
    shrink = select(squared > limit * limit, limit / sqrt(squared), 1.0)
    shrink = select(limit > 0, shrink, 0.0)  # The square of a tiny vector is 0 too.
    return [part * shrink for part in parts]


def linear_slip(
    solver: Solver, pair: ContactPair, row: ContactRow, direction: Vec3 | None, biased: bool
) -> float:
    """The linear part of a row's speed. If `biased`, a share of what has slipped in this step counts too."""
    slip = 0.0 if direction is None else pair.linear_speed(direction)
    if not biased:
        return slip
    slipped = pair.travel(row, 0.0 if direction is None else pair.linear_travel(direction), solver.time)
    return fma(slipped, solver.softness.slip_bias_rate, slip)  # type: ignore[no-any-return]


def linear_slips(solver: Solver, pair: ContactPair, size: int, biased: bool) -> Sequence[float]:
    """The `linear_slip` of each friction row.

    The linear part of a normal impulse is perpendicular to these, so they can be measured before it is found.
    """
    return value_barrier([linear_slip(solver, pair, *row, biased) for row in pair.friction_rows(size)])


def friction_step(solver: Solver, contact: ContactConstraint, size: int, on_face: float) -> float:
    """The share of its correction that friction applies, which is its under-relaxation factor.

    Where three or four points touch, friction and the normal rows both resist tipping and would overshoot
    together. So the share there is `on_face`.
    """
    step = solver.softness.friction_step
    return select(contact.is_face != 0, on_face, step) if size > 1 else step


def solve_friction(
    pair: ContactPair, slips: Sequence[float], load: float, step: float, acts: bool = True
) -> list[float]:
    """Solve the friction rows under the normal impulse `load`, in the lanes where `acts` is true.

    `slips` are from `linear_slips`, and `step` is from `friction_step`. This applies only the angular parts
    of the impulses. It gives the change of each row's impulse, so that the caller can apply the linear parts
    together with that of the normal impulse.
    """
    memory_barrier()
    contact = pair.contact
    limit = load * contact.friction  # This is Coulomb's law.
    rows = [row for row, _ in pair.friction_rows(len(slips) - 1)]
    masses = contact.tangent_mass * step, contact.tangent_mass * step, contact.twist_mass * step
    sticking = [
        fma(-mass, pair.speed(row, slip), row.impulse)
        for row, slip, mass in zip(rows, slips, masses, strict=False)
    ]
    twist_limit = limit * contact.twist_radius
    impulses = clamp_length(sticking[:2], limit) + [
        clamp(twist, -twist_limit, twist_limit) for twist in sticking[2:]
    ]
    changes = []
    for row, impulse in zip(rows, impulses, strict=True):
        impulse = impulse if acts is True else select(acts, impulse, row.impulse)
        changes.append(impulse - row.impulse)
        row.impulse = impulse
    pair.apply_angular(zip(rows, changes, strict=True))
    return changes
