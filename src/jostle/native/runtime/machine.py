"""The CPU, the environment's switches, and the choice that they make between a library and the compiler.

A wheel carries the engine as shared libraries, one for each tier of CPU. An editable install has none, and
compiles each kernel on first use. The choice is made on import, since the lanes set the layout of records.
"""

import ctypes
import functools
import os
import sys
from pathlib import Path
from typing import NamedTuple

from numpy._core._multiarray_umath import __cpu_features__

NUMBA_SERIES = "0.68."  # as in the extra `compiler`
FAILED = -(2**62)  # what a kernel returns when a bounds check stops it


class Tier(NamedTuple):
    """The CPUs that can run one build of the engine."""

    name: str
    lanes: int
    needs: str  # NumPy's names for the features, which it reports only if the system allows them too

    @property
    def runs_here(self) -> bool:
        return all(map(__cpu_features__.get, self.needs.split()))


# From the fastest down. The names on x86 are the standard levels, which LLVM knows too.
TIERS = {
    tier.name: tier
    for tier in (
        Tier("x86-64-v4", 16, "AVX512F AVX512CD AVX512BW AVX512DQ AVX512VL"),
        Tier("x86-64-v3", 8, "AVX2 FMA3 F16C"),
        Tier("x86-64-v2", 8, "SSE42 POPCNT"),
        Tier("armv8", 8, "ASIMD"),
    )
}
LIBRARIES = {file.stem: file for file in Path(__file__).parents[1].glob("libraries/*")}  # by their tiers


@functools.cache
def has_compiler() -> bool:
    """Whether the extra `compiler` is installed. Another Numba may be there for the user's own code."""
    from importlib.metadata import distributions

    return any(found.version.startswith(NUMBA_SERIES) for found in distributions(name="numba"))


def _switch(name: str, choices: list[str]) -> str | None:
    """The value of an environment variable, if it has one."""
    if (value := os.environ.get(name) or None) and value not in choices:
        raise ValueError(f"{name} must be {' or '.join(choices)} on this machine, not {value!r}")
    return value


def _numba_switch(name: str) -> str:
    """The value of one of Numba's variables, which act only with the extra `compiler`."""
    value = os.environ.get(name, "")
    return value if value and has_compiler() else ""


INTERPRET = os.environ.get("JOSTLE_INTERPRET", "") not in ("", "0")  # run kernels as plain Python
BOUNDS_CHECKS = INTERPRET or _numba_switch("NUMBA_BOUNDSCHECK") not in ("", "0")
ASKED_CPU, ASKED_FEATURES = _numba_switch("NUMBA_CPU_NAME"), _numba_switch("NUMBA_CPU_FEATURES")
ASKED_TIER = _switch("JOSTLE_TIER", [name for name, tier in TIERS.items() if tier.runs_here])
_asked_lanes = int(_switch("JOSTLE_LANES", ["8", "16"]) or 0)
ALLOWED_TIERS = [tier for tier in TIERS.values() if tier.runs_here and ASKED_TIER in (None, tier.name)]


def _choose() -> tuple[Path | None, int]:
    """The library that holds the engine's kernels, if one is to be used, and the number of lanes."""
    if ASKED_CPU:
        return None, _asked_lanes or (16 if "+avx512f" in ASKED_FEATURES.split(",") else 8)
    for tier in ALLOWED_TIERS:
        if tier.name in LIBRARIES and _asked_lanes in (0, tier.lanes) and not BOUNDS_CHECKS:
            return LIBRARIES[tier.name], tier.lanes
    return None, _asked_lanes or max((tier.lanes for tier in ALLOWED_TIERS), default=8)


# The lanes are how many bodies, pairs or constraints are handled at once. No result depends on their number.
LIBRARY, LANES = _choose()


def cores() -> int:
    """How many cores this process may use. Apple's slow efficiency cores would hold up every loop."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return (sys.platform == "darwin" and _performance_cores()) or os.cpu_count() or 1


def _performance_cores() -> int:
    """On macOS: how many cores are of the fastest kind, or 0 if the system is too old to tell."""
    count, size = ctypes.c_int32(0), ctypes.c_size_t(4)
    results = ctypes.byref(count), ctypes.byref(size)
    ctypes.CDLL(None).sysctlbyname(b"hw.perflevel0.logicalcpu", *results, None, ctypes.c_size_t(0))
    return count.value
