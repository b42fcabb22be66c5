"""A rule on the host's own nested objects, and on a large mapping, against simpleeval on the same ones."""

from collections import UserDict
from dataclasses import dataclass
from decimal import Decimal

import pydantic
from simpleeval import EvalWithCompoundTypes

import pinfold
from benchmarks.report import against_best, headline
from benchmarks.timing import agree, race

RULES = [
    "order.customer.tier == 'gold'",
    "order.customer.tier == 'gold' and order.weight > 2.5",
    "order.customer.address.country in ('DE', 'AT') and order.qty >= 3",
    "order.total * 2 if order.customer.visits > 10 else order.total",
]


def order_in(base, decorate):
    """An order's class, and one order."""

    @decorate
    class Address(base):
        country: str

    @decorate
    class Customer(base):
        tier: str
        visits: int
        address: Address

    @decorate
    class Order(base):
        customer: Customer
        qty: int
        weight: float
        total: Decimal

    customer = Customer(tier="gold", visits=12, address=Address(country="AT"))
    return Order, Order(customer=customer, qty=4, weight=3.5, total=Decimal("59.90"))


def timed(text, types, record):
    theirs = EvalWithCompoundTypes(names=record)
    names = {"ours": pinfold.formula(text, types), "theirs": theirs, "text": text, "tree": theirs.parse(text)}
    statements = {"pinfold": "ours.row(record)", "simpleeval": "theirs.eval(text, tree)"}
    agree(text, {name: eval(statement, names | {"record": record}) for name, statement in statements.items()})
    return race(statements, names | {"record": record}, rounds=15)


def run():
    results = {}
    for kind, made in {"dataclass": (object, dataclass), "pydantic": (pydantic.BaseModel, lambda cls: cls)}.items():
        cls, order = order_in(*made)
        results |= {f"`{text}`, {kind}": timed(text, {"order": cls}, {"order": order}) for text in RULES}
    headline(
        "declared objects, as bytecode, vs simpleeval", against_best("Declared objects", "rule, class", results), 8
    )
    large = {"rates": UserDict({f"k{index}": index for index in range(100_000)})}
    against_best(
        "One key of a mapping of 100,000", "rule", {"`rates['k7'] > 3`": timed("rates['k7'] > 3", None, large)}
    )
