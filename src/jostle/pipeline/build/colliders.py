"""Builds the colliders: what a changed body is, and where each moving or changed body stands."""

from jostle.collision.collider import (
    ALL_AXES,
    COMBINE_BITS,
    DYNAMIC_TREE,
    NO_TREE,
    SENSOR,
    SLEEPING_TREE,
    STATIC_TREE,
    Collider,
    Filter,
)
from jostle.collision.fingerprints import posed_fingerprint
from jostle.constants import ENDLESS, MARGIN_SIZE, POSITION_ROUNDING
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.cooking.records import NOTHING
from jostle.math import ZERO, dot
from jostle.native import (
    LANES,
    Array,
    clamp,
    double,
    gather,
    gather_block,
    if_any,
    kernel,
    lane_bits,
    maximum,
    minimum,
    scatter,
    select,
    single,
    trailing_zeros,
    used_lanes,
)
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.bodies import StepBody
from jostle.pipeline.data.cache_rules import allowed_drift, coasting_distance, turning_lever
from jostle.state.schema.body import DYNAMIC, STATIC, BodyState
from jostle.state.schema.tables import substeps_of
from jostle.state.schema.vehicle import wheel_bounds

FARTHEST_BOUND = ZERO.padded(1000 * ENDLESS)


def moves(body: BodyState) -> bool:
    """Whether a body needs a slot in the dynamics world."""
    return body.alive & (body.motion != STATIC) & (body.asleep == 0)


def tree_for(body: BodyState) -> int:
    """The tree that a body belongs in."""
    tree = select(body.motion == STATIC, STATIC_TREE, select(body.asleep, SLEEPING_TREE, DYNAMIC_TREE))
    return select(body.alive & (body.geometry.kind != NOTHING), tree, NO_TREE)


def describe(collider: Collider, body: BodyState) -> None:
    """Copy what only an edit can change."""
    geometry, scale = body.geometry, body.scale
    collider.geometry, collider.kind, collider.scale = geometry, geometry.kind, scale
    collider.half, collider.radius = geometry.half * scale, geometry.radius * scale
    core = geometry.bounds.padded(-geometry.radius)
    collider.core = Bounds(core.low * scale, core.high * scale)
    around_middle = (
        geometry.bounding_radius * scale + (geometry.middle * scale - body.center_of_mass).length()
    )
    collider.max_extent = minimum(geometry.max_extent * scale + body.center_of_mass.length(), around_middle)
    collider.inner_radius, collider.world = geometry.inner_radius * scale, body.world
    collider.dynamic = moves(body) & (body.motion == DYNAMIC)
    collider.static = body.motion == STATIC
    collider.lock = select(collider.dynamic, body.lock & ALL_AXES, ALL_AXES)
    material = collider.material
    material.friction, material.restitution = body.friction, body.restitution
    material.static_friction = body.static_friction
    material.rolling_friction = body.rolling_friction
    collider.combine_modes = body.friction_combine | body.restitution_combine << COMBINE_BITS
    collider.filter = Filter(body.layer, body.mask, body.group, body.trigger)
    collider.is_rounded = (geometry.radius > 0) | geometry.has_curves
    collider.is_one_way = dot(double(body.one_way), double(body.one_way)) > 0
    collider.reach, collider.surface_velocity = 0.0, ZERO


def place(builder: Builder, source: BodyState, body: StepBody, collider: Collider) -> None:
    """Give a block of colliders their poses, and the boxes around all that they may reach in the step."""
    settings = builder.state.settings
    axes = source.rotation.axes()
    dt = single(settings.dt)
    substeps = substeps_of(settings)
    velocity = body.velocity.plus(body.acceleration, dt * (substeps + 1) / (2 * substeps))
    collider.position = source.position
    collider.axes = axes
    collider.velocity = velocity
    collider.angular_velocity = body.angular_velocity
    collider.center = axes.apply(source.center_of_mass)

    # A small body has a smaller margin, but more by as far as it would go on if its neighbor were stopped.
    size, margin = collider.outer_radius, settings.contact_margin
    collider.margin = margin = minimum(margin * size * (1 / MARGIN_SIZE) + velocity.length() * dt, margin)

    origin = single(source.position)
    angular_bound = minimum(body.angular_velocity.length() * dt, 2.0) * collider.max_extent
    ball = Bounds.around(collider.center, ZERO.padded(size * (1 + 4 * POSITION_ROUNDING)))
    bounds = collider.core.placed(ZERO, axes).padded(collider.radius + angular_bound).within(ball)
    bounds = bounds.swept(velocity * dt).padded(margin / 2 + abs(origin).largest() * POSITION_ROUNDING)
    collider.bounds = Bounds(
        *(clamp(origin + end, -FARTHEST_BOUND, FARTHEST_BOUND) for end in (bounds.low, bounds.high))
    )
    scatter(collider)


def move_surfaces(builder: Builder, rows: int, source: BodyState) -> None:
    """Turn the velocities of conveyors into world axes. Few bodies have one."""
    velocity, rotation = source.surface_velocity, source.rotation

    def move() -> None:
        collider = gather(builder.collision.colliders, rows)
        collider.surface_velocity = rotation.axes().apply(velocity) + ZERO
        scatter(collider)

    if_any(abs(velocity).largest() > 0, move)


def is_slow(builder: Builder, body: StepBody, collider: Collider) -> bool:
    """Whether the manifolds of moving bodies may be reused.

    Those of a fast body may not, nor those of a sphere or a capsule, whose closed form costs
    no more than the cache.
    """
    settings = builder.state.settings
    distance = coasting_distance(
        turning_lever(collider), body.velocity, body.angular_velocity, builder.dynamics.dt
    )
    return (
        settings.warm_start
        & (collider.radius == 0)
        & (distance < allowed_drift(settings, collider.outer_radius))
    )


@kernel
def _cover_wheels(builder: Builder, row: int) -> None:
    """If a body is a chassis, widen its box to all that its wheels may reach in the step."""
    state, collider, dt = builder.state, builder.collision.colliders[row], single(builder.state.settings.dt)
    bounds = wheel_bounds(state.vehicles, state.wheels, row, collider.axes)
    if bounds.low.x <= bounds.high.x:
        origin = single(collider.position)
        arm = maximum(abs(bounds.low - collider.center), abs(bounds.high - collider.center)).length()
        turned = minimum(collider.angular_velocity.length() * dt, 2.0) * arm
        bounds = bounds.swept(collider.velocity * dt).padded(
            turned + abs(origin).largest() * POSITION_ROUNDING
        )
        low, high = origin + bounds.low, origin + bounds.high
        placed = Bounds(
            clamp(low, -FARTHEST_BOUND, FARTHEST_BOUND), clamp(high, -FARTHEST_BOUND, FARTHEST_BOUND)
        )
        collider.bounds = collider.bounds.joined(placed)


@kernel
def finish_block(builder: Builder, rows: Array[int], first: int, stop: int, slow: int) -> None:
    """Cover the wheels of a placed block, and give each body the fingerprint that its manifolds go by.

    That is 0 if they must be measured anew, as for a trigger or a lane that is not in the mask `slow`.
    """
    state, collision = builder.state, builder.collision
    for i in range(first, min(first + LANES, stop)):
        collision.identities[rows[i]].fingerprint = 0
    slow &= used_lanes(first, stop)
    while slow:
        row, slow = rows[first + trailing_zeros(slow)], without_lowest_bit(slow)
        identity, body = collision.identities[row], state.bodies[row]
        fingerprint = posed_fingerprint(identity.properties, body.position, body.rotation)
        identity.fingerprint = select(collision.traits[row] & SENSOR == 0, fingerprint, 0)
    for i in range(first, min(first + LANES, stop) if len(state.vehicles) else 0):
        _cover_wheels(builder, rows[i])


def _place_block(builder: Builder, rows: int) -> int:
    """Place a block of colliders whose step bodies are built. Gives a mask of those that are slow."""
    source, collider = gather(builder.state.bodies, rows), gather(builder.collision.colliders, rows)
    body = gather(builder.dynamics.bodies, collider.slot)
    place(builder, source, body, collider)
    move_surfaces(builder, rows, source)
    return lane_bits((collider.slot == 0) | is_slow(builder, body, collider))


@kernel
def place_rows(builder: Builder, rows: Array[int]) -> None:
    """Place the colliders of a list of rows."""
    for first in range(0, len(rows), LANES):
        slow = _place_block(builder, gather_block(rows, first, len(rows)))
        finish_block(builder, rows, first, len(rows), slow)
