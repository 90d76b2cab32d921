"""The two bodies of a block of constraints, held in registers while their rows are solved."""

from collections.abc import Iterable

from jostle.math import ZERO, Vec3, dot
from jostle.native import Array, gather, memory_barrier
from jostle.pipeline.data.bodies import SolverBody, store_velocities
from jostle.pipeline.solver.records import Contact, PointRow, Row


class ContactPair:
    def __init__(self, motions: Array[SolverBody], contact: Contact) -> None:
        self.contact = contact
        self.a, self.b = gather(motions, contact.ends.motion_a), gather(motions, contact.ends.motion_b)

    def closing(self, direction: Vec3) -> float:
        """The linear part of the speed of any row along a direction."""
        return dot(self.b.velocity - self.a.velocity, direction)

    def parting(self, direction: Vec3) -> float:
        """The linear part of how far any row along a direction has opened."""
        return dot(self.b.delta_position - self.a.delta_position, direction)

    def speed(self, row: Row, linear: float) -> float:
        return dot(self.b.angular_velocity, row.lever_b, row.speed) + dot(
            self.a.angular_velocity, row.lever_a, linear
        )

    def opened(self, row: Row, linear: float, time: float) -> float:
        """How far a row has opened since the step began."""
        return dot(self.b.delta_rotation, row.lever_b, row.speed * time) + dot(
            self.a.delta_rotation, row.lever_a, linear
        )

    def gap(self, point: PointRow, time: float) -> float:
        return self.opened(point.row, point.gap + self.parting(self.contact.normal), time)

    def push(self, impulse: Vec3) -> None:
        """The linear part of an impulse on b, and of its opposite on a."""
        self.a.velocity = self.a.velocity.plus(self.contact.inverse_mass_a, -impulse)
        self.b.velocity = self.b.velocity.plus(self.contact.inverse_mass_b, impulse)

    def twirl(self, impulses: Iterable[tuple[Row, float]]) -> None:
        """The angular part of impulses along rows."""
        memory_barrier()
        on_a = on_b = ZERO
        for row, impulse in impulses:
            on_a, on_b = on_a.plus(row.lever_a, impulse), on_b.plus(row.lever_b, impulse)
        self.a.angular_velocity = self.a.angular_velocity.plus(on_a, self.contact.mass_scale_a)
        self.b.angular_velocity = self.b.angular_velocity.plus(on_b, self.contact.mass_scale_b)

    def store(self) -> None:
        store_velocities(self.a, self.b)
