import copy

import numpy as np
import pytest
import trimesh
from gltf_files import Gltf
from urdf_files import collision, inertial, joint, link, origin, write

import jostle
from jostle.drawing.mesh_cache import MeshCache, creased
from jostle.formats.scene import Skin
from jostle.shapes.surface import triangles

TRIANGLE = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0)])


def skins(world, name, visuals=True):
    body = world.body(name)
    return MeshCache(world, 10).skins(body.id, body.shape, visuals)


@pytest.mark.parametrize(
    ("shape", "count"), [(jostle.Box(1, 2, 3), 24), (jostle.Cylinder(1, 2), 130), (jostle.Sphere(1), 482)]
)
def test_only_sharp_edges_are_split(shape, count):
    skin, normals = creased(Skin(*triangles(shape)))
    assert len(skin.vertices) == count
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
    assert ((normals * skin.vertices).sum(axis=1) >= 0.49).all()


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

    ((skin, _),) = skins(world, "dressed")
    assert skin.vertices == pytest.approx(2 * TRIANGLE + (0, 1, 0))
    assert skin.color.tolist() == [1, 0, 0, 1]
    assert skins(world, "ground")[0][0].vertices == pytest.approx(TRIANGLE - (0, 0, 3))
    assert skins(world, "hidden") == []
    for collider in skins(world, "bare"), skins(world, "faulty"), skins(world, "dressed", visuals=False):
        assert np.linalg.norm(collider[0][0].vertices, axis=1) == pytest.approx(1)
    for twin in copy.copy(world), copy.deepcopy(world), jostle.Batch(world, 2).world(1):
        assert skins(twin, "dressed") == skins(world, "dressed")
    world.body("dressed").shape = jostle.Box(1, 2, 3)
    assert skins(world, "dressed")[0][1] == (1, 2, 3)

    gltf.node(name="faulty scenery", mesh=99)
    assert len(skins(jostle.load(gltf.save(tmp_path)), "hidden")) == 1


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
    ((skin, _),) = skins(world, "base")
    assert (skin.vertices.min(axis=0).tolist(), skin.vertices.max(axis=0).tolist()) == ([2, -1, 0], [4, 1, 2])
    for name in "missing", "junk":
        ((skin, stretch),) = skins(world, name)
        assert np.ptp(skin.vertices, axis=0) * stretch == pytest.approx(0.1)
