"""Dicts, with `Counter`, `defaultdict` and `OrderedDict`, and records: the host's dicts, read by constant keys."""

from __future__ import annotations

import collections
from typing import Any

from pinfold.library.comparisons import among, is_equal
from pinfold.library.iterators import Iterator, numbered
from pinfold.library.lists import List, as_list, unpack
from pinfold.library.primitives import Buffer, Struct, give_up, is_known, operate, overload, static, unsupported
from pinfold.library.tables import (
    ITEMS,
    KEYS,
    VALUES,
    Hashed,
    Table,
    add,
    copy_into,
    empty,
    entries_of,
    find,
    has,
    hash_for,
    key_at,
    place_of,
    put,
    remove,
)
from pinfold.library.values import DONE, Items, Keywords

UNREAD = object()
"""What a record has for a field that the text does not name."""


class Mapping(Hashed):
    pass


class Dict(Table, Mapping, python=dict):
    pass


class Counter(Dict, python=collections.Counter):
    pass


class OrderedDict(Dict, python=collections.OrderedDict):
    pass


class DefaultDict(Dict, python=collections.defaultdict):
    factory: Any


class FrozenDict(Struct, Mapping, python=dict):
    """A dict that all rows of a table share."""

    index: Buffer[int]
    shift: int
    entries: Buffer[Any]
    values: Buffer[Any]
    used: int
    count: int
    first: int
    changes: int


class View(Struct, python=type({}.keys()), is_keyed=True):
    side: Any
    table: Mapping


@overload(".update")
def _count_more(counts: Counter, iterable: object, /) -> None:
    if isinstance(iterable, Mapping):
        for key, count in entries_of(iterable, ITEMS):
            _tally(counts, key, count)
    elif iterable is not None:
        for key in iterable:
            _tally(counts, key, 1)


def _tally(counts: Counter, key: Any, more: int) -> None:
    hashed = hash_for(key)
    place = find(counts, key, hashed)
    if place < 0:
        add(counts, key, hashed, more)
    else:
        counts.values[place] = operate("+", counts.values[place], more)


@overload(".update")
def update(table: Dict, source: object, /) -> None:
    if isinstance(source, Mapping):
        for key, value in entries_of(source, ITEMS):
            put(table, key, value)
        return
    if isinstance(source, Record):
        unsupported()
    for pair in source:
        key, value = unpack(pair, (0, 1))
        put(table, key, value)


@overload("dict")
def _dict(source: Any = (), /) -> Any:
    update(made := empty(Dict), source)
    return made


@overload("collections.OrderedDict")
def _ordered_dict(source: Any = (), /) -> Any:
    update(made := empty(OrderedDict), source)
    return made


@overload("collections.Counter")
def _counter(iterable: Any = None, /) -> Any:
    _count_more(made := empty(Counter), iterable)
    return made


@overload("collections.defaultdict")
def _default_dict(factory: Any = None, /) -> Any:
    if not operate("callable", factory) and factory is not None:
        unsupported()
    return empty(DefaultDict, factory)


@overload("dict.fromkeys")
def _from_keys(keys: Any, value: Any = None, /) -> Any:
    made = empty(Dict)
    for key in keys:
        put(made, key, value)
    return made


@overload("!dict")
def display(flat: tuple[Any, ...] | Items) -> Any:
    """A dict of keys and values that alternate."""
    made = empty(Dict)
    if isinstance(flat, tuple) and len(flat) <= 8:
        for at, part in numbered(flat):
            if at & 1:
                put(made, flat[at - 1], part)
    elif isinstance(flat, tuple):
        keys, values = operate("!buffer", flat[::2]), operate("!buffer", flat[1::2])
        for at in range(len(keys)):
            put(made, keys[at], values[at])
    else:
        for at in range(0, len(flat.items), 2):
            put(made, flat.items[at], flat.items[at + 1])
    return made


@overload(".copy copy.copy")
def _copy(table: Mapping, /) -> Any:
    if isinstance(table, DefaultDict):
        made = empty(DefaultDict, table.factory)
    else:
        made = empty(Counter if isinstance(table, Counter) else OrderedDict if isinstance(table, OrderedDict) else Dict)
    copy_into(made, table)
    return made


@overload("[] .__getitem__")
def _lookup(table: Mapping, key: Any) -> Any:
    hashed = hash_for(key)
    place = find(table, key, hashed)
    if place >= 0:
        return table.values[place]
    if isinstance(table, Counter):
        return 0
    if not isinstance(table, DefaultDict) or table.factory is None:
        raise KeyError("a key is absent")
    changes, value = table.changes, table.factory()
    if table.changes != changes:
        give_up("a factory changes its own table")
    add(table, key, hashed, value)
    return value


@overload(".get")
def _get(table: Mapping, key: Any, default: Any = None, /) -> Any:
    place = place_of(table, key)
    return table.values[place] if place >= 0 else default


@overload("[]=")
def _set(table: Dict, key: Any, value: Any) -> None:
    put(table, key, value)


@overload(".setdefault")
def _set_default(table: Dict, key: Any, default: Any = None, /) -> Any:
    hashed = hash_for(key)
    place = find(table, key, hashed)
    if place >= 0:
        return table.values[place]
    add(table, key, hashed, default)
    return default


@overload(".pop")
def _pop(table: Dict, key: Any, default: Any = DONE, /) -> Any:
    place = place_of(table, key)
    if place >= 0:
        remove(table, place)
        return table.values[place]
    if default is DONE:
        raise KeyError("a key is absent")
    return default


@overload("del[]")
def _delete(table: Dict, key: Any) -> None:
    _pop(table, key, None if isinstance(table, Counter) else DONE)


def _pop_at(table: Dict, place: int) -> tuple[Any, Any]:
    if not table.count:
        give_up("a dict is empty")
    remove(table, place)
    return key_at(table, place), table.values[place]


@overload(".popitem")
def _pop_end(table: OrderedDict, /, last: bool = True) -> tuple[Any, Any]:
    return _pop_at(table, table.used - 1 if last else table.first)


@overload(".popitem")
def _pop_item(table: Dict, /) -> tuple[Any, Any]:
    return _pop_at(table, table.used - 1)


@overload(".move_to_end")
def _move_to_end(table: OrderedDict, /, key: Any) -> None:
    hashed = hash_for(key)
    place = find(table, key, hashed)
    if place < 0:
        raise KeyError("a key is absent")
    key, value = _pop_at(table, place)
    add(table, key, hashed, value)


@overload("iter")
def _iterate(table: Mapping) -> Iterator:
    return entries_of(table)


@static
def _side(spelling: str) -> object:
    return {"keys": KEYS, "values": VALUES, "items": ITEMS}[spelling[1:]]


@overload("!keys !values !items", takes_spelling=True)
def _view(spelling: str, table: Mapping) -> View:
    return View(_side(spelling), table)


@overload(".keys .values .items", takes_spelling=True)
def _listed(spelling: str, table: Mapping) -> List:
    """Outside statements, a view is a list."""
    return as_list(_view(spelling, table))


@overload("iter")
def _iterate_view(view: View) -> Iterator:
    return entries_of(view.table, view.side)


@overload("len !size")
def _view_length(view: View) -> int:
    return view.table.count


@overload("in")
def _in_view(wanted: Any, view: View) -> bool:
    if view.side is ITEMS:
        unsupported()
    return has(wanted, view.table) if view.side is KEYS else among(wanted, _iterate_view(view))


@overload("==")
def _equal(first: Mapping, second: Mapping) -> bool:
    if isinstance(first, OrderedDict) and isinstance(second, OrderedDict):
        unsupported()
    if isinstance(first, Counter) and isinstance(second, Counter):
        return _is_within(first, second) and _is_within(second, first)
    return first.count == second.count and _is_within(first, second, DONE)


def _is_within(first: Mapping, second: Mapping, absent: Any = 0) -> bool:
    for key, value in entries_of(first, ITEMS):
        place = place_of(second, key)
        if not (is_equal(value, second.values[place]) if place >= 0 else absent is not DONE and value == 0):
            return False
    return True


def _second(pair: tuple[Any, Any]) -> Any:
    return pair[1]


@overload(".most_common")
def _most_common(counts: Counter, /, n: int | None = None) -> Any:
    ranked = operate("sorted", View(ITEMS, counts), key=_second, reverse=True)
    return ranked if n is None else operate("[:]", ranked, None, max(n, 0), None)


@overload(".total")
def _total(counts: Counter, /) -> Any:
    return operate("sum", View(VALUES, counts))


class Record(Struct, python=dict, is_keyed=True):
    """`origin` is the place of the host's own dict among the objects that the entry holds."""

    names: Any
    values: tuple[Any, ...]
    origin: int


@overload(".get")
def _get_field(record: Record | Keywords, key: str, default: Any = None, /) -> Any:
    if key not in record.names:
        return default
    value = record.values[record.names.index(key)]
    if is_known(value) and value is UNREAD:
        unsupported()
    return value


@overload("[]")
def _field(record: Record, key: str) -> Any:
    if key not in record.names:
        raise KeyError("a key is absent")
    return _get_field(record, key)


@overload("in")
def _has_field(key: str, record: Record) -> bool:
    return key in record.names


@overload("len !size")
def _field_count(record: Record) -> int:
    return len(record.names)
