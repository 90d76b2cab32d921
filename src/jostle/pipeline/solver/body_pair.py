"""The two bodies of a constraint, as contacts and joints both see them."""

from jostle.math import Vec3
from jostle.native import Array, Record, gather, select
from jostle.pipeline.data.bodies import SolverBody, store_velocities


class BodyIndices(Record, padding=4):
    """Where a constraint finds its two bodies, and the manifold or the joint that it comes from.

    In place of a body that cannot be moved, a constraint gets a *dummy* solver body of its own. So two lanes
    never write to the same solver body. For any other body, the index of its solver body is its slot.
    """

    solver_body_a: int
    solver_body_b: int
    slot_a: int
    slot_b: int
    item: int  # The manifold or the joint. A spare lane repeats another's.
    source: int  # This and the next are as in an edge.
    record: int
    size: int  # how many points; 0 in a spare lane
    stiffness_share: float  # Mass splitting makes it less than 1. For a contact it scales the push speed.

    def assign(self, a: int, b: int, dummy: int) -> None:
        """Fill in the bodies from two vertices, each a slot, or ~slot for a body that cannot be moved."""
        self.slot_a, self.solver_body_a = select(a < 0, (~a, dummy), (a, a))
        self.slot_b, self.solver_body_b = select(b < 0, (~b, dummy), (b, b))


class BodyPair:
    """The two solver bodies of each lane, which stay in registers until `store` writes them back."""

    def __init__(self, bodies: Array[SolverBody], indices: BodyIndices) -> None:
        self.a = gather(bodies, indices.solver_body_a)
        self.b = gather(bodies, indices.solver_body_b)

    def apply_linear_impulse(self, on_b: Vec3, inverse_mass_a: Vec3, inverse_mass_b: Vec3) -> None:
        """Apply an impulse to b's center of mass, and its opposite to a's."""
        self.a.velocity = self.a.velocity.plus(inverse_mass_a, -on_b)
        self.b.velocity = self.b.velocity.plus(inverse_mass_b, on_b)

    def store(self) -> None:
        """Write the velocities back."""
        store_velocities(self.a, self.b)
