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
from jostle.collision.fingerprints import posed_fingerprint, property_fingerprint
from jostle.constants import ENDLESS, MARGIN_SIZE, POSITION_ROUNDING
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
    kernel,
    maximum,
    minimum,
    prefetch,
    scatter,
    select,
    single,
)
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.cache_rules import allowed_drift, coasting_distance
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
    collider.symmetry_axis, collider.reach = geometry.symmetry_axis, 0.0
    collider.fingerprint = property_fingerprint(body)


def _fetch_block(builder: Builder, rows: Array[int], first: int, stop: int) -> None:
    prefetch(gather(builder.collision.colliders, gather_block(rows, first, stop)), lines=4)


def _place_block(builder: Builder, rows: Array[int], first: int, stop: int) -> None:
    """Give a block of colliders their poses, and the boxes around all that they may reach in the step."""
    block_rows = gather_block(rows, first, stop)
    settings = builder.state.settings
    source = gather(builder.state.bodies, block_rows)
    collider = gather(builder.collision.colliders, block_rows)
    body = gather(builder.dynamics.bodies, collider.slot)
    axes = source.rotation.axes()
    dt = single(settings.dt)
    substeps = substeps_of(settings)
    velocity = body.velocity.plus(body.acceleration, dt * (substeps + 1) / (2 * substeps))
    collider.position = source.position
    collider.axes = axes
    collider.velocity = velocity
    collider.angular_velocity = body.angular_velocity
    collider.center = axes.apply(source.center_of_mass)
    collider.surface_velocity = axes.apply(source.surface_velocity)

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
def place_rows(builder: Builder, rows: Array[int], start: int, stop: int) -> None:
    """Place the colliders of a range of a list of rows."""
    for first in range(start, stop, LANES):
        _fetch_block(builder, rows, first + LANES, stop)
        _place_block(builder, rows, first, stop)
    for i in range(start, stop if len(builder.state.vehicles) else 0):
        _cover_wheels(builder, rows[i])


@kernel
def fingerprint_rows(builder: Builder, rows: Array[int], start: int, stop: int) -> None:
    """Give each body the fingerprint by which its cached manifolds are known.

    It is 0 if they must be measured anew. That is so for a trigger, for a fast body, and for a sphere, a
    capsule or a rounded box that can move, whose closed form costs no more than the cache.
    """
    state = builder.state
    collision = builder.collision
    dt = builder.dynamics.dt
    for i in range(start, stop):
        row, fingerprint = rows[i], 0
        collider = collision.colliders[row]
        body = builder.dynamics.bodies[collider.slot]
        if collision.traits[row] & SENSOR == 0 and (
            collider.slot == 0
            or (
                collider.radius == 0
                and coasting_distance(collider, body.velocity, body.angular_velocity, dt)
                < allowed_drift(state.settings, collider)
            )
        ):
            fingerprint = posed_fingerprint(
                collider.fingerprint, collider.position, state.bodies[row].rotation
            )
        collision.identities[row].fingerprint = fingerprint
