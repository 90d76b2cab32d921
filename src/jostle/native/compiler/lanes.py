"""Many at a time: moving records into lanes and back, and looking across the lanes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from jostle.native.compiler.memory import STORED_AS, Place, Reference, offset_by, place_in_block, read
from jostle.native.compiler.values import (
    F32,
    I32,
    I64,
    LANES,
    Value,
    alike,
    componentwise,
    convert,
    mask_bits,
    maximum,
    minimum,
    trace,
    width_of,
)
from jostle.native.runtime.layout import GROUP
from jostle.native.runtime.records import Array

T = TypeVar("T")
QUAD = ir.VectorType(F32, 4)


def _shuffle(a: Any, b: Any, order: Any) -> Any:
    return trace.builder.shuffle_vector(a, b, ir.VectorType(I32, len(order))(list(order)))


def _joined(parts: Sequence[Any]) -> Any:
    """One vector, made of a power of two of equal parts."""
    if len(parts) == 1:
        return parts[0]
    first, second = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return _shuffle(first, second, range(2 * first.type.count))


def _transpose(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """A 4 × 4 transpose within each four lanes of the vectors."""
    width = a.type.count

    def interleave(one: Any, other: Any, run: int, half: int) -> Any:
        """Runs of one or two lanes from each in turn, out of the lower or upper half of each four."""
        within = (0, width, 1, width + 1) if run == 1 else (0, 1, width, width + 1)
        return _shuffle(one, other, [start + 2 * half + i for start in range(0, width, 4) for i in within])

    pairs = [(interleave(a, b, 1, half), interleave(c, d, 1, half)) for half in (0, 1)]
    return [interleave(*pair, 2, half) for pair in pairs for half in (0, 1)]


def transpose(rows: Sequence[float]) -> list[float]:
    """Lane k of result i is lane i of row k."""
    codes: list[Any] = [row.code for row in rows]  # type: ignore[attr-defined]
    columns = []
    for start in range(0, codes[0].type.count, 4):
        quads = [_shuffle(code, code, range(start, start + 4)) for code in codes]
        columns += _transpose(*(_joined(quads[i::4]) for i in range(4)))
    return list(map(Value, columns))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Gathered:
    """The same place in a record for each lane. Fields move in groups of four, and only if they are used."""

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
            columns = _transpose(*(_joined(quads[i::4]) for i in range(4)))
            for i, column in enumerate(columns):
                self.loaded.setdefault(start + 4 * i, column)
        return self.loaded[offset]

    def load(self, dtype: np.dtype[Any]) -> Value:
        if dtype.itemsize == 4:
            stored = ir.VectorType(STORED_AS[dtype.name], len(self.pointers))
            return Value(trace.builder.bitcast(self._field(self.offset), stored))
        return into_lanes(Place(pointer).moved(self.offset).load(dtype) for pointer in self.pointers)  # type: ignore[no-any-return]

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        lanes = convert(number, STORED_AS[dtype.name], len(self.pointers))
        if dtype.itemsize == 4:
            self.loaded[self.offset] = trace.builder.bitcast(lanes.code, ir.VectorType(F32, lanes.width))
            self.written.add(self.offset - self.offset % GROUP)
        else:
            for i, pointer in enumerate(self.pointers):
                Place(pointer).moved(self.offset).store(dtype, lane_value(lanes, i))

    def flush(self) -> None:
        for start in sorted(self.written):
            for i, row in enumerate(_transpose(*(self._field(start + 4 * k) for k in range(4)))):
                for first in range(0, len(self.pointers), 4):
                    quad = _shuffle(row, row, range(first, first + 4))
                    trace.builder.store(quad, offset_by(self.pointers[first + i], start).code, align=4)
        self.written.clear()


def gather(records: Array[T], indices: int) -> T:
    """The records that indices in lanes name, as one whose fields are lanes. Use it within one formula.

    What is assigned reaches memory at `scatter`. With a single index this is plain indexing.
    """
    items: Any = records
    lanes: Any = indices
    if not width_of(lanes):
        return records[indices]
    if lanes.address is None:
        singles = [lane_value(lanes, i) for i in range(lanes.width)]
    else:
        singles = [Place(lanes.address).moved(4 * i).load(np.dtype(np.int32)) for i in range(lanes.width)]
    return read(Gathered([items._item(index).pointer for index in singles]), items.layout.item)  # type: ignore[no-any-return]


def gather_each(records: Sequence[T]) -> T:
    """Like `gather`, for a record in each lane, which may lie anywhere. A lone record stays as it is."""
    each: Any = records
    if len(each) == 1:
        return records[0]
    return Reference(Gathered([record._place.pointer for record in each]), each[0]._layout)  # type: ignore[return-value]


def scatter(record: Any) -> None:
    """Store what was assigned to a gathered record."""
    if isinstance(record._place, Gathered):
        record._place.flush()


def lane(block: T, index: int) -> T:
    """One lane of a record of lanes, to read or assign like an ordinary record."""
    wide: Any = block
    return Reference(
        place_in_block(wide._place.stride, 0)(offset_by(wide._place.pointer, index * 4)), wide._layout
    )  # type: ignore[return-value]


def lane_value(lanes: T, index: int) -> T:
    """One lane of a number or a vector."""

    def extract(value: Value) -> Value:
        one = Value(trace.builder.extract_element(value.code, convert(index, I32).code))
        return convert(one, I64) if one.element == I32 else one

    return componentwise(extract, lanes)  # type: ignore[no-any-return]


def splat(value: T, width: int = LANES) -> T:
    """A number or a vector, in every lane."""
    return componentwise(lambda number: alike(number, width=width)[0], value)  # type: ignore[no-any-return]


def into_lanes(values: Iterable[T]) -> T:
    """Numbers, one in each lane."""
    numbers = alike(*values)
    element = I32 if numbers[0].element == I64 else numbers[0].element
    code = ir.VectorType(element, len(numbers))(None)
    for i, number in enumerate(numbers):
        code = trace.builder.insert_element(code, convert(number, element).code, I32(i))
    return Value(code)  # type: ignore[return-value]


def block_from(first: int, stop: int, width: int = LANES) -> list[int]:
    """An index for each lane, from `first` on. Past `stop` the last repeats, so spare lanes redo its work."""
    return [minimum(first + i, stop - 1) for i in range(width)]


def lane_numbers(width: int = LANES) -> int:
    """0, 1, 2 and so on, one in each lane."""
    return Value(ir.VectorType(I32, width)(list(range(width))))  # type: ignore[return-value]


def lane_bits(condition: Any) -> int:
    """An integer whose bit i tells whether the condition holds in lane i."""
    return Value(trace.builder.zext(mask_bits(condition), I64))  # type: ignore[return-value]


def in_lanes(bits: int) -> bool:
    """The condition that holds in lane i if bit i is set."""
    return 1 << lane_numbers() & bits != 0


def any_lane(condition: bool) -> bool:
    return lane_bits(condition) != 0


def _across(combine: Any, lanes: Any) -> Any:
    for distance in (lanes.width >> halvings for halvings in range(1, lanes.width.bit_length())):
        lanes = combine(
            lanes, Value(_shuffle(lanes.code, lanes.code, [i ^ distance for i in range(lanes.width)]))
        )
    return lane_value(lanes, 0)


def largest_lane(lanes: T) -> T:
    """The largest of the lanes' values, for each component."""
    return componentwise(lambda value: _across(maximum, value), lanes)  # type: ignore[no-any-return]


def smallest_lane(lanes: T) -> T:
    return componentwise(lambda value: _across(minimum, value), lanes)  # type: ignore[no-any-return]
