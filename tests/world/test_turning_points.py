"""A body that is slow only because it is turning back must not fall asleep. One that stays slow must."""

import copy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Ball, Batch, Box, Hinge, Mesh, Motor, Plane, Slider, Sphere, World


def ball_on_slope(degrees, speed, **components):
    world, tilt = World(sleep=True), Rotation.from_euler("y", -degrees, degrees=True)
    world.add_body(Plane(), rotation=tilt)
    rolling = {"velocity": tilt.apply((speed, 0, 0)), "angular_velocity": (0, 2 * speed, 0)}
    return world, world.add_body(Sphere(0.5), position=tilt.apply((0, 0, 0.5)), **rolling, **components)


def pendulum(length, speed, **components):
    world = World(sleep=True)
    swinging = {"velocity": (speed, 0, 0), "angular_velocity": (0, -speed / length, 0)}
    bob = world.add_body(Sphere(0.2), mass=1, **swinging, **components)
    world.add_joint(Hinge((0, 0, length), (0, 1, 0)), bob)
    return world, bob


def ball_in_bowl(radius):
    """The bowl is a trough of facets 5 cm wide."""
    world, x = World(sleep=True), np.arange(-20, 21) * 0.05
    vertices = [(along, y, along**2 / (2 * radius)) for along in x for y in (-1, 1)]
    faces = [np.add(face, 2 * i) for i in range(len(x) - 1) for face in ((0, 2, 1), (1, 2, 3))]
    world.add_body(Mesh(vertices, faces), motion="static")
    return world, world.add_body(Sphere(0.2), position=(0.33, 0, 0.2 + 0.33**2 / (2 * radius)))


def soft_spring(stiffness):
    world = World(sleep=True, gravity=(0, 0, 0))
    body = world.add_body(Box(1, 1, 1), velocity=(0.08, 0, 0), mass=1)
    world.add_joint(Slider((1, 0, 0), motor=Motor(target=0, stiffness=stiffness, damping=0)), body)
    return world, body


@pytest.mark.parametrize(
    ("scene", "arguments"),
    [
        (ball_on_slope, (0.5, 0.2)),
        (ball_on_slope, (0.5, 0.01)),
        (ball_on_slope, (0.2, 0)),
        (ball_on_slope, (0.05, 0.04)),
        (pendulum, (3, 0.06)),
        (pendulum, (40, 0.1)),
        (ball_in_bowl, (30,)),
        (soft_spring, (0.2,)),
    ],
)
def test_sleep_does_not_catch_a_turning_point(scene, arguments):
    world, body = scene(*arguments)
    sleepless = copy.copy(world)
    sleepless.sleep = False
    world.step(1200)
    assert not sleepless.settle(20)
    assert not body.asleep
    assert np.array_equal(body.position, sleepless.body(body.id).position)


@pytest.mark.parametrize("length", [0.05, 0.08, 0.1, 0.15, 0.3, 1, 10])
def test_a_pendulum_that_never_reaches_the_sleep_speed_sleeps(length):
    world, bob = pendulum(length, 0.03 * length / (length + 0.2))
    assert world.settle(5) and bob.asleep


def test_a_net_whose_knots_sway_out_of_step_sleeps():
    world = World(sleep=True)
    places = np.array([(0.5 * column, 0, -0.5 * row) for row in range(12) for column in range(12)])
    knots = world.add_bodies(Sphere(0.15), position=places, linear_damping=0.1)
    for i, place in enumerate(places):
        world.add_joint(Ball(np.add(place, (0, 0, 0.25))), knots[i], knots[i - 12] if i >= 12 else None)
        if i % 12:
            world.add_joint(Ball(np.add(place, (-0.25, 0, 0))), knots[i], knots[i - 1])
    knots[-1].velocity = (0, 0.1, 0)
    assert world.settle(20) and knots.asleep.all()


@pytest.mark.parametrize("brake", [{"rolling_friction": 0.02}, {"linear_damping": 2}, {"angular_damping": 5}])
def test_a_ball_that_comes_to_rest_sleeps(brake):
    world, ball = ball_on_slope(0, 0.3, **brake)
    assert world.settle(8) and ball.asleep


def test_a_swing_rewinds_and_runs_in_a_batch():
    world, _ = pendulum(3, 0.2, linear_damping=0.5)
    world.step(100)
    snapshot, batch = world.snapshot(), Batch(world, 2)
    assert world.settle()
    steps, checksum = round(world.time * 60) - 100, world.checksum()
    world.restore(snapshot)
    for each in world, batch:
        each.step(steps)
    assert world.checksum() == batch.world(1).checksum() == checksum
