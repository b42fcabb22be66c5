"""Sets and frozensets, and the views of a dict that act as sets."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import Trait, Yields
from pinfold.packs.generals import general
from pinfold.packs.library.sequences import changing
from pinfold.packs.optionals import NONE
from pinfold.packs.values.containers import has_key, no_key, on_sets
from pinfold.packs.values.internals import SET_VIEWS, kind_of
from pinfold.packs.values.iterators import ITEM_BYTES, SIZED, as_lazy, extend, stage
from pinfold.packs.values.types import ATOMS, SET, admit
from pinfold.packs.values.walks import (
    NOT_THERE,
    ORDERINGS,
    SET_LIKE,
    as_key,
    as_set,
    equal,
    find_key,
    key_chunks,
    ordered,
    survey,
    thinning,
    within_time,
)

_SETS = (set, frozenset)
_AS_GIVEN = (list, tuple, dict, range)
_MAKES: dict[str, Any] = {"traits": Trait.FRESH | Trait.DRAINS, "yields": Yields.SAME_ITEMS}
_OPERATIONS = {
    "|": ("union", operator.or_),
    "&": ("intersection", operator.and_),
    "-": ("difference", operator.sub),
    "^": ("symmetric_difference", operator.xor),
}
_FEW = 1000
"""Up to this many items, CPython's own call is made on the same operands, which decides the order of a set."""


def _make(cls: type, execution: Execution, iterable: Any = (), /) -> Any:
    iterable = _readable_twice(execution, iterable) if cls is frozenset else iterable
    members = as_set(execution, iterable)
    execution.afford(200 + len(members) * 40, 256 + len(members) * 64)
    if type(iterable) not in _SETS and cls is set and type(iterable) is not dict:
        return members
    made = cls(_as_given(execution, iterable, members))
    execution.look_at_clock()  # Keys that collide may have made it slow.
    return made


def _readable_twice(execution: Execution, iterable: Any) -> Any:
    """The items as a list, unless `_as_given` takes the operand itself, or it is known to be too large for that."""
    if type(iterable) in (*_SETS, *_AS_GIVEN) or (type(iterable) in SIZED and len(iterable) >= _FEW):
        return iterable
    if type(iterable) in SIZED:
        return extend(execution, [], iterable)
    source = as_lazy(execution, iterable)
    first = extend(execution, [], stage(execution, islice(source.inner, _FEW), [source]))
    return first if len(first) < _FEW else stage(execution, chain(first, source.inner), [source])


def _as_given(execution: Execution, iterable: Any, members: Any) -> Any:
    """An operand itself, if it is small and its items are the `members`. How it is read decides a result's order."""
    is_small = type(iterable) in _AS_GIVEN and len(iterable) < _FEW
    return iterable if is_small and survey(execution, iterable, ATOMS | {tuple}) else members


general("set", gives=SET, cls=set, **_MAKES)(partial(_make, set))
general("frozenset", gives=SET, cls=frozenset, **_MAKES)(partial(_make, frozenset))


@general(".copy", on=_SETS, traits=Trait.FRESH)
def _copy(execution: Execution, members: Any, /) -> Any:
    return _make(type(members), execution, members)


@changing(".add", gives=NONE, on=[set])
def _add(execution: Execution, members: set[Any], item: Any, /) -> None:
    execution.allocate(ITEM_BYTES)
    members.add(as_key(execution, item, len(members)))


def _remove(is_needed: bool, execution: Execution, members: set[Any], item: Any, /) -> None:
    there = find_key(execution, members, frozenset(item) if type(item) is set else item)
    if there is not NOT_THERE:
        thinning(execution, len(members))
        members.remove(there)
    elif is_needed:
        raise no_key(execution, (), item)


changing(".remove", gives=NONE, on=[set])(partial(_remove, True))
changing(".discard", gives=NONE, on=[set])(partial(_remove, False))


@changing(".pop", on=[set])
def _pop(execution: Execution, members: set[Any], /) -> Any:
    execution.charge(8)
    thinning(execution, len(members))
    return admit(members.pop(), execution)


def _updating(name: str) -> str:
    return "update" if name == "union" else f"{name}_update"


def _call(name: str, given: Any, members: Any, operand: Any) -> Any:
    """A set's method, on an operand as it was `given`."""
    return getattr(members, name)(given)


def _combined(name: str, execution: Execution, members: Any, /, *others: Any) -> Any:
    """A method that gives a new set, as `union`."""
    result = as_set(execution, members) if others else _copy(execution, members)
    for index, other in enumerate(others):
        if index and type(result) is set and name in ("union", "difference"):  # As in CPython, only the first copies.
            _update(_updating(name), execution, result, other)
            continue
        other = _readable_twice(execution, other)
        operand = as_set(execution, other)
        given = _as_given(execution, other, operand)
        added = () if name == "intersection" else (result, operand)
        result = within_time(execution, partial(_call, name, given), result, operand, added)
    return result if type(result) is type(members) else type(members)(result)


def _update(name: str, execution: Execution, members: set[Any], /, *others: Any) -> None:
    """A method that changes a set, as `difference_update`. Its work follows the other operand, where CPython's does."""
    thinning(execution, 0 if name == "update" else len(members))
    for other in others:
        if name == "update" and type(other) not in (*_SETS, dict):
            for chunk in key_chunks(execution, other):
                members.update(chunk)
            continue
        other = _readable_twice(execution, other)
        operand = as_set(execution, other)
        given = _as_given(execution, other, operand)
        if len(operand) < _FEW and name != "intersection_update":
            execution.afford(len(operand) * 100, len(operand) * ITEM_BYTES)
            execution.look_at_clock()
            getattr(members, name)(given)
        else:
            within_time(execution, partial(_call, name, given), members, operand, [operand])


def _assigned(name: str, spelling: str, execution: Execution, members: set[Any], other: Any, /) -> Any:
    if type(other) in SET_VIEWS:
        return on_sets(_OPERATIONS[spelling][1], execution, members, other)
    if type(other) not in _SETS:
        raise TypeError(f"unsupported operand type(s) for {spelling}=: 'set' and '{kind_of(other)}'")
    _update(name, execution, members, other)
    return members


def _on_view(operation: Callable[[Any, Any], Any], execution: Execution, first: Any, second: Any, /) -> Any:
    """An operator with a view. On few plain keys it is CPython's own, whose result has an order of its own."""
    if all(type(each) in (*SET_LIKE, list, tuple, dict) and len(each) < _FEW for each in (first, second)):
        found = survey(execution, [*first, *second], ATOMS | {tuple})
        if found:
            execution.afford(found.weight * 4, found.weight)
            return operation(first, second)
    return set(on_sets(operation, execution, first, second))


for _operator, (_name, _operation) in _OPERATIONS.items():
    general(f".{_name}", gives=SET, on=_SETS, traits=Trait.FRESH)(partial(_combined, _name))
    changing(f".{_updating(_name)}", gives=NONE, on=[set])(partial(_update, _updating(_name)))
    changing(f"{_operator}=", on=[set])(partial(_assigned, _updating(_name), _operator))
    for _at in (0, 1):
        general(_operator, gives=SET, on=SET_VIEWS, at=_at)(partial(_on_view, _operation))
for _name, _test in {"issubset": operator.le, "issuperset": operator.ge}.items():
    general(f".{_name}", gives=BOOL, on=_SETS)(partial(on_sets, _test))
general(".isdisjoint", gives=BOOL, on=SET_LIKE)(partial(on_sets, lambda first, second: first.isdisjoint(second)))
for _operator, _compare in ORDERINGS.items():
    for _at in (0, 1):
        general(_operator, gives=BOOL, on=SET_VIEWS, at=_at)(partial(ordered, _compare))


@general("in", gives=BOOL, on=SET_VIEWS, at=1)
def _in_view(execution: Execution, wanted: Any, view: Any, /) -> bool:
    if "keys" in type(view).__name__:
        return has_key(execution, wanted, view)
    if type(wanted) is not tuple or len(wanted) != 2:
        return False
    there = find_key(execution, view.mapping, wanted[0])
    return there is not NOT_THERE and equal(execution, view.mapping[there], wanted[1], 1)
