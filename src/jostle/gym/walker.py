"""The walker environment, in which a four-legged robot is to learn to walk."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from jostle.gym.base import Array, BatchEnv, Mask, unbounded
from jostle.math.noise import uniform
from jostle.shapes import Box, Capsule, Plane
from jostle.shapes.algebra import quaternion, stacked, vector
from jostle.world import Batch, Hinge, Motor, World

AXIS = (0, 1, 0)  # of every hinge
ACTION_RANGE = 0.6  # rad from the standing pose, for an action of 1
SERVO = Motor(target=0, stiffness=60, damping=1.5, max_force=20)
LINK, RADIUS = 0.2, 0.025  # m, of a thigh or a shin
BEND = 3 / 5, 4 / 5  # the sine and cosine of a link's angle from the vertical when standing
HEIGHT = 2 * LINK * BEND[1] + RADIUS


def walker_world() -> World:
    """Build the robot, standing on a plane and facing +X. Each leg has a hip and a knee."""
    world = World(dt=0.01, substeps=4)
    world.add_body(Plane(), friction=0.8)
    parts: dict[str, Any] = {"friction": 0.8, "group": -1}  # they pass through each other
    torso = world.add_body(
        Box(0.6, 0.25, 0.1), position=(0, 0, HEIGHT), mass=5, name="torso", color="orange", **parts
    )
    bone = Capsule(RADIUS, LINK)
    for x, y in (0.25, 0.15), (0.25, -0.15), (-0.25, 0.15), (-0.25, -0.15):
        parent, top = torso, np.array([x, y, HEIGHT])
        for lean in 1, -1:  # the thigh slants backward, and the shin forward
            down = -LINK * np.array([lean * BEND[0], 0, BEND[1]])
            rotation = 0, lean * BEND[0], 0, 1 + BEND[1]
            link = world.add_body(
                bone, position=top + down / 2, rotation=rotation, mass=0.5, color="steelblue", **parts
            )
            world.add_joint(Hinge(top, AXIS, limits=(-1, 1), motor=SERVO), link, parent)
            parent, top = link, top + down
    return world


class Walker(BatchEnv):
    """A robot of 9 kg with eight position servos, which is rewarded for its speed along X.

    The 8 actions, from −1 to 1, aim the hips and knees up to 0.6 rad from the standing pose, for 0.04 s.
    The 29 observations are the torso's height (m); the world's X and Z, its velocity (m/s) and its spin
    (rad/s), all in its own axes; and the joints' angles (rad) and rates. The episode ends when it sinks or
    tips over.
    """

    def __init__(self, num_envs: int = 1, **keywords: Any) -> None:
        world = walker_world()
        keywords = {"steps_per_action": 4} | keywords
        super().__init__(Batch(world, num_envs), unbounded(29), spaces.Box(-1, 1, (8,)), **keywords)
        self.torso, self.joints = self.batch[world.body("torso")], self.batch.joints

    def begin(self, where: Mask) -> None:
        """The robot drops from 3 cm with a small push."""
        robots = self.batch.bodies[where, 1:]
        push = uniform(self.np_random, -0.1, 0.1, (len(robots), 1, 3))
        robots.set(position=robots.position + np.array([0, 0, 0.03]), velocity=push)

    def act(self, actions: Array) -> None:
        self.joints.target = ACTION_RANGE * actions

    def observe(self) -> Array:
        torso, back = self.torso, quaternion(np.asarray(self.torso.rotation)).inverse()
        vectors = np.array([1.0, 0, 0]), np.array([0, 0, 1.0]), torso.velocity, torso.angular_velocity
        own = [stacked(back.rotate(vector(np.asarray(each)))) for each in vectors]
        return np.hstack([torso.position[:, 2:], *own, self.joints.position, self.joints.velocity])

    def judge(self, observations: Array, actions: Array) -> tuple[Array, Mask]:
        """Reward the speed in m/s, plus 0.5 for staying up, less 0.02 × the sum of the actions' squares."""
        fallen = (observations[:, 0] < HEIGHT / 2) | (observations[:, 6] < 0.5)
        return self.torso.velocity[:, 0] + 0.5 - 0.02 * (actions * actions).sum(axis=1), fallen

    def camera(self) -> tuple[ArrayLike, ArrayLike]:
        place = self.torso.position * (1, 1, 0)
        return place + np.array([0.6, -1.2, 0.7]), place + np.array([0, 0, 0.2])
