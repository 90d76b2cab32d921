"""Friction against closed-form mechanics."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Cylinder, Motor, Plane, Slider, Sphere, World

G = 9.81
TILE = Box(1, 1, 0.2)


def on_slope(shape, height, degrees, heading=0, settings=None, **components):
    """A body on a plane, and the way downhill."""
    tilt = Rotation.from_euler("yz", (degrees, heading), degrees=True)
    world = World(**settings or {})
    world.add_body(Plane(), rotation=tilt)
    rotation = tilt * components.pop("rotation", Rotation.identity())
    body = world.add_body(shape, position=tilt.apply((0, 0, height)), rotation=rotation, mass=1, **components)
    return world, body, tilt.apply((1, 0, 0))


@pytest.mark.parametrize("degrees", range(0, 91, 15))
@pytest.mark.parametrize("tile", [TILE, Box(2, 0.3, 0.2)], ids=["square", "oblong"])
def test_a_tile_slides_its_distance_along_its_heading(tile, degrees):
    heading = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0])
    world, body, _ = on_slope(tile, 0.1, 0, velocity=5 * heading)
    world.step(120)
    assert body.position @ heading == pytest.approx(2.548, rel=0.02)
    assert abs(np.cross(heading, body.position)[2]) < 0.005


@pytest.mark.parametrize("heading", [0, 37, 200])
def test_a_gentle_slope_holds_and_a_steep_one_does_not(heading):
    world, body, _ = on_slope(TILE, 0.1, 20, heading)
    start = body.position
    world.step(600)
    assert np.linalg.norm(body.position - start) < 0.001
    world, body, downhill = on_slope(TILE, 0.1, 30, heading)
    world.step(120)
    assert body.velocity @ downhill / 2 == pytest.approx(0.657, rel=0.02)


def test_a_stack_on_a_slope_holds():
    world, body, _ = on_slope(TILE, 0.1, 15)
    normal = body.position / 0.1
    world.add_bodies(TILE, position=np.outer([0.3, 0.5, 0.7], normal), rotation=body.rotation, mass=[2, 1, 3])
    world.step(60)
    start = world.bodies.position
    world.step(600)
    assert np.abs(world.bodies.position - start).max() < 0.001


@pytest.mark.parametrize(("force", "acceleration"), [(4.5, 0), (6, 6 - 0.5 * G)])
def test_a_push_moves_a_box_only_past_the_limit(force, acceleration):
    world, body, _ = on_slope(TILE, 0.1, 0)
    body.apply_force((0, force, 0), steps=180)
    world.step(180)
    assert body.position[1] == pytest.approx(acceleration * 4.5, rel=0.01, abs=0.001)


ACROSS = Rotation.from_euler("x", 90, degrees=True)


@pytest.mark.parametrize(("shape", "share"), [(Sphere(0.3), 5 / 7), (Cylinder(0.3, 1), 2 / 3)])
@pytest.mark.parametrize("rolling", [0, 0.1])
def test_round_bodies_roll_down(shape, share, rolling):
    world, body, downhill = on_slope(shape, 0.3, 20, rotation=ACROSS, rolling_friction=rolling)
    world.step(120)
    angle = np.radians(20)
    expected = share * G * (np.sin(angle) - rolling * np.cos(angle))
    assert body.velocity @ downhill / 2 == pytest.approx(expected, rel=0.02)


def test_rolling_friction_stops_a_ball_and_holds_it_on_a_slope():
    rolling = {"velocity": (2, 0, 0), "angular_velocity": (0, 4, 0), "rolling_friction": 0.05}
    world, ball, _ = on_slope(Sphere(0.5), 0.5, 0, **rolling)
    world.step(480)
    assert ball.position[0] == pytest.approx(2**2 / (2 * 5 / 7 * 0.05 * G), rel=0.02)
    assert np.abs(ball.angular_velocity).max() < 1e-3
    world, ball, _ = on_slope(Sphere(0.5), 0.5, 2, rolling_friction=0.1)
    start = ball.position
    world.step(600)
    assert np.linalg.norm(ball.position - start) < 0.005


def test_a_sliding_ball_ends_up_rolling_at_five_sevenths():
    world, ball, _ = on_slope(Sphere(0.2), 0.2, 0, velocity=(7, 0, 0))
    world.step(60)
    assert ball.velocity[0] == pytest.approx(5, rel=0.005)


def test_a_spinning_tile_stops_where_it_is():
    world, body, _ = on_slope(TILE, 0.1, 0, angular_velocity=(0, 0, 10))
    world.step(90)
    assert np.abs(body.angular_velocity).max() < 1e-3
    assert np.abs(body.position[:2]).max() < 0.001


@pytest.mark.parametrize("rod", [Cylinder(0.01, 0.2), Capsule(0.01, 0.2), Box(0.02, 0.02, 0.2)], ids=repr)
@pytest.mark.parametrize("warm_start", [False, True])
def test_a_grasp_holds(rod, warm_start):
    world = World(warm_start=warm_start)
    held = world.add_body(rod, mass=0.045, friction=0.7)
    for side in -1, 1:
        pad = world.add_body(Box(0.01, 0.04, 0.04), position=(0.015 * side, 0, 0), mass=0.1, friction=0.7)
        world.add_joint(Slider((-side, 0, 0), motor=Motor(velocity=0.1, max_force=12)), pad)
    world.step(30)
    start = held.position - pad.position  # nothing keeps the two pads from drifting together
    world.step(600)
    assert abs(start[2]) < 0.002
    assert np.linalg.norm(held.position - pad.position - start) < 1e-4


@pytest.mark.parametrize("warm_start", [False, True])
def test_a_ladder_stands_still(warm_start):
    world, lean = World(warm_start=warm_start), Rotation.from_euler("y", -20, degrees=True)
    world.add_body(Plane())
    world.add_body(Box(1, 4, 8), position=(-0.5, 0, 4), motion="static")
    corner = np.abs(lean.as_matrix()) @ (0.05, 0.5, 1.5)
    ladder = world.add_body(Box(0.1, 1, 3), position=corner * (1, 0, 1), rotation=lean)
    world.step(60)
    start = ladder.position
    world.step(600)
    assert np.linalg.norm(ladder.position - start) < 1e-4
