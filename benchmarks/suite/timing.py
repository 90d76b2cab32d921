"""The job that times one scene on one engine."""

import gc
from collections.abc import Callable
from contextlib import closing
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.suite.engines import Entrant
from benchmarks.suite.engines.base import Engine
from benchmarks.suite.scenes.common import Benchmark
from benchmarks.suite.turns import Run, Turns

TURNS = 10
REHEARSAL_SCALE = 0.02


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def time_step(bench: Benchmark, engine: Engine, step: int) -> float:
    """In ms."""
    return 1000 * (seconds(bench.work, engine, step) if bench.work else seconds(engine.step))


def verdict(bench: Benchmark, engine: Engine) -> Run:
    moving = len(bench.scene.moving)
    if moving and not all(np.isfinite(part).all() for part in engine.poses()):
        return {"sane": False, "detail": "poses are not finite", "moving": moving}
    sane, detail = bench.check(engine)
    return {"sane": bool(sane), "detail": detail, "moving": moving}


def time_scene(entrant: Entrant, make: Callable[[float], Benchmark], scale: float, threads: int = 1) -> Turns:
    adapter, bench = partial(entrant.load(), threads=threads), make(scale)
    # A small copy of the scene loads the library's code, which is no part of building.
    with closing(adapter(make(REHEARSAL_SCALE).scene)) as rehearsal:
        rehearsal.step()
    del rehearsal
    gc.collect()
    gc.disable()
    start = perf_counter()
    engine = adapter(bench.scene)
    engine.step()  # Engines defer different parts of their set-up to the first step.
    build_ms, times = 1000 * (perf_counter() - start), []
    for turn in np.array_split(range(bench.warmup + bench.steps), TURNS):
        yield
        times += [time_step(bench, engine, step) for step in turn.tolist()]
    median, slowest = np.percentile(times[bench.warmup :], (50, 99)).tolist()
    return {"median_ms": median, "p99_ms": slowest, "build_ms": build_ms, **verdict(bench, engine)}
