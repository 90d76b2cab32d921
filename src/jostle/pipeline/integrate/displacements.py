"""Measures how far the slow bodies have moved, so that export can move their cached manifolds along."""

from jostle.collision.fingerprints import posed_fingerprint
from jostle.constants import FAR
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.math import IDENTITY, ZERO, Quat
from jostle.native import (
    block_from,
    gather,
    gather_block,
    kernel,
    lane_bits,
    maximum,
    prefetch_block,
    scatter,
    select,
    single,
    trailing_zeros,
    used_lanes,
)
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.cache_rules import allowed_drift, coasting_distance
from jostle.pipeline.integrate.records import Integrator


def _measure_block(integrator: Integrator, first: int, stop: int) -> None:
    """Find how far each body of a block has moved and turned in the step."""
    dynamics, slots = integrator.dynamics, block_from(first, stop)
    extent, end_state = gather(dynamics.extents, slots), gather(dynamics.end_states, slots)
    body, moved = gather(integrator.state.bodies, extent.row), gather(dynamics.displacements, slots)
    prefetch_block(dynamics.displacements, first)
    # As a difference, so that rounding is in proportion to the turn.
    change = Quat.of(end_state.rotation.vector - body.rotation.vector, end_state.rotation.w - body.rotation.w)
    rotation = change * body.rotation.inverse()
    rotation = Quat.of(rotation.vector, rotation.w + 1)
    swing = rotation.displacement(single(extent.center - body.position))
    moved.delta_position = shift = single(end_state.position - body.position) + swing
    distance = shift.length() + 2 * rotation.vector.length() * extent.turning_lever
    coasting = coasting_distance(
        extent.turning_lever, end_state.velocity, end_state.angular_velocity, dynamics.dt
    )
    moved.distance = maximum(distance, coasting)
    # A body of revolution turns in place about its axis, which leaves its contact points where they are.
    axis = body.rotation.rotate(body.geometry.symmetry_axis)
    moved.rotation = Quat.of(rotation.vector.across(axis), rotation.w)
    moved.allowed_drift = allowed_drift(integrator.state.settings, extent.outer_radius)
    scatter(moved)


def _fingerprinted_lanes(integrator: Integrator, first: int, stop: int) -> int:
    rows = gather_block(integrator.dynamics.rows, first - 1, stop - 1)
    return lane_bits(gather(integrator.collision.identities, rows).fingerprint & 1 != 0)


@kernel
def measure_displacements(integrator: Integrator, first: int, stop: int) -> None:
    """Measure the slow bodies of a block of slots, and give them the fingerprints of their new poses."""
    dynamics, identities = integrator.dynamics, integrator.collision.identities
    slow = _fingerprinted_lanes(integrator, first, stop) & used_lanes(first, stop)
    if slow:
        _measure_block(integrator, first, stop)
    while slow:
        slot, slow = first + trailing_zeros(slow), without_lowest_bit(slow)
        identity, end_state = identities[dynamics.rows[slot - 1]], dynamics.end_states[slot]
        fingerprint = posed_fingerprint(identity.properties, end_state.position, end_state.rotation)
        identity.fingerprint = select(integrator.contacts.is_pressed[slot], 0, fingerprint)


def hold_static_still(dynamics: DynamicsWorld) -> None:
    """Give slot 0 the displacement of every static body."""
    static = dynamics.displacements[0]
    static.delta_position, static.rotation = ZERO, IDENTITY
    static.distance, static.allowed_drift = 0.0, FAR
