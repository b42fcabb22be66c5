"""Code that mutates containers works on its own deep copies of the host's, in which aliases are kept."""

from __future__ import annotations

from collections import OrderedDict, deque
from itertools import chain
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.values.census import Heap
from pinfold.packs.values.internals import TABLES, VIEWS, Deque
from pinfold.packs.values.types import ATOMS, CONTAINERS, OBJECT, PAYING, STATEFUL, admit, as_table, gives, plumbing
from pinfold.packs.values.walks import MOST_BUILT_DEPTH, are_atoms, classes_in, too_deep
from pinfold.semantics import Type

_MANY_ROWS = 4
_FEW_MEMBERS = 256


def own(execution: Execution, value: Any) -> Any:
    """The call's own copy of a value of the host's. All that it holds is admitted."""
    if type(value) in ATOMS:
        return admit(value)
    heap = execution.census
    assert isinstance(heap, Heap)
    known = heap.copies.get(id(value))
    if known is None:
        known = heap.copies[id(value)] = value, _copy(execution, heap.copies, value, 0)
    return known[1]


def _copy(execution: Execution, copies: dict[int, tuple[Any, Any]], original: Any, depth: int) -> Any:
    if id(original) in copies:
        return copies[id(original)][1]
    value = as_table(original, execution)
    cls = type(value)
    if cls not in CONTAINERS:
        execution.is_plain &= cls in ATOMS
        return value
    if depth >= MOST_BUILT_DEPTH:
        raise too_deep(MOST_BUILT_DEPTH)
    execution.afford(800 + len(value) * 50, 256 + len(value) * (8 if cls in (list, tuple) else 64))
    if cls in VIEWS:
        value, cls = list(value), list
    if cls is OrderedDict:
        execution.look_often()  # Each step through one looks up a key, and keys may collide.
    if cls is deque:
        value, cls = Deque(value, value.maxlen), Deque
    copy: Any
    if are_atoms(execution, value) and (cls not in TABLES or are_atoms(execution, value.values())):
        copy = value if cls in (tuple, frozenset) else value.copy()
        if cls is set and len(value) <= _FEW_MEMBERS:
            execution.afford(len(value) * 400, len(value) * 160)
            # A set's order follows the size of its table, which is another if it grew an item at a time.
            copy = copy if list(copy) == list(value) else set(iter(value))
    elif cls is list and (rows := _copy_rows(execution, copies, value)) is not None:
        copy = rows
    elif cls in TABLES:
        copy = cls()
        copies[id(original)] = original, copy
        for key, item in value.items():
            execution.charge(16)
            copy[_copy(execution, copies, key, depth + 1)] = _copy(execution, copies, item, depth + 1)
    else:
        copy = Deque(maxlen=value.maxlen) if cls is Deque else set() if cls in (set, frozenset) else []
        if cls is type(copy):
            copies[id(original)] = original, copy
        add = copy.add if type(copy) is set else copy.append
        for item in value:
            execution.charge(8)
            add(_copy(execution, copies, item, depth + 1))
        copy = copy if cls is type(copy) else cls(copy)
    copies[id(original)] = original, copy
    return copy


def _copy_rows(execution: Execution, copies: dict[int, tuple[Any, Any]], rows: list[Any]) -> list[Any] | None:
    """A copy of many flat lists, tuples or dicts with no Python run for each, or None if they are not such."""
    classes = classes_in(rows)
    if len(rows) < _MANY_ROWS or classes not in ({list}, {tuple}, {dict}):
        return None
    (cls,) = classes
    execution.afford(len(rows) * 400, len(rows) * 256)
    size = sum(map(len, rows))
    execution.afford(size * 40, size * (56 if cls is dict else 16))
    if not are_atoms(execution, list(chain.from_iterable(map(dict.values, rows) if cls is dict else rows))):
        return None
    if cls is tuple:
        return rows.copy()
    keys = list(map(id, rows))
    if cls is dict and classes_in(list(chain.from_iterable(rows))) != {str}:
        return None
    if len(set(keys)) < len(keys) or not copies.keys().isdisjoint(keys):
        return None
    made = list(map(cls.copy, rows))  # type: ignore[attr-defined]
    copies.update(zip(keys, zip(rows, made, strict=True), strict=True))
    return made


def _forget_copies(execution: Execution) -> None:
    assert isinstance(execution.census, Heap)
    execution.census.copies = {}


OWN = plumbing(
    "own",
    [OBJECT],
    None,
    lambda x, value, gives: own(x, value),
    STATEFUL,
    hook=gives,
    required={"gives": Type},
    **PAYING,
)
FORGET_COPIES = plumbing("forget_copies", [], None, _forget_copies, STATEFUL, **PAYING)
"""Starts a rule, whose copies are no other's."""
