"""What Ant and Humanoid share: a model file of Gymnasium's, and MuJoCo's quantities that they observe."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from jostle import checks
from jostle.formats.mjcf import read_mjcf
from jostle.formats.robot import IDENTITY_FRAME
from jostle.gym.base import Array, BatchEnv, Info, Mask
from jostle.math import Quat, Vec3, cross
from jostle.math.noise import uniform
from jostle.state.schema.component import suggestion
from jostle.world import Batch, World
from jostle.world.robot_assembly import Assembly

_GYMNASIUM_MODELS = Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets"


def as_vectors(array: Array) -> Vec3:
    """View the last axis of an array as a `Vec3`, for the formulas of `jostle.math`."""
    return Vec3(*np.moveaxis(np.asarray(array, np.float64), -1, 0))


def as_rotations(array: Array) -> Quat:
    """View the last axis of an array as a `Quat`."""
    return Quat(*np.moveaxis(np.asarray(array, np.float64), -1, 0))


def as_array(*parts: Vec3 | Quat) -> Array:
    """Put the numbers of some vectors or quaternions side by side, along a new last axis."""
    return np.stack([number for part in parts for number in part], axis=-1)


class Locomotion(BatchEnv):
    """A model with a free torso, which is paid for staying upright and for its speed along X.

    Each of `defaults` is a keyword, with the name and the meaning that it has in Gymnasium.
    """

    model_file: ClassVar[str]
    defaults: ClassVar[Mapping[str, Any]]
    clips_actions = False  # The actuators do that, and the cost is that of the action as it was given.

    def __init__(self, num_envs: int = 1, **keywords: Any) -> None:
        self.options = {
            name: _like(name, keywords.pop(name, usual), usual) for name, usual in self.defaults.items()
        }
        keywords.setdefault("steps_per_action", keywords.pop("frame_skip", 5))
        for name in keywords.keys() - {
            "steps_per_action",
            "max_episode_steps",
            "render_mode",
            "autoreset_mode",
        }:
            raise TypeError(f"{type(self).__name__} has no keyword {name!r}{suggestion(name, self.defaults)}")
        model = read_mjcf(path := _GYMNASIUM_MODELS / self.model_file)
        world = World(gravity=model.gravity, dt=model.timestep)
        robot = Assembly(path, model.robot, IDENTITY_FRAME).add_to(world)
        self.batch, self.num_envs = Batch(world, num_envs), int(num_envs)
        self.robot = self.batch[robot]
        self._moving = self.robot.bodies[:, robot.bodies.motion == "dynamic"]  # the torso first
        self._masses, self._centers = (
            np.array(self._moving[0].mass),
            np.array(self._moving[0].center_of_mass),
        )

        # MuJoCo's bodies, some of which share one of ours. Here they are all the links but the sites.
        self._links = [link for link in model.robot.links.values() if link.moments.mass]
        most_parts = max(link.parts.stop for link in self._links)
        self._link_of_part = np.full((len(robot.bodies), most_parts), len(self._links))
        for number, link in enumerate(self._links):
            self._link_of_part[link.body, link.parts] = number

        self._fresh, self._terms = np.ones(self.num_envs, bool), dict[str, Array]()
        ranges = np.array([tendon.control_range for tendon in model.robot.tendons if tendon.actuator >= 0])
        actions = spaces.Box(*ranges.T.astype(np.float32))
        observations = spaces.Box(-np.inf, np.inf, self.observe().shape[1:], np.float64)
        super().__init__(self.batch, observations, actions, **keywords)

    @abstractmethod
    def _velocity_noise(self, shape: tuple[int, int]) -> Array:
        """Draw the velocities with which episodes start, before they are scaled."""

    @abstractmethod
    def _tracked_point(self) -> Array:
        """Return the point whose speed is rewarded."""

    @abstractmethod
    def _is_healthy(self, height: Array) -> Mask:
        """Whether the torso is high enough, and not too high."""

    @abstractmethod
    def _contact_cost(self) -> Array:
        """Return what the contacts of the last observation cost."""

    def begin(self, where: Mask) -> None:
        """Add noise to each of MuJoCo's coordinates and velocities."""
        bodies, joints, scale = (
            self._moving[where],
            self.robot.joints[where],
            self.options["reset_noise_scale"],
        )
        count, axes = joints.ids.shape
        offsets = uniform(self.np_random, -scale, scale, (count, 7 + axes))
        rates = scale * self._velocity_noise((count, 6 + axes))
        joints.position += offsets[:, 7:]

        # Move the whole robot with its torso. MuJoCo writes a rotation as wxyz, and a spin in body axes.
        origin, old = as_vectors(bodies.position[:, :1]), as_rotations(bodies.rotation[:, :1])
        new = as_rotations(bodies.rotation[:, :1] + np.roll(offsets[:, None, 3:7], -1, axis=-1)).unit()
        turn, spin = new * old.inverse(), new.rotate(as_vectors(rates[:, None, 3:6]))
        arms, rotations = (
            turn.rotate(as_vectors(bodies.position) - origin),
            turn * as_rotations(bodies.rotation),
        )
        swirl = cross(spin, arms + rotations.rotate(as_vectors(self._centers)))
        bodies.set(
            position=as_array(origin + arms) + offsets[:, None, :3],
            rotation=as_array(rotations),
            velocity=as_array(swirl) + rates[:, None, :3],
            angular_velocity=as_array(spin),
        )
        joints.velocity = rates[:, 6:]
        self._fresh |= where
        self._terms = {name: np.where(where, 0.0, values) for name, values in self._terms.items()}

    def act(self, actions: Array) -> None:
        self.robot.control = actions
        self._fresh[:], self._before = False, self._tracked_point()

    def judge(self, observations: Array, actions: Array) -> tuple[Array, Mask]:
        options, is_healthy = self.options, self._is_healthy(self._moving[:, 0].position[:, 2])
        velocity = (self._tracked_point() - self._before) / (self.steps_per_action * self.batch.dt)
        rewards = {
            "reward_forward": options["forward_reward_weight"] * velocity[:, 0],
            "reward_survive": options["healthy_reward"] * is_healthy,
            "reward_ctrl": -options["ctrl_cost_weight"] * (actions * actions).sum(axis=1),
            "reward_contact": -self._contact_cost(),
        }
        terms = {"x_velocity": velocity[:, 0], "y_velocity": velocity[:, 1]} | rewards
        self._terms = {name: np.where(self._fresh, 0.0, values) for name, values in terms.items()}
        return np.sum(list(rewards.values()), axis=0), ~is_healthy & options["terminate_when_unhealthy"]

    def describe(self) -> Info:
        x, y, _ = np.array(self._moving[:, 0].position).T
        return {
            "x_position": x,
            "y_position": y,
            "distance_from_origin": np.sqrt(x * x + y * y),
        } | self._terms

    def camera(self) -> tuple[ArrayLike, ArrayLike]:
        place = self._moving[:, 0].position
        return place + np.array([0.5, -3, 1]), place - np.array([0, 0, 0.2])

    def _coordinates(self) -> list[Array]:
        """Return MuJoCo's `qpos` and `qvel`, in pieces."""
        torso, joints = self._moving[:, 0], self.robot.joints
        rotation, spin = as_rotations(torso.rotation), as_vectors(torso.angular_velocity)
        velocity = as_vectors(torso.velocity) - cross(spin, rotation.rotate(as_vectors(self._centers[0])))
        first = 2 * self.options["exclude_current_positions_from_observation"]
        pose = torso.position[:, first:], np.roll(torso.rotation, 1, axis=1), joints.position
        return [*pose, as_array(velocity, rotation.inverse().rotate(spin)), joints.velocity]

    def _center_of_mass(self) -> Array:
        bodies = self._moving
        centers = bodies.position + as_array(as_rotations(bodies.rotation).rotate(as_vectors(self._centers)))
        return np.asarray((centers * self._masses[:, None]).sum(axis=1) / self._masses.sum())

    def _contact_wrenches(self, center: Array) -> Array:
        """Return `cfrc_ext`: for each link, the torque of its contacts about `center`, and then their force.

        A manifold's force counts as acting at the mean of its points.
        """
        contacts, slots = self.batch.contacts, len(self._link_of_part[0])
        force, worlds = as_vectors(contacts.force), contacts.world
        wrenches = as_array(cross(as_vectors(contacts.point - center[worlds]), force), force)
        totals = np.zeros((self.num_envs, len(self._links) + 1, 6))  # The last link stands for the floor.
        for sign, bodies, parts in (-1, contacts.a, contacts.part_a), (1, contacts.b, contacts.part_b):
            np.add.at(
                totals, (worlds, self._link_of_part[bodies, np.minimum(parts, slots - 1)]), sign * wrenches
            )
        totals[self._fresh] = 0
        return totals[:, :-1]


def _like(name: str, value: object, default: Any) -> Any:
    """Check a keyword, which must be a flag or as many numbers as its default."""
    if isinstance(default, bool):
        return bool(checks.flags(name, value))
    return checks.within(name, value, np.shape(default), low=-np.inf, high=np.inf).tolist()
