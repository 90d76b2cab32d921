"""Eight at a time: moving records into lanes and back, and looking across the lanes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from jostle.native.layout import GROUP
from jostle.native.memory import STORED_AS, OneLane, Place, Reference, offset_by, read
from jostle.native.records import Array
from jostle.native.values import (
    F32,
    I32,
    I64,
    LANES,
    Value,
    alike,
    componentwise,
    convert,
    maximum,
    minimum,
    trace,
)

T = TypeVar("T")
QUAD, WIDE = ir.VectorType(F32, 4), ir.VectorType(F32, LANES)


def _shuffle(a: Any, b: Any, order: Any) -> Any:
    return trace.builder.shuffle_vector(a, b, ir.VectorType(I32, len(order))(list(order)))


def _transpose(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Two 4 × 4 transposes, one in each half of the vectors."""
    low, high = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
    first, second = (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)
    pairs = [(_shuffle(a, b, order), _shuffle(c, d, order)) for order in (low, high)]
    return [_shuffle(*pair, order) for pair in pairs for order in (first, second)]


@dataclass(frozen=True)
class Gathered:
    """The same place in eight records. Fields move in groups of four, and only if they are used."""

    pointers: list[Value]
    offset: int = 0
    loaded: dict[int, Any] = field(default_factory=dict)  # by offset
    written: set[int] = field(default_factory=set)  # offsets of groups

    def moved(self, offset: int) -> "Gathered":
        return replace(self, offset=self.offset + offset)

    def _field(self, offset: int) -> Any:
        if offset not in self.loaded:
            start = offset - offset % GROUP
            quads = [trace.builder.load(offset_by(p, start).code, align=4, typ=QUAD) for p in self.pointers]
            columns = _transpose(*(_shuffle(quads[i], quads[i + 4], range(LANES)) for i in range(4)))
            for i, column in enumerate(columns):
                self.loaded.setdefault(start + 4 * i, column)
        return self.loaded[offset]

    def load(self, dtype: np.dtype[Any]) -> Value:
        if dtype.itemsize == 4:
            stored = ir.VectorType(STORED_AS[dtype.name], LANES)
            return Value(trace.builder.bitcast(self._field(self.offset), stored))
        return into_lanes(Place(pointer).moved(self.offset).load(dtype) for pointer in self.pointers)  # type: ignore[no-any-return]

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        lanes = convert(number, STORED_AS[dtype.name], True)
        if dtype.itemsize == 4:
            self.loaded[self.offset] = trace.builder.bitcast(lanes.code, WIDE)
            self.written.add(self.offset - self.offset % GROUP)
        else:
            for i, pointer in enumerate(self.pointers):
                Place(pointer).moved(self.offset).store(dtype, lane_value(lanes, i))

    def flush(self) -> None:
        for start in sorted(self.written):
            for i, row in enumerate(_transpose(*(self._field(start + 4 * k) for k in range(4)))):
                for half in (0, 4):
                    quad = _shuffle(row, row, range(half, half + 4))
                    trace.builder.store(quad, offset_by(self.pointers[i + half], start).code, align=4)
        self.written.clear()


def gather(records: Array[T], indices: int) -> T:
    """The records that eight indices name, as one whose fields are lanes. Use it within one formula.

    What is assigned reaches memory at `scatter`. With a single index this is plain indexing.
    """
    items: Any = records
    lanes: Any = indices
    if not (isinstance(lanes, Value) and lanes.wide):
        return records[indices]
    if lanes.address is None:
        singles = [lane_value(lanes, i) for i in range(LANES)]
    else:
        singles = [Place(lanes.address).moved(4 * i).load(np.dtype(np.int32)) for i in range(LANES)]
    return read(Gathered([items._item(index).pointer for index in singles]), items.layout.item)  # type: ignore[no-any-return]


def scatter(record: Any) -> None:
    """Store what was assigned to a gathered record."""
    if isinstance(record._place, Gathered):
        record._place.flush()


def lane(block: T, index: int) -> T:
    """One lane of a record of lanes, to read or assign like an ordinary record."""
    wide: Any = block
    return Reference(OneLane(offset_by(wide._place.pointer, index * 4)), wide._layout)  # type: ignore[return-value]


def lane_value(lanes: T, index: int) -> T:
    """One lane of a number or a vector."""

    def extract(value: Value) -> Value:
        one = Value(trace.builder.extract_element(value.code, convert(index, I32, False).code))
        return convert(one, I64, False) if one.element == I32 else one

    return componentwise(extract, lanes)  # type: ignore[no-any-return]


def splat(value: T) -> T:
    """A number or a vector, in every lane."""
    return componentwise(lambda number: alike(number, wide=True)[0], value)  # type: ignore[no-any-return]


def into_lanes(values: Iterable[T]) -> T:
    """Eight numbers, one in each lane."""
    numbers = alike(*values)
    element = I32 if numbers[0].element == I64 else numbers[0].element
    code = ir.VectorType(element, LANES)(None)
    for i, number in enumerate(numbers):
        code = trace.builder.insert_element(code, convert(number, element, False).code, I32(i))
    return Value(code)  # type: ignore[return-value]


def transpose(rows: Iterable[T]) -> list[T]:
    """Of eight numbers or vectors in lanes: lane j of number i becomes lane i of number j."""
    items: list[Any] = list(rows)
    if not isinstance(items[0], Value):
        return [
            type(items[0])(*parts) for parts in zip(*map(transpose, zip(*items, strict=True)), strict=True)
        ]
    halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
    quads = ([_shuffle(items[i].code, items[i + 4].code, half) for i in range(4)] for half in halves)
    return [Value(code) for quad in quads for code in _transpose(*quad)]  # type: ignore[misc]


def eight_from(first: int, stop: int) -> list[int]:
    """The indices from `first` on. Past `stop` the last repeats, so spare lanes redo its work."""
    return [minimum(first + i, stop - 1) for i in range(LANES)]


def lane_numbers() -> int:
    """0 to 7, one in each lane."""
    return Value(ir.VectorType(I32, LANES)(list(range(LANES))))  # type: ignore[return-value]


def lane_bits(condition: Any) -> int:
    """An integer whose bit i tells whether the condition holds in lane i."""
    bits = trace.builder.bitcast(condition.code, ir.IntType(LANES)) if condition.wide else condition.code
    return Value(trace.builder.zext(bits, I64))  # type: ignore[return-value]


def in_lanes(bits: int) -> bool:
    """The condition that holds in lane i if bit i is set."""
    return 1 << lane_numbers() & bits != 0


def any_lane(condition: bool) -> bool:
    return lane_bits(condition) != 0


def _across(combine: Any, lanes: Any) -> Any:
    for distance in (4, 2, 1):
        lanes = combine(lanes, Value(_shuffle(lanes.code, lanes.code, [i ^ distance for i in range(LANES)])))
    return lane_value(lanes, 0)


def largest_lane(lanes: T) -> T:
    """The largest of the eight values, for each component."""
    return componentwise(lambda value: _across(maximum, value), lanes)  # type: ignore[no-any-return]


def smallest_lane(lanes: T) -> T:
    return componentwise(lambda value: _across(minimum, value), lanes)  # type: ignore[no-any-return]
