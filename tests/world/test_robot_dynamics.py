"""Jacobians, mass matrices and inverse dynamics against MuJoCo, and inverse kinematics against posing."""

import re
import warnings

import mujoco
import numpy as np
import pytest
from mjcf_files import GYMNASIUM, body_links, loaded, write
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

import jostle

FREE, BALL = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_BALL)
PANDA = "example-robot-data/robots/panda_description/urdf/panda.urdf"
UR5 = "example-robot-data/robots/ur_description/urdf/ur5_robot.urdf"


def text(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def random_bodies(rng, names, depth, kinds):
    """A tree of bodies, each with none to two joints, a site, and a box that is off its origin."""
    name, joints = f"b{next(names)}", ""
    for kind in kinds[rng.integers(len(kinds))].split():
        place = f'pos="{text(rng.normal(size=3) * 0.1)}" axis="{text(rng.normal(size=3))}"'
        joints += "<freejoint/>" if kind == "free" else f'<joint type="{kind}" {place} armature="0.03"/>'
    poses = [f'pos="{text(rng.normal(size=3) * 0.2)}" quat="{text(rng.normal(size=4))}"' for _ in range(3)]
    inner = ["hinge", "hinge", "slide", "ball", "hinge slide", "slide ball", ""]
    children = "".join(
        random_bodies(rng, names, depth - 1, inner) for _ in range(rng.integers(1, 3) * (depth > 0))
    )
    box = f'<geom type="box" size="{text(rng.uniform(0.03, 0.2, 3))}" {poses[1]}/>'
    return f'<body name="{name}" {poses[0]}>{joints}{box}<site name="s{name}" {poses[2]}/>{children}</body>'


def in_random_state(path, rng):
    """Load a model into both engines, with a keyframe of random positions and velocities."""
    model = mujoco.MjModel.from_xml_path(str(path))
    data = mujoco.MjData(model)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 1)
    data.qvel = rng.normal(size=model.nv) * 2
    key = f'<keyframe><key name="random" qpos="{text(data.qpos)}" qvel="{text(data.qvel)}"/></keyframe>'
    path.write_text(path.read_text().replace("</mujoco>", f"{key}</mujoco>"))
    world, robot = loaded(path)
    robot.reset("random")
    mujoco.mj_forward(model, data)
    return world, robot, model, data


def to_mujoco(model, data):
    """The matrix T that takes our speeds to MuJoCo's, and the accelerations that T's rate adds."""
    free, scalar, balls, drift = [], [], [], np.zeros(model.nv)
    unit = np.eye(model.nv)
    for kind, body, dof in zip(model.jnt_type, model.jnt_bodyid, model.jnt_dofadr, strict=True):
        axes = data.xmat[body].reshape(3, 3)
        if kind == FREE:
            free += [unit[:, dof : dof + 3], unit[:, dof + 3 : dof + 6] @ axes.T]
        elif kind == BALL:
            balls.append(unit[:, dof : dof + 3] @ axes.T)
            drift[dof : dof + 3] = -np.cross(axes.T @ data.cvel[body, :3], data.qvel[dof : dof + 3])
        else:
            scalar.append(unit[:, dof : dof + 1])
    return np.hstack(free + scalar + balls), drift


def assert_same_dynamics(robot, model, data, transform, drift, links, rng):
    mass = np.zeros((model.nv, model.nv))
    for i, unit in enumerate(np.eye(model.nv)):
        mujoco.mj_mulM(model, data, mass[i], unit)
    expected = transform.T @ mass @ transform
    assert robot.mass_matrix() == pytest.approx(expected, abs=1e-5 * expected.max())
    for acceleration in np.zeros(len(expected)), rng.normal(size=len(expected)) * 5:
        efforts = transform.T @ (mass @ (transform @ acceleration + drift) + data.qfrc_bias)
        assert robot.inverse_dynamics(acceleration) == pytest.approx(efforts, abs=2e-5 * abs(efforts).max())
    for body, point, link in links:
        jacobian = np.zeros((6, model.nv))
        mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point, body)
        assert robot.jacobian(link) == pytest.approx(jacobian @ transform, abs=1e-5), link


@pytest.mark.parametrize("seed", range(8))
def test_random_trees_agree_with_mujoco(tmp_path, seed):
    rng, names = np.random.default_rng(seed), iter(range(1000))
    roots = [["free"], ["hinge", "ball", ""], ["free", "slide"]][: 1 + seed % 3]
    path = write(tmp_path, "".join(random_bodies(rng, names, 3, kinds) for kinds in roots))
    _, robot, model, data = in_random_state(path, rng)
    sites = [(model.site_bodyid[i], data.site_xpos[i], model.site(i).name) for i in range(model.nsite)]
    assert_same_dynamics(robot, model, data, *to_mujoco(model, data), sites, rng)


@pytest.mark.parametrize("name", ["ant", "humanoid", "hopper", "pusher"])
def test_gymnasium_models_agree_with_mujoco(tmp_path, name):
    path, rng = tmp_path / "model.xml", np.random.default_rng(0)
    path.write_text(next(file for file in GYMNASIUM if file.stem == name).read_text())
    _, robot, model, data = in_random_state(path, rng)
    links = [(i, data.xpos[i], link) for i, link in body_links(robot, model)]
    assert_same_dynamics(robot, model, data, *to_mujoco(model, data), links, rng)


def urdf(data, name, world=None, **keywords):
    world = world or jostle.World()
    with warnings.catch_warnings(action="ignore"):
        return world, world.add_urdf(data / "urdf" / name, **keywords)


@pytest.mark.parametrize("name", [PANDA, UR5, "pybullet_data/a1/a1.urdf"])
def test_urdf_robots_agree_with_mujoco(data, name):
    source = re.sub(r"<(visual|collision)\b.*?</\1>", "", (data / "urdf" / name).read_text(), flags=re.S)
    model, rng = mujoco.MjModel.from_xml_string(source), np.random.default_rng(0)
    state, (_, robot) = mujoco.MjData(model), urdf(data, name, fixed_base=True)
    names = list(robot.joints.name)
    transform = np.zeros((model.nv, len(names)))
    for i in range(model.njnt):
        transform[i, names.index(model.joint(i).name.replace("finger_joint2", "finger_joint1"))] = 1
    positions, speeds = rng.uniform(*robot.joints.limits.T), rng.normal(size=len(names))
    robot.joints.position, robot.joints.velocity = positions, speeds
    state.qpos, state.qvel = transform @ positions, transform @ speeds
    mujoco.mj_forward(model, state)
    links = [(i, state.xpos[i], model.body(i).name) for i in range(1, model.nbody)]
    assert_same_dynamics(robot, model, state, transform, 0, links, rng)


def chain(folder, kinds, size=1.0, mimics=(), limit=2.0, seed=0, **keywords):
    """A serial URDF robot. `mimics` are (follower, leader, ratio, offset), and its last link is "tip"."""
    rng, names = np.random.default_rng(seed), [*(f"link{i}" for i in range(len(kinds))), "tip"]
    moments = " ".join(
        f'i{a}{b}="{0.01 * (a == b) * size**2}"' for a, b in ("xx", "yy", "zz", "xy", "xz", "yz")
    )
    inertial = f'<inertial><origin xyz="{0.1 * size} 0 0"/><mass value="1"/><inertia {moments}/></inertial>'
    parts = [f'<link name="{name}">{inertial}</link>' for name in names]
    for i, kind in enumerate(kinds):
        reach = limit * (0.2 * size if kind == "prismatic" else 1)
        gears = [gear[1:] for gear in mimics if gear[0] == i]
        mimic = "".join('<mimic joint="j{}" multiplier="{}" offset="{}"/>'.format(*gear) for gear in gears)
        parts.append(
            f'<joint name="j{i}" type="{kind}"><parent link="{names[i]}"/><child link="{names[i + 1]}"/>'
            f'<origin xyz="{text(rng.normal(size=3) * 0.15 * size)}"/>'
            f'<axis xyz="{text(rng.normal(size=3))}"/>'
            f'<limit lower="{-reach}" upper="{reach}" effort="99" velocity="9"/>{mimic}</joint>'
        )
    (folder / "chain.urdf").write_text(f'<robot name="chain">{"".join(parts)}</robot>')
    world = jostle.World()
    return world, world.add_urdf(folder / "chain.urdf", **{"fixed_base": True} | keywords)


def speeds_of(robot):
    base = robot.link("link0")
    return np.r_[base.velocity, base.angular_velocity, robot.joints.velocity]


def test_mimics_fold_into_their_leaders_until_uncoupled(tmp_path):
    mimics = (2, 0, -1.5, 0.2), (3, 1, 0.1, 0)
    world, robot = chain(tmp_path, ["revolute"] * 3 + ["prismatic"], mimics=mimics, fixed_base=False)
    robot.bodies.velocity = 1, 2, 3
    robot.joints.position, robot.joints.velocity = (0.3, -0.7), (2, -3)
    tip, speeds = robot.link("tip"), speeds_of(robot)
    assert robot.jacobian(tip) @ speeds == pytest.approx(np.r_[tip.velocity, tip.angular_velocity], abs=1e-5)
    assert speeds @ robot.mass_matrix() @ speeds / 2 == pytest.approx(
        robot.bodies.kinetic_energy.sum(), rel=1e-5
    )
    folded = robot.jacobian(tip)
    world.uncouple(robot.joint("j2"))
    apart = robot.jacobian(tip)
    assert apart.shape == (6, 9) and apart[:, 6] - 1.5 * apart[:, 8] == pytest.approx(folded[:, 6])


def test_the_columns_follow_edits(tmp_path):
    world, robot = chain(tmp_path, ["revolute"] * 3, fixed_base=False, position=(1e6, 0, 0))
    floating = robot.mass_matrix()
    robot.bodies[0].motion = "static"
    assert robot.mass_matrix() == pytest.approx(floating[6:, 6:])
    robot.joints[1].limits, robot.joints.armature = (0, 0), (1, 2, 3)
    assert robot.mass_matrix() == pytest.approx(floating[6:, 6:] + np.diag([1, 2, 3]))
    weight = robot.inverse_dynamics()
    world.gravity, robot.bodies.gravity_scale = 3 * world.gravity, 0.5
    assert robot.inverse_dynamics() == pytest.approx(1.5 * weight)
    snapshot = world.snapshot()
    world.remove(robot.joints[2])
    with pytest.raises(jostle.RemovedError):
        robot.mass_matrix()
    world.restore(snapshot)
    assert robot.inverse_dynamics() == pytest.approx(1.5 * weight)


def poses_at(robot, link, positions):
    link, poses = robot.link(link), []
    for row in positions:
        robot.joints.position = row
        poses.append(np.r_[link.position, link.rotation])
    return np.hsplit(np.array(poses), [3])


def assert_reaches(robot, link, size, count=300):
    rng, (low, high) = np.random.default_rng(1), robot.joints.limits.T.clip(-7 * size - 7, 7 * size + 7)
    points, turns = poses_at(robot, link, rng.uniform(low, high, (count, len(low))))
    for rotation in turns, None:
        positions, reached = robot.inverse_kinematics(link, points, rotation)
        assert reached.mean() >= 0.99
        assert ((positions >= robot.joints.limits[:, 0]) & (positions <= robot.joints.limits[:, 1])).all()
        found_points, found_turns = poses_at(robot, link, positions[reached])
        assert abs(found_points - points[reached]).max() < 2e-5 * size
        if rotation is not None:
            misses = Rotation.from_quat(found_turns).inv() * Rotation.from_quat(turns[reached])
            assert misses.magnitude().max() < 2e-5


@pytest.mark.parametrize(
    ("kinds", "keywords"),
    [
        (["revolute"] * 6, {}),
        (["revolute"] * 7, {"size": 0.01, "limit": 1}),
        (["continuous"] * 3, {"size": 100}),
        (["revolute", "prismatic"] * 3, {"position": (1e5, 0, 0), "rotation": (1, 2, 3, 4)}),
        (["revolute"] * 8, {"mimics": [(3, 1, 0.5, 0.1), (7, 6, -1, 0)], "fixed_base": False}),
        (["revolute"] * 30, {"limit": 0.5, "size": 1}),
    ],
)
def test_inverse_kinematics_reaches_what_can_be_reached(tmp_path, kinds, keywords):
    assert_reaches(chain(tmp_path, kinds, **keywords)[1], "tip", keywords.get("size", 1) * len(kinds) / 6)


@pytest.mark.parametrize(
    ("name", "link"), [(PANDA, "panda_hand"), (PANDA, "panda_rightfinger"), (UR5, "ee_link")]
)
def test_real_arms_reach_their_poses(data, name, link):
    assert_reaches(urdf(data, name, fixed_base=True)[1], link, 1)


def test_a_solution_is_near_the_start_and_nothing_moves(tmp_path):
    (world, robot), rng = chain(tmp_path, ["continuous"] * 7), np.random.default_rng(0)
    wanted = rng.uniform(-20, 20, (100, 7))
    points, turns = poses_at(robot, "tip", wanted)
    start, before = wanted + rng.normal(size=wanted.shape) * 0.03, world.checksum()
    positions, reached = robot.inverse_kinematics("tip", points, Rotation.from_quat(turns), start=start)
    assert reached.all() and world.checksum() == before
    assert (np.linalg.norm(positions - start, axis=1) <= np.linalg.norm(wanted - start, axis=1) + 1e-3).all()
    here, is_reached = robot.inverse_kinematics(robot.link("tip"), points[-1], turns[-1])
    assert is_reached is True and here == pytest.approx(wanted[-1], abs=1e-4)


def test_out_of_reach_gives_the_nearest_miss(tmp_path):
    (_, robot), rng = chain(tmp_path, ["revolute"] * 4, limit=1), np.random.default_rng(0)
    for target in rng.normal(size=(3, 3)) * 2:
        positions, reached = robot.inverse_kinematics("tip", target)

        def miss(row, target=target):
            return np.linalg.norm(poses_at(robot, "tip", [row])[0][0] - target)

        starts, options = rng.uniform(-1, 1, (6, 4)), {"eps": 1e-4}
        least = min(minimize(miss, start, bounds=[(-1, 1)] * 4, options=options).fun for start in starts)
        assert not reached and miss(positions) < least + 1e-4


def test_a_batch_gives_the_bits_of_its_worlds(tmp_path):
    world, robot = chain(tmp_path, ["revolute"] * 6, mimics=[(5, 4, 2, 0)], fixed_base=False)
    world.add_body(jostle.Plane())
    batch, rng = jostle.Batch(world, 70), np.random.default_rng(0)
    batch.threads, batch.gravity, robots = 2, rng.normal(size=(70, 3)), batch[robot]
    robots.joints.position, robots.joints.velocity = rng.uniform(-1, 1, (2, 70, 5))
    accelerations, targets = rng.normal(size=(70, 11)), rng.normal(size=(70, 4, 3)) * 0.2
    results = robots.jacobian(robot.link("tip")), robots.mass_matrix(), robots.inverse_dynamics(accelerations)
    results += robots.inverse_kinematics(robots.link("tip"), targets)
    assert results[-1].any() and robots.inverse_kinematics("tip", (0, 0, 0))[0].shape == (70, 5)
    for i in 0, 41, 69:
        alone = batch.world(i)
        alone.threads, (one,) = 1, alone.robots
        own = one.jacobian("tip"), one.mass_matrix(), one.inverse_dynamics(accelerations[i])
        for result, expected in zip(results, own + one.inverse_kinematics("tip", targets[i]), strict=True):
            assert np.array_equal(result[i], expected)


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        ("robot.jacobian('top')", ValueError, "did you mean 'tip'"),
        ("robot.jacobian(robot.bodies[0])", TypeError, "link must be a Link or its name"),
        ("robot.jacobian(other.link('tip'))", ValueError, "is not a link of the robot"),
        ("robot.inverse_dynamics([1, 2])", ValueError, "a number for each column, in shape (3,)"),
        ("robot.inverse_dynamics([1, 2, nan])", ValueError, "acceleration must be finite"),
        ("robot.inverse_kinematics('tip', (1, 2))", ValueError, "position must be of shape (3,)"),
        (
            "robot.inverse_kinematics('tip', [(0, 0, 0), (0, nan, 0)])",
            ValueError,
            "position[1] must be finite",
        ),
        ("robot.inverse_kinematics('tip', (0, 0, 0), (0, 0, 0, 0))", ValueError, "other than zero"),
        ("robot.inverse_kinematics('tip', (0, 0, 0), start=[0])", ValueError, "start must be of shape (3,)"),
        ("robot.inverse_kinematics('tip', [(0, 0, 0)] * 2, start=[(0, 0, 0)] * 3)", ValueError, "must agree"),
        ("batch[robot].inverse_kinematics('tip', [(0, 0, 0)] * 3)", ValueError, "with the 2 worlds first"),
        ("balls.inverse_kinematics('tip', (0, 0, 0))", ValueError, "(ball) has no position"),
    ],
)
def test_a_mistake_is_named(tmp_path, code, kind, message):
    world, robot = chain(tmp_path, ["revolute"] * 3)
    names = {"robot": robot, "other": chain(tmp_path, ["revolute"] * 3)[1], "batch": jostle.Batch(world, 2)}
    with pytest.raises(kind, match=re.escape(message)):
        exec(code, names | {"nan": np.nan, "balls": chain(tmp_path, ["spherical"])[1]})
