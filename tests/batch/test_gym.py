"""The Gymnasium environments."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.integrate import solve_ivp

from jostle.gym import BatchEnv, CartPole, walker

NAMES = ["jostle/CartPole-v0", "jostle/Walker-v0"]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("name", NAMES)
def test_gymnasiums_own_checks_pass(name):
    check_env(gymnasium.make(name, render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_repeats_and_episodes_restart_on_the_next_step(name):
    def play():
        envs = gymnasium.make_vec(name, 5, max_episode_steps=6)
        assert isinstance(envs, BatchEnv)
        envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
        envs.action_space.seed(0)
        first, _ = envs.reset(seed=3)
        steps = [envs.step(envs.action_space.sample()) for _ in range(14)]
        assert all(step[0] in envs.observation_space for step in steps)
        assert list(envs.length_queue) == [6] * 10
        return first, *(np.array([step[i] for step in steps]) for i in range(4))

    first, observations, rewards, terminated, truncated = played = play()
    np.testing.assert_equal(played, play())
    assert np.flatnonzero(truncated.all(axis=1)).tolist() == [5, 12] and not terminated.any()
    assert (rewards[6] == 0).all() and abs(observations[6] - first).max() < 0.2
    assert len(np.unique(np.vstack([first, observations[6]]), axis=0)) == 10


def test_a_mask_resets_only_some_and_a_failed_world_is_truncated():
    envs = CartPole(3)
    envs.reset(seed=0)
    before = envs.step(np.ones((3, 1)))[0]
    after, _ = envs.reset(options={"reset_mask": np.array([False, True, False])})
    assert (after == before).all(axis=1).tolist() == [True, False, True]
    pole = envs.batch.bodies[2, 2]
    pole.mass = 1e-15
    pole.apply_force((1e30, 0, 0))
    observations, _, _, truncated, _ = envs.step(np.zeros((3, 1)))
    assert truncated.tolist() == [False, False, True] and np.isfinite(observations).all()
    assert not envs.step(np.zeros((3, 1)))[3].any()
    with pytest.raises(ValueError, match="actions"):
        envs.step(np.full((3, 1), np.nan))


def test_the_cart_pole_follows_lagranges_equations():
    env = gymnasium.make("jostle/CartPole-v0").unwrapped
    start, _ = env.reset(seed=1)
    inertia = env.vector.batch.bodies[0, 2].inertia[1, 1] + 0.1 * 0.5**2

    def rates(_, state):
        _, angle, speed, spin = state
        masses = [[1.1, 0.05 * np.cos(angle)], [0.05 * np.cos(angle), inertia]]
        forces = [2 + 0.05 * spin**2 * np.sin(angle), 0.05 * 9.81 * np.sin(angle)]
        return [speed, spin, *np.linalg.solve(masses, forces)]

    steps = [env.step(np.array([0.2])) for _ in range(25)]
    expected = solve_ivp(rates, (0, 0.5), start, rtol=1e-9, atol=1e-9).y[:, -1]
    assert steps[-1][0] == pytest.approx(expected, rel=0.02)
    assert [step[2] for step in steps] == [abs(step[0][1]) > 0.21 for step in steps] and steps[-1][2]


def test_the_walker_stands_still_and_a_trot_earns_more():
    envs = gymnasium.make_vec("jostle/Walker-v0", 2)
    envs.reset(seed=0)
    totals = np.zeros(2)
    for step in range(150):
        phases = 0.9 * step + np.array([0, np.pi, np.pi, 0])
        trot = np.column_stack([0.2 * np.cos(phases), -0.2 * np.sin(phases)]).ravel()
        observations, rewards, terminated, _, _ = envs.step(np.array([0 * trot, trot]))
        totals += rewards
        assert not terminated.any()
    assert (
        observations[0, 0] == pytest.approx(walker.HEIGHT, abs=0.02)
        and abs(observations[0, 7:13]).max() < 0.01
    )
    assert envs.torso.position[1, 0] > 1 and totals[1] > totals[0] + 10


def test_a_missing_extra_names_its_command():
    script = "import sys; sys.modules['gymnasium'] = None; import jostle.gym"
    assert (
        "pip install '.[gym]'"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
