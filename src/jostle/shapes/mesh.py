"""`Mesh` and `HeightField`, the shapes that are made of triangles."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from subprocess import SubprocessError
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import ANY_LENGTH, Dimensions, Floats, Ints
from jostle.constants import MAX_COEFFICIENT, MAX_SIZE, MAX_TRIANGLES, MIN_ENCLOSED_VOLUME, MIN_SIZE
from jostle.errors import FormatError
from jostle.shapes.algebra import outer
from jostle.shapes.base import Shape, coordinates, size
from jostle.shapes.decomposition import decomposed
from jostle.shapes.hull import Hull, hull_around
from jostle.shapes.moments import Moments, enclosed
from jostle.shapes.triangles import Surface, cleaned, grid_faces, is_closed, welded

if TYPE_CHECKING:
    import jostle.shapes.files.faces as files


def _limit_triangles(name: str, count: int) -> None:
    if count > MAX_TRIANGLES:
        raise ValueError(f"{name} must make at most {MAX_TRIANGLES} triangles, got {count}")


def _each(name: str, array: NDArray[Any], shape: Dimensions, noun: str) -> NDArray[Any]:
    """Check that an array is a single value, or has one for each face or cell, and give it that shape."""
    if array.shape not in ((), shape):
        raise ValueError(f"{name} must have a value for each {noun}, in shape {shape}, got {array.shape}")
    return np.broadcast_to(array, shape)


def _frictions(value: ArrayLike, shape: Dimensions, noun: str) -> Floats:
    given = _each("friction", checks.numbers("friction", value), shape, noun)
    return checks.within("friction", given, shape, low=0, high=MAX_COEFFICIENT) + 0.0


class Mesh(Shape):
    """Triangles: `vertices` is (n, 3) in meters, and `faces` is (m, 3) indices into it.

    It may be open or inside out, and may have repeated or zero-area faces. `friction` has a coefficient for
    each face, in place of the body's.
    """

    _options = ("friction",)
    _arguments = ("vertices", "faces", *_options)
    vertices: Floats
    faces: Ints
    friction: Floats | None = None
    _surface: Surface
    _face_index: Ints  # for each face of `_surface`, its row in `faces`
    _file_name = ""  # for errors, if it was loaded

    def __init__(self, vertices: ArrayLike, faces: ArrayLike, *, friction: ArrayLike | None = None) -> None:
        points = coordinates("vertices", vertices, (ANY_LENGTH, 3))
        corners = checks.integers("faces", faces, (ANY_LENGTH, 3), low=0, high=len(points) - 1)
        _limit_triangles("faces", len(corners))
        if not len(corners):
            raise ValueError("faces must hold at least one triangle")
        surface, kept = cleaned(points, corners)
        if not len(kept) or np.ptp(surface.vertices, axis=0).max() < MIN_SIZE:
            raise ValueError("faces must hold at least one triangle that has an area")
        self._set(vertices=points, faces=corners, _surface=surface, _face_index=kept)
        if friction is not None:
            self._set(friction=_frictions(friction, (len(corners),), "face"))

    @property
    def _face_friction(self) -> Floats:
        """The friction of each face of `_surface`."""
        return np.asarray(self.friction)[self._face_index]

    @classmethod
    def load(cls, path: str | os.PathLike[str], scale: ArrayLike = 1) -> Mesh:
        """Read an OBJ, STL, PLY, OFF, COLLADA, glTF or GLB file, with its own axes.

        `scale` is the meters in one unit of the file: one number, or one for each axis.
        """
        # Imported in this form, the readers stay out of the key under which compiled kernels are cached.
        import jostle.shapes.files.reader as reader

        factors = checks.finite("scale", scale, rows=3) * np.ones(3)
        checks.require("scale", factors, factors != 0, "other than zero", (3,))
        return cls._from_file(Path(path), reader.read_mesh_file(Path(path)), factors)

    @classmethod
    def _from_file(cls, path: Path, file: files.MeshFile, scale: Floats) -> Mesh:
        """Scale the triangles of a file. A mirroring scale reverses them, so that they still face outward."""
        try:
            with np.errstate(all="ignore"):
                mesh = cls(file.vertices * scale, file.faces[:, :: -1 if np.sign(scale).prod() < 0 else 1])
        except ValueError as error:
            raise FormatError(f"{path}: cannot be read as a mesh: {error}") from error
        mesh._set(_file_name=path.name)
        return mesh

    @cached_property
    def _convex(self) -> Hull:
        """Convex geometry that covers the mesh."""
        return hull_around(self._surface.vertices)

    @cached_property
    def _solid(self) -> Shape:
        """The convex shape or compound that stands for the mesh on a dynamic body."""
        if self.friction is not None:
            raise ValueError(
                "a Mesh with a friction for each face cannot be on a dynamic body, where hulls stand in for "
                "its faces. Use a Compound, with a friction for each Part"
            )
        try:
            return decomposed(self._surface, self._convex)
        except SubprocessError as error:
            name = f"the mesh {self._file_name!r}" if self._file_name else repr(self)
            raise ValueError(
                f"{name} cannot be on a dynamic body: CoACD, which splits it into hulls, {error}. "
                "Use a Compound of hulls, or Hull(mesh.vertices) if its hollows may be filled"
            ) from error

    @property
    def _weighed(self) -> Shape:
        return self._solid if self._enclosed is None else self

    def _integrate(self) -> Moments:
        return self._enclosed or self._convex._moments

    @cached_property
    def _enclosed(self) -> Moments | None:
        """The moments of the inside, if the mesh has one."""
        # Cleaning closes a mesh with repeated faces, but opens one whose seams are zero-area faces.
        surface = self._surface
        if not (closed := is_closed(surface.faces)) and len(surface.faces) < len(self.faces):
            surface = welded(np.asarray(self.vertices), np.asarray(self.faces))
            closed = is_closed(surface.faces)
        if closed:
            moments = enclosed(*surface)
            if _is_solid(moments, float(np.ptp(self._surface.vertices, axis=0).max())):
                return moments
        return None


def _is_solid(moments: Moments, extent: float) -> bool:
    """Whether moments are a real solid's, unlike those of a two-sided sheet or of shells that cancel."""
    if moments.mass <= MIN_ENCLOSED_VOLUME * extent * extent * extent:
        return False
    spread = moments.second - outer(moments.first, moments.first) / moments.mass
    return bool(np.linalg.eigvalsh(spread)[0] > 0)


class HeightField(Shape):
    """Terrain: `heights[i, j]` is the z at x = i × cell_size, y = j × cell_size, all in meters.

    Each cell is two triangles, which meet along the diagonal from [i, j] to [i + 1, j + 1]. `holes` is
    true for the cells that are open, and `friction` has a coefficient for each cell, in place of the body's.
    """

    _options = ("holes", "friction")
    _arguments = ("heights", "cell_size", *_options)
    heights: Floats
    cell_size: float
    holes: NDArray[np.bool_] | None = None
    friction: Floats | None = None

    def __init__(
        self,
        heights: ArrayLike,
        cell_size: float,
        *,
        holes: ArrayLike | None = None,
        friction: ArrayLike | None = None,
    ) -> None:
        grid = coordinates("heights", heights, (ANY_LENGTH, ANY_LENGTH))
        cell_size = size("cell_size", cell_size)
        rows, columns = grid.shape
        if min(rows, columns) < 2:
            raise ValueError(f"heights must be at least 2 × 2, got shape {grid.shape}")
        _limit_triangles("heights", 2 * (rows - 1) * (columns - 1))
        if cell_size * (max(rows, columns) - 1) > MAX_SIZE:
            raise ValueError(f"cell_size must keep the field within {MAX_SIZE:g} m, got {cell_size}")
        self._set(heights=grid, cell_size=cell_size)
        cells = rows - 1, columns - 1
        if holes is not None:
            mask = _each("holes", checks.flags("holes", holes, np.shape(holes)), cells, "cell")
            if mask.all():
                raise ValueError("holes must leave at least one cell closed")
            self._set(holes=mask)
        if friction is not None:
            self._set(friction=_frictions(friction, cells, "cell"))

    @cached_property
    def _surface(self) -> Surface:
        x, y = np.indices(self.heights.shape) * self.cell_size
        vertices = np.stack([x, y, np.asarray(self.heights)], axis=-1).reshape(-1, 3)
        faces = grid_faces(*self.heights.shape)
        return Surface(vertices, faces if self.holes is None else faces[self._face_index])

    @cached_property
    def _face_index(self) -> Ints:
        """For each face of `_surface`, its number in a field without holes: twice its cell's, or one more."""
        if self.holes is None:
            return np.arange(2 * np.asarray(self.heights)[1:, 1:].size)
        return np.flatnonzero(~np.asarray(self.holes).repeat(2))

    @property
    def _face_friction(self) -> Floats:
        """The friction of each face of `_surface`."""
        return np.asarray(self.friction).ravel()[self._face_index // 2]
