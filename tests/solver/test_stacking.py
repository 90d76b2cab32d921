"""Bodies at rest stay at rest."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Box, Hull, Plane, Sphere, World
from jostle.constants import MAX_MANIFOLD_STIFFNESS


def stacked(positions, size=1.0, origin=(0, 0, 0), mass=1.0, **settings):
    world = World(**settings)
    world.add_body(Plane(), position=origin)
    return world, world.add_bodies(
        Box(size, size, size), position=np.multiply(positions, size) + origin, mass=mass
    )


def tower(count):
    return [(0, 0, level + 0.5) for level in range(count)]


def wall(base):
    return [(i + (row - base) / 2, 0, row + 0.5) for row in range(base) for i in range(base - row)]


def shift_after(seconds, world, bodies):
    start = bodies.position
    world.step(round(seconds / world.dt))
    return bodies.position - start


def test_a_stack_does_not_creep_and_is_the_same_far_away():
    near = shift_after(60, *stacked(tower(10)))
    assert -near[-1, 2] < 0.02
    assert np.abs(near[:, :2]).max() < 0.01
    far = shift_after(60, *stacked(tower(10), origin=(6e5, 6e5, 5e3)))
    assert np.abs(far - near).max() < 0.001


def test_a_slow_body_moves_far_away():
    world = World(gravity=(0, 0, 0))
    ball = world.add_body(Sphere(0.5), position=(6e5, 6e5, 5e3), velocity=(0.001, 0, 0))
    assert shift_after(10, world, ball)[0] == pytest.approx(0.01, abs=1e-4)


@pytest.mark.slow
def test_the_fifty_row_pyramid_stands_for_a_minute():
    shift = shift_after(60, *stacked(wall(50)))
    assert np.linalg.norm(shift, axis=1).max() < 0.05
    assert np.abs(shift[:, 1]).max() < 0.005  # out of its plane


@pytest.mark.parametrize("pitch", [1.0, 1.01, 1.05])
def test_a_tower_of_crossed_blocks_does_not_wind_up(pitch):
    world, blocks = World(), list(itertools.product(range(18), (-pitch, 0, pitch)))
    world.add_body(Plane())
    tower = world.add_bodies(
        [Box(3, 1, 0.6) if level % 2 else Box(1, 3, 0.6) for level, _ in blocks],
        position=[(side * (1 - level % 2), side * (level % 2), 0.3 + 0.6 * level) for level, side in blocks],
    )
    assert np.abs(shift_after(30, world, tower)[:, :2]).max() < 0.002


def test_a_solid_pyramid_stands_still():
    cells = itertools.product(range(6), repeat=3)
    world, cubes = stacked([(i + z / 2, j + z / 2, z + 0.5) for i, j, z in cells if max(i, j) + z < 6])
    assert np.abs(shift_after(30, world, cubes)).max() < 0.005
    assert np.abs(cubes.velocity).max() < 1e-4


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("size", [0.002, 0.01, 0.1, 100])
def test_stacks_stand_at_any_size(size, seed, warm_start):
    crooked = np.add(tower(5), np.random.default_rng(seed).uniform(-0.05, 0.05, (5, 3)) * (1, 1, 0))
    world, cubes = stacked(crooked, size, mass=1000 * size**3, warm_start=warm_start)
    assert np.abs(shift_after(10, world, cubes)[:, :2]).max() < 0.02 * size
    assert np.abs(cubes.velocity).max() < 1e-3


@pytest.mark.parametrize("ratio", [10, 100])
def test_a_heavy_cube_rests_on_a_light_one(ratio):
    assert np.abs(shift_after(5, *stacked(tower(2), mass=[1, ratio]))).max() < 0.02


def test_a_single_substep_stacks():
    world, cubes = stacked(tower(5), substeps=1, iterations=4)
    assert np.abs(shift_after(10, world, cubes)).max() < 0.02


@pytest.mark.parametrize(
    "tile",
    [Box(1, 1, 0.1), Hull(list(itertools.product((-0.5, 0.5), (-0.5, 0.5), (-5e-4, 5e-4))))],
    ids=["tile", "sheet"],
)
def test_a_dropped_tile_stops_rocking(tile):
    world = World()
    world.add_body(Plane())
    body = world.add_body(
        tile, position=(0, 0, 1), rotation=Rotation.from_euler("x", 10, degrees=True), mass=1
    )
    world.step(180)
    for _ in range(120):
        world.step()
        assert max(np.abs(body.velocity).max(), np.abs(body.angular_velocity).max()) < 1e-3
    # A tile's four points move 4 / 7 of its mass. Their couplings of 1 / 7 and −5 / 7 set their share.
    share = MAX_MANIFOLD_STIFFNESS / (1 + (2 * 1**2 + 5**2) / 7**2)
    sunk = tile.volume / 2 - body.position[2]
    assert 0 < sunk < min(1.01 * 7 / 4 * 9.81 / 240**2 / share, 0.2 * tile.volume)


@pytest.mark.parametrize("box", [Box(1, 1, 1), Box(1, 1, 3), Box(2, 0.5, 0.2)], ids=repr)
@pytest.mark.parametrize("height", [1.0, 3.5])
def test_a_box_that_lands_flat_stays_flat(box, height):
    world = World()
    world.add_body(Plane())
    body = world.add_body(box, position=(0, 0, height + box.z / 2))
    for _ in range(90):
        world.step()
        assert np.abs(body.angular_velocity).max() < 0.1
        assert body.velocity[2] < 0.1


def test_a_depth_is_the_same_on_a_huge_tilted_floor():
    depths = []
    for half, along in (2, 0), (500, 450):
        tilt = Rotation.from_euler("xy", (7, 11), degrees=True)
        world = World()
        world.add_body(
            Box(2 * half, 2 * half, 2), position=tilt.apply((0, 0, -1)), rotation=tilt, motion="static"
        )
        world.add_body(Box(1, 1, 1), position=tilt.apply((along, along, 0.5)), rotation=tilt)
        world.step(120)
        depths.append(np.sort(world.contacts.depths[0]))
    assert depths[1] == pytest.approx(depths[0], abs=2e-6)


def test_overlapping_bodies_part_gently():
    world = World(gravity=(0, 0, 0))
    corners = np.array(list(itertools.product((-0.25, 0.25), repeat=3)))
    cubes = world.add_bodies(
        Box(1, 1, 1), position=corners + np.random.default_rng(0).uniform(-0.02, 0.02, (8, 3))
    )
    for _ in range(180):
        world.step()
        assert np.linalg.norm(cubes.velocity, axis=1).max() < 5
    assert len(world.contacts.a) == 0 or world.contacts.depths.max() < 0.001
