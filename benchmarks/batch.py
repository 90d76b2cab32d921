"""Steps a second of a batch, against a loop over the same worlds: python benchmarks/batch.py [WORLDS]"""

import sys
import time

import numpy as np

import jostle

STEPS = 60


def ten_bodies(**settings):
    """Boxes, balls and capsules that fall in a heap."""
    world = jostle.World(**settings)
    world.add_body(jostle.Plane())
    shapes = [jostle.Box(0.5, 0.5, 0.5), jostle.Sphere(0.25), jostle.Capsule(0.15, 0.3)] * 3
    places = [(0.55 * (i % 2), 0.55 * (i // 2 % 2), 0.35 + 0.65 * (i // 4)) for i in range(10)]
    return world, world.add_bodies([*shapes, shapes[0]], position=places)


def batch_of(count, threads, **settings):
    world, bodies = ten_bodies(**settings)
    world.threads = threads
    batch = jostle.Batch(world, count)
    batch[bodies].velocity = np.random.default_rng(0).normal(0, 0.3, (count, 10, 3))
    return batch


def seconds_for(steppers):
    """One step at a time, as when a policy acts between steps. A rehearsal grows the buffers."""
    for stepper in steppers:
        beginning = stepper.snapshot()
        stepper.step(STEPS)
        stepper.restore(beginning)
        stepper.step()
    start = time.perf_counter()
    for _ in range(STEPS):
        for stepper in steppers:
            stepper.step()
    return time.perf_counter() - start


def main(count):
    batch = batch_of(count, 1)
    worlds = [batch.world(i) for i in range(count)]
    loop = seconds_for(worlds)
    print(f"{count} worlds of ten bodies, {STEPS} steps")
    print(f"{'a loop over worlds':22}{count * STEPS / loop:10,.0f} world-steps/s")
    for label, threads in ("a batch, one thread", 1), ("a batch, all threads", None):
        batch = batch_of(count, threads)
        seconds = seconds_for([batch])
        print(f"{label:22}{count * STEPS / seconds:10,.0f} world-steps/s, {loop / seconds:.1f} × the loop")
        assert all(batch.world(i).checksum() == worlds[i].checksum() for i in range(0, len(worlds), 23))
    print("its last step:", ", ".join(f"{name} {s * 1e3:.1f} ms" for name, s in batch.stats.seconds.items()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4096)
