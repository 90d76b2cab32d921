"""Records and arrays as kernels see them: references that emit loads and stores."""

import functools
import os
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from jostle.native.compiler.values import (
    BOOL,
    F32,
    F64,
    I8,
    I32,
    I64,
    LANES,
    POINTER,
    Value,
    componentwise,
    convert,
    intrinsic,
    select,
    trace,
)
from jostle.native.runtime.layout import (
    Growable,
    Inline,
    Layout,
    Number,
    Pointer,
    Struct,
    Vector,
    Wide,
    layout_of,
)
from jostle.native.runtime.machine import cpu
from jostle.native.runtime.records import CACHE_LINE, Array

T = TypeVar("T")
BOUNDS_CHECKS = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
STORED_AS = {
    "bool": I8,
    "int8": I8,
    "int32": I32,
    "uint32": I32,
    "int64": I64,
    "float32": F32,
    "float64": F64,
}
REGISTERS = {8: "+avx", 16: "+avx512f"}  # the feature of a CPU that gives it registers of so many lanes
LONG = np.dtype(np.int64)


def fail_if(condition: Any) -> None:
    """Leave the kernel with Numba's error status, which reaches Python as an `IndexError`."""
    with trace.builder.if_then(convert(condition, BOOL).code, likely=False):
        trace.builder.ret(I32(-1))


def _tagged(instruction: Any, element: Any) -> Any:
    """Tell LLVM that values of different types never share memory, so that it can hoist loads."""
    module = trace.builder.module
    kind = module.add_metadata([str(element), module.add_metadata(["jostle"]), I64(0)])
    instruction.set_metadata("tbaa", module.add_metadata([kind, kind, I64(0)]))
    return instruction


def offset_by(pointer: Value, offset: Any) -> Value:
    index = convert(offset, I64).code
    return Value(trace.builder.gep(pointer.code, [index], inbounds=True, source_etype=I8))


@dataclass(frozen=True)
class Place:
    """An address that holds one number in each field."""

    pointer: Value
    stride = 1  # more inside a block of lanes, where each number is followed by its neighbors
    width = 0  # how many of those are read at once; 0 for one number

    def moved(self, offset: Any) -> "Place":
        return replace(self, pointer=offset_by(self.pointer, offset * self.stride))

    def load(self, dtype: np.dtype[Any]) -> Any:
        element = STORED_AS[dtype.name]
        stored = ir.VectorType(element, self.width) if self.width else element
        code = _tagged(trace.builder.load(self.pointer.code, align=dtype.itemsize, typ=stored), element)
        if self.width or dtype.kind == "f":
            return Value(code, self.pointer)
        if dtype.kind == "u":
            return Value(trace.builder.zext(code, I64))
        return convert(Value(code), BOOL if dtype.kind == "b" else I64)

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        element = STORED_AS[dtype.name]
        code = convert(number, element, self.width).code
        _tagged(trace.builder.store(code, self.pointer.code, align=dtype.itemsize), element)

    def follow(self) -> "Place":
        return Place(Value(_tagged(trace.builder.load(self.pointer.code, typ=POINTER), POINTER)))


@functools.cache
def place_in_block(stride: int, width: int) -> type[Place]:
    """The kind of place that is one lane of a block, or all of them. Kernels take it as a constant."""
    return type(f"Place{width}of{stride}", (Place,), {"stride": stride, "width": width})


def read(place: Any, layout: Layout) -> Any:
    match layout:
        case Number(dtype):
            return place.load(dtype)
        case Vector(cls, part):
            return cls(*(read(place.moved(i * part.dtype.itemsize), part) for i in range(layout.count)))
        case Struct():
            return Reference(place, layout)
        case Pointer(target):
            return read(place.follow(), target)
        case Wide(item, width):
            return read(place_in_block(width, width)(place.pointer), item)
    return Items(place, layout)


def write(place: Any, layout: Layout, value: Any) -> None:
    match layout:
        case Number(dtype):
            place.store(dtype, value)
        case Vector(_, part):
            parts = [getattr(value, field.name) for field in fields(value)] if is_dataclass(value) else value
            for i, component in enumerate(parts):
                write(place.moved(i * part.dtype.itemsize), part, component)
        case Pointer():
            _tagged(trace.builder.store(value._place.pointer.code, place.pointer.code), POINTER)
        case Wide(item, width):
            write(place_in_block(width, width)(place.pointer), item, value)
        case _:
            raise TypeError("records and arrays cannot be assigned: use copy_record()")


@dataclass(eq=False)
class Reference:
    """A record in memory."""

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


@dataclass(frozen=True)
class Items:
    """An array in memory: the items themselves if they are stored in place, otherwise its header."""

    place: Any
    layout: Inline | Growable

    def _header(self, field: str) -> Any:
        return self.place.moved(Growable.dtype.fields[field][1])  # type: ignore[index]

    def _item(self, index: Any) -> Any:
        inline = isinstance(self.layout, Inline)
        if BOUNDS_CHECKS:
            fail_if((index < 0) | (index >= (self.count if inline else self._header("capacity").load(LONG))))
        first = self.place if inline else self.place.follow()
        return first.moved(index * self.layout.item.dtype.itemsize)

    def __getitem__(self, index: Any) -> Any:
        return read(self._item(index), self.layout.item)

    def __setitem__(self, index: Any, value: Any) -> None:
        write(self._item(index), self.layout.item, value)

    def __iter__(self) -> Any:
        return (self[index] for index in range(self.count))

    @property
    def count(self) -> Any:
        return self.layout.count if isinstance(self.layout, Inline) else self._header("count").load(LONG)

    @property
    def fits(self) -> Any:
        return self.count <= self._header("capacity").load(LONG)

    def resize(self, count: Any) -> Any:
        self._header("count").store(LONG, count)
        return self.fits

    def reserve(self, count: Any) -> Any:
        """Only a lack of room is noted, or Python would later grow an array that nothing waits for."""
        fits = count <= self._header("capacity").load(LONG)
        self._header("wanted").store(LONG, select(fits, 0, count))
        return fits

    def push(self, item: Any) -> None:
        index = self.count
        self[index] = item
        self.resize(index + 1)

    def append(self, item: Any) -> Any:
        index = self.count
        fits = self.resize(index + 1)
        with trace.builder.if_then(fits.code, likely=True):
            self[index] = item
        return fits

    def swap(self, other: "Items") -> None:
        words = [(self._header(name), other._header(name)) for name in Growable.dtype.names or ()]
        for mine, theirs in words:  # untagged, as one of them is a pointer
            first, second = (trace.builder.load(place.pointer.code, typ=I64) for place in (mine, theirs))
            trace.builder.store(second, mine.pointer.code)
            trace.builder.store(first, theirs.pointer.code)

    def borrow(self, address: Any, capacity: Any) -> Any:
        data = trace.builder.inttoptr(convert(address, I64).code, POINTER)
        _tagged(trace.builder.store(data, self.place.pointer.code), POINTER)
        for name, number in ("count", 0), ("capacity", capacity), ("wanted", 0):
            self._header(name).store(LONG, number)
        return address + (capacity * self.layout.item.dtype.itemsize + CACHE_LINE - 1 & -CACHE_LINE)

    def claim(self, count: Any) -> Any:
        added, counter = convert(count, I64).code, self._header("count").pointer.code
        first: Any = Value(trace.builder.atomic_rmw("add", counter, added, "monotonic"))
        return select(first + count <= self._header("capacity").load(LONG), first, -1)


def memory_barrier() -> None:
    """Have what follows read memory anew, or LLVM keeps what was read by copying it to the stack."""
    trace.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def value_barrier(values: T) -> T:
    """The same lanes, worked out by now. LLVM would put that off, and keep all their inputs on the stack."""

    def settle(value: Any) -> Any:
        if not (isinstance(value, Value) and REGISTERS.get(value.width) in cpu()[1].split(",")):
            return value
        signature = ir.FunctionType(value.code.type, [value.code.type])
        return Value(
            trace.builder.asm(
                signature, "", "=x,0" if value.width == 8 else "=v,0", [value.code], side_effect=True
            )
        )

    return componentwise(settle, values)  # type: ignore[no-any-return]


def overlay(kind: type[T], memory: Array[Any], index: int, width: int = LANES) -> T:
    """A record of lanes that starts at an item of an array, and runs on over the next ones."""
    items: Any = memory
    return read(items._item(index), Wide(layout_of(kind), width))  # type: ignore[no-any-return]


def _on_stack(layout: Layout) -> Any:
    with trace.builder.goto_entry_block():
        slot = trace.builder.alloca(ir.ArrayType(I8, layout.dtype.itemsize))
        slot.align, slot.type = 4 * LANES, POINTER
    return read(Place(Value(slot)), layout)


def local(kind: type[T]) -> T:
    """A record on the calling kernel's stack. Its fields start with any value."""
    return _on_stack(layout_of(kind))  # type: ignore[no-any-return]


def local_array(kind: type[T], count: int) -> Array[T]:
    """An array of constant length on the calling kernel's stack. Its items start with any value."""
    return _on_stack(Inline(layout_of(kind), count))  # type: ignore[no-any-return]


def _bytes_of(record: Any) -> tuple[Any, Any]:
    return record._place.pointer.code, I64(record._layout.dtype.itemsize * record._place.stride)


def copy_record(target: T, source: T) -> None:
    (to, size), (origin, _) = _bytes_of(target), _bytes_of(source)
    move = trace.builder.module.declare_intrinsic("llvm.memmove", [POINTER, POINTER, I64])
    trace.builder.call(move, [to, origin, size, BOOL(0)])


def zero_record(record: Any) -> None:
    to, size = _bytes_of(record)
    fill = trace.builder.module.declare_intrinsic("llvm.memset", [POINTER, I64])
    trace.builder.call(fill, [to, I8(0), size, BOOL(0)])


def prefetch(record: Any, lines: int = 1, skip: int = 0) -> None:
    """Ask for some cache lines from the start of a record on, without waiting for them."""
    for line in range(skip, skip + lines):
        address = offset_by(record._place.pointer, line * CACHE_LINE).code
        intrinsic("llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


def address_of(record: Any) -> int:
    """Where a record lies, in Python or in a kernel."""
    if isinstance(record, Reference):
        return Value(trace.builder.ptrtoint(record._place.pointer.code, I64))  # type: ignore[return-value]
    return record._address  # type: ignore[no-any-return]
