"""The Gymnasium environments."""

import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy.integrate import solve_ivp

from jostle.gym import BatchEnv, CartPole, register, walker

NAMES = ["jostle/CartPole-v0", "jostle/Walker-v0"]
TWINS = {"jostle/Ant-v0": "Ant-v5", "jostle/Humanoid-v0": "Humanoid-v5"}  # and Gymnasium's own

# The twins have Gymnasium's own observation spaces, of whose endless bounds its checker warns.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*Box observation space m.*infinity")


@pytest.mark.parametrize("name", [*NAMES, *TWINS])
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


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", [*NAMES, *TWINS])
def test_each_autoreset_mode_acts_as_in_gymnasiums_own_vector_env(name, mode):
    ours = gymnasium.make_vec(name, 1, max_episode_steps=3, autoreset_mode=mode)
    theirs = gymnasium.make_vec(name, 1, "sync", {"autoreset_mode": mode}, max_episode_steps=3)
    assert ours.metadata["autoreset_mode"] is mode
    np.testing.assert_equal(ours.reset(seed=5), theirs.reset(seed=5))
    ours.action_space.seed(0)
    for _ in range(8):
        actions = ours.action_space.sample()
        *step, info = ours.step(actions)
        *expected, expected_info = theirs.step(actions)
        for each in info, expected_info:
            each["final_obs"] = list(each.get("final_obs", ()))
        np.testing.assert_equal((step, info), (expected, expected_info))
        if mode is AutoresetMode.DISABLED and step[3].any():
            np.testing.assert_equal(*(envs.reset(options={"reset_mask": step[3]}) for envs in (ours, theirs)))


def test_only_the_episodes_that_end_restart_in_the_same_step():
    envs = gymnasium.make_vec("jostle/Ant-v0", 3, autoreset_mode="SameStep")
    envs.reset(seed=0)
    envs.robot.bodies[1, :9].position += (0, 0, 5)
    observations, _, terminated, _, info = envs.step(np.zeros((3, 8)))
    assert terminated.tolist() == info["_final_obs"].tolist() == [False, True, False]
    assert info["final_obs"][1][0] > 5 and observations[1, 0] < 1 and info["final_obs"][0] is None
    with pytest.raises(ValueError, match="autoreset_mode"):
        gymnasium.make_vec("jostle/Ant-v0", autoreset_mode="never")


@pytest.mark.parametrize("name", [*NAMES, *TWINS])
def test_a_spec_goes_through_json(name):
    text = gymnasium.make(name, steps_per_action=2).spec.to_json()
    assert gymnasium.make(EnvSpec.from_json(text)).unwrapped.vector.steps_per_action == 2
    text = gymnasium.make_vec(name, 3, autoreset_mode=AutoresetMode.DISABLED).spec.to_json()
    envs = gymnasium.make_vec(EnvSpec.from_json(text))
    assert (json.loads(text)["id"], envs.num_envs, envs.autoreset_mode) == (name, 3, AutoresetMode.DISABLED)


def test_a_class_without_a_name_can_be_registered():
    class Local(CartPole):
        pass

    register("Local-v0", Local)
    assert (
        type(gymnasium.make_vec("Local-v0", 2)) is type(gymnasium.make("Local-v0").unwrapped.vector) is Local
    )
    del gymnasium.registry["Local-v0"]


@pytest.mark.parametrize(
    "keywords",
    [{}, {"include_cfrc_ext_in_observation": False, "exclude_current_positions_from_observation": False}],
)
@pytest.mark.parametrize("name", TWINS)
def test_a_twin_starts_falls_and_is_paid_as_gymnasiums_own(name, keywords):
    ours, theirs = (gymnasium.make(each, ctrl_cost_weight=0.3, **keywords) for each in (name, TWINS[name]))
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    theirs.unwrapped.model.opt.timestep /= 20  # Both take fine steps, so that their errors do not count.
    theirs.unwrapped.frame_skip *= 20
    ours.unwrapped.vector.batch.substeps = 160
    start = theirs.reset(seed=2)[0]
    quaternion = start[3:7] if keywords else start[1:5]
    quaternion /= np.linalg.norm(quaternion)  # Gymnasium observes its noise before MuJoCo has normalized it.
    assert ours.reset(seed=2)[0] == pytest.approx(start, abs=1e-4)
    action = np.linspace(-0.1, 0.1, ours.action_space.shape[0])
    action[0] = 1.5  # beyond the range, which costs but does not push
    for _ in range(2):
        (observation, reward, *_, info), expected = ours.step(action), theirs.step(action)
        assert observation == pytest.approx(expected[0], rel=0.05, abs=0.05)
        assert reward == pytest.approx(expected[1], abs=0.01)
        assert info == pytest.approx({key: expected[4][key] for key in info}, abs=0.01)


@pytest.mark.parametrize("name", ["jostle/Ant-v0", "Ant-v5"])
def test_a_standing_ant_observes_its_weight_on_its_feet(name):
    env = gymnasium.make(name, contact_force_range=(-99, 99), reset_noise_scale=0)
    env.reset(seed=0)
    wrenches = [env.step(np.zeros(8))[0][27:] for _ in range(40)][-1].reshape(13, 6)
    assert not np.delete(wrenches, [3, 6, 9, 12], axis=0).any()
    assert wrenches[:, 5].sum() == pytest.approx(0.911 * 9.81, abs=0.1)


def test_the_observed_torques_change_the_angular_momentum_about_the_center_of_mass():
    envs = gymnasium.make_vec("jostle/Ant-v0", 1, contact_force_range=(-1e9, 1e9), frame_skip=1)
    envs.reset(seed=0)
    bodies = envs.robot.bodies[0, :9]

    def angular_momentum():
        centers = np.einsum("nij,nj->ni", bodies.matrix[:, :3, :3], bodies.center_of_mass) + bodies.position
        arms = centers - np.average(centers, axis=0, weights=bodies.mass)
        return (bodies.angular_momentum + np.cross(arms, bodies.momentum)).sum(axis=0)

    before = angular_momentum()
    torques = np.array([envs.step(np.zeros((1, 8)))[0][0, 27:].reshape(13, 6)[:, :3] for _ in range(40)])
    impulses = torques.sum(axis=0) * envs.batch.dt  # on each link
    assert abs(impulses).max() > 0.3
    assert impulses.sum(axis=0) == pytest.approx(angular_momentum() - before, abs=0.03)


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
