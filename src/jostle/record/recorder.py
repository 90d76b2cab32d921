"""`Recorder`: picks a format by the file's suffix, and puts the file in place once it is whole."""

import contextlib
import os
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from jostle.formats.atomic import replacing
from jostle.record.arrays import NpzWriter
from jostle.record.table import CsvWriter
from jostle.record.writer import Writer
from jostle.world import World

WRITERS: dict[str, type[Writer]] = {".csv": CsvWriter, ".npz": NpzWriter}


class Recorder:
    """Records a world to a `.csv` or `.npz` file, a frame for each call of `capture` in a `with` block.

    Frames go to disk as they come. The file appears when the block ends; if an exception ends it, an older
    file of that name stays as it was.
    """

    def __init__(self, world: World, path: str | os.PathLike[str]) -> None:
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, got {reprlib.repr(world)}")
        self._world, self._path = world, Path(path)
        if (kind := WRITERS.get(self._path.suffix.lower())) is None:
            raise ValueError(
                f"a recording's name must end in {' or '.join(WRITERS)}, got {os.fspath(path)!r}"
            )
        self._kind = kind
        self._writer: Writer | None = None

    def capture(self) -> None:
        """Add the world as it is now as the next frame."""
        if self._writer is None:
            raise RuntimeError("a Recorder captures only inside its `with` block")
        self._writer.add(self._world)

    def __enter__(self) -> Self:
        if self._writer is not None:
            raise RuntimeError("this Recorder is recording already")
        self._block = self._recording()
        self._block.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._block.__exit__(*exception)

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        with replacing(self._path) as file:
            self._writer = writer = self._kind(file)
            try:
                yield
                writer.finish()
            finally:
                self._writer = None
                writer.release()

    def __repr__(self) -> str:
        return f"<Recorder to {str(self._path)!r}>"
