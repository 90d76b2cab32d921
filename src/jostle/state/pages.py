"""Copies of the body table that take time only for what has moved or changed.

A copy is made of pages, which never change and which successive copies share. Bodies that move would spoil
their pages in every step, so their heads, the leading fields that a step writes, are copied apart.
"""

from itertools import chain, compress, count, repeat, zip_longest
from operator import is_not
from typing import NamedTuple, TypeAlias

import numpy as np

from jostle.checks import Ints
from jostle.constants import BOOK_PAGES, PAGE_ROWS
from jostle.native.layout import Struct
from jostle.state.body import STATIC, BodyState
from jostle.state.component import Column
from jostle.state.entities import NO_ROWS, Entities, Rows, as_bytes
from jostle.state.tables import State

_LAYOUT = Struct(BodyState)
_HEAD = np.dtype((np.void, _LAYOUT.offset("alive")))
HEAD_FIELDS = frozenset(name for name in _LAYOUT.fields if _LAYOUT.offset(name) < _HEAD.itemsize)


class Page(NamedTuple):
    records: bytes
    objects: dict[str, Column]


Books: TypeAlias = tuple[tuple[Page, ...], ...]  # two levels, so that a million rows compare in a moment


class BodyCopy(NamedTuple):
    length: int
    books: Books  # right in everything but the heads of the moving rows
    moving: Ints  # ascending
    heads: Column

    @classmethod
    def of(cls, table: Rows) -> "BodyCopy":
        length, moving = len(table.records), np.flatnonzero(_moves(table.records, slice(None)))
        books = _rewritten((), table, set(range(_page_count(length))))
        return cls(length, books, moving, _heads(table.records)[moving])

    def whole(self) -> Rows:
        table = _joined(list(chain.from_iterable(self.books)))
        _heads(table.records)[self.moving] = self.heads
        return table


class Pages:
    """Follows how a body table has come to differ from the last copy that was made of it, or put into it."""

    def __init__(self, state: State, table: Entities) -> None:
        self._table, self._numbering = table, -1
        self._switched, self._switches_lost = state.switched, state._memory["switches_lost"]
        self._books: Books = ()
        self._moving = NO_ROWS
        self._spoiled: set[int] = set()  # pages
        self._stirred: list[Ints] = []  # rows that may have started or stopped moving
        self._stirred_count = 0

    def note(self, rows: Ints, heads_only: bool) -> None:
        """Call it before any change to the table, other than a step's to the heads of moving rows."""
        if self._numbering != self._table.numbering:
            return  # no copy yet, or none that shares anything
        if not heads_only:
            self._spoil(rows)
        self._stirred.append(rows.copy())
        self._stirred_count += len(rows) + PAGE_ROWS
        if self._stirred_count > 4 * (len(self._table) + PAGE_ROWS * BOOK_PAGES):
            self._stirred, self._stirred_count = [distinct(*self._stirred)], 0

    def _spoil(self, rows: Ints) -> None:
        self._spoiled.update((rows // PAGE_ROWS).tolist())

    def _catch_up(self) -> None:
        view, switched = self._table.view, self._switched
        if len(switched):
            self._stirred.append(switched.view.copy())
            switched.resize(0)
        if self._numbering != self._table.numbering or self._switches_lost:
            self._books, self._moving = (), np.flatnonzero(_moves(view, slice(None)))
            self._spoiled = set(range(_page_count(len(view))))
            self._switches_lost[()] = False
        elif self._stirred:
            self._sort_out(distinct(*self._stirred))
        self._stirred, self._stirred_count, self._numbering = [], 0, self._table.numbering

    def _sort_out(self, rows: Ints) -> None:
        """A body that starts or stops spoils its page too, so copies that share a page agree on who moves."""
        moving, moves = self._moving, _moves(self._table.view, rows)
        places = moving.searchsorted(rows)
        moved = moving.searchsorted(rows, "right") > places
        self._spoil(rows[~(moved & moves)])
        if len(stopped := places[moved > moves]):
            moving = np.delete(moving, stopped)
        if len(started := rows[moves > moved]):
            moving = np.concatenate([moving, started])
            moving.sort(kind="stable")
        self._moving = moving

    def copy(self) -> BodyCopy:
        self._catch_up()
        table = self._table
        if self._spoiled:
            self._books = _rewritten(self._books, Rows(table.view, table.objects), self._spoiled)
            self._spoiled = set()
        return BodyCopy(len(table), self._books, self._moving, _heads(table.view)[self._moving])

    def differences(self, copy: BodyCopy) -> tuple[Ints, Rows]:
        """The rows of the pages that differ, and their content. Other rows differ in their motion alone."""
        self._catch_up()
        if self._books is copy.books and not self._spoiled:
            return NO_ROWS, _NOTHING
        numbers = set(self._spoiled)
        for book, (mine, theirs) in enumerate(zip_longest(self._books, copy.books, fillvalue=())):
            if mine is not theirs:
                numbers.update(
                    compress(count(book * BOOK_PAGES), map(is_not, theirs, chain(mine, repeat(None))))
                )
        pages = sorted(number for number in numbers if number * PAGE_ROWS < copy.length)
        if not pages:
            return NO_ROWS, _NOTHING
        content = _joined([copy.books[page // BOOK_PAGES][page % BOOK_PAGES] for page in pages])
        rows = np.concatenate([np.arange(page * PAGE_ROWS, (page + 1) * PAGE_ROWS) for page in pages])
        return rows[: len(content.records)], content

    def put(self, copy: BodyCopy, rows: Ints, content: Rows) -> None:
        """Make the table equal to a copy, given their `differences`. It may be repeated."""
        table = self._table
        if len(rows) or len(table) != copy.length:
            table.overwrite(copy.length, rows, content)
        _heads(table.view)[copy.moving] = copy.heads
        self._books, self._moving, self._spoiled = copy.books, copy.moving, set()
        self._numbering = table.numbering


def distinct(*rows: Ints) -> Ints:
    """Each of the rows once, ascending. A stable sort is quick on runs that are sorted already."""
    merged = np.concatenate(rows, dtype=np.int64)
    merged.sort(kind="stable")
    first = np.ones(len(merged), bool)
    first[1:] = merged[1:] != merged[:-1]
    return merged[first]


def _moves(records: Column, rows: Ints | slice) -> Column:
    moves: Column = records["alive"][rows] & (records["motion"][rows] != STATIC) & ~records["asleep"][rows]
    return moves


def _heads(records: Column) -> Column:
    return np.ndarray(len(records), _HEAD, records.view(np.uint8), 0, (records.itemsize,))


def _page_count(length: int) -> int:
    return -(-length // PAGE_ROWS)


def _rewritten(books: Books, table: Rows, pages: set[int]) -> Books:
    """The same books, but for these pages, which are copied anew. They may lengthen the last book."""
    length, data = len(table.records), as_bytes(table.records)
    opened: dict[int, list[Page]] = {}
    for number in sorted(pages):
        rows, (book, place) = (
            slice(number * PAGE_ROWS, min((number + 1) * PAGE_ROWS, length)),
            divmod(number, BOOK_PAGES),
        )
        if book not in opened:
            opened[book] = list(books[book]) if book < len(books) else []
        objects = {name: column[rows].copy() for name, column in table.objects.items()}
        opened[book][place : place + 1] = [Page(data[rows].tobytes(), objects)]
    shelf = list(books)
    for book, content in opened.items():
        shelf[book : book + 1] = [tuple(content)]
    return tuple(shelf)


_NOTHING = Rows(np.zeros(0, BodyState.dtype()), {name: np.zeros(0, object) for name in ("shape", "name")})


def _joined(pages: list[Page]) -> Rows:
    records = np.frombuffer(bytearray().join(page.records for page in pages), BodyState.dtype())
    objects = {
        name: np.concatenate([empty, *(page.objects[name] for page in pages)])
        for name, empty in _NOTHING.objects.items()
    }
    return Rows(records, objects)
