"""What an adapter provides."""

from collections.abc import Callable
from typing import Protocol

from benchmarks.suite.rotations import Array
from benchmarks.suite.scene import Scene


class Unsupported(Exception):
    """The engine, as reachable from Python, lacks a feature. Reported as n/a."""


class Engine(Protocol):
    """Subclass this to inherit the optional parts."""

    def __init__(self, scene: Scene, threads: int) -> None:
        """Build the scene. `threads` includes the calling thread."""

    def step(self) -> None:
        """Advance by `scene.dt`."""

    def poses(self) -> tuple[Array, Array]:
        """Positions (n, 3) and xyzw rotations (n, 4) of `scene.moving`, in that order.

        The arrays may be views that the next call to the engine overwrites.
        """

    def velocities(self) -> tuple[Array, Array]:
        """Linear and angular world velocities, (n, 3) each, of `scene.moving`."""

    def teleport(self, bodies: Array, positions: Array) -> None:
        """Move the static bodies with these scene indices, keeping their rotations."""
        raise Unsupported("cannot move static bodies")

    def cast_rays(self, origins: Array, directions: Array, reach: float) -> Array:
        """Distance to each ray's closest hit, or inf. Float32 inputs, unit directions."""
        raise Unsupported("no ray casts")

    def cancel_damping(self) -> None:
        """Offset damping that cannot be turned off. Quality cases call it before each step."""
        return None

    def close(self) -> None:
        """Release the world."""
        return None


Adapter = Callable[[Scene, int], Engine]
