"""What all shapes share, and how compounds nest."""

import os
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import (
    Box,
    Capsule,
    Compound,
    Cone,
    Cylinder,
    HeightField,
    Hull,
    Mesh,
    Part,
    Plane,
    Sphere,
    tessellate,
)
from jostle.shapes.surface import triangles

CUBE = triangles(Box(1, 1, 1))
SHAPES = [
    *(Sphere(1), Box(1, 2, 3), Box(1, 3, 2), Capsule(1, 2), Cylinder(1, 2), Cone(1, 2), Plane()),
    *(Hull(CUBE.vertices), Mesh(*CUBE), HeightField(np.eye(3), 0.5)),
    *(Compound([Sphere(1)]), Compound([Part(Sphere(1), friction=0)]), Compound([Part(Sphere(1), (0, 0, 1))])),
]


@pytest.mark.parametrize("shape", SHAPES, ids=repr)
def test_shapes_are_immutable_and_pickle_without_their_native_record(shape):
    with pytest.raises(AttributeError, match="cannot change"):
        shape.radius = 2
    assert weakref.ref(shape)() is shape
    original = pickle.loads(pickle.dumps(shape))
    object.__setattr__(original, "_native", lambda: None)
    twin = pickle.loads(pickle.dumps(original))
    assert twin._native is None and twin != shape
    assert (twin._digest, twin.volume, repr(twin)) == (shape._digest, shape.volume, repr(shape))


def test_arrays_are_copied_and_read_only():
    points = CUBE.vertices.copy()
    hull = Hull(points)
    points[:] = 0
    assert (hull.points == CUBE.vertices).all()
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(hull)).points[0] = 1


def test_digests_differ_by_content_and_agree_between_processes():
    assert len({shape._digest for shape in SHAPES}) == len(SHAPES)
    script = (
        "import sys, jostle; assert 'numpy' not in sys.modules;"
        "print(jostle.Compound([jostle.Part(jostle.Sphere(1), friction=0)])._digest)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=environment)) == SHAPES[-2]._digest


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Sphere(-1), "radius must be positive"),
        (lambda: Sphere(np.nan), "radius must be finite"),
        (lambda: Sphere([1, 2]), "radius must be a single value"),
        (lambda: Box(1, 1e30, 1), r"y must be .* 1e\+06"),
        (lambda: Cone(1, 0), "length must be positive"),
        (lambda: Hull([[0, 0]] * 5), r"points must be of shape \(n, 3\)"),
        (lambda: Hull(np.eye(3)), "at least 4"),
        (lambda: Hull(np.ones((9, 3))), "one plane"),
        (lambda: Hull(CUBE.vertices * (1, 1, 0)), "one plane"),
        (lambda: Hull([*CUBE.vertices, (0, np.inf, 0)]), r"points\[8\] must be finite"),
        (lambda: Mesh(np.eye(3), [[0, 1, 2], [0, 1, 3]]), r"faces\[1\] must be between 0 and 2"),
        (lambda: Mesh(np.eye(3), [[0, 1, 1]]), "has an area"),
        (lambda: Mesh(np.eye(3), np.zeros((0, 3))), "at least one triangle"),
        (lambda: HeightField([[0, 0]], 1), "at least 2 × 2"),
        (lambda: HeightField([[0, 0], [np.nan, 0]], 1), r"heights\[1, 0\] must be finite"),
        (lambda: Part(Sphere(1), rotation=(0, 0, 0, 0)), "rotation must be a quaternion"),
        (lambda: Part(Sphere(1), friction_combine="avg"), "friction_combine must be one of"),
        (lambda: Part(Sphere), "shape must be a shape"),
        (lambda: Compound([]), "at least one"),
        (lambda: Compound(Sphere(1)), "parts must be a list"),
        (lambda: Compound([Sphere(1), 3]), r"parts\[1\] must be a Part"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_nested_compounds_compose_poses_and_inherit_overrides():
    first, second = Rotation.random(2, 1)
    inner = Compound([Part(Box(1, 1, 1), (1, 2, 3), first, friction=0), Plane()])
    outer = Compound([Sphere(1), Part(inner, (4, 5, 6), second, friction=0.9, layer=4)])
    assert [row for row, _ in outer._leaves] == [0, 1, 1]
    assert [(leaf.friction, leaf.layer) for _, leaf in outer._leaves] == [(None, None), (0, 4), (0.9, 4)]
    box = outer._leaves[1][1]
    np.testing.assert_allclose(box.position, second.apply((1, 2, 3)) + np.array([4, 5, 6]))
    np.testing.assert_allclose(box.rotation, (second * first).as_quat())


@pytest.mark.parametrize(("width", "message"), [(1, "deep"), (300, "at most 65536")])
def test_nesting_is_limited(width, message):
    shape = Sphere(1)
    with pytest.raises(ValueError, match=message):
        for _ in range(40):
            shape = Compound([shape] * width)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape.volume], ids=repr)
def test_the_triangles_of_a_solid_enclose_its_volume_and_are_a_copy(shape):
    vertices, faces = tessellate(shape, detail=6)
    a, b, c = vertices[faces.T]
    assert (np.cross(a, b) * c).sum() / 6 == pytest.approx(shape.volume, rel=1e-3)
    vertices[:] = 0
    assert tessellate(shape)[0].any()
    with pytest.raises(ValueError, match="detail"):
        tessellate(shape, detail=40)
