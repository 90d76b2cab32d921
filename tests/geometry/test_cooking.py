import numpy as np
import pytest
from scipy.spatial import ConvexHull

from jostle.geometry.cooking.records import COMPOUND, HULL, MESH
from jostle.geometry.cooking.shapes import cook
from jostle.native import address_of
from jostle.shapes import Box, Capsule, Compound, Cone, Cylinder, HeightField, Hull, Mesh, Part, Sphere
from jostle.shapes.mass import body_masses
from jostle.shapes.surface import triangles

RNG = np.random.default_rng(0)
ROCK = Hull(RNG.normal(size=(30, 3)) + np.array([5, 0, 1]))
SOLIDS = [Sphere(0.3), Capsule(0.2, 1), Box(1, 2, 3), Cylinder(2, 0.5), Cone(0.3, 2), Cone(3, 1), ROCK]
TURNED = Compound([Part(shape, RNG.normal(size=3), (0.5, 0.1, 0.7, 0.5)) for shape in SOLIDS])


@pytest.mark.parametrize("shape", [*SOLIDS, TURNED, HeightField(RNG.normal(size=(9, 7)), 0.3)], ids=repr)
def test_bounds_and_reach_hold_the_surface(shape):
    geometry, points = cook(shape), triangles(shape).vertices
    low, high = geometry.bounds
    assert (points >= low - 1e-6).all() and (points <= high + 1e-6).all()
    assert np.linalg.norm(points, axis=1).max() <= geometry.max_extent + geometry.radius + 1e-6
    assert geometry.digest == shape._digest


@pytest.mark.parametrize("shape", SOLIDS, ids=repr)
def test_the_inner_radius_is_the_largest_ball_around_the_center_of_mass(shape):
    center = body_masses([shape], 1).center_of_mass[0]
    planes = ConvexHull(triangles(shape, detail=4).vertices).equations
    assert cook(shape).inner_radius == pytest.approx(-(planes @ [*center, 1]).max(), rel=0.005)
    assert cook(shape).middle == pytest.approx(center, abs=1e-6)


def test_a_dynamic_mesh_is_solid_and_keeps_its_triangles():
    mesh = Mesh(*triangles(ROCK))
    compound = Compound([Sphere(1), Part(mesh, friction=0.25)])
    assert cook(mesh).kind == MESH and cook(mesh, dynamic=True).kind in (HULL, COMPOUND)
    for shape in (mesh, compound):
        solid = cook(shape, dynamic=True)
        assert solid is cook(shape, dynamic=True) and not solid.is_ground and cook(shape).is_ground
        assert solid._memory["surface"] == address_of(cook(shape))
