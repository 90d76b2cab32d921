"""The bar chart of jostle's speed over the fastest peer's."""

from collections import defaultdict

from matplotlib.figure import Figure

from benchmarks.suite.report import lead

COLORS = "#1f5fa8", "#7fb2e5", "#e08a2e", "#6aa56a"
INK = "#333333"


def draw(results, path):
    """`results` are dicts of scene, threads, engine, status, sane and median_ms."""
    races = defaultdict(list)
    for result in results:
        races[result["scene"], result["threads"]].append(result)
    leads = {race: ahead for race, runs in races.items() if (ahead := lead(runs))}
    if not leads:
        raise SystemExit("there is no chart to draw: no scene has a sane time from both jostle and a peer")
    scenes = list(dict.fromkeys(scene for scene, _ in races))
    counts = sorted({threads for _, threads in races})
    figure = Figure((8, 1.3 + 0.24 * len(scenes) * (len(counts) + 0.5)), layout="constrained")
    axes, thickness = figure.subplots(), 0.8 / len(counts)
    for slot, threads in enumerate(counts):
        found = [leads.get((scene, threads)) for scene in scenes]
        bars = axes.barh(
            [index + (slot + 0.5) * thickness - 0.4 for index in range(len(scenes))],
            [ahead[0] if ahead else 0 for ahead in found],
            0.92 * thickness,
            color=COLORS[slot % len(COLORS)],
            label=f"{threads} thread{'s' * (threads > 1)} each",
        )
        labels = ["{:.2f} × {}".format(*ahead) if ahead else "no comparison" for ahead in found]
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
        axes.bar_label(bars, labels, padding=4, fontsize=8.5, color=INK, bbox=backing)
    axes.axvline(1, color=INK, linewidth=1, linestyle="--")
    axes.set_yticks(range(len(scenes)), scenes)
    axes.set(xlim=(0, 1.2 * max(1, *(times for times, _ in leads.values()))), ylim=(len(scenes) - 0.5, -0.5))
    axes.set_title("jostle's speed, in times the fastest peer", loc="left", fontweight="bold")
    axes.set_xlabel("Left of the dashed line, the peer wins")
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(counts), frameon=False)
    figure.savefig(path, dpi=150)
