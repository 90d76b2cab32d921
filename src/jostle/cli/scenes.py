"""The SCENE argument: a demo's name or a file."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from jostle.world import World


def open_scene(scene: str) -> World:
    """The world of a demo, or else of a file."""
    from jostle.demos import DEMOS
    from jostle.world import load

    if scene in DEMOS:
        return DEMOS[scene]()
    if not os.path.exists(scene):
        raise click.UsageError(f"{scene!r} is neither a file nor a demo ({', '.join(DEMOS)})")
    return load(scene)
