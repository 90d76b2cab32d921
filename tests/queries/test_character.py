import copy
import math
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from walking import block, on_a_floor, run

import jostle
from jostle import Box, Character, Cylinder, Mesh, Plane, Sphere, World


def ramp(world, degrees, at=(1, 0, 0), heading=0):
    return world.add_body(
        Plane(), position=at, rotation=Rotation.from_euler("yz", (-degrees, heading), degrees=True)
    )


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda items: pickle.loads(pickle.dumps(items))])
def test_it_follows_its_world_into_a_copy(twin_of):
    world, hero = on_a_floor(step_height=0.5)
    block(world, (1, -1, 0), (9, 1, 0.45))
    twin, double = twin_of((world, hero))
    trail = run(twin, double, (2, 0, 0), 60)
    assert trail[-1, 2] == pytest.approx(0.45, abs=0.01) and hero.position[0] == 0
    assert np.array_equal(run(world, hero, (2, 0, 0), 60), trail)


@pytest.mark.parametrize("up", [(0, 0, 1), (0, 1, 0), (0, 0, -1), (0.6, 0, -0.8)])
def test_it_falls_lands_walks_and_jumps_with_any_up(up):
    turn, _ = Rotation.align_vectors([up], [(0, 0, 1)])
    world = World(gravity=np.multiply(up, -10))
    floor = world.add_body(Plane(), rotation=turn)
    hero = Character(world, np.multiply(up, 2))
    assert not hero.on_ground
    run(world, hero, (0, 0, 0), 60)
    assert hero.ground.body == floor
    assert np.allclose(run(world, hero, turn.apply((3, 4, 9)), 60)[-1], turn.apply((3, 4, 0)), atol=1e-3)
    assert np.allclose(hero.velocity, turn.apply((3, 4, 0)), atol=0.02)
    run(world, hero, (0, 0, 0), 1, jump=5)
    heights = run(world, hero, (0, 0, 0), 70) @ up
    assert heights.max() == pytest.approx(5**2 / 20, abs=1e-3)
    assert heights[-1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("as_mesh", [False, True])
def test_it_slides_along_a_wall_of_tiles_into_a_corner(as_mesh):
    world, hero = on_a_floor()
    for y in range(-1, 6):
        block(world, (1, y, 0), (2, y + 1, 3), as_mesh)
    block(world, (-5, 5, 0), (5, 5.001, 3), as_mesh)
    trail = run(world, hero, (2, 2, 0), 200)
    assert np.allclose(trail[119], (0.69, 4, 0), atol=1e-3)
    assert np.allclose(trail[160:], (0.69, 4.69, 0), atol=1e-3)
    assert run(world, hero, (0, 5000, 0), 2)[-1, 1] == pytest.approx(4.69, abs=1e-3)


@pytest.mark.parametrize("as_mesh", [False, True])
@pytest.mark.parametrize("speed", [0.3, 2, 8])
@pytest.mark.parametrize(("rise", "climbs"), [(0.05, True), (0.18, True), (0.34, True), (0.38, False)])
def test_stairs(rise, climbs, speed, as_mesh):
    world, hero = on_a_floor()
    for i in range(4):
        block(world, (0.5 + 0.3 * i, -2, 0), (9, 2, rise * (i + 1)), as_mesh)
    steps = round(60 * 2.4 / speed)
    end = run(world, hero, (speed, 0, 0), steps)[-1]
    assert end[2] == pytest.approx(4 * rise * climbs, abs=1e-3)
    assert end[0] > 2.2 if climbs else end[0] < 0.2
    for _ in range(steps):
        run(world, hero, (-speed, 0, 0), 1)
        assert hero.on_ground
    assert hero.position[2] == pytest.approx(0, abs=1e-3)


def test_a_low_ceiling_stops_a_jump_and_a_step():
    world, hero = on_a_floor()
    block(world, (-5, -5, 2), (5, 5, 3))
    block(world, (1, -5, 0), (5, 5, 0.3))
    assert run(world, hero, (0, 0, 0), 30, jump=5)[:, 2].max() == pytest.approx(0.18, abs=1e-3)
    assert run(world, hero, (2, 0, 0), 60)[-1, 0] < 1


@pytest.mark.parametrize("degrees", [20, 44, 46, 70])
def test_the_slope_limit(degrees):
    world, hero = on_a_floor()
    ramp(world, degrees)
    trail = run(world, hero, (3, 0, 0), 120)
    if degrees < 45:
        assert trail[-1, 2] > 4.8 * math.tan(math.radians(degrees))
        assert np.ptp(run(world, hero, (0, 0, 0), 60), axis=0).max() < 1e-6
        for _ in range(60):
            run(world, hero, (-8, 0, 0), 1)
            assert hero.on_ground
    else:
        assert trail[:, 2].max() < 1e-3
        assert run(world, hero, (3, 0, 0), 300, jump=4)[:, 2].max() < 4**2 / (2 * 9.81) + 0.01
        hero.position = (3, 0, 7)
        assert run(world, hero, (3, 0, 0), 240)[-1, 2] < 1e-3


def test_it_stands_and_walks_in_a_groove_between_steep_faces():
    world = World()
    ramp(world, 60, (0, 0, 0))
    ramp(world, 60, (0, 0, 0), heading=180)
    hero = Character(world, (0.5, 0, 3))
    run(world, hero, (0, 0, 0), 90)
    assert np.allclose(hero.ground.normal, (0, 0, 1), atol=1e-5)
    assert run(world, hero, (1, 2, 0), 60)[-1, 1] == pytest.approx(2, abs=1e-3)


def test_it_walks_off_a_cliff():
    world, hero = on_a_floor((0, 0, 5))
    block(world, (-1, -1, 0), (1, 1, 5))
    trail = run(world, hero, (2, 0, 0), 120)
    assert trail[-1, 2] == pytest.approx(0, abs=1e-3)
    assert np.count_nonzero((trail[:, 2] > 0.01) & (trail[:, 2] < 4.7)) > 45


@pytest.mark.parametrize("lift", [-3, 0, 3])
def test_it_rides_a_turning_platform(lift):
    world = World()
    disk = world.add_body(
        Cylinder(3, 1), motion="kinematic", velocity=(4, 0, lift), angular_velocity=(0, 0, math.pi / 2)
    )
    hero = Character(world, (2, 0, 0.5))
    assert np.allclose(run(world, hero, (0, 0, 0), 60)[-1], (4, 2, 0.5 + lift), atol=1e-3)
    disk.angular_velocity = (0, 0, 0)
    run(world, hero, (0, 0, 0), 1, jump=4)
    assert not hero.on_ground
    assert np.allclose(run(world, hero, (0, 0, 0), 90)[-1] - disk.position, (0, 2, 0.5), atol=1e-3)


@pytest.mark.parametrize("dt", [1 / 30, 1 / 60, 1 / 240])
@pytest.mark.parametrize(("acceleration", "stays"), [(6, True), (9, True), (30, False)])
def test_it_stays_on_a_motor_driven_lift_that_falls_slower_than_gravity(acceleration, stays, dt):
    world = World(dt=dt)
    lift = world.add_body(Box(30, 4, 0.2), position=(0, 0, -0.1), mass=500)
    rail = world.add_joint(jostle.Slider((0, 0, 1), motor=jostle.Motor()), lift)
    hero, standing = Character(world), []
    while world.time < 4:
        rail.target_velocity = 3 * np.sin(acceleration / 3 * world.time)
        run(world, hero, (1, 0, 0), 1)
        standing.append(hero.on_ground)
    assert all(standing) == stays and hero.position[2] > lift.position[2]


def test_a_conveyor_carries_it_and_a_piston_pushes_it():
    world, hero = on_a_floor()
    world.body(0).surface_velocity = (0, 1, 0)
    block(world, (-2, -9, 0), (-1, 9, 3), motion="kinematic", velocity=(1, 0, 0))
    assert np.allclose(run(world, hero, (0, 0, 0), 120)[-1], (1.3, 2, 0), atol=0.02)


@pytest.mark.parametrize(("mass", "moves"), [(1, True), (30, True), (200, False)])
def test_it_pushes_what_its_strength_can_move(mass, moves):
    world, hero = on_a_floor()
    crate = block(world, (1, -1, 0), (3, 1, 0.8), motion="dynamic", mass=mass)
    block(world, (5, -9, 0), (5.1, 9, 3))
    end = run(world, hero, (1.5, 0, 0), 240)[-1]
    assert crate.position[0] == pytest.approx(4 if moves else 2, abs=0.03)
    assert end[0] == pytest.approx(crate.position[0] - 1.31, abs=0.03)


def test_it_kicks_a_ball_and_weighs_on_a_plank():
    world, hero = on_a_floor()
    ball = world.add_body(Sphere(0.11), position=(1, 0, 0.11), mass=0.4)
    assert run(world, hero, (2, 0, 0), 60)[:, 2].max() < 1e-3
    assert ball.position[0] > 2
    plank = block(world, (-2, 5, 1), (2, 6, 1.1), motion="dynamic", mass=50)
    hinge = world.add_joint(jostle.Hinge((0, 5, 1.05), (0, 1, 0), limits=(-0.2, 0.2)), plank)
    hero.position = (1.5, 5.5, 1.1)
    run(world, hero, (0, 0, 0), 120)
    assert hinge.position == pytest.approx(0.2, abs=0.01)
    assert hero.ground.body == plank


def test_it_gets_out_of_the_floor_and_passes_triggers_and_masked_layers():
    world, hero = on_a_floor((0, 0, -0.5), mask=1)
    block(world, (1, -1, 0), (2, 1, 3), trigger=True)
    block(world, (3, -1, 0), (4, 1, 3), layer=2)
    assert np.allclose(run(world, hero, (5, 0, 0), 60)[-1], (5, 0, 0), atol=1e-3)


def test_bad_input():
    world, hero = on_a_floor()
    for settings in {"height": 0.5}, {"up": (0, 0, 0)}, {"max_slope": 45}, {"radius": -1}:
        with pytest.raises(ValueError, match=next(iter(settings))):
            Character(world, **settings)
    assert len(world.bodies) == 2
    with pytest.raises(ValueError, match="velocity must be finite"):
        hero.move((np.nan, 0, 0))
    world.remove(hero.body)
    with pytest.raises(jostle.RemovedError):
        hero.move()


def wander(path, seconds, seed):
    """Random input. Rays and distances to the level judge each step; a fall off its edge starts afresh."""
    level, rng = Mesh.load(path), np.random.default_rng(seed)
    up = np.array([0, 1, 0])
    world = World(gravity=-9.81 * up)
    world.add_body(level, motion="static")
    low, high = level.vertices.min(axis=0), level.vertices.max(axis=0)
    above = rng.uniform(low, high, (3000, 3))
    floors = world.cast_rays(above, (0, -1, 0))
    spots = floors.point[floors.normal[:, 1] > 0.9]
    spots = spots[world.closest_points(spots + up).distance > 0.95]
    spots += 0.1 * up
    hero = Character(world, spots[0])
    walked = 0
    for leg in range(seconds // 15):
        hero.position = spots[leg]
        trail = [hero.position[None]]
        while sum(map(len, trail)) < 900:
            angle, speed = rng.uniform(0, math.tau), rng.choice([1, 3, 6])
            velocity = (speed * math.cos(angle), 0, speed * math.sin(angle))
            trail.append(run(world, hero, velocity, 1, jump=5 * (rng.random() < 0.3)))
            trail.append(run(world, hero, velocity, rng.integers(20, 120)))
            if np.ptp(trail[-1], axis=0).max() < 0.05:  # against a wall: some way must lead off it
                place = hero.position
                for way in (-velocity[0], 0, -velocity[2]), (3, 0, 0), (0, 0, 3), (-3, 0, 0), (0, 0, -3):
                    trail.append(run(world, hero, way, 10))
                assert abs(np.vstack(trail[-5:]) - place).max() > 0.1, f"stuck at {place}"
            if hero.position[1] < low[1] - 2:
                hero.position = spots[rng.integers(len(spots))]
                walked += check_trail(world, hero, np.vstack(trail))
                trail = [np.repeat(hero.position[None], sum(map(len, trail)), axis=0)]
        walked += check_trail(world, hero, np.vstack(trail))
    assert walked > 1.5 * seconds


def check_trail(world, hero, trail):
    moves = np.diff(trail, axis=0)
    lengths = np.linalg.norm(moves, axis=1)
    for height in np.linspace(0.31, 1.51, 7):
        centers = trail + hero.up * height
        assert world.closest_points(centers, ignore=hero.body).distance.min() > 0.3
        rays = centers[:-1][lengths > 0], moves[lengths > 0], lengths[lengths > 0]
        assert not world.cast_rays(*rays, ignore=hero.body).hit.any()
    return np.linalg.norm(moves[:, ::2], axis=1).sum()


@pytest.mark.parametrize("name", ["dungeon.obj", "nav_test.obj"])
@pytest.mark.parametrize("seconds", [30, pytest.param(600, marks=pytest.mark.slow)])
def test_it_roams_a_level(data, name, seconds):
    wander(data / "meshes" / name, seconds, seconds)
