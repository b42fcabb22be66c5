"""Collects one result for each row, and hands the column back in the table's own family."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np

from pinfold.backends.native.arrays import address_of
from pinfold.embed.columns.column import DTYPES, machine_dtype
from pinfold.embed.columns.tables import Table
from pinfold.errors import InputError
from pinfold.packs.optionals import NONE, payload_of
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, LIST, STR, TIMEDELTA
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Type

_TIMES = {DATE: "M8[D]", DATETIME: "M8[us]", TIMEDELTA: "m8[us]"}


class Output:
    """`items` is an array of what machine code holds, or else a list of objects. `mask` is true for None."""

    def __init__(self, type: Type, rows: int, native: bool, may_fail: bool) -> None:
        self.type = payload = payload_of(type)
        self.is_optional = payload is not type
        # Python may give a datetime with a zone, which no array holds.
        dtype = machine_dtype(payload) if native or payload in (DATE, TIMEDELTA) else DTYPES.get(payload)
        self.items: Any = (np.zeros if may_fail else np.empty)(rows, dtype) if dtype else [None] * rows
        self.mask: Any = np.zeros(rows, "?") if dtype and (self.is_optional or may_fail) else None
        self.nullable = self.is_optional or may_fail

    def words(self, start: int) -> list[int]:
        if self.type is NONE:
            return []
        items = address_of(self.items) + start * self.items.itemsize
        return [address_of(self.mask) + start, items] if self.is_optional else [items]

    def put(self, start: int, values: Sequence[Any]) -> None:
        stop = start + len(values)
        if isinstance(self.items, list):
            self.items[start:stop] = values
            return
        if self.mask is not None:
            self.mask[start:stop] = [value is None for value in values]
            values = [self.type.zero if value is None else value for value in values]
        self.items[start:stop] = list(map(self.type.encode, values)) if self.type.carrier else values

    def settle(self) -> None:
        """Give objects a plain dtype where all of them fit one, and give a kernel's words their meaning."""
        if not isinstance(self.items, list):
            if self.type.decode:
                self.items, self.mask = (
                    [None if v is None else self.type.decode(v) for v in self.masked().tolist()],
                    None,
                )
            elif self.type in _TIMES:
                self.items = self.items.view(_TIMES[self.type])
            return
        values = self.items
        classes = set(map(type, values))
        present = classes - {type(None)}
        found = STANDARD.classes.get(present.pop()) if len(present) == 1 else None if present else self.type
        if found is DATETIME and any(isinstance(value, datetime) and value.tzinfo for value in values):
            return
        self.type = found or self.type
        if found in DTYPES or (
            found in _TIMES and (found is not TIMEDELTA or all(v is None or found.holds(v) for v in values))
        ):
            assert found
            self.items = np.empty(len(values), machine_dtype(found))
            self.mask = np.zeros(len(values), "?") if self.nullable or type(None) in classes else None
            self.put(0, values)
            self.settle()

    def masked(self) -> Any:
        return self.items if self.mask is None else np.ma.MaskedArray(self.items, self.mask)

    def objects(self) -> Any:
        return np.fromiter(self.items, object, len(self.items))


def _to_numpy(output: Output, table: Table, name: str | None) -> Any:
    array = output.objects() if isinstance(output.items, list) else output.masked()
    return array.reshape(table.shape) if table.shape and len(table.shape) > 1 else array


def _to_pandas(output: Output, table: Table, name: str | None) -> Any:
    import pandas as pd

    items, mask = output.items, output.mask
    if isinstance(items, list):
        return pd.Series(
            output.objects(), table.index, "str" if output.type is STR and pd.__version__ >= "3" else object, name
        )
    if items.dtype.kind in "mM":
        if mask is not None:
            items[mask] = "NaT"
        if output.type is DATE:  # pandas has no dtype of its own for a day.
            return pd.Series(items.astype(object), table.index, object, name)
    elif mask is not None:
        items = {"b": pd.arrays.BooleanArray, "i": pd.arrays.IntegerArray, "f": pd.arrays.FloatingArray}[
            items.dtype.kind
        ](items, mask)
    return pd.Series(items, table.index, name=name, copy=False)


def _bitmap(flags: Any) -> Any:
    return np.packbits(flags, bitorder="little")


def _objects_to_arrow(items: list[Any], item_type: Type) -> Any:
    from pinfold.embed.columns.arrow import pa

    if item_type is STR:
        return pa.array(items, pa.large_string())
    if len({(type(item), getattr(item, "tzinfo", None) is None) for item in items if isinstance(item, date)}) > 1:
        raise TypeError("they mix dates, times without a zone and times with one")
    array = pa.array(items)
    if pa.types.is_decimal128(array.type) or (item_type is DECIMAL and pa.types.is_null(array.type)):
        return array.cast(pa.decimal128(38, getattr(array.type, "scale", 0)))
    return array.cast(pa.list_(pa.null())) if item_type is LIST and pa.types.is_null(array.type) else array


def _to_arrow_array(output: Output) -> Any:
    from pinfold.embed.columns.arrow import pa

    items, mask = output.items, output.mask
    if isinstance(items, list):
        try:
            return _objects_to_arrow(items, output.type)
        except (pa.ArrowException, ArithmeticError, ValueError, TypeError) as error:
            raise InputError.of(TypeError, f"the results do not fit one Arrow column: {error}") from None
    kind = pa.from_numpy_dtype(items.dtype)
    data = (
        _bitmap(items)
        if items.dtype.kind == "b"
        else items.view("i8").astype("i4")
        if output.type is DATE
        else items.view("u1")
    )
    return pa.Array.from_buffers(
        kind, len(items), [None if mask is None else pa.py_buffer(~_bitmap(mask)), pa.py_buffer(data)]
    )


def _to_arrow(output: Output, table: Table, name: str | None) -> Any:
    from pinfold.embed.columns.arrow import pa

    array = _to_arrow_array(output)
    return pa.chunked_array([array]) if isinstance(table.source, pa.Table) else array


def _to_polars(output: Output, table: Table, name: str | None) -> Any:
    import polars as pl

    from pinfold.embed.columns.arrow import pa

    with suppress(InputError):
        if not pa.types.is_decimal256((array := _to_arrow_array(output)).type):
            return pl.Series(name or "", array)
    return pl.Series(name or "", output.items, pl.Object)


_COLUMNS = {None: _to_numpy, "pandas": _to_pandas, "pyarrow": _to_arrow, "polars": _to_polars}


def hand_back(table: Table, outputs: Sequence[Output], labels: Sequence[str] | None) -> Any:
    """One column, or with `labels` a table."""
    for output in outputs:
        output.settle()
    make = _COLUMNS[table.family]
    if labels is None:
        return make(outputs[0], table, None)
    columns = {label: make(output, table, label) for label, output in zip(labels, outputs, strict=True)}
    if table.family is None:
        return columns
    library = __import__(table.family)
    if table.family == "pandas":
        return library.DataFrame(columns, copy=False)
    if table.family == "polars":
        return library.DataFrame(columns)
    return (library.record_batch if isinstance(table.source, library.RecordBatch) else library.table)(columns)
