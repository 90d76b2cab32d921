"""Calls from Python into a kernel that cost a fraction of a microsecond.

ctypes converts typed arguments slowly, and NumPy is slow to tell an array's address. But ctypes passes a
`bytes` object as a pointer at once. So in a direct call every argument is `bytes`, which the kernel takes as
a record with items behind it. A result is a new `bytes` object, which the kernel fills before anything else
can see it. No buffer is shared between calls, so one may begin while the arguments of another are made.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from jostle.native.language.backend import I64, POINTER
from jostle.native.language.memory import address_of, local
from jostle.native.language.references import Place, read
from jostle.native.language.values import convert
from jostle.native.runtime.kernels import Kernel
from jostle.native.runtime.layout import Long, layout_of
from jostle.native.runtime.machine import INTERPRET
from jostle.native.runtime.records import Array, Record

T = TypeVar("T")


@functools.cache
def direct(function: Callable[..., Any], keeps_gil: bool = True) -> Callable[..., int]:
    """Return a kernel as a C function that takes `bytes` or a `pointer_to` a record."""
    kernel = Kernel.of(function)
    if INTERPRET:
        return lambda *pointers: kernel.native(*(ctypes.cast(p, ctypes.c_void_p).value for p in pointers))
    call: Any = (ctypes.PYFUNCTYPE if keeps_gil else ctypes.CFUNCTYPE)(ctypes.c_int64)(kernel.address)
    call.argtypes = None
    return call  # type: ignore[no-any-return]


def pointer_to(record: Record) -> object:
    """Return a record as an argument of direct calls. It does not keep the record alive."""
    return ctypes.byref(ctypes.c_char.from_address(address_of(record)))


def cell_of(record: Record, name: str) -> memoryview:
    """Return a number of a record as item 0 of a view, through which Python reaches it quickly."""
    return record._memory[name].reshape(1).data


def record_at(kind: type[T], address: int) -> T:
    """In a kernel: the record that lies at an address."""
    return read(Place(convert(convert(address, I64), POINTER)), layout_of(kind))  # type: ignore[no-any-return]


def array_at(kind: type[T], address: int, count: int) -> Array[T]:
    """In a kernel: so many items that lie at an address, as an array."""
    items = local(Array[kind])  # type: ignore[valid-type]
    items.borrow(address, count)
    items.resize(count)
    return items


class Result(Record):
    """The bytes that a kernel fills for its caller."""

    first: Long

    def items(self, kind: type[T], count: int) -> Array[T]:
        return array_at(kind, address_of(self), count)
