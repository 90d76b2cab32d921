"""Carries a body along the arc of a kinematic one that turns, as on a turntable or in a drum.

A contact's rows are straight, so they would send the body off along the tangent. The support's end of the
contact is therefore given the centripetal acceleration Ω × v, which itself turns at Ω. Here v is the body's
velocity about the support.
"""

from jostle.constants import SLOP
from jostle.math import cross, dot
from jostle.native import any_lane, clamp, gather, kernel, reciprocal, scatter, select
from jostle.pipeline.solver.contacts.records import ContactConstraint
from jostle.pipeline.solver.contacts.rows import RowBuilder
from jostle.pipeline.solver.records import Solver


def _has_kinematic_body(solver: Solver, contact: ContactConstraint) -> bool:
    """Whether any lane has a kinematic body."""
    indices = contact.indices
    return any_lane(
        (indices.slot_a != indices.solver_body_a) & (indices.slot_a > 0)
        | (indices.slot_b != indices.solver_body_b) & (indices.slot_b > 0)
    )


def _follow_arc(solver: Solver, contact: ContactConstraint) -> None:
    """Give the support's dummy the velocity and the travel by which the arc leaves the tangent."""
    indices, builder, time = contact.indices, RowBuilder(solver, contact), solver.time
    is_a = indices.slot_a != indices.solver_body_a
    (a, b) = ((body.velocity, body.angular_velocity) for body in (builder.a, builder.b))
    (support_velocity, support_spin), (velocity, spin) = select(is_a, (a, b), (b, a))
    # Only as far as the body turns with it: a box that rides over a roller goes straight.
    share = clamp(dot(spin, support_spin) * reciprocal(dot(support_spin, support_spin)), 0.0, 1.0)
    is_carried = (is_a | (indices.slot_b != indices.solver_body_b)) & (builder.manifold.least_gap() <= SLOP)
    turn_rate, middle = support_spin * share, time + solver.softness.h / 2
    acceleration = cross(turn_rate, velocity - support_velocity)
    jerk = cross(turn_rate, acceleration)
    moved = (
        acceleration.plus(jerk, middle / 2) * middle,
        acceleration.plus(jerk, time / 3) * (time * time / 2),
    )
    dummy = gather(solver.dynamics.solver_bodies, select(is_a, indices.solver_body_a, indices.solver_body_b))
    dummy.velocity, dummy.delta_position = select(is_carried, moved, (dummy.velocity, dummy.delta_position))
    scatter(dummy)


@kernel
def turn_supports(solver: Solver, start: int, stop: int) -> None:
    """Update the supports before a range of blocks is solved.

    Each gets its mean velocity over the substep, so that the path is exact.
    """
    for index in range(start, stop):
        contact = solver.contact(solver.blocks[index])
        if _has_kinematic_body(solver, contact):
            _follow_arc(solver, contact)
