"""The `@kernel` decorator, and calls to kernels from Python, from other kernels and by address.

A kernel's code comes from the library, or else from the cache, or else from the compiler. LLVM is imported
only for the last two and Numba only for the last: a plain install has neither, and Numba is slow to import.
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
from typing import TYPE_CHECKING, Any, TypeVar, cast, get_type_hints

from jostle.native.language.backend import I64, context
from jostle.native.language.memory import address_of
from jostle.native.language.references import fail_if
from jostle.native.language.values import Value, convert
from jostle.native.runtime.cache import read_cached, short_hash, source_key, write_cached
from jostle.native.runtime.layout import Layout, Long, Struct, layout_of
from jostle.native.runtime.library import exported_name, library_address, require_compiler
from jostle.native.runtime.machine import BOUNDS_CHECKS, FAILED, INTERPRET, LIBRARY
from jostle.native.runtime.records import Record

if TYPE_CHECKING:
    from jostle.native.compiler.targets import Target
if INTERPRET:
    from jostle.native.interpreter.evaluator import call_on_integers, register

F = TypeVar("F", bound=Callable[..., Any])
RETRY = -1  # a kernel's request that Python make room or load a lazy kernel, and then call it again

_loading = threading.RLock()
_log = logging.getLogger("jostle")  # only warnings show by default, and a silent wait looks like a hang


class Kernel:
    """A function that runs as machine code, or in the interpreter.

    From another kernel it takes any values. From Python it takes only records and integers, as
    annotated, returns an integer, and runs without the GIL.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = f"{function.__module__.removeprefix('jostle.')}.{function.__qualname__}"
        self._is_in_engine = function.__module__.startswith("jostle.")
        if not (INTERPRET or (LIBRARY and self._is_in_engine)):
            self._source_key()  # The hash is kept from now, while the files are sure to be what was imported.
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
        return self._library_address() or self._load()

    @property
    def is_compiled(self) -> bool:
        """Whether its code is in the library or in the cache."""
        return bool(self._library_address() or read_cached(self._cache_name(self._host())))

    def object_code(self, target: "Target | None" = None) -> bytes:
        """From the cache, or else compiled now and put there. By default it is for this process."""
        target = target or self._host()
        if (code := read_cached(self._cache_name(target))) is None:
            _explain_compiling()
            _log.warning("jostle: compiling %s", self.name)
            code = target.machine().emit_object(self._optimized(target))
            write_cached(self._cache_name(target), code)
        return code

    def assembly(self) -> str:
        """The machine code, as text."""
        return str(self._host().machine().emit_assembly(self._optimized(self._host())))

    def _library_address(self) -> int | None:
        return library_address(self.name) if self._is_in_engine else None

    def _host(self) -> "Target":
        if INTERPRET:
            raise ValueError("nothing can be compiled while JOSTLE_INTERPRET is set")
        require_compiler(self.name)
        from jostle.native.compiler.targets import host_target

        return host_target()

    def _source_key(self) -> str:
        return source_key(Path(inspect.getfile(self.function)))

    def _cache_name(self, target: "Target") -> str:
        from jostle.native.compiler.targets import LLVM_VERSION

        return f"kernels/{self.name}-{short_hash(self._source_key(), target, LLVM_VERSION)}.o"

    def _symbol(self, target: "Target") -> str:
        """One process may load two versions of a kernel, so there the name tells them apart."""
        return exported_name(self.name) if target.for_library else f"{self.name}-{self._source_key()}"

    def _load(self) -> int:
        with _loading:
            code = self.object_code()
            from jostle.native.compiler.loading import load_code

            return load_code(code, self._symbol(self._host()))

    def _optimized(self, target: "Target") -> Any:
        from jostle.native.compiler.lowering import optimized_module

        return optimized_module(self.function, self.layouts, self._symbol(target), target)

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
