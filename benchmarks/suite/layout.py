"""What a scene holds, in terms that every engine understands. Z is up; units are SI."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

DT, GRAVITY, FRICTION, DENSITY = 1 / 60, 9.81, 0.5, 1000


class Shape(NamedTuple):
    """`sizes` are the arguments of the jostle shape of this name."""

    kind: str
    sizes: tuple


def shape(kind, *sizes):
    return Shape(kind, sizes)


class Joint(NamedTuple):
    """A ball joint, or with `limits` a hinge about `axis`. The ends count among the moving bodies."""

    parent: int | None  # None is the first static body
    child: int
    anchor: np.ndarray
    axis: tuple = (0, 0, 1)
    limits: tuple | None = None


@dataclass
class Bodies:
    shapes: list = field(default_factory=list)
    positions: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    rotations: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))

    def add(self, shapes, positions, rotations=(0, 0, 0, 1)):
        """Add a body at each position. The shapes are used in rotation."""
        positions = np.reshape(positions, (-1, 3))
        self.shapes += [shapes[i % len(shapes)] for i in range(len(positions))]
        self.positions = np.vstack([self.positions, positions])
        self.rotations = np.vstack([self.rotations, np.broadcast_to(rotations, (len(positions), 4))])

    def __len__(self):
        return len(self.shapes)

    def __iter__(self):
        poses = map(tuple, self.positions.tolist()), map(tuple, self.rotations.tolist())
        return zip(self.shapes, *poses, strict=True)


class Scene:
    """A subclass adds its bodies, given a `scale` that multiplies their number, and judges the outcome."""

    warm_up, rounds = 30, 150  # calls of `work` before the clock starts, and on the clock

    def __init__(self, scale):
        self.static, self.moving, self.joints = Bodies(), Bodies(), []
        self.random = np.random.default_rng(0)
        self.fill(scale)

    def work(self, engine):
        """What is timed."""
        engine.step()

    def frames(self, joint, along):
        """The joint's (position, rotation) within the parent and the child, with `along` on its axis."""
        frame = Rotation.align_vectors([joint.axis], [along])[0] if joint.limits else Rotation.identity()
        parent = (self.static, 0) if joint.parent is None else (self.moving, joint.parent)
        for bodies, index in parent, (self.moving, joint.child):
            undo = Rotation.from_quat(bodies.rotations[index]).inv()
            position = undo.apply(joint.anchor - bodies.positions[index])
            yield tuple(position.tolist()), tuple((undo * frame).as_quat().tolist())

    def widest_joint(self, engine):
        """The largest distance, in m, between the two ends of a joint."""
        turns = Rotation.from_quat(engine.rotations()) * Rotation.from_quat(self.moving.rotations).inv()
        turns, now, start = turns.as_matrix(), engine.positions(), self.moving.positions

        def end(body, anchor):
            return anchor if body is None else now[body] + turns[body] @ (anchor - start[body])

        return np.max([np.linalg.norm(end(j.parent, j.anchor) - end(j.child, j.anchor)) for j in self.joints])
