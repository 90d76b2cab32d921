"""jostle against its peers, in 3D and in 2D."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

from benchmarks.suite.engines import ENGINES, FLAT, MODES, SOLID, Entrant, chosen
from benchmarks.suite.report import cell, for_modes, header, heading, lead, notes, row
from benchmarks.suite.scenes import SCENES
from benchmarks.suite.scenes.classic import flat_pyramid
from benchmarks.suite.scenes.common import Benchmark
from benchmarks.suite.timing import time_scene
from benchmarks.suite.turns import Run, take_turns

LEAD = "times the fastest peer"


def race(
    entrants: dict[str, Entrant], label: str, make: Callable[[float], Benchmark], scale: float, threads: int
) -> list[Run]:
    jobs = [partial(time_scene, entrant, make, scale, threads) for entrant in entrants.values()]
    runs = zip(entrants, take_turns(*jobs, cores=threads), strict=True)
    return [run | {"scene": label, "threads": threads, "engine": name} for name, run in runs]


class Table:
    """A row for each race, with each engine's time and each mode's ratio to the fastest sane peer.

    The ratio is that of the speeds, or with an `exponent` of -1 that of the times.
    """

    def __init__(
        self,
        labels: list[str],
        engines: list[str],
        ratio: str = LEAD,
        measure: str = "median_ms",
        exponent: int = 1,
    ) -> None:
        self.measure, self.exponent, self.races = measure, exponent, []
        self.ratios = {mode: [] for mode in engines if mode in MODES}
        self.blanks = [""] * (len(labels) - 1 + len(engines))
        header(*labels, *(ENGINES[name].title for name in engines), *for_modes(self.ratios, ratio))

    def add(self, labels: list[str], runs: list[Run]) -> None:
        cells = [cell(run, self.measure) for run in runs]
        for mode, ratios in self.ratios.items():
            if ahead := lead(runs, mode, self.measure):
                ratios.append(ahead[0] ** self.exponent)
            cells.append(f"{ratios[-1]:.2f}" if ahead else "")
        row(*labels, *cells)
        self.races.append(runs)

    def finish(self) -> list[Run]:
        row("geometric mean", *self.blanks, *map(self._mean, self.ratios.values()))
        notes(runs := [run for runs in self.races for run in runs])
        return runs

    def _mean(self, ratios: list[float]) -> str:
        if not ratios:
            return ""
        lacking = f" (of {len(ratios)})" if len(ratios) < len(self.races) else ""
        return f"{geometric_mean(ratios):.2f}{lacking}"


def description(scene: str) -> str:
    sentence = SCENES[scene].__doc__
    return sentence[0].lower() + sentence[1:-1]


def threads_each(threads: int) -> str:
    return {1: "One thread", 2: "Two threads each"}.get(threads, f"{threads} threads each")


def speed(options: Namespace) -> list[Run]:
    entrants, tables, results = chosen(SOLID, options.engines), [], []
    for threads in options.threads:
        heading(
            threads_each(threads),
            "The times are those of the median step in ms, or for `rays` of the whole batch. "
            "One that is struck out failed its sanity check.",
        )
        labels = ["scene", "what it is"] if not tables and options.scale == 1 else ["scene"]
        tables.append(table := Table(labels, list(entrants)))
        for name in options.scenes:
            runs = race(entrants, name, SCENES[name], options.scale, threads)
            table.add([name, description(name)][: len(labels)], runs)
        results += table.finish()
    heading(
        "Building",
        f"{threads_each(options.threads[0])}. The times are in ms, from an empty world to the end of its "
        "first step, once the library is loaded. They include the adapter's Python. A lower ratio is better.",
    )
    table = Table(["scene"], list(entrants), "over the fastest peer's time", "build_ms", exponent=-1)
    for name, runs in zip(options.scenes, tables[0].races, strict=True):
        table.add([name], runs)
    table.finish()
    return results


def flat(options: Namespace) -> list[Run]:
    entrants, results = chosen(FLAT, options.engines), []
    for threads in options.threads:
        heading(
            f"In 2D: {threads_each(threads).lower()}",
            'The times are those of a pyramid\'s median step in ms. jostle has `lock="y rx rz"`.',
        )
        table = Table(["base"], list(entrants))
        for base in (5,) if options.quick else (20, 50, 100):
            table.add([str(base)], race(entrants, f"base {base}", flat_pyramid, (base / 50) ** 2, threads))
        results += table.finish()
    return results
