"""Values as the host holds them: members and UUIDs for their plain values, and instances for their snapshots."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator, Mapping
from operator import is_
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.values.objects import DeclaredRecord, Snapshot, member_of
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import ATOMS, SET, admit, whole
from pinfold.packs.values.walks import MOST_DEPTH

_CONTAINERS = frozenset({list, tuple, set, frozenset, dict})
_WALKED = _CONTAINERS | {Snapshot}


def _built_fields(type: PyType) -> Mapping[str, PyType]:
    """The fields of a dict that the formula made. One of the host's holds its own members."""
    return type.record.fields if type.record and not isinstance(type.record, DeclaredRecord) else {}


def within(type: PyType) -> Iterator[PyType]:
    """A type, and those of all that it holds, however deep, but for the fields of a declared record."""
    yield type
    for inner in dict.fromkeys([type.key, type.item, *(type.parts or ()), *_built_fields(type).values()]):
        if inner:
            yield from within(inner)


def holds_encoded(type: PyType) -> bool:
    """Whether such a value may be, or hold, the plain form of a member or a UUID."""
    return any(each.encodes for each in within(type))


def is_unequal_to_plain(type: PyType) -> bool:
    """Whether it stands for an instance that does not equal its plain form, as a `StrEnum`'s member does."""
    return type.encodes is not None and not issubclass(type.encodes, tuple(ATOMS))


def mapped(type: PyType | None, change: Callable[[PyType, Any], Any], value: Any, execution: Execution | None) -> Any:
    """The value, with `change(type, part)` for each part that may be a member or a UUID. `execution` pays."""
    if type is None or value is None or not (type.encodes or holds_encoded(type)):
        return value
    if type.stands_for:
        return change(type, value)
    given = whole(value, execution) if execution else value
    cls = given.__class__
    if cls not in _CONTAINERS:
        return change(type, value) if type.may_stand_for else value
    if execution:
        execution.afford(len(given) * 2000, len(given) * 128)
    if cls is dict:
        fields, changed = _built_fields(type), {}
        for key, item in given.items():
            inner = fields.get(key, type.item) if fields else type.item
            changed[mapped(type.key, change, key, execution)] = mapped(inner, change, item, execution)
        return changed
    parts = type.parts if cls in (tuple, list) and len(type.parts or ()) == len(given) else None
    pairs = zip(parts or [type.item] * len(given), given, strict=True)
    return cls(mapped(part, change, item, execution) for part, item in pairs)


def plain_form(value: Any) -> Any:
    """The value of a member, or the text of a UUID."""
    return value._value_ if isinstance(value, enum.Enum) else str(value)


def _member_if_any(cls: Any, value: Any) -> Any:
    """The member or UUID whose plain form is exactly the value, or else the value."""
    try:
        member = member_of(cls, value) if type(value) in ATOMS else None
    except (ValueError, TypeError, AttributeError):
        return value
    is_exact = member is not None and type(plain := plain_form(member)) is type(value) and plain == value
    return member if is_exact else value


def decoded(declared: PyType, execution: Execution | None, value: Any) -> Any:
    """A value with the members and UUIDs that its type says it stands for."""

    def decode(part_type: PyType, part: Any) -> Any:
        if type(part) is part_type.encodes:
            return part
        if part_type.stands_for:
            return member_of(part_type.stands_for, admit(part, execution))
        return _member_if_any(part_type.may_stand_for, admit(part, execution))

    return mapped(declared, decode, value, execution)


def may_hold_snapshots(type: PyType) -> bool:
    """Whether it is a container in which instances may be, or have been, the items of a set or the keys of a dict."""
    for each in within(type):
        hashed = each.item if SET in each.members else each.key
        if each is not type and each.record and each.record.cls:
            return True
        if hashed and any(part.is_unknown for part in within(hashed)):
            return True
    return False


def with_instances(execution: Execution, value: Any) -> Any:
    """The value with the host's instances for their snapshots. A container that holds none stays the same object."""
    return _restored(execution, {}, value, 0) if execution.declared else value


def _restored(execution: Execution, done: dict[int, Any], value: Any, depth: int) -> Any:
    """`done` has what became of each container so far, by its `id`."""
    cls = type(value)
    if cls is Snapshot:
        return admit(value, execution)
    if cls not in _CONTAINERS or depth > MOST_DEPTH:
        return value
    if id(value) in done:
        return done[id(value)]
    done[id(value)] = value
    execution.afford(400 + len(value) * 100, 128)
    parts = [*value, *value.values()] if cls is dict else value
    if _WALKED.isdisjoint(map(type, parts)):
        return value
    execution.afford(len(parts) * 500, len(parts) * 64)
    restored = [_restored(execution, done, part, depth + 1) for part in parts]
    if not all(map(is_, restored, parts)):
        done[id(value)] = _rebuilt(execution, cls, restored)
    return done[id(value)]


def _rebuilt(execution: Execution, cls: Any, parts: list[Any]) -> Any:
    """A container of its items, or of its keys and then its values. To hash an instance runs the host's own code."""
    if cls in (list, tuple):
        return cls(parts)
    count = len(parts) // 2 if cls is dict else len(parts)
    table = {}
    for index in range(count):
        try:
            table[parts[index]] = parts[count + index] if cls is dict else None
        except TypeError as error:
            raise TypeError(f"the host cannot be given this set or dict ({error}); make a list instead") from None
        execution.look_at_clock()
    return table if cls is dict else cls(table)
