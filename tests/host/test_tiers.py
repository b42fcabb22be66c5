"""The tier chooser: what goes native and when, what gives up, and that `explain()` says what really runs."""

import re
import sys
import threading
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from support.outcomes import trapped

import pinfold
from pinfold.backends.native.llvm import client
from pinfold.embed.entries import HOT_CALLS


def python_frames(function, *arguments):
    """How many Python functions a call enters. A native entry enters none."""
    entered = []
    sys.setprofile(lambda frame, event, argument: event == "call" and entered.append(frame.f_code.co_name))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return len(entered)


def heat(subject, function, *arguments):
    for _ in range(HOT_CALLS + 1):
        function(*arguments)
    return subject.explain()


@pytest.mark.parametrize("types", [None, {"price": float, "qty": int}])
def test_a_hot_call_runs_no_python_at_all(types):
    total = pinfold.formula("price * qty", types)
    assert total(2.5, 2) == 5.0 and python_frames(total, 2.5, 2) > 0
    assert "native for call" in heat(total, total, 2.5, 2)
    assert python_frames(total, 2.5, 2) == 0 and total(2.5, 4) == 10.0


def test_a_programs_function_runs_no_python_at_all():
    program = pinfold.program("pub fn first(xs: *[f64], n: i64) -> f64 { return xs[n]; }")
    assert python_frames(program.first, np.ones(3), 1) == 0


@pytest.mark.parametrize("backend", ["auto", "native"])
def test_a_test_on_text_goes_native_on_records(backend):
    alert, event = pinfold.formula('level == "error" and n > 3', backend=backend), {"level": "error", "n": 4}
    assert "native for row" in heat(alert, lambda: alert.row(event))
    assert python_frames(alert.row, event) <= 1  # The method `row` itself, where it is not the entry.
    levels = ["error", "erro", "errors", "", "érror", "\ud800", "e" * 100_000]
    assert [alert.row({"level": level, "n": 4}) for level in levels] == [True] + [False] * 6


def test_no_call_waits_for_machine_code_however_many_turn_hot(monkeypatch):
    gate, ask, askers = threading.Event(), client._ask, set()

    def held(*arguments, **named):
        askers.add(threading.current_thread())
        assert gate.wait(60)
        return ask(*arguments, **named)

    monkeypatch.setattr(client, "_ask", held)
    rules = [pinfold.formula(f"n > {index}") for index in range(12)]
    for n in range(HOT_CALLS + 5):
        event = {"n": n}
        assert [rule.row(event) for rule in rules].count(True) == min(n, 12)
    assert threading.current_thread() not in askers and len(askers) <= 1
    gate.set()
    assert all("native for row" in rule.explain() for rule in rules)


def test_a_native_entry_hands_a_rare_value_to_bytecode():
    scaled = pinfold.formula("(timedelta(days=n) * 3).days", {"n": int}, backend="native")
    assert (scaled(2), scaled(10**8), trapped(scaled, 10**9)) == (6, 3 * 10**8, "OverflowError")
    assert python_frames(scaled, 2) == 0 < python_frames(scaled, 10**8)


def test_an_entry_that_keeps_giving_up_goes_back_to_bytecode():
    days = pinfold.formula("timedelta(days=n).days")
    assert "native for call" in heat(days, days, 1)
    assert [days(10**8) for _ in range(60)] == [10**8] * 60
    assert "python for call" in days.explain()


def test_a_host_function_is_never_called_twice():
    calls = []

    def logged(n: int) -> int:
        calls.append(n)
        return n

    text, options = "timedelta(days=logged(n) if n else 0).days", {"functions": {"logged": logged}}
    auto, native = pinfold.formula(text, **options), pinfold.formula(text, backend="native", **options)
    assert "[native.effects]" in heat(auto, auto, 0)
    assert (auto(10**8), native(5), trapped(native, 10**8)) == (10**8, 5, "OverflowError")
    assert trapped(native.columns, {"n": np.array([6, 10**8])}) == "OverflowError"
    assert calls == [10**8, 5, 10**8, 6, 10**8]


def test_times_that_cannot_overflow_go_native_beside_a_host_function():
    def bonus(n: int) -> int:
        return n

    age = pinfold.formula("abs(a - b).days + (bonus(n) if n else 0)", functions={"bonus": bonus})
    table = {
        "a": np.full(50_000, date.min, "M8[D]"),
        "b": np.full(50_000, date.max, "M8[D]"),
        "n": np.zeros(50_000, "i8"),
    }
    age.columns(table)
    assert "native for columns" in age.explain()
    assert set(age.columns(table).tolist()) == {(date.max - date.min) // timedelta(1)}


def test_a_formula_that_mostly_calls_python_stays_bytecode():
    def rate(n: int) -> int:
        return n

    priced = pinfold.formula("rate(n) + 1", functions={"rate": rate})
    explained = heat(priced, priced, 1)
    assert "python for call" in explained and "`rate` runs in Python" in explained


def test_a_program_too_large_for_llvms_time_goes_straight_to_bytecode(monkeypatch):
    monkeypatch.setattr("pinfold.support.deadline.seconds_left", lambda: 7)
    monkeypatch.delattr(client, "_ask")
    program = pinfold.program("pub fn one() -> i64 { return 1; }")
    assert program.one() == 1 and "would probably pass the limit" in program.explain()


def test_explain_follows_the_last_table():
    double, plain, objects = pinfold.formula("x + x"), {"x": np.ones(50_000, "m8[s]")}, {"x": [pd.Timedelta(1, "ns")]}
    for table, tier in [(plain, "native"), (plain, "native"), (objects, "python"), (plain, "native")]:
        double.columns(table)
        assert re.findall(r"in use: (\w+) for columns", double.explain()) == [tier]


def test_explain_says_when_rules_run_one_by_one():
    def noted(n: int) -> int:
        return n

    rules = pinfold.rules({"a": "noted(x)", "b": "1 // x"}, functions={"noted": noted}, backend="native")
    assert "rule by rule" not in rules.explain()
    assert rules.columns({"x": np.arange(2)}, on_error="null")["b"].tolist() == [None, 1]
    assert rules.row({"x": 0}, on_error="null") == {"a": 0, "b": None}
    assert "python for columns" in rules.explain() and "rule by rule" in rules.explain()
