"""The host's declared classes while a formula runs. Only their fields are read, and none of their methods is called."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

from pinfold.execution import EXECUTION, Execution, Traced
from pinfold.packs.declare import TRAPS, builtin
from pinfold.packs.values.pytypes import Record
from pinfold.packs.values.types import ATOMS, PACK, admit, gives
from pinfold.packs.words import SMALL
from pinfold.semantics import Descriptor, Inline, Type


class Encoding(NamedTuple):
    """How the instances of an `Enum` or of `UUID` are held as plain values, and had again."""

    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any] | None

    def admit(self, instance: Any, execution: Execution) -> Any:
        return admit(self.encode(instance), execution)


def member_of(cls: Any, value: Any) -> Any:
    """The member of an `Enum`, or the `UUID`, that a plain value stands for. An enum's `_missing_` is not asked."""
    if not issubclass(cls, enum.Enum) or issubclass(cls, enum.Flag):
        return cls(value)
    if type(value) in ATOMS:
        found = cls._value2member_map_.get(value)
    else:
        found = next((member for member in cls.__members__.values() if member._value_ == value), None)
    if found is None:
        raise ValueError(f"{shown(value)} is not a value of {cls.__name__}")
    return found


def shown(value: Any) -> str:
    """A value as a message quotes it: briefly, and without running its own code."""
    if type(value) is str:
        return repr(value[:100])
    return repr(value) if type(value) in (bool, int, float) else f"the {type(value).__name__}"


class DeclaredRecord(Record):
    """A record that an annotation gave. `omissible` are the keys that a dict of this type may lack."""

    def __init__(self, name: str, cls: type | None, omissible: frozenset[str]) -> None:
        super().__init__(name, cls)
        self.omissible = omissible


class Snapshot(Traced):
    """An instance's fields, in a form that CPython may compare, hash and print. A set holds this for the instance."""

    __slots__ = ("_fields", "_instance", "_record")

    def __init__(self, instance: Any, record: Record, fields: dict[str, Any]) -> None:
        self._instance, self._record, self._fields = instance, record, fields

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(name)
        return self._fields[name]

    def _key(self) -> tuple[Any, ...]:
        values = tuple(self._fields.values())
        return values if isinstance(self._instance, tuple) else (self._record, *values)

    def __eq__(self, other: object) -> bool:
        return self._key() == (other._key() if isinstance(other, Snapshot) else other)

    def __lt__(self, other: Any) -> bool:
        return _as_tuple(self) < _as_tuple(other)  # type: ignore[no-any-return]

    def __gt__(self, other: Any) -> bool:
        return _as_tuple(self) > _as_tuple(other)  # type: ignore[no-any-return]

    def __hash__(self) -> int:
        return hash(tuple(self._fields.values()))

    def __format__(self, specification: str) -> str:
        if specification:
            raise TypeError(f"a value of type {self._record.name} takes no format; format one of its fields")
        return repr(self)

    def __repr__(self) -> str:
        return f"{self._record.name}({', '.join(f'{name}={value!r}' for name, value in self._fields.items())})"


def _as_tuple(value: Any) -> Any:
    """What a value is ordered as. Of the declared classes, only a named tuple has an order."""
    if not isinstance(value, Snapshot):
        return value
    if not isinstance(value._instance, tuple):
        raise TypeError(f"values of type {value._record.name} have no order; compare their fields")
    return value._key()


def fields_in(snapshot: Snapshot) -> list[Any]:
    return list(snapshot._fields.values())


class Declared(dict[type, Record | Encoding | None]):
    """For any class, how it is read if it derives from one that the host has declared."""

    def __init__(self, classes: dict[type, Record | Encoding]) -> None:
        self.classes = classes
        self.decoders = [each.decode for each in classes.values() if isinstance(each, Encoding) and each.decode]
        super().__init__(classes | {Snapshot: Encoding(lambda snapshot: snapshot._instance, None)})

    def __missing__(self, cls: type) -> Record | Encoding | None:
        self[cls] = found = next((self.classes[base] for base in cls.__mro__ if base in self.classes), None)
        return found


def record_of(execution: Execution, value: Any) -> Record | None:
    found = execution.declared[type(value)] if execution.declared else None
    return found if isinstance(found, Record) else None


def _reading(id: str, expression: str, **required: type) -> Descriptor:
    """A callable on one object. `otherwise` takes what the expression does not, and checks that it `gives` its type."""
    return builtin(
        PACK, f"py.{id}", None, None, Inline(expression, absent=object()), None, TRAPS, hook=gives,
        required={"gives": Type, "otherwise": object, **required}, providers=(EXECUTION,),
    )  # fmt: skip


def _if_fits(value: str) -> str:
    """The value if its class is among `fits`, or if it is a small integer and `whole` is `int`."""
    return f"t if type(t := {value}) in fits or type(t) is whole and {-SMALL} <= t <= {SMALL} else otherwise(a, b)"


_FIELD = "getattr(b, key) if type(b) is cls else b.get(key, absent) if type(b) is dict else absent"
_HOLDER: dict[str, type] = {"cls": object, "key": str}
DECLARED_FIELD = _reading("declared_field", _if_fits(f"({_FIELD})"), fits=frozenset, whole=object, **_HOLDER)
MEMBER_FIELD = _reading(
    "member_field", f"t._value_ if type(t := ({_FIELD})) is enum else otherwise(a, b)", enum=type, **_HOLDER
)
"""A field whose value is a member of an `Enum` of strings or small integers."""
CHOSEN = _reading(
    "chosen", "b if type(b) in fits and b in choices else otherwise(a, b)", fits=frozenset, choices=frozenset
)
"""A value that must be among those of an `Enum` or a `Literal`."""
CHECKED = _reading("checked", _if_fits("b"), fits=frozenset, whole=object)
CONVERTED = _reading("converted", "otherwise(a, b)")
