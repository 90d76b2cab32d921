"""Reads Wavefront OBJ files."""

from array import array

import numpy as np

from jostle.shapes.files.faces import MeshFile, from_polygons
from jostle.shapes.files.text import misread, point, statements


def read_obj(content: bytes) -> MeshFile:
    """Read the vertices and faces. As in PyBullet, each `o` or `g` with a name starts another object."""
    coordinates, corners, sizes, objects, lines = array("d"), array("q"), array("q"), array("q"), array("q")
    current = number = 0
    for number, words in statements(content):
        keyword = words[0]
        if keyword == "v":
            coordinates.extend(point(number, words, 1))
        elif keyword == "f":
            # A corner is vertex/texture/normal. Indices count from 1, or back from the latest vertex.
            count = len(coordinates) // 3
            try:
                indices = [int(word.partition("/")[0]) for word in words[1:]]
                corners.extend([index + count if index < 0 else index - 1 for index in indices])
            except (ValueError, OverflowError):
                raise misread(number, words, "the indices of vertices") from None
            sizes.append(len(indices))
            objects.append(current)
            lines.append(number)
        elif keyword in ("o", "g") and len(words) > 1:
            current += 1
        elif keyword == "surf":
            raise ValueError(f"line {number} has a free-form surface; export the model as polygons")

    # Old exporters wrote loose edges as faces of two corners, but they ended the line.
    if sizes and sizes[-1] < 3 and lines[-1] == number and not content.endswith((b"\n", b"\r")):
        raise ValueError(f"it is cut off in line {number}")
    count, given = len(coordinates) // 3, np.asarray(corners)
    if (wrong := np.flatnonzero((given < 0) | (given >= count))).size:
        line = np.repeat(lines, sizes)[wrong[0]]
        raise ValueError(
            f"line {line} names a vertex that is not among the file's {count}, which count from 1"
        )
    return from_polygons(coordinates, sizes, given, objects)
