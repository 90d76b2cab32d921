"""Each mistake gets an error that names its cause, and leaves the world as it was."""

import re

import numpy as np
import pytest

import jostle

# fmt: off
MISTAKES = [
    ("world.add_body(box, position=(0, nan, 0))", ValueError, "position must be finite"),
    ("crates.position = [(0, 0, 0), (0, inf, 0)]", ValueError, "position[1] must be finite"),
    ("crates.set(friction=1, velocity=(1e39, 0, 0))", ValueError, "velocity must be between"),
    ("world.add_body(jostle.Box(1, -1, 1))", ValueError, "y must be positive"),
    ("ball.scale = -1", ValueError, "scale must be positive"),
    ("crates.mass = 1, 0", ValueError, "mass[1] must be positive"),
    ("ball.mass = nan", ValueError, "mass must be positive"),
    ("ball.set(mass=1, density=1)", ValueError, "mass and density"),
    ("crates.set(scale=(1, 1e6), density=1e12)", ValueError, "mass[1] must be between"),
    ("ball.inertia = 1, 0, 1", ValueError, "inertia must be positive"),
    ("ball.inertia = [(1, 2, 0), (2, 1, 0), (0, 0, 1)]", ValueError, "inertia must be positive definite"),
    ("ball.inertia = [(2, 1, 0), (0, 2, 0), (0, 0, 1)]", ValueError, "inertia must be symmetric"),
    ("ball.inertia = [(2, nan, 0), (0, 2, 0), (0, 0, 1)]", ValueError, "inertia must be finite"),
    ("ball.inertia = 1", ValueError, "inertia must be of shape"),
    ("ball.rotation = 0, 0, 0, 0", ValueError, "rotation must be a quaternion"),
    ("ball.position = 1, 2", ValueError, "position must be of shape (3,), got shape (2,)"),
    ("crates.position = [(0, 0, 0)]", ValueError, "position must be of shape (3,) or of shape (2, 3)"),
    ("crates.set([True, False], tag=[1, 2, 3])", ValueError, "tag must be"),
    ("world.add_body(box, position=[(0, 0, 0)] * 2)", ValueError, "position must be of shape (3,)"),
    ("world.add_bodies([box] * 3, mass=[1, 2])", ValueError, "shape has 3, mass has 2"),
    ("world.add_bodies([box] * 3, mass=[1])", ValueError, "shape has 3, mass has 1"),
    ("world.add_bodies([box, 'box'])", TypeError, "shape[1] must be a shape"),
    ("world.add_body(jostle.Box)", TypeError, "shape must be a shape"),
    ("world.add_body(mesh)", ValueError, "motion must be given for a Mesh"),
    ("world.add_bodies([box, jostle.Plane()], motion='dynamic')", ValueError, "motion[1] must be 'static'"),
    ("ball.shape = jostle.Plane()", ValueError, "for a Plane"),
    ("ball.motion = 'fixed'", ValueError, "motion must be one of 'dynamic'"),
    ("crates.lock = 'x', 'xy'", ValueError, "lock[1] must be some of"),
    ("ball.friction = -1", ValueError, "friction must be between 0"),
    ("ball.friction = '1'", TypeError, "friction must be numeric"),
    ("ball.name = 5", TypeError, "name must be a string"),
    ("ball.tag = 1.5", ValueError, "tag must be an integer"),
    ("ball.layer = 2**32", ValueError, "layer must be between"),
    ("ball.color = 255, 0, 0", ValueError, "color must be between 0 and 1"),
    ("ball.color = 'reddish'", ValueError, "color must be a CSS color"),
    ("world.add_body(box, postion=(0, 0, 1))", TypeError, "did you mean 'position'"),
    ("crates.set(friction=1, restituton=1)", TypeError, "did you mean 'restitution'"),
    ("ball.postion = 0, 0, 1", AttributeError, "did you mean 'position'"),
    ("crates.velocty", AttributeError, "did you mean 'velocity'"),
    ("world.gravty = 0, 0, 0", AttributeError, "did you mean 'gravity'"),
    ("jostle.World(thread=1)", TypeError, "did you mean 'threads'"),
    ("ball.id = 4", AttributeError, "'id'"),
    ("world.time = 4", AttributeError, "'time'"),
    ("world.dt = 0", ValueError, "dt must be positive"),
    ("world.substeps = 0", ValueError, "substeps must be between 1 and"),
    ("world.gravity = -9.81", ValueError, "gravity must be of shape (3,)"),
    ("world.threads = 0", ValueError, "threads must be between 1 and"),
    ("world.step(-1)", ValueError, "count must be between 0 and"),
    ("world.step(1 / 60)", ValueError, "count must be an integer"),
    ("gone.position", jostle.RemovedError, "body 3 has been removed"),
    ("gone.position = 0, 0, 0", jostle.RemovedError, "body 3"),
    ("gone.apply_force((0, 0, 1))", jostle.RemovedError, "body 3"),
    ("everything.friction = 1", jostle.RemovedError, "body 3"),
    ("world.remove([ball, gone])", jostle.RemovedError, "body 3"),
    ("world.body(3)", jostle.RemovedError, "body 3"),
    ("world.select([0, 9])", ValueError, "no body with id 9"),
    ("world.select([0], missing='ignore')", ValueError, "missing must be one of"),
    ("world.body('bal')", ValueError, "did you mean 'ball'"),
    ("world.body('crate')", ValueError, "more than one body is named 'crate': ids [1, 2]"),
    ("world.remove([ball, jostle.World().add_body(box)])", ValueError, "belongs to another world"),
    ("world.remove(0)", TypeError, "must be a Body or Bodies"),
    ("crates[2]", IndexError, "2"),
    ("crates[0.5]", TypeError, "an index must be"),
    ("crates[[True]]", ValueError, "a mask must be of shape (2,)"),
    ("ball.apply_force((nan, 0, 0))", ValueError, "force must be finite"),
    ("ball.apply_force((1e30, 0, 0), (0, 1e12, 0))", ValueError, "the force's torque"),
    ("ball.apply_torque((1, 0, 0), steps=0)", ValueError, "steps must be between 1 and"),
    ("crates.apply_impulse([(1, 0, 0), (1e30, 0, 0)])", ValueError, "after the impulse[1]"),
    ("ball.move_to((1, 0, 0))", ValueError, "motion must be 'kinematic' for move_to"),
    ("ball.interpolated(2)", ValueError, "alpha must be between 0 and 1"),
]
# fmt: on


@pytest.fixture
def scene():
    world, box = jostle.World(), jostle.Box(1, 1, 1)
    names = {"jostle": jostle, "nan": np.nan, "inf": np.inf, "world": world, "box": box}
    names["mesh"] = jostle.Mesh(np.eye(3), [(0, 1, 2)])
    names["ball"] = world.add_body(jostle.Sphere(1), name="ball", asleep=True)
    names["crates"] = world.add_bodies([box] * 2, name="crate")
    names["gone"], names["everything"] = world.add_body(box), world.bodies
    world.remove(names["gone"])
    return names


def contents(world):
    store, state = world._store, world._store.state
    arrays = [array.view.tobytes() for array in (state.bodies, state.worlds, state.pushes, state.moves)]
    objects = [column.tolist() for column in store.bodies.objects.values()]
    return arrays, objects, state._memory.tobytes(), store.version, store.bodies.next_id, world.threads


@pytest.mark.parametrize(("code", "kind", "message"), MISTAKES, ids=[code for code, *_ in MISTAKES])
def test_a_mistake_changes_nothing(scene, code, kind, message):
    before = contents(scene["world"])
    with pytest.raises(kind, match=re.escape(message)):
        exec(code, scene)
    assert contents(scene["world"]) == before


@pytest.mark.parametrize(
    "code",
    [
        "world.add_body(box)",
        "world.remove(ball)",
        "world.dt = 1",
        "world.threads = 1",
        "ball.tag = 1",
        "ball.apply_force((1, 0, 0))",
        "ball.apply_impulse((1, 0, 0))",
    ],
)
def test_a_busy_world_can_be_read_but_not_changed(scene, code):
    before = contents(scene["world"])
    with scene["world"]._store.forbidding_edits("a hook"), pytest.raises(RuntimeError, match="during a hook"):
        exec(code, scene)
    assert contents(scene["world"]) == before and scene["ball"].name == "ball"


@pytest.mark.parametrize(
    "rows", [{"tag": range(10**12)}, {"position": np.broadcast_to(np.zeros(3), (10**12, 3))}]
)
def test_too_many_bodies_are_refused_before_they_take_memory(rows):
    with pytest.raises(ValueError, match=f"at most 134217728 bodies, but {next(iter(rows))} has"):
        jostle.World().add_bodies(None, **rows)
