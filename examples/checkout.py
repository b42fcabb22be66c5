"""Checkout pricing: each tenant has twenty rules of its own, which forked, threaded workers apply to orders.

The rules are checked against the shop's own classes when they are saved, and then read its instances as they are.

python examples/checkout.py [TENANTS]      (try 3000)
"""

import multiprocessing
import random
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum

import pinfold

WORKERS, THREADS, ORDERS_PER_TENANT = 2, 4, 5
LIMITS = pinfold.Limits(seconds=1, memory=16 << 20)
RETURNS = {"discount": Decimal, "shipping": Decimal, "tax": Decimal, "total": Decimal, "due": date, "summary": str}
PRICING: dict[int, pinfold.Rules] = {}
MISTAKES = {
    "units": "sum(line.qyt for line in order.lines)",
    "tier_discount": "subtotal * 0.08 if order.customer.tier == 'golden' else 0",
    "due": "30 if loyal else 7",
}


class Tier(Enum):
    GOLD = "gold"
    SILVER = "silver"
    NEW = "new"


@dataclass
class Customer:
    tier: Tier
    joined: date
    country: str


@dataclass
class Line:
    sku: str
    qty: int
    price: Decimal


@dataclass
class Order:
    customer: Customer
    placed: date
    lines: list[Line]
    coupon: str | None


def rules_of(tenant: int) -> dict[str, str]:
    """Stands in for the table in which tenants keep the rules that they wrote."""
    percent, free_from = 5 + tenant % 15, 40 + tenant % 60
    return {
        "subtotal": "sum(line.qty * line.price for line in order.lines)",
        "units": "sum(line.qty for line in order.lines)",
        "books": "sum(line.qty * line.price for line in order.lines if line.sku.startswith('BOOK-'))",
        "cheapest": "min(line.price for line in order.lines)",
        "code": "(order.coupon or '').strip().upper()",
        "loyal": f"(order.placed - order.customer.joined).days > {300 + tenant % 200}",
        "weekend": "order.placed.weekday() >= 5",
        "in_sale": f"date(2030, 11, {1 + tenant % 28}) <= order.placed < date(2030, 12, 1)",
        "tier_discount": "subtotal * {'gold': 0.08, 'silver': 0.03}.get(order.customer.tier, 0)",
        "coupon_discount": f"subtotal * {percent / 100} if code == 'WELCOME' and not loyal else 0",
        "bulk_discount": f"cheapest if units >= {4 + tenant % 5} else 0",
        "sale_discount": "min(subtotal * 0.2, 25) if in_sale or weekend and loyal else 0",
        "discount": "round(max(tier_discount, coupon_discount, sale_discount) + bulk_discount, 2)",
        "net": "subtotal - discount",
        "abroad": "order.customer.country not in ('DE', 'AT')",
        "shipping": f"0 if net >= {free_from} else 12.90 if abroad else 4.90",
        "tax": "0 if abroad else (books * 0.07 + (subtotal - books) * 0.19) * net / subtotal",
        "total": "(net + shipping + tax).quantize(Decimal('0.01'), rounding=ROUND_HALF_UP)",
        "due": "order.placed + timedelta(days=30 if loyal else 7)",
        "summary": "f'{units} items, {total:,.2f} EUR, due {due:%Y-%m-%d}'",
    }


def save(tenant: int, rules: dict[str, str]) -> None:
    """Put a tenant's rules in force. If any is wrong this raises `CompileError`, and the old ones stay."""
    PRICING[tenant] = pinfold.rules(rules, {"order": Order}, returns=RETURNS, limits=LIMITS)


def order_of(number: int) -> Order:
    pick = random.Random(number)
    placed = date(2030, 10, 1) + timedelta(pick.randrange(90))
    lines = [
        Line(pick.choice(["BOOK-1", "TOY-2"]), pick.randint(1, 4), Decimal(cents).scaleb(-2))
        for cents in pick.sample(range(199, 4999), pick.randint(1, 5))
    ]
    joined = placed - timedelta(pick.randrange(900))
    customer = Customer(pick.choice(list(Tier)), joined, pick.choice(["DE", "AT", "CH"]))
    return Order(customer, placed, lines, pick.choice([None, " welcome ", "EXPIRED"]))


def price(number: int) -> Decimal:
    return PRICING[number % len(PRICING)].row({"order": order_of(number)})["total"]


def serve(numbers: range) -> Decimal:
    with ThreadPoolExecutor(THREADS) as threads:
        return sum(threads.map(price, numbers))


def main(tenants: int = 30) -> None:
    # Compiled before the fork, so that the workers share the result.
    for tenant in range(tenants):
        save(tenant, rules_of(tenant))
    for name, text in MISTAKES.items():
        try:
            save(0, rules_of(0) | {name: text})
        except pinfold.CompileError as error:
            print(f"{name}: refused: {error.diagnostics[0].message}")
    print("first order:", PRICING[0].row({"order": order_of(0)})["summary"])
    orders = tenants * ORDERS_PER_TENANT
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("fork")) as workers:
        revenue = sum(workers.map(serve, [range(first, orders, WORKERS) for first in range(WORKERS)]))
    print(f"{tenants} tenants, {orders} orders, {revenue} EUR")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
