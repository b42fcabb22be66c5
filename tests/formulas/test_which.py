"""`which` gives the answer and the errors of running every rule, and runs few of them."""

import enum
import os
import random
import re
from dataclasses import dataclass
from decimal import Decimal
from types import MappingProxyType
from unittest import mock

import pytest

import pinfold
from pinfold.embed import matching

SEEDS = range(int(os.environ.get("PINFOLD_SEEDS", "4")))
TESTS = """s == S; S != s; s in (S, S); s not in [S]; n == N; n > N; N >= n; x < N; N < x <= N; not n <= N; n in {N, N}
    s < S; S in s; S in tags; S not in tags; s.startswith(S); not s.endswith(S); http.code == N; http.code >= N
    s.lower() == S; len(tags) > N; n / 4 > N; x is None; flag; not flag; n // x > N; any(t == S for t in tags); n > x"""
VALUES = {
    "s": ["a", "ab", "B", "", None, 1],
    "n": [0, 1, 2, 3, True, 2.5, None, "a", Decimal("0.1"), Decimal(2), 2**70],
    "x": [0.1, 1.0, 2.5, 0, float("nan"), None, Decimal("2.5")],
    "tags": [["a"], ["ab", "B"], [], ("a", 1), None, "ab", {"a": 1}],
    "http": [{"code": 1}, {"code": 3}, {"code": None}, {}, None],
    "flag": [True, False, None, []],
}


def random_filter(draw, depth=2):
    if depth and draw.random() < 0.7:
        joined = draw.choice([" and ", " and ", " or "]).join(random_filter(draw, depth - 1) for _ in range(2))
        return draw.choice(["({})"] * 9 + ["not ({})"]).format(joined)
    text = draw.choice([each.strip() for each in TESTS.replace("\n", ";").split(";")])
    literals = {"S": ["'a'", "'ab'", "'b'", "''"], "N": ["0", "1", "2", "0.1", "2.5"]}
    return re.sub(r"\b[SN]\b", lambda mark: draw.choice(literals[mark[0]]), text)


def counting_runs():
    return mock.patch.object(matching.Matcher, "_run", autospec=True, side_effect=matching.Matcher._run)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_with_each_rule_alone(seed):
    draw = random.Random(seed)
    options = {"missing": ["error", "none"][seed % 2], "nulls": ["error", "propagate"][seed // 2 % 2]}
    texts = {f"rule {at}": random_filter(draw) for at in range(150)}
    filters = pinfold.rules(texts, **options)
    alone = {name: pinfold.formula(text, **options) for name, text in texts.items()}
    for turn in range(8):
        sound = 3 if turn % 3 == 0 else None
        record = {name: draw.choice(each[:sound]) for name, each in VALUES.items() if sound or draw.random() < 0.93}
        wanted, failing = [], []
        for name, formula in alone.items():
            if formula.row(record, lambda error, name=name, failing=failing: failing.append((name, type(error)))):
                wanted.append(name)
        reported = []
        assert filters.which(record, reported.append) == filters.which(record, "null") == wanted, record
        assert [(each.rule, type(each)) for each in reported] == failing, record
        if failing:
            with pytest.raises(pinfold.Error) as caught:
                filters.which(record)
            assert (caught.value.rule, type(caught.value)) in failing
        else:
            assert filters.which(record) == wanted
    assert int(filters.explain().rpartition("which: ")[2].split()[0]) > 40


def test_only_the_rules_that_can_match_run():
    texts = {f"r{k}": f"service == 's{k % 500}' and ms > {k} and ms * {k} % 2 == 0" for k in range(9000)}
    filters = pinfold.rules(texts)
    with counting_runs() as run:
        assert filters.which({"service": "s7", "ms": 1200}) == ["r7", "r507", "r1007"]
    assert len(run.call_args[0][1]) == 3


def test_rules_that_read_one_another_keep_their_places():
    filters = pinfold.rules({"loud": "big and n > 9", "odd": "n % 2", "big": "10 / n < 2", "small": "n < 5"})
    assert filters.which({"n": 11}) == ["loud", "odd", "big"]
    reported = []
    assert filters.which({"n": 0}, reported.append) == ["small"] and [each.rule for each in reported] == ["big"]


def test_a_host_function_is_called_just_as_the_rules_would_call_it():
    seen = []
    texts = {f"r{k}": f"kind == {k % 2} and note(kind) is None and n > {k}" for k in range(8)}
    assert pinfold.rules(texts, functions={"note": seen.append}).which({"kind": 1, "n": 4}) == ["r1", "r3"]
    assert seen == [1] * 4


class Level(enum.Enum):
    INFO = "info"
    ERROR = "error"


@dataclass
class Event:
    level: Level
    ms: float


def test_declared_objects_and_other_mappings():
    texts = {f"r{k}": f"level == 'error' and ms > {k}" for k in range(70)}
    filters = pinfold.rules(texts, Event, returns=dict.fromkeys(texts, bool))
    with counting_runs() as run:
        assert filters.which(Event(Level.ERROR, 2.5)) == ["r0", "r1", "r2"] and not run.called
    assert filters.which(MappingProxyType({"level": Level.INFO, "ms": 9})) == []
    with pytest.raises(pinfold.InputError, match="`ms`"):
        filters.which({"level": Level.INFO, "ms": "slow"})


def test_the_rules_share_the_limits_and_a_limit_names_its_rule():
    texts = {f"r{k}": f"sum(k * k for k in range(n * {k + 1})) > len(str({{1, 2}}))" for k in range(70)}
    with pytest.raises(pinfold.LimitExceeded, match="time") as caught:
        pinfold.rules(texts, limits=pinfold.Limits(seconds=0.05)).which({"n": 20_000}, "null")
    assert caught.value.rule in texts


def test_many_rules_are_refused_as_few_are():
    texts = {f"r{k}": f"n > {k}" for k in range(70)} | {"bad": "n >", "worse": "nothing(n)"}
    with pytest.raises(pinfold.CompileError, match="<rule bad>"):
        pinfold.rules(texts)
