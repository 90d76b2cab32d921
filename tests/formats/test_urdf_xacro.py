"""Xacro files, which are expanded without ROS."""

import sys

import pytest
import trimesh
from urdf_files import collision, inertial, link

import jostle
from jostle import FormatError
from jostle.formats.urdf import document, read_urdf


def save(path, *elements, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{"".join(elements)}</robot>'
    path.write_text(f'<?xml version="1.0" encoding="{encoding}"?>{text}', encoding)
    return path


def test_macros_arguments_and_other_packages(tmp_path, monkeypatch):
    hand = tmp_path / "elsewhere" / "vendor" / "hand-main"
    mesh = collision('<mesh filename="file://$(find hand)/palm.stl"/>')
    palm = link("paume_é", inertial("${2 * mass}"), mesh)
    macro = f'<xacro:macro name="palm" params="mass">{palm}</xacro:macro>'
    save(hand / "hand.xacro", macro, encoding="ISO-8859-1")
    (hand / "package.xml").write_text("<package><name>hand</name></package>")
    trimesh.creation.box((1, 2, 3)).export(hand / "palm.stl")
    path = save(
        tmp_path / "arm" / "urdf" / "arm.urdf.XACRO",
        '<xacro:arg name="size" default="3"/>',
        """<xacro:property name="data" value="${xacro.load_yaml('$(find arm)/data.yaml')}"/>""",
        '<xacro:include filename="$(find hand)/hand.xacro"/>',
        '<xacro:palm mass="${data.mass * $(arg size)}"/>',
        "<gazebo><parameters>$(find absent)/controllers.yaml</parameters></gazebo>",
    )
    (tmp_path / "arm" / "data.yaml").write_text("mass: 0.25")
    with pytest.raises(FormatError, match=r"\$\(find hand\).*ROS_PACKAGE_PATH"):
        read_urdf(path)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "elsewhere"))
    (body,) = jostle.load(path).bodies
    assert (body.name, body.mass, body.shape.volume) == ("paume_é", 1.5, pytest.approx(6))


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ('<xacro:include filename="robot.xacro"/>', "robot.xacro is part of a cycle of includes"),
        ('<xacro:include filename="gone.xacro"/>', "No such file.*gone.xacro"),
        ('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>', "macro 'm' is called without end"),
        ('<link name="${nobody}"/>', "'nobody' is not defined"),
        ('<link name="$(arg side)"/>', "side; give it a default"),
        ('<xacro:macro name="m"><link name="a"/></xacro:macro>', "the file that includes it"),
        ("<link>", "mismatched tag: line 1"),
        (link("a", inertial("${-1}")), r"\(expanded\), line \d+: <mass> of link 'a'"),
    ],
)
def test_faults_are_named(tmp_path, element, message):
    with pytest.raises(FormatError, match=message) as caught:
        read_urdf(save(tmp_path / "robot.xacro", element))
    assert str(caught.value).startswith(str(tmp_path / "robot.xacro"))


def test_an_expansion_that_never_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(document, "MAX_XACRO_SECONDS", 0.5)
    with pytest.raises(FormatError, match="did not finish"):
        read_urdf(save(tmp_path / "robot.xacro", '<link name="${python.sum(python.range(10**15))}"/>'))


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xacro", None)
    with pytest.raises(ModuleNotFoundError, match="extra `xacro`"):
        read_urdf(save(tmp_path / "robot.xacro", link("a")))
