"""The quality cases, on every engine."""

from argparse import Namespace
from functools import partial

from benchmarks.suite.cases import CASES
from benchmarks.suite.engines import SOLID, Entrant, chosen
from benchmarks.suite.report import header, heading, notes, row
from benchmarks.suite.turns import Run, Turns, take_turns


def examine(entrant: Entrant, case: str) -> Turns:
    yield
    return {"sane": True, **CASES[case].run(entrant.load())}


def mark(run: Run) -> str:
    if run["status"] != "ok":
        return "n/a" if run["status"] == "n/a" else f"**{run['status']}**"
    value = round(run["value"], 3) + 0.0  # Adding zero turns -0.0 into 0.0.
    text = (f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}").replace("-", "−")
    return text if run["passed"] else f"**{text}**"


def score(runs: list[Run]) -> str:
    tried = [run for run in runs if run["status"] != "n/a"]
    return f"{sum(run.get('passed', False) for run in tried)} of {len(tried)}"


def quality(options: Namespace) -> list[Run]:
    entrants, results = chosen(SOLID, options.engines), []
    heading("Beside the peers", "**Bold** is a failure, of the bound or of another condition of the case.")
    header("case", "measure, and bound", *(entrant.title for entrant in entrants.values()))
    for case in options.cases:
        runs = take_turns(*(partial(examine, entrant, case) for entrant in entrants.values()), cores=2)
        row(case, CASES[case].rule, *map(mark, runs))
        results += [run | {"scene": case, "engine": name} for name, run in zip(entrants, runs, strict=True)]
    row("passed", "", *(score([run for run in results if run["engine"] == name]) for name in entrants))
    notes(results)
    return results
