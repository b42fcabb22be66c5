"""Finds the columns that a formula reads in whatever the host calls a table, and touches no other."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pinfold.embed.columns.column import Column, ListColumn, from_numpy, with_nones
from pinfold.errors import InputError
from pinfold.packs.optionals import optional
from pinfold.packs.values.types import STR

ABSENT: Any = object()
_FAMILIES = ("pandas", "polars", "pyarrow")
_NOT_IN_ARROW = ("Object", "Int128", "UInt128")


def _family_of(value: Any) -> str | None:
    for cls in type(value).__mro__:
        if (library := cls.__module__.partition(".")[0]) in _FAMILIES:
            return library
    return None


class Table:
    """It learns the family, the length, and any index or shape from the columns that are read."""

    def __init__(self, source: Any) -> None:
        self.family = None if type(source) is dict else _family_of(source)
        is_records = isinstance(source, np.ndarray) and source.dtype.names
        is_frame = self.family and hasattr(type(source), "columns") and not hasattr(type(source), "collect")
        has_columns = isinstance(source, Mapping) or is_records or is_frame
        is_stream = hasattr(type(source), "__arrow_c_stream__") and (
            self.family is None or hasattr(type(source), "read_all")
        )
        if not (has_columns or is_stream):
            kinds = "a dict of arrays, or a pandas, Polars or Arrow table"
            raise InputError.of(TypeError, f"a table must be {kinds}, not a {type(source).__name__}")
        if is_stream:
            from pinfold.embed.columns.arrow import pa

            source, self.family = pa.table(source), "pyarrow"
        self.source = source
        self.index: Any = source.index if self.family == "pandas" else None
        self.shape: tuple[int, ...] | None = None
        self._first = ""

    def names(self) -> list[Any]:
        source = self.source
        if isinstance(source, Mapping):
            return list(source)
        return list(
            source.dtype.names
            if isinstance(source, np.ndarray)
            else getattr(source, "column_names", None) or source.columns
        )

    def get(self, name: str) -> Any:
        if isinstance(self.source, Mapping):
            return self.source.get(name, ABSENT)
        try:
            found = self.source[name]
        except Exception:  # Each library has its own class for a name that is missing or repeated.
            if self.names().count(name) == 1:
                raise
            found = ABSENT
        if (found is ABSENT or hasattr(found, "columns")) and name in self.names():
            raise InputError.of(ValueError, f"the table has {self.names().count(name)} columns named `{name}`")
        return found

    def column(self, name: str, given: Any, type_of: Callable[[Any], Any]) -> Column | None:
        """None if `given` is a single value."""
        family = None if type(given) is np.ndarray else _family_of(given)
        column: Column
        if family == "pandas" and hasattr(given, "index"):
            if self.index is not None and given.index is not self.index and not given.index.equals(self.index):
                raise InputError.of(ValueError, f"the columns `{self._first}` and `{name}` have different indexes")
            self.index = given.index
        if isinstance(given, np.ndarray) and given.ndim:
            column = from_numpy(name, given, type_of)
        elif family == "pandas" and hasattr(given, "dtype") and np.ndim(given):
            column = _from_pandas(name, given, type_of)
        elif family == "polars" and str(getattr(given, "dtype", "")) in _NOT_IN_ARROW:
            column = ListColumn.of(given.to_list(), type_of)
        elif family == "polars" and hasattr(getattr(given, "dtype", None), "categories"):
            column = _from_polars_categories(given)
        elif hasattr(given, "__arrow_c_stream__") or hasattr(given, "__arrow_c_array__"):
            from pinfold.embed.columns.arrow import ArrowColumn, pa

            column = ArrowColumn(given if hasattr(given, "__arrow_c_stream__") else pa.array(given))
        elif isinstance(given, list | tuple | range):
            column = ListColumn.of(given, type_of)
        elif isinstance(given, memoryview | array):
            column = from_numpy(name, np.asarray(given), type_of)
        else:
            return None
        self.family = self.family or family
        self._measure(name, given.shape if isinstance(given, np.ndarray) else (column.length or 0,))
        return column

    def _measure(self, name: str, shape: tuple[int, ...]) -> None:
        if self.shape is None:
            self.shape, self._first = shape, name
        elif shape != self.shape:
            sizes = [f"{each[0]:,} rows" if len(each) == 1 else f"the shape {each}" for each in (self.shape, shape)]
            raise InputError.of(
                ValueError, f"the columns differ in length: `{self._first}` has {sizes[0]}, `{name}` has {sizes[1]}"
            )

    def rows(self) -> int:
        if self.shape is None:
            columns = self.source.values() if isinstance(self.source, Mapping) else [self.source]
            shapes = (
                each.shape if isinstance(each, np.ndarray) else (len(each),) for each in columns if _is_column(each)
            )
            self.shape = next(filter(None, shapes), (1,))
        return math.prod(self.shape)


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _from_polars_categories(series: Any) -> Column:
    """Polars would renumber every code to export these, which takes longer than most formulas do."""
    from pinfold.embed.columns.arrow import ArrowColumn, pa

    categories = series.dtype.categories
    names = categories.to_series() if hasattr(categories, "to_series") else categories
    if len(names) > len(series) or names.null_count():
        return ArrowColumn(series)
    dictionary, codes = pa.chunked_array(names).combine_chunks(), pa.chunked_array(series.to_physical())
    chunks = [pa.DictionaryArray.from_arrays(chunk, dictionary, safe=False) for chunk in codes.chunks]
    return ArrowColumn(pa.chunked_array(chunks, pa.dictionary(codes.type, dictionary.type)))


def _from_pandas(name: str, series: Any, type_of: Callable[[Any], Any]) -> Column:
    """The dtype, not the values, says whether there may be gaps, because in pandas that decides the result's dtype."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        array = series.to_numpy()
        return from_numpy(name, np.ma.MaskedArray(array) if dtype.kind in "mM" else array, type_of)
    if _suits_arrow(dtype):
        from pinfold.embed.columns.arrow import ArrowColumn, pa

        return ArrowColumn(pa.array(series), nullable=True)
    # pandas marks a gap among objects with NaN.
    items = with_nones(series.tolist(), series.isna())
    return ListColumn(items, optional(STR), None) if dtype.type is str else ListColumn.of(items, type_of)


def _suits_arrow(dtype: Any) -> bool:
    """Arrow would refuse sparse columns and mixed categories, and would turn a period into a number."""
    import pandas as pd

    if isinstance(dtype, pd.CategoricalDtype):
        inner = dtype.categories.dtype
        is_plain = isinstance(inner, np.dtype) and inner.kind != "O"
        return is_plain or dtype.categories.inferred_type == "string" or _suits_arrow(inner)
    if isinstance(dtype, pd.StringDtype):
        return bool(dtype.storage != "python")
    return isinstance(dtype, pd.ArrowDtype | pd.DatetimeTZDtype) or (
        dtype.kind in "biuf" and getattr(dtype, "na_value", None) is pd.NA
    )
