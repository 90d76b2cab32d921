"""jostle against its peers, in 3D and in 2D."""

from benchmarks.suite.engines import FLAT, SOLID
from benchmarks.suite.report import cell, header, heading, lead, row
from benchmarks.suite.turns import take_turns, time_scene


def race(engines, courses, options):
    """Print a row for each (label, scene, scale) at each thread count, and give the results."""
    engines = {name: engine for name, engine in engines.items() if name in options.engines and engine.version}
    header("scene", "threads", *(engine.title for engine in engines.values()), "times the fastest peer")
    results = []
    for threads in options.threads:
        for label, scene, scale in courses:
            runs = take_turns(*[(time_scene, threads, engine, scene, scale) for engine in engines.values()])
            for name, run in zip(engines, runs, strict=True):
                run |= {"scene": label, "threads": threads, "engine": name}
            ahead = lead(runs)
            row(label, threads, *map(cell, runs), "{:.2f} ({})".format(*ahead) if ahead else "")
            results += runs
    return results


def speed(options):
    heading(
        "Speed",
        "The median step of 1/60 s, or batch of rays, in ms. Each engine has its package's solver defaults, "
        "sleep off, and as many cores as threads. A time that is struck out failed its sanity check.",
    )
    return race(SOLID, [(name, name, options.scale) for name in options.scenes], options)


def flat(options):
    heading("The pyramid in 2D", 'The median step in ms. jostle runs in 3D, with `lock="y rx rz"`.')
    bases = (5,) if options.quick else (20, 50, 100)
    return race(FLAT, [(f"base {base}", "pyramid", (base / 50) ** 2) for base in bases], options)
