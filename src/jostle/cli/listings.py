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
    from jostle.native import LANES
    from jostle.native.runtime.cache import cache_folder
    from jostle.native.runtime.machine import cores, cpu
    from jostle.pipeline.entry_points import entry_kernels

    name, features = cpu()
    vectors = [
        unit for unit in ("avx512f", "avx2", "avx", "fma", "neon") if f"+{unit}" in features.split(",")
    ]
    kernels = entry_kernels()
    missing = [name for name, kernel in kernels.items() if not kernel.is_cached]
    _table(
        {
            "jostle": __version__,
            "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
            **{package: version(package) for package in ("numpy", "numba", "llvmlite")},
            "cpu": f"{name}, {counted(cores(), 'core')}",
            "lanes": f"{LANES} ({', '.join(vectors) or 'baseline instructions'})",
            "cache": click.format_filename(cache_folder()),
            "compiled": f"{len(kernels) - len(missing)} of {len(kernels)} kernels",
            **({"to compile": "\n".join(missing)} if missing else {}),
        }
    )


def _table(rows: dict[str, str]) -> None:
    width = max(map(len, rows)) + 2
    for label, text in rows.items():
        click.echo(label.ljust(width) + text.replace("\n", "\n" + " " * width))
