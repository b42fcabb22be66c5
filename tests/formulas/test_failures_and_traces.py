"""`on_error` as a function, and `trace`."""

import random
from decimal import Decimal
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from support import random_values
from support.outcomes import trapped

import pinfold
from pinfold.embed.salvage import Salvage

RULES = {"ratio": "a / b", "twice": "ratio * 2", "root": "sqrt(a)", "same": "b"}


def places(failures):
    return [(each.row, each.rule, each.python_class) for each in failures]


def test_a_function_gets_the_failure_of_a_record():
    failures = []
    assert pinfold.formula("a / b").row({"a": 1, "b": 0}, on_error=failures.append) is None
    found = pinfold.rules(RULES).row({"a": -1, "b": 0}, on_error=failures.append)
    assert found == {"ratio": None, "twice": None, "root": None, "same": 0}
    pinfold.rules(RULES, {"a": int, "b": int}).row({"a": 1, "b": "x"}, on_error=failures.append)
    assert places(failures) == [
        (None, None, ZeroDivisionError), (None, "ratio", ZeroDivisionError), (None, "root", ValueError),
        (None, "ratio", TypeError), (None, "same", TypeError),
    ]  # fmt: skip


@pytest.mark.parametrize("backend", ["python", "native"])
def test_a_function_gets_each_failure_of_a_table_in_order(backend):
    a, b = np.ones(5000), np.ones(5000)
    a[4000], b[[3, 2000]] = -1, 0
    formula, rules = (pinfold.formula("a / b + sqrt(a)", backend=backend), pinfold.rules(RULES, backend=backend))
    text = pinfold.formula("str(int(a // b))", backend=backend)
    for _ in range(2):
        failures = []
        assert formula.columns({"a": a, "b": b}, on_error=failures.append).mask.sum() == 3
        assert rules.columns(pa.table({"a": a, "b": b}), on_error=failures.append)["twice"].null_count == 2
        assert text.columns(pa.table({"a": a, "b": b}), on_error=failures.append).null_count == 2
        assert places(failures) == [
            (3, None, ZeroDivisionError), (2000, None, ZeroDivisionError), (4000, None, ValueError),
            (3, "ratio", ZeroDivisionError), (2000, "ratio", ZeroDivisionError), (4000, "root", ValueError),
            (3, None, ZeroDivisionError), (2000, None, ZeroDivisionError),
        ]  # fmt: skip


def test_what_the_function_raises_ends_the_call():
    def refuse(failure):
        raise failure

    with pytest.raises(ZeroDivisionError) as caught:
        pinfold.formula("1 / n").columns({"n": np.array([1, 0, 0])}, on_error=refuse)
    assert caught.value.row == 1
    with pytest.raises(pinfold.InputError, match="or a function"):
        pinfold.formula("n").row({"n": 1}, on_error="skip")


def test_a_raised_trap_names_its_rule():
    with pytest.raises(ZeroDivisionError) as caught:
        pinfold.rules(RULES).row({"a": 1, "b": 0})
    assert caught.value.rule == "ratio"


def test_rules_run_one_by_one_only_when_one_fails_or_has_effects():
    seen = []
    with mock.patch.object(Salvage, "run", side_effect=AssertionError):
        assert pinfold.rules(RULES).row({"a": 4, "b": 2}, on_error="null")["twice"] == 4
    rules = pinfold.rules({"noted": "note(a)", **RULES}, functions={"note": seen.append})
    assert rules.row({"a": 4, "b": 0}, on_error="null")["root"] == 2 and seen == [4]


def test_a_trace_has_the_parts_that_were_reached():
    formula = pinfold.formula("(order.qty * price * 0.9 if tier == 'gold' or vip else\n price)")
    trace = formula.trace({"order": {"qty": 2}, "price": Decimal(5), "tier": "gold", "vip": True})
    assert [(step.text, step.value, step.line, step.column) for step in trace[:-1]] == [
        ("tier", "gold", 1, 29), ("tier == 'gold'", True, 1, 29), ("tier == 'gold' or vip", True, 1, 29),
        ("order", {"qty": 2}, 1, 2), ("order.qty", 2, 1, 2), ("price", Decimal(5), 1, 14),
        ("order.qty * price", Decimal(10), 1, 2), ("order.qty * price * 0.9", Decimal("9.0"), 1, 2),
    ]  # fmt: skip
    assert trace[-1].value == Decimal("9.0")
    assert str(trace).splitlines()[1] == str(trace[1]) == "1:29  tier == 'gold' = True"


def test_a_step_keeps_the_value_that_it_had_and_changes_none():
    text = "seen, rest = [], iter(xs)\nfor x in rest:\n    seen.append(x)\n    size = len(seen)\nseen"
    trace = pinfold.formula(text).trace({"xs": [7, 8]})
    assert [step.value for step in trace if step.text == "seen"] == [[], [7], [7], [7, 8], [7, 8]]


def test_a_long_trace_is_cut_short_and_still_ends_with_the_answer():
    trace = pinfold.formula("sum(k * 2 for k in range(n))").trace({"n": 50_000})
    assert len(trace) <= 10_001 and trace[-1].value == 49_999 * 50_000


def test_a_trap_has_the_steps_before_it_and_steps_name_their_rules():
    with pytest.raises(ZeroDivisionError) as caught:
        pinfold.rules({"half": "a / 2", "ratio": "half / b"}).trace({"a": 1, "b": 0})
    assert [(step.rule, step.text) for step in caught.value.trace][-3:] == [
        ("half", "a / 2"),
        ("ratio", "half"),
        ("ratio", "b"),
    ]


def test_tracing_changes_no_answer():
    draw = random.Random(0)
    for _ in range(80):
        text = random_values.generate(draw, draw.choice([1, 2, 3]))
        try:
            formula = pinfold.formula(text, *draw.choice([(), (random_values.TYPES,)]))
        except pinfold.CompileError:
            continue
        for row in random_values.rows(draw, 3):
            assert trapped(lambda row, formula=formula: formula.trace(row)[-1].value, row) == trapped(
                formula.row, row
            ), text
