"""Dates, times and durations. On columns most of this is integer arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from pinfold.errors import GIVE_UP, LimitExceeded
from pinfold.packs.bools import BOOL, OR
from pinfold.packs.builtins import TIME_PARTS, UNCHANGED
from pinfold.packs.control import UNWRAP, WRAP, guard
from pinfold.packs.floats import F64
from pinfold.packs.numbers.common import choose
from pinfold.packs.numbers.comparisons import ON_WORDS
from pinfold.packs.numbers.integers import DIVIDE, FLOOR_DIVIDE, MODULO
from pinfold.packs.values.instants import replaced
from pinfold.packs.values.types import DATE, DATETIME, OBJECT, STR, TIME_RANGES, TIMEDELTA, value_callable
from pinfold.packs.words import W64, W, checked
from pinfold.semantics import Descriptor, Operand, Term, Type

_DAY = 86_400_000_000
_SPAN = TIMEDELTA
_MOST_ISO_TEXT = 100


def _outside(value: Any, low: int, high: int) -> Term:
    return OR(W.slt(value, low), W.sgt(value, high))


def _made(type: Type, value: Any) -> Term:
    """A time from its integer. Machine code gives up on one past its range, and Python has the last word."""
    return WRAP(guard(_outside(value, *TIME_RANGES[type]), value, GIVE_UP), type=type)


def _raw(*operands: Operand) -> list[Any]:
    return [UNWRAP(operand) if operand.type.carrier else operand for operand in operands]


def _timed(
    spelling: str,
    parameters: list[Type],
    result: Type,
    evaluator: Any,
    raw: Callable[..., Any] | None = None,
    in_range: bool = False,
) -> Descriptor:
    """Declare an overload. `raw` expands it on the integers that stand for times in machine code.

    With `in_range`, no operands that machine code holds can give a time that it does not.
    """

    def expand(*operands: Operand) -> Any:
        assert raw
        value = raw(*_raw(*operands))
        if not result.carrier:
            return value
        return WRAP(value, type=result) if in_range else _made(result, value)

    return value_callable(spelling, parameters, result, evaluator, expand if raw else None)


def _days(microseconds: Any) -> Term:
    return FLOOR_DIVIDE(W.sshr(microseconds, 13), _DAY >> 13)  # The shift keeps the division in a float's range.


def _within_day(microseconds: Any) -> Term:
    return W.sub(microseconds, W.mul(_days(microseconds), _DAY))


def _scaled(span: Any, factor: Any) -> Term:
    """A duration times an integer. It gives up unless the product surely fits in a word."""
    return W.mul(guard(OR(_outside(span, -(2**46), 2**46), _outside(factor, -(2**16), 2**16)), span, GIVE_UP), factor)


COMPARISONS = {
    type: {_timed(operator, [type, type], BOOL, f"a {operator} b", compare) for operator, compare in ON_WORDS.items()}
    for type in (DATE, DATETIME, _SPAN)
}
_timed("bool", [DATE], BOOL, "bool(a)", lambda a: W.eq(a, a))
_timed("bool", [DATETIME], BOOL, "bool(a)", lambda a: W.eq(a, a))
_timed("bool", [_SPAN], BOOL, "bool(a)", lambda a: W.ne(a, 0))
_timed("-", [DATE, DATE], _SPAN, "a - b", lambda a, b: W.mul(W.sub(a, b), _DAY), in_range=True)
_timed("-", [DATETIME, DATETIME], _SPAN, "a - b", W.sub, in_range=True)
_timed("+", [DATE, _SPAN], DATE, "a + b", lambda a, b: W.add(a, _days(b)))
_timed("+", [_SPAN, DATE], DATE, "a + b", lambda a, b: W.add(b, _days(a)))
_timed("-", [DATE, _SPAN], DATE, "a - b", lambda a, b: W.sub(a, _days(b)))
_timed("+", [_SPAN, DATETIME], DATETIME, "a + b", W.add)
for _type in (DATETIME, _SPAN):
    _timed("+", [_type, _SPAN], _type, "a + b", W.add)
    _timed("-", [_type, _SPAN], _type, "a - b", W.sub)
_timed("-x", [_SPAN], _SPAN, "-a", W.neg, in_range=True)
_timed("+x", [_SPAN], _SPAN, "a", lambda a: a, in_range=True)
_timed("abs", [_SPAN], _SPAN, "abs(a)", lambda a: choose(W.slt(a, 0), W.neg(a), a), in_range=True)
_timed("*", [_SPAN, W64], _SPAN, "a * b", _scaled)
_timed("*", [W64, _SPAN], _SPAN, "a * b", lambda a, b: _scaled(b, a))
_timed("*", [_SPAN, F64], _SPAN, "a * b")
_timed("*", [F64, _SPAN], _SPAN, "a * b")
_timed("/", [_SPAN, _SPAN], F64, "a / b", DIVIDE)
_timed("/", [_SPAN, W64], _SPAN, "a / b")
_timed("/", [_SPAN, F64], _SPAN, "a / b")
_timed("//", [_SPAN, _SPAN], W64, checked("a // b"), FLOOR_DIVIDE)
_timed("//", [_SPAN, W64], _SPAN, "a // b", FLOOR_DIVIDE, in_range=True)
_timed("%", [_SPAN, _SPAN], _SPAN, "a % b", MODULO, in_range=True)
_timed("@days", [_SPAN], W64, "a.days", _days)
_timed("@seconds", [_SPAN], W64, "a.seconds", lambda a: W.sdiv(_within_day(a), 10**6))
_timed("@microseconds", [_SPAN], W64, "a.microseconds", lambda a: W.srem(_within_day(a), 10**6))
_timed(".total_seconds", [_SPAN], F64, "a.total_seconds()", lambda a: DIVIDE(a, 10**6))


def _calendar(part: str, days: Any) -> Term:
    """The year, month or day of a date.

    It counts from a 1 March, so that a leap day ends its year: centuries, years, then months, by scaled division.
    """
    quarters = W.add(W.mul(W.add(days, 719_468), 4), 3)
    century = W.sdiv(quarters, 146_097)
    in_century = W.or_(W.sub(quarters, W.mul(century, 146_097)), 3)
    year = W.sdiv(in_century, 1461)
    fifths = W.add(W.mul(W.sshr(W.sub(in_century, W.mul(year, 1461)), 2), 5), 2)
    month = W.sdiv(fifths, 153)
    next_year = W.sge(month, 10)
    if part == "year":
        return W.add(W.add(W.mul(century, 100), year), choose(next_year, 1, 0))
    if part == "month":
        return W.add(month, choose(next_year, -9, 3))
    return W.add(W.sdiv(W.sub(fifths, W.mul(month, 153)), 5), 1)


def _of_day(function: Callable[[Any], Term], type: Type, value: Any) -> Term:
    return function(_days(value) if type is DATETIME else value)


def _clock(unit: int, count: int, microseconds: Any) -> Term:
    return W.srem(W.sdiv(_within_day(microseconds), unit), count)


_OF_DAY: dict[str, Callable[[Any], Term]] = {
    **{f"@{part}": partial(_calendar, part) for part in ("year", "month", "day")},
    ".weekday": lambda days: MODULO(W.add(days, 3), 7),
    ".isoweekday": lambda days: W.add(MODULO(W.add(days, 3), 7), 1),
    ".toordinal": lambda days: W.add(days, 719_163),
}
for _type in (DATE, DATETIME):
    for _spelling, _function in _OF_DAY.items():
        _evaluator = f"a{_spelling}()" if _spelling[0] == "." else f"a.{_spelling[1:]}"
        _timed(_spelling, [_type], W64, _evaluator, partial(_of_day, _function, _type))
    _timed(".isoformat", [_type], STR, "a.isoformat()")
for _name, _size in {
    "hour": (3600 * 10**6, 24),
    "minute": (60 * 10**6, 60),
    "second": (10**6, 60),
    "microsecond": (1, 10**6),
}.items():
    _timed(f"@{_name}", [DATETIME], W64, f"a.{_name}", partial(_clock, *_size))
_timed(".date", [DATETIME], DATE, "a.date()", _days)
_timed("@tzinfo", [DATETIME], OBJECT, "a.tzinfo")
_timed("@fold", [DATETIME], W64, "a.fold")


def from_iso(parse: Callable[[str], Any], text: str) -> Any:
    """The method `fromisoformat`. Only the digits of a fraction can make a valid text long."""
    parsed = parse(text[:_MOST_ISO_TEXT])
    if len(text) > _MOST_ISO_TEXT:
        raise LimitExceeded(f"a time may not pass the limit of {_MOST_ISO_TEXT} characters")
    return parsed


_timed("date", [W64] * 3, DATE, date)
for _count in range(3, 8):
    _timed("datetime", [W64] * _count, DATETIME, datetime)
for _cls, _type in ((date, DATE), (datetime, DATETIME)):
    _timed(f"{_cls.__name__}.fromisoformat", [STR], _type, partial(from_iso, _cls.fromisoformat))


def _replace(moment: Any, *parts: int) -> Any:
    pairs = zip(TIME_PARTS, parts, strict=False)
    return replaced(moment, **{name: part for name, part in pairs if part != UNCHANGED})


for _type, _most in ((DATE, 3), (DATETIME, 7)):
    for _count in range(1, _most + 1):
        _timed(".replace", [_type, *[W64] * _count], _type, _replace)


def _duration(*amounts: Any) -> timedelta:
    if not all(type(amount) in (bool, int, float) for amount in amounts):
        raise TypeError("timedelta() takes numbers")
    return timedelta(*amounts)


_timed(
    "timedelta",
    [W64],
    _SPAN,
    timedelta,
    lambda days: W.mul(guard(_outside(days, -(10**7), 10**7), days, GIVE_UP), _DAY),
)
for _count in range(8):
    _timed("timedelta", [OBJECT] * _count, _SPAN, _duration)
