"""MuJoCo models for tests, and comparisons with what MuJoCo itself makes of them."""

import re
import warnings
from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle

GYMNASIUM = sorted((Path(gymnasium.__file__).parent / "envs" / "mujoco" / "assets").glob("*.xml"))
MENAGERIE = "unitree_go1/go1.xml", "unitree_h1/h1.xml", "universal_robots_ur5e/ur5e.xml"
SCALAR_JOINTS = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


def write(folder, bodies, *sections):
    """The bodies are on line 2, and each other section has a line after that."""
    path = folder / "model.xml"
    path.write_text(
        "\n".join(['<mujoco model="test">', f"<worldbody>{bodies}</worldbody>", *sections, "</mujoco>"])
    )
    return path


def loaded(path, **settings):
    """The world and the robot, whatever the warning says."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        world = jostle.load(path, **settings)
    return world, world.robots[0]


def oracle(path, meshes=True):
    if meshes:
        return mujoco.MjModel.from_xml_path(str(path))
    return mujoco.MjModel.from_xml_string(
        re.sub(r"<mesh [^>]*>|<geom [^>]*mesh=[^>]*>", "", path.read_text())
    )


def body_links(robot, model):
    """Each body of the model but the world, with its link."""
    return [(i, robot.link(model.body(i).name or f"body{i}")) for i in range(1, model.nbody)]


def assert_same_masses(robot, model):
    """Compare each body with the sum of the MuJoCo bodies that were merged into it."""
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    groups = {}
    for i, link in body_links(robot, model):
        groups.setdefault(link.body, []).append(i)
    for body, members in groups.items():
        masses = model.body_mass[members]
        if body.motion != "dynamic":
            continue
        center = masses @ data.xipos[members] / masses.sum()
        inertia = np.zeros((3, 3))
        for i in members:
            axes, arm = data.ximat[i].reshape(3, 3), data.xipos[i] - center
            inertia += axes * model.body_inertia[i] @ axes.T
            inertia += model.body_mass[i] * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        turn = body.matrix[:3, :3]
        assert body.mass == pytest.approx(masses.sum(), rel=1e-5), body
        assert body.position + turn @ body.center_of_mass == pytest.approx(center, abs=1e-5), body
        assert turn @ body.inertia @ turn.T == pytest.approx(inertia, abs=2e-5 * inertia.max()), body


def assert_same_state(robot, model, data):
    """Compare the poses and velocities of all bodies, sites and joints."""
    mujoco.mj_forward(model, data)
    objects = [
        (mujoco.mjtObj.mjOBJ_XBODY, i, link, data.xpos, data.xmat) for i, link in body_links(robot, model)
    ]
    bodies = {model.body(i).name for i in range(model.nbody)}
    for i in range(model.nsite):
        if name := model.site(i).name:
            link = robot.link(f"site:{name}" if name in bodies else name)
            objects.append((mujoco.mjtObj.mjOBJ_SITE, i, link, data.site_xpos, data.site_xmat))
    for kind, i, link, positions, matrices in objects:
        mujoco.mj_objectVelocity(model, data, kind, i, twist := np.zeros(6), 0)
        assert link.position == pytest.approx(positions[i], abs=1e-5), link
        assert link.matrix[:3, :3].ravel() == pytest.approx(matrices[i], abs=1e-5), link
        assert np.r_[link.angular_velocity, link.velocity] == pytest.approx(twist, abs=1e-4), link
    scalar = np.isin(model.jnt_type, SCALAR_JOINTS)
    assert robot.joints.position == pytest.approx(data.qpos[model.jnt_qposadr[scalar]], abs=1e-5)
    assert robot.joints.velocity == pytest.approx(data.qvel[model.jnt_dofadr[scalar]], abs=1e-4)
    assert robot.control == pytest.approx(data.ctrl)


def assert_same_model(robot, model):
    assert_same_masses(robot, model)
    data = mujoco.MjData(model)
    for key in [*range(len(robot.keyframes)), None]:
        if key is None:
            mujoco.mj_resetData(model, data)
        else:
            mujoco.mj_resetDataKeyframe(model, data, key)
        robot.reset(None if key is None else model.key(key).name or f"key{key}")
        assert_same_state(robot, model, data)


def drift(world, robot, model, control, seconds=0.5):
    """Run both without contacts or fluids, and return the most by which a joint or a pose differed.

    MuJoCo takes a twentieth of the file's step, since at the whole step it errs by more than 0.02 rad.
    """
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    model.opt.density = model.opt.viscosity = 0
    times = model.jnt_solref[:, 0]  # MuJoCo softens a limit that is too quick for its step.
    times[times > 0] = np.maximum(times[times > 0], 2 * model.opt.timestep)
    model.opt.timestep /= 20
    robot.bodies.shape = None
    data, worst = mujoco.MjData(model), 0.0
    robot.control = data.ctrl[:] = control
    places, links = model.jnt_qposadr[np.isin(model.jnt_type, SCALAR_JOINTS)], body_links(robot, model)
    others = model.jnt_bodyid[~np.isin(model.jnt_type, SCALAR_JOINTS)]
    for _ in range(round(seconds / world.dt)):
        world.step()
        mujoco.mj_step(model, data, 20)
        mujoco.mj_kinematics(model, data)
        worst = max([worst, *abs(robot.joints.position - data.qpos[places])])
        for i in others:
            link, theirs = links[i - 1][1], Rotation.from_quat(np.roll(data.xquat[i], -1))
            angle = (Rotation.from_quat(np.array(link.rotation)) * theirs.inv()).magnitude()
            worst = max(worst, angle, *abs(link.position - data.xpos[i]))
    return worst
