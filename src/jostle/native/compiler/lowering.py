"""Compiles kernels with Numba, and optimizes an entry point once, with all that it calls."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import compiler, errors, funcdesc, lowering, postproc, targetconfig, typeinfer
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from jostle.native.compiler.memory import BOUNDS_CHECKS, Place, Reference, fail_if
from jostle.native.compiler.numba_types import pack, unpack
from jostle.native.compiler.rewrite import rewrite
from jostle.native.compiler.values import I32, I64, POINTER, Value, convert, trace
from jostle.native.runtime.layout import Layout, Struct
from jostle.native.runtime.machine import FAILED, target_machine

INLINE_THRESHOLD = 500  # twice LLVM's usual: Numba's calling convention makes small functions look large


def _align_stacks(module: Any) -> None:
    """Only with a frame pointer does LLVM align the slots to which it spills lanes."""
    for function in module.functions:
        if not function.is_declaration:
            set.add(function.attributes, '"frame-pointer"="all"')  # llvmlite knows no such name


@dataclass
class Compiled:
    """One kernel for one set of argument types, as LLVM source."""

    description: Any
    source: str = ""
    needs: list[str] = field(default_factory=list)

    # Numba takes this for its code library, and calls these three.
    def add_linking_library(self, library: Any) -> None:
        """Numba offers its memory manager, which kernels do not use."""

    def create_ir_module(self, name: str) -> Any:
        return _target().create_module(name)

    def add_ir_module(self, module: Any) -> None:
        _align_stacks(module)
        self.source, self.needs = str(module), [f.name for f in module.functions if f.is_declaration]


_by_symbol: dict[str, Compiled] = {}


@functools.cache
def _target() -> Any:
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()
    return cpu_target.target_context.subtarget(enable_nrt=False)


@contextlib.contextmanager
def _emitting(builder: Any) -> Iterator[None]:
    outer, trace.builder = trace.builder, builder
    try:
        yield
    finally:
        trace.builder = outer


def _run(expression: Any, kinds: Any, codes: Any) -> tuple[Any, Any]:
    try:
        return pack(expression.formula(*map(unpack, kinds, codes)))
    except errors.TypingError as error:  # Numba would try again, in every caller
        raise TypeError(f"{error}\nwhile compiling {expression.loc}") from None
    except Exception as error:
        error.add_note(f"while compiling {expression.loc}")
        raise


class Typing(typeinfer.TypeInferer):  # type: ignore[misc]
    """Finds a formula's result type by tracing it into a function that is thrown away."""

    def typeof_expr(self, statement: Any, target: Any, expression: Any) -> None:
        if expression.op != "formula":
            return super().typeof_expr(statement, target, expression)  # type: ignore[no-any-return]

        @functools.cache
        def result(*kinds: Any) -> Any:
            signature = ir.FunctionType(I32, [_target().get_value_type(kind) for kind in kinds])
            scratch = ir.Function(ir.Module(), signature, "scratch")
            with _emitting(ir.IRBuilder(scratch.append_basic_block())):
                return _run(expression, kinds, scratch.args)[0]

        def constraint(_: Any) -> None:
            operands = [self.typevars[variable.name] for variable in expression.args]
            if all(operand.defined for operand in operands):
                self.add_type(target.name, result(*(operand.getone() for operand in operands)), statement.loc)

        constraint.loc = statement.loc  # type: ignore[attr-defined]
        self.constraints.append(constraint)


class Lowering(lowering.Lower):  # type: ignore[misc]
    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op != "formula":
            return super().lower_expr(kind, expression)
        names = [variable.name for variable in expression.args]
        codes = list(map(self.loadvar, names))
        with _emitting(self.builder):
            found, code = _run(expression, map(self.typeof, names), codes)
        return self.context.cast(self.builder, code, found, kind)


@functools.cache
def _compile(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Compiled:
    target, code = _target(), compiler.run_frontend(function)
    if len(kinds) != code.arg_count:
        raise TypeError(f"{function.__name__} takes {code.arg_count} arguments, not {len(kinds)}")
    rewrite(code)
    postproc.PostProcessor(code).run()
    typing = Typing(target.typing_context, code, errors.WarningsFixer(errors.NumbaWarning))
    for index, (name, kind) in enumerate(zip(code.arg_names, kinds, strict=True)):
        typing.seed_argument(name, index, kind)
    typing.build_constraint()
    typing.propagate()
    found = typing.unify()
    description = funcdesc.PythonFunctionDescriptor.from_specialized_function(
        code,
        *found,
        mangler=lambda name, _, uid, **__: f"{name}.{uid}",
        inline=False,
        noalias=False,
        abi_tags=(),
    )
    compiled = _by_symbol[description.mangled_name] = Compiled(description)
    with target.push_code_library(compiled):
        Lowering(target, compiled, description, code, metadata={}).lower()
    return compiled


def emit_call(function: Callable[..., Any], arguments: Any) -> Any:
    """Call a kernel from the code being traced, compiling it for these argument types."""
    kinds, codes = zip(*map(pack, arguments), strict=True) if arguments else ((), ())
    description = _compile(function, kinds).description
    target, builder = _target(), trace.builder
    callee = target.declare_function(builder.module, description)
    status, result = target.call_conv.call_function(builder, callee, description.restype, kinds, codes)
    if BOUNDS_CHECKS:
        fail_if(Value(status.is_error))
    return unpack(description.restype, result)


def emit_wrapper(module: Any, name: str, function: Callable[..., Any], layouts: list[Layout]) -> Any:
    """A C function around a kernel. It takes addresses of records and integers, and gives an integer."""
    if name in module.globals:
        return module.globals[name]
    parameters = [POINTER if isinstance(layout, Struct) else I64 for layout in layouts]
    checked = ir.Function(module, ir.FunctionType(I32, [POINTER, *parameters]), name + ".checked")
    with _emitting(ir.IRBuilder(checked.append_basic_block())):
        values = [
            Reference(Place(Value(code)), layout) if isinstance(layout, Struct) else Value(code)
            for layout, code in zip(layouts, checked.args[1:], strict=True)
        ]
        result = emit_call(function, values)
        trace.builder.store(convert(0 if result is None else result, I64).code, checked.args[0])
        trace.builder.ret(I32(0))
    wrapper = ir.Function(module, ir.FunctionType(I64, parameters), name)
    checked.linkage = wrapper.linkage = "internal"
    builder = ir.IRBuilder(wrapper.append_basic_block())
    slot = builder.alloca(I64)
    builder.store(I64(FAILED), slot)
    builder.call(checked, [slot, *wrapper.args])
    builder.ret(builder.load(slot))
    return wrapper


def _link(source: str, needs: list[str]) -> Any:
    module, linked = llvm.parse_assembly(source), set()
    while needs:
        symbol = needs.pop()
        if symbol in _by_symbol and symbol not in linked:
            linked.add(symbol)
            module.link_in(llvm.parse_assembly(_by_symbol[symbol].source))
            needs += _by_symbol[symbol].needs
    return module


def optimized_module(function: Callable[..., Any], layouts: list[Layout], symbol: str) -> Any:
    """A kernel and its callees as one LLVM module that exports `symbol`."""
    with global_compiler_lock, targetconfig.ConfigStack().enter(compiler.Flags()):
        entry = _target().create_module(symbol)
        emit_wrapper(entry, symbol, function, layouts).linkage = ""
        _align_stacks(entry)
        module = _link(str(entry), [declared.name for declared in entry.functions])
        for item in (*module.functions, *module.global_variables):
            if not item.is_declaration and item.name != symbol:
                item.linkage = "internal"
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization = False, True  # loops use lanes explicitly
        options.inlining_threshold = INLINE_THRESHOLD
        passes = llvm.create_pass_builder(target_machine(), options)
        passes.getModulePassManager().run(module, passes)
        return module
