"""Places a camera so that the moving bodies, and the scenery near them, fill its view."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import FIELD_OF_VIEW, FRAME_FILL, SCENERY_REACH, STRAY_SHARE
from jostle.drawing.frame import RenderFrame
from jostle.shapes import Plane, Shape
from jostle.shapes.algebra import rotate
from jostle.shapes.surface import UNIT_CUBE_CORNERS, triangles
from jostle.state.schema.body import DYNAMIC, STATIC
from jostle.world.camera import upward


class Shot(NamedTuple):
    """Where a camera stands and what it looks at, in m."""

    eye: Floats
    target: Floats
    up: Floats

    @property
    def distance(self) -> float:
        return math.dist(self.eye, self.target)


def upright(up: Floats) -> Floats:
    """Return a scene's axes right, back and up as rows. Its front is −Y where Z is up, and +Z where Y is."""
    right = np.eye(3)[int(abs(up[0]) > 0.9)]
    right = right - up * (right @ up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(up, right), up])


def framed(frames: Iterable[RenderFrame], aspect: float, fov: float = FIELD_OF_VIEW) -> Shot:
    """Find the closest view that holds the subject of every frame."""
    return _shot_of(*_subject(frames), aspect, fov)


def framed_whole(frame: RenderFrame, aspect: float) -> Shot:
    """Find the closest view that holds every body but the planes, however far one has strayed."""
    solid = np.array([shape is not None and not isinstance(shape, Plane) for shape in frame.shapes], bool)
    points: Floats = _boxes(frame, solid, {}).reshape(-1, 3)
    links = frame.appearances["position"][np.equal(frame.shapes, None)]  # type: ignore[call-overload]
    if not len(points):  # With nothing solid, show a cubic meter.
        points = UNIT_CUBE_CORNERS - 0.5 + links[:1].sum(axis=0)
    return _shot_of(np.vstack([points, links]), upward(frame.gravity), aspect, FIELD_OF_VIEW)


def _shot_of(points: Floats, up: Floats, aspect: float, fov: float) -> Shot:
    """Find the closest view of some points, from the front and a little above."""
    axes = upright(up)
    width, depth, height = np.ptp(points @ axes.T, axis=0)
    flat = min(1.0, min(width, depth) / (3 * height + 1e-9))  # what is spread out is seen from higher up
    turn, tilt = 0.45, 0.28 + 0.32 * flat
    forward = np.array([-math.sin(turn) * math.cos(tilt), math.cos(turn) * math.cos(tilt), -math.sin(tilt)])
    forward = forward @ axes
    right = np.cross(forward, up) / math.cos(tilt)
    camera = np.array([right, np.cross(right, forward), forward])

    # Each side of the view is a plane, pushed in until it meets a point.
    center = points.mean(axis=0)
    seen = (points - center) @ camera.T
    slopes = FRAME_FILL * math.tan(fov / 2) * np.array([aspect, 1.0])
    high, low = ((sign * seen[:, :2] - slopes * seen[:, 2:]).max(axis=0) for sign in (1, -1))
    distance = ((high + low) / (2 * slopes)).max()
    target = center + (high - low) / 2 @ camera[:2]
    return Shot(target - distance * forward, target, up)


def after_landing(frame: RenderFrame) -> RenderFrame:
    """Guess where the action will be, by dropping the dynamic bodies together onto the ground below them."""
    appearances, up = frame.appearances.copy(), upward(frame.gravity)
    flat = np.array([isinstance(shape, Plane) for shape in frame.shapes], bool)
    solid = frame.shapes.astype(bool) & ~flat & ~appearances["trigger"]
    falls, axes = appearances["motion"] == DYNAMIC, upright(up)
    falling = (_boxes(frame, solid & falls, {}) @ axes.T).reshape(-1, 3)
    if not (len(falling) and frame.gravity.any()):
        return frame
    middle, bottom = falling.mean(axis=0)[:2], falling[:, 2].min()
    boxes = _boxes(frame, solid & ~falls, {}) @ axes.T
    low, high = boxes.min(axis=1), boxes.max(axis=1)
    under = ((low[:, :2] <= middle) & (middle <= high[:, :2])).all(axis=1) & (low[:, 2] <= bottom)
    level = [rotate(turn, np.array([0.0, 0.0, 1.0])) @ up > 0.99 for turn in appearances["rotation"][flat]]
    grounds = np.concatenate([high[under, 2], appearances["position"][flat][level] @ up])
    if len(grounds):
        appearances["position"][falls] -= max(0.0, bottom - grounds.max()) * up
    return frame._replace(appearances=appearances)


def _subject(frames: Iterable[RenderFrame]) -> tuple[Floats, Floats]:
    """Return the points that must be in view, and which way is up.

    They are the corners of the moving bodies, except outliers, and of the static bodies around them.
    """
    known: dict[Shape, Floats] = {}
    moving: list[Floats] = []
    for frame in frames:
        solid = np.array([shape is not None and not isinstance(shape, Plane) for shape in frame.shapes], bool)
        static = frame.appearances["motion"] == STATIC
        if not moving:
            first, scenery = frame, _boxes(frame, solid & static, known)
        moving.append(_boxes(frame, solid & ~static, known))
    up, boxes = upward(first.gravity), np.concatenate(moving)
    if not len(boxes):
        return (scenery.reshape(-1, 3) if len(scenery) else UNIT_CUBE_CORNERS * 2.0 - 1), up

    if len(scenery) and len(moving[0]):  # what has dropped off the edge is gone
        start = np.concatenate([scenery, moving[0]]) @ up
        boxes = boxes[(boxes @ up).max(axis=1) >= start.min()]
    centers = boxes.mean(axis=1)
    low, high = np.quantile(centers, [STRAY_SHARE, 1 - STRAY_SHARE], axis=0)
    slack = 0.25 * (high - low).max() + np.ptp(boxes, axis=1).max()
    points = boxes[((centers >= low - slack) & (centers <= high + slack)).all(axis=1)].reshape(-1, 3)

    center, reach = points.mean(axis=0), SCENERY_REACH * np.linalg.norm(np.ptp(points, axis=0))
    near = scenery[np.linalg.norm(scenery - center, axis=2).max(axis=1) <= reach].reshape(-1, 3)
    feet = []  # where things may land
    for appearance in first.appearances[[isinstance(shape, Plane) for shape in first.shapes]]:
        normal = rotate(appearance["rotation"], np.array([0.0, 0.0, 1.0]))
        height = (center - appearance["position"]) @ normal
        if normal @ up > 0.5 and abs(height) <= 2 * reach:
            feet.append(center - height * normal)
    return np.vstack([points, near, *feet]), up


def _boxes(frame: RenderFrame, chosen: np.ndarray, known: dict[Shape, Floats]) -> Floats:
    """Return the corners of a box around each chosen body, as (n, 8, 3). `known` caches them by shape."""
    shapes, appearances = frame.shapes[chosen], frame.appearances[chosen]
    if not len(shapes):
        return np.empty((0, 8, 3))
    for shape in set(shapes) - known.keys():
        vertices = triangles(shape, detail=0, plane_size=0).vertices
        known[shape] = vertices.min(axis=0) + UNIT_CUBE_CORNERS * np.ptp(vertices, axis=0)
    corners = np.array([known[shape] for shape in shapes]) * appearances["scale"][:, None, None]
    return rotate(appearances["rotation"].repeat(8, axis=0), corners) + appearances["position"][:, None]  # type: ignore[no-any-return]
