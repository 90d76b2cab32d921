"""Markdown, and what a list of runs means."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from benchmarks.suite.engines import ENGINES, MODES
from benchmarks.suite.turns import Run


def heading(title: str, explanation: str) -> None:
    print(f"\n## {title}\n\n{explanation}\n", flush=True)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def for_modes(modes: Iterable[str], *columns: str) -> list[str]:
    """The columns' titles, once for each of jostle's modes."""
    return [column if mode == "jostle" else f"{column}, {mode}" for mode in modes for column in columns]


def figure(number: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def counts(run: Run) -> bool:
    """Whether a run's figures may be used."""
    return run["status"] == "ok" and run["sane"]


def cell(run: Run, measure: str = "median_ms") -> str:
    if run["status"] != "ok":
        return run["status"]
    return figure(run[measure]) if run["sane"] else f"~~{figure(run[measure])}~~"


def notes(runs: list[Run]) -> None:
    """Say below a table why some of its runs do not count."""
    lines = [f"- `{r['scene']}`, {ENGINES[r['engine']].title}: {r['detail']}." for r in runs if not counts(r)]
    if lines:
        print("", *dict.fromkeys(lines), sep="\n", flush=True)


def lead(runs: list[Run], mode: str, measure: str = "median_ms") -> tuple[float, str] | None:
    """Of one scene's runs: the fastest sane peer's time over this mode's, and that peer's title."""
    times = {run["engine"]: run[measure] for run in runs if counts(run)}
    peers = [name for name in times if name not in MODES]
    if mode not in times or not peers:
        return None
    peer = min(peers, key=times.get)
    return times[peer] / times[mode], ENGINES[peer].title


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}"
    return f"{model[1] if model else platform.processor()}, {cores} cores, {system}"
