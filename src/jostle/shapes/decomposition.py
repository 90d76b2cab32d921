"""Approximate convex decomposition: splits a concave mesh into a few small hulls, for a body that moves.

The library CoACD (Wei, Liu, Ling and Su) chooses the cuts. It first wraps a mesh that is not watertight in a
shell of voxels, so the corners of its pieces are projected back onto the triangles. Then the neighbors whose
union is nearest to convex are merged, until few are left. All of it happens on a copy that fits a cube of
size 1, and the result is cached on disk.
"""

from __future__ import annotations

import contextlib
import hashlib
import heapq
import importlib.util
import io
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np

from jostle.checks import Floats
from jostle.constants import (
    CONVEX_ENOUGH,
    MAX_PIECE_VERTICES,
    MAX_PIECES,
    MAX_SPLIT_SECONDS,
    MAX_SPLIT_TRIANGLES,
    NEGLIGIBLE_VOLUME,
    SMALL_HOLE,
    SPLIT_CONCAVITY,
    SPLIT_VOXELS,
)
from jostle.shapes.algebra import cross, dot
from jostle.shapes.base import Shape
from jostle.shapes.compound import Compound
from jostle.shapes.hull import Hull, hull_around
from jostle.shapes.triangles import Surface, cleaned, directed_edges, distinct_rows, edge_keys

# The search is short because a user is waiting. CoACD's own merging is slow, so `_merged` takes its place.
_COACD_SETTINGS = {
    "threshold": 2 * SPLIT_CONCAVITY,  # CoACD scales a mesh to a size of 2
    "preprocess_resolution": SPLIT_VOXELS,
    "resolution": 500,
    "mcts_nodes": 4,
    "mcts_iterations": 8,
    "mcts_max_depth": 2,
    "merge": False,
    "seed": 0,
}
_METHOD_REVISION = 2  # of the method, in the cache's key


def decomposed(surface: Surface, hull: Hull) -> Shape:
    """Return a compound of hulls that fills a surface, or its own `hull` if that is as good.

    It raises `SubprocessError` if CoACD fails.
    """
    from jostle.native.runtime.cache import read_cached, write_cached

    low, high = surface.vertices.min(axis=0), surface.vertices.max(axis=0)
    middle, size = (low + high) / 2, (high - low).max()
    recipe = (
        _METHOD_REVISION,
        _COACD_SETTINGS,
        MAX_PIECES,
        MAX_PIECE_VERTICES,
        CONVEX_ENOUGH,
        SMALL_HOLE,
        len(surface.faces),
    )
    key = hashlib.sha256(repr(recipe).encode() + surface.vertices.tobytes() + surface.faces.tobytes())
    name = f"meshes/{key.hexdigest()[:32]}"
    if (stored := read_cached(name)) is not None:
        pieces = list(np.load(io.BytesIO(stored)).values())
    else:
        mesh = _simplified(_patched(Surface((surface.vertices - middle) / size, surface.faces)))
        wrapping = Surface((hull._polytope.vertices - middle) / size, hull._polytope.triangles())
        pieces = _split(mesh, wrapping) if len(mesh.faces) else []
        np.savez(file := io.BytesIO(), *pieces)
        write_cached(name, file.getvalue())
    if len(pieces) < 2:
        return hull
    return Compound([hull_around((piece * size + middle).clip(low, high)) for piece in pieces])


def _split(mesh: Surface, wrapping: Surface) -> list[Floats]:
    """Return the corners of each piece.

    There are none if the mesh lies close under all of its hull's faces.
    """
    nearest = _SurfaceProjector(mesh)
    if nearest(_samples(wrapping, 2000)[0])[1].max() < CONVEX_ENOUGH:
        return []
    pieces = []
    for corners in _run_coacd(mesh):
        on_mesh, distance = nearest(corners)
        pieces.append(_corners(np.where(distance[:, None] < 1 / SPLIT_VOXELS, on_mesh, corners))[0])
    return [_thinned(piece) for piece in _merged(pieces)]


def _areas(triangles: Floats) -> Floats:
    normals = cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return np.sqrt(dot(normals, normals)) / 2


def _patched(mesh: Surface) -> Surface:
    """Close each small hole with a fan of triangles, or else the voxel shell would line the whole inside."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    vertices, count = mesh.vertices, len(mesh.vertices)
    tails, heads = directed_edges(mesh.faces)
    keys = edge_keys(np.minimum(tails, heads), np.maximum(tails, heads))
    _, first, uses = np.unique(keys, return_index=True, return_counts=True)
    tails, heads = tails[first[uses == 1]], heads[first[uses == 1]]
    if not len(tails):
        return mesh
    rims = connected_components(coo_array((np.ones(len(tails)), (tails, heads)), (count, count)))[1]
    holes = np.unique(rims[tails], return_inverse=True)[1]
    hubs = np.transpose([np.bincount(holes, along) / np.bincount(holes) for along in vertices[tails].T])
    vertices, fans = np.vstack([vertices, hubs]), np.column_stack([heads, tails, count + holes])
    small = np.bincount(holes, _areas(vertices[fans])) < SMALL_HOLE * _areas(vertices[mesh.faces]).sum()
    return cleaned(vertices, np.vstack([mesh.faces, fans[small[holes]]]))[0]


def _simplified(mesh: Surface) -> Surface:
    """Simplify by vertex clustering, on ever coarser grids, until few triangles remain."""
    cells = 128
    while len(mesh.faces) > MAX_SPLIT_TRIANGLES and cells >= 8:
        kept, merged = distinct_rows(np.floor(mesh.vertices * cells).astype(np.int64))
        mesh = cleaned(mesh.vertices[kept], merged[mesh.faces])[0]
        cells = cells * 3 // 4
    return mesh


def _samples(mesh: Surface, count: int) -> tuple[Floats, Floats]:
    """Spread points evenly over a surface, and add each triangle's middle.

    Also returns the triangle of each.
    """
    triangles = mesh.vertices[mesh.faces]
    areas = _areas(triangles).cumsum()
    chosen = triangles[areas.searchsorted(np.arange(count) / count * areas[-1])]
    cuts = np.sort(np.random.default_rng(0).random((count, 2)))
    points = (np.diff(cuts, prepend=0, append=1)[..., None] * chosen).sum(axis=1)
    return np.vstack([points, triangles.mean(axis=1)]), np.vstack([chosen, triangles])


class _SurfaceProjector:
    """Finds the nearest points of a surface, and their distances, among the triangles of nearby samples."""

    def __init__(self, mesh: Surface) -> None:
        from scipy.spatial import KDTree

        points, self.triangles = _samples(mesh, 20_000)
        self.tree = KDTree(points)

    def __call__(self, points: Floats, tries: int = 6) -> tuple[Floats, Floats]:
        from trimesh.triangles import closest_point

        rows = self.tree.query(points, tries)[1].ravel()
        with np.errstate(all="ignore"):
            found = closest_point(self.triangles[rows], points.repeat(tries, axis=0))
        found = np.where(np.isfinite(found), found, self.tree.data[rows]).reshape(-1, tries, 3)
        squares = ((found - points[:, None]) ** 2).sum(axis=2)
        return found[np.arange(len(points)), squares.argmin(axis=1)], np.sqrt(squares.min(axis=1))


def _run_coacd(mesh: Surface) -> list[Floats]:
    """Run CoACD in a process of its own and return its pieces, or raise `SubprocessError`."""
    from tqdm import tqdm

    if importlib.util.find_spec("coacd") is None:
        raise subprocess.SubprocessError("is not installed (it has no wheel for Intel Macs)")

    class Clock(tqdm):  # type: ignore[misc]
        """tqdm's usual lock starts a process, which in a frozen game would be the game itself once more."""

    Clock.set_lock(threading.RLock())
    label = f"Splitting a mesh of {len(mesh.faces)} triangles into hulls, once"
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "mesh.npz"), Path(folder, "pieces.npz")
        np.savez(given, vertices=mesh.vertices, faces=mesh.faces, **_COACD_SETTINGS)  # type: ignore[arg-type]
        command = [sys.executable, "-P", str(Path(__file__).with_name("run_coacd.py")), str(given), str(made)]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}  # its random choices are made by thread
        with (
            subprocess.Popen(
                command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as child,
            Clock(desc=label, bar_format="{desc}: {elapsed}", disable=None, leave=False) as progress,
        ):
            try:
                complaint = None
                while complaint is None and progress.n < MAX_SPLIT_SECONDS:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        complaint = child.communicate(timeout=1)[1]
                    progress.n += 1
                    progress.refresh()
            finally:
                child.kill()
        if complaint is None:
            raise subprocess.SubprocessError(f"did not finish in {MAX_SPLIT_SECONDS} s")
        if child.returncode:
            last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
            raise subprocess.SubprocessError(f"ended with status {child.returncode} {last_line}".strip())
        with np.load(made) as file:
            pieces = [piece for piece in file.values() if len(piece) and np.isfinite(piece).all()]
    if not pieces:
        raise subprocess.SubprocessError("found none")
    return pieces


def _corners(points: Floats) -> tuple[Floats, float]:
    """Return the corners of the hull of some points, and its volume."""
    from scipy.spatial import ConvexHull

    try:
        hull = ConvexHull(points)
    except RuntimeError:  # Qhull's way of saying that they are flat
        return np.unique(points, axis=0), 0.0
    return points[hull.vertices], hull.volume


def _merged(pieces: list[Floats]) -> list[Floats]:
    """Merge pieces greedily down to `MAX_PIECES`, first those whose common hull adds the least volume."""
    alive: dict[int, tuple[Floats, float, Floats, Floats]] = {}
    candidates: list[tuple[float, int, int]] = []

    def add(number: int, points: Floats) -> None:
        """Keep a piece, and queue its merges with the pieces whose bounds are nearest."""
        points, volume = _corners(points)
        low, high = points.min(axis=0), points.max(axis=0)
        gaps = {other: np.maximum(low - box[3], box[2] - high).max() for other, box in alive.items()}
        for other in heapq.nsmallest(8, gaps, key=gaps.__getitem__):
            added = _corners(np.vstack([points, alive[other][0]]))[1] - volume - alive[other][1]
            heapq.heappush(candidates, (added, other, number))
        alive[number] = points, volume, low, high

    for number, piece in enumerate(pieces):
        add(number, piece)
    negligible = NEGLIGIBLE_VOLUME * sum(piece[1] for piece in alive.values())
    number = len(pieces)
    while candidates and (len(alive) > MAX_PIECES or candidates[0][0] < negligible):
        _, first, second = heapq.heappop(candidates)
        if first in alive and second in alive:
            add(number := number + 1, np.vstack([alive.pop(first)[0], alive.pop(second)[0]]))
    return [piece[0] for piece in alive.values()]


def _thinned(points: Floats) -> Floats:
    """Keep at most `MAX_PIECE_VERTICES` of the points, each time adding the one farthest outside the rest."""
    points = hull_around(points)._polytope.vertices
    if len(points) <= MAX_PIECE_VERTICES:
        return points
    chosen = sorted({*points.argmin(axis=0), *points.argmax(axis=0)})
    for _ in range(MAX_PIECE_VERTICES - len(chosen)):
        inner = hull_around(points[chosen])._polytope
        chosen.append((dot(points[:, None], inner.normals) - inner.offsets).max(axis=1).argmax())
    return points[chosen]
