"""`jostle run`."""

from __future__ import annotations

import contextlib
import statistics
from collections import deque
from time import perf_counter
from typing import TYPE_CHECKING

import click

from jostle.cli.messages import counted, progress
from jostle.cli.scenes import open_scene
from jostle.constants import MAX_STEPS, TIMED_STEPS

if TYPE_CHECKING:
    from jostle.record import Recorder
    from jostle.world import World


@click.command()
@click.argument("scene")
@click.option("--seconds", default=5.0, show_default=True, help="How long to simulate.")
@click.option("--out", metavar="FILE", help="Record the moving bodies' poses to a .csv or .npz file.")
@click.option("--dt", type=float, help="The length of a step in seconds.  [default: 1/60]")
@click.option("--substeps", type=int, help="How many substeps the solver takes in a step.")
@click.option("--threads", type=int, help="How many threads to use.  [default: one a core]")
def run(scene: str, seconds: float, out: str | None, **settings: float | None) -> None:
    """Simulate SCENE: a .gltf, .glb or .urdf file, or a demo's name."""
    from jostle.record import Recorder

    world = open_scene(scene)
    for name, value in settings.items():
        if value is not None:
            setattr(world, name, value)
    most = MAX_STEPS * world.dt
    if not 0 < seconds <= most:
        raise click.BadParameter(f"{seconds:g} is not above 0 and at most {most:.3g}", param_hint="--seconds")
    steps = max(1, round(seconds / world.dt))

    with contextlib.nullcontext() if out is None else Recorder(world, out) as recorder:
        step_time = _simulate(world, steps, recorder)
    click.echo(f"{click.format_filename(scene)}: {_summary(world, steps, step_time)}")
    if out is not None:
        click.echo(f"wrote {click.format_filename(out)}")


def _simulate(world: World, steps: int, recorder: Recorder | None) -> float:
    """Take the steps. Gives the median seconds of one, which leaves out any that waited for the compiler."""
    times: deque[float] = deque(maxlen=TIMED_STEPS)
    with progress(steps, "simulating", "steps") as bar:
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
        f"simulated {world.time:.6g} s in {counted(steps, 'step')}; "
        f"the median step took {step_time * 1000:.3f} ms\n"
        f"at the end: {counted(world.stats.contacts, 'contact')}, and a top speed of {top_speed:.3f} m/s"
    )
