"""Assigning joints' positions and velocities, against forward kinematics by SciPy."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import Distance, Fixed, Generic, Hinge, Slider, Spring

UP = (0, 0, 1)


class Tree:
    """Random links, each on a hinge or a slider to an earlier one. The first floats, or is static."""

    def __init__(self, seed, floating, count=12):
        rng = self.rng = np.random.default_rng(seed)
        self.world = jostle.World()
        self.links = self.world.add_bodies(
            jostle.Box(1, 1, 1),
            position=rng.normal(size=(count, 3)),
            rotation=rng.normal(size=(count, 4)),
            center_of_mass=rng.normal(size=(count, 3)),
            motion=["dynamic" if floating else "static"] + ["dynamic"] * (count - 1),
        )
        self.start, self.plan = self.links.matrix, []
        for child in range(1, count):
            parent, anchor, axis = int(rng.integers(max(child - 3, 0), child)), *rng.normal(size=(2, 3))
            turns = rng.random() < 0.7
            self.plan.append((parent, anchor, axis / np.linalg.norm(axis), turns))
            self.world.add_joint(Hinge(anchor, axis) if turns else Slider(axis), *self.links[[child, parent]])

    def poses(self, positions):
        motions = [np.eye(4)]
        for (parent, anchor, axis, turns), position in zip(self.plan, positions, strict=True):
            own = np.eye(4)
            own[:3, :3] = Rotation.from_rotvec(axis * position * turns).as_matrix()
            own[:3, 3] = anchor - own[:3, :3] @ anchor if turns else axis * position
            motions.append(motions[parent] @ own)
        return motions @ self.start


@pytest.mark.parametrize("floating", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_tree_follows_its_joints(seed, floating):
    tree = Tree(seed, floating)
    joints, positions, rates = tree.world.joints, *tree.rng.uniform(-9, 9, (2, 11))
    joints.velocity = rates
    order = tree.rng.permutation(11)
    joints[order].position = positions[order] / 2
    joints[order[:4]].position = positions[order[:4]]
    for place in order[4:]:
        joints[place].position = positions[place]
    assert tree.links.matrix == pytest.approx(tree.poses(positions), abs=2e-4)
    assert joints.position == pytest.approx(positions, abs=1e-4)
    assert joints.velocity == pytest.approx(rates, abs=1e-3)
    rate = (tree.poses(positions + 1e-6 * rates) - tree.poses(positions - 1e-6 * rates)) / 2e-6
    assert tree.links.velocity_at(tree.links.position) == pytest.approx(rate[:, :3, 3], abs=5e-3)


def cubes(count):
    world = jostle.World()
    return world, world.add_bodies(jostle.Box(1, 1, 1), position=[(i + 1, 0, 0) for i in range(count)])


def test_welds_and_rods_carry_along_but_springs_and_ropes_do_not():
    world, bodies = cubes(5)
    hinge, first = world.add_joint(Hinge((0, 0, 0), UP), bodies[0]), bodies[0].position
    kinds = (
        Fixed(),
        Distance(first, (3, 0, 0)),
        Spring(first, (4, 0, 0), 1),
        Distance(first, (5, 0, 0), (0, 9)),
    )
    for kind, other in zip(kinds, bodies[1:], strict=True):
        world.add_joint(kind, bodies[0], other)
    hinge.position = math.pi / 2
    assert bodies.position[:, :2] == pytest.approx(
        np.array([(0, 1), (0, 2), (0, 3), (4, 0), (5, 0)]), abs=1e-6
    )


def test_side_b_moves_where_side_a_is_held():
    world, (a, b) = cubes(2)
    world.add_joint(Fixed(), a)
    slider = world.add_joint(Slider(UP), a, b)
    slider.position, slider.velocity = 3, 4
    assert (a.position[2], b.position[2], b.velocity[2], slider.position) == (0, -3, -4, 3)


def test_a_length_can_be_set():
    world, (a,) = cubes(1)
    rope = world.add_joint(Distance((1, 0, 0), (4, 4, 0), (0, 10)), a)
    rope.position = 10
    assert a.position == pytest.approx([-2, -4, 0])


def test_coupled_joints_follow():
    world, bodies = cubes(3)
    first, second, third = joints = world.add_joints(Hinge(bodies.position, UP), bodies)
    world.couple(joints[1:], joints[:2], ratio=[-2, 3], offset=[1, 0])
    first.position, first.velocity = 2, 1
    assert [*joints.position, *joints.velocity] == pytest.approx([2, -3, -9, 1, -2, -6])
    third.position = 3
    assert (first.position, second.position) == pytest.approx((0, 1), abs=1e-6)


def test_a_loop_is_refused_but_may_ride_on_another_joint():
    world, bodies = cubes(3)
    mount = world.add_joint(Slider(UP), bodies[0])
    loop = world.add_joints(Hinge(bodies.position, UP), bodies, bodies[[1, 2, 0]])
    mount.position = 2
    for joint in loop:
        with pytest.raises(ValueError, match=f"joint {joint.id} .* loop"):
            world.joints[[0, joint.id]].position = 1
    assert bodies.position.tolist() == [[1, 0, 2], [2, 0, 2], [3, 0, 2]]


def test_frames_that_start_apart_start_in_the_turn_of_their_limits():
    world, (a,) = cubes(1)
    limits = {"x y z": (0, 0), "rx ry": (0, 0), "rz": (3, 5)}
    kind = Generic(a.position, Rotation.from_rotvec((0, 0, 4 - math.tau)), limits, rotation_b=(0, 0, 0, 1))
    assert world.add_joint(kind, a).position == pytest.approx(4)


def test_many_poses_in_a_row_gather_no_error():
    tree = Tree(0, floating=False)
    joints, positions = tree.world.joints, tree.rng.uniform(-3, 3, (20_000, 11))
    for row in positions:
        joints.position = row
    assert tree.links.matrix == pytest.approx(tree.poses(positions[-1]), abs=1e-5)
