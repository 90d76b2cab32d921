"""`Writer`, the interface that each format of recording implements."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, BinaryIO, NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import FIELD_OF_VIEW, PAGE_FPS, PNG_SAMPLES, PNG_SIZE
from jostle.drawing.frame import RenderFrame
from jostle.drawing.framing import Shot, framed
from jostle.world import Bodies, World


class Options(NamedTuple):
    """The keywords of `Recorder`."""

    width: int = PNG_SIZE[0]
    height: int = PNG_SIZE[1]
    samples: int = PNG_SAMPLES
    fps: float = PAGE_FPS
    fov: float = FIELD_OF_VIEW
    eye: Floats | None = None
    target: Floats | None = None
    progress: Callable[[list[int]], Iterable[int]] = iter

    def shot(self, frames: Iterable[RenderFrame]) -> Shot:
        """Return the camera that was asked for, or else one that frames the scene."""
        eye, target, up = framed(frames, self.width / self.height, self.fov)
        return Shot(eye if self.eye is None else self.eye, target if self.target is None else self.target, up)


class Writer(ABC):
    """Turns frames into the bytes of one file, as they come. `Recorder` opens and closes the file."""

    defaults = Options()
    may_be_empty = False

    def __init__(self, file: BinaryIO, options: Options) -> None:
        self.file, self.options = file, options

    @abstractmethod
    def add(self, world: World) -> None:
        """Take the world as it is now for the next frame."""

    def finish(self) -> None:  # noqa: B027 (optional)
        """Write what has to wait for the last frame."""

    def release(self) -> None:  # noqa: B027 (optional)
        """Let go of scratch files, whether finished or not."""


def scratch_file(recording: BinaryIO) -> IO[bytes]:
    """Open a temporary file beside the recording, since the system's temporary folder may be in memory."""
    return tempfile.TemporaryFile(dir=Path(recording.name).parent)


def moving_bodies(world: World) -> Bodies:
    """Return the dynamic and kinematic bodies, by id."""
    bodies = world.bodies
    return bodies[np.flatnonzero(bodies.motion != "static")]
