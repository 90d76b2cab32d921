"""Builds the colliders: what a changed body is, and where each moving or changed body stands."""

from jostle.collision.collider import DYNAMIC_TREE, NO_TREE, SLEEPING_TREE, STATIC_TREE, Collider
from jostle.constants import ENDLESS
from jostle.geometry.baked import BOX, NOTHING
from jostle.geometry.bounds import Bounds
from jostle.native import (
    LANES,
    ZERO,
    Array,
    clamp,
    eight_from,
    gather,
    into_lanes,
    kernel,
    minimum,
    prefetch,
    scatter,
    select,
    single,
)
from jostle.pipeline.physics import Physics
from jostle.state.body import DYNAMIC, STATIC, BodyState

ROUNDING = 2.0**-22  # covers the error of a position in float32, relative to its size
LIMIT = ZERO.padded(1000 * ENDLESS)


def moves(body: BodyState) -> bool:
    return body.alive & (body.motion != STATIC) & (body.asleep == 0)


def sleeps(body: BodyState) -> bool:
    return body.alive & (body.motion != STATIC) & body.asleep


@kernel
def put_back(physics: Physics, marked: Array[int]) -> None:
    """Sleepers that were only marked as awake sleep on."""
    for i in range(len(marked)):
        physics.state.bodies[marked[i]].asleep = True


def tree_for(body: BodyState) -> int:
    tree = select(body.motion == STATIC, STATIC_TREE, select(body.asleep, SLEEPING_TREE, DYNAMIC_TREE))
    return select(body.alive & (body.geometry.kind != NOTHING), tree, NO_TREE)


def describe(collider: Collider, body: BodyState) -> None:
    """Copy what only an edit can change."""
    geometry, scale = body.geometry, body.scale
    collider.geometry, collider.kind, collider.scale = geometry, geometry.kind, scale
    collider.half, collider.radius = geometry.half * scale, geometry.radius * scale
    collider.top = select(geometry.kind == BOX, geometry.bounds.high.z, geometry.half.z) * scale
    core = geometry.bounds.padded(-geometry.radius)
    collider.core = Bounds(core.low * scale, core.high * scale)
    collider.reach = geometry.reach * scale + body.center_of_mass.length()
    collider.thickness, collider.world = geometry.thickness * scale, body.world
    collider.dynamic, collider.static = moves(body) & (body.motion == DYNAMIC), body.motion == STATIC
    material, admits = collider.material, collider.filter
    material.friction, material.restitution = body.friction, body.restitution
    material.rolling_friction = body.rolling_friction
    material.modes = body.friction_combine + 8 * body.restitution_combine
    admits.layer, admits.mask, admits.group, admits.trigger = body.layer, body.mask, body.group, body.trigger


def _fetch_eight(physics: Physics, rows: Array[int], first: int, stop: int) -> None:
    for i in eight_from(first, stop):
        prefetch(physics.state.bodies[rows[i]], lines=4)
        prefetch(physics.collision.colliders[rows[i]], lines=4)


def _place_eight(physics: Physics, rows: Array[int], first: int, stop: int) -> None:
    lanes, settings = into_lanes(rows[i] for i in eight_from(first, stop)), physics.state.settings
    source, collider = gather(physics.state.bodies, lanes), gather(physics.collision.colliders, lanes)
    body = gather(physics.dynamics.bodies, collider.slot)
    axes = source.rotation.axes()
    dt = single(settings.dt)
    velocity = body.velocity.plus(body.acceleration, dt * (settings.substeps + 1) / (2 * settings.substeps))
    collider.position = source.position
    collider.axes = axes
    collider.velocity = velocity
    collider.spin = body.spin
    collider.center = axes.apply(source.center_of_mass)
    collider.surface_velocity = axes.apply(source.surface_velocity)

    origin = single(source.position)
    swing = minimum(body.spin.length() * dt, 2.0) * collider.reach
    padding = collider.radius + swing + settings.contact_margin / 2 + abs(origin).largest() * ROUNDING
    bounds = collider.core.placed(ZERO, axes).swept(velocity * dt).padded(padding)
    collider.bounds = Bounds(*(clamp(origin + end, -LIMIT, LIMIT) for end in (bounds.low, bounds.high)))
    scatter(collider)


@kernel
def place_rows(physics: Physics, rows: Array[int], start: int, stop: int) -> None:
    for first in range(start, stop, LANES):
        _fetch_eight(physics, rows, first + LANES, stop)
        _place_eight(physics, rows, first, stop)
