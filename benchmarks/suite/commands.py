"""What is measured by starting Python afresh: start-up, and the single-topic scripts."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.suite.report import figure, header, heading, row
from benchmarks.suite.timing import seconds

FIRST_STEP = """
import jostle
world = jostle.World()
world.add_body(jostle.Plane())
boxes = world.add_bodies(jostle.Box(1, 1, 1), position=[(0, 0, z + 0.5) for z in range(3)])
world.step()
assert world.stats.contacts == 3
"""
COMPILE = "-m", "jostle", "compile"


def python(*arguments, **variables):
    run = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    if run.returncode:
        sys.exit(f"python {' '.join(arguments)} failed:\n{run.stderr}")


def cold(*arguments):
    with tempfile.TemporaryDirectory() as empty:
        return seconds(lambda: python(*arguments, JOSTLE_CACHE_DIR=empty))


def warm(repeats, *arguments):
    python(*arguments)
    return statistics.median(seconds(python, *arguments) for _ in range(repeats))


def startup(options):
    heading("Start-up", "The times are from the start of Python to its exit.")
    repeats = 1 if options.quick else 5
    jobs = {
        "`jostle --help`": lambda: warm(repeats, "-m", "jostle", "--help"),
        "a program up to its first step with boxes on a plane": lambda: warm(repeats, "-c", FIRST_STEP),
    }
    if not options.quick:
        jobs |= {
            "the same, with an empty cache": lambda: cold("-c", FIRST_STEP),
            "`jostle compile`, with an empty cache": lambda: cold(*COMPILE),
        }
    header("what is timed", "seconds")
    results = []
    for name, job in jobs.items():
        results.append({"scene": name, "engine": "jostle", "status": "ok", "sane": True, "seconds": job()})
        row(name, figure(results[-1]["seconds"]))
    return results


def scripts(options):
    results = []
    for path in sorted(Path(__file__).parents[1].glob("[!_]*.py")):
        heading(path.name, "```")
        status = subprocess.run([sys.executable, path], stderr=subprocess.STDOUT).returncode
        print("```", flush=True)
        results.append({"scene": path.name, "engine": "jostle", "status": "ok", "sane": status == 0})
    return results
