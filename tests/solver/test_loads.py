"""Stiffness follows the load: heavy on light, thin and tall things, with and without `warm_start`."""

import numpy as np
import pytest
from numpy.linalg import norm

import jostle
from jostle import Ball, Batch, Box, Capsule, Cylinder, Fixed, Hinge, Motor, Plane, Slider, Sphere, World

CUBE = Box(1, 1, 1)
BOTH_MODES = pytest.mark.parametrize("warm_start", [False, True])


def grounded(**settings):
    world = World(**settings)
    world.add_body(Plane())
    return world


@BOTH_MODES
@pytest.mark.parametrize("substeps", [8, 12, 32])
@pytest.mark.parametrize("ratio", [300, 2000, 10_000])
def test_a_heavy_cube_rests_on_a_light_one(ratio, substeps, warm_start):
    world = grounded(substeps=substeps, warm_start=warm_start)
    light, heavy = world.add_bodies(CUBE, position=[(0, 0, 0.5), (0.02, 0.01, 1.5)], mass=[1, ratio])
    world.step(240)
    assert heavy.position == pytest.approx([0.02, 0.01, 1.5], abs=0.025)
    forces = [world.step() or world.contacts.force[0, 2] for _ in range(120)]
    assert np.mean(forces) == pytest.approx(9.81 * (ratio + 1), rel=0.005)
    assert abs(light.velocity).max() < 1e-3


@pytest.mark.parametrize("height", [0.02, 0.3])
def test_a_heavy_cube_that_is_dropped_on_a_light_one_stays_on_top(height):
    world = grounded()
    _, heavy = world.add_bodies(CUBE, position=[(0, 0, 0.5), (0, 0, 1.5 + height)], mass=[1, 3000])
    world.step(240)
    assert heavy.position[2] == pytest.approx(1.5, abs=0.025)


def test_a_light_body_on_top_of_a_loaded_stack_stays_light():
    world = grounded()
    bodies = world.add_bodies(
        CUBE, position=[(0, 0, z + 0.5) for z in range(3)], mass=[1, 5000, 2], friction=[0.5, 0.5, 0]
    )
    world.step(60)
    before = bodies[2].momentum[0]
    bodies[2].apply_impulse((0.5, 0, 0))
    world.step(10)
    assert bodies[2].momentum[0] - before == pytest.approx(0.5, abs=0.005)


@BOTH_MODES
@pytest.mark.parametrize(("count", "seed"), [(40, 0), (70, 1), (100, 2)])
def test_a_crooked_column_stands(count, seed, warm_start):
    world, offsets = (
        grounded(warm_start=warm_start),
        np.random.default_rng(seed).uniform(-0.01, 0.01, (count, 2)),
    )
    column = world.add_bodies(CUBE, position=np.column_stack([offsets, np.arange(count) + 0.5]))
    world.step(600)
    assert norm(column[-1].position - (*offsets[-1], count - 0.5)) < 0.1


@BOTH_MODES
@pytest.mark.parametrize(
    ("shape", "thickness", "count"),
    [(Cylinder(0.012, 0.002), 0.002, 25), (Box(0.088, 0.063, 3e-4), 3e-4, 52)],
)
def test_coins_and_cards_stack(shape, thickness, count, warm_start):
    world, offsets = (
        grounded(warm_start=warm_start),
        np.random.default_rng(0).uniform(-1e-3, 1e-3, (count, 2)),
    )
    stack = world.add_bodies(shape, position=np.column_stack([offsets, (np.arange(count) + 0.5) * thickness]))
    world.step(300)
    assert np.diff(stack.position[:, 2]).min() > 0.85 * thickness
    assert stack.position[:, :2] == pytest.approx(offsets, abs=5e-4)


@BOTH_MODES
@pytest.mark.parametrize("ratio", [30, 100, 1000])
def test_a_swinging_chain_with_a_heavy_end_keeps_its_length(ratio, warm_start):
    world, pins = World(warm_start=warm_start), np.outer(np.arange(20), (0.5, 0, 0))
    links = world.add_bodies(
        Capsule(0.05, 0.34),
        position=np.add(pins, (0.25, 0, 0)),
        rotation=(0, 1, 0, 1),
        mass=[1] * 19 + [ratio],
        group=-1,
    )
    world.add_joints(Ball(pins), links, [None, *links[:-1]])
    for _ in range(90):
        world.step(2)
        assert norm(links[-1].position) < 1.02 * 9.75


@pytest.mark.parametrize(
    ("count", "mass"), [(3, 100), (8, 10), (14, 1), (40, 1), pytest.param(200, 0.1, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("kind", ["weld", "hinge"])
def test_a_hub_with_many_joints_hangs_still(kind, count, mass):
    world, turns = World(), np.arange(count) * 2 * np.pi / count
    hub = world.add_body(CUBE, mass=1)
    world.add_joint(Ball((0, 0, 1)), hub)
    ring = np.column_stack([np.cos(turns) / 2, np.sin(turns) / 2, -np.ones(count)])
    beads = world.add_bodies(Sphere(0.03), position=ring, mass=mass, group=-1)
    world.add_joints(Fixed() if kind == "weld" else Hinge(np.add(ring, (0, 0, 0.1)), (1, 0, 0)), beads, hub)
    world.step(240)
    assert norm(world.bodies.velocity, axis=1).max() < (
        1e-3 if kind == "weld" else 0.02
    )  # Hinged ones swing.
    assert beads.position == pytest.approx(ring, abs=0.02)


@BOTH_MODES
def test_islands_with_more_substeps_have_the_same_bits_on_any_threads_and_in_a_batch(warm_start):
    def make(threads):
        world, rng = grounded(threads=threads, warm_start=warm_start), np.random.default_rng(0)
        places = np.mgrid[0:240:3, 0:1, 0.5:4].reshape(3, -1).T + rng.uniform(-0.02, 0.02, (320, 3)) * (
            1,
            1,
            0,
        )
        world.add_bodies(CUBE, position=rng.permutation(places), mass=10 ** rng.uniform(0, 3.5, 320))
        return world

    one, two = make(1), make(2)
    batch = Batch(make(2), 3)
    for stepped in one, two, batch:
        stepped.step(30)
    assert one.checksum() == two.checksum()
    assert batch.bodies.position[1].tobytes() == one.bodies.position.tobytes()


@BOTH_MODES
@pytest.mark.parametrize(("rate", "radius"), [(1.2, 2), (-3, 0.3)])
def test_a_stack_stays_in_its_place_on_a_turntable(rate, radius, warm_start):
    world = World(warm_start=warm_start)
    table = world.add_body(
        Box(6, 6, 1), position=(0, 0, -0.5), motion="kinematic", angular_velocity=(0, 0, rate)
    )
    moving = {"velocity": (0, rate * radius, 0), "angular_velocity": (0, 0, rate)}
    stack = world.add_bodies(Box(0.5, 0.5, 0.1), position=[(radius, 0, 0.05), (radius, 0, 0.15)], **moving)
    world.step(600)
    assert (stack.position @ table.matrix[:3, :3])[:, :2] == pytest.approx(
        np.array([(radius, 0)] * 2), abs=0.01
    )


@pytest.mark.parametrize("rate", [4, 10])
def test_a_thin_tile_stays_inside_a_centrifuge(rate):
    world = World(gravity=(0, 0, 0))
    wall = jostle.Mesh([(1, -1, -1), (1, 1, -1), (1, 0, 2)], [[0, 1, 2]])
    drum = world.add_body(wall, motion="kinematic", angular_velocity=(0, 0, rate), center_of_mass=(0, 0, 0))
    moving = {"velocity": (0, 0.996 * rate, 0), "angular_velocity": (0, 0, rate)}
    tile = world.add_body(Box(0.008, 0.1, 0.1), position=(0.996, 0, 0), **moving)
    world.step(300)
    outward, along, _ = tile.position @ drum.matrix[:3, :3]
    assert outward == pytest.approx(0.996, abs=0.002) and abs(along) < 0.2


def test_a_box_goes_straight_over_turning_rollers():
    world = World()
    rollers = [(x, 0, -0.05) for x in np.arange(-1, 9, 0.12)]
    turning = {"rotation": (1, 0, 0, 1), "angular_velocity": (0, 40, 0), "motion": "kinematic"}
    world.add_bodies(Cylinder(0.05, 1), position=rollers, **turning)
    box = world.add_body(Box(0.8, 0.5, 0.2), position=(0, 0, 0.1), velocity=(2, 0, 0))
    world.step(120)
    assert box.position == pytest.approx([4, 0, 0.1], abs=0.05) and box.position[2] > 0.099


@BOTH_MODES
@pytest.mark.parametrize("drive", ["velocity", "target", "effort", "force"])
def test_light_fingers_press_without_sinking(drive, warm_start):
    world = World(warm_start=warm_start)
    cube = world.add_body(Box(0.04, 0.04, 0.04), mass=0.1, friction=1, gravity_scale=0)
    motors = {"velocity": Motor(velocity=0.1, max_force=20), "target": Motor(target=0.01, max_force=20)}
    pads = world.add_bodies(
        Box(0.01, 0.02, 0.03), position=[(-0.025, 0, 0), (0.025, 0, 0)], mass=0.015, friction=1
    )
    for pad, inward in zip(pads, (1, -1), strict=True):
        slide = world.add_joint(Slider((inward, 0, 0), motor=motors.get(drive)), pad)
        if drive == "effort":
            slide.apply_effort(20, steps=1000)
        if drive == "force":
            pad.apply_force((20 * inward, 0, 0), steps=1000)
    world.step(20)
    cube.gravity_scale = 1
    world.step(20)
    height = cube.position[2]
    world.step(300)
    assert abs(world.contacts.force[:, 0]) == pytest.approx([20, 20], rel=0.02)
    assert world.contacts.depths.max() < 5e-4
    # Without a memory, nothing tells that pads which a user pushes hold the cube by friction.
    assert abs(cube.position[2] - height) < (1e-4 if warm_start or drive != "force" else 2e-3)


@BOTH_MODES
@pytest.mark.parametrize("shape", [Sphere(0.02), Box(0.04, 0.04, 0.04), Cylinder(0.02, 0.04)], ids=repr)
def test_a_gripper_closes_on_a_thing_and_lifts_it(shape, warm_start):
    world = grounded(warm_start=warm_start)
    palm = world.add_body(Box(0.1, 0.03, 0.01), position=(0, 0, 0.08), motion="kinematic")
    thing = world.add_body(shape, position=(0, 0, 0.02), mass=0.3, friction=0.8)
    places = [(-0.03, 0, 0.035), (0.03, 0, 0.035)]
    fingers = world.add_bodies(Box(0.01, 0.03, 0.05), position=places, mass=0.015, friction=0.8)
    world.add_joints(Slider([(1, 0, 0), (-1, 0, 0)], motor=Motor(velocity=0.05, max_force=20)), fingers, palm)
    world.step(60)
    palm.move_to((0, 0, 0.38), steps=60)
    world.step(90)
    assert thing.position == pytest.approx([0, 0, 0.32], abs=3e-4)


def test_one_pressed_tile_does_not_multiply_the_work_of_a_huge_island():
    def floor_of_tiles(force):
        world = grounded()
        places = np.indices((50, 50, 1)).reshape(3, -1).T * 0.1 + (0, 0, 0.005)
        tiles = world.add_bodies(Box(0.1, 0.1, 0.01), position=places)
        tiles[0].apply_force((0, 0, -force), steps=3)
        world.step(3)
        return world._driver.physics.solver.main_refinement

    assert floor_of_tiles(500) == floor_of_tiles(0)


@BOTH_MODES
@pytest.mark.parametrize(
    "components",
    [{"lock": "y rx rz"}, {"lock": "rx"}, {"lock": "rx ry rz"}, {"mass": 1, "inertia": [5] * 3}],
    ids=str,
)
def test_a_pyramid_of_cubes_that_hardly_turn_stands_still(components, warm_start):
    world = grounded(warm_start=warm_start)
    places = np.array([(i + row / 2, 0, row + 0.5) for row in range(24) for i in range(24 - row)])
    cubes = world.add_bodies(CUBE, position=places, **components)
    world.step(360)
    assert abs(cubes.position - places)[:, 0].max() < 0.01 and abs(cubes.velocity).max() < 0.01


def test_a_deep_pit_of_small_balls_keeps_its_volume():
    world, radius, grid = grounded(), 0.005, np.indices((10, 10, 30)).reshape(3, -1).T
    for axis in np.eye(3)[:2]:
        world.add_bodies(
            Box(*(2 - axis)), position=np.outer((-1, 1), axis) * (0.5 + 10.5 * radius), motion="static"
        )
    places = (grid - (4.5, 4.5, -0.5)) * 2.08 + np.random.default_rng(0).uniform(-0.03, 0.03, grid.shape)
    world.add_bodies(Sphere(radius), position=places * radius)
    world.step(90)
    assert world.contacts.depths[:, 0].mean() < 0.05 * radius


@pytest.mark.slow
def test_a_tall_wall_of_bricks_does_not_buckle():
    world, rng = grounded(), np.random.default_rng(0)
    places = [
        (2 * i + row % 2, rng.uniform(-0.01, 0.01), row + 0.5)
        for row in range(40)
        for i in range(30 - row % 2)
    ]
    bricks = world.add_bodies(Box(1.99, 1, 1), position=places)
    world.step(1200)
    assert norm(bricks.position - places, axis=1).max() < 0.15
