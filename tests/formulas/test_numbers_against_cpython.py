"""Formulas over awkward numbers give CPython's bits, or its class of error, however they are run."""

import itertools
import math
import os
import random

import numpy as np
import pytest
from support import random_formulas
from support.outcomes import BACKENDS, outcome, trapped
from support.random_formulas import FLOATS, HELPERS, INTS, TYPES

import pinfold

SEEDS = range(int(os.environ.get("PINFOLD_SEEDS", "6")))


def stored(value, dtype):
    """What a column shows of a value: NumPy's conversion, unless that would change it."""
    held = dtype.type(value).item()
    return repr(held) if held == value or value != value else "OverflowError"


def assert_agrees(text, types, rows, expected, **options):
    wanted = [outcome(expected, *row) for row in rows]
    for backend in BACKENDS:
        formula = pinfold.formula(text, types, backend=backend, **options)
        for row, answer in zip(rows, wanted, strict=True):
            assert trapped(formula, *row) == answer, (text, backend, row)
    table = {name: np.array(values) for name, values in zip(types, zip(*rows, strict=True), strict=True)}
    column = formula.columns(table, on_error="null")
    wanted = [answer if answer.endswith("Error") else stored(eval(answer, HELPERS), column.dtype) for answer in wanted]
    bad = [index for index, answer in enumerate(wanted) if answer.endswith("Error")]
    found = [repr(value) for value in column.tolist()]
    assert found == ["None" if answer.endswith("Error") else answer for answer in wanted], text
    if bad:
        with pytest.raises(pinfold.Trap) as caught:
            formula.columns(table)
        row = caught.value.row
        assert caught.value.python_class.__name__ == wanted[row], text
        assert row == bad[0] or "**" in text  # Only the last row can show that a column of powers holds floats.


@pytest.mark.parametrize("seed", SEEDS)
def test_random_formulas(seed):
    generator = random.Random(seed)
    for _ in range(20):
        sample = random_formulas.generate(generator, generator.choice([1, 2, 2, 3]))
        rows = random_formulas.rows(generator, 70)
        assert_agrees(sample.text, TYPES, rows, sample.expected(), optimize=generator.random() < 0.8)


@pytest.mark.parametrize("classes", list(itertools.product([int, float], repeat=2)))
@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "**", "<", "==", ">="])
def test_every_pair_of_awkward_numbers(operator, classes):
    rows = list(itertools.product(*({int: INTS, float: FLOATS}[cls] for cls in classes)))
    expected = HELPERS["power"] if operator == "**" else eval(f"lambda a, b: fits(a {operator} b)", HELPERS)
    assert_agrees(f"a {operator} b", dict(zip("ab", classes, strict=True)), rows, expected)


@pytest.mark.parametrize(
    "text",
    [
        "gcd(a, b)",
        "lcm(a, b)",
        "gcd(a)",
        "isqrt(a)",
        "factorial(a % 30)",
        "comb(a % 99, b % 99)",
        "perm(a % 99, b % 30)",
        "ldexp(1.5, a)",
    ],
)
def test_integer_functions(text):
    assert_agrees(
        text, {"a": int, "b": int}, list(itertools.product(INTS, INTS)), eval(f"lambda a, b: fits({text})", HELPERS)
    )


@pytest.mark.parametrize(
    "text",
    ["x ** 2", "round(x, 2)", "round(x * 1000, 9)", "hypot(x, y)", "x % y", "x // y", "fmod(x * 1e9, y)", "x * y + x"],
)
def test_quick_paths_are_exact_on_many_ordinary_numbers(text):
    generator = np.random.default_rng(1)
    x, y = generator.normal(0, 100, (2, 60_000))
    x[::3] = np.round(x[::3], 3)
    expected = list(map(eval(f"lambda x, y: {text}", vars(math).copy()), x.tolist(), y.tolist()))
    assert pinfold.formula(text, backend="native").columns({"x": x, "y": y}).tolist() == expected
