"""Columns of Python's own strings, numbers and dates, which are copied to a kernel a batch at a time."""

import random
import tracemalloc
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from support.tiers import counting_rows_in_bytecode

import pinfold

ROWS = 3000
TEXTS = ["", "a", "Zoë Müller", "a\0b", " x@y.org ", "日本語" * 9, "😀"]
FORMULAS = [
    "s.upper()",
    "s[:2] + str(n)",
    "s == 'a' and n > 3",
    "sum(each < 'b' for each in s) + day.month",
    "s.split('@')[-1]",
    "s is None or len(s.strip()) > n",
]
TABLES = {
    "lists": dict,
    "NumPy's objects": lambda columns: {name: np.array(each, object) for name, each in columns.items()},
    "pandas": lambda columns: pd.DataFrame(columns, dtype=object),
}


def columns_with(odd):
    """The odd text is in the second batch alone."""
    draw = random.Random(1)
    texts = draw.choices(TEXTS, k=ROWS)
    texts[1500] = odd
    days = [date(2024, 1, 1) + timedelta(row) for row in range(ROWS)]
    return {"s": texts, "n": draw.choices(range(9), k=ROWS), "day": days}


def in_python(text, columns):
    code = compile(text, "", "eval")
    for row in zip(*columns.values(), strict=True):
        try:
            yield eval(code, dict(zip(columns, row, strict=True)))
        except (TypeError, AttributeError, IndexError):
            yield None


def hot(text, table):
    formula = pinfold.formula(text)
    for _ in range(5):
        formula.columns(table, on_error="null")
    assert "in use: native for columns" in formula.explain()
    return formula


@pytest.mark.parametrize("odd", ["a", None, "lone \ud800"], ids=["plain", "null", "surrogate"])
@pytest.mark.parametrize("text", FORMULAS)
def test_the_answers_are_pythons(text, odd):
    columns = columns_with(odd)
    formula, expected = hot(text, columns), list(in_python(text, columns))
    for make in TABLES.values():
        with counting_rows_in_bytecode() as rows:
            assert formula.columns(make(columns), on_error="null", into="numpy").tolist() == expected
        assert rows <= set(range(1024, 2048))


@pytest.mark.parametrize("dtype", ["U", "T", object])
def test_no_row_of_numpys_strings_runs_as_bytecode(dtype):
    table = {"s": np.array(["Zoë", "a\0b"] * ROWS, dtype)}
    formula = hot("s.upper()[:3]", table)
    with counting_rows_in_bytecode() as rows:
        assert formula.columns(table, on_error="null").tolist() == ["ZOË", "A\0B"] * ROWS
    assert not rows


@pytest.mark.parametrize("text", ["len(s)", "s == 'a'"])
def test_a_long_text_that_rows_share_is_not_copied_for_each(text):
    formula, table = hot(text, {"s": ["a"] * ROWS}), {"s": ["x" * 10**6] * ROWS}
    tracemalloc.start()
    try:
        with counting_rows_in_bytecode() as rows:
            assert set(formula.columns(table, on_error="null").tolist()) == {eval(text, {"s": table["s"][0]})}
        assert tracemalloc.get_traced_memory()[1] < 10**7 and len(rows) == ROWS
    finally:
        tracemalloc.stop()


def test_decimals_stay_on_bytecode():
    formula = pinfold.formula("price * 2")
    assert formula.columns({"price": [Decimal("1.50")] * 10 * ROWS})[0] == Decimal("3.00")
    assert "the column `price` holds Python objects" in formula.explain()
