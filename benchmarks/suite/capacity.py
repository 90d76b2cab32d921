"""How long jostle takes to add very many bodies, and the time and memory that a huge pile takes."""

import statistics
import sys
from argparse import Namespace
from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from benchmarks.suite.engines import MODES, Entrant, chosen
from benchmarks.suite.engines.base import Engine
from benchmarks.suite.report import cell, header, heading, notes, row
from benchmarks.suite.scenes.classic import pile
from benchmarks.suite.scenes.common import lattice, scaled
from benchmarks.suite.timing import seconds, time_step
from benchmarks.suite.turns import Run, Turns, take_turns

MILLION = 200  # At this scale `pile` has a million bodies.
CONNECTED = 0.95  # A pile is one if this share of its bodies are in one island. A few are always in the air.


def add_many(count: int) -> Turns:
    import jostle

    places, box = lattice(count, round(count**0.5), 2.0), jostle.Box(1, 1, 1)
    yield
    worlds = [jostle.World(threads=1) for _ in range(5)]
    times = [seconds(partial(world.add_bodies, box, position=places)) for world in worlds]
    sane = all(len(world.bodies) == count for world in worlds)
    return {
        "median_ms": 1000 * statistics.median(times),
        "sane": sane,
        "detail": "" if sane else "some bodies are missing",
    }


def largest_island(engine: Engine) -> int:
    """The most moving bodies of jostle's world that contacts connect, the static ones apart."""
    contacts, ids = engine.world.contacts, np.sort(engine.moving.ids)
    pairs = np.array([contacts.a, contacts.b])
    a, b = np.searchsorted(ids, pairs[:, np.isin(pairs, ids).all(axis=0)])
    _, islands = connected_components(coo_array((np.ones(len(a)), (a, b)), (len(ids), len(ids))))
    return int(np.bincount(islands).max())


def huge_pile(entrant: Entrant, scale: float, threads: int) -> Turns:
    import resource

    bench = pile(scale)
    engine = entrant.load()(bench.scene, threads)
    bench.scene.bodies.clear()  # The engine has its own copy, and only that should count.
    times = []
    for step in range(bench.warmup + bench.steps):
        yield
        times.append(time_step(bench, engine, step))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    (sane, detail), stats, island = bench.check(engine), engine.world.stats, largest_island(engine)
    return {
        "median_ms": statistics.median(times[bench.warmup :]),
        "peak_gb": peak / 1e9,
        "moving": stats.moving,
        "contacts": stats.contacts,
        "island": island,
        "sane": bool(sane) and island >= CONNECTED * stats.moving,
        "detail": f"{detail}, {island:,} of {stats.moving:,} bodies in one island",
    }


def capacity(options: Namespace) -> list[Run]:
    count, threads = scaled(100_000, options.scale), max(options.threads)
    (adding,) = take_turns(partial(add_many, count))
    heading(
        "Capacity",
        f"`add_bodies` makes {count:,} bodies in {cell(adding)} ms. The table is for one connected `pile`, "
        f"with `threads={threads}`. Memory is the peak of the whole process.",
    )
    header("mode", "bodies", "in the largest island", "contacts", "step, ms", "memory, GB")
    results = [adding | {"scene": "add_bodies", "engine": "jostle"}]
    scale = options.scale if options.quick else MILLION * options.scale
    for mode, entrant in chosen(MODES, options.engines).items():
        (run,) = take_turns(partial(huge_pile, entrant, scale, threads), cores=threads)
        sizes = (f"{run[size]:,}" if size in run else "" for size in ("moving", "island", "contacts"))
        row(mode, *sizes, cell(run), cell(run, "peak_gb"))
        results.append(run | {"scene": "pile", "engine": mode})
    notes(results)
    return results
