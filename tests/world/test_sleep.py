"""Falling asleep, every way of waking, and `settle`."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jostle import Ball, Batch, Box, Capsule, Distance, Hinge, Motor, Plane, Sphere, World, pipeline
from jostle.pipeline.driver import Driver

CUBE = Box(1, 1, 1)


def grounded(sleep=True, **settings):
    world = World(sleep=sleep, **settings)
    world.add_body(Plane())
    return world


def stacks(height=2):
    """Two stacks, asleep: one at the origin, and one far from it."""
    world = grounded()
    near, far = (
        world.add_bodies(CUBE, position=[(x, 0, z + 0.5) for z in range(height)], mass=1) for x in (0, 9)
    )
    assert world.settle()
    assert near.asleep.all() & far.asleep.all()
    return world, near, far


def test_a_stack_sleeps_after_half_a_second_and_then_costs_no_work():
    world = grounded()
    cubes = world.add_bodies(CUBE, position=[(0, 0, z + 0.5) for z in range(5)])
    world.step(28)
    assert not cubes.asleep.any()
    world.step(30)
    assert cubes.asleep.all()
    assert not cubes.velocity.any()
    position = cubes.position
    world.step(100)
    assert (world.stats.moving, world.stats.pairs, len(world.events.ended)) == (0, 0, 0)
    assert_array_equal(cubes.interpolated(0).position, position)
    assert world.cast_ray((0, 0, 9), (0, 0, -1)).body == cubes[-1]
    assert world._store.state.switched.view.tolist() == cubes.ids.tolist()


@pytest.mark.parametrize("how", ["remove", "teleport", "teleport asleep", "filter", "shape"])
def test_lost_support(how):
    world, (lower, upper), far = stacks()
    {
        "remove": lambda: world.remove(lower),
        "teleport": lambda: lower.set(position=(4, 0, 0.5)),
        "teleport asleep": lambda: lower.set(position=(4, 0, 0.5), asleep=True),
        "filter": lambda: lower.set(mask=0, motion="static"),
        "shape": lambda: lower.set(shape=None),
    }[how]()
    assert not upper.asleep
    world.step(60)
    assert [lower.id, upper.id] in world.events.ended.tolist()
    landing = world.events.began_step[(world.events.began == (0, upper.id)).all(axis=1)]
    assert landing / 60 == pytest.approx([0.452], abs=2 / 60)
    assert far.asleep.all()


def test_a_platform_starts_under_a_sleeper():
    world = World(sleep=True)
    slab = world.add_body(Box(20, 20, 1), position=(0, 0, -0.5), motion="kinematic")
    cube = world.add_body(CUBE, position=(0, 0, 0.5), mass=1)
    world.step(90)
    assert cube.asleep
    slab.velocity = (1, 0, 0)
    world.step(120)
    assert cube.position[0] == pytest.approx(1.898, abs=0.02)
    assert len(world.events.began) == len(world.events.ended) == 0


@pytest.mark.parametrize("motion", ["static", "kinematic"])
def test_a_cube_sleeps_in_a_trigger(motion):
    world = grounded()
    zone = world.add_body(Box(3, 3, 2), position=(0, 0, 0.9), trigger=True, motion=motion)
    cube = world.add_body(CUBE, position=(0, 0, 4))
    world.step(240)
    assert cube.asleep
    assert (world.events.entered.tolist(), len(world.events.left)) == ([[zone.id, cube.id]], 0)
    world.remove(cube)
    world.step(5)
    assert (world.events.left.tolist(), len(world.events.entered)) == ([[1, 2]], 0)


@pytest.mark.parametrize(
    "edit",
    [
        lambda world, near: near[0].apply_force((0, 0, 1)),
        lambda world, near: near[2].apply_impulse((0.01, 0, 0)),
        lambda world, near: near[1].set(asleep=False),
        lambda world, near: near[1].set(friction=0.1),
        lambda world, near: world.add_body(CUBE, position=(1, 0, 0.5), motion="static"),
        lambda world, near: world.add_joint(Ball((0, 0, 3)), near[2]),
    ],
)
def test_an_edit_wakes_a_whole_island_at_once_and_no_other(edit):
    world, near, far = stacks(3)
    edit(world, near)
    assert not near.asleep.any()
    assert far.asleep.all()
    world.step(20)
    assert not near.asleep.any()
    assert world.settle()
    assert near.asleep.all()


@pytest.mark.parametrize(
    ("setting", "value", "wakes"),
    [
        ("gravity", (0, 0, 1), True),
        ("gravity", (0, 0, -9.81), False),
        ("sleep", False, True),
        ("dt", 0.01, False),
    ],
)
def test_settings(setting, value, wakes):
    world, near, _ = stacks()
    setattr(world, setting, value)
    assert near.asleep.tolist() == [not wakes] * 2


@pytest.mark.parametrize("motion", ["dynamic", "kinematic"])
def test_a_hit_finds_the_island_awake_in_the_same_step(motion):
    def outcome(asleep):
        world = World(gravity=(0, 0, 0))
        row = world.add_bodies(CUBE, position=[(x, 0, 0) for x in range(4)], asleep=asleep)
        world.add_body(Sphere(0.3), position=(-5, 0.1, 0), velocity=(60, 0, 0), motion=motion)
        world.step(3)
        assert row.asleep.all() == asleep
        world.step(5)
        assert row.velocity[-1, 0] > 0.1
        return world.bodies.position

    assert_array_equal(outcome(True), outcome(False))


def test_what_cannot_collide_does_not_wake():
    world, _, _ = stacks()
    world.add_body(Sphere(0.3), position=(-3, 0, 1), velocity=(5, 0, 0), gravity_scale=0, mask=2)
    for _ in range(60):
        world.step()
        assert world.stats.moving == 1


def test_an_abandoned_step_and_a_query_wake_nothing():
    world, near, _ = stacks()
    ball = world.add_body(Sphere(0.3), position=(-1.5, 0, 1), velocity=(60, 0, 0))
    assert set(near.ids) < set(pipeline.build(world).dynamics.ids)
    assert world.cast_ray((0, 0, 9), (0, 0, -1)).body == near[1]
    assert near.asleep.all()
    world.remove(ball)
    world.step()
    assert (world.stats.moving, len(world.events.ended)) == (0, 0)


def chain():
    """Three links that hang far apart, the middle one without a shape."""
    world = World(sleep=True)
    links = world.add_bodies(
        [Sphere(0.1), None, Sphere(0.1)], position=[(0, 0, -z) for z in (1, 2, 3)], mass=1
    )
    hook = world.add_body(None, motion="kinematic")
    ends = [hook, *links]
    joints = [
        world.add_joint(Distance(a.position, b.position), a, b) for a, b in zip(links, ends, strict=False)
    ]
    assert world.settle()
    assert links.asleep.all()
    return world, hook, links, joints


@pytest.mark.parametrize(
    "edit",
    [
        lambda world, hook, links, joints: links[2].apply_impulse((1, 0, 0)),
        lambda world, hook, links, joints: hook.move_to((0, 0, 1), steps=30),
        lambda world, hook, links, joints: world.remove(hook),
        lambda world, hook, links, joints: world.remove(joints[0]),
        lambda world, hook, links, joints: joints[2].apply_effort(1),
        lambda world, hook, links, joints: setattr(joints[2], "limits", (0, 3)),
    ],
)
def test_joints_carry_waking(edit):
    _, _, links, _ = parts = chain()
    edit(*parts)
    assert not links.asleep.any()


def test_a_hit_wakes_through_joints():
    world, _, links, _ = chain()
    world.add_body(Sphere(0.1), position=(-1, 0, -3), velocity=(10, 0, 0), gravity_scale=0)
    for _ in range(8):
        world.step()
        assert len(set(links.asleep)) == 1
    assert not links.asleep.any()


def test_gears_sleep_and_wake_together():
    world = World(sleep=True)
    wheels = world.add_bodies(Sphere(0.2), position=[(0, 0, 0), (5, 0, 0)])
    hinges = world.add_joints(Hinge(wheels.position, (0, 0, 1)), wheels)
    world.couple(hinges[1], hinges[0], ratio=0.001)
    assert world.settle()
    assert wheels.asleep.all()
    wheels[0].angular_velocity = (0, 0, 1)
    assert not wheels.asleep.any()
    world.step(60)
    assert hinges[1].position == pytest.approx(0.001, rel=0.01)


@pytest.mark.parametrize("cause", ["force", "effort", "motor", "platform", "conveyor", "weak gravity", None])
def test_what_is_driven_stays_awake_however_slow(cause):
    world = World(sleep=True, gravity=(0, 0, -0.001 if cause == "weak gravity" else -9.81))
    floor = world.add_body(Box(9, 9, 1), position=(0, 0, -0.5), motion="kinematic")
    cube = world.add_body(CUBE, position=(0, 0, 2 if cause == "weak gravity" else 0.5))
    if cause == "force":
        cube.apply_force((1, 0, 0), steps=100)
    elif cause == "effort":
        world.add_joint(Hinge((0, 0, 0), (0, 0, 1)), cube).apply_effort(1, steps=100)
    elif cause == "motor":
        world.add_joint(Hinge((0, 0, 0), (0, 0, 1), motor=Motor(velocity=0.001)), cube)
    elif cause in ("platform", "conveyor"):
        setattr(floor, "velocity" if cause == "platform" else "surface_velocity", (0.001, 0, 0))
    world.step(90)
    assert cube.asleep == (cause is None)


def test_asleep_as_given_without_the_setting():
    world = grounded(sleep=False)
    hovering = world.add_bodies(CUBE, position=[(0, 0, 3), (0, 0, 4)], asleep=True)
    world.add_body(CUBE, position=(0, 0, 5), asleep=True)
    hovering[0].asleep = True
    world.step(30)
    assert hovering.position[:, 2].tolist() == [3, 4]
    world.add_body(Sphere(0.2), position=(0, 0, 7))
    assert world.settle()
    assert_allclose(hovering.position[:, 2], (0.5, 1.5), atol=0.01)
    assert not world.bodies.asleep.any()


def test_settle_only_steps():
    (world, twin) = worlds = grounded(sleep=False), grounded(sleep=False)
    for each in worlds:
        each.add_body(CUBE, position=(0, 0, 2))
    assert not world.settle(0.25)
    assert world.time == pytest.approx(0.25)
    assert world.settle()
    assert world.time == pytest.approx(math.sqrt(3 / 9.81) + 0.5, abs=0.15)
    assert world.events.began.tolist() == [[0, 1]]
    twin.step(round(world.time * 60))
    for name in "position", "velocity", "rest_time":
        assert_array_equal(world._store.bodies.view[name], twin._store.bodies.view[name])
    world.add_body(Sphere(0.5), position=(5, 0, 0.5), velocity=(1, 0, 0))
    assert not world.settle(2)
    with pytest.raises(ValueError, match="max_seconds"):
        world.settle(math.nan)


@pytest.mark.parametrize("seed", range(6))
def test_caches_never_decide_who_sleeps(seed):
    """One twin is queried and has incremental trees. The other gets a fresh driver every few steps."""

    def history(fresh):
        world, rng, told = grounded(incremental_dynamic=not fresh), np.random.default_rng(seed), []
        shapes = Box(0.6, 0.5, 0.4), Box(1, 1, 0.2), Capsule(0.2, 0.4)

        def somewhere():
            return (*rng.uniform(-4, 4, 2), rng.uniform(0.4, 1.5))

        world.add_bodies(
            [shapes[i % 3] for i in range(40)], position=[somewhere() for _ in range(40)], angular_damping=3
        )

        def edit():
            body, other = (world.bodies[int(i)] for i in rng.choice(range(1, len(world.bodies)), 2, False))
            edits = [
                lambda: world.remove(body),
                lambda: body.set(position=somewhere(), asleep=rng.random() < 0.3),
                lambda: body.apply_impulse(rng.normal(0, 2, 3) * body.mass),
                lambda: world.add_body(shapes[0], position=somewhere(), asleep=rng.random() < 0.3),
                lambda: world.add_joint(
                    Distance(body.position, other.position), body, other, break_force=2e3
                ),
                lambda: body.set(motion=rng.choice(["static", "kinematic", "dynamic", "dynamic"])),
                lambda: world.add_body(shapes[1], position=(*somewhere()[:2], 0), motion="static"),
                lambda: body.set(trigger=rng.random() < 0.3, friction=rng.random()),
                lambda: setattr(world, "contact_margin", rng.uniform(0.01, 0.05)),
            ]
            edits[rng.integers(len(edits))]()

        for round in range(150):
            edit()
            if round == 100:
                world.remove(world.bodies[1 : len(world.bodies) * 2 // 3])
            told.append(world.bodies.asleep.tolist())
            if fresh and round % 3 == 0:
                world._store.state.renumbered, world._started = True, Driver(world._store)
            world.step(int(rng.integers(1, 20)))
            events, dormant = world.events, world._store.state.dormant.view[["a", "b"]].tolist()
            told.append(
                (events.began.tolist(), events.ended.tolist(), dormant, world.bodies.position.tobytes())
            )
            if not fresh:
                world.cast_ray((0, 0, 5), (0, 0, -1))
        return told

    told = history(False)
    assert told == history(True)
    assert 0.2 < np.concatenate(told[::2]).mean() < 0.9


def test_a_step_looks_only_at_the_touches_of_bodies_that_move():
    world, near, far = stacks(3)
    state, checksums = world._store.state, []
    world.step()
    assert (len(state.touching), len(state.dormant)) == (0, 6)
    near[0].apply_impulse((0.01, 0, 0))
    snapshots = []
    for step in range(60):
        snapshots.append(world.snapshot())
        world.step()
        checksums.append(world.checksum())
        assert len(world.events.began) + len(world.events.ended) == 0
        if step == 0:
            assert state.touching.view["b"].tolist() == near.ids.tolist()
            assert state.dormant.view["b"].tolist() == far.ids.tolist()
    assert (len(state.touching), len(state.dormant)) == (0, 6)
    for step in np.random.default_rng(0).permutation(60):
        world.restore(snapshots[step])
        world.step()
        assert world.checksum() == checksums[step]


def test_rewinding_to_where_a_body_slept_before():
    world, (lower, upper), _ = stacks()
    snapshot, checksum = world.snapshot(), world.checksum()

    def future(world):
        world.remove(world.body(lower.id))
        assert not world.body(upper.id).asleep
        world.step(120)
        return world.checksum(), world.events.began.tolist(), world.events.ended.tolist()

    expected = future(world)
    world.step()
    assert upper.asleep
    world.restore(snapshot)
    assert (len(world.events.began), len(world.contacts), world.checksum()) == (0, 0, checksum)
    assert world.cast_ray((0, 0, 9), (0, 0, -1)).distance == pytest.approx(7, abs=0.01)
    other = World()
    other.restore(snapshot)
    assert future(world) == future(other) == expected


@pytest.mark.parametrize(("limit", "count"), [(0, 0), (0.01, 1), (None, 2), (1, 3)])
@pytest.mark.parametrize(("radius", "share"), [(0.5, 1), (0.01, 0.1)])
def test_sleep_speed_says_which_drifting_bodies_stop(limit, count, radius, share):
    world = World(gravity=(0, 0, 0), sleep=True, **{} if limit is None else {"sleep_speed": limit})
    speeds = np.outer([0, 0.04, 0.8, 1.2], (share, 0, 0))
    world.add_bodies(Sphere(radius), position=np.outer(range(4), (0, 2, 0)), velocity=speeds)
    for twin in pickle.loads(pickle.dumps(world)), Batch(world, 2), world:
        twin.step(40)
        assert (twin.bodies.asleep == (np.arange(4) < count)).all()
    with pytest.raises(ValueError, match="sleep_speed"):
        world.sleep_speed = -1


def test_a_step_looks_only_at_the_joints_of_bodies_that_move():
    world = World(sleep=True)
    bobs = world.add_bodies(Box(0.2, 0.2, 0.2), position=[(3 * i, 0, 0) for i in range(4)], mass=1)
    joints = [world.add_joint(Ball(np.add(bob.position, (0, 0, 1))), bob) for bob in bobs]
    assert world.settle()
    world.step()
    listed = world._driver.physics.dynamics.joint_rows
    assert len(listed) == 0
    bobs[2].mass = 3
    world.step(10)
    assert listed.view.tolist() == [2]
    weights = [np.linalg.norm(joint.force) for joint in joints]
    assert_allclose(weights, 9.81 * np.array([1, 1, 3, 1]), rtol=0.01)
