"""Prepares a kernel for Numba: its control flow stays, and each operation in it becomes a tiny formula.

Numba turns the bytecode into its own intermediate representation (IR), with one operation in each statement.
Handing those to `Value` gives kernels and formulas one arithmetic, in which constants do not widen float32.
"""

import functools
import inspect
import operator
from typing import Any

from numba.core import ir, ir_utils

from jostle.native.language.functions import negate
from jostle.native.language.variables import KERNEL_BUILTINS

CONSTANT_NODES = ir.Const, ir.Global, ir.FreeVar


def _not(value: Any) -> Any:
    return negate(KERNEL_BUILTINS[bool](value))


def _call(keywords: list[str], function: Any, *arguments: Any) -> Any:
    """Call a function whose keyword arguments come last. Built-in ones have their meaning in kernels."""
    split = len(arguments) - len(keywords)
    function = function if inspect.ismethod(function) else KERNEL_BUILTINS.get(function, function)
    return function(*arguments[:split], **dict(zip(keywords, arguments[split:], strict=True)))


def _operation(node: Any) -> tuple[Any, list[Any]] | None:
    """The Python function that a piece of Numba's IR stands for, and its operands."""
    if isinstance(node, CONSTANT_NODES):
        return None if node.value is range else ((lambda: node.value), [])
    if isinstance(node, ir.SetItem):
        return operator.setitem, [node.target, node.index, node.value]
    if isinstance(node, ir.SetAttr):
        return setattr, [node.target, node.attr, node.value]
    match getattr(node, "op", None):
        case "binop":
            return node.fn, [node.lhs, node.rhs]
        case "inplace_binop":
            return node.immutable_fn, [node.lhs, node.rhs]
        case "unary":
            return _not if node.fn is operator.not_ else node.fn, [node.value]
        case "getattr":
            return getattr, [node.value, node.attr]
        case "getitem" | "static_getitem":
            return operator.getitem, [node.value, node.index]
        case "build_tuple":
            return (lambda *items: items), node.items
        case "exhaust_iter":
            return tuple, [node.value]
        case "call":
            keywords = dict(node.kws)
            return functools.partial(_call, list(keywords)), [node.func, *node.args, *keywords.values()]
    return None


def _as_formula(function: Any, operands: list[Any], constants: dict[str, Any], location: Any) -> Any:
    """An expression on the operands that vary, with the constant ones built in."""
    known = [constants.get(item.name, item) if isinstance(item, ir.Var) else item for item in operands]

    def formula(*values: Any) -> Any:
        given = iter(values)
        return function(*(next(given) if isinstance(item, ir.Var) else item for item in known))

    return ir.Expr("formula", location, formula=formula, args=[v for v in known if isinstance(v, ir.Var)])


def _constants(function: Any) -> dict[str, Any]:
    """The variables that only ever hold a constant, or the result of arithmetic on constants."""
    constants: dict[str, Any] = {}
    # Two passes, as a definition may be listed before one that it uses.
    for name, (node, *others) in 2 * list(ir_utils.build_definitions(function.blocks).items()):
        if not others and isinstance(node, CONSTANT_NODES):
            constants[name] = node.value
        elif all(isinstance(item, ir.Var) and item.name in constants for item in (node, *others)):
            # Passed along both arms of a conditional expression.
            if all(constants[item.name] is constants[node.name] for item in others):
                constants[name] = constants[node.name]
        elif not others and getattr(node, "op", None) in ("binop", "unary", "getattr"):
            operation, operands = _operation(node)  # type: ignore[misc]
            if all(item.name in constants for item in operands if isinstance(item, ir.Var)):
                constants[name] = _as_formula(operation, operands, constants, node.loc).formula()
    return constants


def rewrite(function: Any) -> None:
    """Replace each operation in a kernel's IR by a formula, and drop the constants that were built in."""
    constants = _constants(function)
    for block in function.blocks.values():
        for i, statement in enumerate(block.body):
            assigns = isinstance(statement, ir.Assign)
            node = statement.value if assigns else statement
            if getattr(node, "op", None) == "call" and constants.get(node.func.name) is range:
                continue
            if found := _operation(node):
                target = statement.target if assigns else block.scope.make_temp(statement.loc)
                block.body[i] = ir.Assign(
                    _as_formula(*found, constants, statement.loc), target, statement.loc
                )
    used = {
        variable.name
        for block in function.blocks.values()
        for statement in block.body
        for variable in statement.list_vars()
        if not (isinstance(statement, ir.Assign) and variable is statement.target)
    }
    unused = constants.keys() - used
    for block in function.blocks.values():
        block.body = [s for s in block.body if not (isinstance(s, ir.Assign) and s.target.name in unused)]
