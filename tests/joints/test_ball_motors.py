"""Motors that turn joints toward whole rotations, and the single axes of generic joints."""

import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import jostle
from jostle import Ball, Batch, Box, Fixed, Generic, Hinge, Motor, World

ORIGIN, Z = (0, 0, 0), (0, 0, 1)
either_way = pytest.mark.parametrize("exact", [False, True])


def angle_between(first, second):
    return (Rotation.from_quat(first) * second.inv()).magnitude()


def limb(world, kind, exact, b=None):
    body = world.add_body(Box(0.4, 0.1, 0.1), position=(0.2, 0, 0), mass=1)
    return body, world.add_joint(kind, body, b, exact=exact)


@either_way
@pytest.mark.parametrize("warm_start", [True, False])
@pytest.mark.parametrize(
    "motor", [Motor(target=0, max_force=30), Motor(stiffness=20)], ids=["hard", "spring"]
)
def test_a_ball_motor_reaches_any_rotation_relative_to_b(motor, warm_start, exact):
    world, rng = World(gravity=ORIGIN, warm_start=warm_start), np.random.default_rng(0)
    turned = Rotation.random(rng=rng)
    body, joint = limb(
        world,
        Ball(ORIGIN, (1, 2, 3), motor=motor),
        exact,
        world.add_body(None, rotation=turned, motion="static"),
    )
    for target in [*Rotation.random(5, rng=rng), Rotation.from_rotvec((0, 3.1, 0))]:
        joint.target_rotation = target
        world.step(90)
        assert angle_between(body.rotation, turned * target * turned.inv()) < 0.002
        assert (
            max(angle_between(joint.rotation, target), angle_between(joint.target_rotation, target)) < 0.002
        )


@either_way
def test_a_ball_spring_sags_by_its_load_over_its_stiffness(exact):
    world = World()
    _, joint = limb(world, Ball(ORIGIN, motor=Motor(stiffness=40)), exact)
    world.step(120)
    sag = Rotation.from_quat(joint.rotation).as_rotvec()
    # An ordinary joint also stretches, by g h² at half of the substeps, and that turns the arm of 0.2 m.
    stretch = 0 if exact else 9.81 * (2 * world.dt / world.substeps) ** 2
    assert sag == pytest.approx((0, 9.81 * 0.2 * np.cos(sag[1]) / 40, 0), abs=2e-5 + stretch / 0.2)


@either_way
@pytest.mark.parametrize(("force", "holds"), [(2.2, True), (1.7, False)])
def test_a_ball_motor_holds_no_more_than_its_force(force, holds, exact):
    world = World()
    body, _ = limb(world, Ball(ORIGIN, motor=Motor(target=0, max_force=force)), exact)
    world.step(60)
    assert (body.position[2] > -0.002) == holds


@either_way
def test_limits_stop_a_ball_motor(exact):
    world = World(gravity=ORIGIN)
    _, joint = limb(world, Ball(ORIGIN, cone=1, twist=(-0.5, 0.5), motor=Motor(target=0, max_force=2)), exact)
    for wanted, reached in ((0, 0, 2), (0, 0, 1)), ((1.5, 0, 0), (0.5, 0, 0)), ((0.3, 0.5, -0.4),) * 2:
        joint.target_rotation = Rotation.from_rotvec(wanted)
        world.step(90)
        assert angle_between(joint.rotation, Rotation.from_rotvec(reached)) < 0.02


def skeleton(world, exact=True):
    bones = world.add_bodies(Box(0.25, 0.1, 0.1), position=[(0.15 + 0.3 * i, 0, 0) for i in range(4)], mass=1)
    motor, locked = Motor(target=0, max_force=200), dict.fromkeys("xyz", (0, 0))
    kinds = (
        Ball(ORIGIN, motor=motor),
        Hinge((0.3, 0, 0), Z, motor=motor),
        Generic((0.6, 0, 0), limits=locked, motors=dict.fromkeys(["rx", "ry", "rz"], motor)),
        Fixed(),
    )
    for kind, bone, parent in zip(kinds, bones, [None, *bones[:-1]], strict=True):
        world.add_joint(kind, bone, parent, exact=exact)
    return world.joints


POSE = Rotation.from_rotvec([(0.4, -0.9, 0.2), (0, 0, 1.2), (0.5, 0.3, -0.6), (0, 0, 0)])


def error_of_pose(exact, **settings):
    world = World(**settings)
    joints = skeleton(world, exact)
    joints.target_rotation = POSE
    world.step(120)
    assert angle_between(joints.target_rotation, POSE).max() < 1e-5
    return angle_between(joints.rotation, POSE).max()


def test_one_assignment_poses_a_skeleton_of_mixed_joints():
    assert error_of_pose(exact=True) < 0.002


def test_a_skeleton_of_ordinary_joints_sags_as_springs_do():
    """Four times the substeps make them sixteen times as stiff."""
    coarse, fine = (error_of_pose(exact=False, substeps=substeps) for substeps in (8, 32))
    assert coarse / fine == pytest.approx(16, rel=0.1) and fine < 0.005


def test_targets_are_state(tmp_path):
    world = World()
    joints, batch = skeleton(world), Batch(world, 2)
    joints.target_rotation = POSE
    batch[joints][1].target_rotation = POSE
    joints[2].along("rx").apply_effort(0.5, steps=9)
    batch[joints[2].along("rx")][1].apply_effort(0.5, steps=9)
    world.save(tmp_path / "a.npz")
    loaded = jostle.load(tmp_path / "a.npz")
    for each in world, loaded, batch:
        each.step(20)
    assert world.checksum() == loaded.checksum() == batch.world(1).checksum() != batch.world(0).checksum()


def test_a_ball_joint_s_motor_can_be_replaced_and_tuned():
    world = World()
    body, joint = limb(world, Ball(ORIGIN), False)
    assert joint.motor is None
    with pytest.raises(ValueError, match="no motor"):
        joint.target_rotation = (0, 0, 0, 1)
    for wrong in Motor(target=1), Motor(velocity=1):
        with pytest.raises(ValueError, match="assign target_rotation"):
            joint.motor = wrong
    joint.motor = Motor(target=0)
    joint.stiffness, joint.max_force = 400, 50
    assert joint.motor == Motor(target=0, stiffness=400, max_force=50)
    world.step(30)
    assert body.position[2] > -0.002
    joint.motor = None
    world.step(18)  # That is a quarter of its period as a pendulum.
    assert body.position[2] < -0.19


@either_way
def test_each_axis_of_a_generic_joint_is_driven_while_it_runs(exact):
    world = World(gravity=ORIGIN)
    body = world.add_body(None, mass=2, inertia=(4, 4, 4))
    joint = world.add_joint(Generic(ORIGIN, limits={"y": (0, 0), "rx rz": (0, 0)}), body, exact=exact)
    slide, lift, spin = (
        joint.along("x"),
        joint.along("z"),
        pickle.loads(pickle.dumps((world, joint.along("ry"))))[1],
    )
    assert spin.axis.tolist() == [0, 1, 0]
    spin = joint.along("ry")
    slide.apply_effort(4, steps=30)
    lift.motor, spin.motor, spin.limits = Motor(target=0.5), Motor(velocity=1), (-9, 0.75)
    world.step(30)
    assert (slide.velocity, slide.effort, lift.position, spin.velocity) == pytest.approx(
        (1, 4, 0.5, 1), abs=0.01
    )
    slide.drag, spin.target_velocity = 2, 2
    world.step(60)
    assert (slide.velocity, slide.effort, spin.position) == pytest.approx((np.exp(-1), 0, 0.75), abs=0.01)
    assert lift.drag == 0 and slide.motor is None
    slide.position, spin.position = 7, -4
    assert (body.position[0], spin.position, lift.position) == pytest.approx((7, -4, 0.5), abs=0.01)


def test_only_a_generic_joint_has_axes_by_name():
    joints = skeleton(World())
    with pytest.raises(ValueError, match="generic"):
        joints.along("rx")
    with pytest.raises(ValueError, match="key"):
        joints[2].along("w")


@pytest.mark.parametrize("stop", [True, False])
def test_a_body_that_was_moved_can_keep_its_speed(stop):
    world = World()
    body = world.add_body(Box(1, 1, 1), motion="kinematic")
    body.move_to((1, 0, 0), Rotation.from_rotvec((0, 0, 0.5)), steps=30, stop=stop)
    world.step(30)
    body.motion = "dynamic"
    assert body.position.tolist() == [1, 0, 0]
    assert np.r_[body.velocity[0], body.angular_velocity[2]] == pytest.approx((0, 0) if stop else (2, 1))
