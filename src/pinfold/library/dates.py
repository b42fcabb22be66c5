"""Dates and times: making them, their text, and those with a zone. Their fields and sums are the IR's own."""

from __future__ import annotations

import re
from datetime import date, time
from typing import Any

from pinfold.boundary.shapes import PADDING
from pinfold.library.primitives import (
    Bytes,
    Struct,
    below,
    choose,
    give_up,
    is_known,
    operate,
    overload,
    static,
    table,
    unsupported,
)
from pinfold.library.utf8 import copy, joined, room_for
from pinfold.library.values import Aware, Date, Span, Text, Time, Zoned
from pinfold.library.zones import SECOND, instant_at, offset_at
from pinfold.packs.builtins import UNCHANGED
from pinfold.packs.values.instants import is_zone

MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
_MONTH_DAYS = bytes([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_NUMERIC = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "I": 2, "M": 2, "S": 2, "f": 6, "j": 3, "w": 1, "u": 1}
_NAMED = "aAbBp"
_FIELDS = {"Y": "@year", "m": "@month", "d": "@day", "H": "@hour", "M": "@minute", "S": "@second", "f": "@microsecond"}


def _days_from(year: int, month: int, day: int) -> int:
    """It counts from a 1 March, so that a leap day ends its year."""
    year, month = year - int(month < 3), choose(month < 3, month + 9, month - 3)
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day - 719_469


@overload("date")
def _date(year: int, month: int, day: int) -> Date:
    is_leap = (year & 3 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    if not (below(year - 1, 9999) and below(day - 1, table(_MONTH_DAYS)[month - 1] + int(is_leap & (month == 2)))):
        give_up("a date is out of range")
    return Date(_days_from(year, month, day))


@overload("datetime")
def _time(
    year: int, month: int, day: int, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0
) -> Time:
    if not (below(hour, 24) and below(minute, 60) and below(second, 60) and below(microsecond, SECOND)):
        give_up("a time is out of range")
    return Time(_date(year, month, day).days * DAY + hour * HOUR + minute * MINUTE + second * SECOND + microsecond)


@overload("timedelta")
def _duration(
    days: int = 0,
    seconds: int = 0,
    microseconds: int = 0,
    milliseconds: int = 0,
    minutes: int = 0,
    hours: int = 0,
    weeks: int = 0,
) -> Span:
    ticks = microseconds
    for count, unit in ((days, DAY), (seconds, SECOND), (milliseconds, 1000), (minutes, MINUTE), (hours, HOUR)):
        ticks = operate("+", ticks, operate("*", count, unit))
    ticks = operate("+", ticks, operate("*", weeks, 7 * DAY))
    if not below(ticks + (1 << 61), 1 << 62):
        give_up("a duration is very long")
    return Span(ticks)


def _part(moment: Any, field: str, given: int) -> int:
    return operate(field, moment) if given == UNCHANGED else given


@overload(".replace")
def _replace_day(moment: Date, /, year: int = UNCHANGED, month: int = UNCHANGED, day: int = UNCHANGED) -> Date:
    return _date(_part(moment, "@year", year), _part(moment, "@month", month), _part(moment, "@day", day))


@overload(".replace")
def _replace(
    moment: Time | Zoned,
    /,
    year: int = UNCHANGED,
    month: int = UNCHANGED,
    day: int = UNCHANGED,
    hour: int = UNCHANGED,
    minute: int = UNCHANGED,
    second: int = UNCHANGED,
    microsecond: int = UNCHANGED,
) -> Any:
    old = on_the_wall(moment)
    made = _time(
        _part(old, "@year", year), _part(old, "@month", month), _part(old, "@day", day), _part(old, "@hour", hour),
        _part(old, "@minute", minute), _part(old, "@second", second), _part(old, "@microsecond", microsecond),
    )  # fmt: skip
    return Zoned(moment.zone, instant_at(moment.zone, made.ticks)) if isinstance(moment, Zoned) else made


@overload(".replace")
def _without_zone(moment: Zoned, /, *, tzinfo: None) -> Time:
    return on_the_wall(moment)


def on_the_wall(moment: Date | Time | Zoned) -> Time:
    if isinstance(moment, Zoned):
        return Time(moment.ticks + offset_at(moment.zone, moment.ticks))
    return moment if isinstance(moment, Time) else Time(moment.days * DAY)


@overload("@year @month @day @hour @minute @second @microsecond .weekday .isoweekday .toordinal .date", True)
def _local(spelling: str, moment: Zoned) -> Any:
    return operate(spelling, on_the_wall(moment))


@overload("== < <= > >= -", takes_spelling=True)
def _between(spelling: str, first: Zoned | Aware, second: Zoned | Aware) -> Any:
    if isinstance(first, Aware) and isinstance(second, Aware):
        unsupported()
    return operate(spelling, Time(first.ticks), Time(second.ticks))


def zoned(zone: Any, ticks: int) -> Zoned:
    if not below(ticks + 60 * 10**15, 300 * 10**15):
        give_up("a zoned time lies at the end of the calendar")
    return Zoned(zone, ticks)


@overload("+ -", takes_spelling=True)
def _later(spelling: str, moment: Zoned, span: Span) -> Zoned:
    return zoned(moment.zone, operate(spelling, moment.ticks, span.ticks))


@overload("+")
def _later_by(span: Span, moment: Zoned) -> Zoned:
    return _later("+", moment, span)


@overload(".astimezone")
def _in_zone(moment: Zoned, /, tz: object) -> Zoned:
    if not (is_known(tz) and is_zone(tz)):
        unsupported()
    return Zoned(tz, moment.ticks)


@overload(".utcoffset")
def _utc_offset(moment: Zoned, /) -> Span:
    return Span(offset_at(moment.zone, moment.ticks))


@overload(".timestamp")
def _timestamp(moment: Zoned, /) -> Any:
    return operate(".total_seconds", Span(moment.ticks))


@static
def _directives(form: str) -> tuple[tuple[str, int], ...] | None:
    """The pieces of a format: a directive's letter and the most bytes that it makes, or plain text and -1."""
    pieces = []
    for letter, text in re.findall(r"%(.?)|([^%]+)", form.replace("%%", "\0"), re.DOTALL):
        for each in {"F": "Y-m-d", "T": "H:M:S"}.get(letter, [letter or "?"]) if not text else ():
            if each not in _NUMERIC and each not in _NAMED and not (each in "-:" and letter in "FT"):
                return None
            pieces.append((each, _NUMERIC.get(each, 64 if each in _NAMED else -1)))
        pieces += [(text.replace("\0", "%"), -1)] * bool(text)
    return None if "\0" in form or not form.isascii() or len(pieces) > 32 else tuple(pieces)


@static
def _names(letter: str) -> tuple[str, ...]:
    """As the C library spells them at present."""
    if letter == "p":
        return tuple(time(hour).strftime("%p") for hour in (0, 12))
    days = [date(2001, 1, day) for day in range(1, 8)] if letter in "aA" else [date(2001, n, 1) for n in range(1, 13)]
    return tuple(each.strftime(f"%{letter}") for each in days)


def _number_for(letter: str, moment: Time) -> Any:
    if letter in _FIELDS:
        return operate(_FIELDS[letter], moment)
    if letter in "yI":
        return operate("@year", moment) % 100 if letter == "y" else (operate("@hour", moment) + 11) % 12 + 1
    if letter == "j":
        return operate(".date", moment).days - _days_from(operate("@year", moment), 1, 1) + 1
    if letter in "uw":
        return operate(".isoweekday", moment) % (7 if letter == "w" else 8)
    if letter == "p":
        return int(operate("@hour", moment) >= 12)
    return operate(".weekday", moment) if letter in "aA" else operate("@month", moment) - 1


def _put_digits(data: Bytes, at: int, number: int, count: int) -> None:
    for place in _places(count):
        data[at + place], number = 48 + number % 10, number // 10


@static
def _places(count: int) -> tuple[int, ...]:
    return tuple(reversed(range(count)))


@static
def _most_bytes(pieces: tuple[tuple[str, int], ...]) -> int:
    return sum(len(text) if size < 0 else size for text, size in pieces)


@overload(".strftime")
def _strftime(moment: Date | Time | Zoned, form: str, /) -> Text:
    if "%Y" in form.replace("%F", "%Y") and operate("@year", moment) < 1000:
        give_up("the C library decides how a year before 1000 is spelt")
    return _spelt(on_the_wall(moment), form)


def _spelt(moment: Time, form: str) -> Text:
    pieces = _directives(form)
    if pieces is None:
        unsupported()
    data, at, length = room_for(_most_bytes(pieces)), 0, 0
    for piece, size in pieces:
        if size < 0 or piece in _NAMED:
            text: Any = piece if size < 0 else operate("[]", _names(piece), _number_for(piece, moment))
            copy(data, at, text.data, 0, text.size)
            at, length = at + text.size, length + text.length
        else:
            _put_digits(data, at, _number_for(piece, moment), size)
            at, length = at + size, length + size
    return Text(data[: at + PADDING], length)


@overload("str .isoformat", takes_spelling=True)
def _iso_text(spelling: str, moment: Date | Time | Zoned, /) -> Text:
    wall = on_the_wall(moment)
    if isinstance(moment, Date):
        return _spelt(wall, "%F")
    text = _spelt(wall, "%F %T.%f" if spelling == "str" else "%FT%T.%f")
    size = choose(operate("@microsecond", wall) == 0, 19, 26)
    text = Text(text.data[: size + PADDING], size)
    if isinstance(moment, Time):
        return text
    offset = wall.ticks - moment.ticks
    if abs(offset) % MINUTE:
        give_up("a zone's offset has seconds")
    return joined(text, "-" if offset < 0 else "+", _spelt(Time(abs(offset)), "%H:%M"))


def _digits_at(text: Text, start: int, count: int, before: int = -1) -> int:
    """A number of that many digits, which follows the byte `before` if that is given."""
    number, is_right = 0, before < 0 or text.data[start - 1] == before
    for place in _places(count)[::-1]:
        digit = text.data[start + place] - 48
        number, is_right = number * 10 + digit, is_right & below(digit, 10)
    if not is_right:
        give_up("a time is not in a usual form")
    return number


@overload("date.fromisoformat datetime.fromisoformat", takes_spelling=True)
def _from_iso(spelling: str, text: Text, /) -> Any:
    size, is_date = text.size, spelling.startswith("date.")
    if size != 10 and (is_date or not (size in (16, 19, 23, 26) and text.data[10] in (32, 84))):
        give_up("a time is not in a usual form")
    year, month, day = _digits_at(text, 0, 4), _digits_at(text, 5, 2, 45), _digits_at(text, 8, 2, 45)
    if is_date:
        return _date(year, month, day)
    if size == 10:
        return _time(year, month, day)
    second = _digits_at(text, 17, 2, 58) if size > 16 else 0
    fraction = (_digits_at(text, 20, 3, 46) * 1000 if size > 19 else 0) + (_digits_at(text, 23, 3) if size > 23 else 0)
    return _time(year, month, day, _digits_at(text, 11, 2), _digits_at(text, 14, 2, 58), second, fraction)


class IsoDate(Struct, python=type(date.min.isocalendar())):
    year: int
    week: int
    weekday: int


@overload(".isocalendar")
def _iso_calendar(moment: Date | Time | Zoned, /) -> IsoDate:
    day = operate(".date", on_the_wall(moment))
    weekday = operate(".weekday", day)
    thursday = operate("+", day, Span((3 - weekday) * DAY))
    year = operate("@year", thursday)
    return IsoDate(year, (thursday.days - _days_from(year, 1, 1)) // 7 + 1, weekday + 1)


@overload("@year @week @weekday", takes_spelling=True)
def _iso_field(spelling: str, parts: IsoDate) -> Any:
    return _iso_part(parts, ("@year", "@week", "@weekday").index(spelling))


@overload("[]")
def _iso_part(parts: IsoDate, index: int) -> Any:
    return operate("[]", (parts.year, parts.week, parts.weekday), index)


@overload("iter")
def _iterate_iso(parts: IsoDate) -> Any:
    return iter((parts.year, parts.week, parts.weekday))
