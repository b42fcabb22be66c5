"""The module `datetime`, beyond the typed overloads in `values/times.py`.

There is no clock, and no answer depends on the machine's own zone.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta
from functools import partial
from time import struct_time
from typing import Any, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import TIME_PARTS, UNCHANGED
from pinfold.packs.floats import F64
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.library.named_tuples import Named, named_tuple
from pinfold.packs.library.numbers import scalar
from pinfold.packs.library.refusals import refused
from pinfold.packs.library.zones import DATETIMES, as_zone, with_listed_zone
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.formatting import formatted
from pinfold.packs.values.instants import EPOCH, Instant, elapsed, instant, replaced
from pinfold.packs.values.internals import kind_of
from pinfold.packs.values.iterators import index_of
from pinfold.packs.values.times import from_iso
from pinfold.packs.values.types import DATE, DATES, DATETIME, STR
from pinfold.packs.values.walks import NOT_THERE, ORDERINGS, ordered
from pinfold.packs.words import W64

_NANOSECONDS, _BYTES = 1000, 128
"""Of any one operation here."""

for _cls in (date, datetime, timedelta):
    synonym(f"datetime.{_cls.__name__}", _cls.__name__)
synonym("time", "datetime.time")
constant("datetime.MINYEAR", MINYEAR, "dates")
constant("datetime.MAXYEAR", MAXYEAR, "dates")
for _spelling, _class in {"date": date, "datetime": datetime, "timedelta": timedelta, "datetime.time": time}.items():
    for _name in ("min", "max", "resolution"):
        constant(f"{_spelling}.{_name}", getattr(_class, _name), "dates")

refused("date.today datetime.today datetime.now datetime.utcnow", "code has no clock, so pass the time as an input")
refused(
    "date.fromtimestamp", "it would use the machine's zone; write datetime.fromtimestamp(seconds, timezone.utc).date()"
)


def _refuse_local(what: str, instead: str) -> NoReturn:
    raise uncatchable(ValueError(f"{what} would use the machine's zone; write {instead}"))


def _integers(execution: Execution, *values: Any) -> list[Any]:
    """The operands of one operation, which is paid for. CPython would take a string for the state of a pickle."""
    execution.afford(_NANOSECONDS, _BYTES)
    return [each if type(each) is int else index_of(scalar(each)) for each in values]


# Making times


@general("datetime", gives=DATETIME)
def _datetime(
    execution: Execution, year: Any, month: Any, day: Any, hour: Any = 0, minute: Any = 0, second: Any = 0,
    microsecond: Any = 0, tzinfo: Any = None, *, fold: Any = 0,
) -> datetime:  # fmt: skip
    *parts, fold = _integers(execution, year, month, day, hour, minute, second, microsecond, fold)
    return datetime(*[*parts, as_zone(tzinfo)], fold=fold)


@general("datetime.time", "dates", cls=time)
def _time(
    execution: Execution, hour: Any = 0, minute: Any = 0, second: Any = 0, microsecond: Any = 0, tzinfo: Any = None,
    *, fold: Any = 0,
) -> time:  # fmt: skip
    *parts, fold = _integers(execution, hour, minute, second, microsecond, fold)
    return time(*[*parts, as_zone(tzinfo)], fold=fold)


@general("datetime.time.fromisoformat", "dates")
def _time_from_iso(execution: Execution, text: Any, /) -> Any:
    execution.afford(_NANOSECONDS, _BYTES)
    return from_iso(time.fromisoformat, text) if type(text) is str else time.fromisoformat(scalar(text))


@general("datetime.combine", "dates", DATETIME)
def _combine(execution: Execution, date: Any, time: Any, tzinfo: Any = NOT_THERE) -> datetime:
    execution.afford(_NANOSECONDS, _BYTES)
    return datetime.combine(scalar(date), scalar(time), *([] if tzinfo is NOT_THERE else [as_zone(tzinfo)]))


def _from_ordinal(cls: type[date], execution: Execution, ordinal: Any, /) -> date:
    return cls.fromordinal(*_integers(execution, ordinal))


def _from_calendar(cls: type[date], execution: Execution, /, year: Any, week: Any, day: Any) -> date:
    return cls.fromisocalendar(*_integers(execution, year, week, day))


for _cls, _type in ((date, DATE), (datetime, DATETIME)):
    general(f"{_cls.__name__}.fromordinal", "dates", _type)(partial(_from_ordinal, _cls))
    general(f"{_cls.__name__}.fromisocalendar", "dates", _type)(partial(_from_calendar, _cls))


@general("datetime.fromtimestamp", "dates", DATETIME)
def _from_timestamp(execution: Execution, timestamp: Any, tz: Any = None) -> datetime:
    execution.afford(_NANOSECONDS, _BYTES)
    if tz is None:
        _refuse_local("fromtimestamp() with no zone", "datetime.fromtimestamp(seconds, timezone.utc)")
    try:
        return datetime.fromtimestamp(scalar(timestamp), as_zone(tz))
    except OSError as error:
        raise caught_as(OverflowError("the timestamp is out of range"), error) from None


@general("datetime.utcfromtimestamp", "dates", DATETIME)
def _from_utc_timestamp(execution: Execution, timestamp: Any, /) -> datetime:
    return _from_timestamp(execution, timestamp, UTC).replace(tzinfo=None)


# Changing them


def _with_parts(execution: Execution, moment: Any, parts: dict[str, Any]) -> Any:
    execution.afford(_NANOSECONDS * 3, _BYTES)
    checked = {
        name: as_zone(part) if name == "tzinfo" else index_of(scalar(part))
        for name, part in parts.items()
        if type(part) is not int or part != UNCHANGED
    }
    return replaced(moment, **checked)


@general(".replace", gives=DATETIME, on=DATETIMES)
def _replace(
    execution: Execution, moment: Any, /, year: Any = UNCHANGED, month: Any = UNCHANGED, day: Any = UNCHANGED,
    hour: Any = UNCHANGED, minute: Any = UNCHANGED, second: Any = UNCHANGED, microsecond: Any = UNCHANGED,
    tzinfo: Any = UNCHANGED, *, fold: Any = UNCHANGED,
) -> Any:  # fmt: skip
    parts = dict(zip(TIME_PARTS, (year, month, day, hour, minute, second, microsecond), strict=True))
    return _with_parts(execution, moment, parts | {"tzinfo": tzinfo, "fold": fold})


@general(".replace", on=[time])
def _replace_in_time(
    execution: Execution, clock: time, year: Any = NOT_THERE, month: Any = NOT_THERE, day: Any = NOT_THERE, /,
    hour: Any = UNCHANGED, minute: Any = UNCHANGED, second: Any = UNCHANGED, microsecond: Any = UNCHANGED,
    *, tzinfo: Any = UNCHANGED, fold: Any = UNCHANGED,
) -> Any:  # fmt: skip
    """The method of a `time`. Its keywords may have been moved to the positions that they have for a `datetime`."""
    if not all(each is NOT_THERE or (type(each) is int and each == UNCHANGED) for each in (year, month, day)):
        raise uncatchable(TypeError("replace() of a time takes its parts by name, as in replace(hour=9)"))
    parts = dict(zip(TIME_PARTS[3:], (hour, minute, second, microsecond), strict=True))
    return _with_parts(execution, clock, parts | {"tzinfo": tzinfo, "fold": fold})


def _zoned(moment: datetime, method: str) -> datetime:
    if moment.tzinfo is None:
        _refuse_local(f"{method}() of a time with no zone", ".replace(tzinfo=timezone.utc), or another zone, before it")
    with_listed_zone(moment)
    return moment


@general(".astimezone", "dates", DATETIME, on=DATETIMES)
def _in_zone(execution: Execution, moment: datetime, /, tz: Any = None) -> datetime:
    execution.afford(_NANOSECONDS * 2, _BYTES)
    if tz is None:
        _refuse_local("astimezone() with no zone", "astimezone(timezone.utc)")
    zone, moment = as_zone(tz), _zoned(moment, "astimezone")
    if type(moment) is Instant:
        return instant(EPOCH + elapsed(moment), zone, moment.nanosecond)
    return moment.astimezone(zone)


# Reading them


@general(".timestamp", "dates", F64, on=DATETIMES)
def _timestamp(execution: Execution, moment: datetime, /) -> float:
    execution.afford(_NANOSECONDS)
    return elapsed(_zoned(moment, "timestamp")).total_seconds()


def _plainly(name: str) -> Callable[[Execution, Any], Any]:
    """A method that takes no argument and asks no zone."""

    def call(execution: Execution, moment: Any, /) -> Any:
        execution.afford(_NANOSECONDS, _BYTES)
        return getattr(moment, name)()

    return call


general(".time", "dates", on=DATETIMES)(_plainly("time"))
general(".timetz", "dates", on=DATETIMES)(_plainly("timetz"))
general(".ctime", "dates", STR, on=DATES)(_plainly("ctime"))

_WEEK_DATE = named_tuple(type(date.min.isocalendar()), "dates", dict.fromkeys(("year", "week", "weekday"), W64))
_STRUCT_FIELDS = ("year", "mon", "mday", "hour", "min", "sec", "wday", "yday", "isdst")
_STRUCT_TIME = named_tuple(struct_time, "dates", {f"tm_{name}": W64 for name in _STRUCT_FIELDS})


@general(".isocalendar", "dates", on=DATES)
def _week_date(execution: Execution, day: date, /) -> Named:
    return _WEEK_DATE(execution, day.isocalendar())


@general(".timetuple", "dates", on=DATES)
def _time_tuple(execution: Execution, day: date, /) -> Named:
    return _STRUCT_TIME(execution, (day if type(day) is date else with_listed_zone(day)).timetuple())


def _option(value: Any) -> Any:
    """An operand that must be one of a few short strings. CPython would encode all of a long one."""
    return value[:100] if type(value) is str else scalar(value)


@general(".isoformat", gives=STR, on=DATETIMES)
def _iso_text(execution: Execution, moment: datetime, /, sep: Any = "T", timespec: Any = "auto") -> str:
    execution.afford(_NANOSECONDS * 2, _BYTES * 2)
    return datetime.isoformat(with_listed_zone(moment), _option(sep), _option(timespec))


@general(".isoformat", gives=STR, on=[time])
def _iso_text_of_time(execution: Execution, clock: time, /, timespec: Any = "auto") -> str:
    execution.afford(_NANOSECONDS * 2, _BYTES)
    return time.isoformat(with_listed_zone(clock), _option(timespec))


@general(".strftime", gives=STR, on=[time])
def _formatted_time(execution: Execution, clock: time, /, format: Any) -> str:
    if type(format) is not str:
        raise TypeError(f"strftime() argument 1 must be str, not {kind_of(scalar(format))}")
    return format and formatted(execution, with_listed_zone(clock), format)


def _attribute(name: str, execution: Execution, clock: time, /) -> Any:
    return getattr(clock, name)


for _name in (*TIME_PARTS[3:], "fold"):
    general(f"@{_name}", gives=W64, on=[time])(partial(_attribute, _name))
general("@tzinfo", on=[time])(partial(_attribute, "tzinfo"))
for _operator, _compare in ORDERINGS.items():
    general(_operator, gives=BOOL, on=[time])(partial(ordered, _compare))
