"""Instants: the times of pandas and of zoned columns, whose order and arithmetic follow elapsed time."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any

from pinfold.support.locks import importing

EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = EPOCH.replace(tzinfo=UTC)


NAMED_ZONE = type("ZoneInfo", (tzinfo,), {"__module__": "zoneinfo"})
"""What stands for the class `ZoneInfo`, whose module is slow to import."""


def is_zone(value: Any) -> bool:
    """Whether it is a `timezone` or a `ZoneInfo` with a key, whose methods are quick and none of the host's."""
    if type(value) is timezone:
        return True
    return type(value) is getattr(sys.modules.get("zoneinfo"), "ZoneInfo", None) and type(value.key) is str


def elapsed(time: datetime) -> timedelta:
    """The time since the start of 1970."""
    return datetime.__sub__(time, EPOCH if time.tzinfo is None else _UTC_EPOCH)


def _is_comparable(time: datetime, other: object) -> bool:
    return isinstance(other, datetime) and (time.tzinfo is None) == (other.tzinfo is None)


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: Instant, other: Any) -> Any:
        if not _is_comparable(self, other):
            return getattr(datetime, f"__{compare.__name__}__")(self, other)
        return compare((elapsed(self), self.nanosecond), (elapsed(other), getattr(other, "nanosecond", 0)))

    return method


class Instant(datetime):
    """A `datetime` that goes by elapsed time, where two plain ones of one zone go by the clock on the wall."""

    nanosecond = 0
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __hash__(self) -> int:
        """That of the plain time which it equals."""
        return datetime.__hash__(self) if self.tzinfo is None else hash(elapsed(self) + timedelta(EPOCH.toordinal()))

    def __repr__(self) -> str:
        return repr(plain(self))

    def __add__(self, span: Any) -> Any:
        if not isinstance(span, timedelta):
            return NotImplemented
        return instant(EPOCH + (elapsed(self) + span), self.tzinfo, self.nanosecond)

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, timedelta):
            return self + -other
        return elapsed(self) - elapsed(other) if _is_comparable(self, other) else datetime.__sub__(self, other)

    def __rsub__(self, other: Any) -> Any:
        return -(self - other) if isinstance(other, datetime) else NotImplemented


def plain(time: datetime) -> datetime:
    return datetime.combine(datetime.date(time), datetime.timetz(time))


def instant(universal: datetime, zone: tzinfo | None, nanosecond: int = 0) -> datetime:
    """The instant at a naive time in UTC. With no zone and no nanoseconds, a plain time does just the same."""
    if zone is None and not nanosecond:
        return universal
    local = universal if zone is None else zone.fromutc(datetime.combine(universal.date(), universal.time(), zone))
    day, clock = (local.year, local.month, local.day), (local.hour, local.minute, local.second, local.microsecond)
    made = Instant(*day, *clock, zone, fold=local.fold)
    if nanosecond:
        made.nanosecond = nanosecond
    return made


def replaced(moment: Any, **parts: Any) -> Any:
    """The method `replace`. An instant keeps its nanoseconds, as in pandas."""
    made = moment.replace(**parts)
    if type(moment) is Instant and moment.nanosecond:
        made.nanosecond = moment.nanosecond
    return made


def from_timestamp(stamp: Any) -> datetime:
    """A pandas `Timestamp` as an instant. A zone of pytz's, which knows no rules past 2037, is replaced."""
    zone = stamp.tzinfo
    name = getattr(zone, "zone", None)
    return instant(EPOCH + elapsed(plain(stamp)), zone_named(name) if name else zone, stamp.nanosecond)


def name_of_zone(zone: tzinfo) -> str | None:
    """The name that `zone_named` knows a zone by, if it has one."""
    if isinstance(zone, timezone):
        minutes, rest = divmod(zone.utcoffset(None), timedelta(minutes=1))
        offset = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        return None if rest else offset if minutes else "UTC"
    name = getattr(zone, "key", None)
    with suppress(TypeError):
        return name if isinstance(name, str) and zone_named(name) else None
    return None


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo | None:
    """The zone for a name in the IANA database, or for an offset such as `+02:00`."""
    if name.startswith(("+", "-")):
        return datetime.strptime(name, "%z").tzinfo
    with importing():
        from zoneinfo import ZoneInfo
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise TypeError(f"there is no time zone {name!r}") from None
