"""Adding, reading, assigning and removing bodies through their handles."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.transform import Rotation

import jostle
from jostle.state.schema.body import BODY_COMPONENTS
from jostle.state.schema.tables import SETTINGS
from jostle.world.bodies import _BodyHandle
from jostle.world.keywords import BodyChanges, SettingKeywords
from jostle.world.stepping import Stepping

BOX = jostle.Box(1, 1, 1)

# For each component: its default on a unit box, and another value.
VALUES = {
    "shape": (BOX, jostle.Sphere(1)),
    "scale": (1, 2),
    "motion": ("dynamic", "kinematic"),
    "position": ((0, 0, 0), (1e9 + 0.1, 2, 3)),
    "rotation": ((0, 0, 0, 1), (0.5, 0.5, -0.5, 0.5)),
    "velocity": ((0, 0, 0), (1, 2, 3)),
    "angular_velocity": ((0, 0, 0), (3, 2, 1)),
    "density": (1000, 7),
    "mass": (1000, 3),
    "inertia": (np.eye(3) / 6 * 1000, [(2, 1, 0), (1, 2, 0), (0, 0, 3)]),
    "center_of_mass": ((0, 0, 0), (0, 0, -1)),
    "friction": (0.5, 0.25),
    "static_friction": (0.5, 0.75),
    "restitution": (0, 0.75),
    "rolling_friction": (0, 0.125),
    "friction_combine": ("geometric", "min"),
    "restitution_combine": ("max", "mean"),
    "surface_velocity": ((0, 0, 0), (1, 0, 0)),
    "one_way": ((0, 0, 0), (0, 0, 1)),
    "linear_damping": (0, 1),
    "angular_damping": (0, 2),
    "gravity_scale": (1, -1),
    "lock": ("", "y rx rz"),
    "layer": (1, 2**31),
    "mask": (2**32 - 1, 6),
    "group": (0, -3),
    "trigger": (False, True),
    "asleep": (False, True),
    "name": ("", "crâne"),
    "tag": (0, 2**63 - 1),
    "color": (None, (1, 0.5, 0)),
}


def test_the_types_cover_the_declarations():
    assert set(BODY_COMPONENTS) == set(_BodyHandle.__annotations__) == set(BodyChanges.__annotations__)
    assert set(SETTINGS) == set(Stepping.__annotations__)
    assert {*SETTINGS, "threads"} == set(SettingKeywords.__annotations__)
    assert all(getattr(jostle.Body, name).__doc__ for name in BODY_COMPONENTS)


@pytest.mark.parametrize("name", BODY_COMPONENTS)
def test_a_component_reads_as_it_was_given(name):
    world, (default, other) = jostle.World(), VALUES[name]
    bodies = world.add_bodies([BOX] * 5)
    if default is not None:
        assert_array_equal(getattr(bodies, name), [default] * 5)
    untouched = getattr(bodies[0], name)
    setattr(bodies[1], name, other)
    setattr(bodies[2:4], name, other)
    bodies[4:].set(**{name: [other]})
    world.add_body(**{"shape": BOX, name: other})
    world.add_bodies(**{"shape": BOX, name: [other] * 2})
    assert_array_equal(getattr(world.bodies, name), [untouched] + [other] * 7)
    assert_array_equal(getattr(bodies[1], name), other)


@pytest.mark.parametrize("name", BODY_COMPONENTS)
@pytest.mark.parametrize("count", [0, 1, 3, 4])
def test_a_reading_can_be_assigned_back(name, count):
    world = jostle.World()
    bodies = world.add_bodies([jostle.Plane(), BOX, None, jostle.Cone(1, 2)][:count], rotation=(1, 2, 3, 4))
    before = getattr(bodies, name)
    setattr(bodies, name, before)
    assert len(before) == count
    assert_array_equal(getattr(bodies, name), before)


def test_no_bodies_is_ordinary():
    world = jostle.World()
    none = world.add_bodies(BOX, position=[])
    none.apply_force((1, 0, 0), (0, 0, 0))
    none.apply_impulse((1, 0, 0), (0, 0, 0))
    none.move_to((1, 0, 0))
    world.remove(none)
    assert none == world.bodies == world.select([]) == none[[]]
    assert none.matrix.shape == none.interpolated(0.5).matrix.shape == (0, 4, 4)
    assert none.velocity_at((0, 0, 0)).shape == (0, 3)
    assert world.add_body(BOX).id == 0


def test_readings_are_read_only_copies():
    ball = jostle.World().add_body(BOX, friction=0.3)
    before = ball.position
    with pytest.raises(ValueError, match="read-only"):
        ball.position[2] = 1
    ball.position += (1, 2, 3)
    assert before.tolist() == [0, 0, 0] and ball.position.tolist() == [1, 2, 3]
    assert type(ball.position * 2) is np.ndarray
    assert [(value, type(value)) for value in (ball.friction, ball.layer, ball.trigger, ball.motion)] == [
        (0.3, float),
        (1, int),
        (False, bool),
        ("dynamic", str),
    ]


def test_any_array_like_goes_in():
    position = np.arange(12, dtype=">i2").reshape(3, 4)[:, ::-2].T
    turns = Rotation.random(2, random_state=0)
    bodies = jostle.World().add_bodies(
        (BOX for _ in range(2)), position=position, rotation=turns, name=np.array(["a", "b"]), lock="rz, x"
    )
    bodies.color = "red", "#0000ff"
    assert_array_equal(bodies.position, position)
    np.testing.assert_allclose(bodies.matrix[:, :3, :3], turns.as_matrix(), atol=1e-6)
    assert bodies.color.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert (bodies[1].name, bodies[1].lock) == ("b", "x rz")


@pytest.mark.parametrize("dtype", [str, object, "T"])
@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("color", ["red", "#0000ff"], [[1, 0, 0], [0, 0, 1]]),
        ("motion", ["static", "kinematic"], ["static", "kinematic"]),
        ("lock", ["rz x", ""], ["x rz", ""]),
        ("friction_combine", ["min", "max"], ["min", "max"]),
        ("restitution_combine", ["max", "min"], ["max", "min"]),
        ("name", ["a", "b"], ["a", "b"]),
    ],
)
def test_text_goes_in_as_an_array(name, texts, expected, dtype):
    world, array = jostle.World(), np.array(texts, dtype)
    assigned = world.add_bodies([BOX, BOX])
    if name != "name":  # The worlds of a batch share their names.
        batch = jostle.Batch(world, 2)
        setattr(batch.bodies, name, np.stack([array, array[::-1]]))
        assert getattr(batch.bodies, name).tolist() == [expected, expected[::-1]]
    setattr(assigned, name, array)
    assert getattr(assigned, name).tolist() == expected
    assert getattr(world.add_bodies(BOX, **{name: array}), name).tolist() == expected
    assert_array_equal(getattr(world.add_body(BOX, **{name: array[0, ...]}), name), expected[0])


def test_the_default_motion_depends_on_the_shape():
    world = jostle.World()
    shapes = [BOX, None, jostle.Plane(), jostle.HeightField(np.zeros((2, 2)), 1), BOX]
    bodies = world.add_bodies(shapes, trigger=[0, 0, 0, 0, 1])
    assert bodies.motion.tolist() == ["dynamic"] * 2 + ["static"] * 3


def test_static_bodies_stay_still():
    bodies = jostle.World().add_bodies(BOX, motion=["static", "dynamic", "kinematic"], velocity=(1, 0, 0))
    bodies.angular_velocity = 2, 0, 0
    bodies[2].motion = "static"
    assert bodies.velocity[:, 0].tolist() == [0, 1, 0]
    assert bodies.angular_velocity[:, 0].tolist() == [0, 2, 0]


def test_indexing_and_comparing():
    world = jostle.World()
    bodies = world.add_bodies([BOX] * 5)
    assert bodies[-1] == bodies[np.int8(4)] == world.body(4) == list(bodies)[4] != bodies[0]
    assert bodies[1::2] == bodies[[1, 3]] == bodies[bodies.ids % 2 == 1] == world.select([1, 3])
    assert len({bodies[0], world.body(0), jostle.World().add_body(BOX), bodies[:1], world.select([0])}) == 3
    assert bodies[1] in bodies and bodies[1] not in bodies[2:]
    world.add_body(BOX)
    assert (len(bodies), len(world.bodies)) == (5, 6)


def test_set_where():
    bodies = jostle.World().add_bodies([BOX] * 4)
    mask = np.array([True, False, True, False])
    bodies.set(mask, tag=[1, 2, 3, 4], group=[5, 6], layer=8)
    bodies.set([3, 1], tag=[7, 9])
    bodies[0].set(False, tag=99)
    assert bodies.tag.tolist() == [1, 9, 3, 7]
    assert bodies.group.tolist() == [5, 0, 6, 0] and bodies.layer.tolist() == [8, 1, 8, 1]


def test_handles_outlive_the_removal_of_others():
    world = jostle.World()
    bodies = world.add_bodies(BOX, tag=range(10))
    last = bodies[9]
    world.remove([bodies[:7], bodies[0]])
    assert bodies.alive.tolist() == [False] * 7 + [True] * 3
    assert (last.tag, bodies[7:].tag.tolist()) == (9, [7, 8, 9])
    assert world.select([8, 0, 7, 50, -1], missing="skip").ids.tolist() == [8, 7]
    assert world.add_body(BOX).id == 10


def test_names_follow_edits():
    world = jostle.World()
    bodies = world.add_bodies(BOX, name=["a", "b", "b"])
    assert world.body("a") == bodies[0]
    bodies[1].name = "c"
    world.remove(bodies[0])
    assert [world.body(name).id for name in "bc"] == [2, 1]
    assert world.add_body(BOX, name="a") == world.body("a")


def test_reprs():
    world = jostle.World()
    ball = world.add_body(jostle.Sphere(2), name="ball", position=(1, 0.5, 0))
    assert repr(ball) == "<Body 0 'ball': dynamic Sphere(radius=2.0) at (1, 0.5, 0)>"
    assert repr(world) == "<World of 1 body at 0 s>"
    assert repr(world.add_bodies([BOX] * 9)) == "<9 Bodies: ids [1, 2, 3, 4, 5, 6, ...]>"
    world.remove(ball)
    assert repr(ball) == "<Body 0, removed>"


def test_colors_are_read_as_in_css():
    bodies = jostle.World().add_bodies(BOX, position=np.zeros((4, 3)))
    bodies.color = "Teal", "#088", "rgb(0%, 50%, 50%)", "hsl(180, 100%, 20%)"
    assert np.round(255 * bodies.color).tolist() == [[0, level, level] for level in (128, 136, 128, 102)]
    for text in "rgb(300, 0, 0)", "rgb(1e999, 0, 0)", "currentColor", "oklch(0.5 0.1 20)", "":
        with pytest.raises(ValueError, match="CSS color"):
            bodies.color = text
