"""The callables that read all the items of a container: sums, extremes, sorting, `any` and `all`."""

from __future__ import annotations

import decimal
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Set
from decimal import Decimal
from functools import cmp_to_key, partial
from itertools import chain
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.values import decimals
from pinfold.packs.values.containers import ITEM_BYTES, truth
from pinfold.packs.values.objects import Snapshot, fields_in
from pinfold.packs.values.types import (
    ATOMS,
    DICT,
    LIST,
    OBJECT,
    SET,
    STR,
    TUPLE,
    admit,
    value_callable,
)
from pinfold.packs.values.walks import (
    LONG_DECIMALS,
    as_iterable,
    cleaned,
    ordered,
)
from pinfold.packs.words import W64

_ITERABLE = (LIST, TUPLE, STR, DICT, SET)
_NUMBER_NANOSECONDS = 50
"""To compare or add an `int` or a `float`. Any other item takes longer."""

_charged = partial(value_callable, charged=True)


def _items(execution: Execution, iterable: Any) -> tuple[list[Any], int]:
    """The items, which CPython may now safely compare and add, and nanoseconds to compare each with another."""
    execution.afford(len(iterable) * 40, len(iterable) * (ITEM_BYTES if type(iterable) is str else 8))
    items = list(iterable if type(iterable) is list else as_iterable(execution, iterable))
    classes = set(map(type, items))
    if classes <= {float, bool} or (classes == {int} and W64.low <= min(items) and max(items) <= W64.high):
        return items, len(items) * _NUMBER_NANOSECONDS
    # Comparing a long Decimal with a short one may read all of its digits, and any item may meet the longest.
    if classes == {Decimal}:
        return items, len(items) * max(map(Decimal.__sizeof__, items))
    long_decimals = execution.provide(LONG_DECIMALS)
    long_decimals.clear()
    items, weight = cleaned(execution, items)
    if long_decimals:
        weight += _count_atoms(items) * max(long_decimals)
    return items, weight


def _count_atoms(value: Any) -> int:
    """The number of leaves in a value that `cleaned` gave."""
    if type(value) in ATOMS:
        return 1
    if type(value) is Snapshot:
        value = fields_in(value)
    return sum(map(_count_atoms, value.items() if type(value) is dict else value))


def _as_money(execution: Execution, items: list[Any], classes: Set[type] = frozenset({float})) -> list[Any]:
    """The items, with those of these classes as decimals if one of the items is a `Decimal`."""
    found = set(map(type, items))
    if Decimal not in found or found.isdisjoint(classes):
        return items
    execution.afford(len(items) * 1000, len(items) * ITEM_BYTES)
    return [decimals.money(item) if type(item) in classes else item for item in items]


def _rank(execution: Execution, items: list[Any]) -> Callable[[Any], Any] | None:
    """The key by which cleaned items are ordered, unless CPython's own order of them is right and cheap."""
    classes = set(map(type, items))
    if classes.isdisjoint({list, tuple}):
        if not classes >= {Decimal, float}:
            return None
    elif not _mixes_money(items):
        return None
    return cmp_to_key(partial(_three_way, execution))


def _three_way(execution: Execution, left: Any, right: Any) -> int:
    return ordered(operator.gt, execution, left, right) - ordered(operator.lt, execution, left, right)


def _mixes_money(items: list[Any]) -> bool:
    """Whether a float could meet a `Decimal` when such sequences are compared."""
    level, classes = items, set[type]()
    while level:
        classes.update(map(type, level))
        level = list(chain.from_iterable([each for each in level if type(each) in (list, tuple)]))
    pending = [items] if classes >= {Decimal, float} else []
    while pending:
        values = pending.pop()
        if set(map(type, values)) >= {Decimal, float}:
            return True
        by_place = defaultdict[int, list[Any]](list)
        for value in values:
            for place, item in enumerate(value if type(value) in (list, tuple) else ()):
                by_place[place].append(item)
        pending += by_place.values()
    return False


def _sum(execution: Execution, iterable: Any, start: Any = 0) -> Any:
    items, weight = _items(execution, iterable)
    start = cleaned(execution, start)[0] if type(start) is not int else start
    if type(start) in (list, tuple):
        size = len(start) + sum(len(item) for item in items if type(item) is type(start))
        execution.afford(size * len(items) * 5, size * 16)
    execution.afford(weight * 2)
    if type(start) is not int or weight > len(items) * _NUMBER_NANOSECONDS:
        start, *items = _as_money(execution, [start, *items])
    with decimal.localcontext(decimals.CONTEXT):
        return admit(sum(items, start), execution)


def _product(execution: Execution, iterable: Any, start: Any = 1) -> Any:
    total = start
    with decimal.localcontext(decimals.CONTEXT):
        for item in [1, *_items(execution, iterable)[0]]:
            if not {type(item), type(total)} <= {bool, int, float, Decimal}:
                raise TypeError("prod() takes numbers")
            execution.charge(8 + (item.__sizeof__() + total.__sizeof__()) // 8)
            total = admit(operator.mul(*_as_money(execution, [total, item])), execution)
    return total


def _extreme(choose: Callable[..., Any], execution: Execution, iterable: Any, *default: Any) -> Any:
    items, weight = _items(execution, iterable)
    execution.afford(weight)
    if items and {int, float}.issuperset(map(type, items)):
        return choose(items)
    items = _as_money(execution, items, {bool, int, float})
    with decimal.localcontext(decimals.CONTEXT):
        best = default[0] if default and not items else choose(items, key=_rank(execution, items))
    return _restored(execution, best) if execution.declared else best


def _sorted(execution: Execution, iterable: Any, reverse: int = 0) -> list[Any]:
    items, weight = _items(execution, iterable)
    execution.afford(len(items).bit_length() * weight, len(items) * 16)
    with decimal.localcontext(decimals.CONTEXT):
        items = sorted(items, key=_rank(execution, items), reverse=bool(reverse))
    return _restored(execution, items) if execution.declared else items


def _restored(execution: Execution, value: Any) -> Any:
    """A value that `cleaned` gave, with the host's own instances in place of their snapshots."""
    if type(value) in (list, tuple):
        return type(value)([_restored(execution, item) for item in value])
    return admit(value, execution) if type(value) is Snapshot else value


def _truth_of_all(decisive: bool, execution: Execution, iterable: Any) -> Any:
    for item in iterable:
        execution.charge(12)
        if truth(execution, item) is decisive:
            return decisive
    return not decisive


def _on_numbers(function: Callable[..., float], execution: Execution, *iterables: Any) -> float:
    lists, weights = zip(*(_items(execution, iterable) for iterable in iterables), strict=True)
    execution.afford(sum(weights) * 12)
    return function(*lists)


for _type in _ITERABLE:
    for _more in ([], [OBJECT]):
        _charged("sum", [_type, *_more], OBJECT, _sum)
        _charged("prod", [_type, *_more], OBJECT, _product)
        _charged("min", [_type, *_more], OBJECT, partial(_extreme, min))
        _charged("max", [_type, *_more], OBJECT, partial(_extreme, max))
    _charged("sorted", [_type], LIST, _sorted)
    _charged("sorted", [_type, W64], LIST, _sorted)
    _charged("any", [_type], BOOL, partial(_truth_of_all, True))
    _charged("all", [_type], BOOL, partial(_truth_of_all, False))
    _charged("fsum", [_type], F64, partial(_on_numbers, math.fsum))
for _type in (LIST, TUPLE):
    for _other in (LIST, TUPLE):
        _charged("dist", [_type, _other], F64, partial(_on_numbers, math.dist))
