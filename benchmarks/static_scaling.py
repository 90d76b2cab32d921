"""What it costs to move ten static bodies and step, with 500 dynamic ones about, in a small and a huge city.

Run it as `python benchmarks/static_scaling.py`. It needs about 1.5 GB.
"""

import math
import statistics
import time

import numpy as np

import jostle

SIZES = 50_000, 1_000_000
MOVED, DYNAMIC = 10, 500


def city(count, rng):
    side = math.ceil(math.sqrt(count))
    lots = np.column_stack([*np.divmod(np.arange(count), side), np.zeros(count)]) * 4.0
    world = jostle.World(threads=1)
    world.add_body(jostle.Plane())
    houses = world.add_bodies(jostle.Box(2, 2, 4), position=lots + np.array([0, 0, 2]), motion="static")
    streets = lots[rng.choice(count, DYNAMIC, replace=False)] + np.array([2, 2, 1])
    shapes = [jostle.Box(1, 1, 1), jostle.Sphere(0.5)] * (DYNAMIC // 2)
    world.add_bodies(shapes, position=streets, velocity=rng.uniform(-4, 4, (DYNAMIC, 3)) * (1, 1, 0))
    world.step(30)
    return world, houses, lots


def median_step(world, houses, lots, rng, steps):
    """In ms, the edit included."""
    times = []
    for _ in range(steps):
        chosen, places = rng.choice(len(lots), MOVED, replace=False), rng.choice(lots, MOVED)
        places[:, 2] = 30
        start = time.perf_counter()
        houses[chosen].position = places
        world.step()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main():
    print(f"{'static bodies':>13}  {'updated, ms':>11}  {'rebuilt, ms':>11}")
    updated = []
    for count in SIZES:
        rng = np.random.default_rng(0)
        world, houses, lots = city(count, rng)
        world.incremental_static = True
        updated.append(median_step(world, houses, lots, rng, 300))
        world.incremental_static = False
        print(f"{count:13,}  {updated[-1]:11.3f}  {median_step(world, houses, lots, rng, 7):11.1f}")
    print(f"{SIZES[1] // SIZES[0]} times the bodies cost {updated[1] / updated[0]:.2f} times as much")


if __name__ == "__main__":
    main()
