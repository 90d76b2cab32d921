"""Adapts a kernel's syntax tree, so that Python runs it with the compiler's arithmetic.

Formulas need no change. But in a kernel, `total = 0.0` is a float32 and `len(items)` a machine integer, where
Python would use its own numbers. So the result of each operation passes through `as_variable`, as it passes
through Numba in `compiler/rewrite.py`. Only constant expressions stay Python's, there and here.

Names and line numbers are kept, so pdb and tracebacks show the kernel as it is written.
"""

import ast
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from jostle.native.language.backend import I64, Code
from jostle.native.language.references import ArrayReference, Reference
from jostle.native.language.values import Value
from jostle.native.language.variables import KERNEL_BUILTINS, flatten, rebuild

OPERATION_NODES = (
    *(ast.Call, ast.Attribute, ast.Subscript, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)
LONGEST_SWAP = 3  # CPython assigns up to so many values to as many targets without building a tuple


def as_variable(item: Any) -> Any:
    """What a variable of a compiled kernel would hold: every number a `Value`, and none a known constant."""
    if type(item) is Value:
        return Value(item.code)
    if isinstance(item, Reference | ArrayReference):
        return item
    codes: list[Code] = []
    return rebuild(flatten(item, codes), iter(codes))


def _range(*limits: Any) -> Iterator[Value]:
    return (Value(I64(number)) for number in range(*limits))


REPLACED_BUILTINS = {builtin.__name__: function for builtin, function in KERNEL_BUILTINS.items()} | {
    "range": _range
}
# The globals that adapted kernels use. Their names cannot be spelled in source, so they clash with none.
ADAPTER_GLOBALS = {
    f"<{name}>": item for name, item in (REPLACED_BUILTINS | {"variable": as_variable}).items()
}


def _is_literal(node: ast.expr) -> bool:
    """Whether CPython folds an expression, such as `(0, -1.0)`, into one constant."""
    folded = ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp
    return all(isinstance(part, folded) for part in ast.walk(node) if isinstance(part, ast.expr))


def _assignments(node: ast.Assign) -> list[tuple[list[ast.expr], ast.expr]]:
    """The targets of each value in a statement. `a, b = x, 0.5` counts as two assignments."""
    match node.targets, node.value:
        case [ast.Tuple(targets)], ast.Tuple(values) if len(targets) == len(values) <= LONGEST_SWAP:
            if not _is_literal(node.value):
                return [([target], value) for target, value in zip(targets, values, strict=True)]
    return [(node.targets, node.value)]


class KernelAdapter(ast.NodeTransformer):
    """Adapts the statements of one kernel."""

    def __init__(self, kernel: ast.FunctionDef) -> None:
        nodes = [node for statement in kernel.body for node in ast.walk(statement)]
        stores = Counter(n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
        stores.update(argument.arg for argument in kernel.args.args)
        self.variables = set(stores)  # the local names, less those that only ever hold one constant
        for node in nodes:
            for targets, value in _assignments(node) if isinstance(node, ast.Assign) else ():
                if self.is_constant(value):
                    self.variables -= {t.id for t in targets if isinstance(t, ast.Name) and stores[t.id] == 1}
        self.builtins = REPLACED_BUILTINS.keys() - stores.keys()

    def is_constant(self, node: ast.expr) -> bool:
        """Whether an expression is made of literals and globals, by arithmetic and attributes alone."""
        match node:
            case ast.Name(name):
                return name not in self.variables
            case ast.Attribute(part) | ast.UnaryOp(_, part):
                return self.is_constant(part)
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                return self.is_constant(left) and self.is_constant(right)
        return _is_literal(node)

    def visit(self, node: ast.AST) -> Any:
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if isinstance(node, OPERATION_NODES) and is_read:
            return node if self.is_constant(node) else _call_as_variable(super().visit(node))
        return super().visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id in self.builtins:
            node.func.id = f"<{node.func.id}>"
        node.func = self.generic_visit(node.func)  # type: ignore[assignment]
        node.args, node.keywords = list(map(self.visit, node.args)), list(map(self.visit, node.keywords))
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        """A result that nobody uses stays as it is, so `breakpoint()` stops in the kernel and not in here."""
        node.value = super().visit(node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        values = [self._assigned(targets, value) for targets, value in _assignments(node)]
        node.value = values[0] if len(values) == 1 else ast.Tuple(list(values), ast.Load())
        node.targets = list(map(self.visit, node.targets))
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self._assigned([node.target], node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not isinstance(node.target, ast.Name):
            return self.generic_visit(node)
        result = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.copy_location(ast.Assign([node.target], self.visit(ast.copy_location(result, node))), node)

    def _assigned(self, targets: list[ast.expr], value: ast.expr) -> ast.expr:
        """A constant stops being one when it is unpacked, or put in a variable."""
        varies = any(isinstance(t, ast.Tuple) or getattr(t, "id", None) in self.variables for t in targets)
        return _call_as_variable(value) if varies and self.is_constant(value) else self.visit(value)


def _call_as_variable(node: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name("<variable>", ast.Load()), [node], []), node)


@functools.cache
def _definitions(file: str) -> dict[int, ast.FunctionDef]:
    """The functions in a file by their first line, which is that of their first decorator."""
    functions = (n for n in ast.walk(ast.parse(Path(file).read_bytes())) if isinstance(n, ast.FunctionDef))
    return {min([node.lineno, *(part.lineno for part in node.decorator_list)]): node for node in functions}


@functools.cache
def _adapted_code(code: CodeType, file: str) -> CodeType:
    kernel = _definitions(file)[code.co_firstlineno]
    adapter = KernelAdapter(kernel)
    kernel.body = list(map(adapter.visit, kernel.body))
    module = compile(ast.fix_missing_locations(ast.Module([kernel], [])), file, "exec")
    *_, body = (constant for constant in module.co_consts if isinstance(constant, CodeType))
    return body.replace(co_qualname=code.co_qualname)


@functools.cache
def adapted(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel's function, ready for Python to run on `Value`s and references."""
    namespace = function.__globals__
    namespace.update(ADAPTER_GLOBALS)
    if function.__closure__:  # The compiler takes what a kernel has closed over for constants, like globals.
        namespace = namespace | dict(inspect.getclosurevars(function).nonlocals)
    return FunctionType(_adapted_code(function.__code__, inspect.getfile(function)), namespace)
