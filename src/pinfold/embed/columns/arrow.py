"""Any column that speaks the Arrow C interface. Numbers, times and strings are read on their own buffers."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from datetime import UTC
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from pinfold.boundary.storage import MOST_CATEGORIES, Storage
from pinfold.embed.columns.column import Column, SharedValue, with_nones
from pinfold.embed.columns.numpy import array_values, describe
from pinfold.errors import InputError
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.optionals import NONE, optional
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


def _numpy_dtype(kind: Any) -> Any:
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
    if (dtype := _numpy_dtype(kind)) is not None:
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
    (
        lambda kind: pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind),
        LIST,
        None,
    ),
]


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


def from_arrow(given: Any, nullable: bool = False) -> Column:
    """The column of an Arrow array or stream. With `nullable`, its type allows None even if it holds no null."""
    if isinstance(given, pa.ChunkedArray):
        column = given
    else:
        column = pa.chunked_array(given if hasattr(given, "__arrow_c_stream__") else [pa.array(given)])
    as_given = column
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.cast(column.type.storage_type)
    if pa.types.is_date64(column.type):
        column = column.cast(pa.date32(), safe=False)
    elif _needs_decoding(column):
        kind = column.type.value_type
        column = pa.chunked_array([pa.array(chunk.to_pylist(), kind) for chunk in column.chunks], kind)
    if pa.types.is_null(column.type):
        return SharedValue(None, NONE, len(column))
    found = ArrowColumn(column, nullable)
    found.is_operand = column is as_given and column.num_chunks == 1 and not nullable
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

    def _rows(self, start: int, stop: int) -> Any:
        index = bisect_right(self.edges, start) - 1
        chunk = self.chunks[index]
        return chunk if stop - start == len(chunk) else chunk.slice(start - self.edges[index], stop - start)

    def operand(self, start: int, stop: int, execution: Execution) -> Any:
        return pa.chunked_array([self._rows(start, stop)])

    def values(self, start: int, stop: int, execution: Execution) -> list[Any]:
        try:
            return python_values(self._rows(start, stop))
        except (pa.ArrowException, KeyError) as error:  # A time zone that is not known is a KeyError.
            raise TypeError(f"a value of type {self.chunks[0].type} cannot be read: {error}") from None

    def size(self) -> int:
        return sum(chunk.nbytes for chunk in self.chunks)


def python_values(array: Any) -> list[Any]:
    kind = array.type
    if pa.types.is_dictionary(kind):
        codes = python_values(array.indices)
        if len(array.dictionary) <= 4 * len(codes):
            with suppress(OverflowError):  # It may be in an entry that these rows do not use.
                return list(map(dict(enumerate(python_values(array.dictionary))).get, codes))
        return [None if code is None else python_values(array.dictionary.slice(code, 1))[0] for code in codes]
    dtype = _numpy_dtype(kind)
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
        zone = pa.scalar(0, pa.timestamp("s", kind.tz)).as_py().tzinfo
        times = python_values(array.view(pa.timestamp(kind.unit)))
        return [time and time.replace(tzinfo=UTC).astimezone(zone) for time in times]
    return array.to_pylist()  # type: ignore[no-any-return]
