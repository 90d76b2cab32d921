"""Cases with joints that other engines are known to get wrong."""

import math

import numpy as np
import pytest

import jostle
from jostle import Ball, Fixed, Hinge, Motor

ORIGIN, Y, Z = (0, 0, 0), (0, 1, 0), (0, 0, 1)
either_way = pytest.mark.parametrize("exact", [False, True])


@either_way
@pytest.mark.parametrize(
    ("limits", "speed", "stop"), [((-180, 180), 2, 180), ((0, 270), 2, 270), ((-700, 0), -4, -700)]
)
def test_wide_limits(limits, speed, stop, exact):
    world = jostle.World(gravity=ORIGIN)
    kind = Hinge(ORIGIN, Z, np.radians(limits), Motor(velocity=speed, max_force=5))
    hinge, trail = world.add_joint(kind, world.add_body(jostle.Box(1, 1, 1), mass=1), exact=exact), [0]
    for _ in range(240):
        world.step()
        trail.append(hinge.position)
    assert math.degrees(trail[-1]) == pytest.approx(stop, abs=1)
    assert np.abs(np.diff(trail)).max() < 1.05 * abs(speed) / 60


@either_way
@pytest.mark.parametrize("rate", [30, 60, 240])
def test_torque_cap(rate, exact):
    world = jostle.World(dt=1 / rate)
    disc = world.add_body(jostle.Cylinder(0.5, 0.1), mass=2)
    hinge = world.add_joint(Hinge(ORIGIN, Z, motor=Motor(velocity=100, max_force=1)), disc, exact=exact)
    world.step(rate)
    assert hinge.velocity == pytest.approx(4, rel=0.01)


@either_way
@pytest.mark.parametrize("rate", [60, 2400])
def test_pendulum(rate, exact):
    world = jostle.World(dt=1 / rate)
    bob = world.add_body(jostle.Sphere(0.05), position=(0, 0, -1), mass=1)
    world.add_joint(Hinge(ORIGIN, Y), bob, exact=exact).position = 0.1
    trail = np.empty(21 * 60)
    for i in range(len(trail)):
        world.step(rate // 60)
        trail[i] = -math.asin(bob.position[0])
    i = np.flatnonzero((trail[:-1] < 0) & (trail[1:] >= 0))
    assert np.diff(i + trail[i] / (trail[i] - trail[i + 1])).mean() / 60 == pytest.approx(2.008, rel=0.005)
    assert 0.095 < trail[-90:].max() < 0.101


@pytest.mark.parametrize("bob", [jostle.Sphere(0.02), jostle.Box(0.02, 0.02, 0.6), jostle.Sphere(0.5)])
@pytest.mark.parametrize("rate", [2, 10, 30])
def test_a_whirled_bob_keeps_its_circle_and_its_speed(bob, rate):
    """The smaller the bob, the sooner a turn changes what its ball joint has to move."""
    world = jostle.World(gravity=ORIGIN)
    body = world.add_body(bob, position=(1, 0, 0), velocity=(0, rate, 0), angular_velocity=(0, 0, rate))
    world.add_joint(Ball(ORIGIN), body)
    for _ in range(60):
        world.step()
        assert np.linalg.norm(body.position) == pytest.approx(1, abs=0.01)
    assert 0.95 * rate < np.linalg.norm(body.velocity) < 1.01 * rate


def chain(direction):
    world, along = jostle.World(), np.array(direction) * 0.25
    places = np.arange(21)[:, None] * along
    links = world.add_bodies(jostle.Sphere(0.1), position=places[:20] + along / 2, mass=0.1)
    load = world.add_body(jostle.Sphere(0.1), position=places[20], mass=10)
    return world, load, world.add_joints(Ball(places), [*links, load], [None, *links], exact=True)


def test_loaded_chain():
    world, load, joints = chain((0, 0, -1))
    world.step(120)
    assert load.position[2] == pytest.approx(-5, rel=0.001)
    assert joints[0].force[2] == pytest.approx(117.7, rel=0.02)


def test_a_swinging_loaded_chain_does_not_stretch():
    world, _, joints = chain((1, 0, 0))
    for _ in range(300):
        world.step()
        assert np.linalg.norm(joints.anchor_a - joints.anchor_b, axis=1).sum() < 0.01 * 5


def test_no_time():
    world, load, _ = chain((1, 0, 0))
    with pytest.raises(ValueError, match="dt must be positive"):
        world.dt = 0
    assert (world.dt, world.time, load.position.tolist()) == (1 / 60, 0, [5, 0, 0])


@either_way
def test_orphan(exact):
    world = jostle.World(gravity=ORIGIN)
    kept, gone = world.add_bodies(jostle.Box(1, 1, 1), position=[ORIGIN, (2, 0, 0)])
    weld = world.add_joint(Fixed(), kept, gone, exact=exact)
    world.step()
    world.remove(gone)
    world.add_body(jostle.Box(1, 1, 1), position=(0, 7, 0))
    world.step(30)
    assert (len(world.joints), weld.alive) == (0, False)
    assert world.bodies.position.tolist() == [[0, 0, 0], [0, 7, 0]]
    for read in lambda: weld.force, lambda: gone.position:
        with pytest.raises(jostle.RemovedError):
            read()
