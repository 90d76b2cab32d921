"""Whole records in a kernel: on its stack, copied, laid over an array, shared by threads, or prefetched."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from jostle.native.language.backend import I64, context
from jostle.native.language.lanes import Gathered, each_of
from jostle.native.language.references import Place, Reference, offset_by, read
from jostle.native.language.values import Value, componentwise, convert
from jostle.native.runtime.layout import Inline, Layout, Long, Wide, layout_of
from jostle.native.runtime.machine import LANES
from jostle.native.runtime.records import CACHE_LINE, Array, Record

T = TypeVar("T")
ATOMIC_SPACING = 2 * CACHE_LINE  # Apple's cache lines are so long, and Intel fetches its own in pairs.


def address_of(record: Any) -> int:
    """Where a record lies, in Python or in a kernel."""
    if isinstance(record, Reference):
        return convert(record._place.pointer, I64)  # type: ignore[return-value]
    return record._address  # type: ignore[no-any-return]


def overlay(kind: type[T], memory: Array[Any], index: int, width: int = LANES) -> T:
    """A record of lanes that starts at an item of an array, and runs on over the next ones."""
    items: Any = memory
    return read(items._item(index), Wide(layout_of(kind), width))  # type: ignore[no-any-return]


def overlay_record(kind: type[T], memory: Array[Any], index: int) -> T:
    """A plain record that starts at an item of an array, and runs on over the next ones."""
    items: Any = memory
    return read(items._item(index), layout_of(kind))  # type: ignore[no-any-return]


def _on_stack(layout: Layout) -> Any:
    return read(Place(Value(context.backend.allocate(layout.dtype.itemsize))), layout)


def local(kind: type[T]) -> T:
    """A record on the calling kernel's stack. Its fields start with any value."""
    return _on_stack(layout_of(kind))  # type: ignore[no-any-return]


def local_array(kind: type[T], count: int) -> Array[T]:
    """An array of constant length on the calling kernel's stack. Its items start with any value."""
    return _on_stack(Inline(layout_of(kind), count))  # type: ignore[no-any-return]


def _size_of(record: Any) -> int:
    return int(record._layout.dtype.itemsize * record._place.stride)


def copy_record(target: T, source: T) -> None:
    """Copy a record's bytes. Both then share the items of its growable arrays."""
    records: Any = target, source
    context.backend.copy(records[0]._place.pointer.code, records[1]._place.pointer.code, _size_of(target))


def zero_record(record: Any) -> None:
    context.backend.zero(record._place.pointer.code, _size_of(record))


class Atomic(Record, padding=ATOMIC_SPACING):
    """An integer that threads share. It fills a cache line, so that it does not slow its neighbors down."""

    value: Long

    def _apply(self, operation: str, *operands: int) -> Any:
        pointer = self._place.pointer.code  # type: ignore[attr-defined]
        return context.backend.atomic(operation, pointer, *(convert(number, I64).code for number in operands))

    def get(self) -> Any:
        """Load with acquire ordering: all that was written before the matching `set` can be seen."""
        return Value(self._apply("load"))

    def set(self, value: int) -> None:
        """Store with release ordering."""
        self._apply("store", value)

    def swap(self, value: int) -> Any:
        """Store a value, and give the one before."""
        return Value(self._apply("swap", value))

    def compare_and_swap(self, old: int, new: int) -> Any:
        """Store `new` only if the value is still `old`, and tell whether it was."""
        return Value(self._apply("compare_and_swap", old, new))


def prefetch(record: Any, lines: int = 1, skip: int = 0) -> None:
    """Ask for some cache lines of a record, or of each gathered one, without waiting for them."""
    for each in each_of(record) if isinstance(record._place, Gathered) else [record]:
        for line in range(skip, skip + lines):
            context.backend.prefetch(offset_by(each._place.pointer, line * CACHE_LINE).code)


def prefetch_block(records: Array[Any], first: int) -> None:
    """Ask for the records of the block after the one that begins at `first`."""
    items: Any = records
    lines = LANES * items.layout.item.dtype.itemsize // CACHE_LINE
    prefetch(records[first], lines, skip=lines)


@dataclass(frozen=True)
class _Prefetching:
    """A place in a block of lanes. Its first load or store also asks for the memory some way ahead."""

    place: Place
    distance: int  # bytes
    offset: int = 0
    asked: set[int] = field(default_factory=set)  # the cache lines of the block that have done so

    @property
    def pointer(self) -> Value:
        return self.place.pointer

    def moved(self, offset: int) -> "_Prefetching":
        return replace(self, place=self.place.moved(offset), offset=self.offset + offset * self.place.stride)

    def detached(self) -> Place:
        return self.place

    def _ask(self) -> None:
        if self.offset // CACHE_LINE not in self.asked:
            self.asked.add(self.offset // CACHE_LINE)
            context.backend.prefetch(offset_by(self.pointer, self.distance).code)

    def load(self, dtype: np.dtype[Any]) -> Any:
        self._ask()
        return self.place.load(dtype)

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        self._ask()
        self.place.store(dtype, number)


def prefetching(block: T, length: int) -> T:
    """A record of lanes that prefetches each field that is used from a next one, `length` numbers on.

    So a loop over blocks asks for just the memory that it needs, and evenly. Use it within one formula.
    """
    own: Any = block
    return Reference(_Prefetching(own._place, 4 * length * own._place.stride), own._layout)  # type: ignore[return-value]


def memory_barrier() -> None:
    """Have what follows read memory anew. Otherwise LLVM keeps what was read by spilling it to the stack."""
    context.backend.memory_barrier()


def value_barrier(values: T) -> T:
    """The same lanes, computed by now. LLVM would put that off, and keep all their inputs on the stack."""

    def pin(value: Any) -> Any:
        if not (isinstance(value, Value) and value.width):
            return value
        return Value(context.backend.value_barrier(value.code))

    return componentwise(pin, values)  # type: ignore[no-any-return]
