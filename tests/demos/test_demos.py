"""Each demo does what its description says."""

import math

import numpy as np
import pytest

from jostle import demos
from jostle.demos.common import yaw


def played(world, seconds):
    """The moving bodies at the end, and where they started."""
    bodies = world.bodies[world.bodies.motion == "dynamic"]
    start = bodies.position
    world.step(round(seconds / world.dt))
    return bodies, start


@pytest.mark.parametrize("name", demos.DEMOS)
def test_bodies_have_their_own_names(name):
    names = list(demos.DEMOS[name]().bodies.name)
    assert all(names)
    assert len(set(names)) == len(names)


def test_yaw():
    for angle in np.linspace(-25, 25, 41):
        assert yaw(angle) == pytest.approx([0, 0, math.sin(angle / 2), math.cos(angle / 2)], abs=1e-10)


def test_the_pyramid_stands():
    cubes, start = played(demos.pyramid(), 5)
    assert np.abs(cubes.position - start).max() < 0.05


def test_the_tower_stands_until_it_is_hit():
    bodies, start = played(world := demos.tower(), 0.7)
    assert np.abs(bodies.position - start)[:-1].max() < 0.02
    world.step(300)
    assert bodies.position[:-1, 2].mean() < start[:-1, 2].mean() / 2


def test_the_dominoes_fall_in_order():
    line, _ = played(world := demos.dominoes(), 3)
    assert line[0].position[2] < 0.4 < 0.49 < line[-1].position[2]
    world.step(60 * 30)
    assert line.position[:, 2].max() < 0.4


def test_the_pile_comes_down_into_its_pen():
    pieces, _ = played(demos.pile(), 5)
    assert 0.2 < pieces.position[:, 2].min() < pieces.position[:, 2].max() < 3
    assert (np.abs(pieces.position[:, :2]).max(axis=1) < 4).mean() > 0.9


def test_rebounds_go_with_the_square_of_restitution():
    balls, _ = played(world := demos.bounce(), 0.92)
    tops = balls.position[:, 2]
    for _ in range(70):
        world.step()
        tops = np.maximum(tops, balls.position[:, 2])
    assert tops - 0.4 == pytest.approx(4 * balls.restitution**2, abs=0.05)


def test_the_bowl_holds_every_shape():
    bodies, _ = played(demos.shapes(), 5)
    x, y, z = bodies.position.T
    reach = np.maximum(np.abs(x), np.abs(y))
    assert (reach < 5).all()
    assert (z > np.interp(reach, (2, 5), (0.1, 3.5))).all()
    assert z.max() < 3


def test_the_balls_stay_on_the_hills():
    balls, _ = played(world := demos.hills(), 8)
    land = world.body("land")
    i, j = np.rint((balls.position - land.position)[:, :2] / 0.5).astype(int).T
    above = balls.position[:, 2] - land.shape.heights[i, j]
    assert 0.1 < above.min() < above.max() < 1.5


def test_the_door_opens_and_shuts():
    world, widest = demos.door(), 0
    for _ in range(60 * 6):
        world.step()
        widest = max(widest, world.joint("hinge").position)
    assert 0.7 < widest < math.pi / 2 + 0.01
    assert world.body("ball").position[1] > 1
    assert world.joint("hinge").position < 0.02


def test_the_bridge_carries_its_crates():
    bodies, _ = played(world := demos.bridge(), 8)
    assert bodies.position[:, 2].min() > 2.5
    assert world.joints.position.max() < 0.115
    ropes = world.joints
    lift = (
        ropes[ropes.b == world.body("east cliff").id].force
        - ropes[ropes.a == world.body("west cliff").id].force
    )
    assert lift[:, 2].sum() == pytest.approx(9.81 * bodies.mass.sum(), rel=0.1)


def test_the_ragdolls_come_down_in_one_piece():
    parts, start = played(world := demos.ragdolls(), 6)
    joints = world.joints
    assert parts.position[:, 2].mean() < start[:, 2].mean() / 2
    assert parts.position[:, 2].min() > 0.04
    assert np.abs(joints.anchor_a - joints.anchor_b).max() < 0.005
    hinges = joints[joints.kind == "hinge"]
    assert hinges.position == pytest.approx(np.clip(hinges.position, *hinges.limits.T), abs=0.02)


def test_the_car_goes_through_the_crates_and_can_be_driven_back():
    bodies, start = played(world := demos.car(), 5)
    (car,) = world.vehicles
    assert car.chassis.position[0] > 20
    assert car.chassis.matrix[2, 2] > 0.99
    assert (np.linalg.norm(bodies.position - start, axis=1) > 1).sum() > 9
    car.drive(throttle=-1)
    world.step(360)
    assert car.chassis.velocity[0] < -3


def test_flatland_stays_flat():
    pieces, _ = played(world := demos.flatland(), 5)
    assert not pieces.position[:, 1].any()
    assert np.abs(pieces.rotation[:, [0, 2]]).max() < 1e-6
    assert world.joint("axle").position == pytest.approx(5, rel=0.02)
