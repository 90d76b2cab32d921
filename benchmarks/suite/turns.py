"""Runs jobs in processes of their own, by turns, so that a machine's changes of pace reach all alike."""

import multiprocessing
import os
import pkgutil
from time import perf_counter

import numpy as np

from benchmarks.suite.scenes import SCENES

TURNS = 10
PATIENCE = 900  # s for one turn


def take_turns(*jobs):
    """Run each `(generator function, threads, *arguments)`. One turn lasts up to a `yield`.

    Gives for each the dict that it returned, or why it has none, under "status" and "detail".
    """
    context, pipes, processes = multiprocessing.get_context("spawn"), [], []
    results = [None] * len(jobs)
    try:
        for job in jobs:
            ours, theirs = context.Pipe()
            pipes.append(ours)
            processes.append(context.Process(target=_serve, args=(theirs, *job)))
            processes[-1].start()
            theirs.close()
        while None in results:
            for index, pipe in enumerate(pipes):
                if results[index] is None and (result := _one_turn(pipe)) is not None:
                    results[index] = result
                    processes[index].kill()
    finally:
        for process in processes:
            process.kill()
            process.join()
    return results


def _one_turn(pipe):
    try:
        pipe.send("go")
        return pipe.recv() if pipe.poll(PATIENCE) else {"status": "hung", "detail": f"for {PATIENCE} s"}
    except (EOFError, OSError):
        return {"status": "crashed", "detail": "its process ended"}


def _serve(pipe, function, threads, *arguments):
    if hasattr(os, "sched_setaffinity"):  # or else an engine's extra threads would get cores for free
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    turns = function(threads, *arguments)
    try:
        while pipe.recv():
            pipe.send(next(turns))
    except StopIteration as end:
        pipe.send({"status": "ok", **end.value})
    except NotImplementedError as error:
        pipe.send({"status": "n/a", "detail": str(error)})


def set_up(threads, engine, name, scale):
    """A scene and an engine that has been through its warm-up."""
    scene = SCENES[name](scale)
    running = pkgutil.resolve_name(f"benchmarks.suite.engines.{engine.adapter}")(scene, threads)
    for _ in range(scene.warm_up):
        scene.work(running)
    return scene, running


def seconds(work, *arguments):
    start = perf_counter()
    work(*arguments)
    return perf_counter() - start


def verdict(scene, engine):
    faults = [fault for fault, absent in scene.checks(engine) if not absent]
    return {"sane": not faults, "detail": ", ".join(faults), "moving": len(scene.moving)}


def time_scene(threads, engine, name, scale):
    """A job for `take_turns`."""
    scene, running = set_up(threads, engine, name, scale)
    times = []
    for turn in np.array_split(range(scene.rounds), TURNS):
        yield
        times += [1000 * seconds(scene.work, running) for _ in turn]
    median, slowest = np.percentile(times, (50, 99)).tolist()
    return {"median_ms": median, "p99_ms": slowest, **verdict(scene, running)}
