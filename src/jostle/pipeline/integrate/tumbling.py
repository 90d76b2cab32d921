"""The rotation of a free body that turns too far in a step for one midpoint rule.

Its step is taken again in parts, in body axes and float64. Each part solves Euler's equation by the midpoint
rule: m₁ − m₀ = h m × ω, with m = (m₀ + m₁) / 2 and ω = I⁻¹ m. The energy changes by (m₁ − m₀) · ω = 0.
The rule turns the momentum about ω, and the body turns back by as much, so the momentum in the world stays.
"""

from dataclasses import dataclass

from jostle.constants import MAX_TUMBLE_PARTS, TUMBLE_ITERATIONS, TUMBLE_TOLERANCE, TUMBLE_TURN
from jostle.math import ZERO, Mat3, Quat, Vec3, cross, dot
from jostle.native import (
    double,
    floor,
    gather,
    kernel,
    largest_lane,
    maximum,
    minimum,
    negate,
    scatter,
    select,
    single,
)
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
    is_free = negate(body.is_jointed) & (abs(from_contacts).largest() <= rounding)
    return is_fast & is_free & (abs(body.gyroscopic).largest() > 0)


def _tensors(root: Mat3) -> tuple[Mat3, Mat3]:
    """I and I⁻¹, but for a factor on the mass, on which the motion does not depend."""
    inertia = Inertia(root)
    return inertia.inverse.times(inertia.inverse.transposed()), inertia.root.times(inertia.root.transposed())


@dataclass(frozen=True)
class Tumble:
    """What holds for a block of bodies through the parts of their step."""

    inverse: Mat3  # I⁻¹
    half_impulse: Vec3  # of the torques, in world axes. It acts before the free motion, and again after.
    energy: float  # times 2
    parts: float
    h: float  # s in a part


def _begin(integrator: Integrator, slots: int) -> tuple[Tumble, Vec3, Quat]:
    """Plan the parts, and give the momentum and the rotation with which they start."""
    body, dt = gather(integrator.dynamics.bodies, slots), integrator.state.settings.dt
    source = gather(integrator.state.bodies, body.row)
    inertia, inverse = _tensors(double(source.inertia_root))
    rotation = double(source.rotation).unit()
    kick = body.inverse_inertia_root.apply(_received(body, gather(integrator.dynamics.solver_bodies, slots)))
    half_impulse = inertia.apply(rotation.inverse().rotate(double(kick))) * 0.5
    momentum = inertia.apply(rotation.inverse().rotate(double(body.angular_velocity))) + half_impulse
    spin = inverse.apply(momentum)
    needed = spin.length() * dt / TUMBLE_TURN
    parts = floor(minimum(needed + 1, MAX_TUMBLE_PARTS))
    plan = Tumble(
        inverse, rotation.rotate(half_impulse), dot(momentum, spin), parts, dt / maximum(needed, parts)
    )
    return plan, momentum, rotation


def _take_part(plan: Tumble, momentum: Vec3, rotation: Quat) -> tuple[Vec3, Quat]:
    """Solve the midpoint rule by fixed-point iteration."""
    middle, spin, h = momentum, plan.inverse.apply(momentum), plan.h
    # The rule turns by 2 atan(|ω| h / 2). The series of tan x / x stretches its time to undo that.
    half = h / 2 * (1 + dot(spin, spin) * h * h / 12)
    for _ in range(TUMBLE_ITERATIONS):
        middle = momentum.plus(cross(middle, spin), half)
        spin = plan.inverse.apply(middle)
    return middle * 2 - momentum, (rotation * Quat.of(spin * half, double(1.0))).unit()


def _finish(integrator: Integrator, slots: int, plan: Tumble, momentum: Vec3, rotation: Quat) -> None:
    """Write the end states."""
    end_state, energy = gather(integrator.dynamics.end_states, slots), plan.energy
    center = gather(integrator.state.bodies, gather(integrator.dynamics.bodies, slots).row).center_of_mass
    # The iteration can fail for moments that no solid has. Such a body keeps the result of the single step.
    error = abs(dot(momentum, plan.inverse.apply(momentum)) - energy)
    is_solved = error < TUMBLE_TOLERANCE * energy
    # For any time that the parts have left, the body only turns about its momentum, which changes no energy.
    rest = energy / dot(momentum, momentum) * (integrator.state.settings.dt - plan.h * plan.parts)
    rotation = (rotation * Quat.from_turn(momentum * select(is_solved, rest, 0.0))).unit()
    spin = rotation.rotate(plan.inverse.apply(momentum + rotation.inverse().rotate(plan.half_impulse)))
    position = end_state.position + double(
        end_state.rotation.rotate(center) - single(rotation).rotate(center)
    )
    end_state.position, end_state.rotation, end_state.angular_velocity = select(
        is_solved,
        (position, single(rotation), single(spin)),
        (end_state.position, end_state.rotation, end_state.angular_velocity),
    )
    scatter(end_state)


@kernel
def tumble(integrator: Integrator, slots: int) -> None:
    """Replace the end states of a block of slots with ones that are found in parts."""
    plan, momentum, rotation = _begin(integrator, slots)
    for part in range(int(largest_lane(plan.parts))):
        momentum, rotation = select(
            part < plan.parts, _take_part(plan, momentum, rotation), (momentum, rotation)
        )
    _finish(integrator, slots, plan, momentum, rotation)
