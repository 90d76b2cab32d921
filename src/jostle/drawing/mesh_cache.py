"""Makes the render meshes of bodies, and shares them wherever it can."""

import numpy as np

from jostle.checks import Floats
from jostle.constants import CREASE_COSINE
from jostle.formats.scene import RenderMesh
from jostle.shapes import Box, Cone, Cylinder, Shape, Sphere
from jostle.shapes.surface import triangles
from jostle.shapes.triangles import directed_edges, edge_keys, welded
from jostle.state.storage.robots import RobotRecord
from jostle.world import World
from jostle.world.visuals import VisualSources, is_current

Stretch = tuple[float, float, float]
_UNSTRETCHED = (1.0, 1.0, 1.0)
_UNIT_BOX, _UNIT_SPHERE, _UNIT_CYLINDER, _UNIT_CONE = Box(1, 1, 1), Sphere(1), Cylinder(1, 1), Cone(1, 1)


class MeshCache:
    """Gives a body the meshes of its file where there are any, and otherwise its collider."""

    def __init__(self, world: World, plane_size: float) -> None:
        self._world, self._plane_size = world, plane_size
        self._robots: tuple[RobotRecord, ...] = ()
        self._robot_visuals: VisualSources = {}
        self._colliders: dict[int, RenderMesh] = {}

    def visuals(self, body: int, shape: Shape | None) -> list[RenderMesh] | None:
        """Return the meshes from a body's file, or None if it has none or its shape has been replaced."""
        if (robots := self._world._store.robots) is not self._robots:
            self._robots = robots
            self._robot_visuals = {id: source for robot in robots for id, source in robot.visuals.items()}
        source = self._robot_visuals.get(body) or self._world._visuals.get(body)
        return source[1]() if source and is_current(source, shape) else None

    def render_meshes(
        self, body: int, shape: Shape | None, visuals: bool = True
    ) -> list[tuple[RenderMesh, Stretch]]:
        """Return the meshes to draw a body with, each with a stretch along the body's axes.

        The stretch lets boxes of all sizes share one mesh, and so for spheres, cylinders and cones.
        """
        if visuals and (render_meshes := self.visuals(body, shape)) is not None:
            return [(mesh, _UNSTRETCHED) for mesh in render_meshes]
        if shape is None:
            return []
        model, stretch = _unit_shape(shape)
        if model._digest not in self._colliders:
            self._colliders[model._digest] = RenderMesh(*triangles(model, plane_size=self._plane_size))
        return [(self._colliders[model._digest], stretch)]

    def forget(self, kept: set[RenderMesh]) -> None:
        """Drop the cached meshes of colliders, except these."""
        self._colliders = {key: mesh for key, mesh in self._colliders.items() if mesh in kept}


def _unit_shape(shape: Shape) -> tuple[Shape, Stretch]:
    """Return a shared shape of unit size and the stretch that makes this one of it, where there is one."""
    match shape:
        case Box():
            return _UNIT_BOX, (shape.x, shape.y, shape.z)
        case Sphere():
            return _UNIT_SPHERE, (shape.radius, shape.radius, shape.radius)
        case Cylinder() | Cone():
            return _UNIT_CONE if isinstance(shape, Cone) else _UNIT_CYLINDER, (
                shape.radius,
                shape.radius,
                shape.length,
            )
    return shape, _UNSTRETCHED


def linear_color(color: Floats) -> Floats:
    """Convert a screen's red, green and blue to linear light, with a gamma of 2.2."""
    return np.asarray(color, np.float64) ** 2.2


def split_at_creases(mesh: RenderMesh) -> tuple[RenderMesh, Floats]:
    """Split a mesh's vertices along its sharp edges and merge them elsewhere, and compute their normals.

    Corners that meet across a smooth edge are linked, and each connected group becomes one vertex.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    vertices, faces = welded(np.ascontiguousarray(mesh.vertices + 0.0), mesh.faces)
    a, b, c = vertices[faces.T]
    areas = np.cross(b - a, c - a)
    # Edge i runs from corner i to the next one of its face. Its twin runs back.
    corners = np.arange(faces.size)
    following = corners + np.tile([1, 1, -2], len(faces))
    tails, heads = directed_edges(faces)
    keys = edge_keys(tails, heads)
    order = np.argsort(keys)
    twins = order[np.searchsorted(keys[order], edge_keys(heads, tails)) % len(order)]
    facing = _unit_vectors(areas)
    smooth = (tails[twins] == heads) & (heads[twins] == tails)
    smooth &= (facing[corners // 3] * facing[twins // 3]).sum(axis=1) > CREASE_COSINE
    links = np.ones(smooth.sum()), (corners[smooth], following[twins[smooth]])
    count, groups = connected_components(coo_array(links, (faces.size, faces.size)), directed=False)

    points, normals = np.zeros((2, count, 3))
    points[groups] = vertices[tails]
    np.add.at(normals, groups, areas[corners // 3])
    normals = _unit_vectors(normals)
    if mesh.texture is None:
        return RenderMesh(points, groups.reshape(-1, 3), mesh.color), normals
    texture = mesh.texture._replace(places=mesh.texture.places[mesh.faces.ravel()])
    return RenderMesh(points[groups], corners.reshape(-1, 3), mesh.color, texture), normals[groups]


def _unit_vectors(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.divide(vectors, lengths, out=np.zeros_like(vectors) + np.array([0, 0, 1]), where=lengths > 0)  # type: ignore[no-any-return]
