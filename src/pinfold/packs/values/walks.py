"""Walks over nested values. Lists may share children, so a small value can be a huge tree: every step is paid for.

They also keep CPython from ever calling a method of an object that is not listed.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NoReturn

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution, Provider
from pinfold.packs.values.decimals import SMALL_BYTES, money
from pinfold.packs.values.objects import Declared, Snapshot, record_of
from pinfold.packs.values.pytypes import Record
from pinfold.packs.values.types import ATOMS, DATES, admit, is_mapping, whole

MOST_DEPTH = 64
MOST_BUILT_DEPTH = 500
"""Of a value that a formula builds. Python 3.13 frees one by recursing in C, which can overrun a small stack."""

_STEP = 400
_NEAR_FLOATS = 100
NOT_THERE: Any = object()
_SEQUENCES = (list, tuple)
_CONTAINERS = (list, tuple, dict, set, frozenset)

LONG_DECIMALS = Provider("long decimals", lambda execution: set())
"""The sizes in bytes of the long decimals that `cleaned` has met."""


def refuse(value: object) -> NoReturn:
    raise TypeError(f"a formula cannot do this with a value of type {type(value).__name__}")


def opaque(value: object) -> str:
    """What to say of an object whose fields a formula tried to read."""
    name = type(value).__name__
    return f"a formula cannot look inside a value of type {name}, unless the host declares that class in its types"


def as_iterable(execution: Execution, value: Any) -> Any:
    """The value as a container that CPython iterates without running any code of the host's."""
    if type(value) in _CONTAINERS or type(value) is str:
        return value
    if record_of(execution, value) and isinstance(value, tuple):
        return tuple(tuple.__iter__(value))
    if not is_mapping(value):
        raise TypeError(f"a value of type {type(value).__name__} cannot be iterated")
    return whole(value, execution)


def deeper(depth: int) -> int:
    """The depth one level down, if that is within the limit."""
    if depth >= MOST_DEPTH:
        raise LimitExceeded(f"a value passes the nesting limit of {MOST_DEPTH}")
    return depth + 1


def cleaned(execution: Execution, value: Any, depth: int = 0) -> tuple[Any, int]:
    """A copy that holds only listed classes, and a bound on the length of its text."""
    value = whole(value, execution)
    cls = type(value)
    if cls in ATOMS:
        weight = len(value) * (4 if value.isascii() else 40) if cls is str else value.__sizeof__() * 3
        if cls is Decimal and weight >= SMALL_BYTES * 3:
            execution.provide(LONG_DECIMALS).add(value.__sizeof__())
            execution.afford(weight)
        execution.afford(_STEP + weight // 16)
        return value, weight + 8
    if cls not in _CONTAINERS:
        record = record_of(execution, value) or refuse(value)
        fields, weight = cleaned(execution, record.read(value), depth)
        return Snapshot(value, record, fields), weight + len(record.name) * 4
    execution.afford(_STEP, 64 + 32 * len(value))
    depth, items, total = deeper(depth), [], 16
    for item in value.items() if cls is dict else value:
        item, weight = cleaned(execution, item, depth)
        items.append(item)
        total += weight
    if cls in (dict, set, frozenset):
        # Keys can be chosen to collide, which makes building a table quadratic.
        hashes = Counter(hash(item[0] if cls is dict else item) for item in items)
        execution.afford(total * (max(hashes.values(), default=1) - 1) + len(items) * 200)
    return cls(items), total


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
        items = [*container, *container.values()] if type(container) is dict else container
        inner = [item for item in items if type(item) in _CONTAINERS]
        unknown = [(item, level + 1) for item in inner if id(item) not in depths]
        depth = 1 + max((depths[id(item)][0] for item in inner if id(item) in depths), default=0)
        if level + depth - 1 > MOST_BUILT_DEPTH:
            raise LimitExceeded(f"a value passes the nesting limit of {MOST_BUILT_DEPTH}")
        if not unknown:
            depths[id(container)] = depth, container
        pending += unknown
    return value


def as_key(execution: Execution, value: Any, entries: int) -> Any:
    """A value that is safe to look up among `entries` others."""
    if type(value) is int or (type(value) is str and len(value) < 1000):
        return value
    value, weight = cleaned(execution, value)
    execution.charge((weight + entries) // 32)
    return value


def find_key(execution: Execution, table: Any, key: Any) -> Any:
    """The key that a mapping or a set has for a value, or `NOT_THERE`."""
    key = as_key(execution, key, len(table))
    found = key if key in table else _counterpart(execution, table, key)
    if type(table) is not dict:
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


def equal(execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """Whether two values are equal. It goes by value alone, so a NaN in a list is not equal to itself."""
    left, right = whole(left, execution), whole(right, execution)
    cls, other = type(left), type(right)
    if cls in ATOMS and other in ATOMS:
        if cls is str and other is str:
            execution.charge(len(left) // 256)
        elif cls is Decimal or other is Decimal:
            execution.charge((left.__sizeof__() + right.__sizeof__()) // 256)
            if cls is float or other is float:
                left, right = money(left), money(right)
        elif not depth and str in (cls, other) and (cls in DATES or other in DATES):
            raise TypeError("a date never equals a string; write date(year, month, day)")
        return left == right  # type: ignore[no-any-return]
    if cls in (set, frozenset) and other in (set, frozenset):
        return cleaned(execution, left)[0] == cleaned(execution, right)[0]  # type: ignore[no-any-return]
    if execution.declared and cls not in ATOMS and other not in ATOMS:
        records = record_of(execution, left), record_of(execution, right)
        if all(records) and records[0] is not records[1] and not issubclass(type(left), tuple):
            return False
        left, right = map(_opened, (left, right), records)
        cls, other = type(left), type(right)
    if cls is not other:
        return False
    if cls not in (list, tuple, dict):
        refuse(left)
    if len(left) != len(right):
        return False
    depth = deeper(depth)
    for key in left if cls is dict else range(len(left)):
        execution.afford(_STEP)
        there = find_key(execution, right, key) if cls is dict else key
        if there is NOT_THERE or not equal(execution, left[key], right[there], depth):
            return False
    return True


def ordered(compare: Callable[[Any, Any], Any], execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """An ordering of two values. Sequences are ordered by their first items that differ."""
    left, right = admit(left, execution), admit(right, execution)
    if execution.declared:
        left, right = (_opened(x, record_of(execution, x)) if issubclass(type(x), tuple) else x for x in (left, right))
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
