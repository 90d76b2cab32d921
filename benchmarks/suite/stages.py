"""Where jostle's step goes, and how much of it more threads cannot shorten."""

import numpy as np

from benchmarks.suite.engines import SOLID
from benchmarks.suite.report import cell, counts, figure, header, heading, row
from benchmarks.suite.turns import seconds, set_up, take_turns, verdict

STAGES = "build", "broadphase", "narrowphase", "solve", "integrate", "export"
MANY_CORES = 16


def profile(threads, name, scale):
    scene, engine = set_up(threads, SOLID["jostle"], name, scale)
    yield
    thread_pool, steps, stages = engine.world._driver.physics.thread_pool, [], []
    thread_pool.timed = True
    for _ in range(scene.rounds):
        steps.append(seconds(scene.work, engine))
        stages.append([engine.world.stats.seconds[stage] for stage in STAGES])
    return {
        "median_ms": 1000 * np.median(steps),
        "stages_ms": (1000 * np.median(stages, axis=0)).tolist(),
        "serial": 1 - thread_pool.divisible_nanoseconds / 1e9 / sum(steps),
        **verdict(scene, engine),
    }


def stages(options):
    heading(
        "Stages",
        "Medians in ms, on one thread. The serial share is the time outside loops that are long enough to "
        f"divide, Python's included. By Amdahl's law it bounds the gain from {MANY_CORES} cores.",
    )
    header("scene", "step", *STAGES, "serial share", f"bound on {MANY_CORES} cores")
    results = []
    for name in (name for name in options.scenes if name != "rays"):
        (run,) = take_turns((profile, 1, name, options.scale))
        if counts(run):
            bound = 1 / (run["serial"] + (1 - run["serial"]) / MANY_CORES)
            row(name, cell(run), *map(figure, run["stages_ms"]), f"{run['serial']:.1%}", f"{bound:.1f} ×")
        else:
            row(name, cell(run))
        results.append(run | {"scene": name, "engine": "jostle"})
    return results
