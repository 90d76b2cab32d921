"""Gymnasium's Ant, on jostle."""

from types import MappingProxyType

import numpy as np

from jostle.gym.base import Array, Mask
from jostle.gym.locomotion import Locomotion


class Ant(Locomotion):
    """A torso on four legs of two hinges each, with the observations and the rewards of `Ant-v5`.

    The 105 observations are MuJoCo's `qpos` without x and y, its `qvel`, and its `cfrc_ext` clipped to ±1.
    """

    model_file = "ant.xml"
    defaults = MappingProxyType(
        {
            "forward_reward_weight": 1.0,
            "ctrl_cost_weight": 0.5,
            "contact_cost_weight": 5e-4,
            "healthy_reward": 1.0,
            "terminate_when_unhealthy": True,
            "healthy_z_range": (0.2, 1.0),
            "contact_force_range": (-1.0, 1.0),
            "reset_noise_scale": 0.1,
            "exclude_current_positions_from_observation": True,
            "include_cfrc_ext_in_observation": True,
        }
    )

    def observe(self) -> Array:
        options, pieces = self.options, self._coordinates()
        self._wrenches = np.zeros((self.num_envs, 0))
        if options["include_cfrc_ext_in_observation"] or options["contact_cost_weight"]:
            wrenches = self._contact_wrenches(self._center_of_mass()).reshape(self.num_envs, -1)
            self._wrenches = wrenches.clip(*options["contact_force_range"])
        return np.hstack(pieces + [self._wrenches] * options["include_cfrc_ext_in_observation"])

    def _velocity_noise(self, shape: tuple[int, int]) -> Array:
        return self.np_random.standard_normal(shape)

    def _tracked_point(self) -> Array:
        return self._moving[:, 0].position

    def _is_healthy(self, height: Array) -> Mask:
        low, high = self.options["healthy_z_range"]
        return np.asarray((low <= height) & (height <= high))

    def _contact_cost(self) -> Array:
        cost: Array = self.options["contact_cost_weight"] * (self._wrenches * self._wrenches).sum(axis=1)
        return cost
