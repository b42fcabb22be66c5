from array import array
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from support.tables import EVERY_BACKEND, MANAGED_BACKENDS, agree, kind_of, values_of, with_peak_memory

import pinfold

NUMBERS = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]


def extremes(dtype):
    if dtype == "?":
        return np.array([True, False, True])
    if dtype[0] == "f":
        info = np.finfo(dtype)
        return np.array([0.1, -0.0, info.max, info.min, info.smallest_subnormal, np.inf, np.nan], dtype)
    info = np.iinfo(dtype)
    return np.array([1, 0, info.min, info.max, info.max // 2, 7], dtype)


def layouts(values):
    packed = np.zeros(len(values), [("pad", "u1"), ("item", values.dtype)])
    packed["item"] = values
    frozen = values.copy()
    frozen.flags.writeable = False
    return [
        frozen,
        values[::-1],
        packed["item"],
        np.broadcast_to(values[2], 4),
        values.astype(values.dtype.newbyteorder()),
        np.ma.MaskedArray(values, np.arange(len(values)) % 2)[::-1],
    ]


@pytest.mark.parametrize("dtype", NUMBERS)
def test_each_dtype_in_each_layout(dtype):
    for column in layouts(extremes(dtype)):
        agree("x * 2", {"x": column}, {"x": column.tolist()})


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "u8", "f4", "g"])
def test_a_declared_float_takes_any_number(dtype):
    column = np.array([0.5, 3], dtype) if dtype == "g" else extremes(dtype)
    assert agree("x / 4", {"x": column}, {"x": list(column)}, types={"x": float})[0] is not None


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "10s"])
def test_each_unit_of_time(unit):
    ticks = np.array([0, -1, 1, -1001, 1999, np.iinfo("i8").min])
    for kind in "M" if unit in "YM" else "Mm":
        column = ticks.view(f"{kind}8[{unit}]")
        for each in (column, column.astype(column.dtype.newbyteorder())[::-1]):
            assert agree("x", {"x": each}, {"x": list(each)}).count(None) == 1


@pytest.mark.parametrize("backend", EVERY_BACKEND)
@pytest.mark.parametrize("dtype", ["M8[D]", "M8[s]", "M8[us]", "m8[D]"])
def test_a_time_past_pythons_range_fails_its_row(backend, dtype):
    formula, table = pinfold.formula("x > x", backend=backend), {"x": np.array([0, 2**62, 1]).view(dtype)}
    assert formula.columns(table, on_error="null").tolist() == [False, None, False]
    with pytest.raises(OverflowError, match=r"row 1"):
        formula.columns(table)


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_duration_too_long_for_a_column_fails_its_row(backend):
    formula, table = pinfold.formula("timedelta(n)", backend=backend), {"n": np.array([1, 10**8, 2 * 10**8, 2])}
    assert formula.columns(table, on_error="null").tolist() == [timedelta(1), timedelta(10**8), None, timedelta(2)]
    with pytest.raises(OverflowError, match="row 2"):
        formula.columns(table)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (np.array(["", "é", "naïve café"]), "x.startswith('na')"),
        (np.array(["a", "bb"], np.dtypes.StringDType()), "x == 'bb'"),
        (np.array(["a", None], np.dtypes.StringDType(na_object=None)), "x == 'a'"),
        (np.ma.MaskedArray(["a", "b"], [0, 1]), "x < 'b'"),
        (np.array([1, None, 2**63, np.int8(4)], object), "x + 1"),
        ([1.5, np.float32(2), None], "x is None or x > 1.6"),
        ((date(2024, 2, 29), None), "x.month"),
        ([np.datetime64("NaT", "D"), np.datetime64("2024-02-29")], "x.day"),
        ([np.timedelta64(36, "h"), np.timedelta64("NaT", "h")], "x.days"),
        (["\ud800", "a"], "x == '\\ud800'"),
        (range(3), "10 // x"),
        (array("h", [1, -2]), "abs(x)"),
    ],
)
def test_text_and_objects(column, text):
    backends = MANAGED_BACKENDS if "<" in text else EVERY_BACKEND
    assert any(agree(text, {"x": column}, {"x": list(column)}, backends))


@pytest.mark.parametrize(
    ("items", "text"),
    [
        ([1, 2.5, "ab", None, True], "x * 2"),
        ([Decimal("1.10"), None], "x * 1.19"),
        ([{"a": [1, 2]}, {}], "sum(x.a)"),
        ([[1], [2, 3]], "[n + 1 for n in x]"),
        ([datetime.fromisoformat("2024-01-01T10:00+02:00"), datetime(2024, 1, 1)], "x + timedelta(1)"),
    ],
)
def test_values_that_only_python_holds(items, text):
    assert any(agree(text, {"x": items}, {"x": items}, MANAGED_BACKENDS))


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_hidden_value_never_raises(backend):
    hidden = {
        "exp(x)": np.ma.MaskedArray([0.0, 1e9], [0, 1]),
        "x + 1": np.ma.MaskedArray(np.array([0, 2**64 - 1], "u8"), [0, 1]),
        "x.day": np.ma.MaskedArray(np.array([0, 2**62]).view("M8[s]"), [0, 1]),
    }
    for text, column in hidden.items():
        assert pinfold.formula(text, nulls="propagate", backend=backend).columns({"x": column}).tolist() == [1, None]
        with pytest.raises(pinfold.Trap, match=r"(?s)`x`.*propagate.*row 1"):
            pinfold.formula(text, backend=backend).columns({"x": column})


@pytest.mark.parametrize("backend", EVERY_BACKEND)
def test_a_matrix_keeps_its_shape(backend):
    matrix = np.arange(6).reshape(2, 3)
    formula = pinfold.formula("a * 10 + b", backend=backend)
    result = formula.columns({"a": matrix, "b": np.asfortranarray(matrix)})
    assert result.tolist() == (matrix * 11).tolist()
    with pytest.raises(ValueError, match=r"`a` has the shape \(2, 3\), `b` has the shape \(3, 2\)"):
        formula.columns({"a": matrix, "b": matrix.T})


def test_a_structured_array_is_a_table():
    records = np.array([(1, 0.5), (2, 1.5)], [("n", "i2"), ("x", ">f4")])
    agree("n * x", records, {"n": [1, 2], "x": [0.5, 1.5]})


def test_single_values_are_shared_by_all_rows():
    assert pinfold.formula("a + b").columns({"a": np.array(2), "b": np.arange(2)}).tolist() == [2, 3]
    assert pinfold.formula("a + 1").columns({"a": np.array(2), "note": "text", "b": [0, 0]}).tolist() == [3, 3]
    assert pinfold.formula("7").columns({}).tolist() == [7]


@pytest.mark.parametrize(
    ("table", "error", "said"),
    [
        ({"a": np.zeros(2), "b": np.zeros(3)}, ValueError, "`a` has 2 rows, `b` has 3 rows"),
        ({"a": np.zeros(2), "b": np.zeros(1)}, ValueError, "`a` has 2 rows, `b` has 1"),
        ({"a": np.zeros(2, complex), "b": 1}, TypeError, "`a` has the dtype complex128"),
        ({"a": np.array([b"x"]), "b": 1}, TypeError, "`a` has the dtype"),
        ({"a": np.zeros(2, "m8[M]"), "b": 1}, TypeError, "`a` has the dtype"),
        ({"a": np.zeros(2)}, NameError, "no column `b`"),
        ([{"a": 1, "b": 2}], TypeError, "not a list"),
        (np.zeros(2), TypeError, "not a ndarray"),
    ],
)
def test_a_bad_table_is_refused_even_once_the_formula_is_warm(table, error, said):
    formula = pinfold.formula("a + b", backend="native")
    formula.columns({"a": np.zeros(2), "b": np.zeros(2)})
    with pytest.raises(error, match=said) as caught:
        formula.columns(table)
    assert isinstance(caught.value, pinfold.Error)


def test_a_warm_formula_still_looks_at_each_table():
    formula, plain = pinfold.formula("10 // x + e", backend="native"), np.array([1, 2, 5, 10])
    for column in [plain, plain, plain[::-1], plain.astype(">i8"), plain / 2, plain.reshape(2, 2), plain, plain[:0]]:
        assert formula.columns({"x": column}).tolist() == (10 // column + np.e).tolist()
    assert formula.columns({"x": plain, "e": plain}).tolist() == [11, 7, 7, 11]
    with pytest.raises(ZeroDivisionError, match="row 1"):
        formula.columns({"x": plain - 2})


def test_ten_rows_and_two_million_give_the_same_bits():
    table = dict(zip("ab", np.random.default_rng(1).uniform(0.1, 9, (2, 2_000_000)), strict=True))
    text = "a * b + a / b - sqrt(a) * exp(-b)"
    many = pinfold.formula(text).columns(table)
    for rows in (slice(10), slice(-10, None)):
        few = pinfold.formula(text).columns({name: column[rows] for name, column in table.items()})
        assert (kind_of(few), values_of(few)) == (kind_of(many), values_of(many[rows]))


def test_peak_memory_is_the_output_and_a_constant():
    rows = 2_000_000
    table = {"a": np.ones(2 * rows, "f4")[::2], "b": np.ones(rows, ">i2"), "c": np.ones(rows, "u1")}
    formula = pinfold.formula("a * b + sqrt(c) if c > 0 else a - b")
    formula.columns(table)
    result, peak = with_peak_memory(formula, table)
    assert result.nbytes <= peak < result.nbytes + 200_000
