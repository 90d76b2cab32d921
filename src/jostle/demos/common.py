"""Helpers that the scenes share. None calls a sine, so a demo starts from the same bits on any machine."""

from typing import Any

import numpy as np

from jostle.checks import Floats
from jostle.math.noise import uniform
from jostle.shapes import Plane
from jostle.world import World

_SUNSET = np.array([(38, 70, 83), (42, 157, 143), (233, 196, 106), (244, 162, 97), (231, 111, 81)]) / 255


def world_with_floor() -> World:
    """An empty world but for a plane at z = 0."""
    world = World()
    world.add_body(Plane(), name="floor", color="gainsboro")
    return world


def series(noun: str, count: int) -> dict[str, Any]:
    """The keywords that number a series of bodies, and color it from deep blue to coral."""
    place = np.linspace(0, len(_SUNSET) - 1, count)[:, None]
    lower = np.minimum(place.astype(int), len(_SUNSET) - 2)
    start, end = _SUNSET[lower[:, 0]], _SUNSET[lower[:, 0] + 1]
    shade = uniform(np.random.default_rng(0), 0.88, 1, (count, 1))  # so that neighbors stand apart
    colors = shade * (start + (place - lower) * (end - start))
    return {"name": [f"{noun} {i}" for i in range(count)], "color": colors}


def lattice(counts: tuple[int, int, int], spacing: float, height: float) -> Floats:
    """A block of points around the Z axis, layer by layer from `height` up (m)."""
    z, y, x = np.indices(counts[::-1]).reshape(3, -1)
    return np.stack([x - (counts[0] - 1) / 2, y - (counts[1] - 1) / 2, z], axis=1) * spacing + (0, 0, height)


def tumbled(count: int) -> Floats:
    """Return random rotations, which are the same on every call."""
    return uniform(np.random.default_rng(0), -1, 1, (count, 4))


def yaw(angle: float) -> Floats:
    """The rotation about Z by an angle of at most a few turns (rad)."""
    term, cosine, sine = 1.0, 0.0, 0.0
    for n in range(1, 80, 2):  # the Taylor series of both, at half the angle
        cosine += term
        term *= angle / 2 / n
        sine += term
        term *= -angle / 2 / (n + 1)
    return np.array([0, 0, sine, cosine])
