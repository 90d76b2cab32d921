"""Convex hulls, and the polygons that bound them."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY, Floats, Ints
from jostle.constants import COPLANAR_TOLERANCE, MAX_HULL_VERTICES, MIN_SIZE
from jostle.shapes.algebra import cross, dot
from jostle.shapes.base import Shape, coordinates
from jostle.shapes.moments import Moments, enclosed
from jostle.shapes.triangles import distinct_rows


class FlatError(ValueError):
    """Points enclose no volume."""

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
        """The faces as fans of triangles, (t, 3)."""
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
        checked = coordinates("points", points, (ANY, 3))
        if len(checked) < 4:
            raise ValueError(f"points must number at least 4 to enclose a volume, got {len(checked)}")
        self._set(points=checked, _polytope=_wrap(checked))

    @classmethod
    def _with_polygons(cls, points: Floats, vertices: Floats, face_starts: Ints, face_vertices: Ints) -> Hull:
        """A hull as it was saved, without asking Qhull again."""
        vertices = coordinates("vertices", vertices, (ANY, 3))
        corners = checks.integers("face_vertices", face_vertices, (ANY,), low=0, high=len(vertices) - 1)
        starts = checks.integers("face_starts", face_starts, (ANY,), low=0, high=len(corners))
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
        hull = cls.__new__(cls)
        with np.errstate(all="ignore"):
            hull._set(
                points=coordinates("points", points, (ANY, 3)), _polytope=_polytope(vertices, starts, corners)
            )
        if not (np.isfinite(hull._polytope.normals).all() and hull.volume > 0):
            raise FlatError
        return hull

    def _integrate(self) -> Moments:
        return enclosed(self._polytope.vertices, self._polytope.triangles())


def hull_around(points: Floats) -> Hull:
    """A hull for any points: flat ones get a thin thickness, and too many corners are thinned out."""
    points = coordinates("points", points, (ANY, 3))
    extent = max(float(np.ptp(points, axis=0).max()), 1000 * MIN_SIZE)

    def solid(points: Floats) -> Hull:
        with suppress(FlatError):
            if len(points) >= 4:
                return Hull(points)
        return Hull(_thickened(points, extent / 1000))

    with suppress(ValueError):
        return solid(points)
    cells = np.floor((points - points.min(axis=0)) * (60 / extent)).astype(np.int64)
    return solid(points[distinct_rows(cells)[0]])  # one point for each cell of a coarse grid


def _thickened(points: Floats, thickness: float) -> Floats:
    """Copies of flat points on both sides of their plane; of points on a line, all around it."""
    spokes = points - points[0]
    normals = cross(spokes[dot(spokes, spokes).argmax()], spokes)
    lengths = np.sqrt(dot(normals, normals))
    widest = lengths.argmax()
    is_plane = lengths[widest] > 1000 * thickness * thickness
    steps = normals[widest, None] / lengths[widest] if is_plane else np.eye(3)
    return (points[:, None] + np.vstack([steps, -steps]) * (thickness / 2)).reshape(-1, 3)


def _facets(points: Floats) -> tuple[Ints, Floats]:
    """Qhull's triangles and their normals. Those of one face have the very same normal."""
    from scipy.spatial import ConvexHull, QhullError

    low, high = points.min(axis=0), points.max(axis=0)
    extent = (high - low).max()
    if extent < MIN_SIZE:
        raise FlatError
    try:
        # C- merges faces that are coplanar within the tolerance; Q12 accepts those that come out wide.
        hull = ConvexHull((points - (low + high) / 2) / extent, qhull_options=f"C-{COPLANAR_TOLERANCE} Q12")
    except QhullError:
        raise FlatError from None
    if hull.volume < 2 * COPLANAR_TOLERANCE * hull.area:
        raise FlatError
    return hull.simplices.astype(np.int64), np.ascontiguousarray(hull.equations[:, :3])


def _polygons(points: Floats) -> list[list[int]]:
    """The corners of each face, counter-clockwise from outside, in no particular rotation or order."""
    triangles, normals = _facets(points)
    a, b, c = points[triangles.T]
    inward = dot(cross(b - a, c - a), normals) < 0
    triangles[inward] = triangles[inward, ::-1]
    faces: dict[tuple[float, ...], list[int]] = {}
    for normal, triangle in zip(normals.tolist(), triangles.tolist(), strict=True):
        faces.setdefault(tuple(normal), []).extend(triangle)
    return [
        corners if len(corners) == 3 else _around(points, sorted(set(corners)), normal)
        for normal, corners in faces.items()
    ]


def _around(points: Floats, corners: list[int], normal: tuple[float, ...]) -> list[int]:
    """The corners of a convex polygon in order, seen along the axis nearest to its normal."""
    axis = max(range(3), key=lambda i: abs(normal[i]))
    spokes = points[corners]
    spokes -= spokes.sum(axis=0) / len(corners)
    angles = np.arctan2(spokes[:, axis - 1], spokes[:, axis - 2]) * normal[axis]
    return [corners[i] for i in angles.argsort()]


def _wrap(points: Floats) -> Polytope:
    """The hull of the points, the same whatever their order."""
    points = points[np.lexsort(points.T[::-1])]
    points = points[np.append(True, (points[1:] != points[:-1]).any(axis=1))]
    if len(points) < 4:
        raise FlatError
    polygons = []
    for polygon in _polygons(points):
        lowest = polygon.index(min(polygon))
        polygons.append(polygon[lowest:] + polygon[:lowest])
    polygons.sort()
    used, corners = np.unique([corner for polygon in polygons for corner in polygon], return_inverse=True)
    if len(used) > MAX_HULL_VERTICES:
        raise ValueError(f"points must give a hull of at most {MAX_HULL_VERTICES} corners, got {len(used)}")
    return _polytope(points[used], np.array([0, *map(len, polygons)]).cumsum(), corners)


def _polytope(vertices: Floats, starts: Ints, corners: Ints) -> Polytope:
    counts = starts[1:] - starts[:-1]

    # Twice a face's vector area is the sum of the cross products of successive spokes from its first corner.
    # The last spoke meets the next face's first, which is zero.
    places = vertices[corners]
    spokes = places - places[starts[:-1]].repeat(counts, axis=0)
    areas = np.add.reduceat(cross(spokes[:-1], spokes[1:]), starts[:-1])
    normals = areas / np.sqrt(dot(areas, areas))[:, None] + 0.0
    offsets = np.maximum.reduceat(dot(places, normals.repeat(counts, axis=0)), starts[:-1])
    return Polytope(vertices, normals, offsets, starts, corners.astype(np.int64))
