"""examples/money.py adds a type from outside the package."""

import ast
import itertools
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.outcomes import BACKENDS, codes, outcome, trapped

import pinfold
from pinfold.backends.native.pipeline import prepare

PATH = Path(__file__).parents[2] / "examples" / "money.py"
EXAMPLE = runpy.run_path(str(PATH))
Money = EXAMPLE["Money"]
TYPES = {"a": Money, "b": Money, "n": int}
AMOUNTS = [Money(cents) for cents in (0, 1, -1, 50, -150, 1999, 2**63 - 1, -(2**63))]
ROWS = list(itertools.product(AMOUNTS, AMOUNTS, [0, 1, -1, 19]))


def formula(text, types=TYPES, trusted=("money",), **options):
    return pinfold.formula(text, types, packs=[EXAMPLE["PACK"]], trusted=trusted, **options)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a * n + money("4.90")', lambda a, b, n: Money(Money(a.cents * n).cents + 490)),
        ("a - b if a >= b else n * b", lambda a, b, n: Money(a.cents - b.cents if a >= b else n * b.cents)),
        ("max(a, b, cents(n)).cents", lambda a, b, n: max(a.cents, b.cents, n)),
        ("a == b or a < cents(n) != b", lambda a, b, n: a == b or a.cents < n != b.cents),
        ("percent(a, n)", lambda a, b, n: EXAMPLE["percent"](a, n)),
    ],
)
def test_calls_records_and_columns(backend, text, expected):
    wanted, compiled = [outcome(expected, *row) for row in ROWS], formula(text, backend=backend)
    assert [trapped(compiled, *row) for row in ROWS] == wanted
    assert [trapped(compiled.row, dict(zip(TYPES, row, strict=True))) for row in ROWS] == wanted
    table = dict(zip(TYPES, map(np.array, zip(*ROWS, strict=True)), strict=True))
    found = compiled.columns(table, on_error="null").tolist()
    assert list(map(repr, found)) == [each.replace("OverflowError", "None") for each in wanted]
    assert f"{backend} for columns" in compiled.explain()


def test_types_from_a_data_frame():
    frame = pd.DataFrame({"price": [Money(250), Money(-250)], "rate": [19, 19]})
    assert [str(each) for each in formula("percent(price, rate)", None).columns(frame)] == ["0.48", "-0.48"]


def calls_left(compiled):
    (function,) = compiled._specializer.whole.tiers.route.optimized.functions.values()
    return [call.callee.id for call in function.calls()]


def test_it_is_folded_and_simplified_only_when_trusted():
    text = 'a * 1 + (money("1.00") - percent(cents(200), 50))'
    admitted, doubted = formula(text), formula(text, trusted=())
    assert (len(calls_left(admitted)), len(calls_left(doubted))) == (0, 6)
    assert admitted(*ROWS[-1]) == doubted(*ROWS[-1]) == ROWS[-1][0]
    assert [warning.code for warning in doubted.warnings] == ["host.untrusted"]


def test_machine_code_needs_no_python():
    compiled = formula('percent(a, n) + money("0.05")', backend="native")
    assert compiled.columns({"a": [Money(100)], "n": [10]}).tolist() == [Money(15)]
    routes = [each.tiers.route for each in compiled._specializer.specializations.values()]
    assert [prepare(route).calls_python for route in routes] == [False]


def test_mistakes():
    assert codes(formula, "a + 1.5") == codes(formula, "a * b") == ["formula.type"]
    assert trapped(formula('money("1.5")', {})) == "ValueError"
    assert trapped(formula("a + b", backend="native"), 1, 2, 3) == "TypeError"
    assert codes(pinfold.formula, 'money("1.00")') == ["formula.function"]


def test_it_imports_only_the_public_module_and_runs(capsys):
    imported = {node.module for node in ast.walk(ast.parse(PATH.read_text())) if isinstance(node, ast.ImportFrom)}
    assert {name for name in imported if name.startswith("pinfold")} == {"pinfold.extend"}
    runpy.run_path(str(PATH), run_name="__main__")
    assert capsys.readouterr().out == "52.48\n71.36 7.88\n"
