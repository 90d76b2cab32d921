"""Draws bodies in a viser scene, as one batch of instances for each render mesh."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import FIELD_OF_VIEW, SCENE_DISTANCE, TRIGGER_OPACITY
from jostle.drawing.frame import RenderFrame
from jostle.drawing.framing import Shot, upright
from jostle.drawing.glb import Glb
from jostle.drawing.mesh_cache import MeshCache, Stretch, linear_color, split_at_creases
from jostle.drawing.wheels import body_of
from jostle.formats.scene import RenderMesh
from jostle.shapes import Plane
from jostle.state.schema.body import DYNAMIC, STATIC
from jostle.state.schema.component import Column
from jostle.world import World

if TYPE_CHECKING:
    from viser import BatchedGlbHandle, BatchedMeshHandle, GridHandle, ViserServer

_WXYZ = [3, 0, 1, 2]
_SLEEPING_COLOR = np.array([0.42, 0.47, 0.72])
_MIN_REFLECTANCE = (
    8  # of 255: the least light that a surface reflects, so that a black one still shows its form
)
_GLASS_OPACITY = 0.3


class Style(NamedTuple):
    """The panel's switches that change how bodies are drawn."""

    colliders: bool = False  # instead of the meshes from a file
    glass: bool = False  # so that overlays show inside the bodies
    sleepers: bool = False


class _BatchKey(NamedTuple):
    """What the instances of a batch have in common."""

    mesh: RenderMesh
    motion: int
    trigger: bool
    is_tinted: bool = False  # The batch stands in for the sleepers of a textured one, which takes no color.

    @property
    def is_textured(self) -> bool:
        return self.mesh.texture is not None and not self.is_tinted


class _InstanceBatch(NamedTuple):
    """A node of the scene that draws one mesh many times, with the bodies that it stands for."""

    node: BatchedMeshHandle | BatchedGlbHandle
    rows: Ints  # of the frame
    stretches: Floats


class SceneView:
    """Keeps a viser scene in step with the frames that it is shown.

    The scene is centered and scaled, which keeps float32 precise and the shadows sharp at any size.
    """

    def __init__(self, server: ViserServer, world: World, shot: Shot, fov: float = FIELD_OF_VIEW) -> None:
        self._server, self.scene = server, server.scene
        self.mesh_cache = MeshCache(world, 4 * shot.distance)
        # It takes the browser's number, the body's id, the phase, the grip and the pointer.
        self.on_drag: Callable[[int, int, str, Floats, Floats], None] | None = None
        self._batches: dict[_BatchKey, _InstanceBatch] = {}
        self._grids: dict[int, GridHandle] = {}  # by id
        self._names = (f"/bodies/{number}" for number in itertools.count())
        self._frame: RenderFrame | None = None
        self._style = Style()
        self.scene.set_up_direction(shot.up)
        server.initial_camera.fov, self._up = fov, shot.up
        self.look(shot)

    def look(self, shot: Shot) -> None:
        """Center and scale the scene for a shot, and take every camera there. Then `show` a frame."""
        self._origin, self.scale = shot.target, SCENE_DISTANCE / shot.distance
        eye, initial = self.place(shot.eye), self._server.initial_camera
        initial.position, initial.look_at, initial.up = eye, np.zeros(3), shot.up
        for client in self._server.get_clients().values():
            client.camera.position, client.camera.look_at = eye, np.zeros(3)
        for grid in self._grids.values():
            grid.cell_size, grid.section_size = self._cell_size, 5 * self._cell_size

    @property
    def _cell_size(self) -> float:
        """The size in the scene of a grid's cells, which is a power of ten in meters."""
        return float(self.scale * 10.0 ** round(np.log10(0.04 * SCENE_DISTANCE / self.scale)))

    def light(self) -> None:
        """Replace viser's lights by a sun.

        A replay goes without, since it would flash each time that it loops.
        """
        self.scene.configure_default_lights(enabled=False)
        self.scene.configure_environment_map(None)
        right, back, up = upright(self._up)
        sun, fill = 0.75 * up - 0.38 * right - 0.55 * back, 0.2 * up + right + 0.2 * back
        self.scene.add_light_directional(
            "/sun", color=(255, 246, 232), intensity=2.1, cast_shadow=True, position=tuple(sun)
        )
        self.scene.add_light_directional("/fill", color=(225, 235, 255), intensity=0.5, position=tuple(fill))
        self.scene.add_light_ambient("/sky", color=(240, 245, 255), intensity=1.1)

    def place(self, points: Floats) -> Floats:
        """Convert points from the world's coordinates to the scene's."""
        return (points - self._origin) * self.scale

    @property
    def moving_batches(self) -> int:
        return sum(key.motion != STATIC for key in self._batches)

    def show(self, frame: RenderFrame, style: Style = Style()) -> None:  # noqa: B008 (immutable)
        """Draw a frame. Only what has changed is sent to the browsers."""
        last, appearances = self._frame, frame.appearances
        if (
            last is None
            or not frame.has_same_bodies(last)
            or style != self._style
            or not np.array_equal(appearances[["motion", "trigger"]], last.appearances[["motion", "trigger"]])
        ):
            self._regroup(frame, style)
        self._frame, self._style = frame, style
        for key, (node, rows, stretches) in self._batches.items():
            for name, value in self._properties(key, appearances[rows], stretches, style).items():
                setattr(node, name, value)
        for body, grid in self._grids.items():
            appearance = appearances[frame.ids.searchsorted(body)]
            grid.position, grid.wxyz = self.place(appearance["position"]), appearance["rotation"][_WXYZ]

    def _properties(
        self, key: _BatchKey, appearances: Column, stretches: Floats, style: Style
    ) -> dict[str, Any]:
        """Return the poses, scales, colors and shadows of a batch, as the keywords of its node."""
        scales = appearances["scale"] * self.scale
        if style.sleepers and key.mesh.texture is not None:
            # Both batches hold every body, since a browser ends a drag when the body leaves its batch.
            scales = scales * (appearances["asleep"] == key.is_tinted)
        properties: dict[str, Any] = {
            "batched_positions": self.place(appearances["position"]),
            "batched_wxyzs": appearances["rotation"][:, _WXYZ],
            "batched_scales": stretches * scales[:, None],
        }
        # A sheet is drawn from both sides, and would lie in its own shadow: it casts one, or takes them.
        is_sheet = key.mesh.texture is not None or not key.mesh.is_solid
        casts = not is_sheet or key.motion != STATIC
        properties |= {"cast_shadow": casts, "receive_shadow": not (is_sheet and casts)}
        if key.is_textured:
            return properties
        own = key.mesh.color
        colors = appearances["color"] if own is None else np.tile(own[:3], (len(appearances), 1))
        if style.sleepers:
            colors = np.where(appearances["asleep"][:, None], _SLEEPING_COLOR, colors)
        opacity = TRIGGER_OPACITY if key.trigger else 1.0 if own is None else float(own[3])
        if style.glass and key.motion != STATIC:
            opacity = min(opacity, _GLASS_OPACITY)
        return properties | {
            "batched_colors": (
                _MIN_REFLECTANCE + (255 - _MIN_REFLECTANCE) * linear_color(colors) + 0.5
            ).astype(np.uint8),
            "opacity": opacity,
            "cast_shadow": opacity == 1 and casts,
        }

    def _regroup(self, frame: RenderFrame, style: Style) -> None:
        """Sort the bodies into batches, and keep the nodes of those that were there before."""
        members: dict[_BatchKey, list[tuple[int, Stretch]]] = {}
        planes, visuals = set(), not style.colliders
        roles = frame.appearances[["motion", "trigger"]].tolist()
        for row, (body, shape, role) in enumerate(zip(frame.ids.tolist(), frame.shapes, roles, strict=True)):
            if isinstance(shape, Plane) and not (visuals and self.mesh_cache.visuals(body, shape)):
                planes.add(body)
                continue
            for mesh, stretch in self.mesh_cache.render_meshes(body, shape, visuals):
                key = _BatchKey(mesh, *role)
                members.setdefault(key, []).append((row, stretch))
                if style.sleepers and key.is_textured and key.motion != STATIC:
                    members.setdefault(key._replace(is_tinted=True), []).append((row, stretch))
        self.mesh_cache.forget({key.mesh for key in members})

        old, self._batches = self._batches, {}
        for key, listed in members.items():
            rows, stretches = (np.array(column) for column in zip(*listed, strict=True))
            if key in old:
                node = old.pop(key).node
            else:
                node = self._node(key, self._properties(key, frame.appearances[rows], stretches, style))
            self._batches[key] = _InstanceBatch(node, rows, stretches)
        for batch in old.values():
            batch.node.remove()
        for body in self._grids.keys() - planes:
            self._grids.pop(body).remove()
        for body in planes - self._grids.keys():
            self._grids[body] = self._grid()

    def _node(self, key: _BatchKey, properties: dict[str, Any]) -> BatchedMeshHandle | BatchedGlbHandle:
        """Add the node for a batch. A textured mesh is passed to viser as a small GLB file."""
        node: BatchedMeshHandle | BatchedGlbHandle
        if not key.is_textured:
            mesh, _ = split_at_creases(RenderMesh(key.mesh.vertices, key.mesh.faces))
            node = self.scene.add_batched_meshes_simple(
                next(self._names),
                mesh.vertices,
                mesh.faces,
                lod="off",
                side="front" if key.mesh.is_solid else "double",
                **properties,
            )
        else:
            glb, content = Glb(), io.BytesIO()
            glb.write(content, glb.add("nodes", mesh=glb.mesh(key.mesh, np.ones(4))))
            node = self.scene.add_batched_glb(next(self._names), content.getvalue(), lod="off", **properties)
        if key.motion == DYNAMIC and self.on_drag is not None:

            async def dragged(event: Any) -> None:  # coroutines are called in order, unlike functions
                self._dragged(key, event)

            node.on_drag(dragged)
        return node

    def _dragged(self, key: _BatchKey, event: Any) -> None:
        """Pass on a browser's drag event, with the body's id and in the world's coordinates."""
        assert self.on_drag is not None
        assert self._frame is not None
        try:
            body = body_of(int(self._frame.ids[self._batches[key].rows[event.instance_index]]))
        except (KeyError, IndexError):  # it has gone since the browser drew it
            body = -1
        ends = np.array([event.start_position, event.end_position]) / self.scale + self._origin
        self.on_drag(event.client_id, body, event.phase, *ends)

    def _grid(self) -> GridHandle:
        """Add the grid that stands for a plane."""
        return self.scene.add_grid(
            next(self._names),
            infinite_grid=True,
            cell_size=self._cell_size,
            section_size=5 * self._cell_size,
            cell_color=(208, 212, 218),
            section_color=(184, 190, 200),
            fade_distance=4 * SCENE_DISTANCE,
            shadow_opacity=0.22,
        )
