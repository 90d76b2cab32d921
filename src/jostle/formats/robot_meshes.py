"""Reads a robot's mesh files, and makes the meshes that it is drawn with."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np

from jostle.constants import MAX_ROBOT_MESH_BYTES
from jostle.errors import FormatError
from jostle.formats.mesh_materials import painted_meshes
from jostle.formats.robot import LinkSpec, RobotSpec, Visual
from jostle.formats.scene import RenderMesh
from jostle.shapes import Compound, Mesh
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
        self._name, self._shapes = robot.name, [body.shape for body in robot.bodies]
        self._links: dict[int, list[LinkSpec]] = {}
        for link in robot.links.values():
            self._links.setdefault(link.body, []).append(link)
        self._load, self._read = cache(self._file_meshes), cache(self._render_meshes)

    def render_meshes(self, body: int) -> list[RenderMesh] | None:
        """Return a body's meshes in its own frame, or None if it has none that can be read."""
        return self._read(body)

    def _render_meshes(self, body: int) -> list[RenderMesh] | None:
        """Gather the meshes of a body's links. A link whose meshes are all lost gets its colliders."""
        render_meshes, colliders, shape = [], [], self._shapes[body]
        for link in self._links.get(body, ()):
            own = [mesh for visual in link.visuals for mesh in self._placed_meshes(link, visual)]
            render_meshes += own
            if link.visuals and link.parts and shape and not own:
                parts = shape.parts[link.parts.start : link.parts.stop] if isinstance(shape, Compound) else ()
                colliders.append(RenderMesh(*triangles(Compound(parts) if parts else shape)))
        return render_meshes + colliders if render_meshes else None

    def _placed_meshes(self, link: LinkSpec, visual: Visual) -> list[RenderMesh]:
        """Return the meshes of one visual, in its body's frame. Those without a color get the visual's."""
        if visual.shape:
            meshes = [RenderMesh(*triangles(visual.shape))]
        else:
            # As in ROS, the materials of a COLLADA file count for more than the robot's.
            is_painted = visual.color is None or visual.filename.lower().endswith(".dae")
            meshes = self._load(visual.path or visual.filename, is_painted)
        frame, turn = link.frame.then(visual.frame), -1 if np.prod(visual.scale) < 0 else 1
        return [
            RenderMesh(
                frame.position + rotate(frame.rotation, mesh.vertices * visual.scale),
                mesh.faces[:, ::turn],
                visual.color if mesh.color is None else mesh.color,
                mesh.texture,
            )
            for mesh in meshes
        ]

    def _file_meshes(self, path: Path | str, is_painted: bool) -> list[RenderMesh]:
        """Read a file, or warn and return nothing. A string is the name of one that was not found."""
        try:
            if isinstance(path, str):
                raise FormatError(f"{path!r} was not found")
            plain = RenderMesh(*triangles(load_mesh(path)))
        except (FormatError, OSError) as error:
            warnings.warn(f"the robot {self._name!r} is drawn without a visual mesh: {error}", stacklevel=1)
            return []
        return (painted_meshes(path) if is_painted else None) or [plain]
