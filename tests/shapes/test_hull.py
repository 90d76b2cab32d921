import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from jostle import Box, Cylinder, Hull, Sphere
from jostle.shapes.hull import hull_around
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


def test_hull_around_takes_flat_and_huge_input(monkeypatch):
    assert hull_around(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]])).volume == pytest.approx(0.0005)
    assert hull_around(np.zeros((1, 3))).volume > 0
    monkeypatch.setattr("jostle.shapes.hull.MAX_HULL_VERTICES", 7000)
    ball = triangles(Sphere(1), detail=5).vertices
    with pytest.raises(ValueError, match="at most 7000 corners"):
        Hull(ball)
    assert hull_around(ball).volume == pytest.approx(Sphere(1).volume, rel=0.01)
