"""Turns a block of manifolds into contact constraints, and warm starts them."""

import functools

from jostle.constants import FAR, FRICTION_GAP, MAX_MANIFOLD_STIFFNESS, STICK_SPEED
from jostle.math import ZERO, Vec3, cross, dot
from jostle.native import (
    any_lane,
    clamp,
    if_any,
    lane_bits,
    maximum,
    minimum,
    negate,
    reciprocal,
    select,
    single,
    where_needed,
)
from jostle.pipeline.solver.contacts.guessing import guess_friction, guess_load
from jostle.pipeline.solver.contacts.locked_axes import distinct_points, plane_normal
from jostle.pipeline.solver.contacts.pair import ContactPair
from jostle.pipeline.solver.contacts.records import ContactConstraint
from jostle.pipeline.solver.contacts.rows import RowBuilder
from jostle.pipeline.solver.contacts.warm_starting import begin_record, warm_start_contact
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import contact_in
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.pipeline.solver.softness import mass_scale_of


def _choose_axes(builder: RowBuilder) -> bool:
    """Set the contact's frame, and say whether it is planar. Its tangent then lies in the plane."""
    contact, normal = builder.contact, builder.manifold.normal
    across = plane_normal(builder.manifold, builder.a, builder.b)
    is_planar = across.largest() > 0
    contact.normal = normal
    contact.tangent, contact.bitangent = where_needed(
        is_planar, lambda: (cross(across, normal).unit(), across), normal.tangents()
    )
    return is_planar


def _drop_friction_across_plane(contact: ContactConstraint, size: int, is_planar: bool) -> None:
    """Make the rows that `PlanarPair` skips do exactly nothing, so a lane gets the same bits in any block."""
    across = contact.tangent_rows[1]
    across.impulse = select(is_planar, 0.0, across.impulse)
    if size > 1:
        contact.twist_mass, contact.twist.impulse = select(
            is_planar, (0.0, 0.0), (contact.twist_mass, contact.twist.impulse)
        )


def _merge_points(builder: RowBuilder, size: int) -> float:
    """Put the distinct points in place of the gathered manifold's. Gives how many each one stands for."""
    manifold = builder.manifold
    points, count = distinct_points(manifold, builder.a, builder.b)
    multiplicity = single(manifold.count) / single(count)
    for i in range(size):
        manifold.points[i].offset, manifold.points[i].gap = points[i]
    manifold.count = count
    return multiplicity


def _center_of_friction(builder: RowBuilder, size: int, multiplicity: float) -> tuple[Vec3, float]:
    """The center of the points that touch or nearly do, and their mean distance from it.

    It also sets `contact.is_face`.
    """
    contact, manifold = builder.contact, builder.manifold
    is_used = [i < contact.indices.size for i in range(size)]
    gaps = [select(is_used[i], manifold.points[i].gap, FAR) for i in range(size)]
    nearest = functools.reduce(minimum, gaps)
    weights = [
        clamp(2 - (gap - nearest) * (1 / FRICTION_GAP), 0.0, 1.0) * select(used, 1.0, 0.0)
        for gap, used in zip(gaps, is_used, strict=True)
    ]
    if size > 1:
        contact.is_face = (sum(weights) * multiplicity > 2.5) & (contact.indices.size > 1)
    center, share, radius = ZERO, reciprocal(sum(weights)), 0.0
    for i, weight in enumerate(weights):
        center = center.plus(manifold.points[i].offset, weight * share)
    for i, weight in enumerate(weights):
        radius += (manifold.points[i].offset - center).length() * weight * share
    return center, radius


def _spring_share(contact: ContactConstraint, size: int) -> float:
    """The share of the usual stiffness that each point of a manifold gets.

    Points whose rows are alike add up their stiffness, as under a pillar or a body that cannot turn. Four of
    them would pass the stability limit. They add up to the greatest eigenvalue λ of their couplings, each
    scaled by the effective masses. Σ λ² / Σ λ estimates that, and needs only the entries of the matrix.
    """
    if size == 1:
        return 1.0
    masses = [contact.points[i].effective_mass for i in range(size)]
    squares = sum(
        (contact.coupling(i, j) * masses[i]) * (contact.coupling(i, j) * masses[j])
        for i in range(size)
        for j in range(i)
    )
    count = single(maximum(contact.indices.size, 1))
    return minimum(MAX_MANIFOLD_STIFFNESS * count / (count + 2 * squares), 1.0)


def _prepare_normal_rows(solver: Solver, builder: RowBuilder, size: int) -> None:
    """Build each point's row, with its effective mass, its couplings and a guess at its impulse."""
    contact, manifold = builder.contact, builder.manifold
    linear = builder.linear_coupling(manifold.normal, manifold.normal)
    for i in range(size):
        point = contact.points[i]
        builder.set_point_row(point.row, manifold.points[i].offset, manifold.normal)
        point.gap = manifold.points[i].gap
        mass = manifold.share * reciprocal(builder.coupling(point.row, point.row, linear))
        point.effective_mass = select(i < contact.indices.size, mass, 0.0)
        for j in range(i):
            point.coupling[j] = builder.coupling(point.row, contact.points[j].row, linear)
    share = _spring_share(contact, size)
    contact.mass_scale = mass_scale_of(solver.softness.gain * share)
    for i in range(size):
        contact.points[i].row.impulse = guess_load(solver.softness, contact, contact.points[i]) * share


def _prepare_friction_rows(builder: RowBuilder, size: int, center: Vec3, radius: float) -> None:
    """Build the tangent and twist rows, choose static or sliding friction, and guess the impulses."""
    contact, manifold = builder.contact, builder.manifold
    rows = (contact.tangent_rows[0], contact.tangent_rows[1])
    directions = (contact.tangent, contact.bitangent)
    for row, direction in zip(rows, directions, strict=True):
        builder.set_point_row(row, center, direction)
        row.speed += dot(manifold.surface_velocity, direction)
    contact.tangent_mass = builder.tangent_mass(rows, directions)
    if size > 1:
        builder.set_angular_row(contact.twist, manifold.normal, manifold.normal)
        contact.twist_mass = reciprocal(builder.coupling(contact.twist, contact.twist))
        contact.twist_radius = radius
    slip = Vec3(rows[0].speed, rows[1].speed, contact.twist.speed * radius if size > 1 else 0.0)
    contact.friction = select(dot(slip, slip) < STICK_SPEED**2, manifold.static_friction, manifold.friction)
    load = sum(contact.points[i].row.impulse for i in range(size))
    rows[0].impulse, rows[1].impulse = guess_friction(builder, load)


def _apply_first_impulses(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Warm start the bodies with the impulses that were guessed or carried over."""
    contact = solver.contact(block)
    pair = ContactPair(solver.dynamics.solver_bodies, contact)
    normals = [contact.points[i].row for i in range(size)]
    tangents = [contact.tangent_rows[i] for i in range(2)]
    load = sum(row.impulse for row in normals)
    block.loaded_lanes, block.unconverged_lanes = lane_bits(load > 0), 0
    pair.apply_angular((row, row.impulse) for row in (*tangents, *normals, *[contact.twist] * (size > 1)))
    pair.apply_linear(contact.axes.apply(Vec3(load, tangents[0].impulse, tangents[1].impulse)))
    pair.store()


def prepare_contact(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Prepare a block whose manifolds have at most `size` points."""
    contact = contact_in(solver, block, size)
    builder = RowBuilder(solver, contact)
    manifold, a, b = builder.manifold, builder.a, builder.b
    is_planar = _choose_axes(builder)
    block.is_planar = negate(any_lane(negate(is_planar) & (contact.indices.size > 0)))
    contact.inverse_mass_scale_a = manifold.mass_scale_a
    contact.inverse_mass_scale_b = manifold.mass_scale_b
    contact.inverse_mass_a = a.inverse_mass * manifold.mass_scale_a
    contact.inverse_mass_b = b.inverse_mass * manifold.mass_scale_b
    contact.restitution, contact.total = manifold.restitution, ZERO
    contact.closing_acceleration = dot(a.acceleration - b.acceleration, manifold.normal)

    center, radius = _center_of_friction(builder, size, _merge_points(builder, size))
    builder.swing_arms(center, solver.dynamics.dt)
    _prepare_normal_rows(solver, builder, size)
    _prepare_friction_rows(builder, size, center, radius)

    if_any(solver.is_warm, lambda: warm_start_contact(solver, contact, manifold, size))
    if_any(solver.state.settings.warm_start, lambda: begin_record(solver, contact, manifold, size))
    if_any(is_planar, lambda: _drop_friction_across_plane(contact, size, is_planar))
    _apply_first_impulses(solver, block, size)
