"""Python's types as inference knows them, which is in more detail than the IR does."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from typing import Any, NamedTuple

from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.numbers.mixed import USUALLY_INT, members_of
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values.types import DATETIME, DECIMAL, DICT, LIST, OBJECT, SET, STR, TUPLE
from pinfold.packs.words import W64
from pinfold.semantics import Type

INSTANCE = Type("instance")
"""As a member of a `PyType`: an instance of a declared class, which the IR holds as an object."""
CONTAINERS = frozenset({LIST, TUPLE, SET, DICT})
INTEGERS = frozenset({BOOL, W64})
NAIVE, NAIVE_OR_ZONED = "", "?"
_ONLY_NONE = frozenset({NONE})
_MOST_DEPTH, _MOST_PARTS = 3, 6
"""Of what is remembered about a container that a formula builds, so that types stay small."""


class Record:
    """The readable fields of a declared class, or with no `cls` the keys of a dict. It may contain itself."""

    def __init__(self, name: str, cls: type | None = None) -> None:
        self.name = name
        self.cls = cls
        self.fields: dict[str, PyType] = {}

    def admit(self, instance: Any, execution: Any) -> Any:
        return instance

    def read(self, instance: Any) -> dict[str, Any]:
        return {name: getattr(instance, name) for name in self.fields}


class PyType(NamedTuple):
    """What is known of a value: the types that it may have, and details of some of those. None means unknown."""

    members: frozenset[Type]
    item: PyType | None = None
    """Of a container. For a dict, that of its values."""
    key: PyType | None = None
    parts: tuple[PyType, ...] | None = None
    """Of a tuple or a list whose length is known."""
    record: Record | None = None
    stands_for: type | None = None
    """An `Enum` or `UUID`, which a formula holds as its value or its text."""
    choices: frozenset[Any] | None = None
    """The only values that an `Enum` or a `Literal` has."""
    scale: int | None = None
    """The most decimal places that a number has."""
    zone: str | None = None
    """Of a time: `NAIVE`, `NAIVE_OR_ZONED`, or the name of its zone."""
    order: tuple[Any, ...] | None = None
    """The values of an ordered category, from the least."""
    has_gaps: bool = False
    """NaN stands for an absent value, as in pandas."""
    is_declared: bool = False
    """The host has promised this, and the value is checked when it is read. What was only inferred is never trusted."""
    depth: int = 0
    is_literal: bool = False
    may_stand_for: type | None = None
    """An `Enum` or `UUID` for some of the values. The others are literals, or cannot be mistaken for those."""
    opaque: frozenset[Any] | None = None
    """Of an object that a formula can only pass on: the types of the columns that it may come from, and any others."""

    @property
    def encodes(self) -> type | None:
        return self.stands_for or self.may_stand_for

    @property
    def present(self) -> frozenset[Type]:
        return self.members - _ONLY_NONE

    @property
    def is_unknown(self) -> bool:
        return OBJECT in self.members

    @property
    def may_be_none(self) -> bool:
        return NONE in self.members or self.is_unknown

    @property
    def type(self) -> Type:
        """The type that the IR holds it as."""
        return OBJECT if self.record and self.record.cls else _type_for(self.members)

    def or_none(self) -> PyType:
        return self if self.may_be_none else self._replace(members=self.members | _ONLY_NONE)

    def without_none(self) -> PyType:
        return self._replace(members=self.present) if NONE in self.members else self

    def mentions(self, type: Type) -> bool:
        """Whether the value, or something in it other than a field, may have that type."""
        return type in self.members or any(inner.mentions(type) for inner in (self.item, self.key) if inner)

    @property
    def iterated(self) -> PyType:
        """The type of the items that a loop over it gives."""
        if self.present == {STR}:
            return of(STR)
        found = (
            self.key if self.present == {DICT} else self.item if self.present <= {LIST, TUPLE, SET, OBJECT} else None
        )
        return found or UNKNOWN


@lru_cache(maxsize=1024)
def _type_for(members: frozenset[Type]) -> Type:
    present = members - _ONLY_NONE
    if len(present) != 1:
        return OBJECT if present else NONE
    return optional(*present) if NONE in members else next(iter(present))


@lru_cache(maxsize=1024)
def of(type: Type) -> PyType:
    """A type of the IR, with no detail. A power of integers is taken to be what it nearly always is."""
    payload = payload_of(type)
    members = frozenset([W64] if payload is USUALLY_INT else members_of(payload))
    scale = 0 if members.isdisjoint({DECIMAL, F64, OBJECT}) else None
    return PyType(members if payload is type else members | _ONLY_NONE, scale=scale)


UNKNOWN, EMPTY = of(OBJECT), PyType(frozenset(), scale=0)
"""Any value; and none at all, as among the items of `[]`."""


def container(type: Type, item: PyType, key: PyType | None = None, parts: Iterable[PyType] | None = None) -> PyType:
    depth = 1 + max(item.depth, key.depth if key else 0)
    known = None if parts is None else tuple(parts)
    if known and (len(known) > _MOST_PARTS or (depth := 1 + max(each.depth for each in known)) > _MOST_DEPTH):
        known, depth = None, 1 + item.depth
    return of(type)._replace(item=item, key=key, parts=known, depth=depth) if depth <= _MOST_DEPTH else of(type)


def _if_same(first: Any, second: Any) -> Any:
    return first if first == second else None


def _join_parts(first: tuple[PyType, ...], second: tuple[PyType, ...]) -> tuple[PyType, ...] | None:
    return tuple(map(join, first, second)) if len(first) == len(second) else None


def _join_records(first: Record | None, second: Record | None) -> Record | None:
    """Dicts that no class declares are of one record if they have the same keys."""
    if type(first) is not Record or type(second) is not Record or first.fields.keys() != second.fields.keys():
        return first if first is second else None
    joined = Record(first.name)
    joined.fields = {name: join(each, second.fields[name]) for name, each in first.fields.items()}
    return next((each for each in (first, second) if each.fields == joined.fields), joined)


def _join_zones(first: str, second: str) -> str | None:
    if first == second:
        return first
    return "UTC" if {first, second}.isdisjoint({NAIVE, NAIVE_OR_ZONED}) else NAIVE_OR_ZONED


def _join_opaque(first: PyType, second: PyType) -> frozenset[Any] | None:
    one, other = (side.opaque if side.is_unknown else side.present for side in (first, second))
    return one | other if one and other and (first.opaque or second.opaque) else None


def _join_encoded(first: PyType, second: PyType) -> type | None:
    """The class that some of the values stand for, if one can still tell which."""
    if not first.encodes:
        first, second = second, first
    if not first.encodes or second.encodes:
        is_sure = first.stands_for and second.stands_for
        return None if is_sure else _if_same(first.encodes, second.encodes)
    have_other_choices = first.choices and second.choices and first.choices.isdisjoint(second.choices)
    is_apart = second.is_literal or have_other_choices or first.present.isdisjoint(second.present)
    return first.encodes if is_apart else None


def join(first: PyType, second: PyType) -> PyType:
    """The type of a value that has either type."""
    if first == second:
        return first
    members = first.members | second.members
    if not first.present or not second.present:
        return (first if first.present else second)._replace(members=members)
    if OBJECT in members or (INSTANCE in members and first.record is not second.record):
        return UNKNOWN._replace(opaque=_join_opaque(first, second))

    def detail(name: str, holders: Iterable[Type], merge: Callable[[Any, Any], Any]) -> Any:
        found = [getattr(side, name) for side in (first, second) if not side.members.isdisjoint(holders)]
        return reduce(merge, found) if found and None not in found else None

    return PyType(
        members,
        detail("item", CONTAINERS, join),
        detail("key", [DICT], join),
        detail("parts", [TUPLE], _join_parts),
        _join_records(first.record, second.record),
        _if_same(first.stands_for, second.stands_for),
        _if_same(first.choices, second.choices),
        detail("scale", members, max),
        detail("zone", [DATETIME], _join_zones),
        first.order or second.order,
        first.has_gaps or second.has_gaps,
        depth=max(first.depth, second.depth),
        is_literal=first.is_literal and second.is_literal,
        may_stand_for=_join_encoded(first, second),
    )


def join_all(types: Iterable[PyType]) -> PyType:
    return reduce(join, dict.fromkeys(types), EMPTY)
