"""SIMD: moving records into lanes and back, and looking across the lanes.

Records lie in memory as an array of structures, and lanes need a structure of arrays. So `gather` loads four
neighboring fields of each record at once and transposes them, which is faster than a CPU's own gather.
"""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from jostle.native.language.backend import F32, I32, I64, Code, context
from jostle.native.language.functions import maximum, minimum
from jostle.native.language.references import STORED_AS, Place, Reference, offset_by, place_in_block, read
from jostle.native.language.values import Value, componentwise, convert, promote, width_of
from jostle.native.runtime.layout import GATHER_BYTES
from jostle.native.runtime.machine import LANES
from jostle.native.runtime.records import Array

T = TypeVar("T")


def _shuffle(a: Code, b: Code, order: Sequence[int]) -> Code:
    return context.backend.shuffle(a, b, order)


def _joined(parts: Sequence[Any]) -> Any:
    """One vector, made of a power of two of equal parts."""
    if len(parts) == 1:
        return parts[0]
    first, second = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return _shuffle(first, second, range(2 * Value(first).width))


def _transpose(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """A 4 × 4 transpose within each four lanes of the vectors."""
    width = Value(a).width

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
    for start in range(0, Value(codes[0]).width, 4):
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
        return Gathered(self.pointers, self.offset + offset, self.loaded, self.written)

    def detached(self) -> "Gathered":
        """A copy that keeps what it loads to itself, so that printing a record changes no result."""
        return Gathered(self.pointers, self.offset, dict(self.loaded))

    def _field(self, offset: int) -> Code:
        """The bits of a 4-byte field in every lane. The first use loads its whole group."""
        if offset not in self.loaded:
            start = offset - offset % GATHER_BYTES
            quads = [
                context.backend.load(offset_by(p, start).code, F32, 4, typed=False) for p in self.pointers
            ]
            columns = _transpose(*(_joined(quads[i::4]) for i in range(4)))
            for i, column in enumerate(columns):
                self.loaded.setdefault(start + 4 * i, column)
        return self.loaded[offset]

    def load(self, dtype: np.dtype[Any]) -> Value:
        if dtype.itemsize == 4:
            return Value(context.backend.reinterpret(self._field(self.offset), STORED_AS[dtype]))
        return into_lanes(Place(pointer).moved(self.offset).load(dtype) for pointer in self.pointers)  # type: ignore[no-any-return]

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        lanes = convert(number, STORED_AS[dtype], len(self.pointers))
        if dtype.itemsize == 4:
            self.loaded[self.offset] = context.backend.reinterpret(lanes.code, F32)
            self.written.add(self.offset - self.offset % GATHER_BYTES)
        else:
            for i, pointer in enumerate(self.pointers):
                Place(pointer).moved(self.offset).store(dtype, lane_value(lanes, i))
            for offset in range(self.offset - self.offset % 4, self.offset + dtype.itemsize, 4):
                self.loaded.pop(offset, None)  # Or else `flush` would write back what was there before.

    def flush(self) -> None:
        """Transpose each group that was assigned to, and store it in every record."""
        for start in sorted(self.written):
            for i, row in enumerate(_transpose(*(self._field(start + 4 * k) for k in range(4)))):
                for first in range(0, len(self.pointers), 4):
                    quad = _shuffle(row, row, range(first, first + 4))
                    context.backend.store(offset_by(self.pointers[first + i], start).code, quad, typed=False)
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
        one = Value(context.backend.extract(value.code, convert(index, I32).code))
        return convert(one, I64) if one.element is I32 else one

    return componentwise(extract, lanes)  # type: ignore[no-any-return]


def splat(value: T, width: int = LANES) -> T:
    """A number or a vector, in every lane."""
    return componentwise(lambda number: promote(number, width=width)[0], value)  # type: ignore[no-any-return]


def into_lanes(values: Iterable[T]) -> T:
    """Numbers, one in each lane."""
    numbers = promote(*values)
    element = I32 if numbers[0].element is I64 else numbers[0].element
    return Value(context.backend.into_lanes([convert(number, element).code for number in numbers]))  # type: ignore[return-value]


def block_from(first: int, stop: int, width: int = LANES) -> list[int]:
    """An index for each lane, from `first` on. Past `stop` the last repeats, so spare lanes redo its work."""
    return [minimum(first + i, stop - 1) for i in range(width)]


def lane_numbers(width: int = LANES) -> int:
    """0, 1, 2 and so on, one in each lane."""
    return into_lanes(convert(number, I32) for number in range(width))  # type: ignore[return-value]


def lane_bits(condition: Any) -> int:
    """An integer whose bit i tells whether the condition holds in lane i."""
    return Value(context.backend.lane_bits(condition.code))  # type: ignore[return-value]


def in_lanes(bits: int) -> bool:
    """The condition that holds in lane i if bit i is set."""
    return 1 << lane_numbers() & bits != 0


def any_lane(condition: bool) -> bool:
    """Whether the condition holds in at least one lane."""
    return lane_bits(condition) != 0


def _reduce(combine: Any, lanes: Any) -> Any:
    """A butterfly reduction: combine each lane with that half the width away, then a quarter, and so on."""
    for distance in (lanes.width >> halvings for halvings in range(1, lanes.width.bit_length())):
        lanes = combine(
            lanes, Value(_shuffle(lanes.code, lanes.code, [i ^ distance for i in range(lanes.width)]))
        )
    return lane_value(lanes, 0)


def lane_sum(lanes: T) -> T:
    """The sum of the lanes' values, for each component. Its rounding depends on how many lanes there are."""
    return componentwise(lambda value: _reduce(operator.add, value), lanes)  # type: ignore[no-any-return]


def largest_lane(lanes: T) -> T:
    """The largest of the lanes' values, for each component."""
    return componentwise(lambda value: _reduce(maximum, value), lanes)  # type: ignore[no-any-return]


def smallest_lane(lanes: T) -> T:
    """The smallest of the lanes' values, for each component."""
    return componentwise(lambda value: _reduce(minimum, value), lanes)  # type: ignore[no-any-return]
