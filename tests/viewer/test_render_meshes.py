"""The meshes that bodies are drawn with."""

import copy

import numpy as np
import pytest
import trimesh
from gltf_files import Gltf
from urdf_files import collision, inertial, joint, link, origin, write

import jostle
from jostle.drawing.mesh_cache import MeshCache, split_at_creases
from jostle.formats.scene import RenderMesh
from jostle.shapes.surface import triangles

TRIANGLE = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)])


def render_meshes(world, name, visuals=True):
    body = world.body(name)
    return MeshCache(world, 10).render_meshes(body.id, body.shape, visuals)


@pytest.mark.parametrize(
    ("shape", "count"), [(jostle.Box(1, 2, 3), 24), (jostle.Cylinder(1, 2), 130), (jostle.Sphere(1), 482)]
)
def test_only_sharp_edges_are_split(shape, count):
    mesh, normals = split_at_creases(RenderMesh(*triangles(shape)))
    assert len(mesh.vertices) == count
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
    assert ((normals * mesh.vertices).sum(axis=1) >= 0.49).all()


def test_a_scenes_meshes_go_with_their_bodies(tmp_path):
    gltf = Gltf()
    material = gltf.add("materials", {"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}})
    mesh, ball = gltf.mesh(TRIANGLE, material=material), gltf.shape("sphere", radius=1)
    child = gltf.node(mesh=mesh, translation=[0, 1, 0], scale=[2, 2, 2])
    gltf.node(name="dressed", motion={}, collider=ball, translation=[5, 0, 0], children=[child])
    gltf.node(name="bare", motion={}, collider=ball)
    gltf.node(name="faulty", motion={}, collider=ball, mesh=99)
    gltf.node(name="ground", collider=ball, translation=[0, 0, 3])
    gltf.node(name="hidden", collider=ball)
    gltf.node(name="scenery", mesh=mesh)
    world = jostle.load(gltf.save(tmp_path))

    ((mesh, _),) = render_meshes(world, "dressed")
    assert mesh.vertices == pytest.approx(2 * TRIANGLE + (0, 1, 0))
    assert mesh.color.tolist() == [1, 0, 0, 1]
    assert render_meshes(world, "ground")[0][0].vertices == pytest.approx(TRIANGLE - (0, 0, 3))
    assert render_meshes(world, "hidden") == []
    for collider in (
        render_meshes(world, "bare"),
        render_meshes(world, "faulty"),
        render_meshes(world, "dressed", visuals=False),
    ):
        assert np.linalg.norm(collider[0][0].vertices, axis=1) == pytest.approx(1)
    for twin in copy.copy(world), copy.deepcopy(world), jostle.Batch(world, 2).world(1):
        assert render_meshes(twin, "dressed") == render_meshes(world, "dressed")
    world.body("dressed").shape = jostle.Box(1, 2, 3)
    assert render_meshes(world, "dressed")[0][1] == (1, 2, 3)

    gltf.node(name="faulty scenery", mesh=99)
    assert len(render_meshes(jostle.load(gltf.save(tmp_path)), "hidden")) == 1


def test_a_robots_visuals_fall_back_to_its_colliders(tmp_path):
    def visual(name):
        return (
            f'<visual>{origin("0 0 1")}<geometry><mesh filename="{name}" scale="2 2 2"/></geometry></visual>'
        )

    trimesh.creation.box().export(tmp_path / "cube.stl")
    (tmp_path / "junk.stl").write_text("junk")
    solid = inertial(), collision()
    path = write(
        tmp_path,
        link("base", *solid),
        link("hat", visual("cube.stl")),
        joint("weld", "fixed", "base", "hat", xyz="3 0 0"),
        *(link(name, *solid, visual(f"{name}.stl")) for name in ("missing", "junk")),
        *(joint(name, "continuous", "base", name) for name in ("missing", "junk")),
    )
    world = jostle.World()
    world.add_urdf(path, position=(9, 9, 9))
    ((mesh, _),) = render_meshes(world, "base")
    assert (mesh.vertices.min(axis=0).tolist(), mesh.vertices.max(axis=0).tolist()) == ([2, -1, 0], [4, 1, 2])
    for name in "missing", "junk":
        ((mesh, stretch),) = render_meshes(world, name)
        assert np.ptp(mesh.vertices, axis=0) * stretch == pytest.approx(0.1)
