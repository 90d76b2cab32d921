"""The few instructions that differ between CPUs, as small functions that are linked in last.

Kernels only call them by name. So Numba's work, which is most of the compile time, serves every target.
"""

import re
from typing import Any

from llvmlite import ir

from jostle.native.compiler.emitter import INT32, LLVM_TYPES, Emitter
from jostle.native.compiler.software_fma import software_fma
from jostle.native.compiler.targets import Target
from jostle.native.language.backend import running_on
from jostle.native.language.values import Value

HELPER_NAME = re.compile(r"jostle\.(pause|barrier|fma)(?:\.(?:v(\d+))?([fi]\d+))?")  # as jostle.fma.v8f32
SCALAR_TYPES = {kind.intrinsic_name: kind for kind in LLVM_TYPES.values()}
# For each width: the CPU feature that brings such registers, and their letter in inline assembly.
VECTOR_REGISTERS = {8: ("+avx", "x"), 16: ("+avx512f", "v")}


def calling_helpers(text: str, target: Target) -> str:
    """LLVM source, or a name in it, with a helper in place of an instruction that the target lacks."""
    return text.replace("llvm.fma.", "jostle.fma.") if target.has("-fma") else text


def define_helpers(module: Any, names: list[str], target: Target) -> None:
    """Write the bodies of those of some functions that are helpers."""
    for match in filter(None, map(HELPER_NAME.fullmatch, names)):
        operation, width, scalar = match[1], int(match[2] or 0), SCALAR_TYPES.get(match[3], ir.VoidType())
        kind = ir.VectorType(scalar, width) if width else scalar
        count, write, inlining = {
            "pause": (0, _pause, "alwaysinline"),
            "barrier": (1, _barrier, "alwaysinline"),
            "fma": (3, _fma, "noinline"),  # It is long, and has thousands of callers.
        }[operation]
        function = ir.Function(module, ir.FunctionType(kind, [kind] * count), match[0])
        function.attributes.add(inlining)
        write(ir.IRBuilder(function.append_basic_block()), target)


def _pause(builder: Any, target: Target) -> None:
    """ARM's own hint, `yield`, takes no time on most cores, but an instruction barrier waits as x86 does."""
    if target.triple.startswith("x86"):
        name, arguments = "llvm.x86.sse2.pause", []
    else:
        name, arguments = "llvm.aarch64.isb", [INT32(15)]
    signature = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(ir.Function(builder.module, signature, name), arguments)
    builder.ret_void()


def _barrier(builder: Any, target: Target) -> None:
    """Empty assembly that takes the lanes in a register, where they fit one."""
    (code,) = builder.function.args
    feature, letter = VECTOR_REGISTERS.get(code.type.count, ("", ""))
    if feature and target.has(feature):
        signature = ir.FunctionType(code.type, [code.type])
        code = builder.asm(signature, "", f"={letter},0", [code], side_effect=True)
    builder.ret(code)


def _fma(builder: Any, target: Target) -> None:
    with running_on(Emitter(builder)):  # type: ignore[arg-type]
        builder.ret(software_fma(*map(Value, builder.function.args)).code)
