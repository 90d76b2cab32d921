"""Fingerprints are hashes of all that a body's contacts depend on.

They tell whether a cached manifold is valid.

They are made of the state alone. So no edit needs to report itself, and a restore or a load changes nothing.
"""

from collections.abc import Iterable, Sequence

from jostle.math import Quat, Vec3
from jostle.native import bits_of, double
from jostle.state.schema.body import BodyState

# It is odd, so multiplying by it loses nothing, and its bits are evenly mixed.
HASH_MULTIPLIER = 0x2545F4914F6CDD1D


def _fold(word: int) -> int:
    """Mixes a word's high half into its low half, since multiplication only carries upward."""
    return word ^ word >> 32 & 0xFFFFFFFF


def hash_words(seed: int, words: Sequence[int]) -> int:
    """Hashes words into a seed. Each step can be undone, so a change to one word changes the result."""
    for i, word in enumerate(words):
        seed += _fold(word) * pow(HASH_MULTIPLIER, i + 1, 1 << 63)
    return _fold(seed) * HASH_MULTIPLIER


def bits_in(numbers: Iterable[float]) -> list[int]:
    """Returns the bit patterns of some numbers, in float64."""
    return [bits_of(double(number) + 0) for number in numbers]  # Adding zero turns −0 into 0.


def property_fingerprint(body: BodyState) -> int:
    """Returns a hash of those properties of a body that only an edit can change."""
    material = body.friction, body.static_friction, body.restitution, body.rolling_friction
    numbers = bits_in([body.scale, *body.center_of_mass, *body.surface_velocity, *material])
    rules = body.layer, body.mask, body.group, body.friction_combine, body.restitution_combine
    return hash_words(
        body.geometry.digest, [*numbers, *rules, body.motion, body.lock, *bits_in(body.one_way)]
    )


def posed_fingerprint(build: int, position: Vec3, rotation: Quat) -> int:
    """Adds a pose to a body's `property_fingerprint`. The result is odd, so 0 can stand for none."""
    return hash_words(build, bits_in([*position, *rotation])) | 1
