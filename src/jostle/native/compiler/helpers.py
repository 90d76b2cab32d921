"""The few instructions that differ between CPUs, as small functions that are linked in last.

Kernels only call them by name. So Numba's work, which is most of the compile time, serves every target.
"""

import re
from typing import Any

from llvmlite import ir

from jostle.native.compiler.emitter import BIT, BYTE, INT32, INT64, LLVM_POINTER, LLVM_TYPES, Emitter
from jostle.native.compiler.software_fma import software_fma
from jostle.native.compiler.targets import Target
from jostle.native.language.backend import I8, running_on
from jostle.native.language.values import Value

# A helper's name is like jostle.fma.v8f32.
HELPER_NAME = re.compile(r"jostle\.(pause|barrier|compress|fma)(?:\.(?:v(\d+))?([fi]\d+))?")
SCALAR_TYPES = {kind.intrinsic_name: kind for kind in LLVM_TYPES.values()}
# For each width: the CPU feature that brings such registers, and their letter in inline assembly.
VECTOR_REGISTERS = {8: ("+avx", "x"), 16: ("+avx512f", "v")}
TABLE_LANES = 8  # For more, a table with an entry for each mask would be too large.


def calling_helpers(text: str, target: Target) -> str:
    """LLVM source, or a name in it, with a helper in place of an instruction that the target lacks."""
    return text.replace("llvm.fma.", "jostle.fma.") if target.has("-fma") else text


def define_helpers(module: Any, names: list[str], target: Target) -> None:
    """Write the bodies of those of some functions that are helpers."""
    for match in filter(None, map(HELPER_NAME.fullmatch, names)):
        operation, width, scalar = match[1], int(match[2] or 0), SCALAR_TYPES.get(match[3], ir.VoidType())
        kind = ir.VectorType(scalar, width) if width else scalar
        parameters, write, inlining = {
            "pause": ([], _pause, "alwaysinline"),
            "barrier": ([kind], _barrier, "alwaysinline"),
            "compress": ([kind, ir.VectorType(BIT, width)], _compress, "alwaysinline"),
            "fma": ([kind] * 3, _fma, "noinline"),  # It is long, and has thousands of callers.
        }[operation]
        function = ir.Function(module, ir.FunctionType(kind, parameters), match[0])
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


def _compress(builder: Any, target: Target) -> None:
    """AVX-512 has an instruction for it. Elsewhere a table gives the order of the lanes for each mask."""
    (code, condition), emitter = builder.function.args, Emitter(builder)
    if target.has("+avx512f") or code.type.count != TABLE_LANES:
        builder.ret(emitter.overloaded("experimental.vector.compress", code, condition, code))
        return
    masks = range(1 << TABLE_LANES)
    orders = bytearray(i for mask in masks for i in sorted(range(TABLE_LANES), key=lambda i: ~mask >> i & 1))
    table = ir.GlobalVariable(
        builder.module, ir.ArrayType(BYTE, len(orders)), f"{builder.function.name}.orders"
    )
    table.initializer, table.global_constant, table.type = table.value_type(orders), True, LLVM_POINTER
    entry = emitter.offset(table, builder.mul(emitter.lane_bits(condition), INT64(TABLE_LANES)))
    order = builder.zext(emitter.load(entry, I8, TABLE_LANES), ir.VectorType(INT32, TABLE_LANES))
    places = (emitter.extract(order, INT32(i)) for i in range(TABLE_LANES))
    builder.ret(emitter.into_lanes([emitter.extract(code, place) for place in places]))


def _fma(builder: Any, target: Target) -> None:
    with running_on(Emitter(builder)):  # type: ignore[arg-type]
        builder.ret(software_fma(*map(Value, builder.function.args)).code)
