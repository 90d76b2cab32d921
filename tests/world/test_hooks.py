"""Hooks on pairs and contacts."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jostle import Box, Plane, Sphere, World, pipeline


def scene():
    world = World()
    world.add_body(Plane())
    return world, world.add_bodies(Box(1, 1, 0.2), position=[(0, 0, 0.1), (0, 3, 0.1)], mass=1)


def test_hooks_that_only_read_run_once_a_step_and_change_no_bit():
    (world, boxes), (twin, same), seen = scene(), scene(), []
    boxes.angular_velocity = same.angular_velocity = (3, 2, 1)

    def look(given, rows):
        hit = given.cast_ray((0, 0, 5), (0, 0, -1))
        seen.append((given is world, round(given.time * 60), hit.body == boxes[0], boxes.position.shape))

    world.on("pairs")(world.on("contacts")(look))
    world.step(20)
    world.off(look)
    world.step(5)
    twin.step(25)
    assert seen == [(True, step // 2, True, (2, 3)) for step in range(40)]
    assert_array_equal(boxes.position, same.position)
    assert_array_equal(boxes.angular_velocity, same.angular_velocity)


@pytest.mark.parametrize("stage", ["pairs", "contacts"])
def test_disabling_alike_in_step_and_in_stages(stage):
    (world, boxes), (twin, same) = scene(), scene()
    for each in world, twin:
        each.step()
        each.on(stage)(lambda _, rows: np.not_equal(rows.b, 1, out=rows.enabled))
    world.step(30)
    assert world.events.ended.tolist() == [[0, 1]]
    for _ in range(30):
        physics = pipeline.build(twin)
        contacts = pipeline.narrowphase(physics, pipeline.broadphase(physics))
        assert contacts.b.tolist() == [2]
        pipeline.solve(physics, contacts)
        pipeline.integrate(physics)
        pipeline.export(physics, twin)
    assert_allclose(boxes.velocity[:, 2], (-9.81 / 2, 0), atol=0.01)
    assert_array_equal(boxes.position, same.position)
    assert len(twin.events.ended) == 0


def test_friction_and_surface_velocity():
    world, boxes = scene()

    @world.on("contacts")
    def belt(world, rows):
        rows.surface_velocity = (-5, 0, 0)
        rows.friction[rows.b == 2] = 0.1

    world.step(30)
    assert_allclose(boxes.velocity[:, 0], np.array([0.5, 0.1]) * 9.81 / 2, rtol=0.02)


@pytest.mark.parametrize(
    ("changes", "velocities"),
    [
        ({"restitution": 1}, [(0, 0, 0), (2, 0, 0)]),
        ({"mass_scale": (0, 1)}, [(2, 0, 0), (2, 0, 0)]),
        ({"normal": (3, 3, 0), "friction": 0, "mass_scale": (0, 1)}, [(2, 0, 0), (1, 1, 0)]),
    ],
)
def test_an_impact_as_a_hook_redefines_it(changes, velocities):
    world = World(gravity=(0, 0, 0))
    balls = world.add_bodies(Sphere(0.5), position=[(0, 0, 0), (1.005, 0, 0)], lock="rx ry rz")
    balls[0].velocity = (2, 0, 0)
    world.on("contacts")(lambda _, rows: [setattr(rows, *change) for change in changes.items()])
    world.step()
    assert_allclose(balls.velocity, velocities, atol=0.05)


def interrupt(world, rows):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("misstep", "error", "message"),
    [
        (lambda _, rows: rows.friction.fill(np.nan), ValueError, r"hook later: friction\[0\]"),
        (lambda _, rows: rows.restitution.fill(-1), ValueError, "restitution"),
        (lambda _, rows: rows.mass_scale.fill(-1), ValueError, "mass_scale"),
        (lambda _, rows: rows.surface_velocity.fill(np.inf), ValueError, "surface_velocity"),
        (lambda _, rows: rows.normal[1].fill(0), ValueError, r"normal\[1\].*not zero"),
        (lambda _, rows: setattr(rows, "enabled", [True] * 3), ValueError, "enabled"),
        (lambda _, rows: setattr(rows, "normal", np.ones((2, 2))), ValueError, "normal"),
        (lambda _, rows: setattr(rows, "fiction", 0), AttributeError, "friction"),
        (lambda _, rows: rows.depths.fill(0), ValueError, "read-only"),
        (lambda world, _: world.step(), RuntimeError, "during a hook"),
        (lambda world, _: pipeline.build(world), RuntimeError, "during a hook"),
        (lambda world, _: world.remove(world.body(1)), RuntimeError, "during a hook"),
        (lambda world, _: world.body(1).apply_force((1, 0, 0)), RuntimeError, "during a hook"),
        (lambda world, _: setattr(world, "dt", 1), RuntimeError, "during a hook"),
        (interrupt, KeyboardInterrupt, None),
    ],
)
def test_a_misstep_leaves_the_last_whole_step(misstep, error, message):
    (world, boxes), (twin, same) = scene(), scene()
    boxes.velocity = same.velocity = (3, 0, 0)

    @world.on("contacts")
    def later(world, rows):
        if world.time > 2.5 / 60:
            misstep(world, rows)

    with pytest.raises(error, match=message):
        world.step(10)
    twin.step(3)
    assert world.time == twin.time
    assert_array_equal(world.events.began, twin.events.began)
    assert_array_equal(world.contacts.force, twin.contacts.force)
    world.off(later)
    world.step(5)
    twin.step(5)
    assert_array_equal(boxes.position, same.position)


def test_bad_hooks_are_refused():
    world = World()
    with pytest.raises(ValueError, match="'pairs'"):
        world.on("contact")
    with pytest.raises(TypeError, match="function"):
        world.on("pairs")(3)
    with pytest.raises(ValueError, match="not a hook"):
        world.off(print)


def test_the_one_way_platform():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/one_way_platform.py"))
    assert example["ball"].position[2] == pytest.approx(2.35, abs=1e-3)
