"""Reads COLLADA files with pycollada."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree import ElementTree

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import MAX_COLLADA_ELEMENTS, MAX_TRIANGLES
from jostle.shapes.algebra import cross, dot, transform
from jostle.shapes.files.faces import MeshFile, from_polygons
from jostle.shapes.triangles import Surface, joined

# pycollada drops a geometry whose material is faulty, so it is given only what has a part in the surface.
_NO_SURFACE = {"asset", "extra", "instance_camera", "instance_light", "lines", "linestrips"}
_NO_SURFACE |= {
    f"library_{name}" for name in ["animations", "cameras", "effects", "images", "lights", "materials"]
}


# pycollada passes over an element of this name, which keeps a node's <bind_material> for those who draw it.
BINDINGS = "bound_materials"
_TOO_LARGE = f"its scene may have {MAX_COLLADA_ELEMENTS} nodes; export it as one mesh"


def read_collada(content: bytes) -> MeshFile:
    """Read all the geometry of the default scene, in that scene's axes."""
    root, pieces, rows = parse_collada(content), [], 0
    unit, surfaces = unit_of(root), {}
    with as_value_errors():
        for _, geometry, matrix in placed_geometries(root):
            if id(geometry) not in surfaces:
                surfaces[id(geometry)] = joined(
                    [_triangles(part) for part in geometry.primitives if len(part)]
                )
            pieces.append(placed(surfaces[id(geometry)], matrix))
            rows += sum(map(len, pieces[-1]))
            if rows > 3 * MAX_TRIANGLES:
                raise ValueError(_TOO_LARGE)
        return MeshFile(*joined(pieces), unit=unit)


def parse_collada(content: bytes) -> ElementTree.Element:
    """Parse a file's XML."""
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML, or is cut off: {error}") from None
    if root.find(".//{*}ph") is not None:
        raise ValueError("it has polygons with holes; export them as triangles")
    return root


def unit_of(root: ElementTree.Element) -> float:
    """Return a file's unit of length in m."""
    unit = root.find("{*}asset/{*}unit[@meter]")
    return 1.0 if unit is None else float(unit.attrib["meter"].replace(",", "."))


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Raise `ValueError` for whatever bad input runs into in pycollada, and hide its deprecations."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            yield
    except Exception as error:
        raise ValueError(str(error)) from error


def placed_geometries(root: ElementTree.Element) -> Iterator[tuple[Any, Any, Floats]]:
    """Walk the default scene depth first, and yield each node that has a geometry, with that and its matrix.

    All that has no part in the surface is taken out of `root`.
    """
    from collada import Collada
    from collada.scene import ControllerNode, GeometryNode

    for element in root.iter():
        element[:] = [child for child in element if child.tag.rpartition("}")[2] not in _NO_SURFACE]
        element.tag = element.tag.replace("bind_material", BINDINGS)
    document = Collada(io.BytesIO(ElementTree.tostring(root)))
    scenes = [document.scene] if document.scene else document.scenes[:1]
    roots = [node for scene in scenes for node in scene.nodes]
    pending = [(node, np.eye(4)) for node in reversed(roots)]
    for _ in range(MAX_COLLADA_ELEMENTS):
        if not pending:
            break
        node, matrix = pending.pop()
        if isinstance(node, GeometryNode):
            yield node, node.geometry, matrix
        elif isinstance(node, ControllerNode):  # a skin, which is taken in the pose that it was bound in
            yield node, node.controller.geometry, _product(matrix, node.controller.bind_shape_matrix)
        else:
            inner = _product(matrix, node.matrix)
            pending += [(child, inner) for child in reversed(node.children)]
    if pending:
        raise ValueError(_TOO_LARGE)


def placed(surface: Surface, matrix: Floats) -> Surface:
    """Transform a surface by a 4 × 4 matrix. If that mirrors it, its faces are turned back outward."""
    linear = matrix[:3, :3]
    is_mirrored = dot(linear[0], cross(linear[1], linear[2])) < 0
    vertices = transform(linear, surface.vertices) + matrix[:3, 3]
    return Surface(vertices, surface.faces[:, :: -1 if is_mirrored else 1])


def _product(a: Floats, b: Floats) -> Floats:
    """Multiply two 4 × 4 matrices without BLAS, whose bits vary from one CPU to another."""
    return np.asarray((a[:, :, None] * b).sum(axis=1))


def _triangles(primitive: Any) -> Surface:
    """Convert a list of triangles or of polygons, with only the vertices that it uses."""
    used, corners = np.unique(primitive.vertex_index.ravel(), return_inverse=True)
    return triangulated(primitive, primitive.vertex[used], corners)


def triangulated(primitive: Any, vertices: Floats, corners: Ints) -> Surface:
    """Cut a primitive's polygons into triangles, given the index of each corner in some vertices."""
    sizes = primitive.vcounts if hasattr(primitive, "vcounts") else np.full(len(corners) // 3, 3)
    mesh = from_polygons(vertices, sizes, corners)
    return Surface(mesh.vertices, mesh.faces)
