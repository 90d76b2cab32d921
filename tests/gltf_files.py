"""Writes small glTF files for tests."""

import base64
import json
import struct

import numpy as np

PHYSICS = "KHR_physics_rigid_bodies"
_CODES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}


class Gltf:
    """A file in the making. Each method adds an entry and returns its index."""

    def __init__(self, **tables):
        self.binary = b""
        self.json = {
            "asset": {"version": "2.0"},
            "extensions": {PHYSICS: tables, "KHR_implicit_shapes": {"shapes": []}},
        }

    def add(self, table, entry):
        self.json.setdefault(table, []).append(entry)
        return len(self.json[table]) - 1

    def view(self, array, **fields):
        content = array.tobytes()
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(content), **fields}
        self.binary += content + bytes(-len(content) % 4)
        return self.add("bufferViews", view)

    def accessor(self, values, dtype="f4", **fields):
        array = np.asarray(values, dtype)
        kind = "VEC3" if array.ndim == 2 else "SCALAR"
        entry = {"bufferView": self.view(array), "componentType": _CODES[dtype], "count": len(array)}
        return self.add("accessors", entry | {"type": kind} | fields)

    def mesh(self, positions, indices=None, weights=None, **fields):
        position = positions if isinstance(positions, int) else self.accessor(positions)
        primitive = {"attributes": {"POSITION": position}, **fields}
        if indices is not None:
            primitive["indices"] = self.accessor(np.ravel(indices), "u2")
        return self.add("meshes", {"primitives": [primitive]} | ({"weights": weights} if weights else {}))

    def shape(self, kind, **sizes):
        """Returns a collider, not an index."""
        shapes = self.json["extensions"]["KHR_implicit_shapes"]["shapes"]
        shapes.append({"type": kind, kind: sizes})
        return {"geometry": {"shape": len(shapes) - 1}}

    def node(self, **fields):
        physics = {
            key: fields.pop(key) for key in ("motion", "collider", "trigger", "joint") if key in fields
        }
        return self.add("nodes", fields | {"extensions": {PHYSICS: physics}})

    def text(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.binary).decode()
        return json.dumps(self.json | {"buffers": [{"byteLength": len(self.binary), "uri": uri}]})

    def glb(self):
        text = json.dumps(self.json | {"buffers": [{"byteLength": len(self.binary)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def save(self, folder):
        path = folder / "scene.glb"
        path.write_bytes(self.glb())
        return path
