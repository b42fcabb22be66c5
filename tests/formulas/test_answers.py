"""Numbers of two types, money, instants, absent values and sure mistakes, one value at a time."""

import enum
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal as D
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from support.outcomes import BACKENDS, codes, refusal, trapped

import pinfold

MANAGED = ["interpreter", "python", "auto"]


def both_ways(text, record, backend, **options):
    """The one outcome that a formula has with and without declared types."""
    types = {name: type(value) for name, value in record.items()}
    (found,) = {trapped(pinfold.formula(text, each, backend=backend, **options).row, record) for each in (None, types)}
    return found


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "text",
    [
        "min(n, x)",
        "max(n, x) + big",
        "big if n else x",
        "(n if n > 5 else x) // 2",
        "(flag and n) or x",
        "flag or n",
        "min(n, x) * max(x, big) - clamp(x, 0, n)",
        "(big if flag else x) in (9007199254740993, 1)",
        "(big if flag else x) == 9007199254740992.0",
        "round(min(n, x))",
        "10 ** -n + 2 ** n",
        "n ** (n - 5)",
        "(2 ** n) << 1",
        "None if flag and not n else min(n, x)",
    ],
)
def test_nothing_widens(text, backend):
    record = {"n": 3, "x": 7.5, "big": 2**53 + 1, "flag": True}
    expected = eval(text, record | {"clamp": lambda value, low, high: sorted([low, value, high])[1]})
    assert both_ways(text, record, backend) == repr(expected)


def test_a_number_of_two_types_fails_only_where_it_is_the_wrong_one():
    shifted = pinfold.formula("min(n, 2.5) << 1", {"n": int}, backend="native")
    assert (shifted(2), trapped(shifted, 3), shifted.result_type) == (4, "TypeError", int)
    assert pinfold.formula("min(n, 2.5)", {"n": int}).result_type == int | float
    assert codes(pinfold.formula, "min(n, 2.5) + 'a'", {"n": int}) == ["formula.type"]


MONEY = {"price": D("19.90"), "rate": 0.1 + 0.2, "qty": 3, "pct": 93}


@pytest.mark.parametrize("backend", MANAGED)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # A float that meets a Decimal has 15 digits.
        ("price * rate", D("5.970")),
        ("rate - price", D("-19.60")),
        ("price / 199 * 3 == rate", True),
        ("rate > price - Decimal('19.6')", False),
        ("min(price, qty)", D(3)),
        ("min([price, rate])", D("0.3")),
        ("clamp(price, 0, 10) * rate", D("3.0")),
        ("sum([price, rate, 1])", D("21.20")),
        ("prod([rate, price])", D("5.970")),
        ("sorted([price, Decimal('0.3'), rate])[1]", 0.1 + 0.2),
        ("max([(rate, 1), (Decimal('0.3'), 2), (price * 0, 3)])[1]", 2),
        ("{rate: 'a'}[price - Decimal('19.6')]", "a"),
        ("{Decimal('0.3'): 'a'}.get(rate)", "a"),
        ("Decimal('0.3') in {x + rate for x in [0] * qty}", True),
        ("[1, price].index(19.9 + rate * 0)", 1),
        # With no other source of floats, literals and quotients of integers are decimals.
        ("price * (1 - pct / 100)", D("1.3930")),
        ("0.1 + 0.2 if price else 0", D("0.3")),
        ("qty / 8 if price > 1 else -0.5", D("0.375")),
        ("ceil(qty * 0.1 * 10) * price", D("59.70")),
        ("sum(r for r in [0.1] * qty) + price * 0", D("0.30")),
        ("{'a': 0.5}['a'] if price else 0", D("0.5")),
        # Not where they reach neither a Decimal nor the result, or where floats come from elsewhere.
        ("price if qty * 0.1 > 0.3 else 0", D("19.90")),
        ("timedelta(hours=1.5) * 0.5 if price else None", timedelta(minutes=45)),
        ("float(price) * 0.5", 9.95),
        ("0.5 if price > rate else 0", 0.5),
        ("qty / 8", 0.375),
    ],
)
def test_money(text, expected, backend):
    assert both_ways(text, MONEY, backend) == repr(expected)


def test_a_literal_is_a_float_again_beside_what_turns_out_to_be_one():
    scaled = pinfold.formula("item.amount * 0.5 if price else None")
    amounts = [3, 3.0, timedelta(hours=1), D(3)]
    found = [scaled.row({"item": {"amount": each}, "price": D(1)}) for each in amounts]
    assert repr(found) == repr([D("1.5"), 1.5, timedelta(minutes=30), D("1.5")])


def test_a_decimal_finds_its_float_among_many_keys():
    table = {index / 7: index for index in range(500)}
    assert pinfold.formula("table.get(key)")(table, D("0.428571428571429")) == 3
    assert pinfold.formula("table.get(key)")(table, D("0.42857142857143")) is None


def test_a_rule_that_runs_alone_reads_money_as_it_does_among_the_rest():
    texts = {"off": "price * 0.1 if price > 100 else 0", "half": "off * 0.5 + 0.25", "fails": "1 // n"}
    rules, record = pinfold.rules(texts), {"price": D(5), "n": 1}
    assert repr(rules.row(record)["half"]) == repr(rules.row(record | {"n": 0}, "null")["half"]) == "Decimal('0.25')"


def test_a_decimals_failure_says_what_happened():
    with pytest.raises(ZeroDivisionError, match="a Decimal was divided by zero"):
        pinfold.formula("d / 0")(D(1))
    assert trapped(pinfold.formula("d * (n / n)"), D(1), 0) == "ZeroDivisionError"


BERLIN = ZoneInfo("Europe/Berlin")
FIRST, SECOND = (pd.Timestamp(f"2030-10-27 0{hour}:30", tz=UTC).tz_convert(BERLIN) for hour in (0, 1))


@pytest.mark.parametrize("backend", MANAGED)
@pytest.mark.parametrize(
    "text",
    [
        "a < b",
        "a == b",
        "(b - a).total_seconds()",
        "(a + timedelta(hours=1)).hour",
        "(timedelta(days=1) + a).hour",
        "b - timedelta(hours=1) == a",
        "max(a, b).isoformat()",
        "len({a, b, a})",
        "sorted([b, a])[0].isoformat()",
    ],
)
def test_a_timestamp_is_an_instant_and_a_plain_time_is_not(text, backend):
    formula = pinfold.formula(text, backend=backend)
    for a, b in [(FIRST, SECOND), (FIRST.to_pydatetime(), SECOND.to_pydatetime())]:
        assert formula.row({"a": a, "b": b}) == eval(text, {"a": a, "b": b, "timedelta": timedelta})


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("make", [pd.Timestamp, lambda count: np.datetime64(count, "ns")])
def test_order_sees_nanoseconds(make, backend):
    earlier = pinfold.formula("a < b and a != b", {"a": datetime, "b": datetime}, backend=backend)
    assert [earlier(make(a), make(b)) for a, b in [(1000, 2000), (1001, 1002), (1002, 1001)]] == [True, True, False]


def test_a_time_of_numpys_that_python_cannot_hold_is_refused():
    assert trapped(pinfold.formula("x"), np.datetime64(2**64 // 7 + 2800, "W")) == "OverflowError"
    assert pinfold.formula("x")(np.datetime64(2, "W")) == date(1970, 1, 15)


@pytest.mark.parametrize("backend", BACKENDS)
def test_coalesce_gives_the_first_that_is_there_and_computes_no_more(backend):
    first = pinfold.formula("coalesce(a, b, 1 // n)", {"a": int | None, "b": float | None, "n": int}, backend=backend)
    rows = [(0, 2.5, 0), (None, 2.5, 0), (None, None, 1), (None, None, 0)]
    assert [trapped(first, *row) for row in rows] == ["0", "2.5", "1", "ZeroDivisionError"]


@pytest.mark.parametrize(("nulls", "expected"), [("error", "a-None"), ("propagate", None)])
def test_an_f_string_of_none(nulls, expected):
    assert pinfold.formula("f'{a}-{b}'", nulls=nulls)("a", None) == expected


def test_a_rules_own_name_is_the_input():
    rules = pinfold.rules({"twice": "n * 2", "n": "10 // n"})
    assert (rules.inputs, rules.row({"n": 5})) == (("n",), {"twice": 4, "n": 2})
    assert rules.row({"n": 0}, on_error="null") == {"twice": None, "n": None}


def test_a_name_is_looked_up_as_it_was_written():
    micro = "\N{MICRO SIGN}"
    assert pinfold.formula(f"{micro}m + o.{micro}").row({f"{micro}m": 1, "o": {micro: 2}}) == 3


def test_e_is_a_field_where_fields_may_be_missing():
    assert pinfold.formula("e", missing="none").row({}) is None
    assert pinfold.formula("e").row({}) == pinfold.formula("math.e", missing="none").row({}) == 2.718281828459045


@pytest.mark.parametrize("missing", ["error", "none"])
@pytest.mark.parametrize(("name", "spelt"), [("true", "True"), ("FALSE", "False"), ("null", "None")])
def test_another_languages_constant_is_no_absent_field(name, spelt, missing):
    formula = pinfold.formula(f"x == {name}", missing=missing)
    for _ in range(3):
        assert formula.row({"x": 1, name: 1}) is True
    for attempt in (lambda: formula.row({"x": 1}), lambda: formula(1), lambda: formula.columns({"x": [1]})):
        with pytest.raises(NameError, match=f"write `{spelt}`"):
            attempt()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x > 1 & n < 2", "write `and` or `or`"),
        ("n == 1 | (n) == 2", "write `and` or `or`"),
        ("(x > 1) & n < 2", "write `and` or `or`"),
        ("x > 1 | (n < 2)", "write `and` or `or`"),
        ("~(n > 1)", "write `not`"),
        ("n == '1'", "without quotes"),
        ("s != 1.5", "without quotes"),
        ("n in ('1', '2')", "without quotes"),
        ("n == [1, 2]", "write `in`"),
        ("day == datetime(2030, 1, 1)", ".date()"),
        ("day > date(2030, 2, 30)", "day"),
        ("day > date.fromisoformat('30.1.2030')", "isoformat"),
        ("matches(s, 'a(')", "bad pattern"),
        ("dir(s)", "do not have Python's function `dir`"),
        ("s.encode()", "do not have Python's method `encode`"),
    ],
)
def test_a_sure_mistake_is_refused_with_the_right_spelling(text, words):
    (problem,) = refusal(pinfold.formula, text, {"n": int, "x": float, "s": str, "day": date})
    assert words in problem.message


@pytest.mark.parametrize(
    "text", ["0 < (n & 6) < 7", "n & 4 == 4", "n in ('a', 5)", "(n > 1) & (n < 9)", "((n > 1) & n) < 2", "~n == -6"]
)
def test_what_only_resembles_a_mistake_is_not(text):
    assert pinfold.formula(text, {"n": int})(5) is True


def test_without_declared_types_a_record_may_hold_anything():
    assert pinfold.formula("status == '1'").row({"status": 1}) is False
    assert trapped(pinfold.formula("~o.flag").row, {"o": {"flag": True}}) == "TypeError"


def test_a_mapping_is_read_in_place():
    class Watched(Mapping):
        def __getitem__(self, key):
            touched.add(key)
            return {"a": 1, "b": 2}[key]

        def __iter__(self):
            raise AssertionError

        def __len__(self):
            return 2

    touched = set()
    assert pinfold.formula("m.a + m['a'] + m.get('z', 5) + ('a' in m) + len(m) + bool(m)")(Watched()) == 11
    assert touched == {"a", "z"}


def test_only_a_counter_has_a_value_for_an_absent_key():
    lists = defaultdict(list)
    assert (pinfold.formula("c['x']")(Counter()), trapped(pinfold.formula("c['x']"), lists)) == (0, "KeyError")
    assert not lists


def test_an_opaque_object_is_not_said_to_lack_a_field():
    with pytest.raises(AttributeError, match="unless the host declares"):
        pinfold.formula("z.real")(1j)


def test_a_search_takes_none_for_a_bound():
    assert pinfold.formula("s.find('l', a, b), s.count('l', b, a)")("hello", None, 3) == (2, 1)


def test_patterns_with_classes_of_unicode():
    letters = pinfold.formula("matches(s, p)", limits=pinfold.Limits(seconds=5))
    assert [letters(name, r"^\p{Lu}\pL{1,40}$") for name in ("Øster", "øster")] == [True, False]
    assert letters("é" * 100_000, r"\pL{3,9}\d") is False
    assert trapped(letters, "a", r"\pL{900}") == "ValueError"


@pytest.mark.parametrize("word", ["sqtr", "Sqrt", "sqrtt", "math.sqrt", "ratee"])
def test_a_misspelt_ban_is_refused(word):
    def rate(x):
        return x

    options = {"dialect": pinfold.Dialect.parse(f"forbid {word}"), "functions": {"rate": rate}}
    assert codes(pinfold.formula, "1", **options) == codes(pinfold.program, "", **options) == ["dialect.word"]


def test_a_ban_may_name_what_only_another_host_has():
    assert pinfold.formula("1", dialect=pinfold.Dialect.parse("forbid send_mail, map, eval, print"))() == 1


@pytest.mark.parametrize(("shape", "rows"), [((2, 3), "2"), ((6,), "2"), ((2, 2, 3), "4"), ((3, 2), "ValueError")])
def test_an_array_of_arrays_must_have_their_shape(shape, rows):
    count = pinfold.program("pub fn count(rows: *[[f64; 3]]) -> i64 { return rows.len; }").count
    assert trapped(count, np.zeros(shape)) == rows


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("type", "good", "bad"), [(Literal["a", "b"], "b", "c"), (Literal[1, 2] | None, None, 3), (Size, 2, 3)]
)
def test_an_input_must_be_among_its_choices(type, good, bad, backend):
    is_there = pinfold.formula("x is not None", {"x": type}, backend=backend)
    assert (is_there(good), trapped(is_there, bad)) == (good is not None, "ValueError")


def test_a_member_comes_back_from_among_other_values():
    built = pinfold.formula("{'size': size, 'both': [size, 0], 'n': 1}", {"size": Size})
    assert built(Size.LARGE) == {"size": Size.LARGE, "both": [Size.LARGE, 0], "n": 1}
