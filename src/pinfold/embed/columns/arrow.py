"""Any column that speaks the Arrow C interface. Numbers, times and strings are read on their own buffers."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any
from uuid import UUID

import numpy as np

from pinfold.boundary.storage import MOST_CATEGORIES, Storage
from pinfold.embed.columns.column import Column, SharedValue, with_nones
from pinfold.embed.columns.numpy import array_values, describe
from pinfold.errors import InputError
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.optionals import NONE, optional
from pinfold.packs.values.instants import instant, zone_named
from pinfold.packs.values.pytypes import NAIVE, UNKNOWN, PyType, Record, container, of
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, DICT, LIST, OBJECT, STR
from pinfold.semantics import Type

try:
    import pyarrow as pa
except ImportError:
    raise InputError.of(
        ImportError, "Arrow, Polars and pandas extension columns need the extra pinfold[frames]"
    ) from None

__all__ = ["from_arrow", "pa"]

_FORMATS = dict(zip(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"), "cCsSiIlLefg", strict=True))
"""The format strings of Arrow's C interface, by dtype."""


def numpy_dtype(kind: Any) -> Any:
    """The dtype that has the same bytes, if there is one."""
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        letter = "m" if pa.types.is_duration(kind) else "M"
        return None if getattr(kind, "tz", None) else np.dtype(f"{letter}8[{kind.unit}]")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_date32(kind):
        letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
        return np.dtype(f"{letter}{kind.byte_width}")
    return None


def _format(kind: Any, dtype: Any) -> str:
    if pa.types.is_date32(kind):
        return "tdD"
    if dtype.kind in "mM":
        return f"tD{kind.unit[0]}" if dtype.kind == "m" else f"ts{kind.unit[0]}:"
    return _FORMATS[dtype.str[1:]]


@lru_cache(maxsize=256)
def _describe(kind: Any) -> tuple[Type, Storage | None]:
    if pa.types.is_dictionary(kind):
        (type, values), codes = _describe(kind.value_type), _describe(kind.index_type)[1]
        return type, codes._replace(layout="dictionary", values=values) if codes and values else None
    if (dtype := numpy_dtype(kind)) is not None:
        type, storage = describe(dtype)
        return DATE if pa.types.is_date32(kind) else type, storage._replace(format=_format(kind, dtype))
    return next(((type, storage) for test, type, storage in _OTHERS if test(kind)), (OBJECT, None))


_OTHERS = [
    (pa.types.is_boolean, BOOL, Storage("dense", "?", format="b")),
    (pa.types.is_string, STR, Storage("offsets", "i4", format="u")),
    (pa.types.is_large_string, STR, Storage("offsets", "i8", format="U")),
    (pa.types.is_string_view, STR, Storage("views", "i8", format="vu")),
    (pa.types.is_timestamp, DATETIME, None),
    (pa.types.is_decimal, DECIMAL, None),
    (pa.types.is_struct, DICT, None),
    (pa.types.is_map, DICT, None),
    (lambda kind: _is_list(kind), LIST, None),
]


_OPAQUE = (
    pa.types.is_time,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
)
"""Tests for the types whose values a formula can only pass on."""


def _bits(buffer: Any, first: int, count: int, inverted: bool = False) -> Any:
    packed = np.frombuffer(buffer, np.uint8)[first >> 3 : (first + count + 7) >> 3]
    return np.unpackbits(~packed if inverted else packed, bitorder="little")[first & 7 :][:count].view("?")


def _mask(array: Any, buffers: list[Any]) -> Any:
    return (
        np.zeros(len(array), "?") if buffers[0] is None else _bits(buffers[0], array.offset, len(array), inverted=True)
    )


def _needs_decoding(column: Any) -> bool:
    """Whether it is a dictionary that a kernel cannot index: of bits, or with a null or nothing among its values."""
    if not pa.types.is_dictionary(column.type):
        return False
    dictionaries = [chunk.dictionary for chunk in column.chunks if len(chunk)]
    return pa.types.is_boolean(column.type.value_type) or any(each.null_count or not len(each) for each in dictionaries)


def _is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


@lru_cache(maxsize=256)
def _detail(kind: Any) -> PyType:
    """All that an Arrow type says of its values. What lies inside one may always be null."""
    if pa.types.is_dictionary(kind):
        return _detail(kind.value_type)
    if pa.types.is_null(kind):
        return of(NONE)
    if any(test(kind) for test in _OPAQUE):
        return UNKNOWN._replace(opaque=frozenset({kind}))
    if getattr(kind, "extension_name", None) == "arrow.uuid":
        return UNKNOWN._replace(opaque=frozenset({UUID}))
    found = of(DATE if pa.types.is_date64(kind) else _describe(kind)[0])
    if pa.types.is_timestamp(kind):
        if kind.tz:
            zone_named(kind.tz)  # Refuses the whole column if there is no such zone.
        return found._replace(zone=kind.tz or NAIVE)
    if pa.types.is_decimal(kind):
        return found._replace(scale=max(kind.scale, 0))
    if pa.types.is_map(kind):
        return container(DICT, _detail(kind.item_type).or_none(), _detail(kind.key_type))
    if pa.types.is_struct(kind):
        record = Record("struct")
        record.fields = {field.name: _detail(field.type).or_none() for field in kind}
        return found._replace(record=record)
    return container(LIST, _detail(kind.value_type).or_none()) if _is_list(kind) else found


def _plain(array: Any) -> Any:
    """An array with the same meaning in a type that formulas read. Raises `TypeError` if its meaning is not known."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name not in _EXTENSIONS:
            raise TypeError(f"formulas do not know what its type, {kind.extension_name}, means")
        return _EXTENSIONS[kind.extension_name](array)
    if not pa.types.is_date64(kind):
        return array
    days = np.frombuffer(array.buffers()[1] or b"", "i8", len(array), 8 * array.offset) // 86_400_000
    return pa.array(days.clip(-(2**31), 2**31 - 1).astype("i4"), pa.date32(), mask=_mask(array, array.buffers()))


_EXTENSIONS = {
    "arrow.bool8": lambda array: array.storage.cast(pa.bool_()),
    "arrow.json": lambda array: array.storage,
    "arrow.uuid": lambda array: array,
}


def _categories(dictionary: Any) -> list[Any]:
    """The values of a dictionary, but for those that cannot be read. The rows that have one of those fail."""
    try:
        return python_values(dictionary)
    except (OverflowError, pa.ArrowException, ValueError):
        half = len(dictionary) // 2
        return _categories(dictionary[:half]) + _categories(dictionary[half:]) if half else []


def _decoded(chunk: Any) -> Any:
    """A dictionary array as an array of its values. Arrow has no `take` for string views."""
    values = chunk.dictionary
    return (values.cast(pa.large_string()) if pa.types.is_string_view(values.type) else values).take(chunk.indices)


def _order_of(column: Any) -> tuple[Any, ...]:
    """The categories of an ordered dictionary. A chunk may have only the first few of them."""
    orders = sorted({tuple(_categories(chunk.dictionary)) for chunk in column.chunks}, key=len) or [()]
    if any(order != orders[-1][: len(order)] for order in orders):
        raise TypeError("its chunks give its ordered categories different orders")
    return orders[-1]


def from_arrow(given: Any, nullable: bool = False) -> Column:
    """The column of an Arrow array or stream. With `nullable`, its type allows None even if it holds no null."""
    if isinstance(given, pa.ChunkedArray):
        column = given
    else:
        column = pa.chunked_array(given if hasattr(given, "__arrow_c_stream__") else [pa.array(given)])
    as_given, kind, order = column, column.type, None
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_date64(kind):
        column = pa.chunked_array(list(map(_plain, column.chunks or [pa.nulls(0, kind)])))
    elif pa.types.is_dictionary(kind) and kind.ordered:
        chunks = [pa.DictionaryArray.from_arrays(each.indices, each.dictionary, safe=False) for each in column.chunks]
        order, column = _order_of(column), pa.chunked_array(chunks, pa.dictionary(kind.index_type, kind.value_type))
    if _needs_decoding(column):
        column = pa.chunked_array(list(map(_decoded, column.chunks or [pa.nulls(0, column.type)])))
    if pa.types.is_null(column.type):
        return SharedValue(None, NONE, len(column))
    found = ArrowColumn(column, nullable)
    found.is_operand = column is as_given and column.num_chunks == 1 and not nullable
    found.detail = _detail(column.type) if order is None else _detail(column.type)._replace(order=order)
    return found


class ArrowColumn(Column):
    """An Arrow column in any number of chunks."""

    def __init__(self, column: Any, nullable: bool) -> None:
        self.chunks = chunks = [chunk for chunk in column.chunks if len(chunk)]
        self.edges = [0, *accumulate(map(len, chunks))]
        self.length = self.edges[-1]
        type, storage = _describe(column.type)
        if type is STR and storage and storage.values and all(len(c.dictionary) <= MOST_CATEGORIES for c in chunks):
            storage = storage._replace(layout="categories")
        masked = nullable or column.null_count > 0
        self.type = optional(type) if masked else type
        self.storage = storage._replace(masked=True) if storage and masked else storage

    def arrow_chunks(self) -> list[Any]:
        return self.chunks

    def arrow_rows(self, start: int, stop: int) -> Any:
        index = bisect_right(self.edges, start) - 1
        chunk = self.chunks[index]
        return chunk if stop - start == len(chunk) else chunk.slice(start - self.edges[index], stop - start)

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        return pa.chunked_array([self.arrow_rows(start, stop)])

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        try:
            return python_values(self.arrow_rows(start, stop))
        except (pa.ArrowException, ValueError) as error:
            raise TypeError(f"a value of type {self.chunks[0].type} cannot be read: {error}") from None

    def size(self) -> int:
        return sum(chunk.nbytes for chunk in self.chunks)


def python_values(array: Any) -> list[Any]:
    """An array's values. Raises `TypeError` or `OverflowError` for one that Python cannot hold."""
    array = _plain(array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        codes = python_values(array.indices)
        if len(array.dictionary) <= 4 * len(codes):
            with suppress(OverflowError):  # It may be in an entry that these rows do not use.
                return list(map(dict(enumerate(python_values(array.dictionary))).get, codes))
        return [None if code is None else python_values(array.dictionary.slice(code, 1))[0] for code in codes]
    dtype = numpy_dtype(kind)
    if dtype is not None:
        buffers = array.buffers()
        items = np.frombuffer(buffers[1], dtype, len(array), array.offset * dtype.itemsize)
        mask = _mask(array, buffers) if array.null_count else None
        return array_values(items.astype("M8[D]") if pa.types.is_date32(kind) else items, mask)
    if pa.types.is_boolean(kind):
        buffers = array.buffers()
        return with_nones(_bits(buffers[1], array.offset, len(array)).tolist(), _mask(array, buffers))
    if _describe(kind)[0] is STR:
        return array.to_numpy(zero_copy_only=False).tolist()  # type: ignore[no-any-return]
    if pa.types.is_timestamp(kind):
        zone, times = zone_named(kind.tz), python_values(array.view(pa.timestamp(kind.unit)))
        return [time and instant(time, zone, getattr(time, "nanosecond", 0)) for time in times]
    if pa.types.is_struct(kind) or pa.types.is_map(kind) or _is_list(kind):
        return with_nones(_nested_values(array), _mask(array, array.buffers()))
    return array.to_pylist()  # type: ignore[no-any-return]


def _nested_values(array: Any) -> list[Any]:
    """The dicts or lists of an array, whose parts are read as columns are. A null gives anything."""
    kind = array.type
    if pa.types.is_struct(kind):
        names, columns = [field.name for field in kind], map(python_values, array.flatten())
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)] or [{} for _ in array]
    if pa.types.is_fixed_size_list(kind):
        edges = [(array.offset + row) * kind.list_size for row in range(len(array) + 1)]
    else:
        edges = array.offsets.to_pylist() if len(array) else [0]
    first, inner = edges[0], array.values.slice(edges[0], edges[-1] - edges[0])
    is_map = pa.types.is_map(kind)
    items = list(zip(*map(python_values, inner.flatten()), strict=True)) if is_map else python_values(inner)
    rows = [items[start - first : stop - first] for start, stop in pairwise(edges)]
    return list(map(dict, rows)) if is_map else rows
