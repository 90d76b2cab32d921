"""Writes binary glTF (GLB) files."""

import json
import struct
from collections import defaultdict
from typing import Any, BinaryIO

from numpy.typing import NDArray

from jostle import __version__
from jostle.checks import Floats
from jostle.drawing.mesh_cache import linear_color, split_at_creases
from jostle.formats.scene import RenderMesh

_FLOAT, _UNSIGNED = 5126, 5125
_VERTICES, _INDICES = 34962, 34963
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}


class Glb:
    """Collects the tables and the buffer of one file.

    Room may be reserved in the buffer, to be filled once the file is written.
    """

    def __init__(self) -> None:
        self._tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._pieces: list[tuple[int, bytes]] = []
        self._size = 0
        self._geometries: dict[RenderMesh, tuple[dict[str, Any], dict[str, Any]]] = {}
        self._meshes: dict[tuple[RenderMesh, tuple[float, ...]], int] = {}

    def add(self, table: str, **entry: Any) -> int:
        """Append an entry to a list such as "nodes", and give its index."""
        self._tables[table].append(entry)
        return len(self._tables[table]) - 1

    def _view(self, length: int, content: bytes = b"", **members: Any) -> int:
        """Add a buffer view of so many bytes, padded to a multiple of four as glTF requires."""
        start, self._size = self._size, self._size + length + -length % 4
        if content:
            self._pieces.append((start, content))
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=length, **members)

    def reserve(self, count: int, width: int) -> tuple[int, int]:
        """Add an accessor for rows of float32.

        Returns its index, and where in the buffer the rows are to go.
        """
        start, view = self._size, self._view(4 * count * width)
        index = self.add("accessors", bufferView=view, componentType=_FLOAT, count=count, type=_TYPES[width])
        return index, start

    def accessor(self, values: NDArray[Any], **of_view: Any) -> int:
        """Add an accessor for these numbers, or rows of them, and return its index."""
        whole = values.dtype.kind in "iu"
        rows = values.astype("<u4" if whole else "<f4").reshape(len(values), -1)
        return self.add(
            "accessors",
            bufferView=self._view(rows.nbytes, rows.tobytes(), **of_view),
            componentType=_UNSIGNED if whole else _FLOAT,
            count=len(rows),
            type=_TYPES[rows.shape[1]],
            min=rows.min(axis=0).tolist(),
            max=rows.max(axis=0).tolist(),
        )

    def mesh(self, mesh: RenderMesh, color: Floats) -> int:
        """Add a mesh with its material, once, and return its index.

        The `color`, which has an opacity, is for a mesh that has none of its own.
        """
        color = color if mesh.color is None else mesh.color
        factor = (*linear_color(color[:3]).round(4).tolist(), float(color[3]))
        if (mesh, factor) not in self._meshes:
            if mesh not in self._geometries:
                self._geometries[mesh] = self._geometry(mesh)
            primitive, texture = self._geometries[mesh]
            surface = {"baseColorFactor": factor, "metallicFactor": 0, "roughnessFactor": 0.7} | texture
            mode = "OPAQUE" if color[3] == 1 else "BLEND"
            material = self.add("materials", pbrMetallicRoughness=surface, alphaMode=mode, doubleSided=True)
            self._meshes[mesh, factor] = self.add("meshes", primitives=[primitive | {"material": material}])
        return self._meshes[mesh, factor]

    def _geometry(self, original: RenderMesh) -> tuple[dict[str, Any], dict[str, Any]]:
        """Add a mesh's vertices, normals and texture.

        Returns its primitive, and the texture for its material.
        """
        mesh, normals = split_at_creases(original)
        columns, texture = {"POSITION": mesh.vertices, "NORMAL": normals}, {}
        if mesh.texture is not None:
            columns["TEXCOORD_0"], image, kind = mesh.texture
            source = self.add("images", bufferView=self._view(len(image), image), mimeType=kind)
            texture = {"baseColorTexture": {"index": self.add("textures", source=source)}}
        attributes = {name: self.accessor(values, target=_VERTICES) for name, values in columns.items()}
        indices = self.accessor(mesh.faces.ravel(), target=_INDICES)
        return {"attributes": attributes, "indices": indices}, texture

    def write(self, file: BinaryIO, root: int) -> int:
        """Write a scene of the node `root` to an empty file. Returns the place at which the buffer starts."""
        document: dict[str, Any] = {"asset": {"version": "2.0", "generator": f"jostle {__version__}"}}
        document |= {"scene": 0, "scenes": [{"nodes": [root]}], **self._tables}
        if self._size:
            document["buffers"] = [{"byteLength": self._size}]
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        start = 20 + len(text) + (8 if self._size else 0)
        if start + self._size >= 2**32:
            raise ValueError("a .glb file holds at most 4 GiB; record fewer frames, or to .npz")
        file.write(struct.pack("<4sIII4s", b"glTF", 2, start + self._size, len(text), b"JSON") + text)
        if self._size:
            file.write(struct.pack("<I4s", self._size, b"BIN\0"))
            file.seek(start + self._size - 1)
            file.write(b"\0")
        for offset, content in self._pieces:
            file.seek(start + offset)
            file.write(content)
        return start
