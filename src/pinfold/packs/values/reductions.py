"""The callables that read all the items of a container: sums, extremes, sorting, `any` and `all`."""

from __future__ import annotations

import decimal
import math
import operator
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from decimal import Decimal
from functools import cmp_to_key, partial, reduce
from itertools import chain
from typing import Any, NamedTuple

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.values import decimals
from pinfold.packs.values.containers import combine_counts, truth
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.internals import TABLES, Lazy
from pinfold.packs.values.iterators import (
    ITEM_BYTES,
    STEPS_TO_CALL,
    as_iterable,
    chunks,
    extend,
    index_of,
    iterate,
    metered,
    on_items,
)
from pinfold.packs.values.objects import Snapshot, fields_in
from pinfold.packs.values.types import ATOMS, CONTAINERS, DICT, LIST, OBJECT, SET, STR, TUPLE, admit, value_callable
from pinfold.packs.values.walks import LONG_DECIMALS, NOT_THERE, are_atoms, classes_in, cleaned, ordered, survey
from pinfold.packs.words import W64

_ITERABLE = (LIST, TUPLE, STR, DICT, SET)
_NUMBERS = frozenset({bool, int, float})
_UNITS_TO_SUM = 6
"""Of the C stack, which CPython's `sum` and the generator that feeds it take while code makes an item."""
_TESTABLE = ATOMS | CONTAINERS

_charged = partial(value_callable, charged=True)


class _Comparable(NamedTuple):
    """Items in a form that CPython may safely compare and add, and the nanoseconds to compare each with another."""

    items: Sequence[Any]
    weight: int
    is_simple: bool
    """Whether they are the items themselves, with no `Decimal` among them that a float or an integer could meet."""


def _items(execution: Execution, iterable: Any) -> _Comparable:
    items = as_iterable(execution, iterable)
    items = items if type(items) in (list, tuple) else extend(execution, [], items)
    found = survey(execution, items, ATOMS | {list, tuple})
    if found and (Decimal not in found.classes or len(found.classes) == 1):
        return _Comparable(items, found.weight, True)
    # Comparing a long Decimal with a short one may read all of its digits, and any item may meet the longest.
    long_decimals = execution.provide(LONG_DECIMALS)
    long_decimals.clear()
    items, weight = cleaned(execution, list(items), depth=1)
    if long_decimals:
        weight += _count_atoms(items) * max(long_decimals)
    return _Comparable(items, weight, False)


def _count_atoms(value: Any) -> int:
    """The number of leaves in a value that `cleaned` gave."""
    if type(value) is Snapshot:
        value = fields_in(value)
    if type(value) not in CONTAINERS:
        return 1
    return sum(map(_count_atoms, value.items() if type(value) in TABLES else value))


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


def total(execution: Execution, iterable: Any, /, start: Any = 0) -> Any:
    """The built-in `sum`. Numbers stream through one call of CPython's, which carries its rounding error along."""
    rest: list[Any] = []
    source = chunks(execution, iterable)

    def numbers() -> Iterator[Sequence[Any]]:
        for chunk in source:
            if not classes_in(chunk) <= _NUMBERS:
                extend(execution, rest, chunk)
                return
            yield chunk

    if type(start) in _NUMBERS:
        execution.descend(_UNITS_TO_SUM)
        try:
            start = sum(chain.from_iterable(numbers()), start)
        finally:
            execution.nesting -= _UNITS_TO_SUM
    while not (rest and type(rest[0]) is str) and (chunk := next(source, None)):  # A text is sure to fail.
        extend(execution, rest, chunk)
    if not rest and type(start) is not str:
        return admit(start, execution)
    if type(start) in (list, tuple) and classes_in(rest) == {type(start)}:
        execution.afford(len(rest) * 30)
        size = len(start) + sum(map(len, rest))
        execution.afford(size * 10, size * 16)
        return type(start)(chain(start, *rest))
    if type(start) is int and not start and (found := survey(execution, rest, {Decimal})):
        execution.afford(found.weight * 2)
        return reduce(decimals.CONTEXT.add, rest, Decimal(0))
    (start, *items), weight, _ = _items(execution, [start, *rest])
    execution.afford(weight * 2)
    if type(start) is Counter:
        return reduce(partial(combine_counts, "+", execution), items, start)
    if type(start) in (list, tuple):
        execution.afford(weight * len(items), weight)
    start, *items = _as_money(execution, [start, *items])
    with decimal.localcontext(decimals.CONTEXT):
        return admit(sum(items, start), execution)


def product(execution: Execution, iterable: Any, /, start: Any = 1) -> Any:
    result = start
    with decimal.localcontext(decimals.CONTEXT):
        for chunk in chain([[1]], chunks(execution, iterable)):
            if type(result) is float and classes_in(chunk) == {float}:
                result = math.prod(chunk, start=result)
                continue
            for item in chunk:
                item = admit(item, execution)
                if not {type(item), type(result)} <= {bool, int, float, Decimal}:
                    raise TypeError("prod() takes numbers")
                execution.charge(8 + (item.__sizeof__() + result.__sizeof__()) // 8)
                result = admit(operator.mul(*_as_money(execution, [result, item])), execution)
    return result


def keys_of(execution: Execution, items: Sequence[Any], key: Any) -> Sequence[Any]:
    """What the items are ordered by."""
    if key is None:
        return items
    return extend(execution, [], Lazy(on_items(execution, as_function(key), items), 4, STEPS_TO_CALL, True))  # type: ignore[no-any-return]


def arranged(
    choose: Callable[..., Any],
    execution: Execution,
    items: Sequence[Any],
    keys: Sequence[Any],
    passes: int,
    **named: Any,
) -> Any:
    """What `sorted`, `min` or `max` gives for items with those keys, each of which it compares `passes` times."""
    ranks, weight, is_simple = _items(execution, keys)
    execution.afford(passes * weight, len(items) * 24 if choose is sorted else 0)
    if not is_simple and (rank := _rank(execution, list(ranks))):
        execution.afford(len(ranks) * 200, len(ranks) * 64)
        ranks = list(map(rank, ranks))
    with decimal.localcontext(decimals.CONTEXT):
        # Each of them asks for the keys once, in order.
        return choose(items, key=None if ranks is items else partial(next, iter(ranks)), **named)


def extreme(
    choose: Callable[..., Any], execution: Execution, iterable: Any, default: Any = NOT_THERE, key: Any = None
) -> Any:
    """The built-in `min` or `max`, which keeps the best so far with its key."""
    best: list[Any] = []
    best_key: list[Any] = []
    for chunk in chunks(execution, iterable):
        classes = classes_in(chunk) | set(map(type, best)) if key is None else {object}
        if classes <= {int, float, bool} or classes == {str}:
            execution.afford(sum(map(len, chunk)) if str in classes else 0)
            best = [choose(chain(best, chunk)) if best else choose(chunk)]
        elif key is None:
            items = [admit(each, execution) for each in chunk] if not are_atoms(execution, chunk) else chunk
            items = _as_money(execution, [*best, *items], {bool, int, float})
            best = [arranged(choose, execution, items, items, 1)]
        else:
            keys = [*best_key, *keys_of(execution, chunk, key)]
            at = arranged(choose, execution, range(len(keys)), keys, 1)
            best, best_key = [[*best, *chunk][at]], [keys[at]]
    if best:
        return admit(best[0], execution)
    return choose(()) if default is NOT_THERE else default


def in_order(execution: Execution, iterable: Any, /, reverse: Any = False, key: Any = None) -> list[Any]:
    """The built-in `sorted`."""
    items = extend(execution, [], iterable)
    reverse = truth(execution, reverse) if sys.version_info >= (3, 12) else index_of(reverse)
    if key is None and not (execution.is_plain or classes_in(items) <= _TESTABLE):
        items = [admit(each, execution) for each in metered(execution, items, 12)]
    keys = keys_of(execution, items, key)
    return arranged(sorted, execution, items, keys, len(items).bit_length(), reverse=reverse)  # type: ignore[no-any-return]


def search(decisive: bool, execution: Execution, iterable: Any) -> bool:
    """The built-in `any`, or `all`. It takes no item from an iterator after the one that decides."""
    for chunk in zip(iterate(execution, iterable)) if type(iterable) is Lazy else chunks(execution, iterable):
        execution.charge(12)
        if not classes_in(chunk) <= _TESTABLE:
            chunk = map(partial(truth, execution), metered(execution, chunk, 12))  # type: ignore[assignment]
        if (any(chunk) if decisive else all(chunk)) is decisive:
            return decisive
    return not decisive


def on_numbers(function: Callable[..., float], execution: Execution, *iterables: Any) -> float:
    found = [_items(execution, iterable) for iterable in iterables]
    execution.afford(sum(each.weight for each in found) * 10)
    return function(*(each.items for each in found))


for _type in _ITERABLE:
    for _more in ([], [OBJECT]):
        _charged("sum", [_type, *_more], OBJECT, total)
        _charged("prod", [_type, *_more], OBJECT, product)
        _charged("min", [_type, *_more], OBJECT, partial(extreme, min))
        _charged("max", [_type, *_more], OBJECT, partial(extreme, max))
    _charged("sorted", [_type], LIST, in_order)
    _charged("sorted", [_type, W64], LIST, in_order)
    _charged("any", [_type], BOOL, partial(search, True))
    _charged("all", [_type], BOOL, partial(search, False))
    _charged("fsum", [_type], F64, partial(on_numbers, math.fsum))
for _type in (LIST, TUPLE):
    for _other in (LIST, TUPLE):
        _charged("dist", [_type, _other], F64, partial(on_numbers, math.dist))
# On any other iterable, a second operand is still the default. To the general overloads it would be one more item.
_charged("min", [OBJECT, OBJECT], OBJECT, partial(extreme, min))
_charged("max", [OBJECT, OBJECT], OBJECT, partial(extreme, max))
