"""Makes the shapes of <collision> and <visual> elements."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from jostle.checks import Floats, quaternion
from jostle.constants import MIN_SIZE
from jostle.errors import FormatError
from jostle.formats.robot import Frame, Visual
from jostle.formats.tags import Tag, quoted
from jostle.formats.urdf.meshes import MeshColliders
from jostle.formats.urdf.paths import MeshFinder
from jostle.shapes import Box, Capsule, Cylinder, Part, Plane, Shape, Sphere
from jostle.shapes.algebra import dot
from jostle.shapes.hull import hull_around
from jostle.shapes.surface import triangles

_GEOMETRY_TYPES = ("box", "sphere", "cylinder", "capsule", "plane", "mesh")


class UrdfShapes:
    """Makes the shapes of a robot's links. It reads each mesh file once, however many links use it."""

    def __init__(self, robot: Tag, path: Path) -> None:
        self._finder = MeshFinder(path)
        self.meshes = MeshColliders()
        # A material that is given a color anywhere has it wherever it is named.
        materials = [tag for tag in robot.walk() if tag.kind == "material" and tag["color"]]
        self._materials = {tag.attributes.get("name"): tag["color"] for tag in reversed(materials)}

    def colliders(self, link: Tag) -> list[Part]:
        """Return the link's collision shapes, in its frame."""
        collisions = link.all("collision")
        return [
            part for tag in collisions for part in self._parts(tag, _is_concave(tag) or _is_concave(link))
        ]

    def visible_solids(self, link: Tag) -> list[Part]:
        """Return the link's visual shapes, as far as they can be read. Each mesh counts as one hull."""
        parts = []
        for tag in link.all("visual"):
            with suppress(FormatError):
                parts += _as_one_hull(self._parts(tag, concave=False))
        return parts

    def visuals(self, link: Tag) -> list[Visual]:
        """List what to draw. The simulation needs none of it, so a faulty element is left out."""
        visuals = []
        for tag in link.all("visual"):
            with suppress(FormatError):
                form, frame, color = _form(tag), _frame(tag), self._color(tag["material"])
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

    def _parts(self, tag: Tag, concave: bool) -> list[Part]:
        """Return the shapes of one element. A mesh may make several, and a placeholder none."""
        form, frame = _form(tag), _frame(tag)
        shapes = self._mesh_shapes(form, concave) if form.kind == "mesh" else [_primitive(form)]
        with tag.blamed():
            return [Part(shape, *frame) for shape in shapes if shape]

    def _mesh_shapes(self, mesh: Tag, concave: bool) -> list[Shape]:
        name, scale = mesh.text("filename"), _scale(mesh)
        path = self._finder.find(name) or mesh.fail(
            f"names {quoted(name)}, which was not found. {_advice(name)}"
        )
        with mesh.blamed():
            return self.meshes.shapes(path, scale, concave) if scale.any() else []


def _as_one_hull(parts: list[Part]) -> list[Part]:
    """Join the hulls of one element. The objects of a visual mesh are often patches, which hold no volume."""
    if len(parts) < 2:
        return parts
    corners = np.vstack([triangles(part.shape).vertices for part in parts])
    return [Part(hull_around(corners), parts[0].position, parts[0].rotation)]


def _is_concave(tag: Tag) -> bool:
    """Whether an element has PyBullet's attribute that asks for a mesh's own triangles."""
    return tag.attributes.get("concave", "").strip().lower() in ("yes", "true", "1")


def _frame(tag: Tag) -> Frame:
    """Return the pose of an element's shape. That of a plane also turns Z to its normal."""
    form = _form(tag)
    if form.kind != "plane":
        return tag.origin()
    normal = form.numbers("normal", (0, 0, 1))
    if not normal.any():
        form.fail("must have a normal other than zero, such as 0 0 1")
    normal /= np.abs(normal).max()
    # The shortest turn from Z to n is the quaternion (Z × n, |n| + Z · n), normalized.
    turn = np.array([-normal[1], normal[0], 0.0, np.sqrt(dot(normal, normal)) + normal[2]])
    rotation = quaternion("normal", 4 * turn if turn.any() else (1, 0, 0, 0))
    return tag.origin().then(Frame(np.zeros(3), rotation.astype(np.float64)))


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
        known = ", ".join(f"<{kind}>" for kind in _GEOMETRY_TYPES)
        tag["geometry"].fail(
            f"must hold exactly one of {known}" + (f", got <{forms[0].kind}>" if len(forms) == 1 else "")
        )
    return forms[0]


def _scale(mesh: Tag) -> Floats:
    return mesh.numbers("scale", (1, 1, 1), counts=(1, 3)) * np.ones(3)


def _primitive(form: Tag) -> Shape | None:
    """Make a primitive shape, or return None for a placeholder without any size.

    A flat box or cylinder gets the least thickness that a shape may have.
    """
    if form.kind == "plane":
        return Plane()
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
