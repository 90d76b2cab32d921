"""Records and arrays as kernels see them: references, whose fields and items are loads and stores.

A reference is an address with a layout. Reading a field moves the address by the field's offset. A number
or a vector is then loaded, while a record or an array gives another reference.
"""

import functools
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self

import numpy as np

from jostle.native.language.backend import BOOL, F32, F64, I8, I32, I64, POINTER, U32, context
from jostle.native.language.functions import select
from jostle.native.language.values import Value, convert
from jostle.native.runtime.layout import Growable, Inline, Layout, Number, Pointer, Struct, Vector, Wide
from jostle.native.runtime.machine import BOUNDS_CHECKS
from jostle.native.runtime.records import CACHE_LINE

STORED_AS = {np.dtype(element): element for element in (I8, I32, I64, F32, F64)}
STORED_AS |= {np.dtype(BOOL): I8, np.dtype(U32): I32}
HEADER_WORD = np.dtype(I64)  # the type of each field of an array's header
ITEMS_PRINTED = 8


def fail_if(condition: Any) -> None:
    """Leave the kernel, so that Python gets an `IndexError`."""
    context.backend.fail_if(convert(condition, BOOL).code)


def offset_by(pointer: Value, size: Any) -> Value:
    """A pointer moved by so many bytes."""
    backend = context.backend
    code = backend.constant(size, I64) if type(size) is int else convert(size, I64).code
    return Value(backend.offset(pointer.code, code))


@dataclass(frozen=True)
class Place:
    """The address of a field or of an item."""

    pointer: Value
    stride = 1  # more inside a block of lanes, where each number is followed by its neighbors
    width = 0  # how many of those are read at once; 0 for one number

    def moved(self, offset: Any) -> Self:
        return type(self)(offset_by(self.pointer, offset * self.stride))

    def load(self, dtype: np.dtype[Any]) -> Any:
        """The number or the lanes here. A lone integer of any size is widened to 64 bits."""
        code = context.backend.load(self.pointer.code, STORED_AS[dtype], self.width)
        if self.width or dtype.kind == "f":
            return Value(code)
        if dtype.kind == "u":
            return Value(context.backend.convert(code, U32, I64))
        return convert(Value(code), BOOL if dtype.kind == "b" else I64)

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        context.backend.store(self.pointer.code, convert(number, STORED_AS[dtype], self.width).code)

    def follow(self, layout: Layout) -> "Place":
        """Where the pointer that is stored here points."""
        return Place(Value(context.backend.load(self.pointer.code, POINTER)))

    def point_to(self, target: "Place") -> None:
        context.backend.store(self.pointer.code, target.pointer.code)


@functools.cache
def place_in_block(stride: int, width: int) -> type[Place]:
    """The kind of place that is one lane of a block, or all of them. Kernels take it as a constant."""
    return type(f"Place{width}of{stride}", (Place,), {"stride": stride, "width": width})


def read(place: Any, layout: Layout) -> Any:
    """What lies at a place: a loaded number or vector, or a reference to anything larger."""
    match layout:
        case Number(dtype):
            return place.load(dtype)
        case Vector(cls, part):
            return cls(*(read(place.moved(i * part.dtype.itemsize), part) for i in range(layout.count)))
        case Struct():
            return Reference(place, layout)
        case Pointer(target):
            return read(place.follow(target), target)
        case Wide(item, width):
            return read(place_in_block(width, width)(place.pointer), item)
    return ArrayReference(place, layout)


def write(place: Any, layout: Layout, value: Any) -> None:
    """Store a number, a vector or the address of a record."""
    match layout:
        case Number(dtype):
            place.store(dtype, value)
        case Vector(_, part):
            parts = [getattr(value, field.name) for field in fields(value)] if is_dataclass(value) else value
            for i, component in enumerate(parts):
                write(place.moved(i * part.dtype.itemsize), part, component)
        case Pointer():
            place.point_to(value._place)
        case Wide(item, width):
            write(place_in_block(width, width)(place.pointer), item, value)
        case _:
            raise TypeError("records and arrays cannot be assigned: use copy_record()")


def _describe(place: Any, layout: Layout) -> str:
    """A field or an item, for printing. Pointers are not followed, as they may be null or form a circle."""
    match layout:
        case Pointer():
            return "<Ref>"
        case Growable():
            return "<Array>"
    return repr(read(place, layout))


@dataclass(eq=False, repr=False)
class Reference:
    """A record in memory. It has the fields and the methods of the record's class."""

    _place: Any
    _layout: Struct

    def __getattr__(self, name: str) -> Any:
        layout = self._layout
        if name in layout.fields:
            return read(self._place.moved(layout.offset(name)), layout.fields[name])
        member = getattr(layout.cls, name)
        return member.__get__(self) if hasattr(member, "__get__") else member

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            vars(self)[name] = value
        else:
            write(self._place.moved(self._layout.offset(name)), self._layout.fields[name], value)

    def __dir__(self) -> list[str]:
        return [*self._layout.fields, *dir(self._layout.cls)]

    def __repr__(self) -> str:
        layout = self._layout
        place = self._place if isinstance(self._place, Place) else self._place.detached()
        parts = (f"{n}={_describe(place.moved(layout.offset(n)), kind)}" for n, kind in layout.fields.items())
        return f"{layout.cls.__name__}({', '.join(parts)})"


@dataclass(frozen=True, repr=False)
class ArrayReference:
    """An array in memory: the items themselves if they are stored in place, otherwise its header.

    Its methods are the kernels' side of those of `Array`, which says what they do.
    """

    place: Any
    layout: Inline | Growable

    def _header(self, field: str) -> Any:
        return self.place.moved(Growable.dtype.fields[field][1])  # type: ignore[index]

    @property
    def _capacity(self) -> Any:
        return self.count if isinstance(self.layout, Inline) else self._header("capacity").load(HEADER_WORD)

    @property
    def start(self) -> Any:
        """The place of the first item."""
        return self.place if isinstance(self.layout, Inline) else self.place.follow(self.layout.item)

    def check(self, index: Any) -> None:
        """An index may lie past the count, as kernels fill an array before they resize it."""
        if BOUNDS_CHECKS:
            context.backend.check_index(convert(index, I64).code, convert(self._capacity, I64).code)

    def _item(self, index: Any) -> Any:
        """The place of an item."""
        self.check(index)
        return self.start.moved(index * self.layout.item.dtype.itemsize)

    def __getitem__(self, index: Any) -> Any:
        return read(self._item(index), self.layout.item)

    def __setitem__(self, index: Any, value: Any) -> None:
        write(self._item(index), self.layout.item, value)

    def __iter__(self) -> Any:
        return (self[index] for index in range(self.count))

    def __repr__(self) -> str:
        count = int(self.count)
        shown = range(min(count, int(self._capacity), ITEMS_PRINTED))
        parts = [_describe(self._item(i), self.layout.item) for i in shown]
        return f"[{', '.join(parts + [f'... {count} in all'] * (count > len(parts)))}]"

    @property
    def count(self) -> Any:
        inline = self.layout
        return inline.count if isinstance(inline, Inline) else self._header("count").load(HEADER_WORD)

    @property
    def fits(self) -> Any:
        return self.count <= self._capacity

    def resize(self, count: Any) -> Any:
        self._header("count").store(HEADER_WORD, count)
        return self.fits

    def reserve(self, count: Any) -> Any:
        """Only a lack of room is noted, or Python would later grow an array that nothing waits for."""
        fits = count <= self._capacity
        self._header("wanted").store(HEADER_WORD, select(fits, 0, count))
        return fits

    def push(self, item: Any) -> None:
        index = self.count
        self[index] = item
        self.resize(index + 1)

    def append(self, item: Any) -> Any:
        index = self.count
        fits = self.resize(index + 1)
        context.backend.if_any(fits.code, lambda: self.__setitem__(index, item), likely=True)
        return fits

    def swap(self, other: "ArrayReference") -> None:
        backend = context.backend
        words = [
            [array._header(name).pointer.code for array in (self, other)]
            for name in Growable.dtype.names or ()
        ]
        for mine, theirs in words:  # not typed, as one of them is a pointer
            first, second = backend.load(mine, I64, typed=False), backend.load(theirs, I64, typed=False)
            backend.store(mine, second, typed=False)
            backend.store(theirs, first, typed=False)

    def borrow(self, address: Any, capacity: Any) -> Any:
        context.backend.store(self.place.pointer.code, convert(convert(address, I64), POINTER).code)
        for name, number in ("count", 0), ("capacity", capacity), ("wanted", 0):
            self._header(name).store(HEADER_WORD, number)
        return address + (capacity * self.layout.item.dtype.itemsize + CACHE_LINE - 1 & -CACHE_LINE)

    def claim(self, count: Any) -> Any:
        added, counter = convert(count, I64).code, self._header("count").pointer.code
        first: Any = Value(context.backend.atomic("add", counter, added))
        return select(first + count <= self._capacity, first, -1)
