"""Gymnasium's Humanoid, on jostle."""

from functools import cached_property
from types import MappingProxyType

import numpy as np

from jostle.gym.base import Array, Mask
from jostle.gym.locomotion import Locomotion, as_array, as_rotations, as_vectors
from jostle.math import Mat3, cross, dot
from jostle.math.noise import uniform
from jostle.shapes.moments import Moments


class Humanoid(Locomotion):
    """A figure of 42 kg with 17 hinges, with the observations and the rewards of `Humanoid-v5`.

    The 348 observations are MuJoCo's `qpos` without x and y, `qvel`, `cinert`, `cvel`, `qfrc_actuator` and
    `cfrc_ext`.
    """

    model_file = "humanoid.xml"
    defaults = MappingProxyType(
        {
            "forward_reward_weight": 1.25,
            "ctrl_cost_weight": 0.1,
            "contact_cost_weight": 5e-7,
            "contact_cost_range": (-np.inf, 10.0),
            "healthy_reward": 5.0,
            "terminate_when_unhealthy": True,
            "healthy_z_range": (1.0, 2.0),
            "reset_noise_scale": 1e-2,
            "exclude_current_positions_from_observation": True,
            "include_cinert_in_observation": True,
            "include_cvel_in_observation": True,
            "include_qfrc_actuator_in_observation": True,
            "include_cfrc_ext_in_observation": True,
        }
    )

    def observe(self) -> Array:
        center = self._center_of_mass()
        self._wrenches = self._contact_wrenches(center)
        inertias, twists = self._inertias_and_twists(center)
        extras = {"cinert": inertias, "cvel": twists, "qfrc_actuator": self.robot.joints.effort}
        included = [
            values.reshape(self.num_envs, -1)
            for name, values in (extras | {"cfrc_ext": self._wrenches}).items()
            if self.options[f"include_{name}_in_observation"]
        ]
        return np.hstack(self._coordinates() + included)

    @cached_property
    def _link_moments(self) -> Moments:
        """The moments of the links in the frames of their bodies, with a row a link."""
        placed = (link.moments.placed(*link.frame) for link in self._links)
        return Moments(*map(np.array, zip(*placed, strict=True)))  # type: ignore[arg-type]

    def _inertias_and_twists(self, center: Array) -> tuple[Array, Array]:
        """Return `cinert` and `cvel`, which are in world axes and about the robot's center of mass.

        For each link, the first is its inertia (xx, yy, zz, xy, xz, yz), its first moment and its mass. The
        second is its angular velocity, and the velocity that it would have at that center.
        """
        places = [link.body for link in self._links]
        bodies, (mass, first, second) = self.robot.bodies[:, places], self._link_moments
        rotation, offset = as_rotations(bodies.rotation), as_vectors(bodies.position - center[:, None])
        turned, axes = rotation.rotate(as_vectors(first)), list(rotation.axes().transposed())
        spread = Mat3(*(as_vectors(second[:, column]) for column in range(3)))
        p, h = list(offset), list(turned)

        def moment(i: int, j: int) -> Array:
            """Return ∫ rᵢ rⱼ dm about the center, by the parallel axis theorem."""
            return np.asarray(dot(axes[i], spread.apply(axes[j])) + h[i] * p[j] + (h[j] + mass * p[j]) * p[i])

        xx, yy, zz = (moment(i, i) for i in range(3))
        inertia = yy + zz, xx + zz, xx + yy, -moment(0, 1), -moment(0, 2), -moment(1, 2)
        inertias = np.stack([*inertia, *(turned + offset * mass), np.broadcast_to(mass, xx.shape)], axis=-1)
        spin = as_vectors(bodies.angular_velocity)
        arm = offset + rotation.rotate(as_vectors(self._centers[places]))
        return inertias, as_array(spin, as_vectors(bodies.velocity) - cross(spin, arm))

    def _velocity_noise(self, shape: tuple[int, int]) -> Array:
        return uniform(self.np_random, -1, 1, shape)

    def _tracked_point(self) -> Array:
        return self._center_of_mass()

    def _is_healthy(self, height: Array) -> Mask:
        low, high = self.options["healthy_z_range"]
        return np.asarray((low < height) & (height < high))

    def _contact_cost(self) -> Array:
        squares = (self._wrenches * self._wrenches).sum(axis=(1, 2))
        cost: Array = (self.options["contact_cost_weight"] * squares).clip(
            *self.options["contact_cost_range"]
        )
        return cost
