"""What becomes of a glTF file's joints."""

import numpy as np
import pytest
from gltf_files import Gltf

import jostle

BALL = {"linearAxes": [0, 1, 2], "min": 0, "max": 0}
SLIDER = [{"linearAxes": [0, 2], "min": 0, "max": 0}, {"angularAxes": [0, 1, 2], "min": 0, "max": 0}]


def hanging(folder, limits=(), drives=(), **joint):
    """A ball at (0, 2, 0), joined to a node at the origin."""
    file = Gltf(physicsJoints=[{"limits": list(limits), "drives": list(drives)}])
    file.node(name="pivot", joint={"connectedNode": 1, "joint": 0} | joint)
    file.node(translation=[0, 2, 0], motion={"mass": 2}, collider=file.shape("sphere"))
    return jostle.load(file.save(folder))


def test_a_joint_has_the_files_axes_and_numbers(tmp_path):
    drive = {"type": "linear", "mode": "acceleration", "axis": 1, "positionTarget": 3, "stiffness": 5}
    limits = [*SLIDER, {"linearAxes": [1], "max": 4}]
    world = hanging(tmp_path, limits, [drive | {"maxForce": 7}], enableCollision=True)
    (joint,) = world.joints
    assert (joint.name, joint.a.id, joint.b, joint.collide, joint.position) == ("pivot", 0, None, True, 2)
    assert joint.limits.tolist() == [-np.inf, 4]
    assert joint.motor == jostle.Motor(target=3, stiffness=5, damping=0, max_force=7, acceleration=True)


def test_what_one_joint_cannot_hold_goes_into_more(tmp_path):
    limits = [{"linearAxes": axes, "max": 3} for axes in ([0, 1], [0, 1, 2], [1], [1], [1], [0])]
    assert list(hanging(tmp_path, limits).joints.name) == ["pivot", "", ""]


def test_each_end_finds_its_body(tmp_path):
    file = Gltf(physicsJoints=[{"limits": [BALL]}])
    file.node(collider=file.shape("box"), children=[1])
    file.node(joint={"connectedNode": 3, "joint": 0})
    file.node(motion={}, children=[3, 4], joint={"connectedNode": 5, "joint": 0})
    file.node(translation=[1, 0, 0])
    file.node(joint={"connectedNode": 3, "joint": 0})  # within one body
    file.node(translation=[0, 0, 9])
    world = jostle.load(file.save(tmp_path))
    assert (world.joints.a.tolist(), world.joints.b.tolist()) == ([1, 2], [0, 1])
    assert world.joints.anchor_a.tolist() == [[1, 0, 0], [0, 0, 9]]
    assert (world.body(2).shape, world.body(2).motion) == (None, "static")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"connectedNode": 7}, "connectedNode is 7"),
        ({"joint": 1}, "joint is 1"),
        ({"limits": [{"min": 0}]}, r"limits\[0\] must list"),
        ({"limits": [{"linearAxes": [3]}]}, r"linearAxes\[0\] must be 0, 1 or 2"),
        ({"limits": [{"linearAxes": [0], "min": 1, "max": 0}]}, "above its max"),
        ({"limits": [{"linearAxes": [0, 1], "max": -1}]}, "joint 'pivot'.*zero or positive"),
        ({"limits": [BALL | {"stiffness": -1}]}, "stiffness must be"),
        ({"drives": [{"type": "linear", "axis": 0}]}, "mode must be"),
    ],
)
def test_a_bad_joint_is_refused_with_its_place(tmp_path, keywords, message):
    with pytest.raises(jostle.FormatError, match=message):
        hanging(tmp_path, **keywords)


@pytest.mark.parametrize("huge", [3.4e38, 1.79769e308, 10**400], ids=["float32", "float64", "integer"])
def test_a_huge_number_is_no_limit(tmp_path, huge):
    drive = {
        "type": "linear",
        "mode": "force",
        "axis": 1,
        "velocityTarget": 1,
        "damping": huge,
        "maxForce": huge,
    }
    world = hanging(
        tmp_path, [*SLIDER, {"linearAxes": [1], "min": -huge, "max": 2.5, "stiffness": huge}], [drive]
    )
    (joint,) = world.joints
    assert joint.limits.tolist() == [-np.inf, 2.5] and joint.motor.max_force == np.inf
    world.step(15)
    assert joint.position == pytest.approx(2.25, abs=0.01)
    with pytest.raises(jostle.FormatError, match="maxForce"):
        hanging(tmp_path, SLIDER, [drive | {"maxForce": -huge}])
