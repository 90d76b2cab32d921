"""The bar chart of jostle's speed over the fastest peer's."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.suite.races import threads_each
from benchmarks.suite.report import lead
from benchmarks.suite.turns import Run

BARS = {"jostle": ("at its defaults", "#1f5fa8"), "stateless": ("stateless", "#7fb2e5")}
INK = "#333333"


def draw(results: list[Run], path: Path) -> None:
    """Draw a panel for each number of threads, with a bar for each scene and mode."""
    races = defaultdict(list)
    for run in results:
        races[run["scene"], run["threads"]].append(run)
    leads = {
        (*race, mode): ahead for race, runs in races.items() for mode in BARS if (ahead := lead(runs, mode))
    }
    if not leads:
        raise SystemExit("there is no chart to draw: no scene has a sane time from both jostle and a peer")
    scenes = list(dict.fromkeys(scene for scene, _ in races))
    counts = sorted({threads for _, threads in races})
    modes = list(dict.fromkeys(mode for *_, mode in leads))
    figure = Figure(
        (2 + 4 * len(counts), 1.6 + 0.18 * len(scenes) * (len(modes) + 0.5)), layout="constrained"
    )
    panels, thickness = figure.subplots(1, len(counts), sharey=True, squeeze=False)[0], 0.8 / len(modes)
    longest = max(1, *(times for times, _ in leads.values()))
    for axes, threads in zip(panels, counts, strict=True):
        for slot, mode in enumerate(modes):
            found = [leads.get((scene, threads, mode)) for scene in scenes]
            bars = axes.barh(
                [index + (slot + 0.5) * thickness - 0.4 for index in range(len(scenes))],
                [ahead[0] if ahead else 0 for ahead in found],
                0.92 * thickness,
                label=BARS[mode][0],
                color=BARS[mode][1],
            )
            labels = ["{:.2f} × {}".format(*ahead) if ahead else "no comparison" for ahead in found]
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.bar_label(bars, labels, padding=4, fontsize=8.5, color=INK, bbox=backing)
        axes.axvline(1, color=INK, linewidth=1, linestyle="--")
        axes.set_yticks(range(len(scenes)), scenes)
        axes.set(xlim=(0, 1.3 * longest), ylim=(len(scenes) - 0.5, -0.5))
        axes.set_title(threads_each(threads), loc="left")
        axes.set_xlabel("Left of the dashed line, the peer wins")
        axes.tick_params(left=False)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("jostle's speed, in times the fastest peer", fontweight="bold")
    figure.legend(handles=panels[0].containers, loc="outside lower center", ncols=len(modes), frameon=False)
    figure.savefig(path, dpi=150)
