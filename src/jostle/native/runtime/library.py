"""The engine as a shared library, which `tools/libraries.py` makes when a wheel is built."""

import ctypes
import functools

from jostle.errors import missing_extra
from jostle.native.runtime.machine import ALLOWED_TIERS, LANES, LIBRARIES, LIBRARY, NUMBA_SERIES, has_compiler


def exported_name(kernel_name: str) -> str:
    """A kernel's symbol in a library."""
    return "jostle_" + kernel_name.replace(".", "_")


@functools.cache
def _loaded() -> ctypes.CDLL:
    return ctypes.CDLL(str(LIBRARY))


def library_address(kernel_name: str) -> int | None:
    """Where a kernel's code lies, if a library is in use and has it."""
    function = getattr(_loaded(), exported_name(kernel_name), None) if LIBRARY else None
    return ctypes.cast(function, ctypes.c_void_p).value if function else None


def require_compiler(kernel_name: str) -> None:
    """Raise an error that says why a kernel must be compiled, if that cannot be done."""
    if has_compiler():
        return
    cause = f"Compiling {kernel_name}"
    if LIBRARIES and not LIBRARY:
        usable = " or ".join(tier.name for tier in ALLOWED_TIERS) or "an older tier"
        cause = (
            f"This install was built for {' and '.join(sorted(LIBRARIES))}, but this CPU, JOSTLE_TIER and "
            f"JOSTLE_LANES call for {usable} with {LANES} lanes. Install jostle anew here. Compiling instead"
        )
    raise missing_extra(cause, "compiler", f"numba=={NUMBA_SERIES}*")
