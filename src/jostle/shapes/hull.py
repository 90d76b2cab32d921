"""`Hull`, the convex hull of some points, and the polygons that bound it. The kernels are in `quickhull/`."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats, Ints
from jostle.constants import (
    FLAT_HULL_ASPECT,
    HULL_THINNING_CELLS,
    MAX_HULL_VERTICES,
    MAX_KEPT_HULL_POINTS,
    MIN_SIZE,
)
from jostle.native import RETRY
from jostle.shapes.algebra import cross, dot
from jostle.shapes.base import Shape, coordinates
from jostle.shapes.moments import Moments
from jostle.shapes.polygons import Polygons, measure
from jostle.shapes.quickhull.building import HULL_IS_FLAT, HullBuilder, build_hull
from jostle.shapes.triangles import distinct_rows


class FlatError(ValueError):
    """The points lie in one plane, so their hull has no volume."""

    def __init__(self) -> None:
        super().__init__("points must enclose a volume, but they lie in one plane; give them a thickness")


class Polytope(NamedTuple):
    """A convex solid as polygons. Vertices are sorted by x, y, z, and faces by their first two corners."""

    vertices: Floats  # (v, 3)
    normals: Floats  # (f, 3), unit and outward
    offsets: Floats  # (f,): normal · x ≤ offset inside
    face_starts: Ints  # (f + 1,): face i has face_vertices[face_starts[i] : face_starts[i + 1]]
    face_vertices: Ints  # counter-clockwise from outside, each face from its lowest index

    def triangles(self) -> Ints:
        """Return the faces as fans of triangles, (t, 3)."""
        corners, starts = self.face_vertices, self.face_starts
        inner = np.ones(len(corners), bool)
        inner[starts[:-1]] = inner[starts[1:] - 1] = False
        middle = np.flatnonzero(inner)
        hubs = corners[starts[:-1]].repeat(starts[1:] - starts[:-1] - 2)
        return np.array([hubs, corners[middle], corners[middle + 1]]).T


class Hull(Shape):
    """The smallest convex solid around `points`, (n, 3) in meters. They keep their place about the origin."""

    _arguments = ("points",)
    points: Floats
    _polytope: Polytope

    def __init__(self, points: ArrayLike) -> None:
        checked = coordinates("points", points, (ANY_LENGTH, 3))
        if len(checked) < 4:
            raise ValueError(f"points must number at least 4 to enclose a volume, got {len(checked)}")
        polytope, moments = _convex_hull(checked)
        self._set(points=checked, _polytope=polytope, _moments=moments)

    @classmethod
    def _with_polygons(cls, points: Floats, vertices: Floats, face_starts: Ints, face_vertices: Ints) -> Hull:
        """Check the polygons of a saved hull and make it from them, without running quickhull again."""
        vertices = coordinates("vertices", vertices, (ANY_LENGTH, 3))
        corners = checks.integers(
            "face_vertices", face_vertices, (ANY_LENGTH,), low=0, high=len(vertices) - 1
        )
        starts = checks.integers("face_starts", face_starts, (ANY_LENGTH,), low=0, high=len(corners))
        sizes = np.diff(starts)
        # By Euler's formula, v corners make at most 2v − 4 triangles.
        if not (
            4 <= len(vertices) <= MAX_HULL_VERTICES
            and len(sizes) >= 4
            and len(corners) <= 6 * len(vertices) - 12
        ):
            raise ValueError(f"{len(vertices)} vertices and {len(sizes)} faces make no hull")
        if sizes.sum() != len(corners) or sizes.min() < 3 or sizes.max() >= len(vertices):
            raise ValueError("face_starts must divide face_vertices into polygons")
        points = coordinates("points", points, (ANY_LENGTH, 3))
        polygons = Polygons(vertices=vertices, face_starts=starts, face_vertices=corners)
        polygons.normals.resize(len(sizes))
        polygons.offsets.resize(len(sizes))
        measure(polygons)
        polytope, moments = _PolygonReader(polygons).copies()
        if not (np.isfinite(polytope.normals).all() and moments.mass > 0):
            raise FlatError
        hull = cls.__new__(cls)
        hull._set(points=points, _polytope=polytope, _moments=moments)
        return hull


def hull_around(points: Floats) -> Hull:
    """Make a hull for any points. Flat ones are given a small thickness, and too many are thinned out."""
    points = coordinates("points", points, (ANY_LENGTH, 3))
    extent = max(float(np.ptp(points, axis=0).max()), FLAT_HULL_ASPECT * MIN_SIZE)

    def solid(points: Floats) -> Hull:
        with suppress(FlatError):
            if len(points) >= 4:
                return Hull(points)
        return Hull(_thickened(points, extent / FLAT_HULL_ASPECT))

    with suppress(ValueError):
        return solid(points)
    cells = np.floor((points - points.min(axis=0)) * (HULL_THINNING_CELLS / extent)).astype(np.int64)
    return solid(points[distinct_rows(cells)[0]])  # one point for each cell of a coarse grid


def _thickened(points: Floats, thickness: float) -> Floats:
    """Copy flat points to both sides of their plane, or points on a line to all sides of it."""
    spokes = points - points[0]
    normals = cross(spokes[dot(spokes, spokes).argmax()], spokes)
    lengths = np.sqrt(dot(normals, normals))
    widest = lengths.argmax()
    is_plane = lengths[widest] > FLAT_HULL_ASPECT * thickness * thickness
    steps = normals[widest, None] / lengths[widest] if is_plane else np.eye(3)
    return (points[:, None] + np.vstack([steps, -steps]) * (thickness / 2)).reshape(-1, 3)


class _PolygonReader:
    """Copies a kernel's results. It looks up the record's fields only once, since that is slow."""

    def __init__(self, polygons: Polygons) -> None:
        self.arrays = [getattr(polygons, name) for name in Polytope._fields]
        self.moments = np.asarray(polygons.moments)

    def copies(self) -> tuple[Polytope, Moments]:
        return Polytope(*[array.view.copy() for array in self.arrays]), Moments.unpacked(self.moments.copy())


# Builders that are not in use. A thread pops one, which is atomic, so no two threads share any memory.
_idle: list[tuple[HullBuilder, _PolygonReader]] = []


def _convex_hull(points: Floats) -> tuple[Polytope, Moments]:
    """Run quickhull on four or more points. The result does not depend on their order."""
    try:
        builder, reader = _idle.pop()
    except IndexError:
        builder = HullBuilder()
        reader = _PolygonReader(builder.polygons)
    builder.points.assign(points)
    while (status := build_hull(builder)) == RETRY:
        builder.make_room()
    found = None if status == HULL_IS_FLAT else reader.copies()
    if len(points) <= MAX_KEPT_HULL_POINTS:
        _idle.append((builder, reader))
    if found is None:
        raise FlatError
    if (corners := len(found[0].vertices)) > MAX_HULL_VERTICES:
        raise ValueError(f"points must give a hull of at most {MAX_HULL_VERTICES} corners, got {corners}")
    return found
