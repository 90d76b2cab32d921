"""Makes colliders of a robot's mesh files: a convex hull of each object, or else the triangles themselves."""

from pathlib import Path

import numpy as np

from jostle.checks import Floats
from jostle.constants import (
    EMPTY_MESH_RADIUS,
    MAX_COMPOUND_PARTS,
    MAX_ROBOT_VERTICES,
    SAME_VOLUME,
)
from jostle.formats.robot_meshes import read_in_meters
from jostle.shapes import Hull, Mesh, Shape, Sphere
from jostle.shapes.hull import hull_around
from jostle.shapes.triangles import is_closed, welded


class MeshColliders:
    """Makes the shapes for each file and scale once, however many links use them."""

    def __init__(self) -> None:
        self._hulls: dict[Path, list[Hull]] = {}
        self._shapes: dict[tuple[Path, bytes, bool], list[Shape]] = {}
        self._vertices = self._parts = 0
        self.empty: list[Path] = []  # the files in which no vertex is a number

    def shapes(self, path: Path, scale: Floats, concave: bool) -> list[Shape]:
        """Return the shapes that a file collides as."""
        key = path, scale.tobytes(), concave
        if key not in self._shapes:
            self._shapes[key] = [self._triangles(path, scale)] if concave else self._scaled_hulls(path, scale)
        self._parts += len(self._shapes[key])
        if self._parts > MAX_COMPOUND_PARTS:
            raise ValueError(f"a robot's meshes may make {MAX_COMPOUND_PARTS} colliders in all")
        return self._shapes[key]

    def _triangles(self, path: Path, scale: Floats) -> Mesh:
        mesh = Mesh._from_file(path, read_in_meters(path), scale)
        if any(key[0] == path and key[2] for key in self._shapes):  # One copy is paid for by the file's size.
            self._spend(len(mesh.vertices))
        return mesh

    def _scaled_hulls(self, path: Path, scale: Floats) -> list[Shape]:
        if path not in self._hulls:
            self._hulls[path] = _object_hulls(path)
            self.empty += [] if self._hulls[path] else [path]
        hulls = self._hulls[path]
        self._spend(sum(len(hull._polytope.vertices) for hull in hulls))
        if not hulls:
            return [Sphere(EMPTY_MESH_RADIUS)]
        return [
            hull if (scale == 1).all() else hull_around(hull._polytope.vertices * scale) for hull in hulls
        ]

    def _spend(self, vertices: int) -> None:
        self._vertices += vertices
        if self._vertices > MAX_ROBOT_VERTICES:
            raise ValueError(f"a robot's hulls may have {MAX_ROBOT_VERTICES} corners in all")


def _object_hulls(path: Path) -> list[Hull]:
    """Make a hull of each object of an OBJ file, which is how PyBullet's users store a decomposition."""
    file = read_in_meters(path)
    if np.isnan(file.vertices).all():
        return []
    mesh = Mesh._from_file(path, file, np.ones(3))
    starts = np.flatnonzero(np.diff([] if file.objects is None else file.objects)) + 1
    if len(starts) >= MAX_COMPOUND_PARTS:
        raise ValueError(f"{path} has {len(starts) + 1} objects, and may have {MAX_COMPOUND_PARTS}")
    if not len(starts):
        return [mesh._convex]
    vertices, faces = welded(file.vertices, file.faces)
    objects = np.split(faces, starts)
    # Objects that are only the sides of one convex solid would leave it hollow.
    is_convex = mesh._enclosed and abs(mesh.volume / mesh._convex.volume - 1) < SAME_VOLUME
    if is_convex and not all(map(is_closed, objects)):
        return [mesh._convex]
    return [hull_around(vertices[np.unique(corners)]) for corners in objects]
