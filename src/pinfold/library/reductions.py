"""The built-ins that read all the items of an iterable: sums, extremes, `any` and `all`."""

from __future__ import annotations

import sys
from typing import Any

from pinfold.library.primitives import Transient, give_up, operate, overload, unsupported, without
from pinfold.library.sets import Members, in_any_order
from pinfold.library.values import DONE, Money, Text

_COMPENSATES, _COMPENSATES_INTEGERS = sys.version_info >= (3, 12), sys.version_info >= (3, 14)


class Sum(Transient, moving=("total", "error")):
    """A sum under way. From Python 3.12, one of floats carries its rounding `error`, as Neumaier's does."""

    total: Any
    error: float

    def add(self, item: Any) -> None:
        self.total = _added(self, self.total, item)

    def result(self) -> Any:
        return _corrected(self.total, self.error) if _COMPENSATES else self.total


def _added(running: Sum, total: object, item: object) -> Any:
    if (isinstance(total, Money) and isinstance(item, float)) or (isinstance(total, float) and isinstance(item, Money)):
        unsupported()
    added = operate("+", total, item)
    if _COMPENSATES and isinstance(total, float) and (_COMPENSATES_INTEGERS or isinstance(item, float)):
        term = float(item)
        running.error += (total - added) + term if abs(total) >= abs(term) else (term - added) + total
    return added


def _corrected(total: object, error: float) -> Any:
    return total + error if isinstance(total, float) and error != 0.0 and operate("isfinite", error) else total


def _require_whole(item: object, start: object) -> None:
    if not (isinstance(item, int) and isinstance(start, int)):
        give_up("the order of a set would show")


@overload("sum")
def _sum_so_far(running: Sum, /) -> Any:
    return running.result()


@overload("sum")
def _sum(iterable: object, /, start: object = 0) -> Any:
    running = Sum(start, 0.0)
    if isinstance(start, Text):
        unsupported()
    for item in in_any_order(iterable):
        if isinstance(iterable, Members):
            _require_whole(item, start)
        running.add(item)
    return running.result()


@overload("prod")
def _product(iterable: Any, /, start: int | float = 1) -> Any:
    for item in iterable:
        start = operate("*", start, _real(item))
    return start


def _real(number: int | float) -> int | float:
    return number


class Best(Transient, moving=("item",)):
    """The least or the greatest so far, where `is_least` is known while compiling."""

    is_least: Any
    item: Any

    def add(self, item: Any) -> None:
        if self.item is DONE or _beats(self.is_least, item, without(self.item, DONE)):
            self.item = item

    def result(self, default: Any = DONE) -> Any:
        if self.item is not DONE:
            return without(self.item, DONE)
        if default is DONE:
            raise ValueError("there is no least or greatest of no items")
        return default


def _beats(is_least: bool, item: object, best: object) -> Any:
    if isinstance(item, Money) != isinstance(best, Money):  # The other would become a decimal.
        unsupported()
    return operate("<", item, best) if is_least else operate(">", item, best)


@overload("min max")
def _best_so_far(running: Best, /, default: Any = DONE) -> Any:
    return running.result(default)


@overload("min max", takes_spelling=True)
def _extreme(spelling: str, iterable: object, /, default: Any = DONE, *, key: Any = None) -> Any:
    if key is None and isinstance(iterable, tuple) and len(iterable) > 0:
        running = Best(spelling == "min", DONE)
        for item in iterable:
            running.add(item)
        return running.result()
    source = iter(in_any_order(iterable) if key is None else iterable)
    for best in source:
        rank = best if key is None else key(best)
        for item in source:
            other = item if key is None else key(item)
            if _beats(spelling == "min", other, rank):
                best, rank = item, other
        return best
    return Best(True, DONE).result(default)


@overload("any all", takes_spelling=True)
def _search(spelling: str, iterable: Any, /) -> bool:
    for item in in_any_order(iterable):
        if bool(item) == (spelling == "any"):
            return spelling == "any"
    return spelling == "all"


@overload("functools.reduce")
def _reduce(function: Any, iterable: Any, initial: Any = DONE, /) -> Any:
    source = iter(iterable)
    result = operate("next", source) if initial is DONE else initial
    for item in source:
        result = function(result, item)
    return result
