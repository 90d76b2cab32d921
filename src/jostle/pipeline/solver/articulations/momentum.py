"""Gives the links of an exact tree the spin that their angular momentum calls for.

The solver keeps each body's inertia as it was when the step began. That error is of first order in the
step, and in a swinging arm, where joints trade large torques, it adds up.
"""

from jostle.constants import MAX_SPIN_CORRECTION
from jostle.native import minimum, reciprocal, select
from jostle.pipeline.data.bodies import Inertia, SolverBody, StepBody, turning


def keep_momentum(body: StepBody, solver_body: SolverBody, dt: float) -> None:
    """Move a link's angular velocity toward ω₁ = I₁⁻¹ (I₀ ω₀ + the step's angular impulse).

    The sums are worked in u = S⁻¹ ω, where S is the root of the inverse inertia.
    """
    inertia, turn = Inertia(body.inverse_inertia_root), turning(body, solver_body, dt)
    start = inertia.scaled(body.angular_velocity)
    received = solver_body.angular_velocity - body.gyroscopic
    momentum = inertia.inverse.apply(start + received)
    spin = turn.rotate(inertia.root.apply(inertia.root.project(turn.inverse().rotate(momentum))))
    correction = inertia.inverse.project(spin) - start - solver_body.angular_velocity
    # About the long axis of a thin link, a small error of momentum is a large one of energy.
    share = minimum(MAX_SPIN_CORRECTION * received.length() * reciprocal(correction.length()), 1.0)
    solver_body.angular_velocity = select(
        inertia.is_finite, solver_body.angular_velocity.plus(correction, share), solver_body.angular_velocity
    )
