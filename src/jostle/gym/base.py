"""`BatchEnv`, which runs the episodes of Gymnasium's vector interface on the worlds of a `Batch`."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.spaces import Box, Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.constants import MAX_STEPS
from jostle.world import Batch

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Info = dict[str, Any]


def unbounded(size: int) -> Box:
    """Return the space of `size` finite float32 numbers."""
    largest = float(np.finfo(np.float32).max)
    return Box(-largest, largest, (size,), np.float32)


class BatchEnv(VectorEnv[Array, Array, Array], ABC):
    """One environment for each world of a batch. A subclass writes `act`, `observe` and `judge`.

    The spaces are those of one environment, and an action lasts for `steps_per_action` steps of the batch.
    `autoreset_mode` says when an episode that has ended starts again. By default that is in the next call of
    `step`, which ignores that environment's action.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": ["rgb_array"]}  # noqa: RUF012
    clips_actions = True
    _spec: EnvSpec | None = None

    def __init__(
        self,
        batch: Batch,
        observation_space: Space[Any],
        action_space: Space[Any],
        *,
        steps_per_action: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        mode = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        checks.choice("autoreset_mode", mode, [each.value for each in AutoresetMode])
        self.autoreset_mode = AutoresetMode(mode)
        if render_mode is not None:
            checks.choice("render_mode", render_mode, self.metadata["render_modes"])
        if max_episode_steps is not None:
            max_episode_steps = int(checks.integers("max_episode_steps", max_episode_steps, low=1))
        self.batch, self.num_envs = batch, len(batch)
        self.steps_per_action = int(
            checks.integers("steps_per_action", steps_per_action, low=1, high=MAX_STEPS)
        )
        self.max_episode_steps, self.render_mode = max_episode_steps, render_mode
        self.metadata = self.metadata | {"render_fps": round(1 / (batch.dt * self.steps_per_action)) or 1}
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.single_observation_space, self.single_action_space = observation_space, action_space
        self.observation_space = batch_space(observation_space, self.num_envs)
        self.action_space = batch_space(action_space, self.num_envs)
        self._ages, self._ended = np.zeros(self.num_envs, np.int64), np.zeros(self.num_envs, bool)

    @property
    def spec(self) -> EnvSpec | None:
        """How `gymnasium.make_vec` made it."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None and "autoreset_mode" in spec.kwargs:
            spec.kwargs["autoreset_mode"] = self.autoreset_mode.value  # JSON cannot hold the enum itself.
        self._spec = spec

    def begin(self, where: Mask) -> None:
        """Vary the worlds under a mask, which have just been reset. Draw from `self.np_random`."""

    @abstractmethod
    def act(self, actions: Array) -> None:
        """Set efforts, targets or forces. Actions from a `Box` have been clipped to it."""

    @abstractmethod
    def observe(self) -> Array:
        """Return the observations, with a row a world."""

    @abstractmethod
    def judge(self, observations: Array, actions: Array) -> tuple[Array, Mask]:
        """Return each world's reward for the action just taken, and whether its episode has ended."""

    def describe(self) -> Info:
        """Return what goes into `info`: arrays with a row a world."""
        return {}

    def camera(self) -> tuple[ArrayLike, ArrayLike]:
        """Return the eye and the target for `render`, in m: one of each, or a row a world."""
        return (3, -4, 2), (0, 0, 0.5)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start every episode anew, or with `options={"reset_mask": mask}` only some."""
        super().reset(seed=seed)
        where = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        self._restart(checks.flags("reset_mask", where, (self.num_envs,)))
        return self._observations(), self._info(np.ones(self.num_envs, bool))

    def step(self, actions: Array) -> tuple[Array, Array, Mask, Mask, Info]:
        """Observations, rewards, terminations, truncations and info. A world that fails is truncated."""
        if isinstance(space := self.action_space, Box):
            actions = checks.finite("actions", actions, space.shape)
            actions = actions.clip(space.low, space.high) if self.clips_actions else actions
        self.act(actions)
        self.batch.step(self.steps_per_action)
        self._ages += 1
        restarting = self._ended & (self.autoreset_mode == AutoresetMode.NEXT_STEP)
        if restarting.any():
            self._restart(restarting)
        observations = self._observations()
        rewards, terminated = self.judge(observations, actions)
        terminated = terminated & ~restarting
        truncated = self.batch.failed | (self._ages >= (self.max_episode_steps or np.inf))
        self._ended = terminated | truncated
        rewards, final = np.where(restarting, 0.0, rewards), {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and self._ended.any():
            final = self._final_info(observations, ended := self._ended.copy())
            self._restart(ended)
            observations = self._observations()
        return observations, rewards, terminated, truncated, self._info(np.ones(self.num_envs, bool)) | final

    def render(self) -> tuple[Any, ...] | None:
        """With `render_mode="rgb_array"`, a picture of each world."""
        if self.render_mode is None:
            return None
        return tuple(self.batch.render(*self.camera(), width=320, height=240, samples=2).color)

    def _restart(self, where: Mask) -> None:
        """Reset the worlds under a mask, and begin their next episodes."""
        self.batch.reset(where)
        self._ages[where], self._ended[where] = 0, False
        self.begin(where)

    def _info(self, where: Mask) -> Info:
        """Give each entry of `describe` the mask that tells Gymnasium which environments have it."""
        entries = self.describe()
        return entries | {f"_{name}": where.copy() for name in entries}

    def _final_info(self, observations: Array, ended: Mask) -> Info:
        """Keep the last observations and the last info of the episodes that are about to restart."""
        last = np.full(self.num_envs, None, object)
        for world in np.flatnonzero(ended):
            last[world] = observations[world]
        return {"final_obs": last, "_final_obs": ended, "final_info": self._info(ended), "_final_info": ended}

    def _observations(self) -> Array:
        return np.array(self.observe(), self.single_observation_space.dtype)


def vector_env(kind: type[BatchEnv] | str, **keywords: Any) -> BatchEnv:
    """Make an environment of a class, which may be given by its name, as "module:Class"."""
    make: Any = load_env_creator(kind) if isinstance(kind, str) else kind
    return make(**keywords)  # type: ignore[no-any-return]


class SingleEnv(gymnasium.Env[Array, Array]):
    """A `BatchEnv` of one world, behind Gymnasium's plain interface. It never resets by itself."""

    metadata = {"render_modes": BatchEnv.metadata["render_modes"]}  # noqa: RUF012

    def __init__(self, kind: type[BatchEnv] | str, **keywords: Any) -> None:
        self.vector = vector_env(kind, num_envs=1, **keywords)
        self.vector.autoreset_mode = AutoresetMode.DISABLED
        self.observation_space = self.vector.single_observation_space
        self.action_space = self.vector.single_action_space
        self.metadata = {name: self.vector.metadata[name] for name in ("render_modes", "render_fps")}
        self.render_mode = self.vector.render_mode

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Start an episode."""
        super().reset(seed=seed)
        self.vector.np_random = self.np_random
        observations, info = self.vector.reset()
        return observations[0], _of_first(info)

    def step(self, action: Array) -> tuple[Array, float, bool, bool, Info]:
        """Take one action."""
        observations, rewards, terminated, truncated, info = self.vector.step(np.asarray(action)[None])
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), _of_first(info)

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, a picture."""
        pictures = self.vector.render()
        return pictures and pictures[0]


def _of_first(info: Info) -> Info:
    return {name: values[0] for name, values in info.items() if not name.startswith("_")}
