"""Forces, impulses and moves, against the mechanics written out with matrices."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import jostle

BOX = jostle.Box(1, 2, 3)
TILT = Rotation.from_rotvec((0.3, -0.8, 0.5))
PLACE, CENTER = np.array([1e6, 2, 3]), np.array([0.5, -0.25, 1])
MIDDLE = PLACE + TILT.apply(CENTER)


def tilted(world, **components):
    return world.add_body(BOX, position=PLACE, rotation=TILT, center_of_mass=CENTER, mass=2, **components)


def world_inertia(body):
    return TILT.as_matrix() @ body.inertia @ TILT.as_matrix().T


def test_an_impulse_adds_momentum():
    body, impulse, point = tilted(jostle.World()), np.array([1, -2, 4]), PLACE + 1
    body.apply_impulse(impulse, point)
    assert_allclose(body.velocity, impulse / 2)
    assert_allclose(world_inertia(body) @ body.angular_velocity, np.cross(point - MIDDLE, impulse), atol=1e-5)
    expected = body.velocity + np.cross(body.angular_velocity, point - MIDDLE)
    assert_allclose(body.velocity_at(point), expected, atol=1e-5)


def test_locked_axes_are_constraints():
    world, impulse = jostle.World(), np.array([1.0, -2, 4])
    cases = [np.array(locked) for locked in itertools.product([False, True], repeat=3)]
    for locked in cases:
        tilted(world, lock=" ".join(f"{axis} r{axis}" for axis in np.array(list("xyz"))[locked]))
    world.bodies.apply_impulse(impulse)
    world.bodies.apply_angular_impulse(impulse)
    for body, locked in zip(world.bodies, cases, strict=True):
        spin = np.zeros(3)
        spin[~locked] = np.linalg.solve(world_inertia(body)[~locked][:, ~locked], impulse[~locked])
        assert_allclose(body.angular_velocity, spin, rtol=1e-5)
        assert_allclose(body.velocity, impulse / 2 * ~locked)


def test_locking_an_axis_that_cannot_turn_takes_no_other():
    turned = Rotation.from_euler("z", 0.7)
    body = jostle.World().add_body(BOX, rotation=turned, inertia=(1, np.inf, 2), lock="rx ry")
    body.apply_angular_impulse((1, 1, 1))
    assert_allclose(body.angular_velocity, (0, 0, 0.5), atol=1e-6)


def test_only_dynamic_bodies_respond_and_as_often_as_listed():
    world = jostle.World()
    bodies = world.add_bodies(BOX, mass=2, motion=["dynamic", "kinematic", "static"])
    bodies[[0, 1, 2, 0]].apply_impulse([(2, 0, 0), (1, 1, 1), (1, 1, 1), (4, 0, 0)])
    bodies.apply_torque((1, 0, 0))
    assert bodies.velocity.tolist() == [[3, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert world._store.state.pushes.view["row"].tolist() == [0]


def test_a_force_at_a_point_has_a_torque():
    world = jostle.World()
    body = tilted(world, asleep=True)
    body.apply_force((0, 0, 2), PLACE, steps=3)
    body.apply_torque((1, 2, 3))
    pushes = world._store.state.pushes.view
    assert pushes["steps"].tolist() == [3, 1] and not body.asleep
    assert pushes["force"].tolist() == [[0, 0, 2], [0, 0, 0]]
    assert_allclose(pushes["torque"], [np.cross(PLACE - MIDDLE, (0, 0, 2)), (1, 2, 3)], atol=1e-6)


@pytest.mark.parametrize("turn", [(0, 0, 0), (1e-4, 0, 0), (1, 2, -2)])
def test_move_to_aims_the_center_of_mass_and_the_rotation(turn):
    world = jostle.World(dt=0.125)
    body, target = tilted(world, motion="kinematic"), Rotation.from_rotvec(turn) * TILT
    body.move_to(PLACE + 2, -target.as_quat(), steps=8)
    assert_allclose(MIDDLE + body.velocity, PLACE + 2 + target.apply(CENTER), atol=1e-6, rtol=0)
    assert_allclose(body.angular_velocity, turn, atol=1e-6)


def test_a_body_has_one_move_until_it_is_called_off():
    world = jostle.World()
    bodies, moves = world.add_bodies([BOX] * 3, motion="kinematic"), world._store.state.moves
    bodies.move_to((1, 0, 0))
    bodies[[0, 0]].move_to([(2, 0, 0), (3, 0, 0)], steps=60)
    assert_allclose(bodies.velocity[:, 0], [3, 60, 60])
    bodies.friction = 1
    assert dict(zip(moves.view["row"], moves.view["position"][:, 0], strict=True)) == {0: 3, 1: 1, 2: 1}
    bodies[0].position = 5, 5, 5
    bodies[1].motion = "dynamic"
    assert moves.view["row"].tolist() == [2]


def test_interpolation_turns_about_the_center_of_mass():
    world = jostle.World()
    body, turn = tilted(world), Rotation.from_rotvec((0, 0, 0.2))
    table = world._store.state.bodies.view
    table["rotation"], table["position"] = -(turn * turn * TILT).as_quat(), MIDDLE + 2
    table["position"] -= (turn * turn * TILT).apply(CENTER)
    assert_allclose(body.interpolated(0).position, PLACE, atol=1e-6, rtol=0)
    assert_allclose(body.interpolated(1).matrix, body.matrix, atol=1e-6, rtol=0)
    halfway = body.interpolated(0.5).matrix
    assert_allclose(halfway[:3, :3], (turn * TILT).as_matrix(), atol=1e-6)
    assert_allclose(halfway @ [*CENTER, 1], [*(MIDDLE + 1), 1], atol=1e-6, rtol=0)
