"""Starts viser's web server, without its messages and without its public tunnel."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jostle import checks
from jostle.constants import VIEWER_PORT
from jostle.errors import missing_extra

if TYPE_CHECKING:
    from viser import ViserServer

LOOPBACK = "127.0.0.1"


def import_viser() -> Any:
    """Import viser, or raise an error that says how to install it."""
    try:
        import viser
    except ImportError as error:
        raise missing_extra("the viewer, or an .html recording,", "view", "viser>=1.1,<2") from error
    return viser


@contextlib.contextmanager
def serving(host: str = LOOPBACK, port: int | None = None) -> Iterator[ViserServer]:
    """Run a server for the length of a block.

    Without a `port` it takes the usual one, or any that is free.
    """
    viser = import_viser()

    class PrivateServer(viser.ViserServer):  # type: ignore[name-defined, misc]
        """A viser server that cannot be shared through a tunnel."""

        def request_share_url(self, verbose: bool = True) -> None:
            """Do nothing. Any browser may ask for a public tunnel, even with the button hidden."""

    port = _free_port(host, port)
    with _silenced():
        server = PrivateServer(host, port, label="jostle", verbose=False)
    try:
        server.gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(42, 157, 143))
        yield server
    finally:
        with _silenced():
            server.stop()


def _free_port(host: str, port: int | None) -> int:
    """Find a port that can be bound, because viser waits forever for an address that it cannot have."""
    if not isinstance(host, str) or not host:
        raise ValueError(f"host must be an address of this machine such as {LOOPBACK!r}, got {host!r}")
    ports = [VIEWER_PORT, 0] if port is None else [int(checks.integers("port", port, low=0, high=65535))]
    for candidate in ports:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            socket.create_server((host, candidate), family=family).close()
        except OSError as error:
            problem = error
        else:
            return candidate
    raise OSError(f"cannot listen on {host}: {problem.strerror}")


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Hide what viser prints as it starts and stops."""
    import rich

    console = rich.get_console()
    was_quiet, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = was_quiet
