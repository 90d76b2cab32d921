"""The engines that race. Each has its package's solver defaults, and the interface of `base.py`."""

import pkgutil
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import metadata
from typing import Any, Self

from benchmarks.suite.engines.base import Adapter


@dataclass(frozen=True)
class Entrant:
    title: str
    package: str
    adapter: str  # This is module:class, which only the process that runs it imports.
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def version(self) -> str | None:
        """None if it is not installed."""
        if self.package == "jostle":
            from jostle import __version__

            return __version__
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None

    def with_settings(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings | settings)

    def load(self) -> Adapter:
        return partial(pkgutil.resolve_name(f"{__name__}.{self.adapter}"), **self.settings)


MODES = {
    "jostle": Entrant("jostle", "jostle", "ours:Jostle"),
    "stateless": Entrant("stateless", "jostle", "ours:Jostle", {"warm_start": False}),
}
SOLID = MODES | {
    "box3d": Entrant("Box3D", "robox3d", "box3d:Box3D"),
    "rapier": Entrant("Rapier", "rapier3d", "rapier:Rapier"),
    "jolt": Entrant("Jolt", "culverin", "jolt:Jolt"),
}
FLAT = {name: mode.with_settings(lock="y rx rz") for name, mode in MODES.items()} | {
    "box2d": Entrant("Box2D 3", "pyb2d3", "flat:Box2D"),
    "pymunk": Entrant("pymunk", "pymunk", "flat:Pymunk"),
}
ENGINES = FLAT | SOLID


def chosen(entrants: dict[str, Entrant], names: list[str]) -> dict[str, Entrant]:
    """Those that are named and installed."""
    return {name: entrant for name, entrant in entrants.items() if name in names and entrant.version}
