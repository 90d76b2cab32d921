"""The leaf pairs that have no closed form, against brute force."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from solids import random_shape

import jostle
from jostle import Box, Compound, HeightField, Hull, Plane, pipeline
from jostle.constants import SLOP
from jostle.shapes.surface import triangles

KINDS = "hull", "hull", "box", "sphere", "capsule"


def contacts_of(world):
    physics = pipeline.build(world)
    return pipeline.narrowphase(physics, pipeline.broadphase(physics))


def by_pair(contacts):
    """For each two bodies, the normal, points and depths of each manifold, the deepest first."""
    found = defaultdict(list)
    for i, count in enumerate(contacts.count):
        manifold = contacts.normal[i], contacts.points[i, :count], contacts.depths[i, :count]
        found[contacts.a[i], contacts.b[i]].append([np.array(part) for part in manifold])
    return {pair: sorted(each, key=lambda manifold: -manifold[2].max()) for pair, each in found.items()}


def signed_distance(solid, point):
    """From the surface of a `ConvexHull`, by looking at every face and edge."""
    heights = solid.equations @ [*point, 1]
    if heights.max() <= 0:
        return heights.max()
    tails = solid.points[solid.simplices].reshape(-1, 3)
    edges = solid.points[np.roll(solid.simplices, 1, axis=1)].reshape(-1, 3) - tails
    shares = (((point - tails) * edges).sum(axis=1) / (edges * edges).sum(axis=1)).clip(0, 1)
    foot = point - solid.equations[heights.argmax(), :3] * heights.max()
    if (solid.equations @ [*foot, 1]).max() < 1e-12:
        return heights.max()
    return np.linalg.norm(tails + edges * shares[:, None] - point, axis=1).min()


@pytest.mark.parametrize("size", [0.03, 1, 5])
def test_grazing_hulls_have_the_gap_that_brute_force_finds(size):
    rng, count, expected = np.random.default_rng(4), 150, []
    world = jostle.World(gravity=(0, 0, 0))
    for i in range(count):
        corners = rng.integers(6, 40, 2)
        clouds = [
            rng.integers(-3, 4, (n + 6, 3)) / 6 if i % 2 else rng.normal(size=(n, 3)) / 3 for n in corners
        ]
        shapes = [Hull(clouds[0]), Hull(clouds[1]) if i % 5 else Box(*rng.uniform(0.05, 1, 3))]
        scales = (rng.uniform(0.5, 2, 2) * size).astype(np.float32)
        turns = Rotation.random(2, rng=rng) if i % 3 else Rotation.identity(2)
        a, b = (turns[k].apply(np.array(triangles(shapes[k]).vertices)) * scales[k] for k in range(2))
        solid = ConvexHull((a[:, None] - b).reshape(-1, 3))
        # Small weights aim at the edges and corners of the difference.
        aim = rng.dirichlet([rng.choice([0.05, 1])] * 3) @ solid.points[rng.choice(solid.simplices)]
        place = aim + rng.normal(size=3) * 10 ** rng.uniform(-5, -2.3) * min(size, 1)
        expected.append(signed_distance(solid, place))
        start = np.array([i * 30.0 * size, 1e4, 0])
        world.add_bodies(shapes, position=[start, start + place], rotation=turns, scale=scales)
    contacts, expected = contacts_of(world), np.array(expected)
    assert sorted(contacts.a) == list(range(0, 2 * count, 2))
    assert (expected > 0).sum() > count / 4 and (expected < 0).sum() > count / 8
    gaps = [-contacts.depths[i, : contacts.count[i]].max() for i in np.argsort(contacts.a)]
    assert gaps == pytest.approx(expected, abs=1.25 * SLOP)  # the snap to a face, and the error of GJK
    assert np.median(abs(gaps - expected)) < 1e-6 * size


def heap(floor, steps):
    """The floor, some shapes that have fallen on it, and their components."""
    rng, count = np.random.default_rng(5), 200
    shapes = [random_shape(KINDS[i % len(KINDS)], rng) for i in range(count)]
    world = jostle.World()
    world.add_body(floor, motion="static")
    bodies = world.add_bodies(
        shapes,
        position=np.mgrid[0:5, 0:5, 0:8].reshape(3, -1).T * 0.8 + (4, 4, 0.8),
        rotation=Rotation.random(count, rng=rng),
        angular_damping=2,
    )
    world.step(steps)
    return shapes, {name: np.array(getattr(bodies, name)) for name in ("position", "rotation")}


def rebuilt(floor, shapes, components):
    world = jostle.World(gravity=(0, 0, 0))
    world.add_body(floor, motion="static")
    world.add_bodies(shapes, **components)
    return by_pair(contacts_of(world))


FLOORS = {"plane": Plane(), "terrain": HeightField(np.random.default_rng(6).uniform(0, 0.2, (24, 24)), 0.5)}


@pytest.mark.parametrize("floor", FLOORS)
def test_a_compound_of_one_part_has_the_contacts_of_the_bare_shape(floor):
    shapes, components = heap(FLOORS[floor], 120)
    bare = rebuilt(FLOORS[floor], shapes, components)
    wrapped = rebuilt(FLOORS[floor], [Compound([shape]) for shape in shapes], components)
    touching = [pair for pair in bare if bare[pair][0][2].max() > -0.001]
    assert len(touching) > 150
    for pair in touching:
        (normal, _, depths), (own_normal, _, own_depths) = bare[pair][0], wrapped[pair][0]
        assert own_depths.max() == pytest.approx(depths.max(), abs=1e-6)
        assert own_normal == pytest.approx(normal, abs=1e-3)


@pytest.mark.parametrize("wrap", [lambda shape: shape, lambda shape: Compound([shape])], ids=["bare", "part"])
def test_an_edge_that_runs_beside_an_edge_of_a_mesh_is_not_sunk_in_it(wrap):
    """By brute force, this box is 0.089 mm deep in the terrain."""
    pose = {
        "position": [(5.982843170701501, 1.5863952349842259, 0.44030970860330837)],
        "rotation": [(0.6283955574035645, -0.25475677847862244, -0.6806015372276306, -0.2774881422519684)],
    }
    box = Box(0.6115601487855893, 0.93706656690747, 0.9600922321218406)
    (manifolds,) = rebuilt(FLOORS["terrain"], [wrap(box)], pose).values()
    assert manifolds[0][2].max() == pytest.approx(8.94e-5, abs=2e-6)


def test_a_pair_has_the_same_bits_whatever_shares_its_lanes():
    floor, (shapes, components) = FLOORS["terrain"], heap(FLOORS["terrain"], 50)
    rng = np.random.default_rng(7)
    components |= {name: rng.normal(size=(len(shapes), 3)) * 0.3 for name in ("velocity", "angular_velocity")}
    everything = rebuilt(floor, shapes, components)
    for _ in range(3):
        kept = np.flatnonzero(rng.random(len(shapes)) < 0.7)
        some = rebuilt(
            floor, [shapes[i] for i in kept], {name: rows[kept] for name, rows in components.items()}
        )
        rows = [0, *(kept + 1)]
        assert len(some) > 50
        for (a, b), manifolds in some.items():
            np.testing.assert_equal(manifolds, everything[rows[a], rows[b]])


@pytest.mark.parametrize("as_mesh", [False, True])
@pytest.mark.parametrize("speed", [0.5, 2, 6])
@pytest.mark.parametrize("seed", [8, 9, 10])
def test_hulls_that_pass_each_other_closely_are_not_deflected(seed, speed, as_mesh):
    rng, count, world = np.random.default_rng(seed), 60, jostle.World(gravity=(0, 0, 0))
    posts, movers = ([Hull(rng.normal(size=(14, 3)) * 0.3) for _ in range(count)] for _ in range(2))
    places, starts = np.arange(count)[:, None] * (0.0, 0, 10), np.zeros((count, 3))
    for i, (post, mover) in enumerate(zip(posts, movers, strict=True)):
        # Seen along x, the mover stays just outside one edge of the outline of their difference.
        outline = ConvexHull((post.points[:, None] - mover.points).reshape(-1, 3)[:, 1:])
        edge = rng.integers(len(outline.simplices))
        aside = outline.points[outline.simplices[edge]].mean(axis=0) + outline.equations[edge, :2] * 0.003
        starts[i] = places[i] + (-2 - rng.random() * speed / 60, *aside)
    shapes = [jostle.Mesh(*triangles(post)) for post in posts] if as_mesh else posts
    world.add_bodies(shapes, position=places, motion="static")
    bodies = world.add_bodies(movers, position=starts, velocity=(speed, 0, 0))
    world.step(round(4 * 60 / speed))
    assert abs(bodies.velocity - (speed, 0, 0)).max() < 1e-5 * speed


@pytest.mark.parametrize("cell", [0.17, 0.5, 3.1])
def test_a_tip_on_an_edge_or_a_vertex_of_a_mesh_is_held_up(cell):
    world = jostle.World()
    spike = Hull([(0, 0, -0.6), (0.3, 0, 0.2), (-0.15, 0.25, 0.2), (-0.15, -0.25, 0.2)])
    world.add_body(HeightField(np.zeros((16, 16)), cell), motion="static")
    places = np.mgrid[3:12:0.5, 3:12:0.5].reshape(2, -1).T * cell
    world.add_bodies(spike, position=np.column_stack([places, np.full(len(places), 0.599)]), group=-1)
    found = by_pair(contacts_of(world))
    assert len(found) == len(places)
    for ((normal, _, depths),) in found.values():
        assert normal == pytest.approx([0, 0, 1], abs=1e-6) and depths == pytest.approx(0.001, abs=1e-6)


def test_a_hull_that_is_far_from_its_own_origin_has_precise_depths():
    world, cube, far = jostle.World(), triangles(Box(1, 1, 1)).vertices, np.array([3000.3, -2000.1, 1000.7])
    world.add_body(Hull(cube * 2 + far), motion="static")
    world.add_body(Hull(cube), position=far + np.array([0.1, 0.2, 1.499]))
    contacts = contacts_of(world)
    assert contacts.count.tolist() == [4] and contacts.depths == pytest.approx(0.001, abs=1e-6)


@pytest.mark.parametrize("sides", [5, 12, 20])
def test_many_faces_with_many_corners_each_keep_four_wide_points(sides):
    angles, count = np.arange(sides) * 2 * np.pi / sides, 150
    prism = Hull([(0.5 * np.cos(angle), 0.5 * np.sin(angle), z) for angle in angles for z in (-0.5, 0.5)])
    world = jostle.World()
    turns = Rotation.from_euler("z", np.random.default_rng(9).uniform(0, 7, (count, 1)))
    world.add_bodies(prism, position=np.arange(count)[:, None] * (0, 0, 0.999), rotation=turns)
    contacts = contacts_of(world)
    assert contacts.count.tolist() == [4] * (count - 1)
    assert contacts.depths == pytest.approx(0.001, abs=1e-6)
    first, second, third, fourth = contacts.points.swapaxes(0, 1)
    assert abs(np.cross(third - first, fourth - second)[:, 2]).min() / 2 > 0.3
