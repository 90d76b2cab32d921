"""What the tests of characters share."""

import numpy as np

from jostle import Box, Character, Mesh, Plane, World
from jostle.shapes.surface import triangles


def on_a_floor(position=(0, 0, 0), **settings):
    world = World()
    world.add_body(Plane())
    return world, Character(world, position, **settings)


def run(world, hero, velocity, steps, jump=0):
    trail = []
    for _ in range(steps):
        hero.move(velocity, jump=jump)
        world.step()
        trail.append(hero.position)
    return np.array(trail)


def block(world, low, high, as_mesh=False, **components):
    shape = Box(*np.subtract(high, low))
    shape = Mesh(*triangles(shape)) if as_mesh else shape
    return world.add_body(shape, position=np.add(low, high) / 2, **{"motion": "static", **components})
