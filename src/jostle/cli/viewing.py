"""The command `jostle view`, which plays a scene in the browser."""

import sys

import click

from jostle.cli.scenes import open_scene


@click.command()
@click.argument("scene")
@click.option("--host", default="127.0.0.1", show_default=True, help="Whoever reaches it controls the scene.")
@click.option("--port", type=int, help="The port to listen on.  [default: 8080, or any that is free]")
@click.option("--paused", is_flag=True, help="Wait for the Play button.")
@click.option("--sleep", is_flag=True, help="Let resting bodies fall asleep.")
@click.option("--browser/--no-browser", default=None, help="Open the page.  [default: if run in a terminal]")
def view(scene: str, host: str, port: int | None, paused: bool, sleep: bool, browser: bool | None) -> None:
    """Play SCENE in the browser: a file, or a demo's name."""
    from jostle.viewer import Viewer

    world = open_scene(scene)
    world.sleep |= sleep
    title = click.format_filename(scene, shorten=True)
    with Viewer(world, host=host, port=port, paused=True, title=title, on_rewind=lambda: None) as viewer:
        if not paused:
            viewer._play_when_seen()
        click.echo(f"{click.format_filename(scene)} is at {viewer.url} (Ctrl-C ends it)")
        if sys.stdout.isatty() if browser is None else browser:
            click.launch(viewer.url)
        viewer._run(world.step)
