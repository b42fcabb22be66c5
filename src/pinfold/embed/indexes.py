"""Indexes of many tests on one value. Each gives the tests that hold as a mask, with a bit for each."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import reduce
from itertools import accumulate, compress
from operator import or_
from typing import Any

from pinfold.frontends.python.clauses import AMONG, HAS, TRUTH

Index = Callable[[Any], int | None]
"""Gives None for a value that it cannot judge."""
Masks = dict[Any, int]
"""For each literal, the tests that have it."""

_NUMBERS = frozenset({bool, int, float})
_MOST_SEARCHED = 1 << 22
_MOST_DIGITS = 15


def index_for(kind: str, masks: Masks, everything: int) -> Index:
    if kind == TRUTH:
        return lambda value: everything if value else 0
    if kind == HAS or kind[0] == ".":
        return _searching(kind, masks)
    if type(next(iter(masks))) is str:
        index, others = _comparing(kind, masks), 0 if kind == AMONG else None
        return lambda value: index(value) if type(value) is str else others if type(value) in _NUMBERS else None
    return _on_numbers(kind, masks)


def _comparing(kind: str, masks: Masks) -> Callable[[Any], int]:
    if kind == AMONG:
        return lambda value: masks.get(value, 0)
    literals = sorted(masks)
    find = bisect_left if kind in (">", "<=") else bisect_right
    if kind[0] == ">":
        holding = list(accumulate(map(masks.__getitem__, literals), or_, initial=0))
    else:
        holding = list(accumulate(map(masks.__getitem__, reversed(literals)), or_, initial=0))[::-1]
    return lambda value: holding[find(literals, value)]


def _on_numbers(kind: str, masks: Masks) -> Index:
    """Both rules on money read a literal of up to 15 digits as it is written."""
    plain, for_money = _comparing(kind, masks), list[Callable[[Any], int]]()
    are_short = all(type(each) is not float or float(f"{each:.{_MOST_DIGITS}g}") == each for each in masks)
    are_short = are_short and all(abs(each) < 10**_MOST_DIGITS for each in masks)

    def judge(value: Any) -> int | None:
        if type(value) in _NUMBERS:
            return plain(value) if value == value else None
        if type(value) is Decimal and are_short and value.is_finite():
            if not for_money:
                for_money.append(_comparing(kind, {Decimal(repr(+each)): mask for each, mask in masks.items()}))
            return for_money[0](value)
        return 0 if type(value) is str and kind == AMONG else None

    return judge


def _searching(kind: str, masks: Masks) -> Index:
    literals, their_masks = list(masks), list(masks.values())
    weight, method = sum(map(len, literals)) + len(literals), "__contains__" if kind == HAS else kind[1:]

    def judge(value: Any) -> int | None:
        found: Iterable[int]
        if type(value) is str and len(value) * weight < _MOST_SEARCHED:
            found = compress(their_masks, map(getattr(value, method), literals))
        elif kind == HAS and type(value) in (list, tuple) and len(value) < 1000 and set(map(type, value)) <= {str}:
            found = (masks.get(each, 0) for each in value)
        else:
            return None
        return reduce(or_, found, 0)

    return judge
