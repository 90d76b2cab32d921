"""Debug drawing: shows the trees, pairs, contacts and joints of a step as lines and dots."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from jostle import pipeline
from jostle.checks import Floats, Ints
from jostle.constants import MAX_OVERLAY_LINES, MAX_TREE_DEPTH, SCENE_DISTANCE
from jostle.errors import SimulationError
from jostle.pipeline.events.reading import ContactForces
from jostle.shapes import Plane
from jostle.shapes.algebra import rotate
from jostle.shapes.surface import UNIT_CUBE_CORNERS
from jostle.viewer.scene_view import SceneView
from jostle.world import World

TREES, PAIRS, POINTS, FORCES, JOINTS = "Tree boxes", "Pairs", "Contact points", "Contact forces", "Joints"

_EDGES = np.array([(i, i | bit) for i in range(8) for bit in (1, 2, 4) if not i & bit])
_TREE_COLORS = (120, 125, 135), (240, 110, 0), (90, 105, 220)  # static, dynamic and sleeping


class Marks(NamedTuple):
    """Lines as (n, 2, 3), or dots as (n, 3), in m."""

    points: Floats
    color: tuple[int, int, int]


class Inspector:
    """Runs the stages on a copy, so that looking changes nothing and calls no hook."""

    def __init__(self, world: World) -> None:
        self._world, self._copy = world, World(threads=world.threads)

    def marks(self, shown: Collection[str], depth: int, size: float, stepped: bool) -> dict[str, Marks]:
        """Return the overlays that are `shown`, by name, for a view of `size` meters.

        Unless the world has just `stepped` its contacts are outdated, so those of the coming step are shown
        instead.
        """
        world, touching = self._world, POINTS in shown or FORCES in shown
        marks: dict[str, Marks] = {}
        if TREES in shown or PAIRS in shown or (touching and not stepped):
            self._copy.restore(world.snapshot())
            physics = pipeline.build(self._copy)
        if TREES in shown:
            for i, lines in enumerate(self._trees(depth, size)):
                marks[f"tree {i}"] = Marks(lines, _TREE_COLORS[i])
        if PAIRS in shown:
            pairs = pipeline.broadphase(physics)
            marks["pairs"] = Marks(self._between(pairs.a, pairs.b), (30, 90, 220))
        if touching and (contacts := world.contacts if stepped else self._coming_contacts()):
            if POINTS in shown:
                used = np.arange(contacts.points.shape[1]) < contacts.count[:, None]
                marks["points"] = Marks(contacts.points[used], (220, 20, 60))
            if FORCES in shown:
                marks["forces"] = Marks(_forces(contacts, size), (150, 20, 160))
        if JOINTS in shown and len(joints := world.joints):
            a, b, held = joints.anchor_a, joints.anchor_b, joints.b >= 0
            starts = np.vstack([a, a, b[held]])
            ends = np.vstack([b, self._centers(joints.a), self._centers(joints.b[held])])
            marks["links"] = Marks(np.stack([starts, ends], axis=1), (25, 30, 40))
            marks["anchors"] = Marks(np.vstack([a, b]), (0, 160, 70))
        return marks

    def _coming_contacts(self) -> ContactForces | None:
        """Step the copy, and return its contacts, or None if that step fails."""
        try:
            self._copy.step()
        except SimulationError:
            return None
        return self._copy.contacts

    def _trees(self, depth: int, size: float) -> Iterator[Floats]:
        """Yield for each tree the edges of its boxes at a depth, and of the leaves above that depth.

        Boxes around a plane are endless, and are left out.
        """
        trees = self._copy._driver.physics.collision.trees
        for index in range(len(_TREE_COLORS)):
            tree, boxes = trees[index].tree, [np.empty((0, 2, 3))]
            level: Any = tree.roots.view if trees[index].size else []
            for below in range(min(depth, MAX_TREE_DEPTH) if len(level) else 0):
                children = tree.nodes.view["children"][level]
                links, ends = children["link"], children["bounds"]  # by node, end, axis and lane
                boxes.append(np.moveaxis(ends, 3, 1)[links != 0 if below == depth - 1 else links < 0])
                level = links[links > 0]
            low, high = np.concatenate(boxes).transpose(1, 0, 2)
            corners = np.where(UNIT_CUBE_CORNERS, high[:, None], low[:, None])[
                (high - low).max(axis=1) < 1e3 * size
            ]
            yield corners[:, _EDGES].reshape(-1, 2, 3)

    def _centers(self, ids: Ints) -> Floats:
        if not len(ids):
            return np.empty((0, 3))
        bodies = self._world.select(ids)
        return bodies.position + rotate(bodies.rotation.astype(float), bodies.center_of_mass.astype(float))

    def _between(self, a: Ints, b: Ints) -> Floats:
        """Make lines from center to center. A plane has no center, so its line drops straight onto it."""
        lines = np.stack([self._centers(a), self._centers(b)], axis=1)
        for end, ids in enumerate((a, b)):
            flat = np.array([isinstance(shape, Plane) for shape in self._world.select(ids).shape], bool)
            normal, other = self._world.select(ids[flat]).matrix[:, :3, 2], lines[flat, 1 - end]
            height = ((other - lines[flat, end]) * normal).sum(axis=1, keepdims=True)
            lines[flat, end] = other - height * normal
        return lines


def _forces(contacts: ContactForces, size: float) -> Floats:
    """Make a line along each contact force, whose length goes with the square root of its strength."""
    strength = np.linalg.norm(contacts.force.astype(float), axis=1, keepdims=True) + 1e-30
    half = 0.02 * size * contacts.force / strength * np.sqrt(strength / strength.max())
    return np.stack([contacts.point - half, contacts.point + half], axis=1)


class Canvas:
    """Keeps a node of the viser scene for each named overlay, and updates it in place."""

    def __init__(self, scene_view: SceneView) -> None:
        self._scene_view = scene_view
        self._nodes: dict[str, Any] = {}

    def show(self, marks: dict[str, Marks]) -> None:
        scene = self._scene_view.scene
        marks = {name: some for name, some in marks.items() if len(some.points)}
        for name in self._nodes.keys() - marks.keys():
            self._nodes.pop(name).remove()
        for name, (points, color) in marks.items():
            placed = self._scene_view.place(points[:MAX_OVERLAY_LINES]).astype(np.float32)
            if name in self._nodes:
                self._nodes[name].points = placed
            elif points.ndim == 3:
                self._nodes[name] = scene.add_line_segments(
                    f"/overlays/{name}", placed, color, thickness=1.6, thickness_units="screen"
                )
            else:
                self._nodes[name] = scene.add_point_cloud(
                    f"/overlays/{name}",
                    placed,
                    color,
                    point_size=0.0032 * SCENE_DISTANCE,
                    point_shape="circle",
                    precision="float32",
                )
