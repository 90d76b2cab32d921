"""Turns a block of manifolds into rows, and gives each row its first impulse.

With no memory of the last step, that first impulse is what makes stacks stand. A soft contact at rest is
a spring, so its depth tells its load. Friction leaves no such trace; the guess is that the contact
carries its load against gravity, if friction allows.
"""

import functools

from jostle.constants import FAR, RUBBING_GAP, STICK_SPEED
from jostle.math import ZERO, Vec3, cross, dot
from jostle.native import clamp, gather, if_any, lane_bits, minimum, reciprocal, select, sqrt, where_needed
from jostle.pipeline.data.bodies import StepBody
from jostle.pipeline.data.manifolds import Manifold
from jostle.pipeline.solver.contacts.block_sizes import fetch_next
from jostle.pipeline.solver.contacts.warm_starting import warm_start_contact
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.records import Block, Contact, Row, Solver


class Sides:
    """A manifold's two bodies."""

    def __init__(self, solver: Solver, contact: Contact) -> None:
        bodies, ends = solver.dynamics.bodies, contact.ends
        self.manifold: Manifold = gather(solver.contacts.manifolds, ends.item)
        self.a: StepBody = gather(bodies, ends.slot_a)
        self.b: StepBody = gather(bodies, ends.slot_b)
        self.contact, self.arms = contact, (self.manifold.arm_a, self.manifold.arm_b)

    def set_turn(self, row: Row, torque_a: Vec3, torque_b: Vec3, speed: float = 0.0) -> None:
        row.lever_a, row.lever_b = (
            -self.a.inverse_inertia_root.project(torque_a),
            self.b.inverse_inertia_root.project(torque_b),
        )
        row.speed, row.impulse = (
            dot(self.b.angular_velocity, torque_b, speed) - dot(self.a.angular_velocity, torque_a),
            0.0,
        )

    def set_push(self, row: Row, offset: Vec3, direction: Vec3) -> None:
        on_a, on_b = (cross(arm + offset, direction) for arm in self.arms)
        self.set_turn(row, on_a, on_b, dot(self.b.velocity - self.a.velocity, direction))

    def linear_response(self, first: Vec3, second: Vec3) -> float:
        return dot(first * (self.contact.inverse_mass_a + self.contact.inverse_mass_b), second)

    def response(self, first: Row, second: Row, linear: float = 0.0) -> float:
        """The speed along one row that a unit impulse along another gives."""
        on_a, on_b = dot(first.lever_a, second.lever_a), dot(first.lever_b, second.lever_b)
        return linear + on_a * self.contact.mass_scale_a + on_b * self.contact.mass_scale_b

    def plane_mass(self, rows: tuple[Row, Row], directions: tuple[Vec3, Vec3]) -> float:
        """One mass for two rows, their least in any direction: two would bend friction off the slip."""
        uu, uv, vv = (
            self.response(rows[i], rows[j], self.linear_response(directions[i], directions[j]))
            for i, j in ((0, 0), (0, 1), (1, 1))
        )
        mean = (uu + vv) / 2
        lean, skew = (uu - vv) / 2 * reciprocal(mean), uv * reciprocal(mean)
        return reciprocal(mean * (1 + sqrt(lean * lean + skew * skew)))


def _center_of_friction(sides: Sides, size: int) -> tuple[Vec3, float]:
    """The center of the points that are near enough to rub, and their mean distance from it."""
    contact, manifold = sides.contact, sides.manifold
    gaps = [select(i < contact.ends.size, manifold.points[i].gap, FAR) for i in range(size)]
    nearest = functools.reduce(minimum, gaps)
    weights = [
        clamp(2 - (gaps[i] - nearest) * (1 / RUBBING_GAP), 0.0, 1.0) * select(i < contact.ends.size, 1.0, 0.0)
        for i in range(size)
    ]
    if size > 2:
        contact.is_face = sum(weights) > 2.5
    center, share, radius = ZERO, reciprocal(sum(weights)), 0.0
    for i, weight in enumerate(weights):
        center = center.plus(manifold.points[i].offset, weight * share)
    for i, weight in enumerate(weights):
        radius += (manifold.points[i].offset - center).length() * weight * share
    return center, radius


def _swung(arm: Vec3, center: Vec3, inward: Vec3, depth: float, spin: Vec3, dt: float) -> Vec3:
    """For a body that rocks about a pivot at some depth, its arm in the middle of the step.

    With the arm from the start, the torque would lag behind the swing and wind it up. From any other body,
    that lag only takes energy.
    """

    def swing() -> Vec3:
        turn = spin * (dt / 2)
        return arm.plus(cross(turn, (arm + center).plus(inward, depth)), 1 / (1 + dot(turn, turn)))

    return where_needed(depth >= 0, swing, arm)


def _prepare_points(solver: Solver, sides: Sides, size: int) -> None:
    contact, manifold = (sides.contact, sides.manifold)
    linear, most = sides.linear_response(manifold.normal, manifold.normal), solver.softness.max_load
    for i in range(size):
        point, source, used = contact.points[i], manifold.points[i], i < contact.ends.size
        sides.set_push(point.row, source.offset, manifold.normal)
        point.gap = source.gap
        point.mass = select(
            used, manifold.share * reciprocal(sides.response(point.row, point.row, linear)), 0.0
        )
        for j in range(i):
            point.coupling[j] = sides.response(point.row, contact.points[j].row, linear)
        load = -source.gap * solver.softness.stiffness  # depth from an overlap is no load, so it fades out
        point.row.impulse = (
            point.mass * contact.ends.share * clamp(minimum(load, 2 * most - load / 4), 0.0, most)
        )


def prepare_contact(solver: Solver, block: Block, size: int) -> None:
    """For a block whose manifolds have at most `size` points."""
    contact = solver.contact(block)
    sides = Sides(solver, contact)
    manifold, a, b = sides.manifold, sides.a, sides.b
    normal = manifold.normal
    directions = normal.tangents()
    contact.normal, (contact.tangent, contact.bitangent) = normal, directions
    contact.mass_scale_a, contact.mass_scale_b = manifold.mass_scale_a, manifold.mass_scale_b
    contact.inverse_mass_a = a.inverse_mass * manifold.mass_scale_a
    contact.inverse_mass_b = b.inverse_mass * manifold.mass_scale_b
    contact.restitution, contact.total = manifold.restitution, ZERO
    contact.closing_acceleration = dot(a.acceleration - b.acceleration, normal)
    fetch_next(contact, size, half=0)
    center, radius = _center_of_friction(sides, size)
    sides.arms = (
        _swung(manifold.arm_a, center, -normal, manifold.pivot_a, a.angular_velocity, solver.dynamics.dt),
        _swung(manifold.arm_b, center, normal, manifold.pivot_b, b.angular_velocity, solver.dynamics.dt),
    )
    _prepare_points(solver, sides, size)
    fetch_next(contact, size, half=1)

    slides = contact.slides[0], contact.slides[1]
    for row, direction in zip(slides, directions, strict=True):
        sides.set_push(row, center, direction)
        row.speed += dot(manifold.surface_velocity, direction)
    contact.slide_mass = sides.plane_mass(slides, directions)
    if size > 1:
        sides.set_turn(contact.twist, normal, normal)
        contact.twist_mass = reciprocal(sides.response(contact.twist, contact.twist))
        contact.twist_radius = radius
    slip = Vec3(slides[0].speed, slides[1].speed, contact.twist.speed * radius if size > 1 else 0.0)
    contact.friction = select(dot(slip, slip) < STICK_SPEED**2, manifold.static_friction, manifold.friction)

    load = sum(contact.points[i].row.impulse for i in range(size))
    # Two bodies that turn together move on arcs, as on a turntable, and feel the centrifugal pull too.
    is_carried = dot(
        a.angular_velocity - b.angular_velocity, a.angular_velocity - b.angular_velocity
    ) < 0.01 * dot(a.angular_velocity, a.angular_velocity)
    centripetal = select(
        is_carried, cross(a.angular_velocity, a.velocity) + cross(b.angular_velocity, b.velocity), ZERO
    )
    pull = a.acceleration + b.acceleration - centripetal
    slope = [dot(pull, direction) / dot(pull, normal) for direction in directions]
    holds = slope[0] * slope[0] + slope[1] * slope[1] < contact.friction * contact.friction
    for row, tangent in zip(slides, slope, strict=True):
        row.impulse = select(holds, load * tangent, 0.0)
    if_any(solver.is_warm, lambda: warm_start_contact(solver, contact, manifold, size))
    _apply_first_impulses(solver, block, size)


def _apply_first_impulses(solver: Solver, block: Block, size: int) -> None:
    contact = solver.contact(block)
    pair, points = (
        ContactPair(solver.dynamics.solver_bodies, contact),
        [contact.points[i].row for i in range(size)],
    )
    slides, load = [contact.slides[0], contact.slides[1]], sum(row.impulse for row in points)
    block.loaded, block.stirred = lane_bits(load > 0), 0
    pair.twirl((row, row.impulse) for row in (*slides, *points, *[contact.twist] * (size > 1)))
    pair.push(contact.axes.apply(Vec3(load, slides[0].impulse, slides[1].impulse)))
    pair.store()
