"""Comparisons of single items, for the algorithms that cannot afford to look over a whole container first."""

from __future__ import annotations

import operator
from typing import Any

from pinfold.execution import Execution, Traced
from pinfold.packs.values.internals import Internal
from pinfold.packs.values.types import REALS, SHORT
from pinfold.packs.values.walks import equal, ordered

_FEW = 8


def less(execution: Execution, left: Any, right: Any, depth: int = 0) -> bool:
    """The operator `<` on items that may be raw. The caller pays a few steps, and this pays for any more."""
    cls = type(left)
    if cls is type(right):
        if cls in REALS or (cls is str and len(left) < SHORT):
            return left < right  # type: ignore[no-any-return]
        if (cls is tuple or cls is list) and len(left) <= _FEW:
            for first, second in zip(left, right):  # noqa: B905  (The keyword would double the time.)
                if first is second:
                    continue
                cls = type(first)
                if cls is type(second) and (cls in REALS or (cls is str and len(first) < SHORT)):
                    if first != second:
                        return first < second  # type: ignore[no-any-return]
                elif not same(execution, first, second):
                    return less(execution, first, second, 1) if not depth else _ordered(execution, first, second)
            return len(left) < len(right)
    elif cls in REALS and type(right) in REALS:
        return left < right  # type: ignore[no-any-return]
    return _ordered(execution, left, right)


def _ordered(execution: Execution, left: Any, right: Any) -> bool:
    execution.charge(40)
    return ordered(operator.lt, execution, left, right)


def same(execution: Execution, left: Any, right: Any) -> bool:
    """Equality as containers test it, for which an object equals itself."""
    execution.charge(20)
    if left is right:
        return True
    if type(left) is type(right) and issubclass(type(left), Internal) and type(left).__hash__ is None:
        return bool(left == right)  # A key from `cmp_to_key` has an equality of its own.
    return equal(execution, left, right, 1)


class Key(Traced):
    """A value in a form that CPython may compare with another, or with a plain number or string."""

    __slots__ = ("execution", "value")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, execution: Execution, value: Any) -> None:
        self.execution, self.value = execution, value

    def __eq__(self, other: object) -> bool:
        return same(self.execution, self.value, value_of(other))

    def __lt__(self, other: object) -> bool:
        return less(self.execution, self.value, value_of(other))

    def __gt__(self, other: object) -> bool:
        return less(self.execution, value_of(other), self.value)


def comparable(execution: Execution, value: Any) -> Any:
    """The value itself if it is quick and safe to compare, and otherwise its `Key`."""
    cls = type(value)
    return value if cls in REALS or (cls is str and len(value) < SHORT) else Key(execution, value)


def value_of(key: Any) -> Any:
    return key.value if type(key) is Key else key
