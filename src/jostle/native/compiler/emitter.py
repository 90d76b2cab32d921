"""The compiler's backend, which writes each instruction into an LLVM function through llvmlite."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from jostle.native.compiler.debugging import DEBUGGING_HINT
from jostle.native.language.backend import BOOL, F32, F64, I8, I32, I64, POINTER, U32, Code, Element
from jostle.native.runtime.machine import LANES

BIT, BYTE, INT32, INT64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))
LLVM_POINTER = ir.PointerType()
LLVM_TYPES = {BOOL: BIT, I8: BYTE, I32: INT32, I64: INT64, F32: ir.FloatType(), F64: ir.DoubleType()}
ELEMENTS = {str(kind): element for element, kind in LLVM_TYPES.items()}  # any other type is a pointer
ON_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
ON_INTEGERS = {"add": "add", "sub": "sub", "mul": "mul", "floordiv": "sdiv", "mod": "srem"}
ON_INTEGERS |= {"lshift": "shl", "rshift": "ashr", "and": "and_", "or": "or_", "xor": "xor"}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _llvm_type(element: Element, width: int = 0) -> Any:
    kind = LLVM_POINTER if element is POINTER else LLVM_TYPES[element]
    return ir.VectorType(kind, width) if width else kind


class Emitter:
    """The methods of `Backend`, which describes them, but for the two that `lowering.py` adds."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def _intrinsic(self, name: str, result: Any, *arguments: Code) -> Code:
        """Call a function that LLVM provides, or `helpers.py`."""
        module, signature = self.builder.module, ir.FunctionType(result, [code.type for code in arguments])
        return self.builder.call(module.globals.get(name) or ir.Function(module, signature, name), arguments)

    def overloaded(self, name: str, code: Code, *others: Code, home: str = "llvm") -> Code:
        """Call an intrinsic whose name ends in the type of its first argument, which it also returns."""
        element, width = self.type_of(code)
        suffix = (f"v{width}" if width else "") + LLVM_TYPES[element].intrinsic_name
        return self._intrinsic(f"{home}.{name}.{suffix}", code.type, code, *others)

    def _is_float(self, code: Code) -> bool:
        return self.type_of(code)[0] in (F32, F64)

    def type_of(self, code: Code) -> tuple[Element, int]:
        if isinstance(code.type, ir.VectorType):
            return ELEMENTS[str(code.type.element)], code.type.count
        return ELEMENTS.get(str(code.type), POINTER), 0

    def contents(self, code: Code) -> Any:
        raise TypeError(f"compiled code cannot print a value, or make it a Python number: {DEBUGGING_HINT}")

    def constant(self, number: float, element: Element, width: int = 0) -> Code:
        return _llvm_type(element, width)([number] * width if width else number)

    def unary(self, operation: str, code: Code) -> Code:
        match operation:
            case "neg":
                return self.builder.fneg(code) if self._is_float(code) else self.builder.neg(code)
            case "invert":
                return self.builder.not_(code)
            case "abs" if self._is_float(code):
                return self.overloaded("fabs", code)
            case "abs" | "cttz" | "ctlz":
                return self.overloaded(operation, code, BIT(0))  # the flag keeps every input defined
        return self.overloaded(operation, code)

    def binary(self, operation: str, a: Code, b: Code) -> Code:
        builder = self.builder
        if operation not in COMPARISONS:
            return getattr(builder, (ON_FLOATS if self._is_float(a) else ON_INTEGERS)[operation])(a, b)
        on_floats = builder.fcmp_unordered if operation == "ne" else builder.fcmp_ordered  # NaN != NaN
        return (on_floats if self._is_float(a) else builder.icmp_signed)(COMPARISONS[operation], a, b)

    def fma(self, a: Code, b: Code, c: Code) -> Code:
        return self.overloaded("fma", a, b, c)

    def select(self, condition: Code, yes: Code, no: Code) -> Code:
        choice = self.builder.select(condition, yes, no)
        choice.set_metadata("unpredictable", self.builder.module.add_metadata([]))  # or LLVM may branch on it
        return choice

    def convert(self, code: Code, source: Element, target: Element) -> Code:
        if target is BOOL:
            return self.binary("ne", code, code.type(None))
        if POINTER in (source, target):
            cast = "ptrtoint" if source is POINTER else "inttoptr"
        elif source in (F32, F64):
            cast = "fpext" if target is F64 else "fptrunc" if target is F32 else "fptosi"
        elif target in (F32, F64):
            cast = "uitofp" if source is BOOL else "sitofp"
        elif np.dtype(source).itemsize > np.dtype(target).itemsize:
            cast = "trunc"
        else:
            cast = "zext" if source in (BOOL, U32) else "sext"
        return getattr(self.builder, cast)(code, _llvm_type(target, self.type_of(code)[1]))

    def reinterpret(self, code: Code, element: Element) -> Code:
        source, width = self.type_of(code)
        width = width * np.dtype(source).itemsize // np.dtype(element).itemsize
        return self.builder.bitcast(code, _llvm_type(element, width))

    def splat(self, code: Code, width: int) -> Code:
        first = self.builder.insert_element(ir.VectorType(code.type, width)(None), code, INT32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(INT32, width)(None))

    def into_lanes(self, codes: Sequence[Code]) -> Code:
        kind = ir.VectorType(codes[0].type, len(codes))
        if all(isinstance(code, ir.Constant) for code in codes):
            return kind(list(codes))
        lanes = kind(None)
        for i, code in enumerate(codes):
            lanes = self.builder.insert_element(lanes, code, INT32(i))
        return lanes

    def extract(self, code: Code, index: Code) -> Code:
        return self.builder.extract_element(code, index)

    def shuffle(self, a: Code, b: Code, order: Sequence[int]) -> Code:
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT32, len(order))(list(order)))

    def compress(self, condition: Code, code: Code) -> Code:
        return self.overloaded("compress", code, condition, home="jostle")

    def _mask(self, condition: Code) -> Code:
        """An integer of just as many bits as there are lanes."""
        width = self.type_of(condition)[1]
        return self.builder.bitcast(condition, ir.IntType(width)) if width else condition

    def lane_bits(self, condition: Code) -> Code:
        return self.builder.zext(self._mask(condition), INT64)

    def offset(self, pointer: Code, size: Code) -> Code:
        return self.builder.gep(pointer, [size], inbounds=True, source_etype=BYTE)

    def _describe_access(self, instruction: Any, element: Element, typed: bool) -> None:
        """Set the alignment, and a tag for type-based alias analysis, which lets LLVM hoist loads."""
        instruction.align = np.dtype(I64 if element is POINTER else element).itemsize
        if typed:
            node = self.builder.module.add_metadata
            kind = node([str(_llvm_type(element)), node(["jostle"]), INT64(0)])
            instruction.set_metadata("tbaa", node([kind, kind, INT64(0)]))

    def load(self, pointer: Code, element: Element, width: int = 0, typed: bool = True) -> Code:
        instruction = self.builder.load(pointer, typ=_llvm_type(element, width))
        self._describe_access(instruction, element, typed)
        return instruction

    def store(self, pointer: Code, code: Code, typed: bool = True) -> None:
        self._describe_access(self.builder.store(code, pointer), self.type_of(code)[0], typed)

    def allocate(self, size: int) -> Code:
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(ir.ArrayType(BYTE, size))
            slot.align, slot.type = 4 * LANES, LLVM_POINTER
        return slot

    def copy(self, target: Code, source: Code, size: int) -> None:
        move = self.builder.module.declare_intrinsic("llvm.memmove", [LLVM_POINTER, LLVM_POINTER, INT64])
        self.builder.call(move, [target, source, INT64(size), BIT(0)])

    def zero(self, target: Code, size: int) -> None:
        fill = self.builder.module.declare_intrinsic("llvm.memset", [LLVM_POINTER, INT64])
        self.builder.call(fill, [target, BYTE(0), INT64(size), BIT(0)])

    def atomic(self, operation: str, pointer: Code, *operands: Code) -> Code:
        builder = self.builder
        match operation:
            case "load":
                return builder.load_atomic(pointer, "acquire", 8, typ=INT64)
            case "store":  # the builder's own method cannot take a pointer without a type
                return builder._insert(ir.StoreAtomicInstr(builder.block, *operands, pointer, "release", 8))
            case "add":
                return builder.atomic_rmw("add", pointer, *operands, "monotonic")
            case "swap":
                return builder.atomic_rmw("xchg", pointer, *operands, "seq_cst")
        return builder.extract_value(builder.cmpxchg(pointer, *operands, "seq_cst"), 1)

    def if_any(
        self, condition: Code, action: Callable[[], object], likely: bool | None = None
    ) -> Callable[[Code, Code], Code]:
        builder, mask = self.builder, self._mask(condition)
        skipping = builder.block
        with builder.if_then(builder.icmp_unsigned("!=", mask, mask.type(0)), likely=likely):
            action()
            acting = builder.block

        def merge(new: Code, old: Code) -> Code:
            merged = builder.phi(new.type)
            merged.add_incoming(new, acting)
            merged.add_incoming(old, skipping)
            return merged

        return merge

    def check_index(self, index: Code, capacity: Code) -> None:
        self.fail_if(
            self.binary("or", self.binary("lt", index, INT64(0)), self.binary("ge", index, capacity))
        )

    def fail_if(self, condition: Code) -> None:
        with self.builder.if_then(condition, likely=False):
            self.builder.ret(INT32(-1))  # Numba's status for an exception

    def call_address(self, address: Code, arguments: Sequence[Code]) -> Code:
        signature = ir.FunctionType(INT64, [INT64] * len(arguments))
        return self.builder.call(self.builder.inttoptr(address, signature.as_pointer()), arguments)

    def prefetch(self, pointer: Code) -> None:
        for_reading, every_cache_level, data = INT32(0), INT32(3), INT32(1)
        self._intrinsic("llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, every_cache_level, data)

    def memory_barrier(self) -> None:
        self.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    def value_barrier(self, code: Code) -> Code:
        return self.overloaded("barrier", code, home="jostle")

    def pause(self) -> None:
        self._intrinsic("jostle.pause", ir.VoidType())
