"""Joints between steps: their properties, their bookkeeping, and mistakes."""

import copy
import re
from math import inf, nan

import numpy as np
import pytest

import jostle
from jostle import Ball, Distance, Fixed, Generic, Hinge, Limit, Motor, Slider, Spring
from jostle.state.edit.joints import _KEYWORDS
from jostle.world.keywords import JointKeywords

ORIGIN, UP, CUBE = (0, 0, 0), (0, 0, 1), jostle.Box(1, 1, 1)


def row_of_cubes(count):
    world = jostle.World()
    return world, world.add_bodies(CUBE, position=[(2 * i, 0, 0) for i in range(count)])


def bits(world, joint):
    record = world._store.joints.view[joint._selection.rows()[0]]
    return int(record["locked"]), int(record["driven"])


def contents(world):
    state = world._store.state
    tables = state.bodies, state.joints, state.efforts, state.couplings
    return [table.view.tobytes() for table in tables], list(world.joints.name), world._store.joints.next_id


@pytest.mark.parametrize(
    ("kind", "locked", "driven"),
    [
        (Fixed(), 0b111111, 0),
        (Ball(ORIGIN), 0b111, 0),
        (Ball(ORIGIN, cone=1, twist=(-1, 1)), 0b111, 0b10100000),
        (Ball(ORIGIN, UP, cone=0), 0b11111, 0),
        (Hinge(ORIGIN, UP), 0b11111, 0),
        (Hinge(ORIGIN, UP, (1, 1)), 0b111111, 0),
        (Hinge(ORIGIN, UP, Limit(1, 1, stiffness=5)), 0b11111, 0b100000),
        (Slider(UP, motor=Motor()), 0b111011, 0b100),
        (Distance(ORIGIN, UP), 0, 0b1000000),
        (Distance(UP, UP), 0b111, 0),
        (Spring(UP, UP, 5), 0, 0b1000000),
        (Generic(ORIGIN), 0, 0),
        (Generic(ORIGIN, limits={"x z": (0, 0), "rx ry rz": (0, 1), "y": (0, inf)}), 0b101, 0b10000010),
    ],
    ids=repr,
)
def test_which_axes_are_locked_and_driven(kind, locked, driven):
    world, (a, b) = row_of_cubes(2)
    assert bits(world, world.add_joint(kind, a, b)) == (locked, driven)
    assert copy.deepcopy(kind) == kind


def test_the_bits_follow_every_edit():
    world, (a, b) = row_of_cubes(2)
    hinge, other = world.add_joints(Hinge(ORIGIN, UP), [a, b])
    for name, on, off in (
        ("limits", (0, 1), None),
        ("motor", Motor(), None),
        ("friction", 1, 0),
        ("drag", 1, 0),
    ):
        setattr(hinge, name, on)
        assert bits(world, hinge) == (31, 32)
        setattr(hinge, name, off)
        assert bits(world, hinge) == (31, 0)
    world.couple(hinge, other)
    hinge.limits = None
    assert bits(world, hinge) == bits(world, other) == (31, 32)
    world.uncouple(hinge)
    assert bits(world, hinge) == bits(world, other) == (31, 0)
    world.couple(hinge, other)
    world.remove(b)
    assert bits(world, hinge) == (31, 0)
    hinge.apply_effort(1)
    hinge.friction = 0
    assert bits(world, hinge) == (31, 32)
    rod = world.add_joint(Distance(UP, UP), a)
    rod.limits = 0, 2
    assert (bits(world, rod), rod.limits.tolist()) == ((0, 64), [0, 2])
    rod.limits = 0, 0
    assert bits(world, rod) == (7, 0)


def test_properties_read_back():
    world, (a, b) = row_of_cubes(2)
    keywords = {"name": "knee", "collide": True, "exact": True, "break_force": 3, "break_torque": 4}
    keywords |= {"friction": 0.3, "drag": 0.7, "armature": 0.02, "max_velocity": 5}
    assert keywords.keys() == _KEYWORDS.keys() == JointKeywords.__annotations__.keys()
    joint = world.add_joint(Hinge((1, 2, 3), UP, (-1, 2)), a, b, **keywords)
    assert {name: getattr(joint, name) for name in keywords} == keywords
    assert (joint.a, joint.b, joint.kind, joint.id) == (a, b, "hinge", 0)
    assert joint.anchor_a.tolist() == joint.anchor_b.tolist() == [1, 2, 3]
    assert joint.limits.tolist() == [-1, 2]
    assert world.joint("knee") == world.joint(0) == world.joints[0] == joint != a
    assert repr(joint) == "<Joint 0 'knee': hinge from body 0 to body 1>"
    assert world.add_joint(Ball(ORIGIN), a, friction=2).friction == 2


@pytest.mark.parametrize(
    "motor",
    [
        None,
        Motor(velocity=2, max_force=5),
        Motor(target=0.3),
        Motor(target=1, stiffness=4),
        Motor(target=1, velocity=2, stiffness=4, damping=0, acceleration=True),
    ],
    ids=repr,
)
def test_a_motor_reads_back(motor):
    world, (a,) = row_of_cubes(1)
    read = world.add_joint(Slider(UP, motor=motor), a).motor
    assert read is motor if motor is None else read._plain() == pytest.approx(motor._plain())


def test_assigning_a_motors_numbers_changes_its_kind():
    world, (a,) = row_of_cubes(1)
    joint = world.add_joint(Slider(UP, motor=Motor(velocity=1)), a)
    assert np.isnan([joint.target, joint.stiffness, joint.damping]).all()
    joint.target = 2
    assert joint.motor == Motor(velocity=1, target=2)
    joint.stiffness = 3
    assert joint.motor == Motor(velocity=1, target=2, stiffness=3)
    joint.damping, joint.max_force, joint.target_velocity = 4, 5, 6
    assert joint.motor == Motor(velocity=6, target=2, stiffness=3, damping=4, max_force=5)


def test_many_joints_equal_the_same_added_one_by_one():
    rng = np.random.default_rng(0)
    anchors, axes, speeds = rng.normal(size=(3, 3)), rng.normal(size=(3, 3)), [1, 2, 3]
    limits, turns = np.sort(rng.normal(size=(3, 2))), rng.normal(size=(3, 4))
    (many, cubes), (single, twins) = row_of_cubes(3), row_of_cubes(3)
    cubes.rotation = twins.rotation = turns
    joints = many.add_joints(
        Hinge(anchors, axes, limits, Motor(velocity=speeds)), cubes, [None, *cubes[:2]], name=list("abc")
    )
    for i, b in enumerate([None, *twins[:2]]):
        kind = Hinge(anchors[i], axes[i], limits[i], Motor(velocity=speeds[i]))
        single.add_joint(kind, twins[i], b, name="abc"[i])
    assert contents(many) == contents(single)
    assert (joints.a.tolist(), joints.b.tolist()) == ([0, 1, 2], [-1, 0, 1])
    joints.motor = [None, Motor(target=1), joints[2].motor]
    assert list(joints.motor) == [None, Motor(target=1), Motor(velocity=3)]
    none = many.add_joints(Hinge(ORIGIN, UP), [])
    none.position = none.target = 1
    assert none.position.shape == none.velocity.shape == (0,)


KINDS_OF_ROWS = {
    "fixed": lambda point, axis, turn: Fixed(),
    "ball": lambda point, axis, turn: Ball(point, cone=1, motor=Motor(target=0, stiffness=abs(axis[..., 0]))),
    "slider": lambda point, axis, turn: Slider(axis, Limit(-1, abs(point[..., 0]), stiffness=2)),
    "spring": lambda point, axis, turn: Spring(point, axis, 5),
    "generic": lambda point, axis, turn: Generic(
        point, turn, {"x y": (0, 0), "rz": (5, 7)}, anchor_b=axis, rotation_b=turn[..., ::-1]
    ),
}


@pytest.mark.parametrize("name", KINDS_OF_ROWS)
def test_every_kind_is_the_same_in_bulk(name):
    rng, kind = np.random.default_rng(2), KINDS_OF_ROWS[name]
    points, axes, turns = rng.normal(size=(3, 3)), rng.normal(size=(3, 3)), rng.normal(size=(3, 4))
    (many, cubes), (single, twins) = row_of_cubes(4), row_of_cubes(4)
    cubes.rotation = twins.rotation = rng.normal(size=(4, 4))
    many.add_joints(kind(points, axes, turns), cubes[:3], cubes[3], drag=[1, 2, 3], collide=[1, 0, 1])
    for i in range(3):
        single.add_joint(kind(points[i], axes[i], turns[i]), twins[i], twins[3], drag=i + 1, collide=i != 1)
    assert contents(many) == contents(single)


@pytest.mark.parametrize("size", [1e-320, 1, 1e300])
@pytest.mark.parametrize("axis", [(0, 0, 1), (0, 0, -1), (2, -1, -2), (3, 4, 0)])
def test_the_frames_lie_where_the_kind_says(axis, size):
    world, (a, b) = row_of_cubes(2)
    a.rotation, b.rotation = (1, 2, 3, 4), (-4, 1, 0, 2)
    joint = world.add_joint(Hinge((1, 2, 3), np.multiply(axis, size)), a, b)
    assert np.array([joint.anchor_a, joint.anchor_b]) == pytest.approx(np.array([(1, 2, 3)] * 2), abs=1e-12)
    assert joint.axis == pytest.approx(axis / np.linalg.norm(axis), abs=1e-6)
    assert joint.position == pytest.approx(0, abs=1e-6)


def test_references_survive_random_removals():
    rng = np.random.default_rng(1)
    world, store = (world := jostle.World()), world._store
    ends, leaders, efforts = {}, {}, {}
    for _ in range(60):
        world.add_bodies(None, position=rng.normal(size=(3, 3)))
        for _ in range(4):
            a, b = world.bodies[rng.choice(len(world.bodies), 2, replace=False)]
            joint, other = world.add_joint(Hinge(ORIGIN, UP), a, b), world.joints[0]
            joint.apply_effort(joint.id)
            ends[joint.id], efforts[joint.id] = (a.id, b.id), joint.id
            if other != joint:
                world.couple(joint, other)
                leaders[joint.id] = other.id
        bodies, joints = (some[rng.random(len(some)) < 0.25] for some in (world.bodies, world.joints))
        world.remove([bodies, joints, joints])
        ends = {
            id: pair
            for id, pair in ends.items()
            if id not in joints.ids and not np.isin(pair, bodies.ids).any()
        }
        left, ids = world.joints, store.joints.view["id"]
        assert dict(zip(left.ids, zip(left.a, left.b, strict=True), strict=True)) == ends
        assert {ids[row]: value for row, _, value, _ in store.state.efforts.view} == {
            id: efforts[id] for id in ends
        }
        geared = {ids[follower]: ids[leader] for follower, leader, *_ in store.state.couplings.view}
        assert geared == {id: leader for id, leader in leaders.items() if id in ends and leader in ends}
    assert store.joints.numbering > 3 < store.bodies.numbering


def test_edits_are_announced():
    world, (a, b) = row_of_cubes(2)
    store, version = world._store, world._store.version
    joint = world.add_joint(Hinge(ORIGIN, UP, motor=Motor()), a, b)
    for name, value, is_dirty in ("target", 1, False), ("position", 1, False), ("collide", True, True):
        store.state.joints_changed = False
        setattr(joint, name, value)
        assert store.state.joints_changed == is_dirty
    store.joints.view["broken"] = True
    assert store.remove_broken().tolist() == [0]
    assert store.version == version + 5
    with pytest.raises(jostle.RemovedError, match="joint 0"):
        _ = joint.position


MISTAKES = [
    ("world.add_joint(Fixed(), a, a)", ValueError, "two different bodies"),
    ("world.add_joints(Fixed(), [a, b], b)", ValueError, "(row 1)"),
    ("world.add_joint(Fixed, a)", TypeError, "kind must be"),
    ("world.add_joint(Fixed(), None, b)", TypeError, "a must be a Body"),
    ("world.add_joint(Fixed(), a, stranger)", ValueError, "another world"),
    ("world.add_joint(Fixed(), a, colide=True)", TypeError, "did you mean 'collide'"),
    ("world.add_joint(Fixed(), a, break_force=nan)", ValueError, "break_force"),
    ("world.add_joints(Fixed(), [a, b], [b])", ValueError, "bodies_b has 1"),
    ("world.add_joints(Ball([UP] * 3), [a, b])", ValueError, "anchor must be a single value or have 2 rows"),
    (
        "world.add_joint(Slider(UP, motor=Motor(target=[1, 2])), a)",
        ValueError,
        "motor.target must be a single",
    ),
    ("Hinge(UP, ORIGIN)", ValueError, "axis must be a direction other than zero"),
    ("Hinge(UP, [UP, ORIGIN])", ValueError, "axis[1] must be a direction"),
    ("Hinge([UP] * 3, [UP] * 2)", ValueError, "anchor has 3, axis has 2"),
    ("Hinge((0, nan, 0), UP)", ValueError, "anchor must be finite"),
    ("Hinge(UP, UP, (1, -1))", ValueError, "low <= high"),
    ("Hinge(UP, UP, (inf, inf))", ValueError, "within reach"),
    ("Hinge(UP, UP, motor=2)", TypeError, "motor must be a Motor"),
    ("Ball(UP, cone=45)", ValueError, "cone must be between"),
    ("Distance(UP, ORIGIN, (-2, -1))", ValueError, "zero or positive"),
    ("Spring(UP, ORIGIN, -1)", ValueError, "stiffness"),
    ("Generic(UP, limits={'x rx': (0, 1)})", ValueError, "a key of limits"),
    ("Generic(UP, limits={'x y': (0, 1), 'y z': (0, 1)})", ValueError, "another joint"),
    ("Generic(UP, motors={'x y': Motor()})", ValueError, "a key of motors"),
    ("Motor(target=1, damping=1)", ValueError, "needs a stiffness"),
    ("Motor().velocity = 1", AttributeError, "cannot be changed"),
    ("hinge.limits = (0, nan)", ValueError, "low <= high"),
    ("hinge.limits = [(0, 1)] * 2", ValueError, "limits must be of shape"),
    ("hinge.target = 1", ValueError, "joint 0 has no motor"),
    ("hinge.position = inf", ValueError, "position must be finite"),
    ("hinge.postion = 1", AttributeError, "did you mean 'position'"),
    ("hinge.apply_effort(1, steps=0)", ValueError, "steps"),
    ("rope.position = -1", ValueError, "a length from zero up"),
    ("world.joints.position = 1", ValueError, "joint 2 (ball) has no position"),
    ("world.joints.apply_effort(1)", ValueError, "has no effort"),
    ("world.couple(hinge, hinge)", ValueError, "another joint than its leader"),
    ("world.couple(hinge, ball)", ValueError, "no position to couple"),
    ("world.couple(hinge, rope, nan)", ValueError, "ratio"),
    ("world.remove([hinge, a, 3])", TypeError, "got 3"),
]


@pytest.mark.parametrize(("code", "kind", "message"), MISTAKES, ids=[code for code, *_ in MISTAKES])
def test_a_mistake_changes_nothing(code, kind, message):
    world, (a, b) = row_of_cubes(2)
    kinds = {"hinge": Hinge(UP, UP), "rope": Distance(UP, ORIGIN, (0, 2)), "ball": Ball(UP)}
    names = {name: world.add_joint(joint, a, b) for name, joint in kinds.items()}
    names |= {"world": world, "a": a, "b": b, "stranger": row_of_cubes(1)[1][0], "nan": nan}
    before = contents(world)
    with pytest.raises(kind, match=re.escape(message)):
        exec(code, globals() | names)
    assert contents(world) == before
