"""Short ways to make `ast` nodes. A node's line number is the index of the call site that it belongs to."""

from __future__ import annotations

import ast
from typing import Any

from pinfold.support.locks import parse_python

_LOAD, _STORE = ast.Load(), ast.Store()
NOWHERE: dict[str, Any] = {"lineno": 1, "col_offset": 0}


def name(id: str) -> ast.expr:
    return ast.Name(id, _LOAD, **NOWHERE)


def constant(value: Any) -> ast.expr:
    return ast.Constant(value, **NOWHERE)


def pack(values: list[ast.expr]) -> ast.expr:
    return values[0] if len(values) == 1 else ast.Tuple(values, _LOAD, **NOWHERE)


def assign(ids: list[str], value: ast.expr) -> ast.stmt:
    targets: list[ast.expr] = [ast.Name(id, _STORE, **NOWHERE) for id in ids]
    return ast.Assign([targets[0] if len(ids) == 1 else ast.Tuple(targets, _STORE, **NOWHERE)], value, **NOWHERE)


def call(function: ast.expr, arguments: list[ast.expr], line: int = 1, **named: ast.expr) -> ast.expr:
    keywords = [ast.keyword(key, value, **NOWHERE) for key, value in named.items()]
    return ast.Call(function, arguments, keywords, lineno=line, col_offset=0)


def statement(value: ast.expr) -> ast.stmt:
    return ast.Expr(value, **NOWHERE)


def when(test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt]) -> ast.stmt:
    return ast.If(test, then or [ast.Pass(**NOWHERE)], otherwise, **NOWHERE)


def snippet(text: str, line: int = 1) -> list[ast.stmt]:
    """The statements of a piece of this back end's own text."""
    tree = ast.Module(parse_python(text), [])
    if line != 1:
        for node in ast.walk(tree):
            if isinstance(node, ast.expr | ast.stmt):
                node.lineno = node.end_lineno = line
                node.end_col_offset = node.col_offset
    return tree.body
