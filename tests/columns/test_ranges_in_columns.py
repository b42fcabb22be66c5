"""Values at the edge of what a column holds: one out of range fails its own row, and nanoseconds count."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.outcomes import BACKENDS
from support.tables import EVERY_BACKEND, MANAGED_BACKENDS, values_of

import pinfold

FAR_DAYS = pa.array([1, 2**30, None, 0], pa.date32())


def failing_row(formula, table):
    with pytest.raises(OverflowError) as caught:
        formula.columns(table)
    return caught.value.row


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize(
    ("dtype", "text", "expected"),
    [
        ("M8[5us]", "x", datetime(1970, 1, 1, 0, 0, 0, 5)),
        (">M8[3000ns]", "x", datetime(1970, 1, 1, 0, 0, 0, 3)),
        ("M8[5ms]", "x", datetime(1970, 1, 1, 0, 0, 0, 5000)),
        ("m8[50us]", "x.microseconds", 50),
    ],
)
@pytest.mark.parametrize("far", [2**62, -(2**62)])
def test_a_time_out_of_range_in_an_odd_unit_fails_its_row(far, dtype, text, expected, backend):
    formula, table = pinfold.formula(text, backend=backend), {"x": np.array([1, far, 1]).astype(dtype)}
    assert formula.columns(table, on_error="null").tolist() == [expected, None, expected]
    assert failing_row(formula, table) == 1


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_duration_past_64_bits_of_microseconds_is_read(backend):
    result = pinfold.formula("x.days", backend=backend).columns({"x": np.array([2**62], "m8[5us]")})
    assert result.tolist() == [timedelta(microseconds=5 * 2**62).days]


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("values", [FAR_DAYS, FAR_DAYS[:2]], ids=["with a null", "without"])
def test_a_category_out_of_range_fails_its_row(values, ordered, backend):
    formula = pinfold.formula("x.day", backend=backend)
    table = {"x": pa.DictionaryArray.from_arrays([0, 1, 0], values, ordered=ordered)}
    assert formula.columns(table, on_error="null").to_pylist() == [2, None, 2]
    assert failing_row(formula, table) == 1


def test_the_other_categories_keep_their_order():
    a, b = (pa.DictionaryArray.from_arrays(codes, FAR_DAYS, ordered=True) for codes in ([0, 1, 2], [3, 3, 3]))
    result = pinfold.formula("min(a, b)").columns({"a": a, "b": b}, on_error="null")
    assert result.to_pylist() == [date(1970, 1, 2), None, None]


def test_string_views_in_a_dictionary_with_a_null():
    column = pa.DictionaryArray.from_arrays([1, 0], pa.array(["a", None], pa.string_view()))
    assert pinfold.formula("x == 'a'").columns({"x": column}).to_pylist() == [False, True]


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame])
@pytest.mark.parametrize(
    ("text", "wrap"),
    [
        ("[a ** b]", lambda x: [x]),
        ("{a ** b}", lambda x: [x]),
        ("{'p': [a ** b], 'n': 1}", lambda x: {"p": [x], "n": 1}),
        ("[a ** b][0]", lambda x: x),
    ],
)
def test_a_power_that_floats_would_round_fails_its_row(text, wrap, make):
    formula, table = pinfold.formula(text), make({"a": [2, 3, 2], "b": [-1, 39, 60]})
    assert repr(values_of(formula.columns(table, on_error="null"))) == repr([wrap(0.5), None, wrap(2.0**60)])
    assert failing_row(formula, table) == 1
    assert values_of(formula.columns(table[1:])) == [wrap(3**39), wrap(2**60)]


SHORTER, LONGER = [1, 5, 1000, -1, 7], [5, 1, 1001, 0, 7]
DURATIONS = {
    "NumPy": lambda counts: np.array(counts, "m8[ns]"),
    "picoseconds": lambda counts: np.array(counts, "m8[ns]").astype("m8[ps]"),
    "pandas": lambda counts: pd.Series(pd.to_timedelta(counts)),
    "Polars": lambda counts: pl.Series(counts).cast(pl.Duration("ns")),
    "dictionary": lambda counts: pa.array(counts, pa.duration("ns")).dictionary_encode(),
    "objects": lambda counts: list(map(pd.Timedelta, counts)),
}


@pytest.mark.parametrize("kind", DURATIONS)
@pytest.mark.parametrize("text", ["a < b", "a == b", "max(a, b) == a", "a + hour >= b + hour", "abs(b) == b"])
def test_columns_of_durations_compare_to_a_nanosecond(text, kind):
    table, hour = {"a": DURATIONS[kind](SHORTER), "b": DURATIONS[kind](LONGER)}, timedelta(hours=1)
    expected = [eval(text, {"a": a, "b": b, "hour": 3600 * 10**9}) for a, b in zip(SHORTER, LONGER, strict=True)]
    for backend in MANAGED_BACKENDS if kind == "objects" else EVERY_BACKEND:
        assert values_of(pinfold.formula(text, backend=backend).columns(table, {"hour": hour})) == expected


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("make", [pd.Timedelta, lambda count: np.timedelta64(count, "ns")])
@pytest.mark.parametrize("types", [None, {"a": timedelta, "b": timedelta}])
def test_durations_compare_to_a_nanosecond(types, make, backend):
    shorter = pinfold.formula("a < b and a != b", types, backend=backend)
    found = [shorter(make(a), make(b)) for a, b in [(1000, 2000), (1, 5), (5, 1), (-1, 0), (5, 5)]]
    assert found == [True, True, False, True, False]


def test_containers_of_durations_see_nanoseconds():
    formula = pinfold.formula("(len({a, b, a}), b in [a], sorted([b, a])[0] == a, max([a, b]) == b, f'{a}')")
    assert formula(pd.Timedelta(1), pd.Timedelta(5)) == (2, False, True, True, "0:00:00")


def test_a_duration_with_nanoseconds_is_scaled_by_a_float_beside_money():
    record = {"o": {"span": pd.Timedelta(2001)}, "price": Decimal(1)}
    assert pinfold.formula("o.span * 1.5 if price else price").row(record) == timedelta(microseconds=3)


@pytest.mark.parametrize("text", ["x", "[x][0]", "{'x': x}.get(k)"])
def test_a_column_of_durations_is_rounded_down(text):
    result = pinfold.formula(text).columns({"x": np.array([1001, -1], "m8[ns]")}, {"k": "x"})
    assert (result.dtype, result.astype("i8").tolist()) == ("m8[us]", [1, -1])
