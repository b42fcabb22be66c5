"""Walks over nested values. Lists may share children, so a small value can be a huge tree: every step is paid for.

They also keep CPython from ever calling a method of an object that is not listed.
"""

from __future__ import annotations

import math
import operator
from array import array
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Collection, Iterator, Set
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import chain, filterfalse, islice, repeat
from operator import countOf
from time import monotonic_ns
from typing import Any, NamedTuple, NoReturn

from pinfold.errors import LimitExceeded, uncatchable
from pinfold.execution import Execution, Provider
from pinfold.packs.values.arrays import Array
from pinfold.packs.values.decimals import SMALL_BYTES, money
from pinfold.packs.values.instants import is_zone
from pinfold.packs.values.internals import DEQUES, SET_VIEWS, TABLES, VIEWS, DefaultDict, Deque, Internal, Lazy, kind_of
from pinfold.packs.values.iterators import CHUNK, ITEM_BYTES, chunks, iterate
from pinfold.packs.values.objects import Declared, Snapshot, record_of
from pinfold.packs.values.pytypes import Record
from pinfold.packs.values.types import ATOMS, CONTAINERS, DATES, SHORT, admit, as_table

MOST_DEPTH = 64
MOST_BUILT_DEPTH = 500
"""Of a value that a formula builds. Python 3.13 frees one by recursing in C, which can overrun a small stack."""

_STEP = 400
_NEAR_FLOATS = 100
NOT_THERE: Any = object()
_SEQUENCES = (list, tuple, *DEQUES)
_FEW, _MANY = 8, 1_000_000
_COLLIDING_CHUNK = 512
_SAMPLED, _SLOW_LOOKUP = 256, 500
_NUMBER_WEIGHT, _ATOM_WEIGHT = 64, 320
LONG_KEY = 1000
"""A string of fewer characters is quick to look up."""

PLAIN = ATOMS | {list, tuple, dict, set, frozenset, deque, Counter, OrderedDict}
SET_LIKE = SET_VIEWS | {set, frozenset}
_ITEMS = {type({0: 0}.items())}
_BRIEF = frozenset({type(None), bool, int, float, str, list, tuple})
_COMPARABLE = _BRIEF
"""Values for which CPython's `==` is ours, apart from NaN."""
_HASHABLE = ATOMS | {tuple, frozenset}

LONG_DECIMALS = Provider("long decimals", lambda execution: set())
"""The sizes in bytes of the long decimals that `cleaned` has met."""


def refuse(value: object) -> NoReturn:
    raise uncatchable(TypeError(f"a formula cannot do this with a value of type {kind_of(value)}"))


def opaque(value: object) -> str:
    """What to say of an object whose fields a formula tried to read."""
    name = type(value).__name__
    return f"a formula cannot look inside a value of type {name}, unless the host declares that class in its types"


def too_deep(limit: int) -> LimitExceeded:
    return LimitExceeded(f"a value passes the nesting limit of {limit}")


def deeper(depth: int) -> int:
    """The depth one level down, if that is within the limit."""
    if depth >= MOST_DEPTH:
        raise too_deep(MOST_DEPTH)
    return depth + 1


def _of_class(cls: type, items: Collection[Any], classes: Collection[type]) -> Collection[Any]:
    return items if len(classes) == 1 else [each for each in items if type(each) is cls]


def classes_in(items: Collection[Any]) -> set[type]:
    """The classes of some items. They are usually all of one, which is twice as quick to find."""
    if len(items) > _FEW and countOf(map(type, items), cls := type(next(iter(items)))) == len(items):
        return {cls}
    return set(map(type, items))


def _fit_in_words(items: Collection[Any], classes: Collection[type]) -> bool:
    try:
        _ = int not in classes or array("q", _of_class(int, items, classes))
    except OverflowError:
        return False
    return True


def are_atoms(execution: Execution, items: Collection[Any]) -> bool:
    """Whether the items hold no other values, and need nothing from `admit`."""
    execution.afford(len(items) * 50)
    return (classes := classes_in(items)) <= ATOMS and _fit_in_words(items, classes)


class Survey(NamedTuple):
    """The classes at every depth of some values, and a bound on the length of their text."""

    classes: set[type]
    weight: int


def survey(execution: Execution, items: Collection[Any], allowed: Set[type] = PLAIN) -> Survey | None:
    """What some values hold, or None unless all of it is of the `allowed` classes. It takes a level at a time."""
    classes, weight = set[type](), 0
    for _ in range(MOST_DEPTH):
        execution.afford(_STEP + len(items) * 50)
        found = classes_in(items)
        execution.afford(len(items) * 60 * len(found))
        if not found <= allowed:
            return None
        classes |= found
        weight += len(items) * (_NUMBER_WEIGHT if found <= _BRIEF else _ATOM_WEIGHT)
        if str in found:
            texts = _of_class(str, items, found)
            weight += 4 * sum(map(len, texts)) + 36 * sum(map(len, filterfalse(str.isascii, texts)))
        if Decimal in found and max(map(Decimal.__sizeof__, _of_class(Decimal, items, found))) >= SMALL_BYTES:
            return None
        if found <= ATOMS:
            return Survey(classes, weight)
        holders = items if found.isdisjoint(ATOMS) else [each for each in items if type(each) not in ATOMS]
        if not found.isdisjoint(TABLES):
            holders = [*holders, *(each.values() for each in holders if type(each) in TABLES)]
        size = sum(map(len, holders))
        execution.afford(size * 10 + len(holders) * 50, size * 8)
        items = next(iter(holders)) if len(holders) == 1 else list(chain.from_iterable(holders))
    return None


def cleaned(execution: Execution, value: Any, depth: int = 0) -> tuple[Any, int]:
    """The value, or a copy, that holds only listed classes, and a bound on the length of its text."""
    value = as_table(value, execution)
    cls = type(value)
    if cls in ATOMS or cls is range:
        weight = len(value) * (4 if value.isascii() else 40) if cls is str else value.__sizeof__() * 3
        if cls is Decimal and weight >= SMALL_BYTES * 3:
            execution.provide(LONG_DECIMALS).add(value.__sizeof__())
            execution.afford(weight)
        execution.afford(_STEP + weight // 16)
        return value, weight + 8
    if cls is Array:
        return value, value.render(execution)
    if issubclass(cls, Internal):
        return value, value.prepare(partial(cleaned, execution, depth=deeper(depth)))
    if cls not in CONTAINERS:
        if is_zone(value):
            execution.afford(_STEP)
            return value, _ATOM_WEIGHT
        record = record_of(execution, value) or refuse(value)
        fields, weight = cleaned(execution, record.read(value), deeper(depth))
        return Snapshot(value, record, fields), weight + len(record.name) * 4
    if not depth and (found := survey(execution, [value])):
        execution.afford(found.weight // 16)
        return value, found.weight
    execution.afford(_STEP, 64 + 32 * len(value))
    depth, items, total, is_changed = deeper(depth), [], 32, False
    for item in value.items() if cls in TABLES else value:
        copy, weight = cleaned(execution, item, depth)
        items.append(copy)
        total += weight
        is_changed |= copy is not item
    if not is_changed:
        return value, total
    if cls in (list, tuple):
        return cls(items), total
    if cls in VIEWS:
        return _ShownView(cls.__name__, items), total
    if cls in DEQUES:
        return Deque(items, value.maxlen), total
    # Keys can be chosen to collide, which makes building a table quadratic.
    hashes = Counter(hash(item[0] if cls in TABLES else item) for item in items)
    execution.afford(total * (max(hashes.values(), default=1) - 1) + len(items) * 200)
    copy = cls(dict(items)) if cls in TABLES else cls(items)
    if cls is DefaultDict:
        copy.factory = value.factory
    return copy, total


class _ShownView:
    """What is printed for a view of a dict."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, name: str, items: list[Any]) -> None:
        self.name = name
        self.items = items

    def __repr__(self) -> str:
        return f"{self.name}({self.items})"


_DEPTHS = Provider("depths", lambda execution: {})
"""The depth of each container that has been measured, and the container, by `id`."""


def within_depth(execution: Execution, value: Any) -> Any:
    """The value, if it is nested no deeper than `MOST_BUILT_DEPTH`. Each container is measured once in a call."""
    depths, pending = execution.provide(_DEPTHS), [(value, 1)]
    while pending:
        container, level = pending[-1]
        if id(container) in depths:
            pending.pop()
            continue
        execution.afford(_STEP + len(container) * 100, 128 + len(container) * 8)
        items = [*container, *container.values()] if type(container) in TABLES else container
        inner = [item for item in items if type(item) in CONTAINERS]
        unknown = [(item, level + 1) for item in inner if id(item) not in depths]
        depth = 1 + max((depths[id(item)][0] for item in inner if id(item) in depths), default=0)
        if level + depth - 1 > MOST_BUILT_DEPTH:
            raise too_deep(MOST_BUILT_DEPTH)
        if not unknown:
            depths[id(container)] = depth, container
        pending += unknown
    return value


def is_flat(key: tuple[Any, ...]) -> bool:
    """Whether a tuple is a few integers and short strings, and so is quick to hash and compare."""
    if len(key) > _FEW:
        return False
    for part in key:  # noqa: SIM110  (A generator would take twice as long.)
        if type(part) is not int and (type(part) is not str or len(part) >= SHORT):
            return False
    return True


def as_key(execution: Execution, value: Any, entries: int) -> Any:
    """A value that is safe to look up among `entries` others."""
    if type(value) is int or (type(value) is str and len(value) < LONG_KEY):
        return value
    weight = 1000
    if not (type(value) is tuple and is_flat(value)):
        value, weight = cleaned(execution, value)
    # Keys can be chosen to collide, and then a lookup may compare this one with every other.
    execution.charge(weight // 32)
    if entries * weight > 1_000_000:
        execution.look_at_clock()
    return value


def find_key(execution: Execution, table: Any, key: Any) -> Any:
    """The key that a mapping or a set has for a value, or `NOT_THERE`."""
    key = as_key(execution, key, len(table))
    found = key if key in table else _counterpart(execution, table, key)
    if type(table) not in CONTAINERS:
        execution.look_at_clock()  # The host's own code may have run.
    return found


def _counterpart(execution: Execution, table: Any, key: Any) -> Any:
    """A key of another class that equals the value: a `Decimal` for a float, a member for its value, and so on."""
    if type(key) is float and (wanted := money(key)) in table:
        execution.afford(len(table) * 100)
        return next((each for each in table if type(each) is Decimal and each == wanted), NOT_THERE)
    if type(key) is Decimal and key.is_finite():
        execution.afford(20_000 + key.__sizeof__() * 40)
        floats = table if len(table) < _NEAR_FLOATS else _around(float(key))
        return next((x for x in floats if type(x) is float and x in table and money(x) == key), NOT_THERE)
    if not isinstance(execution.declared, Declared):
        return NOT_THERE
    if type(key) in (Snapshot, tuple):
        return _equal_key(execution, table, key)
    for decode in execution.declared.decoders:
        execution.afford(2000 + len(key) * 4 if type(key) is str else 2000)
        with suppress(ValueError, TypeError, AttributeError):
            if (decoded := decode(key)) in table:
                return decoded
    return NOT_THERE


def _equal_key(execution: Execution, table: Any, key: Any) -> Any:
    """A search among keys that are, or hold, the host's instances. Only their own `__hash__` could find them faster."""
    for each in table:
        parts = each if type(each) is tuple else [each]
        execution.afford(_STEP * (1 + len(parts)))
        classes = set(map(type, parts))
        if Snapshot in classes or (type(None) not in classes and classes <= ATOMS):
            break  # A table's keys are taken to be alike, and such a key would have been found by its hash.
        if equal(execution, each, key, 1):
            return each
    return NOT_THERE


def _around(middle: float) -> list[float]:
    """The floats that may have the same 15 digits."""
    return [middle + step * math.ulp(middle) / 2 for step in range(-_NEAR_FLOATS, _NEAR_FLOATS + 1)]


def _opened(value: Any, record: Record | None) -> Any:
    """An instance as the tuple that it is, or as the dict that may stand for it."""
    if record is None:
        return value
    fields = record.read(value)
    return tuple(fields.values()) if isinstance(value, tuple) else fields


def _equal_sequences(execution: Execution, left: Any, right: Any) -> bool | None:
    """Whether two long sequences of one length are equal, if CPython's own comparison is right for their items."""
    found = survey(execution, left, _COMPARABLE)
    if found is None or (float in found.classes and not found.classes <= ATOMS):
        return None
    if not (execution.is_plain and float not in found.classes):
        other = survey(execution, right, _COMPARABLE)
        if other is None:
            return None
    execution.afford(found.weight // 8)
    return all(map(operator.eq, left, right)) if float in found.classes else bool(left == right)


def equal(execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """Whether two values are equal. It goes by value alone, so a NaN in a list is not equal to itself."""
    left, right = as_table(left, execution), as_table(right, execution)
    cls, other = type(left), type(right)
    if cls in ATOMS and other in ATOMS:
        if cls is str and other is str:
            execution.charge(len(left) // 256)
        elif cls is Decimal or other is Decimal:
            execution.charge((left.__sizeof__() + right.__sizeof__()) // 256)
            if cls is float or other is float:
                left, right = money(left), money(right)
        elif not depth and str in (cls, other) and (cls in DATES or other in DATES):
            raise uncatchable(TypeError("a date never equals a string; write date(year, month, day)"))
        return left == right  # type: ignore[no-any-return]
    if cls in SET_LIKE and other in SET_LIKE:
        if {cls, other} == _ITEMS:
            return equal(execution, left.mapping, right.mapping, depth)
        sets = (as_set(execution, each) for each in (left, right))
        return len(left) == len(right) and bool(within_time(execution, operator.eq, *sets))
    if execution.declared and cls not in ATOMS and other not in ATOMS:
        records = record_of(execution, left), record_of(execution, right)
        if all(records) and records[0] is not records[1] and not issubclass(type(left), tuple):
            return False
        left, right = map(_opened, (left, right), records)
        cls, other = type(left), type(right)
    if issubclass(cls, Internal) or issubclass(other, Internal):
        return left.equals(right) if issubclass(cls, Internal) else right.equals(left)  # type: ignore[no-any-return]
    if cls in TABLES and other in TABLES:
        return _equal_tables(execution, left, right, deeper(depth))
    if cls is not other and not {cls, other} <= DEQUES:
        return False
    if cls is range or cls in VIEWS or (cls not in _SEQUENCES and is_zone(left)):
        return left == right  # type: ignore[no-any-return]
    if cls not in _SEQUENCES:
        refuse(left)
    if len(left) != len(right):
        return False
    if cls is tuple and is_flat(left) and is_flat(right):
        execution.charge(20)
        return left == right  # type: ignore[no-any-return]
    if len(left) > _FEW and (outcome := _equal_sequences(execution, left, right)) is not None:
        return outcome
    depth = deeper(depth)
    for first, second in zip(left, right, strict=False):
        execution.afford(_STEP)
        if not equal(execution, first, second, depth):
            return False
    return True


def _equal_tables(execution: Execution, left: Any, right: Any, depth: int) -> bool:
    if type(left) is Counter and type(right) is Counter:  # A count of 0 is as if the key were absent.
        execution.afford((len(left) + len(right)) * _STEP, (len(left) + len(right)) * 64)
        left, right = ({key: n for key, n in each.items() if type(n) is not int or n} for each in (left, right))
    if len(left) != len(right):
        return False
    if type(left) is OrderedDict and type(right) is OrderedDict:
        execution.afford(len(left) * 200, len(left) * 160)
        return equal(execution, list(left.items()), list(right.items()), depth)
    if len(left) > _FEW and not execution.declared and classes_in(left) <= {str, int}:
        theirs: list[Any] = []
        for chunk in key_chunks(execution, left):
            theirs += map(right.get, chunk, repeat(NOT_THERE))
        return equal(execution, list(left.values()), theirs, depth)
    for key, value in left.items():
        execution.afford(_STEP)
        there = find_key(execution, right, key)
        if there is NOT_THERE or not equal(execution, value, right[there], depth):
            return False
    return True


def key_chunks(execution: Execution, iterable: Any) -> Iterator[Collection[Any]]:
    """The items of any iterable, a few at a time and safe to hash. Keys may collide, so the clock is read for each."""
    if type(iterable) is Lazy and iterable.calls_back:  # It may look at the table that is being filled.
        for item in iterate(execution, iterable):
            execution.allocate(ITEM_BYTES)
            yield (as_key(execution, item, _MANY),)
        return
    for chunk in chunks(execution, iterable):
        found = survey(execution, chunk, _HASHABLE)
        execution.afford(found.weight // 16 if found else 0, len(chunk) * ITEM_BYTES)
        if not found:
            yield from ((as_key(execution, item, _MANY),) for item in chunk)
            continue
        size = CHUNK if found.classes == {str} else _COLLIDING_CHUNK
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size]
            if len(chunk) > _COLLIDING_CHUNK:
                execution.look_at_clock()


def as_set(execution: Execution, iterable: Any) -> Any:
    """A set of the items of any iterable. A set is itself, since CPython does not hash its items again."""
    if type(iterable) in (set, frozenset) and (not execution.declared or survey(execution, iterable, _HASHABLE)):
        return iterable
    members: set[Any] = set()
    for chunk in key_chunks(execution, iterable):
        members.update(chunk)
    return members


def thinning(execution: Execution, size: int) -> None:
    """Prepare to take from a table of that size. It keeps its empty places, and every later pass crosses them all."""
    if size > CHUNK:
        execution.look_often()


def _require_time_to_look_up(execution: Execution, keys: Collection[Any], members: Any) -> None:
    """Keys can be chosen to collide. So on large sets a sample of the lookups is timed, and if that is slow, all."""
    if len(keys) * len(members) > _MANY:
        stride = len(keys) // _SAMPLED + 1
        sample = list(islice(keys, monotonic_ns() % stride, None, stride))
        if _rehearsal(execution, sample, members) > len(sample) * _SLOW_LOOKUP:
            execution.require_time(_rehearsal(execution, keys, members))


def within_time(
    execution: Execution, operation: Callable[[Any, Any], Any], first: Any, second: Any, added: Collection[Any] = ()
) -> Any:
    """An operation on two sets that `as_set` gave. Of those that are `added`, it may put each key in another set."""
    size = len(first) + len(second)
    execution.afford(size * 60, size * 64)
    thinning(execution, size)
    smaller, larger = (first, second) if len(first) <= len(second) else (second, first)
    _require_time_to_look_up(execution, smaller, larger)
    for each in added:
        _require_time_to_look_up(execution, each, each)
    result = operation(first, second)
    execution.look_at_clock()
    return result


def _rehearsal(execution: Execution, keys: Collection[Any], members: Any) -> int:
    """The nanoseconds that it takes to look up some keys."""
    began, rest = monotonic_ns(), iter(keys)
    for _ in range(0, len(keys), _SAMPLED):
        members.intersection(islice(rest, _SAMPLED))
        execution.look_at_clock()
    return monotonic_ns() - began


def ordered(compare: Callable[[Any, Any], Any], execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """An ordering of two values. Sequences are ordered by their first items that differ."""
    left, right = admit(left, execution), admit(right, execution)
    if execution.declared:
        left, right = (_opened(x, record_of(execution, x)) if issubclass(type(x), tuple) else x for x in (left, right))
    if type(left) in SET_LIKE and type(right) in SET_LIKE:
        return bool(within_time(execution, compare, as_set(execution, left), as_set(execution, right)))
    if type(left) in _SEQUENCES and type(left) is type(right):
        depth = deeper(depth)
        for first, second in zip(left, right, strict=False):
            execution.afford(_STEP)
            if not equal(execution, first, second, depth):
                return ordered(compare, execution, first, second, depth)
        return bool(compare(len(left), len(right)))
    if {type(left), type(right)} == {Decimal, float}:
        left, right = money(left), money(right)
    return bool(compare(cleaned(execution, left)[0], cleaned(execution, right)[0]))


ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
