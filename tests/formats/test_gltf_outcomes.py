"""The test scenes of KHR_physics_rigid_bodies come out as their geometry and Newton's laws say."""

import math

import numpy as np
import pytest

import jostle

G = 9.81
KINDS = "sphere", "box", "capsule", "cylinder", "hull", "mesh"
TOP = 1, -0.5, 1, 1, 0, 0  # y of each static shape's highest point
UNDERSIDE = 1, 0.5, 0.75, 0.5, 0, 0  # how far each dynamic shape reaches below its origin


@pytest.fixture
def scene(data):
    def load(family, number):
        """The world, and its bodies that are not static."""
        name = f"RigidBodies_{family}"
        world = jostle.load(data / "gltf/tests" / name / f"{name}_{number:02}.gltf")
        return world, world.bodies[world.bodies.motion != "static"]

    return load


def heights(world, bodies, steps):
    trail = []
    for _ in range(steps):
        world.step()
        trail.append(bodies.position[..., 1])
    return np.array(trail)


@pytest.mark.parametrize("static", range(6), ids=KINDS)
@pytest.mark.parametrize("dynamic", range(6), ids=KINDS)
def test_every_shape_holds_every_other(scene, static, dynamic):
    world, (body,) = scene("ColliderTypeMatrix", 6 * static + dynamic)
    rest = TOP[static] + UNDERSIDE[dynamic]
    fall = math.sqrt(2 * (body.position[1] - rest) / G)
    # A round top, or an upright capsule, is an unstable balance: look before it can topple.
    # But a low tetrahedron is stable on its face there, and needs time to stop rocking.
    is_tall = KINDS[dynamic] not in ("hull", "mesh")
    unstable = (KINDS[static] in ("sphere", "capsule") and is_tall) or KINDS[dynamic] == "capsule"
    trail = heights(world, body, round((fall + (0.5 if unstable else 3)) / world.dt))
    assert trail.min() > rest - 0.02
    assert trail[-10:] == pytest.approx(rest, abs=0.005)
    assert abs(body.velocity[1]) < 0.01


@pytest.mark.parametrize("number", [0, 1])
def test_a_filter_lets_one_sphere_through(scene, number):
    world, (held, passing) = scene("CollisionFilter", number)
    world.step(180)
    assert held.position == pytest.approx([-5, 1, 0], abs=0.005)
    assert passing.velocity == pytest.approx([0, -3 * G, 0], abs=0.01)


@pytest.mark.parametrize("number", [2, 3])
def test_a_filter_lets_one_part_through(scene, number):
    world, bodies = scene("CollisionFilter", number)
    world.step(180)
    assert bodies.position == pytest.approx(np.array([[-5, 1.5, 0], [5, -0.5, 0]]), abs=0.005)


@pytest.mark.parametrize(("number", "rebounds"), [(0, [1, 4]), (1, [0, 1])])
def test_restitution_and_its_combine_modes(scene, number, rebounds):
    world, balls = scene("Materials", number)
    world.step(56)  # just past the impact, after a fall of 4 m
    assert heights(world, balls, 70).max(axis=0) - 1 == pytest.approx(rebounds, abs=0.05)


def test_friction_on_a_slope(scene):
    world, (slider, holder) = scene("Materials", 2)
    start = holder.position
    world.step(60)
    assert np.linalg.norm(slider.velocity) == pytest.approx(G * (1 - 0.3) / math.sqrt(2), rel=0.01)
    assert holder.position == pytest.approx(start, abs=0.005)


@pytest.mark.parametrize(("number", "speed", "spin"), [(0, 0, 0), (1, 1, 0), (2, 0, 1), (3, 1, 0), (4, 0, 1)])
def test_initial_motion_is_along_world_x(scene, number, speed, spin):
    world, (body,) = scene("MotionProperties", number)
    axes = body.matrix[:3, :3]
    world.step(120)
    cos, sin = math.cos(2 * spin), math.sin(2 * spin)
    assert body.position == pytest.approx([2 * speed, 0, 0], abs=1e-4)
    assert body.matrix[:3, :3] == pytest.approx([[1, 0, 0], [0, cos, -sin], [0, sin, cos]] @ axes, abs=1e-3)


def test_a_kinematic_body_ignores_an_overlap(scene):
    world, (body,) = scene("MotionProperties", 5)
    world.step(120)
    assert body.position.tolist() == [0, 0.5, 0]


def test_masses_share_their_momentum(scene):
    world, boxes = scene("MotionProperties", 6)
    world.step(120)
    assert boxes.velocity[:, 0] == pytest.approx([5 / 2, 500 / 101] * 2, abs=0.02)


def test_infinite_inertia_rests_on_a_corner(scene):
    world, (box,) = scene("MotionProperties", 7)
    world.step(180)
    assert box.position == pytest.approx([-0.75, 1, -0.75], abs=0.005)
    assert box.rotation == pytest.approx([0, 0, 0, 1], abs=1e-4)


def test_honey_sticks_to_a_smooth_slope_and_soap_slides(data):
    world = jostle.load(next((data / "gltf/samples").rglob("Materials_Friction.glb")))
    honey, soap, _ = world.bodies
    world.step(60)
    assert np.linalg.norm(honey.velocity) < 0.5 * np.linalg.norm(soap.velocity)
