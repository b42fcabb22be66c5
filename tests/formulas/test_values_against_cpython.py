"""Formulas over text, decimals, dates, containers and None give CPython's value, or its class of error."""

import itertools
import os
import random
import re
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from support import random_values
from support.outcomes import outcome, trapped
from support.random_values import TYPES, reference

import pinfold

SEEDS = range(int(os.environ.get("PINFOLD_SEEDS", "6")))
# Arrow gives all the decimals of a column one scale, and all its dicts the same keys.
NOT_IN_ARROW = {"m", "n", "om", "stock", "lines"}


def types_read(text):
    return {name: TYPES[name] for name in pinfold.formula(text, TYPES).inputs} or {"i": int}


def without_mistakes(generator):
    """A random formula. One with a bad literal date, or that compares what is never equal, is drawn again."""
    while True:
        text = random_values.generate(generator, generator.choice([1, 1, 2, 3]))
        try:
            pinfold.formula(text, TYPES)
        except pinfold.CompileError as error:
            assert all(each.code == "formula.literal" or "never equals" in each.message for each in error.diagnostics)
        else:
            return text


def native(text, types):
    """The formula as machine code, if it has no containers. The tests of unboxing have those."""
    if not {*types.values()} <= {bool, int, float, str, date, datetime, timedelta} or "[" in text:
        return None
    try:
        return pinfold.formula(text, types, backend="native")
    except pinfold.CompileError:
        return None


def assert_column_agrees(formula, table, wanted):
    found = formula.columns(table, on_error="null")
    values = found.to_pylist() if isinstance(table, pa.Table) else found.tolist()
    assert [*map(repr, values)] == ["None" if each.endswith("Error") else each for each in wanted], formula.source
    bad = next((index for index, each in enumerate(wanted) if each.endswith("Error")), None)
    if bad is not None:
        with pytest.raises(pinfold.Trap) as caught:
            formula.columns(table)
        assert caught.value.row == bad, formula.source


def test_a_fair_share_of_the_random_formulas_is_native():
    """Otherwise the test below would say nothing of machine code."""
    generator = random.Random(0)
    texts = [without_mistakes(generator) for _ in range(100)]
    assert sum(native(text, types_read(text)) is not None for text in texts) >= 10


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formulas(seed):
    generator = random.Random(seed)
    for _ in range(25):
        text = without_mistakes(generator)
        rows, expected = random_values.rows(generator, 8), reference(text)
        wanted = [outcome(expected, row) for row in rows]
        types = types_read(text)
        backend = generator.choice(["interpreter", "python", "auto"])
        typed, untyped = pinfold.formula(text, types, backend=backend), pinfold.formula(text)
        nested = pinfold.formula(random_values.nested(text), backend=backend)
        for row, answer in zip(rows, wanted, strict=True):
            assert trapped(nested.row, {"r": row}) == trapped(untyped.row, row) == answer, (text, backend, row)
        for formula in filter(None, [typed, native(text, types)]):
            for row, answer in zip(rows, wanted, strict=True):
                assert trapped(formula.row, row) == trapped(formula, *map(row.get, types)) == answer, (text, row)
            table = {name: [row[name] for row in rows] for name in types}
            if formula is typed or {*types.values(), formula.result_type} <= {bool, int, float}:  # Else, objects.
                assert_column_agrees(formula, table, wanted)
            if NOT_IN_ARROW.isdisjoint(types) and formula.result_type in (bool, int, float, str, date, datetime):
                assert_column_agrees(formula, pa.table(table), wanted)


ONE_OF_EACH = [
    None, True, -2, 1.5, "ab", Decimal("2.5"), date(2024, 5, 6), datetime(2024, 5, 6, 7), timedelta(3), [2, 1], ("a",),
    {"ab": 1},
]  # fmt: skip


@pytest.mark.parametrize(
    "text",
    [
        *(f"a {operator} b" for operator in ["+", "-", "*", "/", "//", "%", "<", ">=", "==", "!=", "in", "and", "or"]),
        *["a[b]", "a[b:]", "round(a, b)", "-a", "abs(a)", "int(a)", "float(a)", "str(a)", "len(a)", "sorted(a)"],
        *["sum(a, b)", "max(a)", "any(a)", "floor(a)", "sqrt(a)", "f'{a:{b}}'", "[v for v in a]", "{a: b}", "a in {b}"],
        *["a.count(b)", "a.index(b)", "a.join(b)", "a.split(b)", "a.strip(b)", "[a] < [b]", "a in (1.5, 1, None)"],
    ],
)
def test_every_pair_of_types(text):
    expected = reference(text)
    formulas = pinfold.formula(text), pinfold.formula(f"[{text} for a, b in [pair]][0]")
    for a, b in itertools.product(ONE_OF_EACH, repeat=2):
        classes, record = {type(a), type(b)}, {"a": a, "b": b, "pair": (a, b)}
        if classes == {float, Decimal} and re.fullmatch(r"a [-+*/%]+ b", text):
            continue  # CPython has no answer, and the tests of money have ours.
        mistaken = text in ("a == b", "a != b") and classes in ({str, date}, {str, datetime})
        wanted = "TypeError" if mistaken else outcome(expected, record)
        assert [trapped(formula.row, record) for formula in formulas] == [wanted] * 2, (a, b)
