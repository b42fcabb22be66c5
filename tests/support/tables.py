"""Compares a formula on columns with the same formula on each row."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pinfold

EVERY_BACKEND = ["native", "python", "interpreter", "auto"]
MANAGED_BACKENDS = EVERY_BACKEND[1:]


def values_of(column):
    """As Python's own objects, with None for each family's null."""
    if isinstance(column, np.ndarray):
        return column.reshape(-1).tolist()
    if isinstance(column, pl.Series):
        return column.to_list()
    if isinstance(column, pd.Series):
        gaps = [False] * len(column) if column.dtype == np.float64 else column.isna()
        items = column.to_numpy().tolist() if isinstance(column.dtype, np.dtype) else column.tolist()
        return [None if gap else item for item, gap in zip(items, gaps, strict=True)]
    return column.to_pylist()


def kind_of(column):
    return type(column), str(column.type if isinstance(column, pa.Array | pa.ChunkedArray) else column.dtype)


def with_peak_memory(formula, table):
    """A formula's result for a table, and the most bytes that were in use while it ran."""
    tracemalloc.start()
    try:
        return formula.columns(table), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def first_failure(formula, records):
    for row, record in enumerate(records):
        try:
            formula.row(record)
        except pinfold.Error as error:
            return row, error.python_class
    return None


def agree(text, table, columns, backends=EVERY_BACKEND, types=None, **options):
    """`columns` holds what `table` should be read as, in lists. Gives the values, with None for the rows that fail."""
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    oracle = pinfold.formula(text, types, backend="python", **options)
    expected = [oracle.row(record, on_error="null") for record in records]
    failure, kinds = first_failure(oracle, records), set()
    for backend in backends:
        formula = pinfold.formula(text, types, backend=backend, **options)
        result = formula.columns(table, on_error="null")
        assert list(map(repr, values_of(result))) == list(map(repr, expected)), (text, backend)
        kinds.add(kind_of(result))
        if failure is None:
            assert repr(values_of(formula.columns(table))) == repr(expected), (text, backend)
        else:
            with pytest.raises(pinfold.Trap) as caught:
                formula.columns(table)
            assert (caught.value.row, caught.value.python_class) == failure, (text, backend)
    assert len(kinds) == 1, (text, kinds)
    return expected
