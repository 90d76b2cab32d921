"""The meshes that bodies are drawn with."""

import copy
import io
import pickle

import numpy as np
import pytest
import trimesh
from gltf_files import Gltf
from PIL import Image
from urdf_files import collision, inertial, joint, link, origin, write
from viewer_scenes import SQUARES, mesh_visual, painted_robot

import jostle
from jostle.drawing.mesh_cache import MeshCache, split_at_creases
from jostle.formats.scene import RenderMesh
from jostle.shapes.surface import triangles
from jostle.state.snapshot import archive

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


def described(world):
    """The visual meshes of all bodies, to float32."""

    def plain(mesh):
        arrays = mesh.vertices, mesh.faces, mesh.color, mesh.texture and mesh.texture.places
        return [np.float32(array).tobytes() for array in arrays], mesh.texture and mesh.texture.image

    found = [MeshCache(world, 10).visuals(body.id, body.shape) for body in world.bodies]
    return [meshes and list(map(plain, meshes)) for meshes in found]


@pytest.fixture
def dressed(tmp_path):
    """A scene and a robot, with plain, textured, shared and hidden meshes."""
    Image.new("RGB", (2, 2), "teal").save(tmp_path / "skin.png")
    gltf = Gltf()
    texture = gltf.add("textures", {"source": gltf.add("images", {"uri": "skin.png"})})
    material = gltf.add("materials", {"pbrMetallicRoughness": {"baseColorTexture": {"index": texture}}})
    mesh, ball = gltf.mesh(TRIANGLE, material=material), gltf.shape("sphere", radius=1)
    gltf.json["meshes"][mesh]["primitives"][0]["attributes"]["TEXCOORD_0"] = gltf.accessor(
        TRIANGLE[:, :2] / 2, type="VEC2"
    )
    for name in "gone", "reshaped", "one", "other":
        gltf.node(name=name, motion={}, collider=ball, mesh=mesh)
    gltf.node(collider=ball)
    gltf.node(collider=ball)
    gltf.node(mesh=gltf.mesh(TRIANGLE + 1))
    world = jostle.load(gltf.save(tmp_path))
    trimesh.creation.box().export(tmp_path / "cube.stl")
    visual = '<visual><geometry><mesh filename="cube.stl"/></geometry></visual>'
    world.add_urdf(write(tmp_path, link("base", inertial(), visual)))
    world.remove(world.body("gone"))
    world.body("reshaped").shape = jostle.Box(1, 1, 1)
    return world


def test_files_and_pickles_keep_the_visual_meshes(dressed, tmp_path):
    expected = described(dressed)
    assert expected[0] is None and b"PNG" in expected[1][0][1] and expected[4] == [] and expected[5]
    dressed.save(tmp_path / "world.npz")
    pickles = pickle.dumps(dressed), pickle.dumps(jostle.Batch(dressed, 2))
    for name in "skin.png", "cube.stl":
        (tmp_path / name).unlink()
    loaded = jostle.load(tmp_path / "world.npz")
    for twin in (
        loaded,
        pickle.loads(pickles[0]),
        pickle.loads(pickles[1]).world(1),
        pickle.loads(pickle.dumps(loaded)),
    ):
        assert described(twin) == expected and twin.checksum() == dressed.checksum()
        assert render_meshes(twin, "one") == render_meshes(twin, "other")


def test_faulty_saved_meshes_are_refused(dressed, tmp_path):
    dressed.save(path := tmp_path / "world.npz")
    arrays = dict(np.load(path))
    for name, array in archive.visuals_in(arrays).items():
        wrong = np.full_like(array, np.nan if array.dtype.kind == "f" else 99)
        for changed in {name: wrong}, {name: array[1:]}, {name: array.astype(np.int16)}, {f"{name}2": array}:
            np.savez(path, **archive.with_digest(arrays | changed))
            with pytest.raises(jostle.FormatError, match=r"visuals|texture"):
                jostle.load(path)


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
        with pytest.warns(UserWarning, match=f"{name}.stl"):
            ((mesh, stretch),) = render_meshes(world, name)
        assert np.ptp(mesh.vertices, axis=0) * stretch == pytest.approx(0.1)


def test_a_merged_link_whose_mesh_is_lost_gets_its_own_colliders(tmp_path):
    trimesh.creation.box().export(tmp_path / "cube.stl")
    path = write(
        tmp_path,
        link("base", inertial(), collision(), mesh_visual("cube.stl")),
        link("hat", collision(), mesh_visual("lost.stl"), mesh_visual("lost.stl")),
        joint("weld", "fixed", "base", "hat", xyz="3 0 0"),
    )
    with pytest.warns(UserWarning, match="'lost.stl' was not found") as caught:
        (cube, _), (hat, _) = render_meshes(jostle.load(path), "base")
    assert len(caught) == 1
    assert np.abs(cube.vertices) == pytest.approx(0.5)
    assert np.abs(hat.vertices - (3, 0, 0)) == pytest.approx(0.05)


def squares(folder, text=SQUARES, lost=()):
    path = painted_robot(folder, text)
    for name in lost:
        (folder / name).unlink()
    with pytest.warns(UserWarning, match="drawn without") as caught:
        meshes = [mesh for mesh, _ in render_meshes(jostle.load(path), "sign")]
    return meshes, " ".join(str(warning.message) for warning in caught[1:])


def test_collada_materials_come_before_the_robots(tmp_path):
    (red, painted), said = squares(tmp_path)
    assert (red.color.tolist(), red.texture, said) == ([0.9, 0, 0, 1], None, "")
    assert (red.vertices.min(axis=0).tolist(), red.vertices.max(axis=0).tolist()) == ([-1, 0, 0], [0, 0, 1])
    assert painted.texture.places == pytest.approx(painted.vertices[:, [0, 2]] * (1, -0.3) + (0, 0.4))
    assert Image.open(io.BytesIO(painted.texture.image)).getpixel((0, 0)) == (0, 255, 0)


def test_faulty_collada_materials_lose_no_triangle(tmp_path):
    yellow = [1, 1, 0, 1]
    (red, bare), said = squares(tmp_path, lost=["two tones.tif"])
    assert (red.color[1], bare.color.tolist(), bare.texture) == (0, [0.75, 0.75, 0.75, 1], None)
    assert "tones.tif" in said
    (bare, _), said = squares(tmp_path, SQUARES.replace('url="#red-fx"', 'url="#nothing"'))
    assert (bare.color.tolist(), said) == (yellow, "")
    (whole,), said = squares(tmp_path, SQUARES.replace("0.9 0 0 1", "crimson"))
    assert (whole.color.tolist(), len(whole.faces)) == (yellow, 4)
    assert "squares.dae is drawn without its materials" in said


def test_obj_and_gltf_materials_count_where_the_robot_gives_none(tmp_path):
    faces = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nusemtl red\nf 1 2 3\nusemtl blue\nf 1 2 4\n"
    (tmp_path / "a.obj").write_text("mtllib a.mtl\n" + faces)
    (tmp_path / "a.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\n")
    (tmp_path / "bare.obj").write_text("mtllib lost.mtl\n" + faces)
    gltf = Gltf()
    material = gltf.add("materials", {"pbrMetallicRoughness": {"baseColorFactor": [0, 1, 0, 1]}})
    node = gltf.node(mesh=gltf.mesh(TRIANGLE, [0, 1, 2], material=material))
    gltf.json["scenes"] = [{"nodes": [node]}]
    gltf.save(tmp_path)

    def colors(*visual):
        world = jostle.load(write(tmp_path, link("part", inertial(), mesh_visual(*visual))))
        return {mesh.color is None or tuple(mesh.color[:3]) for mesh, _ in render_meshes(world, "part")}

    assert colors("a.obj") == {(1, 0, 0), (0, 0, 1)}
    assert colors("a.obj", '<material name="m"><color rgba="1 1 0 1"/></material>') == {(1, 1, 0)}
    assert colors("bare.obj") == {True}
    assert colors("scene.glb") == {(0, 1, 0)}
