"""When a function goes to machine code under "auto", when it comes back, and what a call that gives up may spend."""

import sys
import unicodedata
from dataclasses import dataclass
from unittest import mock

import pytest
from support.tiers import counting_bytecode

import pinfold
from pinfold.embed import speculation
from pinfold.library import characters

TEXT = """
import json

def collatz(count):
    steps = 0
    for n in range(1, count):
        while n > 1:
            n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
    return steps

def lowered(words):
    return [word.lower() for word in words]

def middle(items):
    for _ in range(2):
        found = items[len(items) // 2]
    return found

def shown(items):
    total = sum(each * each for each in items)
    if total < 0.5:
        return json.dumps(items)
    return total

def spend(count, word):
    total = 0
    for n in range(count):
        total += n * n % 7
    return word.lower()

def hoard(count, keeps):
    kept = []
    for n in range(count):
        text = str(n) * 1000
        if keeps:
            kept.append(text)
    return len(kept)

def dive(depth):
    return 1 + dive(depth - 1) if depth else 0
"""


def function(name, backend="auto", **limits):
    return pinfold.program(TEXT, language="py", backend=backend, limits=pinfold.Limits(**limits))[name]


def heated(name, *arguments):
    made = function(name)
    with mock.patch.object(speculation, "HOT_SECONDS", 0):
        made(*arguments)
        made(*arguments)
    assert "in use: native" in made.explain()
    return made


@dataclass
class Loan:
    amount: float
    years: int


def test_a_loop_on_an_instance_goes_native_and_is_still_checked():
    grown = pinfold.formula("total = amount\nfor _ in range(years):\n    total *= 2\ntotal", Loan)
    with mock.patch.object(speculation, "HOT_SECONDS", 0):
        for _ in range(3):
            assert grown.row(Loan(1.5, 1000)) == 1.5 * 2**1000
            explained = grown.explain()
    assert "in use: native for row" in explained
    assert repr(grown.row(Loan(3, 2))) == "12.0"
    with pytest.raises(TypeError, match="years"):
        grown.row(Loan(1.0, "2"))


def test_one_long_call_starts_again_as_machine_code():
    collatz = function("collatz", seconds=5)  # As bytecode it takes over ten.
    assert collatz(1_000_000) == 131_434_272
    assert "in use: native" in collatz.explain()


def test_a_function_that_often_gives_up_goes_back_to_bytecode():
    lowered = heated("lowered", ["É"] * 2000)
    for _ in range(20):
        assert lowered(["ΟΔΟΣ"] * 2000)[0] == "οδος"
    assert "at line 12 a character's case depends on its neighbours" in lowered.explain()


def test_a_function_that_would_only_copy_goes_back_to_bytecode():
    items = list(range(200_000))
    middle = heated("middle", items)
    for _ in range(40):
        assert middle(items) == 100_000
    assert "took longer in machine code" in middle.explain() and "in use: python" in middle.explain()


def test_a_path_with_no_machine_code_leaves_the_others_native():
    shown = heated("shown", [1.0] * 5000)
    with counting_bytecode() as calls:
        assert shown([2.0] * 5000) == 20_000 and not calls
        assert shown([0.5]) == "[0.5]" and calls
    assert "at line 22 `json.dumps` has no machine code" in shown.explain()
    with pytest.raises(pinfold.CompileError, match=r"json\.dumps"):
        function("shown", "native")([1.0])


def test_arguments_of_another_shape_get_code_of_their_own():
    middle = function("middle", "native")
    with counting_bytecode() as calls:
        assert [middle(each) for each in ([1, 2], ["a"], [(1, None)], "xyz")] == [2, "a", (1, None), "y"]
    assert not calls


def test_a_call_that_gives_up_goes_on_with_what_fuel_is_left():
    def least_fuel(backend, word):
        def fits(fuel):
            try:
                return bool(function("spend", backend, fuel=fuel)(20_000, word))
            except pinfold.LimitExceeded:
                return False

        return next(fuel for fuel in (int(10**5 * 1.5**step) for step in range(12)) if fits(fuel))

    assert least_fuel("native", "ΟΔΟΣ") > least_fuel("python", "ΟΔΟΣ")


def test_a_full_arena_gives_up_and_only_what_is_live_meets_the_limit():
    hoard = function("hoard", "native", memory=1 << 20)
    with counting_bytecode() as calls:
        assert hoard(100, True) == 100 and not calls
        assert hoard(5000, False) == 0 and calls
    with pytest.raises(pinfold.LimitExceeded, match="memory"):
        hoard(5000, True)


@pytest.mark.parametrize(("name", "argument", "limits"), [("collatz", 10**15, {"seconds": 0.05}), ("dive", 10**9, {})])
def test_the_limits_hold_in_machine_code(name, argument, limits):
    with pytest.raises(pinfold.LimitExceeded):
        function(name, "native", **limits)(argument)


def test_code_with_effects_stays_on_bytecode():
    seen = []
    text = "for word in words:\n    note(word.lower())\n0"
    formula = pinfold.formula(text, functions={"note": seen.append})
    with mock.patch.object(speculation, "HOT_SECONDS", 0):
        for _ in range(3):
            formula(["A", "Σ"])
            assert "in use: python" in formula.explain()
    assert seen == ["a", "σ"] * 3  # noqa: RUF001


def test_the_ranges_beyond_the_tables_have_no_case():
    for low, high in characters.CASELESS:
        text = "".join(map(chr, range(low, min(high, sys.maxunicode))))
        assert text.upper() == text.lower() == text.casefold() == text, unicodedata.unidata_version
        assert not any(each.islower() or each.isupper() or each.istitle() for each in text)
