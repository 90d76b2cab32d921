"""Gymnasium environments on a `Batch`. Importing this registers the cart-pole and the walker."""

from functools import partial

from jostle.errors import missing_extra

try:
    import gymnasium
except ModuleNotFoundError as error:
    raise missing_extra("jostle.gym", "gym", "gymnasium") from error

from jostle.gym.base import BatchEnv, SingleEnv
from jostle.gym.cartpole import CartPole
from jostle.gym.walker import Walker

__all__ = ["BatchEnv", "CartPole", "SingleEnv", "Walker", "register"]


def register(name: str, kind: type[BatchEnv], max_episode_steps: int | None = None) -> None:
    """Offer a subclass of `BatchEnv` to both `gymnasium.make_vec` and `gymnasium.make`."""
    single = partial(SingleEnv, kind)
    single.metadata = {"render_modes": kind.metadata["render_modes"]}  # type: ignore[attr-defined]
    gymnasium.register(name, single, vector_entry_point=kind, max_episode_steps=max_episode_steps)  # type: ignore[arg-type]


register("jostle/CartPole-v0", CartPole, max_episode_steps=500)
register("jostle/Walker-v0", Walker, max_episode_steps=1000)
