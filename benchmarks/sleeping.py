"""What 10,000 sleeping boxes cost, beside the same boxes awake: python benchmarks/sleeping.py"""

import statistics
import time
from collections.abc import Callable

import jostle


def milliseconds(work: Callable[[], object], count: int = 60) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def measure(sleep: bool) -> dict[str, float]:
    world = jostle.World(sleep=sleep, threads=1)
    world.add_body(jostle.Plane())
    places = [(2 * x, 2 * y, z + 0.5) for x in range(50) for y in range(50) for z in range(4)]
    boxes = world.add_bodies(jostle.Box(1, 1, 1), position=places)
    assert world.settle() and boxes.asleep.all() == sleep
    times = {"a step": milliseconds(world.step)}
    ball = world.add_body(jostle.Sphere(0.3), position=(0, 1, 0.3), velocity=(5, 0, 0))

    def drive() -> None:
        ball.apply_force((10, 0, 0))
        world.step()

    times["with a ball driven between them"] = milliseconds(drive)
    assert boxes.asleep.all() == sleep
    return times


if __name__ == "__main__":
    awake, asleep = measure(False), measure(True)
    for name in awake:
        share = asleep[name] / awake[name]
        print(f"{name}: {awake[name]:.3f} ms awake, {asleep[name]:.3f} ms asleep ({share:.1%})")
