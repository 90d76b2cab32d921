"""Handles with a leading world axis."""

import copy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import Batch, Box, Hinge, Motor, Sphere
from jostle.state.schema.body import BODY_COMPONENTS

COUNT = 4


@pytest.fixture
def world():
    world = jostle.World()
    world.remove(world.add_body(None))
    world.add_body(jostle.Plane())
    arms = world.add_bodies(Box(0.8, 0.2, 0.2), position=[(0.5, 0, 2), (1.5, 0, 2)], name=["upper", "lower"])
    world.add_joints(Hinge([(0, 0, 2), (1, 0, 2)], (0, 1, 0), motor=Motor(target=0)), arms, [None, arms[0]])
    world.add_body(Sphere(0.5), position=(0, 3, 0.5), name="ball")
    world.add_body(Box(1, 1, 1), position=(0, -3, 0.5), motion="kinematic", name="lift")
    return world


def test_readings_are_the_worlds_with_a_leading_axis(world):
    batch = Batch(world, COUNT)
    for stepper in batch, world:
        stepper.step(3)
    of_bodies = [*BODY_COMPONENTS, "matrix", "alive", "contact_force"]
    of_joints = ["position", "velocity", "force", "anchor_a", "limits", "target", "kind", "friction", "motor"]
    for handle, names in [
        (world.bodies, [*of_bodies, "ids"]),
        (world.body("ball"), of_bodies),
        (world.joints, [*of_joints, "ids", "a", "b"]),
        (world.joints[1], of_joints),
    ]:
        for name in names:
            readings = getattr(batch[handle], name)
            assert len(readings) == COUNT and not readings.flags.writeable
            assert all((np.asarray(row) == getattr(handle, name)).all() for row in readings), name


def test_values_broadcast_with_the_worlds_first(world):
    batch = Batch(world, COUNT)
    arms, ball = batch[world.bodies[1:3]], batch[world.body("ball")]
    arms.friction = [0.25, 0.75]
    arms.mass = [[1], [2], [3], [4]]
    assert arms.friction.tolist() == [[0.25, 0.75]] * 4 and arms.mass[:, 1].tolist() == [1, 2, 3, 4]
    ball.scale = [1, 2, 1, 1]
    assert ball.mass[1] == pytest.approx(8 * ball.mass[0])
    ball.set(color=["red", "lime", "blue", "red"], shape=[Sphere(1), Box(1, 1, 1), None, Sphere(2)])
    assert ball.color[1].tolist() == [0, 1, 0] and isinstance(batch.world(1).body("ball").shape, Box)
    ball.rotation = Rotation.from_euler("z", [[0], [1], [2], [3]])
    assert ball.rotation[2, 2] == pytest.approx(np.sin(1))
    ball[:3].inertia = [[[1, 0, 0], [0, 2, 0], [0, 0, 3]]]
    arms.inertia = np.arange(1, 25).reshape(4, 2, 3)
    assert np.diag(arms.inertia[3, 1]).tolist() == [22, 23, 24] and ball.inertia[2, 1, 1] == 2
    ball.position += (0, 0, 1)
    ball[2].position = (7, 7, 7)
    assert ball.position[:, 2].tolist() == [1.5, 1.5, 7, 1.5] and ball[2].position.shape == (3,)
    assert world.body("ball").position[2] == 0.5


def test_set_picks_worlds(world):
    arms = Batch(world, COUNT)[world.bodies[1:3]]
    mask = np.array([True, False, True, False])
    arms.set(mask, tag=np.arange(8).reshape(4, 2), friction=[[0.125], [0.25]], restitution=0.5)
    assert arms.tag.tolist() == [[0, 1], [0, 0], [4, 5], [0, 0]]
    assert arms.friction[:, 1].tolist() == [0.125, 0.5, 0.25, 0.5]
    arms.set([3], velocity=[(1, 0, 0), (2, 0, 0)])
    assert arms.velocity[..., 0].tolist() == [[0, 0]] * 3 + [[1, 2]]
    arms.set(np.zeros(4, bool), position=(0, 0, 0))
    assert arms.position.any(axis=2).all()


def test_methods_act_in_each_world_as_alone(world):
    batch, amounts = Batch(world, COUNT), np.linspace(-0.4, 0.5, COUNT)

    def act(ball, lift, joints, amount):
        vector = amount[..., None] * (1, 2, 3)
        ball.apply_force(500 * vector, point=(0, 3, 1), steps=5)
        ball.apply_impulse(100 * vector)
        ball.apply_torque(vector)
        ball.apply_angular_impulse(vector)
        lift.move_to(vector - (0, 3, 0), Rotation.from_rotvec(vector), steps=20)
        joints.position = amount[..., None] * (1, -1)
        joints.velocity = amount[..., None] * (1, 1)
        joints.motor = Motor(target=[0.1, 0.2], stiffness=[500, 600])
        joints.target = amount[..., None] * (1, 2)
        joints.limits = [(-1, 1), (-2, 2)]
        joints.apply_effort(amount[..., None] * (50, 20), steps=4)

    handles = batch[world.body("ball")], batch[world.body("lift")], batch.joints
    act(*handles, amounts)
    batch.step(10)
    for i in range(COUNT):
        alone = copy.copy(world)
        act(alone.body("ball"), alone.body("lift"), alone.joints, amounts[i, ...])
        alone.step(10)
        assert batch.world(i).checksum() == alone.checksum()
        assert (handles[0].velocity_at((1, 1, 1))[i] == alone.body("ball").velocity_at((1, 1, 1))).all()
        assert (
            handles[0].interpolated(0.5).position[i] == alone.body("ball").interpolated(0.5).position
        ).all()


def test_a_broken_joint_is_dead_in_its_world_until_a_reset(world):
    batch = Batch(world, COUNT)
    elbow = batch[world.joints[1]]
    elbow.break_force = [np.inf, 1, 1, 1]
    batch.step(2)
    assert elbow.alive.tolist() == [True, False, False, False] and len(batch.world(1).joints) == 1
    assert (batch.events.broke.tolist(), batch.events.broke_world.tolist()) == ([1, 1, 1], [1, 2, 3])
    fallen = batch.world(2).checksum()
    elbow.apply_effort([1, 2, 3, 4])
    elbow.position = 0.5
    assert batch.world(2).checksum() == fallen and elbow.position[0] == pytest.approx(0.5)
    batch.reset(1)
    elbow.position = 0.25
    assert elbow.alive.tolist() == [True, True, False, False] and elbow.position[1] == pytest.approx(0.25)


def test_a_reset_leaves_unchanged_statics_alone(world):
    batch = Batch(world, COUNT)
    batch.step(5)
    batch.reset()
    batch.step()
    assert batch.stats.static_tree == "kept"
    floor = batch[world.bodies[0]]
    floor.position = (0, 0, -1)
    batch.reset([0, -1])
    assert batch.cast_rays((9, 9, 1), (0, 0, -1)).distance.tolist() == [1, 2, 2, 1]


def test_gravity_wakes_only_the_worlds_in_which_it_changes(world):
    world.sleep = True
    batch = Batch(world, 2)
    batch.step(60)
    batch.gravity = [(0, 0, -9.81), (0, 0, 1)]
    assert batch[world.body("ball")].asleep.tolist() == [True, False]


def test_queries_and_pictures_are_those_of_each_world(world):
    batch, ball = Batch(world, COUNT), world.body("ball")
    batch[ball].position = np.outer(np.arange(COUNT), (0.3, -0.5, 0.3)) + np.array([0, 2, 0.5])
    random = np.random.default_rng(0)
    origins, directions = random.uniform(2.5, 4, (COUNT, 1, 3)), random.normal(-1, 0.4, (50, 3))
    hits, blind = batch.cast_rays(origins, directions), batch.cast_rays(origins, directions, ignore=ball)
    near, images = batch.closest_points(origins), batch.render(origins[:, 0], (0, 0, 1), width=32, height=24)
    assert ball.id in hits.body and ball.id not in blind.body and images.color.shape == (COUNT, 24, 32, 3)
    for i in range(COUNT):
        alone = batch.world(i)
        for whole, part in [
            (hits, alone.cast_rays(origins[i, 0], directions)),
            (near, alone.closest_points(origins[i])),
            (images, alone.render(origins[i, 0], (0, 0, 1), width=32, height=24)),
        ]:
            for name, column in vars(part).items():
                np.testing.assert_array_equal(getattr(whole, name)[i], column, name)


def test_an_empty_world_makes_a_batch():
    batch = Batch(jostle.World(), 3)
    batch.step(2)
    batch.reset()
    assert batch.bodies.position.shape == (3, 0, 3) and len(batch.contacts.world) == 0
    assert not batch.cast_rays((0, 0, 0), (1, 0, 0)).hit.any() and len(batch.world(2).bodies) == 0


def test_a_large_batch_without_contacts_falls_freely():
    world = jostle.World()
    ball = world.add_body(Sphere(1))
    batch = Batch(world, 1000)
    batch.step(60)
    assert batch[ball].velocity[:, 2] == pytest.approx(-9.81, rel=1e-5)


def test_bad_input_is_named_and_changes_nothing(world):
    batch = Batch(world, COUNT)
    before, arms, other = batch.checksum(), batch[world.bodies[1:3]], jostle.World()
    stranger = other.add_bodies(Sphere(1), position=np.eye(3))[2]
    for error, words, act in [
        (ValueError, "count", lambda: Batch(world, 0)),
        (TypeError, "World", lambda: Batch(batch, 2)),
        (TypeError, r"batch.world\(i\)", lambda: batch[0]),
        (ValueError, "was not in the world", lambda: batch[stranger]),
        (ValueError, "was not in the world", lambda: batch[world.add_body(Sphere(1))]),
        (ValueError, r"mass must broadcast to \(4, 2\)", lambda: setattr(arms, "mass", [1, 2, 3, 4])),
        (ValueError, "friction", lambda: arms.set(position=(1, 1, 1), friction=[[1], [1], [-1], [1]])),
        (ValueError, "position", lambda: setattr(arms, "position", np.zeros((4, 2, 2)))),
        (AttributeError, "did you mean 'position'", lambda: setattr(arms, "positon", 1)),
        (ValueError, "gravity", lambda: setattr(batch, "gravity", np.zeros((3, 3)))),
        (ValueError, "where", lambda: batch.reset([4])),
        (ValueError, "where", lambda: batch.reset([True, False])),
        (ValueError, "index", lambda: batch.world(4)),
        (ValueError, "4 worlds first", lambda: batch.cast_rays(np.zeros((5, 3)), (0, 0, 1))),
        (ValueError, "number of worlds", lambda: batch.restore(world.snapshot())),
        (ValueError, "other bodies", lambda: batch.restore(Batch(other, COUNT).snapshot())),
    ]:
        with pytest.raises(error, match=words):
            act()
    assert batch.checksum() == before
    world.on("pairs")(lambda world, rows: None)
    with pytest.raises(ValueError, match="hooks"):
        Batch(world, 2)
