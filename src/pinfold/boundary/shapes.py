"""Shapes: the classes of a value and of all that it holds, and the tape on which it crosses to machine code and back.

A tape is plain bytes, in words of eight. One for arguments follows their shapes, and has no tags:

| shape | on the tape |
| --- | --- |
| None, or a field that is not read | nothing |
| bool, int, float, date, time, duration | one word. A time is in microseconds and a date in days, from 1970 |
| str, Decimal | its bytes and its characters as two counts, then its UTF-8, padded to a word |
| list, set, tuple of any length | the count, then the items. A dict has a key and a value for each |
| tuple of one length | the items |
| record | its place among the held objects, then its fields |
| array | its length on each axis; if it has strides, then those, and the index of its first item |
| several classes | the index of the alternative, then the value |

One for a result has a `Tag` in the low byte of each value's first word, and a count or an index in the rest.
"""

from __future__ import annotations

import ctypes
import enum
import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Sequence, Set
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import chain, islice
from operator import itemgetter
from types import NoneType
from typing import Any, NamedTuple

from pinfold.errors import CompileError
from pinfold.packs.optionals import payload_of
from pinfold.packs.values.arrays import is_array, is_series_class
from pinfold.packs.values.instants import EPOCH
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Type
from pinfold.support.deadline import check_deadline

PADDING = 16
"""Bytes that follow the end of a text, and of a tape, so that they can be read by the block."""

ARGUMENT = "native.argument"
ATOMS = (NoneType, bool, int, float, str, Decimal, date, datetime, timedelta)
DTYPES = frozenset({"?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "f4", "f8"})
_MOST_DEPTH, _MOST_PARTS, _MOST_FIELDS, _MOST_AXES = 6, 8, 64, 4
_MOST_ITEMS = 1 << 16
"""That are looked at on each level. The entry checks the rest."""


class Tag(enum.IntEnum):
    NONE = 0
    BOOL = 1
    INT = 2
    FLOAT = 3
    """This and `INT` are followed by a word."""
    TEXT = 4
    LIST = 5
    TUPLE = 6
    SET = 7
    DICT = 8
    HELD = 9
    """An argument's own object."""
    MADE = 10
    """What one of the `MAKERS` gives for the tuple that follows."""
    LENT = 11
    """An array of one of the buffers that the function gives besides the tape. Its dtype and its shape follow."""


class Shape(NamedTuple):
    """`cls` is a class, or `object` for what is not read, or None for any of the `parts`.

    `detail` has a record's keys, an array's `Axes`, or for a tuple whether its length is fixed.
    """

    cls: Any
    parts: tuple[Shape, ...] = ()
    detail: Any = None

    @property
    def alternatives(self) -> tuple[Shape, ...]:
        return self.parts if self.cls is None else (self,)

    @property
    def is_record(self) -> bool:
        return self.cls is dict and self.detail is not None

    @property
    def is_array(self) -> bool:
        return isinstance(self.detail, Axes)


class Axes(NamedTuple):
    dtype: str
    count: int  # type: ignore[assignment]
    is_contiguous: bool


NO_VALUE, UNREAD = Shape(None), Shape(object)


def _refusal(what: str) -> CompileError:
    return CompileError.single(ARGUMENT, f"machine code cannot take {what}")


def shape_of(value: Any, keys: Set[str]) -> Shape:
    """That of an argument. A dict is a record if it has one of the `keys`, which are those that the text names."""
    if not is_array(value) or is_series_class(type(value)):
        return _shape_of_all([value], keys, 0)
    dtype = "?" if value.dtype.kind == "b" else value.dtype.str[1:]
    if dtype not in DTYPES or not value.dtype.isnative or value.ndim > _MOST_AXES:
        raise _refusal(f"an array of {value.dtype} with {value.ndim} axes")
    return Shape(type(value), detail=Axes(dtype, value.ndim, value.flags.c_contiguous))


def shapes_of_types(types: Sequence[Type]) -> list[Shape] | None:
    """Those of any values of some types, where the types say that much. A time may have a zone."""
    found = []
    for each in types:
        cls = STANDARD.class_of(payload_of(each))
        if cls not in ATOMS or cls is datetime:
            return None
        found.append(Shape(cls) if payload_of(each) is each else _any_of([Shape(cls), Shape(NoneType)]))
    return found


def _shape_of_all(values: Collection[Any], keys: Set[str], depth: int) -> Shape:
    check_deadline()
    if depth > _MOST_DEPTH and values:
        raise _refusal("a value that is nested so deeply")
    found = []
    for cls in set(map(type, values)):
        if cls in ATOMS:
            found.append(Shape(cls))
        elif cls in (list, tuple, set, frozenset, dict):
            found.append(_container(cls, [each for each in values if type(each) is cls], keys, depth + 1))
        else:
            raise _refusal(f"a value of type {cls.__name__}")
    return _any_of(found)


def _some(items: Any) -> list[Any]:
    return list(islice(items, _MOST_ITEMS))


def _container(cls: type, values: list[Any], keys: Set[str], depth: int) -> Shape:
    def columns(names: Sequence[Any]) -> list[list[Any]]:
        return [list(map(itemgetter(each), values)) for each in names]

    lengths = set(map(len, values))
    if cls is tuple and len(lengths) == 1 and max(lengths) <= _MOST_PARTS:
        return Shape(tuple, tuple(_shape_of_all(each, keys, depth) for each in columns(range(max(lengths)))), True)
    if cls is not dict:
        tails = chain.from_iterable(each[-8:] for each in values[-8:]) if cls in (list, tuple) else ()
        return Shape(cls, (_shape_of_all([*_some(chain.from_iterable(values)), *tails], keys, depth),))
    names = tuple(islice(values[0], _MOST_FIELDS + 1))
    is_named = len(lengths) == 1 and len(names) <= _MOST_FIELDS and set(map(type, names)) == {str}
    if is_named and not keys.isdisjoint(names) and all(tuple(each) == names for each in values):
        read = zip(names, columns(names), strict=True)
        return Shape(
            dict, tuple(_shape_of_all(items, keys, depth) if key in keys else UNREAD for key, items in read), names
        )
    sides = (_some(chain.from_iterable(map(side, values))) for side in (dict.keys, dict.values))
    return Shape(dict, tuple(_shape_of_all(each, keys, depth) for each in sides))


def _any_of(shapes: Sequence[Shape]) -> Shape:
    ordered = tuple(sorted(shapes, key=lambda each: each.cls.__name__))
    return ordered[0] if len(ordered) == 1 else Shape(None, ordered)


def join(first: Shape, second: Shape) -> Shape | None:
    """A shape that takes the values of both, if one does so without reading any of them in another way."""
    joined = {each.cls: each for each in first.alternatives}
    for other in second.alternatives:
        own = joined.setdefault(other.cls, other)
        if own.cls is tuple and (own.detail, len(own.parts)) != (other.detail, len(other.parts)):
            item: Shape | None = NO_VALUE
            for part in own.parts + other.parts:
                item = item and join(item, part)
            parts, own = [item], Shape(tuple)
        elif own.detail == other.detail:
            parts = list(map(join, own.parts, other.parts))
        else:
            return None
        if None in parts:
            return None
        joined[own.cls] = own._replace(parts=tuple(filter(None, parts)))
    return _any_of(list(joined.values()))


def array_at(address: int, size: int, form: tuple[str, tuple[int, ...]]) -> Any:
    """A new array with a copy of some bytes."""
    import numpy

    dtype, shape = form
    if dtype not in DTYPES or math.prod(shape) * numpy.dtype(dtype).itemsize != size:
        raise ValueError("an array does not have the size of its items")
    made = numpy.empty(shape, dtype)
    ctypes.memmove(made.ctypes.data, address, size)
    return made


def _default_dict(factory: str, items: dict[Any, Any]) -> Any:
    classes = (bool, int, float, str, list, tuple, set, dict)
    return defaultdict(next((cls for cls in classes if cls.__name__ == factory), None), items)


def _counter(items: dict[Any, Any]) -> Any:
    dict.update(made := Counter[Any](), items)
    return made


MAKERS: dict[str, Any] = {
    "Decimal": Decimal, "frozenset": frozenset, "range": range, "deque": deque, "OrderedDict": OrderedDict,
    "Counter": _counter, "defaultdict": _default_dict,
    "date": lambda days: EPOCH.date() + timedelta(days),
    "datetime": lambda microseconds: EPOCH + timedelta(microseconds=microseconds),
    "timedelta": lambda microseconds: timedelta(microseconds=microseconds),
}  # fmt: skip
