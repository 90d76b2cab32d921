"""Trees of exact joints against closed-form mechanics and the conservation laws."""

import numpy as np
import pytest
from numpy.linalg import norm
from scipy.spatial.transform import Rotation

from jostle import Ball, Batch, Box, Fixed, Generic, Hinge, Motor, Plane, Slider, Sphere, World

G = 9.81
Y, Z = (0, 1, 0), (0, 0, 1)


@pytest.fixture(params=[True, False], ids=["warm", "stateless"])
def world(request):
    return World(warm_start=request.param)


def chain(world, count, kind=Ball, load=1, thickness=0.1, hangs=True, **keywords):
    """Links of 0.3 m and 1 kg along x. The last one weighs `load`."""
    pins = np.outer(np.arange(count), (0.3, 0, 0))
    masses = [1] * (count - 1) + [load]
    links = world.add_bodies(
        Box(0.25, thickness, thickness), position=pins + np.array((0.15, 0, 0)), mass=masses, group=-1
    )
    first = 0 if hangs else 1
    joints = world.add_joints(
        kind(pins[first:]), links[first:], [None, *links[:-1]][first:], exact=True, **keywords
    )
    return links, joints


def hinges(pins, **keywords):
    return Hinge(pins, Y, **keywords)


def energy(bodies):
    return bodies.kinetic_energy.sum() + G * bodies.mass @ bodies.position[:, 2]


@pytest.mark.parametrize(
    ("count", "load", "thickness"), [(2, 1, 0.1), (10, 1, 0.01), (20, 100, 0.1), (20, 1e4, 0.02)]
)
def test_a_whipping_chain_neither_opens_nor_gains_energy(world, count, load, thickness):
    links, joints = chain(world, count, load=load, thickness=thickness)
    links[-1].velocity = (0, 0.3, 0)
    start, fall = energy(links), G * links.mass @ links.position[:, 0]
    for _ in range(50):
        world.step(6)
        assert energy(links) < start + 0.1 * fall
        assert np.abs(joints.anchor_a - joints.anchor_b).max() < 1e-6


def test_a_double_pendulum_keeps_its_energy(world):
    links, joints = chain(world, 2, hinges)
    joints.position = [np.pi / 2, 0]
    lowest = energy(links)
    joints.position = [np.pi / 2 + 0.7, 0]
    start, trail = energy(links), []
    for _ in range(200):
        world.step(6)
        trail.append(energy(links))
    assert np.mean(trail[100:]) - lowest == pytest.approx(start - lowest, rel=0.005)


def test_a_chain_that_is_cut_into_trees_hangs_whole(world):
    pins = np.outer(np.arange(300), (0, 0, -0.1))
    links = world.add_bodies(Sphere(0.04), position=pins - np.array((0, 0, 0.05)), mass=1)
    joints = world.add_joints(Ball(pins), links, [None, *links[:-1]], exact=True)
    world.step(60)
    assert np.abs(joints.anchor_a - joints.anchor_b).max() < 1e-4
    assert joints.force[:, 2] == pytest.approx(G * np.arange(300, 0, -1), rel=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_floating_tree_keeps_its_momentum_under_motors(world, seed):
    world.gravity, rng = (0, 0, 0), np.random.default_rng(seed)
    motor = Motor(target=rng.uniform(-1, 1, 4), stiffness=2, damping=0.1)
    links, _ = chain(world, 5, lambda pins: Hinge(pins, rng.normal(size=(4, 3)), motor=motor), hangs=False)
    links[2].apply_impulse(rng.normal(size=3), links[2].position + np.array((0.1, 0, 0)))

    def momenta():
        return np.r_[
            links.momentum.sum(0), (links.angular_momentum + np.cross(links.position, links.momentum)).sum(0)
        ]

    before = momenta()
    world.step(120)
    assert momenta()[:3] == pytest.approx(before[:3], abs=1e-5)
    assert momenta()[3:] == pytest.approx(before[3:], abs=0.005 * norm(before))


@pytest.mark.parametrize("flipped", [False, True])
def test_either_body_of_a_joint_may_be_nearer_to_the_root(world, flipped):
    """A rod swings on a cart that slides. The center of mass of both cannot move sideways."""
    cart = world.add_body(Box(0.2, 0.2, 0.2), mass=3, group=-1)
    rod = world.add_body(Box(1, 0.05, 0.05), position=(0.5, 0, 0), mass=1, group=-1)
    rail = world.add_body(None, motion="static")
    for kind, ends in (Slider((1, 0, 0)), (cart, rail)), (Hinge((0, 0, 0), Y), (rod, cart)):
        world.add_joint(kind, *ends[:: -1 if flipped else 1], exact=True)
    lowest = 0
    for _ in range(60):
        world.step()
        assert 3 * cart.position[0] + rod.position[0] == pytest.approx(0.5, abs=2e-3)
        lowest = min(lowest, rod.position[2])
    assert lowest == pytest.approx(-0.5, abs=0.003)


def test_a_contact_feels_the_whole_tree(world):
    """A ball hits a light pad that is welded to a heavy block, and bounces off both."""
    world.gravity = (0, 0, 0)
    pad = world.add_body(Box(0.02, 1, 1), mass=0.01, restitution=1)
    block = world.add_body(Box(1, 1, 1), position=(0.6, 0, 0), mass=2.99)
    world.add_joint(Fixed(), pad, block, exact=True)
    ball = world.add_body(Sphere(0.1), position=(-1, 0, 0), velocity=(4, 0, 0), mass=1)
    world.step(30)
    assert (ball.velocity[0], block.velocity[0]) == pytest.approx((-2, 2), abs=0.01)


def test_a_four_bar_linkage_stays_closed_and_swings_on(world):
    """A parallelogram is a pendulum whose top bar does not turn."""
    cranks = world.add_bodies(Box(0.02, 0.02, 1), position=[(0, 0, -0.5), (1, 0, -0.5)], mass=1, group=-1)
    bar = world.add_body(Box(1, 0.02, 0.02), position=(0.5, 0, -1), mass=2, group=-1)
    world.add_joints(Hinge([(0, 0, 0), (1, 0, 0)], Y), cranks, exact=True)
    world.add_joint(Hinge((0, 0, -1), Y), bar, cranks[0], exact=True)
    closer = world.add_joint(Hinge((1, 0, -1), Y), bar, cranks[1])
    bar.apply_impulse((3, 0, 0))
    world.step()
    start, trail = energy(world.bodies), []
    for _ in range(600):
        world.step()
        trail.append(bar.position[0] - 0.5)
        assert norm(closer.anchor_a - closer.anchor_b) < 1e-4 and norm(closer.force) < 100
    rising = np.flatnonzero(np.diff(np.sign(trail)) > 0)
    swing = np.arcsin(max(trail))
    period = 2 * np.pi * np.sqrt((2 / 3 + 2) / (3 * G)) * (1 + swing**2 / 16)
    assert np.diff(rising).mean() / 60 == pytest.approx(period, rel=0.01)
    assert energy(world.bodies) == pytest.approx(start, abs=0.05)


@pytest.mark.parametrize("exact", [False, True])
def test_armature_adds_to_its_axis_alone(world, exact):
    world.gravity = (0, 0, 0)
    base, rotor = (world.add_body(None, mass=1, inertia=(1, 1, inertia)) for inertia in (3, 1))
    hinge = world.add_joint(Hinge((0, 0, 0), Z), rotor, base, exact=exact, armature=2)
    hinge.apply_effort(1, steps=60)
    world.step(60)
    assert hinge.velocity == pytest.approx(1 / (2 + 3 / 4), rel=1e-3)
    assert 3 * base.angular_velocity[2] + rotor.angular_velocity[2] == pytest.approx(0, abs=1e-4)
    assert hinge.effort == pytest.approx(1)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    "motor", [Motor(target=9), Motor(velocity=5), Motor(target=9, stiffness=50, damping=1)]
)
def test_a_motor_drives_no_faster_than_its_top_speed(world, exact, motor):
    lift = world.add_joint(
        Slider(Z, motor=motor), world.add_body(None, mass=2), exact=exact, max_velocity=0.5
    )
    world.step(60)
    assert lift.velocity == pytest.approx(0.5, rel=0.01)
    assert lift.effort == pytest.approx(2 * G, rel=0.02)


def test_a_target_that_moves_on_is_followed_at_its_speed(world):
    _, (joint,) = chain(world, 1, lambda pins: hinges(pins, motor=Motor(target=0, max_force=50)))
    for step in range(1, 31):
        joint.target = step / 60
        world.step()
    assert (joint.position, joint.velocity) == pytest.approx((0.5, 1), abs=0.01)


def test_a_long_arm_of_motors_does_not_sag(world):
    links, joints = chain(world, 40, lambda pins: hinges(pins, motor=Motor(target=0)))
    world.step(60)
    assert abs(links[-1].position[2]) < 1e-3
    assert joints.effort[0] == pytest.approx(-G * 40 * 6, rel=0.01)


def test_links_keep_their_locks_and_their_infinite_moments(world):
    links, _ = chain(world, 3)
    links.lock = "y rx rz"
    links[1].inertia = (np.inf, np.inf, np.inf)
    for _ in range(60):
        links[2].apply_force((0, 20, 0))
        world.step()
    assert np.abs(links.position[:, 1]).max() < 1e-4 and links[2].position[2] < -0.1
    assert Rotation.from_quat(links[1].rotation).magnitude() < 1e-4


def test_a_joint_that_locks_one_turn_lets_the_other_two_go(world):
    bob = world.add_body(Sphere(0.1), position=(0, 0, -1), velocity=(1, 0.5, 0), angular_velocity=(0, 0, 9))
    locked = dict.fromkeys(["x", "y", "z", "rz"], (0, 0))
    world.add_joint(Generic((0, 0, 0), limits=locked), bob, exact=True)
    world.step(30)
    assert abs(bob.rotation[2]) < 1e-3 and min(bob.position[:2]) > 0.1


def test_a_turning_base_flings_a_slider_outward(world):
    """A bead on a rod that turns at ω is at r₀ cosh ω t."""
    rod = world.add_body(None, motion="kinematic", angular_velocity=(0, 0, 2))
    bead = world.add_body(None, position=(0.1, 0, 0), velocity=(0, 0.2, 0), angular_velocity=(0, 0, 2))
    world.add_joint(Slider((1, 0, 0)), bead, rod, exact=True)
    world.step(60)
    assert norm(bead.position) == pytest.approx(0.1 * np.cosh(2), rel=0.01)


def test_a_cart_on_fast_wheels_rolls_on(world):
    world.add_body(Plane())
    cart = world.add_body(Box(1, 0.5, 0.1), position=(0, 0, 0.1), velocity=(20, 0, 0), mass=20)
    places = [(x, y, 0.1) for x in (-0.4, 0.4) for y in (-0.4, 0.4)]
    wheels = world.add_bodies(
        Sphere(0.1), position=places, velocity=(20, 0, 0), angular_velocity=(0, 200, 0), mass=1
    )
    world.add_joints(Hinge(places, Y), wheels, cart, exact=True)
    world.step(120)
    assert cart.position == pytest.approx((40, 0, 0.1), abs=0.02)
    assert wheels.contact_force[:, 2].sum() == pytest.approx(24 * G, rel=0.01)


def ragdolls(world, seed, count=6):
    """Chains of light and heavy links with limits, thrown on each other and on loose boxes."""
    rng = np.random.default_rng(seed)
    world.add_body(Plane())
    world.add_bodies(Box(0.2, 0.2, 0.2), position=[(0.21 * i - 0.4, 0, 0.1) for i in range(5)], mass=0.5)
    for i in range(count):
        turn, start = Rotation.random(rng=rng), np.array((0, 0, 1.5 + 2.5 * i))
        pins = start + turn.apply(np.outer(np.arange(6), (0.2, 0, 0)))
        links = world.add_bodies(
            Box(0.18, 0.04, 0.04),
            position=pins + turn.apply((0.1, 0, 0)),
            rotation=turn,
            mass=10 ** rng.uniform(-1, 1, 6),
            velocity=(0, 0, -20),
            group=-1 - i,
        )
        world.add_joints(Hinge(pins[1:], rng.normal(size=(5, 3)), (-1, 1)), links[1:], links[:-1], exact=True)
    return world.bodies[1:]


@pytest.mark.parametrize("dt", [1 / 60, 1 / 20])
@pytest.mark.parametrize("seed", range(3))
def test_ragdolls_that_crash_gain_no_energy(world, seed, dt):
    world.dt, bodies = dt, ragdolls(world, seed)
    start = last = energy(bodies)
    for _ in range(round(3 / dt)):
        world.step()
        assert energy(bodies) < last + 0.02 * start
        last = energy(bodies)
    assert bodies.position[:, 2].min() > 0


def test_clusters_have_the_same_bits_in_a_batch_on_threads(world):
    ragdolls(world, 0, count=3)
    world.threads = 2
    batch = Batch(world, 40)
    batch.gravity = np.random.default_rng(0).normal((0, 0, -G), 1, (40, 3))
    alone = {i: batch.world(i) for i in (0, 17, 39)}
    batch.step(90)
    for i, single in alone.items():
        single.step(90)
        assert batch.world(i).checksum() == single.checksum()


def test_a_heavy_tree_stands_on_a_pile_of_light_boxes(world):
    """The pile is far larger than a cluster."""
    world.add_body(Plane())
    places = np.indices((10, 10, 4)).reshape(3, -1).T * 0.101 + (-0.45, -0.45, 0.05)
    world.add_bodies(Box(0.1, 0.1, 0.1), position=places, mass=0.1)
    top = world.add_body(Box(0.5, 0.5, 0.05), position=(0, 0, 0.6), mass=20)
    feet = world.add_bodies(
        Sphere(0.03), position=[(x, y, 0.44) for x in (-0.25, 0.25) for y in (-0.25, 0.25)]
    )
    world.add_joints(Fixed(), feet, top, exact=True)
    world.step(180)
    assert feet.position[:, 2] == pytest.approx(0.43, abs=0.002)
    assert norm(world.bodies.velocity, axis=1).max() < 0.01


def test_a_tree_falls_asleep_and_is_woken(world):
    world.sleep = True
    world.add_body(Plane(), position=(0, 0, -0.05))
    links, _ = chain(world, 4, hangs=False)
    world.step(90)
    assert links.asleep.all()
    links[0].apply_impulse((0, 0, 2))
    world.step()
    assert not links.asleep.any() and links[0].velocity[2] > 1


@pytest.mark.parametrize("grounded", [False, True])
@pytest.mark.parametrize("held", [{"mass": np.inf}, {"lock": "x y z rx ry rz"}], ids=["infinite", "locked"])
def test_a_swinging_chain_does_not_move_a_link_that_cannot_move(held, grounded):
    world = World()
    links = world.add_bodies(Box(0.3, 0.1, 0.1), position=[(x, 0, 0) for x in (0, 0.5, 1)], mass=1)
    hinges = Hinge([(0.25, 0, 0), (0.75, 0, 0)], (0, 1, 0))
    world.add_joints(hinges, links[1:], links[:-1], exact=True)
    if grounded:  # Then it is no root, though these joints leave it free in the plane.
        plane = Generic((0, 0, 0), limits=dict.fromkeys(["y", "rx", "rz"], (0, 0)))
        world.add_joint(plane, links[0], exact=True)
    links[2].set(**held)
    for _ in range(20):
        world.step(6)
        assert not links[2].velocity.any() and abs(links[2].angular_velocity).max() < 1e-6
        assert links.kinetic_energy.sum() + 9.81 * links.position[:2, 2].sum() < 0.3
    assert grounded or links[2].position.tolist() == [1, 0, 0]
