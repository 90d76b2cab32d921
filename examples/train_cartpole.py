"""Learn to balance a pole by the cross-entropy method: each of 256 worlds tries its own linear policy."""

import gymnasium
import numpy as np

POLICIES, ELITE, GOAL = 256, 20, 495  # an episode has at most 500 steps


def returns(envs, weights):
    """What each world earns in one episode. `weights` is one policy, or a row a world."""
    observations, _ = envs.reset()
    totals, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        actions = (observations * weights).sum(axis=1, keepdims=True)
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        totals += rewards * playing
        playing &= ~(terminated | truncated)
    return totals


envs = gymnasium.make_vec("jostle/CartPole-v0", POLICIES)
envs.reset(seed=0)
random = np.random.default_rng(0)
mean, spread = np.zeros(4), np.ones(4)
for generation in range(1, 21):
    weights = random.normal(mean, spread, (POLICIES, 4))
    elite = weights[returns(envs, weights).argsort()[-ELITE:]]
    mean, spread = elite.mean(axis=0), elite.std(axis=0) + 0.05
    score = returns(envs, mean).mean()
    print(f"generation {generation}: the mean policy lasts {score:.0f} steps in {POLICIES} new episodes")
    if score >= GOAL:
        print("Balanced, with weights", mean.round(2))
        break
else:
    raise SystemExit("The pole still falls.")
