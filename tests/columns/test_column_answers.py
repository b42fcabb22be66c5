"""Zones, categories and nested values in columns. These also run on the oldest libraries that are supported."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pinfold


def test_a_time_with_nanoseconds_keeps_its_side_of_a_clock_change():
    times = pa.array([1730611800 * 10**9 + 1, 1730615400 * 10**9 + 1], pa.timestamp("ns", "America/New_York"))
    shown = pinfold.formula("str(t)").columns({"t": times}).to_pylist()
    assert shown == ["2024-11-03 01:30:00-04:00", "2024-11-03 01:30:00-05:00"]


def test_pandas_has_summer_time_after_2037():
    frame = pd.DataFrame({"t": pd.to_datetime(["2050-07-01 12:00", None], utc=True).tz_convert("Europe/Paris")})
    assert list(map(str, pinfold.formula("t").columns(frame))) == ["2050-07-01 14:00:00+02:00", "NaT"]


def test_a_negative_power_in_a_list_is_not_truncated():
    assert pinfold.formula("[2 ** k]").columns(pa.table({"k": [-1, 2]})).to_pylist() == [[0.5], [4.0]]


def test_an_offset_that_polars_lacks_gives_objects():
    result = pinfold.formula("datetime.fromisoformat(s)").columns(pl.DataFrame({"s": ["2030-01-31T12:00+05:30"]}))
    assert result.to_list() == [datetime.fromisoformat("2030-01-31T12:00+05:30")]


@pytest.mark.parametrize(("dtype", "wanted"), [(pl.Categorical, False), (pl.Enum(["S", "M", "L"]), True)])
def test_only_a_polars_enum_has_its_own_order(dtype, wanted):
    assert pinfold.formula("x < 'M'").columns({"x": pl.Series(["S"], dtype=dtype)}).to_list() == [wanted]


def test_a_column_in_an_unknown_zone_is_refused():
    column = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([0], pa.timestamp("s", "Mars/Base"))))
    with pytest.raises(pinfold.InputError, match="`x` cannot be read"):
        pinfold.formula("x").columns({"x": column}, on_error="null")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("coalesce(a, 'S') < 'M'", [True, False]),
        ("min([a, b])", ["S", "M"]),
        ("sorted([a, b], reverse=True)[0]", ["L", "L"]),
    ],
)
def test_an_order_goes_with_its_values(text, expected):
    sizes = pd.CategoricalDtype(["S", "M", "L"], ordered=True)
    table = pd.DataFrame({"a": ["S", "L"], "b": ["L", "M"]}, dtype=sizes)
    assert pinfold.formula(text).columns(table).tolist() == expected
    table["b"] = table["b"].cat.reorder_categories(["L", "M", "S"])
    with pytest.raises(TypeError, match="different orders"):
        pinfold.formula("a < b").columns(table)


@pytest.mark.parametrize(
    "text", ["{'n': n, 'half': d / 2}", "m", "{k: v + n for k, v in m.items()}", "t.replace(hour=5)"]
)
def test_the_type_of_a_dict_or_a_changed_time_needs_no_rows(text):
    maps = pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int64()))
    times = pa.array([0, 1], pa.timestamp("s", "Europe/Oslo"))
    table = pa.table({"n": [1, 2], "d": pa.array([1, 2]).cast(pa.decimal128(20, 1)), "m": maps, "t": times})
    assert len({pinfold.formula(text).columns(part).type for part in (table[:0], table[:1], table[1:], table)}) == 1


def test_a_mixture_is_objects_whatever_the_values():
    assert pinfold.formula("n if n else 'none'").columns({"n": np.array([1, 2])}).dtype == object


def test_a_power_that_is_a_fraction_keeps_its_places_in_money():
    table = pa.table({"d": pa.array([1]).cast(pa.decimal128(21, 2)), "k": [-3]})
    assert str(pinfold.formula("d * (1 + 2 ** k * 3)").columns(table)[0].as_py().normalize()) == "1.375"
