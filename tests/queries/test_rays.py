import numpy as np
import pytest
import trimesh
from scenery import CONVEX, heights, random_filters, random_scene, ray_distances, unit
from scipy.spatial.transform import Rotation
from solids import Solid, random_shape

import jostle
from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Mesh, Part, Plane, Sphere, World

DOWN = (0, 0, -1)


@pytest.mark.parametrize(("seed", "center"), [(0, 0), (1, 0), (2, 0), (3, 3e7)])
def test_rays_match_brute_force(seed, center):
    rng = np.random.default_rng(seed)
    world, pieces = random_scene(rng, center=center)
    filters, seen = random_filters(rng, world, pieces)
    origins, directions = rng.uniform(-3, 3, (600, 3)), unit(rng.normal(size=(600, 3)))
    limits = rng.choice([2, np.inf], 600)
    table = np.array([ray_distances(piece.solid, origins, directions) for piece in seen])
    table[table > limits] = np.inf
    hits = world.cast_rays(origins + center, directions * rng.uniform(0.1, 9, (600, 1)), limits, **filters)
    assert hits.hit.sum() > 60
    np.testing.assert_allclose(hits.distance, table.min(axis=0), atol=1e-4)
    for i in np.flatnonzero(hits.hit):
        piece = seen[table[:, i].argmin()]
        point, normal = hits.point[i] - center, hits.normal[i].astype(float)
        assert hits.body[i] == piece.body
        assert np.allclose(point, origins[i] + directions[i] * hits.distance[i], atol=1e-6)
        assert normal @ directions[i] <= 0
        if hits.distance[i] > 0:
            assert hits.part[i] == piece.part
            assert piece.solid.extent(normal) == pytest.approx(normal @ point, abs=1e-5)
    for i in range(60):
        firsts = {}
        for row in np.argsort(table[:, i], kind="stable"):
            if np.isfinite(table[row, i]):
                firsts.setdefault(seen[row].body, table[row, i])
        ray = origins[i] + center, directions[i], limits[i]
        found, first = world.cast_ray_all(*ray, **filters), world.cast_ray(*ray, **filters)
        assert [hit.body.id for hit in found] == list(firsts)
        assert [hit.distance for hit in found] == pytest.approx(list(firsts.values()), abs=1e-4)
        assert (first and first[:2]) == (found[0][:2] if found else None)


@pytest.mark.parametrize("kind", CONVEX)
def test_from_inside(kind):
    rng, world = np.random.default_rng(1), World()
    solid = Solid(random_shape(kind, rng), np.array([1, 2, 3.0]), Rotation.random(random_state=rng))
    world.add_body(solid.shape, position=solid.position, rotation=solid.rotation)
    points = solid.position + rng.uniform(-0.4, 0.4, (3000, 3))
    points = points[heights(solid)(points) < -1e-6]
    directions = unit(rng.normal(size=points.shape))
    hits = world.cast_rays(points, directions)
    assert len(hits) > 20
    assert (hits.distance == 0).all()
    assert (hits.point == points).all()
    assert np.allclose(hits.normal, -directions)


@pytest.mark.parametrize(
    ("shape", "origin", "direction", "distance", "normal"),
    [
        (Plane(), (5e5, 0, 2), DOWN, 2, (0, 0, 1)),
        (Plane(), (0, 0, -1), (1, 0, 0), 0, (-1, 0, 0)),
        (Plane(), (0, 0, 1), (1, 0, 0), None, None),
        (Box(2, 2, 2), (1, 1, 3), DOWN, 2, (0, 0, 1)),
        (Cylinder(1, 2), (0, 0, 3), DOWN, 2, (0, 0, 1)),
        (Cylinder(1, 2), (1, 0, 3), DOWN, 2, (0, 0, 1)),
        (Cylinder(1, 2), (1.001, 0, 3), DOWN, None, None),
        (Cylinder(1, 2), (3, 0, 0), (-1, 0, 0), 2, (1, 0, 0)),
        (Capsule(1, 2), (0, 0, 3), DOWN, 1, (0, 0, 1)),
        (Cone(1, 2), (0, 0, 3), DOWN, 2, (0, 0, 1)),
        (Cone(1, 2), (0, 0, -3), (0, 0, 1), 2, DOWN),
        (Cone(1, 1), (-0.5, 0, 1.5), (1, 0, -1), None, None),
        (Cone(1, 1), (-1.5, 0, 1.5), (1, 0, -1), 1.25 * 2**0.5, (-(0.5**0.5), 0, 0.5**0.5)),
        (Sphere(1), (0, 0, 1e9), DOWN, 1e9 - 1, (0, 0, 1)),
        (Sphere(1), (0, 0, 3), (0, 0, -1e-300), 2, (0, 0, 1)),
        (Sphere(1), (0, 0, 3), (0, 0, -1e300), 2, (0, 0, 1)),
        (HeightField(np.ones((3, 3)), 1), (0, 0, -1), (0, 0, 1), 2, DOWN),
        (Compound([Part(Plane(), position=(0, 0, -1))]), (9, 9, 1), DOWN, 2, (0, 0, 1)),
    ],
)
def test_special_rays(shape, origin, direction, distance, normal):
    world = World()
    world.add_body(shape)
    hit = world.cast_ray(origin, direction)
    assert (hit and hit.distance) == pytest.approx(distance, abs=1e-6)
    assert hit is None or np.allclose(hit.normal, normal, atol=1e-6)


@pytest.mark.parametrize("center", [0, 1e6])
def test_no_ray_slips_between_triangles(center):
    rng, ball, world = np.random.default_rng(0), trimesh.creation.icosphere(3), World()
    turn = Rotation.random(random_state=rng) if center else Rotation.identity()
    world.add_body(Mesh(ball.vertices, ball.faces), motion="static", position=[center] * 3, rotation=turn)
    ends = ball.vertices[ball.edges_unique]
    targets = [ball.vertices, *(ends[:, 0] * (1 - s) + ends[:, 1] * s for s in (0.5, 1e-9, 0.3))]
    targets = turn.apply(np.vstack(targets))
    for origin in np.zeros(3), *rng.uniform(-0.5, 0.5, (5, 3)):
        hits = world.cast_rays(origin + center, targets - origin)
        assert abs(hits.point - center - targets).max() < 1e-5


def test_rays_down_the_grid_lines_of_a_height_field():
    levels, world = np.random.default_rng(0).uniform(0, 1, (30, 30)), World()
    world.add_body(HeightField(levels, 0.1))
    x, y = np.indices((59, 59)) / 2 * 0.1
    hits = world.cast_rays(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, 2)]), DOWN)
    assert hits.hit.all()
    assert np.allclose(hits.distance.reshape(59, 59)[::2, ::2], 2 - levels)


def test_rays_hit_the_triangles_of_a_dynamic_mesh():
    cube, world = trimesh.creation.box(), World()
    faces = cube.faces[cube.face_normals[:, 2] < 0.5]
    world.add_body(Mesh(cube.vertices, faces), motion="dynamic", scale=2)
    hit = world.cast_ray((0.1, 0.2, 5), DOWN)
    assert hit.distance == pytest.approx(6)
    assert (cube.vertices[faces[hit.part], 2] == -0.5).all()


def test_ties_go_to_the_lowest_id():
    world = World()
    bodies = world.add_bodies(Box(1, 1, 1), motion=["dynamic", "static"] * 50)
    for body in bodies[:5]:
        assert world.cast_ray((0, 0, 2), DOWN).body == body
        world.remove(body)
    assert [hit.body.id for hit in world.cast_ray_all((0, 0, 2), DOWN)] == list(range(5, 100))


def test_misses_and_empty_lists():
    hits = World().cast_rays((0, 0, 0), np.eye(3))
    assert hits.body.tolist() == [-1] * 3
    assert np.isposinf(hits.distance).all()
    assert len(World().cast_rays(np.zeros((0, 3)), DOWN)) == 0
    assert World().cast_ray_all((0, 0, 0), DOWN) == []


@pytest.mark.parametrize("count", [1, 17, 1500])
@pytest.mark.parametrize("filters", [{}, {"ignore": [20, 23, 150]}, {"mask": 2, "triggers": True}], ids=repr)
def test_many_rays_give_the_bits_of_one_at_a_time(filters, count):
    rng, world = np.random.default_rng(count), World()
    world.add_bodies(
        [Sphere(0.4), Box(0.8, 0.5, 0.3), Capsule(0.2, 0.5)] * 100,
        position=rng.uniform(-4, 4, (300, 3)),
        rotation=Rotation.random(300, rng=rng),
        layer=rng.integers(1, 4, 300),
        trigger=rng.random(300) < 0.2,
        motion=rng.choice(["static", "dynamic"], 300),
    )
    filters = {name: world.bodies[value] if name == "ignore" else value for name, value in filters.items()}
    origins, directions = rng.normal(0, 2, (2, count, 3))
    hits = world.cast_rays(origins, directions, **filters)
    for i in range(count):
        hit = world.cast_ray(origins[i], directions[i], **filters)
        assert hits.body[i] == (hit.body.id if hit else -1)
        assert not hit or (hit.distance, *hit.normal) == (hits.distance[i], *hits.normal[i])


def test_any_thread_count_gives_the_same_bits():
    rng = np.random.default_rng(0)
    world, _ = random_scene(rng)
    rays, results = rng.normal(size=(2, 9000, 3)), set()
    for world.threads in 1, 2, 3:
        hits = world.cast_rays(*rays)
        results.add(b"".join(column.tobytes() for column in vars(hits).values()))
    assert len(results) == 1


@pytest.mark.parametrize(
    ("ask", "error", "words"),
    [
        (lambda w: w.cast_ray((0, 0, 0), (0, 0, 0)), ValueError, "direction must be other than zero"),
        (lambda w: w.cast_ray((np.nan, 0, 0), DOWN), ValueError, "origin must be finite"),
        (lambda w: w.cast_ray((0, 0, 0), (np.inf, 0, 0)), ValueError, "direction must be finite"),
        (lambda w: w.cast_ray((0, 0, 0), DOWN, -1.0), ValueError, "max_distance"),
        (lambda w: w.cast_ray((0, 0, 0), DOWN, np.nan), ValueError, "max_distance"),
        (lambda w: w.cast_rays((0, 0, 0), [DOWN, (0, 0, 0)]), ValueError, r"directions\[1\] must be other"),
        (lambda w: w.cast_rays(np.eye(3), [DOWN] * 2), ValueError, "origins has 3, directions has 2"),
        (lambda w: w.cast_ray((0, 0, 0), DOWN, ignore=3), TypeError, "ignore must be a Body"),
        (lambda w: w.cast_ray((0, 0, 0), DOWN, ignore=World().add_body(None)), ValueError, "another world"),
        (lambda w: w.cast_ray((0, 0, 0), DOWN, trigger=True), TypeError, "triggers"),
    ],
)
def test_bad_input(ask, error, words):
    with pytest.raises(error, match=words):
        ask(jostle.World())
