"""Reads Geomview's OFF files."""

import re
from array import array
from itertools import islice

from jostle.shapes.files.faces import MeshFile, from_polygons
from jostle.shapes.files.text import misread, point, statements


def read_off(content: bytes) -> MeshFile:
    """Read the vertices and the faces, without the colors and normals that may follow each."""
    lines = statements(content)
    number, words = next(lines, (1, []))
    # The counts are on the next line, or on the same one, in the ModelNet data set even without a space.
    header = re.fullmatch(r"(?:ST)?C?N?OFF(.*)", " ".join(words), re.IGNORECASE)
    if header:
        number, words = (number, header[1].split()) if header[1] else next(lines, (number + 1, []))
    if len(words) < 2 or not all(word.isdecimal() and len(word) < 18 for word in words):
        raise misread(number, words, "the numbers of vertices and faces, after the word OFF")
    vertex_count, face_count = int(words[0]), int(words[1])

    coordinates, corners, sizes = array("d"), array("q"), array("q")
    for number, words in islice(lines, vertex_count):
        coordinates.extend(point(number, words, 0))
    for number, words in islice(lines, face_count):
        try:
            sizes.append(size := int(words[0]))
            corners.extend([int(word) for word in words[1 : 1 + size]])
        except (ValueError, OverflowError):
            size = -1
        if not 0 <= size < len(words):
            raise misread(number, words, "a number of corners, and as many indices")
    if len(sizes) < face_count:
        raise ValueError(f"it is cut off: it holds {len(sizes)} of {face_count} faces")
    if surplus := next(lines, None):
        raise ValueError(f"its header counts {face_count} faces, but more follow in line {surplus[0]}")
    return from_polygons(coordinates, sizes, corners)
