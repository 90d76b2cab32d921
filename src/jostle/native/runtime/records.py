"""Records and arrays as Python sees them. Python owns their memory; kernels get its address.

A record is a view of one item of a structured NumPy array. Kernels never allocate: one that lacks room notes
it in the array's header and returns, Python calls `make_room`, and the kernel runs again.
"""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from jostle.native.runtime.layout import GATHER_BYTES, Growable, Inline, Layout, Number, Pointer, Struct

T = TypeVar("T")
Path = tuple[str | int, ...]  # the fields and indices that lead from a record to a part of it
CACHE_LINE = 64  # bytes
HEADER_WORDS = 4  # in an array's header, as in `Growable`
DATA_WORD, COUNT_WORD, CAPACITY_WORD, WANTED_WORD = range(HEADER_WORDS)


def aligned_zeros(count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array of zeros that starts on a cache line."""
    return np.ndarray(count, dtype, _aligned_bytes(count * dtype.itemsize)[0])


def _aligned_bytes(size: int) -> tuple[NDArray[np.uint8], int]:
    """At least so many bytes of zeros that start on a cache line, and their address."""
    raw = np.zeros(size + 2 * CACHE_LINE, np.uint8)  # A load of lanes may run on past the end.
    address = ctypes.addressof(ctypes.c_char.from_buffer(raw.data))  # sooner than `raw.ctypes` tells it
    skipped = -address % CACHE_LINE
    return raw[skipped:], address + skipped


class Array(Generic[T]):
    """A list of numbers, vectors or records. Only Python can make room in it.

    In Python, `view` is the items as a NumPy array, valid until the array next grows. In a kernel it is
    indexed, and the methods that lengthen it report a lack of room; the kernel then returns `RETRY`.
    """

    def __init__(self, layout: Layout, header: NDArray[Any]) -> None:
        self._dtype, self._header = layout.dtype, np.ndarray(HEADER_WORDS, np.int64, header)
        self._storage: NDArray[Any] = np.ndarray(0, self._dtype)

    def __len__(self) -> int:
        return int(self._header[COUNT_WORD])

    def __getitem__(self, index: int) -> T:
        return self.view[index]  # type: ignore[no-any-return]

    def __setitem__(self, index: int, item: T) -> None:
        self.view[index] = item

    @property
    def count(self) -> int:
        """Its length. A formula must ask so, as `len` gives only Python's own integers."""
        return len(self)

    @property
    def view(self) -> NDArray[Any]:
        return self._storage[: self._header[COUNT_WORD]]

    @property
    def fits(self) -> bool:
        """Whether every item that was asked for has room."""
        return len(self) <= len(self._storage)

    def adopt(self, items: NDArray[Any]) -> None:
        """Point at a contiguous NumPy array of exactly the items' type, without a copy."""
        if items.dtype != self._dtype.base or items.shape[1:] != self._dtype.shape:
            raise TypeError(f"expected items of {self._dtype}, not {items.dtype} {items.shape[1:]}")
        if not items.flags.c_contiguous:
            raise TypeError("expected a contiguous array")
        self._storage, self._header[:] = items, (items.ctypes.data, len(items), len(items), 0)

    def assign(self, items: Any) -> None:
        """Replace the contents with a copy of any array-like."""
        count = len(items)
        if count > len(self._storage):
            self.reserve(count)
        self._header[COUNT_WORD], self._storage[:count] = count, items

    def reserve(self, count: int) -> bool:
        """Make room for so many items, keeping the items. Room that is used for the first time is zero."""
        if count > len(self._storage):
            capacity = max(count + count // 4, 2 * min(len(self._storage), 2**16))
            memory, address = _aligned_bytes(capacity * self._dtype.itemsize)
            if len(kept := self.view):  # The rest takes no memory until it is written.
                memory[: kept.nbytes] = kept.reshape(-1).view(np.uint8)  # NumPy copies records far slower.
            larger, header = np.ndarray(capacity, self._dtype, memory), self._header
            # No call comes between these three stores, so Ctrl-C cannot leave the header on freed memory.
            self._storage, header[DATA_WORD], header[CAPACITY_WORD] = larger, address, capacity
        return True

    def resize(self, count: int) -> bool:
        """Set the length, keeping the items."""
        self.reserve(count)
        self._header[COUNT_WORD] = count
        return True

    def _grow_as_asked(self) -> bool:
        """Make the room that a kernel found missing, and say whether there was any to make."""
        _, count, capacity, wanted = self._header.tolist()
        if wanted:
            self._header[WANTED_WORD] = 0
        return (count > capacity or wanted > capacity) and self.reserve(max(count, wanted))

    def append(self, item: T) -> bool:
        """Add an item, if there is room. It is counted either way."""
        self[self.claim(1)] = item
        return True

    def claim(self, count: int) -> int:
        """Lengthen the array, atomically in a kernel. Gives the first new index, or −1 for no room."""
        self.resize(len(self) + count)
        return len(self) - count

    def push(self, item: T) -> None:
        """Add an item for which there is known to be room."""
        self.append(item)

    def borrow(self, address: int, capacity: int) -> int:
        """In a kernel: become an empty array in memory that another owns. Gives the next free cache line."""
        raise TypeError("only a kernel can borrow memory")

    def swap(self, other: "Array[T]") -> None:
        """Trade contents with another array, without a copy. Python must have called `pair_with`."""
        self._header[:], other._header[:] = other._header.copy(), self._header.copy()

    def pair_with(self, other: "Array[T]") -> None:
        """Let kernels swap these two arrays, which are still empty."""
        storages = {0: self._storage}
        for array, partner in (self, other), (other, self):
            vars(array).update(_storages=storages, _partner=partner._header)
            array.__class__ = _SwappedArray


class _SwappedArray(Array[T]):
    """One of two arrays that kernels swap. It finds its storage by the address in its header."""

    _storages: dict[int, NDArray[Any]]
    _partner: NDArray[Any]

    @property
    def _storage(self) -> NDArray[Any]:
        return self._storages[self._header[DATA_WORD]]

    @_storage.setter
    def _storage(self, items: NDArray[Any]) -> None:
        for unused in self._storages.keys() - {self._header[DATA_WORD], self._partner[DATA_WORD]}:
            del self._storages[unused]
        self._storages[items.ctypes.data] = items


class Record:
    """A C struct, declared by annotations (see `layout`), with all fields zero at first.

    In a kernel a record is a reference. Its methods and properties are formulas, or kernels if marked.
    """

    _padding = GATHER_BYTES
    _memory: NDArray[Any]
    _address: int

    def __init__(self, **fields: Any) -> None:
        self._bind_to_zeros(self.dtype().itemsize)
        for name, value in fields.items():
            setattr(self, name, value)

    def __init_subclass__(cls, padding: int = GATHER_BYTES) -> None:
        cls._padding = padding

    @classmethod
    def heading(cls, lines: int) -> Self:
        """One at the start of so many cache lines, the rest of which its arrays may `borrow`."""
        record = object.__new__(cls)
        record._bind_to_zeros(lines * CACHE_LINE)
        return record

    @classmethod
    @functools.cache
    def dtype(cls) -> np.dtype[Any]:
        """The structured NumPy type. A `Mat3` reads as 3 × 3 with its columns as rows."""
        return Struct(cls).dtype

    def _bind_to_zeros(self, size: int) -> None:
        """Become the start of so many new bytes."""
        memory, address = _aligned_bytes(size)
        vars(self).update(_memory=np.ndarray((), self.dtype(), memory), _address=address)

    def _read(self, name: str) -> Any:
        """A field. Inner records and arrays own memory, so they are wrapped once and kept as attributes."""
        layout, offset = _fields_of(type(self)).get(name, (None, 0))  # type: ignore[arg-type]
        if layout is None:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        if isinstance(layout, Number):
            return self._memory[name].item()
        if isinstance(layout, Pointer):
            return None
        memory, address = self._memory[name], self._address + offset
        if isinstance(layout, Growable):
            return vars(self).setdefault(name, Array(layout.item, memory))
        if isinstance(layout, Struct):
            return vars(self).setdefault(name, _wrap(layout, memory, address))
        if isinstance(layout, Inline) and isinstance(item := layout.item, Struct):
            items = [_wrap(item, memory[i, ...], address + i * memory.itemsize) for i in range(layout.count)]
            return vars(self).setdefault(name, items)
        return memory

    def _write(self, name: str, value: Any) -> None:
        """Assign to a field. A `Ref` also keeps its target alive."""
        layout = _fields_of(type(self))[name][0]  # type: ignore[arg-type]
        if isinstance(layout, Growable):
            getattr(self, name).assign(value)
        elif isinstance(layout, Pointer):
            vars(self)[name], self._memory[name] = value, value._address
        else:
            self._memory[name] = value

    def _array_at(self, path: Path) -> Array[Any]:
        part: Any = self
        for step in path:
            part = getattr(part, step) if isinstance(step, str) else part[step]
        return part  # type: ignore[no-any-return]

    def make_room(self) -> bool:
        """Grow every array within that a kernel found too small. Says whether there was one."""
        paths, places = arrays_in(type(self))  # type: ignore[arg-type]
        words = np.ndarray(self._memory.nbytes // 8, np.int64, self._memory)
        count, capacity, wanted = words[places]  # A step has a hundred arrays, so look at all at once.
        asking = ((count > capacity) | wanted).nonzero()[0].tolist()
        return sum(self._array_at(paths[i])._grow_as_asked() for i in asking) > 0


@functools.cache
def _fields_of(kind: type[Record]) -> dict[str, tuple[Layout, int]]:
    """The layout and the offset of each field."""
    return {name: (layout, Struct(kind).offset(name)) for name, layout in Struct(kind).fields.items()}


def _headers(layout: Layout, path: Path, offset: int) -> Iterator[tuple[Path, int]]:
    """The path and the offset of each array's header within a layout."""
    if isinstance(layout, Growable):
        yield path, offset
    elif isinstance(layout, Struct):
        for name, inner in layout.fields.items():
            yield from _headers(inner, (*path, name), offset + layout.offset(name))
    elif isinstance(layout, Inline) and isinstance(layout.item, Struct):
        for i in range(layout.count):
            yield from _headers(layout.item, (*path, i), offset + i * layout.item.dtype.itemsize)


@functools.cache
def arrays_in(kind: type[Record]) -> tuple[list[Path], NDArray[np.int64]]:
    """The paths of the arrays in a record, and the words that hold their counts, capacities and wants."""
    offsets = dict(_headers(Struct(kind), (), 0))
    starts = np.array(list(offsets.values()), np.int64) // 8
    return list(offsets), np.add.outer([COUNT_WORD, CAPACITY_WORD, WANTED_WORD], starts)


class CacheLine(Record, padding=CACHE_LINE):
    """A unit of memory for arrays to `borrow`."""

    start: int


# Set outside the class, so that type checkers know only the declared fields.
setattr(Record, "__getattr__", Record._read)  # noqa: B010
setattr(Record, "__setattr__", Record._write)  # noqa: B010


def _wrap(layout: Struct, memory: NDArray[Any], address: int) -> Any:
    """The Python object for a record that lies inside another record."""
    record: Any = object.__new__(layout.cls)
    vars(record).update(_memory=memory, _address=address)
    return record
