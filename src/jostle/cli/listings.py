"""The commands `jostle demos` and `jostle info`."""

import inspect
import platform

import click

from jostle.cli.messages import counted


@click.command()
def demos() -> None:
    """List the built-in scenes."""
    from jostle.demos import DEMOS

    _table({name: (inspect.getdoc(build) or "").partition("\n")[0] for name, build in DEMOS.items()})


@click.command()
def info() -> None:
    """Show the versions, the CPU and what is compiled."""
    from importlib.metadata import version

    from jostle import __version__
    from jostle.native.runtime.cache import cache_folder
    from jostle.native.runtime.machine import (
        ALLOWED_TIERS,
        INTERPRET,
        LANES,
        LIBRARIES,
        LIBRARY,
        cores,
        has_compiler,
    )
    from jostle.pipeline.entry_points import entry_kernels

    packages = ["numpy", "numba", "llvmlite"] if has_compiler() else ["numpy"]
    kernels, has_code = entry_kernels(), not INTERPRET and (LIBRARY or has_compiler())
    missing = [name for name, kernel in kernels.items() if not (has_code and kernel.is_compiled)]
    libraries = [f"{name} (in use)" if file == LIBRARY else name for name, file in sorted(LIBRARIES.items())]
    _table(
        {
            "jostle": __version__,
            "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            **{package: version(package) for package in packages},
            "cpu": f"{ALLOWED_TIERS[0].name if ALLOWED_TIERS else 'of no tier'}, {counted(cores(), 'core')}",
            "libraries": ", ".join(libraries) or "none",
            "lanes": str(LANES),
            "cache": click.format_filename(cache_folder()),
            "compiled": f"{len(kernels) - len(missing)} of {len(kernels)} kernels",
            **({"to compile": "\n".join(missing)} if missing else {}),
        }
    )


def _table(rows: dict[str, str]) -> None:
    width = max(map(len, rows)) + 2
    for label, text in rows.items():
        click.echo(label.ljust(width) + text.replace("\n", "\n" + " " * width))
