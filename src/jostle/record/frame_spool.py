"""Spools frames to disk, for the formats that need to know the whole run before they can start."""

import math
from array import array
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from jostle.checks import Ints
from jostle.constants import FRAME_TICK_TOLERANCE, FRAMED_BODIES, FRAMED_FRAMES
from jostle.drawing.frame import APPEARANCE, RenderFrame
from jostle.drawing.framing import Shot
from jostle.record.writer import Options, Writer, scratch_file
from jostle.shapes import Shape
from jostle.state.schema.component import Column
from jostle.world import World


class SpooledWriter(Writer):
    """A writer that stores what changes from frame to frame, and replays it at the end.

    It numbers instances. An instance is a body for as long as it has one shape.
    """

    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        self.times = array("d")  # from 0, and always ascending
        self.instances: dict[tuple[int, Shape | None], int] = {}
        self.names: list[str] = []
        self.moves = 0  # how many appearances have changed, in all frames
        self._disk = scratch_file(file)
        self._last: RenderFrame | None = None
        self._time = 0.0

    def add(self, world: World) -> None:
        """Append a frame: a header, the instances present if they changed, and the changed appearances."""
        frame, last = RenderFrame.of(world), self._last
        present, changed = [], np.arange(len(frame.ids))
        if last is not None and frame.has_same_bodies(last):
            changed = np.flatnonzero(_raw(frame.appearances) != _raw(last.appearances))
        else:
            names = RenderFrame.names_in(world)
            for body, shape, name in zip(frame.ids.tolist(), frame.shapes, names, strict=True):
                present.append(self.instances.setdefault((body, shape), len(self.instances)))
                if len(self.names) < len(self.instances):
                    self.names.append(name)
        header = len(present) if not frame.has_same_bodies(last) else -1, len(changed)
        self._disk.write(np.concatenate([header, np.array(present, np.int64), changed]).tobytes())
        self._disk.write(frame.appearances[changed].tobytes())
        if last is None:
            self.world, self.gravity = world, frame.gravity
            self.times.append(0)
        else:  # a world that stood still or was rewound plays on all the same
            self.times.append(
                self.times[-1] + (world.time - self._time if world.time > self._time else world.dt)
            )
            self.moves += len(changed)
        self._last, self._time = frame, world.time

    def replay(self, chosen: Ints | None = None) -> Iterator[tuple[Ints, RenderFrame]]:
        """Yield the frames, or those of the `chosen` numbers, each with the instances present in it."""
        ids = np.array([body for body, _ in self.instances], np.int64)
        shapes = np.array([shape for _, shape in self.instances], object)
        wanted = np.full(len(self.times), chosen is None)
        wanted[chosen if chosen is not None else 0] = True
        self._disk.seek(0)
        for is_wanted in wanted:
            members, count = self._read(2)
            if members >= 0:
                present, appearances = self._read(members), np.empty(members, APPEARANCE)
            changed = self._read(count)
            appearances[changed] = np.frombuffer(self._disk.read(count * APPEARANCE.itemsize), APPEARANCE)
            if is_wanted:
                yield present, RenderFrame(ids[present], shapes[present], appearances.copy(), self.gravity)

    def _read(self, count: int) -> Ints:
        return np.frombuffer(self._disk.read(8 * count), np.int64)

    def thinned(self, fps: float) -> Ints:
        """Choose frames so that there are at most `fps` in a second, and return their numbers."""
        ticks = np.floor(np.array(self.times) * fps + FRAME_TICK_TOLERANCE)
        return np.flatnonzero(np.diff(ticks, prepend=-1))

    def evenly_spaced(self, count: int) -> Ints:
        """Choose at most `count` frames, evenly from the first to the last, and return their numbers."""
        return np.unique(np.linspace(0, len(self.times) - 1, count).round().astype(np.int64))

    def shot(self) -> Shot:
        """Place one camera for the whole run, from a sample of its frames."""
        count = min(FRAMED_FRAMES, 1 + math.ceil(FRAMED_BODIES / (len(self.instances) + 1)))
        return self.options.shot(frame for _, frame in self.replay(self.evenly_spaced(count)))

    def release(self) -> None:
        self._disk.close()


def _raw(appearances: Column) -> Column:
    """View records as opaque bytes, which compare bit for bit."""
    return appearances.view(f"V{APPEARANCE.itemsize}")
