"""Bodies in a viser scene: one instanced mesh for each skin."""

from __future__ import annotations

import io
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import FIELD_OF_VIEW, STAGE_DISTANCE, TRIGGER_OPACITY
from jostle.drawing.frame import Frame
from jostle.drawing.framing import Shot, upright
from jostle.drawing.glb import Glb
from jostle.drawing.mesh_cache import MeshCache, Stretch, creased, linear
from jostle.formats.scene import Skin
from jostle.shapes import Plane
from jostle.state.schema.body import DYNAMIC, STATIC
from jostle.state.schema.component import Column
from jostle.world import World

if TYPE_CHECKING:
    from viser import BatchedGlbHandle, BatchedMeshHandle, GridHandle, ViserServer

_WXYZ = [3, 0, 1, 2]
_SLEEPING = np.array([0.42, 0.47, 0.72])
_BLACK = 8  # of 255: the least light that a surface reflects, so that a black one still shows its form
_GLASS_OPACITY = 0.3


class Style(NamedTuple):
    colliders: bool = False  # instead of the meshes from a file
    glass: bool = False  # so that overlays show inside the bodies
    sleepers: bool = False


class _Kind(NamedTuple):
    """What the instances of a batch have in common."""

    skin: Skin
    motion: int
    trigger: bool


class _Batch(NamedTuple):
    node: BatchedMeshHandle | BatchedGlbHandle
    rows: Ints  # of the frame
    stretches: Floats


class Stage:
    """The scene is centered and scaled, which keeps float32 precise and the shadows sharp at any size."""

    def __init__(self, server: ViserServer, world: World, shot: Shot, fov: float = FIELD_OF_VIEW) -> None:
        self.scene, self._origin, self.scale = server.scene, shot.target, STAGE_DISTANCE / shot.distance
        self.mesh_cache = MeshCache(world, 4 * shot.distance)
        self.on_drag: Callable[[int, str, Floats, Floats], None] | None = None  # id, phase, grip, pointer
        self._batches: dict[_Kind, _Batch] = {}
        self._grids: dict[int, GridHandle] = {}  # by id
        self._names = (f"/bodies/{number}" for number in itertools.count())
        self._frame: Frame | None = None
        self._colliders = False

        self.scene.set_up_direction(shot.up)
        camera = server.initial_camera
        camera.position, camera.look_at = self.place(shot.eye), np.zeros(3)
        camera.up, camera.fov = shot.up, fov
        self._up = shot.up

    def light(self) -> None:
        """A sun in place of viser's lights. A replay goes without: it would flash each time that it loops."""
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
        """From the world's coordinates to the scene's."""
        return (points - self._origin) * self.scale

    @property
    def moving_batches(self) -> int:
        return sum(kind.motion != STATIC for kind in self._batches)

    def show(self, frame: Frame, style: Style = Style()) -> None:  # noqa: B008 (immutable)
        """Only what has changed is sent to the browsers."""
        last, figures = self._frame, frame.figures
        if (
            last is None
            or not frame.has_cast_of(last)
            or style.colliders != self._colliders
            or not np.array_equal(figures[["motion", "trigger"]], last.figures[["motion", "trigger"]])
        ):
            self._recast(frame, style)
        self._frame, self._colliders = frame, style.colliders
        for kind, (node, rows, stretches) in self._batches.items():
            for name, value in self._properties(kind, figures[rows], stretches, style).items():
                setattr(node, name, value)
        for body, grid in self._grids.items():
            figure = figures[frame.ids.searchsorted(body)]
            grid.position, grid.wxyz = self.place(figure["position"]), figure["rotation"][_WXYZ]

    def _properties(self, kind: _Kind, figures: Column, stretches: Floats, style: Style) -> dict[str, Any]:
        properties: dict[str, Any] = {
            "batched_positions": self.place(figures["position"]),
            "batched_wxyzs": figures["rotation"][:, _WXYZ],
            "batched_scales": stretches * figures["scale"][:, None] * self.scale,
        }
        # A sheet is drawn from both sides, and would lie in its own shadow: it casts one, or takes them.
        is_sheet = kind.skin.texture is not None or not kind.skin.is_solid
        casts = not is_sheet or kind.motion != STATIC
        properties |= {"cast_shadow": casts, "receive_shadow": not (is_sheet and casts)}
        if kind.skin.texture is not None:
            return properties
        own = kind.skin.color
        colors = figures["color"] if own is None else np.tile(own[:3], (len(figures), 1))
        if style.sleepers:
            colors = np.where(figures["asleep"][:, None], _SLEEPING, colors)
        opacity = TRIGGER_OPACITY if kind.trigger else 1.0 if own is None else float(own[3])
        if style.glass and kind.motion != STATIC:
            opacity = min(opacity, _GLASS_OPACITY)
        return properties | {
            "batched_colors": (_BLACK + (255 - _BLACK) * linear(colors) + 0.5).astype(np.uint8),
            "opacity": opacity,
            "cast_shadow": opacity == 1 and casts,
        }

    def _recast(self, frame: Frame, style: Style) -> None:
        """Sort the bodies into batches, and keep the nodes of those that were there before."""
        members: dict[_Kind, list[tuple[int, Stretch]]] = {}
        planes, visuals = set(), not style.colliders
        roles = frame.figures[["motion", "trigger"]].tolist()
        for row, (body, shape, role) in enumerate(zip(frame.ids.tolist(), frame.shapes, roles, strict=True)):
            if isinstance(shape, Plane) and not (visuals and self.mesh_cache.visuals(body, shape)):
                planes.add(body)
                continue
            for skin, stretch in self.mesh_cache.skins(body, shape, visuals):
                members.setdefault(_Kind(skin, *role), []).append((row, stretch))
        self.mesh_cache.forget({kind.skin for kind in members})

        old, self._batches = self._batches, {}
        for kind, listed in members.items():
            rows, stretches = (np.array(column) for column in zip(*listed, strict=True))
            if kind in old:
                node = old.pop(kind).node
            else:
                node = self._node(kind, self._properties(kind, frame.figures[rows], stretches, style))
            self._batches[kind] = _Batch(node, rows, stretches)
        for batch in old.values():
            batch.node.remove()
        for body in self._grids.keys() - planes:
            self._grids.pop(body).remove()
        for body in planes - self._grids.keys():
            self._grids[body] = self._grid()

    def _node(self, kind: _Kind, properties: dict[str, Any]) -> BatchedMeshHandle | BatchedGlbHandle:
        node: BatchedMeshHandle | BatchedGlbHandle
        if kind.skin.texture is None:
            skin, _ = creased(kind.skin)
            node = self.scene.add_batched_meshes_simple(
                next(self._names),
                skin.vertices,
                skin.faces,
                lod="off",
                side="front" if kind.skin.is_solid else "double",
                **properties,
            )
        else:
            glb, content = Glb(), io.BytesIO()
            glb.write(content, glb.add("nodes", mesh=glb.mesh(kind.skin, np.ones(4))))
            node = self.scene.add_batched_glb(next(self._names), content.getvalue(), lod="off", **properties)
        if kind.motion == DYNAMIC and self.on_drag is not None:

            async def dragged(event: Any) -> None:  # coroutines are called in order, unlike functions
                self._dragged(kind, event)

            node.on_drag(dragged)
        return node

    def _dragged(self, kind: _Kind, event: Any) -> None:
        assert self.on_drag is not None
        assert self._frame is not None
        try:
            body = int(self._frame.ids[self._batches[kind].rows[event.instance_index]])
        except (KeyError, IndexError):  # it has gone since the browser drew it
            body = -1
        ends = np.array([event.start_position, event.end_position]) / self.scale + self._origin
        self.on_drag(body, event.phase, *ends)

    def _grid(self) -> GridHandle:
        """Its cells are a power of ten in meters."""
        cell = self.scale * 10.0 ** round(np.log10(0.04 * STAGE_DISTANCE / self.scale))
        return self.scene.add_grid(
            next(self._names),
            infinite_grid=True,
            cell_size=cell,
            section_size=5 * cell,
            cell_color=(208, 212, 218),
            section_color=(184, 190, 200),
            fade_distance=4 * STAGE_DISTANCE,
            shadow_opacity=0.22,
        )
