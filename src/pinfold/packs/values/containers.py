"""Lists, tuples, dicts and sets: their operators, and reading them."""

from __future__ import annotations

import math
import operator
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

from pinfold.diagnostics import suggestion
from pinfold.errors import uncatchable
from pinfold.execution import EXECUTION, Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.declare import TRAPS
from pinfold.packs.floats import F64
from pinfold.packs.values import decimals, text, times  # noqa: F401  (Their overloads must be tried first.)
from pinfold.packs.values.arrays import Array, refuse_whole
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.instants import is_zone
from pinfold.packs.values.internals import TABLES, DefaultDict, Failure, Internal, kind_of
from pinfold.packs.values.iterators import ITEM_BYTES, chunks, metered
from pinfold.packs.values.objects import record_of, shown
from pinfold.packs.values.shortcuts import ATTEMPTS, TOO_LARGE
from pinfold.packs.values.types import (
    ATOMS,
    CONTAINERS,
    DATES,
    DICT,
    LIST,
    OBJECT,
    PAYING,
    READY,
    SET,
    SHORT,
    STATEFUL,
    STR,
    TUPLE,
    admit,
    as_table,
    is_mapping,
    is_ready,
    plumbing,
    value_callable,
    wrong_type,
)
from pinfold.packs.values.walks import (
    LONG_KEY,
    NOT_THERE,
    ORDERINGS,
    are_atoms,
    as_key,
    as_set,
    classes_in,
    equal,
    find_key,
    is_flat,
    key_chunks,
    ordered,
    refuse,
    survey,
    thinning,
    within_time,
)
from pinfold.packs.words import W64, overflow
from pinfold.semantics import Effect, Inline, Refusal, Site, Type

_MOST_SUGGESTING = 1_000_000
"""The nanoseconds that the search for a near name takes at worst."""

VALUES_AS_OPERAND = "no operator takes `values()`; sort them first"

_charged = partial(value_callable, charged=True)


def _check_box(site: Site) -> Type:
    if len(site.arguments) != 1:
        raise Refusal("type.arity", "it takes one argument")
    return OBJECT


BOX = plumbing("box", None, None, "a", Effect.PURE, hook=_check_box)


def truth(execution: Execution, value: Any) -> bool:
    value = admit(value, execution)
    if type(value) in READY or type(value) is int:
        return bool(value)
    if issubclass(type(value), Internal):
        return value.truth()  # type: ignore[no-any-return]
    return len(value) > 0 if is_mapping(value) else bool(record_of(execution, value) or is_zone(value) or refuse(value))


_TRUTH = Inline("b is True or (bool(b) if type(b) in listed else truth(a, b))", listed=READY | {int}, truth=truth)
_charged("bool", [OBJECT], BOOL, _TRUTH)

_charged("==", [OBJECT, OBJECT], BOOL, equal)
_charged("!=", [OBJECT, OBJECT], BOOL, lambda execution, left, right: not equal(execution, left, right))
EQUALS_TEXT = plumbing(
    "equals_text", [OBJECT, STR], BOOL, Inline("b == c if type(b) is str else equal(a, b, c)", equal=equal), TRAPS,
    providers=(EXECUTION,),
)  # fmt: skip
"""Equality with a short literal, which is quick to compare."""


def _concatenate(execution: Execution, first: Any, second: Any) -> Any:
    execution.afford((len(first) + len(second)) * 10, (len(first) + len(second)) * 8)
    return first + second


def _repeat(execution: Execution, first: Any, second: Any) -> Any:
    items, count = (second, first) if type(first) in (int, bool) else (first, second)
    execution.afford(len(items) * max(count, 0) * 10, len(items) * max(count, 0) * 8)
    return items * count


def _searched(execution: Execution, items: Any, wanted: Any) -> Iterator[tuple[Sequence[Any], Any]]:
    """Chunks in which CPython can search for a value, each with what to search it for."""
    is_simple = (type(wanted) is str and len(wanted) < LONG_KEY) or type(wanted) is int
    is_simple |= type(wanted) is tuple and is_flat(wanted)
    for chunk in chunks(execution, items):
        if (is_simple and execution.is_plain) or _is_searchable(execution, chunk, wanted, is_simple):
            execution.charge(len(chunk) * (len(wanted) // 64 if type(wanted) is str else 0))
            yield chunk, wanted
        else:
            yield from (((equal(execution, item, wanted, 1),), True) for item in metered(execution, chunk, 12))


def _is_searchable(execution: Execution, chunk: Sequence[Any], wanted: Any, is_simple: bool) -> bool:
    if is_simple and type(wanted) is tuple:
        return survey(execution, chunk, _SEARCHABLE | {tuple}) is not None
    return (is_simple or (type(wanted) is float and wanted == wanted)) and classes_in(chunk) <= _SEARCHABLE


_SEARCHABLE = frozenset({type(None), bool, int, float, str})


def position(execution: Execution, items: Any, wanted: Any) -> int:
    passed = 0
    for chunk, sought in _searched(execution, items, wanted):
        with suppress(ValueError):
            return passed + chunk.index(sought)
        passed += len(chunk)
    if type(items) is tuple or sys.version_info >= (3, 14):
        raise ValueError(f"{kind_of(items)}.index(x): x not in {kind_of(items)}")
    raise ValueError(f"{shown(wanted)} is not in {kind_of(items)}")


def occurrences(execution: Execution, items: Any, wanted: Any) -> int:
    return sum(chunk.count(sought) for chunk, sought in _searched(execution, items, wanted))


def among(execution: Execution, wanted: Any, items: Any) -> bool:
    return any(sought in chunk for chunk, sought in _searched(execution, items, wanted))


def has_key(execution: Execution, key: Any, table: Any) -> bool:
    key = frozenset(key) if type(key) is set and type(table) in (set, frozenset) else key
    if find_key(execution, table, key) is NOT_THERE:
        return False
    return type(key) in (str, int) or equal(execution, key, key)


def _among_literals(
    execution: Execution, value: Any, values: frozenset[Any], decimals: frozenset[Any], hashed: bool
) -> bool:
    """Whether the value is among literals. `decimals` are the same literals, with each float read as a decimal."""
    if type(value) in DATES:  # No literal is a date, but a string must be refused.
        execution.charge(len(values) * 12)
        return any(equal(execution, value, each) for each in values)
    if type(value) is Decimal:
        execution.charge(value.__sizeof__() // 32)
        return value in decimals
    if type(value) in ATOMS:
        if type(value) is str and len(value) >= SHORT:
            execution.afford(len(value))
        return value in values
    if type(value) is Array and not hashed:
        refuse_whole()
    return hashed and as_key(execution, value, len(values)) in values


_AMONG = f"b in values if type(b) is str and len(b) < {SHORT} else among(a, b, values, decimals, hashed)"
AMONG = plumbing(
    "among", [OBJECT], BOOL, Inline(_AMONG, among=_among_literals), TRAPS,
    required={"values": frozenset, "decimals": frozenset, "hashed": bool}, providers=(EXECUTION,),
)  # fmt: skip


def slice_of(*bounds: Any) -> slice:
    for bound in bounds:
        if type(bound) not in (int, bool, type(None)):
            raise wrong_type(bound, "slice indices must be integers or None or have an __index__ method")
    return slice(*bounds)


def _sliced(execution: Execution, items: Any, start: Any, stop: Any, step: Any) -> Any:
    part = slice_of(start, stop, step)
    size = len(range(len(items))[part]) * (8 if type(items) is not str else 1 if items.isascii() else 4)
    execution.afford(size * 2, size + 64)
    return items[part]


_ITEM = Inline(f"t if {is_ready('b[c]')} else admit(t, a)", ready=READY, admit=admit)
_READY_ITEM = Inline(f"t if {is_ready('a[b]')} else too_large", ready=READY, too_large=TOO_LARGE)
for _type in (LIST, TUPLE):
    _charged("+", [_type, _type], _type, _concatenate)
    _charged("*", [_type, W64], _type, _repeat)
    _charged("*", [W64, _type], _type, _repeat)
    _charged("in", [OBJECT, _type], BOOL, among)
    _charged(".index", [_type, OBJECT], W64, position)
    _charged(".count", [_type, OBJECT], W64, occurrences)
    ATTEMPTS[_charged("[]", [_type, W64], OBJECT, _ITEM)] = _READY_ITEM
    for _operator, _compare in ORDERINGS.items():
        _charged(_operator, [_type, _type], BOOL, partial(ordered, _compare))
for _type in (LIST, TUPLE, STR):
    _charged("[:]", [_type, OBJECT, OBJECT, OBJECT], _type, _sliced)
for _type in (LIST, TUPLE, DICT, SET):
    value_callable("len", [_type], W64, "len(a)", effects=Effect.PURE)
for _type in (DICT, SET):
    _charged("in", [OBJECT, _type], BOOL, has_key)
value_callable("[]", [STR, W64], STR, "a[b]")


def lookup(execution: Execution, table: dict[Any, Any], key: Any) -> Any:
    """The value under a key that must be there. No `__missing__` runs, but a `Counter` gives 0."""
    if type(table) is dict and type(key) is str and len(key) < SHORT and key in table:
        return admit(table[key], execution)
    there = find_key(execution, table, key)
    if there is not NOT_THERE:
        return admit(table[there], execution)
    if isinstance(table, Counter):
        return 0
    if type(table) is DefaultDict and table.factory is not None:
        execution.allocate(ITEM_BYTES)
        value = table[as_key(execution, key, len(table))] = table.factory(execution)
        return value
    raise no_key(execution, table, key)


class _Absence:
    """The message for an absent key, which is worded only if no `except` catches its error."""

    def __init__(self, table: Any, key: Any) -> None:
        self.key = key
        self.known = list(table) if type(key) is str and type(table) in CONTAINERS and len(table) < 200 else []

    def __str__(self) -> str:
        key = self.key
        if type(key) is not str:
            is_brief = type(key) in ATOMS and key.__sizeof__() < decimals.SMALL_BYTES
            return f"there is no key {key if is_brief or (type(key) is tuple and is_flat(key)) else '...'!r}"
        known = [each for each in self.known if type(each) is str]
        return f"there is no key {key[:100]!r}{suggestion(key[:100], known) if known else ''}"


def no_key(execution: Execution, table: Any, key: Any) -> KeyError:
    """The error for an absent key. Its wording is paid for, since under on_error="null" every row may need one."""
    absence = _Absence(table, key)
    execution.afford(min(len(absence.known) * len(key) * 200, _MOST_SUGGESTING) if absence.known else 0)
    return caught_as(KeyError(absence), Failure(KeyError, (key,)))


def get(execution: Execution, table: dict[Any, Any], key: Any, default: Any = None) -> Any:
    if type(table) is dict and type(key) is str and len(key) < SHORT and not execution.declared:
        return admit(table.get(key, default), execution)
    there = find_key(execution, table, key)
    return admit(default if there is NOT_THERE else table[there], execution)


def _view(name: str, execution: Execution, table: dict[Any, Any]) -> list[Any]:
    execution.afford(len(table) * 80, len(table) * 72)
    return list(getattr(as_table(table, execution), name)())


_charged("[]", [DICT, OBJECT], OBJECT, lookup)
_charged(".get", [DICT, OBJECT], OBJECT, get)
_charged(".get", [DICT, OBJECT, OBJECT], OBJECT, get)
for _name in ("keys", "values", "items"):
    _charged(f".{_name}", [DICT], LIST, partial(_view, _name))

# `otherwise` takes every case but a plain value under that key of a plain dict.
_FIELD = f"t if type(b) is dict and ({is_ready('b.get(key, absent)')}) else otherwise(a, b)"
FIELD = plumbing(
    "field", [OBJECT], OBJECT,
    Inline(_FIELD, ready=READY, absent=object()), TRAPS,
    required={"key": str, "otherwise": object}, providers=(EXECUTION,),
)  # fmt: skip


value_callable("frexp", [F64], TUPLE, math.frexp)
value_callable("modf", [F64], TUPLE, math.modf)
value_callable(".is_integer", [F64], BOOL, "a.is_integer()")
value_callable(".bit_length", [W64], W64, "a.bit_length()")


def _holds_none(execution: Execution, iterable: Any) -> bool:
    if type(iterable) not in (list, tuple):
        return False
    execution.afford(len(iterable) * 40)
    return type(None) in map(type, iterable)


def table_of(execution: Execution, keys: Any, values: Iterable[Any], table: Any = None) -> Any:
    """A dict, or the one given, with each key set to its value."""
    table, rest = {} if table is None else table, iter(values)
    update: Any = dict.update
    if type(table) is OrderedDict:
        update = OrderedDict.update
        execution.look_often()  # Each step through one looks up a key, and keys can be chosen to collide.
    for chunk in key_chunks(execution, keys):
        update(table, zip(chunk, rest, strict=False))
    return table


def merge_into(execution: Execution, table: Any, other: Any) -> Any:
    """Set each key of a mapping in a table, and give the table."""
    other = as_table(other, execution)
    execution.afford(len(other) * 30, len(other) * 16)
    return table_of(execution, list(other), list(other.values()), table)


def emptied(table: Any) -> Any:
    """An empty table of the same class."""
    made = type(table)() if type(table) in TABLES else {}
    if type(made) is DefaultDict:
        made.factory = table.factory
    return made


def combine_counts(spelling: str, execution: Execution, first: Any, second: Any, in_place: bool = False) -> Any:
    """An operator on a counter, whose methods are written in Python and take about a microsecond for each key."""
    found = survey(execution, [first, second], (ATOMS - {Decimal}) | {Counter, dict, tuple}) or refuse(second)
    execution.afford(found.weight * 2, found.weight)
    if is_mapping(second):
        merge_into(execution, merge_into(execution, {}, first), second)  # That pays for keys that collide.
    thinning(execution, len(first) if in_place else 0)
    plain, changing = _COUNTING[spelling]
    counts = (changing if in_place else plain)(first, second)
    return counts if are_atoms(execution, counts.values()) else overflow()


_COUNTING: dict[str, tuple[Any, Any]] = {
    "+": (operator.add, operator.iadd), "-": (operator.sub, operator.isub),
    "|": (operator.or_, operator.ior), "&": (operator.and_, operator.iand),
}  # fmt: skip


def _merged(execution: Execution, first: Any, second: Any) -> Any:
    if type(first) is Counter and type(second) is Counter:
        return combine_counts("|", execution, first, second)
    special: Any = next((each for each in (first, second) if type(each) in (OrderedDict, DefaultDict)), {})
    return merge_into(execution, merge_into(execution, emptied(special), first), second)


_REBUILDING = (operator.or_, operator.xor, operator.sub)


def on_sets(operation: Callable[[Any, Any], Any], execution: Execution, first: Any, second: Any) -> Any:
    """An operation on two sets, or on the items of iterables."""
    sets = as_set(execution, first), as_set(execution, second)
    result = within_time(execution, operation, *sets, sets if operation in _REBUILDING else ())
    return frozenset(result) if type(first) is frozenset and type(result) is set else result


def _view_as_operand(execution: Execution, receiver: Any, items: Any, set_like: bool) -> Any:
    """What an operator sees of a method's result: a set, if the method was a dict's and gave a view."""
    if not is_mapping(receiver):
        return items
    if not set_like:
        raise TypeError(VALUES_AS_OPERAND)
    return as_set(execution, items)


_charged("|", [DICT, DICT], DICT, _merged)
for _operator, _operation in {"|": operator.or_, "&": operator.and_, "-": operator.sub, "^": operator.xor}.items():
    _charged(_operator, [SET, SET], SET, partial(on_sets, _operation))
for _operator, _operation in ORDERINGS.items():
    _charged(_operator, [SET, SET], BOOL, partial(on_sets, _operation))

AS_SET = plumbing("as_set", [OBJECT], SET, as_set, TRAPS, **PAYING)
AS_OPERAND = plumbing(
    "as_operand", [OBJECT, OBJECT], OBJECT, _view_as_operand, TRAPS, required={"set_like": bool}, **PAYING
)
HOLDS_NONE = plumbing("holds_none", [OBJECT], BOOL, _holds_none, TRAPS, **PAYING)


def identical(execution: Execution, first: Any, second: Any) -> bool:
    """The operator `is`. Whether two equal numbers, strings or tuples are one object is an accident of CPython's."""
    if type(first) is not type(second) or type(first) in (bool, type(None)) or type(first) not in _VALUE_CLASSES:
        return first is second
    if first is second and type(first) not in ATOMS:
        return True
    is_equal = equal(execution, first, second)
    if (not is_equal and type(first) is not float) or (type(first) is int and -5 <= first <= 256):
        return is_equal
    raise uncatchable(
        TypeError(f"`is` cannot tell whether two equal values of type {kind_of(first)} are one; write `==`")
    )


_VALUE_CLASSES = ATOMS | {tuple, frozenset, range}
IDENTICAL = plumbing("identical", [OBJECT, OBJECT], BOOL, identical, STATEFUL, **PAYING)
