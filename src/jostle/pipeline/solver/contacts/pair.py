"""Measures contact rows on their two bodies, and applies impulses along them."""

from collections.abc import Iterable

from jostle.math import UNIT_AXES, ZERO, Vec3, dot
from jostle.native import Array, memory_barrier
from jostle.pipeline.data.bodies import SolverBody
from jostle.pipeline.solver.body_pair import BodyPair
from jostle.pipeline.solver.contacts.records import ContactConstraint, ContactRow, PointRow


class ContactPair(BodyPair):
    """The bodies of a block of contacts.

    Rows along one direction share the linear part of their Jacobians.
    """

    def __init__(self, bodies: Array[SolverBody], contact: ContactConstraint) -> None:
        super().__init__(bodies, contact.indices)
        self.contact = contact

    def tangents(self) -> list[Vec3]:
        """The directions in which the contact may slide."""
        return [self.contact.tangent, self.contact.bitangent]

    def friction_rows(self, size: int) -> list[tuple[ContactRow, Vec3 | None]]:
        """Each friction row with its direction. The twist row has none, as it only turns."""
        sliding = [(self.contact.tangent_rows[i], direction) for i, direction in enumerate(self.tangents())]
        return [*sliding, (self.contact.twist, None)] if size > 1 else [*sliding]

    def jacobians(self, row: ContactRow) -> tuple[Vec3, Vec3]:
        """A row's angular Jacobians, for a and for b."""
        return row.angular_a, row.angular_b

    def linear_speed(self, direction: Vec3) -> float:
        """The part of a row's speed that comes from the motion of the centers of mass."""
        return dot(self.b.velocity - self.a.velocity, direction)

    def linear_travel(self, direction: Vec3) -> float:
        """The part of a row's travel that comes from the motion of the centers of mass."""
        return dot(self.b.delta_position - self.a.delta_position, direction)

    def speed(self, row: ContactRow, linear: float) -> float:
        """J v: the speed at which a row opens, given its linear part."""
        for_a, for_b = self.jacobians(row)
        return dot(self.b.angular_velocity, for_b, row.speed) + dot(self.a.angular_velocity, for_a, linear)

    def travel(self, row: ContactRow, linear: float, time: float) -> float:
        """How far a row has opened since the step began, given its linear part."""
        for_a, for_b = self.jacobians(row)
        return dot(self.b.delta_rotation, for_b, row.speed * time) + dot(self.a.delta_rotation, for_a, linear)

    def gap(self, point: PointRow, time: float) -> float:
        """A point's gap now, estimated from its Jacobian with no new collision detection."""
        return self.travel(point.row, point.gap + self.linear_travel(self.contact.normal), time)

    def apply_linear(self, impulse: Vec3) -> None:
        """Apply the linear part of an impulse on b, and of its opposite on a."""
        self.apply_linear_impulse(impulse, self.contact.inverse_mass_a, self.contact.inverse_mass_b)

    def apply_angular(self, impulses: Iterable[tuple[ContactRow, float]]) -> None:
        """Apply the angular part of impulses along rows."""
        memory_barrier()
        on_a = on_b = ZERO
        for row, impulse in impulses:
            for_a, for_b = self.jacobians(row)
            on_a, on_b = on_a.plus(for_a, impulse), on_b.plus(for_b, impulse)
        self.a.angular_velocity = self.a.angular_velocity.plus(on_a, self.contact.inverse_mass_scale_a)
        self.b.angular_velocity = self.b.angular_velocity.plus(on_b, self.contact.inverse_mass_scale_b)


class PlanarPair(ContactPair):
    """The same for planar contacts. What is known to be zero is written so, and then compiles to nothing."""

    def __init__(self, bodies: Array[SolverBody], contact: ContactConstraint) -> None:
        super().__init__(bodies, contact)
        for body in self.a, self.b:
            body.angular_velocity *= UNIT_AXES.x

    def tangents(self) -> list[Vec3]:
        return [self.contact.tangent]

    def friction_rows(self, size: int) -> list[tuple[ContactRow, Vec3 | None]]:
        """Nothing twists."""
        return super().friction_rows(1)

    def jacobians(self, row: ContactRow) -> tuple[Vec3, Vec3]:
        return row.angular_a * UNIT_AXES.x, row.angular_b * UNIT_AXES.x
