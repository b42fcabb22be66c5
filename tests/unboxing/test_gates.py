"""Brief calls that go straight to machine code, and very hot formulas with no loop."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from unittest import mock

import pytest

import pinfold
from pinfold.embed import entries, speculation
from pinfold.embed.speculation import Speculation

TEXT = '''
def grow(amount, years=2, *, rate=2):
    """Compound interest."""
    for _ in range(years):
        amount = amount * rate
    return 1 / amount

def lowered(word):
    return word.lower()

def spin(count):
    while count:
        count = (count * 5 + 1) % 1001 + 1
    return count
'''
GROWN = "total = amount\nfor _ in range(years):\n    total *= 2\ntotal"


@pytest.fixture(autouse=True)
def _soon_hot():
    """No clock decides: every call is brief, and no race is lost unless a test says so."""
    with (
        mock.patch.multiple(speculation, HOT_SECONDS=0, CALLS_BEFORE_GATE=1, _GATED_SECONDS=60, _MARGIN_SECONDS=60),
        mock.patch.multiple(speculation, _BRIEF_SECONDS=5),
        mock.patch.multiple(entries, HOT_CALLS=10, VERY_HOT_CALLS=10),
    ):
        yield


def timed_calls(call, count=50):
    """How many of some calls Python saw on their way to machine code."""
    watched = mock.patch.object(Speculation, "_natively", autospec=True, side_effect=Speculation._natively)
    with watched as natively, mock.patch.object(Speculation, "_reconsider"):
        for _ in range(count):
            call()
    return natively.call_count


def heat(made, call):
    for _ in range(8):
        for _ in range(12):
            call()
        explained = made.explain()
    assert "in use: native" in explained
    assert timed_calls(call) <= 1
    return made


def function(name, *arguments, **options):
    made = pinfold.program(TEXT, language="py", **options)[name]
    return heat(made, lambda: made(*arguments))


@dataclass
class Loan:
    amount: float
    years: int


@pytest.mark.parametrize("backend", ["auto", "native"])
def test_calls_of_every_shape_still_work(backend):
    grow = function("grow", 1.0, 3, backend=backend)
    for _ in range(3):
        assert [grow(1.0, 3), grow(1.0), grow(1.0, years=1), grow(1.0, 1, rate=4), grow(2, 0)] == [
            1 / 8, 1 / 4, 1 / 2, 1 / 4, 1 / 2
        ]  # fmt: skip
    for arguments in ((), (1.0, 2, 3)):
        with pytest.raises(TypeError, match=r"grow\(amount"):
            grow(*arguments)
    assert (grow.__name__, grow.__doc__) == ("grow", "Compound interest.")


def test_a_sample_of_the_calls_is_timed():
    grow = function("grow", 1.0, 3)
    assert 5 <= timed_calls(lambda: grow(1.0, 3), 1000) <= 20


def test_errors_and_limits_come_through():
    grow, spin = function("grow", 1.0, 3), function("spin", 0, limits=pinfold.Limits(fuel=100_000))
    with pytest.raises(ZeroDivisionError) as raised:
        grow(0.0, 3)
    assert raised.value.span.line == 6
    with pytest.raises(pinfold.LimitExceeded, match="fuel"):
        spin(1)
    assert (grow(1.0, 3), spin(0)) == (1 / 8, 0)


def test_calls_that_give_up_are_finished_and_counted():
    lowered = function("lowered", "Abc")
    assert {lowered("ΟΔΟΣ") for _ in range(500)} == {"οδος"}
    assert "a character's case depends on its neighbours" in lowered.explain()


def test_records_that_do_not_fit_are_converted_or_refused():
    grown = pinfold.formula(GROWN, Loan)
    heat(grown, lambda: grown.row(Loan(1.5, 2)))
    assert [repr(grown.row(each)) for each in (Loan(3, 2), {"amount": 1.0, "years": 1, "other": 0})] == ["12.0", "2.0"]
    lacking = Loan(1.0, 2)
    del lacking.years
    for record in (lacking, {"amount": 1.0}, Loan(1.0, "2")):
        with pytest.raises(pinfold.Error, match=r"no field `years`|`years`.*int"):
            grown.row(record)


@pytest.mark.parametrize("text", [GROWN, "amount * 2 * years"])
def test_an_error_in_the_hosts_attribute_is_its_own(text):
    @dataclass
    class Guarded(Loan):
        def __getattribute__(self, name):
            if (value := super().__getattribute__(name)) == 13:
                raise PermissionError(name)
            return value

    made = pinfold.formula(text, Guarded)
    heat(made, lambda: made.row(Guarded(1.5, 2)))
    assert made.row(Guarded(1.5, 2)) == 6.0
    with pytest.raises(PermissionError, match="years"):
        made.row(Guarded(1.5, 13))


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ({"pair": "(name.upper(), n)"}, {"pair": ("AB", 2)}),
        ({"pair": "(name.upper(), n)", "more": "name * n"}, {"pair": ("AB", 2), "more": "abab"}),
    ],
)
def test_rules_give_their_labels(texts, expected):
    rules, record = pinfold.rules(texts), {"name": "ab", "n": 2}
    assert heat(rules, lambda: rules.row(record)).row(record) == expected


def test_no_reference_is_kept_or_lost():
    name = "".join(["Ab", "c"])
    cut, record = pinfold.formula("name.lower()[:n]"), {"name": name, "n": 2}
    heat(cut, lambda: cut.row(record))
    before = sys.getrefcount(name), sys.getrefcount(record)
    results = [cut.row(record) for _ in range(500)]
    assert set(results) == {"ab"} and (sys.getrefcount(name), sys.getrefcount(record)) == before
    fresh = [name.lower()[:2] for _ in range(2)]
    assert set(map(sys.getrefcount, results)) == set(map(sys.getrefcount, fresh))


def test_a_gated_function_is_freed():
    dropped = weakref.ref(function("grow", 1.0, 3))
    gc.collect()
    assert dropped() is None


def test_threads_with_several_types_share_a_function():
    grow = function("grow", 1.0, 3)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda amount: {grow(amount, 1) for _ in range(2000)}, [1.0, 2, True, Decimal(4)])
    assert list(found) == [{0.5}, {0.25}, {0.5}, {Decimal("0.125")}]


@mock.patch.multiple(speculation, _LEAST_BETWEEN_RACES=0, _MOST_BETWEEN_RACES=0)
def test_a_formula_with_no_loop_that_loses_is_tried_again_later():
    cut = pinfold.formula("name.upper()[:2]")
    heat(cut, lambda: cut("abc"))
    with mock.patch.object(Speculation, "_is_beaten", lambda self, *_: self._is_native):
        seen = {(cut("abc"), "in use: native" in cut.explain()) for _ in range(300)}
    assert seen == {("AB", True), ("AB", False)}
    heat(cut, lambda: cut("abc"))


@pytest.mark.parametrize(
    ("text", "argument", "reason"),
    [("json.dumps(x)", "a", "has no machine code"), ("x[0].upper()", ["a"], "copying its values")],
)
def test_other_formulas_with_no_loop_stay_on_bytecode_untimed(text, argument, reason):
    made = pinfold.formula(text)
    for _ in range(60):
        made(argument)
        explained = made.explain()
    assert reason in explained and "in use: python" in explained
    with mock.patch.object(Speculation, "_as_bytecode", side_effect=AssertionError):
        assert made(argument) in ('"a"', "A")
