"""The six stages, and the step as a pure function of the components."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import (
    Ball,
    Box,
    Capsule,
    Compound,
    Cone,
    Cylinder,
    Hinge,
    Hull,
    Part,
    Plane,
    SimulationError,
    Sphere,
    World,
    pipeline,
)
from jostle.constants import MAX_CONSTRAINTS

MOTION = "position", "rotation", "velocity", "angular_velocity"


def heap(count=60, **settings):
    rng, world = np.random.default_rng(0), World(**settings)
    world.add_body(Plane())
    dumbbell = Compound([Part(Sphere(0.2), position=(x, 0, 0)) for x in (-0.2, 0.2)])
    shapes = Sphere(0.3), Box(0.5, 0.4, 0.6), Capsule(0.2, 0.4), Cylinder(0.3, 0.4), Cone(0.3, 0.5), dumbbell
    shapes += (Hull(rng.uniform(-0.35, 0.35, (12, 3))),)
    side = round(count ** (1 / 3)) + 1
    places = np.array(np.unravel_index(range(count), (side,) * 3))[::-1].T * 0.9 + (0, 0, 0.5)
    bodies = world.add_bodies(
        [shapes[i % 7] for i in range(count)],
        position=places,
        rotation=Rotation.random(count, rng),
        restitution=rng.choice([0, 0.5], count),
        rolling_friction=rng.choice([0, 0.02], count),
    )
    for i in range(0, count - 1, 5):
        middle = places[i : i + 2].mean(axis=0)
        kind = Ball(middle) if i % 2 else Hinge(middle, (0, 1, 0), limits=(-1, 1))
        world.add_joint(kind, bodies[i], bodies[i + 1], exact=i % 3 == 0)
    return world


def bits(world):
    return [getattr(world.bodies, name).tobytes() for name in MOTION]


def step_by_stages(world):
    physics = pipeline.build(world)
    pairs = pipeline.broadphase(physics)
    contacts = pipeline.narrowphase(physics, pairs)
    pipeline.solve(physics, contacts)
    pipeline.integrate(physics)
    before = bits(world)
    pipeline.export(physics, world)
    return before


def test_the_six_calls_equal_a_step_and_only_export_writes():
    staged, stepped, whole = heap(), heap(), heap()
    for _ in range(60):
        assert bits(staged) == step_by_stages(staged)
        stepped.step()
    whole.step(60)
    assert bits(staged) == bits(stepped) == bits(whole) != bits(heap())
    assert staged.time == stepped.time == whole.time


def test_a_fresh_stateless_world_continues_to_the_same_bits():
    old, fresh = heap(warm_start=False), heap(warm_start=False)
    old.step(70)
    fresh.bodies[1:].set(**{name: getattr(old.bodies[1:], name) for name in MOTION})
    old.step(70)
    fresh.step(70)
    assert bits(fresh) == bits(old)


@pytest.mark.parametrize("warm_start", [False, True])
def test_any_thread_count_gives_the_same_bits(warm_start):
    worlds = [heap(1200, threads=threads, warm_start=warm_start) for threads in (1, 2, 3, 8)]
    for _ in range(8):
        for world in worlds:
            world.step(5)
        assert all(bits(world) == bits(worlds[0]) for world in worlds)


def test_stages_out_of_turn_are_refused():
    world, other = heap(8), heap(8)
    physics = pipeline.build(world)
    with pytest.raises(ValueError, match="next stage is broadphase"):
        pipeline.integrate(physics)
    pairs = pipeline.broadphase(physics)
    with pytest.raises(ValueError, match="pairs must be"):
        pipeline.narrowphase(physics, pipeline.broadphase(pipeline.build(other)))
    with pytest.raises(ValueError, match="another world"):
        pipeline.export(physics, other)
    world.remove(world.bodies[3])
    with pytest.raises(ValueError, match="world has changed"):
        pipeline.narrowphase(physics, pairs)
    other.remove(other.bodies[3])
    world.step(5)
    other.step(5)
    assert bits(world) == bits(other)


@pytest.mark.parametrize("seed", range(10))
def test_the_trees_find_exactly_the_pairs_that_brute_force_does(seed):
    rng, world = np.random.default_rng(seed), World(gravity=(0, 0, 0), threads=1 + seed % 3)
    count, spread = [(5, 2), (40, 3), (700, 9), (2500, 20), (900, 0.1)][
        seed % 5
    ]  # The last fills the stacks.
    centers, sizes = rng.uniform(-spread, spread, (count, 3)), rng.lognormal(0, 0.6, (count, 3))
    centers[0] += 1e6 * (seed > 4)
    motion = rng.choice(["dynamic", "static", "kinematic"], count, p=(0.6, 0.3, 0.1))
    layer, mask, group = rng.integers(1, 8, count), rng.integers(1, 8, count), rng.integers(-2, 3, count)
    world.add_bodies(
        [Box(*size) for size in sizes], position=centers, motion=motion, layer=layer, mask=mask, group=group
    )
    a, b = np.triu_indices(count, 1)
    apart = (np.abs(centers[a] - centers[b]) - (sizes[a] + sizes[b]) / 2).max(axis=1) - world.contact_margin
    meet = (layer[a] & mask[b] > 0) & (layer[b] & mask[a] > 0)
    allowed = np.where((group[a] == group[b]) & (group[a] != 0), group[a] > 0, meet)
    wanted = (apart < 0) & allowed & ((motion[a] == "dynamic") | (motion[b] == "dynamic"))
    assert np.abs(apart).min() > 1e-5  # no pair hangs on rounding
    pairs = pipeline.broadphase(pipeline.build(world))
    assert (pairs.a.tolist(), pairs.b.tolist()) == (a[wanted].tolist(), b[wanted].tolist())


def test_a_thousand_contacts_on_one_body():
    world = World()
    world.add_body(Plane())
    tray = world.add_body(Box(34, 34, 0.5), position=(0, 0, 0.25), mass=500)
    places = [(i % 32 - 15.5, i // 32 - 15.5, 0.8) for i in range(1000)]
    balls = world.add_bodies(Sphere(0.3), position=places, mass=1)
    world.step(60)
    assert world.stats.contacts == 1001
    assert balls.position[:, 2] == pytest.approx(0.8, abs=0.002)
    assert np.abs(tray.velocity).max() < 1e-3


@pytest.mark.slow
@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "count"), [(Sphere(0.1), 1000), (Box(0.2, 0.2, 0.2), 250)], ids=["balls", "cubes"]
)
def test_bodies_at_one_point_come_apart(shape, count):
    world = World(gravity=(0, 0, 0))
    bodies = world.add_bodies(shape, position=np.zeros((count, 3)))
    world.step()
    assert world.stats.pairs == count * (count - 1) // 2
    world.step(120)
    assert world.stats.pairs < 20 * count
    assert np.linalg.norm(bodies.velocity, axis=1).max() < (5 if isinstance(shape, Sphere) else 6)


def test_a_distant_body_changes_nothing_else():
    near, far = heap(), heap()
    far.add_body(Sphere(1), position=(1e6, 0, 5))
    near.step(60)
    far.step(60)
    assert far.bodies.position[:-1].tobytes() == near.bodies.position.tobytes()
    assert far.bodies.position[-1] == pytest.approx((1e6, 0, 1), abs=0.001)


def test_a_step_that_would_overflow_is_not_taken():
    world = heap(8)
    rocket = world.add_body(Sphere(1), position=(50, 0, 5), name="rocket", mass=1e-6)
    rocket.apply_torque((1e15, 1e15, 0))
    before = bits(world)
    with pytest.raises(SimulationError, match="rocket"):
        world.step(3)
    assert (bits(world), world.time) == (before, 0)
    world.remove(rocket)
    world.step()


def test_the_static_tree_is_kept_until_a_static_body_changes():
    world = heap(8)
    news = [world.step() or world.stats.static_tree for _ in range(2)]
    world.bodies[1].position = (9, 9, 9)
    news.append(world.step() or world.stats.static_tree)
    world.bodies[0].position = (0, 0, -1)
    news.append(world.step() or world.stats.static_tree)
    assert news == ["rebuilt", "kept", "kept", "rebuilt"]
    assert world.stats.dynamic_tree == "rebuilt"


def test_a_step_with_too_many_contacts_is_refused():
    world = jostle.World()
    world.add_body(jostle.Plane())
    world.add_body(jostle.Sphere(1), position=(0, 0, 1))
    before, physics = world.checksum(), pipeline.build(world)
    contacts = pipeline.narrowphase(physics, pipeline.broadphase(physics))
    world._driver.physics.contacts.manifolds._header[1] = MAX_CONSTRAINTS + 1  # real ones take 10 GB
    with pytest.raises(jostle.SimulationError, match="at most 67,108,864 contacts"):
        pipeline.solve(physics, contacts)
    assert world.checksum() == before


def test_a_crowd_does_not_multiply_the_colors_of_a_large_world():
    world, places = jostle.World(threads=2), np.indices((70, 70, 1)).reshape(3, -1).T
    world.add_body(jostle.Box(40, 3, 1), position=(19, 1, -0.9))
    world.add_bodies(jostle.Sphere(0.4), position=places)
    world.step()
    solver = world._driver.physics.solver
    assert len(solver.colors) == solver.color_count > 64
