"""Separate bodies that lie flush act as one surface, and real obstacles still stop a body."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import Box, Capsule, Compound, Cylinder, HeightField, Hull, Part, Plane, Sphere
from jostle.shapes.surface import triangles

LYING = Rotation.from_euler("x", 90, degrees=True)
CUBE = Box(1, 1, 1)
SLIDERS = {
    "cube": CUBE,
    "sphere": Sphere(0.5),
    "capsule": Capsule(0.5, 1),
    "cylinder": Cylinder(0.5, 1),
    "sled": Compound([Part(Box(0.6, 0.1, 1), (x, y, 0)) for x in (-0.7, 0.7) for y in (-0.4, 0.4)]),
}
TILES = {  # the shape, the height of its origin, its width, and its motion
    "cubes": (CUBE, -0.5, 1, "static"),
    "kinematic": (CUBE, -0.5, 1, "kinematic"),
    "small": (Box(0.4, 0.4, 0.05), -0.025, 0.4, "static"),
    "hulls": (Hull(triangles(CUBE).vertices), -0.5, 1, "static"),
    "terrain": (HeightField(np.zeros((3, 3)), 0.5), 0, 1, "static"),
}


def tiled(tiles, length, lift=lambda x: 0 * x, friction=0):
    shape, z, width, motion = TILES[tiles]
    x, y = np.mgrid[-length:length:width, -length:length:width].reshape(2, -1)
    world = jostle.World()
    world.add_bodies(shape, position=np.column_stack([x, y, z + lift(x)]), motion=motion, friction=friction)
    return world


def sliders(world, name, velocity, z=0.5):
    rotation = LYING if name == "capsule" else Rotation.identity()
    return world.add_bodies(
        SLIDERS[name],
        position=[(0.13, 0.21, z)] * len(velocity),
        rotation=rotation,
        velocity=velocity,
        friction=0,
        group=-1,
    )


@pytest.mark.parametrize("tiles", TILES)
@pytest.mark.parametrize("slider", SLIDERS)
@pytest.mark.parametrize(("speed", "steps"), [(0.5, 120), (5, 100), (40, 12)])
def test_seams_give_no_ghost_contacts(slider, tiles, speed, steps):
    world, headings = tiled(tiles, 11), np.radians([0, 11, 45, 90, 160, 233])
    velocity = speed * np.column_stack([np.cos(headings), np.sin(headings), 0 * headings])
    bodies = sliders(world, slider, velocity)
    for _ in range(steps):
        world.step()
        assert abs(bodies.position[:, 2] - 0.5).max() < 0.002
    assert abs(bodies.velocity - velocity)[:, :2].max() < 0.002 * speed
    assert abs(bodies.angular_velocity).max() < 0.05


@pytest.mark.parametrize("slider", SLIDERS)
def test_a_landing_beside_a_seam_keeps_its_speed(slider):
    world = tiled("cubes", 11)
    velocity = [(speed, 1, 0) for speed in np.linspace(2, 12, 21)]
    bodies = sliders(world, slider, velocity, z=0.7)
    world.step(40)
    assert bodies.velocity[:, :2] == pytest.approx(np.array(velocity)[:, :2], abs=0.02)


def test_a_tile_that_is_flush_with_a_plane_gives_no_ghost_contacts():
    world = tiled("cubes", 1)
    world.add_body(Plane(), friction=0)
    body = world.add_body(CUBE, position=(-4, 0, 0.5), velocity=(5, 0, 0), friction=0)
    world.step(90)
    assert body.velocity == pytest.approx([5, 0, 0], abs=1e-3)


@pytest.mark.parametrize("height", [0.003, 2])
@pytest.mark.parametrize("slider", ["cube", "cylinder"])
def test_a_real_step_and_a_wall_stop_a_slider(slider, height):
    world = tiled("cubes", 6, lambda x: min(height, 1) * (x >= 3))
    bodies = sliders(world, slider, [(1, 0, 0)])
    world.step(240)
    assert bodies.position[0, 0] < 2.01


def test_a_ball_settles_in_a_groove():
    world = jostle.World()
    world.add_bodies(CUBE, position=[(-0.6, 0, -0.5), (0.6, 0, -0.5)], motion="static")
    ball = world.add_body(Sphere(0.5), position=(-0.15, 0, 0.5), velocity=(0.1, 0, 0), linear_damping=0.5)
    world.step(600)
    assert ball.position == pytest.approx([0, 0, (0.5**2 - 0.1**2) ** 0.5], abs=0.001)


def test_a_seam_leaves_each_tile_its_own_friction():
    world = tiled("cubes", 8)
    world.bodies[world.bodies.position[:, 0] >= 2].friction = 0.5
    puck = world.add_body(Box(0.2, 0.2, 0.05), position=(0, 0, 0.025), velocity=(4, 0, 0))
    world.step(120)
    assert puck.position[0] == pytest.approx(1.5 + 16 / 9.81, abs=0.15)
