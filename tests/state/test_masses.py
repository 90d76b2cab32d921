"""How the mass, density, inertia and center of mass of a body follow from each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import jostle

BOX = jostle.Box(1, 2, 3)
PER_KG = np.diag([13, 10, 5]) / 12


def inverses(world):
    """1 / m and L Lᵀ, as the solver has them."""
    table = world._store.state.bodies.view
    root = table["inertia_root"].astype(float).swapaxes(1, 2)
    return table["inverse_mass"], root @ root.swapaxes(1, 2)


def test_what_is_not_given_follows_the_shape():
    body = jostle.World().add_body(BOX)
    assert (body.mass, body.density) == (6000, 1000)
    assert_allclose(body.inertia, 6000 * PER_KG)
    body.scale = 2
    assert_allclose(body.inertia, 32 * 6000 * PER_KG)
    body.set(shape=jostle.Cone(1, 2), density=3)
    assert body.mass == pytest.approx(16 * np.pi)
    assert_allclose(body.center_of_mass, (0, 0, -1))


def test_a_given_mass_stays_until_a_density_is_given():
    body = jostle.World().add_body(BOX, mass=12)
    assert body.density == pytest.approx(2)
    body.scale = 2
    assert (body.mass, body.density) == (12, pytest.approx(0.25))
    assert_allclose(body.inertia, 4 * 12 * PER_KG)
    body.density = 1
    body.scale = 1
    assert body.mass == 6


def test_a_given_inertia_stays_but_scales_with_the_mass():
    body = jostle.World().add_body(BOX, mass=2, inertia=(1, 2, 3), center_of_mass=(1, 0, 0))
    body.set(shape=jostle.Sphere(4), scale=3)
    assert_allclose(body.inertia, np.diag([1, 2, 3]))
    assert body.center_of_mass.tolist() == [1, 0, 0]
    body.mass = 6
    assert_allclose(body.inertia, np.diag([3, 6, 9]))


def test_the_solver_gets_the_inverses():
    random, world = np.random.default_rng(0), jostle.World()
    axes = Rotation.random(50, random_state=1).as_matrix()
    inertia = axes * 10 ** random.uniform(-1, 1, (50, 1, 3)) @ axes.swapaxes(1, 2)
    mass = 10 ** random.uniform(-9, 9, 50)
    world.add_bodies(BOX, mass=mass, inertia=inertia * mass[:, None, None])
    inverse_mass, inverse_inertia = inverses(world)
    assert_allclose(inverse_mass * mass, 1, rtol=1e-6)
    assert_allclose(inverse_inertia @ world.bodies.inertia, np.tile(np.eye(3), (50, 1, 1)), atol=2e-5)


def test_infinite_mass_and_moments():
    world = jostle.World()
    world.add_body(BOX, mass=np.inf)
    wheel = world.add_body(BOX, mass=np.inf, inertia=(np.inf, 4, np.inf))
    wheel.inertia = wheel.inertia
    inverse_mass, inverse_inertia = inverses(world)
    assert inverse_mass.tolist() == [0, 0]
    assert inverse_inertia.tolist() == [np.zeros((3, 3)).tolist(), np.diag([0, 0.25, 0]).tolist()]
    world.bodies.mass = 12
    assert_allclose(world.bodies.inertia, [12 * PER_KG, np.diag([np.inf, 4, np.inf])])


def test_a_body_without_volume_is_a_cube_of_one_kilogram():
    world = jostle.World()
    bodies = world.add_bodies([None, jostle.Box(1, 1, 1)], mass=5)
    assert_allclose(*bodies.inertia)
    assert world.add_body(None).mass == 1


def test_bulk_and_single_bodies_have_the_same_bits():
    lopsided = jostle.Compound([BOX, jostle.Part(jostle.Sphere(1), (1, 2, 3), density=5)])
    shapes, density, scale = [BOX, lopsided, None, lopsided], [1, 2, 3, 4], [0.1, 0.7, 1, 3]
    together, apart = jostle.World(), jostle.World()
    together.add_bodies(shapes, density=density, scale=scale)
    for row, shape in enumerate(shapes):
        apart.add_body(shape, density=density[row], scale=scale[row])
    assert together._store.state.bodies.view.tobytes() == apart._store.state.bodies.view.tobytes()


def test_only_dynamic_bodies_need_a_mass_in_range():
    body = jostle.World().add_body(jostle.Sphere(1e6), scale=1e3, motion="static")
    with pytest.raises(ValueError, match="mass must be between"):
        body.motion = "dynamic"
    assert body.motion == "static"
