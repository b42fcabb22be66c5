"""Emits a term, the tree of calls that an expansion builds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pinfold.semantics.descriptors import Descriptor, Operand, Term
from pinfold.semantics.types import Constant

_V = TypeVar("_V")


def instantiate(
    root: Term | Operand | Constant,
    constant: Callable[[Constant], _V],
    call: Callable[[Descriptor, list[_V], Mapping[str, Any]], _V],
    operand: Callable[[Any], _V] = lambda value: value,
) -> _V:
    """Emit a term, with each call's arguments from left to right before it."""
    done: dict[int, _V] = {}
    stack = [root]
    while stack:
        term = stack[-1]
        if id(term) in done:
            stack.pop()
        elif isinstance(term, Operand):
            done[id(term)] = operand(term.value)
        elif isinstance(term, Constant):
            done[id(term)] = constant(term)
        elif waiting := [argument for argument in term.arguments if id(argument) not in done]:
            stack += reversed(waiting)
        else:
            done[id(term)] = call(term.callee, [done[id(argument)] for argument in term.arguments], term.attributes)
    return done[id(root)]
