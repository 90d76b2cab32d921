"""The `@kernel` decorator, and calls to kernels from Python, from other kernels and by address.

The compiler is imported only when code is missing from the cache, since Numba is slow to import.
"""

import ctypes
import functools
import inspect
import logging
import threading
from collections.abc import Callable
from itertools import starmap
from pathlib import Path
from types import MethodType
from typing import Any, TypeVar, cast, get_type_hints

from jostle.native.language.backend import I64, context
from jostle.native.language.memory import address_of
from jostle.native.language.references import fail_if
from jostle.native.language.values import Value, convert
from jostle.native.runtime.cache import code_key, read_cached, write_cached
from jostle.native.runtime.layout import Layout, Long, Struct, layout_of
from jostle.native.runtime.machine import BOUNDS_CHECKS, FAILED, INTERPRET, load_code, target_machine
from jostle.native.runtime.records import Record

if INTERPRET:
    from jostle.native.interpreter.evaluator import call_on_integers, register

F = TypeVar("F", bound=Callable[..., Any])
RETRY = -1  # a kernel's request that Python make room or load a lazy kernel, and then call it again

_loading = threading.RLock()
_log = logging.getLogger("jostle")  # only warnings show by default, and a silent wait looks like a hang


class Kernel:
    """A function that Numba compiles on first use, or that the interpreter runs.

    From another kernel it takes any values. From Python it takes only records and integers, as
    annotated, returns an integer, and runs without the GIL.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = f"{function.__module__.removeprefix('jostle.')}.{function.__qualname__}"
        # Hashed now, while the files are sure to be what was imported.
        self._symbol = f"{self.name}-{code_key(Path(inspect.getfile(function)))}"
        functools.update_wrapper(self, function)

    @staticmethod
    def of(function: Callable[..., Any]) -> "Kernel":
        """The kernel behind a decorated function, which type checkers take for a plain one."""
        return cast(Kernel, function)

    def __get__(self, record: Any, owner: Any = None) -> Any:
        return self if record is None else MethodType(self, record)

    def __call__(self, *arguments: Any) -> Any:
        if context.in_kernel:
            return context.backend.call_kernel(self.function, arguments)
        result = self.native(*starmap(_as_integer, zip(arguments, self.layouts, strict=True)))
        if result == FAILED:
            raise IndexError(f"an index is out of bounds in the kernel {self.name}")
        return result

    @functools.cached_property
    def layouts(self) -> list[Layout]:
        """How each argument is passed from Python."""
        hints = get_type_hints(self.function)
        return [layout_of(hints[name]) for name in inspect.signature(self.function).parameters]

    @functools.cached_property
    def native(self) -> Callable[..., int]:
        """The bare C function, which takes addresses and checks nothing."""
        if INTERPRET:
            return functools.partial(call_on_integers, self.function, self.layouts)
        return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(self.layouts))(self.address)

    @functools.cached_property
    def address(self) -> int:
        """Where the code lies in this process, for a `LazyKernel`."""
        if INTERPRET:
            return register(self.function, self.layouts)
        with _loading:
            return load_code(self.object_code(), self._symbol)

    @property
    def is_cached(self) -> bool:
        return read_cached(f"kernels/{self._symbol}.o") is not None

    def object_code(self) -> bytes:
        """From the cache, or else compiled now and put there."""
        if (code := read_cached(f"kernels/{self._symbol}.o")) is None:
            _explain_compiling()
            _log.warning("jostle: compiling %s", self.name)
            code = target_machine().emit_object(self._optimized())
            write_cached(f"kernels/{self._symbol}.o", code)
        return code

    def assembly(self) -> str:
        """The machine code, as text."""
        return str(target_machine().emit_assembly(self._optimized()))

    def _optimized(self) -> Any:
        if INTERPRET:
            raise ValueError("nothing can be compiled while JOSTLE_INTERPRET is set")
        from jostle.native.compiler.lowering import optimized_module

        return optimized_module(self.function, self.layouts, self._symbol)

    def traced_address(self) -> int:
        """In a kernel: the address of a private copy of this one, for `call_address`."""
        return cast(int, Value(context.backend.kernel_address(self.name, self.function, self.layouts)))


def kernel(function: F) -> F:
    """Mark a function as one that branches or loops at run time."""
    return cast(F, Kernel(function))


@functools.cache
def _explain_compiling() -> None:
    _log.warning("jostle: code is compiled once, when first needed; `jostle compile` does it all ahead")


def _as_integer(argument: Any, layout: Layout) -> int:
    if not isinstance(layout, Struct):
        return int(argument)
    if not isinstance(argument, layout.cls):
        raise TypeError(f"expected a {layout.cls.__name__}, not a {type(argument).__name__}")
    return argument._address  # type: ignore[attr-defined, no-any-return]


def call_address(address: int, *arguments: int, checked: bool = True) -> int:
    """In a kernel: call a C function on integers and addresses. If `checked`, pass its failure on."""
    codes = [convert(number, I64).code for number in arguments]
    result: Any = Value(context.backend.call_address(convert(address, I64).code, codes))
    if BOUNDS_CHECKS and checked:
        fail_if(result == FAILED)
    return cast(int, result)


class LazyKernel(Record):
    """A kernel that is compiled apart from its callers, and only when one of them first needs it."""

    address: Long
    wanted: bool

    @kernel
    def ready(self) -> bool:
        """Whether it can be called. If not, return `RETRY`."""
        self.wanted = True
        return self.address != 0

    @property
    def is_missing(self) -> bool:
        """Whether a kernel has asked for it, and Python has yet to load it."""
        return self.wanted & (self.address == 0)

    @kernel
    def attempt(self, record: Record) -> int:
        """Call it on a record, and give its status; `RETRY` if it is not ready."""
        return self.call(address_of(record)) if self.ready() else RETRY

    def call(self, *arguments: int) -> int:
        """Call it on integers and addresses. It must be `ready`."""
        return call_address(self.address, *arguments)


class BoundKernel(Record):
    """A lazy kernel with the record that it works on, so that its caller need not know that record's type."""

    code: LazyKernel
    record: Long  # its address

    @kernel
    def attempt(self) -> int:
        """Call it, and give its status; `RETRY` if it is not ready."""
        return self.code.call(self.record) if self.code.ready() else RETRY
