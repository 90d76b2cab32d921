"""The rotation of a free body that turns too far in a step for one midpoint rule.

Its step is taken again in parts, in body axes and float64. Each part solves Euler's equation by the midpoint
rule: m₁ − m₀ = h m × ω, with m = (m₀ + m₁) / 2 and ω = I⁻¹ m. The energy changes by (m₁ − m₀) · ω = 0.
The rule turns the momentum about ω, and the body turns back by as much, so the momentum in the world stays.
"""

from jostle.constants import MAX_TUMBLE_PARTS, TUMBLE_ITERATIONS, TUMBLE_TOLERANCE, TUMBLE_TURN
from jostle.math import ZERO, Mat3, Quat, Vec3, cross, dot
from jostle.native import double, kernel, select, single
from jostle.pipeline.data.bodies import Inertia, SolverBody, StepBody
from jostle.pipeline.integrate.records import Integrator


def _received(body: StepBody, solver_body: SolverBody) -> Vec3:
    """The change of spin from torques, contacts and joints, divided by S."""
    return solver_body.angular_velocity - select(body.solves_gyroscopic, body.gyroscopic, ZERO)


def tumbles(body: StepBody, solver_body: SolverBody, dt: float) -> bool:
    """Whether a body is fast and lopsided, and nothing but applied torques has changed its spin."""
    is_fast = dot(body.angular_velocity, body.angular_velocity) * (dt * dt) > TUMBLE_TURN**2
    from_contacts = _received(body, solver_body).plus(body.angular_acceleration, -dt)
    rounding = TUMBLE_TOLERANCE * abs(solver_body.angular_velocity).largest()
    is_free = (body.is_jointed == 0) & (abs(from_contacts).largest() <= rounding)
    return is_fast & is_free & (abs(body.gyroscopic).largest() > 0)


def _tensors(root: Mat3) -> tuple[Mat3, Mat3]:
    """I and I⁻¹, but for a factor on the mass, on which the motion does not depend."""
    inertia = Inertia(root)
    return inertia.inverse.times(inertia.inverse.transposed()), inertia.root.times(inertia.root.transposed())


@kernel
def tumble(integrator: Integrator, slot: int) -> None:
    """Replace a body's end state with one that is found in parts.

    Half of a torque's impulse acts before the free motion, and half after.
    """
    body, end_state = integrator.dynamics.bodies[slot], integrator.dynamics.end_states[slot]
    source, dt = integrator.state.bodies[body.row], integrator.state.settings.dt
    inertia, inverse = _tensors(double(source.inertia_root))
    rotation = double(source.rotation).unit()
    kick = double(body.inverse_inertia_root.apply(_received(body, integrator.dynamics.solver_bodies[slot])))
    half_impulse = inertia.apply(rotation.inverse().rotate(kick)) * 0.5
    momentum = inertia.apply(rotation.inverse().rotate(double(body.angular_velocity))) + half_impulse
    half_impulse, spin = rotation.rotate(half_impulse), inverse.apply(momentum)
    energy = dot(momentum, spin)

    needed = spin.length() * dt / TUMBLE_TURN
    parts = int(min(needed + 1, MAX_TUMBLE_PARTS))
    h = dt / max(needed, parts)
    for _ in range(parts):
        # The rule turns by 2 atan(|ω| h / 2). The series of tan x / x stretches its time to undo that.
        middle, spin = momentum, inverse.apply(momentum)
        half = h / 2 * (1 + dot(spin, spin) * h * h / 12)
        for _ in range(TUMBLE_ITERATIONS):
            middle = momentum.plus(cross(middle, spin), half)
            spin = inverse.apply(middle)
        momentum = middle * 2 - momentum
        rotation = (rotation * Quat.of(spin * half, double(1.0))).unit()
    # The iteration can fail for moments that no solid has. Such a body keeps the result of the single step.
    if not abs(dot(momentum, inverse.apply(momentum)) - energy) < TUMBLE_TOLERANCE * energy:
        return
    # For any time that the parts have left, the body only turns about its momentum, which changes no energy.
    rest = momentum * (energy / dot(momentum, momentum) * (dt - h * parts))
    rotation = (rotation * Quat.from_turn(rest)).unit()
    spin = rotation.rotate(inverse.apply(momentum + rotation.inverse().rotate(half_impulse)))

    center = source.center_of_mass
    end_state.position += double(end_state.rotation.rotate(center) - single(rotation).rotate(center))
    end_state.rotation, end_state.angular_velocity = single(rotation), single(spin)
