"""Markdown, and what a list of results means."""

import os
import platform
import re
from pathlib import Path

from benchmarks.suite.engines import FLAT, SOLID

TITLES = {name: engine.title for name, engine in (SOLID | FLAT).items()}
TITLES |= {"joltc": "Jolt", "physx": "PhysX", "bullet": "Bullet"}  # which other programs' results may name


def heading(title, explanation):
    print(f"\n## {title}\n\n{explanation}\n", flush=True)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def figure(number):
    """Three significant digits, and no exponent."""
    return f"{number:,.0f}" if number >= 100 else f"{number:#.3g}".rstrip(".")


def counts(result):
    """Whether a result's time may be used."""
    return result["status"] == "ok" and result["sane"]


def cell(result):
    if result["status"] != "ok":
        return f"{result['status']}: {result['detail']}"
    time = figure(result["median_ms"])
    return time if result["sane"] else f"~~{time}~~ {result['detail']}"


def lead(results):
    """Of one scene's results: jostle's speed over the fastest peer's, and that peer's title; or None."""
    sane = {result["engine"]: result["median_ms"] for result in results if counts(result)}
    ours = sane.pop("jostle", None)
    if ours is None or not sane:
        return None
    peer = min(sane, key=sane.get)
    return sane[peer] / ours, TITLES.get(peer, peer)


def hardware():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    system = f"{platform.system()} on {platform.machine()}, Python {platform.python_version()}"
    return f"{model[1] if model else platform.processor()}, {cores} cores, {system}"
