"""Named formulas that read one another."""

from decimal import Decimal

import pytest
from support.outcomes import refusal

import pinfold

INVOICE = {"gross": "net + vat", "vat": "round(net * 0.2, 2)", "net": "order.price * order.count", "big": "gross > 9"}


@pytest.mark.parametrize("on_error", ["raise", "null"])
@pytest.mark.parametrize("backend", ["interpreter", "python", "auto"])
def test_rules_run_in_dependency_order_and_answer_in_the_given_order(backend, on_error):
    rules = pinfold.rules(INVOICE, backend=backend)
    answer = rules.row({"order": {"price": Decimal("2.55"), "count": 3}, "net": "hidden by the rule"}, on_error)
    assert list(answer.items()) == [*zip(INVOICE, [*map(Decimal, ["9.18", "1.53", "7.65"]), True], strict=True)]
    assert rules.inputs == ("order",)


@pytest.mark.parametrize(
    ("formulas", "cycle"),
    [
        ({"a": "a + b", "b": "a"}, "a -> b -> a"),
        ({"ok": "1", "a": "b", "b": "[c for _ in x]", "c": "col('a')"}, "a -> b -> c -> a"),
    ],
)
def test_a_cycle_is_refused(formulas, cycle):
    (problem,) = refusal(pinfold.rules, formulas)
    assert (problem.code, problem.span.source.name) == ("rules.cycle", "<rule a>")
    assert cycle in problem.message


def test_a_bound_name_or_a_function_is_no_dependency():
    rules = pinfold.rules({"sum": "sum(n for n in ns)", "n": "sum + 1"})
    assert rules.row({"ns": [1, 2]}) == {"sum": 3, "n": 4}


def test_problems_in_every_rule_are_reported():
    problems = refusal(pinfold.rules, {"a": "nope(x)", "b": "a + y", "c": "x + ''"}, {"x": int})
    assert [each.span.source.name for each in problems] == ["<rule a>", "<rule b>", "<rule c>"]


@pytest.mark.parametrize("on_error", ["raise", "null"])
def test_shared_work_is_done_once(on_error):
    calls = []

    def fetch(key: int) -> int:
        calls.append(key)
        return key * 10

    rules = pinfold.rules({"a": "base + 1", "b": "base + a", "base": "fetch(k)"}, functions={"fetch": fetch})
    assert rules.row({"k": 2}, on_error) == {"a": 21, "b": 41, "base": 20}
    assert calls == [2]


def test_a_long_chain():
    rules = pinfold.rules({f"r{k}": f"r{k - 1} + 1" for k in range(1500, 0, -1)})
    assert rules.row({"r0": 0})["r1500"] == 1500


def test_a_failing_rule_is_named_or_gives_null_with_those_that_read_it():
    rules = pinfold.rules({"mean": "total / n", "shown": "str(mean)", "twice": "total * 2", "other": "absent"})
    with pytest.raises(ZeroDivisionError, match="<rule mean>"):
        rules.row({"total": 4, "n": 0, "absent": 1})
    assert rules.row({"total": 4, "n": 0}, on_error="null") == {"mean": None, "shown": None, "twice": 8, "other": None}


def test_null_never_swallows_a_limit():
    with pytest.raises(pinfold.LimitExceeded):
        pinfold.rules({"a": "1", "b": "'x' * n"}).row({"n": 10**12}, on_error="null")


def test_with_null_the_rules_still_share_one_budget():
    rules = pinfold.rules(dict.fromkeys("abc", "'x' * n"), limits=pinfold.Limits(memory=1000))
    with pytest.raises(pinfold.LimitExceeded):
        rules.row({"n": 400}, on_error="null")


@pytest.mark.parametrize("on_error", ["raise", "null"])
def test_a_rules_value_keeps_its_own_type(on_error):
    rules = pinfold.rules({"a": "n if n else x", "b": "a * 2"}, {"n": int | None, "x": float})
    assert repr(rules.row({"n": 1, "x": 0.5}, on_error)) == "{'a': 1, 'b': 2}"
