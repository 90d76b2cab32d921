"""Builds the dynamics world: each moving body's mass, velocity and acceleration, a block at a time."""

from jostle.constants import MAX_GYROSCOPIC_TURN, MAX_SOLVED_WOBBLE, MIDPOINT_ITERATIONS, QUICK_TURN
from jostle.math import ZERO, Mat3, Quat, Vec3, cross, dot, sin_cos
from jostle.native import (
    gather,
    kernel,
    minimum,
    reciprocal,
    scatter,
    select,
    single,
    sqrt,
    where_needed,
)
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.bodies import (
    IS_WOBBLING,
    MOVES_ALONG,
    TURNS_ABOUT,
    Inertia,
    StepBody,
    damped_share,
    damping_factor,
)
from jostle.state.schema.body import ANGULAR_LOCK_BITS, DYNAMIC, LINEAR_LOCK_BITS, BodyState
from jostle.state.schema.tables import substeps_of


def _without_axes(root: Mat3, turns: Vec3) -> Mat3:
    """The root of the inverse inertia of a body that cannot turn about the world axes where `turns` is 0.

    Any S with the same S Sᵀ will do. If one axis is left, this gives the S that has only a first column, so
    the solver's angular velocity has only a first component.
    """
    rows = [*root.transposed()]
    for axis, free in enumerate(turns):
        blocked = select(free == 0, rows[axis].unit(), ZERO)
        rows = [row.plus(blocked, -dot(row, blocked)) for row in rows]
    rows = [select(sum(turns) == 1, Vec3(row.length(), 0.0, 0.0), row) for row in rows]
    return Mat3(*(row * free for row, free in zip(rows, turns, strict=True))).transposed()


def _gyroscopic(root: Mat3, spin: Vec3, dt: float) -> tuple[Vec3, Vec3, bool]:
    """Step the gyroscopic motion of a free body.

    It gives the mean angular velocity over the step, the change of angular velocity divided by S, and whether
    that change is large.

    Euler's equation I ω′ = −ω × I ω is stepped by the implicit midpoint rule, which keeps both energy and
    momentum. It is worked in u = S⁻¹ ω, where the energy is |u|² / 2.
    """
    inertia = Inertia(root)
    s, inverse = inertia.root, inertia.inverse  # the motion does not depend on the mass

    start = inverse.project(spin)

    def refined(middle: Vec3) -> Vec3:
        # The rule turns by 2 atan(|ω| dt / 2); stretch its time so that it turns by |ω| dt.
        speed = s.apply(middle).length()
        sine, cosine = sin_cos(minimum(speed * dt, MAX_GYROSCOPIC_TURN) * 0.5)
        for _ in range(MIDPOINT_ITERATIONS):
            middle = start.plus(torque(middle), sine * reciprocal(cosine * speed))
        return middle

    def torque(middle: Vec3) -> Vec3:
        return s.project(cross(inverse.apply(middle), s.apply(middle)))

    def motion() -> tuple[Vec3, Vec3, bool]:
        rough = refined(start)
        middle = where_needed(spin.length() * dt > QUICK_TURN, lambda: refined(refined(rough)), rough)
        end = middle * 2 - start
        end = end * sqrt(dot(start, start) * reciprocal(dot(end, end)))
        mean = s.apply(middle)
        change = inertia.scaled(Quat.from_turn(mean * dt).rotate(s.apply(end)) - spin)
        return mean, change, change.length() > MAX_SOLVED_WOBBLE * inertia.unit * start.length()

    # Balls and cubes have no such motion, and a body with a locked or infinite moment is given none.
    lopsided = abs(torque(start)).largest() * dt > 2e-7 * abs(start).largest()
    return where_needed(lopsided & inertia.is_finite, motion, (spin, ZERO, False))


def build_body(builder: Builder, source: BodyState, body: StepBody, rows: int) -> None:
    """Build the step bodies of a block of rows."""
    state = builder.state
    dt = single(state.settings.dt)
    substeps = substeps_of(state.settings)
    dynamic = source.motion == DYNAMIC
    free = [select(source.lock & bit != 0, 0.0, 1.0) for bit in (*LINEAR_LOCK_BITS, *ANGULAR_LOCK_BITS)]
    moves, turns = Vec3(*free[:3]), Vec3(*free[3:])

    velocity = source.velocity * moves
    inverse_mass = select(dynamic, source.inverse_mass, 0.0)
    share = damped_share(source.linear_damping, dt)
    gravity = gather(state.worlds, source.world).gravity * source.gravity_scale
    acceleration = gravity.plus(velocity, -source.linear_damping) * share * moves
    body.velocity = velocity
    body.inverse_mass = moves * (inverse_mass * share)
    body.acceleration, body.row = select(inverse_mass > 0, acceleration, ZERO), rows

    spin = source.angular_velocity * turns
    root = select(dynamic, source.rotation.axes().times(source.inertia_root), Mat3(ZERO, ZERO, ZERO))
    root = where_needed(turns.smallest() == 0, lambda: _without_axes(root, turns), root)
    share = damped_share(source.angular_damping, dt)
    root = Mat3(*(column * sqrt(share) for column in root))
    mean, change, is_wobbling = _gyroscopic(root, spin, dt)
    kept = damping_factor(source, dt, share)
    body.angular_velocity = spin * kept
    body.inverse_inertia_root = root
    body.gyroscopic, body.angular_acceleration = change * kept, ZERO
    rates = select(dynamic, (*turns, *moves), (*spin, *velocity))
    body.flags = select(is_wobbling, IS_WOBBLING, 0) + sum(
        select(rate != 0, bit, 0) for rate, bit in zip(rates, TURNS_ABOUT + MOVES_ALONG, strict=True)
    )
    # The substeps turn the body by (n + 1) / 2n of the change, on top of this rate.
    body.turn_rate = mean.plus(root.apply(change), -(substeps + 1) / (2 * substeps)) * kept
    scatter(body)


@kernel
def apply_pushes(builder: Builder) -> None:
    """Add users' forces and torques to the accelerations, and list the rows that they act on."""
    pushes = builder.state.pushes
    builder.pushed.resize(0)
    for i in range(len(pushes)):
        push = pushes[i]
        slot = builder.collision.colliders[push.row].slot
        if slot:
            body = builder.dynamics.bodies[slot]
            body.acceleration += push.force * body.inverse_mass
            body.angular_acceleration += body.inverse_inertia_root.project(push.torque)
            builder.pushed.push(push.row)
