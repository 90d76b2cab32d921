"""Thin adapters. Each is built from `(scene, threads)` with its package's solver defaults and sleep off.

All have `step` and `positions` (of the moving bodies). Those in 3D add `rotations`, `move_statics` and
`cast_rays`. One that cannot run a scene raises `NotImplementedError` with the reason.
"""

from importlib import metadata
from typing import NamedTuple


class Engine(NamedTuple):
    title: str
    package: str
    adapter: str  # module:class, imported only in the process that runs it

    @property
    def version(self):
        """None if it is not installed."""
        if self.package == "jostle":
            from jostle import __version__

            return __version__
        try:
            return metadata.version(self.package)
        except metadata.PackageNotFoundError:
            return None


SOLID = {
    "jostle": Engine("jostle", "jostle", "ours:Jostle"),
    "box3d": Engine("Box3D", "robox3d", "box3d:Box3D"),
    "rapier": Engine("Rapier", "rapier3d", "rapier:Rapier"),
    "jolt": Engine("Jolt", "culverin", "jolt:Jolt"),
}
FLAT = {
    "jostle": Engine("jostle", "jostle", "ours:LockedJostle"),
    "box2d": Engine("Box2D 3", "pyb2d3", "flat:Box2D"),
    "pymunk": Engine("pymunk", "pymunk", "flat:Pymunk"),
}
