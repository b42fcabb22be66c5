"""Each operation of the library, as machine code against bytecode, on values that it is given and so cannot fold."""

import os
import random
from collections import deque
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from support.tiers import counting_bytecode

import pinfold

CALLS = 60 * int(os.environ.get("PINFOLD_SEEDS", 1))
LINES = Path(__file__).with_name("operations.txt").read_text(encoding="utf-8").splitlines()
CASES = [line for line in LINES if line and not line.startswith("#")]
PIECES = [*"aab", "ab", *" éÉßZ7\n", "\r\n", *"€ǅя日😀\xa0", "aaaaaaaa"]


def text(draw):
    if draw.random() < 0.1:
        return draw.choice(
            ["", "the quick brown fox", "Ça Va Très Bien", "ΟΔΟΣ", "123", "HELLO WORLD 2", " \t", "é" * 40]
        )
    return "".join(draw.choices(PIECES[: draw.choice([5, 8, 99])], k=draw.choice([1, 2, 3, 5, 9, 20])))


def small(draw):
    return draw.randint(-3, 8)


def integer(draw):
    return draw.choice([2**63 - 1, -(2**63), 0, *(draw.randint(-(10**n), 10**n) for n in (1, 3, 9, 15, 18))])


def real(draw):
    usual = [draw.uniform(-9, 9) * 10.0**n for n in range(-6, 16, 2)]
    return draw.choice([0.0, -0.0, 1e300, float("inf"), float("nan"), *usual])


def price(draw):
    return round(draw.uniform(-5, 5) * 10 ** draw.randint(0, 6), draw.randint(0, 3)) + draw.choice([0, 0, 0.125, 0.5])


def day(draw):
    return draw.choice([date.min, date.max, *(date(1990, 1, 1) + timedelta(draw.randrange(20000)) for _ in range(9))])


def decimal(draw):
    digits = draw.choice([1, 2, 3, 5, 9, 17, 18, 19, 27, 28])
    coefficient = draw.choice(
        [draw.randrange(10**digits)] * 4 + [10**digits - 1, 10 ** (digits - 1), 5 * 10 ** (digits - 1), 0]
    )
    return Decimal(f"{draw.choice('+-')}{coefficient}E{draw.choice([0, -1, -2, -2, -4, -digits, 1 - digits, 2])}")


def numeral(draw):
    whole = f"{draw.choice(['', '', '-', '+', ' '])}{draw.randrange(10 ** draw.choice([1, 4, 9, 17]))}"
    fraction = f".{draw.randrange(10 ** draw.choice([1, 2, 7])):02}"
    return whole + draw.choice(["", "", "", fraction, fraction, f"{fraction}e{small(draw)}", ".", "_0", "x", "e", " "])


def several(item, sizes=(0, 1, 2, 3, 6, 12)):
    return lambda draw: [item(draw) for _ in range(draw.choice(sizes))]


def order(draw):
    return {"qty": small(draw), "price": price(draw), "other": object()}


VALUES = {
    "s": text,
    "t": lambda draw: draw.choice(["", *PIECES[:8], "aa", "a b", "aaaaaaaaa"]),
    "k": small,
    "j": small,
    "b": lambda draw: draw.random() < 0.5,
    "maybe": lambda draw: draw.choice([None, 3]),
    "n": integer,
    "x": real,
    "price": price,
    "ratio": lambda draw: draw.uniform(0.1, 1) * 10.0 ** draw.randint(-3, 2),
    "numeral": numeral,
    "d": decimal,
    "f": decimal,
    "amounts": several(decimal),
    "day": day,
    "moment": lambda draw: datetime(1960, 1, 1) + timedelta(0, draw.randrange(3 * 10**9), draw.choice([0, 1500])),
    "ints": several(small),
    "others": several(small),
    "many": several(lambda draw: draw.randint(-(10**6), 10 ** draw.choice([2, 6, 12])), (30, 500)),
    "row": lambda draw: tuple(several(small, (9, 10, 12))(draw)),
    "reals": several(lambda draw: draw.uniform(-1, 1) * 10.0 ** draw.randint(-3, 17)),
    "mixed": several(lambda draw: draw.choice([small(draw), small(draw) / 4, True])),
    "things": several(lambda draw: draw.choice([1, 1.0, None, "a", [2], True]), (12,)),
    "words": several(text),
    "pairs": several(lambda draw: (small(draw), VALUES["t"](draw))),
    "table": lambda draw: {f"{each}_": small(draw) for each in several(text)(draw)} | {"b": 1, "ab": 1, "é": 1},
    "members": lambda draw: set(several(small)(draw)),
    "orders": several(order, (1, 5)),
}  # fmt: skip


def spelt(value):
    """A text that tells apart all that Python can, but for the order of a set."""
    if isinstance(value, set | frozenset):
        return f"{type(value).__name__}{sorted(map(spelt, value))}"
    if isinstance(value, dict):
        return f"{type(value).__name__}{getattr(value, 'default_factory', '')}{[spelt(each) for each in value.items()]}"
    if isinstance(value, list | tuple | deque):
        return f"{type(value).__name__}{getattr(value, 'maxlen', '')}({', '.join(map(spelt, value))})"
    return repr(value)


def outcome(formula, record):
    try:
        return spelt(formula.row(record))
    except pinfold.Trap as trap:
        return type(trap), str(trap)


@pytest.mark.parametrize("case", CASES)
def test_machine_code_agrees_with_bytecode(case):
    source, _, share = case.replace("\\n", "\n").partition(" ~ ")
    native, bytecode = pinfold.formula(source, backend="native"), pinfold.formula(source, backend="python")
    draw, succeeded, finished = random.Random(case), 0, 0
    for _ in range(CALLS):
        record = {name: VALUES[name](draw) for name in native.inputs}
        if "orders" in record and "'total'" in source:
            record["orders"] = [each | {"other": None} for each in record["orders"]]
        expected = outcome(bytecode, record)
        with counting_bytecode() as calls:
            assert outcome(native, record) == expected, record
        succeeded += isinstance(expected, str)
        finished += isinstance(expected, str) and not calls
    assert succeeded
    assert finished >= succeeded * float(share or 1), native.explain()
