"""What the commands say on standard error: progress, notices, warnings and errors."""

import logging
import signal
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import click

from jostle.errors import SimulationError


def progress(
    total: int, label: str, unit: str, quiet: bool = False, items: Iterable[Any] | None = None
) -> Any:
    """Make a progress bar that shows only on a terminal, and clears itself."""
    from tqdm import tqdm

    return tqdm(
        items,
        total=total,
        desc=label,
        unit=f" {unit}",
        disable=quiet or None,
        leave=False,
        dynamic_ncols=True,
    )


def counted(count: int, one: str, many: str = "") -> str:
    """Format a number with its noun, in the singular or the plural."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def say(message: object) -> None:
    """Print above any progress bar."""
    from tqdm import tqdm

    tqdm.write(_one_line(message), file=sys.stderr)


def _one_line(message: object) -> str:
    """Escape line breaks and terminal codes, which a name in a file may hold."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(message))


class _Notices(logging.Handler):
    """Prints the engine's log messages above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


class PlainGroup(click.Group):
    """Commands whose notices, warnings and errors are each one line."""

    def invoke(self, ctx: click.Context) -> Any:
        log, notices = logging.getLogger("jostle"), _Notices()
        log.addHandler(notices)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
                return super().invoke(ctx)
        except KeyboardInterrupt:
            say("Stopped.")
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            raise  # click leaves quietly
        except (ImportError, OSError, ValueError, SimulationError) as error:
            raise click.ClickException(_one_line(error)) from None
        except MemoryError:
            raise click.ClickException("there is not enough memory for this") from None
        finally:
            log.removeHandler(notices)
