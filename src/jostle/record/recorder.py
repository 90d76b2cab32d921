"""`Recorder`: picks a format by the file's suffix, and puts the file in place once it is whole."""

import contextlib
import os
import reprlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from jostle import checks
from jostle.constants import MAX_FPS, MAX_IMAGE_SIDE, MAX_RECORDING_FOV, MAX_SAMPLES, MIN_RECORDING_FOV
from jostle.formats.atomic import replacing
from jostle.record.csv_writer import CsvWriter
from jostle.record.glb_writer import GlbWriter
from jostle.record.html_writer import HtmlWriter
from jostle.record.image_writers import GifWriter, PngWriter
from jostle.record.npz_writer import NpzWriter
from jostle.record.writer import Writer
from jostle.world import World

WRITERS: dict[str, type[Writer]] = {
    ".png": PngWriter,
    ".gif": GifWriter,
    ".glb": GlbWriter,
    ".html": HtmlWriter,
    ".csv": CsvWriter,
    ".npz": NpzWriter,
}


def _side(name: str, value: object) -> int:
    return int(checks.integers(name, value, low=1, high=MAX_IMAGE_SIDE))


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "eye": checks.position,
    "target": checks.position,
    "fov": lambda name, value: float(
        checks.within(name, value, low=MIN_RECORDING_FOV, high=MAX_RECORDING_FOV)
    ),
    "width": _side,
    "height": _side,
    "samples": lambda name, value: int(checks.integers(name, value, low=0, high=MAX_SAMPLES)),
    "fps": lambda name, value: float(checks.within(name, value, low=1 / MAX_FPS, high=MAX_FPS)),
}


class Recorder:
    """Records a world to a file, a frame for each call of `capture` in a `with` block.

    The suffix picks the format: `.png` (the last frame), `.gif`, `.glb`, `.html`, `.csv` or `.npz`.
    Frames go to disk as they come. The file appears when the block ends; if an exception ends it, an older
    file of that name stays as it was.

    The camera frames the scene unless given an `eye` and a `target` (m). `fov` (rad), `width`, `height`
    and `samples` are as in `World.render`. A `.gif` or `.html` keeps at most `fps` frames a second.
    """

    def __init__(
        self,
        world: World,
        path: str | os.PathLike[str],
        *,
        eye: ArrayLike | None = None,
        target: ArrayLike | None = None,
        fov: float | None = None,
        width: int | None = None,
        height: int | None = None,
        samples: int | None = None,
        fps: float | None = None,
    ) -> None:
        given = locals()
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, got {reprlib.repr(world)}")
        self._world, self._path = world, Path(path)
        if (kind := WRITERS.get(self._path.suffix.lower())) is None:
            *most, last = WRITERS
            raise ValueError(
                f"a recording's name must end in {', '.join(most)} or {last}, got {os.fspath(path)!r}"
            )
        options = {
            name: check(name, given[name]) for name, check in _CHECKS.items() if given[name] is not None
        }
        if "eye" in options and "target" in options and (options["eye"] == options["target"]).all():
            raise ValueError(f"target must differ from eye, but both are {options['eye'].tolist()}")
        self._kind, self._options = kind, kind.defaults._replace(**options)
        self._writer: Writer | None = None

    def capture(self) -> None:
        """Add the world as it is now as the next frame."""
        if self._writer is None:
            raise RuntimeError("a Recorder captures only inside its `with` block")
        self._writer.add(self._world)
        self._is_empty = False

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
            self._writer = writer = self._kind(file, self._options)
            self._is_empty = True
            try:
                yield
                if self._is_empty and not writer.may_be_empty:
                    raise ValueError(
                        f"there is nothing to draw in {self._path}: call capture() at least once"
                    )
                writer.finish()
            finally:
                self._writer = None
                writer.release()

    def __repr__(self) -> str:
        return f"<Recorder to {str(self._path)!r}>"
