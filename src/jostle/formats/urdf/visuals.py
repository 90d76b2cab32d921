"""Reads the meshes that a robot is drawn with."""

from functools import cache

import numpy as np

from jostle.errors import FormatError
from jostle.formats.robot import Frame, RobotSpec, Visual
from jostle.formats.scene import RenderMesh
from jostle.formats.urdf.meshes import load_mesh
from jostle.shapes.algebra import rotate
from jostle.shapes.surface import triangles


class UrdfVisuals:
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
