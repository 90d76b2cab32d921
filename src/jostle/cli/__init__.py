"""The `jostle` command. Each subcommand imports the engine itself, so that `--help` is instant."""

import signal

import click

from jostle import __version__
from jostle.cli.compiling import compile_kernels
from jostle.cli.listings import demos, info
from jostle.cli.messages import PlainGroup
from jostle.cli.running import run
from jostle.cli.viewing import view


@click.group(cls=PlainGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="jostle %(version)s")
def commands() -> None:
    """A 3D rigid-body physics engine. Try `jostle run pyramid`."""


for _command in run, view, demos, compile_kernels, info:
    commands.add_command(_command)


def main() -> None:
    """Run the command line, and exit."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    commands(prog_name="jostle")
