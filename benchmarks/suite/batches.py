"""What a world costs in a batch, against what it costs alone with no Python between its steps."""

import statistics
from argparse import Namespace
from functools import partial

from benchmarks.suite.engines import MODES, Entrant, chosen
from benchmarks.suite.report import cell, counts, header, heading, notes, row
from benchmarks.suite.scenes.common import scaled
from benchmarks.suite.timing import seconds
from benchmarks.suite.turns import Run, Turns, take_turns

WORLDS, SAMPLE, REPEATS = 4096, 64, 5


def time_batch(entrant: Entrant, count: int) -> Turns:
    """The lone worlds are a sample of the batch's, so they do the same work and must end with its bits."""
    from benchmarks.batch import STEPS, batch_of

    batch = batch_of(count, 1, **entrant.settings)
    worlds = [batch.world(i) for i in range(min(SAMPLE, count))]
    beginnings = [(stepper, stepper.snapshot()) for stepper in (batch, *worlds)]
    together, alone = [], []
    for _ in range(1 + REPEATS):  # The first round grows the buffers, and does not count.
        yield
        for stepper, beginning in beginnings:
            stepper.restore(beginning)
        together.append(seconds(batch.step, STEPS) / count)
        alone.append(statistics.mean(seconds(world.step, STEPS) for world in worlds))
    sane = all(batch.world(i).checksum() == world.checksum() for i, world in enumerate(worlds))
    return {
        "batch_us": 1e6 * statistics.median(together[1:]) / STEPS,
        "alone_us": 1e6 * statistics.median(alone[1:]) / STEPS,
        "sane": sane,
        "detail": "" if sane else "the batch and the lone worlds differ",
    }


def batches(options: Namespace) -> list[Run]:
    count, results = scaled(WORLDS, options.scale), []
    heading("Batches", "The times are those of one step of one world of ten bodies, in µs on one thread.")
    header("mode", "alone, with `step(n)`", f"in a batch of {count:,}", "times as fast")
    for mode, entrant in chosen(MODES, options.engines).items():
        (run,) = take_turns(partial(time_batch, entrant, count))
        gain = f"{run['alone_us'] / run['batch_us']:.2f}" if counts(run) else ""
        row(mode, cell(run, "alone_us"), cell(run, "batch_us"), gain)
        results.append(run | {"scene": "batch", "engine": mode})
    notes(results)
    return results
