"""Robots in motion, against mechanics and against MuJoCo."""

import re

import numpy as np
import pytest
from click.testing import CliRunner
from urdf_files import REAL, collision, inertial, joint, link, real, write

from jostle import Batch, Motor, Plane, World
from jostle.cli import commands
from jostle.cli.scenes import open_scene

pytestmark = pytest.mark.filterwarnings("ignore:.*(impossible inertia|gives no masses)")

READY = np.array([0, -0.785, 0, -2.356, 0, 1.571, 0.785, 0.02])
LEANING = [0.5, 2.2, 0.3, -0.4, 0.2, 1.6, 0.3]  # from an upright pose its fall is chaotic
REACH = np.array([1.0, 0.9, -0.5, -1.0, 0.7, 2.2, -0.4, 0.035])


def test_a_link_in_a_batch_reads_as_in_each_world(tmp_path):
    parts = link("base"), link("arm", inertial(xyz="0.3 0 0")), link("tool")
    joints = (
        joint("j", "continuous", "base", "arm"),
        joint("w", "fixed", "arm", "tool", xyz="1 0 0", rpy="1 0 0"),
    )
    world = World()
    robot = world.add_urdf(write(tmp_path, *parts, *joints))
    batch, angles = Batch(world, 3), np.array([0, 0.5, 2])
    batch[robot.joint("j")].position, batch[robot.joint("j")].velocity = angles, 2
    tools = batch[robot.link("tool")]
    assert tools.position == pytest.approx(np.c_[np.cos(angles), 0 * angles, -np.sin(angles)], abs=1e-6)
    for i in range(3):
        world.restore(batch.world(i).snapshot())
        for name in "position", "rotation", "matrix", "velocity", "angular_velocity":
            assert np.array_equal(getattr(tools, name)[i], getattr(robot.link("tool"), name))


def trace(world, steps, read):
    """What `read` gives after each step."""
    return np.array([world.step() or read() for _ in range(steps)])


@pytest.mark.parametrize(
    ("name", "start"),
    [("ur5", [0.3, -0.4, 0.6, 0.5, -0.7, 0.2]), ("panda", LEANING), ("pendulum", [1.5, 0.5])],
)
def test_an_unpowered_swing_agrees_with_mujoco(data, tmp_path, name, start):
    import mujoco

    # Without what the two engines model differently: contacts, limits and mimics. The fingers are welded.
    text = re.sub(r"(?s)<(visual|collision)\b.*?</\1>|<mimic .*?>", "", real(data, name).read_text())
    text = text.replace('"revolute"', '"continuous"').replace('"prismatic"', '"fixed"')
    (path := tmp_path / "arm.urdf").write_text(text)
    model = mujoco.MjModel.from_xml_path(str(path))
    model.opt.timestep, model.opt.integrator = 1 / 2400, mujoco.mjtIntegrator.mjINT_RK4
    model.jnt_limited[:] = False
    state = mujoco.MjData(model)
    state.qpos[:] = start
    expected = np.array([mujoco.mj_step(model, state, 10) or state.qpos.copy() for _ in range(240)])
    assert np.ptp(expected, axis=0).max() > 1

    world = World(dt=1 / 240)
    joints = world.add_urdf(path, fixed_base=True).joints
    joints.position = start
    assert np.abs(trace(world, 240, lambda: joints.position) - expected).max() < 0.02


def panda(data, pose):
    world = World()
    joints = world.add_urdf(real(data, "panda"), fixed_base=True, motor=Motor(target=pose)).joints
    joints.position = pose
    return world, joints


@pytest.mark.parametrize("pose", [READY, REACH], ids=["ready", "reach"])
def test_the_panda_holds_a_pose(data, pose):
    world, joints = panda(data, pose)
    assert np.abs(trace(world, 300, lambda: joints.position) - pose).max() < 0.005


def test_the_panda_moves_to_a_target_and_settles(data):
    world, joints = panda(data, READY)
    joints.target = REACH
    world.step(180)
    assert np.abs(trace(world, 60, lambda: joints.position) - REACH).max() < 0.005
    assert np.abs(joints.velocity).max() < 0.01


def test_anymal_stands_still(data):
    front, hind = [0, 0.7, -1.0], [0, -0.7, 1.0]
    pose, world = np.array([*front, *front, *hind, *hind]), World()
    world.add_body(Plane())
    robot = world.add_urdf(real(data, "anymal"), motor=Motor(target=pose))
    robot.joints.position = pose
    robot.bodies.position -= (0, 0, robot.link("LF_FOOT").position[2] - 0.02)
    base = robot.bodies[0]
    world.step(120)
    start = base.position
    assert np.abs(trace(world, 300, lambda: base.position) - start).max() < 0.001
    assert start[2] > 0.45
    assert np.abs(robot.joints.position - pose).max() < 0.005
    assert np.abs(robot.bodies.velocity).max() < 0.005


def test_the_robotiqs_mimics_follow(data):
    world = World()
    robot = world.add_urdf(real(data, "robotiq"), fixed_base=True, motor=Motor(velocity=0.6))
    assert list(world.joints.name)[:3] == [
        "finger_joint",
        "left_inner_knuckle_joint",
        "left_inner_finger_joint",
    ]
    angles = trace(world, 60, lambda: world.joints.position)
    assert robot.joints.position == pytest.approx([0.6], abs=0.005)
    assert np.abs(angles - angles[:, :1] * [1, 1, -1, -1, 1, -1]).max() < 0.005


@pytest.mark.parametrize("root", ["world", "palm"])
def test_mimics_on_other_branches_carry_a_load(tmp_path, root):
    def finger(name, *inside):
        return link(name, inertial(0.01)), joint(name, "prismatic", root, name, *inside, axis="0 0 1")

    mimics = (tag for name in "bc" for tag in finger(name, '<mimic joint="a" multiplier="-2"/>'))
    path = write(tmp_path, link(root, inertial(5)), *finger("a"), *mimics)
    world = World(gravity=(0, 0, 0))
    robots = [world.add_urdf(path, (x, 0, 0), motor=Motor(target=0)) for x in range(3)]
    for robot in robots:
        robot.joint("c").apply_effort(50, steps=30)
    world.step(30)
    for robot in robots:
        assert robot.joint("c").position == pytest.approx(-2 * robot.joint("a").position, abs=1e-6)
        assert robot.joint("c").position == pytest.approx(0, abs=1e-3)


def test_a_universal_joint_with_a_massless_cross_swings_as_a_pendulum(tmp_path):
    links = link("roof"), link("cross"), link("bob", inertial(2, (0.01, 0.01, 0.01), xyz="0 0 -1"))
    hinges = joint("x", "continuous", "roof", "cross", axis="1 0 0"), joint("y", "continuous", "cross", "bob")
    world = World()
    joints = world.add_urdf(write(tmp_path, *links, *hinges)).joints
    joints.position = 0.05
    times = np.arange(1, 241)[:, None] / 60
    expected = 0.05 * np.cos(np.sqrt(2 * 9.81 / 2.01) * times)
    assert np.abs(trace(world, 240, lambda: joints.position) - expected).max() < 0.002


def test_damping_and_friction_resist_as_stated(tmp_path):
    resistance = '<dynamics damping="20" friction="4"/>'
    slider = joint("j", "prismatic", "wall", "load", resistance, axis="0 0 1")
    world = World()
    joints = world.add_urdf(write(tmp_path, link("wall"), link("load", inertial(2)), slider)).joints
    world.step(120)
    assert joints.velocity == pytest.approx([-(2 * 9.81 - 4) / 20], rel=0.01)


@pytest.mark.parametrize(
    ("kind", "motor", "fall"),
    [
        ("floating", None, (0, 0, -1)),
        ("planar", None, (0, 0.5, -0.5)),
        ("planar", Motor(target=0), (0, 0, 0)),
        ("spherical", None, (0, 0, 0)),
    ],
)
def test_joints_with_several_axes(tmp_path, kind, motor, fall):
    elements = (
        link("world"),
        link("puck", inertial(), collision()),
        joint("j", kind, "world", "puck", axis="0 1 1"),
    )
    world = World()
    puck = world.add_urdf(write(tmp_path, *elements), motor=motor).link("puck")
    world.step(60)
    # Each of the 240 substeps, or more, moves it with the speed that it ends with.
    assert puck.position == pytest.approx(np.array(fall) * 9.81 / 2 * (1 + 1 / 480), abs=0.011)


@pytest.mark.parametrize("self_collide", [False, True])
def test_self_collision(tmp_path, self_collide):
    links = link("world"), link("low", inertial(), collision()), link("high", inertial(), collision())
    stop = '<limit lower="-0.5" upper="0"/>'
    joints = (
        joint("1", "continuous", "world", "low"),
        joint("2", "prismatic", "world", "high", stop, axis="0 0 1", xyz="0 0 0.2"),
    )
    world = World()
    robot = world.add_urdf(write(tmp_path, *links, *joints), self_collide=self_collide)
    world.step(60)
    assert robot.link("high").position[2] == pytest.approx(0.1 if self_collide else -0.3, abs=0.002)


@pytest.mark.parametrize("name", REAL)
def test_the_command_line_stands_a_robot_on_a_floor(data, name):
    path = str(real(data, name))
    assert CliRunner().invoke(commands, ["run", path, "--seconds", "0.05"]).exit_code == 0
    world = open_scene(path)
    joints = world.joints[world.joints.kind != "generic"]
    pose = joints.position
    world.step(240)
    assert np.abs(joints.position - pose).max() < 0.01
    assert world.bodies.position[:, 2].min() > -0.01
    if name != "humanoid":  # which has Y up, and so starts on its side
        assert world.bodies[0].matrix[2, 2] > 0.999
