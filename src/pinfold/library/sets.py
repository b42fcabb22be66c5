"""Sets. Their order is not CPython's, so code that could see it gives up."""

from __future__ import annotations

from typing import Any

from pinfold.library.iterators import Iterator
from pinfold.library.lists import as_list
from pinfold.library.primitives import Buffer, Struct, give_up, operate, overload, unsupported
from pinfold.library.tables import (
    Hashed,
    Table,
    clear,
    copy_into,
    empty,
    entries_of,
    has,
    place_of,
    put,
    remove,
)


class Members(Hashed):
    pass


class Set(Table, Members, python=set):
    pass


class FrozenSet(Table, Members, python=frozenset):
    pass


class SharedSet(Struct, Members, python=set):
    """A set or a frozenset that all rows of a table share. It is only ever searched."""

    index: Buffer[int]
    shift: int
    entries: Buffer[Any]
    values: Buffer[Any]
    used: int
    count: int
    first: int
    changes: int


def in_any_order(iterable: object) -> Any:
    """What to iterate where the order of the items does not matter."""
    return entries_of(iterable) if isinstance(iterable, Members) else iterable


@overload("!list_in_any_order")
def _list_in_any_order(iterable: Any, /) -> Any:
    return as_list(in_any_order(iterable))


@overload("iter")
def _iterate(members: Members) -> Iterator:
    if members.count > 1:
        give_up("the order of a set would show")
    return entries_of(members)


@overload(".add")
def _add(members: Set, item: Any, /) -> None:
    put(members, item, None)


def _add_all(members: Table, iterable: Any) -> None:
    for item in in_any_order(iterable):
        put(members, item, None)


@overload(".update")
def _update(members: Set, /, *iterables: Any) -> None:
    for each in iterables:
        _add_all(members, each)


@overload("set frozenset", takes_spelling=True)
def make(spelling: str, iterable: Any = (), /) -> Any:
    _add_all(made := empty(Set if spelling == "set" else FrozenSet), iterable)
    return made


def _empty_like(model: Set | FrozenSet) -> Any:
    return empty(Set if isinstance(model, Set) else FrozenSet)


@overload(".copy copy.copy")
def _copy(members: Set | FrozenSet, /) -> Any:
    copy_into(made := _empty_like(members), members)
    return made


@overload(".discard .remove", takes_spelling=True)
def _discard(spelling: str, members: Set, item: Any, /) -> None:
    place = place_of(members, item)
    if place >= 0:
        remove(members, place)
    elif spelling == ".remove":
        give_up("an item is absent")


def _as_members(iterable: object) -> Any:
    return iterable if isinstance(iterable, Members) else make("set", iterable)


@overload(".union")
def _union(first: Set | FrozenSet, /, *others: Any) -> Any:
    made = _copy(first)
    for each in others:
        _add_all(made, each)
    return made


def _select(made: Table, source: Members, other: Members, is_wanted: bool) -> Any:
    for item in entries_of(source):
        if has(item, other) == is_wanted:
            put(made, item, None)
    return made


@overload(".intersection")
def _intersection(first: Set | FrozenSet, other: Any, /) -> Any:
    """Of two equal items, such as 1 and 1.0, it keeps that of the smaller set, as CPython does."""
    second, made = _as_members(other), _empty_like(first)
    return _select(made, first, second, True) if second.count > first.count else _select(made, second, first, True)


@overload(".difference")
def _difference(first: Set | FrozenSet, other: Any, /) -> Any:
    return _select(_empty_like(first), first, _as_members(other), False)


@overload(".symmetric_difference")
def _symmetric_difference(first: Set | FrozenSet, other: Any, /) -> Any:
    second = _as_members(other)
    return _select(_difference(first, second), second, first, False)


_METHODS = {"|": ".union", "&": ".intersection", "-": ".difference", "^": ".symmetric_difference"}


@overload("| & - ^", takes_spelling=True)
def _combine(spelling: str, first: Set | FrozenSet, second: Members) -> Any:
    return operate(_METHODS[spelling], first, second)


@overload("|= &= -= ^=", takes_spelling=True)
def _combine_in_place(spelling: str, first: Members, second: Members) -> Any:
    if isinstance(first, SharedSet):
        unsupported()
    if not isinstance(first, Set):
        return _combine(spelling[0], first, second)
    if spelling == "|=":
        _add_all(first, second)
    else:
        made = _combine(spelling[0], first, second)
        clear(first)
        copy_into(first, made)
    return first


def _is_subset(first: Members, second: Members) -> bool:
    if first.count > second.count:
        return False
    for item in entries_of(first):
        if not has(item, second):
            return False
    return True


@overload(".issubset .issuperset .isdisjoint", takes_spelling=True)
def _relate(spelling: str, first: Members, other: Any, /) -> bool:
    second = _as_members(other)
    if spelling == ".isdisjoint":
        return _select(empty(Set), second, first, True).count == 0
    return _is_subset(first, second) if spelling == ".issubset" else _is_subset(second, first)


@overload("== < <= > >=", takes_spelling=True)
def _compare(spelling: str, first: Members, second: Members) -> bool:
    if not operate(spelling, first.count, second.count):
        return False
    return _is_subset(second, first) if spelling[0] == ">" else _is_subset(first, second)
