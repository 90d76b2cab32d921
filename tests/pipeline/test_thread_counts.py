"""Scenes that are large enough for every parallel loop give the same bits on any number of threads."""

import numpy as np
import pytest

from jostle import Ball, Box, Capsule, Hinge, Hull, Plane, Sphere, World

STEPS = 25


def grid(*counts):
    return np.indices(counts).reshape(3, -1).T.astype(float)


def heap(world, chance):
    """One island, of every kind of pair."""
    shapes = [Box(0.8, 0.8, 0.8), Sphere(0.45), Capsule(0.3, 0.3), Hull(chance.uniform(-0.45, 0.45, (12, 3)))]
    places = grid(14, 14, 6) * 0.88 + (0, 0, 0.45) + chance.uniform(-0.02, 0.02, (1176, 3))
    bodies = world.add_bodies(
        [shapes[i] for i in chance.choice(4, 1176, p=(0.4, 0.3, 0.2, 0.1))], position=places
    )
    bodies[::50].restitution, bodies[7::100].trigger, bodies[::9].layer = 0.5, True, 2
    return bodies


def towers(world, chance):
    """Many islands."""
    places = grid(16, 16, 5) * (3, 3, 1.01) + (0, 0, 0.5) + chance.uniform(0, 0.01, (1280, 3))
    return world.add_bodies(Box(1, 1, 1), position=places)


def curtain(world, chance):
    """One island of joints and contacts."""
    places = grid(1, 30, 36) * 0.5 + (0, 0, 0.25)
    beads = world.add_bodies(Sphere(0.26), position=places, velocity=chance.normal(0, 2, places.shape))
    for i, place in enumerate(places):
        if i % 36:
            world.add_joint(Ball(place - (0, 0, 0.25)), beads[i], beads[i - 1], collide=i % 2 == 0)
        if i >= 36 and i % 3 == 0:
            world.add_joint(
                Hinge(place - (0, 0.25, 0), (0, 0, 1), limits=(-0.1, 0.1)), beads[i], beads[i - 36]
            )
    return beads


def history(world):
    """Halfway, so many bodies go that the others are renumbered."""
    notes = []
    for step in range(STEPS):
        if step == STEPS // 2:
            world.remove(world.bodies[np.flatnonzero(world.bodies.tag == 1)])
        world.step()
        events, contacts = world.events, world.contacts
        notes += [array.tobytes() for array in (events.began, events.ended, contacts.a, contacts.force)]
    return world.checksum(), notes


@pytest.mark.parametrize(
    "settings",
    [{"warm_start": False}, {"warm_start": True, "incremental_dynamic": True}],
    ids=["plain", "stateful"],
)
@pytest.mark.parametrize(("scene", "islands"), [(heap, False), (towers, True), (curtain, False)])
def test_any_number_of_threads_gives_the_same_history(scene, islands, settings):
    world = World(threads=1, **settings)
    world.add_body(Plane())
    world.add_bodies(Sphere(0.1), position=grid(40, 40, 1) - (99, 99, 9), motion="static", tag=1)
    scene(world, np.random.default_rng(0))[::10].tag = 1
    start, expected = world.snapshot(), history(world)
    assert len(world.contacts) > 20
    for threads in 2, 3, 8, 2, 3, 8:
        world.restore(start)
        world.threads = threads
        assert history(world) == expected
    solver = world._driver.physics.solver
    assert len(solver.partitions) > 3 and (solver.shared_partitions == 0) == islands


@pytest.mark.parametrize("threads", [1, 2])
def test_separate_towers_are_solved_apart_in_whatever_order_they_were_added(threads):
    world = World(threads=threads)
    world.add_body(Plane())
    places = [(3 * x, 3 * y, z + 0.5) for x in range(20) for y in range(20) for z in range(4)]
    cubes = world.add_bodies(Box(1, 1, 1), position=np.random.default_rng(0).permutation(places))
    world.step(2)
    solver = world._driver.physics.solver
    assert solver.shared_partitions == 0 and solver.main_partitions > 1
    towers, partitions = cubes.position[:, :2].round(), solver.vertices.view["partition"][1:]
    assert len(np.unique(np.column_stack([towers, partitions]), axis=0)) == 400
