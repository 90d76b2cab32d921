"""Makes the shapes of <collision> and <visual> elements. A collision mesh becomes its convex hull."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_COLLADA_ELEMENTS, MAX_ROBOT_MESH_BYTES, MAX_ROBOT_VERTICES, MIN_SIZE
from jostle.errors import FormatError
from jostle.formats.robot import Visual
from jostle.formats.urdf.paths import MeshFinder
from jostle.formats.urdf.tags import Tag, quoted, read_xml
from jostle.shapes import Box, Capsule, Cylinder, Hull, Mesh, Part, Shape, Sphere
from jostle.shapes.hull import hull_around

_GEOMETRY_TYPES = ("box", "sphere", "cylinder", "capsule", "mesh")


def load_mesh(path: Path) -> Mesh:
    """Load a mesh file in meters as ROS does: COLLADA's <unit> counts, but its <up_axis> is ignored."""
    if path.stat().st_size > MAX_ROBOT_MESH_BYTES:
        raise FormatError(f"{path}: the file is too large: it may have {MAX_ROBOT_MESH_BYTES} bytes")
    if path.suffix.lower() != ".dae":
        return Mesh.load(path)
    collada = read_xml(path, MAX_ROBOT_MESH_BYTES)
    _limit_instances(collada)
    return Mesh.load(path, collada["asset"]["unit"].number("meter", 1))


def _limit_instances(collada: Tag) -> None:
    """Refuse a COLLADA file whose nodes repeat each other so often that a small file makes a vast scene."""
    nodes = {f"#{tag.attributes.get('id')}": tag for tag in collada.walk() if tag.kind == "node"}
    reached = [tag for tag in collada.walk() if tag.kind == "visual_scene"]
    for tag in reached:
        reached += tag.children
        if tag.kind == "instance_node" and tag.attributes.get("url") in nodes:
            reached.append(nodes[tag.attributes["url"]])
        if len(reached) > MAX_COLLADA_ELEMENTS:
            collada.fail(f"may have a scene of {MAX_COLLADA_ELEMENTS} elements; export it as one mesh")


class UrdfShapes:
    """Makes the shapes of a robot's links. It reads each mesh file once, however many links use it."""

    def __init__(self, robot: Tag) -> None:
        self._finder = MeshFinder(robot.file)
        self._files: dict[Path, Hull] = {}
        self._hulls: dict[tuple[Path, bytes], Hull] = {}
        self._vertices = 0
        # A material that is given a color anywhere has it wherever it is named.
        materials = [tag for tag in robot.walk() if tag.kind == "material" and tag["color"]]
        self._materials = {tag.attributes.get("name"): tag["color"] for tag in reversed(materials)}

    def colliders(self, link: Tag) -> list[Part]:
        """Return the link's collision shapes, in its frame."""
        return [part for tag in link.all("collision") if (part := self._part(tag))]

    def visible_solids(self, link: Tag) -> list[Part]:
        """Return the link's visual shapes, as far as they can be read."""
        parts = []
        for tag in link.all("visual"):
            with suppress(FormatError):
                parts.append(self._part(tag))
        return [part for part in parts if part]

    def visuals(self, link: Tag) -> list[Visual]:
        """List what to draw. The simulation needs none of it, so a faulty element is left out."""
        visuals = []
        for tag in link.all("visual"):
            with suppress(FormatError):
                form, frame, color = _form(tag), tag.origin(), self._color(tag["material"])
                if form.kind == "mesh":
                    name = form.text("filename")
                    visuals.append(Visual(frame, None, name, self._finder.find(name), _scale(form), color))
                elif shape := _primitive(form):
                    visuals.append(Visual(frame, shape, "", None, np.ones(3), color))
        return visuals

    def _color(self, material: Tag) -> Floats | None:
        with suppress(FormatError):
            if color := material["color"] or self._materials.get(material.attributes.get("name", "")):
                return np.append(color.numbers("rgba", counts=(3, 4)), 1.0)[:4].clip(0, 1)
        return None

    def _part(self, tag: Tag) -> Part | None:
        form, frame = _form(tag), tag.origin()
        shape = self._hull(form) if form.kind == "mesh" else _primitive(form)
        with tag.blamed():
            return Part(shape, *frame) if shape else None

    def _hull(self, mesh: Tag) -> Hull | None:
        """Return the hull of a <mesh>, which is built once for each file and scale."""
        name, scale = mesh.text("filename"), _scale(mesh)
        path = self._finder.find(name) or mesh.fail(
            f"names {quoted(name)}, which was not found. {_advice(name)}"
        )
        if not scale.any():
            return None
        key = path, scale.tobytes()
        with mesh.blamed():
            if path not in self._files:
                self._files[path] = hull_around(load_mesh(path)._surface.vertices)
            if key not in self._hulls:
                unscaled = self._files[path]
                corners = unscaled._polytope.vertices
                self._vertices += len(corners)
                if self._vertices > MAX_ROBOT_VERTICES:
                    raise ValueError(f"a robot's hulls may have {MAX_ROBOT_VERTICES} corners in all")
                self._hulls[key] = unscaled if (scale == 1).all() else hull_around(corners * scale)
        return self._hulls[key]


def _advice(filename: str) -> str:
    """Say what to do about a mesh file that was not found."""
    scheme, is_uri, rest = filename.partition("://")
    if is_uri and scheme in ("package", "model"):
        package = quoted(rest.lstrip("/").partition("/")[0])
        return f"Put the folder {package} beside or around the URDF, or add its parent to ROS_PACKAGE_PATH"
    return "Put the mesh beside the URDF and give its relative path, or delete this <collision>"


def _form(tag: Tag) -> Tag:
    """Return the one element inside a <geometry>."""
    forms = tag["geometry"].children
    if len(forms) != 1 or forms[0].kind not in _GEOMETRY_TYPES:
        tag["geometry"].fail(f"must hold exactly one of {', '.join(f'<{kind}>' for kind in _GEOMETRY_TYPES)}")
    return forms[0]


def _scale(mesh: Tag) -> Floats:
    return mesh.numbers("scale", (1, 1, 1), counts=(1, 3)) * np.ones(3)


def _primitive(form: Tag) -> Shape | None:
    """Make a primitive shape, or return None for a placeholder without any size.

    A flat box or cylinder gets the least thickness that a shape may have.
    """
    if form.kind == "box":
        sizes = form.numbers("size").tolist()
    else:
        sizes = [form.amount(name) for name in ("radius", "length")[: 1 if form.kind == "sphere" else 2]]
    if not any(sizes):
        return None
    kind = {"box": Box, "sphere": Sphere, "cylinder": Cylinder, "capsule": Capsule}[form.kind]
    with form.blamed():
        shape: Shape = kind(*(MIN_SIZE if 0 <= size < MIN_SIZE else size for size in sizes))
    return shape
