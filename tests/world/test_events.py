"""Contacts, their forces, and events."""

import dataclasses
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import jostle
from jostle import Box, Capsule, Compound, Part, Plane, Sphere, World, pipeline

CUBE = Box(1, 1, 1)


def grounded(**settings):
    world = World(**settings)
    world.add_body(Plane())
    return world


def columns(rows):
    return {field.name: getattr(rows, field.name).tolist() for field in dataclasses.fields(rows)}


def pile(count=60, **settings):
    world, rng = grounded(**settings), np.random.default_rng(1)
    shapes = [(Box(0.5, 0.4, 0.3), Sphere(0.25), Capsule(0.15, 0.3))[i % 3] for i in range(count)]
    position = np.column_stack([rng.uniform(-0.6, 0.6, (count, 2)), 0.5 + 0.6 * np.arange(count) / 3])
    return world, world.add_bodies(shapes, position=position, restitution=rng.choice([0, 0.5], count))


def test_nothing_has_happened_before_the_first_step():
    world = grounded()
    cube = world.add_body(CUBE, position=(0, 0, 0.5))
    assert cube.contact_force.tolist() == [0, 0, 0]
    assert world.contacts.points.shape == (0, 4, 3)
    assert world.contacts.point.shape == world.contacts.force.shape == (0, 3)
    assert world.events.began.shape == world.events.left.shape == (0, 2)


@pytest.mark.parametrize("degrees", [0, 20])
def test_weight(degrees):
    world, tilt = World(), Rotation.from_euler("y", degrees, degrees=True)
    floor = world.add_body(Plane(), rotation=tilt)
    box = world.add_body(Box(1, 1, 0.2), position=tilt.apply((0, 0, 0.1)), rotation=tilt, mass=1)
    world.step(60)
    assert_allclose(box.contact_force, (0, 0, 9.81), atol=0.0981)
    assert_array_equal(floor.contact_force, -box.contact_force)
    contacts = world.contacts
    assert (contacts.a.tolist(), contacts.b.tolist(), contacts.count.tolist()) == ([0], [1], [4])
    assert_allclose(contacts.normal[0], tilt.apply((0, 0, 1)), atol=1e-5)
    assert_allclose(contacts.point[0], 0, atol=1e-3)


@pytest.mark.parametrize("settings", [{}, {"substeps": 1, "iterations": 4}, {"substeps": 3, "iterations": 2}])
def test_forces_account_for_every_change_of_momentum(settings):
    world, bodies = pile(**settings)
    for _ in range(90):
        before = bodies.velocity
        world.step()
        expected = (bodies.velocity - before) / world.dt - world.gravity
        assert_allclose(bodies.contact_force / bodies.mass[:, None], expected, atol=0.02, rtol=1e-3)
    keys = world.contacts.a * 1000 + world.contacts.b
    assert len(keys) > 30
    assert (np.diff(keys) >= 0).all()


def test_near_misses_are_not_contacts():
    world = grounded(gravity=(0, 0, 0))
    world.add_body(CUBE, position=(0, 0, 0.505))
    world.add_body(Sphere(0.5), position=(3, 0, 0.51), velocity=(20, 0, 0))
    world.add_body(Compound([Part(CUBE)]), position=(-3, 0, 0.2), motion="kinematic")
    world.step()
    assert world.stats.contacts == 2
    assert len(world.contacts) == len(world.events.began) == 0


def test_parts_are_named_and_points_stay_precise_far_away():
    world, far = grounded(), np.array([6e5, 6e5, 0])
    feet = Compound([Part(Sphere(0.2), (x, 0, 0)) for x in (-1, 1)])
    world.add_body(feet, position=np.add(far, (0, 0, 0.2)), mass=2)
    world.step(30)
    contacts = world.contacts
    assert sorted(contacts.part_b) == [0, 1]
    assert_allclose(contacts.point[contacts.part_b.argsort()] - far, [(-1, 0, 0), (1, 0, 0)], atol=1e-3)
    assert_allclose(contacts.force[:, 2], 9.81, rtol=0.01)
    assert len(world.events.began) == 1


def remove_most(world, bodies):
    world.remove(bodies[:50])
    world.cast_ray((0, 0, 9), (0, 0, -1))


def teleport_and_ask(world, bodies):
    bodies.position += (1, 2, 3)
    world.dt = 1
    world.cast_ray((0, 0, 9), (0, 0, -1))


def abandon_a_step(world, bodies):
    world.add_bodies(CUBE, position=np.random.default_rng(0).uniform(0, 5, (200, 3)))
    physics = pipeline.build(world)
    pipeline.solve(physics, pipeline.narrowphase(physics, pipeline.broadphase(physics)))


def fail_a_step(world, bodies):
    world.add_body(Sphere(1), position=(50, 0, 5), mass=1e-18).apply_force((1e30, 0, 0))
    with pytest.raises(jostle.SimulationError):
        world.step()


@pytest.mark.parametrize("disturb", [remove_most, teleport_and_ask, abandon_a_step, fail_a_step])
def test_contacts_outlast_whatever_is_not_a_whole_step(disturb):
    (world, bodies), (twin, _) = pile(), pile()
    world.step(80)
    twin.step(80)
    disturb(world, bodies)
    assert len(twin.contacts) > 20
    assert columns(world.contacts) == columns(twin.contacts)


def test_events_tell_the_same_story_as_the_contacts_through_removals():
    world, bodies = pile()
    touching, rng = set(), np.random.default_rng(2)
    for step in range(200):
        if step > 60 and step % 20 == 0:
            world.remove(world.select(rng.choice(world.bodies.ids[1:], 12)))
            world.add_bodies(Sphere(0.2), position=rng.uniform(0.3, 1, (3, 3)))
        world.step()
        began, ended = (set(map(tuple, ids.tolist())) for ids in (world.events.began, world.events.ended))
        assert ended <= touching
        assert not began & touching
        touching = touching - ended | began
        contacts = set(zip(world.contacts.a.tolist(), world.contacts.b.tolist(), strict=True))
        assert began <= contacts <= touching
        assert {id for pair in touching for id in pair} <= set(world.bodies.ids.tolist())
    assert bodies.alive.sum() < 25


def test_one_call_has_the_events_and_the_bits_of_many():
    def scene():
        world, bodies = pile()
        world.add_body(Box(3, 3, 0.5), position=(0, 0, 3), trigger=True)
        for body, force in zip(bodies[[50, 20, 35]], (2e3, 1e3, 3e3), strict=True):
            rope = jostle.Distance(
                body.position, body.position + np.array((0, 0, 0.1)), limits=(0, force / 2e3)
            )
            world.add_joint(rope, body, break_force=force)
        return world

    world, twin, steps = scene(), scene(), []
    world.step(100)
    for _ in range(100):
        twin.step()
        steps.append(twin.events)
    assert_array_equal(world.bodies.position, twin.bodies.position)
    assert world.events.broke.tolist() == [1, 0, 2]
    for name in "began", "ended", "entered", "left", "broke":
        parts = [getattr(events, name) for events in steps]
        assert_array_equal(getattr(world.events, name), np.concatenate(parts))
        assert_array_equal(
            getattr(world.events, f"{name}_step"), np.repeat(range(100), list(map(len, parts)))
        )
        assert len(np.concatenate(parts))
    world.step(0)
    assert len(world.events.began) == 0


@pytest.mark.parametrize("restitution", [0, 0.8])
def test_the_impulse_of_a_landing(restitution):
    world = grounded()
    world.add_body(Sphere(0.5), position=(0, 0, 2.5), mass=3, restitution=restitution)
    world.step(45)
    assert world.events.began_step.tolist() == [int(math.sqrt(2 * 2 / 9.81) * 60)]
    assert_allclose(world.events.began_impulse, 3 * (1 + restitution) * math.sqrt(2 * 9.81 * 2), rtol=0.03)
    assert len(world.events.ended) == (restitution > 0)


@pytest.mark.parametrize("shape", [CUBE, Sphere(0.5), Capsule(0.5, 1), jostle.Cylinder(0.5, 1)])
@pytest.mark.parametrize("ground", [Plane(), jostle.HeightField(np.zeros((80, 20)), 0.25)])
def test_sliding_and_rolling_do_not_flicker(shape, ground):
    world, lying = World(), Rotation.from_euler("x", 90, degrees=True)
    world.add_body(ground)
    world.add_body(shape, position=(1, 2.5, 0.5), rotation=lying, velocity=(5, 0, 0))
    world.step(180)
    assert (len(world.events.began), len(world.events.ended)) == (1, 0)


def test_a_cube_falls_into_a_trigger_and_is_removed():
    world = grounded()
    cube = world.add_body(CUBE, position=(0, 0, 4))
    zone = world.add_body(Box(3, 3, 2), position=(0, 0, 0.9), trigger=True)
    world.step(120)
    assert world.events.entered.tolist() == [[zone.id, cube.id]]
    assert world.events.entered_step[0] == pytest.approx(math.sqrt(2 * 1.6 / 9.81) * 60, abs=1)
    assert len(world.events.left) == 0
    assert world.contacts.b.tolist() == [cube.id]
    world.remove(cube)
    world.step(2)
    assert (world.events.left.tolist(), world.events.left_step.tolist()) == ([[2, 1]], [0])
    assert world.events.ended.tolist() == [[0, 1]]


def test_who_senses_whom():
    world = World(gravity=(0, 0, 0))
    world.add_body(CUBE, trigger=True)
    world.add_body(CUBE, motion="static", position=(0.3, 0, 0))
    world.add_body(Sphere(0.4), motion="kinematic", trigger=True)
    world.add_body(Sphere(0.4), motion="kinematic", layer=2, mask=2)
    world.add_body(Compound([Part(CUBE, (5, 0, 0)), Part(Sphere(0.1), trigger=True)]))
    world.step()
    assert world.events.entered.tolist() == [[0, 2], [0, 4], [2, 4], [4, 2]]
    assert len(world.events.began) == 0


def test_a_conveyor_drags_its_load_up_to_speed():
    world, turn = World(), Rotation.from_euler("z", 90, degrees=True)
    world.add_body(
        Box(20, 2, 1), position=(0, 0, -0.5), rotation=turn, motion="static", surface_velocity=(2, 0, 0)
    )
    box = world.add_body(Box(1, 1, 0.2), position=(0, 0, 0.1), mass=1)
    world.step(12)
    assert_allclose(box.contact_force, (0, 0.5 * 9.81, 9.81), atol=0.1)
    world.step(108)
    assert_allclose(box.velocity, (0, 2, 0), atol=0.01)
    assert box.position[1] == pytest.approx(2 * 2 - 2**2 / (2 * 0.5 * 9.81), abs=0.02)


@pytest.mark.parametrize(("substeps", "slab_mass"), [(8, 1), (8, 0.1), (1, None)])
def test_began_impulse_counts_a_blow_that_the_end_of_a_step_cuts_short(substeps, slab_mass):
    world, heights = World(substeps=substeps), np.linspace(0.5, 2, 200)
    places = np.outer(range(200), (2, 0, 0))
    world.add_body(Plane())
    material = {"mass": slab_mass} if slab_mass else {"motion": "static"}
    world.add_bodies(jostle.Box(1, 1, 0.2), position=np.add(places, (0, 0, 0.1)), **material)
    balls = world.add_bodies(Sphere(0.2), position=places + np.outer(heights + 0.4, (0, 0, 1)), mass=1)
    world.step(45)
    ids, first = np.unique(world.events.began[:, 1], return_index=True)
    assert ids[-200:].tolist() == balls.ids.tolist()
    shares = world.events.began_impulse[first[-200:]] / np.sqrt(2 * 9.81 * heights)
    assert shares.min() > 0.95 and shares.max() < 1.15


def test_a_broken_joint_tells_what_it_held_and_where():
    world = jostle.World()
    world.remove(world.add_body(None))  # so that ids differ from rows
    beam = world.add_body(None, position=(0, 0, 9), motion="kinematic", velocity=(1, 0, 0))
    lamp = world.add_body(jostle.Sphere(0.1), position=(0, 0, 8), velocity=(1, 0, 0), mass=1)
    sign = world.add_body(jostle.Sphere(0.1), position=(5, 0, 3), mass=1)
    cord = world.add_joint(jostle.Ball((0, 0, 8.5)), lamp, beam)
    world.add_joint(jostle.Ball((5, 0, 4)), sign, break_force=1)
    batch = jostle.Batch(world, 2)
    world.step(30)
    assert world.events.broke_bodies.tolist() == [[sign.id, -1]]
    # A joint this weak barely holds its body back in the step in which it breaks.
    fall = np.array((0, 0, 9.81 * world.dt**2 / 2))
    assert world.events.broke_point[0] == pytest.approx((5, 0, 4) - fall, abs=fall[2] / 4)
    cord.break_force = 1
    world.step(30)
    world.remove(lamp)
    assert world.events.broke_bodies.tolist() == [[2, beam.id]]
    assert world.events.broke_point[0] == pytest.approx((31 / 60, 0, 8.5) - fall, abs=fall[2] / 4)
    world.step()
    assert (world.events.broke_bodies.shape, world.events.broke_point.shape) == ((0, 2), (0, 3))

    batch.joints.break_force = [(np.inf, 1), (1, 1)]
    batch.step(5)
    assert batch.events.broke_world.tolist() == [0, 1, 1]
    assert batch.events.broke_bodies.tolist() == [[3, -1], [2, 1], [3, -1]]
    assert batch.events.broke_point[:, 2] == pytest.approx([3.9986, 8.4986, 3.9986], abs=3e-4)
