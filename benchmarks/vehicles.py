"""What 500 cars cost, on a plane and on hills, and what a call on one costs: python benchmarks/vehicles.py"""

import time
from collections.abc import Callable

import numpy as np

import jostle

CORNERS = [(1.3, 0.8, -0.3), (1.3, -0.8, -0.3), (-1.3, 0.8, -0.3), (-1.3, -0.8, -0.3)]


def least_seconds(work: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def traffic(has_hills: bool, **settings: object) -> jostle.World:
    """500 cars, each on its way around a circle."""
    world = jostle.World(**settings)
    if has_hills:
        waves = 0.3 * np.sin(np.arange(400) / 4)
        world.add_body(jostle.HeightField(waves[:, None] + waves - 0.6, 1), position=(-50, -50, 0))
    else:
        world.add_body(jostle.Plane())
    places = [(12 * x, 12 * y, 0.65) for x in range(25) for y in range(20)]
    wheels = jostle.Wheel(CORNERS, 0.35, steers=[1, 1, 0, 0], drives=[0, 0, 1, 1])
    for chassis in world.add_bodies(jostle.Box(4, 1.8, 0.5), position=places, mass=1200):
        world.add_vehicle(chassis, wheels)
    world.vehicles.drive(throttle=0.6, steer=0.1)
    world.step(180)
    assert world.vehicles.wheels.on_ground.mean() > 0.95
    return world


if __name__ == "__main__":
    for ground, has_hills in ("a plane", False), ("hills", True):
        for warm_start in True, False:
            world = traffic(has_hills, warm_start=warm_start, threads=1)
            print(
                f"on {ground}, warm_start={warm_start}: {least_seconds(world.step, 60) * 1e3:.2f} ms a step"
            )
    car, cars = world.vehicles[0], world.vehicles
    calls = {
        "car.drive": lambda: car.drive(0.5, 0.1),
        "car.wheels.load": lambda: car.wheels.load,
        "car.wheels.matrix": lambda: car.wheels.matrix,
        "drive, all 500": lambda: cars.drive(0.5, 0.1),
        "wheels.matrix, all 500": lambda: cars.wheels.matrix,
    }
    for name, call in calls.items():
        print(f"{name}: {least_seconds(call, 300) * 1e6:.1f} µs")
