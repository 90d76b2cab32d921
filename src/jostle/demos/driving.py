"""A scene with a vehicle."""

import numpy as np

from jostle.demos.common import lattice, series, world_with_floor
from jostle.shapes import Box, Compound, Cylinder, Part
from jostle.world import Wheel, World

_ACROSS = (1, 0, 0, 1)  # turns a cylinder's axis from Z to Y


def car() -> World:
    """A car drives over a row of logs and through a wall of crates. The viewer has its controls."""
    world = world_with_floor()
    logs = [(4 + 2.1 * i, 0.9 * (i % 3 - 1), 0) for i in range(4)]
    world.add_bodies(Cylinder(0.1, 2.4), position=logs, rotation=_ACROSS, motion="static", **series("log", 4))
    crates = lattice((1, 6, 3), 0.6, 0.3) + np.array([16, 0, 0])
    world.add_bodies(Box(0.58, 0.58, 0.6), position=crates, mass=10, **series("crate", 18))
    shape = Compound([Part(Box(3.8, 1.5, 0.5)), Part(Box(1.8, 1.4, 0.45), position=(-0.3, 0, 0.475))])
    chassis = world.add_body(shape, position=(0, 0, 0.6), mass=1200, name="car", color="crimson")
    hubs = [(x, y, -0.24) for x in (1.25, -1.25) for y in (0.8, -0.8)]
    world.add_vehicle(chassis, Wheel(hubs, 0.36, steers=[1, 1, 0, 0], drives=1)).drive(throttle=0.7)
    return world
