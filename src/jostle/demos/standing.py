"""Scenes that are built up, and stand or are knocked down."""

import math

import numpy as np

from jostle.demos.common import series, world_with_floor, yaw
from jostle.shapes import Box, Sphere
from jostle.shapes.algebra import rotate
from jostle.world import World


def pyramid(rows: int = 20) -> World:
    """A pyramid of cubes, which stands still."""
    world = world_with_floor()
    places = [(i - (rows - 1 - row) / 2, 0, row + 0.5) for row in range(rows) for i in range(rows - row)]
    world.add_bodies(Box(1, 1, 1), position=places, **series("cube", len(places)))
    return world


def tower(floors: int = 16) -> World:
    """A cannonball knocks down a round tower of bricks."""
    world, around = world_with_floor(), 14
    floor, brick = np.indices((floors, around)).reshape(2, -1)
    turns = np.array([yaw(angle) for angle in (brick + floor % 2 / 2) * math.tau / around])
    places = rotate(turns, np.array([(2.0, 0, 0.2 + 0.4 * level) for level in floor]))
    world.add_bodies(Box(0.4, 0.8, 0.4), position=places, rotation=turns, **series("brick", len(places)))
    world.add_body(
        Sphere(0.9),
        position=(-18, 0, 1),
        velocity=(16, 0, 6),
        density=4000,
        name="cannonball",
        color="dimgray",
    )
    return world


def dominoes(count: int = 120) -> World:
    """A spiral of dominoes falls from the middle outward."""
    world = world_with_floor()
    angle, places, turns = 0.0, [], []
    for _ in range(count):
        radius = 1.6 + 0.2 * angle
        turns.append(yaw(angle))
        places.append(rotate(turns[-1], np.array([radius, 0, 0.5])))
        angle += 0.55 / radius
    line = world.add_bodies(Box(0.5, 0.12, 1), position=places, rotation=turns, **series("domino", count))
    first = line[0]
    first.apply_impulse((0, 0.4 * first.mass, 0), point=first.position + np.array([0, 0, 0.45]))
    return world
