"""A short run of the fuzzer of cost, and proof that it sees each kind of finding."""

import dataclasses
import os
import random
import sys
import time

import pytest

import pinfold
from pinfold import execution
from pinfold.support import deadline

if sys.platform != "linux":
    pytest.skip("it reads /proc", allow_module_level=True)

import cost_fuzz
from cost_fuzz import LANGUAGES, Case, Fuzzer, case_of, text_of

LIMITS = pinfold.Limits(seconds=0.01, compile_seconds=0.01, memory=1 << 20, stack=1 << 16)


def test_a_short_run_finds_nothing():
    with Fuzzer() as fuzzer:
        findings = {seed: finding for seed in range(50) if (finding := fuzzer.judge(case_of(seed)))}
    assert not findings
    assert {case_of(seed).language for seed in range(50)} == set(LANGUAGES)
    assert min(fuzzer.endings["returned"], fuzzer.endings["reached a limit"]) >= 5


@pytest.mark.parametrize("language", LANGUAGES)
def test_most_texts_are_valid(language):
    valid = 0
    for seed in range(30):
        case = Case(language, text_of(random.Random(seed), language, 500), "interpreter", limits=pinfold.Limits())
        try:
            cost_fuzz.compiled(case)
        except pinfold.CompileError:
            continue
        valid += 1
    assert valid > 15


def switch_limits_off():
    execution.Execution.look_at_clock = execution.Execution.afford = lambda *arguments: None
    deadline.monotonic = lambda: 0.0


def test_limits_that_are_switched_off_are_found(monkeypatch):
    monkeypatch.setattr(cost_fuzz, "TRIES", 1)
    patient = dataclasses.replace(LIMITS, compile_seconds=10)
    program = "pub fn f(a: *mut [i64], n: i64) { for i in 0..n { %s } }"
    cases = {
        "compile time": Case("rad", program % ("a[i] += 1;" * 1000), "interpreter", limits=LIMITS),
        "second run's time": Case("rad", program % "a[0] += 1;", n=300_000, limits=patient),
        "second run's memory": Case("formula", "'a' * n", n=20_000_000, limits=patient),
    }
    with Fuzzer() as sound, Fuzzer(switch_limits_off) as broken:
        for cost, case in cases.items():
            assert broken.attempt(case)[1][cost] > cost_fuzz.TOLERANCE
        assert "second run's memory is" in broken.judge(cases["second run's memory"])
        monkeypatch.undo()
        assert [sound.judge(case) for case in cases.values()] == [None] * 3


def misbehave():
    def formula(text, *arguments, **options):
        if text == "hang":
            time.sleep(60)
        if text == "exit":
            os._exit(7)
        raise pinfold.InternalError(text) if text == "internal" else RecursionError(text)

    pinfold.formula = formula


def test_errors_exits_and_hangs_are_found():
    with Fuzzer(misbehave) as fuzzer:
        assert "InternalError" in fuzzer.judge(Case("formula", "internal"))
        assert "RecursionError" in fuzzer.judge(Case("formula", "other"))
        assert fuzzer.judge(Case("formula", "exit")) == "ended the process with status 7"
        fuzzer.hang_seconds = 0.1
        assert fuzzer.judge(Case("formula", "hang")) == "gave no answer in 0.1 s"


def test_the_command_names_the_seed_of_a_finding(monkeypatch, capsys):
    monkeypatch.setattr(Fuzzer, "judge", lambda self, case, seed: "too slow" if case == case_of(8) else None)
    assert cost_fuzz.main(["--cases", "3", "--seed", "5"]) == 0
    assert cost_fuzz.main(["--cases", "3", "--seed", "7"]) == 1
    assert "--cases 1 --seed 8 " in capsys.readouterr().out
