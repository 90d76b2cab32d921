"""What the URDF reader makes of links, masses and joints."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from urdf_files import collision, inertial, joint, link, write

from jostle import Box, Capsule, Cylinder, Sphere
from jostle.formats.inertia import principal_axes
from jostle.formats.urdf import read_urdf

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    return lambda *elements: read_urdf(write(tmp_path, *elements))


def column(robot, name):
    return [body.components[name] for body in robot.bodies]


def test_primitives(read):
    forms = '<box size="1 2 3"/>', '<sphere radius=".5"/>', '<sphere radius="0"/>'
    rods = (f'<{kind} radius="0.1" length="2"/>' for kind in ("cylinder", "capsule"))
    parts = read(link("a", inertial(), *map(collision, (*forms, *rods)))).bodies[0].shape.parts
    expected = Box(1, 2, 3), Sphere(0.5), Cylinder(0.1, 2), Capsule(0.1, 2)
    assert [repr(part.shape) for part in parts] == list(map(repr, expected))


def test_fixed_joints_merge_mass_inertia_and_colliders(read):
    robot = read(
        link("a", inertial(1, (0.1, 0.2, 0.25)), collision()),
        link("b", inertial(3, (0.3, 0.4, 0.5), xyz="1 0 0"), collision(xyz="1 0 0")),
        joint("weld", "fixed", "a", "b", xyz="0 1 0", rpy=f"0 0 {math.pi / 2}"),
    )
    (body,) = robot.bodies
    assert (robot.joints, robot.jointless) == ([], {"weld": "fixed"})
    assert body.components["mass"] == 4
    assert body.components["center_of_mass"] == pytest.approx((0, 1.5, 0), abs=1e-7)
    apart = 1 * 1.5**2 + 3 * 0.5**2
    assert body.components["inertia"] == pytest.approx(np.diag([0.5 + apart, 0.5, 0.75 + apart]), abs=1e-7)
    assert body.shape.parts[1].position == pytest.approx((0, 2, 0), abs=1e-7)


def test_a_turned_inertia(read):
    (inertia,) = column(read(link("a", inertial(2, (1, 2, 2.5), xyz="4 5 6", rpy="0.3 -2 7"))), "inertia")
    turn = Rotation.from_euler("xyz", (0.3, -2, 7)).as_matrix()
    assert inertia == pytest.approx(turn @ np.diag([1, 2, 2.5]) @ turn.T, abs=1e-6)


def test_a_mass_without_inertia_fills_the_colliders(read):
    robot = read(link("a", '<inertial><mass value="5"/></inertial>', collision('<sphere radius="2"/>')))
    assert column(robot, "inertia")[0] == pytest.approx(np.eye(3) * 8)


def test_principal_axes():
    for tensor in np.random.default_rng(0).normal(size=(50, 3, 3)):
        tensor = tensor + tensor.T
        values, axes = principal_axes(tensor)
        assert np.sort(values) == pytest.approx(np.linalg.eigvalsh(tensor), abs=1e-12)
        assert axes @ np.diag(values) @ axes.T == pytest.approx(tensor, abs=1e-12)


@pytest.mark.parametrize("moments", [(0, 0, 0), (1, 1, 0), (1, 1, 5), (-1, 2, 2), (-1, -1, -1), (0, 0, 1)])
def test_impossible_inertias_are_mended_with_one_warning(read, moments):
    links = (link(name, inertial(2, moments, xyz="0.1 0.2 0.3", rpy="1 2 3")) for name in "ab")
    with pytest.warns(UserWarning, match="inertia of links 'a', 'b'") as caught:
        robot = read(*links, joint("j", "continuous", "a", "b"))
    assert len(caught) == 1
    assert column(robot, "mass") == [2, 2]
    small, middle, large = np.linalg.eigvalsh(column(robot, "inertia")[1])
    assert 1e-4 * large < small
    assert small + middle >= large * (1 - 1e-9)


def test_a_point_mass_on_a_solid_link_needs_no_mending(read):
    links = link("a", inertial()), link("b", inertial(1, (0, 0, 0)))
    robot = read(*links, joint("j", "fixed", "a", "b", xyz="2 0 0"))
    assert column(robot, "inertia")[0] == pytest.approx(np.diag([0.01, 2.01, 2.01]))


def test_massless_links_borrow_and_the_total_stays(read):
    robot = read(
        *(link("base", inertial(10)), link("x"), link("y", collision()), link("load", inertial(2))),
        link("camera"),
        joint("1", "prismatic", "base", "x"),
        joint("2", "prismatic", "x", "y"),
        joint("3", "continuous", "y", "load"),
        joint("4", "continuous", "base", "camera"),
    )
    assert column(robot, "name") == ["base", "x", "y", "load", "camera"]
    assert column(robot, "mass") == pytest.approx([9.9, 0.01, 0.01, 1.98, 0.1])


def test_a_massless_branch_of_a_massless_root_borrows_too(read):
    joints = joint("1", "continuous", "root", "empty"), joint("2", "continuous", "root", "load")
    robot = read(link("root"), link("empty"), link("load", inertial(3)), *joints)
    assert column(robot, "mass") == pytest.approx([0, 0.03, 2.97])


@pytest.mark.parametrize(
    ("root", "kind", "motions"),
    [
        ("base", "fixed", ["dynamic"]),
        ("world", "fixed", ["static"]),
        ("base", "continuous", ["static", "dynamic"]),
        ("world", "floating", ["static", "dynamic"]),
    ],
)
def test_a_massless_root(read, root, kind, motions):
    robot = read(link("b", inertial(2)), link(root), joint("j", kind, root, "b"))
    assert column(robot, "motion") == motions
    assert sum(column(robot, "mass")) == 2


def test_a_file_without_masses(read):
    ball = '<visual><geometry><box size="0.1 0.2 0.3"/></geometry></visual>'
    with pytest.warns(UserWarning, match="no masses.*1000 kg/m³"):
        robot = read(link("a", collision(), ball), link("b", ball), joint("j", "continuous", "a", "b"))
    assert column(robot, "mass") == pytest.approx([1, 6])
    assert robot.bodies[1].shape is None
    with pytest.warns(UserWarning, match="each moving link weighs 1 kg"):
        robot = read(link("a"), link("b"), joint("j", "continuous", "a", "b"))
    assert column(robot, "mass") == pytest.approx([0, 1])


def test_scenery_with_a_mass_of_zero_is_static(read):
    assert column(read(link("table", inertial(0), collision())), "motion") == ["static"]


@pytest.mark.parametrize(
    ("kind", "attributes", "limits", "effort"),
    [
        ("revolute", 'lower="-1" upper="2" effort="5" velocity="1"', (-1, 2), 5),
        ("revolute", 'lower="0" upper="0" effort="0" velocity="0"', None, math.inf),
        ("revolute", 'lower="1" upper="1"', (1, 1), math.inf),
        ("prismatic", 'upper="0.5"', (0, 0.5), math.inf),
        ("continuous", 'lower="-1" upper="1" effort="3"', None, 3),
    ],
)
def test_limits(read, kind, attributes, limits, effort):
    inside = f"<limit {attributes}/>", '<dynamics damping="0.2" friction="0.3"/>'
    links = link("a", inertial()), link("b", inertial())
    (spec,) = read(*links, joint("j", kind, "a", "b", *inside, axis="0 -3 4")).joints
    assert (spec.limits, spec.effort, spec.drag, spec.friction) == (limits, effort, 0.2, 0.3)
    assert spec.axis == pytest.approx((0, -0.6, 0.8))


def test_reversed_limits_are_none(read):
    hinge = joint("j", "revolute", "a", "b", '<limit lower="0" upper="-1"/>')
    with pytest.warns(UserWarning, match="ignored the limits of joint 'j'"):
        assert read(link("a", inertial()), link("b", inertial()), hinge).joints[0].limits is None


def test_mimics_of_mimics_follow_the_first_leader(read):
    robot = read(
        *(link(name, inertial()) for name in "abcd"),
        joint("3", "revolute", "a", "d", '<mimic joint="2" multiplier="3" offset="1"/><limit upper="1"/>'),
        joint("2", "prismatic", "a", "c", '<mimic joint="1" multiplier="-2" offset="0.5"/>'),
        joint("1", "continuous", "a", "b"),
    )
    assert [spec.mimic for spec in robot.joints] == [("1", -6, 2.5), ("1", -2, 0.5), None]
    assert robot.joints[0].limits is None


def test_visuals_are_kept_and_may_be_missing_or_faulty(read, tmp_path):
    (tmp_path / "here.dae").write_text("never opened")
    forms = '<mesh filename="gone.dae" scale="1 2 3"/>', '<mesh filename="here.dae"/>', '<sphere radius="1"/>'
    visuals = (
        f'<visual><origin xyz="1 2 3"/><geometry>{form}</geometry><material name="red"/></visual>'
        for form in (*forms, "<torus/>")
    )
    robot = read(link("a", inertial(), *visuals), '<material name="red"><color rgba="1 0 0 .5"/></material>')
    gone, here, ball = robot.links["a"].visuals
    assert (gone.filename, gone.path, here.path) == ("gone.dae", None, tmp_path / "here.dae")
    assert (*gone.scale, *gone.frame.position, *gone.color) == (1, 2, 3, 1, 2, 3, 1, 0, 0, 0.5)
    assert ball.shape.radius == 1
    assert list(column(robot, "color")[0]) == [1, 0, 0]


def test_a_chain_longer_than_the_recursion_limit(read):
    joints = (joint(f"j{i}", "fixed", i, i + 1, xyz="1 0 0") for i in range(1500))
    robot = read(link(0, inertial()), *(link(i + 1) for i in range(1500)), *joints)
    assert robot.links["1500"].frame.position[0] == 1500


def test_each_link_knows_its_parts_of_the_body(read):
    robot = read(
        link("a", inertial(), collision(), collision()),
        link("b"),
        link("c", collision()),
        link("d", inertial(), collision()),
        joint("ab", "fixed", "a", "b"),
        joint("bc", "fixed", "b", "c"),
        joint("ad", "continuous", "a", "d"),
    )
    assert [list(robot.links[name].parts) for name in "abcd"] == [[0, 1], [], [2], [0]]


@pytest.mark.parametrize(
    ("limit", "expected"),
    [('<limit velocity="2.5"/>', 2.5), ('<limit velocity="0"/>', math.inf), ("", math.inf)],
)
def test_velocity_limits(read, limit, expected):
    robot = read(link("a", inertial()), link("b", inertial()), joint("j", "continuous", "a", "b", limit))
    assert robot.joints[0].max_velocity == expected
