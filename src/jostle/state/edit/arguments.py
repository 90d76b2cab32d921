"""The arguments of direct calls: how Python packs them as `bytes`, and how kernels check and read them.

An argument is a `Parameter` followed by its values, in one row for all entities or in a row for each. Python
checks only their type and shape. The kernel checks their range.
"""

import math
import struct
from typing import Any

import numpy as np

from jostle.checks import Dimensions
from jostle.constants import UNIT_TOLERANCE
from jostle.math import Quat, Vec3, dot
from jostle.native import (
    Array,
    Double,
    Record,
    address_of,
    copy_record,
    floor,
    integer,
    kernel,
    maximum,
    minimum,
    select,
    sqrt,
)
from jostle.native.runtime.calls import array_at, record_at
from jostle.native.runtime.layout import Struct
from jostle.state.storage.editor import Editor, Parameter

PARAMETER_BYTES = Parameter.dtype().itemsize
LARGEST_FLOAT = float(np.finfo(float).max)


class Quantity:
    """Declares a value that calls take or give: its name, the shape and type of a row, and its range.

    Further keywords are fields of `Parameter`.
    """

    __slots__ = (
        *("absent", "dtype", "each", "is_rotation", "is_whole", "length", "limits"),
        *("name", "one", "pack", "shape", "size"),
    )

    def __init__(
        self,
        name: str,
        shape: Dimensions = (),
        limits: tuple[float, float] = (-LARGEST_FLOAT, LARGEST_FLOAT),
        dtype: Any = np.float64,
        **fields: Any,
    ) -> None:
        self.name, self.shape, self.limits, self.dtype = name, shape, limits, np.dtype(dtype)
        self.is_whole, self.is_rotation = fields.get("is_whole", False), fields.get("is_rotation", False)
        self.length = shape[0] if len(shape) == 1 else -1  # of a list that is one row
        self.size = math.prod(shape) * self.dtype.itemsize
        head = np.zeros((), Parameter.dtype())
        head["name"][: len(name)] = list(name.encode())
        head["low"], head["high"], head["width"] = *limits, math.prod(shape)
        for field, value in fields.items():
            head[field] = value
        # The three heads that it can have: without values, with one row, and with a row for each entity.
        self.absent, head["size"] = head.tobytes(), self.size
        self.one, head["has_rows"] = head.tobytes(), True
        self.each = head.tobytes()
        self.pack = struct.Struct(f"{PARAMETER_BYTES}s{math.prod(shape)}d").pack  # takes `one` and a row

    def packed(self, values: Any) -> bytes:
        """Pack an array of the right shape, with or without leading axes."""
        data = np.asarray(values, self.dtype).tobytes()
        return (self.one if len(data) == self.size else self.each) + data + bytes(-len(data) % 8)


def stored_field(record: type[Record], name: str, **fields: Any) -> Quantity:
    """Declare a field of a record as it is stored, so that its bytes are copied without a check."""
    dtype = record.dtype()[name]
    return Quantity(
        name, dtype.shape, dtype=dtype.base, offset=Struct(record).offset(name), width=0, **fields
    )


def symmetric(limit: float) -> tuple[float, float]:
    """Return the limits from −`limit` to `limit`."""
    return -limit, limit


NO_ARGUMENT = Quantity("").absent  # also ends a run of arguments


def is_given(argument: Parameter) -> bool:
    return argument.size != 0


def row_address(argument: Parameter, place: int) -> int:
    """Where the value for the entity at a place of the call's list lies."""
    return address_of(argument) + PARAMETER_BYTES + select(argument.has_rows, place * argument.size, 0)


def following(argument: Parameter, count: int) -> Parameter:
    """The next in a run of arguments for `count` entities."""
    return record_at(Parameter, row_address(argument, count - 1) + argument.size + 7 & -8)


def numbers_of(argument: Parameter, place: int) -> Array[float]:
    return array_at(Double, row_address(argument, place), argument.width)


def number_of(argument: Parameter, place: int) -> float:
    return numbers_of(argument, place)[0]


def whole_of(argument: Parameter, place: int) -> int:
    """A whole number below 2³¹. It is converted in halves, since `integer` stops at 2³⁰."""
    number = number_of(argument, place)
    half = integer(number * 0.5)
    return half + integer(number - half)


def vector_of(argument: Parameter, place: int) -> Vec3:
    numbers = numbers_of(argument, place)
    return Vec3(numbers[0], numbers[1], numbers[2])


def quaternion_of(argument: Parameter, place: int) -> Quat:
    return Quat.of(vector_of(argument, place), numbers_of(argument, place)[3])


def rotation_of(argument: Parameter, place: int) -> Quat:
    """The normalized quaternion. One that is nearly so keeps its bits, as in `checks.quaternion`."""
    given = quaternion_of(argument, place)
    largest = maximum(abs(given.vector).largest(), abs(given.w))
    scaled = Quat(*(part / largest for part in given))
    length = sqrt(dot(scaled.vector, scaled.vector, scaled.w * scaled.w))
    return select(abs(length * minimum(largest, 2.0) - 1) <= UNIT_TOLERANCE, given, scaled.unit())


@kernel
def accepts(editor: Editor, argument: Parameter, count: int) -> bool:
    """Say whether an argument for `count` entities is in its range. If not, note its first bad row."""
    for place in range(select(argument.has_rows, count, 1) if argument.width and is_given(argument) else 0):
        numbers, holds, is_zero = numbers_of(argument, place), True, argument.is_nonzero
        for i in range(len(numbers)):
            holds &= (numbers[i] >= argument.low) & (numbers[i] <= argument.high)
            is_zero &= numbers[i] == 0
        if argument.is_whole:
            holds &= floor(numbers[0]) == numbers[0]
        if is_zero or not holds:
            copy_record(editor.refusal.parameter, argument)
            editor.refusal.place, last = select(argument.has_rows, place, -1), len(numbers) - 1
            editor.refusal.numbers = Quat(
                numbers[0], numbers[min(1, last)], numbers[min(2, last)], numbers[last]
            )
            return False
    return True
