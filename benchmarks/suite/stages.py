"""Where jostle's step goes, and how much of it more threads cannot shorten."""

from argparse import Namespace
from functools import partial

import numpy as np

from benchmarks.suite.engines import MODES, Entrant, chosen
from benchmarks.suite.report import cell, counts, figure, header, heading, notes, row
from benchmarks.suite.scenes import SCENES
from benchmarks.suite.timing import time_step, verdict
from benchmarks.suite.turns import Run, Turns, take_turns

STAGES = "build", "broadphase", "narrowphase", "solve", "integrate", "export"
MANY_CORES = 16


def profile(entrant: Entrant, name: str, scale: float) -> Turns:
    bench = SCENES[name](scale)
    engine = entrant.load()(bench.scene, 1)
    engine.step()
    for step in range(bench.warmup):
        time_step(bench, engine, step)
    yield
    thread_pool, steps, stages = engine.world._driver.physics.thread_pool, [], []
    thread_pool.timed = True
    for step in range(bench.warmup, bench.warmup + bench.steps):
        steps.append(time_step(bench, engine, step))
        stages.append([engine.world.stats.seconds[stage] for stage in STAGES])
    return {
        "median_ms": np.median(steps),
        "stages_ms": (1000 * np.median(stages, axis=0)).tolist(),
        "serial": 1 - thread_pool.divisible_nanoseconds / 1e6 / sum(steps),
        **verdict(bench, engine),
    }


def stages(options: Namespace) -> list[Run]:
    results = []
    for mode, entrant in chosen(MODES, options.engines).items():
        heading(
            f"Stages: {mode}",
            "The times are medians in ms, on one thread. The serial share is the time outside loops that are "
            f"long enough to divide, Python's included. By Amdahl's law it bounds the gain from {MANY_CORES} "
            "cores.",
        )
        header("scene", "step", *STAGES, "serial share", f"bound on {MANY_CORES} cores")
        for name in options.stepped:
            (run,) = take_turns(partial(profile, entrant, name, options.scale))
            cells = [""] * (len(STAGES) + 2)
            if counts(run):
                bound = 1 / (run["serial"] + (1 - run["serial"]) / MANY_CORES)
                cells = [*map(figure, run["stages_ms"]), f"{run['serial']:.0%}", f"{bound:.1f}"]
            row(name, cell(run), *cells)
            results.append(run | {"scene": name, "engine": mode})
        notes([run for run in results if run["engine"] == mode])
    return results
