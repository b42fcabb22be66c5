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

COPIED = (str, Decimal, Mapping, list, tuple)
"""The classes whose subclasses are copied. So are NumPy's arrays."""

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
        return in_microseconds(numpy, value).tolist()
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


def in_microseconds(numpy: Any, value: Any) -> Any:
    """A NumPy value, with any time in it cut to the precision of Python's own."""
    is_finer = value.dtype.kind in "mM" and numpy.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as")
    return value.astype(f"{value.dtype.kind}8[us]") if is_finer else value
