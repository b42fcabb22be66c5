"""A column as both a kernel and a managed back end can read it, and the columns that are not in an array library."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from pinfold.boundary.forms import Scalar
from pinfold.boundary.storage import Storage
from pinfold.embed.columns.arrow_import import arrow_module
from pinfold.embed.columns.sizes import size_of
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F32, F64
from pinfold.packs.optionals import NONE, optional, payload_of
from pinfold.packs.values import pytypes
from pinfold.packs.values.instants import name_of_zone
from pinfold.packs.values.pytypes import NAIVE, PyType
from pinfold.packs.values.types import DATETIME, OBJECT, READY, STR, TIME_RANGES, TIMEDELTA, admit_as_list, as_scalar
from pinfold.packs.words import W64, WORDS
from pinfold.semantics import Type

_DTYPES: dict[Type, str] = {BOOL: "?", F32: "f4", F64: "f8", **{word: f"i{word.bits // 8}" for word in WORDS}}
_TIMES = (np.datetime64, np.timedelta64)
_MOST_COPIED_CHARACTERS = 1 << 22

TypeOf = Callable[[Any], Type]
"""Gives the type that a formula sees one of the host's values as."""
Conversion = Callable[[Any, Execution], Any]


def machine_dtype(type: Type) -> str | None:
    """NumPy's name for the number that machine code holds a type as, if it does."""
    return _DTYPES.get(type.carrier or type)


class Column:
    """One input of a table."""

    type: Type
    length: int | None = None
    storage: Storage | Scalar | None = None
    """How a kernel reads it, or None if none can."""
    edges: Sequence[int] = ()
    """The rows at which its chunks start. No range that is asked for crosses one."""
    in_python = False
    """Its values are Python objects, which a kernel reads only through a conversion."""
    is_operand = False
    """What the host holds is already the operand of the whole column, so a kernel can check and read it unaided."""

    detail: PyType | None = None
    """What else the column's dtype says of its values: a scale, a zone, an order, the fields of a struct."""

    @property
    def pytype(self) -> PyType:
        plain = pytypes.of(self.type)
        if self.detail is None:
            return plain
        return self.detail.or_none() if plain.may_be_none else self.detail.without_none()

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        """Some rows in the form that its storage describes. It may raise as `values` does."""
        raise NotImplementedError

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        """Some rows as Python values. Raises `TypeError` or `OverflowError` for one that cannot be used."""
        raise NotImplementedError

    def arrow_chunks(self) -> list[Any]:
        """Arrow's arrays with its values, if it has them."""
        return []

    def arrow_rows(self, start: int, stop: int) -> Any:
        """Some rows as one such array, or a copy of Python's strings as one. Copying may raise one of `MISFITS`."""
        raise NotImplementedError

    def size(self) -> int:
        """About how many bytes it holds."""
        raise NotImplementedError


def with_nones(values: list[Any], mask: Any) -> list[Any]:
    for index in np.flatnonzero(mask).tolist():
        values[index] = None
    return values


def _plain_time(item: Any) -> Any:
    """NumPy's time as Python's. One that is out of range becomes an integer that is too, and so fails its own row."""
    with suppress(OverflowError):
        return as_scalar(item) if isinstance(item, _TIMES) else item
    return W64.high + 1


def _needs_python(item: Any) -> bool:
    """Whether it is a time with a zone, or a time or a duration with nanoseconds. Machine code holds neither."""
    if isinstance(item, timedelta):
        return bool(getattr(item, "nanoseconds", 0))
    return isinstance(item, datetime) and bool(item.tzinfo or getattr(item, "nanosecond", 0))


class ListColumn(Column):
    """Python objects. `type` is what they all are, and `convert` makes each one exactly that, if some are not."""

    in_python = True

    def __init__(self, items: Any, type: Type, convert: Conversion | None) -> None:
        self.items, self.type, self.convert, self.length = items, type, convert, len(items)
        payload = payload_of(type)
        masked, dtype = payload is not type, machine_dtype(payload)
        needs_python = payload in (DATETIME, TIMEDELTA) and any(map(_needs_python, items))
        if payload is STR:
            self.storage = Storage("offsets", "i8", masked=masked)
        elif dtype and not needs_python:
            self.storage = Storage("dense", dtype, masked=masked)

    @staticmethod
    def of(items: Any, type_of: TypeOf, examples: Sequence[Any] = ()) -> Column:
        """The column with the type that the items show, together with `examples` of what its dtype allows."""
        samples = {type(each): each for each in examples} | dict(zip(map(type, items), items, strict=True))
        if np.datetime64 in samples or np.timedelta64 in samples:  # One class has dates, times and NaT.
            return ListColumn.of(list(map(_plain_time, items)), type_of, list(map(_plain_time, examples)))
        types = {
            W64 if isinstance(item, int | np.integer) and type(item) is not bool else type_of(item)
            for item in samples.values()
        }
        present = types - {NONE}
        if types == {NONE}:
            return SharedValue(None, NONE, len(items))
        found = present.pop() if len(present) == 1 else OBJECT
        return ListColumn(
            items, optional(found) if NONE in types else found, None if samples.keys() <= READY else admit_as_list
        )

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        items, convert = self.items[start:stop], self.convert
        return [convert(item, execution) for item in items] if convert else list(items)

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        assert isinstance(self.storage, Storage)
        values, payload, vectors = self.values(start, stop, execution), payload_of(self.type), []
        if payload is STR:
            _require_short(values)
        if self.storage.masked:
            vectors.append(np.array([value is None for value in values]))
            values = [payload.zero if value is None else value for value in values]
        if payload is STR:
            encoded = [value.encode(errors="surrogatepass") for value in values]
            vectors += [np.cumsum([0, *map(len, encoded)], dtype="i8"), np.frombuffer(b"".join(encoded), "u1")]
        else:
            vectors.append(
                np.array(list(map(payload.encode, values)) if payload.carrier else values, self.storage.dtype)
            )
        return vectors[0] if len(vectors) == 1 else tuple(vectors)

    def arrow_rows(self, start: int, stop: int) -> Any:
        texts, pa = self.items[start:stop], arrow_module().pa
        _require_short(texts)
        return pa.array(texts, pa.large_string())

    def size(self) -> int:
        return size_of(list(self.items), set())


def _require_short(texts: Sequence[str | None]) -> None:
    """Raise `OverflowError` for texts that are too long to copy. Many rows may share one object."""
    if sum(map(len, filter(None, texts))) > _MOST_COPIED_CHARACTERS:
        raise OverflowError("the texts are too long to copy")


class SharedValue(Column):
    """One converted value for every row. With a `length`, it stands for a column that has no other."""

    def __init__(self, value: Any, type: Type, length: int | None = None) -> None:
        self.value, self.length, self.is_operand = value, length, length is None
        self.type = NONE if value is None else payload_of(type)
        if self.type is DATETIME:
            zone = NAIVE if value.tzinfo is None else name_of_zone(value.tzinfo)
            self.detail = pytypes.of(DATETIME)._replace(zone=zone)

    @property
    def suits_kernels(self) -> bool:
        payload = payload_of(self.type)
        if payload in TIME_RANGES:
            return self.value is None or payload.holds(self.value)
        return payload in (NONE, STR) or machine_dtype(payload) is not None

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        return self.value

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        return [self.value] * (stop - start)

    def size(self) -> int:
        return size_of([self.value], set())


class Converted(Column):
    """A column under a declared type. A kernel widens numbers as it reads them, and anything else needs Python."""

    def __init__(self, inner: Column, type: Type, convert: Conversion, is_widened: bool) -> None:
        self.inner, self.type, self.convert = inner, type, convert
        self.length, self.edges, self.in_python = inner.length, inner.edges, inner.in_python
        if is_widened:
            self.storage, self.is_operand = inner.storage, inner.is_operand

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        return self.inner.operand(start, stop, execution)

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        return [self.convert(value, execution) for value in self.inner.values(start, stop, execution)]

    def size(self) -> int:
        return self.inner.size()
