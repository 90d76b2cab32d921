"""Measure jostle, beside the peers that are installed (pip install '.[bench]'), and print Markdown."""

import argparse
import json
import math
import os
import sys
from pathlib import Path

from benchmarks.suite import batches, capacity, commands, quality, races, stages, variations
from benchmarks.suite.cases import CASES
from benchmarks.suite.engines import ENGINES, MODES
from benchmarks.suite.report import counts, hardware
from benchmarks.suite.scenes import SCENES

PARTS = {
    "speed": races.speed,
    "quality": quality.quality,
    "2d": races.flat,
    "stages": stages.stages,
    "scale": variations.growth,
    "order": variations.order,
    "spread": variations.spread,
    "threads": variations.oversubscription,
    "batch": batches.batches,
    "capacity": capacity.capacity,
    "startup": commands.startup,
    "scripts": commands.scripts,
}
QUICK_SCALE = 0.02


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for name, known in ("parts", PARTS), ("scenes", SCENES), ("cases", CASES), ("engines", ENGINES):
        explanation = f"any of {' '.join(known)}; all by default"
        parser.add_argument(f"--{name}", nargs="+", choices=known, metavar="NAME", help=explanation)
    add = parser.add_argument
    add(
        "--threads",
        nargs="+",
        type=int,
        choices=range(1, 65),
        default=[1, 2],
        metavar="N",
        help="default: 1 2",
    )
    add("--scale", type=float, help="multiplies the number of bodies; default: 1")
    add(
        "--quick",
        action="store_true",
        help="tiny scenes, no cold starts, no scripts: only shows that it runs",
    )
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--chart", type=Path, metavar="FILE", help="draw the speed part, as .svg or .png")
    add(
        "--results", type=Path, metavar="FILE", help="draw the chart from this JSON file, and measure nothing"
    )
    options = parser.parse_args()
    if options.scale is None:
        options.scale = QUICK_SCALE if options.quick else 1
    if not 0 < options.scale < math.inf:
        parser.error("--scale must be a positive number")
    options.parts = options.parts or [part for part in PARTS if part != "scripts" or not options.quick]
    options.scenes, options.engines = options.scenes or list(SCENES), options.engines or list(ENGINES)
    options.cases = options.cases or list(CASES)
    options.stepped = [scene for scene in options.scenes if scene != "rays"]
    if options.results and not options.chart:
        parser.error("--results needs --chart")
    if options.results and not options.results.is_file():
        parser.error(f"there is no file {options.results}")
    if options.chart and "speed" not in options.parts:
        parser.error("--chart needs the part speed")
    for path in options.json, options.chart:
        if path and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return options


def measure(options):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads would compete with the engines'
    if not options.quick:
        print("compiling what is not yet compiled", file=sys.stderr)
        commands.python(*commands.COMPILE)
    versions = {
        ENGINES[name].package: ENGINES[name].version or "is not installed" for name in options.engines
    }
    print(f"# Benchmarks\n\n{hardware()}. The scale is {options.scale:g}.\n")
    print(f"{', '.join(map(' '.join, versions.items()))}.")
    results = []
    for part in options.parts:
        results += [result | {"part": part} for result in PARTS[part](options)]
        if options.json:
            report = {
                "hardware": hardware(),
                "scale": options.scale,
                "versions": versions,
                "results": results,
            }
            options.json.write_text(json.dumps(report, indent=1))
    return results


def main():
    options = parse()
    if options.chart:
        from benchmarks.suite.chart import draw  # before measuring, in case matplotlib is missing
    results = json.loads(options.results.read_bytes())["results"] if options.results else measure(options)
    if options.chart:
        draw([result for result in results if result["part"] == "speed"], options.chart)
    if failed := [result["scene"] for result in results if result["engine"] in MODES and not counts(result)]:
        sys.exit(f"jostle failed on: {', '.join(dict.fromkeys(failed))}")


if __name__ == "__main__":
    main()
