"""When a manifold may be reused: its pair must be unedited, and must not have drifted too far."""

from jostle.collision.collider import Collider
from jostle.collision.fingerprints import hash_words
from jostle.collision.world import CollisionWorld
from jostle.constants import CONTACT_MARGIN, MARGIN_SIZE, MAX_DRIFT, ROLLING_DRIFT
from jostle.math import Vec3
from jostle.native import (
    kernel,
    minimum,
    select,
)
from jostle.pipeline.data.manifolds import HAS_LATER, Pair, StepContacts
from jostle.state.schema.tables import Settings


@kernel
def pair_fingerprint(collision: CollisionWorld, contacts: StepContacts, pair: Pair) -> int:
    """A hash of all that a pair's manifolds depend on.

    Ghost removal makes the manifolds of a group depend on each other, so the group's last pair hashes all its
    bodies.
    """
    identities = collision.identities
    total = hash_words(
        contacts.settings_fingerprint + pair.fixed,
        (identities[pair.a].fingerprint, identities[pair.b].fingerprint),
    )
    earlier = -1 if pair.fixed & HAS_LATER else pair.earlier
    while earlier >= 0:
        other = contacts.pairs[earlier]
        total = hash_words(total, (identities[other.a].fingerprint, identities[other.b].fingerprint))
        earlier = other.earlier
    return total


def allowed_drift(settings: Settings, size: float) -> float:
    """How far a body's cached contact points may move, in m: a share of the margin for its outer radius."""
    return (
        MAX_DRIFT * minimum(settings.contact_margin, CONTACT_MARGIN) * minimum(size * (1 / MARGIN_SIZE), 1.0)
    )


def turning_lever(collider: Collider) -> float:
    """The drift that a body's contacts are charged for each radian that it turns, in m.

    A cached point turns with its body, but a real one stays at the bottom of a round surface. So a rounded
    body may only keep its manifolds while it stands all but still.
    """
    return collider.max_extent * select(collider.is_rounded, ROLLING_DRIFT, 1.0)


def coasting_distance(lever: float, velocity: Vec3, spin: Vec3, dt: float) -> float:
    """The most that any point drifts in a step, on a body with this `turning_lever`."""
    return (velocity.length() + spin.length() * lever) * dt
