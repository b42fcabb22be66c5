"""Any column that speaks the Arrow C interface. Numbers, times and strings are read on their own buffers."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from datetime import UTC
from itertools import accumulate
from typing import Any

import numpy as np

from pinfold.backends.native.arrays import address_of
from pinfold.backends.storage import MOST_CATEGORIES, Storage
from pinfold.embed.columns.column import Column, Words, array_storage, array_values, text_words, with_nones
from pinfold.errors import InputError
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


def _numpy_dtype(kind: Any) -> Any:
    """The dtype that has the same bytes, if there is one."""
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return (
            None
            if getattr(kind, "tz", None)
            else np.dtype(f"{'m' if pa.types.is_duration(kind) else 'M'}8[{kind.unit}]")
        )
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_date32(kind):
        letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
        return np.dtype(f"{letter}{kind.byte_width}")
    return None


def _describe(kind: Any) -> tuple[Type, Storage | None]:
    if pa.types.is_dictionary(kind):
        type, values = _describe(kind.value_type)
        return type, values and Storage("dictionary", _numpy_dtype(kind.index_type).str[1:], values=values)
    if (dtype := _numpy_dtype(kind)) is not None:
        type, storage = array_storage(np.empty(0, dtype), masked=False)
        return DATE if pa.types.is_date32(kind) else type, storage
    for test, type, found in _OTHERS:
        if test(kind):
            return type, found
    return OBJECT, None


__all__ = ["ArrowColumn", "pa"]

_OTHERS = [
    (pa.types.is_boolean, BOOL, Storage("dense", "?")),
    (pa.types.is_string, STR, Storage("offsets", "i4")),
    (pa.types.is_large_string, STR, Storage("offsets", "i8")),
    (pa.types.is_string_view, STR, Storage("views", "i8")),
    (pa.types.is_null, NONE, Storage("scalar", "?")),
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
    packed = np.frombuffer(buffer, np.uint8)[first >> 3 : first + count + 7 >> 3]
    return np.unpackbits(~packed if inverted else packed, bitorder="little")[first & 7 :][:count].view("?")


def _mask(array: Any, buffers: list[Any]) -> Any:
    return (
        np.zeros(len(array), "?") if buffers[0] is None else _bits(buffers[0], array.offset, len(array), inverted=True)
    )


def _words(array: Any, storage: Storage, buffers: list[Any]) -> Words:
    if storage.form == "scalar":
        return [0], None
    if storage.values:
        words, kept = _words(array.dictionary, storage.values, array.dictionary.buffers())
        count = [len(array.dictionary)] * (storage.form == "categories")
        return [buffers[1].address + array.offset * int(storage.dtype[1:]), *count, *words], kept
    if storage.dtype == "?":
        items = _bits(buffers[1], array.offset, len(array))
        return [address_of(items)], items
    start = buffers[1].address + array.offset * (16 if storage.form == "views" else int(storage.dtype[1:]))
    if storage.form == "offsets":
        return text_words(start, buffers[2] or b"")
    if storage.form == "views":
        table = np.array([buffer.address if buffer else 0 for buffer in buffers[2:]] or [0], "i8")
        return [start, address_of(table)], table
    return [start], None


class ArrowColumn(Column):
    def __init__(self, given: Any, nullable: bool = False) -> None:
        """With `nullable`, its type allows None even if it holds no null."""
        column = (
            given
            if isinstance(given, pa.ChunkedArray)
            else pa.chunked_array([given] if isinstance(given, pa.Array) else given)
        )
        if isinstance(column.type, pa.BaseExtensionType):
            column = column.cast(column.type.storage_type)
        chunks = [chunk for chunk in column.chunks if len(chunk)]
        kind = column.type
        if pa.types.is_date64(kind):
            chunks, kind = [chunk.cast(pa.date32(), safe=False) for chunk in chunks], pa.date32()
        elif pa.types.is_dictionary(kind) and any(c.dictionary.null_count or not len(c.dictionary) for c in chunks):
            kind = kind.value_type
            chunks = [pa.array(chunk.to_pylist(), kind) for chunk in chunks]
        self.chunks = chunks
        self.edges = [0, *accumulate(map(len, chunks))]
        self.length = self.edges[-1]
        type, storage = _describe(kind)
        if type is STR and storage and storage.values and all(len(c.dictionary) <= MOST_CATEGORIES for c in chunks):
            storage = storage._replace(form="categories")
        masked = type is not NONE and (nullable or any(chunk.null_count for chunk in chunks))
        self.type = optional(type) if masked else type
        self.storage = storage and storage._replace(masked=masked)

    def _rows(self, start: int, stop: int) -> Any:
        index = bisect_right(self.edges, start) - 1
        return self.chunks[index].slice(start - self.edges[index], stop - start)

    def words(self, start: int, stop: int) -> Words:
        assert self.storage
        array = self._rows(start, stop)
        buffers = array.buffers()
        words, kept = _words(array, self.storage, buffers)
        if not self.storage.masked:
            return words, kept
        mask = _mask(array, buffers)
        return [address_of(mask), *words], (mask, kept)

    def values(self, start: int, stop: int) -> list[Any]:
        return python_values(self._rows(start, stop))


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
