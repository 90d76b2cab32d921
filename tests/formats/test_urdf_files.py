"""URDF files and their meshes, as people save them and as they go wrong."""

import re
import warnings

import numpy as np
import pytest
import trimesh
from urdf_files import collision, document, inertial, joint, link, real, write

from jostle import FormatError
from jostle.constants import MAX_ROBOT_LINKS, MAX_URDF_BYTES
from jostle.formats.urdf import read_urdf

A, B, C = (link(name, inertial()) for name in "abc")


def save_brick(path):
    """From the origin to (1, 2, 3)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # pycollada's
        trimesh.creation.box(bounds=[(0, 0, 0), (1, 2, 3)]).export(path, path.suffix[1:].lower())
    return path


def bounds(folder, filename, scale="1 1 1"):
    mesh = collision(f'<mesh filename="{filename}" scale="{scale}"/>')
    points = read_urdf(write(folder, link("a", inertial(), mesh))).bodies[0].shape.points
    return np.array([points.min(axis=0), points.max(axis=0)]).ravel()


@pytest.mark.parametrize(
    "filename",
    [
        "package://arm/my meshes/brick.stl",
        "package://arm//my meshes/Brick.STL",
        "package://renamed/my meshes/brick.stl",
        "package://my meshes/brick.stl",
        "model://arm/my meshes/brick.stl",
        "../my meshes/brick.stl",
        "my meshes/brick.stl",
        "..\\My Meshes\\brick.stl",
        "{root}/arm/my meshes/brick.stl",
        "file://{url}/arm/my%20meshes/brick.stl",
        "file://localhost{url}/arm/my meshes/brick.stl",
        "package://arm/my%20meshes/brick.stl",
        "file://../my meshes/brick.stl",
    ],
)
def test_paths(tmp_path, filename):
    save_brick(tmp_path / "arm" / "my meshes" / "brick.stl")
    filename = filename.format(root=tmp_path, url=tmp_path.as_uri().removeprefix("file://"))
    assert list(bounds(tmp_path / "arm" / "urdf", filename)) == [0, 0, 0, 1, 2, 3]


def test_other_packages(tmp_path, monkeypatch):
    save_brick(tmp_path / "hand" / "brick.obj")
    save_brick(tmp_path / "opt" / "share" / "foot" / "brick.obj")
    folder = tmp_path / "arm" / "urdf"
    assert bounds(folder, "package://hand/brick.obj")[5] == 3
    with pytest.raises(FormatError, match=r"line 3: <mesh> of link 'a'.*'foot'.*ROS_PACKAGE_PATH"):
        bounds(folder, "package://foot/brick.obj")
    for variable, value in ("ROS_PACKAGE_PATH", "opt/share"), ("AMENT_PREFIX_PATH", "opt"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, str(tmp_path / value))
            assert bounds(folder, "package://foot/brick.obj")[5] == 3


def test_packages_are_found_at_any_depth_by_their_manifests(tmp_path, monkeypatch):
    source = tmp_path / "workspace" / "src"
    for folder in source / "a_copy" / "foot", source / "vendor" / "legs" / "foot-1.2":
        save_brick(folder / "brick.obj")
        (folder / "package.xml").write_text("<package><name> foot </name></package>")
    (source / "a_copy" / "foot" / "brick.obj").write_text("outdated")
    (source / "a_copy" / "COLCON_IGNORE").touch()
    (source / "loop").symlink_to(source)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(source))
    assert bounds(tmp_path / "arm", "package://foot/brick.obj")[5] == 3


def test_versions(tmp_path):
    def read(version, origin='<origin quat_xyzw="0 0 3 4"/>'):
        ends = '<parent link="a"/><child link="b"/><limit upper="1"/>'
        text = document(A, B, f'<joint name="j" type="revolute">{ends}{origin}</joint>')
        (path := tmp_path / "robot.urdf").write_text(text.replace("<robot", f'<robot version="{version}"'))
        return read_urdf(path)

    both = '<origin rpy="0 0 0" quat_xyzw="0 0 3 4"/>'
    assert read("1.1").bodies[1].components["rotation"] == pytest.approx((0, 0, 0.6, 0.8))
    assert read("1.0", both).bodies[1].components["rotation"] == pytest.approx((0, 0, 0, 1))
    assert [read(version).joints[0].limits for version in ("1.1", "1.2")] == [(0, 1), (-np.inf, 1)]
    for arguments, message in [
        (["2.0"], "is URDF 2.0, and jostle reads versions up to 1.2"),
        (["1.1", both], "not both"),
        (["1.1", '<origin quat_xyzw="0 0 0 0"/>'], "other than zero"),
    ]:
        with pytest.raises(FormatError, match=message):
            read(*arguments)


@pytest.mark.parametrize("name", ["brick.stl", "brick.OBJ", "brick.dae"])
def test_uneven_and_mirroring_scales(tmp_path, name):
    save_brick(tmp_path / name)
    assert bounds(tmp_path, name, "2 -1 0.1") == pytest.approx([0, -2, 0, 2, 0, 0.3])
    assert bounds(tmp_path, name, "2") == pytest.approx([0, 0, 0, 2, 4, 6])


@pytest.mark.parametrize("up", ["Y_UP", "Z_UP"])
def test_collada_units_count_and_the_up_axis_turns_nothing(tmp_path, up):
    path = save_brick(tmp_path / "brick.dae")
    asset = f'<asset><unit name="inch" meter="0.0254"/><up_axis>{up}</up_axis></asset>'
    text, count = re.subn("<asset>.*?</asset>", asset, path.read_text(), flags=re.DOTALL)
    assert count == 1
    path.write_text(text)
    assert bounds(tmp_path, "brick.dae") == pytest.approx([0, 0, 0, 0.0254, 0.0508, 0.0762])


def test_the_tutorials_y_up_finger_lies_across_its_hinge(data, caplog):
    robot = read_urdf(real(data, "wheeled"))
    finger = robot.bodies[robot.links["left_gripper"].body].shape.parts[0].shape.points
    assert finger[:, 2].max() == pytest.approx(-finger[:, 2].min(), abs=1e-5)
    assert not caplog.records  # of its missing textures


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode() + b"\0",
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"\n  {text}".encode(),
        lambda text: text.replace("?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
        lambda text: text.replace("<robot", '<robot xmlns="urn:a" xmlns:xacro="urn:b"').encode(),
        lambda text: text.replace("</robot", '<gazebo><sensor:ray a="$(b)"/></gazebo></robot').encode(),
    ],
)
def test_as_people_save_it(tmp_path, saved):
    path = tmp_path / "robot.urdf"
    path.write_bytes(saved(document(link("épaule", inertial(2.5)))))
    components = read_urdf(path).bodies[0].components
    assert (components["name"], components["mass"]) == ("épaule", 2.5)


def fixed(*pairs):
    return [joint(parent + child, "fixed", parent, child) for parent, child in pairs]


def hinge(*inside, **keywords):
    return [A, B, joint("j", "revolute", "a", "b", *inside, **keywords)]


@pytest.mark.parametrize(
    ("elements", "message"),
    [
        ([], "robot 'test' needs a <link>"),
        (["<link/>"], "line 3: <link> needs the attribute name"),
        ([A, A], "line 4: link 'a' has the name of the link on line 3"),
        ([A, B], "link 'b' is not joined to 'a'; add a fixed"),
        ([A, *fixed("az")], "<child> of joint 'az' names the link 'z'"),
        ([A, *fixed("aa")], "cycle.*add_joint"),
        ([C, A, B, *fixed("bc", "ab", "ba")], "joint '(ab|ba)' is part of a cycle.*add_joint"),
        ([A, B, C, *fixed("ab", "ac", "bc")], "same child.*add_joint"),
        ([A, B, '<joint name="j" type="fixed"/>'], "joint 'j' needs a <parent>"),
        ([A, B, joint("j", "screw", "a", "b")], "one of the types revolute.*'screw'"),
        (hinge(axis="0 0 0"), "<axis> of joint 'j' must have an xyz other than zero"),
        (hinge(xyz="0 0"), "3 numbers"),
        (hinge(xyz="0,5 0 0"), "written like 0.25"),
        (hinge(rpy="nan 0 0"), "3 numbers"),
        (hinge(xyz="1e999 0 0"), "within"),
        (hinge('<dynamics damping="-1"/>'), "damping of zero or more"),
        (hinge('<mimic joint="k"/>'), "names the joint 'k'"),
        (hinge('<mimic joint="j"/>'), "cycle of mimics"),
        ([*hinge('<mimic joint="ac"/>'), C, *fixed("ac")], "can only couple"),
        ([link("a", inertial(-1))], "<mass> of link 'a' must have a value of zero or more"),
        ([link("a", collision("<cone/>"))], "exactly one of <box>"),
        ([link("a", collision('<box size="1 -1 1"/>'))], "<box> of link 'a' cannot be used: y must be"),
        ([link("a", collision('<mesh filename="gone.stl"/>'))], "'gone.stl', which was not found. Put"),
        ([link("a", collision('<mesh filename="."/>'))], "not found"),
        ([link("a", collision('<mesh filename="robot.urdf"/>'))], "cannot be read as a mesh"),
        (['<xacro:include filename="arm.xacro"/>'], "only in a file whose name ends in .xacro"),
        ([link("a", inertial("${mass}"))], "only in a file whose name ends in .xacro"),
        (["<link>"], "line 4: the file is not well-formed XML"),
        ([A, "</robot><robot>"], "not well-formed"),
        (["<a>" * 1000], "nested at most"),
        ([link(i) for i in range(MAX_ROBOT_LINKS + 1)], f"at most {MAX_ROBOT_LINKS} links"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults_are_named(tmp_path, elements, message):
    with pytest.raises(FormatError, match=message) as caught:
        read_urdf(write(tmp_path, *elements))
    assert str(caught.value).startswith(str(tmp_path))


def test_other_files(tmp_path):
    path = tmp_path / "robot.urdf"
    laughs = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    for content, message in [
        ("", "not well-formed"),
        ("<sdf/>", "is not URDF"),
        ('<?xml version="1.0" encoding="nonsense"?><robot/>', "encoding"),
        (f'<!DOCTYPE robot [<!ENTITY e0 "ha">{laughs}]><robot name="&e12;"/>', "delete the <!DOCTYPE>"),
        (document(A) + " " * MAX_URDF_BYTES, "too large"),
    ]:
        path.write_text(content)
        with pytest.raises(FormatError, match=message):
            read_urdf(path)
