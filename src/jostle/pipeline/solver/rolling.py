"""Rolling friction: a torque of at most coefficient × load × radius, against any relative spin."""

from jostle.constants import FAR
from jostle.native import any_lane, dot, kernel, minimum, reciprocal, select, sqrt
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.contact_impulses import against_slip
from jostle.pipeline.solver.contact_rows import Sides
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.sizes import by_size
from jostle.pipeline.solver.work import PREPARE, RELAX, Contact


def _prepare(physics: Physics, contact: Contact) -> None:
    sides = Sides(physics, contact)
    manifold, ends = sides.manifold, contact.ends
    response = 0.0  # the sum over the three rows bounds that of any direction
    for row, axis in zip(contact.rolls, (contact.normal, contact.tangent, contact.bitangent), strict=True):  # type: ignore[call-overload]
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


def _resist(physics: Physics, contact: Contact, size: int) -> None:
    solver, pair = physics.solver, ContactPair(physics.dynamics.motions, contact)
    rows = [contact.rolls[i] for i in range(3)]
    grip = select(solver.task == RELAX, 0.0, 1.0)
    wanted = [against_slip(solver, pair, row, contact.roll_mass, None, grip) for row in rows]
    limit = contact.rolling_friction * sum(contact.points[i].row.impulse for i in range(size))
    torque = sqrt(sum(impulse * impulse for impulse in wanted))
    impulses = [impulse * select(torque > limit, limit / torque, 1.0) for impulse in wanted]
    pair.twirl((row, new - row.impulse) for row, new in zip(rows, impulses, strict=True))
    for row, new in zip(rows, impulses, strict=True):
        row.impulse = new
    pair.store()


@kernel
def resist_rolling(physics: Physics, start: int, stop: int) -> None:
    first = physics.solver.current.contacts.first
    for index in range(first + start, first + stop):
        contact = physics.solver.contacts[index]
        if physics.solver.task == PREPARE:
            _prepare(physics, contact)
        elif any_lane(contact.rolling_friction > 0):
            by_size(_resist, physics, contact)
