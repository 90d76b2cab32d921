"""What wheels meet: curbs, cracks, walls, meshes, moving and loose supports, trailers and robots' links."""

import numpy as np
import pytest
from garage import CAR, GRIP, G, cruise, run, speed_of, trace

import jostle
from jostle import Box, Part

both_modes = pytest.mark.parametrize("warm_start", [True, False])


def add_static(world, shape, *position, **components):
    return world.add_body(shape, position=position, motion="static", **components)


def height_of(vehicle):
    return vehicle.chassis.position[2]


def test_a_wheel_rolls_over_the_edge_of_a_curb_on_its_arc():
    world = CAR.ground()
    add_static(world, Box(20, 9, 0.24), 13, 0, 0)
    vehicle, path = CAR.add(world, wheel={"drives": 1}), []
    for _ in range(420):
        cruise(world, vehicle, 1, world.dt)
        path.append(vehicle.wheels.matrix[0, :3, 3])
    x, _, z = np.array(path).T
    on_arc = (x > 2.78) & (x < 3)
    assert on_arc.sum() > 10
    assert np.hypot(x - 3, z - 0.12)[on_arc] == pytest.approx(CAR.radius, abs=0.002)
    assert height_of(vehicle) == pytest.approx(CAR.height + 0.12, abs=0.005)


@pytest.mark.parametrize("is_along", [False, True])
def test_a_wheel_bridges_a_crack(is_along):
    world = jostle.World()
    for side in -1, 1:
        place = (0, 0.8 + side * 10.04, -0.5) if is_along else (3 + side * 10.04, 0, -0.5)
        add_static(world, Box(20, 20, 1), *place)
    vehicle = CAR.add(world, speed=2)
    lowest = trace(world, 3, lambda: vehicle.wheels.matrix[:, 2, 3].min()).min()
    assert vehicle.chassis.position[0] > 5
    assert lowest > (CAR.radius if is_along else np.sqrt(CAR.radius**2 - 0.04**2)) - 5e-4


@pytest.mark.parametrize("kind", ["trigger", "layer", "group", "part", "hook", "one way"])
def test_wheels_ignore_what_the_chassis_would(kind):
    world, step = CAR.ground(), Box(2, 9, 0.3)
    shape = (
        jostle.Compound([Part(step, trigger=True), Part(step, position=(99, 0, 0))])
        if kind == "part"
        else step
    )
    components = {"trigger": {"trigger": True}, "layer": {"layer": 2}, "group": {"group": -1}}
    ghost = add_static(
        world, shape, 4, 0, 0, **(components | {"one way": {"one_way": (0, 0, -1)}}).get(kind, {})
    )
    vehicle = CAR.add(world, speed=5)
    vehicle.chassis.set(mask=1, group=-1)
    if kind == "hook":
        world.on("pairs")(lambda _, pairs: setattr(pairs, "enabled", pairs.a != ghost.id))
    assert np.abs(trace(world, 2, lambda: vehicle.wheels.compression)).max() < 0.002


@pytest.mark.parametrize("speed", [1, 10, 40])
def test_a_wall_stops_the_wheels_of_a_short_chassis(speed):
    world = CAR.ground()
    add_static(world, Box(0.1, 9, 4), 3, 0, 0)
    vehicle = CAR._replace(size=(2, 1.2, 0.5)).add(world, speed=speed)
    vehicle.drive(0.5)
    reach = trace(world, 4, lambda: vehicle.wheels.matrix[:, 0, 3].max())
    assert reach.max() < 2.95 - CAR.radius + 0.05
    if speed <= 10:  # Any faster, and it flips over.
        assert reach[-1] == pytest.approx(2.95 - CAR.radius, abs=0.01)
        assert vehicle.wheels.on_ground.all()


@both_modes
@pytest.mark.parametrize("cell", [0.2, 3])
def test_a_flat_mesh_is_as_smooth_as_a_plane(cell, warm_start):
    paths = []
    for is_mesh in False, True:
        world, count = jostle.World(warm_start=warm_start), round(90 / cell)
        add_static(
            world,
            jostle.HeightField(np.zeros((count, count)), cell) if is_mesh else jostle.Plane(),
            -9,
            -9,
            0,
        )
        vehicle = CAR.add(world, speed=20)
        vehicle.drive(0.5, 0.02)
        paths.append(trace(world, 3, lambda: vehicle.chassis.position))  # noqa: B023
    assert np.abs(paths[0] - paths[1]).max(axis=0)[2] < 1e-4
    assert paths[0] == pytest.approx(paths[1], abs=0.02)


@both_modes
@pytest.mark.parametrize("speed", [3, 10, 30])
def test_a_hard_landing_ends_on_the_bump_stops_and_gains_no_energy(speed, warm_start):
    world = jostle.World(warm_start=warm_start)
    add_static(world, jostle.HeightField(np.zeros((20, 20)), 1), -9.3, -9.4, 0)
    vehicle = CAR.add(world, at=(0, 0, 1))
    vehicle.chassis.velocity = 0, 0, -speed
    heights = trace(world, 4, lambda: height_of(vehicle)) - CAR.height
    assert heights.min() == pytest.approx(-0.175, abs=0.05 * speed * world.dt)  # of the way in a step
    assert heights[heights.argmin() :].max() < 0.1
    assert heights[-1] == pytest.approx(0, abs=1e-4)


def test_tires_feel_the_friction_of_faces_and_parts():
    vertices = [(-9, -9, 0), (200, -9, 0), (200, 9, 0), (-9, 9, 0)]
    mesh = jostle.Mesh(vertices, [(0, 1, 2), (0, 2, 3)], friction=[0.09, 0.09])
    for shape in mesh, jostle.Compound([Part(Box(200, 9, 1), position=(0, 0, -0.5), friction=0.09)]):
        add_static(world := jostle.World(), shape, 0, 0, 0)
        vehicle = CAR.add(world, speed=10)
        vehicle.drive(brake=1)
        run(world, 4)
        assert vehicle.chassis.position[0] == pytest.approx(10**2 / (2 * 0.3 * G), rel=0.02)


@both_modes
@pytest.mark.parametrize("support", ["ferry", "conveyor", "turntable", "lift"])
def test_a_parked_vehicle_rides_a_moving_support(support, warm_start):
    world = jostle.World(warm_start=warm_start, sleep=True)
    motion = {
        "ferry": {"velocity": (3, 2, 0)},
        "conveyor": {"surface_velocity": (1, 0.5, 0)},
        "turntable": {"angular_velocity": (0, 0, 0.5)},
        "lift": {"velocity": (0, 0, 2)},
    }[support]
    deck = world.add_body(Box(60, 60, 1), position=(0, 0, -0.5), motion="kinematic", **motion)
    vehicle = CAR.add(world, at=(0, 5, 0))
    vehicle.drive(brake=1)

    def place():
        on_deck = np.linalg.solve(deck.matrix, vehicle.chassis.matrix)[:3, 3]
        return on_deck - deck.surface_velocity * world.time

    run(world, 4)
    start = place()
    run(world, 10)
    assert place() == pytest.approx(start, abs=0.01)
    assert (vehicle.wheels.ground == deck.id).all()


@both_modes
@pytest.mark.parametrize("exact", [False, True])
def test_a_seesaw_feels_the_moment_of_its_load(exact, warm_start):
    world = jostle.World(warm_start=warm_start)
    plank = world.add_body(Box(12, 3, 0.2), position=(0, 0, -0.1), mass=200)
    spring = jostle.Motor(stiffness=1e6, damping=1e5)
    hinge = world.add_joint(jostle.Hinge((0, 0, -0.1), (0, 1, 0), motor=spring), plank, exact=exact)
    vehicle = CAR.add(world, at=(2, 0, 0))
    vehicle.drive(brake=1)
    run(world, 5)
    assert hinge.position == pytest.approx(CAR.mass * G * vehicle.chassis.position[0] / 1e6, rel=0.02)
    assert hinge.force[2] == pytest.approx((CAR.mass + 200) * G, rel=0.01)
    assert np.linalg.norm(vehicle.chassis.velocity) < 1e-3


def add_trailer(world, tractor, exact):
    model = CAR._replace(size=(3, 1.8, 0.5), mass=800, places=[(-0.3, 0.8), (-0.3, -0.8)], steers=0, drives=0)
    trailer = model.add(world, at=(-4.5, 0, 0))
    world.add_joint(jostle.Ball((-2.2, 0, 0.5)), trailer.chassis, tractor.chassis, exact=exact)
    return trailer


@both_modes
@pytest.mark.parametrize("exact", [False, True])
def test_a_trailer_is_pulled_follows_and_is_held(exact, warm_start):
    world = CAR.ground(warm_start=warm_start)
    tractor = CAR.add(world, wheel={"drives": 1})
    trailer = add_trailer(world, tractor, exact)
    world.vehicles.wheels.rolling_resistance = 0
    tractor.wheels.torque = 200
    run(world, 2)
    assert speed_of(trailer) == pytest.approx(2 * 800 / CAR.radius / (1.02 * 2000), rel=0.02)
    assert world.vehicles.wheels.load.sum() == pytest.approx(2000 * G, rel=0.01)

    tractor.wheels.torque = 0
    cruise(world, tractor, 2, 12, steer=0.3)
    radius = 2.6 / np.tan(0.3)  # of the rear axle. The hitch is 0.9 m behind it, and 2.6 m before the next.
    turn_rate = trailer.chassis.angular_velocity[2]
    assert speed_of(trailer) / turn_rate == pytest.approx(np.sqrt(radius**2 + 0.9**2 - 2.6**2), rel=0.03)

    world.gravity = G * np.sin(0.2), 0, -G * np.cos(0.2)
    tractor.drive(brake=1)
    run(world, 12)
    start = tractor.chassis.position
    run(world, 5)
    assert tractor.chassis.position == pytest.approx(start, abs=1e-3)


@both_modes
@pytest.mark.parametrize("mass", [0.2, 5])
@pytest.mark.parametrize("exact", [None, False, True], ids=["loose", "jointed", "exact"])
def test_light_things_under_the_wheels_do_not_throw_it(exact, mass, warm_start):
    world = CAR.ground(warm_start=warm_start)
    places = [(4, 0.45 * i - 1.35, 0.04) for i in range(7)]
    bricks = world.add_bodies(Box(0.3, 0.4, 0.08), position=places, mass=mass)
    if exact is not None:
        world.add_joints(
            jostle.Ball((bricks.position[1:] + bricks.position[:-1]) / 2),
            bricks[1:],
            bricks[:-1],
            exact=exact,
        )
    vehicle = CAR.add(world, speed=4)

    def read():
        return height_of(vehicle), np.linalg.norm(bricks.velocity, axis=1).max(), bricks.position[:, 2].min()

    heights, speeds, lowest = trace(world, 2.5, read).T
    assert vehicle.chassis.position[0] > 7
    assert heights.max() < CAR.height + 0.1
    # A brick that squirts out gets at most the energy of two wheels' loads over its height.
    assert mass * speeds.max() ** 2 / 2 < CAR.mass * G / 2 * 0.08
    assert lowest.min() > 0


@pytest.mark.parametrize(("height", "is_on_top"), [(0.1, True), (0.6, False)])
def test_a_one_way_deck_carries_only_wheels_that_come_from_above(height, is_on_top):
    world = CAR.ground()
    add_static(world, Box(9, 9, 0.02), 0, 0, height - 0.01, one_way=(0, 0, 1))
    vehicle = CAR.add(world, at=(0, 0, 0.2 * is_on_top))
    run(world, 3)
    assert height_of(vehicle) == pytest.approx(CAR.height + height * is_on_top, abs=1e-3)


@pytest.mark.parametrize("speed", [1, 15])
def test_a_mesh_is_felt_like_the_same_solid(speed):
    """Triangles take closed forms, and hulls do not."""
    corners = [(x, y, 0) for x in (3, 6) for y in (-2, 2)] + [(4, -2, 0.15), (4.5, 1, 0.1), (4, 2, 0.02)]
    hull, paths = jostle.Hull(corners), []
    for shape in hull, jostle.Mesh(*jostle.shapes.surface.triangles(hull)):
        add_static(world := CAR.ground(), shape, 0, 0, 0)
        vehicle = CAR.add(world, speed=speed, wheel={"drives": 1})
        vehicle.drive(0.15)
        paths.append(trace(world, 5 / speed**0.7, lambda: vehicle.wheels.matrix[:, 2, 3]))  # noqa: B023
    assert paths[0].max() > CAR.radius + 0.1
    assert paths[0] == pytest.approx(paths[1], abs=2e-3)


def test_cargo_makes_it_sag_but_an_assigned_mass_does_not():
    vehicle = CAR.add(world := CAR.ground())
    vehicle.chassis.mass = 3000
    run(world, 2)
    assert height_of(vehicle) == pytest.approx(CAR.height, abs=1e-5)
    world.add_body(Box(1, 1, 1), position=(0, 0, 1.4), mass=1500)
    run(world, 5)
    sag = 0.5 * G / (2 * np.pi * vehicle.wheels.frequency[0]) ** 2
    assert height_of(vehicle) == pytest.approx(CAR.height - sag, abs=1e-4)


def test_it_drives_round_a_loop():
    world, radius = CAR.ground(), 12
    angles = np.linspace(0, 2 * np.pi, 361)
    ring = [(radius * np.sin(a), y, radius * (1 - np.cos(a))) for a in angles for y in (-5, 5)]
    faces = [(i + a, i + b, i + c) for i in range(0, 720, 2) for a, b, c in ((0, 2, 1), (1, 2, 3))]
    add_static(world, jostle.Mesh(ring, faces), 0, 0, 0)
    vehicle = CAR.add(world, at=(0, 0, 0.07), speed=27, wheel={"rolling_resistance": 0, "frequency": 4})

    def energy():
        spinning = (vehicle.wheels.inertia * vehicle.wheels.spin**2).sum() / 2
        return vehicle.chassis.kinetic_energy + spinning + CAR.mass * G * height_of(vehicle)

    start = energy()
    energies, heights = trace(world, 3, lambda: (energy(), height_of(vehicle))).T
    assert heights.max() > 2 * radius - 1
    assert 0.93 * start < energies.min() < energies.max() < 1.005 * start


def test_it_brakes_as_well_far_from_the_origin():
    vehicle = CAR.add(world := CAR.ground(), at=(1e5, -1e5, 0), speed=20)
    vehicle.drive(brake=1)
    run(world, 5)
    assert vehicle.chassis.position - (1e5, -1e5, 0) == pytest.approx(
        [200 / (GRIP * G), 0, CAR.height], rel=0.01, abs=0.01
    )
