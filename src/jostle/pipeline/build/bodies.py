"""Builds the dynamics world: each moving body's mass, velocity and acceleration, eight at a time."""

from jostle.constants import MAX_GYROSCOPIC_TURN
from jostle.native import (
    LANES,
    ZERO,
    Mat3,
    Quat,
    Vec3,
    cross,
    dot,
    eight_from,
    gather,
    into_lanes,
    kernel,
    maximum,
    minimum,
    reciprocal,
    scatter,
    select,
    sin_cos,
    single,
    sqrt,
)
from jostle.pipeline.physics import Physics
from jostle.state.body import DYNAMIC

MIDPOINT_ITERATIONS = 4


def _damped_share(damping: float, dt: float) -> float:
    """(1 − e^−x) / x for x = damping × dt: the share of an acceleration that a step of damping leaves."""
    x = damping * dt
    return 1 / (1 + x * (1 + x) / (2 + x))


def _without_axis(root: Mat3, axis: int, locked: bool) -> Mat3:
    """The root of the inverse inertia of a body that cannot turn about a world axis."""
    rows = root.transposed()
    blocked = select(locked, rows[axis].unit(), ZERO)
    kept = [row.plus(blocked, -dot(row, blocked)) for row in rows]
    kept[axis] = select(locked, ZERO, kept[axis])
    return Mat3(*kept).transposed()


def _gyroscopic(root: Mat3, spin: Vec3, dt: float) -> tuple[Vec3, Vec3]:
    """A free body's mean spin over a step, and its change of spin divided by `root`.

    Euler's equation I ω′ = −ω × I ω is stepped by the implicit midpoint rule, which keeps both energy and
    momentum. It is worked in u = S⁻¹ ω, where the energy is |u|² / 2.
    """
    size = maximum(maximum(abs(root.x), abs(root.y)), abs(root.z)).largest()
    s = Mat3(*(column * reciprocal(size) for column in root))  # the motion does not depend on the mass
    cofactors = cross(s.y, s.z), cross(s.z, s.x), cross(s.x, s.y)
    determinant = dot(s.x, cofactors[0])
    inverse = Mat3(*(column * (1 / determinant) for column in cofactors))  # S⁻ᵀ

    # The rule turns by 2 atan(|ω| dt / 2); stretch its time so that it turns by |ω| dt.
    speed = spin.length()
    sine, cosine = sin_cos(minimum(speed * dt, MAX_GYROSCOPIC_TURN) * 0.5)
    half_step = sine * reciprocal(cosine * speed)
    middle = start = inverse.project(spin)
    for _ in range(MIDPOINT_ITERATIONS):
        middle = start.plus(s.project(cross(inverse.apply(middle), s.apply(middle))), half_step)
    end = middle * 2 - start
    end = end * sqrt(dot(start, start) * reciprocal(dot(end, end)))
    mean = s.apply(middle)
    change = inverse.project(Quat.from_turn(mean * dt).rotate(s.apply(end)) - spin) * reciprocal(size)

    # Balls and cubes have no such motion, and a body with a locked or infinite moment is given none.
    lopsided = abs(middle - start).largest() > 1e-7 * abs(start).largest()
    return select(lopsided & (abs(determinant) > 1e-7), (mean, change), (spin, ZERO))


def _build_eight(physics: Physics, first: int, stop: int) -> None:
    state, dynamics, indices = physics.state, physics.dynamics, eight_from(first, stop)
    rows = into_lanes(dynamics.rows[i] for i in indices)
    source, body = gather(state.bodies, rows), gather(dynamics.bodies, into_lanes(i + 1 for i in indices))
    dt, substeps, dynamic = single(state.settings.dt), state.settings.substeps, source.motion == DYNAMIC
    free = [select(source.lock >> bit & 1 != 0, 0.0, 1.0) for bit in range(6)]
    moves, turns = Vec3(*free[:3]), Vec3(*free[3:])

    velocity, inverse_mass = source.velocity * moves, select(dynamic, source.inverse_mass, 0.0)
    share = _damped_share(source.linear_damping, dt)
    gravity = gather(state.worlds, source.world).gravity * source.gravity_scale
    acceleration = gravity.plus(velocity, -source.linear_damping) * share * moves
    body.velocity, body.inverse_mass, body.force_share = velocity, moves * inverse_mass, share
    body.acceleration, body.row = select(inverse_mass > 0, acceleration, ZERO), rows

    spin = source.angular_velocity * turns
    root = select(dynamic, source.rotation.axes().times(source.inertia_root), Mat3(ZERO, ZERO, ZERO))
    for axis, movable in enumerate(turns):
        root = _without_axis(root, axis, movable == 0)
    mean, change = _gyroscopic(root, spin, dt)
    share = _damped_share(source.angular_damping, dt)
    kept = select(dynamic, 1 - source.angular_damping * dt * share, 1.0)
    body.spin, body.root, body.torque_share = spin * kept, root, share
    body.spin_acceleration = change * (kept / dt)
    # The substeps turn the body by (n + 1) / 2n of the change, on top of this rate.
    body.turn_rate = mean.plus(root.apply(change), -(substeps + 1) / (2 * substeps)) * kept
    scatter(body)


@kernel
def build_bodies(physics: Physics, start: int, stop: int) -> None:
    for first in range(start, stop, LANES):
        _build_eight(physics, first, stop)


@kernel
def apply_pushes(physics: Physics) -> None:
    pushes = physics.state.pushes
    for i in range(len(pushes)):
        push = pushes[i]
        slot = physics.collision.colliders[push.row].slot
        if slot:
            body = physics.dynamics.bodies[slot]
            body.acceleration += push.force * body.inverse_mass * body.force_share
            body.spin_acceleration += body.root.project(push.torque) * body.torque_share
