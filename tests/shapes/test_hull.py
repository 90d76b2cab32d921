"""Convex hulls, on ordinary points and on degenerate ones."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from jostle import Box, Cylinder, Hull, Mesh, Sphere
from jostle.math import cross
from jostle.native import kernel
from jostle.shapes.hull import FlatError, hull_around
from jostle.shapes.quickhull.half_edges import HalfEdgeMesh
from jostle.shapes.quickhull.orientation import height_above
from jostle.shapes.surface import triangles
from jostle.shapes.triangles import is_closed

CUBE = triangles(Box(1, 1, 1)).vertices


def assert_sound(hull, tolerance):
    vertices, normals, offsets, starts, corners = hull._polytope
    assert len(vertices) - len(corners) // 2 + len(normals) == 2  # Euler's formula
    assert is_closed(hull._polytope.triangles())
    np.testing.assert_allclose(np.linalg.norm(normals, axis=1), 1)
    assert (hull.points @ normals.T - offsets).max() < tolerance
    for normal, offset, face in zip(normals, offsets, np.split(corners, starts[1:-1]), strict=True):
        assert np.abs(vertices[face] @ normal - offset).max() < tolerance
        edges = np.roll(vertices[face], -1, axis=0) - vertices[face]
        assert (np.cross(edges, np.roll(edges, -1, axis=0)) @ normal > -tolerance).all()


@pytest.mark.parametrize("seed", range(20))
def test_random_hulls_are_sound_and_ignore_the_order_of_points(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(random.integers(8, 200), 3)) * random.uniform(1, 3, 3) + 10
    points = points.round() if seed % 2 else points  # a lattice has repeated and coplanar points
    hull = Hull(points)
    assert_sound(hull, 1e-9)
    assert hull.volume == pytest.approx(ConvexHull(points).volume, rel=1e-9)
    assert all(map(np.array_equal, hull._polytope, Hull(random.permutation(points))._polytope))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(
    ("points", "counts"),
    [
        (np.indices((5, 5, 5)).reshape(3, -1).T / 4, (8, 6)),
        (CUBE * (1, 1, 0.001), (8, 6)),
        (triangles(Cylinder(1, 2)).vertices, (64, 34)),
    ],
    ids=["lattice", "plate", "cylinder"],
)
def test_faces_merge_despite_float32_rounding(points, counts, seed):
    hull = Hull(Rotation.random(None, seed).apply(points).astype(np.float32))
    assert (len(hull._polytope.vertices), len(hull._polytope.normals)) == counts
    assert_sound(hull, 1e-4)


@pytest.mark.parametrize("noise", [1e-7, 1e-6, 1e-5, 1e-4])
def test_noise_about_the_merging_tolerance_leaves_a_sound_hull(noise):
    for seed in range(10):
        points = np.indices((6, 6, 6)).reshape(3, -1).T / 5
        hull = Hull(points + np.random.default_rng(seed).normal(size=points.shape) * noise)
        assert_sound(hull, 1e-4)


def test_a_tilted_flat_outline_is_refused():
    points = Rotation.random(None, 0).apply(np.random.default_rng(0).random((30, 3)) * (1, 1, 0))
    with pytest.raises(ValueError, match="one plane"):
        Hull(points.astype(np.float32))


def lattice(side):
    return np.indices((side,) * 3).reshape(3, -1).T / (side - 1)


def rings(sides, *radii_and_heights):
    angles = np.arange(sides) * 2 * np.pi / sides
    circle = np.column_stack([np.cos(angles), np.sin(angles), np.ones(sides)])
    return np.vstack([circle * (radius, radius, height) for radius, height in radii_and_heights])


def prism(sides):
    """With points along its edges and within a cap."""
    return rings(sides, (1, -1), (1, -0.3), (1, 0), (1, 1), (0.5, 1))


def cone(sides):
    return rings(sides, (1, 0), (0.7, 0.3), (0.5, 0.5), (0, 1))


def on_sphere(random, count):
    points = random.normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def assert_same(hull, other):
    for mine, theirs in zip(
        (*hull._polytope, *hull._moments), (*other._polytope, *other._moments), strict=True
    ):
        assert np.asarray(mine).tobytes() == np.asarray(theirs).tobytes()


def reloaded(hull):
    polytope = hull._polytope
    return Hull._with_polygons(hull.points, polytope.vertices, polytope.face_starts, polytope.face_vertices)


def assert_agrees_with_qhull(points, random):
    """To three millionths of the extent: a point may be left out twice, and its face then merged."""
    hull = Hull(points)
    points = np.asarray(hull.points)
    vertices, normals, offsets, starts, corners = hull._polytope
    extent = np.ptp(points, axis=0).max()
    tolerance = 3e-6 * extent

    faces, following = np.arange(len(normals)).repeat(np.diff(starts)), np.arange(len(corners)) + 1
    following[starts[1:] - 1] = starts[:-1]
    edges = list(zip(corners.tolist(), corners[following].tolist(), strict=True))
    assert len(set(edges)) == len(edges) and set(edges) == {(head, tail) for tail, head in edges}
    assert len(vertices) - len(edges) // 2 + len(normals) == 2  # Euler's formula
    assert np.bincount(corners).min() >= 3

    assert vertices.tolist() == sorted(vertices.tolist())
    assert set(map(tuple, vertices.tolist())) <= set(map(tuple, points.tolist()))
    assert (corners[starts[:-1]] == np.minimum.reduceat(corners, starts[:-1])).all()
    assert [edges[start] for start in starts[:-1]] == sorted(edges[start] for start in starts[:-1])

    sides = vertices[corners[following]] - vertices[corners]
    turns = (np.cross(sides, sides[following]) * normals[faces]).sum(axis=1)
    assert (turns > -tolerance * np.linalg.norm(sides, axis=1)).all()
    assert np.abs((vertices[corners] * normals[faces]).sum(axis=1) - offsets[faces]).max() < tolerance
    some = random.permutation(len(normals))[:300]
    assert (points @ normals[some].T - offsets[some]).max() < tolerance
    # Planes alone would not notice a corner that is missing from a sharp edge.
    directions = on_sphere(random, 100).T
    assert ((points @ directions).max(axis=0) - (vertices @ directions).max(axis=0)).max() < tolerance

    reference = ConvexHull((points - points.mean(axis=0)) / extent, qhull_options="QJ")
    assert hull.volume / extent**3 == pytest.approx(reference.volume, abs=1e-6 * reference.area)
    assert_same(hull, Hull(random.permutation(np.vstack([points, points[::3]]))))
    assert_same(hull, reloaded(hull))
    return len(vertices), len(normals)


SOLIDS = {
    "lattice": (lattice(9), (8, 6)),
    "slab": (lattice(6) * (1, 1, 1e-5), (8, 6)),
    "needle": (lattice(6) * (1, 2e-5, 2e-5), (8, 6)),
    "prism": (prism(200), (400, 202)),
    "cone": (cone(200), (201, 201)),
    "disk": (rings(100, (1, 0), (1, 2e-5)), (200, 102)),
}


@pytest.mark.parametrize("name", SOLIDS)
def test_solids_keep_only_their_true_corners_and_faces(name):
    (points, counts), random = SOLIDS[name], np.random.default_rng(0)
    assert assert_agrees_with_qhull(points, random) == counts
    for rotation in Rotation.random(4, 0):
        for dtype in np.float64, np.float32:
            assert assert_agrees_with_qhull(rotation.apply(points).astype(dtype), random) == counts


@pytest.mark.parametrize(("size", "offset"), [(2e-6, 0), (5e5, 0), (1, 9e5), (0.01, -9e4)])
def test_size_and_place_do_not_matter(size, offset):
    for rotation in Rotation.random(5, 0):
        points = rotation.apply(lattice(5)) * size + offset
        assert assert_agrees_with_qhull(points, np.random.default_rng(0)) == (8, 6)


CLOUDS = {
    "few": lambda random: random.normal(size=(random.integers(4, 9), 3)),
    "cloud": lambda random: random.normal(size=(2000, 3)),
    "integers": lambda random: random.integers(-3, 4, (60, 3)),
    "slab": lambda random: random.random((300, 3)) * (1, 1, 1e-5),
    "lens": lambda random: on_sphere(random, 300) * (1, 1, 1e-5),
    "spindle": lambda random: on_sphere(random, 300) * (1, 3e-5, 3e-5),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_clouds_agree_with_qhull(name):
    random = np.random.default_rng(0)
    for rotation in Rotation.identity(), *Rotation.random(9, 0):
        assert_agrees_with_qhull(rotation.apply(CLOUDS[name](random)), random)


@pytest.mark.parametrize("noise", [1e-9, 1e-7, 3e-7, 1e-6, 3e-6, 1e-5])
def test_noisy_faces_and_corners_agree_with_qhull(noise):
    random = np.random.default_rng(0)
    for points in [lattice(6), CUBE.repeat(20, axis=0)] * 5:
        counts = assert_agrees_with_qhull(points + random.normal(size=points.shape) * noise, random)
        assert counts == (8, 6) or noise > 1e-7


def test_repeated_points_do_not_change_how_ties_fall():
    random = np.random.default_rng(0)
    for _ in range(300):
        points = random.integers(-2, 3, (30, 3)) + random.normal(size=(30, 3)) * 1e-11  # within a cell
        assert_same(Hull(points), Hull(points.repeat(random.integers(1, 4, 30), axis=0)))


def test_curves_finer_than_the_tolerance_are_thinned_out():
    random = np.random.default_rng(0)
    points = Rotation.random(None, 0).apply(rings(6000, (1, 0), (0, 1))).astype(np.float32)
    assert 1000 < assert_agrees_with_qhull(np.unique(points, axis=0), random)[0] < 2500


def test_a_dense_sphere_agrees_with_qhull():
    random = np.random.default_rng(0)
    assert assert_agrees_with_qhull(on_sphere(random, 10_000), random)[0] > 9990


def test_the_corners_of_a_hull_that_is_too_large_are_counted():
    with pytest.raises(ValueError, match=r"at most 30000 corners, got 6[45]\d\d\d"):
        Hull(on_sphere(np.random.default_rng(0), 65_000))


def test_real_meshes_agree_with_qhull(data):
    for path in sorted(data.glob("meshes/*.*")):
        assert_agrees_with_qhull(np.unique(Mesh.load(path).vertices, axis=0), np.random.default_rng(0))


@pytest.mark.parametrize("scale", [(1, 1, 3e-6), (1, 1, 1e-9), (1, 3e-6, 3e-6), (1, 0, 0), (5e-7,) * 3])
def test_points_without_a_volume_are_refused(scale):
    for rotation in Rotation.identity(), *Rotation.random(5, 0):
        with pytest.raises(FlatError):
            Hull(rotation.apply(lattice(4) * scale))


def test_heights_have_the_exact_sign_where_float64_has_not():
    random, hull, wrong = np.random.default_rng(0), HalfEdgeMesh(), 0
    for array, count in (hull.vertices, 4), (hull.edges, 3), (hull.faces, 1):
        array.resize(count)
    hull.edges.view["origin"] = 0, 1, 2
    for _ in range(500):
        # The last point is a cell or none off the long, thin parallelogram of the others.
        side = random.integers(2**34, 2**34 + 2**33, 3) * random.choice([-1, 1], 3)
        other = side + (random.integers(-(2**30), 2**30, 3) >> random.integers(30))
        spokes = np.array([(0, 0, 0), side, other, side + other + random.integers(-1, 2, 3)])
        hull.vertices.view["position"] = spokes - spokes.min(axis=0)
        u, v, w = spokes[1:].astype(object)
        exact = np.sign(np.cross(u, v).dot(w))
        assert side_of_last_vertex(hull) == exact
        wrong += np.sign(np.cross(u.astype(float), v.astype(float)) @ w.astype(float)) != exact
    assert wrong


@kernel
def side_of_last_vertex(hull: HalfEdgeMesh) -> int:
    a, b, c = hull.tail(0), hull.tail(1), hull.tail(2)
    hull.faces[0].origin, hull.faces[0].normal = a, cross(b - a, c - a)
    height = height_above(hull, 0, hull.vertices[3].position)
    return (height > 0) - (height < 0)


def test_threads_build_hulls_side_by_side():
    random = np.random.default_rng(0)
    clouds = [on_sphere(random, random.integers(4, 500)) for _ in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for hull, points in zip(list(pool.map(Hull, clouds)), clouds, strict=True):
            assert_same(hull, Hull(points))


def test_scrambled_polygons_are_refused_or_finite():
    random, hull = np.random.default_rng(0), Hull(prism(5))
    for _ in range(300):
        vertices, _, _, starts, corners = (array.copy() for array in hull._polytope)
        array = (vertices, starts, corners)[random.integers(3)]
        array[random.integers(len(array), size=3)] = random.integers(-1, len(corners) // 3 + 2)
        with suppress(ValueError):
            loaded = Hull._with_polygons(hull.points, vertices, starts, corners)
            assert loaded.volume > 0 and all(np.isfinite(array).all() for array in loaded._polytope)
    with pytest.raises(FlatError):  # inside out
        Hull._with_polygons(hull.points, -hull._polytope.vertices, *hull._polytope[3:])


def test_hull_around_takes_flat_and_huge_input(monkeypatch):
    assert hull_around(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])).volume == pytest.approx(0.0005)
    assert hull_around(np.zeros((1, 3))).volume > 0
    monkeypatch.setattr("jostle.shapes.hull.MAX_HULL_VERTICES", 7000)
    ball = triangles(Sphere(1), detail=5).vertices
    with pytest.raises(ValueError, match="at most 7000 corners"):
        Hull(ball)
    assert hull_around(ball).volume == pytest.approx(Sphere(1).volume, rel=0.01)
