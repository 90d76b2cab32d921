"""What can be asked of a character beyond walking: velocity, height, flight, locks, hits and knocks."""

import numpy as np
import pytest
from walking import block, on_a_floor, run

import jostle
from jostle import Box, Character, HeightField, Mesh, Plane, Sphere, World

G, UP = 9.81, (0, 0, 1)


def test_a_double_jump():
    world, hero = on_a_floor()
    assert hero.move(jump=4) is True
    world.step()
    top = run(world, hero, (0, 0, 0), 23)[-1, 2]
    assert hero.move(jump=4) is False
    hero.velocity = (1, 0, 5)
    assert np.array_equal(hero.velocity, (1, 0, 5))
    trail = run(world, hero, (0, 0, 0), 60)
    assert trail[:, 2].max() == pytest.approx(top + 5**2 / (2 * G), abs=1e-3)
    assert trail[-1, 0] == pytest.approx(1)


@pytest.mark.parametrize("speed", [0.4, 3])
@pytest.mark.parametrize("how", ["velocity", "impulse", "body", "keyword"])
def test_an_upward_velocity_takes_it_off_the_ground(how, speed):
    world, hero = on_a_floor(**{"velocity": (0, 0, speed)} if how == "keyword" else {})
    if how == "velocity":
        hero.velocity = 0, 0, speed
    elif how == "impulse":
        hero.body.apply_impulse((0, 0, 70 * speed), hero.position)
    elif how == "body":
        hero.body.velocity = 0, 0, speed
    assert not hero.on_ground
    assert run(world, hero, (0, 0, 0), 60)[:, 2].max() == pytest.approx(speed**2 / (2 * G), abs=5e-4)
    assert hero.on_ground


@pytest.mark.parametrize("after_move", [False, True])
@pytest.mark.parametrize("friction", [0.1, 0.9])
def test_a_knock_back_skids_as_far_as_the_friction_of_the_face_allows(friction, after_move):
    world = World()
    world.add_body(HeightField(np.zeros((9, 3)), 2, friction=friction), friction_combine="multiply")
    hero = Character(world, (1, 2, 0), friction=1)
    if after_move:
        hero.move()
    hero.body.apply_impulse((280, 0, 0))
    world.step(2)  # It waits for a move.
    end = run(world, hero, (0, 0, 0), 260)[-1]
    assert end[0] - 1 == pytest.approx(4**2 / (2 * friction * G) - 4 / 120, abs=2e-3)
    assert run(world, hero, (0, 1, 0), 1)[-1, 1] == pytest.approx(2 + 1 / 60)


def test_a_force_lifts_it_if_it_exceeds_its_weight():
    world, hero = on_a_floor()
    hero.body.apply_force((0, 0, 0.9 * 70 * G), steps=30)
    assert run(world, hero, (0, 0, 0), 31)[:, 2].max() < 1e-6
    hero.body.apply_force((0, 0, 1.5 * 70 * G), steps=61)
    assert run(world, hero, (0, 0, 0), 61)[-1, 2] == pytest.approx(G / 4, rel=0.06)


def test_it_crouches_through_a_tunnel():
    world, hero = on_a_floor()
    block(world, (1, -1, 1.2), (3, 1, 2))
    assert run(world, hero, (2, 0, 0), 60)[-1, 0] < 0.8 and hero.fits(2.5)
    hero.move((-2, 0, 0))
    feet = hero.position
    hero.height = 1
    assert hero.height == 1 and np.allclose(hero.position, feet, atol=1e-12)
    world.step()
    assert np.allclose(hero.velocity, (-2, 0, 0), atol=1e-6)
    assert np.allclose(run(world, hero, (2, 0, 0), 40)[:, 2], 0, atol=1e-6)
    assert hero.fits(1.17) and not hero.fits(1.19)
    with pytest.raises(ValueError, match="room"):
        hero.height = 1.8
    with pytest.raises(ValueError, match="twice the radius"):
        hero.height = 0.5
    run(world, hero, (2, 0, 0), 60)
    hero.height = 1.8
    assert world.cast_ray((hero.position[0], 0, 5), (0, 0, -1)).point[2] == pytest.approx(1.81)


def test_it_flies_slides_under_a_roof_and_falls_when_it_stops():
    world, hero = on_a_floor()
    roof = block(world, (-9, -9, 3), (9, 9, 4))
    for step in range(90):
        hero.move((1, 0, 1), fly=True)
        world.step()
        assert step != 59 or np.allclose(hero.position, (1, 0, 1))
    assert np.allclose(hero.position, (1.5, 0, 1.18), atol=1e-3) and hero.hits.body.tolist() == [roof.id]
    hero.velocity = 0, 2, 0
    for _ in range(30):
        hero.move(fly=True)
        world.step()
    assert np.allclose(hero.position, (1.5, 2**2 / 20, 1.18), atol=0.02)
    assert run(world, hero, (0, 0, 0), 40)[-1, 2] == pytest.approx(0, abs=1e-3)


def test_hits_name_what_stopped_it_but_no_floor_or_stair():
    world, hero = on_a_floor()
    block(world, (1, -9, 0), (9, 9, 0.2))
    walls = block(world, (3, -9, 0), (4, 9, 3)), block(world, (-9, 3, 0), (9, 4, 3))
    for _ in range(60):
        run(world, hero, (2, 0, 0), 1)
        assert len(hero.hits) == 0
    run(world, hero, (3, 2, 0), 120)
    hits, order = hero.hits, np.argsort(hero.hits.body)
    assert hits.body[order].tolist() == [wall.id for wall in walls]
    assert np.allclose(hits.normal[order], [(-1, 0, 0), (0, -1, 0)], atol=1e-6)
    assert np.allclose(hits.point[order, :2], [(3, 2.69), (2.69, 3)], atol=1e-3)


@pytest.mark.parametrize("lock", ["y", "y rx ry rz"])
def test_it_keeps_to_its_lock(lock):
    world, hero = on_a_floor(lock=lock)
    world.add_body(Sphere(0.5), position=(2, 0.2, 0.9), motion="static")
    world.add_body(Sphere(0.5), position=(0, 0.7, 0.9), motion="static")
    world.body(0).surface_velocity = 0, 1, 0
    hero.body.apply_impulse((0, 500, 0))
    trail = run(world, hero, (3, 1, 0), 120)
    assert not trail[:, 1].any() and trail[-1, 0] == pytest.approx(2 - np.sqrt(0.81**2 - 0.2**2), abs=1e-3)


def test_its_group_its_scale_and_its_damping_count_and_the_rest_is_refused():
    world, hero = on_a_floor((0, 0, 60), group=-1, scale=2, linear_damping=2)
    block(world, (1, -9, 0), (2, 9, 9), group=-1)
    assert (hero.height, hero.radius) == (3.6, 0.6) and np.allclose(hero.position, (0, 0, 60))
    run(world, hero, (0, 0, 0), 300)
    assert hero.velocity[2] == pytest.approx(-G / 2, rel=1e-3)
    hero.position = 0, 0, 0
    assert np.allclose(run(world, hero, (3, 0, 0), 60)[-1], (3, 0, 0), atol=1e-6)
    for name in "angular_velocity", "density", "rotation", "motion", "hieght":
        with pytest.raises(TypeError, match=name):
            Character(world, **{name: 1})
    for name, value in ("motion", "dynamic"), ("shape", Box(1, 1, 1)):
        setattr(hero.body, name, value)
        with pytest.raises(ValueError, match=name):
            hero.move()


def tiles():
    field = HeightField(np.zeros((21, 21)), 0.2)
    return Mesh(field._surface.vertices - (2, 2, -0.1), field._surface.faces)


@pytest.mark.parametrize("shape", [Box(4, 4, 0.2), tiles()], ids=["box", "mesh"])
@pytest.mark.parametrize(("apex", "rest"), [(1, 0), (1.9, 0), (2.05, 0), (2.15, 2.1), (4, 2.1)])
def test_it_jumps_through_a_one_way_platform(shape, apex, rest):
    world, hero = on_a_floor((0.03, 0.07, 0))
    world.add_body(shape, position=(0, 0, 2), motion="static", one_way=UP)
    assert hero.fits(3)
    run(world, hero, (0, 0, 0), 1, jump=np.sqrt(2 * G * apex))
    trail = run(world, hero, (0.2, 0, 0), 120)
    assert trail[:, 2].max() == pytest.approx(apex, abs=1e-3) and trail[-1, 2] == pytest.approx(
        rest, abs=1e-3
    )
    assert np.allclose(run(world, hero, (1, 0, 0), 60)[-1] - trail[-1], (1, 0, 0), atol=1e-3)
    hero.position -= (0, 0, 0.05)
    assert run(world, hero, (0, 0, 0), 60)[-1, 2] == pytest.approx(0, abs=1e-3)


def test_a_rising_one_way_lift_picks_it_up():
    world = World()
    lift = world.add_body(Box(4, 4, 0.2), motion="kinematic", velocity=(0, 0, 6), one_way=UP)
    heroes = jostle.Characters(world, [(x - 1.5, 0, 1 + 0.037 * x) for x in range(4)])
    run(world, heroes, (0, 0, 0), 60)
    assert np.allclose(heroes.position[:, 2], lift.position[2] + 0.1, atol=1e-3)


@pytest.mark.parametrize("restitution", [0, 0.8])
@pytest.mark.parametrize(("mass", "speed"), [(0.01, 100), (7, 10), (70, 3), (1200, 15)])
@pytest.mark.parametrize("shape", [Sphere(0.3), Box(1, 1, 0.6)], ids=["ball", "box"])
def test_a_pushable_one_trades_momentum(shape, mass, speed, restitution):
    world, hero = on_a_floor(pushable=True, friction=0)
    run(world, hero, (0, 0, 0), 1)
    thrown = world.add_body(
        shape,
        position=(-2, 0, 0.8),
        velocity=(speed, 0, 0),
        mass=mass,
        gravity_scale=0,
        restitution=restitution,
    )
    was_hit = False
    for _ in range(50):
        run(world, hero, (0, 0, 0), 1)
        was_hit |= thrown.id in hero.hits.body
    gained = (1 + restitution) * mass * speed / (mass + 70)
    assert was_hit and np.allclose(hero.velocity, (gained, 0, 0), rtol=0.01, atol=1e-3)
    assert thrown.velocity[0] == pytest.approx(speed - gained * 70 / mass, abs=0.01 * speed)


@pytest.mark.parametrize("force", [250, 1500])
def test_a_steady_force_moves_a_pushable_one_if_it_exceeds_the_friction_of_its_feet(force):
    world, hero = on_a_floor(pushable=True)
    cart = world.add_body(Box(1, 1, 1), position=(-0.8, 0, 0.5), mass=1000, friction=0)
    cart.apply_force((force, 0, 0), steps=120)
    run(world, hero, (0, 0, 0), 120)
    assert cart.velocity[0] == pytest.approx(2 * max(force - 0.5 * 70 * G, 0) / 1070, abs=0.1)
    assert hero.position[0] == pytest.approx(cart.position[0] + 0.8, abs=0.011)
    assert force > 250 or abs(hero.position[0]) < 1e-6


def test_one_that_is_not_pushable_or_has_a_wall_behind_it_stops_a_heavy_body():
    for pushable in False, True:
        world, hero = on_a_floor(pushable=pushable)
        block(world, (1, -9, 0), (2, 9, 3))
        cart = world.add_body(
            Box(1, 1, 1), position=(-2, 0, 0.5), velocity=(6, 0, 0), mass=1000, friction=0.05
        )
        end = run(world, hero, (0, 0, 0), 40)[-1]
        assert end[0] == pytest.approx(0.69 * pushable, abs=1e-3)
        assert cart.position[0] < end[0] - 0.79 and cart.velocity[0] < 0.1


def test_a_second_move_replaces_the_first_but_keeps_its_jump():
    ends = []
    for repeats in 1, 3:
        world, hero = on_a_floor()
        crate = block(world, (1, -1, 0), (2, 1, 1), motion="dynamic", mass=150)
        for step in range(90):
            for again in range(repeats):
                hero.move((2, 0, 0), jump=3 * (step == 80 and not again))
            world.step()
        ends.append((*hero.position, *crate.position))
    assert ends[0][2] > 0.2 and np.allclose(*ends, atol=1e-9)


def test_a_new_time_step_keeps_its_speed_in_the_air():
    world = World()
    world.add_body(Plane())
    hero = Character(world, (0, 0, 0))
    run(world, hero, (3, 0, 0), 5, jump=5)
    world.dt /= 4
    run(world, hero, (0, 0, 0), 5)
    assert hero.velocity[0] == pytest.approx(3)


def test_turning_its_body_after_a_move_is_no_knock_back():
    world, hero = on_a_floor()
    for step in range(40):
        hero.move((3 if step < 20 else -3, 0, 0))
        hero.body.rotation = 0, 0, np.sin(step), np.cos(step)
        world.step()
    assert np.allclose(hero.position, 0, atol=1e-5)
