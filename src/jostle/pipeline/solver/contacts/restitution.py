"""Restitution. An impact happens at its own moment within a substep, and passes along bodies that touch."""

import operator

from jostle.math import Vec3
from jostle.native import (
    any_lane,
    clamp,
    fma,
    gather,
    kernel,
    maximum,
    minimum,
    reciprocal,
    scatter,
    select,
    single,
)
from jostle.pipeline.solver.contacts.block_sizes import by_size
from jostle.pipeline.solver.contacts.impulses import shortened
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.records import Block, Contact, Solver

SWEEPS = 8  # over the points of one manifold, so that a box that lands flat leaves flat


def _settled_pair(solver: Solver, contact: Contact) -> ContactPair:
    """The bodies with the velocities that the last substep left, before its impulses were repeated.

    Their gyroscopic change so far is left out. It comes with an inertia that has turned, and the rows do not.
    """
    pair, ends = ContactPair(solver.dynamics.solver_bodies, contact), contact.ends
    elapsed = solver.time / single(solver.state.settings.dt)
    for motion, index, slot in (pair.a, ends.motion_a, ends.slot_a), (pair.b, ends.motion_b, ends.slot_b):
        earlier, body = (
            gather(solver.dynamics.previous_velocities, index),
            gather(solver.dynamics.bodies, slot),
        )
        is_free = (body.is_wobbling == 0) & (body.is_jointed == 0)
        motion.velocity = earlier.velocity
        motion.angular_velocity = earlier.angular_velocity.plus(
            body.gyroscopic, select(is_free, -elapsed, 0.0)
        )
    return pair


def _impacts(solver: Solver, pair: ContactPair, size: int) -> list[tuple[bool, float, float]]:
    """For each point: whether it hits in this substep, when, and the change of speed that it needs."""
    contact, impacts = (pair.contact, [])
    h, gain, e = solver.softness.h, contact.closing_acceleration, contact.restitution
    for i in range(size):
        point = contact.points[i]
        speed = pair.speed(point.row, pair.closing(contact.normal))
        gap = pair.gap(point, solver.time)
        approach = fma(gain, h, -speed)  # its mean over the substep
        hits = (-speed > solver.state.settings.bounce_threshold) & (gap < approach * h)
        when = clamp(gap * reciprocal(approach), 0.0, h)
        # Reflect the speed at that moment: with the mean, each bounce would gain or lose height.
        change = (1 + e) * fma(gain, when - h / 2, approach)
        impacts.append((hits & (e > 0) & (point.mass > 0), when, change))
    return impacts


def _any_impact(solver: Solver, block: Block, size: int) -> bool:
    impacts = _impacts(solver, _settled_pair(solver, solver.contact(block)), size)
    return any_lane(sum(select(hits, 1.0, 0.0) for hits, _, _ in impacts) > 0)


def _response(contact: Contact, i: int, j: int, whole: float) -> float:
    return reciprocal(contact.points[i].mass * whole) if i == j else contact.coupling(i, j)


def _bounce(solver: Solver, block: Block, size: int) -> None:
    contact = solver.contact(block)
    pair = _settled_pair(solver, contact)
    before = [(body.velocity, body.angular_velocity) for body in (pair.a, pair.b)]
    impacts, points = _impacts(solver, pair, size), [contact.points[i] for i in range(size)]
    missing, impulses = [change for _, _, change in impacts], [0.0] * size
    whole = 1 / gather(solver.contacts.manifolds, contact.ends.item).share  # A blow is no spring.
    masses = [
        select(hits, point.mass * whole, 0.0) for (hits, _, _), point in zip(impacts, points, strict=True)
    ]
    for _ in range(SWEEPS):
        for i in range(size):
            others = sum(contact.coupling(i, j) * impulses[j] for j in range(size) if j != i)
            impulses[i] = maximum(masses[i] * (missing[i] - others), 0.0)
    if size > 1:  # Sweeps that stop short may gain energy. The best multiple of their answer never does.
        changes = [
            sum(_response(contact, i, j, whole) * impulses[j] for j in range(size)) for i in range(size)
        ]
        done, wanted = (sum(map(operator.mul, impulses, speeds)) for speeds in (changes, missing))
        factor = select(contact.ends.size > 1, wanted * reciprocal(done), 1.0)
        impulses = [impulse * factor for impulse in impulses]
    load = sum(impulses)
    pair.twirl((point.row, impulse) for point, impulse in zip(points, impulses, strict=True))
    pair.push(contact.normal * load)

    slides = (contact.slides[0], contact.tangent), (contact.slides[1], contact.bitangent)
    stopping = [-contact.slide_mass * pair.speed(row, pair.closing(direction)) for row, direction in slides]
    u, v = shortened(stopping, load * contact.friction)
    pair.twirl([(contact.slides[0], u), (contact.slides[1], v)])
    pair.push((contact.tangent * u).plus(contact.bitangent, v))
    contact.total += Vec3(load, u, v)

    moment = solver.softness.h
    for hits, when, _ in impacts:
        moment = minimum(select(hits, when, moment), moment)
    indices = contact.ends.motion_a, contact.ends.motion_b
    for body, index, (velocity, spin) in zip((pair.a, pair.b), indices, before, strict=True):
        motion, earlier = (
            gather(solver.dynamics.solver_bodies, index),
            gather(solver.dynamics.previous_velocities, index),
        )
        kick, twirl = body.velocity - velocity, body.angular_velocity - spin
        motion.velocity, motion.angular_velocity = motion.velocity + kick, motion.angular_velocity + twirl
        motion.delta_position, motion.delta_rotation = (
            motion.delta_position.plus(kick, -moment),
            motion.delta_rotation.plus(twirl, -moment),
        )
        earlier.velocity, earlier.angular_velocity = (
            body.velocity,
            earlier.angular_velocity + twirl,
        )  # so that it is not repeated
        scatter(motion)
        scatter(earlier)


@kernel
def bounce(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        block = solver.blocks[index]
        if any_lane(solver.contact(block).restitution > 0) and by_size(_any_impact, solver, block):
            by_size(_bounce, solver, block)
            solver.stirred = True
