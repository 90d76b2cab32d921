"""Times a snapshot and a restore beside a step of 5,000 boxes; or, with --churn, 100,000 edits."""

import argparse
import pickle
import tempfile
from collections import deque
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import psutil

import jostle

BOX = jostle.Box(1, 1, 1)


def timed(action, *arguments):
    start = perf_counter()
    result = action(*arguments)
    return (perf_counter() - start) * 1000, result


def pile(statics):
    world, chance = jostle.World(), np.random.default_rng(0)
    world.add_body(jostle.Plane())
    field = np.column_stack([*np.divmod(np.arange(statics), 1000), np.zeros(statics)]) * 2 + (100, 0, 0.5)
    scenery = world.add_bodies(BOX, position=field, motion="static")
    places = (
        np.indices((20, 25, 10)).reshape(3, -1).T * 1.9 + (0, 0, 1) + chance.uniform(-0.1, 0.1, (5000, 3))
    )
    world.add_bodies(BOX, position=places, rotation=chance.normal(size=(5000, 4)))
    walls = [(-1.5, 23, 10), (37.5, 23, 10), (18, -1.5, 10), (18, 47, 10)]
    world.add_bodies(
        [jostle.Box(1, 50, 20)] * 2 + [jostle.Box(40, 1, 20)] * 2, position=walls, motion="static"
    )
    world.step(240)
    return world, scenery


def rewinds(world, scenery, edited):
    """Median ms of a step, a snapshot and a restore. Each round keeps a frame and takes the next back."""
    chance, kept, times = np.random.default_rng(1), deque(maxlen=8), []

    def frame():
        if edited:
            scenery[chance.integers(len(scenery), size=3)].friction = chance.random()
            world.remove(world.add_bodies(BOX, position=[(-20, 3 * len(times), z) for z in (1, 3)])[0])
        return timed(world.step)[0]

    for _ in range(40):
        frame()
        taking, snapshot = timed(world.snapshot)
        kept.append(snapshot)
        frame()
        restoring = timed(world.restore, snapshot)[0]
        times.append((timed(world.step)[0], taking, restoring))
        assert world.stats.static_tree == "kept"
    return map(median, zip(*times, strict=True))


def table():
    print(
        "| statics | between them | step | snapshot | restore | share of a step |\n|---|---|---|---|---|---|"
    )
    for statics in 1000, 100_000, 1_000_000:
        world, scenery = pile(statics)
        for edited in False, True:
            step, taking, restoring = rewinds(world, scenery, edited)
            between, share = "a step and edits" if edited else "a step", (taking + restoring) / step
            print(f"| {statics:,} | {between} | {step:.1f} | {taking:.2f} | {restoring:.2f} | {share:.1%} |")
    world, _ = pile(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pile.npz")
        actions = {
            "checksum": world.checksum,
            "pickle": lambda: pickle.dumps(world),
            "save": lambda: world.save(path),
            "load": lambda: jostle.load(path),
        }
        for name, action in actions.items():
            print(f"{name}: {median(timed(action)[0] for _ in range(5)):.1f} ms")
        print(f"file: {path.stat().st_size / 1e6:.1f} MB")


def churn():
    world = jostle.World()
    world.add_body(jostle.Plane())

    def rounds(first, stop):
        for turn in range(first, stop):
            ball = world.add_body(jostle.Sphere(1 + turn / 1e6), position=(0, 0, 1))
            world.step()
            world.cast_ray((0, 0, 9), (0, 0, -1))
            world.remove(ball)

    rounds(0, 1000)
    memory = psutil.Process().memory_info().rss
    for first in range(1000, 100_000, 33_000):
        each = timed(rounds, first, first + 33_000)[0] / 33_000
        grown = (psutil.Process().memory_info().rss - memory) / 1e6
        print(f"to round {first + 33_000:,}: {each:.3f} ms a round, memory {grown:+.2f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--churn", action="store_true")
    churn() if parser.parse_args().churn else table()
