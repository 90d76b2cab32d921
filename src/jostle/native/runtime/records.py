"""Records and arrays as Python sees them. Python owns their memory; kernels get its address.

A record is a view of one item of a structured NumPy array. Kernels never allocate: one that lacks room notes
it in the array's header and returns, Python calls `make_room`, and the kernel runs again.
"""

from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from jostle.native.runtime.layout import GATHER_BYTES, Growable, Inline, Layout, Number, Pointer, Struct

T = TypeVar("T")
CACHE_LINE = 64  # bytes
DATA_WORD, COUNT_WORD, CAPACITY_WORD, WANTED_WORD = range(4)  # an array's header, as in `Growable`


def aligned_zeros(count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array of zeros that starts on a cache line."""
    raw = np.zeros(count * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(count, dtype, raw, -raw.ctypes.data % CACHE_LINE)


class Array(Generic[T]):
    """A list of numbers, vectors or records. Only Python can make room in it.

    In Python, `view` is the items as a NumPy array, valid until the array next grows. In a kernel it is
    indexed, and the methods that lengthen it report a lack of room; the kernel then returns `RETRY`.
    """

    def __init__(self, layout: Layout, header: NDArray[Any]) -> None:
        self._dtype, self._header = layout.dtype, header.reshape(1).view(np.int64)
        self._storage: NDArray[Any] = np.zeros(0, layout.dtype)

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
            larger = aligned_zeros(max(count + count // 4, 2 * min(len(self._storage), 2**16)), self._dtype)
            larger[: len(self.view)] = self.view  # the rest takes no memory until it is written
            # No call comes between these three stores, so Ctrl-C cannot leave the header on freed memory.
            header, address, capacity = self._header, larger.ctypes.data, len(larger)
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
    _parts: dict[str, Any]
    _address: int

    def __init__(self, **fields: Any) -> None:
        self._bind(aligned_zeros(1, self.dtype()).reshape(()))
        for name, value in fields.items():
            setattr(self, name, value)

    def __init_subclass__(cls, padding: int = GATHER_BYTES) -> None:
        cls._padding = padding

    @classmethod
    def heading(cls, lines: int) -> Self:
        """One at the start of so many cache lines, the rest of which its arrays may `borrow`."""
        memory, record = np.zeros((lines + 1) * CACHE_LINE, np.uint8), object.__new__(cls)
        start = memory.ctypes.data
        record._bind(np.ndarray((), cls.dtype(), memory, -start % CACHE_LINE), start + -start % CACHE_LINE)
        return record

    @classmethod
    def dtype(cls) -> np.dtype[Any]:
        """The structured NumPy type. A `Mat3` reads as 3 × 3 with its columns as rows."""
        return Struct(cls).dtype

    def _bind(self, memory: NDArray[Any], address: int = 0) -> None:
        """Become a view of some memory."""
        vars(self).update(_memory=memory, _address=address or memory.ctypes.data, _parts={})

    def _read(self, name: str) -> Any:
        """A field. Inner records and arrays are wrapped once and kept, as they own memory of their own."""
        if name in self._parts:
            return self._parts[name]
        layout = Struct(type(self)).fields.get(name)
        if layout is None:
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")
        if isinstance(layout, Number):
            return self._memory[name].item()
        if isinstance(layout, Pointer):
            return None
        if isinstance(layout, Growable | Struct):
            self._parts[name] = _wrap(layout, self._memory[name])
        elif isinstance(layout, Inline) and isinstance(layout.item, Struct):
            self._parts[name] = [_wrap(layout.item, self._memory[name][i, ...]) for i in range(layout.count)]
        return self._parts.get(name, self._memory[name])

    def _write(self, name: str, value: Any) -> None:
        """Assign to a field. A `Ref` also keeps its target alive."""
        layout = Struct(type(self)).fields[name]
        if isinstance(layout, Growable):
            self._read(name).assign(value)
        elif isinstance(layout, Pointer):
            self._parts[name], self._memory[name] = value, value._address
        else:
            self._memory[name] = value

    def _contents(self) -> Iterator[Any]:
        """The records and arrays within this record."""
        for name, layout in Struct(type(self)).fields.items():
            if isinstance(layout, Growable | Struct | Inline):
                found = self._read(name)
                for part in found if isinstance(found, list) else [found]:
                    if isinstance(part, Record | Array):
                        yield part
                    if isinstance(part, Record):
                        yield from part._contents()

    def make_room(self) -> bool:
        """Grow every array within that a kernel found too small. Says whether there was one."""
        if "_arrays" not in vars(self):
            arrays = [part for part in self._contents() if isinstance(part, Array)]
            starts = np.array([array._header.ctypes.data - self._address for array in arrays], np.int64) // 8
            words = np.ndarray(self._memory.nbytes // 8, np.int64, self._memory)
            vars(self)["_arrays"] = (
                arrays,
                words,
                np.add.outer([COUNT_WORD, CAPACITY_WORD, WANTED_WORD], starts),
            )
        arrays, words, places = vars(self)["_arrays"]
        count, capacity, wanted = words[places]  # A step has hundreds of arrays, so look at all at once.
        return sum(arrays[i]._grow_as_asked() for i in ((count > capacity) | wanted).nonzero()[0]) > 0


class CacheLine(Record, padding=CACHE_LINE):
    """A unit of memory for arrays to `borrow`."""

    start: int


# Set outside the class, so that type checkers know only the declared fields.
setattr(Record, "__getattr__", Record._read)  # noqa: B010
setattr(Record, "__setattr__", Record._write)  # noqa: B010


def _wrap(layout: Growable | Struct, memory: NDArray[Any]) -> Any:
    """The Python object for an array or a record that lies inside another record."""
    if isinstance(layout, Growable):
        return Array(layout.item, memory)
    record: Any = object.__new__(layout.cls)
    record._bind(memory)
    return record
