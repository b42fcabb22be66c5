"""The families of tables, and how each holds the columns that it is given back."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from pinfold.boundary.storage import ResultStorage
from pinfold.embed.columns.arrow_import import arrow_module
from pinfold.embed.columns.column import machine_dtype
from pinfold.embed.columns.result_types import PLAIN, is_mixture, is_uuid, mixture_in
from pinfold.errors import InputError
from pinfold.packs.bools import BOOL
from pinfold.packs.floats import F64
from pinfold.packs.values.host_values import is_unequal_to_plain, within
from pinfold.packs.values.instants import elapsed, zone_named
from pinfold.packs.values.pytypes import PyType
from pinfold.packs.values.types import DATE, DATETIME, MICROSECOND, STR
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64
from pinfold.semantics import Type

_NAT = -(2**63)
_NOT_IN_POLARS = re.compile(r"decimal256|struct<>|tz=(?![+-](0\d|1[0-2]):00])[+-]")
"""Arrow's types at which, at any depth, some version of Polars fails or panics."""

Wrapper = Callable[[Sequence[Any]], Any]
"""Makes a column of a kernel's outcome, which is the buffers of all the results and then the number of rows."""
Assembler = Callable[[list[Any], Any], Any]
"""Makes what the host gets of the columns and the table's extent."""


class Family:
    """NumPy's family, whose table is a dict. The others override what they do differently."""

    has_arrow_types = False
    """Its columns are Arrow's, which have types for decimals, lists and dicts."""
    extent: Callable[[Any], Any] | None = None
    """Gives what the result takes over from a table whose columns are plain vectors, if it takes anything."""

    def storage(self, type: Type, nullable: bool) -> ResultStorage | None:
        dtype = PLAIN.get(type) or machine_dtype(type)
        return ResultStorage(dtype, nullable, bits=False) if dtype else None

    def wrapper(self, type: Type, nullable: bool, at: int) -> Wrapper:
        """For the result whose buffers start at index `at`: its mask if it is nullable, and then its items."""
        return (lambda outcome: np.ma.MaskedArray(outcome[at + 1], outcome[at])) if nullable else itemgetter(at)

    def require_column_for(self, result: PyType, what: str) -> None:
        """Raise `InputError` if the family has no column for values of that type."""

    def holds_as_objects(self, result: PyType) -> bool:
        """Whether the type alone shows that only a column of objects will do."""
        return is_mixture(result) or is_unequal_to_plain(result) or result.opaque is not None

    def objects(self, values: list[Any]) -> Any:
        return np.fromiter(values, object, len(values))

    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        """A column of values that `fit_for` has seen to."""
        return self.objects(values)

    def has_arrow_text(self) -> bool:
        """Whether a column of strings is made of Arrow's."""
        return self.has_arrow_types

    def zoned(self, mask: Any, items: Any, rows: int, zone: str) -> Any:
        """A column of instants, from the buffers of their times in UTC. NumPy has none."""
        raise NotImplementedError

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
        pandas, objects = sys.modules["pandas"], self.objects(values)
        if type is DATETIME and inferred.zone:
            ticks = [_NAT if time is None else elapsed(time) // MICROSECOND for time in values]
            return self.zoned([], np.array(ticks, "i8").view("M8[us]"), len(values), inferred.zone)
        with suppress(UnicodeEncodeError):  # Its own strings hold no lone surrogate.
            return pandas.array(objects, "str") if type is STR and self.has_arrow_text() else objects
        return objects

    def has_arrow_text(self) -> bool:
        return bool(sys.modules["pandas"].__version__ >= "3")

    def zoned(self, mask: Any, items: Any, rows: int, zone: str) -> Any:
        items[mask] = "NaT"
        return sys.modules["pandas"].array(items, copy=False).tz_localize("UTC").tz_convert(zone_named(zone))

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
    has_arrow_types = True

    def storage(self, type: Type, nullable: bool) -> ResultStorage | None:
        if type not in PLAIN:
            return super().storage(type, nullable)
        return ResultStorage("i4" if type is DATE else str(machine_dtype(type)), nullable, bits=True)

    def wrapper(self, type: Type, nullable: bool, at: int) -> Wrapper:
        pa = arrow_module().pa
        kind, from_buffers, buffer = pa.from_numpy_dtype(np.dtype(PLAIN[type])), pa.Array.from_buffers, pa.py_buffer

        if nullable:
            return lambda outcome: from_buffers(kind, outcome[-1], [buffer(outcome[at]), buffer(outcome[at + 1])])
        return lambda outcome: from_buffers(kind, outcome[-1], [None, buffer(outcome[at])])

    def require_column_for(self, result: PyType, what: str) -> None:
        if mixture := mixture_in(result):
            raise InputError.of(
                TypeError,
                f"{what} may mix {_kinds_in(mixture)}, which do not fit one Arrow column; "
                'convert them to one type, as with str(), or pass into="numpy"',
            )

    def holds_as_objects(self, result: PyType) -> bool:
        return False

    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        try:
            return arrow_module("arrow_results").to_arrow(values, type, inferred)
        except (arrow_module().pa.ArrowException, ArithmeticError, ValueError, TypeError) as error:
            raise InputError.of(TypeError, f"the results do not fit one Arrow column: {error}") from None

    def zoned(self, mask: Any, items: Any, rows: int, zone: str) -> Any:
        pa = arrow_module().pa
        return pa.Array.from_buffers(pa.timestamp("us", zone), rows, [pa.py_buffer(mask), pa.py_buffer(items)])

    def copies(self, values: Sequence[Any]) -> bool:
        return True

    def assembler(self, source_class: type, labels: Sequence[str] | None) -> Assembler:
        pa = arrow_module().pa
        if labels is not None:
            table, names = pa.RecordBatch if issubclass(source_class, pa.RecordBatch) else pa.Table, list(labels)
            return lambda columns, extent: table.from_arrays(columns, names)
        if issubclass(source_class, pa.Table):
            return lambda columns, extent: pa.chunked_array(columns)
        return lambda columns, extent: columns[0]


class _Polars(_Arrow):
    def require_column_for(self, result: PyType, what: str) -> None:
        pass

    def holds_as_objects(self, result: PyType) -> bool:
        return bool(mixture_in(result)) or any(map(is_uuid, within(result)))

    def objects(self, values: list[Any]) -> Any:
        return values

    def from_objects(self, values: list[Any], type: Type, inferred: PyType) -> Any:
        """An Arrow array, or the list itself where Polars must hold objects."""
        with suppress(InputError):
            array = super().from_objects(values, type, inferred)
            if not _NOT_IN_POLARS.search(str(array.type)):
                return array
        return values

    def assembler(self, source_class: type, labels: Sequence[str] | None) -> Assembler:
        polars = sys.modules["polars"]

        make, objects = polars.Series, polars.Object

        def series(name: str, column: Any) -> Any:
            if type(column) is not list:
                return make(name, column)
            if isinstance(next((each for each in column if each is not None), None), Enum):
                return make(name, [object(), *column], objects)[1:]  # Polars would read `.value` of every item.
            return make(name, column, objects)

        if labels is None:
            return lambda columns, extent: series("", columns[0])
        if "" in labels:  # In a list, a series with no name would be given one.
            return lambda columns, extent: polars.DataFrame(
                dict(zip(labels, map(series, labels, columns), strict=True))
            )
        return lambda columns, extent: polars.DataFrame(list(map(series, labels, columns)))


def _kinds_in(mixture: PyType) -> str:
    if mixture.present == {DATETIME}:
        return "times with a zone and without"
    kinds = mixture.opaque or mixture.present
    names = (
        STANDARD.name_of(each) if isinstance(each, Type) else getattr(each, "__name__", str(each)) for each in kinds
    )
    return " and ".join(sorted(names))


NUMPY = Family()
FAMILIES = {None: NUMPY, "pandas": _Pandas(), "pyarrow": _Arrow(), "polars": _Polars()}
