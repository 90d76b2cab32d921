"""Seeded random scenes and mechanisms that nothing drives gain no energy."""

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.spatial.transform import Rotation
from solids import random_shape
from throwing import CONVEX, energies

from jostle import Ball, Box, Capsule, Cylinder, Fixed, Hinge, Plane, Slider, Sphere, World

SETTINGS = [
    {},
    {"warm_start": False},
    {"substeps": 1},
    {"substeps": 3},
    {"substeps": 64},
    {"dt": 1 / 20},
    {"dt": 1 / 1000},
]


def most_energy(world, bodies, seconds=3):
    """As a share of that at the start."""
    totals = [energies(bodies) @ bodies.mass]
    for _ in range(10 * seconds):
        world.step(round(0.1 / world.dt))
        totals.append(energies(bodies) @ bodies.mass)
    return max(totals) / totals[0]


def random_bodies(world, rng, size, places, ratio, **components):
    world.add_body(Plane())
    return world.add_bodies(
        [random_shape(rng.choice(CONVEX), rng, size) for _ in places],
        position=places,
        rotation=Rotation.random(len(places), rng=rng),
        density=10 * ratio ** rng.random(len(places)),
        **components,
    )


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_heaps_of_any_size_and_density_gain_no_energy(restitution, settings):
    for seed in range(6):
        world, rng = World(**settings), np.random.default_rng(seed)
        bound = (
            1.02 if world.substeps == 1 else 1.01
        )  # A body that rises in substeps of h has g v h / 2 too much.
        size = 10 ** rng.uniform(-1.3, 0.5)
        places = size * np.column_stack([rng.normal(0, 0.15, (10, 2)), 1 + 1.8 * np.arange(10)])
        assert (
            most_energy(world, random_bodies(world, rng, size, places, 1e4, restitution=restitution)) < bound
        )


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("ratio", [1, 30])
def test_mechanisms_gain_no_energy(ratio, settings):
    for seed in range(6):
        world, rng = World(**settings), np.random.default_rng(seed)
        size = 10 ** rng.uniform(-1, 0.3)
        places, parents = [np.array((0, 0, 8 * size))], [None]
        for i in range(1, 10):
            parents.append(int(rng.integers(max(i - 3, 0), i)))
            places.append(places[parents[-1]] + Rotation.random(rng=rng).apply((0.8 * size, 0, 0)))
        bodies = random_bodies(world, rng, size, places, ratio, group=-1)
        for body, parent in zip(bodies, parents, strict=True):
            other = np.add(body.position, (0, 0, size)) if parent is None else places[parent]
            at, axis = (body.position + other) / 2, rng.normal(size=3)
            kinds = (
                Ball(at),
                Hinge(at, axis),
                Hinge(at, axis, (-0.5, 0.5)),
                Fixed(),
                Slider(axis, (-size / 3, size / 3)),
            )
            world.add_joint(kinds[rng.integers(5)], body, None if parent is None else bodies[parent])
        assert most_energy(world, bodies) < 1.01


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize(
    "shape", [Box(0.4, 0.4, 0.4), Box(0.6, 0.3, 0.1), Capsule(0.15, 0.4), Cylinder(0.2, 0.3)], ids=repr
)
def test_an_elastic_gas_keeps_its_energy(shape, warm_start):
    world = World(gravity=(0, 0, 0), warm_start=warm_start)
    for axis in np.eye(3):
        world.add_bodies(Box(*(6 - 5 * axis)), position=[2.5 * axis, -2.5 * axis], motion="static")
    places, speeds = (
        np.indices((3, 3, 3)).reshape(3, -1).T - 1,
        np.random.default_rng(1).normal(0, 3, (27, 3)),
    )
    gas = world.add_bodies(shape, position=places, velocity=speeds, mass=1, friction=0, restitution=1)
    start = gas.kinetic_energy.sum()
    for _ in range(20):
        world.step(60)
        assert 0.9 < gas.kinetic_energy.sum() / start < 1.005


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("push_speed", [0.3, 1, 4])
@pytest.mark.parametrize("shape", [Sphere(0.5), Box(1, 1, 1), Cylinder(0.4, 1)], ids=repr)
def test_a_deep_overlap_ends_no_faster_than_the_push_speed(shape, push_speed, warm_start):
    world = World(gravity=(0, 0, 0), max_push_speed=push_speed, warm_start=warm_start)
    pair = world.add_bodies(shape, position=[(0, 0, 0), (0.1, 0.05, 0.02)], mass=[1, 7])
    for _ in range(240):
        world.step()
        assert norm(pair.velocity[0] - pair.velocity[1]) <= push_speed
    assert world.contacts.depths.max(initial=0) < 1e-3


@pytest.mark.parametrize(
    ("shape", "count", "spread"), [(Sphere(0.5), 300, 0), (Box(1, 1, 1), 100, 0.1)], ids=repr
)
def test_a_crowd_parts_gently_about_its_center(shape, count, spread):
    world = World(gravity=(0, 0, 0))
    crowd = world.add_bodies(shape, position=np.random.default_rng(0).normal(0, spread, (count, 3)))
    center = crowd.position.mean(axis=0)
    for _ in range(90):
        world.step(10)
        assert norm(crowd.velocity, axis=1).max() < 5
    assert world.contacts.depths.max(initial=0) < 0.01
    assert crowd.position.mean(axis=0) == pytest.approx(center, abs=0.01)
