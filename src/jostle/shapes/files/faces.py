"""What the readers of mesh files return, and how the polygons of a file become triangles."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jostle.checks import Floats, Ints
from jostle.shapes.algebra import cross, dot


class MeshFile(NamedTuple):
    """The triangles of a file, in its order and its units."""

    vertices: Floats
    faces: Ints
    objects: Ints | None = None  # for each face of an OBJ file, the number of its object, which never falls
    unit: float = 1.0  # m; only COLLADA states one


def from_polygons(
    coordinates: ArrayLike, sizes: ArrayLike, corners: ArrayLike, objects: ArrayLike | None = None
) -> MeshFile:
    """Triangulate polygons, each of which takes the next `sizes[i]` of the vertex indices in `corners`.

    Those with fewer than three corners have no area, and are left out.
    """
    vertices, sizes, corners = np.reshape(coordinates, (-1, 3)), np.asarray(sizes, int), np.asarray(corners)
    polygon = np.arange(len(sizes)).repeat(sizes)  # of each corner
    if (
        wrong := np.flatnonzero(~((corners >= 0) & (corners < len(vertices))) | (corners != corners.round()))
    ).size:
        raise ValueError(
            f"face {polygon[wrong[0]] + 1} has the index {corners[wrong[0]]:.10g}, "
            f"but there are {len(vertices)} vertices"
        )
    vertices, corners = vertices.astype(np.float64), corners.astype(np.int64)
    starts = sizes.cumsum() - sizes

    # A convex polygon is a fan around its first corner.
    place = np.arange(len(corners)) - starts[polygon]
    middles = np.flatnonzero((place > 0) & (place < sizes[polygon] - 1))
    owners = polygon[middles]
    faces = corners[np.column_stack([starts[owners], middles, middles + 1])]

    if sizes.max(initial=0) > 3 and np.abs(vertices).max() < np.finfo(np.float32).max:
        # The fan covers the polygon unless one of its triangles faces against their sum.
        a, b, c = vertices[faces.T]
        areas = cross(b - a, c - a)
        normals = np.column_stack([np.bincount(owners, along, len(sizes)) for along in areas.T]).astype(float)
        concave = np.unique(owners[dot(areas, normals[owners]) < 0])
        outlines = [corners[starts[row] : starts[row] + sizes[row]] for row in concave]
        cuts = [
            outline[_clip_ears(vertices[outline], normal)]
            for outline, normal in zip(outlines, normals[concave], strict=True)
        ]
        kept = ~np.isin(owners, concave)
        owners = np.concatenate([owners[kept], concave.repeat([len(cut) for cut in cuts])])
        order = owners.argsort(kind="stable")
        faces, owners = np.vstack([faces[kept], *cuts])[order], owners[order]
    return MeshFile(vertices, faces, None if objects is None else np.asarray(objects)[owners])


def _clip_ears(outline: Floats, normal: Floats) -> Ints:
    """Triangulate a concave polygon, as seen along the axis that is nearest to its normal."""
    from mapbox_earcut import triangulate_float64

    flat = np.delete(outline - outline[0], np.abs(normal).argmax(), axis=1)
    ends = np.array([len(flat)], np.uint32)
    faces: Ints = triangulate_float64(np.ascontiguousarray(flat), ends).reshape(-1, 3).astype(np.int64)
    a, b, c = outline[faces.T]
    return faces if dot(cross(b - a, c - a), normal).sum() > 0 else faces[:, ::-1]
