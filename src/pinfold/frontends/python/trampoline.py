"""A walk over a formula's tree that needs no deep stack, within the limits on its size.

A handler gives a node's outcome, or is a generator that yields each child and is sent the child's outcome.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any

from pinfold.errors import CompileError
from pinfold.frontends.python.parse import MOST_DEPTH, MOST_PARTS, TOO_DEEP, TOO_LARGE, Parsed
from pinfold.support.deadline import check_deadline


def _parts(node: ast.AST) -> int:
    """What a node counts towards the size limit. Each link of a chain, and each argument, may be an operation."""
    if type(node) is ast.Constant:
        return 0
    if type(node) is ast.Compare:
        return len(node.ops)
    if type(node) is ast.Call:
        return 1 + len(node.args) // 2
    return 1


def walk(parsed: Parsed, node: ast.AST, handle: Callable[[Any], Any]) -> Any:
    """The outcome of the root of a tree."""
    waiting: list[Generator[ast.AST, Any, Any]] = []
    parts = 0
    while True:
        parts += _parts(node)
        if parts > MOST_PARTS:
            raise CompileError.single("limit.size", TOO_LARGE, parsed.span(node))
        check_deadline()
        outcome = handle(node)
        if type(outcome) is GeneratorType:
            if len(waiting) >= MOST_DEPTH:
                raise CompileError.single("limit.nesting", TOO_DEEP, parsed.span(node))
            waiting.append(outcome)
            outcome = None
        while waiting:
            check_deadline()
            try:
                node = waiting[-1].send(outcome)
                break
            except StopIteration as stop:
                waiting.pop()
                outcome = stop.value
        else:
            return outcome
