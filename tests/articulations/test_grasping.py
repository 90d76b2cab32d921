"""Robots at work at the default step: they grip, carry, insert and stand."""

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.spatial.transform import Rotation

from jostle import Box, Cylinder, Motor, Plane, Slider, World

HOME = [0, -0.785, 0, -2.356, 0, 1.571, 0.785]
DOWN = (1, 0, 0, 0)


@pytest.fixture(params=[True, False], ids=["warm", "stateless"])
def world(request):
    return World(warm_start=request.param)


class Panda:
    def __init__(self, world, data):
        path = data / "urdf/example-robot-data/robots/panda_description/urdf/panda.urdf"
        world.add_body(Plane())
        self.world, self.robot = world, world.add_urdf(path, fixed_base=True, motor=Motor(target=0))
        self.robot.joints.position = self.robot.joints.target = [*HOME, 0.04]
        self.hand, self.finger = self.robot.link("panda_hand_tcp"), self.robot.joints[7]
        self.finger.max_force = 40

    def move(self, *place, steps=60):
        for point in np.linspace(self.hand.position, place, steps + 1)[1:]:
            positions, reached = self.robot.inverse_kinematics(self.hand, point, DOWN)
            self.robot.joints[:7].target = positions[:7]
            self.world.step()
        assert reached
        self.world.step(20)

    def grip(self, opening):
        self.finger.target = opening / 2
        self.world.step(30)


def pincers(world, mass=0.05, motor=None):
    """Two geared fingers on a kinematic hand, 1 mm from a cube of 4 cm at the origin."""
    hand, slides = world.add_body(None, position=(0, 0, 0.1), motion="kinematic"), []
    for side in -1, 1:
        pad = world.add_body(Box(0.01, 0.02, 0.06), position=(0.026 * side, 0, 0.01), mass=mass, friction=1)
        slides.append(world.add_joint(Slider((-side, 0, 0)), pad, hand, exact=True))
    world.couple(slides[1], slides[0])
    slides[0].motor = motor or Motor(velocity=0.1, max_force=40)
    return hand, slides[0]


@pytest.mark.parametrize(("finger", "load"), [(0.05, 0.1), (0.002, 0.5), (1, 0.001)])
def test_fingers_hold_a_cube_while_the_hand_shakes(world, finger, load):
    hand, slide = pincers(world, finger)
    cube = world.add_body(Box(0.04, 0.04, 0.04), mass=load, friction=1, gravity_scale=0)
    world.step(30)
    cube.gravity_scale = 1
    assert slide.position == pytest.approx(0.001, abs=2e-4) and slide.effort == pytest.approx(40, rel=0.01)
    for step in range(1, 301):
        hand.move_to((0.1 * (1 - np.cos(2 * np.pi * step / 60)), 0, 0.1))
        world.step()
        assert norm(cube.position - hand.position + (0, 0, 0.1)) < 0.001


def test_a_load_that_is_too_heavy_slips_as_coulomb_says(world):
    pincers(world)
    cube = world.add_body(Box(0.04, 0.04, 0.04), mass=5, friction=1, gravity_scale=0)
    world.step(30)
    cube.gravity_scale = 1
    world.step(6)
    assert cube.velocity[2] == pytest.approx(-(9.81 - 40 / 5) * 0.1, rel=0.02)


def test_fingers_that_snap_shut_do_not_pass_through(world):
    """They could cross the whole cube within one step."""
    _, slide = pincers(world, 0.015, Motor(target=0.02, max_force=100))
    slide.position = -0.03
    cube = world.add_body(Box(0.04, 0.04, 0.04), friction=1, gravity_scale=0)
    for _ in range(10):
        world.step()
        assert slide.position < 0.0015
    assert slide.position > 0.0009 and norm(cube.position) < 0.001


def test_a_hook_can_keep_a_contact_from_moving_a_link(world):
    _, slide = pincers(world)
    world.gravity = (0, 0, 0)
    slide.motor, slide.position = None, -0.05
    ball = world.add_body(Box(0.01, 0.01, 0.01), velocity=(1, 0, 0), mass=1)

    @world.on("contacts")
    def anchor_the_pads(_, rows):
        rows.mass_scale[:, 0] = 0

    world.step(20)
    assert slide.position == pytest.approx(-0.05, abs=1e-4) and abs(ball.velocity[0]) < 0.01


@pytest.mark.parametrize("mass", [0.005, 0.064, 0.5])
def test_the_panda_picks_holds_and_places_a_cube(world, data, mass):
    panda, cube = (
        Panda(world, data),
        world.add_body(Box(0.04, 0.04, 0.04), position=(0.5, 0.1, 0.02), mass=mass),
    )
    panda.move(0.5, 0.1, 0.15)
    panda.move(0.5, 0.1, 0.02)
    panda.grip(0)
    panda.move(0.5, 0.1, 0.3)
    world.step(600)
    assert norm(cube.position - panda.hand.position) < 0.001
    assert panda.finger.position == pytest.approx(0.02, abs=2e-4)
    panda.move(0.4, -0.3, 0.3)
    panda.move(0.4, -0.3, 0.0205)
    panda.grip(0.08)
    panda.move(0.4, -0.3, 0.2)
    assert norm(cube.position - (0.4, -0.3, 0.02)) < 0.002


@pytest.mark.parametrize(
    ("shape", "error", "enters"),
    [
        (Cylinder(0.01, 0.08), 0, True),
        (Box(0.02, 0.02, 0.08), 0.0004, True),
        (Box(0.02, 0.02, 0.08), 0.002, False),
    ],
)
def test_the_panda_puts_a_peg_into_a_hole_only_if_it_fits(world, data, shape, error, enters):
    panda = Panda(world, data)
    panda.move(0.5, 0, 0.16)
    for x, y in (1, 0), (-1, 0), (0, 1), (0, -1):
        wall = Box(0.02, 0.021, 0.05) if x else Box(0.061, 0.02, 0.05)
        world.add_body(wall, position=(0.5 + error + 0.0205 * x, 0.0205 * y, 0.025), motion="static")
    panda.finger.position = 0.0101
    peg = world.add_body(shape, position=panda.hand.position - (0, 0, 0.03))
    panda.grip(0)
    panda.move(0.5, 0, 0.125)
    panda.move(0.5, 0, 0.09)
    tip = peg.position + Rotation.from_quat(peg.rotation).apply((0, 0, -0.04))
    assert tip[2] == pytest.approx(0.02 if enters else 0.05, abs=0.003)
    assert world.contacts.depths.max() < 5e-4


def test_the_robotiq_gripper_holds_a_bottle(world, data):
    path = data / "urdf/robotiq_arg85_description/robots/robotiq_arg85_description.URDF"
    level = Rotation.from_euler("x", 90, degrees=True)
    gripper = world.add_urdf(path, rotation=level, fixed_base=True, motor=Motor(target=0.7, max_force=5))
    bottle = world.add_body(Cylinder(0.03, 0.2), position=(0, -0.125, 0), mass=0.5, gravity_scale=0)
    world.step(60)
    bottle.gravity_scale, start = 1, bottle.position
    world.step(600)
    assert norm(bottle.position - start) < 0.001 and gripper.joints.position[0] < 0.3


def test_soft_legs_keep_their_footing(world, data):
    """They would splay, and friction holds them."""
    stance = np.ravel([(splay, 0.9, -1.8) for splay in (-0.25, 0.25, -0.25, 0.25)])
    world.add_body(Plane(), friction=1)
    motor = Motor(target=stance, stiffness=40, damping=1)
    dog = world.add_urdf(data / "urdf/pybullet_data/a1/a1.urdf", position=(0, 0, 0.28), motor=motor)
    dog.bodies.friction, dog.joints.position = 1, stance
    world.step(60)
    start = dog.link("FR_toe").position
    world.step(600)
    assert norm(dog.link("FR_toe").position - start) < 0.001
