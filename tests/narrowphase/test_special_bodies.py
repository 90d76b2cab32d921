"""Contacts of triggers, of bodies with locked axes, of very small bodies and of very large compounds."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from solids import random_shape
from throwing import CONVEX

from jostle import Box, Capsule, Compound, Cylinder, Hull, Mesh, Part, Plane, Sphere, World

WEIGHTLESS = {"gravity": (0, 0, 0)}
SHEET = Mesh([(0, -60, -60), (0, 60, -60), (0, 0, 90)], [[0, 1, 2]])
GATES = {
    "box": {"shape": Box(0.02, 100, 4), "trigger": True},
    "triangle": {"shape": SHEET, "trigger": True, "motion": "static"},
    "part": {
        "shape": Compound([Part(Box(0.02, 100, 4), trigger=True), Part(Box(1, 1, 1), (0, 0, -9))]),
        "motion": "static",
    },
    "moving": {"shape": Box(0.02, 100, 4), "trigger": True, "motion": "kinematic", "velocity": (-20, 0, 0)},
}


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("kind", [*CONVEX, "compound"])
def test_fast_bodies_enter_and_leave_a_thin_trigger_once(kind, gate):
    rng, world = np.random.default_rng(0), World(**WEIGHTLESS)
    world.add_body(**GATES[gate])
    shape = (
        Compound([Sphere(0.1), Box(0.3, 0.1, 0.1)]) if kind == "compound" else random_shape(kind, rng, 0.4)
    )
    starts = [(-5 - i / 12, i, 0) for i in range(20)]
    bodies = world.add_bodies(shape, position=starts, velocity=(100, 0, 0), angular_velocity=(1, 2, 3))
    world.step(20)
    for crossings in world.events.entered, world.events.left:
        assert sorted(crossings[:, 1]) == bodies.ids.tolist()
    assert (bodies.velocity == (100, 0, 0)).all()


def test_a_trigger_behind_a_wall_or_beside_the_path_is_not_entered():
    world = World(**WEIGHTLESS)
    world.add_body(Box(0.1, 2, 2), motion="static")
    world.add_bodies(Box(0.02, 2, 2), position=[(0.3, 0, 0), (0, 5 + 1.103, 0)], trigger=True)
    world.add_bodies(Sphere(0.1), position=[(-1, 0, 0), (-1, 5, 0)], velocity=(100, 0, 0))
    world.step(5)
    assert len(world.events.entered) == 0


def flat_hull(sides):
    angles = np.arange(sides) * 2 * np.pi / sides
    return Hull([(0.5 * np.cos(angle), 0.5 * np.sin(angle), z) for angle in angles for z in (-0.05, 0.05)])


@pytest.mark.parametrize("other", ["dynamic", "static"])
@pytest.mark.parametrize(
    ("shape", "width"),
    [(Box(1, 1, 0.1), 1), (Cylinder(0.5, 0.1), 1), (flat_hull(6), 0.86), (Compound([Box(1, 1, 0.1)]), 1)],
    ids=repr,
)
def test_thin_bodies_in_a_plane_part_within_it(shape, width, other):
    """The shortest way out lies along the locked axis."""
    world = World(**WEIGHTLESS)
    tiles = world.add_bodies(
        shape, position=[(0, 0, 0), (0.6, 0.1, 0)], motion=[other, "dynamic"], lock="z rx ry"
    )
    world.step(180)
    assert np.linalg.norm(np.subtract(*tiles.position)) > width - 0.01 and not tiles.position[:, 2].any()


@pytest.mark.parametrize("brick", [Box(0.1, 0.1, 0.1), Cylinder(0.05, 0.1)], ids=repr)
@pytest.mark.parametrize("side", [6, 24])
def test_large_compounds_rest_on_each_other(side, brick):
    world, places = World(), np.mgrid[0:side, 0:side, 0:1].reshape(3, -1).T / 10
    world.add_body(Plane())
    plate = Compound([Part(brick, position=place) for place in places])
    plates = world.add_bodies(plate, position=[(0, 0, 0.05), (0.03, 0.01, 0.15)])
    for _ in range(24):
        world.step()
        assert abs(plates.velocity).max() < 0.05


@pytest.mark.parametrize(("size", "count"), [(2, 1), (0.04, 0)])
def test_the_margin_suits_the_size_of_a_body(size, count):
    world = World(**WEIGHTLESS)
    world.add_bodies(Cylinder(size / 2, size), position=[(0, 0, 0), (0, 0, size + 0.01)])
    world.step()
    assert world.stats.contacts == count


def test_stats_count_the_leaf_pairs_and_those_that_left_the_lanes():
    world = World(**WEIGHTLESS)
    world.add_body(Plane())
    world.add_body(
        Compound([Part(Capsule(0.1, 0.2), position=(x, 0, 0)) for x in range(3)]), position=(0, 0, 0.2)
    )
    world.add_bodies(Cylinder(0.5, 1), position=[(9, 0, 9), (9.01, 0, 9.02)])  # a deep overlap needs EPA
    world.step()
    assert (world.stats.leaf_pairs, world.stats.leaf_pairs_in_lanes) == (4, 3)


def test_spinning_planks_in_a_plane_have_the_same_bits_beside_a_compound():
    """A hit late in the step whose way out is locked goes on to GJK, whatever shares its lanes."""
    rng, results = np.random.default_rng(0), []
    turns, spins = rng.uniform(0, 3, (800, 1)), rng.normal(0, 25, (800, 1)) * (0, 1, 0)
    places = np.array([(i % 2 - 0.5, i // 2 * 5, 0) for i in range(800)])
    for height in 0.6, 50:
        world = World(**WEIGHTLESS)
        planks = world.add_bodies(
            Box(1, 0.002, 0.3),
            position=places,
            rotation=Rotation.from_euler("y", turns),
            angular_velocity=spins,
            lock="y rx rz",
        )
        beside = np.add(places[::2], (20, 0, 0))
        world.add_bodies(Box(3, 3, 1), position=beside - (0, 0, 0.5), motion="static")
        sled = Compound([Part(Box(1, 1, 1), position=(x, 0, 0)) for x in (-0.5, 0.5)])
        world.add_bodies(sled, position=np.add(beside, (0, 0, height)), velocity=(0, 0, -12))
        world.step()
        results.append(planks.angular_velocity.tobytes())
    assert results[0] == results[1]
