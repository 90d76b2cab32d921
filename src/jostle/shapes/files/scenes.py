"""Reads glTF files, and any other kind that trimesh knows, with trimesh."""

import codecs
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from jostle.shapes.files.faces import MeshFile

_TRIANGLE_FAN = 6


def read_scene(content: bytes, path: Path) -> MeshFile:
    """Read all the triangles of a scene, in that scene's axes."""
    import trimesh

    kind, content = path.suffix[1:].lower(), content.removeprefix(codecs.BOM_UTF8)
    if kind not in trimesh.available_formats():
        raise ValueError("its name must end in .obj, .stl, .ply, .off, .dae, .gltf or .glb")
    try:
        if kind in ("gltf", "glb"):
            kind = "glb" if content.startswith(b"glTF") else "gltf"
            _refuse_unread_features(_gltf_json(content))
        beside = trimesh.resolvers.FilePathResolver(str(path))
        mesh = trimesh.load(
            io.BytesIO(content), kind, beside, force="mesh", process=False, skip_materials=True
        )
        vertices, faces = np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces, np.int64)
    except FileNotFoundError as error:
        raise ValueError(f"it needs the file {error}, which is not beside it") from error
    except Exception as error:  # trimesh raises whatever bad input runs into.
        raise ValueError(str(error) or repr(error)) from error
    if faces.size and not 0 <= faces.min() <= faces.max() < len(vertices):
        raise ValueError(f"a face names a vertex that is not among its {len(vertices)}")
    return MeshFile(vertices, faces)


def _gltf_json(content: bytes) -> Any:
    """Parse a glTF file, or the first chunk of a GLB file."""
    if content.startswith(b"glTF"):
        _, _, length, chunk = (int.from_bytes(content[i : i + 4], "little") for i in range(0, 16, 4))
        if len(content) < length:
            raise ValueError(f"it is cut off: it has {len(content)} of {length} bytes")
        content = content[20 : 20 + chunk]
    try:
        return json.loads(content)
    except ValueError as error:
        raise ValueError(f"it is not glTF, or is cut off: {error}") from None


def _refuse_unread_features(gltf: Any) -> None:
    """Refuse a file with a feature that trimesh would pass over in silence, and so give another shape."""
    if (needed := gltf.get("asset", {}).get("minVersion", "2.0")) != "2.0":
        raise ValueError(f"it needs glTF {needed}, and jostle reads 2.0")
    meshes = gltf.get("meshes", ())
    primitives = [primitive for mesh in meshes for primitive in mesh["primitives"]]
    positions = [
        gltf["accessors"][p["attributes"]["POSITION"]] for p in primitives if "POSITION" in p["attributes"]
    ]
    features = {
        "compression": any("compression" in name for name in gltf.get("extensionsRequired", ())),
        "GPU instancing": "EXT_mesh_gpu_instancing" in gltf.get("extensionsUsed", ()),
        "triangle fans": any(primitive.get("mode") == _TRIANGLE_FAN for primitive in primitives),
        "sparse positions": any("sparse" in accessor for accessor in positions),
        "normalized positions": any(accessor.get("normalized") for accessor in positions),
        "morph weights": any(any(owner.get("weights", ())) for owner in (*meshes, *gltf.get("nodes", ()))),
    }
    if used := [name for name, is_used in features.items() if is_used]:
        raise ValueError(f"it uses {' and '.join(used)}; export it again as plain triangles")
