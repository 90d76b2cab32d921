"""Runs jobs in processes of their own, by turns, so that a machine's changes of pace reach all alike."""

import multiprocessing
import os
from collections.abc import Callable, Generator
from multiprocessing.connection import Connection
from typing import Any

from benchmarks.suite.engines.base import Unsupported

PATIENCE = 900  # One turn may take this many seconds.

Run = dict[str, Any]
Turns = Generator[None, None, Run]
Job = Callable[[], Turns]


def take_turns(*jobs: Job, cores: int = 1) -> list[Run]:
    """Run the jobs, all confined to the same cores. One turn lasts up to a `yield`.

    Gives for each the dict that it returned, or why it has none, under "status" and "detail".
    """
    context, pipes, processes = multiprocessing.get_context("spawn"), [], []
    runs = [None] * len(jobs)
    try:
        for job in jobs:
            ours, theirs = context.Pipe()
            pipes.append(ours)
            processes.append(context.Process(target=_serve, args=(theirs, job, cores)))
            processes[-1].start()
            theirs.close()
        while None in runs:
            for index, pipe in enumerate(pipes):
                if runs[index] is None and (run := _one_turn(pipe)) is not None:
                    runs[index] = run
                    processes[index].kill()
    finally:
        for process in processes:
            process.kill()
            process.join()
    return runs


def _one_turn(pipe: Connection) -> Run | None:
    try:
        pipe.send("go")
        return pipe.recv() if pipe.poll(PATIENCE) else {"status": "hung", "detail": f"for {PATIENCE} s"}
    except (EOFError, OSError):
        return {"status": "crashed", "detail": "its process ended"}


def _serve(pipe: Connection, job: Job, cores: int) -> None:
    os.dup2(2, 1)  # What an engine prints must stay out of the tables.
    if hasattr(os, "sched_setaffinity"):  # Some engines start workers unasked, and would get cores for free.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    turns = job()
    try:
        # The first turn is empty, so that no job is timed while another process is still starting.
        pipe.recv()
        pipe.send(None)
        while pipe.recv():
            pipe.send(next(turns))
    except StopIteration as end:
        pipe.send({"status": "ok", **end.value})
    except Unsupported as error:
        pipe.send({"status": "n/a", "detail": str(error)})
