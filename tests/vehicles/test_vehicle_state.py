"""Vehicles as state: handles, checks, rewinding, files, sleep, batches and threads."""

import copy
import pickle

import numpy as np
import pytest
from garage import CAR, MODELS, run, speed_of

import jostle
from jostle.state.snapshot import archive

TRIKE = MODELS["trike"]


def traffic(count=3, **settings):
    """Cars and a trike on the move, with planks under some of them."""
    world = CAR.ground(**settings)
    world.add_body(jostle.Sphere(0.1), position=(0, -9, 0.1), name="spare")
    for i in range(count):
        world.add_body(jostle.Box(1, 5, 0.05), position=(3, 4 * i, 0.025), mass=30)
        (TRIKE if i == 1 else CAR).add(world, at=(0, 4 * i, 0), speed=3)
    world.vehicles.drive(np.linspace(0.3, 1, count), steer=0.05)
    world.step(20)
    return world


def test_a_list_of_vehicles_has_a_row_each():
    vehicles = (world := traffic()).vehicles
    assert len(vehicles) == 3
    assert vehicles.throttle == pytest.approx([0.3, 0.65, 1])
    assert vehicles.chassis == world.select(vehicles.ids)
    assert vehicles.wheels.matrix.shape == (11, 4, 4)
    assert np.array_equal(vehicles.wheels.load, np.concatenate([one.wheels.load for one in vehicles]))
    vehicles[::-2].wheels.torque = np.arange(8)
    assert vehicles.wheels.torque.tolist() == [4, 5, 6, 7, 0, 0, 0, 0, 1, 2, 3]
    assert vehicles[1] in vehicles
    assert jostle.World().vehicles.wheels.load.shape == (0,)


def test_the_matrices_show_the_wheels_steered_and_rolled():
    vehicle = CAR.add(world := CAR.ground(), speed=0.35, wheel={"rolling_resistance": 0})
    world.step(60)
    vehicle.drive(steer=0.3)
    wheels = vehicle.wheels
    center = 2.6 / np.tan(0.3)
    assert wheels.steer == pytest.approx(
        [np.arctan(2.6 / (center - 0.8)), np.arctan(2.6 / (center + 0.8)), 0, 0]
    )
    assert wheels.matrix == pytest.approx(vehicle.chassis.matrix @ wheels.local_matrix, abs=1e-6)
    assert wheels.matrix[:, 2, 3] == pytest.approx(0.35, abs=1e-5)
    assert wheels.matrix[:, 0, 1] == pytest.approx(-np.sin(wheels.steer), abs=1e-5)
    assert wheels.matrix[2, :3, 0] == pytest.approx([np.cos(1), 0, -np.sin(1)], abs=1e-4)


@pytest.mark.parametrize("warm_start", [True, False])
def test_it_rewinds_and_is_saved_to_the_bit(warm_start, tmp_path):
    world = traffic(warm_start=warm_start)
    snapshot, vehicles = world.snapshot(), world.vehicles
    world.save(tmp_path / "traffic.npz")
    twins = [jostle.load(tmp_path / "traffic.npz"), copy.copy(world), pickle.loads(pickle.dumps(world))]
    world.step(60)
    expected = world.checksum()
    vehicles.drive(-1, 0.4, 0.2)
    vehicles.wheels.radius = 0.5
    world.remove(vehicles[0].chassis)
    late = CAR.add(world, at=(0, -5, 0))
    world.step(5)
    world.restore(snapshot)
    with pytest.raises(jostle.RemovedError):
        late.drive(1)
    for each in world, *twins:
        each.step(60)
        assert each.checksum() == expected
        assert np.array_equal(each.vehicles.wheels.matrix, vehicles.wheels.matrix)


def test_handles_are_pickled_with_their_world():
    world = traffic()
    twin, vehicle, wheels = pickle.loads(pickle.dumps((world, world.vehicles[1], world.vehicles.wheels)))
    vehicle.wheels.torque = 7
    assert twin.vehicles[1].wheels.torque.tolist() == wheels.torque[4:7].tolist() == [7] * 3
    assert not world.vehicles.wheels.torque.any()


def test_a_restore_takes_away_a_vehicle_that_came_later():
    world = CAR.ground()
    chassis = world.add_body(jostle.Box(1, 1, 1), position=(0, 0, 1))
    snapshot = world.snapshot()
    wheels = world.add_vehicle(chassis, jostle.Wheel([(1, 0, 0), (-1, 0, 0)], 1)).wheels
    world.restore(snapshot)
    with pytest.raises(jostle.RemovedError, match="vehicle on body 1"):
        wheels.load  # noqa: B018
    world.add_vehicle(chassis, jostle.Wheel([(1, 0, 0), (-1, 1, 0), (-1, -1, 0)], 1))
    with pytest.raises(jostle.RemovedError):
        wheels.torque = 1, 2


def test_it_goes_with_its_chassis_and_the_others_drive_on():
    world = traffic()
    alone, (first, second, last) = copy.copy(world), world.vehicles
    world.remove([first.chassis, second.chassis, *world.bodies[[1, 2, 4]]])  # enough to compact the table
    assert list(world.vehicles) == [last]
    with pytest.raises(jostle.RemovedError):
        first.drive(1)
    alone.remove([*alone.vehicles[:2].chassis, *alone.bodies[[1, 2, 4]]])
    alone.restore(pickle.loads(pickle.dumps(alone.snapshot())))
    for each in world, alone:
        each.step(60)
    assert speed_of(last) > 5
    assert world.checksum() == alone.checksum()


def test_vehicles_may_be_added_in_any_order():
    world = CAR.ground()
    chassis = world.add_bodies(jostle.Box(2, 1, 0.3), position=[(0, 3 * i, 0.6) for i in range(3)])
    for i in 2, 0, 1:
        places = [(x, y, -0.2) for x in np.linspace(-1, 1, 2 + i) for y in (-0.6, 0.6)]
        world.add_vehicle(chassis[i], [jostle.Wheel(place, 0.4) for place in places])
    run(world, 1)
    assert [len(vehicle.wheels) for vehicle in world.vehicles] == [4, 6, 8]
    assert chassis.position[:, 2] == pytest.approx(0.6, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("vehicles.row", 1, 3, "vehicles.row"),
        ("vehicles.wheel_count", 0, 5, "wheel_count"),
        ("vehicles.gear_count", 0, 19, "gear_count"),
        ("vehicles.curve_count", 0, 0, "curve_count"),
        ("vehicles.engine.gear", 0, 0, "one of its gears"),
        ("vehicles.engine.gear", 0, 6, "one of its gears"),
        ("vehicles.gear_ratios", 2, 0, "gear_ratios"),
        ("vehicles.up", 0, 1, "unit"),
        ("wheels.row", 4, 3, "wheels.row"),
        ("wheels.partner", 3, 1, "same vehicle"),
        ("wheels.partner", 0, -1, "same vehicle"),
        ("wheels.radius", 0, 0, "radius"),
        ("wheels.motion.spin", 0, np.nan, "spin"),
    ],
)
def test_a_forged_file_is_refused(name, index, value, message, tmp_path):
    traffic().save(path := tmp_path / "traffic.npz")
    with np.load(path) as file:
        arrays = dict(file)
    arrays[name].reshape(-1)[index] = value
    np.savez(path, **archive.with_digest(arrays))
    with pytest.raises(jostle.FormatError, match=message):
        jostle.load(path)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda car: car.drive(2), ValueError, "throttle must be between -1 and 1"),
        (lambda car: car.drive(1, np.nan), ValueError, "steer must be finite"),
        (lambda car: car.drive(1, 0, -1), ValueError, "brake"),
        (lambda car: car.drive([1, 1]), ValueError, "throttle must be a single value"),
        (lambda car: car.drive("fast"), TypeError, "throttle"),
        (lambda car: setattr(car.wheels, "torque", [1, 2, 3]), ValueError, r"shape \(4,\)"),
        (lambda car: setattr(car.wheels, "radius", [1, 1, 0, 1]), ValueError, r"radius\[2\]"),
        (lambda car: setattr(car.wheels, "load", 0), AttributeError, "setter"),
        (lambda car: setattr(car.wheels, "torqe", 0), AttributeError, "did you mean 'torque'"),
        (lambda car: setattr(car, "limited_slip", 2), ValueError, "limited_slip"),
    ],
)
def test_a_bad_value_changes_nothing(call, error, message):
    vehicle = CAR.add(world := CAR.ground())
    before = world.checksum()
    with pytest.raises(error, match=message):
        call(vehicle)
    assert world.checksum() == before


WHEEL = jostle.Wheel([(1, 0, 0), (-1, 0, 0)], 0.3)


@pytest.mark.parametrize(
    ("body", "wheels", "keywords", "error", "message"),
    [
        ({"motion": "static"}, WHEEL, {}, ValueError, "must be dynamic"),
        ({"mass": np.inf}, WHEEL, {}, ValueError, "finite mass"),
        ({}, [], {}, ValueError, "from 1 to 256 wheels"),
        ({}, [(1, 0, 0)], {}, TypeError, "must be a Wheel"),
        ({}, WHEEL, {"up": (2, 0, 0)}, ValueError, "parallel"),
        ({}, WHEEL, {"gear_ratios": [3, 4]}, ValueError, r"gear_ratios\[1\]"),
        ({}, WHEEL, {"gear_ratios": []}, ValueError, "from 1 to 18"),
        ({}, WHEEL, {"gear_ratios": [3], "top_speed": 9}, ValueError, "only one"),
        ({}, WHEEL, {"engine_torque": -1}, ValueError, "engine_torque"),
        ({}, WHEEL, {"engine": 1}, TypeError, "no keyword of a vehicle 'engine'"),
    ],
)
def test_a_bad_vehicle_is_not_added(body, wheels, keywords, error, message):
    world = jostle.World()
    with pytest.raises(error, match=message):
        world.add_vehicle(world.add_body(jostle.Box(1, 1, 1), **body), wheels, **keywords)
    assert len(world.vehicles) == 0


def test_a_chassis_has_one_vehicle_and_wheels_agree_on_their_number():
    vehicle = CAR.add(world := CAR.ground())
    with pytest.raises(ValueError, match="already"):
        world.add_vehicle(vehicle.chassis, WHEEL)
    with pytest.raises(ValueError, match="steers has 3, position has 2"):
        jostle.Wheel([(1, 0, 0), (-1, 0, 0)], 0.3, steers=[True, False, False])


def parked(**support):
    world = jostle.World(sleep=True)
    world.add_body(jostle.Plane(), position=(0, 0, -1))
    slab = world.add_body(jostle.Box(30, 4, 1), position=(0, 0, -0.5), **({"motion": "static"} | support))
    vehicle = CAR.add(world)
    for _ in range(60):
        vehicle.drive(brake=1, steer=0.2)
        world.step()
    assert vehicle.chassis.asleep
    return world, slab, vehicle


@pytest.mark.parametrize("motion", ["static", "kinematic", "dynamic"])
@pytest.mark.parametrize("cause", ["throttle", "torque", "removal", "teleport"])
def test_a_parked_vehicle_sleeps_until_it_has_cause(motion, cause):
    world, slab, vehicle = parked(motion=motion)
    if cause == "throttle":
        vehicle.drive(0.2)
    elif cause == "torque":
        vehicle.wheels.brake, vehicle.wheels.torque = 0, 100
    elif cause == "removal":
        world.remove(slab)
    else:
        slab.position = 0, 9, -0.5
    run(world, 2)
    assert np.linalg.norm(vehicle.chassis.position - (0, 0, CAR.height)) > 0.9


def test_a_lift_wakes_it_and_a_blocked_throttle_keeps_it_awake():
    world, slab, vehicle = parked(motion="kinematic")
    slab.move_to((0, 0, -0.8), steps=120)
    run(world, 5)
    assert vehicle.chassis.asleep
    assert vehicle.chassis.position[2] == pytest.approx(CAR.height - 0.3, abs=0.005)
    vehicle.drive(0.1, brake=1)
    run(world, 2)
    assert not vehicle.chassis.asleep


def test_taking_a_sleeping_vehicle_away_wakes_what_it_stood_on():
    world, slab, vehicle = parked(motion="dynamic")
    assert slab.asleep
    world.remove(vehicle.chassis)
    assert not slab.asleep


@pytest.mark.parametrize("warm_start", [True, False])
def test_each_world_of_a_batch_drives_as_it_would_alone(warm_start):
    world = traffic(warm_start=warm_start)
    batch, throttles = jostle.Batch(world, 70), np.linspace(-1, 1, 70)
    trikes = batch[world.vehicles[1]]
    trikes.drive(throttles, steer=0.1)
    trikes.wheels.friction = [1, 0.8, 0.6]
    batch.step(40)
    assert trikes.gear.shape == (70,)
    assert trikes.wheels.matrix.shape == (70, 3, 4, 4)
    assert batch.vehicles.gear.shape == (70, 3)
    assert batch.vehicles[5:7].wheels.load.shape == (2, 11)
    for i in 0, 33, 69:
        alone = copy.copy(world)
        alone.vehicles[1].drive(throttles[i], steer=0.1)
        alone.vehicles[1].wheels.friction = [1, 0.8, 0.6]
        alone.step(40)
        assert batch.world(i).checksum() == alone.checksum()
        assert np.array_equal(batch.vehicles.wheels.ground[i], alone.vehicles.wheels.ground)
    batch.reset([33])
    assert np.array_equal(batch.vehicles.wheels.spin[33], world.vehicles.wheels.spin)
    assert trikes.throttle[[33, 69]] == pytest.approx([0.65, 1])
    with pytest.raises(ValueError, match="was not in the world"):
        batch[CAR.add(world)]


@pytest.mark.parametrize("has_barge", [False, True])
def test_any_number_of_threads_gives_the_same_bits(has_barge):
    start, sums = traffic(200), set()
    if has_barge:
        start.bodies[0].position = 0, 0, -1
        start.add_body(jostle.Box(40, 500, 1), position=(0, 240, -0.5), mass=1e6)
    for threads in 1, 2, 3:
        world = copy.copy(start)
        world.threads = threads
        world.step(10)
        sums.add(world.checksum())
    assert len(sums) == 1
