"""The cart-pole environment, in which a pole is to be balanced on a cart."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from jostle.gym.base import Array, BatchEnv, Mask, unbounded
from jostle.math.noise import uniform
from jostle.shapes import Box, Capsule, Plane
from jostle.world import Batch, Hinge, Slider, World

FORCE = 10.0  # N, for an action of 1
REACH = 2.4  # m that the cart may go from the middle
TILT = 0.21  # rad that the pole may lean


class CartPole(BatchEnv):
    """A cart of 1 kg on a rail along X, and a pole of 0.1 kg and 1 m that is hinged to it.

    The action, from −1 to 1, pushes the cart with up to 10 N for 0.02 s. The observation is the cart's
    position (m), the pole's angle (rad, toward +X), and their rates. Each action earns 1, until the pole
    leans by 0.21 rad or the cart strays by 2.4 m.
    """

    def __init__(self, num_envs: int = 1, **keywords: Any) -> None:
        world = World(dt=0.02, substeps=4)
        world.add_body(Plane(), position=(0, 0, -0.1), mask=0)
        cart = world.add_body(Box(0.4, 0.2, 0.2), mass=1, mask=0, color="steelblue")
        pole = world.add_body(Capsule(0.02, 0.96), position=(0, 0, 0.5), mass=0.1, mask=0, color="orange")
        rail = world.add_joint(Slider(axis=(1, 0, 0)), cart, exact=True)
        world.add_joint(Hinge(anchor=(0, 0, 0), axis=(0, 1, 0)), pole, cart, exact=True)
        super().__init__(Batch(world, num_envs), unbounded(4), spaces.Box(-1, 1, (1,)), **keywords)
        self.rail, self.joints = self.batch[rail], self.batch.joints

    def begin(self, where: Mask) -> None:
        """Every number of the observation starts within 0.05 of zero."""
        joints = self.joints[where]
        joints.position, joints.velocity = uniform(self.np_random, -0.05, 0.05, (2, len(joints), 2))

    def act(self, actions: Array) -> None:
        self.rail.apply_effort(FORCE * actions[:, 0])

    def observe(self) -> Array:
        return np.hstack([self.joints.position, self.joints.velocity])

    def judge(self, observations: Array, actions: Array) -> tuple[Array, Mask]:
        return np.ones(self.num_envs), (abs(observations[:, 0]) > REACH) | (abs(observations[:, 1]) > TILT)

    def camera(self) -> tuple[ArrayLike, ArrayLike]:
        return (0, -4, 1.2), (0, 0, 0.4)
