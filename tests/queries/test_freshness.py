"""Queries see the world as it is now, and leave no trace."""

import numpy as np
import pytest

from jostle import Box, Character, Plane, Sphere, World, pipeline

DOWN = (0, 0, -1)


def seen_at(world, x):
    """What each kind of query finds above x."""
    ball = Sphere(0.1)
    hits = [
        world.cast_ray((x, 0, 5), DOWN),
        world.cast_shape(ball, (x, 0, 5), DOWN),
        world.closest((x, 0, 0), 1.0),
        world.closest_to_shape(ball, (x, 0, 0), max_distance=1),
    ]
    lists = [
        [hit.body for hit in world.cast_ray_all((x, 0, 5), DOWN)],
        world.overlap(ball, (x, 0, 0)),
        world.overlap_bounds((x, 0, 0), (x, 0, 0)),
    ]
    (found,) = {hit and hit.body for hit in hits} | {next(iter(bodies), None) for bodies in lists}
    return found


@pytest.mark.parametrize("incremental", [False, True])
@pytest.mark.parametrize("motion", ["static", "kinematic", "dynamic"])
def test_fresh_query(motion, incremental):
    world = World(gravity=(0, 0, 0), incremental_static=incremental, incremental_dynamic=incremental)
    assert seen_at(world, 0) is None
    ball = world.add_body(Sphere(0.5), motion=motion)
    assert seen_at(world, 0) == ball
    ball.position = (5, 0, 0)
    assert (seen_at(world, 0), seen_at(world, 5)) == (None, ball)
    ball.scale = 12
    assert seen_at(world, 0) == ball
    ball.set(scale=1, velocity=(600, 0, 0))
    world.step()
    assert seen_at(world, 5 if motion == "static" else 15) == ball
    world.remove(ball)
    assert (seen_at(world, 5), seen_at(world, 15)) == (None, None)


def heap(**settings):
    world = World(**settings)
    world.add_body(Plane())
    places = np.random.default_rng(0).uniform((-2, -2, 0.5), (2, 2, 3), (20, 3))
    world.add_bodies([Box(0.5, 0.5, 0.5)] * 19 + [Sphere(0.3)], position=places)
    return world


def bits(world):
    bodies, contacts = world.bodies, world.contacts
    columns = (
        bodies.position,
        bodies.rotation,
        bodies.velocity,
        bodies.asleep,
        contacts.points,
        contacts.force,
    )
    return [np.asarray(column).tobytes() for column in (*columns, world.events.began, contacts.a)]


@pytest.mark.parametrize(
    "settings", [{"warm_start": False}, {"sleep": True, "warm_start": True, "incremental_dynamic": True}]
)
def test_queries_change_no_later_step(settings):
    quiet, asked = heap(**settings), heap(**settings)
    for step in range(240):
        for world in quiet, asked:
            world.step()
            if step % 80 == 79:
                world.body(step // 40).position = (0, 0, 3)
                world.body(9).apply_force((900, 0, 0), steps=2)
        stats = asked.stats
        assert asked.cast_ray((0, 0, 9), DOWN)
        assert asked.stats.seconds == stats.seconds
        assert bits(asked) == bits(quiet)


def test_queries_between_stages_and_inside_hooks():
    plain, staged, hooked, heights = heap(), heap(), heap(), []
    for _ in range(30):
        plain.step()
        physics = pipeline.build(staged)
        above = staged.body(20).position + np.array([0, 0, 0.31])
        pairs = pipeline.broadphase(physics)
        first = physics.collision.cast_ray(above, DOWN)
        contacts = pipeline.narrowphase(physics, pairs)
        pipeline.solve(physics, contacts)
        assert staged.cast_ray(above, DOWN)[:2] == first[:2]
        pipeline.integrate(physics)
        assert physics.collision.overlap_bounds(above - 0.02, above) == staged.overlap_bounds(
            above - 0.02, above
        )
        pipeline.export(physics, staged)
    assert bits(staged) == bits(plain)

    @hooked.on("contacts")
    def look(world, rows):
        ball = world.body(20)
        heights.append(
            world.cast_ray(ball.position + np.array([0, 0, 1]), DOWN, ignore=world.bodies[:20]).distance
        )

    hooked.step(30)
    assert heights == pytest.approx([0.7] * 30)
    assert bits(hooked)[:-2] == bits(plain)[:-2]


def test_a_snapshot_rewinds_queries_and_a_character_in_the_air():
    world = heap()
    hero, trails = Character(world, (-4, 0, 0)), []
    hero.move(jump=5)
    world.step()
    snapshot = world.snapshot()
    for _ in range(2):
        assert world.cast_ray((-4, 0, 9), DOWN).body == hero.body
        for _ in range(120):
            hero.move((3, 0, 0))
            world.step()
        assert world.cast_ray((-4, 0, 9), DOWN).body != hero.body
        trails.append(world.bodies.position.tobytes())
        world.restore(snapshot)
    assert trails[0] == trails[1]
