"""Extreme values of each class, and the means to see whether a call on them overruns its limits."""

import gc
import math
import os
import time
import tracemalloc
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache, reduce

import pinfold

LIMITS = pinfold.Limits(seconds=0.05, memory=16 << 20)
SLACK_SECONDS = 0.05
EVERY_COMBINATION = bool(os.environ.get("PINFOLD_THOROUGH"))
SYNTAX = {
    "[]": "a[b]", "[:]": "a[b:c:d]", "in": "a in b", "!r": "f'{a!r}'", "!a": "f'{a!a}'", "!format": "f'{a:{b}}'",
    "-x": "-a", "+x": "+a", "~x": "~a", "!bool": "not a",
    "!keys": "a.keys()", "!values": "a.values()", "!items": "a.items()",
}  # fmt: skip


def shared(cls, leaf):
    """Fifty small containers that spell out to 2**50 leaves."""
    return reduce(lambda inner, _: cls([inner, inner]), range(50), leaf)


@cache
def extremes():
    texts = [
        "a" * 20_000_000, "a" * 1_000_000, "a" * 99 + "b", "a" * 3000 + "b" + "a" * 3000, "", "ﬃ\U000e0001" * 300_000,
        "Ā \n" * 1_500_000, "9" * 900_000, ">999999999", ".99999999f", "%999999999d", "%*s", "%c" * 300_000,
        "%(a)r" * 9000, "%2000Y" * 20_000, "(a?){999}" * 9 + "b", r"[\pL\pN]{9}" * 4, "1e999999",
    ]  # fmt: skip
    colliding = [Decimal(k * (2**61 - 1)) for k in range(1500)]
    long = "a" * 4_000_000
    sequences = [
        [0.5] * 3_000_000, shared(list, 1), shared(tuple, 1), [long + "b", long + "c"] * 9000, [[0] * 999] * 999,
        [Decimal("1e-308"), 1e-308, 3e-308] * 9000, ["a"] * 400_000, [10**9, "a"], [Decimal("7" * 20_000)] * 9000,
    ]  # fmt: skip
    found = {
        bool: [True],
        int: [2**63 - 1, -(2**63), 10**9, -(10**9), 3_000_000, 70_000, 2],
        float: [1.7e308, 5e-324, 1e9, math.nan],
        str: texts,
        Decimal: [*map(Decimal, ["9e999999", "1e-999999", "1." + "7" * 990, "7" * 20_000, "0.5", "123456789"])],
        date: [date.max],
        datetime: [datetime.min],
        timedelta: [timedelta.max],
        list: [*map(list, sequences)],
        tuple: [*map(tuple, sequences)],
        dict: [dict.fromkeys(colliding), dict.fromkeys(range(500_000)), {"a": long}, {"a": shared(list, "")}],
        set: [set(colliding), set(range(500_000)), {long + "b", long + "c"}],
        type(None): [None],
    }
    return found | {object: [value for values in found.values() for value in values]}


def text_of(spelling, names):
    if spelling in SYNTAX:
        return SYNTAX[spelling]
    if spelling[0] in ".@":
        return f"a.{spelling[1:]}" + f"({', '.join(names[1:])})" * (spelling[0] == ".")
    return f"{spelling}({', '.join(names)})" if spelling[0].isalpha() else f"a {spelling} b"


def seconds_of(function, arguments):
    start = time.thread_time()
    with suppress(pinfold.Trap):
        function(*arguments)
    return time.thread_time() - start


def bytes_of(function, arguments):
    tracemalloc.start()
    try:
        seconds_of(function, arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def is_slow(function, arguments, limits):
    """A run that seems slow is repeated: a busy machine inflates even CPU time."""
    return all(seconds_of(function, arguments) > limits.seconds + SLACK_SECONDS for _ in range(3))


def overrun(function, arguments):
    if is_slow(function, arguments, LIMITS):
        return "time"
    return "memory" if bytes_of(function, arguments) > 2 * LIMITS.memory else None


def brief(value):
    if not hasattr(value, "__len__"):
        return f"{value!s:.20}"
    return f"{value[:9]!r}...{len(value)}" if type(value) is str else f"{type(value).__name__} {len(value)}"


@contextmanager
def out_of_the_collectors_way(values):
    """Keep what a cached function gives from slowing each collection of cycles, and free it afterwards."""
    values()
    gc.freeze()
    yield
    gc.unfreeze()
    values.cache_clear()
    extremes.cache_clear()
