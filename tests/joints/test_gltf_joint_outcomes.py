"""The joint scenes of KHR_physics_rigid_bodies come out as their geometry and Newton's laws say."""

import math

import numpy as np
import pytest

import jostle


@pytest.fixture(params=[False, True], ids=["iterative", "exact"])
def play(data, request):
    def play(number, seconds, read=lambda body, joint: body.position):
        world = jostle.load(data / f"gltf/tests/RigidBodies_Joint/RigidBodies_Joint_{number:02}.gltf")
        (body,), (joint,), trail = world.bodies[world.bodies.motion == "dynamic"], world.joints, []
        joint.exact = request.param
        for _ in range(60 * seconds):
            world.step()
            trail.append(read(body, joint))
        return np.array(trail)

    return play


def test_fixed(play):
    assert np.abs(play(0, 2) - (0, -1, 0)).max() < 0.001


def test_ball(play):
    trail = play(1, 4)
    assert np.linalg.norm(trail - (0.5, -0.5, 0.5), axis=1) == pytest.approx(0.866, abs=0.002)
    assert np.ptp(trail, axis=0).max() > 0.5


@pytest.mark.parametrize(("number", "axis"), [(2, 0), (3, 2), (4, 2)])
def test_hinges(play, number, axis):
    trail = play(number, 4)
    assert np.abs(trail[:, axis]).max() < 0.002
    assert np.ptp(trail, axis=0).max() > 0.5


@pytest.mark.parametrize(("number", "end"), [(5, (1.414, -1.414, 0)), (6, (-0.707, 0.707, 0))])
def test_sliders(play, number, end):
    assert play(number, 3)[-1] == pytest.approx(end, abs=0.002)


def test_rope(play):
    lengths = play(7, 4, lambda _, joint: np.linalg.norm(joint.anchor_a - joint.anchor_b))
    assert lengths.max() == pytest.approx(1, abs=0.003)


def test_an_offset_center_of_mass_swings(play):
    trail = play(8, 3, lambda body, joint: (body.position[0], joint.position))
    assert trail[:, 0] == pytest.approx(1, abs=0.002)
    assert np.ptp(trail[:, 1]) > 1


def test_driven_hinge(play):
    spins = play(9, 4, lambda body, _: body.angular_velocity[0])
    assert spins == pytest.approx(math.pi / 2 * (1 - np.exp(-np.arange(1, 241) / 60)), abs=0.005)


def test_driven_slider(play):
    assert play(10, 12)[-30:, 1] == pytest.approx(1.902, abs=0.002)


def test_the_sample_of_all_joint_types_holds_together(data):
    world = jostle.load(data / "gltf/samples/JointTypes.glb")
    start = world.bodies.position
    world.step(300)
    assert len(world.joints) > 5
    assert 0.1 < np.abs(world.bodies.position - start).max() < 5
