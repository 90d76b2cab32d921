"""Rolling friction: a torque of at most coefficient × load × radius, against any relative spin."""

from jostle.constants import FAR
from jostle.math import dot
from jostle.native import any_lane, fma, gather, kernel, lane_bits, maximum, minimum, reciprocal, select
from jostle.pipeline.solver.contacts.friction import clamp_length, linear_slip
from jostle.pipeline.solver.contacts.pair import ContactPair
from jostle.pipeline.solver.contacts.records import ContactConstraint
from jostle.pipeline.solver.contacts.rows import RowBuilder
from jostle.pipeline.solver.records import PREPARE, RELAX, Solver
from jostle.pipeline.solver.schedule.block_sizes import by_size
from jostle.pipeline.solver.schedule.records import ConstraintBlock


def _prepare(solver: Solver, contact: ContactConstraint) -> None:
    """Build three angular rows, which share one effective mass."""
    builder = RowBuilder(solver, contact)
    manifold, indices = builder.manifold, contact.indices
    inverse_mass = 0.0  # the sum over the three rows bounds that of any direction
    for row, axis in zip(contact.rolling_rows, contact.axes, strict=True):  # type: ignore[call-overload]
        builder.set_angular_row(row, axis, axis)
        inverse_mass += builder.coupling(row, row)
    # The radius is the height of the center of mass over the contact, of the smaller body that can be moved.
    point, radius = manifold.points[0].offset, FAR
    for arm, slot, solver_body in (
        (manifold.arm_a, indices.slot_a, indices.solver_body_a),
        (manifold.arm_b, indices.slot_b, indices.solver_body_b),
    ):
        radius = minimum(radius, select(slot == solver_body, abs(dot(arm + point, contact.normal)), FAR))
    contact.rolling_friction = select(indices.size > 0, manifold.rolling_friction * radius, 0.0)
    contact.rolling_mass = reciprocal(inverse_mass)


def _resist(solver: Solver, block: ConstraintBlock, size: int, biased: bool = True) -> None:
    """Solve the three rows within one sphere of torque."""
    contact = solver.contact(block)
    pair = ContactPair(solver.dynamics.solver_bodies, contact)
    rows = [contact.rolling_rows[i] for i in range(3)]
    slips = [pair.speed(row, linear_slip(solver, pair, row, None, biased)) for row in rows]
    wanted = [fma(-contact.rolling_mass, slip, row.impulse) for row, slip in zip(rows, slips, strict=True)]
    impulses = clamp_length(
        wanted, contact.rolling_friction * sum(contact.points[i].row.impulse for i in range(size))
    )
    pair.apply_angular((row, new - row.impulse) for row, new in zip(rows, impulses, strict=True))
    for row, new in zip(rows, impulses, strict=True):
        row.impulse = new
    pair.store()
    # This torque changes the slip at the contact, so sliding friction must be solved again when relaxing.
    block.unconverged_lanes |= lane_bits(contact.rolling_friction > 0)


def _relax(solver: Solver, block: ConstraintBlock, size: int) -> None:
    """Solve the three rows with no bias against what has rolled in this step."""
    _resist(solver, block, size, biased=False)


def _warm_start(solver: Solver, contact: ContactConstraint) -> None:
    """Apply the torque that was carried over."""
    source = contact.indices.source
    torque = gather(solver.state.carried, maximum(source, 0)).rolling_torque
    impulse = contact.axes.project(torque) * solver.softness.h
    pair = ContactPair(solver.dynamics.solver_bodies, contact)
    rows = [contact.rolling_rows[i] for i in range(3)]
    for row, part in zip(rows, impulse, strict=True):
        row.impulse = select((source >= 0) & (contact.rolling_friction > 0), part, 0.0)
    pair.apply_angular((row, row.impulse) for row in rows)
    pair.store()


@kernel
def resist_rolling(solver: Solver, phase: int, start: int, stop: int) -> None:
    """Run a phase on a range of blocks."""
    for index in range(start, stop):
        block = solver.blocks[index]
        if phase == PREPARE:
            _prepare(solver, solver.contact(block))
            if solver.is_warm:
                _warm_start(solver, solver.contact(block))
        elif any_lane(solver.contact(block).rolling_friction > 0):
            if phase == RELAX:
                by_size(_relax, solver, block)
            else:
                by_size(_resist, solver, block)
