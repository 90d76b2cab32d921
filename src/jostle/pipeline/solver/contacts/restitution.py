"""Restitution, by Newton's law of impact.

An impact happens at its own moment within a substep, and further iterations pass it along bodies that touch,
as in Newton's cradle.
"""

import operator

from jostle.constants import BOUNCE_POINT_ITERATIONS
from jostle.math import Vec3
from jostle.native import (
    any_lane,
    clamp,
    fma,
    gather,
    kernel,
    maximum,
    minimum,
    negate,
    reciprocal,
    scatter,
    select,
)
from jostle.pipeline.solver.contacts.friction import clamp_length
from jostle.pipeline.solver.contacts.pair import ContactPair
from jostle.pipeline.solver.contacts.records import ContactConstraint
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import by_size
from jostle.pipeline.solver.schedule.records import ConstraintBlock


def _pair_before_warm_start(solver: Solver, contact: ContactConstraint) -> ContactPair:
    """The bodies with the velocities that the last substep left, before its impulses were repeated.

    The gyroscopic change of angular velocity so far is left out. That change belongs to a body that has
    turned, while the rows are still those of the start of the step.
    """
    pair, indices = ContactPair(solver.dynamics.solver_bodies, contact), contact.indices
    elapsed = solver.time / solver.dynamics.dt
    for solver_body, index, slot in (
        (pair.a, indices.solver_body_a, indices.slot_a),
        (pair.b, indices.solver_body_b, indices.slot_b),
    ):
        previous = gather(solver.dynamics.previous_velocities, index)
        body = gather(solver.dynamics.bodies, slot)
        is_free = negate(body.is_wobbling | body.is_jointed)
        solver_body.velocity = previous.velocity
        solver_body.angular_velocity = previous.angular_velocity.plus(
            body.gyroscopic, select(is_free, -elapsed, 0.0)
        )
    return pair


def _impacts(solver: Solver, pair: ContactPair, size: int) -> list[tuple[bool, float, float]]:
    """For each point: whether it hits in this substep, when, and the change of speed that it needs."""
    contact, impacts = pair.contact, []
    h = solver.softness.h
    acceleration = contact.closing_acceleration
    e = contact.restitution
    for i in range(size):
        point = contact.points[i]
        speed = pair.speed(point.row, pair.linear_speed(contact.normal))
        gap = pair.gap(point, solver.time)
        approach = fma(acceleration, h, -speed)  # its mean over the substep
        hits = (-speed > solver.state.settings.bounce_threshold) & (gap < approach * h)
        when = clamp(gap * reciprocal(approach), 0.0, h)
        # Reflect the speed at that moment: with the mean, each bounce would gain or lose height.
        change = (1 + e) * fma(acceleration, when - h / 2, approach)
        impacts.append((hits & (e > 0) & (point.effective_mass > 0), when, change))
    return impacts


def _any_impact(solver: Solver, block: ConstraintBlock, size: int) -> bool:
    """Whether any point of any lane hits in this substep."""
    impacts = _impacts(solver, _pair_before_warm_start(solver, solver.contact(block)), size)
    return any_lane(sum(select(hits, 1.0, 0.0) for hits, _, _ in impacts) > 0)


def _coupling(contact: ContactConstraint, i: int, j: int, unsoftening: float) -> float:
    """The speed at one point that a unit impulse at another, or at itself, gives."""
    return reciprocal(contact.points[i].effective_mass * unsoftening) if i == j else contact.coupling(i, j)


def _bounce(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Apply the impulses of the impacts, with the friction that they allow."""
    contact = solver.contact(block)
    pair = _pair_before_warm_start(solver, contact)
    before = [(body.velocity, body.angular_velocity) for body in (pair.a, pair.b)]
    impacts, points = _impacts(solver, pair, size), [contact.points[i] for i in range(size)]
    needed_changes, impulses = [change for _, _, change in impacts], [0.0] * size
    # Parallel manifolds are softened by scaling their effective masses. An impact is rigid, so undo that.
    unsoftening = 1 / gather(solver.contacts.manifolds, contact.indices.item).share
    masses = [
        select(hits, point.effective_mass * unsoftening, 0.0)
        for (hits, _, _), point in zip(impacts, points, strict=True)
    ]
    for _ in range(BOUNCE_POINT_ITERATIONS):
        for i in range(size):
            others = sum(contact.coupling(i, j) * impulses[j] for j in range(size) if j != i)
            impulses[i] = maximum(masses[i] * (needed_changes[i] - others), 0.0)
    if size > 1:  # Iterations that stop short may gain energy. The best multiple of their answer never does.
        changes = [
            sum(_coupling(contact, i, j, unsoftening) * impulses[j] for j in range(size)) for i in range(size)
        ]
        done, wanted = (sum(map(operator.mul, impulses, speeds)) for speeds in (changes, needed_changes))
        factor = select(contact.indices.size > 1, wanted * reciprocal(done), 1.0)
        impulses = [impulse * factor for impulse in impulses]
    load = sum(impulses)
    pair.apply_angular((point.row, impulse) for point, impulse in zip(points, impulses, strict=True))
    pair.apply_linear(contact.normal * load)

    tangents = (contact.tangent_rows[0], contact.tangent), (contact.tangent_rows[1], contact.bitangent)
    stopping = [
        -contact.tangent_mass * pair.speed(row, pair.linear_speed(direction)) for row, direction in tangents
    ]
    u, v = clamp_length(stopping, load * contact.friction)
    pair.apply_angular([(contact.tangent_rows[0], u), (contact.tangent_rows[1], v)])
    pair.apply_linear((contact.tangent * u).plus(contact.bitangent, v))
    contact.total += Vec3(load, u, v)

    moment = solver.softness.h
    for hits, when, _ in impacts:
        moment = minimum(select(hits, when, moment), moment)
    indices = contact.indices.solver_body_a, contact.indices.solver_body_b
    for bounced, index, (velocity, angular_velocity) in zip((pair.a, pair.b), indices, before, strict=True):
        body = gather(solver.dynamics.solver_bodies, index)
        previous = gather(solver.dynamics.previous_velocities, index)
        linear = bounced.velocity - velocity
        angular = bounced.angular_velocity - angular_velocity
        body.velocity += linear
        body.angular_velocity += angular
        # The new velocity will act for the whole substep, so take back the time before the impact.
        body.delta_position = body.delta_position.plus(linear, -moment)
        body.delta_rotation = body.delta_rotation.plus(angular, -moment)
        # The next warm start must not repeat the bounce.
        previous.velocity = bounced.velocity
        previous.angular_velocity += angular
        scatter(body)
        scatter(previous)


@kernel
def bounce(solver: Solver, start: int, stop: int) -> None:
    """Bounce whatever hits in a range of blocks."""
    for index in range(start, stop):
        block = solver.blocks[index]
        if any_lane(solver.contact(block).restitution > 0) and by_size(_any_impact, solver, block):
            by_size(_bounce, solver, block)
            solver.needs_iteration = True
