"""A world in a batch has the same bits as alone, whatever its neighbors do."""

import copy
import pickle

import numpy as np
import pytest

import jostle
from jostle import Ball, Batch, Box, Capsule, Distance, Fixed, Generic, Hinge, Motor, Slider, Sphere, Spring

COUNT = 11  # more than the lanes, and no multiple of them


def heap(world):
    """Every kind of collider, bouncing and rolling on terrain, a mesh and a plane."""
    random = np.random.default_rng(1)
    world.add_body(jostle.Plane())
    world.add_body(jostle.HeightField(random.uniform(0, 0.3, (5, 5)), 0.5), position=(0, -1, 0))
    ramp = jostle.Mesh([(0, -1, 0), (-2, -1, 0.5), (-2, 1, 0.5), (0, 1, 0)], [(0, 1, 2), (0, 2, 3)])
    world.add_body(ramp, motion="static")
    world.add_body(Box(4, 4, 0.4), position=(0, 0, 0.9), trigger=True)
    shapes = [
        Box(0.4, 0.3, 0.3),
        Sphere(0.2),
        Capsule(0.1, 0.3),
        jostle.Cylinder(0.2, 0.3),
        jostle.Cone(0.2, 0.4),
    ]
    shapes += [jostle.Hull(random.uniform(-0.25, 0.25, (12, 3)))]
    shapes += [jostle.Compound([Box(0.4, 0.1, 0.1), jostle.Part(Sphere(0.1), (0.2, 0, 0))])]
    places = [(0.6 * (i % 4 - 1.5), 0, 0.7 + 0.55 * (i // 4)) for i in range(14)]
    bodies = world.add_bodies(shapes * 2, position=places, restitution=[0, 0.7] * 7)
    bodies[:7].rolling_friction = 0.05
    world.add_body(Sphere(0.02), position=(-1, 0.5, 3), velocity=(0, 0, -200))


def machines(world):
    """Every kind of joint, iterated and exact, with gears, motors and joints that break."""
    world.add_body(jostle.Plane())
    for y, exact in enumerate([False, True]):
        links = world.add_bodies(Box(0.3, 0.2, 0.2), position=[(0.5 * i, y, 1) for i in range(8)])
        kinds = [
            Hinge((-0.25, y, 1), (0, 1, 0), limits=(-0.5, 0.5), motor=Motor(target=0, max_force=300)),
            Ball((0.25, y, 1)),
            Ball((0.75, y, 1), axis=(1, 0, 0), cone=0.4, twist=(-0.2, 0.2)),
            Slider((1, 0, 0), limits=(-0.1, 0.1)),
            Fixed(),
            Distance((2.5, y, 1), (2, y, 1)),
            Spring((3, y, 1), (2.5, y, 1), 2000, 20),
            Generic((3.25, y, 1), limits={"x": (0, 0.1), "y": (0, 0), "z": (0, 0), "rz": (0, 0)}),
        ]
        for i, kind in enumerate(kinds):
            world.add_joint(kind, links[i], links[i - 1] if i else None, exact=exact)
        wheels = world.add_bodies(Box(0.2, 0.2, 0.2), position=[(-1, y, 1), (-2, y, 1)])
        axles = world.add_joints(Hinge(wheels.position, (0, 1, 0)), wheels, exact=exact)
        world.couple(axles[0], axles[1], -2)
        axles[1].apply_effort(0.5, steps=70)
        axles[0].break_torque = 3
        hanging = world.add_body(Sphere(0.1), position=(-3, y, 1), mass=1)
        world.add_joint(Ball((-3.5, y, 1)), hanging, break_force=33, exact=exact)


def stacks(world):
    """Quick to sleep, with removed bodies, a move and a push that are under way."""
    world.add_body(jostle.Plane())
    boxes = world.add_bodies(
        Box(0.5, 0.5, 0.5), position=[(2 * (i % 3), 0, 0.25 + 0.5 * (i // 3)) for i in range(9)]
    )
    pusher = world.add_body(Box(0.5, 0.5, 0.5), position=(-2, 0, 0.3), motion="kinematic")
    world.remove(world.add_joint(Fixed(), boxes[0], boxes[3]))
    world.step(45)
    world.remove(boxes[7])
    pusher.move_to((-0.2, 0, 0.3), steps=70)
    boxes[8].apply_force((0, 300, 0), steps=20)


def vary(stepper, bodies, choose):
    """The same edits, to a batch or to one world."""
    random, count = np.random.default_rng(2), bodies.ids.shape[-1]
    stepper.gravity = choose(random.normal((0, 0, -9.81), 0.3, (COUNT, 3)))
    bodies.set(
        velocity=choose(random.normal(0, 1, (COUNT, count, 3)) * np.linspace(0, 1, COUNT)[:, None, None]),
        friction=choose(random.uniform(0.2, 1, (COUNT, count))),
        mass=choose(random.uniform(1, 1.3, (COUNT, count))) * bodies.mass,
    )
    bodies.restitution = choose(np.arange(COUNT)[:, None] % 3 / 2) * bodies.restitution


def made(scene, **settings):
    world = jostle.World(**settings)
    scene(world)
    batch, alone = Batch(world, COUNT), [copy.copy(world) for _ in range(COUNT)]
    ids = world.bodies[world.bodies.motion == "dynamic"].ids[:-1]
    vary(batch, batch[world.select(ids)], lambda rows: rows)
    for i, single in enumerate(alone):
        vary(single, single.select(ids), lambda rows, i=i: rows[i])
    return world, batch, alone


def checksums(batch):
    return [batch.world(i).checksum() for i in range(len(batch))]


def assert_same_rows(whole, part, world):
    for name, column in vars(part).items():
        owners = getattr(whole, "world", None)
        owners = getattr(whole, f"{name.partition('_')[0]}_world") if owners is None else owners
        np.testing.assert_array_equal(getattr(whole, name)[owners == world], column, name)


MODES = [
    {"warm_start": False},
    {"sleep": True, "warm_start": True, "incremental_static": True, "incremental_dynamic": True},
]


@pytest.mark.parametrize("settings", MODES, ids=["stateless", "stateful"])
@pytest.mark.parametrize("scene", [heap, machines, stacks])
def test_each_world_steps_as_it_does_alone(scene, settings):
    _, batch, alone = made(scene, threads=2, **settings)
    for steps in 0, 1, 30, 60, 90:
        for stepper in batch, *alone:
            stepper.step(steps)
        assert checksums(batch) == [world.checksum() for world in alone]
        for i, world in enumerate(alone if steps else ()):
            assert_same_rows(batch.contacts, world.contacts, i)
            assert_same_rows(batch.events, world.events, i)
    assert len(set(checksums(batch))) == COUNT
    assert scene is not machines or 0 < np.count_nonzero(~batch.joints.alive) < 4 * COUNT
    assert scene is not stacks or batch.bodies.asleep.any() == ("sleep" in settings)


def loose_machines(world):
    machines(world)
    world.joints.exact = False
    world.uncouple(world.joints)


@pytest.mark.parametrize("settings", MODES, ids=["stateless", "stateful"])
@pytest.mark.parametrize("scene", [heap, loose_machines, machines, stacks])
def test_a_large_batch_is_solved_in_islands_to_the_same_bits(scene, settings):
    world = jostle.World(threads=2, **settings)
    scene(world)
    batch = Batch(world, 120)
    batch.gravity = np.random.default_rng(0).normal((0, 0, -9.81), 1, (120, 3))
    alone = {i: batch.world(i) for i in range(0, 120, 7)}
    batch.step()
    assert batch._driver.physics.solver.shared_partitions == 0
    batch.step(59)
    for i, single in alone.items():
        single.step(60)
        assert batch.world(i).checksum() == single.checksum()


def untimed(world):
    """A reset leaves the batch's clock running."""
    world._store.state.time, world._store.state.steps = 0, 0
    return world.checksum()


@pytest.mark.parametrize("settings", MODES, ids=["stateless", "stateful"])
@pytest.mark.parametrize("scene", [heap, machines, stacks])
def test_a_reset_world_starts_again_and_the_others_go_on(scene, settings):
    world, batch, alone = made(scene, **settings)
    for steps, chosen in (10, [1, 4]), (70, [0, 4, 10]), (1, [9]), (60, []):
        batch.step(steps)
        batch.reset(chosen)
        for i in range(COUNT):
            alone[i].step(steps)
            alone[i] = copy.copy(world) if i in chosen else alone[i]
        assert [untimed(batch.world(i)) for i in range(COUNT)] == list(map(untimed, alone))


@pytest.mark.parametrize("scene", [heap, machines, stacks])
def test_snapshots_and_pickles_rewind_a_batch(scene):
    _, batch, _ = made(scene, **MODES[1])
    batch.step(60)
    snapshot, twin = batch.snapshot(), pickle.loads(pickle.dumps(batch))

    def future(batch):
        batch.step(20)
        batch.reset(slice(2, 6))
        batch.step(20)
        return batch.checksum()

    expected = future(batch)
    assert future(twin) == expected
    for moment in snapshot, pickle.loads(pickle.dumps(snapshot)):
        batch.restore(moment)
        assert future(batch) == expected


@pytest.mark.parametrize("settings", MODES, ids=["stateless", "stateful"])
@pytest.mark.parametrize("scene", [heap, machines, stacks])
def test_a_failed_world_freezes_costs_nothing_and_harms_no_other(scene, settings):
    world, batch, alone = made(scene, **settings)
    batch.step(20)
    healthy, victim = batch.snapshot(), batch[world.bodies[4]][3]
    victim.mass = 1e-15
    victim.apply_force((1e30, 0, -1e30), steps=5)
    before = batch.bodies.position[3]
    batch.step(3)
    assert batch.failed.tolist() == [i == 3 for i in range(COUNT)]
    assert 3 not in batch.contacts.world
    victim.velocity = (1, 0, 0)
    batch.step(17)
    np.testing.assert_array_equal(batch.bodies.position[3], before)
    for single in alone:
        single.step(40)
    others = [i for i in range(COUNT) if i != 3]
    assert [batch.world(i).checksum() for i in others] == [alone[i].checksum() for i in others]
    assert batch.stats.moving == sum(alone[i].stats.moving for i in others)
    assert batch.stats.pairs == sum(alone[i].stats.pairs for i in others)

    failed = batch.snapshot()
    batch.restore(healthy)
    batch.step(20)
    assert checksums(batch) == [single.checksum() for single in alone]
    batch.restore(failed)
    batch.step()
    np.testing.assert_array_equal(batch.bodies.position[3], before)
    batch.reset(batch.failed)
    for stepper in batch, world:
        stepper.step(20)
    assert not batch.failed.any() and untimed(batch.world(3)) == untimed(world)


@pytest.mark.parametrize("speed", [1e-20, 1e-26, 1e-35])
def test_a_near_miss_has_no_friction_whatever_shares_its_block(speed):
    world = jostle.World(gravity=(0, 0, -0.1))
    world.add_body(jostle.Plane())
    ball = world.add_body(jostle.Sphere(0.5), position=(0, 0, 0.505), velocity=(speed, 0, 0))
    batch = Batch(world, 2)
    batch[ball].position = [(0, 0, 0.505), (0, 0, 0.4999)]
    batch.step()
    assert batch[ball].velocity[0, 0] == np.float32(speed)
