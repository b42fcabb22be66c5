"""Pastes an inline evaluator's expression into a tree."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from pinfold.backends.python import nodes
from pinfold.semantics.inline import OPERANDS, Inline

_Build = Callable[[Mapping[str, ast.expr], int], Any]
_OPERANDS = frozenset(OPERANDS)


def global_name(value: object) -> str:
    return f"g{id(value):x}"


class Template:
    """An inline evaluator's expression, ready to be pasted.

    `inlinable` are the operands that the expression reads once, always, and in order. Others need a name first.
    """

    def __init__(self, inline: Inline) -> None:
        self.globals = {global_name(value): value for value in inline.names.values()}
        self._renamed = {key: nodes.name(global_name(value)) for key, value in inline.names.items()}
        self.build = self._builder(inline.tree)
        self.names = {node.id for node in ast.walk(inline.tree) if isinstance(node, ast.Name)}
        self.size = sum(isinstance(node, ast.expr) for node in ast.walk(inline.tree))
        # CPython warns of `5 is None` and `5[0]`, so such a template gets its constants by name.
        self.shuns_literals = any(
            isinstance(node, ast.Is | ast.IsNot | ast.Subscript) for node in ast.walk(inline.tree)
        )
        reads = list(_reads(inline.tree, always=True))
        once = [id for id, always in reads if always and sum(id == other for other, _ in reads) == 1]
        self.inlinable = frozenset(once if once == sorted(once) else ())

    def _builder(self, node: Any) -> _Build:
        """A function that copies `node`, with the operands put in and the line number set."""
        if isinstance(node, ast.Name):
            id, fixed = node.id, self._renamed.get(node.id, node)
            return lambda bound, line: bound.get(id, fixed)
        if isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant):
            return lambda bound, line: node
        if isinstance(node, list):
            items = [self._builder(item) for item in node]
            return lambda bound, line: [item(bound, line) for item in items]
        if isinstance(node, ast.expr | ast.keyword) and not isinstance(node, ast.Constant):
            cls: Any = type(node)
            fields = [self._builder(getattr(node, field)) for field in node._fields]
            return lambda bound, line: cls(*[field(bound, line) for field in fields], lineno=line, col_offset=0)
        return lambda bound, line: node


def _reads(node: ast.AST, always: bool) -> Iterator[tuple[str, bool]]:
    """Each read of an operand in the order of evaluation, and whether it always happens."""
    if isinstance(node, ast.Name) and node.id in _OPERANDS:
        yield node.id, always
    children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr | ast.keyword)]
    certain = {ast.IfExp: 1, ast.BoolOp: 1, ast.Compare: 2}.get(type(node), len(children))
    for index, child in enumerate(children):
        yield from _reads(child, always and index < certain)


template_of = lru_cache(maxsize=2048)(Template)
