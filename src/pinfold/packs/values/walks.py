"""Walks over nested values. Lists may share children, so a small value can be a huge tree: every step is paid for.

They also keep CPython from ever calling a method of an object that is not listed.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NoReturn

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution, Provider
from pinfold.packs.values.decimals import SMALL_BYTES
from pinfold.packs.values.types import ATOMS, admit

MOST_DEPTH = 64
MOST_BUILT_DEPTH = 500
"""Of a value that a formula builds. Python 3.13 frees one by recursing in C, which can overrun a small stack."""

_STEP = 400
_SEQUENCES = (list, tuple)
_CONTAINERS = (list, tuple, dict, set, frozenset)

LONG_DECIMALS = Provider("long decimals", lambda execution: set())
"""The sizes in bytes of the long decimals that `cleaned` has met."""


def refuse(value: object) -> NoReturn:
    raise TypeError(f"a formula cannot do this with a value of type {type(value).__name__}")


def _deeper(depth: int) -> int:
    if depth >= MOST_DEPTH:
        raise LimitExceeded(f"a value passes the nesting limit of {MOST_DEPTH}")
    return depth + 1


def cleaned(execution: Execution, value: Any, depth: int = 0) -> tuple[Any, int]:
    """A copy that holds only listed classes, and a bound on the length of its text."""
    value = admit(value, execution)
    cls = type(value)
    if cls in ATOMS:
        weight = len(value) * (4 if value.isascii() else 40) if cls is str else value.__sizeof__() * 3
        if cls is Decimal and weight >= SMALL_BYTES * 3:
            execution.provide(LONG_DECIMALS).add(value.__sizeof__())
            execution.afford(weight)
        execution.afford(_STEP + weight // 16)
        return value, weight + 8
    if cls not in _CONTAINERS:
        refuse(value)
    execution.afford(_STEP, 64 + 32 * len(value))
    depth, items, total = _deeper(depth), [], 16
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


def equal(execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """Whether two values are equal. It goes by value alone, so a NaN in a list is not equal to itself."""
    left, right = admit(left, execution), admit(right, execution)
    cls, other = type(left), type(right)
    if cls in ATOMS and other in ATOMS:
        if cls is str and other is str:
            execution.charge(len(left) // 256)
        elif cls is Decimal or other is Decimal:
            execution.charge((left.__sizeof__() + right.__sizeof__()) // 256)
        elif not depth and str in (cls, other) and (cls in (date, datetime) or other in (date, datetime)):
            raise TypeError("a date never equals a string; write date(year, month, day)")
        return left == right  # type: ignore[no-any-return]
    if cls in (set, frozenset) and other in (set, frozenset):
        return cleaned(execution, left)[0] == cleaned(execution, right)[0]  # type: ignore[no-any-return]
    if cls is not other:
        return False
    if cls not in (list, tuple, dict):
        refuse(left)
    if len(left) != len(right):
        return False
    depth = _deeper(depth)
    for key in left if cls is dict else range(len(left)):
        execution.afford(_STEP)
        if cls is dict and as_key(execution, key, len(right)) not in right:
            return False
        if not equal(execution, left[key], right[key], depth):
            return False
    return True


def ordered(compare: Callable[[Any, Any], Any], execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """An ordering of two values. Sequences are ordered by their first items that differ."""
    left, right = admit(left, execution), admit(right, execution)
    if type(left) in _SEQUENCES and type(left) is type(right):
        depth = _deeper(depth)
        for first, second in zip(left, right, strict=False):
            execution.afford(_STEP)
            if not equal(execution, first, second, depth):
                return ordered(compare, execution, first, second, depth)
        return bool(compare(len(left), len(right)))
    if {type(left), type(right)} == {Decimal, float}:
        left, right = (Decimal.from_float(side) if type(side) is float else side for side in (left, right))
    return bool(compare(cleaned(execution, left)[0], cleaned(execution, right)[0]))


ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
