"""Seeded random shapes, thrown and rolled over random flat and curved meshes."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from throwing import KINDS, clearances, divided, energies, throw, thrown_shape

from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Mesh, Part, Plane, Sphere, World
from jostle.shapes.surface import triangles

CELLS = 0.15, 0.4, 1.5  # m; smaller than the shapes, as large, and larger
EACH_KIND = [pytest.param(kind, marks=[pytest.mark.slow] * (kind == "concave")) for kind in KINDS]


def bowl_of_hills(rng):
    waves, phases, heights = rng.uniform(-1.5, 1.5, (3, 2)), rng.uniform(0, 6, 3), rng.uniform(0.05, 0.25, 3)
    return lambda x, y: np.sin(np.column_stack([x, y]) @ waves.T + phases) @ heights + 0.03 * (x * x + y * y)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("kind", EACH_KIND)
def test_thrown_bodies_gain_no_energy_and_end_above_the_ground(kind, cell):
    rng = np.random.default_rng([KINDS.index(kind), CELLS.index(cell)])
    shapes, height = [thrown_shape(kind, rng) for _ in range(20)], bowl_of_hills(rng)
    world, bodies = throw(divided(height, cell, 12, rng), shapes, rng, height)
    history = [energies(bodies)]
    for _ in range(240):
        world.step()
        history.append(energies(bodies))
    history = np.array(history)
    assert (history <= history[0] + 1e-3).all() and (history[-1] < history[0] - 1).all()
    # An end that slaps down after a blow sinks for one step, and is then pushed out.
    assert (history - np.minimum.accumulate(history)).max() < world.max_push_speed**2 / 2
    assert np.diff(history.mean(axis=1)).max() < 0.01
    assert clearances(world, bodies, shapes).min() > -0.005


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("kind", EACH_KIND)
def test_a_step_on_a_divided_floor_is_the_step_on_a_plane(kind, cell):
    """Both start each step alike. They may differ only in the few steps of a hard landing."""
    rng = np.random.default_rng([KINDS.index(kind), CELLS.index(cell), 1])
    shapes, floor = [thrown_shape(kind, rng) for _ in range(20)], divided(lambda x, y: 0 * x, cell, 14, rng)
    (plane, bodies), (mesh, twins) = throw(Plane(), shapes, rng), throw(floor, shapes, rng)
    plane.warm_start = mesh.warm_start = False  # Otherwise each would start from its own forces.
    differences, tilts = [], []
    for _ in range(150):
        for name in "position", "rotation", "velocity", "angular_velocity":
            setattr(twins, name, getattr(bodies, name))
        plane.step()
        mesh.step()
        differences.append(np.linalg.norm(bodies.velocity - twins.velocity, axis=1))
        tilts += np.hypot(*mesh.contacts.normal[:, :2].T).tolist()
    assert np.percentile(differences, 90) < 1e-3 and np.percentile(differences, 98) < 0.1
    assert np.percentile(tilts, 99.5) < 1e-6


def axle(wheel):
    return Compound([Part(wheel, position=(0, 0, z)) for z in (-0.3, 0.3)])


ROLLERS = {
    "ball": Sphere(0.35),
    "wheel": Cylinder(0.35, 0.25),
    "roller": Cylinder(0.35, 2),
    "capsule": Capsule(0.35, 0.5),
    "axle": axle(Cylinder(0.35, 0.1)),
}


@pytest.mark.parametrize(("cell", "speed"), [(1, 30), (0.2, 30), (0.5, 5)])
@pytest.mark.parametrize("roller", ROLLERS)
def test_rollers_stay_on_hills_that_are_too_gentle_to_throw_them(roller, cell, speed):
    world, x = World(), np.indices((round(200 / cell) + 1, round(20 / cell) + 1))[0] * cell
    world.add_body(HeightField(1 - np.cos(x / 25), cell), layer=2)
    rolling = {"velocity": (speed, 0, 0), "angular_velocity": (0, speed / 0.35, 0)}
    body = world.add_body(ROLLERS[roller], position=(0.5, 10.3, 0.351), rotation=(1, 0, 0, 1), **rolling)
    for _ in range(100):
        world.step(3)
        assert world.cast_ray(body.position, (0, 0, -1), mask=2).distance == pytest.approx(0.35, abs=0.01)
    # Nothing steers it back, so each small knock to the side adds up. An axle's wheels knock each other too.
    assert roller == "axle" or abs(body.position[1] - 10.3) < np.radians(0.5) * body.position[0]


@pytest.mark.parametrize("cell", CELLS)
def test_a_cone_rolls_around_its_apex_on_a_divided_floor(cell):
    world, lean = World(), np.arctan2(0.3, 1)
    world.add_body(divided(lambda x, y: 0 * x, cell, 4, np.random.default_rng(0)), motion="static")
    lying = Rotation.from_euler("y", np.pi / 2 + lean)
    center = lying.apply((0, 0, -0.75))  # of mass, from the apex
    spin = np.array([3.0, 0, 0])  # about the line on which it lies
    cone = world.add_body(
        Cone(0.3, 1),
        position=lying.apply((0, 0, -0.5)),
        rotation=lying,
        angular_velocity=spin,
        velocity=np.cross(spin, center),
    )
    for _ in range(60):
        world.step(3)
        apex = cone.position + Rotation.from_quat(cone.rotation).apply((0, 0, 0.5))
        assert abs(apex[2]) < 1e-3 and np.hypot(*apex[:2]) < 0.02
    assert np.linalg.norm(cone.angular_velocity) == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize("cell", [0.25, 0.5])
@pytest.mark.parametrize(
    "shape", [Box(3, 0.1, 0.02), Box(1, 1, 0.01), Cylinder(0.02, 2), Capsule(0.02, 2)], ids=repr
)
def test_thin_things_that_fall_hard_on_fine_ground_end_on_top(shape, cell):
    rng, world = np.random.default_rng(1), World()
    x, y = np.indices((round(60 / cell) + 1,) * 2) * cell
    world.add_body(HeightField(0.5 * np.sin(x / 2) * np.cos(y / 3), cell), layer=2)
    places = np.column_stack([rng.uniform(20, 40, (40, 2)), np.full(40, 10)])
    tumbling = {"rotation": rng.normal(size=(40, 4)), "angular_velocity": rng.normal(0, 4, (40, 3))}
    bodies = world.add_bodies(shape, position=places, group=-1, **tumbling)
    world.step(360)
    assert clearances(world, bodies, [shape] * 40).min() > -0.01


@pytest.mark.parametrize("ground", [Plane(), HeightField(np.zeros((41, 41)), 0.25)], ids=repr)
def test_the_far_end_of_a_rod_is_stopped_while_the_near_end_hovers(ground):
    """The rod falls and turns so that its low end keeps a gap of 2 mm. The other lands within the step."""
    world, tilts = World(gravity=(0, 0, 0)), np.linspace(0.02, 0.09, 30) * np.resize([1, -1], 30)
    world.add_body(ground, layer=2)
    rods = world.add_bodies(
        Capsule(0.1, 1),
        position=[(5, 5, 0.102 + abs(np.sin(tilt)) / 2) for tilt in tilts],
        rotation=Rotation.from_euler("y", np.pi / 2 + tilts[:, None]),
        velocity=(0, 0, -3),
        angular_velocity=[(0, -6 * np.sign(tilt), 0) for tilt in tilts],
        group=-1,
    )
    world.step()
    assert clearances(world, rods, [Capsule(0.1, 1)] * 30).min() > -0.005


@pytest.mark.parametrize(("width", "length", "radius"), [(0.5, 100, 0.3), (0.5, 100, 1), (40, 80, 10)])
def test_balls_roll_smoothly_across_long_triangles(width, length, radius):
    rng, world = np.random.default_rng(0), World()
    vertices, faces = triangles(HeightField(np.zeros((round(120 / width) + 1, 2)), 1))
    world.add_body(Mesh(vertices * (width, length, 1), faces), motion="static")
    speeds = rng.uniform(1, 10, (60, 1))
    places = rng.uniform((radius, 5, radius), (radius + 9, 75, radius), (60, 3))
    rolling = {"velocity": speeds * (1, 0, 0), "angular_velocity": speeds * (0, 1 / radius, 0)}
    balls = world.add_bodies(Sphere(radius), position=places, group=-1, **rolling)
    for _ in range(300):
        world.step()
        assert balls.velocity[:, 2].max() < 0.02
