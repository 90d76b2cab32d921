"""Carries traced values through Numba: any nest of vectors, tuples and references is one Numba type."""

import dataclasses
import inspect
from collections.abc import Hashable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from jostle.native.compiler.values import BOOL, F32, F64, I8, I64, Value, alike, trace
from jostle.native.runtime.layout import Layout

PLAIN = {BOOL: types.boolean, I64: types.int64, F32: types.float32, F64: types.float64}


class TracedType(types.Type):  # type: ignore[misc]
    """A Python structure, fixed at compile time, whose numbers travel in one LLVM struct."""

    def __init__(self, structure: Hashable, members: list[Any]) -> None:
        self.structure, self.members = structure, members
        super().__init__(f"Bundle({structure})")

    @property
    def key(self) -> Hashable:
        return self.structure


@register_model(TracedType)
class TracedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, bundle: TracedType) -> None:
        super().__init__(manager, bundle, ir.LiteralStructType(bundle.members))


def _flatten(item: Any, numbers: list[Any]) -> Any:
    """Move the numbers of a structure to a list, and describe what is left."""
    if isinstance(item, Value | bool | int | float):
        numbers.append(item.code if isinstance(item, Value) else alike(item)[0].code)
        return "number", str(numbers[-1].type)
    if isinstance(item, tuple | list):
        return "tuple", *(_flatten(part, numbers) for part in item)
    if inspect.ismethod(item):
        return "method", item.__func__, _flatten(item.__self__, numbers)
    if dataclasses.is_dataclass(type(item)) and not isinstance(item, Layout):
        parts = ((getattr(item, field.name), field.type) for field in dataclasses.fields(item))
        typed = (float(part) if kind is float and isinstance(part, int) else part for part, kind in parts)
        return "object", type(item), *(_flatten(part, numbers) for part in typed)
    return "constant", item


def _rebuild(structure: Any, numbers: Iterator[Any]) -> Any:
    match structure:
        case "number", _:
            return Value(next(numbers))
        case "tuple", *parts:
            return tuple(_rebuild(part, numbers) for part in parts)
        case "method", function, owner:
            return function.__get__(_rebuild(owner, numbers))
        case "object", cls, *parts:
            return cls(*(_rebuild(part, numbers) for part in parts))
    return structure[1]


def pack(item: Any) -> tuple[Any, Any]:
    """The Numba type and the LLVM value of anything that a formula returns."""
    if item is None:
        return types.none, I8.as_pointer()(None)
    numbers: list[Any] = []
    structure: Any = _flatten(item, numbers)
    if structure[0] == "number" and numbers[0].type in PLAIN:
        return PLAIN[numbers[0].type], numbers[0]
    members = [number.type for number in numbers]
    code = ir.LiteralStructType(members)(ir.Undefined)
    for i, number in enumerate(numbers):
        code = trace.builder.insert_value(code, number, i)
    return TracedType(structure, members), code


def unpack(kind: Any, code: Any) -> Any:
    if kind == types.none:
        return None
    if not isinstance(kind, TracedType):
        return Value(code)
    return _rebuild(kind.structure, (trace.builder.extract_value(code, i) for i in range(len(kind.members))))
