"""Updated trees give what rebuilt ones give, and stay as good."""

import numpy as np
import pytest

from jostle import Box, Capsule, Plane, Sphere, World

SHAPES = Box(0.8, 0.8, 0.8), Sphere(0.4), Capsule(0.2, 0.6)
UPDATED = {"incremental_static": True, "incremental_dynamic": True}


def edit(world, rng):
    bodies, place = world.bodies[1:], rng.uniform((-6, -6, 0), (6, 6, 3))
    body, motion = bodies[rng.integers(len(bodies))], rng.choice(["static", "static", "dynamic", "kinematic"])
    match rng.integers(6):
        case 0:
            world.add_body(SHAPES[rng.integers(3)], position=place, motion=motion)
        case 1:
            world.remove(body)
        case 2:
            body.position = place
        case 3:
            body.position += rng.uniform(-0.1, 0.1, 3)
        case 4:
            body.scale = rng.uniform(0.5, 2)
        case 5:
            body.set(motion=motion, velocity=(0, 0, 0))


@pytest.mark.parametrize("sleep", [False, True])
def test_the_same_bits_over_a_thousand_steps_of_random_edits(sleep):
    histories, news = [], set()
    for settings in {}, UPDATED:
        rng, world, history = np.random.default_rng(1), World(sleep=sleep, **settings), []
        world.add_body(Plane())
        places = rng.uniform((-6, -6, 0), (6, 6, 3), (150, 3))
        world.add_bodies(SHAPES * 50, position=places, motion=["static", "dynamic"] * 75)
        for step in range(1000):
            for _ in range(rng.integers(3)):
                edit(world, rng)
            if step % 7 == 0:
                hits = world.cast_rays(*rng.uniform(-5, 5, (2, 40, 3)))
                history.append(hits.body.tobytes() + hits.distance.tobytes())
            world.step()
            history.append((world.stats.pairs, hash(world.bodies.position.tobytes())))
            news.add((world.stats.static_tree, world.stats.dynamic_tree))
        histories.append(history)
    assert histories[0] == histories[1]
    assert {("updated", "updated"), ("kept", "updated"), ("rebuilt", "rebuilt")} <= news


@pytest.mark.parametrize("incremental", [False, True])
def test_stats_say_what_became_of_the_trees(incremental):
    world = World(incremental_static=incremental, incremental_dynamic=incremental)
    places = np.indices((10, 10, 1)).reshape(3, -1).T * 3.0
    posts = world.add_bodies(Box(1, 1, 1), position=places, motion="static")
    world.add_bodies(Sphere(0.5), position=places + 1.5)
    changed = "updated" if incremental else "rebuilt"

    def news():
        world.step()
        return world.stats.static_tree, world.stats.dynamic_tree

    assert news() == ("rebuilt", "rebuilt")
    assert news() == ("kept", changed)
    posts[0].friction = 0.1
    assert news() == ("kept", changed)
    posts[0].position = (9, 9, 9)
    assert news() == (changed, changed)
    world.remove(posts[1])
    world.cast_ray((0, 0, 0), (1, 0, 0))
    assert news() == (changed, changed)
    world.cast_ray((0, 0, 0), (1, 0, 0))
    world.remove(posts[2])
    world.cast_ray((0, 0, 0), (1, 0, 0))  # A query after a mere edit updates any tree.
    assert news() == ("updated", changed)
    assert news() == ("kept", changed)


def visits(world, tree, points):
    """How many nodes a search for a point opens, on average."""
    nodes = world._driver.physics.collision.trees[tree].tree.nodes.view["children"]
    boxes = nodes["bounds"].transpose(0, 3, 1, 2)[nodes["link"] > 0]
    return (
        1
        + ((boxes[:, 0] <= points[:, None]) & (points[:, None] <= boxes[:, 1])).all(axis=2).sum(axis=1).mean()
    )


@pytest.mark.parametrize(("tree", "motion"), [(0, "static"), (1, "kinematic")])
def test_a_search_costs_no_more_after_a_long_run(tree, motion):
    costs = []
    for settings in {}, UPDATED:
        rng, world = np.random.default_rng(0), World(**settings)
        places, velocities = rng.uniform(-30, 30, (2000, 3)), rng.normal(size=(2000, 3))
        bodies = world.add_bodies(Sphere(0.5), position=places, velocity=velocities, motion=motion)
        for step in range(1000):
            bodies[rng.choice(2000, 10, replace=False)].position = rng.uniform(-30, 30, (10, 3))
            world.step()
            if step % 37 == 0:
                costs.append(visits(world, tree, rng.uniform(-30, 30, (100, 3))))
    rebuilt, updated = np.reshape(costs, (2, -1))
    assert (updated / rebuilt).max() < 1.5
