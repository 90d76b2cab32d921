"""What swings, bounces or rocks with nothing to drive it is never wound up, and keeps most of its energy."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from throwing import energies

from jostle import Ball, Box, Capsule, Compound, Cylinder, Distance, Hinge, Part, Plane, Sphere, World

pytestmark = pytest.mark.parametrize("warm_start", [False, True])
LYING = (1, 0, 0, 1)


def energy_trail(world, bodies, steps):
    """In J, from that at the start."""
    start = energies(bodies) @ bodies.mass
    return np.array([world.step(2) or energies(bodies) @ bodies.mass - start for _ in range(steps // 2)])


def hang_planks(world, count, sag, mass, joint):
    along = np.linspace(0, 1, count + 1)
    pins = np.column_stack([along * count / 2, 0 * along, 3 - 4 * sag * along * (1 - along)])
    run, _, rise = np.diff(pins, axis=0).T
    tilts = Rotation.from_rotvec(np.outer(-np.arctan2(rise, run), (0, 1, 0)))
    middles = (pins[1:] + pins[:-1]) / 2
    planks = world.add_bodies(Box(0.48, 2, 0.05), position=middles, rotation=tilts, mass=mass)
    world.add_joints(joint(pins[:-1]), planks, [None, *planks[:-1]])
    world.add_joint(joint(pins[-1]), planks[-1])


@pytest.mark.parametrize("sag", [0, 0.5])
@pytest.mark.parametrize(("load", "drop"), [(20, 0), (20, 0.5), (300, 0.3), (2000, 0), (2000, 0.5)])
def test_a_rope_bridge_does_not_toss_its_load(load, drop, sag, warm_start):
    world = World(warm_start=warm_start)
    hang_planks(world, 20, sag, 5, lambda pins: Hinge(pins, (0, 1, 0)))
    crate = world.add_body(Box(1, 1, 1), position=(5, 0, 3.55 - sag + drop), mass=load)
    assert energy_trail(world, world.bodies, 600).max() < 0
    assert crate.position[2] > 2


@pytest.mark.parametrize("count", [5, 10, 40])
def test_a_taut_chain_gains_no_energy(count, warm_start):
    world = World(warm_start=warm_start)
    hang_planks(world, count, 0.01 * count, 1, Ball)
    assert energy_trail(world, world.bodies, 900).max() < 0


def test_a_settled_bridge_does_not_jump_when_a_heavy_load_touches_it(warm_start):
    world = World(warm_start=warm_start)
    hang_planks(world, 20, 0.2, 5, lambda pins: Hinge(pins, (0, 1, 0)))
    world.step(600)
    height = world.bodies[9].position[2] + 0.53
    crate = world.add_body(Box(1, 1, 1), position=(5, 0, height), mass=1000)
    assert max(world.step() or crate.position[2] for _ in range(60)) < height + 0.02


@pytest.mark.parametrize("kind", ["hinge", "distance"])
@pytest.mark.parametrize(("length", "angle"), [(1, 0.2), (1, 1), (0.25, 0.5), (0.25, 1.5)])
def test_a_pendulum_swings_for_a_minute(length, angle, kind, warm_start):
    world, place = World(warm_start=warm_start), length * np.array((np.sin(angle), 0, -np.cos(angle)))
    bob = world.add_bodies(Sphere(0.03), position=[place], mass=1)
    world.add_joint(Hinge((0, 0, 0), (0, 1, 0)) if kind == "hinge" else Distance(place, (0, 0, 0)), bob[0])
    world.step(3600)
    assert energies(bob)[0] / 9.81 + length == pytest.approx(length * (1 - np.cos(angle)), rel=0.05)


def low_center(shape, radius, **components):
    def build(world):
        world.add_body(Plane())
        return world.add_body(shape, position=(0, 0, radius), rotation=LYING, **components)

    return build


def on_support(shape, support, radius, height):
    def build(world):
        world.add_body(support, position=(0, 0, -radius), rotation=LYING, motion="static", friction=1)
        return world.add_body(shape, position=(0, 0, height), friction=1)

    return build


HANGER = Compound([Part(Box(0.2, 0.05, 0.02), (0, 0, 0.01)), Part(Box(0.2, 0.1, 0.05), (0, 0, -0.4))])
WEIGHTED_WHEEL = Compound([Part(Cylinder(0.5, 0.1)), Part(Box(0.2, 0.2, 1), (0, -0.3, 0))])
ROCKERS = {
    "roly-poly": low_center(Sphere(0.15), 0.15, center_of_mass=(0, -0.05, 0)),
    "drum": low_center(Cylinder(0.5, 0.4), 0.5, center_of_mass=(0, -0.2, 0)),
    "capsule": low_center(Capsule(0.5, 0.4), 0.5, center_of_mass=(0, -0.2, 0)),
    "weighted wheel": low_center(WEIGHTED_WHEEL, 0.5),
    "hanger": on_support(HANGER, Capsule(0.01, 1), 0.01, 0),
    "plank on a log": on_support(Box(1, 0.4, 0.04), Cylinder(0.3, 1), 0.3, 0.02),
}


@pytest.mark.parametrize("spin", [0.03, 0.5])
@pytest.mark.parametrize("name", ROCKERS)
def test_a_rocking_body_slowly_dies_down(name, spin, warm_start):
    world = World(warm_start=warm_start)
    body = ROCKERS[name](world)
    world.step(30)
    body.angular_velocity = (0, spin, 0)
    world.step(60)
    first, _, last = abs(np.reshape([world.step() or body.angular_velocity[1] for _ in range(1080)], (3, -1)))
    assert 0.3 * first.max() < last.max() < first.max()


@pytest.mark.parametrize("edit", ["remove", "move", "lighten"])
def test_a_stack_stays_down_when_its_load_is_taken_off(edit, warm_start):
    world = World(warm_start=warm_start)
    world.add_body(Plane())
    places = [(0, 0, 0.05 + 0.1 * i) for i in range(5)]
    slabs = world.add_bodies(Box(0.4, 0.4, 0.1), position=places, mass=[1, 1, 1, 1, 10_000])
    light, heavy = slabs[:4], slabs[4]
    world.step(180)
    if edit == "remove":
        world.remove(heavy)
    elif edit == "move":
        heavy.position = (3, 0, 0.05)
    else:
        heavy.mass = 1
    assert max(world.step() or light.position[3, 2] for _ in range(60)) < 0.351
