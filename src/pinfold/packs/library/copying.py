"""The module `copy`. What the code cannot change, such as a declared object or a function, is its own copy."""

from __future__ import annotations

from operator import is_
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import general
from pinfold.packs.library.numbers import operate
from pinfold.packs.values.arrays import Array
from pinfold.packs.values.containers import emptied, table_of
from pinfold.packs.values.internals import DEQUES, TABLES, VIEWS, Deque, Function, kind_of
from pinfold.packs.values.iterators import extend
from pinfold.packs.values.objects import record_of
from pinfold.packs.values.types import ATOMS, as_table
from pinfold.packs.values.walks import MOST_BUILT_DEPTH, are_atoms, is_flat, too_deep

_CHANGING = TABLES | DEQUES | {list, set, Array}
_COPIES: dict[str, Any] = {"traits": Trait.FRESH | Trait.TAKES_NONE}


@general("copy.copy", **_COPIES)
def _copy(execution: Execution, x: Any) -> Any:
    x = as_table(x, execution)
    cls = type(x)
    if cls in _CHANGING:
        return operate(".copy", execution, x)
    if cls in ATOMS or cls in (tuple, frozenset, range) or issubclass(cls, Function) or record_of(execution, x):
        return x
    if cls in VIEWS:
        raise TypeError(f"cannot pickle '{kind_of(x)}' object")
    raise uncatchable(TypeError(f"a value of type {kind_of(x)} cannot be copied"))


@general("copy.deepcopy", **_COPIES)
def _deep_copy(execution: Execution, x: Any) -> Any:
    return _deep(execution, {}, x, 0)


def _deep(execution: Execution, done: dict[int, tuple[Any, Any]], original: Any, depth: int) -> Any:
    """`done` has each value so far with its copy, by `id`. A container enters it before its items are copied."""
    if id(original) in done:
        return done[id(original)][1]
    value = as_table(original, execution)
    cls = type(value)
    if cls in ATOMS or (cls is tuple and is_flat(value)):
        return value
    if depth >= MOST_BUILT_DEPTH:
        raise too_deep(MOST_BUILT_DEPTH)
    execution.afford(1500, 1024 if cls in DEQUES else 384)
    copy: Any
    if cls in (set, frozenset):  # What can be hashed cannot change.
        copy = operate(cls.__name__, execution, extend(execution, [], value))
    elif cls in TABLES or cls in (list, tuple, *DEQUES):
        items = extend(execution, [], value.values() if cls in TABLES else value)
        copy = emptied(value) if cls in TABLES else Deque(maxlen=value.maxlen) if cls in DEQUES else items
        if cls is not tuple:
            done[id(original)] = original, copy
        for index, item in enumerate(() if are_atoms(execution, items) else items):
            execution.charge(16)
            items[index] = _deep(execution, done, item, depth + 1)
        if cls is tuple:
            copy = value if all(map(is_, items, value)) else tuple(items)
        elif cls in DEQUES:
            extend(execution, copy, items)
        elif cls is not list:
            table_of(execution, extend(execution, [], value), items, copy)
    else:
        copy = _copy(execution, value)
    return done.setdefault(id(original), (original, copy))[1]  # A tuple may have been reached from inside itself.
