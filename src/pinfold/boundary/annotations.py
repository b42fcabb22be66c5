"""The reading of the host's annotations as types. pydantic and attrs are recognised by what they put on a class."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import numbers
import sys
import typing
from collections import abc
from functools import lru_cache, partial
from operator import attrgetter
from types import NoneType, SimpleNamespace, UnionType
from typing import Any

from pinfold.errors import InputError
from pinfold.packs.floats import F64
from pinfold.packs.values import pytypes
from pinfold.packs.values.arrays import is_array_class
from pinfold.packs.values.objects import Declared, DeclaredRecord, Encoding, member_of
from pinfold.packs.values.pytypes import INSTANCE, UNKNOWN, PyType, Record
from pinfold.packs.values.types import ATOMS, DICT, LIST, OBJECT, SET, STR, TUPLE
from pinfold.packs.vocabulary import Vocabulary
from pinfold.packs.words import W64
from pinfold.semantics import Type

_WRAPPERS = frozenset({"Annotated", "Final", "Required", "NotRequired", "ReadOnly"})
_ABSTRACT: dict[type, tuple[Type, ...]] = {
    abc.Sequence: (LIST, TUPLE),
    abc.MutableSequence: (LIST,),
    abc.Set: (SET,),
    abc.MutableSet: (SET,),
    abc.Collection: (LIST, TUPLE, SET),
    abc.Iterable: (LIST, TUPLE, SET),
}


def _is_typed_dict(cls: type) -> bool:
    return issubclass(cls, dict) and hasattr(cls, "__total__")


def _field_names(cls: type) -> list[str] | None:
    """The fields that a class declares, or None if it is of no kind that does."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    if hasattr(cls, "__attrs_attrs__"):
        return [field.name for field in cls.__attrs_attrs__]
    if issubclass(cls, tuple):
        return list(cls._fields) if hasattr(cls, "_fields") else None
    return list(cls.__annotations__) if _is_typed_dict(cls) else None


@lru_cache(maxsize=512)
def fields_of(cls: type) -> dict[str, Any] | None:
    """The annotation of each readable field of a class, or None if it declares none."""
    if isinstance(getattr(cls, "model_fields", None), dict):
        is_resolved = getattr(cls, "__pydantic_complete__", True)
        declared = cls.model_fields  # type: ignore[attr-defined]
        fields = {name: field.annotation if is_resolved else _hint(cls, name) for name, field in declared.items()}
        fields |= {name: field.return_type for name, field in getattr(cls, "model_computed_fields", {}).items()}
    elif (names := _field_names(cls)) is not None:
        fields = {name: _hint(cls, name) for name in names}
    else:
        return None
    return {name: annotation for name, annotation in fields.items() if not name.startswith("_")}


def _hint(cls: type, name: str) -> Any:
    """A field's annotation, resolved. One that names what exists only for a type checker says nothing."""
    owner = next((base for base in cls.__mro__ if name in getattr(base, "__annotations__", ())), None)
    if owner is None:
        return next((each.type for each in getattr(cls, "__attrs_attrs__", ()) if each.name == name), None) or object
    holder = SimpleNamespace(__annotations__={name: owner.__annotations__[name]})
    scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    inner = _locals_beside(owner) | {key: each for key, each in vars(owner).items() if isinstance(each, type)}
    try:
        return typing.get_type_hints(holder, scope, inner | {owner.__name__: owner})[name]
    except (NameError, TypeError, AttributeError, SyntaxError):
        return object


def _locals_beside(cls: type) -> dict[str, Any]:
    """The variables of the function that defined a class, if it is still running. Quoted annotations may name them."""
    function = cls.__qualname__.rpartition(".<locals>.")[0]
    frame = inspect.currentframe() if function else None
    while frame:
        if frame.f_code.co_qualname == function and any(each is cls for each in frame.f_locals.values()):
            return dict(frame.f_locals)
        frame = frame.f_back
    return {}


def _omissible_keys(source: Any) -> frozenset[str]:
    """The keys that a `TypedDict` may lack. Its own list misses a `NotRequired` in a quoted annotation."""
    if not (isinstance(source, type) and _is_typed_dict(source)):
        return frozenset()
    marked = {name for name, annotation in source.__annotations__.items() if "NotRequired[" in str(annotation)}
    return frozenset(marked.union(getattr(source, "__optional_keys__", ())))


class Annotations:
    """The types of some annotations, and the classes that those declare, however deep."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.classes: dict[type, Record | Encoding] = {}
        self._records: dict[int, Record] = {}
        self._unread: list[tuple[Record, abc.Mapping[str, Any], str | None]] = []
        self._aliases: set[Any] = set()

    @property
    def declared(self) -> Declared | None:
        return Declared(self.classes) if self.classes else None

    def read(self, annotation: Any, what: str) -> PyType:
        """Raises `InputError`, which names `what`, if formulas have no such type. A class's field may have any."""
        found = self._type(annotation, what)
        while self._unread:
            record, fields, where = self._unread.pop()
            record.fields = {name: self._type(each, where and f"`{name}` of {where}") for name, each in fields.items()}
        return found

    def _type(self, annotation: Any, what: str | None) -> PyType:
        found = self._inferred(annotation, what)
        if found is None and what:
            raise InputError.of(TypeError, f"{what} has the type {annotation!r}, which formulas do not have")
        return UNKNOWN if found is None or found.is_unknown else found._replace(is_declared=True)

    def _inferred(self, annotation: Any, what: str | None) -> PyType | None:
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if getattr(origin, "_name", None) in _WRAPPERS or origin is typing.Annotated:
            return self._type(arguments[0], what)
        if origin in (typing.Union, UnionType):
            return pytypes.join_all([self._type(each, what) for each in arguments])
        if origin is typing.Literal:
            return self._choices(arguments)
        if isinstance(annotation, typing.NewType):
            return self._type(annotation.__supertype__, what)
        if type(annotation).__name__ == "TypeAliasType":
            return self._alias(annotation, what)
        if isinstance(annotation, abc.Mapping):
            if not all(isinstance(name, str) for name in annotation):
                return None
            return self._record(annotation, "dict", None, annotation, what)
        cls = NoneType if annotation is None else origin or annotation
        if cls is object or cls is Any or (isinstance(cls, type) and is_array_class(cls)):
            return UNKNOWN
        return self._class(cls, arguments) if isinstance(cls, type) else None

    def _alias(self, alias: Any, what: str | None) -> PyType:
        """A `type` statement. Where it contains itself, nothing is known."""
        if alias in self._aliases:
            return UNKNOWN
        self._aliases.add(alias)
        found = self._type(alias.__value__, what)
        self._aliases.remove(alias)
        return found

    def _class(self, cls: type, arguments: tuple[Any, ...]) -> PyType | None:
        type = self.vocabulary.type_of(cls)
        if type is OBJECT or type in pytypes.CONTAINERS:
            if (fields := fields_of(cls)) is not None:
                for argument in arguments:  # A generic class's fields may hold instances of these.
                    self._type(argument, None)
                return self._record(cls, cls.__name__, None if _is_typed_dict(cls) else cls, fields, None)
            if kinds := _ABSTRACT.get(cls) or (type is not OBJECT and (type,)):
                return pytypes.join_all(self._container(kind, arguments, cls) for kind in kinds)
        if issubclass(cls, enum.Enum) and (type is OBJECT or issubclass(cls, tuple(ATOMS))):
            self.classes[cls] = Encoding(attrgetter("_value_"), partial(member_of, cls))
            found = self._choices([member.value for member in cls.__members__.values()])
            return found._replace(stands_for=cls, choices=None if issubclass(cls, enum.Flag) else found.choices)
        if type is not OBJECT:
            return pytypes.of(type)
        if (uuid := sys.modules.get("uuid")) and issubclass(cls, uuid.UUID):
            self.classes[uuid.UUID] = Encoding(uuid.UUID.__str__, uuid.UUID)
            return pytypes.of(STR)._replace(stands_for=uuid.UUID)
        if issubclass(cls, numbers.Real):
            return pytypes.of(W64 if issubclass(cls, numbers.Integral) else F64)
        return None

    def _choices(self, values: abc.Sequence[Any]) -> PyType:
        types = [
            self._type(type(value), None) if isinstance(value, enum.Enum) else pytypes.of(self._type_of(value))
            for value in values
        ]
        plain = [value.value if isinstance(value, enum.Enum) else value for value in values]
        choices = frozenset(plain) if ATOMS.issuperset(map(type, plain)) else None
        return pytypes.join_all(types)._replace(choices=choices) if values else UNKNOWN

    def _type_of(self, value: Any) -> Type:
        return self.vocabulary.type_of(type(value))

    def _container(self, type: Type, arguments: tuple[Any, ...], cls: type) -> PyType:
        inner, plain = [self._type(each, None) for each in arguments if each is not ...], pytypes.of(type)
        if type is DICT and len(inner) == 2:
            return plain._replace(key=inner[0], item=inner[1])
        if type is DICT or not inner:
            return plain
        is_fixed = cls is tuple and ... not in arguments
        return plain._replace(item=pytypes.join_all(inner), parts=tuple(inner) if is_fixed else None)

    def _record(
        self, source: Any, name: str, cls: type | None, fields: abc.Mapping[str, Any], where: str | None
    ) -> PyType:
        record = self._records.get(id(source))
        if record is None:
            record = self._records[id(source)] = DeclaredRecord(name, cls, _omissible_keys(source))
            self._unread.append((record, fields, where))
            if cls:
                self.classes[cls] = record
        return PyType(
            frozenset({DICT if cls is None else TUPLE if issubclass(cls, tuple) else INSTANCE}), record=record
        )
