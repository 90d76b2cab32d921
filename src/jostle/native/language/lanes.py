"""SIMD: moving records into lanes and back, and looking across the lanes.

Records lie in memory as an array of structures, and lanes need a structure of arrays. So `gather` loads
neighboring fields of each record at once and transposes them, which is faster than a CPU's own gather. Four
fields make a *quad*. With sixteen lanes a whole cache line is loaded, and its quads are sorted out first.
"""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from jostle.native.language.backend import F32, I32, I64, POINTER, Code, Scope, context
from jostle.native.language.functions import bit_count, maximum, minimum, select
from jostle.native.language.references import (
    STORED_AS,
    Place,
    Reference,
    offset_by,
    place_in_block,
    read,
    write,
)
from jostle.native.language.values import Value, componentwise, convert, promote, width_of
from jostle.native.runtime.layout import GATHER_BYTES, Layout, Struct, Wide
from jostle.native.runtime.machine import BOUNDS_CHECKS, LANES
from jostle.native.runtime.records import CACHE_LINE, Array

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


def _split(vector: Any, count: int) -> list[Any]:
    """The inverse of `_joined`."""
    width = Value(vector).width // count
    return [_shuffle(vector, vector, range(i * width, (i + 1) * width)) for i in range(count)]


def _quads(a: Any, b: Any, places: Iterable[int]) -> Any:
    """The quads at some places, counting on from those of `a` to those of `b`."""
    return _shuffle(a, b, [4 * place + i for place in places for i in range(4)])


def _unzip(vectors: list[Any]) -> list[Any]:
    """Deal the quads of a power of two of vectors out to as many others, in turn."""
    if len(vectors) == 1:
        return vectors
    count, pairs = Value(vectors[0]).width // 4, [*zip(vectors[::2], vectors[1::2], strict=True)]
    even, odd = (_unzip([_quads(*pair, range(half, 2 * count, 2)) for pair in pairs]) for half in (0, 1))
    return [*itertools.chain(*zip(even, odd, strict=True))]


def _zip(vectors: list[Any]) -> list[Any]:
    """The inverse of `_unzip`."""
    if len(vectors) == 1:
        return vectors
    count = Value(vectors[0]).width // 4
    places = [place // 2 + count * (place % 2) for place in range(2 * count)]
    pairs = zip(_zip(vectors[::2]), _zip(vectors[1::2]), strict=True)
    return [_quads(*pair, half) for pair in pairs for half in (places[:count], places[count:])]


def _addresses_of(records: Sequence[Any]) -> Code:
    """The address of one record in each lane."""
    return context.backend.into_lanes([convert(record._place.pointer, I64).code for record in records])


@dataclass(frozen=True)
class Gathered:
    """The same place in a record for each lane. Fields move only if they or their neighbors are used."""

    addresses: Code  # of the records, in lanes
    span: int  # bytes that are loaded from each record at once
    padding: range  # the bytes at the end of each record that hold no field
    offset: int = 0
    # These three are by offset.
    quads: dict[int, tuple[Scope, list[Code]]] = field(default_factory=dict)  # loaded, but not transposed
    columns: dict[int, tuple[Scope, list[Code]]] = field(default_factory=dict)  # the same, transposed
    assigned: dict[int, Code] = field(default_factory=dict)  # the lanes of four bytes
    written: set[int] = field(default_factory=set)  # the offsets of the quads that are yet to be stored

    @staticmethod
    def of(addresses: Code, layout: Layout) -> "Gathered":
        """Records that never straddle a cache line are loaded in pieces as large as the lanes allow."""
        widest = CACHE_LINE if 4 * Value(addresses).width == CACHE_LINE else GATHER_BYTES
        span = max(math.gcd(layout.dtype.itemsize, widest), GATHER_BYTES)
        return Gathered(addresses, span, layout.padding if isinstance(layout, Struct) else range(0))

    @property
    def width(self) -> int:
        return Value(self.addresses).width

    def pointer_of(self, lane: int) -> Value:
        """Where a lane's record begins."""
        return convert(lane_value(Value(self.addresses), lane), POINTER)

    def moved(self, offset: int) -> "Gathered":
        return replace(self, offset=self.offset + offset)

    def detached(self) -> "Gathered":
        """A copy that keeps what it loads to itself, so that printing a record changes no result."""
        return replace(self, quads=dict(self.quads), columns=dict(self.columns))

    def follow(self, layout: Layout) -> "Gathered":
        """The records that the pointers which are stored here point to."""
        return Gathered.of(self.load(np.dtype(I64)).code, layout)

    def point_to(self, target: Any) -> None:
        """Store the addresses of gathered records, or that of a lone one in every lane."""
        if isinstance(target, Gathered):
            addresses = target.addresses
        else:
            addresses = convert(target.pointer, I64, self.width).code
        self.store(np.dtype(I64), Value(addresses))

    def _load_span(self, start: int) -> None:
        """Load a span of each record. Each quad gets four vectors, each with every fourth record."""
        count = self.span // GATHER_BYTES

        def piece(lane: int) -> Code:
            return context.backend.load(
                offset_by(self.pointer_of(lane), start).code, F32, 4 * count, typed=False
            )

        rows = [
            _unzip([*map(_joined, _batched([*map(piece, range(i, self.width, 4))], count))]) for i in range(4)
        ]
        for i, quad in enumerate(zip(*rows, strict=True)):
            self.quads[start + i * GATHER_BYTES] = context.scope, [*quad]

    def _field(self, offset: int) -> Code:
        """The bits of four bytes in every lane."""
        if offset in self.assigned:
            return self.assigned[offset]
        start = offset - offset % GATHER_BYTES
        if start not in self.columns or self.columns[start][0].has_ended:
            if start not in self.quads or self.quads[start][0].has_ended:
                self._load_span(offset - offset % self.span)
            self.columns[start] = context.scope, _transpose(*self.quads[start][1])
        return self.columns[start][1][(offset - start) // 4]

    def _assign(self, offset: int, code: Code) -> None:
        self.assigned[offset] = context.backend.reinterpret(code, F32)
        self.written.add(offset - offset % GATHER_BYTES)

    def _word(self) -> tuple[Any, int]:
        """The four bytes around a field of one byte, and the bit at which that begins."""
        word = self._field(self.offset - self.offset % 4)
        return Value(context.backend.reinterpret(word, I32)), self.offset % 4 * 8

    def load(self, dtype: np.dtype[Any]) -> Any:
        if dtype.itemsize == 1:
            word, shift = self._word()
            number = word << 24 - shift >> 24
            return number != 0 if dtype.kind == "b" else number
        code, width = self._field(self.offset), self.width
        if dtype.itemsize == 8:
            order = [i // 2 + width * (i % 2) for i in range(2 * width)]
            code = _shuffle(code, self._field(self.offset + 4), order)
        return Value(context.backend.reinterpret(code, STORED_AS[dtype]))

    def store(self, dtype: np.dtype[Any], number: Any) -> None:
        width = self.width
        lanes: Any = convert(number, STORED_AS[dtype], width)
        if dtype.itemsize == 1:
            word, shift = self._word()
            byte: Any = convert(lanes, I32, width)
            changes = (word ^ byte << shift) & convert(0xFF << shift, I32, width)
            self._assign(self.offset - self.offset % 4, (word ^ changes).code)
            return
        words, count = context.backend.reinterpret(lanes.code, F32), dtype.itemsize // 4
        for i in range(count):
            self._assign(self.offset + 4 * i, _shuffle(words, words, range(i, count * width, count)))

    def flush(self) -> None:
        """Transpose the quads that were assigned to, and store them in every record, several at once."""
        if self.padding and (self.padding.start - 1) // GATHER_BYTES * GATHER_BYTES in self.written:
            for offset in self.padding[-self.padding.start % 4 :: 4]:  # That spares a load.
                self._assign(offset, context.backend.constant(0.0, F32, self.width))
        while self.written:
            start, size = min(self.written), self.span
            while start % size or not self.written.issuperset(range(start, start + size, GATHER_BYTES)):
                size //= 2
            starts = range(start, start + size, GATHER_BYTES)
            rows = [_transpose(*(self._field(quad + 4 * k) for k in range(4))) for quad in starts]
            for i, quads in enumerate(zip(*rows, strict=True)):
                own, vectors = range(i, self.width, 4), _zip([*quads])
                pieces = (piece for vector in vectors for piece in _split(vector, len(own) // len(vectors)))
                for lane, piece in zip(own, pieces, strict=True):
                    context.backend.store(offset_by(self.pointer_of(lane), start).code, piece, typed=False)
            self.written.difference_update(starts)


def _batched(items: list[Any], count: int) -> list[list[Any]]:
    """A list cut into so many equal parts."""
    size = len(items) // count
    return [items[i * size : (i + 1) * size] for i in range(count)]


def gather(records: Array[T], indices: int) -> T:
    """The records that indices in lanes name, as one whose fields are lanes. Use it within one formula.

    What is assigned reaches memory at `scatter`. With a single index this is plain indexing.
    """
    items: Any = records
    lanes: Any = indices
    if not width_of(lanes):
        return records[indices]
    if BOUNDS_CHECKS:
        items.check(smallest_lane(lanes))
        items.check(largest_lane(lanes))
    backend, width, layout = context.backend, lanes.width, items.layout.item
    offsets = backend.binary(
        "mul", convert(lanes, I64, width).code, backend.constant(layout.dtype.itemsize, I64, width)
    )
    addresses = backend.binary("add", convert(items.start.pointer, I64, width).code, offsets)
    return read(Gathered.of(addresses, layout), layout)  # type: ignore[no-any-return]


def gather_block(numbers: Array[T], first: int, stop: int) -> T:
    """`gather(numbers, block_from(first, stop))` for an array of numbers, in one load."""
    last = numbers[stop - 1]
    return select(lane_numbers() < stop - first, load_lanes(numbers, minimum(first, stop - 1)), last)


def each_number(lanes: int) -> list[int]:
    """The integer in each lane."""
    return [lane_value(lanes, i) for i in range(width_of(lanes))]


def transpose_blocks(blocks: Sequence[T], target: Array[T]) -> int:
    """Copy lane i of block k to lane k of the target's item i. Gives how many lanes a block has."""
    each: Any = blocks
    width, size = each[0]._place.width, each[0]._layout.dtype.itemsize
    source = Gathered.of(_addresses_of(each), Wide(each[0]._layout, width))
    for offset, i in itertools.product(range(0, size, 4), range(width)):
        column = source.moved(offset * width + 4 * i).load(np.dtype(F32))
        context.backend.store(target[i]._place.moved(offset).pointer.code, column.code, typed=False)  # type: ignore[attr-defined]
    return int(width)


def each_of(record: T) -> list[T]:
    """The record in each lane of a gathered one."""
    own: Any = record
    return [Reference(Place(own._place.pointer_of(i)), own._layout) for i in range(own._place.width)]  # type: ignore[misc]


def gather_each(records: Sequence[T]) -> T:
    """Like `gather`, for a record in each lane, which may lie anywhere. A lone record stays as it is."""
    each: Any = records
    if len(each) == 1:
        return records[0]
    layout = each[0]._layout
    return Reference(Gathered.of(_addresses_of(each), layout), layout)  # type: ignore[return-value]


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


def block_from(first: int, stop: int, width: int = LANES) -> int:
    """An index for each lane, from `first` on. Past `stop` the last repeats, so spare lanes redo its work."""
    return minimum(lane_numbers(width) + first, stop - 1)


def used_lanes(first: int, stop: int) -> int:
    """A bit for each lane of that block that is not spare."""
    return (1 << minimum(stop - first, LANES)) - 1


def load_lanes(numbers: Array[T], first: int, width: int = LANES) -> T:
    """The numbers of an array from `first` on, one in each lane. Past its end they may be anything."""
    items: Any = numbers
    return read(items._item(first), Wide(items.layout.item, width))  # type: ignore[no-any-return]


def store_lanes(numbers: Array[T], first: int, lanes: T) -> None:
    """The inverse of `load_lanes`. The array must have room for all the lanes."""
    items: Any = numbers
    items.check(first + width_of(lanes) - 1)
    write(items._item(first), Wide(items.layout.item, width_of(lanes)), lanes)


def store_compressed(numbers: Array[T], first: int, condition: bool, lanes: T) -> int:
    """Store the numbers of the lanes in which the condition holds, from `first` on. Gives their end.

    The array must have room for all the lanes.
    """
    compressed: Any = componentwise(
        lambda value, mask: Value(context.backend.compress(mask.code, value.code)), lanes, condition
    )
    store_lanes(numbers, first, compressed)
    return first + bit_count(lane_bits(condition))


def push_lanes(numbers: Array[T], condition: bool, lanes: T) -> None:
    """`store_compressed` at the end of an array."""
    numbers.resize(store_compressed(numbers, numbers.count, condition, lanes))


def permute(lanes: T, order: Sequence[int]) -> T:
    """A number or a vector with its lanes in another order, in which they may repeat."""
    return componentwise(lambda value: Value(_shuffle(value.code, value.code, order)), lanes)  # type: ignore[no-any-return]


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
