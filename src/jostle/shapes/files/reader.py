"""Chooses the reader of a mesh file by its suffix, and names the file in any error."""

from pathlib import Path

from jostle.errors import FormatError
from jostle.shapes.files.collada import read_collada
from jostle.shapes.files.faces import MeshFile
from jostle.shapes.files.obj import read_obj
from jostle.shapes.files.off import read_off
from jostle.shapes.files.ply import read_ply
from jostle.shapes.files.scenes import read_scene
from jostle.shapes.files.stl import read_stl

_MESH_READERS = {".obj": read_obj, ".stl": read_stl, ".ply": read_ply, ".off": read_off, ".dae": read_collada}

# What people get when they mean to fetch a mesh, by how it starts.
_STAND_INS = {
    b"version https://git-lfs": "it is only a pointer of Git LFS; fetch the mesh with `git lfs pull`",
    b"<!doctype html": "it is a web page; download the raw file",
}


def read_mesh_file(path: Path) -> MeshFile:
    """Read the triangles of a file. There is at least one, and every index is in range."""
    content = path.read_bytes()
    try:
        start = content[:200].lstrip().lower()
        if not content.strip():
            raise ValueError("it is empty")
        for sign, cause in _STAND_INS.items():
            if start.startswith(sign):
                raise ValueError(cause)
        reader = _MESH_READERS.get(path.suffix.lower())
        mesh = reader(content) if reader else read_scene(content, path)
        if not len(mesh.faces):
            raise ValueError(
                f"it has {len(mesh.vertices)} vertices but no faces"
                if len(mesh.vertices)
                else "it holds no triangles"
            )
    except ValueError as error:
        raise FormatError(f"{path}: cannot be read as a mesh: {error}") from error
    return mesh
