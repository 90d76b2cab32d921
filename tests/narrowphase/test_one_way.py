"""The `one_way` component, in contacts and in continuous collision."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Batch, Box, Compound, Cylinder, Mesh, Part, Plane, Sphere, World

UP = (0, 0, 1)
SHEET = Mesh([(-2, -2, 0.1), (2, -2, 0.1), (2, 2, 0.1), (-2, 2, 0.1)], [(0, 1, 2), (0, 2, 3)])
PLATFORMS = {"box": Box(4, 4, 0.2), "sheet": SHEET}
MOVERS = {
    "ball": Sphere(0.25),
    "cube": Box(0.5, 0.5, 0.5),
    "can": Cylinder(0.3, 0.5),
    "stack": Compound([Part(Box(0.6, 0.6, 0.25), position=(0, 0, z)) for z in (-0.125, 0.125)]),
}


def level(platform="box", **settings):
    """A floor, and a platform whose top is at 2.1 m."""
    world = World(**settings)
    world.add_body(Plane())
    return world, world.add_body(PLATFORMS[platform], position=(0, 0, 2), motion="static", one_way=UP)


@pytest.mark.parametrize("warm_start", [True, False])
@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("mover", MOVERS)
@pytest.mark.parametrize(("apex", "rest"), [(1.9, 0.25), (2.25, 0.25), (2.5, 2.35), (12, 2.35)])
def test_a_body_rises_freely_and_lands_only_if_it_has_cleared_the_top(
    apex, rest, mover, platform, warm_start
):
    world, _ = level(platform, warm_start=warm_start)
    speed = np.sqrt(2 * 9.81 * (apex - 0.25))
    body = world.add_body(MOVERS[mover], position=(0.3, 0, 0.25), velocity=(0, 0, speed))
    free = world.add_body(MOVERS[mover], position=(9, 0, 0.25), velocity=(0, 0, speed))
    world.step(round(60 * speed / 9.81))
    assert body.position[2] == pytest.approx(free.position[2], abs=1e-4)
    world.step(200)
    assert body.position[2] == pytest.approx(rest, abs=0.005)


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("speed", [50, 1000])
def test_a_bullet_passes_from_below_and_stops_from_above(platform, speed):
    world, _ = level(platform, gravity=(0, 0, 0))
    places, velocities = [(-1, 0, 1), (1, 0, 3)], [(0, 0, speed), (0, 0, -speed)]
    rising, falling = world.add_bodies(Sphere(0.02), position=places, velocity=velocities)
    world.step(6)
    assert rising.position[2] == pytest.approx(1 + speed / 10, rel=1e-5)
    assert falling.position[2] == pytest.approx(2.12, abs=0.005)


@pytest.mark.parametrize("direction", [1, -1])
def test_continuous_collision_heeds_it_after_a_blow_within_the_step(direction):
    world = World(gravity=(0, 0, 0))
    world.add_body(Box(0.02, 4, 4), position=(0.5, 0, 0), motion="static", one_way=(direction, 0, 0))
    pea = world.add_body(Sphere(0.05), mass=0.01, restitution=1)
    world.add_body(Box(0.1, 0.1, 0.1), position=(-0.1, 0, 0), mass=100, motion="kinematic").move_to(
        (0.3, 0, 0)
    )
    world.step(4)
    assert (pea.position[0] > 0.5) == (direction > 0)


def test_a_turned_gate_lets_a_box_slide_out_but_not_back_and_reports_only_the_stop():
    world = World()
    world.add_bodies(Box(1, 4, 1), position=[(x, 0, -0.5) for x in range(-3, 9)], motion="static", friction=0)
    turn = Rotation.from_euler("y", 90, degrees=True)
    gate = world.add_body(Box(4, 4, 0.5), position=(2, 0, 1), rotation=turn, motion="static", one_way=UP)
    crate = world.add_body(Box(0.5, 0.5, 0.5), position=(0.01, 0, 0.25), velocity=(2, 0, 0))
    world.step(120)
    assert np.allclose(crate.position, (4.01, 0, 0.25), atol=0.005) and gate.id not in world.events.began
    crate.velocity = (-2, 0, 0)
    world.step(47)
    assert crate.position[0] == pytest.approx(2.5, abs=0.005) and gate.id in world.events.began


def test_it_holds_under_a_heavy_blow_and_lets_go_when_it_is_reversed():
    world, platform = level(sleep=True)
    tile = world.add_body(Box(0.5, 0.5, 0.1), position=(0, 0, 2.15), mass=1)
    world.add_body(Box(0.4, 0.4, 0.4), position=(0, 0, 6), mass=1000)
    world.step(240)
    assert tile.position[2] == pytest.approx(2.15, abs=0.02)
    platform.one_way = (0, 0, -1)
    world.step(120)
    assert tile.position[2] < 0.1


def test_it_rewinds_and_runs_in_a_batch_to_the_bit():
    world, _ = level()
    rng = np.random.default_rng(1)
    places = [(x, y, 0.3) for x in range(-2, 3) for y in range(-2, 3)]
    bodies = world.add_bodies(
        MOVERS["cube"], position=places, velocity=rng.uniform((-1, -1, 5), (1, 1, 9), (25, 3))
    )
    world.step(30)
    start, batch = world.snapshot(), Batch(world, 2)
    world.step(90)
    end = world.checksum()
    assert 0 < np.count_nonzero(bodies.position[:, 2] > 2.2) < 25
    world.restore(start)
    world.step(90)
    batch.step(90)
    assert world.checksum() == end and np.array_equal(batch[bodies].position[1], bodies.position)
