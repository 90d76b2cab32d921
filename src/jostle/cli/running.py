"""The command `jostle run`, which simulates scenes without a viewer and can record them."""

from __future__ import annotations

import contextlib
import os
import statistics
import tempfile
from collections import deque
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

from jostle.cli.messages import counted, progress, say
from jostle.cli.scenes import open_scene
from jostle.constants import MAX_STEPS, TIMED_STEPS

if TYPE_CHECKING:
    from jostle.record import Recorder
    from jostle.world import World


def _fraction(text: str) -> float:
    """Parse a number, or a fraction such as 1/60."""
    top, divided, bottom = text.partition("/")
    if not (divisor := float(bottom) if divided else 1.0):
        raise ValueError(f"{text} divides by zero")
    return float(top) / divisor


@click.command()
@click.argument("scenes", metavar="SCENE...", nargs=-1, required=True)
@click.option("--seconds", default=5.0, show_default=True, help="How long to simulate.")
@click.option(
    "--out",
    metavar="FILE",
    help="Record to a .png, .gif, .glb, .html, .csv or .npz file. {} stands for the scene's name.",
)
@click.option(
    "--dt", type=_fraction, metavar="FLOAT", help="The length of a step in seconds.  [default: 1/60]"
)
@click.option("--substeps", type=int, help="How many substeps the solver takes in a step.")
@click.option(
    "--threads",
    type=int,
    help="How many threads to use.  [default: one a core, or 1 for each of several scenes]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the scenes on the workers of this Dask scheduler.")
def run(
    scenes: tuple[str, ...], seconds: float, out: str | None, scheduler: str | None, **settings: float | None
) -> None:
    """Simulate each SCENE: a .gltf, .glb, .urdf, .xacro or .xml file, a saved .npz, or a demo's name."""
    outs = [out and out.replace("{}", Path(scene).stem) for scene in scenes]
    if out and len(set(outs)) < len(outs):
        problem = "two scenes have the same name" if "{}" in out else "put {} in it for the scene's name"
        raise click.BadParameter(f"each scene needs a file of its own: {problem}", param_hint="--out")
    if {os.path.realpath(name) for name in outs if name} & set(map(os.path.realpath, scenes)):
        raise click.BadParameter("the recording would replace a scene", param_hint="--out")
    if len(scenes) == 1 and scheduler is None:
        return _report(scenes[0], _play(*_prepare(scenes[0], seconds, settings), outs[0]), outs[0])
    _run_many(scenes, outs, seconds, {"threads": 1} | _given(settings), scheduler)


def _given(settings: dict[str, float | None]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _prepare(scene: str, seconds: float, settings: dict[str, float | None]) -> tuple[World, int]:
    """Open a scene and apply the settings. Returns the world, and how many steps it is to take."""
    world = open_scene(scene)
    for name, value in _given(settings).items():
        setattr(world, name, value)
    most = MAX_STEPS * world.dt
    if not 0 < seconds <= most:
        raise click.BadParameter(f"{seconds:g} is not above 0 and at most {most:.3g}", param_hint="--seconds")
    return world, max(1, round(seconds / world.dt))


def _play(world: World, steps: int, out: str | Path | None, quiet: bool = False) -> str:
    """Simulate a world, record it if there is an `out`, and return the summary."""
    from jostle.record import Recorder

    if recorder := None if out is None else Recorder(world, out):
        recorder._options = recorder._options._replace(
            progress=lambda frames: progress(len(frames), "drawing", "frames", quiet, frames)
        )
    with recorder or contextlib.nullcontext():
        step_time = _simulate(world, steps, recorder, quiet)
    return _summary(world, steps, step_time)


def _report(scene: str, summary: str, out: str | None) -> None:
    click.echo(f"{click.format_filename(scene)}: {summary}")
    if out is not None:
        click.echo(f"wrote {click.format_filename(out)}")


def _play_elsewhere(world: World, steps: int, out: str | None) -> tuple[str, bytes]:
    """Play a world on a worker. It may see none of our files, so it sends the recording back as bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = None if out is None else Path(folder, Path(out).name)
        return _play(world, steps, path, quiet=True), path.read_bytes() if path else b""


def _run_many(
    scenes: tuple[str, ...],
    outs: list[str | None],
    seconds: float,
    settings: dict[str, Any],
    scheduler: str | None,
) -> None:
    """Run scenes in parallel. One that fails is reported at the end, and does not stop the others."""
    from jostle.formats.atomic import replacing
    from jostle.sweeps import Job, run_jobs

    jobs: dict[int, Job] = {}
    failures: dict[int, BaseException] = {}
    for place, (scene, out) in enumerate(zip(scenes, outs, strict=True)):
        try:
            jobs[place] = partial(_play_elsewhere, *_prepare(scene, seconds, settings), out)
        except (OSError, ValueError) as error:
            failures[place] = error
    for place, result in zip(jobs, run_jobs(list(jobs.values()), scheduler), strict=True):
        if isinstance(result, BaseException):
            failures[place] = result
            continue
        try:
            if out := outs[place]:
                with replacing(Path(out)) as file:
                    file.write(result[1])
        except OSError as error:
            failures[place] = error
        else:
            _report(scenes[place], result[0], out)
    for place, failure in sorted(failures.items()):
        say(f"{scenes[place]} failed: {failure}")
    if failures:
        raise click.ClickException(f"{len(failures)} of {counted(len(scenes), 'scene')} failed")


def _simulate(world: World, steps: int, recorder: Recorder | None, quiet: bool) -> float:
    """Take the steps, and return the median seconds of one, which leaves out waits for the compiler."""
    times: deque[float] = deque(maxlen=TIMED_STEPS)
    with progress(steps, "simulating", "steps", quiet) as bar:
        for _ in range(steps):
            start = perf_counter()
            world.step()
            times.append(perf_counter() - start)
            if recorder is not None:
                recorder.capture()
            bar.update()
    return statistics.median(times)


def _summary(world: World, steps: int, step_time: float) -> str:
    from jostle.record.writer import moving_bodies

    bodies, moving = world.bodies, moving_bodies(world)
    top_speed = (moving.velocity.astype(float) ** 2).sum(axis=1).max(initial=0) ** 0.5
    return (
        f"{counted(len(bodies), 'body', 'bodies')}, {len(moving):,} of them moving\n"
        f"simulated {steps * world.dt:.6g} s in {counted(steps, 'step')}; "
        f"the median step took {step_time * 1000:.3f} ms\n"
        f"at the end: {counted(world.stats.contacts, 'contact')}, and a top speed of {top_speed:.3f} m/s"
    )
