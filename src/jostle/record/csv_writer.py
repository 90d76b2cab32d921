"""Records poses as CSV, with a row for each moving body in each frame."""

import codecs
import csv
from typing import BinaryIO

from jostle.record.writer import Options, Writer, moving_bodies
from jostle.world import World

COLUMNS = "time", "id", "name", "x", "y", "z", "qx", "qy", "qz", "qw"


class CsvWriter(Writer):
    """Writes a `.csv` file. Poses have the fewest digits that read back to the same bits."""

    may_be_empty = True

    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        self._table = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        self._table.writerow(COLUMNS)

    def add(self, world: World) -> None:
        bodies = moving_bodies(world)
        times, names = [f"{world.time:.12g}"] * len(bodies), map(_as_text, bodies.name)
        pose = *bodies.position.T.tolist(), *bodies.rotation.T.astype(str).tolist()
        self._table.writerows(zip(times, bodies.ids.tolist(), names, *pose, strict=True))


def _as_text(name: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name
