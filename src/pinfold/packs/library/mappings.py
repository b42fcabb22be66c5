"""Dicts, and the `Counter`, `defaultdict` and `OrderedDict` of the module `collections`."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from functools import partial
from itertools import chain, repeat, starmap
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general, synonym
from pinfold.packs.library.numbers import operate
from pinfold.packs.library.sequences import changing
from pinfold.packs.optionals import NONE
from pinfold.packs.values.containers import combine_counts, emptied, lookup, merge_into, no_key, table_of, truth
from pinfold.packs.values.functions import as_function
from pinfold.packs.values.internals import DEQUES, TABLES, DefaultDict, Lazy, kind_of
from pinfold.packs.values.iterators import (
    ITEM_BYTES,
    SIZED,
    as_iterable,
    chunks,
    extend,
    index_of,
    iterate,
    skippable,
    stage,
)
from pinfold.packs.values.reductions import arranged, total
from pinfold.packs.values.types import DICT, LIST, READY, admit, as_table, is_mapping, wrong_type
from pinfold.packs.values.walks import NOT_THERE, ORDERINGS, as_key, classes_in, equal, find_key, key_chunks, thinning

_MAKES = Trait.FRESH | Trait.DRAINS
_TABLE_BYTES = 256
_FEW_COUNTS = 1000


def _view(name: str, execution: Execution, table: Any, /) -> Any:
    if not is_mapping(table):
        error = AttributeError(f"'{kind_of(table)}' object has no attribute '{name}'")
        raise error if type(table) in READY or type(table) is int else uncatchable(error)
    execution.charge(8)
    return getattr(as_table(table, execution), name)()


# What statements get for these methods. One expression gets a list, from their typed overloads.
for _name in ("keys", "values", "items"):
    general(f"!{_name}")(partial(_view, _name))


def _pair(execution: Execution, index: int, item: Any) -> Any:
    try:
        pair = as_iterable(execution, item)
    except TypeError:
        raise TypeError(f"cannot convert dictionary update sequence element #{index} to a sequence") from None
    if len(pair) != 2:
        raise ValueError(f"dictionary update sequence element #{index} has length {len(pair)}; 2 is required")
    return pair


def _filled(execution: Execution, table: Any, source: Any = (), /, **named: Any) -> Any:
    """The table, with the entries of a mapping or of an iterable of pairs, and then the keywords."""
    if is_mapping(source):
        merge_into(execution, table, source)
    else:
        is_lazy = type(source) is Lazy and source.calls_back  # It may look at the table that is being filled.
        passed = 0
        for chunk in zip(iterate(execution, source)) if is_lazy else chunks(execution, source):
            if classes_in(chunk) <= {tuple, list} and set(map(len, chunk)) == {2}:
                table_of(execution, *zip(*chunk, strict=True), table)  # type: ignore[call-arg]
            else:  # The pairs before one that fails are kept.
                for index, item in enumerate(chunk, passed):
                    execution.charge(32)
                    key, value = _pair(execution, index, item)
                    _set_item(execution, table, key, value)
            passed += len(chunk)
    return merge_into(execution, table, named) if named else table


@general("dict", gives=DICT, traits=_MAKES, cls=dict)
def _dict(execution: Execution, source: Any = (), /, **named: Any) -> Any:
    execution.allocate(_TABLE_BYTES)
    if type(source) is dict:
        return _filled(execution, _copy(execution, source), **named)
    return _filled(execution, {}, source, **named)


@general("collections.OrderedDict", traits=_MAKES, cls=OrderedDict)
def _ordered_dict(execution: Execution, source: Any = (), /, **named: Any) -> Any:
    execution.allocate(_TABLE_BYTES)
    execution.look_often()  # As in `table_of`.
    return _filled(execution, OrderedDict(), source, **named)


@general("collections.defaultdict", traits=Trait.FRESH | Trait.TAKES_NONE, takes_functions=(0,), cls=defaultdict)
def _default_dict(execution: Execution, factory: Any = None, source: Any = (), /, **named: Any) -> Any:
    execution.allocate(_TABLE_BYTES)
    table = DefaultDict()
    table.factory = None if factory is None else as_function(factory)
    return _filled(execution, table, source, **named)


@general("collections.Counter", traits=_MAKES | Trait.TAKES_NONE, cls=Counter)
def _counter(execution: Execution, source: Any = None, /, **named: Any) -> Counter[Any]:
    execution.afford(1000, _TABLE_BYTES)
    _count(execution, counts := Counter[Any](), source, **named)
    return counts


for _name in ("Counter", "OrderedDict", "defaultdict"):
    synonym(_name, f"collections.{_name}")


def _from_keys(cls: type, execution: Execution, keys: Any, value: Any = None, /) -> Any:
    return table_of(execution, keys, repeat(value), cls())


general("dict.fromkeys", gives=DICT, traits=Trait.FRESH)(partial(_from_keys, dict))
general("collections.OrderedDict.fromkeys", traits=Trait.FRESH)(partial(_from_keys, OrderedDict))


@general(".fromkeys", on=[dict, OrderedDict], traits=Trait.FRESH)
def _from_keys_as_method(execution: Execution, table: Any, keys: Any, value: Any = None, /) -> Any:
    return _from_keys(type(table), execution, keys, value)


def _tally(spelling: str, execution: Execution, counts: Counter[Any], source: Any = None, /, **named: Any) -> None:
    """Add to the counts, or take from them."""
    if source is not None and not is_mapping(source):
        # Looking over the counts is worth it only if that is little beside the tally itself.
        is_direct = spelling == "+" and len(counts) <= _FEW_COUNTS + (8 * len(source) if type(source) in SIZED else 0)
        execution.afford(1000 + len(counts) * 30 if is_direct else 2000)
        tallied = counts if is_direct and classes_in(counts.values()) <= {int} else Counter()
        for chunk in key_chunks(execution, source):
            Counter.update(tallied, chunk)
        source = None if tallied is counts else tallied
    for more in (source, named or None):
        for key, count in extend(execution, [], as_table(more, execution).items()) if more is not None else ():
            key = as_key(execution, key, len(counts))
            execution.afford(400, ITEM_BYTES)
            is_new = spelling == "+" and key not in counts
            counts[key] = admit(count, execution) if is_new else operate(spelling, execution, counts[key], count)


_count = changing(".update", gives=NONE, on=[Counter])(partial(_tally, "+"))
changing(".subtract", gives=NONE, on=[Counter])(partial(_tally, "-"))


@changing(".update", gives=NONE, on=TABLES)
def _update(execution: Execution, table: Any, source: Any = (), /, **named: Any) -> None:
    _filled(execution, table, source, **named)


def _in_place(spelling: str, execution: Execution, counts: Counter[Any], other: Any, /) -> Any:
    return combine_counts(spelling, execution, counts, other, in_place=True)


for _operator in "+-|&":
    changing(f"{_operator}=", on=[Counter])(partial(_in_place, _operator))
    general(_operator, on=[Counter])(partial(combine_counts, _operator))
changing("|=", on=TABLES)(_filled)
general("+x", on=[Counter])(lambda execution, counts, /: combine_counts("+", execution, counts, Counter()))
general("-x", on=[Counter])(lambda execution, counts, /: combine_counts("-", execution, Counter(), counts))


def _included(spelling: str, execution: Execution, first: Counter[Any], second: Any, /) -> bool:
    """An ordering of counters, by whether one has all that the other has."""
    if type(second) is not Counter:
        raise wrong_type(second, f"'{spelling}' not supported between instances of 'Counter' and '{kind_of(second)}'")
    execution.afford((len(first) + len(second)) * 100, (len(first) + len(second)) * 16)
    for key in (*first, *second):
        counts = (lookup(execution, each, key) for each in (first, second))
        if not operate(f"{spelling[0]}=", execution, *counts):
            return False
    return spelling.endswith("=") or not equal(execution, first, second)


for _operator in ORDERINGS:
    general(_operator, gives=BOOL, on=[Counter])(partial(_included, _operator))


@changing("[]=", gives=NONE, on=TABLES)
def _set_item(execution: Execution, table: Any, key: Any, value: Any, /) -> None:
    execution.allocate(ITEM_BYTES)
    there = find_key(execution, table, key) if type(key) not in (int, str, tuple) else NOT_THERE
    table[as_key(execution, key, len(table)) if there is NOT_THERE else there] = value


@changing("del[]", gives=NONE, on=TABLES)
def _delete(execution: Execution, table: Any, key: Any, /) -> None:
    _take(execution, table, key, find_key(execution, table, key), None if type(table) is Counter else NOT_THERE)


@changing(".pop", on=TABLES)
def _pop(execution: Execution, table: Any, key: Any, default: Any = NOT_THERE, /) -> Any:
    is_hashed = table or type(table) is OrderedDict  # An empty dict does not look at the key.
    return _take(execution, table, key, find_key(execution, table, key) if is_hashed else NOT_THERE, default)


def _take(execution: Execution, table: Any, key: Any, there: Any, default: Any) -> Any:
    if there is NOT_THERE and default is NOT_THERE:
        raise no_key(execution, table, key)
    thinning(execution, len(table))
    return default if there is NOT_THERE else admit(table.pop(there), execution)


@changing(".setdefault", on=TABLES)
def _set_default(execution: Execution, table: Any, key: Any, default: Any = None, /) -> Any:
    there = find_key(execution, table, key)
    if there is not NOT_THERE:
        return admit(table[there], execution)
    _set_item(execution, table, key, default)
    return default


@changing(".popitem", on=[OrderedDict])
def _pop_end(execution: Execution, table: OrderedDict[Any, Any], /, last: Any = True) -> Any:
    execution.charge(20)
    return table.popitem(truth(execution, last))


@changing(".popitem", on=TABLES)
def _pop_item(execution: Execution, table: Any, /) -> Any:
    execution.charge(20)
    return table.popitem()


@changing(".move_to_end", gives=NONE, on=[OrderedDict])
def _move_to_end(execution: Execution, table: OrderedDict[Any, Any], /, key: Any, last: Any = True) -> None:
    if (there := find_key(execution, table, key)) is NOT_THERE:
        raise no_key(execution, table, key)
    table.move_to_end(there, truth(execution, last))


@changing(".clear", gives=NONE, on=[list, *DEQUES, set, *TABLES])
def _clear(execution: Execution, container: Any, /) -> None:
    execution.afford(100 + len(container) * 20)
    container.clear()


@general(".copy", on=TABLES, traits=Trait.FRESH)
def _copy(execution: Execution, table: Any, /) -> Any:
    if type(table) is not dict:
        return merge_into(execution, emptied(table), table)
    execution.afford(len(table) * 40, _TABLE_BYTES + table.__sizeof__())
    copy = table.copy()
    execution.look_at_clock()  # Keys that collide may have made it slow.
    return copy


@general(".most_common", gives=LIST, on=[Counter], traits=Trait.FRESH)
def _most_common(execution: Execution, counts: Counter[Any], /, n: Any = None) -> Any:
    pairs, keys = extend(execution, [], counts.items()), extend(execution, [], counts.values())
    ranked = arranged(sorted, execution, pairs, keys, len(pairs).bit_length(), reverse=True)
    return ranked if n is None else ranked[: max(index_of(n), 0)]


@general(".elements", on=[Counter], traits=Trait.FRESH)
def _elements(execution: Execution, counts: Counter[Any], /) -> Lazy:
    source = skippable(execution, counts.items())
    runs = starmap(lambda key, count: repeat(key, index_of(admit(count, execution))), source.inner)
    return stage(execution, chain.from_iterable(runs), [source])


general(".total", on=[Counter])(lambda execution, counts, /: total(execution, counts.values()))
