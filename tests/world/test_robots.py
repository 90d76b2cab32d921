"""Robots in a world, before any step."""

import re
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from urdf_files import REAL, collision, document, inertial, joint, link, real, write

import jostle
from jostle import FormatError, Motor, World

pytestmark = pytest.mark.filterwarnings("ignore:.*(impossible inertia|gives no masses)")

GRIPPER = (
    link("palm", inertial(2), collision()),
    link("left", inertial(), collision('<cylinder radius="0.01" length="0.1"/>')),
    link("right", inertial(), collision('<sphere radius="0.02"/>')),
    link("slide", inertial()),
    link("tip"),
    joint("b", "revolute", "palm", "right", '<mimic joint="a" multiplier="-2" offset="0.25"/>', xyz="0 0 1"),
    joint("c", "prismatic", "palm", "slide", '<limit lower="0.5" upper="1" effort="7"/>', axis="1 0 0"),
    joint("a", "continuous", "palm", "left", '<dynamics damping="0.5" friction="0.25"/>', axis="0 0 1"),
    joint("weld", "fixed", "left", "tip", xyz="1 0 0"),
)


@pytest.fixture
def gripper(tmp_path):
    return write(tmp_path, *GRIPPER)


@pytest.mark.parametrize("name", REAL)
def test_real_files_have_their_mass_and_joints(data, name):
    path, (_, mass, joints) = real(data, name), REAL[name]
    with warnings.catch_warnings(record=True, action="always") as caught:
        robot = World().add_urdf(path)
    assert len(caught) == (name in ("anymal", "flexible"))
    assert len(robot.joints) == joints
    if mass:
        stated = re.findall(r'<mass\s+value\s*=\s*"(.*?)"', re.sub("(?s)<!--.*?-->", "", path.read_text()))
        assert robot.bodies.mass.sum() == pytest.approx(sum(map(float, stated)), rel=1e-12)
        assert robot.bodies.mass.sum() == pytest.approx(mass, abs=1e-4)


@pytest.mark.parametrize("name", REAL)
def test_link_poses_agree_with_yourdfpy(data, tmp_path, name):
    import yourdfpy

    # yourdfpy knows no trailing NUL, capsules or spherical joints. Those joints stay at zero here.
    plain = tmp_path / "plain.urdf"
    text = real(data, name).read_text().replace("\0", "")
    plain.write_text(text.replace("<capsule", "<cylinder").replace('"spherical"', '"fixed"'))
    oracle = yourdfpy.URDF.load(str(plain), load_meshes=False)
    random, base = np.random.default_rng(0), np.eye(4)
    base[:3, :3], base[:3, 3] = Rotation.from_rotvec((0.3, -1, 2)).as_matrix(), (1, 2, 3)
    robot = World().add_urdf(real(data, name), base[:3, 3], Rotation.from_matrix(base[:3, :3]))
    joints = robot.joints[robot.joints.kind != "ball"]
    assert list(joints.name) == oracle.actuated_joint_names
    assert {link.name for link in robot.links} == set(oracle.link_map)
    for _ in range(5):
        joints.position = positions = random.uniform(*np.clip(joints.limits, -4, 4).T)
        oracle.update_cfg(positions)
        for part in robot.links:
            assert part.matrix == pytest.approx(base @ oracle.get_transform(part.name), abs=1e-5), part.name


def test_joints_and_links(gripper):
    robot = World().add_urdf(gripper, (0, 0, 5))
    assert list(robot.bodies.name) == ["palm", "right", "slide", "left"]
    assert list(robot.joints.name) == ["c", "a"]
    assert robot.joints.exact.all()
    assert [robot.joint(name).position for name in "abc"] == pytest.approx([0, 0.25, 0.5], abs=1e-6)
    assert (robot.joint("a").drag, robot.joint("a").friction) == (0.5, 0.25)

    robot.joint("a").position, robot.joint("a").velocity = np.pi / 2, 3
    tip = robot.link("tip")
    assert robot.joint("b").position == pytest.approx(0.25 - np.pi, abs=1e-6)
    assert tip.body == robot.link("left").body
    assert tip.position == pytest.approx((0, 1, 5), abs=1e-6)
    assert tip.rotation == pytest.approx((0, 0, 0.5**0.5, 0.5**0.5), abs=1e-6)
    assert (*tip.velocity, *tip.angular_velocity) == pytest.approx((-3, 0, 0, 0, 0, 3), abs=1e-5)

    with pytest.raises(ValueError, match=r"no link 'tipp'.*'tip'"):
        robot.link("tipp")
    with pytest.raises(ValueError, match="no joint 'z'"):
        robot.joint("z")
    with pytest.raises(ValueError, match="'weld' is fixed"):
        robot.joint("weld")


def test_motors_are_capped_by_the_effort(gripper):
    world = World()
    assert list(world.add_urdf(gripper).joints.motor) == [None, None]
    assert list(world.add_urdf(gripper, motor=Motor()).joints.max_force) == [7, np.inf]
    robot = world.add_urdf(gripper, motor=Motor(target=[0.75, 2], stiffness=9, max_force=10))
    assert list(robot.joints.motor) == [
        Motor(target=0.75, stiffness=9, max_force=7),
        Motor(target=2, stiffness=9, max_force=10),
    ]
    assert robot.joint("b").motor is None


def test_each_robot_has_its_own_group(gripper):
    world = World()
    other = world.add_body(None, group=-(2**31) + 1)
    groups = [set(world.add_urdf(gripper).bodies.group) for _ in range(2)]
    assert [len(group) for group in groups] == [1, 1]
    assert len(set.union({other.group}, *groups)) == 3
    assert max(set.union(*groups)) < 0
    assert not world.add_urdf(gripper, self_collide=True).bodies.group.any()


def test_fixed_base_and_load(gripper):
    assert list(World().add_urdf(gripper, fixed_base=True).bodies.motion) == ["static", *["dynamic"] * 3]
    world = jostle.load(gripper.rename(gripper.with_suffix(".URDF")), dt=0.01)
    assert (len(world.bodies), len(world.joints), world.dt) == (4, 3, 0.01)
    (xacro := gripper.with_suffix(".xacro")).write_text(document("<xacro:arm/>"))
    with pytest.raises(FormatError, match="xacro cannot expand it"):
        jostle.load(xacro)


def is_untouched(world):
    return not len(world.bodies) and not len(world.joints) and world.add_body(None).id == 0


@pytest.mark.parametrize(
    "keywords",
    [
        {"position": (0, 0)},
        {"rotation": (0, 0, 0, 0)},
        {"fixed_base": "yes"},
        {"motor": 1},
        {"motor": Motor(target=[1, 2, 3])},
    ],
)
def test_bad_arguments_change_nothing(gripper, keywords):
    world = World()
    with pytest.raises((TypeError, ValueError), match=r"position|rotation|fixed_base|motor|target") as caught:
        world.add_urdf(gripper, **keywords)
    assert caught.type is not FormatError
    assert is_untouched(world)


def test_a_fault_that_shows_late_changes_nothing(tmp_path):
    world, far = World(), joint("far", "continuous", "palm", "moon", xyz="1e14 0 0")
    with pytest.raises(FormatError, match="link 'moon': position"):
        world.add_urdf(write(tmp_path, *GRIPPER, link("moon", inertial()), far))
    assert is_untouched(world)


def test_an_interruption_leaves_no_half_robot(gripper, monkeypatch):
    world, couple = World(), World.couple

    def interrupted(self, *arguments):
        if self is world:
            raise KeyboardInterrupt
        couple(self, *arguments)

    monkeypatch.setattr(World, "couple", interrupted)
    with pytest.raises(KeyboardInterrupt):
        world.add_urdf(gripper)
    assert (len(world.bodies), len(world.joints)) == (0, 0)


TOKENS = re.findall(r"[\w.+-]+|[^\w.+-]", document(*GRIPPER))
NUMBERS = [i for i, token in enumerate(TOKENS) if re.fullmatch(r"[\d.-]+", token)]
WORDS = [i for i, token in enumerate(TOKENS) if token.isalpha()]
EDITS = (
    st.tuples(
        st.sampled_from(NUMBERS),
        st.sampled_from(["0", "-1", "1e-300", "1e-20", "1e-9", "1e6", "1e15", "-1e15", "nan"]),
    )
    | st.tuples(st.sampled_from(WORDS), st.sampled_from([*(TOKENS[i] for i in WORDS), "planar", "spherical"]))
    | st.tuples(st.integers(0, len(TOKENS) - 1), st.text(max_size=2))
)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_a_corrupt_file_loads_soundly_or_is_refused(tmp_path_factory, edits):
    path, world = tmp_path_factory.getbasetemp() / "corrupt.urdf", World()
    path.write_text("".join((dict(enumerate(TOKENS)) | dict(edits)).values()), encoding="utf-8")
    try:
        robot = world.add_urdf(path, motor=Motor())
    except FormatError as error:
        assert str(error).startswith(str(path))
        assert is_untouched(world)
    else:
        assert np.isfinite([part.matrix for part in robot.links]).all()
        assert np.isfinite(robot.bodies.inertia).all()
