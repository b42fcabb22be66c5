"""How the nodes of a tree are spelt in the table of built-ins, and which of them are constants."""

from __future__ import annotations

import ast
from typing import Any

from pinfold.packs.numbers.functions import CONSTANTS as _NUMBERS
from pinfold.packs.values.decimals import ROUNDINGS
from pinfold.packs.vocabulary import Vocabulary

CONSTANTS = _NUMBERS | ROUNDINGS
OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.USub: "-x", ast.UAdd: "+x", ast.Invert: "~x",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
NOT_LITERAL: Any = object()


def literal_of(node: ast.expr) -> Any:
    """The value of a constant or of a number with a minus, or else `NOT_LITERAL`."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=value)) if type(value) in (int, float):
            return -value  # type: ignore[operator]
    return NOT_LITERAL


def when_true(node: ast.expr) -> ast.expr:
    """The node whose value this one has when that is true."""
    return node.values[-1] if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And) else node


def math_constant(node: ast.AST) -> float | None:
    """The value of `math.e` or the like."""
    match node:
        case ast.Attribute(value=ast.Name(id="math"), attr=name):
            return _NUMBERS.get(name)
    return None


def callee_of(function: ast.expr, vocabulary: Vocabulary) -> tuple[str, ast.expr | None] | None:
    """The spelling of what is called, with its receiver if it is a method. None if it is no name or attribute."""
    if isinstance(function, ast.Name):
        return function.id, None
    if not isinstance(function, ast.Attribute):
        return None
    if isinstance(function.value, ast.Name) and f"{function.value.id}.{function.attr}" in vocabulary.rows:
        return f"{function.value.id}.{function.attr}", None
    return f".{function.attr}", function.value
