"""Reads Stanford PLY files, both binary and text."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jostle.checks import Ints
from jostle.shapes.files.faces import MeshFile, from_polygons
from jostle.shapes.files.text import UTF16_MARKS, decoded, misread, statements

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_PLY_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_PLY_TYPES |= {"float": "f4", "double": "f8"}
_PLY_TYPES |= {np.dtype(code).name: code for code in (*_PLY_TYPES.values(), "i8", "u8", "f2")}


class _PlyProperty(NamedTuple):
    """A column of an element. It holds a number in each row, or a list that starts with its length."""

    name: str
    item: np.dtype[Any]
    length: np.dtype[Any] | None


class _PlyElement(NamedTuple):
    """A table of the file, such as that of its vertices."""

    name: str
    rows: int
    properties: list[_PlyProperty]


class _Lists(NamedTuple):
    """The values of a property, row after row, and how many of them each row has."""

    values: NDArray[Any]
    sizes: Ints


def read_ply(content: bytes) -> MeshFile:
    """Read the x, y and z of the vertices, and the indices of the faces."""
    content = decoded(content).encode() if content.startswith(UTF16_MARKS) else content
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r\n|\n|\r|$)", content)
    if not end:
        raise ValueError("it is cut off, or is not PLY: it has no line `end_header`")
    is_text, elements = _header(content[: end.start()])
    data = content[end.end() :]
    if is_text:  # Once its words are float64, a text file is read like a binary one.
        data = np.array([float(word) for word in re.sub("#.*", "", decoded(data)).split()]).tobytes()

    tables, offset = {}, 0
    for element in elements:
        tables[element.name], offset = _read_element(element, data, offset)
    if data[offset:] if is_text else data[offset:].strip(b"\0\x1a \t\r\n"):
        raise ValueError("it holds more than its header declares")
    if "tristrips" in tables:
        raise ValueError("its faces are triangle strips; export them as triangles or polygons")
    vertices, faces = tables.get("vertex", {}), tables.get("face", {})
    if not vertices.keys() >= set("xyz"):
        raise ValueError("its header must declare an element `vertex` with the properties x, y and z")
    none = np.empty(0, np.int64)
    corners, sizes = faces.get("vertex_indices") or faces.get("vertex_index") or (none, none)
    with np.errstate(invalid="ignore"):
        return from_polygons(np.column_stack([vertices[axis].values for axis in "xyz"]), sizes, corners)


def _header(text: bytes) -> tuple[bool, list[_PlyElement]]:
    """Return whether the file is text, and its elements."""
    form, elements = "", list[_PlyElement]()

    def dtype(name: str) -> np.dtype[Any]:
        return np.dtype("f8" if form == "ascii" else _BYTE_ORDERS[form] + _PLY_TYPES[name])

    for number, words in statements(text.replace(b"\\", b"/")):  # A path in a comment continues no line.
        match words:
            case ["format", word, *_] if word in _BYTE_ORDERS:
                form = word
            case ["element", name, rows] if form and rows.isdecimal():
                elements.append(_PlyElement(name, int(rows), []))
            case ["property", "list", length, item, name] if elements and {length, item} <= _PLY_TYPES.keys():
                elements[-1].properties.append(_PlyProperty(name, dtype(item), dtype(length)))
            case ["property", item, *parts] if elements and item in _PLY_TYPES:
                elements[-1].properties.append(_PlyProperty(" ".join(parts), dtype(item), None))
            case ["format" | "element" | "property" as keyword, *_]:
                raise misread(number, words, f"a {keyword} as PLY defines it")
    return form == "ascii", [element for element in elements if element.properties]


def _read_element(element: _PlyElement, data: bytes, start: int) -> tuple[dict[str, _Lists], int]:
    """Read a table, and return its columns by name with the offset at which it ends."""
    names = [column.name for column in element.properties]
    if not element.rows:
        return dict.fromkeys(names, _Lists(np.empty(0), np.empty(0, np.int64))), start

    # In most files all rows are as long as the first, so that they can be read at once.
    first, end = _read_row(element, data, start, 0)
    stride, offset, columns = end - start, start, []
    if start + element.rows * stride <= len(data):
        for (_, item, length), values in zip(element.properties, first, strict=True):
            if length is not None:
                if (np.ndarray(element.rows, length, data, offset, stride) != len(values)).any():
                    break
                offset += length.itemsize
            table = np.ndarray((element.rows, len(values)), item, data, offset, (stride, item.itemsize))
            columns.append(_Lists(table.ravel(), np.full(element.rows, len(values))))
            offset += values.nbytes
        else:
            return dict(zip(names, columns, strict=True)), start + element.rows * stride

    rows = [first]
    for number in range(1, element.rows):
        row, end = _read_row(element, data, end, number)
        rows.append(row)
    columns = [
        _Lists(np.concatenate(lists), np.array([*map(len, lists)])) for lists in zip(*rows, strict=True)
    ]
    return dict(zip(names, columns, strict=True)), end


def _read_row(element: _PlyElement, data: bytes, offset: int, number: int) -> tuple[list[NDArray[Any]], int]:
    """Read the values of each property in one row, and return them with the offset of the next row."""

    def take(dtype: np.dtype[Any], count: float) -> NDArray[Any]:
        nonlocal offset
        if not 0 <= count * dtype.itemsize <= len(data) - offset or count % 1:
            raise ValueError(f"it is cut off or damaged in {element.name} {number + 1} of {element.rows}")
        values = np.frombuffer(data, dtype, int(count), offset)
        offset += values.nbytes
        return values

    row = [
        take(item, 1 if length is None else take(length, 1).item()) for _, item, length in element.properties
    ]
    return row, offset
