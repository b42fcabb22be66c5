"""Ordered categories, whose values compare by their places and not as text or numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pinfold.diagnostics import Span
from pinfold.execution import Execution
from pinfold.frontends.python.declared import through
from pinfold.frontends.python.fragments import Fragment, constant
from pinfold.frontends.python.operations import Operations
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.packs.values.iterators import as_iterable
from pinfold.packs.values.objects import shown
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import ATOMS, LIST, OBJECT
from pinfold.packs.words import W64


class Order:
    """The order in which some operands are compared."""

    def __init__(self, values: tuple[Any, ...], is_agreed: bool) -> None:
        self.values = values
        self.is_agreed = is_agreed
        self.places = {value: place for place, value in enumerate(values)}

    @staticmethod
    def of(types: Sequence[PyType]) -> Order | None:
        orders = list(dict.fromkeys(each.order for each in types if each.order is not None))
        return Order(orders[0], len(orders) == 1) if orders else None

    def _not_among(self, value: Any) -> str:
        return f"{shown(value)} is not among the ordered categories, so it has no place in their order"

    def _place(self, execution: Any, value: Any) -> int:
        if type(value) not in ATOMS or value not in self.places:
            raise TypeError(self._not_among(value))
        return self.places[value]

    def place_of(self, operations: Operations, value: Fragment, span: Span) -> Fragment:
        """The place of a value that is not None."""
        if not self.is_agreed:
            return operations.type_error("these categories have different orders; compare them with str()", [], span)
        if value.literal is NOT_LITERAL:
            return through("place", self._place, value, W64, span)
        if value.literal not in self.places:
            return operations.type_error(self._not_among(value.literal), [], span)
        return constant(W64, self.places[value.literal])

    def ranking(self, items: Fragment, use: Callable[[Fragment], Fragment], span: Span) -> Fragment:
        """What `use`, which sorts or takes an extreme, makes of the places of some items, as categories again."""

        def places(execution: Execution, given: Any) -> list[int]:
            given = as_iterable(execution, given)
            execution.afford(len(given) * 400, len(given) * 16)
            return [self._place(execution, each) for each in given]

        def categories(execution: Execution, found: Any) -> Any:
            return [self.values[place] for place in found] if type(found) is list else self.values[found]

        ranked = use(through("places", places, items, LIST, span))
        return through("categories", categories, ranked, LIST if ranked.type is LIST else OBJECT, span)
