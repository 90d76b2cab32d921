"""Stand-ins for numbers while a formula is traced, and the functions that work on them and on NumPy."""

import dataclasses
import threading
from collections.abc import Callable
from functools import partialmethod
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from jostle.native.runtime.machine import lane_count

LANES = (
    lane_count()
)  # how many bodies, pairs or constraints are worked on side by side. No result depends on it.
BOOL, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
F32, F64, POINTER = ir.FloatType(), ir.DoubleType(), ir.PointerType()
PROMOTION = [BOOL, I64, I32, F32, F64]  # a lone integer is 64 bits wide, and integers in lanes 32

T = TypeVar("T")


class Trace(threading.local):
    """Where instructions go. Set only while the compiler runs."""

    builder: Any = None


trace = Trace()


def intrinsic(name: str, result: Any, *arguments: Any) -> Any:
    """Call a function that LLVM provides."""
    module = trace.builder.module
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return trace.builder.call(module.globals.get(name) or ir.Function(module, signature, name), arguments)


class Value:
    """One number or truth value, or one in each of several lanes. Every operator emits one instruction."""

    constant: float | None = None  # if it is known at compile time

    def __init__(self, code: Any, address: Any = None) -> None:
        self.code = code
        self.address = address  # of lanes just loaded, which are cheaper to load again one by one
        self.width = code.type.count if isinstance(code.type, ir.VectorType) else 0  # 0 for a lone number
        self.element = code.type.element if self.width else code.type

    @property
    def is_float(self) -> bool:
        return self.element in (F32, F64)

    def call(self, name: str, *others: Any) -> "Value":
        suffix = (f"v{self.width}" if self.width else "") + self.element.intrinsic_name
        return Value(intrinsic(f"llvm.{name}.{suffix}", self.code.type, self.code, *others))

    def _binary(self, on_floats: str, on_integers: str, reflected: bool, other: Any) -> Any:
        if dataclasses.is_dataclass(other):
            return NotImplemented
        least = BOOL if on_integers in ("and_", "or_", "xor") else I64 if on_integers else F32
        a, b = alike(*((other, self) if reflected else (self, other)), least=least)
        return Value(getattr(trace.builder, on_floats if a.is_float else on_integers)(a.code, b.code))

    def _compare(self, operator: str, other: Any) -> "Value":
        a, b = alike(self, other)
        if not a.is_float:
            return Value(trace.builder.icmp_signed(operator, a.code, b.code))
        compare = trace.builder.fcmp_unordered if operator == "!=" else trace.builder.fcmp_ordered
        return Value(compare(operator, a.code, b.code))

    def __neg__(self) -> "Value":
        return Value((trace.builder.fneg if self.is_float else trace.builder.neg)(self.code))

    def __invert__(self) -> "Value":
        return Value(trace.builder.not_(self.code))

    def __abs__(self) -> "Value":
        return self.call("fabs") if self.is_float else self.call("abs", BOOL(0))

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on a number: use select(), or make it a @kernel")


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "floordiv": ("", "sdiv"),  # for operands that are not negative
    "mod": ("", "srem"),
    "lshift": ("", "shl"),
    "rshift": ("", "ashr"),
    "and": ("", "and_"),
    "or": ("", "or_"),
    "xor": ("", "xor"),
}.items():
    setattr(Value, f"__{_name}__", partialmethod(Value._binary, *_instructions, False))
    setattr(Value, f"__r{_name}__", partialmethod(Value._binary, *_instructions, True))
for _name, _operator in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    setattr(Value, f"__{_name}__", partialmethod(Value._compare, _operator))


def element_of(number: Any) -> Any:
    if isinstance(number, Value):
        return number.element
    return {bool: BOOL, int: I64, float: F32}[type(number)]


def width_of(number: Any) -> int:
    return number.width if isinstance(number, Value) else 0


def convert(number: Any, element: Any, width: int = 0) -> Value:
    """A number or a `Value` as the given type. Floats become integers by dropping the fraction."""
    builder, to_float = trace.builder, element in (F32, F64)
    if not isinstance(number, Value):
        constant = float(number) if to_float else int(number)
        value = Value(ir.VectorType(element, width)([constant] * width) if width else element(constant))
        value.constant = constant
        return value
    if number.width not in (0, width):
        raise TypeError(f"{number.width} lanes cannot become {width or 'one number'}")
    code, source = number.code, number.element
    if source != element:
        target = ir.VectorType(element, width) if number.width else element
        if element == BOOL:
            code = (
                number._compare("!=", 0).code
                if number.is_float
                else builder.icmp_signed("!=", code, code.type(None))
            )
        elif number.is_float and to_float:
            code = (builder.fpext if element == F64 else builder.fptrunc)(code, target)
        elif number.is_float:
            code = builder.fptosi(code, target)
        elif to_float:
            code = (builder.uitofp if source == BOOL else builder.sitofp)(code, target)
        elif source.width > element.width:
            code = builder.trunc(code, target)
        else:
            code = (builder.zext if source == BOOL else builder.sext)(code, target)
    if width and not number.width:
        first = builder.insert_element(ir.VectorType(element, width)(None), code, I32(0))
        code = builder.shuffle_vector(first, first, ir.VectorType(I32, width)(None))
    return number if code is number.code else Value(code)


def alike(*numbers: Any, least: Any = BOOL, width: int = 0) -> list[Value]:
    """Bring numbers to one type and width. Python's constants adapt, so `1 - 2 * x` stays float32."""
    element = max([least, *map(element_of, numbers)], key=PROMOTION.index)
    width = max(width, *map(width_of, numbers))
    return [convert(number, I32 if width and element == I64 else element, width) for number in numbers]


def componentwise(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Apply a function to the matching numbers of vectors, matrices or tuples. A lone number suits all."""
    if isinstance(first, tuple | list):
        return tuple(componentwise(function, *parts) for parts in zip(first, *others, strict=True))
    if not dataclasses.is_dataclass(first):
        return function(first, *others)
    names = [field.name for field in dataclasses.fields(first)]
    parts = ([getattr(item, name, item) for item in (first, *others)] for name in names)
    return type(first)(*(componentwise(function, *part) for part in parts))  # type: ignore[misc]


def _traced(*numbers: Any) -> bool:
    return any(isinstance(number, Value) for number in numbers)


def select(condition: bool, yes: T, no: T) -> T:
    """`yes if condition else no`, lane by lane, for numbers, vectors, matrices and tuples of them."""

    def choose(a: Any, b: Any) -> Any:
        if not isinstance(condition, Value):
            return (a if condition else b) if isinstance(condition, bool) else np.where(condition, a, b)
        a, b = alike(a, b, width=condition.width)
        return Value(trace.builder.select(condition.code, a.code, b.code))

    return componentwise(choose, yes, no)  # type: ignore[no-any-return]


def mask_bits(mask: Value) -> Any:
    """An LLVM integer with a bit for each lane of a condition."""
    return trace.builder.bitcast(mask.code, ir.IntType(mask.width)) if mask.width else mask.code


def where_needed(condition: bool, compute: Callable[[], T], otherwise: T) -> T:
    """`select(condition, compute(), otherwise)`, but `compute` is skipped when no lane needs it.

    It must not write to memory, nor be the first to read a field of a gathered record.
    """
    mask: Any = condition
    if not _traced(mask):
        return select(condition, compute(), otherwise)
    bits = mask_bits(mask)
    builder, skipping = trace.builder, trace.builder.block
    otherwise = componentwise(lambda value: alike(value, width=mask.width)[0], otherwise)
    with builder.if_then(builder.icmp_unsigned("!=", bits, bits.type(0)), likely=False):
        computed, computing = select(condition, compute(), otherwise), builder.block

    def merge(new: Value, old: Value) -> Value:
        merged = builder.phi(new.code.type)
        merged.add_incoming(new.code, computing)
        merged.add_incoming(old.code, skipping)
        return Value(merged)

    return componentwise(merge, computed, otherwise)  # type: ignore[no-any-return]


def if_any(condition: bool, action: Callable[[], None]) -> None:
    """Have `action` write to memory, unless the condition fails in every lane."""
    mask: Any = condition
    bits = mask_bits(mask)
    with trace.builder.if_then(trace.builder.icmp_unsigned("!=", bits, bits.type(0))):
        action()


def minimum(a: T, b: T) -> T:
    """The smaller of each component; `b` where either is NaN."""
    return componentwise(lambda x, y: select(x < y, x, y), a, b)  # type: ignore[no-any-return]


def maximum(a: T, b: T) -> T:
    """The larger of each component; `b` where either is NaN."""
    return componentwise(lambda x, y: select(x > y, x, y), a, b)  # type: ignore[no-any-return]


def clamp(value: T, low: T, high: T) -> T:
    return minimum(maximum(value, low), high)


def negate(condition: bool) -> bool:
    """`not`, lane by lane."""
    return condition ^ True


def sign(value: float) -> float:
    """−1 below zero, otherwise 1."""
    return select(value < 0, -1.0, 1.0)


def reciprocal(value: float) -> float:
    """1 / value, or 0 where the value is not safely positive: no mass, no length."""
    return select(value > 1e-30, 1 / value, 0.0)


def product(a: Any, b: Any) -> Any:
    """a × b. A constant 0 or 1 emits nothing, so a formula costs less when it is given unit vectors."""
    if not _traced(a, b):
        return a * b
    a, b = alike(a, b, least=F32)
    return a if a.constant == 0 or b.constant == 1 else b if b.constant == 0 or a.constant == 1 else a * b


def fma(a: Any, b: Any, c: Any) -> Any:
    """a × b + c, rounded once."""
    if not _traced(a, b, c):
        return a * b + c
    a, b, c = alike(a, b, c, least=F32)
    if {a.constant, b.constant} & {0, 1} or c.constant == 0:
        term = product(a, b)
        return c if term.constant == 0 else term if c.constant == 0 else term + c
    return a.call("fma", b.code, c.code)


def sqrt(value: Any) -> Any:
    if _traced(value):
        return value.call("sqrt")
    return np.sqrt(value) if isinstance(value, np.ndarray | np.generic) else float(np.sqrt(value))


def floor(value: Any) -> Any:
    return value.call("floor") if _traced(value) else value // 1.0


def _cast(element: Any, value: Any) -> Any:
    return componentwise(lambda x: convert(x, element, width_of(x)), value)


def single(value: T) -> T:
    """Round a number or a vector to float32."""
    return _cast(F32, value)  # type: ignore[no-any-return]


def double(value: T) -> T:
    """Widen a number or a vector to float64."""
    return _cast(F64, value)  # type: ignore[no-any-return]


def bits_of(value: float) -> int:
    """The 64 bits of a float64, as an integer."""
    return Value(trace.builder.bitcast(value.code, I64))  # type: ignore[attr-defined, return-value]


def integer(value: Any) -> int:
    """Drop the fraction. Floats are clamped to ±2³⁰ first, so that even NaN gives a number."""
    if element_of(value) in (F32, F64):
        value = clamp(value, -(2.0**30), 2.0**30)
    return _cast(I32 if width_of(value) else I64, value)  # type: ignore[no-any-return]


def trailing_zeros(bits: Any) -> int:
    """The index of the lowest set bit; 64 for zero."""
    return bits.call("cttz", BOOL(0))  # type: ignore[no-any-return]


def bit_count(bits: Any) -> int:
    return bits.call("ctpop")  # type: ignore[no-any-return]


def bit_length(bits: Any) -> int:
    """One more than the index of the highest set bit; 0 for zero."""
    return 64 - bits.call("ctlz", BOOL(0))  # type: ignore[no-any-return]
