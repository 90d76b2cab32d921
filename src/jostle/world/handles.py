"""The base of all handles. A handle holds ids, and caches their rows for as long as those stay the same."""

from __future__ import annotations

import reprlib
import struct
from collections.abc import Callable, Iterator
from typing import Any, Generic, Self, TypeVar, cast, overload

import numpy as np

from jostle import checks
from jostle.checks import Dimensions, Ints
from jostle.errors import RemovedError
from jostle.native.runtime.calls import direct
from jostle.state.edit.arguments import Quantity
from jostle.state.schema.component import Column, suggestion
from jostle.state.storage.editor import packed_rows
from jostle.state.storage.entities import Entities
from jostle.state.storage.store import Store
from jostle.world.attributes import Strict, reading

_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32})  # Booleans are refused as numbers.


class Selection:
    """Some entities of a table, by id, with their cached rows. Use it under the store's lock.

    A restore can issue an id again, so each entity's `birth` is kept too. It serves as the generation of the
    id.
    """

    __slots__ = ("_numbering", "_packed", "_removals", "_rows", "along", "births", "ids", "store", "table")

    def __init__(
        self, store: Store, table: Entities, ids: Ints, rows: Ints, births: Ints | None = None
    ) -> None:
        self.store, self.table, self.ids, self._rows = store, table, ids, rows
        self.births = table.births[rows] if births is None else births
        self._numbering, self._removals = table.numbering, table.removals  # when the rows were last right
        self._packed = b""
        self.along = 0  # Of joints: 1 + the axis that stands in for their main one.

    @classmethod
    def of_all(cls, store: Store, table: Entities) -> Selection:
        return cls.of_rows(store, table, table.living())

    @classmethod
    def of_rows(cls, store: Store, table: Entities, rows: Ints) -> Selection:
        return cls(store, table, table.ids[rows], rows)

    @classmethod
    def of_row(cls, store: Store, table: Entities, row: int) -> Selection:
        """Select the entity in one row, in the quickest way."""
        numbers = np.array((row, table.ids[row], table.births[row]))
        return cls(store, table, numbers[1:2], numbers[:1], numbers[2:])

    @classmethod
    def of_ids(cls, store: Store, table: Entities, ids: Ints, skip_missing: bool = False) -> Selection:
        rows = table.find(ids)
        if skip_missing:
            ids, rows = ids[rows >= 0], rows[rows >= 0]
        _require_found(table, ids, rows >= 0)
        return cls(store, table, ids, rows)

    @classmethod
    def of_name(cls, store: Store, table: Entities, name: str) -> Selection:
        ids = sorted(table.named().get(name, ()))
        if not ids:
            raise ValueError(f"no {table.noun} is named {name!r}{suggestion(name, table.named())}")
        if len(ids) > 1:
            raise ValueError(f"more than one {table.noun} is named {name!r}: ids {reprlib.repr(ids)}")
        return cls.of_ids(store, table, np.array(ids))

    def part(self, index: Any) -> Selection:
        """Select some of these, at a cost that does not depend on how many there are."""
        part = type(self)(self.store, self.table, self.ids[index], self._rows[index], self.births[index])
        part._numbering, part._removals, part.along = self._numbering, self._removals, self.along
        return part

    def rows(self) -> Ints:
        """Return the rows, looking them up again only if rows have moved. Raises if an entity was removed."""
        table = self.table
        if self._removals != table.removals:
            if self._numbering != table.numbering:
                rows = self.search()
                if np.count_nonzero(rows < 0):
                    raise _removed(table, self.ids[rows.argmin()])
                self._packed, self._rows, self._numbering = b"", rows, table.numbering
            _require_found(table, self.ids, table.alive[self._rows])
            self._removals = table.removals
        return self._rows

    def packed(self) -> bytes:
        """Return the rows as kernels take them in a direct call."""
        if self._removals != self.table.removals or not self._packed:
            rows = self.rows()
            self._packed = self._packed or packed_rows(rows, self.along)
        return self._packed

    def __reduce__(self) -> tuple[Any, ...]:
        return _revived, (self.store, self.table is self.store.bodies, self.ids, self.births, self.along)

    def search(self) -> Ints:
        """Look up the row of each, or −1 if it is gone or its id now belongs to another entity."""
        table, rows = self.table, self._rows
        if len(rows) == 1 and 0 <= (row := rows[0]) < len(table.ids):  # Mostly it has stayed where it was.
            is_same = table.ids[row] == self.ids[0] and table.births[row] == self.births[0]
            if is_same and table.alive[row]:
                return rows
        rows = table.find(self.ids)
        return np.where(table.births[rows] == self.births, rows, -1) if len(table) else rows


def _revived(store: Store, of_bodies: bool, ids: Ints, births: Ints, along: int = 0) -> Selection:
    """Unpickle a selection, which looks up its rows on first use. Pickles name this function."""
    selection = Selection(store, store.bodies if of_bodies else store.joints, ids, np.zeros_like(ids), births)
    selection._numbering = selection._removals = -1
    selection.along = along
    return selection


def _removed(table: Entities, id: int) -> RemovedError:
    return RemovedError(f"{table.noun} {id} has been removed from its world")


def _require_found(table: Entities, ids: Ints, found: Column) -> None:
    if np.count_nonzero(found) < len(found):  # on a few, far quicker than all()
        id = ids[found.argmin()]
        if 0 <= id < table.next_id:
            raise _removed(table, id)
        raise ValueError(f"this world has no {table.noun} with id {id}")


class Handle(Strict):
    """A reference to one entity or to several.

    For one, `_count` is `None` and readings have no leading axis. `_shape` is that of their leading axes.

    Nearly every call is made in the same way. `_pack` turns each argument into bytes, and `_call` or `_read`
    hands those to a kernel, which checks them and does all the work.
    """

    __slots__ = ("_count", "_selection", "_shape")
    _selection: Selection
    _count: int | None
    _shape: Dimensions

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} comes from a world, as from world.add_body or world.joints")

    @classmethod
    def _one(cls, selection: Selection) -> Self:
        return cls._made(selection, None)

    @classmethod
    def _many(cls, selection: Selection) -> Self:
        return cls._made(selection, len(selection.ids))

    @classmethod
    def _made(cls, selection: Selection, count: int | None) -> Self:
        handle = object.__new__(cls)
        _put_selection(handle, selection)
        _put_count(handle, count)
        _put_shape(handle, () if count is None else (count,))
        return handle

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        count = state[1]["_count"]
        for name, value in {"_shape": () if count is None else (count,), **state[1]}.items():
            object.__setattr__(self, name, value)

    def _flat(self, name: str, value: Any, axes: int | None = None) -> Any:
        """Return a user's value with at most one leading axis. Only a batch has any to flatten."""
        return value

    def _pack(self, quantity: Quantity, value: Any) -> bytes:
        """Check the type and shape of an argument, and pack it. The usual forms take the quick ways."""
        kind = type(value)
        try:
            if kind is tuple or kind is list:
                if len(value) == quantity.length and type(value[0]) in _PLAIN_NUMBERS:
                    return quantity.pack(quantity.one, *value)
            elif kind in _PLAIN_NUMBERS:
                if not quantity.shape:
                    return quantity.pack(quantity.one, value)
            elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
                if value.shape == quantity.shape:
                    return quantity.one + np.asarray(value, np.float64).tobytes()
                if value.shape == self._shape + quantity.shape:
                    return quantity.each + np.asarray(value, np.float64).tobytes()
        except struct.error:  # The checks below say what is wrong.
            pass
        name, shape = quantity.name, quantity.shape
        value = self._flat(name, checks.unwrap_rotation(value) if quantity.is_rotation else value, len(shape))
        if quantity.is_whole:
            low, high = map(int, quantity.limits)
            return quantity.packed(checks.integers(name, value, shape, self._count, low=low, high=high))
        return quantity.packed(checks.shaped(name, checks.numbers(name, value), shape, self._count))

    def _call(self, function: Callable[..., Any], *arguments: object) -> None:
        """Call a kernel on these entities. This is `Store.call`, written out to save a call."""
        selection = self._selection
        store = selection.store
        with store.lock:
            while status := direct(function)(store.editor_pointer, selection.packed(), *arguments):
                store.attend(status)

    def _read(self, function: Callable[..., Any], quantity: Quantity, *arguments: object) -> Any:
        """Call a kernel that gives a row of a quantity for each entity, and return that as users get it."""
        # The spare byte keeps it apart from the objects of one byte that Python shares.
        result = bytes(1 + (quantity.size if self._count is None else quantity.size * self._count))
        self._call(function, result, *arguments)
        if shape := self._shape + quantity.shape:
            return checks.frozen_bytes(result, shape, quantity.dtype)
        return reading(np.ndarray((), quantity.dtype, result)[()])

    def _reading(self, column: Column) -> Any:
        return reading(column[0] if self._count is None else column)

    def _alive(self) -> Column:
        selection = self._selection
        with selection.store.lock:
            return selection.search() >= 0

    def _part(self, index: Any) -> tuple[Selection, bool]:
        """Apply a user's index. Returns what it selects, and whether that is a lone entity."""
        selection, lone = self._selection, False
        if type(index) is int and -len(selection.ids) <= index < len(selection.ids):
            with selection.store.lock:
                return selection.part(slice(index, index + 1 or None)), True
        if not isinstance(index, slice):
            given, index = index, np.asarray(index)
            lone = index.ndim == 0
            if index.ndim > 1 or (index.size and index.dtype.kind not in ("iu" if lone else "iub")):
                expected = "an integer, a slice, a mask or an array of integers"
                raise TypeError(f"an index must be {expected}, got {reprlib.repr(given)}")
            if index.dtype.kind == "b":
                checks.shaped("a mask", index, selection.ids.shape)
            elif lone or not index.size:
                index = index.reshape(-1).astype(np.int64)
        with selection.store.lock:
            return selection.part(index), lone

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Handle) or type(other) is not type(self):
            return NotImplemented
        mine, theirs = self._selection, other._selection
        return (
            mine.table is theirs.table
            and mine.along == theirs.along
            and np.array_equal((mine.ids, mine.births), (theirs.ids, theirs.births))
        )

    def __hash__(self) -> int:
        return hash((id(self._selection.table), self._selection.ids.tobytes()))


# These assign the slots past the spelling check, which is slow.
_put_count, _put_selection, _put_shape = (vars(Handle)[name].__set__ for name in Handle.__slots__)
LONE_HANDLE = Handle._made(cast(Selection, None), None)  # It packs arguments that have no rows.

One = TypeVar("One", bound=Handle)


class Several(Handle, Generic[One]):
    """A handle to a fixed list of entities."""

    __slots__ = ()
    _item: type[One]

    @property
    def ids(self) -> Ints:
        """Their numbers."""
        return checks.frozen(self._selection.ids)

    def __len__(self) -> int:
        return len(self._selection.ids)

    def __iter__(self) -> Iterator[One]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, item: object) -> bool:
        mine = self._selection
        if not isinstance(item, self._item):
            return False
        theirs = item._selection
        return theirs.table is mine.table and theirs.births[0] in mine.births[mine.ids == theirs.ids[0]]

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> One: ...
    @overload
    def __getitem__(self, index: slice | Column | list[int] | list[bool]) -> Self: ...
    def __getitem__(self, index: Any) -> One | Self:
        """Select one by its place in the list, or several by a slice, a mask or an array of places."""
        selection, lone = self._part(index)
        return self._item._one(selection) if lone else self._many(selection)

    def __repr__(self) -> str:
        return f"<{len(self)} {type(self).__name__}: ids {reprlib.repr(self._selection.ids[:7].tolist())}>"
