"""Meshes and height fields."""

import numpy as np
import pytest

from jostle import FormatError, HeightField, Mesh

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def test_cleaning_remembers_the_users_face_numbers():
    vertices = np.array([[9, 9, 9], [0, 0, 0], [1, 0, 0], [0, 1, 0], [-0.0, 1, 0], [2, 0, 0], [1, 1, 0]])
    faces = np.array([[1, 2, 5], [1, 2, 3], [4, 2, 1], [3, 4, 1], [2, 6, 4]])
    mesh = Mesh(vertices, faces)
    assert mesh._face_index.tolist() == [1, 4]
    assert len(mesh._surface.vertices) == 4
    assert (mesh._surface.vertices[mesh._surface.faces] == vertices[faces[[1, 4]]]).all()


def test_a_height_field_faces_up_with_rows_along_x():
    vertices, faces = HeightField([[1, 2, 3], [4, 5, 6]], 0.5)._surface
    assert [0.5, 0, 4] in vertices.tolist() and [0, 1, 3] in vertices.tolist()
    a, b, c = vertices[faces.T]
    assert np.cross(b - a, c - a)[:, 2].tolist() == [0.25] * 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_load_scales_and_mirrors(tmp_path, encoding):
    path = tmp_path / "part.OBJ"
    path.write_text(TETRAHEDRON, encoding, newline="\r\n")
    assert Mesh.load(path, 2).volume == pytest.approx(8 / 6)
    vertices, faces = Mesh.load(path, (-1, 2, 3))._surface
    assert np.linalg.det(vertices[faces]).sum() == pytest.approx(6)


@pytest.mark.parametrize("name", ["junk.stl", "junk.obj", "junk.ply", "junk.glb", "junk.what"])
def test_load_names_a_bad_file(tmp_path, name):
    with pytest.raises(FileNotFoundError):
        Mesh.load(tmp_path / name)
    (tmp_path / name).write_bytes(b"no mesh at all")
    with pytest.raises(FormatError, match=name):
        Mesh.load(tmp_path / name)


@pytest.mark.parametrize(("name", "volume"), [("wingnut.obj", 22.0966), ("fuze.ply", 0.00060669)])
def test_real_closed_meshes_have_their_known_volume(data, name, volume):
    assert Mesh.load(data / "meshes" / name).volume == pytest.approx(volume, rel=1e-5)


@pytest.mark.parametrize(("name", "count"), [("dungeon.obj", 10133), ("mug.obj", 864), ("teapot.stl", 894)])
def test_real_open_meshes_load(data, name, count):
    mesh = Mesh.load(data / "meshes" / name)
    assert len(mesh.faces) == count and mesh.volume > 0
