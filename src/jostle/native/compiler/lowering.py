"""Compiles kernels with Numba, and optimizes an entry point once, with all that it calls.

Each kernel goes through Numba's front end, `rewrite`, type inference and lowering, once for each set of
argument types. Numba's optimizer and runtime are left out. The unoptimized modules are linked into one, so
that LLVM can inline across kernels.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import compiler, errors, funcdesc, lowering, postproc, targetconfig, typeinfer
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from jostle.native.compiler.debugging import refuse_debugging_calls, refusing_breakpoints
from jostle.native.compiler.emitter import INT32, INT64, LLVM_POINTER, Emitter
from jostle.native.compiler.helpers import calling_helpers, define_helpers
from jostle.native.compiler.numba_types import pack, unpack
from jostle.native.compiler.rewrite import rewrite
from jostle.native.compiler.targets import Target
from jostle.native.language.backend import I64, Code, running_on
from jostle.native.language.references import Place, Reference
from jostle.native.language.values import Value, convert
from jostle.native.runtime.layout import Layout, Struct
from jostle.native.runtime.machine import BOUNDS_CHECKS, FAILED

INLINE_THRESHOLD = 500  # twice LLVM's usual: Numba's calling convention makes small functions look large


def _align_stacks(module: Any) -> None:
    """Only with a frame pointer does LLVM align the slots to which it spills lanes."""
    for function in module.functions:
        if not function.is_declaration:
            set.add(function.attributes, '"frame-pointer"="all"')  # llvmlite knows no such name


@dataclass
class CompiledKernel:
    """One kernel for one set of argument types, as LLVM source."""

    description: Any
    source: str = ""
    needs: list[str] = field(default_factory=list)

    # Numba takes this for its code library, and calls these three.
    def add_linking_library(self, library: Any) -> None:
        """Numba offers its memory manager, which kernels do not use."""

    def create_ir_module(self, name: str) -> Any:
        return _context().create_module(name)

    def add_ir_module(self, module: Any) -> None:
        _align_stacks(module)
        self.source, self.needs = str(module), [f.name for f in module.functions if f.is_declaration]


_by_symbol: dict[str, CompiledKernel] = {}


@functools.cache
def _context() -> Any:
    """Numba's context for lowering, without its reference counting."""
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()
    return cpu_target.target_context.subtarget(enable_nrt=False)


def _trace(builder: Any, expression: Any, kinds: Any, codes: Any) -> tuple[Any, Any]:
    """Run a formula on its operands, emitting its instructions. Gives the type and value of its result."""
    try:
        with running_on(KernelEmitter(builder)):
            operands = [unpack(builder, kind, code) for kind, code in zip(kinds, codes, strict=True)]
            return pack(builder, expression.formula(*operands))
    except errors.TypingError as error:  # Numba would try again, in every caller
        raise TypeError(f"{error}\nwhile compiling {expression.loc}") from None
    except Exception as error:
        error.add_note(f"while compiling {expression.loc}")
        raise


class FormulaTyping(typeinfer.TypeInferer):  # type: ignore[misc]
    """Finds a formula's result type by tracing it into a function that is thrown away."""

    def typeof_expr(self, statement: Any, target: Any, expression: Any) -> None:
        if expression.op != "formula":
            return super().typeof_expr(statement, target, expression)  # type: ignore[no-any-return]

        @functools.cache
        def result(*kinds: Any) -> Any:
            signature = ir.FunctionType(INT32, [_context().get_value_type(kind) for kind in kinds])
            scratch = ir.Function(ir.Module(), signature, "scratch")
            return _trace(ir.IRBuilder(scratch.append_basic_block()), expression, kinds, scratch.args)[0]

        def constraint(_: Any) -> None:
            operands = [self.typevars[variable.name] for variable in expression.args]
            if all(operand.defined for operand in operands):
                self.add_type(target.name, result(*(operand.getone() for operand in operands)), statement.loc)

        constraint.loc = statement.loc  # type: ignore[attr-defined]
        self.constraints.append(constraint)


class FormulaLowering(lowering.Lower):  # type: ignore[misc]
    """Emits a formula where it stands in the kernel, by tracing it once more."""

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op != "formula":
            return super().lower_expr(kind, expression)
        names = [variable.name for variable in expression.args]
        codes = list(map(self.loadvar, names))
        found, code = _trace(self.builder, expression, map(self.typeof, names), codes)
        return self.context.cast(self.builder, code, found, kind)


@functools.cache
def _compile(function: Callable[..., Any], kinds: tuple[Any, ...]) -> CompiledKernel:
    """Take one kernel from bytecode to unoptimized LLVM source."""
    refuse_debugging_calls(function)
    numba, code = _context(), compiler.run_frontend(function)
    if len(kinds) != code.arg_count:
        raise TypeError(f"{function.__name__} takes {code.arg_count} arguments, not {len(kinds)}")
    rewrite(code)
    postproc.PostProcessor(code).run()
    typing = FormulaTyping(numba.typing_context, code, errors.WarningsFixer(errors.NumbaWarning))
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
    compiled = _by_symbol[description.mangled_name] = CompiledKernel(description)
    with numba.push_code_library(compiled):
        FormulaLowering(numba, compiled, description, code, metadata={}).lower()
    return compiled


class KernelEmitter(Emitter):
    """Adds the instructions that need other kernels compiled."""

    def call_kernel(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        numba, builder = _context(), self.builder
        kinds, codes = (
            zip(*(pack(builder, item) for item in arguments), strict=True) if arguments else ((), ())
        )
        description = _compile(function, kinds).description
        callee = numba.declare_function(builder.module, description)
        status, result = numba.call_conv.call_function(builder, callee, description.restype, kinds, codes)
        if BOUNDS_CHECKS:
            self.fail_if(status.is_error)
        return unpack(builder, description.restype, result)

    def kernel_address(self, name: str, function: Callable[..., Any], layouts: list[Layout]) -> Code:
        return self.builder.ptrtoint(
            _emit_wrapper(self.builder.module, f"{name}.task", function, layouts), INT64
        )


def _emit_wrapper(module: Any, name: str, function: Callable[..., Any], layouts: list[Layout]) -> Any:
    """A C function around a kernel. It takes addresses of records and integers, and gives an integer."""
    if name in module.globals:
        return module.globals[name]
    parameters = [LLVM_POINTER if isinstance(layout, Struct) else INT64 for layout in layouts]
    # The inner function has Numba's convention, in which a failed bounds check returns without a result.
    checked = ir.Function(module, ir.FunctionType(INT32, [LLVM_POINTER, *parameters]), name + ".checked")
    emitter = KernelEmitter(ir.IRBuilder(checked.append_basic_block()))
    with running_on(emitter):
        values = [
            Reference(Place(Value(code)), layout) if isinstance(layout, Struct) else Value(code)
            for layout, code in zip(layouts, checked.args[1:], strict=True)
        ]
        result = emitter.call_kernel(function, values)
        emitter.builder.store(convert(0 if result is None else result, I64).code, checked.args[0])
        emitter.builder.ret(INT32(0))
    wrapper = ir.Function(module, ir.FunctionType(INT64, parameters), name)
    checked.linkage = wrapper.linkage = "internal"
    builder = ir.IRBuilder(wrapper.append_basic_block())
    slot = builder.alloca(INT64)
    builder.store(INT64(FAILED), slot)
    builder.call(checked, [slot, *wrapper.args])
    builder.ret(builder.load(slot))
    return wrapper


def _link(source: str, needs: list[str], target: Target) -> Any:
    """One module, made of some source and every kernel and helper that it needs, directly or not."""
    module, linked = llvm.parse_assembly(source), set()
    while needs:
        symbol = needs.pop()
        if symbol in _by_symbol and symbol not in linked:
            module.link_in(llvm.parse_assembly(calling_helpers(_by_symbol[symbol].source, target)))
            needs += _by_symbol[symbol].needs
        linked.add(symbol)
    helpers = _context().create_module("helpers")
    define_helpers(helpers, [calling_helpers(symbol, target) for symbol in sorted(linked)], target)
    module.link_in(llvm.parse_assembly(str(helpers)))
    return module


def optimized_module(function: Callable[..., Any], layouts: list[Layout], symbol: str, target: Target) -> Any:
    """A kernel and its callees as one LLVM module that exports `symbol`."""
    with global_compiler_lock, targetconfig.ConfigStack().enter(compiler.Flags()), refusing_breakpoints():
        entry, machine = _context().create_module(symbol), target.machine()
        _emit_wrapper(entry, symbol, function, layouts).linkage = ""
        _align_stacks(entry)
        module = _link(str(entry), [declared.name for declared in entry.functions], target)
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        for item in (*module.functions, *module.global_variables):
            if not item.is_declaration and item.name != symbol:
                item.linkage = "internal"
        module.verify()
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization = False, True  # loops use lanes explicitly
        options.inlining_threshold = INLINE_THRESHOLD
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(module, passes)
        return module
