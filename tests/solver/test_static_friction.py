"""Sticking and sliding with two coefficients, against closed-form mechanics."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Batch, Box, Compound, Part, Plane, Sphere, World

G = 9.81
TILE = Box(1, 1, 0.2)
ROUGH = {"friction": 0.3, "static_friction": 0.8}


def on_slope(tangent, shape=TILE, ground=ROUGH, settings=None, **components):
    """A body 0.2 m high on a plane, and the way downhill."""
    tilt = Rotation.from_euler("yz", (np.arctan(tangent), 0.6))
    world = World(**settings or {})
    world.add_body(Plane(), rotation=tilt, **ground)
    body = world.add_body(shape, position=tilt.apply((0, 0, 0.1)), rotation=tilt, mass=1, **components)
    return world, body, tilt.apply((1, 0, 0))


def acceleration(world, body, downhill):
    world.step(30)
    before = body.velocity
    world.step(60)
    return (body.velocity - before) @ downhill


def sliding(tangent, friction):
    """g (sin θ − μ cos θ)."""
    return pytest.approx(G * (tangent - friction) / np.hypot(1, tangent), rel=0.01)


HOLDS = pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("tangent", [0.35, 0.55, 0.75])
def test_a_block_holds_between_the_coefficients_and_slides_once_pushed(tangent, warm_start):
    world, body, downhill = on_slope(tangent, settings={"warm_start": warm_start}, **ROUGH)
    start = body.position
    world.step(300)
    assert np.linalg.norm(body.position - start) < 0.001
    body.apply_impulse(0.05 * downhill)
    assert acceleration(world, body, downhill) == sliding(tangent, 0.3)


def test_a_slope_beyond_the_static_coefficient_lets_go():
    assert acceleration(*on_slope(0.85, **ROUGH)) == sliding(0.85, 0.3)


def test_a_tile_that_spins_in_place_is_sliding():
    spins = []
    for material in ROUGH, {"friction": 0.3}:
        world, body, _ = on_slope(0, ground=material, angular_velocity=(0, 0, 5), **material)
        world.step(12)
        spins.append(body.angular_velocity[2])
    assert spins[0] == spins[1] > 1


def test_a_ball_rolls_where_only_static_friction_can_turn_it():
    """Rolling takes a coefficient of 2/7 tan θ, which is 0.17."""
    material = {"friction": 0.1, "static_friction": 0.5}
    scene = on_slope(0.6, Sphere(0.1), material, **material)
    assert acceleration(*scene) == pytest.approx(5 / 7 * G * np.sin(np.arctan(0.6)), rel=0.01)


@pytest.mark.parametrize(
    ("mode", "holds"), [("geometric", False), ("min", False), ("mean", True), ("max", True)]
)
def test_it_combines_as_friction_does(mode, holds):
    scene = on_slope(0.52, ground={"friction": 0.2}, friction=0.2, static_friction=1, friction_combine=mode)
    assert acceleration(*scene) == (HOLDS if holds else sliding(0.52, 0.2))


@pytest.mark.parametrize(
    ("part", "body", "holds"),
    [
        ({"static_friction": 0.8}, {"friction": 0.3}, True),
        ({"static_friction": 0.3}, ROUGH, False),
        ({}, ROUGH, True),
        ({"friction": 0.3}, {"friction": 0.8}, False),
    ],
)
def test_a_part_overrides_it(part, body, holds):
    shape = pickle.loads(pickle.dumps(Compound([Part(Compound([TILE]), **part)])))
    assert acceleration(*on_slope(0.6, shape, **body)) == (HOLDS if holds else sliding(0.6, 0.3))


@pytest.mark.parametrize("friction", [None, 0.1])
def test_a_hook_that_changes_friction_changes_both(friction):
    world, body, downhill = on_slope(0.6, **ROUGH)
    world.on("contacts")(lambda _, rows: setattr(rows, "friction", friction or rows.friction))
    assert acceleration(world, body, downhill) == (sliding(0.6, friction) if friction else HOLDS)


def test_it_follows_friction_until_it_is_given():
    world = World()
    bodies = world.add_bodies(TILE, friction=[0.25, 0.5])
    before = world.snapshot()
    bodies[1].static_friction = 1
    for twin in pickle.loads(pickle.dumps(world)), world:
        twin.bodies.friction = 0.75
        assert twin.bodies.static_friction.tolist() == [0.75, 1]
    bodies.static_friction = None
    assert bodies.static_friction.tolist() == [0.75, 0.75]
    world.restore(before)
    assert bodies.static_friction.tolist() == [0.25, 0.5]
    for bad in -1, np.nan, np.inf:
        with pytest.raises(ValueError, match="static_friction"):
            bodies.static_friction = bad
        with pytest.raises(ValueError, match="static_friction"):
            Part(TILE, static_friction=bad)


def test_each_world_of_a_batch_has_its_own():
    world, body, downhill = on_slope(0.6, **ROUGH)
    batch = Batch(world, 2)
    batch[body].static_friction = [0.8, 0.3]
    assert acceleration(batch, batch[body], downhill).tolist() == [HOLDS, sliding(0.6, 0.3)]
