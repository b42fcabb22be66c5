"""The choice of a layout for a function's blocks."""

from __future__ import annotations

import ast
from collections.abc import Callable
from contextlib import suppress

from pinfold import air
from pinfold.backends.python import nodes
from pinfold.backends.python.bodies import Body
from pinfold.backends.python.namespace import Namespace
from pinfold.backends.python.regions import Regions
from pinfold.backends.python.structure import Structured, Unstructured
from pinfold.support.pacing import without_collector

_MOST_STRUCTURED = 5000
"""Blocks. Finding the loops takes time that grows with their depth."""


def build_body(
    owner: Namespace,
    function: air.Function,
    finish: Callable[[list[ast.expr]], list[ast.stmt]],
    execution: ast.expr,
    is_deep: bool = False,
) -> tuple[Body, list[ast.stmt]]:
    """A function's statements, with the `Body` that built them. Code that runs often is structured, if it can be."""
    blocks = air.blocks_of(function.code)
    position = {block: index for index, block in enumerate(blocks)}
    loops = any(position[target] <= position[block] for block in blocks for target in block.successors)
    execution = nodes.name("x") if loops or owner.counts_live_memory else execution
    if (loops or len(owner.module.functions) > 1) and len(blocks) <= _MOST_STRUCTURED:
        with suppress(Unstructured):
            body: Body = Structured(owner, function, finish, execution, is_deep, blocks)
            return body, without_collector(len(function.code), body.statements)
    body = Regions(owner, function, finish, execution, is_deep, blocks)
    return body, without_collector(len(function.code), body.statements)
