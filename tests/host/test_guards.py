"""The guards of bytecode and of machine code take no value that the converter refuses, and change none."""

import enum
import inspect
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from support.outcomes import trapped

import pinfold


class Level(enum.IntEnum):
    HIGH = 3


class Name(str):
    __slots__ = ()


EDGES = [
    sign * (1 << bits) + nudge
    for bits in (0, 7, 8, 15, 16, 30, 31, 32, 53, 63, 64)
    for sign in (1, -1)
    for nudge in (-1, 0, 1)
]
VALUES = [
    *EDGES,
    *[10**400, None, True, False, Level.HIGH, Decimal(2), Fraction(1, 2), 1j, b"a", [1], object],
    *[0.5, -0.0, 3.0, 1e39, 3.4028235e38, float("inf"), float("nan")],
    *[np.int8(-3), np.uint64(2**63), np.float32(0.1), np.float64(0.1), np.bool_(True), np.array(2), np.str_("a")],
    *["", "a", "é", "\ud800", "a" * 70_000, Name("a")],
    *[date.min, date.max, datetime.max, datetime(2020, 1, 1, tzinfo=UTC), timedelta.max, timedelta(-1)],
    *[np.datetime64("2020-01-01"), np.datetime64("NaT", "s"), np.timedelta64(5, "s")],
]
USES = {bool: "x", int: "x", float: "x", str: "x == 'a'", date: "x.year", datetime: "x.day", timedelta: "x.days"}


def outcomes(function):
    """Each value goes in twice: the first call of a formula is converted before there is an entry to try."""
    return [trapped(function, value) for value in VALUES * 2]


@pytest.mark.parametrize("optional", [False, True])
@pytest.mark.parametrize("cls", USES)
def test_a_formulas_arguments_and_fields(cls, optional):
    text, types = f"None if x is None else {USES[cls]}", {"x": cls | None if optional else cls}
    converted = pinfold.formula(text, types, backend="interpreter")
    for backend in ("python", "native"):
        guarded = pinfold.formula(text, types, backend=backend)
        assert outcomes(guarded) == outcomes(converted)
        assert outcomes(lambda x, f=guarded: f.row({"x": x})) == outcomes(lambda x: converted.row({"x": x}))


def test_a_programs_arguments():
    names = ["bool", "f32", "f64", *[f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]]
    types = [*names, *[f"?{name}" for name in names]]
    text = "".join(f"pub fn f{index}(x: {type}) -> {type} {{ return x; }}" for index, type in enumerate(types))
    converted, guarded = (pinfold.program(text, backend=backend) for backend in ("interpreter", "native"))
    for index, type in enumerate(types):
        assert inspect.isbuiltin(guarded[f"f{index}"])
        assert outcomes(guarded[f"f{index}"]) == outcomes(converted[f"f{index}"]), type
