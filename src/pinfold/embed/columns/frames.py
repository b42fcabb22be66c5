"""The columns of pandas and Polars, as the NumPy arrays, Arrow arrays or lists that they hold."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from pinfold.embed.columns.arrow_import import arrow_module
from pinfold.embed.columns.column import Column, ListColumn, TypeOf, with_nones
from pinfold.embed.columns.numpy import ArrayColumn, from_numpy
from pinfold.packs.floats import F64
from pinfold.packs.optionals import optional
from pinfold.packs.values.pytypes import of
from pinfold.packs.values.types import STR

_WITH_GAPS = of(F64)._replace(has_gaps=True)
_NOT_IN_ARROW = ("Object", "Int128", "UInt128")


def _from_arrow(given: Any, nullable: bool = False) -> Column:
    column: Column = arrow_module().from_arrow(given, nullable)
    return column


def from_polars(series: Any, type_of: TypeOf) -> Column:
    dtype = series.dtype
    if type(dtype).__name__ in _NOT_IN_ARROW:
        return ListColumn.of(series.to_list(), type_of, [0] if dtype.is_integer() else [])
    is_old = sys.modules["polars"].__version__.startswith("1.")
    if is_old and (dtype.is_nested() or (type(dtype).__name__ == "Categorical" and not hasattr(dtype, "categories"))):
        # Some versions of Polars garble these in a stream, or when they are slices. A copy starts at no offset.
        return _from_arrow((series.gather(np.arange(len(series))) if len(series) else series.clear()).to_arrow())
    if dtype.is_temporal() or dtype.is_decimal():  # Older versions stream these as the integers that hold them.
        return _from_arrow(
            arrow_module().pa.chunked_array([chunk.to_arrow() for chunk in series.get_chunks() or [series]])
        )
    if not hasattr(dtype, "categories"):
        return _from_arrow(series)
    # Polars would renumber every code to export these, which takes longer than most formulas do.
    pa, names = (
        arrow_module().pa,
        dtype.categories.to_series() if hasattr(dtype.categories, "to_series") else dtype.categories,
    )
    if not isinstance(names, type(series)) or len(names) > len(series) or names.null_count():
        column = _from_arrow(series.cast(sys.modules["polars"].String))
    else:
        dictionary, codes = pa.chunked_array(names).combine_chunks(), pa.chunked_array(series.to_physical())
        chunks = [pa.DictionaryArray.from_arrays(chunk, dictionary, safe=False) for chunk in codes.chunks]
        column = _from_arrow(pa.chunked_array(chunks, pa.dictionary(codes.type, dictionary.type)))
    column.is_operand = False
    column.detail = of(STR)._replace(order=tuple(names.to_list()) if type(dtype).__name__ == "Enum" else None)
    return column


def from_pandas(name: str, series: Any, type_of: TypeOf) -> Column:
    """A Series as a column. Its dtype alone says whether it may have gaps, which decides the result's dtype."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        array = series.to_numpy()
        column = from_numpy(name, np.ma.MaskedArray(array) if dtype.kind in "mM" else array, type_of)
        column.detail = _WITH_GAPS if dtype.kind == "f" else column.detail
        return column
    items = getattr(series, "array", series)
    mask = getattr(items, "_mask", None) if dtype.kind in "biuf" else None
    if isinstance(mask, np.ndarray) and isinstance(values := getattr(items, "_data", None), np.ndarray):
        return ArrayColumn(values, mask)  # Each public way to a masked array's two halves takes longer than a formula.
    if _suits_arrow(dtype):
        pa = arrow_module().pa
        exported = items.__arrow_array__() if hasattr(items, "__arrow_array__") else pa.array(series)
        return _from_arrow(exported, nullable=True)
    # pandas marks a gap among objects with NaN.
    items = with_nones(series.tolist(), series.isna())
    if dtype.type is str:
        column = ListColumn(items, optional(STR), None)
    else:
        column = ListColumn.of(items, type_of, _examples_of(dtype))
    if getattr(dtype, "ordered", False):
        column.detail = column.pytype._replace(order=tuple(dtype.categories))
    return column


def _examples_of(dtype: Any) -> list[Any]:
    """Values of the classes that a categorical or a sparse column may hold."""
    if hasattr(dtype, "categories"):
        return [None, *dtype.categories]
    is_sparse = isinstance(dtype, sys.modules["pandas"].SparseDtype)
    return [dtype.subtype.type(0)] if is_sparse and dtype.subtype.kind in "biuf" else []


def _suits_arrow(dtype: Any) -> bool:
    """Whether Arrow keeps a dtype's meaning. It refuses sparse columns and mixed categories, and numbers a period."""
    pd = sys.modules["pandas"]
    if isinstance(dtype, pd.CategoricalDtype):
        inner = dtype.categories.dtype
        is_plain = isinstance(inner, np.dtype) and inner.kind != "O"
        return is_plain or dtype.categories.inferred_type == "string" or _suits_arrow(inner)
    if isinstance(dtype, pd.StringDtype):
        return bool(dtype.storage != "python")
    return isinstance(dtype, pd.ArrowDtype | pd.DatetimeTZDtype) or (
        dtype.kind in "biuf" and getattr(dtype, "na_value", None) is pd.NA
    )
