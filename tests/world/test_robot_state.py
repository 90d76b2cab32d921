"""Robots as part of the state: found again in every copy of a world, reset, and sensed."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from urdf_files import collision, inertial, joint, link, write

import jostle


@pytest.fixture
def arm(tmp_path):
    limit = '<limit lower="0.2" upper="9" effort="50" velocity="1.5"/>'
    return write(
        tmp_path,
        link("base"),
        link("arm", inertial(2, xyz="0.25 0 0"), collision(xyz="0.25 0 0")),
        link("tool"),
        joint("shoulder", "revolute", "base", "arm", limit),
        joint("wrist", "fixed", "arm", "tool", xyz="0.5 0.1 0.2", rpy="1 2 3"),
    )


def reloaded(world, folder):
    world.save(folder / "world.npz")
    return jostle.load(folder / "world.npz")


def restored(world, folder):
    (twin := jostle.World()).restore(world.snapshot())
    return twin


TWINS = {
    "file": reloaded,
    "snapshot": restored,
    "pickle": lambda world, _: pickle.loads(pickle.dumps(world)),
    "copy": lambda world, _: copy.copy(world),
    "batch": lambda world, _: pickle.loads(pickle.dumps(jostle.Batch(world, 3))).world(2),
}


@pytest.mark.parametrize("route", TWINS)
def test_a_twin_has_the_robots(arm, tmp_path, route):
    world = jostle.World()
    doomed = world.add_bodies(None, position=np.zeros((20, 3)))
    robots = [world.add_urdf(arm, (0, y, 1)) for y in range(3)]
    world.remove([doomed, robots.pop(0).bodies])
    world.step(10)
    assert world.robots == robots
    twin = TWINS[route](world, tmp_path)
    assert twin.checksum() == world.checksum()
    for robot, other in zip(robots, twin.robots, strict=True):
        assert [link.name for link in other.links] == ["base", "arm", "tool"]
        assert np.array_equal(other.link("tool").matrix, robot.link("tool").matrix)
        assert np.array_equal(other.link("tool").acceleration, robot.link("tool").acceleration)
        assert other.joint("shoulder").position > 0.3
        other.reset()
        assert other.joints.position == pytest.approx([0.2]) and not other.joints.velocity.any()


def test_a_pickled_robot_follows_its_world(arm):
    world = jostle.World()
    robot, twin = pickle.loads(pickle.dumps((world.add_urdf(arm), world)))
    assert twin.robots == [robot] != world.robots


def test_a_removed_robot_leaves_nothing_and_comes_back_with_a_restore(arm):
    world = jostle.World()
    robot = world.add_urdf(arm)
    before, record = world.snapshot(), weakref.ref(robot._record)
    world.remove(robot.bodies[1])
    assert world.robots == [robot]
    world.robots[0].reset()
    world.remove(robot.bodies)
    assert world.robots == [] and not len(world._store.state.accelerations)
    with pytest.raises(jostle.RemovedError, match="robot 'test'"):
        robot.reset()
    world.restore(before)
    assert world.robots == [robot]
    robot.reset()
    world.remove(robot.bodies)
    del robot, before
    gc.collect()
    assert record() is None


def test_a_reset_forgets_whole_turns(arm):
    world = jostle.World()
    robot = world.add_urdf(arm, (1, 2, 3), (0, 0, 1, 1))
    start = robot.link("tool").matrix
    robot.joints.position = 7.0
    robot.reset()
    assert robot.joints.position == pytest.approx([0.2]) and np.array_equal(robot.link("tool").matrix, start)
    with pytest.raises(ValueError, match="no keyframe 'home'"):
        robot.reset("home")


def test_acceleration_is_the_change_of_a_links_velocity(arm):
    world = jostle.World()
    robot = world.add_urdf(arm, (0, 0, 1), (1, 2, 3, 9))
    tool = robot.link("tool")
    assert not tool.acceleration.any()
    world.step(9)
    before, earlier, then = tool.velocity, world.snapshot(), tool.acceleration
    world.step()
    expected = (tool.velocity - before) / world.dt
    robot.joints.velocity = 0  # An edit leaves the last step as it was.
    assert np.linalg.norm(expected) > 5 and tool.acceleration == pytest.approx(expected, abs=1e-3)
    world.restore(earlier)
    assert np.array_equal(tool.acceleration, then)


def test_merged_links_each_feel_their_own_contacts(tmp_path):
    """A beam on two feet, with its mass a quarter of the way from one to the other."""
    path = write(
        tmp_path,
        link("beam", inertial(4, (1, 1, 1), xyz="0.25 0 0"), collision(xyz="0.5 0 0.3")),
        *(link(name, collision('<sphere radius="0.1"/>')) for name in ("near", "far")),
        joint("a", "fixed", "beam", "near"),
        joint("b", "fixed", "beam", "far", xyz="1 0 0"),
    )
    world = jostle.World(gravity=(0, 0, -10))
    world.add_body(jostle.Plane())
    robot = world.add_urdf(path, (0, 0, 0.1))
    batch = jostle.Batch(world, 2)
    batch.gravity = [(0, 0, -10), (0, 0, -5)]
    for each in world, batch:
        each.step(60)
    assert [link.contact_force[2] for link in robot.links] == pytest.approx([0, 30, 10], abs=0.1)
    assert batch[robot].link("far").contact_force[:, 2] == pytest.approx([10, 5], abs=0.1)


def test_a_robot_in_a_batch(arm):
    world = jostle.World()
    world.add_body(jostle.Sphere(1), position=(9, 9, 9))
    robot = world.add_urdf(arm)
    batch = jostle.Batch(world, 3)
    robots = batch[robot]
    assert batch.robots == [robots] and robots.control.shape == (3, 0)
    assert (robots.bodies.mass.shape, robots.joints.position.shape) == ((3, 2), (3, 1))
    for each in world, batch:
        each.step(10)
    assert (robots.link("tool").acceleration == robot.link("tool").acceleration).all()
    robots.reset(where=[False, True, False])
    fallen = robot.joint("shoulder").position
    assert robots.joint("shoulder").position == pytest.approx([fallen, 0.2, fallen])
    batch.reset(0)
    assert robots.link("tool").acceleration.any(axis=1).tolist() == [False, True, True]
    with pytest.raises(ValueError, match="not in the world that this batch copied"):
        batch[world.add_urdf(arm)]


def test_velocity_limits_are_taken_on_request(arm):
    world = jostle.World()
    for asked in False, True:
        world.add_urdf(arm, velocity_limits=asked)
    assert world._store.joints.view["axes"]["max_velocity"].min(axis=1).tolist() == [np.inf, 1.5]
