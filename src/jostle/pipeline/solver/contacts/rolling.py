"""Rolling friction: a torque of at most coefficient × load × radius, against any relative spin."""

from jostle.constants import FAR
from jostle.math import dot
from jostle.native import any_lane, fma, gather, kernel, lane_bits, maximum, minimum, reciprocal, select
from jostle.pipeline.solver.contacts.block_sizes import by_size
from jostle.pipeline.solver.contacts.impulses import shortened, slip_without_spin
from jostle.pipeline.solver.contacts.rows import Sides
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.records import PREPARE, RELAX, Block, Contact, Solver


def _prepare(solver: Solver, contact: Contact) -> None:
    sides = Sides(solver, contact)
    manifold, ends = sides.manifold, contact.ends
    response = 0.0  # the sum over the three rows bounds that of any direction
    for row, axis in zip(contact.rolls, contact.axes, strict=True):  # type: ignore[call-overload]
        sides.set_turn(row, axis, axis)
        response += sides.response(row, row)
    # The radius is the height of the center of mass over the contact, of the smaller body that can be moved.
    point, radius = manifold.points[0].offset, FAR
    for arm, slot, motion in (
        (manifold.arm_a, ends.slot_a, ends.motion_a),
        (manifold.arm_b, ends.slot_b, ends.motion_b),
    ):
        radius = minimum(radius, select(slot == motion, abs(dot(arm + point, contact.normal)), FAR))
    contact.rolling_friction = select(ends.size > 0, manifold.rolling_friction * radius, 0.0)
    contact.roll_mass = reciprocal(response)


def _resist(solver: Solver, block: Block, size: int) -> None:
    contact = solver.contact(block)
    pair, rows = ContactPair(solver.dynamics.solver_bodies, contact), [contact.rolls[i] for i in range(3)]
    grip = select(solver.task == RELAX, 0.0, 1.0)
    slips = [pair.speed(row, slip_without_spin(solver, pair, row, None, grips=True) * grip) for row in rows]
    wanted = [fma(-contact.roll_mass, slip, row.impulse) for row, slip in zip(rows, slips, strict=True)]
    impulses = shortened(
        wanted, contact.rolling_friction * sum(contact.points[i].row.impulse for i in range(size))
    )
    pair.twirl((row, new - row.impulse) for row, new in zip(rows, impulses, strict=True))
    for row, new in zip(rows, impulses, strict=True):
        row.impulse = new
    pair.store()
    block.stirred |= lane_bits(contact.rolling_friction > 0)  # it fights sliding friction, which must keep up


def _warm_start(solver: Solver, contact: Contact) -> None:
    source = gather(solver.sources, contact.ends.item)
    torque = gather(solver.state.carried, maximum(source, 0)).rolling_torque
    impulse = contact.axes.project(torque) * solver.softness.h
    pair, rows = ContactPair(solver.dynamics.solver_bodies, contact), [contact.rolls[i] for i in range(3)]
    for row, part in zip(rows, impulse, strict=True):
        row.impulse = select((source >= 0) & (contact.rolling_friction > 0), part, 0.0)
    pair.twirl((row, row.impulse) for row in rows)
    pair.store()


@kernel
def resist_rolling(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        block = solver.blocks[index]
        if solver.task == PREPARE:
            _prepare(solver, solver.contact(block))
            if solver.is_warm:
                _warm_start(solver, solver.contact(block))
        elif any_lane(solver.contact(block).rolling_friction > 0):
            by_size(_resist, solver, block)
