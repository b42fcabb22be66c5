"""The families of tables, and how each holds the columns that it is given back."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from pinfold.boundary.storage import ResultStorage
from pinfold.embed.columns.column import machine_dtype
from pinfold.embed.columns.frames import arrow
from pinfold.embed.columns.result_types import MOST_DIGITS, SEQUENCES, column_type, digits_of, is_mixture, scale_of
from pinfold.errors import InputError
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.values.instants import zone_named
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, DICT, LIST, STR, TIMEDELTA
from pinfold.packs.words import W64
from pinfold.semantics import Type

PLAIN = {BOOL: "?", W64: "i8", F64: "f8", DATE: "M8[D]", DATETIME: "M8[us]", TIMEDELTA: "m8[us]"}
"""The types that have an array of their own in every family, with NumPy's dtype for each."""

_NOT_IN_POLARS = re.compile(r"decimal256|struct<>|tz=(?![+-](0\d|1[0-2]):00])[+-]")
"""Arrow's types at which, at any depth, some version of Polars fails or panics."""

Wrapper = Callable[[Sequence[Any]], Any]
"""Makes a column of a kernel's outcome, which is the buffers of all the results and then the number of rows."""
Assembler = Callable[[list[Any], Any], Any]
"""Makes what the host gets of the columns and the table's extent."""


class Family:
    """NumPy's family, whose table is a dict. The others override what they do differently."""

    has_decimals = False
    """It has types for decimals, and for lists of them, that fix their scale."""
    extent: Callable[[Any], Any] | None = None
    """Gives what the result takes over from a table whose columns are plain vectors, if it takes anything."""

    def storage(self, type: Type, nullable: bool) -> ResultStorage | None:
        dtype = PLAIN.get(type) or machine_dtype(type)
        return ResultStorage(dtype, nullable, bits=False) if dtype else None

    def wrapper(self, type: Type, nullable: bool, at: int) -> Wrapper:
        """For the result whose buffers start at index `at`: its mask if it is nullable, and then its items."""
        return (lambda outcome: np.ma.MaskedArray(outcome[at + 1], outcome[at])) if nullable else itemgetter(at)

    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        return np.fromiter(values, object, len(values))

    def copies(self, values: Sequence[Any]) -> bool:
        """Whether a column holds a copy of such objects for each row, and not a reference."""
        return False

    def assembler(self, source_class: type, labels: Sequence[str] | None) -> Assembler:
        def assemble(columns: list[Any], shape: Any) -> Any:
            if shape and len(shape) > 1:
                columns = [column.reshape(shape) for column in columns]
            return columns[0] if labels is None else dict(zip(labels, columns, strict=True))

        return assemble


class _Pandas(Family):
    extent = attrgetter("index")

    def wrapper(self, type: Type, nullable: bool, at: int) -> Wrapper:
        arrays = sys.modules["pandas"].arrays
        masked = {BOOL: arrays.BooleanArray, W64: arrays.IntegerArray, F64: arrays.FloatingArray}.get(type)

        def wrap(outcome: Sequence[Any]) -> Any:
            items = outcome[at + nullable]
            if nullable:
                if masked:
                    return masked(items, outcome[at])
                items[outcome[at]] = "NaT"
            return items.astype(object) if type is DATE else items  # pandas has no dtype of its own for a day.

        return wrap

    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        pandas, objects = sys.modules["pandas"], super().from_objects(values, type, inferred)
        if type is DATETIME and inferred.zone:
            universal = _objects_to_arrow(values, type, inferred).cast("timestamp[us]").to_numpy(zero_copy_only=False)
            return pandas.array(universal).tz_localize("UTC").tz_convert(zone_named(inferred.zone))
        with suppress(UnicodeEncodeError):  # Its own strings hold no lone surrogate.
            return pandas.array(objects, "str") if type is STR and pandas.__version__ >= "3" else objects
        return objects

    def copies(self, values: Sequence[Any]) -> bool:
        return all(value is None or type(value) is str for value in values)

    def assembler(self, source_class: type, labels: Sequence[str] | None) -> Assembler:
        pandas = sys.modules["pandas"]

        def series(column: Any, index: Any) -> Any:
            """pandas would guess another dtype for objects."""
            return pandas.Series(column, index, object if column.dtype == object else None, copy=False)

        def frame(columns: list[Any], index: Any) -> Any:
            kept = [series(column, index) if column.dtype == object else column for column in columns]
            return pandas.DataFrame(dict(zip(labels or (), kept, strict=True)), index, copy=False)

        return frame if labels is not None else lambda columns, index: series(columns[0], index)


class _Arrow(Family):
    has_decimals = True

    def storage(self, type: Type, nullable: bool) -> ResultStorage | None:
        if type not in PLAIN:
            return super().storage(type, nullable)
        return ResultStorage("i4" if type is DATE else str(machine_dtype(type)), nullable, bits=True)

    def wrapper(self, type: Type, nullable: bool, at: int) -> Wrapper:
        pa = arrow().pa
        kind, from_buffers, buffer = pa.from_numpy_dtype(np.dtype(PLAIN[type])), pa.Array.from_buffers, pa.py_buffer

        if nullable:
            return lambda outcome: from_buffers(kind, outcome[-1], [buffer(outcome[at]), buffer(outcome[at + 1])])
        return lambda outcome: from_buffers(kind, outcome[-1], [None, buffer(outcome[at])])

    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        try:
            return _objects_to_arrow(values, type, inferred)
        except (arrow().pa.ArrowException, ArithmeticError, ValueError, TypeError) as error:
            raise InputError.of(TypeError, f"the results do not fit one Arrow column: {error}") from None

    def copies(self, values: Sequence[Any]) -> bool:
        return True

    def assembler(self, source_class: type, labels: Sequence[str] | None) -> Assembler:
        pa = arrow().pa
        if labels is not None:
            table, names = pa.RecordBatch if issubclass(source_class, pa.RecordBatch) else pa.Table, list(labels)
            return lambda columns, extent: table.from_arrays(columns, names)
        if issubclass(source_class, pa.Table):
            return lambda columns, extent: pa.chunked_array(columns)
        return lambda columns, extent: columns[0]


class _Polars(_Arrow):
    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        """An Arrow array, or the list itself where Polars must hold objects."""
        if is_mixture(inferred):
            return values
        with suppress(InputError):
            array = super().from_objects(values, type, inferred)
            if not _NOT_IN_POLARS.search(str(array.type)):
                return array
        return values

    def assembler(self, source_class: type, labels: Sequence[str] | None) -> Assembler:
        polars = sys.modules["polars"]

        make, objects = polars.Series, polars.Object

        def series(name: str, column: Any) -> Any:
            return make(name, column, objects) if type(column) is list else make(name, column)

        if labels is None:
            return lambda columns, extent: series("", columns[0])
        if "" in labels:  # In a list, a series with no name would be given one.
            return lambda columns, extent: polars.DataFrame(
                dict(zip(labels, map(series, labels, columns), strict=True))
            )
        return lambda columns, extent: polars.DataFrame(list(map(series, labels, columns)))


def _arrow_type(type: PyType) -> Any:
    """Arrow's type for values of that type, or None if only they can say."""
    pa, found = arrow().pa, column_type(type)
    if found in SEQUENCES:
        item = _arrow_type(type.item) if type.item else None
        return None if item is None else pa.list_(item)
    if found is DICT and type.record:
        fields = [(name, _arrow_type(each)) for name, each in type.record.fields.items()]
        return None if any(kind is None for _, kind in fields) else pa.struct(fields)
    if found is DICT:
        key, item = (_arrow_type(each) if each else None for each in (type.key, type.item))
        return None if key is None or item is None else pa.map_(key, item)
    if found is DECIMAL:
        return (pa.decimal128 if digits_of(type) == MOST_DIGITS else pa.decimal256)(digits_of(type), scale_of(type))
    if found is DATETIME:
        return None if type.zone is None else pa.timestamp("us", type.zone or None)
    return pa.string() if found is STR else pa.from_numpy_dtype(np.dtype(PLAIN[found])) if found in PLAIN else None


def _objects_to_arrow(items: list[Any], item_type: Type, inferred: PyType) -> Any:
    pa = arrow().pa
    if item_type is STR:
        return pa.array(items, pa.large_string())
    if (known := _arrow_type(inferred)) is not None:
        with suppress(pa.ArrowException, TypeError):  # An item has a class that the host did not declare.
            return pa.array(items, known)
    if (
        len(
            {
                (isinstance(item, datetime), getattr(item, "tzinfo", None) is None)
                for item in items
                if isinstance(item, date)
            }
        )
        > 1
    ):
        raise TypeError("they mix dates, times without a zone and times with one")
    array = pa.array(items)
    if pa.types.is_decimal128(array.type) or (item_type is DECIMAL and pa.types.is_null(array.type)):
        return array.cast(pa.decimal128(38, getattr(array.type, "scale", 0)))
    return array.cast(pa.list_(pa.null())) if item_type is LIST and pa.types.is_null(array.type) else array


NUMPY = Family()
FAMILIES = {None: NUMPY, "pandas": _Pandas(), "pyarrow": _Arrow(), "polars": _Polars()}
