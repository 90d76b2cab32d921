"""Vehicles of several masses and sizes, for the tests in `vehicles/`. None is tuned."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import jostle

G = 9.81
GRIP = 0.5**0.5  # of the default tire on the default ground


class Model(NamedTuple):
    """A box on wheels whose centers lie `drop` below its own."""

    size: tuple
    mass: float
    places: list
    drop: float
    radius: float
    steers: list
    drives: list
    frame: tuple = ((1, 0, 0), (0, 1, 0), (0, 0, 1))  # forward, left and up

    @property
    def height(self):
        return self.drop + self.radius

    @property
    def pace(self):
        """The speed in m/s that is to this model what 1 m/s is to the car."""
        return (self.radius / 0.35) ** 0.5

    def vector(self, forward=0, left=0, up=0):
        return np.array([forward, left, up]) @ np.array(self.frame)

    def parts(self, vector):
        """How much of a vector is forward, left and up."""
        return np.array(self.frame) @ vector

    def ground(self, slope=0, **settings):
        """A world with a plane. Gravity leans back by `slope` radians, or by a rotation vector."""
        lean = Rotation.from_rotvec(self.vector(left=slope) if np.ndim(slope) == 0 else slope)
        world = jostle.World(gravity=lean.apply(self.vector(up=-G)), **settings)
        world.add_body(jostle.Plane(), rotation=Rotation.align_vectors([self.frame[2]], [(0, 0, 1)])[0])
        return world

    def add(self, world, at=(0, 0, 0), speed=0, wheel=None, **drivetrain):
        chassis = world.add_body(
            jostle.Box(*np.abs(self.vector(*self.size))),
            position=self.vector(*at) + self.vector(up=self.height),
            velocity=self.vector(speed),
            mass=self.mass,
        )
        centers = [self.vector(x, y, -self.drop) for x, y in self.places]
        keywords = {"steers": self.steers, "drives": self.drives} | (wheel or {})
        wheels = jostle.Wheel(centers, self.radius, **keywords)
        return world.add_vehicle(chassis, wheels, forward=self.frame[0], up=self.frame[2], **drivetrain)


def axles(half_track, *places):
    return [(x, side * half_track) for x in places for side in (1, -1)]


CAR = Model((4, 1.8, 0.5), 1200, axles(0.8, 1.3, -1.3), 0.3, 0.35, [1, 1, 0, 0], [0, 0, 1, 1])
MODELS = {
    "car": CAR,
    "toy": Model((0.3, 0.14, 0.04), 2, axles(0.08, 0.1, -0.1), 0.025, 0.03, [1, 1, 0, 0], [1, 1, 1, 1]),
    "truck": Model(
        (9, 2.5, 2), 40_000, axles(1.1, 3.2, -1.6, -3), 1, 0.55, [1, 1, *[0] * 4], [0, 0, *[1] * 4]
    ),
    "trike": Model((2, 0.8, 0.3), 180, [(1, 0), *axles(0.6, -0.5)], 0.15, 0.28, [1, 0, 0], [0, 1, 1]),
    "y-up": CAR._replace(frame=((0, 0, -1), (-1, 0, 0), (0, 1, 0))),
}


def run(world, seconds):
    world.step(round(seconds / world.dt))


def trace(world, seconds, read):
    """What a function reads after each step."""
    return np.array([(world.step(), read())[1] for _ in range(round(seconds / world.dt))])


def speed_of(vehicle):
    """Its speed along its own forward axis."""
    return vehicle.chassis.velocity @ vehicle.chassis.matrix[:3, :3] @ vehicle.forward


def cruise(world, vehicle, speed, seconds, steer=0):
    """Hold a speed with the throttle."""
    for _ in range(round(seconds / world.dt)):
        vehicle.drive(np.clip(10 * (1 - speed_of(vehicle) / speed), 0, 1), steer)
        world.step()
