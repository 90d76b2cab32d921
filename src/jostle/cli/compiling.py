"""The command `jostle compile`, which fills the cache of kernels ahead of time."""

import logging
import signal
from time import perf_counter

import click

from jostle.cli.messages import counted, progress


@click.command("compile")
def compile_kernels() -> None:
    """Compile the whole engine now, on all cores.

    A plain install is compiled already. Without this, an editable one compiles each part when a scene first
    needs it.
    """
    from jostle.native.runtime.cache import cache_folder
    from jostle.native.runtime.machine import LIBRARY
    from jostle.pipeline.entry_points import entry_kernels

    kernels, folder, start = entry_kernels(), cache_folder(), perf_counter()
    if missing := [name for name, kernel in kernels.items() if not kernel.is_compiled]:
        folder.mkdir(parents=True, exist_ok=True)
        click.echo(f"compiling {counted(len(missing), 'kernel')}", err=True)
        _compile_in_parallel(missing)
        click.echo(f"that took {perf_counter() - start:.0f} s", err=True)
    click.echo(f"all {len(kernels)} kernels are compiled, in {click.format_filename(LIBRARY or folder)}")


def _compile_in_parallel(names: list[str]) -> None:
    """Compile kernels in several processes. Threads would not help, since Numba holds a global lock."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    from jostle.native.runtime.machine import cores

    with ProcessPoolExecutor(min(cores(), len(names)), multiprocessing.get_context("spawn")) as pool:
        try:
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # the workers inherit this, and stay quiet
            jobs = [pool.submit(_compile, name) for name in names]
            signal.signal(signal.SIGINT, handler)
            with progress(len(jobs), "compiling", "kernels") as bar:
                for job in as_completed(jobs):
                    job.result()
                    bar.update()
        except BrokenExecutor:
            raise click.ClickException("a compiling process was killed; is memory short?") from None
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()
            raise


def _compile(name: str) -> None:
    """Compile one kernel into the cache, in a worker process."""
    from jostle.native.runtime.cache import cache_folder
    from jostle.pipeline.entry_points import entry_kernels

    logging.getLogger("jostle").setLevel(logging.ERROR)
    kernel = entry_kernels()[name]
    kernel.object_code()
    if not kernel.is_compiled:
        raise OSError(f"cannot write to {cache_folder()}; set JOSTLE_CACHE_DIR to another folder")
