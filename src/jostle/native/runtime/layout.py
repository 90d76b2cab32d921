"""How annotations map to bytes. NumPy and the kernels both read memory through these layouts.

`float` is float32, `int` is int32 and `bool` a byte. `Annotated[Array[T], 4]` is four of T, stored in
place; a bare `Array[T]` points to its items. The aliases below give the rest.
"""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from jostle.native.runtime.machine import LANES

T = TypeVar("T")
Byte = Annotated[int, np.int8]
Word = Annotated[int, np.uint32]
Long = Annotated[int, np.int64]
Double = Annotated[float, np.float64]
Ref = Annotated[T, "ref"]  # the address of a record that lives elsewhere
Lanes = Annotated[T, "lanes"]  # `LANES` of T side by side: each 4-byte number becomes so many in a row
Eight = Annotated[T, "eight"]  # likewise, but eight on every CPU, for where results depend on the number
Sixteen = Annotated[T, "sixteen"]
Four = Annotated[T, "four"]  # as many as a vector register holds in float64
LANE_WIDTHS = {"lanes": LANES, "four": 4, "eight": 8, "sixteen": 16}

GATHER_BYTES = 16  # what a gather moves at once; records are padded to a multiple of it


@dataclass(frozen=True)
class Number:
    """An integer, a float or a truth value."""

    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Vector:
    """A `Vec3`, `Quat` or `Mat3`."""

    cls: type
    part: "Layout"

    @property
    def count(self) -> int:
        return len(dataclasses.fields(self.cls))

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((self.part.dtype.base, (self.count, *self.part.dtype.shape)))


@dataclass(frozen=True)
class Struct:
    """A `Record`."""

    cls: type

    @property
    def fields(self) -> dict[str, "Layout"]:
        return _fields(self.cls)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _record_dtype(self.cls)

    @property
    def padding(self) -> range:
        """The bytes after its last field."""
        name, last = [*self.fields.items()][-1]
        return range(self.offset(name) + last.dtype.itemsize, self.dtype.itemsize)

    def offset(self, name: str) -> int:
        return int(self.dtype.fields[name][1])  # type: ignore[index]


@dataclass(frozen=True)
class Inline:
    """An array of fixed length, stored in place."""

    item: "Layout"
    count: int

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype((self.item.dtype.base, (self.count, *self.item.dtype.shape)))


@dataclass(frozen=True)
class Growable:
    """The header of an array whose items lie elsewhere. `wanted` is the room that a kernel asked for."""

    item: "Layout"
    dtype = np.dtype([(name, np.int64) for name in ("data", "count", "capacity", "wanted")], align=True)


@dataclass(frozen=True)
class Pointer:
    """A `Ref`."""

    target: "Layout"
    dtype = np.dtype(np.int64)


@dataclass(frozen=True)
class Wide:
    """Several of an item with their numbers interleaved: a structure of arrays, for lanes."""

    item: "Layout"
    width: int

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        return _widened(self.item.dtype, self.width)


Layout = Number | Vector | Struct | Inline | Growable | Pointer | Wide


def layout_of(annotation: Any, real: Any = np.float32) -> Layout:
    """The layout of a field's annotation. `real` is what `float` means, which a `Point` changes."""
    if get_origin(annotation) is Annotated:
        base, *notes = get_args(annotation)
        note, inner = notes[-1], Annotated[base, *notes[:-1]] if notes[:-1] else base
        if note == "ref":
            return Pointer(layout_of(inner))
        if note in LANE_WIDTHS:
            return Wide(layout_of(inner), LANE_WIDTHS[note])
        if isinstance(note, int):
            return Inline(layout_of(get_args(base)[0]), note)
        return Number(np.dtype(note)) if base is int else layout_of(base, note)
    if get_origin(annotation):
        return Growable(layout_of(get_args(annotation)[0]))
    if annotation in (float, int, bool):
        return Number(np.dtype({float: real, int: np.int32, bool: np.bool_}[annotation]))
    if dataclasses.is_dataclass(annotation) and isinstance(annotation, type):
        return Vector(annotation, layout_of(dataclasses.fields(annotation)[0].type, real))
    return Struct(annotation)


@functools.cache
def _fields(cls: type) -> dict[str, Layout]:
    hints = get_type_hints(cls, include_extras=True)
    return {name: layout_of(hint) for name, hint in hints.items() if not name.startswith("_")}


@functools.cache
def _record_dtype(cls: type) -> np.dtype[Any]:
    """The fields aligned as in C, with the size rounded up to the record's padding."""
    natural = np.dtype([(name, layout.dtype) for name, layout in _fields(cls).items()], align=True)
    multiple = cls._padding  # type: ignore[attr-defined]
    return _restrided(natural, 1, -(-natural.itemsize // multiple) * multiple)


def _restrided(dtype: Any, factor: int, size: int) -> np.dtype[Any]:
    """A structured type of a given size, in which each number is followed by room for `factor` − 1 more."""
    formats = [_widened(dtype[name], factor) if factor > 1 else dtype[name] for name in dtype.names]
    offsets = [dtype.fields[name][1] * factor for name in dtype.names]
    spec: Any = {"names": dtype.names, "formats": formats, "offsets": offsets, "itemsize": size}
    return np.dtype(spec, align=True)  # type: ignore[no-any-return]


def _widened(dtype: np.dtype[Any], width: int) -> np.dtype[Any]:
    """The type in which each number has become `width` numbers in a row."""
    if dtype.base.names:
        return np.dtype((_restrided(dtype.base, width, dtype.base.itemsize * width), dtype.shape))
    if dtype.base.itemsize != 4 and dtype.base != np.float64:
        raise TypeError(f"lanes hold 4-byte numbers or float64, not {dtype.base}")
    return np.dtype((dtype.base, (*dtype.shape, width)))
