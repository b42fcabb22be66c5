"""Plain copies of the host's subclasses, mappings and arrays, each paid for before it is made."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import accumulate
from operator import mul
from time import monotonic_ns
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.values.instants import instant

COPIED = (str, Decimal, list, tuple)
"""The classes whose subclasses are copied when they are read, as NumPy's arrays are. A mapping is read in place."""

_KEPT_FROM = 16
"""A copy of this length or more is kept for the rest of the call, so that reading it in a loop pays once."""

_OBJECT_BYTES = 64
_ENTRY_BYTES = 64
_NUMBER_BYTES = 40
_PREPAID_ITEMS = 16


def copied(value: Any, execution: Execution) -> Any:
    """The value as an instance of exactly the class that it stands for. What it holds is not copied."""
    if execution.copies and (known := execution.copies.get(id(value))):
        return known[1]
    memory = execution.memory
    copy = _copy(value, execution)
    if memory - execution.memory >= _KEPT_FROM * _ENTRY_BYTES:
        if execution.copies is None:
            execution.copies = {}
        execution.copies[id(value)] = value, copy  # Holding the original keeps its id from being used again.
    return copy


def _copy(value: Any, execution: Execution) -> Any:
    cls, numpy = type(value), sys.modules.get("numpy")
    if numpy and issubclass(cls, (numpy.generic, numpy.ndarray)):
        _pay_for_array(value, execution)
        return to_list(numpy, value)
    if issubclass(cls, str):
        _pay(execution, str.__sizeof__(value))
        return str.__str__(value)
    if issubclass(cls, Decimal):
        _pay(execution, Decimal.__sizeof__(value))
        return Decimal(value)
    if issubclass(cls, Mapping):
        return _copy_mapping(value, execution)
    base: Any = list if issubclass(cls, list) else tuple
    if cls.__iter__ is not base.__iter__:
        return base(_drained(value, 16, execution))
    _pay(execution, _OBJECT_BYTES + 8 * base.__len__(value))
    return base(base.__iter__(value))


def _pay(execution: Execution, size: int) -> None:
    execution.afford(2 * size, size)


def _copy_mapping(mapping: Any, execution: Execution) -> dict[Any, Any]:
    """A mapping's entries. Where its own code gives them, it may be slow or endless, so each read is timed."""
    cls = type(mapping)
    if cls is OrderedDict or (issubclass(cls, dict) and cls.__iter__ is dict.__iter__):
        _pay(execution, _OBJECT_BYTES + _ENTRY_BYTES * dict.__len__(mapping))
        return dict(mapping)
    copy = {}
    for key in _drained(mapping.keys(), _ENTRY_BYTES, execution):
        copy[key] = mapping[key]
        if monotonic_ns() > execution.deadline:
            execution.look_at_clock()
    return copy


def _drained(iterable: Iterable[Any], item_bytes: int, execution: Execution) -> list[Any]:
    """The items of an iterable whose length cannot be trusted, paid for a few at a time."""
    items, prepaid = [], 0
    for item in iterable:
        if not prepaid:
            prepaid = _PREPAID_ITEMS
            _pay(execution, prepaid * item_bytes)
        prepaid -= 1
        items.append(item)
        if monotonic_ns() > execution.deadline:
            execution.look_at_clock()
    return items


def _pay_for_array(array: Any, execution: Execution) -> None:
    """Pay for `tolist` by the shape. The buffer says nothing: a stride may be zero, and an empty row is a list."""
    dtype = array.dtype
    if dtype.kind in "biufO":
        item_bytes = _NUMBER_BYTES
    else:
        item_bytes = _OBJECT_BYTES * (1 + len(dtype.names or ())) + 2 * dtype.itemsize
    lists = sum(accumulate(array.shape[:-1], mul, initial=1))
    _pay(execution, lists * _OBJECT_BYTES + array.size * item_bytes)
    if dtype.kind == "T":  # Strings of any length, which lie outside the array.
        for text in array.flat:
            _pay(execution, sys.getsizeof(text))


_ATTOSECONDS = {"us": 10**12, "ns": 10**9, "ps": 10**6, "fs": 1000, "as": 1}
_PER_DAY = {"W": 1 / 7, "D": 1, "h": 24, "m": 1440, "s": 86_400, "ms": 86_400_000}
_MOST_TICKS = 10**17
"""Of any unit from a millisecond up: far past Python's range, and safe to multiply by 31."""


def in_plain_units(numpy: Any, times: Any) -> Any:
    """NumPy's times in days or in a single unit no finer than a nanosecond. Its own conversions wrap without a word."""
    (unit, count), kind = numpy.datetime_data(times.dtype), times.dtype.kind
    is_calendar = kind == "M" and unit in ("Y", "M", "W")
    if count == 1 and not is_calendar and unit not in ("ps", "fs", "as"):
        return times
    gaps = numpy.isnat(times)
    ticks = numpy.where(gaps, 0, times.astype("i8")).astype(object) * count
    if unit in _ATTOSECONDS:
        ticks, unit = numpy.asarray(ticks * _ATTOSECONDS[unit] // _ATTOSECONDS["us"], object), "us"
        if numpy.any(abs(ticks) >= 2**63):
            raise OverflowError("a time is too far from 1970 to be held in microseconds")
    else:
        most = 10**7 if is_calendar else _MOST_TICKS
        ticks = numpy.clip(numpy.asarray(ticks, object), -most, most)
    plain = numpy.where(gaps, -(2**63), numpy.asarray(ticks, "i8")).astype(f"{kind}8[{unit}]")
    return plain.astype("M8[D]") if is_calendar else plain


def _is_too_long(numpy: Any, spans: Any) -> bool:
    """Whether a duration has more days than Python allows. NumPy 2.0 would wrap it."""
    per_day = _PER_DAY.get(numpy.datetime_data(spans.dtype)[0])
    return per_day is not None and bool(((abs(spans.astype("i8")) >= per_day * 10**9) & ~numpy.isnat(spans)).any())


def time_values(numpy: Any, times: Any) -> Any:
    """NumPy's times as Python's, in lists of the same shape. Raises `OverflowError` for one that Python cannot hold."""
    times = in_plain_units(numpy, numpy.asarray(times))
    flat, kind, nanoseconds = times.reshape(-1), times.dtype.kind, None
    if numpy.datetime_data(times.dtype)[0] == "ns":
        gaps = numpy.isnat(flat)
        microseconds, nanoseconds = numpy.divmod(numpy.where(gaps, 0, flat.astype("i8")), 1000)
        flat = numpy.where(gaps, -(2**63), microseconds).view(f"{kind}8[us]")
    values = flat.tolist()
    if int in map(type, values) or (kind == "m" and _is_too_long(numpy, flat)):
        raise OverflowError("the date or duration is outside Python's range")
    if nanoseconds is not None and kind == "M":
        for index in numpy.flatnonzero(nanoseconds).tolist():
            values[index] = instant(values[index], None, int(nanoseconds[index]))
    return values if times.ndim == 1 else numpy.array(values, object).reshape(times.shape).tolist()


def to_list(numpy: Any, array: Any) -> Any:
    """NumPy's `tolist`, with times that are never left as integers."""
    is_masked = hasattr(array, "filled")
    if array.dtype.kind in "mM":
        return time_values(numpy, array.filled(numpy.array("NaT", array.dtype)) if is_masked else array)
    return array.tolist()
