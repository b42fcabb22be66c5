import math
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.outcomes import outcome
from support.tables import EVERY_BACKEND, MANAGED_BACKENDS, agree, kind_of, values_of

import pinfold

WIDEST = getattr(pl, "Int128", pl.Int64)
PARIS = ZoneInfo("Europe/Paris")
INTS, FLOATS, BOOLS = [3, None, -7, 0], [1.5, None, -0.0, math.inf], [True, None, False, True]
WORDS = ["EU", None, "", "a long name with ünïcode"]
DAYS = [date(2024, 2, 29), None, date(1969, 12, 31), date(2000, 1, 1)]
TIMES = [datetime(2024, 2, 29, 23, 59, 59), None, datetime(1969, 12, 31, 1), datetime(2000, 1, 1)]
SPANS = [timedelta(1, 5), None, timedelta(-3, 7), timedelta(0)]
ZONED = [time and time.replace(tzinfo=PARIS) for time in TIMES]
MONEY = [Decimal("19.99"), None, Decimal("-0.50"), Decimal("0.00")]
LISTS, STRUCTS = [[1, 2], None, [], [3]], [{"n": 1}, None, {"n": None}, {"n": 4}]

# The values, a formula, whether a kernel runs it, and the ways that pandas, Polars and Arrow hold the values.
KINDS = [
    (INTS, "21 // x", True, ["Int8", "Int64", "int32[pyarrow]", object], [pl.Int16, WIDEST], [pa.int64()]),
    (FLOATS, "x * 2", True, ["Float32", "double[pyarrow]"], [pl.Float32], [pa.float16(), pa.float64()]),
    (BOOLS, "x + 1", True, ["boolean", "bool[pyarrow]"], [pl.Boolean], [pa.bool_()]),
    (
        WORDS, "x.endswith('code')", True,
        ["str", "string[python]", "string[pyarrow]", "category", object],
        [pl.String, pl.Categorical, pl.Enum(["EU", "unused", "", WORDS[3]]), pl.Object],
        [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())],
    ),
    (DAYS, "x + timedelta(1)", True, [object, "date32[pyarrow]"], [pl.Date], [pa.date32(), pa.date64()]),
    (
        TIMES, "x - datetime(2000, 1, 1)", True, ["M8[s]", "M8[ns]", "category"],
        [pl.Datetime("ms"), pl.Datetime("ns")], [pa.timestamp("s"), pa.timestamp("us")],
    ),
    (SPANS, "x.days", True, ["m8[ns]"], [pl.Duration("us")], [pa.duration("s"), pa.duration("ns")]),
    (
        ZONED, "x.isoformat()", False, ["datetime64[ns, Europe/Paris]"], [pl.Datetime("us", "Europe/Paris")],
        [pa.timestamp("ns", "Europe/Paris")],
    ),
    (MONEY, "x * 3", False, [object], [pl.Decimal(10, 2)], [pa.decimal128(10, 2), pa.decimal256(40, 2)]),
    (LISTS, "sum(x)", False, [object], [pl.List(pl.Int32)], [pa.list_(pa.int8()), pa.large_list(pa.int64())]),
    (STRUCTS, "x.n + 1", False, [object], [pl.Struct({"n": pl.Int64})], [pa.struct({"n": pa.int64()})]),
    ([None] * 4, "x is None", True, [object], [pl.Null], [pa.null()]),
]  # fmt: skip
MAKERS = {
    "pandas": lambda values, dtype: pd.DataFrame({"x": pd.Series(values, dtype=dtype)}),
    "polars": lambda values, dtype: pl.DataFrame({"x": pl.Series(values, dtype=dtype)}),
    "arrow": lambda values, dtype: pa.table(
        {"x": pa.array(values).cast(dtype) if dtype == pa.float16() else pa.array(values, dtype)}
    ),
}
CASES = [
    pytest.param(make, dtype, values, text, native, id=f"{family}-{dtype}-{text}")
    for values, text, native, *dtypes in KINDS
    for (family, make), each in zip(MAKERS.items(), dtypes, strict=True)
    for dtype in each
]


@pytest.mark.parametrize(("make", "dtype", "values", "text", "native"), CASES)
def test_a_column_gives_what_its_rows_give(make, dtype, values, text, native):
    table, backends = make(values * 3, dtype)[2:], EVERY_BACKEND if native else MANAGED_BACKENDS
    assert any(agree(text, table, {"x": (values * 3)[2:]}, backends))


@pytest.mark.parametrize(("values", "text", "native"), [kind[:3] for kind in KINDS])
def test_nulls_propagate_as_they_do_in_a_row(values, text, native):
    agree(
        text, pa.table({"x": values}), {"x": values}, EVERY_BACKEND if native else MANAGED_BACKENDS, nulls="propagate"
    )


@pytest.mark.parametrize("family", ["numpy", *MAKERS])
def test_the_result_type_does_not_depend_on_the_rows(family):
    whole = pa.table({"n": INTS, "x": FLOATS, "s": WORDS, "t": TIMES}).take(np.arange(18_000) % 4)
    table = {
        "numpy": lambda: (
            {
                name: np.ma.MaskedArray(np.array(column.fill_null(column[0]).to_numpy().tolist()), column.is_null())
                for name, column in zip("nxs", whole.columns, strict=False)
            }
            | {"t": np.ma.MaskedArray(whole["t"].to_numpy())}
        ),
        "pandas": lambda: whole.to_pandas(
            types_mapper={pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype()}.get
        ),
        "polars": lambda: pl.from_arrow(whole),
        "arrow": lambda: whole,
    }[family]()
    for text in ["n", "n * x", "n > 0", "s == 'EU'", "len(s)", "t.year", "t.date()", "t - t", "t", "s.lower()"]:
        formula = pinfold.formula(text, nulls="propagate")
        heads = [
            {name: column[:rows] for name, column in table.items()} if family == "numpy" else table[:rows]
            for rows in (0, 1, 10, 18_000, 0, 1)
        ]
        assert len({kind_of(formula.columns(head)) for head in heads}) == 1, text


def test_decimal_results_have_one_precision():
    formula = pinfold.formula("round(x * 2, 2)")
    types = {formula.columns(pa.table({"x": [Decimal(text)]})).type for text in ("0.5", "123456.789")}
    assert types == {pa.decimal128(38, 2)}
    assert pa.types.is_decimal(formula.columns(pa.table({"x": pa.array([], pa.decimal128(5, 2))})).type)


def test_chunks_and_slices_need_not_line_up():
    rng = np.random.default_rng(2)
    columns = {
        "n": [None if n == 0 else n for n in rng.integers(0, 9, 3000).tolist()],
        "b": rng.choice([True, False, None], 3000).tolist(),
        "s": rng.choice(WORDS, 3000).tolist(),
    }

    def chunked(values, encode=lambda chunk: chunk):
        cuts, whole = [0, 0, *sorted(rng.integers(0, 3000, 7)), 3000], pa.array(values)
        return pa.chunked_array([encode(whole[cuts[i] : cuts[i + 1]]) for i in range(len(cuts) - 1)])

    table = pa.table({"n": chunked(columns["n"]), "b": chunked(columns["b"])})
    table = table.append_column("s", chunked(columns["s"], pa.Array.dictionary_encode))
    agree("n * 2 if b else 1 if s == 'EU' else 0", table[2:], {name: each[2:] for name, each in columns.items()})


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.DictionaryArray.from_arrays([1, 0, None], ["a", None]), "x is None"),
        (pa.DictionaryArray.from_arrays(pa.array([None, None], pa.int8()), pa.array([], pa.string())), "x != 'a'"),
        (pa.DictionaryArray.from_arrays(pa.array([200, 0], pa.uint8()), pa.array(range(300))[5:]), "x + 1"),
        (pa.DictionaryArray.from_arrays([1, 0], pa.array([True, False, True])[1:]), "not x"),
        (pa.DictionaryArray.from_arrays([0, 1, 0], pa.array([1, 2**63], pa.uint64())), "x + 1"),
        (pa.array(["", ""]), "x == ''"),
    ],
)
def test_awkward_dictionaries_and_buffers(column, text):
    assert any(agree(text, {"x": column}, {"x": column.to_pylist()}))


CALENDAR = "x.year * 100000 + x.month * 1000 + x.day * 10 + x.weekday()"


def test_calendar_fields_over_every_year():
    days = [date.fromordinal(n) for n in range(1, date.max.toordinal(), 499)] + [date.max]
    days += [date(year, 2, 27) + timedelta(n) for year in (4, 100, 400, 1900, 2000, 2100) for n in range(4)]
    agree(CALENDAR, pa.table({"x": days}), {"x": days}, ["native", "python"])
    edges = [date.min, date.max]
    assert agree("x + timedelta(1)", pa.table({"x": edges}), {"x": edges}) == [date(1, 1, 2), None]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_timestamps_over_their_whole_range(unit):
    epoch, per_second = datetime(1970, 1, 1), 1000 ** ["s", "ms", "us", "ns"].index(unit)
    low, high = (
        (-(2**63) + 1, 2**63 - 1) if unit == "ns" else (-62135596800 * per_second, 253402300800 * per_second - 1)
    )
    ticks = [low, high, -1, 0, 1, *np.random.default_rng(3).integers(low, high, 500).tolist()]
    times = [epoch + timedelta(microseconds=tick * 10**6 // per_second) for tick in ticks]
    for text in ("x", CALENDAR, "((x.hour * 60 + x.minute) * 60 + x.second) * 1000000 + x.microsecond"):
        agree(text, pa.table({"x": pa.array(ticks, pa.timestamp(unit))}), {"x": times}, ["native", "python"])


def texts_near(needle):
    """The needle, each of its prefixes and suffixes, each near miss, and it at each place in a longer text."""
    cuts = range(len(needle) + 1)
    return [
        *(part for cut in cuts for part in (needle[:cut], needle[cut:], needle[:cut] + "~" + needle[cut + 1 :])),
        *("é" * (pad // 2) + "." * (pad % 2) + needle + tail for pad in range(35) for tail in ("", "\0")),
        needle[:-1] * 2 + needle,
        None,
    ]


@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 11, 12, 13, 15, 16, 17, 31, 32, 33])
def test_string_tests_at_each_length(size):
    needle = (
        "abcdefghijklmnopqrstuvwxyzABCDEFG"[:size] if size < 7 else "é€" + "abcdefghijklmnopqrstuvwxyzAB"[: size - 5]
    )
    texts = texts_near(needle)
    tests = ["x == p", "x.startswith(p)", "x.endswith(p)", "x in ({0}, 'é')", "{0} in x"]
    text = " + ".join(f"{2**bit} * ({test})" for bit, test in enumerate(tests))
    expected = [each if each is None else eval(text.format("p"), {"x": each, "p": needle}) for each in texts]
    literal = repr(needle)
    constant = pinfold.formula(text.replace("p", "{0}").format(literal), backend="native")
    shared = pinfold.formula(text.format(literal), backend="native")
    for layout in (pa.string(), pa.string_view()):
        table = {"x": pa.array(texts, layout)}
        assert constant.columns(table, on_error="null").to_pylist() == expected
        assert shared.columns(table, {"p": needle}, on_error="null").to_pylist() == expected


def test_string_layouts_compare_with_one_another():
    left = [text for size in (0, 7, 8, 12, 13, 17) for text in ("x" * size, "x" * size + "é")]
    pairs = {"a": [a for a in left for _ in left], "b": left * len(left)}
    table = {"a": pa.array(pairs["a"], pa.string_view()), "b": pa.array(pairs["b"], pa.large_string())}
    agree("(a == b) + 2 * a.startswith(b) + 4 * b.endswith(a)", table, pairs)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_pandas_keeps_its_index_and_nan_is_a_gap(backend):
    frame = pd.DataFrame({"x": [math.nan, 1.0, 2.0]}, index=pd.Index(["b", "a", "b"], name="key"))
    result = pinfold.formula("isnan(x) and x is None", backend=backend).columns(frame)
    pd.testing.assert_series_equal(result, pd.Series([True, False, False], frame.index))
    assert pinfold.formula("1", backend=backend).columns(frame).index.equals(frame.index)
    assert repr(values_of(pinfold.formula("x / (x - 1)", backend=backend).columns(frame, on_error="null"))) == (
        "[nan, None, 2.0]"
    )


def test_pandas_dtypes_that_arrow_would_misread():
    frame = pd.DataFrame(
        {
            "sparse": pd.arrays.SparseArray([0, 5]),
            "mixed": pd.Categorical([1, "a"]),
            "period": pd.period_range("2024-01", periods=2, freq="M"),
        }
    )
    assert pinfold.formula("sparse + 1").columns(frame).tolist() == [1, 6]
    assert pinfold.formula("mixed * 2").columns(frame).tolist() == [2, "aa"]
    with pytest.raises(pinfold.Trap, match="TypeError"):
        pinfold.formula("period + 1").columns(frame)


def test_results_of_mixed_types():
    formula, columns = pinfold.formula("n if n else 'none'"), {"n": [1, 0]}
    assert values_of(formula.columns(pd.DataFrame(columns))) == values_of(formula.columns(pl.DataFrame(columns)))
    assert values_of(formula.columns(columns)) == [1, "none"]
    for text in (formula.source, "date(2024, 1, 1) if n else datetime(2024, 1, 1, 9)"):
        with pytest.raises(pinfold.InputError, match="one Arrow column"):
            pinfold.formula(text).columns(pa.table(columns))


def test_each_family_gets_its_own_back():
    columns, formula, rules = {"x": [1, 2]}, pinfold.formula("x + 1"), pinfold.rules({"y": "x + 1"})
    for table, column_class, table_class in [
        (columns, np.ndarray, dict),
        (pd.DataFrame(columns), pd.Series, pd.DataFrame),
        ({"x": pd.Series([1, 2])}, pd.Series, pd.DataFrame),
        (pl.DataFrame(columns), pl.Series, pl.DataFrame),
        (pa.table(columns), pa.ChunkedArray, pa.Table),
        (pa.record_batch(columns), pa.Array, pa.RecordBatch),
        (duckdb.sql("SELECT * FROM range(1, 3) AS t(x)"), pa.ChunkedArray, pa.Table),
    ]:
        one, many = formula.columns(table), rules.columns(table)
        assert isinstance(one, column_class) and isinstance(many, table_class)
        assert values_of(one) == values_of(many["y"]) == [2, 3]
    assert formula.columns(pa.table(columns).to_reader()).to_pylist() == [2, 3]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        (pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]), "2 columns named `a`"),
        (pa.table([[1], [2], [3]], names=["a", "b", "a"]), "2 columns named `a`"),
        ({"a": pd.Series([1, 2]), "b": pd.Series([1, 2], [1, 0])}, "`a` and `b` have different indexes"),
        ({"a": pl.Series([1, 2]), "b": pa.array([1, 2, 3])}, "`a` has 2 rows, `b` has 3 rows"),
        (pl.DataFrame({"a": [1], "bb": [1]}), "no column `b`"),
        (pl.LazyFrame({"a": [1], "b": [1]}), "not a LazyFrame"),
        (pd.Series({"a": 1, "b": 2}), "not a Series"),
    ],
)
def test_a_bad_frame_is_refused_by_name(table, said):
    with pytest.raises(pinfold.Error, match=said):
        pinfold.formula("a + b").columns(table)


def test_only_the_columns_that_are_used_are_read():
    read = []

    class Watched(pd.DataFrame):
        def __getitem__(self, name):
            read.append(name)
            return super().__getitem__(name)

    frame = Watched(np.ones((3, 500)), columns=[f"c{index}" for index in range(500)])
    assert pinfold.formula("c7 + c400").columns(frame).tolist() == [2.0] * 3
    assert read == ["c7", "c400"]


def test_zoned_times_compare_across_zones():
    table = pa.table({"x": pa.array(ZONED, pa.timestamp("ms", "+05:30"))})
    noon = datetime(2000, 1, 1, 12, tzinfo=UTC)
    result = pinfold.formula("x > noon", nulls="propagate").columns(table, {"noon": noon})
    assert result.to_pylist() == [True, None, False, False]


@pytest.mark.parametrize("count", [1, 64, 65])
@pytest.mark.parametrize(
    "text",
    [
        "a == 'kind 63' or b != 'kind 0'",
        "a in ('', 'kind 1', 'kind 33 of the long sort') and not b",
        "a.startswith('kind 6') or '3 of' in b or 'kind 12'.startswith(b) or a.endswith('sort')",
        "(a if n > 3 else b) == 'kind 7' or a == b or a.startswith(a)",
    ],
)
def test_tests_on_categories(text, count):
    names = [f"kind {k}{' of the long sort' * (k % 11 == 0 < k)}" if k != 5 else "" for k in range(count)]
    random = np.random.default_rng(count)
    a, b = (pa.array(random.integers(count, size=1500), mask=random.random(1500) < gaps) for gaps in (0.1, 0))
    columns = {"n": random.integers(7, size=1500), "a": pa.DictionaryArray.from_arrays(a, names)}
    table = pa.table(columns | {"b": pa.DictionaryArray.from_arrays(b, pa.array(names[::-1], pa.large_string()))})[3:]
    expected = [outcome(eval, text, {}, row) for row in table.to_pylist()]
    found = pinfold.formula(text, backend="native").columns(table, on_error="null").to_pylist()
    assert found == [{"True": True, "False": False}.get(str(each)) for each in expected]
