"""jostle against itself: in larger scenes, with bodies shuffled, with too many threads, and step by step."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from benchmarks.suite.engines import MODES, Entrant, chosen
from benchmarks.suite.report import cell, counts, for_modes, header, heading, notes, row
from benchmarks.suite.scenes import SCENES
from benchmarks.suite.timing import time_scene
from benchmarks.suite.turns import Job, Run, take_turns

FACTOR = 10


def compare(
    options: Namespace,
    scenes: list[str],
    columns: list[str],
    jobs: Callable[[Entrant, Callable], list[Job]],
    ratio: Callable[..., float],
    cores: int = 1,
) -> list[Run]:
    """Print a row for each scene. For each mode it has the median step of each job, and then their ratio."""
    modes, results = chosen(MODES, options.engines), []
    header("scene", *for_modes(modes, *columns))
    for name in scenes:
        cells = []
        for mode, entrant in modes.items():
            runs = take_turns(*jobs(entrant, SCENES[name]), cores=cores)
            cells += [*map(cell, runs), f"{ratio(*runs):.2f}" if all(map(counts, runs)) else ""]
            labeled = zip(runs, columns[:-1], strict=True)
            results += [run | {"scene": name, "engine": mode, "column": column} for run, column in labeled]
        row(name, *cells)
    notes(results)
    return results


def slowdown(before: Run, after: Run) -> float:
    return after["median_ms"] / before["median_ms"]


def growth(options: Namespace) -> list[Run]:
    heading(
        "Large worlds", f"The times are in ms, on one thread. The large scene has {FACTOR} times the bodies."
    )
    return compare(
        options,
        options.stepped,
        ["step", "large step", "growth in time per moving body"],
        lambda mode, make: [partial(time_scene, mode, make, times * options.scale) for times in (1, FACTOR)],
        lambda small, large: slowdown(small, large) * small["moving"] / large["moving"],
    )


def order(options: Namespace) -> list[Run]:
    heading("The order of bodies", "The times are in ms, on one thread. Joints keep their order.")
    return compare(
        options,
        options.scenes,
        ["in order", "shuffled", "ratio"],
        lambda mode, make: [
            partial(time_scene, mode.with_settings(shuffled=shuffled), make, options.scale)
            for shuffled in (False, True)
        ],
        slowdown,
    )


def oversubscription(options: Namespace) -> list[Run]:
    heading("More threads than cores", "The times are in ms, on two cores.")
    return compare(
        options,
        options.scenes,
        ["two threads", "eight threads", "ratio"],
        lambda mode, make: [partial(time_scene, mode, make, options.scale, threads) for threads in (2, 8)],
        slowdown,
        cores=2,
    )


def spread(options: Namespace) -> list[Run]:
    """Each scene runs alone, or else its slowest steps would be those after another job emptied the cache."""
    heading("Slow steps", "The times are in ms, on one thread.")
    return compare(
        options,
        options.stepped,
        ["median step", "slowest step in a hundred over the median"],
        lambda mode, make: [partial(time_scene, mode, make, options.scale)],
        lambda run: run["p99_ms"] / run["median_ms"],
    )
