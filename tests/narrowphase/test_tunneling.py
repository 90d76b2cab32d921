"""Whatever strikes or squeezes a body, its middle never passes through static geometry."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from solids import random_shape
from specimen import SOLIDS

import jostle
from jostle import Box, Capsule, Compound, Cylinder, HeightField, Hull, Mesh, Part, Plane, Sphere
from jostle.shapes.surface import triangles

KINDS = "sphere", "capsule", "box", "cylinder", "cone", "hull"
SHEET = Mesh(*triangles(Plane(), plane_size=400))
WALLS = {"triangles": SHEET, "box": Box(400, 400, 0.002), "part": Compound([Part(Cylinder(200, 0.002))])}
Y_UP = Rotation.from_euler("x", 90, degrees=True)


def centers(bodies):
    return bodies.position + Rotation.from_quat(np.array(bodies.rotation)).apply(
        np.array(bodies.center_of_mass)
    )


def crossings(paths, corners):
    """How often some paths, as (time, body, 3), pierce the triangles, by signed volumes."""

    def volume(a, b, c, d):
        return (np.cross(b - a, c - a) * (d - a)).sum(axis=-1)

    low, high = paths.min(axis=0), paths.max(axis=0)
    least, most = corners.min(axis=1), corners.max(axis=1)
    near = np.ones((len(low), len(corners)), bool)
    for k in range(3):
        near &= (low[:, k, None] <= most[:, k]) & (high[:, k, None] >= least[:, k])
    body, triangle = near.nonzero()
    p, q, (a, b, c) = paths[:-1, body], paths[1:, body], corners[triangle].swapaxes(0, 1)
    sides = np.array([volume(p, q, a, b), volume(p, q, b, c), volume(p, q, c, a)])
    through = volume(a, b, c, p) * volume(a, b, c, q) < 0
    return (through & ((sides >= 0).all(axis=0) | (sides <= 0).all(axis=0))).sum()


def rain(level, rotation, count, steps):
    """Drop bodies of all kinds, sizes and densities on a level, and count crossings."""
    rng, (vertices, faces) = np.random.default_rng(0), triangles(level)
    vertices = rotation.apply(np.array(vertices))
    a, b, c = vertices[faces].swapaxes(0, 1)
    areas = abs(np.cross(b - a, c - a)[:, 2])
    under = vertices[rng.choice(faces, count, p=areas / areas.sum())]
    above = (under * rng.dirichlet(np.ones(3), count)[..., None]).sum(axis=1)
    above[:, 2] = vertices[:, 2].max() + rng.uniform(2, 40, count)
    world = jostle.World()
    world.add_body(level, rotation=rotation, motion="static")
    shapes = [random_shape(kind, rng, size) for kind in KINDS for size in (0.05, 0.2, 0.6, 1.5)]
    bodies = world.add_bodies(
        [shapes[i % len(shapes)] for i in range(count)],
        position=above,
        rotation=Rotation.random(count, rng=rng),
        density=10 ** rng.uniform(2, 4, count),
    )
    paths, leaf_pairs = [centers(bodies)], np.zeros(2)
    for _ in range(steps):
        world.step()
        paths.append(centers(bodies))
        leaf_pairs += world.stats.leaf_pairs_in_lanes, world.stats.leaf_pairs
    assert leaf_pairs[0] > 0.95 * leaf_pairs[1]
    assert (bodies.velocity[:, 2] > 1 - 9.81 * world.time).mean() > 0.9, "they have missed the level"
    return sum(crossings(np.array(paths[i : i + 21]), vertices[faces]) for i in range(0, steps, 20))


def rough_terrain():
    return HeightField(np.random.default_rng(1).uniform(0, 0.6, (24, 24)), 0.7)


def test_the_count_of_crossings_sees_one():
    corners = np.array([[(0, 0, 0), (1, 0, 0), (0, 1, 0)]], float)
    starts = np.array([(0.2, 0.2, 1), (0.9, 0.9, 1), (0.2, 0.2, 3)])
    assert crossings(np.array([starts, starts - (0, 0, 2)]), corners) == 1


def test_mixed_bodies_rained_on_terrain_never_pass_through_a_face():
    assert rain(rough_terrain(), Rotation.identity(), 400, 240) == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dungeon.obj", "nav_test.obj", "undulating.obj", "terrain"])
def test_a_thousand_bodies_rained_on_a_level_never_pass_through_a_face(data, name):
    if name == "terrain":
        assert rain(rough_terrain(), Rotation.identity(), 1000, 400) == 0
    else:
        assert rain(Mesh.load(data / "meshes" / name), Y_UP, 1000, 400) == 0


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("speed", [0, 100])
def test_a_light_body_is_neither_hammered_nor_pressed_through(kind, wall, speed):
    world, rng = jostle.World(), np.random.default_rng(0)
    world.add_body(WALLS[wall], motion="static")
    light = world.add_bodies(random_shape(kind, rng, 0.05), position=[(0, 0, 0.2)], mass=0.01, lock="x y")
    world.add_body(Box(1, 1, 1), position=(0, 0, 1), velocity=(0, 0, -speed), mass=1e4)
    for _ in range(90):
        world.step()
        assert centers(light)[0, 2] > 0


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("speed", [30, 300, 3000])
def test_a_bullet_ricochets_between_thin_walls(wall, speed):
    world = jostle.World(gravity=(0, 0, 0))
    world.add_bodies(WALLS[wall], position=[(0, 0, 0), (0, 0, 1)], motion="static")
    bullet = world.add_body(
        Sphere(0.01), position=(0, 0, 0.4), velocity=(2, 0, speed), restitution=1, friction=0
    )
    for _ in range(60):
        world.step()
        assert 0 < bullet.position[2] < 1
    assert abs(bullet.velocity) == pytest.approx([2, 0, speed], rel=0.01, abs=0.01)
    assert bullet.position[0] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("excuse", ["mask", "trigger", "part", "joint", "pairs", "contacts"])
def test_a_body_passes_through_what_it_does_not_collide_with(excuse):
    world = jostle.World(gravity=(0, 0, 0))
    shape = Compound([Part(SHEET, layer=0)]) if excuse == "part" else SHEET
    wall = world.add_body(shape, motion="static", trigger=excuse == "trigger", mask=int(excuse != "mask"))
    ball = world.add_body(Sphere(0.01), position=(0, 0, 0.5), velocity=(0, 0, -60))
    if excuse == "joint":
        world.add_joint(jostle.Slider((0, 0, 1)), ball, wall)
    if excuse in ("pairs", "contacts"):
        world.on(excuse)(lambda world, rows: rows.enabled.fill(False))
    world.step(2)
    assert ball.position[2] == pytest.approx(-1.5, abs=1e-3)


def test_a_ring_falls_down_a_peg_that_its_center_is_in():
    world = jostle.World()
    world.add_body(Cylinder(0.05, 2), motion="static")
    ring = Compound(
        [Part(Sphere(0.05), (0.2 * np.cos(a), 0.2 * np.sin(a), 0)) for a in np.arange(8) * np.pi / 4]
    )
    body = world.add_body(ring, position=(0, 0, 3))
    world.step(60)
    assert body.velocity == pytest.approx([0, 0, -9.81], abs=1e-3)


@pytest.mark.parametrize("restitution", [0, 1])
def test_spheres_that_meet_head_on_never_cross(restitution):
    world = jostle.World(gravity=(0, 0, 0))
    balls = world.add_bodies(
        Sphere(0.1),
        position=[(-5.3, 0, 0), (5.3, 0, 0)],
        velocity=[(100, 0, 0), (-100, 0, 0)],
        restitution=restitution,
    )
    for _ in range(10):
        world.step()
        assert balls.position[0, 0] < balls.position[1, 0]
    assert balls.velocity[:, 0] == pytest.approx([-100 * restitution, 100 * restitution], abs=1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spin", [0, 50])
def test_a_small_fast_body_does_not_pass_a_thin_moving_plate(kind, spin):
    world, rng, count = jostle.World(gravity=(0, 0, 0)), np.random.default_rng(0), 20
    places = np.arange(count)[:, None] * (20.0, 0, 0)
    plates = world.add_bodies(Box(4, 4, 0.01), position=places, velocity=(0, 0, 20), lock="rx ry rz")
    shots = world.add_bodies(
        random_shape(kind, rng, 0.03),
        position=places + rng.uniform((-0.1, -0.1, 1), (0.1, 0.1, 4), (count, 3)),
        rotation=Rotation.random(count, rng=rng),
        velocity=(0, 0, -150),
        angular_velocity=rng.normal(size=(count, 3)) * spin,
    )
    for _ in range(4):
        world.step()
        assert (centers(shots)[:, 2] > plates.position[:, 2]).all()


@pytest.mark.parametrize("size", [0.01, 0.1, 10, 100])
@pytest.mark.parametrize("floor", ["plane", "grid"])
def test_bodies_of_any_size_land_and_rest(floor, size):
    world = jostle.World()
    world.add_body(Plane() if floor == "plane" else HeightField(np.zeros((40, 12)), 0.7 * size))
    cube = Box(size, size, size)
    shapes = [
        cube,
        Hull(triangles(cube).vertices),
        Cylinder(size / 2, size),
        Sphere(size / 2),
        Capsule(size / 2, size),
    ]
    bodies = world.add_bodies(
        shapes,
        position=[(size * (3 + 4 * i), size * 4, size / 2 + 1) for i in range(5)],
        rotation=Rotation.from_euler("x", [[0], [0], [0], [0], [np.pi / 2]]),
    )
    world.step(180)
    assert bodies.position[:, 2] == pytest.approx(size / 2, abs=min(0.03 * size, 0.002))
    assert abs(bodies.velocity).max() < 0.002


@pytest.mark.slow
def test_bodies_rest_on_a_level_of_a_million_triangles():
    def height(x, y):
        return 0.3 * np.sin(0.2 * x) * np.cos(0.3 * y)

    rng, ticks = np.random.default_rng(0), np.arange(710) * 0.5
    level = Mesh(*triangles(HeightField(height(*np.meshgrid(ticks, ticks, indexing="ij")), 0.5)))
    assert len(level.faces) > 1_000_000
    world = jostle.World()
    world.add_body(level, motion="static")
    crates = world.add_bodies(
        Box(1, 1, 1), position=rng.uniform((5, 5, 1), (350, 350, 9), (200, 3)), group=-1
    )
    world.step(300)
    x, y, z = crates.position.T
    assert z - height(x, y) == pytest.approx(0.5, abs=0.02) and abs(crates.velocity).max() < 0.01


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("dt", [1, 10, 100])
def test_a_very_long_step_puts_nothing_under_a_plane(dt, warm_start):
    world = jostle.World(dt=dt, warm_start=warm_start)
    world.add_body(jostle.Plane())
    shapes = [SOLIDS[name] for name in ("sphere", "box", "capsule", "cylinder", "cone", "hull")] * 3
    places = [(1000 * i, 0, (0.4, 3, 60)[i // 6]) for i in range(18)]
    thrown = world.add_bodies(shapes, position=places, rotation=(1, 2, 3, 9), angular_velocity=(3, 1, 0))
    stack = world.add_bodies(jostle.Box(1, 1, 1), position=[(0, 9000, 0.5 + i) for i in range(3)])
    for _ in range(4):
        world.step()
        assert thrown.position[:, 2].min() > 0
        assert stack.position[:, 2] == pytest.approx([0.5, 1.5, 2.5], abs=0.05)
