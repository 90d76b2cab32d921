"""Free motion, impacts, damping and locks, against closed-form mechanics."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Hinge, Motor, Plane, Sphere, World, pipeline

G = 9.81


def test_free_fall_has_no_speed_cap():
    world = World()
    body = world.add_body(Sphere(1))
    world.step(900)
    assert body.velocity[2] == pytest.approx(-147.15, abs=0.01)


def momentum_and_energy(body):
    turn = Rotation.from_quat(body.rotation).as_matrix()
    momentum = turn @ body.inertia @ turn.T @ body.angular_velocity
    return momentum, momentum @ body.angular_velocity / 2


@pytest.mark.parametrize(
    ("shape", "spin"),
    [(Box(0.2, 1, 2), (0.1, 10, 0.1)), (Box(0.2, 1, 2), (20, 25, -15)), (Capsule(0.01, 2), (3, 1, 30))],
)
def test_a_free_spin_keeps_momentum_and_energy(shape, spin):
    world = World(gravity=(0, 0, 0))
    body = world.add_body(shape, mass=1, angular_velocity=spin)
    momentum, energy = momentum_and_energy(body)
    for _ in range(40):
        world.step(30)
        assert np.linalg.norm(momentum_and_energy(body)[0] - momentum) < 0.02 * np.linalg.norm(momentum)
        assert momentum_and_energy(body)[1] == pytest.approx(energy, rel=0.02)


def test_a_spin_about_the_middle_axis_flips():
    world = World(gravity=(0, 0, 0))
    body = world.add_body(Box(0.2, 1, 2), angular_velocity=(0.1, 10, 0.1))
    assert (
        min(world.step() or Rotation.from_quat(body.rotation).apply((0, 1, 0))[1] for _ in range(120)) < -0.9
    )


@pytest.mark.parametrize("turn", [0.5, 1.1, 3, 2 * np.pi, 10, 300])
def test_a_fast_spin_keeps_momentum_and_energy(turn):
    world, rng = World(gravity=(0, 0, 0)), np.random.default_rng(3)
    shapes = [Box(0.2, 1, 2), Box(1, 1.05, 1.1), Box(2, 2, 0.01), Capsule(0.01, 2)] * 3
    spins = Rotation.random(12, rng).apply((60 * turn, 0, 0))
    bodies = world.add_bodies(shapes, angular_velocity=spins, center_of_mass=(0.1, 0, 0), mask=0)
    momentum, energy = bodies.angular_momentum, bodies.kinetic_energy
    for _ in range(20):
        world.step(60)
        drift = np.linalg.norm(bodies.angular_momentum - momentum, axis=1) / np.linalg.norm(momentum, axis=1)
        assert drift.max() < 0.001
        assert bodies.kinetic_energy == pytest.approx(energy, rel=0.001)
    assert np.abs(bodies.matrix @ (0.1, 0, 0, 1) - (0.1, 0, 0, 1)).max() < 1e-4


@pytest.mark.parametrize("spin", [(30, 0, 100), (200, 0, 500)])
def test_a_fast_top_wobbles_at_its_rate(spin):
    """It turns about its momentum at L / I₁, and about its own axis at ω₃ (1 − I₃ / I₁)."""
    world = World(gravity=(0, 0, 0))
    top = world.add_body(None, inertia=(2, 2, 3), angular_velocity=spin)
    exact = Rotation.from_rotvec(top.angular_momentum / 2 / 30) * Rotation.from_rotvec(
        (0, 0, -spin[2] / 2 / 30)
    )
    world.step(2)
    assert (Rotation.from_quat(top.rotation) * exact.inv()).magnitude() < 0.003 * np.linalg.norm(spin) / 30


def test_a_torque_adds_its_impulse_to_a_fast_spin():
    world = World(gravity=(0, 0, 0))
    body = world.add_body(Box(0.2, 1, 2), mass=1, angular_velocity=(100, 200, -150))
    expected = body.angular_momentum + np.array((20, -10, 0))
    body.apply_torque((10, -5, 0), steps=120)
    world.step(120)
    assert body.angular_momentum == pytest.approx(expected, abs=0.05)


def test_a_fast_spin_with_moments_that_no_solid_has_stays_bounded():
    world = World(gravity=(0, 0, 0))
    body = world.add_body(None, inertia=(1, 2, 100), angular_velocity=(300, 500, -100))
    energy = body.kinetic_energy
    world.step(600)
    assert body.kinetic_energy == pytest.approx(energy, rel=0.02)


def apexes(heights, restitution, steps, shape=None):
    world = World()
    world.add_body(Plane())
    positions = [(3 * i, 0, height + 0.25) for i, height in enumerate(heights)]
    balls = world.add_bodies(shape or Sphere(0.25), position=positions, restitution=restitution)
    z = np.array([world.step() or balls.position[:, 2] - 0.25 for _ in range(steps)]).T
    return [path[1:-1][(path[1:-1] > path[:-2]) & (path[1:-1] >= path[2:])] for path in z]


def test_an_elastic_ball_keeps_its_height():
    (heights,) = apexes([5], 1, 2500)
    assert len(heights) >= 20
    assert heights == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize("shape", [Sphere(0.25), Box(0.5, 0.5, 0.5)], ids=repr)
def test_a_bounce_does_not_depend_on_when_in_the_step_it_falls(shape):
    drops = np.arange(1, 1.205, 0.01)
    assert [heights[0] for heights in apexes(drops, 0.8, 70, shape)] == pytest.approx(0.64 * drops, rel=0.01)


def test_a_bouncing_ball_comes_to_rest():
    world = World()
    world.add_body(Plane())
    ball = world.add_body(Sphere(0.25), position=(0, 0, 1), restitution=0.7)
    world.step(300)
    assert np.abs(ball.velocity).max() < 1e-4


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
@pytest.mark.parametrize("speed", [3, 100])
def test_an_impact_shares_momentum(restitution, speed):
    world = World(gravity=(0, 0, 0))
    rows = {
        "position": [(-5.3, 0, 0), (5.3, 0, 0)],
        "velocity": [(speed, 0, 0), (-speed, 0, 0)],
        "mass": [1, 3],
    }
    balls = world.add_bodies(Sphere(0.1), restitution=restitution, **rows)
    for _ in range(120):
        world.step()
        assert balls.position[0, 0] < balls.position[1, 0]
    expected = speed * (-0.5 + restitution * np.array([-1.5, 0.5]))
    assert balls.velocity[:, 0] == pytest.approx(expected, abs=0.002 * speed)


@pytest.mark.parametrize("gap", [0, 0.003, 0.1])
@pytest.mark.parametrize("moving", [1, 2])
def test_a_cradle_passes_its_impact_along(gap, moving):
    world, index = World(gravity=(0, 0, 0)), np.arange(6)
    positions = np.outer(index * (1 + gap) - 0.5 * (index < moving), (1, 0, 0))
    speeds = np.outer(index < moving, (3, 0, 0))
    balls = world.add_bodies(Sphere(0.5), position=positions, velocity=speeds, restitution=1, friction=0)
    world.step(120)
    assert balls.velocity[:, 0] == pytest.approx(speeds[::-1, 0], abs=0.05)


def test_damping_decays_exponentially_and_limits_a_fall():
    world = World()
    body = world.add_body(
        Box(1, 2, 3), velocity=(4, 0, 0), angular_velocity=(0, 0, 6), linear_damping=2, angular_damping=0.5
    )
    world.step(60)
    assert body.velocity[0] == pytest.approx(4 * np.exp(-2), rel=0.002)
    assert body.angular_velocity[2] == pytest.approx(6 * np.exp(-0.5), rel=0.002)
    world.step(600)
    assert body.velocity[2] == pytest.approx(-G / 2, rel=0.002)


@pytest.mark.parametrize("damping", [1, 30, 1000])
def test_damping_changes_no_load_at_rest(damping):
    world, damped = World(), {"mass": 2, "linear_damping": damping, "angular_damping": 2 * damping}
    world.add_body(Plane())
    crate = world.add_body(Box(1, 1, 1), position=(0, 0, 0.5), **damped)
    crate.apply_force((0, 0, -5), steps=120)
    door = world.add_body(Box(1, 1, 1), position=(5, 0, 2), **damped)
    hinge = world.add_joint(Hinge((5, 0, 2), (0, 0, 1), motor=Motor(velocity=0)), door)
    door.apply_torque((0, 0, 4), steps=120)
    world.step(120)
    assert crate.contact_force == pytest.approx((0, 0, 2 * G + 5), abs=0.01)
    assert hinge.force == pytest.approx((0, 0, 2 * G), abs=0.01)
    assert hinge.torque == pytest.approx((0, 0, -4), abs=0.004)


@pytest.mark.parametrize("damping", [2, 200])
def test_damping_limits_the_speed_that_a_force_or_a_torque_gives(damping):
    world = World(gravity=(0, 0, 0))
    body = world.add_body(
        Sphere(1), mass=2, inertia=(4, 4, 4), linear_damping=damping, angular_damping=damping
    )
    body.apply_force((6, 0, 0), steps=600)
    body.apply_torque((0, 0, 8), steps=600)
    world.step(600)
    assert body.velocity[0] == pytest.approx(3 / damping, rel=1e-4)
    assert body.angular_velocity[2] == pytest.approx(2 / damping, rel=1e-4)
    moving = pipeline.build(world).dynamics
    assert moving.inverse_mass[0] == pytest.approx(1 / 2)
    assert moving.inverse_inertia[0].diagonal() == pytest.approx(1 / 4, rel=1e-5)


def test_forces_and_torques_act_for_their_steps():
    world = World(gravity=(0, 0, 0))
    body = world.add_body(Box(1, 2, 3), mass=2)
    body.apply_force((6, 0, 0), steps=30)
    body.apply_torque((0, 0, 5), steps=12)
    world.step(60)
    assert body.velocity == pytest.approx((1.5, 0, 0), abs=1e-5)
    assert body.angular_velocity == pytest.approx((0, 0, 1 / body.inertia[2, 2]), abs=1e-5)


def test_a_body_turns_about_its_center_of_mass():
    world = World(gravity=(0, 0, 0))
    body = world.add_body(Sphere(1), center_of_mass=(0.5, 0, 0), angular_velocity=(0, 0, np.pi))
    world.step(60)
    assert body.position == pytest.approx((1, 0, 0), abs=1e-4)


def test_locked_bodies_stay_in_their_plane():
    world, rng = World(), np.random.default_rng(2)
    world.add_body(Plane(), rotation=Rotation.from_euler("x", 10, degrees=True))
    turns = Rotation.random(12, rng)
    positions = [(0.1 * i, 0.3, 1 + i) for i in range(12)]
    boxes = world.add_bodies(
        Box(0.5, 0.7, 0.9), position=positions, rotation=turns, lock="y rx rz", velocity=(0, 1, 0)
    )
    world.step(300)
    assert (boxes.position[:, 1] == 0.3).all()
    assert np.abs((Rotation.from_quat(boxes.rotation) * turns.inv()).as_rotvec()[:, [0, 2]]).max() < 1e-4
    assert 0.2 < boxes.position[:, 2].min() < boxes.position[:, 2].max() < 3


def test_a_kinematic_body_carries_its_load_and_stops():
    world = World()
    slab = world.add_body(Box(4, 4, 1), motion="kinematic")
    cube = world.add_body(Box(1, 1, 1), position=(0, 0, 1))
    slab.move_to((1, 0.5, 0), steps=120)
    world.step(180)
    assert slab.position.tolist() == [1, 0.5, 0]
    assert cube.position == pytest.approx((1, 0.5, 1), abs=0.01)
