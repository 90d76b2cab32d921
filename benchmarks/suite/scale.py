"""How jostle's time and memory grow with the size of a world, and how even its steps are."""

import statistics
import sys

import numpy as np

from benchmarks.suite.engines import SOLID
from benchmarks.suite.layout import Bodies
from benchmarks.suite.report import cell, counts, figure, header, heading, row
from benchmarks.suite.scenes import lattice
from benchmarks.suite.turns import seconds, set_up, take_turns, time_scene

FACTOR = 10


def growth(options):
    heading(
        "Scale", f"One thread, in ms. The large scene has {FACTOR} times the bodies; `rays` keeps its rays."
    )
    header("scene", "step", "99th percentile / median", "large step", "growth in time per moving body")
    results = []
    for name in options.scenes:
        scales = options.scale, FACTOR * options.scale
        small, large = runs = take_turns(*[(time_scene, 1, SOLID["jostle"], name, s) for s in scales])
        spread = f"{small['p99_ms'] / small['median_ms']:.2f}" if counts(small) else ""
        grown = ""
        if counts(small) and counts(large) and small["moving"]:
            before, after = (run["median_ms"] / run["moving"] for run in runs)
            grown = f"{after / before:.2f}"
        row(name, cell(small), spread, cell(large), grown)
        results += [run | {"scene": name, "scale": s} for run, s in zip(runs, scales, strict=True)]
    return [result | {"engine": "jostle"} for result in results]


def add_many(threads, count):
    import jostle

    places, box = lattice(count, 2.0)[0], jostle.Box(1, 1, 1)
    yield
    worlds = [jostle.World(threads=threads) for _ in range(5)]
    times = [seconds(lambda world: world.add_bodies(box, position=places), world) for world in worlds]
    sane = all(len(world.bodies) == count for world in worlds)
    return {"median_ms": 1000 * statistics.median(times), "sane": sane, "detail": ""}


def huge_pile(threads, scale, copies):
    """One pile is left to settle and then copied, bin and all: every contact is there from the first step."""
    import resource

    scene, engine = set_up(threads, SOLID["jostle"], "pile", scale)
    engine.step(scene.rounds)
    settled = Bodies(scene.moving.shapes, engine.positions(), engine.rotations())
    sites, contacts = lattice(copies, scene.width + 25)[0], engine.world.stats.contacts
    for name, bodies in ("static", scene.static), ("moving", settled):
        places = (sites[:, None] + bodies.positions).reshape(-1, 3)
        setattr(scene, name, Bodies(bodies.shapes * copies, places, np.tile(bodies.rotations, (copies, 1))))
    engine = type(engine)(scene, threads)
    scene.static = scene.moving = places = None  # the engine has its own copy
    yield
    times = [seconds(engine.step) for _ in range(5)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    stats = engine.world.stats
    sane = 0.9 < stats.contacts / (copies * contacts) < 1.1
    return {
        "median_ms": 1000 * statistics.median(times),
        "peak_bytes": peak,
        "moving": stats.moving,
        "contacts": stats.contacts,
        "sane": sane,
        "detail": "" if sane else "the copies lack the contacts of the original",
    }


def capacity(options):
    heading("Capacity", "Memory is the peak of the whole process.")
    count, threads = round(100_000 * options.scale), max(options.threads)
    header("job", "ms", "memory")
    (adding,) = take_turns((add_many, 1, count))
    row(f"`add_bodies` of {count:,}", cell(adding), "")
    (pile,) = take_turns((huge_pile, threads, options.scale, 4 if options.quick else 200))
    if counts(pile):
        job = (
            f"a step of {pile['moving']:,} piled bodies with {pile['contacts']:,} contacts, threads={threads}"
        )
        row(job, cell(pile), f"{figure(pile['peak_bytes'] / 1e9)} GB")
    else:
        row("a step of a huge pile", cell(pile), "")
    return [
        adding | {"scene": "add_bodies", "engine": "jostle"},
        pile | {"scene": "pile", "engine": "jostle"},
    ]
