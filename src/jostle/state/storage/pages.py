"""Copy-on-write copies of a state, which take time only for the bodies that have moved or changed.

The body table is copied in pages, which never change and which successive copies share. A body that moves
would dirty its page in every step. So its head, which is the leading fields that a step writes, goes into a
`StepBuffer` instead, along with the other tables.
"""

from collections import deque
from itertools import chain, compress, count, repeat, zip_longest
from operator import is_not
from typing import NamedTuple, TypeAlias

import numpy as np

from jostle.checks import Ints
from jostle.constants import DIRECTORY_PAGES, PAGE_ROWS
from jostle.native import ThreadPool
from jostle.state.schema.body import BodyState
from jostle.state.schema.component import Column
from jostle.state.schema.tables import State
from jostle.state.storage.entities import NO_ROWS, Entities, Page, Rows
from jostle.state.storage.step_buffer import HEAD, Allocation, Packer, StepBuffer, scan_dirty, unpack

# The page directory has two levels, so that two copies can skip a whole section of pages that they share.
Directory: TypeAlias = tuple[tuple[Page, ...], ...]


class StateCopy(NamedTuple):
    """An immutable copy of a state: the pages of the body table, and a buffer with all that steps change."""

    length: int  # of the body table
    directory: Directory  # its pages are up to date in everything but the heads of the moving rows
    buffer: StepBuffer

    @classmethod
    def of(cls, state: State, objects: dict[str, Column]) -> "StateCopy":
        """Copy a state that no store owns, and which therefore shares no pages."""
        packer, length = Packer.of(state), len(state.bodies)
        directory = _rewritten((), Rows(state.bodies.view, objects), set(range(_page_count(length))))
        return cls(length, directory, StepBuffer(packer, packer.run(scan_dirty, True), deque()))

    def bodies(self) -> Rows:
        """Assemble the body table from the pages, with the heads of the moving bodies written over them."""
        pages, parts = list(chain.from_iterable(self.directory)), self.buffer.parts()
        data = bytearray().join(page.records for page in pages)
        records = np.frombuffer(data, BodyState.dtype())
        np.ndarray(len(records), HEAD, data, 0, (records.itemsize,))[parts["moving"]] = parts["heads"]
        objects = {
            name: np.concatenate([np.zeros(0, object), *(page.objects[name] for page in pages)])
            for name in ("shape", "name")
        }
        return Rows(records, objects)


class PageTracker:
    """Tracks which pages of a body table are dirty, since it was last copied or restored."""

    def __init__(self, state: State, table: Entities) -> None:
        self._table, self._numbering, self.packer = table, -1, Packer.of(state)
        self._dirty_rows, self._stale_rows = self.packer.dirty, self.packer.stale_rows
        self._switches_lost = state._memory["switches_lost"].data
        self._spares: deque[Allocation] = deque(maxlen=2)
        self._directory: Directory = ()
        self._dirty_pages: set[int] = set()

    def set_thread_pool(self, thread_pool: ThreadPool) -> None:
        """Have these threads do the copying."""
        self.packer.thread_pool = thread_pool

    def mark_dirty(self, rows: Ints, heads_only: bool) -> None:
        """Note rows that are about to be edited. With `heads_only`, their pages may well stay clean."""
        if self._numbering != self._table.numbering:
            return  # no copy yet, or none that shares anything
        if len(self._dirty_rows) > len(self._table):
            self._scan()
        if not heads_only:
            self._dirty_pages.update((rows // PAGE_ROWS).tolist())
        first = self._dirty_rows.claim(len(rows))
        self._dirty_rows.view[first:] = rows

    def _scan(self) -> int:
        """Bring the moving rows and the dirty pages up to date. Returns the size that a step buffer needs."""
        table, packer = self._table, self.packer
        while self._numbering != table.numbering or not (size := packer.run(scan_dirty, False)):
            if self._numbering != table.numbering or self._switches_lost[()]:
                self._directory, self._numbering = (), -1
                self._dirty_pages = set(range(_page_count(len(table))))
                packer.run(scan_dirty, True)
                self._numbering = table.numbering
            else:  # Copies that share a page must agree on which of its bodies move.
                self._dirty_pages.update([row // PAGE_ROWS for row in self._stale_rows.view.tolist()])
                self._stale_rows.resize(0)
        return size

    def copy(self) -> StateCopy:
        """Copy the state, making new pages only for those that are dirty."""
        table, size = self._table, self._scan()
        if self._dirty_pages:
            self._directory = _rewritten(self._directory, Rows(table.view, table.objects), self._dirty_pages)
            self._dirty_pages = set()
        return StateCopy(len(table), self._directory, StepBuffer(self.packer, size, self._spares))

    def differences(self, copy: StateCopy) -> dict[int, Page]:
        """Return the copy's pages that differ from the table, by their first rows.

        Pages are compared by identity. Any other row can differ only in its head.
        """
        self._scan()
        if self._directory is copy.directory and not self._dirty_pages:
            return {}
        numbers = set(self._dirty_pages)
        for section, (mine, theirs) in enumerate(zip_longest(self._directory, copy.directory, fillvalue=())):
            if mine is not theirs:
                numbers.update(
                    compress(count(section * DIRECTORY_PAGES), map(is_not, theirs, chain(mine, repeat(None))))
                )
        return {
            number * PAGE_ROWS: copy.directory[number // DIRECTORY_PAGES][number % DIRECTORY_PAGES]
            for number in sorted(numbers)
            if number * PAGE_ROWS < copy.length
        }

    def put(self, copy: StateCopy, pages: dict[int, Page], reshaped: bool) -> None:
        """Make the state equal to a copy, given the `differences`. It may be repeated."""
        if reshaped:
            self._table.overwrite(copy.length, pages)
        self.packer.run(unpack, copy.buffer.address, reshaped)
        self._directory, self._dirty_pages, self._numbering = copy.directory, set(), self._table.numbering


def rows_in(pages: dict[int, Page]) -> Ints:
    """List all the rows of some pages."""
    if not pages:
        return NO_ROWS
    return np.concatenate([np.arange(first, first + page.length) for first, page in pages.items()])


def _page_count(length: int) -> int:
    return -(-length // PAGE_ROWS)


def _rewritten(directory: Directory, table: Rows, pages: set[int]) -> Directory:
    """Return a directory in which these pages are copied anew and all others are shared. It may be longer."""
    opened: dict[int, list[Page]] = {}
    for number in sorted(pages):
        section, place = divmod(number, DIRECTORY_PAGES)
        if section not in opened:
            opened[section] = list(directory[section]) if section < len(directory) else []
        opened[section][place : place + 1] = [table.page(number * PAGE_ROWS, (number + 1) * PAGE_ROWS)]
    sections = list(directory)
    for section, content in opened.items():
        sections[section : section + 1] = [tuple(content)]
    return tuple(sections)
