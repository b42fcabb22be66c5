"""`returns=` fixes the type of a result, and `paths` lists what a formula reads."""

from __future__ import annotations

import enum
import pickle
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NotRequired, TypedDict

import pytest
from support.outcomes import BACKENDS, refusal, trapped

import pinfold


class Tier(enum.Enum):
    GOLD = "gold"
    NEW = "new"


class Offer(TypedDict):
    amount: Decimal
    tier: NotRequired[Tier]


@dataclass
class Line:
    qty: int
    price: Decimal


@dataclass
class Order:
    tier: Tier
    lines: list[Line]
    by_sku: dict[str, Line]
    weight: float
    name: str
    limit: int | None
    extra: object


ORDER = Order(Tier.GOLD, [Line(2, Decimal(3))], {}, 1.5, "tin", None, "text")


@pytest.mark.parametrize("backend", ["interpreter", "python", "auto"])
@pytest.mark.parametrize(
    ("text", "returns", "expected"),
    [
        ("lines[0].qty", float, 2.0),
        ("lines[0].qty", Decimal, Decimal(2)),
        ("0.1 + 0.2", Decimal, Decimal("0.3")),
        ("limit", float | None, None),
        ("'new'", Tier, Tier.NEW),
        ("tier", str, "gold"),
        ("[1, 2]", list[float], [1.0, 2.0]),
        ("(1, 'new')", tuple[Decimal, Tier], (Decimal(1), Tier.NEW)),
        ("lines[0]", Line, ORDER.lines[0]),
        ("{'amount': 1}", Offer, {"amount": Decimal(1)}),
        ("[{'amount': 1, 'tier': tier}]", list[Offer], [{"amount": Decimal(1), "tier": Tier.GOLD}]),
        ("{'a': 1}", {"a": float}, {"a": 1.0}),
        ("{'amount': 1, 'note': name}", Offer, {"amount": Decimal(1), "note": "tin"}),
        ("('' if weight else 'gold') or 'new'", Tier, Tier.NEW),
        ("weight and '' or 'new'", Tier, Tier.NEW),
        ("[t for t in ['gold', 'tin'] if t != name]", list[Tier], [Tier.GOLD]),
        ("tier if weight else 'none'", Tier | Literal["none"], Tier.GOLD),
    ],
)
def test_a_result_is_converted(text, returns, expected, backend):
    assert trapped(pinfold.formula(text, Order, returns=returns, backend=backend).row, ORDER) == repr(expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_int_becomes_a_float(backend):
    assert trapped(pinfold.formula("n + 1", {"n": int}, returns=float, backend=backend), 1) == "2.0"


@pytest.mark.parametrize(
    ("text", "returns", "message"),
    [
        ("weight", Decimal, "must be of type Decimal, not float"),
        ("len(lines)", bool, "must be of type bool, not int"),
        ("[name]", list[float], "the items of the result"),
        ("'gld'", Tier, "did you mean `gold`?"),
        ("'c'", Literal["a", "b"], "'c' is not among the values"),
        ("'gold' if weight else 'gld'", Tier, "did you mean `gold`?"),
        ("where(weight, 'gld', tier)", Tier, "did you mean `gold`?"),
        ("coalesce(extra, 'gld')", Tier, "did you mean `gold`?"),
        ("weight > 1 and 'gld' or 'new'", Tier, "did you mean `gold`?"),
        ("['gold' if line.qty else 'gld' for line in lines]", list[Tier], "did you mean `gold`?"),
        ("(1, 'gld')", tuple[int, Tier], "did you mean `gold`?"),
        ("{'gld': 1}", dict[Tier, int], "did you mean `gold`?"),
        ("{'amount': 1, 'tier': 'gld'}", Offer, "did you mean `gold`?"),
        ("{'amount': name}", Offer, "the field `amount` must be of type Decimal, not str"),
        ("{'amont': 1}", Offer, "must have the field `amount`; a value of type Offer has no field `amont`"),
        ("[{'qty': 1} if weight else lines[0]]", list[Line], "must have the field `price`"),
    ],
)
def test_a_mismatch_is_refused_early(text, returns, message):
    assert message in refusal(pinfold.formula, text, Order, returns=returns)[0].message


@pytest.mark.parametrize(
    ("text", "returns", "error"),
    [
        ("limit", int, "TypeError"),
        ("extra", int, "TypeError"),
        ("name", Tier, "ValueError"),
        ("{'amount': extra}", Offer, "TypeError"),
        ("{name: 1}", Offer, "TypeError"),
        ("{'qty': 1, name: 2}", Line, "TypeError"),
    ],
)
def test_a_mismatch_is_refused_when_it_runs(text, returns, error):
    assert trapped(pinfold.formula(text, Order, returns=returns).row, ORDER) == error


def test_rules_see_each_others_converted_results():
    rules = pinfold.rules({"units": "lines[0].qty", "label": "str(units)"}, Order, returns={"units": float})
    assert pickle.loads(pickle.dumps(rules)).row(ORDER) == {"units": 2.0, "label": "2.0"}


def test_returns_must_name_rules():
    with pytest.raises(pinfold.InputError, match="did you mean `units`"):
        pinfold.rules({"units": "1"}, returns={"unit": int})


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("order.tier.name == 'GOLD'", ("order.tier",)),
        ("sum(line.qty * line.price for line in order.lines)", ("order.lines[].qty", "order.lines[].price")),
        ("len(order.lines) + order.lines[0].qty", ("order.lines", "order.lines[].qty")),
        ("order.by_sku['a'].qty + order.by_sku.get('b').qty", ("order.by_sku.a.qty", "order.by_sku.b.qty")),
        ("[line.qty for line in order.by_sku.values()]", ("order.by_sku[].qty",)),
    ],
)
def test_paths(text, paths):
    assert pinfold.formula(text, {"order": Order}).paths == paths


def test_the_paths_of_rules_leave_out_the_rules():
    assert pinfold.rules({"heavy": "weight > 1", "both": "heavy and tier == 'new'"}, Order).paths == ("weight", "tier")
