"""Plain copies of the host's subclasses, mappings and arrays, each paid for before it is made."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from datetime import timedelta
from decimal import Decimal
from itertools import accumulate
from operator import mul
from time import monotonic_ns
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.values.arrays import Array, is_series_class
from pinfold.packs.values.durations import duration
from pinfold.packs.values.instants import EPOCH, instant

COPIED = (str, Decimal, list, tuple)
"""The classes whose subclasses are copied when they are read, as NumPy's arrays of objects or text are."""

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
        pay_for_array(value, execution)
        return to_list(numpy, value)
    if cls is Array:
        return _copy(value.data, execution)
    if issubclass(cls, str):
        _pay(execution, str.__sizeof__(value))
        return str.__str__(value)
    if issubclass(cls, Decimal):
        _pay(execution, Decimal.__sizeof__(value))
        return Decimal(value)
    if issubclass(cls, Mapping):
        return _copy_mapping(value, execution)
    if not issubclass(cls, COPIED) and is_series_class(cls):
        _pay(execution, 2 * (value.estimated_size() if hasattr(value, "estimated_size") else value.nbytes))
        return _drained(value, 2 * _OBJECT_BYTES, execution)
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


def pay_for_array(array: Any, execution: Execution) -> None:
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
_NAT, _UNFIT = -(2**63), 2**63 - 1
_OUT_OF_RANGE = "the date or duration is outside Python's range"


def _is_fine_and_odd(numpy: Any, times: Any) -> bool:
    """Whether their unit is a multiple of a microsecond or less, other than one microsecond or one nanosecond."""
    unit, count = numpy.datetime_data(times.dtype)
    return unit in _ATTOSECONDS and (count != 1 or unit not in ("us", "ns"))


def _in_nanoseconds(numpy: Any, times: Any) -> Any:
    """Times of a fine unit as Python's integers, which cannot wrap."""
    unit, count = numpy.datetime_data(times.dtype)
    return times.astype("i8").astype(object) * (count * _ATTOSECONDS[unit]) // _ATTOSECONDS["ns"]


def in_plain_units(numpy: Any, times: Any) -> Any:
    """A vector of NumPy's times in days or in a single unit no finer than a nanosecond.

    NumPy's own conversions wrap without a word. Here a time that does not fit becomes one that a kernel gives up on.
    """
    (unit, count), kind = numpy.datetime_data(times.dtype), times.dtype.kind
    is_calendar = kind == "M" and unit in ("Y", "M", "W")
    if _is_fine_and_odd(numpy, times):
        exact, unit = _in_nanoseconds(numpy, times), "us"
        ticks = numpy.where((exact % 1000 == 0) & (abs(exact) < _UNFIT * 1000), exact // 1000, _UNFIT)
    elif count != 1 or is_calendar:
        most = 10**7 if is_calendar else _MOST_TICKS
        ticks = numpy.clip(times.astype("i8").astype(object) * count, -most, most)
    else:
        return times
    plain = numpy.where(numpy.isnat(times), _NAT, ticks.astype("i8")).astype(f"{kind}8[{unit}]")
    return plain.astype("M8[D]") if is_calendar else plain


def _is_too_long(numpy: Any, spans: Any) -> bool:
    """Whether a duration has more days than Python allows. NumPy 2.0 would wrap it."""
    per_day = _PER_DAY.get(numpy.datetime_data(spans.dtype)[0])
    return per_day is not None and bool(((abs(spans.astype("i8")) >= per_day * 10**9) & ~numpy.isnat(spans)).any())


def _from_nanoseconds(kind: str, count: int) -> Any:
    try:
        span = timedelta(microseconds=count // 1000)
        return duration(span, count % 1000) if kind == "m" else instant(EPOCH + span, None, count % 1000)
    except OverflowError:
        raise OverflowError(_OUT_OF_RANGE) from None


def _time_list(numpy: Any, times: Any) -> list[Any]:
    kind, nanoseconds = times.dtype.kind, None
    if _is_fine_and_odd(numpy, times):
        counts = zip(_in_nanoseconds(numpy, times), numpy.isnat(times), strict=True)
        return [None if is_gap else _from_nanoseconds(kind, count) for count, is_gap in counts]
    times = in_plain_units(numpy, times)
    if numpy.datetime_data(times.dtype)[0] == "ns":
        gaps = numpy.isnat(times)
        microseconds, nanoseconds = numpy.divmod(numpy.where(gaps, 0, times.astype("i8")), 1000)
        times = numpy.where(gaps, _NAT, microseconds).view(f"{kind}8[us]")
    values: list[Any] = times.tolist()
    if int in map(type, values) or (kind == "m" and _is_too_long(numpy, times)):
        raise OverflowError(_OUT_OF_RANGE)
    if nanoseconds is not None:
        for index in numpy.flatnonzero(nanoseconds).tolist():
            value, more = values[index], int(nanoseconds[index])
            values[index] = duration(value, more) if kind == "m" else instant(value, None, more)
    return values


def time_values(numpy: Any, times: Any) -> Any:
    """NumPy's times as Python's, in lists of the same shape. Raises `OverflowError` for one that Python cannot hold."""
    times = numpy.asarray(times)
    values = _time_list(numpy, times.reshape(-1))
    return values if times.ndim == 1 else numpy.array(values, object).reshape(times.shape).tolist()


def to_list(numpy: Any, array: Any) -> Any:
    """NumPy's `tolist`, with times that are never left as integers."""
    is_masked = hasattr(array, "filled")
    if array.dtype.kind in "mM":
        return time_values(numpy, array.filled(numpy.array("NaT", array.dtype)) if is_masked else array)
    return array.tolist()
