"""What code is compiled for: this process, or a library for some system and tier of CPU."""

import functools
from typing import Any, NamedTuple

import llvmlite
from llvmlite import binding as llvm

from jostle.native.runtime.machine import ASKED_CPU, ASKED_FEATURES, ASKED_TIER

LLVM_VERSION = llvmlite.__version__
# For each tier: LLVM's name for it, and those of its features by which `helpers.py` chooses instructions.
TIER_CPUS = {
    "x86-64-v4": ("x86-64-v4", "+fma,+avx,+avx512f"),
    "x86-64-v3": ("x86-64-v3", "+fma,+avx"),
    "x86-64-v2": ("x86-64-v2", "-fma"),
    "armv8": ("generic", "+neon"),
}


class Target(NamedTuple):
    """A system and a CPU, in LLVM's words."""

    triple: str
    cpu: str
    features: str
    for_library: bool = False  # or else it is loaded straight into this process

    def has(self, feature: str) -> bool:
        return feature in self.features.split(",")

    def machine(self) -> Any:
        """LLVM's code generator."""
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        create = functools.partial(llvm.Target.from_triple(self.triple).create_target_machine, opt=2)
        if self.for_library:
            return create(self.cpu, self.features, reloc="pic", codemodel="small")
        return create(self.cpu, self.features, codemodel="jitdefault", jit=True)


@functools.cache
def host_target() -> Target:
    """This very CPU, or the one that `NUMBA_CPU_NAME` or `JOSTLE_TIER` asks for."""
    triple = llvm.get_process_triple()
    if ASKED_CPU:
        return Target(triple, ASKED_CPU, ASKED_FEATURES)
    if ASKED_TIER:
        return Target(triple, *TIER_CPUS[ASKED_TIER])
    return Target(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
