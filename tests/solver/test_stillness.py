"""Structures that only friction holds stand still, with and without `warm_start`."""

import itertools

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.spatial.transform import Rotation

from jostle import Box, Cylinder, Hinge, Hull, Motor, Plane, World

BOTH_MODES = pytest.mark.parametrize("warm_start", [False, True])


def drifts(world, bodies, settling=3, seconds=10):
    world.step(60 * settling)
    start = bodies.position
    world.step(60 * seconds)
    return norm(bodies.position - start, axis=-1)


@BOTH_MODES
@pytest.mark.parametrize(
    ("stones", "radius", "substeps"), [(9, 1, 8), (15, 3, 8), (21, 0.3, 12), (13, 5, 32)]
)
def test_an_arch_stands(stones, radius, substeps, warm_start):
    world, angles = World(warm_start=warm_start, substeps=substeps), np.linspace(0, np.pi, stones + 1)
    world.add_body(Plane())
    joints = [[(r * np.cos(a), y, r * np.sin(a)) for r in (1, 1.3) for y in (-0.2, 0.2)] for a in angles]
    shapes = [Hull(radius * np.array(one + other)) for one, other in itertools.pairwise(joints)]
    arch = world.add_bodies(shapes)
    assert drifts(world, arch).max() < 1e-3 * radius
    assert abs(arch.position[:, 2]).max() < 0.03 * radius


@BOTH_MODES
@pytest.mark.parametrize(("lean", "length"), [(15, 0.09), (25, 0.09), (20, 2)])
def test_two_cards_lean_on_each_other(lean, length, warm_start):
    world, half = World(warm_start=warm_start), np.array((0.005, 0.3, 0.5)) * length
    world.add_body(Plane(), friction=0.8)
    turns = Rotation.from_euler("y", [[lean], [-lean]], degrees=True)
    x, _, z = abs(turns[0].as_matrix()) @ half
    cards = world.add_bodies(Box(*2 * half), position=[(-x, 0, z), (x, 0, z)], rotation=turns, friction=0.8)
    assert drifts(world, cards).max() < 1e-3 * length
    assert cards.position[:, 2] == pytest.approx([z, z], rel=0.01)


@pytest.mark.parametrize(("warm_start", "creep"), [(False, 1e-2), (True, 1e-4)])
@pytest.mark.parametrize("seed", range(3))
def test_a_deep_heap_does_not_creep(seed, warm_start, creep):
    world, rng = World(warm_start=warm_start), np.random.default_rng(seed)
    world.add_body(Plane())
    for axis in np.eye(3)[:2]:
        world.add_bodies(Box(*(30 - 29 * axis)), position=[2.7 * axis, -2.7 * axis], motion="static")
    places = (np.indices((4, 4, 14)).reshape(3, -1).T - (1.5, 1.5, -0.6)) * 1.1
    shapes = [Box(*rng.uniform(0.3, 0.7, 3)) for _ in places]
    heap = world.add_bodies(shapes, position=places, rotation=Rotation.random(len(places), rng=rng))
    assert np.median(drifts(world, heap, settling=10)) < creep


@pytest.mark.parametrize(
    ("links", "length", "warm_start"),
    [(2, 0.5, False), (3, 0.3, False), (3, 0.3, True), (5, 0.1, True), (8, 0.2, True)],
)
def test_joint_friction_holds_an_arm(links, length, warm_start):
    world, pins = World(warm_start=warm_start), np.outer(range(links), (length, 0, 0))
    arm = world.add_bodies(Box(length, 0.05, 0.05), position=np.add(pins, (length / 2, 0, 0)), mass=1)
    moments = 9.81 * length / 2 * np.arange(links, 0, -1) ** 2
    world.add_joints(Hinge(pins, (0, 1, 0)), arm, [None, *arm[:-1]], friction=2.5 * moments)
    assert drifts(world, arm).max() < 5e-4
    assert -arm[-1].position[2] < 0.01 * links * length


@BOTH_MODES
@pytest.mark.parametrize(("degrees", "mass"), [(5, 200), (15, 1500)])
def test_a_braked_cart_stays_on_a_slope(degrees, mass, warm_start):
    world = World(
        gravity=Rotation.from_euler("y", degrees, degrees=True).apply((0, 0, -9.81)), warm_start=warm_start
    )
    world.add_body(Plane(), friction=1)
    cart = world.add_body(Box(3, 1, 0.3), position=(0, 0, 0.5), mass=mass, group=-1)
    hubs = np.array([(x, y, 0.3) for x in (-1, 1) for y in (-0.7, 0.7)])
    wheels = world.add_bodies(
        Cylinder(0.3, 0.2), position=hubs, rotation=(1, 0, 0, 1), mass=15, friction=1, group=-1
    )
    world.add_joints(Hinge(hubs, (0, 1, 0), motor=Motor(max_force=2 * mass)), wheels, cart)
    assert drifts(world, cart) < 1e-3


def test_static_friction_holds_a_stack_that_is_pulled_by_its_lowest_tile():
    world = World()
    world.add_body(Plane(), friction=0.4, static_friction=0.6)
    places = [(0, 0, 0.05 + 0.1 * level) for level in range(5)]
    tiles = world.add_bodies(Box(1, 1, 0.1), position=places, mass=1, friction=0.4, static_friction=0.6)
    for share in np.linspace(0, 0.98, 120):
        tiles[0].apply_force((share * 0.6 * 5 * 9.81, 0, 0))
        world.step()
    assert abs(tiles.position[:, 0]).max() < 1e-3
