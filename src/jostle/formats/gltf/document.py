"""Opens the container of a scene: its JSON or its GLB chunks, and the binary buffers that go with it."""

import base64
import json
import re
import struct
from pathlib import Path
from urllib.parse import unquote

from jostle.constants import (
    GLTF_BASE_ROWS,
    GLTF_ROWS_PER_BYTE,
    GLTF_ROWS_PER_PIECE,
    MAX_FILE_BYTES,
    MAX_TRIANGLES,
)
from jostle.formats.gltf.items import Item

PHYSICS = "KHR_physics_rigid_bodies"


class Document:
    """A glTF or GLB file. Buffers are read when first needed, so those for drawing alone may be absent."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._buffers: dict[str, memoryview] = {}
        self._bytes_read = self._rows_made = 0
        whole = Item(None, str(path))
        content = self._read(path, path.stat().st_size, whole)
        text, self._binary = _chunks(content, whole) if bytes(content[:4]) == b"glTF" else (content, None)
        try:
            self.root = Item(json.loads(bytes(text)), str(path))
        except (ValueError, RecursionError) as error:
            whole.fail(f"is not glTF, or is cut off: {error}")
        version = self.root["asset"]["version"]
        if not version.text().startswith("2."):
            version.expect("2.0")
        if (needed := self.root["asset"]["minVersion"]).text("2.0") != "2.0":
            needed.expect("2.0, the newest version that jostle reads")

    def spend(self, rows: int, item: Item) -> None:
        """Count vertices or indices before they are made, so a small file cannot ask for a vast scene."""
        self._rows_made += rows + GLTF_ROWS_PER_PIECE
        limit = min(GLTF_BASE_ROWS + GLTF_ROWS_PER_BYTE * self._bytes_read, 4 * MAX_TRIANGLES)
        if self._rows_made > limit:
            item.fail(f"takes the colliders past {limit} vertices and indices, the limit for this file")

    def buffer(self, index: Item) -> memoryview:
        """Return the bytes of the buffer that `index` refers to."""
        buffer = index.entry_in(self.root["buffers"])
        if buffer.place not in self._buffers:
            length = buffer["byteLength"].count()
            if buffer["uri"]:
                content = self.resolve(buffer["uri"], length)
            elif index.count() == 0 and self._binary is not None:
                content = self._binary
            else:
                needs = ", ".join(buffer["extensions"].names())
                buffer.fail(
                    f"needs {needs}, which jostle does not read" if needs else "has no uri and no data"
                )
            if len(content) < length:
                buffer.fail(f"is cut off: it has {len(content)} of {length} bytes")
            self._buffers[buffer.place] = content[:length]
        return self._buffers[buffer.place]

    def resolve(self, uri: Item, length: int) -> memoryview:
        """Return the bytes that a URI holds, or at most `length` of the file that it names."""
        text = uri.text()
        if text.startswith("data:"):
            with uri.blamed():
                return memoryview(base64.b64decode(unquote(text.partition(",")[2])))
        name = unquote(text).replace("\\", "/")
        if re.match(r"[A-Za-z][\w+.-]*:|/", name):
            uri.expect("a relative path or a data: URI (nothing is downloaded)")
        path = self._folder / name
        try:
            if not path.is_file():
                uri.fail(f"names {name!r}, which is not a file beside this one")
            return self._read(path, min(length, path.stat().st_size), uri)
        except OSError as error:
            uri.fail(f"cannot be read: {error}")

    def _read(self, path: Path, length: int, item: Item) -> memoryview:
        """Read part of a file, and count it against the limit for the whole scene."""
        self._bytes_read += length
        if self._bytes_read > MAX_FILE_BYTES:
            item.fail(f"is too large: a scene with its buffers may have {MAX_FILE_BYTES} bytes")
        with path.open("rb") as file:
            return memoryview(file.read(length))


def _chunks(content: memoryview, whole: Item) -> tuple[memoryview, memoryview | None]:
    """Split a GLB file into its JSON chunk and its binary chunk."""
    if len(content) < 20:
        whole.fail("is cut off in its GLB header")
    version, length = struct.unpack_from("<II", content, 4)
    if version != 2:
        whole.fail(f"is GLB version {version}, not 2")
    if length > len(content):
        whole.fail(f"is cut off: it has {len(content)} of {length} bytes")
    chunks: dict[bytes, memoryview] = {}
    start = 12
    for _ in range(2):  # any further chunks belong to extensions
        if start + 8 <= length:
            size, kind = struct.unpack_from("<I4s", content, start)
            if start + 8 + size > length:
                whole.fail(f"is cut off in the chunk at byte {start}")
            chunks[kind] = content[start + 8 : start + 8 + size]
            start += 8 + size
    if b"JSON" not in chunks:
        whole.fail("has no JSON chunk at byte 12")
    return chunks[b"JSON"], chunks.get(b"BIN\0")
