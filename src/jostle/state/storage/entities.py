"""A table of entities: records that kernels read, with Python objects in columns beside them."""

import math
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jostle.checks import Ints
from jostle.native import Array
from jostle.native.runtime.records import aligned_zeros
from jostle.state.schema.component import Column, Component

NO_ROWS = np.zeros(0, np.int64)


class Page(NamedTuple):
    """An immutable copy of some consecutive rows, which snapshots can share."""

    length: int
    records: bytes
    objects: dict[str, Column]


class Rows(NamedTuple):
    """The records and objects of some entities, apart from their table."""

    records: Column
    objects: dict[str, Column]

    def take(self, rows: Ints) -> "Rows":
        """Copy the given rows."""
        records = aligned_zeros(len(rows), self.records.dtype)
        as_bytes(self.records).take(rows, axis=0, out=as_bytes(records), mode="clip")
        return Rows(records, {name: column[rows] for name, column in self.objects.items()})

    def page(self, start: int, stop: int) -> Page:
        """Copy the rows from `start` up to `stop`, or up to the end, as a page."""
        rows = slice(start, min(stop, len(self.records)))
        objects = {name: column[rows].copy() for name, column in self.objects.items()}
        return Page(rows.stop - start, self.records[rows].tobytes(), objects)


class Entities:
    """The table of the bodies or of the joints. Rows ascend with `id`, so binary search finds an id.

    A removed entity keeps its row, with `alive` false, until `repack`. Nothing is checked here, and only
    `Store` changes the table. Every change may be repeated to the same effect, so one that Ctrl-C cuts short
    can be completed.
    """

    def __init__(
        self,
        noun: str,
        records: Array[Any],
        components: Mapping[str, Component],
        defaults: Mapping[str, Column],
    ) -> None:
        self.noun, self.components, self._records = noun, components, records
        self.update_view()
        fields = self.view.dtype.names or ()
        self.objects = {name: np.empty(0, object) for name in components if name not in fields}
        self.defaults = defaults  # one row of defaults for each column that is not zero
        blank = np.zeros(1, self.view.dtype)
        for name in defaults.keys() - self.objects.keys():
            blank[name] = defaults[name]
        self.blank = blank.tobytes()  # a record with those defaults
        self.next_id = 0
        self.birth_salt = 0  # goes into `birth`, and is new whenever ids are to be issued again
        self.stride = 0  # in a batch: by how much the ids of one world exceed those of the one before
        self.dead = 0
        self.numbering = 0  # counts up when rows move
        self.removals = 0  # counts up when rows move or die
        self._ids_by_name: dict[str, set[int]] | None = None  # made at the first search

    def __len__(self) -> int:
        """Return the number of rows, dead ones included."""
        return len(self.view)

    def column(self, name: str) -> Column:
        """Return a view of one component. An object column may be longer than the table."""
        return self.objects[name] if name in self.objects else self.view[name]

    def find(self, ids: Ints) -> Ints:
        """Return the row of each id, or −1 if it is not alive."""
        if not len(self):
            return np.full_like(ids, -1)
        stored = self.view["id"]
        rows = np.minimum(stored.searchsorted(ids), len(self) - 1)
        return np.where((stored[rows] == ids) & self.view["alive"][rows], rows, -1)

    def living(self) -> Ints:
        return np.flatnonzero(self.view["alive"])

    def named(self) -> dict[str, set[int]]:
        """Return the ids that go by each name. The index is built on first use, and then kept up to date."""
        if self._ids_by_name is None:
            index: dict[str, set[int]] = {}
            self._index(index, slice(None), enter=True)
            self._ids_by_name = index
        return self._ids_by_name

    def _index(self, index: dict[str, set[int]] | None, rows: Ints | slice, enter: bool) -> None:
        """Enter the names of some rows in the index, or take them out."""
        if index is None:
            return
        for name, id in zip(
            self.objects["name"][: len(self)][rows], self.view["id"][rows].tolist(), strict=True
        ):
            if name:
                update_index(index, name, id, enter)

    def write(self, rows: Ints | slice, values: Mapping[str, Any]) -> None:
        """Assign columns of some rows, and keep the index of names up to date."""
        if "name" in values:
            self._index(self._ids_by_name, rows, enter=False)
        view, objects = self.view, self.objects
        for name, value in values.items():
            (objects[name] if name in objects else view[name])[rows] = value
        if "name" in values:
            self._index(self._ids_by_name, rows, enter=True)

    def take_appended(self, start: int, next_id: int, objects: Mapping[str, Column]) -> None:
        """Give the new records from `start` on their objects: those given, or else the defaults."""
        self.update_view()
        rows = slice(start, len(self.view))
        for name in self.objects:
            column = self._object_column(name, rows.stop)
            column[rows] = objects[name] if name in objects else self.defaults[name]
        if "name" in objects:
            self._index(self._ids_by_name, rows, enter=True)
        self.next_id = next_id

    def update_view(self) -> None:
        """Follow the records to the memory that they have grown into."""
        self.view = view = self._records.view
        self.ids, self.births, self.alive = view["id"], view["birth"], view["alive"]

    def _object_column(self, name: str, length: int) -> Column:
        """Return a column of objects, with room for so many rows."""
        if len(self.objects[name]) < length:
            self.objects[name] = np.concatenate([self.objects[name], np.empty(length, object)])
        return self.objects[name]

    def _resize(self, length: int) -> None:
        """Resize the records and the object columns, and release the objects of rows that are dropped."""
        for name in self.objects:
            self._object_column(name, length)[length : len(self)] = None
        self._records.resize(length)
        self.update_view()

    def overwrite(self, length: int, pages: Mapping[int, Page]) -> None:
        """Resize the table, and write pages that are keyed by their first rows.

        They must cover all new rows.
        """
        index, self.numbering, self.removals = self._ids_by_name, self.numbering + 1, self.removals + 1
        spans = [slice(start, start + page.length) for start, page in pages.items()]
        self._ids_by_name = None  # in case this is cut short
        for rows in (*spans, slice(length, None)):
            self._index(index, rows, enter=False)
        self._resize(length)
        data, size = self.view.view(np.uint8).data, self.view.itemsize
        for rows, page in zip(spans, pages.values(), strict=True):
            data[rows.start * size : rows.stop * size] = page.records
            for name, column in self.objects.items():
                column[rows] = page.objects[name]
            self._index(index, rows, enter=True)
        self._ids_by_name = index

    def count_from(self, next_id: int) -> None:
        """Set the next id.

        If ids will be issued again, change the salt so that old handles do not match them.
        """
        if next_id < self.next_id:
            self.birth_salt = secrets.randbits(63)
        self.next_id = next_id

    def packed(self, rows: Ints) -> Rows:
        """Copy some rows out of the table."""
        return Rows(self.view, self.objects).take(rows)

    def repack(self, records: Column, objects: dict[str, Column]) -> None:
        """Hold these rows, all of them alive, in place of the present ones."""
        self._records.adopt(records)
        self.update_view()
        self.objects, self.dead = objects, 0
        self.numbering += 1
        self.removals += 1


def update_index(index: dict[Any, set[int]], key: object, id: int, enter: bool) -> None:
    """Enter an id under a key, or take it out. A key with no ids left is dropped."""
    if enter:
        index.setdefault(key, set()).add(id)
    elif key in index:
        index[key].discard(id)
        if not index[key]:
            del index[key]


def as_bytes(records: Column) -> Column:
    """View records as rows of bytes, because NumPy copies records a field at a time but bytes all at once."""
    return records.view(np.uint8).reshape(len(records), records.itemsize * math.prod(records.shape[1:]))
