"""Untuned vehicles of every size against closed forms, in both modes of the solver and at several steps."""

import numpy as np
import pytest
from garage import CAR, GRIP, MODELS, G, cruise, run, speed_of, trace

import jostle

SETTINGS = {
    "warm": {},
    "stateless": {"warm_start": False},
    "30 Hz": {"dt": 1 / 30},
    "144 Hz": {"dt": 1 / 144},
}
each_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
each_setting = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


@each_model
@each_setting
def test_it_comes_to_rest_at_its_ride_height(model, settings):
    vehicle = model.add(world := model.ground(**settings), at=(0, 0, model.radius))
    run(world, 4)
    assert model.parts(vehicle.chassis.position)[2] == pytest.approx(model.height, rel=1e-4)
    assert abs(vehicle.chassis.rotation[3]) == pytest.approx(1, abs=1e-7)
    loads = vehicle.wheels.load
    assert loads.sum() == pytest.approx(model.mass * G, rel=1e-4)
    assert loads @ np.array(model.places) / loads.sum() == pytest.approx([0, 0], abs=1e-4 * model.size[0])


@each_model
@each_setting
@pytest.mark.parametrize("axis", [(0, 1, 0), (0, -1, 0), (1, 0, 0)], ids=["uphill", "downhill", "across"])
def test_it_parks_on_15_degrees_without_creep(model, settings, axis):
    vehicle = model.add(world := model.ground(np.radians(15) * model.vector(*axis), **settings))
    vehicle.drive(brake=1)
    run(world, 6)
    start = vehicle.chassis.position
    run(world, 10)
    assert np.linalg.norm(vehicle.chassis.position - start) < 1e-5
    assert not vehicle.wheels.spin.any()


@each_model
@each_setting
@pytest.mark.parametrize("friction", [0.2, 1])
def test_it_brakes_in_the_distance_of_its_friction(model, settings, friction):
    speed = 15 * model.pace
    vehicle = model.add(world := model.ground(**settings), speed=speed, wheel={"friction": friction})
    vehicle.drive(brake=1)
    run(world, 7 * model.pace)
    distance = speed**2 / (2 * GRIP * friction**0.5 * G)
    assert model.parts(vehicle.chassis.position)[:2] == pytest.approx([distance, 0], abs=0.02 * distance)


@pytest.mark.parametrize("name", MODELS)
@each_setting
@pytest.mark.parametrize("steer", [0.15, -0.4])
def test_it_follows_its_ackermann_circle_when_slow(name, settings, steer):
    model = MODELS[name]
    vehicle = model.add(world := model.ground(**settings))
    cruise(world, vehicle, model.pace, 3, steer)
    x, steers = np.array(model.places)[:, 0], np.array(model.steers) > 0
    wheelbase = x[steers].mean() - x[~steers].mean()
    # Two fixed axles scrub, which acts as a longer wheelbase (Winkler's formula).
    stiffness = vehicle.wheels.slip_stiffness * vehicle.wheels.load
    ratio = stiffness[~steers].sum() / stiffness[steers].sum() / np.cos(steer) ** 3
    scrub = x[~steers].var() / wheelbase * (1 + ratio)
    radius = speed_of(vehicle) / model.parts(vehicle.chassis.angular_velocity)[2]
    if name == "truck" and abs(steer) > 0.2:  # Its rear tires slide, so it turns about a point between them.
        assert wheelbase + scrub < radius * np.tan(steer) < np.ptp(x)
    else:
        assert radius == pytest.approx((wheelbase + scrub) / np.tan(steer), rel=0.03)


@pytest.mark.parametrize("name", ["car", "truck", "trike", "y-up"])
@each_setting
@pytest.mark.parametrize("shape", ["planks", "logs", "one side"])
def test_it_stays_planted_over_6_cm_bumps_at_30_m_s(name, settings, shape):
    model = MODELS[name]
    world = model.ground(**settings)
    offset = 2.1 if shape == "one side" else 0
    bumps = [model.vector(10 + 3.7 * i, offset) for i in range(30)]
    if shape == "logs":
        across = jostle.Capsule(0.06, 4)
        turn = jostle.shapes.algebra.matrix_quaternion(np.array(model.frame)[[2, 0, 1]].T)
        world.add_bodies(across, position=bumps, rotation=turn, motion="static")
    else:
        world.add_bodies(jostle.Box(*np.abs(model.vector(0.5, 4, 0.12))), position=bumps, motion="static")
    vehicle = model.add(world, speed=30)
    chassis, wheels = vehicle.chassis, vehicle.wheels
    read = lambda: [*model.parts(chassis.position), wheels.on_ground.mean(), wheels.compression.max()]  # noqa: E731
    forward, left, height, grounded, compression = trace(world, 4, read).T
    assert compression.max() > 0.03
    assert np.abs(height - model.height).max() < 0.06
    assert grounded.mean() > 0.97
    assert np.abs(left).max() < np.tan(np.radians(2)) * forward[-1]  # Nobody steers against the drag.
    assert forward[-1] > 0.9 * 30 * 4


@each_model
@each_setting
def test_a_raft_gets_the_momentum_that_the_vehicle_lacks(model, settings):
    world = model.ground(**settings)
    world.bodies[0].set(friction=0, friction_combine="min")
    length, thickness = 20 * model.size[0], model.radius
    shape = jostle.Box(*np.abs(model.vector(length, length, thickness)))
    raft = world.add_body(shape, position=model.vector(up=thickness / 2), mass=2 * model.mass)
    vehicle = model.add(world, at=(0, 0, thickness))
    vehicle.drive(0.5)
    run(world, 2 * model.pace)
    own, other = model.parts(vehicle.chassis.momentum)[0], model.parts(raft.momentum)[0]
    assert own > model.mass * model.pace
    assert other == pytest.approx(-own, rel=1e-3)
    assert model.parts(raft.contact_force)[2] == pytest.approx(3 * model.mass * G, rel=0.01)


@each_model
def test_it_bounces_at_its_frequency_and_damping_ratio(model):
    world = model.ground(dt=model.pace / 480)
    vehicle = model.add(world, wheel={"damping_ratio": 0.1})
    vehicle.chassis.velocity = model.vector(up=0.1 * model.pace)
    heights = trace(world, 2 * model.pace, lambda: model.parts(vehicle.chassis.position)[2] - model.height)
    rises = np.diff(heights) > 0
    first, second = np.flatnonzero(rises[:-1] & ~rises[1:])[:2] + 1
    assert (second - first) * world.dt == pytest.approx(1 / vehicle.wheels.frequency[0] / 0.99**0.5, rel=0.01)
    assert heights[second] / heights[first] == pytest.approx(np.exp(-0.2 * np.pi / 0.99**0.5), rel=0.03)


@pytest.mark.parametrize("bar", [0, 0.5, 3])
def test_anti_roll_bars_stiffen_only_the_roll(bar):
    vehicle = CAR.add(world := CAR.ground(CAR.vector(0.1)), speed=3, anti_roll=bar)
    run(world, 5)
    stiffness = (2 * np.pi * vehicle.wheels.frequency[0]) ** 2 * (1 + 2 * bar) * 0.8**2
    roll = G * np.sin(0.1) * CAR.height / (stiffness - G * np.cos(0.1) * CAR.height)
    assert 2 * abs(vehicle.chassis.rotation[0]) == pytest.approx(roll, rel=0.05)
    assert vehicle.wheels.compression.mean() == pytest.approx(0, abs=1e-3)


@each_setting
def test_it_understeers_by_its_slip_stiffnesses(settings):
    vehicle = CAR.add(world := CAR.ground(**settings), speed=25, limited_slip=0)
    cruise(world, vehicle, 25, 6, steer=0.01)
    speed = speed_of(vehicle)
    gradient = (1 / 20 - 1 / 30) / G
    assert vehicle.chassis.angular_velocity[2] == pytest.approx(
        0.01 * speed / (2.6 + gradient * speed**2), rel=0.03
    )


@pytest.mark.parametrize("angle", [0, 0.5, 1.2, np.pi / 2])
def test_locked_tires_slide_on_their_ellipse(angle):
    vehicle = CAR.add(world := CAR.ground(), wheel={"friction": 0.5, "side_friction": 0.125})
    vehicle.chassis.set(lock="rx ry rz", velocity=(20 * np.cos(angle), 20 * np.sin(angle), 0))
    vehicle.drive(brake=1)
    world.step(10)
    before = vehicle.chassis.velocity[:2]
    world.step()
    grip = np.array([0.5, 0.25])
    expected = -G * grip**2 * before / np.linalg.norm(grip * before)  # which dissipates the most
    assert (vehicle.chassis.velocity[:2] - before) / world.dt == pytest.approx(expected, abs=0.03)


@each_model
def test_a_torque_of_ones_own_accelerates_it(model):
    vehicle = model.add(world := model.ground(), wheel={"drives": 0, "rolling_resistance": 0})
    vehicle.wheels.torque = torque = 0.1 * model.mass * G * model.radius / len(model.places)
    run(world, 3)
    mass = model.mass + vehicle.wheels.inertia.sum() / model.radius**2
    assert speed_of(vehicle) == pytest.approx(3 * torque * len(model.places) / model.radius / mass, rel=0.005)
    assert vehicle.wheels.spin * model.radius == pytest.approx(speed_of(vehicle), rel=0.02)


def test_a_light_brake_and_rolling_resistance_slow_it_by_their_torques():
    vehicle = CAR.add(world := CAR.ground(), speed=20)
    vehicle.wheels.brake = 100
    run(world, 3)
    force = 4 * 100 / CAR.radius + 0.012 * 1.1 * CAR.mass * G  # The bearings add a tenth.
    assert 20 - speed_of(vehicle) == pytest.approx(3 * force / (1.02 * CAR.mass), rel=0.01)


@each_model
def test_the_gearbox_takes_it_to_its_top_speed_and_back(model):
    vehicle = model.add(world := model.ground(), top_speed=20 * model.pace)
    vehicle.drive(1)
    gears, speeds = trace(world, 15 * model.pace + 1, lambda: (vehicle.gear, vehicle.engine_speed)).T
    assert list(dict.fromkeys(gears)) == [1, 2, 3, 4, 5]
    assert (np.diff(gears) >= 0).all()
    assert speeds.max() < 1.01 * vehicle.max_engine_speed
    assert speed_of(vehicle) == pytest.approx(20 * model.pace, rel=0.01)
    vehicle.drive(brake=1)
    run(world, 5)
    assert vehicle.gear == 1
    vehicle.drive(-1)
    run(world, 6)
    assert vehicle.gear == -1
    assert speed_of(vehicle) == pytest.approx(-20 / 3 * model.pace, rel=0.01)


def test_the_engine_follows_its_torque_curve():
    drivetrain = {"engine_torque": 100, "gear_ratios": [8], "torque_curve": [1, 0], "max_engine_speed": 400}
    vehicle = CAR.add(world := CAR.ground(), wheel={"rolling_resistance": 0}, **drivetrain)
    vehicle.drive(1)
    run(world, 8)
    top, pull = 400 / 8 * CAR.radius, 800 / CAR.radius / (1.02 * CAR.mass)
    assert speed_of(vehicle) == pytest.approx(top * (1 - np.exp(-8 * pull / top)), rel=0.01)


@pytest.mark.parametrize("limited_slip", [0, 0.2])
def test_the_differential_moves_its_share_to_the_wheel_that_grips(limited_slip):
    world = jostle.World()
    world.add_bodies(
        jostle.Box(99, 4, 1), position=[(0, 2, -0.5), (0, -2, -0.5)], friction=[0, 1], motion="static"
    )
    drivetrain = {"engine_torque": 50, "gear_ratios": [10], "limited_slip": limited_slip}
    vehicle = CAR.add(world, wheel={"rolling_resistance": 0}, **drivetrain)
    vehicle.chassis.lock = "y rz"
    vehicle.drive(1)
    run(world, 2)
    before = speed_of(vehicle)
    run(world, 1)
    assert vehicle.engine_speed == pytest.approx(650, rel=0.01)
    # At its top speed the engine gives only what the clutches pass on, as the wheel on ice takes nothing.
    pull = 2 * limited_slip * 500 * 0.8 / CAR.radius / (1.01 * CAR.mass)
    assert speed_of(vehicle) - before == pytest.approx(pull, abs=0.02)


@pytest.mark.parametrize(("max_drift", "spins_out"), [(None, False), (np.inf, True)])
def test_stability_control_keeps_a_full_throttle_from_spinning_it(max_drift, spins_out):
    vehicle = CAR.add(world := CAR.ground(), max_drift=max_drift)
    vehicle.drive(1, 0.1)
    sideways = trace(world, 10, lambda: vehicle.chassis.velocity @ vehicle.chassis.matrix[:3, 1])
    assert (np.abs(sideways).max() > 2) == spins_out
