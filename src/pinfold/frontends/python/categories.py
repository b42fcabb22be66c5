"""Ordered categories, whose values compare by their places and not as text or numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pinfold.diagnostics import Span
from pinfold.frontends.python.declared import through
from pinfold.frontends.python.fragments import Fragment, constant
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import ATOMS
from pinfold.packs.words import W64


class Order:
    """The order in which some operands are compared."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.places = {value: place for place, value in enumerate(values)}

    @staticmethod
    def of(types: Sequence[PyType]) -> Order | None:
        values = next((each.order for each in types if each.order is not None), None)
        return None if values is None else Order(values)

    def _not_among(self, value: Any) -> str:
        shown = repr(value)[:100] if type(value) in (str, int, float) else f"a value of type {type(value).__name__}"
        return f"{shown} is not among the ordered categories, so it has no place in their order"

    def _place(self, execution: Any, value: Any) -> int:
        if type(value) not in ATOMS or value not in self.places:
            raise TypeError(self._not_among(value))
        return self.places[value]

    def place_of(self, operations: Operations, value: Fragment, span: Span) -> Fragment:
        """The place of a value that is not None."""
        if value.literal is NOT_LITERAL:
            return through("place", self._place, value, W64, span)
        if value.literal not in self.places:
            return operations.type_error(self._not_among(value.literal), [], span)
        return constant(W64, self.places[value.literal])
