"""What is known of the machine: its cores, its compiler, and how ARM orders the threads' memory."""

import ctypes
import os
import re
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from jostle.native import Kernel
from jostle.native.runtime import machine, threads


@pytest.mark.parametrize(("reported", "expected"), [(4, 4), (0, 10)])
def test_a_mac_uses_its_performance_cores(monkeypatch, reported, expected):
    def sysctlbyname(name, count, *_):
        count._obj.value = reported * (name == b"hw.perflevel0.logicalcpu")

    with monkeypatch.context() as patch:
        patch.delattr(os, "sched_getaffinity", raising=False)
        patch.setattr(os, "cpu_count", lambda: 10)
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(sysctlbyname=sysctlbyname))
        assert machine.cores() == expected


def test_the_series_of_numba_is_that_of_the_extra():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    (requirement,) = project["project"]["optional-dependencies"]["compiler"]
    assert requirement.startswith(f"numba>={machine.NUMBA_SERIES[:-1]},")


def test_on_arm_a_worker_acquires_releases_and_pauses():
    """No emulator shows a missing barrier, so this reads the instructions."""
    from jostle.native.compiler.targets import TIER_CPUS, Target

    target = Target("aarch64-unknown-linux-gnu", *TIER_CPUS["armv8"], for_library=True)
    assembly = target.machine().emit_assembly(Kernel.of(threads.work)._optimized(target))
    instructions = set(re.findall(r"^\t(\w+)", assembly, re.MULTILINE))
    assert {"ldar", "stlr", "ldaxr", "stlxr", "isb"} <= instructions and not {"ldxr", "stxr"} & instructions
