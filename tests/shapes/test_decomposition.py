"""Splitting concave meshes into hulls, and the cache of the results."""

import os
import subprocess

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from jostle import Box, Compound, Cylinder, Hull, Mesh, Part, Plane, Sphere, World
from jostle.native.runtime.cache import read_cached, write_cached
from jostle.shapes import decomposition
from jostle.shapes.surface import triangles
from jostle.shapes.triangles import grid_faces

pytestmark = pytest.mark.filterwarnings("error")

TORUS = trimesh.creation.torus(0.3, 0.05, major_sections=16, minor_sections=6)


def ring():
    return Mesh(TORUS.vertices, TORUS.faces)


def tray():
    """A cube without its lid, of sheets that have no thickness."""
    vertices, faces = triangles(Box(1, 1, 1))
    return Mesh(vertices, faces[vertices[faces][:, :, 2].min(axis=1) < 0])


def is_covered(solid, points, slack):
    hulls = [part.shape._polytope for part in solid.parts]
    return np.any([(points @ hull.normals.T - hull.offsets).max(axis=1) < slack for hull in hulls], axis=0)


@pytest.fixture
def no_coacd(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("CoACD was started"))


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("JOSTLE_CACHE_DIR", str(tmp_path))
    return tmp_path


def test_convex_meshes_and_sheets_are_their_hulls(no_coacd):
    vertices, faces = triangles(Sphere(2), detail=4)
    for mesh in Mesh(vertices, faces), Mesh(vertices, faces[1:, ::-1]), Mesh(np.eye(3), [[0, 1, 2]]):
        assert isinstance(mesh._solid, Hull) and mesh._solid.volume > 0


def test_a_mesh_that_is_not_dynamic_is_never_split(no_coacd, empty_cache):
    world = World()
    world.add_bodies([tray(), Compound([tray()]), Box(1, 1, 1)], motion=["static", "kinematic", "dynamic"])
    assert world.bodies.mass == pytest.approx(1000)


def test_the_hulls_repeat_and_are_cached(empty_cache, request):
    first = ring()._solid
    (file,) = (empty_cache / "meshes").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert ring()._solid._digest == first._digest
    request.getfixturevalue("no_coacd")
    assert ring()._solid._digest == first._digest


@pytest.mark.parametrize(
    ("script", "cause"), [("import os; os._exit(9)", "status 9"), ("import time; time.sleep(60)", "finish")]
)
def test_a_crash_or_a_hang_is_an_error_that_names_the_mesh(empty_cache, monkeypatch, script, cause):
    (empty_cache / "coacd.py").write_text(script)
    monkeypatch.setenv("PYTHONPATH", str(empty_cache))
    monkeypatch.setattr(decomposition, "MAX_SPLIT_SECONDS", 1 if cause == "finish" else 60)
    TORUS.export(empty_cache / "ring.stl")
    world = World()
    body = world.add_body(Mesh.load(empty_cache / "ring.stl"), motion="static")
    before = world.checksum()
    with pytest.raises(ValueError, match=rf"'ring.stl'.*{cause}.*Hull\(mesh.vertices\)"):
        body.motion = "dynamic"
    assert world.checksum() == before
    assert not (empty_cache / "meshes").exists()


def untidy_rings():
    vertices, faces = TORUS.vertices, TORUS.faces
    yield Mesh(vertices, faces[:, ::-1])
    yield Mesh(vertices, [*faces[3:], *faces[10:20, ::-1], (0, 0, 1)])
    radius, angle = np.meshgrid([0.25, 0.35], np.linspace(0, 2 * np.pi, 17), indexing="ij")
    flat = np.stack([radius * np.cos(angle), radius * np.sin(angle), 0 * angle], axis=-1)
    yield Mesh(flat.reshape(-1, 3), grid_faces(2, 17))
    fine = trimesh.creation.torus(0.3, 0.05, major_sections=400, minor_sections=100)
    yield Mesh(fine.vertices, fine.faces)


@pytest.mark.parametrize("mesh", list(untidy_rings()), ids=["inside out", "open", "flat", "large"])
def test_the_hulls_cover_a_ring_and_leave_its_hole(mesh):
    solid = mesh._solid
    assert len(solid.parts) <= 32 and all(len(part.shape._polytope.vertices) <= 32 for part in solid.parts)
    assert is_covered(solid, np.asarray(mesh.vertices), 0.015).all()
    vertices, faces = triangles(solid)
    nearest = trimesh.triangles.closest_point(vertices[faces], np.zeros((len(faces), 3)))
    assert np.linalg.norm(nearest, axis=1).min() > 0.2


def test_mass_comes_from_a_closed_mesh_and_from_the_hulls_of_an_open_one():
    world, torn = World(), Mesh(TORUS.vertices, [*TORUS.faces[3:], *TORUS.faces[10:20, ::-1], (0, 0, 1)])
    assert world.add_body(ring(), motion="dynamic").mass == pytest.approx(1000 * TORUS.volume)
    body = world.add_body(torn, motion="static")
    assert body.mass == pytest.approx(1000 * TORUS.convex_hull.volume)
    body.motion = "dynamic"
    assert body.mass == pytest.approx(1000 * torn._solid.volume)
    assert body.mass == pytest.approx(1000 * TORUS.volume, rel=0.3)
    lifted = world.add_body(Compound([Part(torn, (0, 0, 2), density=500)]), motion="dynamic")
    assert lifted.mass == pytest.approx(body.mass / 2)
    assert lifted.center_of_mass == pytest.approx(body.center_of_mass + np.array([0, 0, 2]), abs=1e-6)


def test_a_ring_drops_over_a_peg_and_stays_on_it():
    world = World(gravity=(4, 0, -9.81))
    world.add_body(Plane(), friction=0)
    world.add_body(Cylinder(0.05, 1), position=(0, 0, 0.5), motion="static")
    body = world.add_body(ring(), motion="dynamic", position=(0, 0, 1.06))
    world.step(240)
    assert body.position[2] == pytest.approx(0.043, abs=0.005)
    assert 0.17 < body.position[0] < 0.21


def test_a_tray_without_thickness_holds_a_ball():
    world = World()
    world.add_body(Plane())
    world.add_body(tray(), motion="dynamic", position=(0, 0, 0.5), mass=20)
    ball = world.add_body(Sphere(0.1), position=(0, 0, 1.2), velocity=(0.8, 0.3, 0))
    world.step(240)
    assert (abs(ball.position[:2]) < 0.45).all() and ball.position[2] < 0.2


def test_a_mug_holds_a_marble(data):
    world = World(gravity=(1.5, 0, -9.81))
    world.add_body(Plane())
    mug = world.add_body(Mesh.load(data / "meshes" / "mug.obj"), motion="dynamic")
    marble = world.add_body(Sphere(0.008), position=(-0.01, 0, 0.11), density=2500)
    world.step(240)
    assert np.hypot(*marble.position[:2]) < 0.04 and 0.01 < marble.position[2] < 0.03
    assert abs(mug.position).max() < 0.003


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mug.obj", "wingnut.obj", "teapot.stl", "fuze.ply", "pod_lowres.stl"])
def test_two_hundred_come_to_rest_in_a_bin(data, name):
    mesh = Mesh.load(data / "meshes" / name)
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    scale = 0.5 / np.linalg.norm(high - low)
    world = World()
    world.add_body(Plane())
    walls = [(2.6, 0, 2), (-2.6, 0, 2), (0, 2.6, 2), (0, -2.6, 2)]
    world.add_bodies([Box(1, 6, 4)] * 2 + [Box(6, 1, 4)] * 2, position=walls, motion="static")
    turns = Rotation.random(200, 0)
    places = (np.indices((4, 8, 8)).reshape(3, -1).T[:200, ::-1] - (3.5, 3.5, -0.6)) * 0.51
    places -= turns.apply((low + high) / 2 * scale)
    bodies = world.add_bodies(mesh, motion="dynamic", scale=scale, position=places, rotation=turns)
    while world.time < 1 or np.linalg.norm(bodies.velocity, axis=1).max() > 0.05:
        assert world.time < 30, "they do not come to rest"
        world.step(60)
    centers = bodies.position + Rotation.from_quat(bodies.rotation).apply(np.array(bodies.center_of_mass))
    assert (abs(centers[:, :2]) < 2.1).all() and (centers[:, 2] > 0).all()
    assert world.stats.leaf_pairs_in_lanes > 0.95 * world.stats.leaf_pairs


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has a umask")
def test_cached_files_follow_the_umask(empty_cache):
    before = os.umask(0o027)
    try:
        write_cached("meshes/name", b"hulls")
    finally:
        os.umask(before)
    assert (empty_cache / "meshes" / "name").stat().st_mode & 0o777 == 0o640


def test_a_failed_write_to_the_cache_leaves_nothing(empty_cache):
    (empty_cache / "name").mkdir()
    write_cached("name", b"hulls")
    assert [path.name for path in empty_cache.iterdir()] == ["name"] and read_cached("name") is None
