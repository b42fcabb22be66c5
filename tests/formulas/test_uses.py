"""`uses`: the kind of value that each read of an input calls for."""

import random

import pytest
from support import random_formulas, random_values

import pinfold


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("x", "shown"),
        ("x / 2 if x else x.upper()", "number truth text"),
        ("f'{x} {x:.2f} {x:%Y}'", "shown number time"),
        ("Decimal(x) * 2", "numeral"),
        ("x == '1' or x == 1 or x == y", "text number equal"),
        ("{'a': 1}[x] + {1: 1}[x]", "text number"),
        ("x + timedelta(1)", "time"),
        ("a = x\nreturn a.year", "time"),
    ],
)
def test_kinds(text, kinds):
    assert [use.kind for use in pinfold.formula(text).uses() if use.name == "x"] == kinds.split()


def test_a_rule_passes_on_what_is_asked_of_it_and_parameters_count():
    uses = pinfold.rules({"a": "x", "b": "a / 2", "c": "y == k", "d": "z"}).uses({"k": "text"}, tested=["d"])
    assert [use[:3] for use in uses] == [("x", "number", "a"), ("y", "text", "c"), ("z", "truth", "d")]


@pytest.mark.parametrize("seed", range(4))
def test_every_input_of_a_generated_formula_has_a_use_at_its_place(seed):
    draw = random.Random(seed)
    for _ in range(60):
        for text in (random_values.generate(draw, 2), random_formulas.generate(draw, 2).text):
            try:
                formula = pinfold.formula(text)
            except pinfold.CompileError as error:
                assert error.diagnostics[0].code != "formula.syntax"
                continue
            uses = formula.uses()
            assert {use.name for use in uses} >= set(formula.inputs), text
            assert all(use.name in text[use.start : use.end] for use in uses), text
