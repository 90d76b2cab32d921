"""What is special to a kernel, as against a formula: its built-in functions, and what its variables hold.

A formula may keep Python's own numbers and any objects. A variable of a kernel holds a structure that is
fixed at compile time, such as a tuple of vectors, in which every number has a machine type.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from jostle.native.language.backend import BOOL, Code
from jostle.native.language.functions import integer, maximum, minimum, single
from jostle.native.language.values import Value, convert, promote
from jostle.native.runtime.layout import Layout

KERNEL_BUILTINS: dict[Any, Callable[..., Any]] = {
    bool: lambda value: convert(value, BOOL),
    int: integer,
    float: single,
    len: lambda items: len(items) if isinstance(items, tuple) else items.count,
    min: lambda *values: functools.reduce(minimum, values),
    max: lambda *values: functools.reduce(maximum, values),
}


def flatten(item: Any, codes: list[Code]) -> Any:
    """Move the numbers of a structure to a list, and describe what is left in nested tuples.

    Python's floats become float32 on the way, and its integers int64.
    """
    if isinstance(item, Value | bool | int | float):
        value = item if isinstance(item, Value) else promote(item)[0]
        codes.append(value.code)
        return "number", value.element.__name__, value.width
    if isinstance(item, tuple | list):
        return "tuple", *(flatten(part, codes) for part in item)
    if inspect.ismethod(item):
        return "method", item.__func__, flatten(item.__self__, codes)
    if dataclasses.is_dataclass(type(item)) and not isinstance(item, Layout):
        parts = ((getattr(item, field.name), field.type) for field in dataclasses.fields(item))
        typed = (float(part) if kind is float and isinstance(part, int) else part for part, kind in parts)
        return "object", type(item), *(flatten(part, codes) for part in typed)
    return "constant", item


def rebuild(structure: Any, codes: Iterator[Code]) -> Any:
    """The inverse of `flatten`, on any numbers of the same types."""
    match structure:
        case "number", *_:
            return Value(next(codes))
        case "tuple", *parts:
            return tuple(rebuild(part, codes) for part in parts)
        case "method", function, owner:
            return function.__get__(rebuild(owner, codes))
        case "object", cls, *parts:
            return cls(*(rebuild(part, codes) for part in parts))
    return structure[1]
