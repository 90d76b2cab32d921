"""Reads STL files, both binary and text."""

from array import array

import numpy as np

from jostle.shapes.files.faces import MeshFile, from_polygons
from jostle.shapes.files.text import UTF16_MARKS, point, statements

_HEADER_BYTES = 84  # a title of 80 bytes, and the number of facets
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("color", "<u2")])


def read_stl(content: bytes) -> MeshFile:
    """Read the facets. Many binary files start with "solid" too, so it is the zero bytes that tell them."""
    # Any number of facets under 2²⁴ has a zero byte.
    count = int.from_bytes(content[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    is_binary = b"\0" in content[:_HEADER_BYTES] and not content.startswith(UTF16_MARKS)
    if is_binary or len(content) == _HEADER_BYTES + count * _FACET.itemsize:
        return _read_binary(content, count)
    return _read_text(content)


def _read_binary(content: bytes, count: int) -> MeshFile:
    """Read a binary file, which may be padded at its end."""
    room = max(len(content) - _HEADER_BYTES, 0) // _FACET.itemsize
    count = count or room  # A program that writes to a pipe cannot go back to fill it in.
    if count > room or len(content) < _HEADER_BYTES:
        raise ValueError(f"it is cut off, or is not STL: it holds {room} of {count} triangles")
    if len(content[_HEADER_BYTES + count * _FACET.itemsize :].strip(b"\0\x1a \t\r\n")) >= _FACET.itemsize:
        raise ValueError(f"its header counts {count} triangles, but it has the bytes of {room}")
    corners = np.frombuffer(content, _FACET, count, _HEADER_BYTES)["corners"].reshape(-1, 3)
    with np.errstate(invalid="ignore"):
        return MeshFile(corners.astype(np.float64), np.arange(3 * count).reshape(-1, 3))


def _read_text(content: bytes) -> MeshFile:
    """Read a text file, which may hold several solids."""
    coordinates, ends, is_whole = array("d"), array("q", [0]), True
    for number, words in statements(content):
        keyword = words[0].lower()
        if keyword == "vertex":
            coordinates.extend(point(number, words, 1))
            is_whole = False
            continue
        if len(coordinates) > 3 * ends[-1]:
            ends.append(len(coordinates) // 3)
            if ends[-1] - ends[-2] < 3:
                raise ValueError(f"the facet that ends in line {number} has fewer than three vertices")
        if "".join(words[:2]).lower().startswith("endsolid"):
            is_whole = True
        elif keyword == "facet":
            is_whole = False
    if not is_whole:
        raise ValueError("it is cut off: its last facet has no `endsolid` after it")
    return from_polygons(coordinates, np.diff(ends), np.arange(ends[-1]))
