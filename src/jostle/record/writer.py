"""What a format of recording has to provide."""

from abc import ABC, abstractmethod
from typing import BinaryIO

import numpy as np

from jostle.world import Bodies, World


class Writer(ABC):
    """Turns frames into the bytes of one file, as they come. `Recorder` opens and closes the file."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    @abstractmethod
    def add(self, world: World) -> None:
        """Take the world as it is now for the next frame."""

    def finish(self) -> None:  # noqa: B027 (optional)
        """Write what has to wait for the last frame."""

    def release(self) -> None:  # noqa: B027 (optional)
        """Let go of scratch files, whether finished or not."""


def moving_bodies(world: World) -> Bodies:
    """The dynamic and kinematic bodies, by id."""
    bodies = world.bodies
    return bodies[np.flatnonzero(bodies.motion != "static")]
