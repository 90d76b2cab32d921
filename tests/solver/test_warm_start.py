"""What `warm_start` carries is state, and a manifold is reused only while it holds."""

import copy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import Batch, Box, Compound, Cylinder, Hinge, Hull, Part, Plane, Sphere, World

CUBE = Box(1, 1, 1)


def settled(**settings):
    """Two cubes on two static slabs."""
    world = World(**settings)
    slabs = world.add_bodies(Box(4, 4, 1), position=[(-2, 0, -0.5), (2, 0, -0.5)], motion="static")
    cubes = world.add_bodies(CUBE, position=[(0.2, 0, 0.5), (0.3, 0, 1.5)], mass=1)
    world.step(60)
    return world, slabs, cubes


def jumble(count=150, **settings):
    world, rng = World(**settings), np.random.default_rng(0)
    world.add_body(jostle.HeightField(rng.uniform(0, 0.05, (40, 40)), 0.5), position=(-10, -10, 0))
    cross = Compound([Box(0.8, 0.2, 0.2), Part(Box(0.2, 0.8, 0.2))])
    shapes = Box(0.6, 0.5, 0.4), Cylinder(0.3, 0.4), cross, Hull(rng.uniform(-0.4, 0.4, (12, 3))), Sphere(0.3)
    places = (np.indices((3, 8, 8)).reshape(3, -1).T[:count, ::-1] - (3.5, 3.5, -0.6)) * 0.9
    bodies = world.add_bodies(
        [shapes[i % 5] for i in range(count)],
        position=places,
        rotation=Rotation.random(count, rng=rng),
        rolling_friction=0.01,
    )
    world.add_joint(Hinge(places[0] + (0.45, 0, 0), (0, 1, 0)), bodies[0], bodies[1], friction=20)
    world.step(120)
    assert world.stats.reused > 0
    return world


def test_only_warm_start_reuses_manifolds_and_only_at_rest():
    world, _, cubes = settled()
    assert world.stats.reused == world.stats.contacts == 3
    cubes[1].velocity = (1, 0, 0)
    world.step()
    assert world.stats.reused == 2
    assert settled(warm_start=False)[0].stats.reused == 0


EDITS = {
    "position": lambda world, slabs, cubes: slabs[1].set(position=(2, 0, -0.5001)),
    "rotation": lambda world, slabs, cubes: cubes[0].set(rotation=Rotation.from_euler("z", 1e-4)),
    "shape": lambda world, slabs, cubes: slabs[1].set(shape=Box(4, 4, 0.999)),
    "scale": lambda world, slabs, cubes: slabs[1].set(scale=0.9999),
    "friction": lambda world, slabs, cubes: slabs[1].set(friction=0),
    "restitution": lambda world, slabs, cubes: slabs[1].set(restitution=0.5),
    "conveyor": lambda world, slabs, cubes: slabs[1].set(surface_velocity=(1, 0, 0)),
    "center": lambda world, slabs, cubes: cubes[0].set(center_of_mass=(0.1, 0, 0)),
    "trigger": lambda world, slabs, cubes: slabs[1].set(trigger=True),
    "neighbor gone": lambda world, slabs, cubes: world.remove(slabs[1]),
    "new neighbor": lambda world, slabs, cubes: world.add_body(Plane()),
    "force": lambda world, slabs, cubes: cubes[0].apply_force((500, 0, 0)),
    "dt": lambda world, slabs, cubes: setattr(world, "dt", 0.02),
    "margin": lambda world, slabs, cubes: setattr(world, "contact_margin", 0.05),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_has_the_lower_cube_measured_anew_against_both_slabs(edit):
    world, slabs, cubes = settled()
    EDITS[edit](world, slabs, cubes)
    world.step()
    assert world.stats.reused <= 1


def test_what_a_hook_changed_is_not_reused():
    world, _, _ = settled()
    seen = []

    @world.on("contacts")
    def halve(_, rows):
        seen.append(rows.friction.max())
        rows.friction = rows.friction / 2

    world.step(5)
    assert seen == [0.5] * 5


def test_reused_manifolds_agree_with_fresh_ones():
    world = jumble()
    for _ in range(10):
        world.step(7)
        fresh = copy.copy(world)
        fresh.contact_margin *= 1.0001
        depths = []
        for each in world, fresh:
            each.step()
            deepest = {}
            for a, b, depth in zip(each.contacts.a, each.contacts.b, each.contacts.depths[:, 0], strict=True):
                deepest[a, b] = max(deepest.get((a, b), 0), depth)
            depths.append(deepest)
        assert world.stats.reused > 0 == fresh.stats.reused
        errors = [abs(depths[0].get(pair, 0) - depths[1].get(pair, 0)) for pair in depths[0] | depths[1]]
        assert np.median(errors) < 1e-5 and max(errors) < 2e-3


@pytest.mark.parametrize("speed", [0.002, 0.02])
@pytest.mark.parametrize("hub", [Cylinder(0.1, 0.4), Box(0.1, 0.1, 0.4)], ids=repr)
def test_a_slow_compound_wheel_rolls_on_at_its_speed(hub, speed):
    world = World()
    world.add_body(Plane())
    wheel = Compound([Part(shape, rotation=(1, 0, 0, 1)) for shape in (Cylinder(0.3, 0.2), hub)])
    rolling = {"velocity": (speed, 0, 0), "angular_velocity": (0, speed / 0.3, 0)}
    rolls = world.add_body(wheel, position=(0, 0, 0.3), **rolling)
    world.add_body(wheel, position=(0, 2, 0.3))
    world.step(600)
    assert world.stats.reused >= 1 and rolls.velocity[0] == pytest.approx(speed, rel=0.01)


@pytest.mark.parametrize("speed", [0.002, 0.02])
def test_a_slow_barrel_rolls_on_at_its_speed(speed):
    world = World()
    world.add_body(Plane())
    rolling = {"velocity": (speed, 0, 0), "angular_velocity": (0, speed / 0.3, 0)}
    barrel = world.add_body(Cylinder(0.3, 0.8), position=(0, 0, 0.3), rotation=(1, 0, 0, 1), **rolling)
    reused = sum(world.step() or world.stats.reused for _ in range(600))
    assert reused > 200 and barrel.velocity[0] == pytest.approx(speed, rel=0.01)


def test_every_way_to_copy_a_world_keeps_its_future(tmp_path):
    world = jumble(threads=1)
    world.remove(world.bodies[40:140:2])
    world.save(tmp_path / "world.npz")
    snapshot, batch = world.snapshot(), Batch(world, 2)
    twins = [copy.deepcopy(world), jostle.load(tmp_path / "world.npz")]
    twins[0].threads = 2
    world.step(40)
    expected = world.checksum()
    world.restore(snapshot)
    for stepped in world, batch, *twins:
        stepped.step(40)
    assert [each.checksum() for each in (world, *twins)] == [expected] * 3
    assert batch.bodies.position[1].tobytes() == world.bodies.position.tobytes()


def test_a_stateless_step_forgets_all_that_was_carried():
    world = jumble(30)
    world.warm_start = False
    world.step()
    state = world._store.state
    assert len(state.carried) == len(state.cached) == 0
    assert not state.joints.view["lock_forces"].any() and not state.joints.view["drive_forces"].any()
