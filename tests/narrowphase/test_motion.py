"""What the contacts are for: shapes that stand, roll and slide, and fast ones that hit only what is there."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from solids import random_shape

import jostle
from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Hull, Mesh, Part, Plane, Sphere
from jostle.shapes.surface import triangles

UPRIGHT, LYING = Rotation.identity(), Rotation.from_euler("x", 90, degrees=True)
CUBE = Hull(triangles(Box(1, 1, 1)).vertices)
SLIDERS = {
    "cube": (Box(1, 1, 1), UPRIGHT),
    "hull": (CUBE, Rotation.from_euler("z", 0.4)),
    "sphere": (Sphere(0.5), UPRIGHT),
    "capsule": (Capsule(0.5, 1), LYING),
    "cylinder": (Cylinder(0.5, 1), UPRIGHT),
    "lying cylinder": (Cylinder(0.5, 1), LYING),
    "cone": (Cone(0.5, 1), UPRIGHT),
}


def tiles(shape):
    return Compound([Part(shape, (x + 0.5, y + 0.5, -0.5)) for x in range(22) for y in range(8)])


FLOORS = {
    "grid": HeightField(np.zeros((89, 33)), 0.25),
    "parts": tiles(Box(1, 1, 1)),
    "cubes as triangles": Mesh(*triangles(tiles(Box(1, 1, 1)))),
}


def run(world, body, steps):
    """Position, velocity and angular velocity after each step."""
    rows = []
    for _ in range(steps):
        world.step()
        rows.append([body.position, body.velocity, body.angular_velocity])
    return np.swapaxes(rows, 0, 1)


def world_on(floor, **components):
    world = jostle.World()
    world.add_body(floor, motion="static", **components)
    return world


@pytest.mark.parametrize("drop", [0, 0.1])
@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("slider", SLIDERS)
def test_inner_edges_give_no_ghost_contacts(slider, floor, drop):
    world, (shape, rotation) = world_on(FLOORS[floor], friction=0), SLIDERS[slider]
    body = world.add_body(
        shape, position=(2, 2, 0.5 + drop), rotation=rotation, velocity=(5, 1, 0), friction=0
    )
    position, _, spin = run(world, body, 180)
    assert position[-1, :2] == pytest.approx([17, 5], abs=0.01)
    assert abs(position[20:, 2] - 0.5).max() < 0.001
    assert abs(spin[30:]).max() < 0.01


@pytest.mark.parametrize("floor", FLOORS)
def test_a_heavily_loaded_point_does_not_snag(floor):
    world = world_on(FLOORS[floor], friction=0)
    spike = world.add_body(Cone(0.2, 1), position=(0.98, 1.3, 0.5), rotation=LYING * LYING, friction=0)
    spike.set(velocity=(0.02, 0, 0), gravity_scale=20, lock="rx ry rz")
    _, velocity, _ = run(world, spike, 120)
    assert velocity[:, 0] == pytest.approx(0.02, abs=1e-4)


def test_a_cube_slides_over_a_very_fine_mesh():
    world = world_on(HeightField(np.zeros((150, 80)), 0.02), friction=0)
    body = world.add_body(Box(1, 1, 1), position=(0.7, 0.7, 0.5), velocity=(3, 0.2, 0), friction=0)
    _, velocity, spin = run(world, body, 30)
    assert velocity[-1] == pytest.approx([3, 0.2, 0], abs=0.005) and abs(spin).max() < 0.01


@pytest.mark.parametrize("slider", ["cube", "hull", "sphere", "cylinder"])
def test_a_gentle_ramp_is_climbed_without_a_jolt(slider):
    heights = np.maximum(np.arange(30) - 5, 0)[:, None] * np.full(8, 0.05)
    world, (shape, rotation) = world_on(HeightField(heights, 1), friction=0), SLIDERS[slider]
    body = world.add_body(shape, position=(2, 3.3, 0.5), rotation=rotation, velocity=(4, 0, 0), friction=0)
    position, velocity, _ = run(world, body, 120)
    energy = (velocity**2).sum(axis=1) / 2 + 9.81 * (position[:, 2] - 0.5)
    assert position[-1, 0] > 9 and energy[-1] == pytest.approx(8, rel=0.02)


@pytest.mark.parametrize("floor", [Plane(), Box(60, 60, 1e-3), FLOORS["grid"]], ids=["plane", "box", "grid"])
def test_a_cylinder_rolls_smoothly_and_straight(floor):
    world = world_on(floor)
    body = world.add_body(Cylinder(0.5, 1), position=(2, 4, 0.5005), rotation=LYING)
    body.set(velocity=(3, 0, 0), angular_velocity=(0, 6, 0))
    position, velocity, _ = run(world, body, 300)
    assert velocity[-1] == pytest.approx([3, 0, 0], abs=0.03)
    assert np.ptp(position[20:, 2]) < 1e-4 and abs(position[:, 1] - 4).max() < 0.002


def test_a_cone_rolls_around_its_apex():
    world, slant = world_on(Plane()), np.arctan2(0.3, 1)
    rotation = Rotation.from_euler("y", np.pi / 2 + slant)
    apex = rotation.apply([0, 0, 0.5])
    body = world.add_body(Cone(0.3, 1), position=-apex, rotation=rotation, angular_velocity=(3, 0, 0))
    body.velocity = np.cross((3, 0, 0), rotation.apply([0, 0, -0.75]))
    world.step(120)
    assert abs(body.position[1]) > 0.3
    assert body.position + Rotation.from_quat(body.rotation.copy()).apply([0, 0, 0.5]) == pytest.approx(
        0, abs=0.02
    )


def prism(sides):
    angles = np.arange(sides) * 2 * np.pi / sides
    return Hull([(0.5 * np.cos(a), 0.5 * np.sin(a), z) for a in angles for z in (-0.5, 0.5)])


@pytest.mark.parametrize("floor", [Plane(), FLOORS["grid"]], ids=["plane", "grid"])
@pytest.mark.parametrize("shape", [Cylinder(0.5, 1), CUBE, prism(5), prism(7), prism(100)], ids=repr)
def test_a_stack_stands_still(shape, floor):
    world = world_on(floor)
    turns = Rotation.from_euler("z", [[0.1], [0.7], [2.0]])
    stack = world.add_bodies(shape, position=[(3 + 0.03 * z, 3, z + 0.5) for z in range(3)], rotation=turns)
    world.step(180)
    before = stack.position
    _, velocity, spin = run(world, stack, 60)
    assert abs(velocity).max() < 1e-3 and abs(spin).max() < 1e-3
    assert abs(stack.position - before).max() < 2e-4 and before[2, 2] > 2.49


@pytest.mark.parametrize("floor", [Plane(), FLOORS["grid"]], ids=["plane", "grid"])
@pytest.mark.parametrize(
    ("shape", "height"),
    [(Hull(CUBE.points * (1, 1, 0.001)), 0.0005), (Cylinder(0.5, 0.2), 0.1), (Cone(0.5, 0.4), 0.2)],
    ids=["sheet", "disc", "cone"],
)
def test_a_tilted_drop_comes_to_rest_flat(shape, height, floor):
    world = world_on(floor)
    body = world.add_body(shape, position=(3, 3, 1), rotation=Rotation.from_rotvec([0.15, 0.1, 0]))
    position, velocity, spin = run(world, body, 240)
    assert 0 < height - position[-1, 2] < 2 * 9.81 / 240**2  # The springs bear it with over half of m ω².
    assert abs(velocity[180:]).max() < 1e-3 and abs(spin[180:]).max() < 2e-3


def test_hulls_come_to_rest_on_rough_terrain():
    rng = np.random.default_rng(0)
    world = world_on(HeightField(rng.uniform(0, 0.15, (40, 40)), 0.5))
    shapes = [Hull(rng.uniform(-0.5, 0.5, (14, 3))) for _ in range(36)]
    rocks = world.add_bodies(shapes, position=[(3 + 2.5 * (i % 6), 3 + 2.5 * (i // 6), 1) for i in range(36)])
    world.step(360)
    assert rocks.position[:, 2].min() > 0 and abs(rocks.velocity).max() < 0.002


def test_hail_that_glances_off_one_slope_does_not_pass_the_next():
    rng, count = np.random.default_rng(0), 600
    heights = rng.uniform(0, 0.6, (30, 30))
    heights[[0, -1]] = heights[:, [0, -1]] = 30
    world = world_on(HeightField(heights, 0.5))
    shapes = [
        random_shape(kind, rng, 0.1) for kind in ("sphere", "capsule", "box", "cylinder", "cone", "hull")
    ]
    hail = world.add_bodies(
        shapes * (count // 6),
        position=rng.uniform((3, 3, 2), (11, 11, 25), (count, 3)),
        rotation=Rotation.random(count, rng=rng),
        group=-1,
    )
    world.step(180)
    assert hail.position[:, 2].min() > 0


def test_a_capsule_rests_across_two_sharp_ridges():
    world = world_on(HeightField(np.array([0, 1, 0, 1, 0])[:, None] * np.ones(5), 0.5))
    body = world.add_body(
        Capsule(0.1, 2), position=(1.1, 1.2, 1.1), rotation=Rotation.from_euler("y", np.pi / 2)
    )
    position, velocity, _ = run(world, body, 90)
    assert position[-1] == pytest.approx([1.1, 1.2, 1.1], abs=0.002) and abs(velocity[60:]).max() < 1e-3


WALLS = {"triangles": Mesh(*triangles(Plane(), plane_size=40)), "box": Box(40, 40, 0.02)}
DARTS = [Box(0.05, 0.05, 0.5), Capsule(0.025, 0.5), Cylinder(0.025, 0.5), Cone(0.025, 0.5), Sphere(0.01)]


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize(
    "shape", [*DARTS, Compound([Part(DARTS[0]), Part(Sphere(0.04), (0, 0, 0.2))])], ids=repr
)
def test_darts_never_pass_through_a_thin_wall(shape, wall):
    rng, count = np.random.default_rng(0), 60
    world = jostle.World(gravity=(0, 0, 0))
    world.add_body(WALLS[wall], motion="static")
    tilts = np.radians([0, 30, 60] * (count // 3))
    darts = world.add_bodies(
        shape,
        position=rng.uniform((-2, -2, 1), (2, 2, 6), (count, 3)),
        rotation=Rotation.from_euler("xz", np.column_stack([tilts, rng.uniform(0, 7, count)])),
        velocity=(0, 0, -200),
        angular_velocity=rng.normal(size=(count, 3)) * 30 * (np.arange(count) >= count // 2)[:, None],
        group=-1,
    )
    for _ in range(12):
        world.step()
        centers = darts.position + Rotation.from_quat(np.array(darts.rotation)).apply(
            np.array(darts.center_of_mass)
        )
        assert centers[:, 2].min() > 0


@pytest.mark.parametrize("shape", [Sphere(0.5), Box(1, 1, 1), Cylinder(0.5, 1), CUBE], ids=repr)
@pytest.mark.parametrize("post", [Sphere(0.5), Box(1, 1, 1), CUBE, Mesh(*triangles(CUBE))], ids=repr)
@pytest.mark.parametrize("speed", [3, 100])
def test_a_near_miss_is_not_deflected_and_a_graze_is(shape, post, speed):
    world = jostle.World(gravity=(0, 0, 0))
    world.add_body(post, motion="static")
    starts = [(-2 - x, side, 0) for side in (1.005, 0.98) for x in np.linspace(0, speed / 60, 7)]
    bodies = world.add_bodies(shape, position=starts, velocity=(speed, 0, 0), group=-1)
    world.step(4 + 240 // speed)
    change = np.linalg.norm(bodies.velocity - (speed, 0, 0), axis=1)
    assert change[:7].max() < 1e-5 * speed and change[7:].min() > 0.01 * speed


def test_a_spinning_paddle_hits_a_ball_that_it_would_sweep_past():
    world = jostle.World(gravity=(0, 0, 0))
    world.add_body(Hull(CUBE.points * (2, 0.02, 0.5)), motion="kinematic", angular_velocity=(0, 0, 30))
    ball = world.add_body(Sphere(0.02), position=(0.8 * np.cos(0.3), 0.8 * np.sin(0.3), 0))
    world.step()
    assert ball.velocity == pytest.approx([-24 * np.sin(0.26), 24 * np.cos(0.26), 0], abs=1)


@pytest.mark.parametrize("ground", [Sphere(5), Capsule(5, 4), Cylinder(5, 4)], ids=repr)
@pytest.mark.parametrize("slider", ["cube", "hull", "cylinder"])
def test_a_face_that_rocks_fast_on_a_curve_does_not_sink(slider, ground):
    world = world_on(ground, rotation=LYING, position=(0, 0, -5))
    body = world.add_body(
        SLIDERS[slider][0], position=(0, 0, 0.5), velocity=(6, 0, 0), angular_velocity=(0, 12, 0)
    )
    world.step()
    physics = jostle.pipeline.build(world)
    contacts = jostle.pipeline.narrowphase(physics, jostle.pipeline.broadphase(physics))
    assert body.angular_velocity[1] > 1 and contacts.depths.max(initial=0) < 0.02


@pytest.mark.parametrize("ground", [Sphere, Capsule, Cylinder])
@pytest.mark.parametrize("radius", [3, 10, 1000])
@pytest.mark.parametrize("shape", [Box(0.2, 0.2, 0.05), Cone(0.1, 0.1), Capsule(0.02, 0.2)], ids=repr)
def test_a_small_body_comes_to_rest_on_a_broad_curve(shape, radius, ground):
    floor = Sphere(radius) if ground is Sphere else ground(radius, 4)
    world = world_on(floor, rotation=LYING, position=(0, 0, -radius))
    rotation = Rotation.from_euler("y", 0.1 + np.pi / 2 * isinstance(shape, Capsule))
    body = world.add_body(shape, position=(0.03, 0, 0.1), rotation=rotation, lock="rx")
    _, velocity, spin = run(world, body, 150)
    assert abs(velocity[120:]).max() < 1e-3 and abs(spin[120:]).max() < 0.01


def test_a_part_slides_with_its_own_friction():
    world = world_on(
        Compound([Part(Box(4, 4, 1), (0, 0, -0.5), friction=0), Part(Box(8, 4, 1), (6, 0, -0.5))])
    )
    body = world.add_body(Hull(CUBE.points * (0.2, 0.2, 0.05)), position=(0, 0, 0.025), velocity=(4, 0, 0))
    position, velocity, _ = run(world, body, 120)
    assert velocity[20, 0] == pytest.approx(4, abs=1e-3)
    assert position[-1, 0] == pytest.approx(2 + 16 / 9.81, abs=0.15)
