"""A table of entities: records that kernels read, with Python objects in columns beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jostle.checks import Ints
from jostle.native import Array
from jostle.native.records import aligned_zeros
from jostle.state.component import Column, Component


class Entities:
    """Rows ascend with `id`. A removed entity keeps its row, with `alive` false, until `repack`.

    Nothing is checked here, and only `Store` changes it. Every change may be repeated to the same effect.
    """

    def __init__(
        self, noun: str, records: Array[Any], components: Mapping[str, Component], blank: Mapping[str, Column]
    ) -> None:
        self.noun, self.components, self._records = noun, components, records
        self.view = records.view
        fields = self.view.dtype.names or ()
        self.objects = {name: np.empty(0, object) for name in components if name not in fields}
        self.blank = blank  # one row of defaults for each column that is not zero
        self._template = np.zeros(1, self.view.dtype)
        for name in blank.keys() - self.objects.keys():
            self._template[name] = blank[name]
        self.next_id = 0
        self.dead = 0
        self.numbering = 0  # counts up when rows move
        self.removals = 0  # counts up when rows move or die
        self._ids_by_name: dict[str, set[int]] | None = None  # made at the first search

    def __len__(self) -> int:
        """The number of rows, dead ones included."""
        return len(self.view)

    def column(self, name: str) -> Column:
        """A view of one component. An object column may be longer than the table."""
        return self.objects[name] if name in self.objects else self.view[name]

    def find(self, ids: Ints) -> Ints:
        """The row of each id, or −1 if it is not alive."""
        if not len(self):
            return np.full_like(ids, -1)
        stored = self.view["id"]
        rows = np.minimum(stored.searchsorted(ids), len(self) - 1)
        return np.where((stored[rows] == ids) & self.view["alive"][rows], rows, -1)

    def living(self) -> Ints:
        return np.flatnonzero(self.view["alive"])

    def named(self) -> dict[str, set[int]]:
        """The ids that go by each name."""
        if self._ids_by_name is None:
            self._ids_by_name = {}
            self._index(np.arange(len(self)), enter=True)
        return self._ids_by_name

    def _index(self, rows: Ints | slice, enter: bool) -> None:
        if (index := self._ids_by_name) is None:
            return
        for name, id in zip(self.objects["name"][rows], self.view["id"][rows].tolist(), strict=True):
            if name and enter:
                index.setdefault(name, set()).add(id)
            elif name in index:
                index[name].discard(id)
                if not index[name]:
                    del index[name]

    def write(self, rows: Ints | slice, values: Mapping[str, Column]) -> None:
        if "name" in values:
            self._index(rows, enter=False)
        view, objects = self.view, self.objects
        for name, value in values.items():
            (objects[name] if name in objects else view[name])[rows] = value
        if "name" in values:
            self._index(rows, enter=True)

    def append(
        self, start: int, ids: Ints, values: Mapping[str, Column], records: Column | None = None
    ) -> None:
        """Fill the rows from `start` on with new entities: blank ones or `records`, and then `values`."""
        rows = slice(start, start + len(ids))
        for name, column in self.objects.items():
            if len(column) < rows.stop:
                self.objects[name] = np.concatenate([column, np.empty(rows.stop, object)])
            self.objects[name][rows] = self.blank[name]
        self._records.resize(rows.stop)
        self.view = self._records.view
        _as_bytes(self.view)[rows] = _as_bytes(self._template if records is None else records)
        self.write(rows, {**values, "id": ids})

    def packed(self, rows: Ints) -> tuple[Column, dict[str, Column]]:
        """A copy of some rows, for `repack`."""
        records = aligned_zeros(len(rows), self.view.dtype)
        _as_bytes(self.view).take(rows, axis=0, out=_as_bytes(records), mode="clip")
        return records, {name: column[rows] for name, column in self.objects.items()}

    def repack(self, records: Column, objects: dict[str, Column]) -> None:
        """Hold these rows, all of them alive, in place of the present ones."""
        self._records.adopt(records)
        self.view, self.objects, self.dead = self._records.view, objects, 0
        self.numbering += 1
        self.removals += 1


def _as_bytes(records: Column) -> Column:
    """NumPy copies records a field at a time, but bytes all at once."""
    return records.view(np.uint8).reshape(len(records), records.itemsize)
