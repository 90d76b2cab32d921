"""Decodes the points and triangles of glTF meshes from their accessors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.checks import Floats, Ints
from jostle.formats.gltf.document import Document
from jostle.formats.gltf.items import Item
from jostle.shapes.triangles import Surface, joined

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6


def read_mesh(document: Document, index: Item, weights: Item | None, hull: bool) -> Surface:
    """Read a mesh, morphed by `weights` or else by its own. For a `hull`, read all points and no faces."""
    return joined([surface for _, surface in primitives(document, index, weights, hull)])


def primitives(
    document: Document, index: Item, weights: Item | None, hull: bool
) -> Iterator[tuple[Item, Surface]]:
    """Read the primitives of a mesh, which are its pieces of one material each."""
    mesh = index.entry_in(document.root["meshes"])
    amounts = [weight.number() for weight in weights or mesh["weights"]]
    document.spend(len(amounts), mesh)
    for primitive in mesh["primitives"]:
        document.spend(len(primitive["targets"]), primitive)
        mode = primitive["mode"].count(_TRIANGLES)
        position = primitive["attributes"]["POSITION"]
        if not position or not (hull or mode in (_TRIANGLES, _STRIP, _FAN)):
            continue
        compressed = primitive["extensions"]["KHR_draco_mesh_compression"]
        if compressed and not position.entry_in(document.root["accessors"])["bufferView"]:
            compressed.fail("is not read by jostle; export the colliders without compression")
        points = _morphed(document, primitive, amounts)
        faces = np.empty((0, 3), np.int64) if hull else _faces(document, primitive, mode, len(points))
        yield primitive, Surface(points, faces)


def _morphed(document: Document, primitive: Item, weights: list[float]) -> Floats:
    """Read a primitive's points, and add its weighted morph targets."""
    points = read_vectors(document, primitive["attributes"]["POSITION"])
    for target, weight in zip(primitive["targets"], weights, strict=False):
        if weight and target["POSITION"]:
            offsets = read_vectors(document, target["POSITION"])
            if len(offsets) != len(points):
                target.fail(f"moves {len(offsets)} vertices, but its primitive has {len(points)}")
            points += weight * offsets
    return points


def read_vectors(document: Document, index: Item, width: int = 3) -> Floats:
    """Read the rows of an accessor as floats."""
    accessor = index.entry_in(document.root["accessors"])
    accessor["type"].word([f"VEC{width}"])
    values = _values(document, accessor, width)
    if not np.isfinite(values).all():
        accessor.fail("holds a coordinate that is not finite")
    points = values.astype(np.float64)
    if accessor["normalized"].flag() and values.dtype.kind != "f":
        points = np.maximum(points / np.iinfo(values.dtype).max, -1.0)
    return points


def _faces(document: Document, primitive: Item, mode: int, count: int) -> Ints:
    """Read a primitive's triangles, whether they are stored as a list, a strip or a fan."""
    corners = np.arange(count)
    if primitive["indices"]:
        accessor = primitive["indices"].entry_in(document.root["accessors"])
        accessor["type"].word(["SCALAR"])
        corners = _indices(_values(document, accessor, 1), count, accessor)
    if mode == _TRIANGLES:
        if len(corners) % 3:
            primitive.fail(f"has {len(corners)} corners, which is not a whole number of triangles")
        return corners.reshape(-1, 3)
    i = np.arange(len(corners) - 2)
    columns = (0 * i, i + 1, i + 2) if mode == _FAN else (i, i + 1 + i % 2, i + 2 - i % 2)
    return corners[np.stack(columns, axis=1)]


def _indices(values: NDArray[Any], limit: int, owner: Item) -> Ints:
    if values.dtype.kind != "u":
        owner["componentType"].expect("an unsigned integer type")
    if values.size and values.max() >= limit:
        owner.fail(f"holds the index {values.max()}, but there are only {limit} to choose from")
    return values.ravel().astype(np.int64)


def _values(document: Document, accessor: Item, width: int) -> NDArray[Any]:
    """Read an accessor's rows as they are stored, and apply its sparse changes."""
    count, dtype = accessor["count"].count(), _dtype(accessor)
    stored = _view(document, accessor, count, width, dtype) if accessor["bufferView"] else None
    document.spend(count, accessor)
    values = np.zeros((count, width), dtype) if stored is None else stored.copy()
    if sparse := accessor["sparse"]:
        changes, where = sparse["count"].count(), sparse["indices"]
        if changes > count:
            sparse["count"].expect(f"at most the accessor's count of {count}")
        rows = _indices(_view(document, where, changes, 1, _dtype(where)), count, where)
        values[rows] = _view(document, sparse["values"], changes, width, dtype)
    return values


def _dtype(owner: Item) -> np.dtype[Any]:
    code = owner["componentType"]
    if code.count() not in _COMPONENTS:
        code.expect("one of " + ", ".join(map(str, _COMPONENTS)))
    return np.dtype(_COMPONENTS[code.count()])


def _view(document: Document, owner: Item, count: int, width: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """View `count` rows at the buffer view and byte offset that `owner` names, after checking the bounds."""
    view = owner["bufferView"].entry_in(document.root["bufferViews"])
    buffer = document.buffer(view["buffer"])
    start, length = view["byteOffset"].count(0), view["byteLength"].count()
    if start + length > len(buffer):
        view.fail(f"ends at byte {start + length} of a buffer that has {len(buffer)}")
    row_bytes = width * dtype.itemsize
    stride = view["byteStride"].count(0) or row_bytes
    if not row_bytes <= stride <= 252:
        view["byteStride"].expect(f"between {row_bytes} and 252")
    if count == 0:
        return np.zeros((0, width), dtype)
    offset = owner["byteOffset"].count(0)
    end = offset + (count - 1) * stride + row_bytes
    if end > length:
        owner.fail(f"ends at byte {end} of {view.place}, which has {length}")
    return np.ndarray((count, width), dtype, buffer, start + offset, (stride, dtype.itemsize))
