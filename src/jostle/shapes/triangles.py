"""Makes, welds and cleans surfaces of indexed triangles."""

from typing import NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import DEGENERATE_AREA_SQUARED
from jostle.shapes.algebra import cross, dot

_VERTEX_INDEX_BITS = 32


class Surface(NamedTuple):
    """Triangles that share their corners."""

    vertices: Floats  # (v, 3)
    faces: Ints  # (f, 3)


def joined(pieces: list[Surface]) -> Surface:
    """Concatenate several surfaces into one."""
    if not pieces:
        return Surface(np.empty((0, 3)), np.empty((0, 3), np.int64))
    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces[:-1])])
    return Surface(
        np.vstack([piece.vertices for piece in pieces]),
        np.vstack([piece.faces + start for piece, start in zip(pieces, starts, strict=True)]),
    )


def distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Return where each distinct row first occurs, ascending, and for every row which of those it equals.

    Sorting by a hash is several times as fast as `np.unique(axis=0)`.
    """
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.view(np.uint64).T:
        hashes ^= column
        for _ in range(2):
            hashes ^= hashes >> 32
            hashes *= np.uint64(0x9E3779B97F4A7C15)
    if np.diff(np.sort(hashes)).all():
        return np.arange(len(rows)), np.arange(len(rows))
    order = hashes.argsort()
    ordered = rows.take(order, axis=0)
    changes = ordered[1:] != ordered[:-1]
    is_first = np.append(True, changes[:, 0] | changes[:, 1] | changes[:, 2])
    original = np.empty_like(order)
    original[order] = np.minimum.reduceat(order, np.flatnonzero(is_first))[is_first.cumsum() - 1]
    kept = original == np.arange(len(rows))
    return np.flatnonzero(kept), (kept.cumsum() - 1)[original]


def welded(vertices: Floats, faces: Ints) -> Surface:
    """Merge equal vertices, and keep all the faces."""
    kept, renumbered = distinct_rows(vertices.view(np.int64))
    return Surface(vertices.take(kept, axis=0), renumbered[faces])


def cleaned(vertices: Floats, faces: Ints) -> tuple[Surface, Ints]:
    """Drop repeated or unused vertices, and repeated or zero-area faces.

    Also returns which faces were kept.
    """
    vertices, faces = welded(vertices, faces)
    i, j, k = faces.T
    least, most = np.minimum(np.minimum(i, j), k), np.maximum(np.maximum(i, j), k)
    kept = distinct_rows(np.column_stack([least, most, i + j + k]))[0]  # the same in any order of corners
    a, b, c = vertices.take(faces.take(kept, axis=0).T, axis=0)
    ab, ac = b - a, c - a
    areas = cross(ab, ac)
    reach = np.maximum(dot(ab, ab), dot(ac, ac))
    kept = kept[dot(areas, areas) > DEGENERATE_AREA_SQUARED * reach * reach]
    faces = faces.take(kept, axis=0)
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return Surface(vertices.compress(used, axis=0), (used.cumsum() - 1)[faces]), kept


def directed_edges(faces: Ints) -> tuple[Ints, Ints]:
    """Return the vertices at which edges start and end. Edge 3f + i leaves corner i of face f."""
    return faces.ravel(), faces[:, [1, 2, 0]].ravel()


def edge_keys(tails: Ints, heads: Ints) -> Ints:
    """Pack each directed edge into one integer, by which edges can be sorted and compared."""
    return tails << _VERTEX_INDEX_BITS | heads


def is_closed(faces: Ints) -> bool:
    """Whether each edge is run along as often in one direction as in the other."""
    tails, heads = directed_edges(faces)
    return np.array_equal(np.sort(edge_keys(tails, heads)), np.sort(edge_keys(heads, tails)))


def grid_faces(rows: int, columns: int) -> Ints:
    """Two triangles for each cell of a grid of vertices; they face along row axis × column axis."""
    corners: Ints = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (corners + np.array([0, columns, columns + 1, 0, columns + 1, 1], np.int64)).reshape(-1, 3)
