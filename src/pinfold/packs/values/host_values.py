"""Values as the host holds them: members and UUIDs for their plain values, and instances for their snapshots."""

from __future__ import annotations

import enum
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.declare import TRAPS
from pinfold.packs.values.arrays import Array, arrays_of, is_array
from pinfold.packs.values.internals import DEQUES, TABLES, VIEWS, DefaultDict, Deque, Internal, Lazy
from pinfold.packs.values.iterators import extend
from pinfold.packs.values.objects import DeclaredRecord, Snapshot, member_of
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import ATOMS, CONTAINERS, OBJECT, PAYING, SET, STATEFUL, admit, gives, plumbing, whole
from pinfold.packs.values.walks import MOST_BUILT_DEPTH, classes_in, survey, too_deep
from pinfold.semantics import Inline, Type

_CONTAINERS = frozenset({list, tuple, set, frozenset, dict})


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
        if type(part) is part_type.encodes or is_array(part):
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
    return exported(execution, value) if execution.declared else value


def exported(execution: Execution, value: Any, copies: bool = False) -> Any:
    """A value without any that only running code can hold. With `copies`, none of its containers is the code's own."""
    if type(value) in ATOMS or (not copies and survey(execution, [value])):
        return value
    return _restored(execution, {}, copies, value, 0)


def _restored(execution: Execution, done: dict[int, Any], copies: bool, value: Any, depth: int) -> Any:
    """`done` has each container so far and what became of it, by its `id`."""
    cls = type(value)
    if cls is Snapshot:
        return admit(value, execution)
    if cls not in CONTAINERS and not issubclass(cls, Internal):
        return value
    if id(value) in done:
        done[-id(value)] = None  # If it is still being walked, it holds itself.
        return done[id(value)][1]
    if depth > MOST_BUILT_DEPTH:
        raise too_deep(MOST_BUILT_DEPTH)
    done[id(value)] = value, value
    if cls not in CONTAINERS and cls is not Lazy:
        is_copied = copies and cls is Array and value.origin is None
        done[id(value)] = value, (value.copy(execution) if is_copied else value).exported(execution)
        return done[id(value)][1]
    parts = extend(execution, extend(execution, [], value), value.values() if cls in TABLES else ())
    execution.afford(800 + len(parts) * 50, 256)
    is_changed = copies or cls in (DefaultDict, Deque, Lazy) or cls in VIEWS
    for index, part in enumerate(() if classes_in(parts) <= ATOMS else parts):
        execution.charge(8)
        parts[index] = _restored(execution, done, copies, part, depth + 1)
        is_changed |= parts[index] is not part
    if is_changed and -id(value) in done:
        raise uncatchable(ValueError("a value that holds itself cannot be converted for the host"))
    if is_changed:
        done[id(value)] = value, _rebuilt(execution, value, parts)
    return done[id(value)][1]


def _rebuilt(execution: Execution, like: Any, parts: list[Any]) -> Any:
    """A container of its items, or of its keys and then its values. To hash an instance runs the host's own code."""
    cls = type(like)
    if cls not in TABLES and cls not in (set, frozenset):
        return tuple(parts) if cls is tuple else deque(parts, like.maxlen) if cls in DEQUES else parts
    count = len(parts) // 2 if cls in TABLES else len(parts)
    execution.allocate(count * 128)
    table = {}
    for index in range(count):
        try:
            table[parts[index]] = parts[count + index] if cls in TABLES else None
        except TypeError as error:
            raise TypeError(f"the host cannot be given this set or dict ({error}); make a list instead") from None
        execution.look_at_clock()
    if cls is DefaultDict:
        return defaultdict(getattr(like.factory, "cls", None), table)
    return table if cls is dict else cls(table)


def _without_wrappers(execution: Execution, value: Any) -> Any:
    return exported(execution, value) if arrays_of(execution) else value


_UNWRAP = Inline("b if type(b) in atoms else unwrap(a, b)", atoms=ATOMS, unwrap=_without_wrappers)
EXPORT_ARRAYS = plumbing(
    "export_arrays", [OBJECT], None, _UNWRAP, TRAPS, hook=gives, required={"gives": Type}, **PAYING
)
"""The export of a value in which only the host's arrays may be wrapped."""
EXPORT = plumbing(
    "export", [OBJECT], None, lambda x, value, gives, copies: exported(x, value, copies), STATEFUL, hook=gives,
    required={"gives": Type, "copies": bool}, **PAYING,
)  # fmt: skip
