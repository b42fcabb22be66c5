"""Rules of the kinds that people write, each as a call, a record, a nested record and a column."""

import decimal
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal as D
from enum import IntEnum, StrEnum
from types import MappingProxyType

import numpy as np
import pytest
from support.outcomes import trapped

import pinfold

Size, Tier = IntEnum("Size", "SMALL LARGE"), StrEnum("Tier", "gold")
LINES = [{"sku": "TEA-1", "qty": 3, "price": D("4.20")}, {"sku": "MUG-7", "qty": 1, "price": D("12.00")}]
PRICE = {"price": D("80.00")}

EXACT = [
    ("price * 0.075", PRICE, D("6.00000")),
    ("-0.5 * price + 0.01", PRICE, D("-39.990")),
    ("price * (1 - 0.7)", PRICE, D("24.000")),
    ("price * (1 - (0.7 if vip else 0.1) / 2)", PRICE | {"vip": True}, D("52.0000")),
    ("price - (price * 0.1 if vip else 0.5)", PRICE | {"vip": False}, D("79.50")),
    ("price - (rebate if vip else 0.5)", PRICE | {"vip": True, "rebate": 0.5}, D("79.50")),
    ("price + (fee or 2.5)", PRICE | {"fee": None}, D("82.50")),
    ("price * {'a': 0.1, 'b': 0.25}.get(band, 0.3)", PRICE | {"band": "z"}, D("24.000")),
    ("price * [0.1, 0.2][level]", PRICE | {"level": 1}, D("16.000")),
    ("price * {'a': 0.1}.get(band, rate)", PRICE | {"band": "z", "rate": 0.3}, D("24.000")),
    ("min(price * 0.5, 9.9) + price", PRICE, D("89.90")),
    ("price * rate", PRICE | {"rate": 0.5}, D("40.000")),
    ("price == 0.1 and price in (0.1, 7) and price <= 0.1", {"price": D("0.10")}, True),
    ("weight * (1 - 0.7)", {"weight": 1.0}, 1 - 0.7),
    ("price.quantize(Decimal('0.01'), rounding=ROUND_HALF_UP)", {"price": D("2.665")}, D("2.67")),
    ("round(price, 2)", {"price": D("2.665")}, D("2.66")),
    ("price / parts", PRICE | {"parts": 0}, ZeroDivisionError),
    ("Decimal(raw)", {"raw": "n/a"}, ArithmeticError),
    ("round(mass, digits)", {"mass": 2.5, "digits": None}, 2),
    ("sum(x.qty * x.price for x in cart if x.sku.startswith('TEA'))", {"cart": LINES}, D("12.60")),
    ("max([(x.price, x.sku) for x in cart])[1]", {"cart": LINES}, "MUG-7"),
    ("min((x.price for x in cart), default=0)", {"cart": []}, 0),
    ("any(10 // n > 1 for n in counts)", {"counts": [1, 0]}, True),
    ("[n for n in n]", {"n": [1, 2]}, [1, 2]),
    ("len(cart.items)", {"cart": {"items": LINES}}, 2),
    ("{v: k for k, v in names.items()}", {"names": {"a": 1}}, {1: "a"}),
    ("names.keys()", {"names": {"a": 1}}, ["a"]),
    (
        "old.keys() == new.keys() and old.items() == new.items()",
        {"old": {"a": 1, "b": 2}, "new": {"b": 2, "a": 1}},
        True,
    ),
    ("old.keys() == ['a'] or {'a', 'b'} <= old.keys()", {"old": {"a": 1}}, False),
    ("sorted(old.keys() - new.keys() | {'z'})", {"old": {"a": 1, "b": 2}, "new": {"b": 2}}, ["a", "z"]),
    ("sorted({1, 2, n} & {2, 3, 4} ^ {9}) if {n} < {1, n} else 0", {"n": 3}, [2, 3, 9]),
    ("(defaults | given)['a'] + len(defaults | given)", {"defaults": {"a": 1, "b": 2}, "given": {"a": 10}}, 12),
    ("user.name", {"user": {"nome": "x"}}, KeyError),
    ("user.name", {"user": "x"}, AttributeError),
    ("user['name']", {"user": "x"}, TypeError),
    ("due in ('2028-03-31', None)", {"due": date(2028, 3, 31)}, TypeError),
    ("mail.rpartition('@')[2].casefold() in {'example.org'}", {"mail": "a@b@Example.ORG"}, True),
    ("line.split(maxsplit=1)", {"line": " GET  /a b"}, ["GET", "/a b"]),
    ("matches(path, r'^/v\\d+/')", {"path": "/v12/users"}, True),
    ("matches(path, rule)", {"path": "aa", "rule": r"(a)\1"}, ValueError),
    ("f'{share:.1%} of {total:,}'", {"share": 0.256, "total": 1234567}, "25.6% of 1,234,567"),
    ("(due.replace(day=1) - timedelta(days=1)).day", {"due": date(2028, 3, 31)}, 29),
    ("due.replace(month=2)", {"due": date(2028, 3, 31)}, ValueError),
    ("due + timedelta(weeks=1)", {"due": date.max}, OverflowError),
    ("due == o.day", {"due": date(2028, 3, 31), "o": {"day": "2028-03-31"}}, TypeError),
    ("due < seen", {"due": date(2028, 3, 31), "seen": datetime(2028, 4, 1)}, TypeError),
    (
        "(seen - datetime.fromisoformat(sent)).total_seconds()",
        {"seen": datetime(2030, 1, 1, 2, tzinfo=timezone(timedelta(hours=1))), "sent": "2030-01-01T00:00:00Z"},
        3600.0,
    ),
    (
        "seen.replace(minute=0).isoformat()",
        {"seen": datetime(2030, 1, 1, 2, 3, tzinfo=UTC)},
        "2030-01-01T02:00:00+00:00",
    ),
    ("sum(ids)", {"ids": [2**62, 2**62]}, OverflowError),
    ("ids[0] > 0", {"ids": [2**64]}, OverflowError),
    ("xs == xs", {"xs": [float("nan")]}, False),
    ("size + 1 if tier == 'gold' else 0", {"size": Size.LARGE, "tier": Tier.gold}, 3),
    ("a.k + b.k", {"a": OrderedDict(k=np.int8(100)), "b": MappingProxyType({"k": np.int8(100)})}, 200),
    ("point[1]", {"point": namedtuple("Point", "x y")(1, 2)}, 2),
    ("code + 1", {"code": None}, TypeError),
    ("code != 4 and code not in (1, 2) and not code", {"code": None}, True),
]

PROPAGATED = [
    *(
        (text, {"v": None}, None)
        for text in [
            "-v + 1", "0 < v < 9", "sqrt(v)", "max(v, 1)", "clamp(1, v, 2)", "round(1.5, v)", "v.lower()", "v[0]",
            "len(v)", "str(v)", "bool(v)", "'a' in v", "v not in 'abc'", "matches(v, 'a')", "timedelta(hours=v)",
            "[n for n in v]", "any(n for n in v)", "sum(n for n in v)", "1 + len([b for a in [[1], v] for b in a])",
            "v.a.b", "sum([1, v])", "max(n for n in [1, v])",
        ]
    ),
    ("v == 1", {"v": None}, False),
    ("v in [1, None]", {"v": None}, True),
    ("v > 1 or w > 1", {"v": None, "w": 2}, True),
    ("'high' if v > 1 else 'low'", {"v": None}, "low"),
    ("f'{v}'", {"v": None}, None),
    ("all(n > 0 for n in v) and sum(v) + max(v)", {"v": [1, 2]}, 5),
    ("1 / v", {"v": 0}, ZeroDivisionError),
]  # fmt: skip


@pytest.mark.parametrize("backend", ["interpreter", "python", "auto"])
@pytest.mark.parametrize(
    ("nulls", "text", "record", "expected"),
    [("error", *case) for case in EXACT] + [("propagate", *case) for case in PROPAGATED],
)
def test_case(nulls, text, record, expected, backend):
    fails = isinstance(expected, type)
    wanted = expected.__name__ if fails else repr(expected)
    formula = pinfold.formula(text, backend=backend, nulls=nulls)
    assert trapped(formula, **record) == trapped(formula.row, record) == wanted
    inside = f"[{text} {' '.join(f'for {name} in [r.{name}]' for name in record)}][0]"
    assert trapped(pinfold.formula(inside, backend=backend, nulls=nulls), record) == wanted
    column = formula.columns({name: [value] * 2 for name, value in record.items()}, on_error="null")
    assert column.tolist() == [None if fails else expected] * 2


@pytest.mark.parametrize("text", ["bonus * 2", "pay.bonus * 2", "[b for b in pay.bonus]", "pay.bonus.upper()"])
def test_a_none_is_named_with_the_way_out(text):
    with pytest.raises(TypeError, match=r'bonus` is None.*nulls="propagate"'):
        pinfold.formula(text).row({"bonus": None, "pay": {"bonus": None}})


@pytest.mark.parametrize("text", ["gone", "there.gone", "there['gone']", "gone.a.b", "there.a.b", "gone.get('a', 1)"])
def test_missing_fields(text):
    record = {"there": {}}
    assert pinfold.formula(text, missing="none").row(record) is None
    with pytest.raises(KeyError if text.startswith("there") else NameError):
        pinfold.formula(text).row(record)


def test_missing_is_not_propagate():
    with pytest.raises(TypeError, match=r"`a\.b` is None"):
        pinfold.formula("a.b > 1", missing="none").row({})


def test_data_may_shadow_a_constant():
    formula = pinfold.formula("pi + 1", missing="none")
    records = [{"pi": 1}, {}, {"pi": 1}, {"pi": 1}, {}]
    assert list(map(formula.row, records)) == [2, np.pi + 1, 2, 2, np.pi + 1]


@pytest.mark.parametrize(
    "text",
    ["a / 3", "sum([a, a]) * prod([a, a])", "f'{a:.1f}'", "a < b", "max([a, b])", "sorted([a, b])", "str(a * 1e30)"],
)
def test_the_threads_decimal_context_is_ignored(text):
    record = {"a": D("1.25"), "b": 0.5}
    wanted = repr(pinfold.formula(text).row(record))
    with decimal.localcontext(prec=1, rounding=decimal.ROUND_UP, capitals=0, traps=[decimal.FloatOperation]):
        assert trapped(pinfold.formula(text).row, record) == wanted


def test_a_result_is_never_shared_between_calls():
    formula = pinfold.formula("[[1], {'a': 2}]", backend="python")
    formula()[0].append(9)
    assert formula() == [[1], {"a": 2}]


def test_a_declared_type_takes_none_where_nulls_propagate():
    double = pinfold.formula("x * 2", {"x": float}, nulls="propagate")
    assert [double(None), double.row({"x": None}), double(2.0), double(None)] == [None, None, 4.0, None]


def test_no_operator_takes_the_values_of_a_dict():
    with pytest.raises(pinfold.CompileError, match="sort them"):
        pinfold.formula("old.values() == new.values()")
