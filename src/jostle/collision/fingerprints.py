"""Hashes of all that a body's contacts depend on, by which a cached manifold is known to hold still.

They are made of the state alone. So no edit needs to report itself, and a restore or a load changes nothing.
"""

from collections.abc import Iterable, Sequence

from jostle.math import Quat, Vec3
from jostle.native import bits_of, double
from jostle.state.schema.body import BodyState

MULTIPLIER = 0x2545F4914F6CDD1D  # odd, with evenly mixed bits


def mixed(seed: int, words: Sequence[int]) -> int:
    """Each step can be undone, so a change to any one word changes the result."""
    for i, word in enumerate(words):
        seed += (word ^ word >> 32 & 0xFFFFFFFF) * pow(MULTIPLIER, i + 1, 1 << 63)
    return (seed ^ seed >> 32 & 0xFFFFFFFF) * MULTIPLIER


def bits_in(numbers: Iterable[float]) -> list[int]:
    return [bits_of(double(number) + 0) for number in numbers]  # Adding zero turns −0 into 0.


def build_fingerprint(body: BodyState) -> int:
    """Of what only an edit can change."""
    material = body.friction, body.static_friction, body.restitution, body.rolling_friction
    numbers = bits_in([body.scale, *body.center_of_mass, *body.surface_velocity, *material])
    rules = body.layer, body.mask, body.group, body.friction_combine, body.restitution_combine
    return mixed(body.geometry.digest, [*numbers, *rules, body.motion, body.lock])


def posed_fingerprint(build: int, position: Vec3, rotation: Quat) -> int:
    """It is never 0."""
    return mixed(build, bits_in([*position, *rotation])) | 1
