"""Splits a node's transform into a rigid pose for its body and a stretch for its geometry."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import EVEN_SCALE_TOLERANCE, MAX_FILE_NUMBER
from jostle.formats.gltf.items import Item
from jostle.shapes.algebra import (
    compose,
    cross,
    dot,
    inverse,
    matrix_quaternion,
    product,
    rotate,
    rotation_matrix,
    transform,
)


class NodeFrame(NamedTuple):
    """An affine transform, which takes a point x to position + rotation(stretch x)."""

    position: Floats
    rotation: Floats  # a unit quaternion
    stretch: Floats  # (3, 3); diagonal unless an uneven scale above a turned node shears it

    def then(self, local: NodeFrame) -> NodeFrame:
        """Return the frame of a child whose own transform is `local`."""
        position = self.position + rotate(self.rotation, transform(self.stretch, local.position))
        rotation = compose(self.rotation, local.rotation)
        scale = even_scale(self.stretch)
        if scale is not None:
            return NodeFrame(position, rotation, scale * local.stretch)
        turn = rotation_matrix(local.rotation)
        frame = NodeFrame(
            position,
            rotation,
            _without_rounding_shear(product(product(turn.T, product(self.stretch, turn)), local.stretch)),
        )
        return frame if is_diagonal(frame.stretch) else frame._orthogonalized()

    def _orthogonalized(self) -> NodeFrame:
        """Move as much of the stretch as possible into the rotation, by Gram-Schmidt orthogonalization.

        Y, the axis of round shapes, keeps its direction. A mirroring stays in the stretch, on X.
        """
        _, y, z = self.stretch.T
        x = cross(y, z)
        if not dot(x, x) > 0:
            return self
        x, y = x / np.sqrt(dot(x, x)), y / np.sqrt(dot(y, y))
        axes = np.array([x, y, cross(x, y)])
        rotation = compose(self.rotation, matrix_quaternion(axes.T))
        return NodeFrame(self.position, rotation, _without_rounding_shear(product(axes, self.stretch)))

    def seen_from(self, body: NodeFrame) -> tuple[Floats, Floats]:
        """Express this position and rotation in the rigid frame of `body`."""
        if self is body:
            return IDENTITY_NODE_FRAME.position, IDENTITY_NODE_FRAME.rotation
        back = inverse(body.rotation)
        return rotate(back, self.position - body.position), compose(back, self.rotation)

    def apply(self, points: Floats) -> Floats:
        """Transform some points."""
        return self.position + rotate(self.rotation, transform(self.stretch, points))


IDENTITY_NODE_FRAME = NodeFrame(np.zeros(3), np.array([0.0, 0.0, 0.0, 1.0]), np.eye(3))


def child_frame(parent: NodeFrame, node: Item) -> NodeFrame:
    """Compose the frame of `node` from its parent's and its own matrix, or its own TRS properties."""
    if node["matrix"]:
        matrix = node["matrix"].vector((0,) * 16).reshape(4, 4).T
        local = NodeFrame(matrix[:3, 3], IDENTITY_NODE_FRAME.rotation, matrix[:3, :3])._orthogonalized()
    else:
        scale = np.diag(node["scale"].vector((1, 1, 1)))
        local = NodeFrame(node["translation"].vector((0, 0, 0)), node["rotation"].quaternion(), scale)
    frame = local if parent is IDENTITY_NODE_FRAME else parent.then(local)
    if not np.abs(np.append(frame.stretch, frame.position)).max() <= MAX_FILE_NUMBER:
        node.fail(f"is scaled or moved beyond {MAX_FILE_NUMBER:g}")
    return frame


def _without_rounding_shear(stretch: Floats) -> Floats:
    """Remove from a stretch the shear that rounding to float32 leaves."""
    return np.where(np.abs(stretch) > EVEN_SCALE_TOLERANCE * np.abs(stretch).max(axis=0), stretch, 0.0)


def is_diagonal(stretch: Floats) -> bool:
    """Whether there is no shear."""
    return bool(np.count_nonzero(stretch) == np.count_nonzero(stretch.diagonal()))


def are_even(*scales: float) -> bool:
    """Whether the scales are equal but for rounding."""
    return max(scales) - min(scales) <= EVEN_SCALE_TOLERANCE * abs(max(scales))


def even_scale(stretch: Floats) -> float | None:
    """Return the scale that all three axes share, or None if the stretch is not uniform."""
    scales = stretch.diagonal().tolist()
    return scales[1] if is_diagonal(stretch) and are_even(*scales) else None


def is_mirrored(stretch: Floats) -> bool:
    """Whether the stretch turns a solid inside out."""
    return bool(dot(stretch[0], cross(stretch[1], stretch[2])) < 0)
