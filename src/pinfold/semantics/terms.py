"""The small language in which expansions are written: calling a descriptor builds a term."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pinfold.semantics.types import Constant, Type

if TYPE_CHECKING:
    from pinfold.semantics.descriptors import Descriptor


class Operand(NamedTuple):
    """An operand of the call that is being expanded. `constant` is its value, where that is known."""

    value: Any
    type: Type
    constant: Any = None


class Term:
    """A call whose arguments are terms, operands or constants. A term used twice runs once."""

    __slots__ = ("arguments", "attributes", "callee")

    def __init__(self, callee: Descriptor, arguments: tuple[Any, ...], attributes: Mapping[str, Any]) -> None:
        self.callee = callee
        self.attributes = attributes
        if callee.signature:
            arguments = tuple(
                argument if isinstance(argument, Term | Operand | Constant) else Constant(type, argument)
                for argument, type in zip(arguments, callee.signature.parameters, strict=True)
            )
        self.arguments = arguments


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
