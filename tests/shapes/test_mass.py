"""The mass properties of shapes."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Hull, Mesh, Part, Plane, Sphere
from jostle.shapes.mass import body_masses
from jostle.shapes.surface import triangles

PRIMITIVES = [Sphere(0.7), Box(1, 2, 3), Capsule(0.5, 2), Capsule(1, 0), Cylinder(0.4, 3), Cone(1.5, 2)]
TURN = Rotation.random(None, 0)
CLOUD = Hull(np.random.default_rng(0).normal(size=(30, 3)) + 5)


def properties(shape, density=1.0, scale=1.0):
    return [column[0] for column in body_masses([shape], density, scale)]


def assert_same(found, expected, tolerance=1e-10):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "shape", [*PRIMITIVES, CLOUD, Compound([Part(Cone(1, 2), (3, 1, 2), TURN), Box(1, 2, 3)])], ids=repr
)
def test_mass_agrees_with_trimesh_on_a_fine_surface(shape):
    vertices, faces = triangles(shape, detail=5)
    mesh = trimesh.Trimesh(vertices * 1.5, faces, process=False)
    mesh.density = 7
    assert mesh.is_watertight
    assert_same(properties(shape, 7, 1.5), (mesh.mass, mesh.center_mass, mesh.moment_inertia), 2e-3)
    assert shape.volume == pytest.approx(mesh.volume / 1.5**3, rel=2e-3)


@pytest.mark.parametrize(
    "shape",
    [
        *PRIMITIVES,
        Hull(triangles(Cylinder(1, 2)).vertices + 0.3),
        Compound([Part(Sphere(1), (1, 2, 3), TURN)]),
    ],
    ids=repr,
)
def test_symmetric_shapes_have_exactly_diagonal_inertia(shape):
    assert np.count_nonzero(properties(shape, 997.3, 0.37)[2]) == 3


def test_a_mesh_has_its_exact_mass_however_it_is_stored():
    shape = Compound([Part(Box(1, 2, 3), (4, 0, 0), TURN), Box(1, 1, 1)])
    vertices, faces = triangles(shape)
    soup = vertices[faces].reshape(-1, 3)
    for mesh in (
        Mesh(vertices, faces),
        Mesh(vertices, faces[:, ::-1]),
        Mesh(vertices, [*faces, *faces[:3], (0, 0, 1)]),
        Mesh(soup, np.arange(len(soup)).reshape(-1, 3)),
    ):
        assert_same(properties(mesh), properties(shape))


def test_an_open_mesh_has_the_mass_of_its_hull():
    vertices, faces = triangles(Box(1, 2, 3))
    assert_same(properties(Mesh(vertices, faces[2:])), properties(Box(1, 2, 3)))
    assert Mesh(np.eye(3), [(0, 1, 2), (2, 1, 0)]).volume == pytest.approx(0.001 * 3**0.5 / 2)


def test_parts_with_their_own_density_and_triggers():
    cube = Box(1, 1, 1)
    shape = Compound([cube, Part(cube, (4, 0, 0), density=3), Part(Sphere(9), trigger=True), Plane()])
    mass, center, inertia = body_masses([shape, cube, shape], [1, 5, 3], [1, 1, 2])
    np.testing.assert_allclose(mass, [4, 5, 48])
    np.testing.assert_allclose(center, [[3, 0, 0], [0, 0, 0], [4, 0, 0]])
    np.testing.assert_allclose(inertia[0], np.diag([0, 12, 12]) + np.eye(3) * 4 / 6)
    np.testing.assert_allclose(inertia[2], np.diag([0, 48 * 16, 48 * 16]) + np.eye(3) * 32)


def test_massless_shapes_and_no_shapes():
    assert not any(column.any() for column in body_masses([Plane(), HeightField(np.eye(2), 1), None], 1000))
    assert body_masses([], 1000).inertia.shape == (0, 3, 3)
