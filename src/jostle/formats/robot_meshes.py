"""Reads a robot's mesh files, and makes the meshes that it is drawn with."""

from functools import cache
from pathlib import Path

import numpy as np

from jostle.constants import MAX_ROBOT_MESH_BYTES
from jostle.errors import FormatError
from jostle.formats.robot import Frame, RobotSpec, Visual
from jostle.formats.scene import RenderMesh
from jostle.shapes import Mesh
from jostle.shapes.algebra import rotate
from jostle.shapes.files.faces import MeshFile
from jostle.shapes.files.reader import read_mesh_file
from jostle.shapes.surface import triangles


def read_in_meters(path: Path) -> MeshFile:
    """Read a mesh file as ROS does: COLLADA's <unit> counts, but its <up_axis> is ignored."""
    if path.stat().st_size > MAX_ROBOT_MESH_BYTES:
        raise FormatError(f"{path}: the file is too large: it may have {MAX_ROBOT_MESH_BYTES} bytes")
    file = read_mesh_file(path)
    return file._replace(vertices=file.vertices * file.unit + 0.0, unit=1.0)


def load_mesh(path: Path) -> Mesh:
    """Load a robot's mesh file, in meters."""
    return Mesh._from_file(path, read_in_meters(path), np.ones(3))


class RobotVisuals:
    """Opens a body's mesh files when they are first asked for."""

    def __init__(self, robot: RobotSpec) -> None:
        self._listed: dict[int, list[tuple[Frame, Visual]]] = {}
        for link in robot.links.values():
            for visual in link.visuals:
                self._listed.setdefault(link.body, []).append((link.frame, visual))
        self._load, self._read = cache(load_mesh), cache(self._render_meshes)

    def render_meshes(self, body: int) -> list[RenderMesh] | None:
        """Return a body's meshes in its own frame, or None if it has none or a file is missing or faulty."""
        return self._read(body)

    def _render_meshes(self, body: int) -> list[RenderMesh] | None:
        render_meshes = []
        for link, visual in self._listed.get(body, ()):
            try:
                shape = visual.shape or (self._load(visual.path) if visual.path else None)
            except (FormatError, OSError):
                return None
            if shape is None:
                return None
            (vertices, faces), frame = triangles(shape), link.then(visual.frame)
            points = frame.position + rotate(frame.rotation, vertices * visual.scale)
            render_meshes.append(
                RenderMesh(points, faces[:, ::-1] if np.prod(visual.scale) < 0 else faces, visual.color)
            )
        return render_meshes or None
