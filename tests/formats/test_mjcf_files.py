"""MJCF files that are faulty, huge or oddly saved, and those that ask for more than jostle simulates."""

import contextlib
import re
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mjcf_files import write
from specimen import MODEL

import jostle
from jostle import constants

ARM = '<body name="arm"><joint name="j"/><geom name="g" size="1"/><site name="s"/></body>'
ARMS = ARM + '<site name="t" pos="1 0 0"/><body name="b"><joint name="k"/><geom name="h" size="1"/></body>'
ROPE = '<tendon><spatial name="rope" {}><site site="s"/><site site="t"/></spatial></tendon>'


def with_arm(inside):
    return f'<body name="arm">{inside}</body>'


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["<body>"], "not well-formed"),
        ([with_arm('<geom size="1,5"/>')], "line 2: <geom> of body 'arm' must have .*size"),
        ([with_arm('<geom size="nan"/>')], "size"),
        ([with_arm("<geom/>")], "positive numbers as the size of a sphere"),
        ([with_arm('<geom size="1e9"/>')], "radius"),
        ([with_arm('<geom type="cone" size="1 1"/>')], "as type, got 'cone'"),
        ([with_arm('<geom size="1" quat="0 0 0 0"/>')], "quat that gives a direction"),
        ([with_arm('<geom size="1" quat="1 0 0 0" euler="0 0 0"/>')], "only one of"),
        ([with_arm('<geom size="1" mass="-1"/>')], "mass of zero or more"),
        ([with_arm('<geom size="1" class="c"/>')], "class 'c', which no <default> defines"),
        ([with_arm('<geom size="1" condim="2"/>')], "condim"),
        ([with_arm('<geom type="mesh" mesh="m"/>')], "mesh 'm', which the model does not define"),
        ([with_arm('<geom type="mesh" mesh="m"/>'), '<asset><mesh file="m.stl"/></asset>'], "not found"),
        ([with_arm("<joint/>")], "has a joint but no mass"),
        ([with_arm('<joint/><geom size="1"/><geom type="plane"/>')], "for a Plane"),
        ([with_arm('<joint axis="0 0 0"/>')], "axis that gives a direction"),
        ([with_arm('<joint range="2 1"/><geom size="1"/>')], "first number is below"),
        ([with_arm('<joint damping="-1"/><geom size="1"/>')], "joint 'joint0': drag"),
        ([with_arm("<freejoint/><joint/>")], "only joint"),
        ([with_arm('<inertial pos="0 0 0" mass="1" diaginertia="1 1 3"/>')], "no solid has"),
        (["<joint/>"], "cannot be in the world body"),
        ([ARM + with_arm("")], "body 'arm' has the name of an earlier one"),
        ([ARM, '<actuator><motor joint="x"/></actuator>'], "line 3: .*joint 'x'"),
        ([ARM, "<actuator><motor/></actuator>"], "needs a joint or a tendon"),
        ([ARM, '<keyframe><key qpos="1 2"/></keyframe>'], "qpos"),
        ([ARM, '<keyframe><key qvel="1e12"/></keyframe>'], "keyframes: angular_velocity"),
        ([ARM, '<compiler coordinate="global"/>'], "coordinate"),
        ([ARM, '<include file="absent.xml"/>'], "'absent.xml', which was not found"),
        ([ARM, '<include file="."/>'], "not found"),
        ([ARM, '<include file="model.xml"/>'], "not in a cycle"),
    ],
)
def test_a_fault_is_named_and_changes_nothing(tmp_path, parts, message):
    world = jostle.World()
    before = world.checksum()
    with pytest.raises(jostle.FormatError, match=f"model.xml.*{message}"):
        world.add_mjcf(write(tmp_path, *parts))
    assert world.checksum() == before and not world.robots


def test_other_files_are_refused(tmp_path):
    for text, message in {
        "": "not well-formed",
        '<robot name="r"/>': "use add_urdf",
        '<!DOCTYPE m [<!ENTITY a "aa">]><mujoco/>': "entities",
        '<mujoco><option timestep="0"/></mujoco>': "dt",
    }.items():
        (tmp_path / "a.xml").write_text(text)
        with pytest.raises(jostle.FormatError, match=message):
            jostle.load(tmp_path / "a.xml")


def test_includes_cannot_go_round_swell_or_nest_without_end(tmp_path):
    def chain(content, last=""):
        for i in range(300):
            (tmp_path / f"{i}.xml").write_text(f"<mujoco>{content.format(i + 1)}</mujoco>")
        (tmp_path / "30.xml").write_text(last) if last else None
        return tmp_path / "0.xml"

    once = '<include file="{0}.xml"/>'
    for arguments, message in {
        (once, '<mujoco><include file="7.xml"/></mujoco>'): "30.xml.*cycle",
        (once * 2, "<mujoco/>"): "only once",
        (once,): "nested more than",
    }.items():
        with pytest.raises(jostle.FormatError, match=message):
            jostle.load(chain(*arguments))


def test_huge_models_are_refused(tmp_path):
    many = "<body/>" * 600
    for parts, message in (
        ([" " * constants.MAX_MJCF_BYTES], "too large"),
        (["<body/>" * (constants.MAX_ROBOT_LINKS + 1)], "10001 <body> elements"),
        (["<body>" * 1000 + "</body>" * 1000], "nested"),
        ([many, f"<keyframe>{'<key/>' * 600}</keyframe>"], "too many"),
    ):
        with pytest.raises(jostle.FormatError, match=message):
            jostle.load(write(tmp_path, *parts))


OMISSIONS = {
    '<option viscosity=".1"/>': "viscosity",
    '<option gravity="0 0 -1"/>': r"gravity of \(0, 0, -1\)",
    '<option><flag override="enable"/></option>': "override",
    '<default><geom condim="6"/></default>': "condim 4 and 6",
    '<default><geom margin=".1"/></default>': "margin",
    '<default><geom solref="-1000 0"/></default>': "solref",
    '<default><geom shellinertia="true"/></default>': "shellinertia",
    '<default><geom friciton="2"/></default>': "friciton",
    '<worldbody><body><joint type="free" damping="1"/><geom size="1"/></body></worldbody>': "damping of free",
    '<worldbody><composite type="cable"/></worldbody><actuator><motor joint="J0"/></actuator>': "<composite>",
    '<contact><pair geom1="g" geom2="h" friction="2 2"/></contact>': "friction of a <pair>",
    ROPE.format('stiffness="1"'): "spatial tendons",
    ROPE.format("") + '<actuator><motor tendon="rope"/></actuator>': "actuators on spatial tendons",
    '<tendon><fixed frictionloss="1"><joint joint="j" coef="1"/></fixed></tendon>': "frictionloss",
    '<actuator><motor site="s"/></actuator>': "site of <motor>",
    '<actuator><muscle joint="j"/></actuator>': "<muscle>",
    '<actuator><intvelocity joint="j"/></actuator>': "<intvelocity>",
    '<actuator><general joint="j" dyntype="integrator"/></actuator>': "dyntype integrator",
    '<actuator><general joint="j" gaintype="affine" gainprm="1 2"/></actuator>': "gaintype affine",
    '<actuator><position joint="j" timeconst="1"/></actuator>': "timeconst",
    '<equality><joint joint1="j" joint2="k" polycoef="0 1 1"/></equality>': "polycoef",
    '<equality><joint joint1="j" joint2="k" solref="1 1"/></equality>': "softness of equalities",
    "<deformable/>": "<deformable>",
}


@pytest.mark.parametrize("section", OMISSIONS, ids=OMISSIONS.values())
def test_what_is_left_out_is_named(tmp_path, section):
    with pytest.warns(UserWarning, match=OMISSIONS[section]) as caught:
        jostle.World().add_mjcf(write(tmp_path, ARMS, section))
    assert [warning.filename for warning in caught] == [__file__]


def test_one_warning_names_all_and_idle_actuators_keep_their_controls(tmp_path):
    sections = [section for section in OMISSIONS if "<actuator>" in section or "<option" in section]
    with pytest.warns(UserWarning) as caught:
        robot = jostle.World().add_mjcf(write(tmp_path, ARMS, *sections))
    (message,) = (str(warning.message) for warning in caught)
    assert all(re.search(OMISSIONS[section], message) for section in sections)
    robot.control = range(8)
    assert robot.control.tolist() == list(range(8))


def test_what_cannot_change_the_motion_gives_no_warning(tmp_path):
    sections = (
        '<option integrator="RK4" density="0" gravity="0 0 -9.81"><flag energy="enable"/></option>',
        '<visual><map znear="1"/></visual><sensor><touch site="s"/></sensor><size nkey="2"/>',
        '<equality><weld body1="arm" active="false" solref="1 1"/></equality>' + ROPE.format(""),
    )
    with warnings.catch_warnings(action="error"):
        jostle.World().add_mjcf(write(tmp_path, ARMS + '<light/><camera name="c"/>', *sections))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_alike(tmp_path, encoding):
    (tmp_path / "a.xml").write_text(MODEL)
    (tmp_path / "B.XML").write_text(MODEL.replace('" ', '"\t'), encoding, newline="\r\n")
    assert jostle.load(tmp_path / "a.xml").checksum() == jostle.load(tmp_path / "B.XML").checksum()


VALUES = [
    "",
    "0",
    "-1",
    "1e15",
    "1e-300",
    "0 0",
    "0 0 0",
    "1e-200 1e-200",
    "-1e15 1e15",
    "world",
    "x",
    "true",
]
ATTRIBUTES = (
    "pos quat size type mass density range ref fromto gear kp dampratio inheritrange solreflimit solimplimit "
    "margin armature contype mocap gravcomp name joint body1 anchor polycoef springlength qpos ctrl"
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(data=st.data())
def test_a_changed_model_is_refused_or_harmless(tmp_path_factory, data):
    start = data.draw(st.sampled_from([tag.end() for tag in re.finditer(r"<\w+", MODEL)]))
    end = MODEL.index(">", start)
    present = re.findall(r'(\w+)="', MODEL[start:end])
    name, value = (
        data.draw(st.sampled_from(present * 5 + ATTRIBUTES.split())),
        data.draw(st.sampled_from(VALUES)),
    )
    rest = re.sub(f' {name}="[^"]*"', "", MODEL[start:end])
    path = tmp_path_factory.getbasetemp() / "changed.xml"
    path.write_text(f'{MODEL[:start]} {name}="{value}"{rest}{MODEL[end:]}')
    with (
        contextlib.suppress(jostle.FormatError, jostle.SimulationError),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        world = jostle.load(path)
        world.save(path.with_suffix(".npz"))
        world.step(2)
        path = path.with_suffix(".npz")
    if path.suffix == ".npz":
        assert len(jostle.load(path).robots) == 1
