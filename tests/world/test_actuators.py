"""The controls of a model's actuators as state: kept, rewound, batched, and gone with their joints."""

import numpy as np
import pytest
from specimen import add_crane

import jostle


def test_controls_hold_rewind_and_reset():
    world = jostle.World()
    first, crane = add_crane(world), add_crane(world)
    assert (crane.actuators, crane.keyframes) == (["turn", "winch"], ["raised"])
    crane.control = 5, 0.25
    before = world.snapshot()
    crane.reset("raised")
    assert crane.control == pytest.approx([0.5, -0.2]) and not first.control.any()
    world.restore(before)
    assert world.robots[1].control.tolist() == [5, 0.25]
    crane.control += 1
    assert crane.control.tolist() == [6, 1.25]
    crane.reset()
    assert not crane.control.any()


@pytest.mark.parametrize("value", [[1, 2, 3], [0, np.nan], [[1, 2]], "up", [0, 1e40]])
def test_a_bad_control_changes_nothing(value):
    crane = add_crane(jostle.World())
    with pytest.raises((ValueError, TypeError), match="control"):
        crane.control = value
    assert not crane.control.any()


def test_an_actuator_goes_with_any_of_its_joints_and_the_others_stay():
    world = jostle.World()
    cranes = [add_crane(world) for _ in range(3)]
    crane = cranes.pop()
    crane.control = 1, 2
    world.remove([other.bodies for other in cranes])  # which renumbers both tables
    assert crane.control.tolist() == [1, 2]
    world.remove(crane.joint("reach"))
    crane.control = 3, 4
    assert crane.control.tolist() == world.robots[0].control.tolist() == [3, 0]
    assert world._store.joints.tendons.view["actuator"].tolist() == [-1, 0]
    world.remove(crane.bodies)
    assert not len(world._store.joints.tendons)
    with pytest.raises(jostle.RemovedError):
        crane.control = 0


def test_each_world_of_a_batch_has_its_own_controls_and_keeps_its_bits():
    world = jostle.World()
    crane = add_crane(world)
    crane.control = 0.1
    batch = jostle.Batch(world, 3)
    cranes = batch[crane]
    cranes.control = controls = [[1, 0], [0, -0.25], [-1, -0.125]]
    crane.control = controls[2]
    for each in world, batch:
        each.step(20)
    assert batch.world(2).checksum() == world.checksum()
    assert np.sign(cranes.joint("slew").position.round(2)).tolist() == [1, 0, -1]
    batch.reset(0)
    cranes.reset("raised", where=1)
    assert cranes.control == pytest.approx(np.array([[0.1, 0.1], [0.5, -0.2], controls[2]]))
    cranes.control = [[1], [2], [3]]
    assert cranes.control.tolist() == [[1, 1], [2, 2], [3, 3]]


def test_a_robot_goes_on_without_a_part_of_its_scene():
    crane = add_crane(world := jostle.World())
    before = world.snapshot()
    world.remove(crane.link("load").body)
    crane.reset("raised")
    assert (len(crane.bodies), crane.mass_matrix().shape, world.robots) == (4, (3, 3), [crane])
    world.restore(before)
    assert len(crane.bodies) == 5


def test_a_control_wakes_its_robot():
    world = jostle.World(sleep=True)
    crane = add_crane(world)
    crane.bodies[1:].asleep = True
    crane.control = 1, 0
    world.step(30)
    assert crane.joint("slew").velocity > 0.5


def test_a_new_limit_is_not_soft_in_mujocos_way():
    crane = add_crane(world := jostle.World())
    assert np.count_nonzero(world._store.joints.view["axes"]["limit_impedance"]) == 2
    crane.joints[1:].limits = jostle.Limit(-1, 1)
    assert not world._store.joints.view["axes"]["limit_impedance"].any()
