"""Builds contact rows: their Jacobians, and their effective masses.

The gap at a point opens at n · (v_b − v_a) + (r_b × n) · ω_b − (r_a × n) · ω_a, where r is the arm from a
center of mass to the point. A friction row is the same with a tangent in place of the normal n.
"""

from jostle.math import Vec3, cross, dot
from jostle.native import gather, reciprocal, sqrt, where_needed
from jostle.pipeline.data.bodies import StepBody
from jostle.pipeline.data.manifolds import Manifold
from jostle.pipeline.solver.contacts.records import ContactConstraint, ContactRow
from jostle.pipeline.solver.records import Solver


class RowBuilder:
    """A block's manifolds, with their bodies as the step begins."""

    def __init__(self, solver: Solver, contact: ContactConstraint) -> None:
        bodies, indices = solver.dynamics.bodies, contact.indices
        self.manifold: Manifold = gather(solver.contacts.manifolds, indices.item)
        self.a: StepBody = gather(bodies, indices.slot_a)
        self.b: StepBody = gather(bodies, indices.slot_b)
        self.contact, self.arms = contact, (self.manifold.arm_a, self.manifold.arm_b)

    def swing_arms(self, center: Vec3, dt: float) -> None:
        """Give a body that rocks about a pivot the arm that it will have in the middle of the step.

        With the arm from the start, the torque would lag behind the swing and add energy to it. For any other
        body that lag only takes energy away, so its arm stays as it is.
        """

        def swung(arm: Vec3, inward: Vec3, depth: float, angular_velocity: Vec3) -> Vec3:
            def swing() -> Vec3:
                turn = angular_velocity * (dt / 2)
                pivot = (arm + center).plus(inward, depth)
                return arm.plus(cross(turn, pivot), 1 / (1 + dot(turn, turn)))

            return where_needed(depth >= 0, swing, arm)

        manifold = self.manifold
        self.arms = (
            swung(manifold.arm_a, -manifold.normal, manifold.pivot_a, self.a.angular_velocity),
            swung(manifold.arm_b, manifold.normal, manifold.pivot_b, self.b.angular_velocity),
        )

    def set_angular_row(self, row: ContactRow, on_a: Vec3, on_b: Vec3, linear_speed: float = 0.0) -> None:
        """Fill in a row from the torques that a unit impulse along it gives."""
        row.angular_a = -self.a.inverse_inertia_root.project(on_a)
        row.angular_b = self.b.inverse_inertia_root.project(on_b)
        row.speed = dot(self.b.angular_velocity, on_b, linear_speed) - dot(self.a.angular_velocity, on_a)
        row.impulse = 0.0

    def set_point_row(self, row: ContactRow, offset: Vec3, direction: Vec3) -> None:
        """Fill in a row that pushes along a direction, at an offset from the manifold's origin."""
        on_a, on_b = (cross(arm + offset, direction) for arm in self.arms)
        self.set_angular_row(row, on_a, on_b, dot(self.b.velocity - self.a.velocity, direction))

    def linear_coupling(self, first: Vec3, second: Vec3) -> float:
        """The linear part of `coupling`, for two directions."""
        return dot(first * (self.contact.inverse_mass_a + self.contact.inverse_mass_b), second)

    def coupling(self, first: ContactRow, second: ContactRow, linear: float = 0.0) -> float:
        """J₁ M⁻¹ J₂ᵀ: the speed along one row from a unit impulse along another.

        For a row and itself, this is the inverse of the effective mass.
        """
        on_a = dot(first.angular_a, second.angular_a)
        on_b = dot(first.angular_b, second.angular_b)
        return linear + on_a * self.contact.inverse_mass_scale_a + on_b * self.contact.inverse_mass_scale_b

    def tangent_mass(self, rows: tuple[ContactRow, ContactRow], directions: tuple[Vec3, Vec3]) -> float:
        """The least effective mass in the tangent plane, from the greater eigenvalue of the 2 × 2 coupling.

        Both tangent rows use it, since a mass for each would bend friction away from the slip.
        """
        uu, uv, vv = (
            self.coupling(rows[i], rows[j], self.linear_coupling(directions[i], directions[j]))
            for i, j in ((0, 0), (0, 1), (1, 1))
        )
        mean = (uu + vv) / 2
        difference, skew = (uu - vv) / 2 * reciprocal(mean), uv * reciprocal(mean)
        return reciprocal(mean * (1 + sqrt(difference * difference + skew * skew)))
