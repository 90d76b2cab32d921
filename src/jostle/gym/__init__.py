"""Gymnasium environments on a `Batch`. Importing this registers them."""

import sys

from jostle.errors import missing_extra

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise missing_extra("jostle.gym", "gym", "gymnasium") from error

from jostle.gym.ant import Ant
from jostle.gym.base import BatchEnv, SingleEnv
from jostle.gym.cartpole import CartPole
from jostle.gym.humanoid import Humanoid
from jostle.gym.walker import Walker

__all__ = ["Ant", "BatchEnv", "CartPole", "Humanoid", "SingleEnv", "Walker", "register"]


def register(name: str, kind: type[BatchEnv], max_episode_steps: int | None = None) -> None:
    """Offer a subclass of `BatchEnv` to both `gymnasium.make_vec` and `gymnasium.make`."""
    # A spec can be written as JSON only if it has the class's name, which a class inside a function lacks.
    has_name = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
    gymnasium.register(
        name,
        entry_point="jostle.gym.base:SingleEnv",
        vector_entry_point="jostle.gym.base:vector_env",
        max_episode_steps=max_episode_steps,
        kwargs={"kind": f"{kind.__module__}:{kind.__qualname__}" if has_name else kind},
    )


register("jostle/CartPole-v0", CartPole, max_episode_steps=500)
register("jostle/Walker-v0", Walker, max_episode_steps=1000)
register("jostle/Ant-v0", Ant, max_episode_steps=1000)
register("jostle/Humanoid-v0", Humanoid, max_episode_steps=1000)
