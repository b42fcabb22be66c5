"""Declared types, `params`, `on_error`, threads, rules, host functions and tiering."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support.tables import EVERY_BACKEND, MANAGED_BACKENDS, agree, kind_of, values_of

import pinfold

each_backend = pytest.mark.parametrize("backend", EVERY_BACKEND)


@pytest.mark.parametrize(
    ("declared", "text", "items", "native"),
    [
        (float, "x / 2", [1, None, 2**53 + 1], True),
        (float | None, "x is None or x > 1", [1, None, 2], True),
        (int, "x + 1", [True, False], True),
        (int | None, "x", [1, 2], True),
        (str | None, "x == 'a'", ["a", None], True),
        (date, "x.year", [None, None], True),
        (object, "x * 2", [1, None], False),
        (Decimal, "x * 4", [Decimal("1.00"), None], False),
    ],
)
def test_declared_types_take_what_a_row_takes(declared, text, items, native):
    for column in (items, pa.array(items)):
        agree(text, {"x": column}, {"x": items}, EVERY_BACKEND if native else MANAGED_BACKENDS, {"x": declared})


@pytest.mark.parametrize(
    ("declared", "item"),
    [(int, 1.0), (bool, 1), (float, "1"), (str, 1), (float, Decimal(1)), (date, datetime(2024, 1, 1)), (Decimal, 1.5)],
)
def test_a_column_of_another_type_is_refused(declared, item):
    with pytest.raises(pinfold.InputError, match=f"`x` is declared as {declared.__name__}, but its column holds"):
        pinfold.formula("x", {"x": declared}).columns(pa.table({"x": [item]}), on_error="null")


@each_backend
def test_a_declared_column_may_hold_nulls_that_the_formula_can_take(backend):
    formula = pinfold.formula("x == 'a'", {"x": str}, backend=backend)
    assert formula.columns(pa.table({"x": ["a", None]})).to_pylist() == [True, False]


def test_a_dirty_object_fails_only_its_row():
    items = [1.5, "n/a", 2, None, 10**400]
    assert agree("x * 2", {"x": items}, {"x": items}, types={"x": float}) == [3.0, None, 4.0, None, None]


@each_backend
def test_params(backend):
    table = {"n": np.arange(3), "k": np.zeros(7), "s": np.array(["a", "b", "a"])}
    formula = pinfold.formula("n * k if s == wanted and day.year > 2000 else -1", backend=backend, nulls="propagate")
    for k, expected in [(2, [0, -1, 4]), (np.float32(0.5), [0.0, -1.0, 1.0]), (None, [None, -1, None])]:
        result = formula.columns(table, {"k": k, "wanted": "a", "day": date(2024, 1, 1), "unused": object()})
        assert repr(result.tolist()) == repr(expected)
    typed = pinfold.formula("n * k", {"n": int, "k": float}, backend=backend)
    assert repr(typed.columns(table, {"k": 2}).tolist()) == "[0.0, 2.0, 4.0]"
    with pytest.raises(TypeError, match="`k`: expected float, found str"):
        typed.columns(table, {"k": "2"})


def test_a_list_in_params_is_one_value():
    result = pinfold.formula("n in allowed").columns({"n": np.arange(3)}, {"allowed": [2, 0, 9]})
    assert result.tolist() == [True, False, True]


@each_backend
def test_a_missing_column_can_be_none(backend):
    formula = pinfold.formula("a if b is None else b", missing="none", backend=backend)
    assert formula.columns({"a": np.arange(2)}).tolist() == [0, 1]


@pytest.mark.parametrize("bad", [{"on_error": "ignore"}, {"threads": 0}, {"threads": 1.5}, {"params": [1]}])
def test_bad_arguments(bad):
    with pytest.raises(pinfold.InputError, match=next(iter(bad))):
        pinfold.formula("x").columns({"x": [1]}, **bad)


def test_native_refuses_a_column_that_it_cannot_read():
    with pytest.raises(pinfold.CompileError, match="cannot read the column `x`"):
        pinfold.formula("x is None", backend="native").columns(pa.table({"x": pa.array([b"a"])}))


@pytest.mark.parametrize("count", [1, 2, 8])
def test_the_first_bad_row_at_any_thread_count(count):
    formula, rows = pinfold.formula("n // d", backend="native"), 1_500_000
    for bad in ([0], [rows - 1], [262_143, 262_144], [187_000, 190_000, 1_400_000]):
        table = {"n": np.arange(rows), "d": np.ones(rows, "i4")}
        table["d"][bad] = 0
        with pytest.raises(ZeroDivisionError) as caught:
            formula.columns(table, threads=count)
        assert caught.value.row == bad[0]
        result = formula.columns(table, on_error="null", threads=count)
        assert np.flatnonzero(result.mask).tolist() == bad
        assert (result == table["n"]).all()


@pytest.mark.parametrize("backend", MANAGED_BACKENDS)
def test_on_error_never_swallows_a_limit(backend):
    formula = pinfold.formula("len('x' * n)", backend=backend, limits=pinfold.Limits(memory=1 << 20))
    with pytest.raises(pinfold.LimitExceeded) as caught:
        formula.columns({"n": np.array([1, 1 << 30])}, on_error="null")
    assert caught.value.row == 1
    assert formula.columns({"n": np.array([1, 2])}).tolist() == [1, 2]


@each_backend
@pytest.mark.parametrize("types", [None, {"n": int, "d": int, "x": float}])
def test_rules_give_what_their_rows_give(backend, types):
    formulas = {"total": "ratio + x", "ratio": "n // d", "large": "x > 1", "next": "n + 1"}
    columns = {"n": [6, 6, 2**63, None, 1], "d": [3, 0, 1, 1, 1], "x": [0.5, 1.5, 2.5, 3.5, None]}
    rules = pinfold.rules(formulas, types, backend=backend)
    table = pa.table(columns | {"n": pa.array(columns["n"], pa.uint64())})
    expected = [rules.row(record, on_error="null") for record in table.to_pylist()]
    assert expected[2] == {"total": None, "ratio": None, "large": True, "next": None}
    assert repr(rules.columns(table, on_error="null").to_pylist()) == repr(expected)
    assert rules.columns(table[:1]).to_pylist() == expected[:1]
    assert rules.columns(table[:0]).schema == rules.columns(table[:1]).schema
    with pytest.raises(ZeroDivisionError, match="row 1"):
        rules.columns(table)


def test_rules_keep_a_pandas_index():
    frame = pd.DataFrame({"x": [1, 2]}, index=[5, 5])
    result = pinfold.rules({"b": "a * 2", "a": "x + 1", "label": "f'#{b}'"}).columns(frame)
    pd.testing.assert_frame_equal(result, pd.DataFrame({"b": [4, 6], "a": [2, 3], "label": ["#4", "#6"]}, [5, 5]))


@each_backend
def test_a_host_function_runs_once_a_row_in_order(backend):
    seen = []

    def note(n: int) -> int:
        seen.append(n)
        return n

    table, options = {"n": np.arange(3000)}, {"functions": {"note": note}, "backend": backend}
    pinfold.formula("note(n) // (n % 7)", **options).columns(table, on_error="null", threads=2)
    assert seen == list(range(3000))
    seen.clear()
    pinfold.rules({"a": "note(n)", "b": "a // (n % 7)"}, **options).columns({"n": np.arange(30)}, on_error="null")
    assert seen == list(range(30))


@each_backend
def test_a_host_function_that_raises_names_its_row_and_cause(backend):
    problem = RuntimeError("no rate")

    def rate(n: int) -> float:
        if n == 1:
            raise problem
        return 0.5

    formula, table = pinfold.formula("rate(n)", functions={"rate": rate}, backend=backend), {"n": np.arange(3)}
    with pytest.raises(pinfold.Trap) as caught:
        formula.columns(table)
    assert (caught.value.row, caught.value.__cause__) == (1, problem)
    assert formula.columns(table, on_error="null").tolist() == [0.5, None, 0.5]


@pytest.mark.parametrize(
    "text",
    ["n / 3 + x", "n * n", "n or x", "min(n, x)", "round(x, 2)", "day + timedelta(n)", "timedelta(n) * 3", "None"],
)
def test_tiering_never_changes_an_answer(text):
    table = {
        "n": np.ma.MaskedArray([0, 2**53 + 1, -5, 2 * 10**7, 1], [0, 0, 0, 0, 1]),
        "x": np.array([2.675, -0.0, np.nan, 1e308, 1.0]),
        "day": np.full(5, "2024-02-29", "M8[D]"),
    }
    formula, outcomes = pinfold.formula(text), set()
    for call in range(15):
        result = formula.columns(table, on_error="null")
        outcomes.add((kind_of(result), repr(values_of(result))))
        assert call or "python for columns" in formula.explain()
    assert "native for columns" in formula.explain()
    assert len(outcomes) == 1


def test_a_native_call_with_text_and_dates():
    formula = pinfold.formula("day + timedelta(1) if s == 'on' else day", backend="native")
    assert formula.row({"day": date(2024, 2, 28), "s": "on"}) == date(2024, 2, 28) + timedelta(1)
    with pytest.raises(OverflowError) as caught:
        formula.row({"day": date.max, "s": "on"})
    assert caught.value.row is None
