"""How the nodes of a tree are spelt in the table of built-ins, and which of them are constants."""

from __future__ import annotations

import ast
from typing import Any

from pinfold.packs.numbers.functions import CONSTANTS as _NUMBERS
from pinfold.packs.values.decimals import ROUNDINGS

CONSTANTS = _NUMBERS | ROUNDINGS
OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.USub: "-x", ast.UAdd: "+x", ast.Invert: "~x",
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
}  # fmt: skip
NOT_LITERAL: Any = object()
FOREIGN = {"true": "True", "false": "False", "null": "None", "none": "None"}
"""Other languages' constants, with Python's spelling."""


class Hole(ast.expr):
    """A literal of a template, whose class alone is known while compiling. Its value is a parameter."""

    index: int
    cls: type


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
