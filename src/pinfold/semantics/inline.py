"""Evaluators that are one Python expression, so that the python back end can paste them in."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import setitem
from typing import Any, NamedTuple

from pinfold.support.locks import cached_property, parse_python

OPERANDS = "abcdefgh"


class Inline:
    """An expression over the operands `a`, `b`, `c`..., the call's attributes, and the names given here.

    `t` and `u` are free for `:=`, and `setitem` assigns to an item. The text is a pack's own, never a user's.
    """

    def __init__(self, expression: str, /, **names: Any) -> None:
        self.expression = expression
        self.names = {"setitem": setitem, **names} if "setitem(" in expression else names
        self._functions: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @cached_property
    def tree(self) -> Any:
        return parse_python(self.expression, "eval")

    def function(self, operands: int, *attributes: str) -> Callable[..., Any]:
        shape = (operands, *attributes)
        if shape not in self._functions:
            parameters = ", ".join([*OPERANDS[:operands], *attributes])
            self._functions[shape] = eval(f"lambda {parameters}: {self.expression}", dict(self.names))
        return self._functions[shape]

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        return self.function(len(operands), *attributes)(*operands, **attributes)


class Tailored(NamedTuple):
    """An evaluator that also has an expression for each call, made from its number of operands and its attributes."""

    evaluate: Callable[..., Any]
    tailor: Callable[[int, Mapping[str, Any]], Inline | None]

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        return self.evaluate(*operands, **attributes)
