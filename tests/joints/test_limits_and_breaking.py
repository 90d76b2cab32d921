"""A hard limit stops whatever drives its axis, and a joint that breaks takes little of the blow."""

import numpy as np
import pytest

from jostle import Ball, Box, Distance, Fixed, Hinge, Motor, Slider, Sphere, World

DRIVES = {
    "capped speed": (Motor(velocity=3, max_force=10), 0),
    "speed": (Motor(velocity=-30), 0),
    "position": (Motor(target=2, max_force=100), 0),
    "spring": (Motor(target=-5, stiffness=50), 0),
    "effort": (None, 10),
}


@pytest.mark.parametrize("substeps", [1, 8, 32])
@pytest.mark.parametrize("kind", ["hinge", "slider"])
@pytest.mark.parametrize("drive", DRIVES)
def test_a_light_finger_stops_at_its_limit(drive, kind, substeps):
    (motor, effort), world = DRIVES[drive], World(substeps=substeps, gravity=(0, 0, 0))
    finger = world.add_body(Box(0.1, 0.02, 0.02), position=(0.05, 0, 0), mass=0.1)
    if kind == "hinge":
        joint = world.add_joint(Hinge((0, 0, 0), (0, 1, 0), (-1, 1), motor), finger)
    else:
        joint = world.add_joint(Slider((1, 0, 0), limits=(-1, 1), motor=motor), finger)
    joint.apply_effort(effort, steps=180)
    world.step(180)
    assert abs(joint.position) == pytest.approx(1, abs=1e-3)


def test_a_motor_leaves_its_limit_at_once():
    world = World()
    door = world.add_body(Box(1, 0.1, 2), position=(0.5, 0, 0))
    hinge = world.add_joint(Hinge((0, 0, 0), (0, 0, 1), (0, 1), Motor(velocity=2)), door)
    world.step(120)
    hinge.motor = Motor(velocity=-1)
    world.step(30)
    assert hinge.position == pytest.approx(0.5, abs=0.01)


JOINTS = {
    "weld": lambda: Fixed(),
    "ball": lambda: Ball((0, 0, 0)),
    "hinge": lambda: Hinge((0, 0, 0), (0, 0, 1)),
    "rod": lambda: Distance((0, 0, 0), (1, 0, 0)),
}


@pytest.mark.parametrize("start", np.linspace(-2.5, -2, 4))
@pytest.mark.parametrize("kind", JOINTS)
def test_a_joint_that_breaks_takes_no_more_of_a_blow_than_its_strength(kind, start):
    world = World(gravity=(0, 0, 0))
    world.add_joint(JOINTS[kind](), world.add_body(Box(0.25, 0.5, 0.25), mass=20), break_force=100)
    world.add_body(Sphere(0.3), position=(start, 0, 0), velocity=(30, 0, 0), mass=50)
    world.step(20)
    assert len(world.events.broke) == 1
    assert world.bodies.momentum[:, 0].sum() == pytest.approx(50 * 30, abs=1.1 * 100 * world.dt)
