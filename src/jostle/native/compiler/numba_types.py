"""Carries values through Numba: any nest of vectors, tuples and references is one Numba type.

Numba only moves such a value between variables, as an LLVM struct of its numbers. It is packed after each
operation and unpacked before the next, which LLVM later optimizes away.
"""

from collections.abc import Hashable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from jostle.native.compiler.emitter import BIT, BYTE, INT64
from jostle.native.language.values import Value
from jostle.native.language.variables import flatten, rebuild

# Lone numbers have Numba's own types, so that it can branch and loop on them.
NUMBA_SCALARS = {
    BIT: types.boolean,
    INT64: types.int64,
    ir.FloatType(): types.float32,
    ir.DoubleType(): types.float64,
}


class TracedType(types.Type):  # type: ignore[misc]
    """A Python structure, fixed at compile time, whose numbers travel in one LLVM struct."""

    def __init__(self, structure: Hashable, members: list[Any]) -> None:
        self.structure, self.members = structure, members
        super().__init__(f"Traced({structure})")

    @property
    def key(self) -> Hashable:
        return self.structure


@register_model(TracedType)
class TracedModel(models.PrimitiveModel):  # type: ignore[misc]
    """Tells Numba the LLVM type of a `TracedType`."""

    def __init__(self, manager: Any, kind: TracedType) -> None:
        super().__init__(manager, kind, ir.LiteralStructType(kind.members))


def pack(builder: Any, item: Any) -> tuple[Any, Any]:
    """The Numba type and the LLVM value of anything that a formula returns."""
    if item is None:
        return types.none, BYTE.as_pointer()(None)
    numbers: list[Any] = []
    structure: Any = flatten(item, numbers)
    if structure[0] == "number" and numbers[0].type in NUMBA_SCALARS:
        return NUMBA_SCALARS[numbers[0].type], numbers[0]
    members = [number.type for number in numbers]
    code = ir.LiteralStructType(members)(ir.Undefined)
    for i, number in enumerate(numbers):
        code = builder.insert_value(code, number, i)
    return TracedType(structure, members), code


def unpack(builder: Any, kind: Any, code: Any) -> Any:
    """The inverse of `pack`."""
    if kind == types.none:
        return None
    if not isinstance(kind, TracedType):
        return Value(code)
    return rebuild(kind.structure, (builder.extract_value(code, i) for i in range(len(kind.members))))
