"""Turns each <geom> into a shape with its mass, and reads the meshes and height fields that geoms name."""

import io
import math
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import (
    ELLIPSOID_DETAIL,
    MAX_MJCF_VERTICES,
    MAX_ROBOT_MESH_BYTES,
    MAX_TRIANGLES,
    MIN_SIZE,
)
from jostle.formats.inertia import Mass, principal_axes
from jostle.formats.mjcf.document import MjcfDocument, direction, padded, read_quaternion, turn_z_to, word
from jostle.formats.robot import Frame, Visual
from jostle.formats.robot_meshes import load_mesh
from jostle.formats.tags import Tag, quoted
from jostle.math import Vec3
from jostle.shapes import Box, Capsule, Cylinder, Mesh, Plane, Shape, Sphere
from jostle.shapes.algebra import cross, dot, inverse, matrix_quaternion, rotate
from jostle.shapes.hull import hull_around
from jostle.shapes.moments import NO_MOMENTS, Moments, aligned, enclosed, tetrahedron
from jostle.shapes.surface import triangles
from jostle.shapes.triangles import grid_faces

# The types of geom, each with the number of its sizes. The first is the default.
_SIZE_COUNTS = {"sphere": 1, "capsule": 2, "cylinder": 2, "box": 3, "ellipsoid": 3}
_SIZE_COUNTS |= dict.fromkeys(["plane", "mesh", "hfield", "sdf"], 0)
_VISIBLE_GROUPS = range(3)  # those that MuJoCo's viewer shows at first
_GRAY = (0.5, 0.5, 0.5, 1.0)


def _all_numbers(tag: Tag, name: str, width: int) -> Floats:
    """Read any number of rows from an attribute."""
    values = tag.numbers(name, counts=(len(tag.text(name).split()),))
    if len(values) % width:
        tag.fail(f"must have a multiple of {width} numbers as {name}")
    return values.reshape(-1, width)


class MeshAsset:
    """A <mesh>. Its file is opened only if a geom needs it to collide or to have a mass."""

    def __init__(self, tag: Tag, path: Path | None, assets: "Assets") -> None:
        self.tag, self.path, self._assets = tag, path, assets
        self.scale = tag.numbers("scale", (1, 1, 1))
        self._reference = tag.numbers("refpos", (0, 0, 0)), read_quaternion(tag, "refquat")

    @cached_property
    def surface(self) -> tuple[Floats, Ints | None]:
        """Its vertices as a geom has them, and its faces if it has any."""
        tag, faces = self.tag, None
        if "file" in tag.attributes:
            with tag.blamed():
                mesh = self._assets.load_mesh(self.path) if self.path else None
            if mesh is None:
                tag.fail(f"names {quoted(tag.text('file'))}, which was not found")
            vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
        else:
            vertices = _all_numbers(tag, "vertex", 3)
            if "face" in tag.attributes:
                listed = _all_numbers(tag, "face", 3)
                with tag.blamed():
                    faces = np.asarray(Mesh(vertices, listed).faces)
        self._assets.spend(tag, len(vertices))
        origin, rotation = self._reference
        return rotate(inverse(rotation), vertices - origin) * self.scale, faces

    @cached_property
    def hull(self) -> Shape:
        vertices = self.surface[0]
        with self.tag.blamed():
            return hull_around(vertices)

    @cached_property
    def moments(self) -> Moments:
        """Its moments at unit density, by the method that `inertia` names."""
        vertices, faces = self.surface
        method = word(self.tag, "inertia", ("legacy", "convex", "exact", "shell"))
        if method == "shell":
            self._assets.document.omissions.add("the shell inertia of meshes, which are solid", self.tag)
        if faces is None or method in ("convex", "shell"):
            return self.hull._moments
        if method == "exact":
            return enclosed(vertices, faces)
        # The tetrahedra all count as positive: first from the surface's centroid, and then from their own.
        corners = vertices[faces.T]
        normals = cross(corners[1] - corners[0], corners[2] - corners[0])
        areas = np.sqrt(dot(normals, normals))
        if not areas.any():
            self.tag.fail("has no area")
        apex = (corners.mean(axis=0) * areas[:, None]).sum(axis=0) / areas.sum()
        rough = _unsigned_moments(corners - apex)
        center = apex + rough.first / (rough.mass or 1.0)
        return _unsigned_moments(corners - center)._replace(first=np.zeros(3)).placed(center)

    def visual(self, frame: Frame, color: Floats) -> Visual:
        """Describe how to draw it, if possible without opening its file."""
        is_plain = not self._reference[0].any() and not self._reference[1][:3].any()
        if "file" in self.tag.attributes and (is_plain or self.path is None):
            return Visual(frame, None, self.tag.text("file"), self.path, self.scale, color)
        return Visual(frame, self._drawn, "", None, np.ones(3), color)

    @cached_property
    def _drawn(self) -> Shape:
        vertices, faces = self.surface
        with self.tag.blamed():
            return (
                self.hull if faces is None else Mesh(vertices, faces[:, :: 1 - 2 * (self.scale.prod() < 0)])
            )


def _unsigned_moments(corners: Floats) -> Moments:
    """Add up the tetrahedra between the origin and some triangles, whichever way each of those faces."""
    columns = tetrahedron(*(Vec3(*corner.T) for corner in corners))
    return Moments.unpacked(np.array([(column * np.sign(columns[0])).sum() for column in columns]))


class Assets:
    """The meshes, height fields and colors of a model, by name."""

    def __init__(self, document: MjcfDocument) -> None:
        self.document, self._vertices = document, 0
        self.load_mesh, self.terrain = cache(load_mesh), cache(self._terrain)
        self.meshes: dict[str, MeshAsset] = {}
        self.hfields: dict[str, Tag] = {}
        self.materials: dict[str, Tag] = {}
        for tag in map(document.with_defaults, document.elements("asset")):
            stem = Path(tag.attributes.get("file", "").replace("\\", "/")).stem
            name = tag.attributes.get("name", stem).strip()
            if (tag.kind == "mesh" and name in self.meshes) or (
                tag.kind == "hfield" and name in self.hfields
            ):
                tag.fail("has the name of an earlier one")
            if tag.kind == "mesh":
                self.meshes[name] = MeshAsset(tag, self._file(tag), self)
            elif tag.kind in ("hfield", "material"):
                (self.hfields if tag.kind == "hfield" else self.materials)[name] = tag

    def _file(self, tag: Tag) -> Path | None:
        compiler, name = self.document.compiler, tag.attributes.get("file", "")
        if word(compiler, "strippath", ("false", "true")) == "true":
            name = name.replace("\\", "/").rpartition("/")[2]
        folder = compiler.attributes.get("meshdir", compiler.attributes.get("assetdir", ""))
        with tag.blamed():
            return self.document.find_file(tag, name, folder) if name else None

    def spend(self, tag: Tag, vertices: int) -> None:
        """Count the vertices that are made, since a few lines can ask for any number."""
        self._vertices += vertices
        if self._vertices > MAX_MJCF_VERTICES:
            tag.fail(f"takes the model beyond {MAX_MJCF_VERTICES} vertices")

    def _terrain(self, tag: Tag) -> Shape:
        """Make the surface of an <hfield>, whose elevations are scaled to run from zero to its height."""
        half_x, half_y, height, _ = tag.numbers("size", counts=(4,)).tolist()
        if "file" in tag.attributes:
            path = self._file(tag) or tag.fail(f"names {quoted(tag.text('file'))}, which was not found")
            with tag.blamed():
                grid = _read_elevations(path)
        elif "elevation" in tag.attributes:
            grid = _all_numbers(tag, "elevation", max(int(tag.number("ncol")), 1))[::-1]
        else:
            grid = np.zeros((2, 2))  # A program would fill it in later.
        if min(grid.shape) < 2 or not np.isfinite(grid).all():
            tag.fail("must have at least 2 × 2 elevations, all finite")
        self.spend(tag, grid.size)
        grid = (grid - grid.min()) / (np.ptp(grid) or 1.0)
        rows, columns = grid.shape
        x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
        vertices = np.stack([x.T, y.T, height * grid.T], axis=-1).reshape(-1, 3)
        with tag.blamed():
            return Mesh(vertices, grid_faces(columns, rows))

    def color(self, geom: Tag) -> Floats:
        """Return a geom's own color, or else its material's. Textures are not drawn."""
        rgba, material = padded(geom, "rgba", _GRAY), self.materials.get(geom.attributes.get("material", ""))
        if material is not None and tuple(rgba) == _GRAY and "rgba" in material.attributes:
            rgba = padded(material, "rgba", _GRAY)
        return rgba.clip(0, 1)


def _read_elevations(path: Path) -> Floats:
    """Read a PNG image, or MuJoCo's two int32 sizes and then float32 values. The rows go toward +y."""
    if path.stat().st_size > MAX_ROBOT_MESH_BYTES:
        raise ValueError(f"{path} may have {MAX_ROBOT_MESH_BYTES} bytes")
    content = path.read_bytes()
    if path.suffix.lower() != ".png":
        shape = np.frombuffer(content[:8], "<i4").reshape(2)
        return np.frombuffer(content[8:], "<f4").reshape(shape).astype(np.float64)
    from PIL import Image

    if 2 * math.prod(np.frombuffer(content[16:24], ">u4").tolist()) > MAX_TRIANGLES:  # its width and height
        raise ValueError(f"{path} may have {MAX_TRIANGLES // 2} pixels")
    with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
        return np.asarray(image.convert("F"), np.float64)[::-1]


@dataclass(eq=False)
class Geom:
    """A <geom> with its defaults, placed in the frame of its <body>."""

    tag: Tag
    frame: Frame
    kind: str
    size: Floats  # radii and half lengths
    assets: Assets
    mesh: MeshAsset | None = None
    terrain: Tag | None = None

    @classmethod
    def read(cls, tag: Tag, outer: Frame, assets: Assets) -> "Geom":
        """Read a geom that stands in the frame `outer` of its body."""
        document, kind = assets.document, word(tag, "type", list(_SIZE_COUNTS))
        frame, size = placement(document, tag), padded(tag, "size", (0, 0, 0))
        if "fromto" in tag.attributes:
            ends = tag.numbers("fromto", counts=(6,))
            half = math.sqrt(dot(ends[:3] - ends[3:], ends[:3] - ends[3:])) / 2
            size = np.array([size[0], half, 0] if _SIZE_COUNTS[kind] == 2 else [size[0], size[0], half])
        if kind == "sdf":
            document.omissions.add("geoms of type sdf, which collide as the hulls of their meshes", tag)
            kind = "mesh"
        geom = cls(tag, outer.then(frame), kind, size, assets)
        if kind == "hfield":
            geom.terrain = document.referent(tag, "hfield", assets.hfields) or tag.fail("lacks its hfield")
        elif kind == "mesh" or ("mesh" in tag.attributes and kind != "plane"):
            geom.mesh = document.referent(tag, "mesh", assets.meshes) or tag.fail("lacks its mesh")
            if kind != "mesh":
                geom._fit(geom.mesh)
        if (geom.size[: _SIZE_COUNTS[kind]] <= 0).any():
            tag.fail(f"must have {_SIZE_COUNTS[kind]} positive numbers as the size of a {kind}")
        return geom

    def _fit(self, mesh: MeshAsset) -> None:
        """Size and place a primitive after the box that has the same inertia as a mesh."""
        solid = Mass.of(mesh.moments)
        moments, axes = principal_axes(solid.inertia)
        order = np.argsort(-moments, kind="stable")
        moments, (x, y, _) = moments[order], axes.T[order]
        box = np.sqrt(np.maximum(1.5 * (moments.sum() - 2 * moments) / (solid.mass or 1.0), 0))
        radius = (box[0] + box[1]) / 2
        sizes = {"sphere": [box.mean(), 0, 0], "cylinder": [radius, box[2], 0]}
        sizes["capsule"] = [radius, max(box[2] - radius / 2, MIN_SIZE), 0]
        self.size = np.array(sizes.get(self.kind, box)) * self.tag.number("fitscale", 1)
        self.frame = self.frame.then(Frame(solid.center, matrix_quaternion(np.array([x, y, cross(x, y)]).T)))

    @cached_property
    def shape(self) -> Shape:
        """Its collider. An ellipsoid becomes a hull."""
        if self.kind == "mesh" and self.mesh:
            return self.mesh.hull
        if self.terrain is not None:
            return self.assets.terrain(self.terrain)
        if self.kind == "plane":
            return Plane()
        x, y, z = np.maximum(self.size, MIN_SIZE).tolist()
        if self.kind == "ellipsoid":
            points = triangles(Sphere(1), detail=ELLIPSOID_DETAIL).vertices * (x, y, z)
            self.assets.spend(self.tag, len(points))
        with self.tag.blamed():
            if self.kind in ("capsule", "cylinder"):
                return (Capsule if self.kind == "capsule" else Cylinder)(x, 2 * y)
            if self.kind == "ellipsoid":
                return hull_around(points)
            return Sphere(x) if self.kind == "sphere" else Box(2 * x, 2 * y, 2 * z)

    def moments(self) -> Moments:
        """Return its moments in the frame of its body, from its `mass` or else its `density`."""
        has_mass = "mass" in self.tag.attributes
        amount = self.tag.amount("mass") if has_mass else self.tag.amount("density", 1000)
        if not amount or self.kind in ("plane", "hfield"):
            return NO_MOMENTS
        if self.kind == "ellipsoid":
            unit = aligned(4 / 3 * math.pi * float(self.size.prod()), *(self.size * self.size / 5))
        else:
            unit = self.mesh.moments if self.kind == "mesh" and self.mesh else self.shape._moments
        density = amount / (unit.mass or 1.0) if has_mass else amount
        return NO_MOMENTS.plus(unit.placed(*self.frame), density)

    def visual(self) -> Visual | None:
        """Describe how to draw it, unless it is hidden."""
        color = self.assets.color(self.tag)
        if not color[3] or self.tag.number("group", 0) not in _VISIBLE_GROUPS:
            return None
        if self.kind == "mesh" and self.mesh:
            return self.mesh.visual(self.frame, color)
        if self.kind == "ellipsoid":
            return Visual(self.frame, Sphere(1), "", None, self.size, color)
        return Visual(self.frame, self.shape, "", None, np.ones(3), color)


def placement(document: MjcfDocument, tag: Tag) -> Frame:
    """Read the frame of a geom or a site. With `fromto`, its Z points from the second end to the first."""
    if "fromto" not in tag.attributes:
        return document.frame(tag)
    first, second = tag.numbers("fromto", counts=(6,)).reshape(2, 3)
    return Frame((first + second) / 2, turn_z_to(direction(tag, "fromto", first - second)))
