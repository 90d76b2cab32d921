"""Direct calls: every form of an argument means the same, and no shortcut changes a result."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle

BOX, UP = jostle.Box(1, 1, 1), (0, 0, 1)


@pytest.mark.parametrize(
    "value",
    [
        [1, 2, 3.0],
        range(1, 4),
        (np.int8(1), np.float16(2), 3),
        np.array([1, 2, 3], np.uint8),
        np.array([1, 2, 3], ">f4"),
        np.array([[3, 0], [2, 0], [1, 0.0]])[::-1, 0],
        np.array([1, 2, 3], object),
        np.array([[1.0, 2, 3]] * 2).T.copy().T,
        [np.array([1, 2, 3]), (1, 2, 3)],
    ],
)
def test_every_form_of_a_vector_is_taken(value):
    bodies = jostle.World().add_bodies([BOX] * 2, mass=1)
    bodies.velocity = value
    bodies.apply_impulse(value)
    assert bodies.velocity.tolist() == [[2, 4, 6]] * 2


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ((True, False, True), TypeError),
        (np.ones(3, bool), TypeError),
        ((1, "2", 3), TypeError),
        ((1, None, 3), TypeError),
        ((1, 2j, 3), TypeError),
        (b"abc", TypeError),
        ((1, (2, 3), 4), ValueError),
        ((1, 10**400, 3), ValueError),
        (np.ones((1, 3)), ValueError),
        ((1, 2, 3, 4), ValueError),
        (1.0, ValueError),
    ],
)
def test_what_is_no_vector_is_refused(value, kind):
    world = jostle.World()
    body = world.add_body(BOX)
    for call in body.apply_force, lambda point: world.cast_ray(point, UP), body.velocity_at:
        with pytest.raises(kind):
            call(value)


def test_readings_are_apart_from_each_other():
    bodies = jostle.World().add_bodies([BOX] * 2, trigger=[True, False], position=[UP, (0, 0, 2)])
    first, second = bodies[0].position, bodies[1].position
    assert (bodies[0].trigger, bodies[1].trigger, bytes([0])[0]) == (True, False, 0)
    assert (first[2], second[2]) == (1, 2)


def test_a_force_may_last_the_most_steps():
    world = jostle.World()
    world.add_body(BOX).apply_force(UP, steps=2**31 - 1)
    assert world._store.state.pushes.view["steps"].tolist() == [2**31 - 1]


def test_one_body_is_added_as_one_of_many_is():
    keywords = {
        "position": (1, 2, 3),
        "rotation": (1, 2, 3, 4),
        "velocity": UP,
        "name": "a",
        "tag": 2**62 + 1,
    }
    cases = [
        {},
        {"mass": 1},
        {"density": 1},
        {"mass": 1, "motion": "static"},
        {"trigger": True},
        {"scale": 2},
    ]
    cases += [{"inertia": (1, 2, 3)}, {"center_of_mass": UP, "lock": "x"}]
    one, many = jostle.World(), jostle.World()
    for case in cases * 2:
        one.add_body(jostle.Box(1, 2, 3), **keywords, **case)
        many.add_bodies([jostle.Box(1, 2, 3)], **keywords, **case)
    assert one.checksum() == many.checksum()
    with pytest.raises(TypeError, match="mass must be numeric"):
        one.add_body(jostle.Box(1, 2, 3), mass=True)


def test_a_joint_has_an_axis_and_an_effort():
    world, turn = jostle.World(gravity=(0, 0, -10)), Rotation.from_rotvec((0.3, 0.2, -1))
    base = world.add_body(None, motion="static")
    arm, cart, bob = world.add_bodies(BOX, position=[(2, 0, 0), (0, 5, 0), (0, -5, -2)], mass=3)
    world.add_joint(jostle.Hinge((0, 0, 0), (0, -2, 0), motor=jostle.Motor(target=0)), arm, base, exact=True)
    world.add_joint(jostle.Slider((1, 0, 0)), cart).apply_effort(7, steps=60)
    world.add_joint(jostle.Distance(bob.position, (0, -5, 0)), bob)
    world.step(30)
    assert world.joints.effort == pytest.approx([60, 7, 0], rel=1e-3)
    assert world.joints.axis == pytest.approx(np.array([(0, -1, 0), (1, 0, 0), (0, 0, -1)]), abs=1e-4)
    base.rotation = turn
    assert world.joints[0].axis == pytest.approx(turn.apply((0, -1, 0)), abs=1e-6)
    ball = world.add_joint(jostle.Ball(UP), bob, armature=2, max_velocity=3)
    assert (ball.armature, ball.max_velocity, world.joints[0].max_velocity) == (2, 3, np.inf)
    assert world._store.joints.view["axes"]["armature"][-1].tolist() == [0, 0, 0, 2, 2, 2, 0, 0]
    for name in "axis", "effort":
        with pytest.raises(ValueError, match=f"has no {name}"):
            getattr(ball, name)


def edit(world, rng, snapshots):
    """Make a random edit that concerns the trees, the moves or the sleepers."""
    bodies, place = world.bodies[1:], rng.uniform((-5, -5, 0.5), (5, 5, 2))
    body, motion = bodies[rng.integers(len(bodies))], rng.choice(["static", "dynamic", "kinematic"])
    edits = [
        lambda: world.add_body(BOX, position=place, motion=motion, asleep=rng.random() < 0.5),
        lambda: world.remove(body),
        lambda: body.set(position=place),
        lambda: body.set(motion=motion),
        lambda: body.set(asleep=True),
        lambda: body.apply_impulse(place * 100, place),
        lambda: body.move_to(place, steps=20) if body.motion == "kinematic" else body.apply_force(place),
        lambda: snapshots.append(world.snapshot()),
        lambda: world.restore(snapshots[-1]),
    ]
    edits[rng.integers(len(edits))]()


@pytest.mark.parametrize("settings", [{}, {"sleep": True}, {"sleep": True, "incremental_dynamic": True}])
def test_queries_between_edits_see_a_fresh_world_and_leave_no_trace(settings):
    checksums = []
    for is_asked in False, True:
        rng, world, rays = np.random.default_rng(0), jostle.World(**settings), np.random.default_rng(1)
        world.add_body(jostle.Plane())
        world.add_bodies(BOX, position=np.indices((6, 6, 1)).reshape(3, -1).T * 2 + (-5, -5, 0.5))
        snapshots, history = [world.snapshot()], []
        for _ in range(60):
            world.step(int(rng.integers(12)))
            for _ in range(6):
                edit(world, rng, snapshots)
                if is_asked:
                    origins, directions = rays.uniform(-5, 5, (2, 30, 3)) + np.array(
                        [[(0, 0, 6)], [(0, 0, -5)]]
                    )
                    seen, fresh = (one.cast_rays(origins, directions) for one in (world, copy.copy(world)))
                    assert (seen.body.tolist(), seen.distance.tolist()) == (
                        fresh.body.tolist(),
                        fresh.distance.tolist(),
                    )
            history.append(world.checksum())
        checksums.append(history)
    assert checksums[0] == checksums[1]


def test_a_ray_after_an_edit_builds_nothing_else():
    world = jostle.World()
    bodies = world.add_bodies(BOX, position=[(2 * i, 0, 0) for i in range(50)])
    world.cast_ray(UP, UP)
    world._driver.build_between_steps = None
    for i in range(1, 10):
        bodies[i].position, added = (0, 0, 30 - 2 * i), world.add_body(BOX, position=(0, 2 * i, 0))
        assert (
            world.cast_ray(UP, UP).body == bodies[i] and world.cast_ray((0, 99, 0), (0, -1, 0)).body == added
        )


def test_handles_work_after_their_world_is_gone_or_pickled():
    world = jostle.World(sleep=True)
    bodies = world.add_bodies([BOX] * 2, asleep=True)
    bodies[0].friction = 1
    twins = pickle.loads(pickle.dumps(bodies))
    del world
    for handle in bodies, twins:
        handle.asleep = True
        handle[1].velocity = UP
        assert handle.velocity[:, 2].tolist() == [0, 1]


PROGRAM = """
import jostle
world = jostle.World()
a, b = world.add_bodies(None, position=[(1, 0, 0), (2, 0, 0)], rotation=(1, 2, 3, 4))
joints = world.add_joints(jostle.Hinge([(0, 0, 0), (1, 1, 0)], (0, 0, 1)), [a, b], [None, a])
joints.position, joints.velocity = (1, 2), 3
b.apply_impulse((1, 2, 3), (0, 0, 0))
world.remove(world.add_body(None, velocity=(1, 0, 0)))
print(world.checksum(), joints.position.tolist(), b.matrix.tolist())
"""


def test_the_interpreter_gives_the_same_bits(capsys):
    exec(PROGRAM, {})
    environment = os.environ | {"JOSTLE_INTERPRET": "1"}
    run = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert run.stdout == capsys.readouterr().out, run.stderr
