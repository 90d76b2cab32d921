"""Contacts of bodies with locked axes, whose idle points and rows the solver leaves out."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Cylinder, Plane, Sphere, World

G = 9.81
SIDE_VIEW = "y rx rz"
BOTH_MODES = pytest.mark.parametrize("warm_start", [True, False], ids=["warm", "stateless"])


def about_y(degrees):
    return Rotation.from_euler("y", degrees, degrees=True)


@BOTH_MODES
@pytest.mark.parametrize("lock", [SIDE_VIEW, "x ry rz", "rx ry rz", "rx rz"])
def test_a_tower_stands_and_its_contacts_carry_its_weight(lock, warm_start):
    world = World(warm_start=warm_start, sleep=False)
    world.add_body(Plane())
    places = [(0.05 * (i % 2), 0.05 * (i % 3), i + 0.5) for i in range(10)]
    tower = world.add_bodies(Box(1, 1, 1), position=places, mass=2, lock=lock)
    world.step(300)
    np.testing.assert_allclose(tower.position, places, atol=0.01)
    np.testing.assert_allclose(world.contacts.force[:, 2], 2 * G * np.arange(10, 0, -1), rtol=0.02)


@BOTH_MODES
@pytest.mark.parametrize("depth", [0.1, 5])
@pytest.mark.parametrize("overhang", [-0.05, 0.05])
def test_a_plank_tips_only_if_its_center_is_past_the_edge(overhang, depth, warm_start):
    world = World(warm_start=warm_start)
    world.add_body(Box(4, 9, 4), position=(-2, 0, -2), motion="static")
    plank = world.add_body(Box(2, depth, 0.1), position=(overhang, 0, 0.05), lock=SIDE_VIEW)
    world.step(180)
    assert (plank.position[2] < 0) == (overhang > 0)


@BOTH_MODES
@pytest.mark.parametrize("lock", [SIDE_VIEW, "rx ry rz"])
@pytest.mark.parametrize("degrees", [20, 35])
def test_a_tile_on_a_slope_follows_coulombs_law(degrees, lock, warm_start):
    world, tilt = World(warm_start=warm_start), about_y(degrees)
    world.add_body(Plane(), rotation=tilt, friction=0.5)
    tile = world.add_body(
        Box(1, 3, 0.2), position=tilt.apply((0, 0, 0.1)), rotation=tilt, friction=0.5, lock=lock
    )
    world.step(60)
    expected = max(G * (np.sin(np.radians(degrees)) - 0.5 * np.cos(np.radians(degrees))), 0)
    assert np.linalg.norm(tile.velocity) == pytest.approx(expected, rel=0.02, abs=1e-3)


@BOTH_MODES
@pytest.mark.parametrize("shape", [Cylinder(0.5, 2), Capsule(0.5, 2)], ids=["cylinder", "capsule"])
def test_a_wheel_rolls_as_it_does_without_the_lock(shape, warm_start):
    world, tilt = World(warm_start=warm_start), about_y(15)
    world.add_body(Plane(), rotation=tilt)
    places, lying = tilt.apply([(0, 0, 0.5), (0, 9, 0.5)]), Rotation.from_euler("x", 90, degrees=True)
    wheels = world.add_bodies(shape, position=places, rotation=lying, lock=["", SIDE_VIEW])
    world.step(60)
    assert wheels.velocity[0, 0] > 1
    np.testing.assert_allclose(wheels.velocity[1], wheels.velocity[0], atol=0.01)


@BOTH_MODES
def test_seen_from_above_the_floor_still_stops_a_spin(warm_start):
    world = World(warm_start=warm_start)
    world.add_body(Plane())
    tiles = world.add_bodies(
        Box(1, 1, 0.2), position=[(0, 0, 0.1), (5, 0, 0.1)], angular_velocity=(0, 0, 9), lock=["", "rx ry"]
    )
    world.step(10)
    assert 1 < tiles.angular_velocity[0, 2] < 8
    assert tiles.angular_velocity[1, 2] == pytest.approx(tiles.angular_velocity[0, 2], rel=0.02)


@BOTH_MODES
def test_a_locked_body_still_holds_up_a_free_one_at_all_its_corners(warm_start):
    world = World(warm_start=warm_start)
    world.add_body(Plane())
    places = [(0, 0, 0.5), (0, 0.4, 1.5)]
    boxes = world.add_bodies(Box(1, 1, 1), position=places, lock=[SIDE_VIEW, ""])
    world.step(120)
    np.testing.assert_allclose(boxes.position, places, atol=0.002)


def side_view_heap(lock, **settings):
    """Tiles, discs and rods that tumble onto a slope and a turning paddle, all in one plane."""
    world, rng, axis = World(**settings), np.random.default_rng(3), np.eye(3)["xy".index(lock[0])]
    along = np.cross(axis, (0, 0, 1))
    world.add_body(Plane(), rotation=Rotation.from_rotvec(0.1 * axis))
    world.add_body(Box(2, 2, 0.2), position=(0, 0, 1), motion="kinematic", angular_velocity=axis)
    places = [along * (i % 6 - 2.5) + (0, 0, 2.5 + i // 6) for i in range(36)]
    shapes = [Box(0.6, 0.6, 0.4), Sphere(0.3), Capsule(0.15, 0.4)] * 12
    turns = Rotation.from_rotvec(rng.uniform(0, 6, (36, 1)) * axis)
    materials = {"restitution": rng.choice([0, 0.5], 36), "rolling_friction": rng.choice([0, 0.02], 36)}
    return world, world.add_bodies(shapes, position=places, rotation=turns, lock=lock, **materials)


@BOTH_MODES
@pytest.mark.parametrize("lock", [SIDE_VIEW, "x ry rz", "y rx ry rz"])
def test_planar_contacts_get_the_same_bits_beside_contacts_that_are_not(lock, warm_start):
    (alone, first), (mixed, second) = (side_view_heap(lock, warm_start=warm_start) for _ in range(2))
    mixed.add_body(Box(40, 40, 1), position=(0, 0, 500), motion="static")
    mixed.add_bodies(Sphere(0.5), position=[(i % 3, i // 3 % 3, 501 + i // 9) for i in range(27)])
    for world in alone, mixed:
        world.step(240)
    assert len(alone.contacts) > 15 and abs(first.position[:, "xy".index(lock[0])]).max() == 0
    np.testing.assert_array_equal(first.position, second.position)
    np.testing.assert_array_equal(first.angular_velocity, second.angular_velocity)


@BOTH_MODES
@pytest.mark.parametrize("belt", [0, 3])
def test_a_belt_that_runs_across_the_plane_takes_its_share_of_friction(belt, warm_start):
    world = World(warm_start=warm_start)
    world.add_body(Plane(), friction=0.5, surface_velocity=(0, belt, 0))
    tile = world.add_body(
        Box(1, 1, 0.2), position=(0, 0, 0.1), velocity=(4, 0, 0), friction=0.5, lock=SIDE_VIEW
    )
    world.step(3)
    assert (4 - tile.velocity[0]) / world.time == pytest.approx(0.5 * G * 4 / np.hypot(4, belt), rel=0.03)
