"""Kernels that pack all that a step can change into one buffer, and unpack it again.

This is native code because a step leaves the CPU's caches cold, which makes many small NumPy calls slow.

A buffer holds, end to end: a `BufferHeader`, every table but that of the bodies, the rows of the bodies that
move, and their heads. A body's head is the leading fields of its record, which are those that a step writes.
"""

import ctypes
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from jostle.constants import COPY_CHUNK_BYTES, COPY_PREFETCH_ROWS
from jostle.native import (
    RETRY,
    Array,
    LazyKernel,
    Long,
    Record,
    Ref,
    ThreadPool,
    address_of,
    copy_record,
    kernel,
    negate,
    parallel,
    prefetch,
    select,
)
from jostle.native.runtime.layout import Struct
from jostle.native.runtime.machine import FAILED
from jostle.state.schema.body import STATIC, BodyState
from jostle.state.schema.component import Column
from jostle.state.schema.tables import SCALARS, TABLES, State

_BODY = Struct(BodyState)
HEAD_SIZE, ROW_SIZE = _BODY.offset("alive"), np.dtype(np.int32).itemsize
HEAD = np.dtype((np.void, HEAD_SIZE))
_PACKED = {name: dtype for name, dtype in TABLES.items() if name != "bodies"}


class BufferHeader(Record):
    """The start of a buffer, from which the place of everything else in it follows."""

    state: State  # its scalars count, and the lengths of its arrays
    moving: Long


HEADER_SIZE = BufferHeader.dtype().itemsize


class MovingRow(Record, padding=ROW_SIZE):
    """A row number as a record, so that the list of moving rows is copied like any table."""

    row: int


class Packer(Record):
    """Keeps the list of a state's moving bodies, and the arguments of the copy that is under way."""

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    memmove: LazyKernel
    moving: Array[MovingRow]  # in no order
    dirty: Array[int]  # rows that may have started or stopped moving
    stale_rows: Array[int]  # those of them that did not move throughout, so that their heads are not packed
    listed: Array[bool]  # for each row, within `scan_dirty`, whether it is among the moving; otherwise false

    # The copy that is under way.
    tables: Long  # the address after the header
    chunks: Long
    unpacking: bool

    @classmethod
    def of(cls, state: State) -> "Packer":
        """Make a packer with no moving bodies yet. `scan_dirty` finds them."""
        packer = cls(state=state, thread_pool=ThreadPool())
        packer.memmove.address = ctypes.cast(ctypes.memmove, ctypes.c_void_p).value or 0
        return packer

    def run(self, function: Any, *arguments: int) -> int:
        """Call one of the kernels below from Python, and grow the arrays whenever it asks for room."""
        while (result := function.native(self._address, *arguments)) == RETRY:
            self.make_room()
            self.state.make_room()
        if result == FAILED:
            raise IndexError(f"an index is out of bounds in the kernel {function.name}")
        return int(result)


def _moves(body: BodyState) -> bool:
    return body.alive & (body.motion != STATIC) & negate(body.asleep)


@kernel
def _add_moving(packer: Packer, row: int) -> None:
    place = len(packer.moving)
    packer.moving.resize(place + 1)
    packer.moving[place].row = row


@kernel
def _classify(packer: Packer, rows: Array[int]) -> None:
    """Decide for some dirty rows whether they move now, and empty their list."""
    bodies, listed = packer.state.bodies, packer.listed
    for i in range(len(rows)):
        row = rows[i]
        if row < len(bodies):
            moves = _moves(bodies[row])
            if not (moves and listed[row]):
                packer.stale_rows.append(row)
            if moves and not listed[row]:
                _add_moving(packer, row)
            listed[row] = moves
    rows.resize(0)


@kernel
def scan_dirty(packer: Packer, recount: int) -> int:
    """Bring `moving` up to date: from the dirty rows or, with `recount`, from every row.

    Returns the size of a buffer. It returns 0 instead while there are `stale_rows` for Python to take, or if
    the list of rows that woke or fell asleep has overflowed.
    """
    state, moving, listed = packer.state, packer.moving, packer.listed
    pending = len(packer.dirty) + len(state.switched)
    if recount:
        if not moving.reserve(len(state.bodies)):
            return RETRY
        moving.resize(0)
        for row in range(len(state.bodies)):
            if _moves(state.bodies[row]):
                _add_moving(packer, row)
        packer.dirty.resize(0)
        packer.stale_rows.resize(0)
        state.switched.resize(0)
        state.switches_lost = False
    elif pending:
        fits = moving.reserve(len(moving) + pending)
        fits &= packer.stale_rows.reserve(len(packer.stale_rows) + pending)
        if not (listed.reserve(len(state.bodies)) & fits):
            return RETRY
        for i in range(len(moving)):
            listed[moving[i].row] = True
        _classify(packer, packer.dirty)
        _classify(packer, state.switched)
        count = 0
        for i in range(len(moving)):
            row = moving[i].row
            moving[count].row = row
            count += select(listed[row], 1, 0)
            listed[row] = False
        moving.resize(count)
    return select(state.switches_lost | (len(packer.stale_rows) > 0), 0, _size(packer))


def _size(packer: Packer) -> int:
    """Add up the bytes that a buffer needs."""
    arrays = [(getattr(packer.state, name), dtype.itemsize) for name, dtype in _PACKED.items()]
    arrays.append((packer.moving, ROW_SIZE + HEAD_SIZE))
    return sum((array.count * size for array, size in arrays), HEADER_SIZE)


@kernel
def _copy(packer: Packer, ours: int, packed: int, size: int) -> None:
    """Copy bytes into a buffer or, when unpacking, out of it."""
    packer.memmove.call(select(packer.unpacking, ours, packed), select(packer.unpacking, packed, ours), size)


@kernel
def _copy_items(packer: Packer, items: Array[Any], size: int, packed: int, start: int, stop: int) -> int:
    """Copy the chunks from `start` to `stop` of an array.

    Returns the address after the array in the buffer.
    """
    first, last = len(items) * start // packer.chunks, len(items) * stop // packer.chunks
    if first < last:
        _copy(packer, address_of(items[first]), packed + first * size, (last - first) * size)
    return packed + len(items) * size


def _copy_tables(packer: Packer, start: int, stop: int) -> int:
    packed = packer.tables
    for name, dtype in _PACKED.items():
        packed = _copy_items(packer, getattr(packer.state, name), dtype.itemsize, packed, start, stop)
    return packed


@kernel
def _copy_chunks(packer: Packer, start: int, stop: int) -> None:
    """Do one thread's part of the copy: some chunks of every table, and of the moving bodies' heads."""
    bodies, moving = packer.state.bodies, packer.moving
    heads = _copy_items(packer, moving, ROW_SIZE, _copy_tables(packer, start, stop), start, stop)
    last = len(moving) * stop // packer.chunks
    for i in range(len(moving) * start // packer.chunks, last):
        prefetch(bodies[moving[min(i + COPY_PREFETCH_ROWS, last - 1)].row], 2)
        _copy(packer, address_of(bodies[moving[i].row]), heads + i * HEAD_SIZE, HEAD_SIZE)


@kernel
def _copy_all(packer: Packer, header: BufferHeader, unpacking: bool) -> None:
    """Divide a copy into chunks, and run them on the thread pool."""
    packer.tables, packer.unpacking = address_of(header) + HEADER_SIZE, unpacking
    packer.chunks = 1 + _size(packer) // COPY_CHUNK_BYTES
    parallel(packer.thread_pool, _copy_chunks, packer, packer.chunks, 1)


@kernel
def pack(packer: Packer, header: BufferHeader) -> None:
    """Fill a buffer of the size that `scan_dirty` has just given."""
    copy_record(header.state, packer.state)
    header.moving = len(packer.moving)
    _copy_all(packer, header, False)


def _reserve_tables(state: State, saved: State) -> bool:
    fits = True
    for name in _PACKED:
        fits = getattr(state, name).reserve(getattr(saved, name).count) & fits
    return fits


def _take_lengths_and_scalars(state: State, saved: State) -> None:
    """Give the state the table lengths, the settings and the time of a saved one."""
    for name in _PACKED:
        getattr(state, name).resize(getattr(saved, name).count)
    for name in SCALARS:
        if isinstance(Struct(State).fields[name], Struct):
            copy_record(getattr(state, name), getattr(saved, name))
        else:
            setattr(state, name, getattr(saved, name))


@kernel
def unpack(packer: Packer, header: BufferHeader, reshaped: int) -> int:
    """Write a buffer back, once the pages have been restored. `reshaped` says whether that changed any."""
    state, saved = packer.state, header.state
    if not (packer.moving.reserve(header.moving) & _reserve_tables(state, saved)):
        return RETRY
    if saved.settings.contact_margin != state.settings.contact_margin:  # it pads every box in the trees
        state.renumbered = True
    if reshaped and (state.has_sleepers or saved.has_sleepers):
        state.has_sleepers, state.new_sleepers = True, True
    _take_lengths_and_scalars(state, saved)
    packer.moving.resize(header.moving)
    _copy_all(packer, header, True)
    return 0


class Allocation(NamedTuple):
    """The memory of a step buffer, which is reused once no snapshot needs it."""

    size: int
    address: int
    memory: Column


class StepBuffer:
    """A buffer that `pack` has filled, and that never changes. Views of it keep it alive."""

    __slots__ = "_allocation", "_spares", "address"

    def __init__(self, packer: Packer, size: int, spares: deque[Allocation]) -> None:
        """Pack the state. The memory comes from the `spares` and returns there, as fresh memory is slow."""
        allocation = spares.pop() if spares else None
        if allocation is None or not size <= allocation.size <= size + size // 4:
            memory = np.empty(size + size // 16, np.uint8)
            allocation = Allocation(len(memory), memory.ctypes.data, memory)
        self.address, self._spares, self._allocation = allocation.address, spares, allocation
        packer.run(pack, self.address)

    def __del__(self) -> None:
        if hasattr(self, "_allocation"):
            self._spares.append(self._allocation)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self._allocation.memory.__array_interface__

    @property
    def scalars(self) -> Column:
        """The header's record of `State`, in which only the scalars are valid."""
        return np.ndarray(1, State.dtype(), np.asarray(self))

    def parts(self) -> dict[str, Column]:
        """Return views of the tables, and of the `moving` rows and their `heads`."""
        data = np.asarray(self)
        header = np.ndarray((), BufferHeader.dtype(), data)
        shapes = {name: (header["state"][name]["count"], dtype) for name, dtype in _PACKED.items()}
        shapes |= {"moving": (header["moving"], np.dtype(np.int32)), "heads": (header["moving"], HEAD)}
        parts, offset = {}, HEADER_SIZE
        for name, (count, dtype) in shapes.items():
            parts[name] = np.ndarray(int(count), dtype, data, offset)
            offset += parts[name].nbytes
        return parts
