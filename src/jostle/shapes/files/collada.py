"""Reads COLLADA files with pycollada."""

import io
import warnings
from typing import Any
from xml.etree import ElementTree

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_COLLADA_ELEMENTS, MAX_TRIANGLES
from jostle.shapes.algebra import cross, dot, transform
from jostle.shapes.files.faces import MeshFile, from_polygons
from jostle.shapes.triangles import Surface, joined

# pycollada drops a geometry whose material is faulty, so it is given only what has a part in the surface.
_NO_SURFACE = {"asset", "extra", "bind_material", "instance_camera", "instance_light", "lines", "linestrips"}
_NO_SURFACE |= {
    f"library_{name}" for name in ["animations", "cameras", "effects", "images", "lights", "materials"]
}


def read_collada(content: bytes) -> MeshFile:
    """Read all the geometry of the default scene, in that scene's axes."""
    import collada

    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML, or is cut off: {error}") from None
    unit = root.find("{*}asset/{*}unit[@meter]")
    if root.find(".//{*}ph") is not None:
        raise ValueError("it has polygons with holes; export them as triangles")
    for element in root.iter():
        element[:] = [child for child in element if child.tag.rpartition("}")[2] not in _NO_SURFACE]
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            document = collada.Collada(io.BytesIO(ElementTree.tostring(root)))
            scenes = [document.scene] if document.scene else document.scenes[:1]
            surface = _surface([node for scene in scenes for node in scene.nodes])
    except Exception as error:  # pycollada raises whatever bad input runs into.
        raise ValueError(str(error)) from error
    return MeshFile(*surface, unit=1.0 if unit is None else float(unit.attrib["meter"].replace(",", ".")))


def _surface(roots: list[Any]) -> Surface:
    """Walk pycollada's nodes depth first, and join the geometries that they place."""
    from collada.scene import ControllerNode, GeometryNode

    pending = [(node, np.eye(4)) for node in reversed(roots)]
    pieces: list[Surface] = []
    surfaces: dict[int, Surface] = {}
    visited = rows = 0
    while pending:
        node, matrix = pending.pop()
        visited += 1
        if visited > MAX_COLLADA_ELEMENTS or rows > 3 * MAX_TRIANGLES:
            raise ValueError(f"its scene may have {MAX_COLLADA_ELEMENTS} nodes; export it as one mesh")
        if isinstance(node, GeometryNode):
            geometry = node.geometry
        elif isinstance(node, ControllerNode):  # a skin, which is taken in the pose that it was bound in
            geometry, matrix = node.controller.geometry, _product(matrix, node.controller.bind_shape_matrix)
        else:
            inner = _product(matrix, node.matrix)
            pending += [(child, inner) for child in reversed(node.children)]
            continue
        if id(geometry) not in surfaces:
            surfaces[id(geometry)] = joined([_triangles(part) for part in geometry.primitives if len(part)])
        vertices, faces = surfaces[id(geometry)]
        linear = matrix[:3, :3]
        is_mirrored = dot(linear[0], cross(linear[1], linear[2])) < 0
        pieces.append(
            Surface(transform(linear, vertices) + matrix[:3, 3], faces[:, :: -1 if is_mirrored else 1])
        )
        rows += len(vertices) + len(faces)
    return joined(pieces)


def _product(a: Floats, b: Floats) -> Floats:
    """Multiply two 4 × 4 matrices without BLAS, whose bits vary from one CPU to another."""
    return np.asarray((a[:, :, None] * b).sum(axis=1))


def _triangles(primitive: Any) -> Surface:
    """Convert a list of triangles or of polygons, with only the vertices that it uses."""
    used, corners = np.unique(primitive.vertex_index.ravel(), return_inverse=True)
    sizes = primitive.vcounts if hasattr(primitive, "vcounts") else np.full(len(corners) // 3, 3)
    mesh = from_polygons(primitive.vertex[used], sizes, corners)
    return Surface(mesh.vertices, mesh.faces)
