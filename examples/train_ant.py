"""Teach Gymnasium's Ant to walk, by augmented random search (Mania, Guy and Recht, 2018) on a linear policy.

Each world of a batch tries its own variation of the policy. Usage: python train_ant.py [generations]
"""

import sys

import gymnasium
import numpy as np

import jostle.gym  # noqa: F401

GENERATIONS = int(sys.argv[1]) if len(sys.argv) > 1 else 60
DIRECTIONS, KEPT = 64, 32  # variations that are tried both ways in a generation, and those that count
NOISE, RATE, HORIZON = 0.025, 0.02, 150  # An action lasts for 0.05 s.
SEEN = 27  # The policy sees the pose and the velocities, and not the contact forces.


class Policy:
    """Actions that are linear in the observations, once those are scaled to a variance of 1."""

    def __init__(self):
        self.weights = np.zeros((8, SEEN))
        self.count, self.sum, self.squares = 1, np.zeros(SEEN), np.ones(SEEN)

    def play(self, envs, steps, variations=0):
        """Run an episode in each world. Returns its return, its length and its meters along X."""
        mean = self.sum / self.count
        weights = (self.weights + variations) / np.sqrt(self.squares / self.count - mean**2)
        observations, _ = envs.reset()
        results, playing = np.zeros((3, envs.num_envs)), np.ones(envs.num_envs, bool)
        for _ in range(steps):
            seen = observations[:, :SEEN]
            self.count += playing.sum()
            self.sum += seen[playing].sum(axis=0)
            self.squares += (seen[playing] ** 2).sum(axis=0)
            actions = (weights * (seen - mean)[:, None]).sum(axis=2).clip(-1, 1)
            observations, rewards, terminated, truncated, info = envs.step(actions)
            results += playing * np.array([rewards, playing, 0.05 * info["x_velocity"]])
            playing &= ~(terminated | truncated)
        return results


def report(title, policy):
    envs = gymnasium.make_vec("jostle/Ant-v0", 16)
    envs.reset(seed=1)
    total, length, distance = policy.play(envs, 1000).mean(axis=1)
    print(f"{title}: a return of {total:.0f} and {distance:.1f} m in {length:.0f} actions, over 16 episodes")


# Pay for staying alive would teach the ant to stand still, so the search leaves it out.
envs = gymnasium.make_vec("jostle/Ant-v0", 2 * DIRECTIONS, healthy_reward=0)
envs.reset(seed=0)
policy, random = Policy(), np.random.default_rng(0)
report("Before", policy)
for generation in range(1, GENERATIONS + 1):
    directions = random.standard_normal((DIRECTIONS, *policy.weights.shape))
    returns, _, distances = policy.play(envs, HORIZON, NOISE * np.concatenate([directions, -directions]))
    returns = returns.reshape(2, DIRECTIONS)
    best = returns.max(axis=0).argsort()[-KEPT:]
    gains = (returns[0, best] - returns[1, best]) / returns[:, best].std()
    policy.weights += RATE * np.tensordot(gains, directions[best], 1) / KEPT
    if generation % 10 == 0:
        print(f"generation {generation}: {distances.mean() / (0.05 * HORIZON):.2f} m/s", flush=True)
report("After", policy)
