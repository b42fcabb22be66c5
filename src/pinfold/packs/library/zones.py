"""Time zones: `timezone` and the module `zoneinfo`. Both kinds are CPython's own objects, which `is_zone` tells."""

from __future__ import annotations

import re
from datetime import UTC, datetime, time, timedelta, timezone
from functools import partial
from typing import Any, NoReturn

from pinfold.errors import LimitExceeded, uncatchable
from pinfold.execution import Execution, Provider
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.library.classes import exception_class
from pinfold.packs.library.numbers import scalar
from pinfold.packs.values.durations import Duration, rounded_down
from pinfold.packs.values.instants import NAMED_ZONE, Instant, is_zone
from pinfold.packs.values.internals import kind_of
from pinfold.packs.values.types import ATOMS
from pinfold.packs.values.walks import NOT_THERE
from pinfold.support.locks import importing

DATETIMES = (datetime, Instant)
_MOST_NAME = 40
"""Of a `timezone`. Its name is in the text of every time that has it, whose length is taken to be bounded."""
_MOST_KEY = 100
_KEY = re.compile(r"[\w+-]+(/[\w+-]+){0,3}", re.ASCII)
"""With no dot and no leading slash, a key leads nowhere but to the zones' own files."""
_OF_THE_MACHINE = ("localtime", "posixrules")
_LOADING_NANOSECONDS, _ZONE_BYTES = 400_000, 16_384
_LOADED = Provider("zones", lambda execution: {})
"""The zones that a call has paid for, by key. They last longer only in `zoneinfo`'s own cache, which is bounded."""


class ZoneInfoNotFoundError(KeyError):
    """What stands for the class of that name, whose module is slow to import."""

    __module__ = "zoneinfo._common"


def as_zone(value: Any) -> Any:
    """An operand that must be a zone or None."""
    if value is None or is_zone(value):
        return value
    raise TypeError(f"tzinfo argument must be None or of a tzinfo subclass, not type '{kind_of(scalar(value))}'")


def with_listed_zone(moment: Any) -> Any:
    """A time, unless asking for its offset would run a method of the host's."""
    if moment.tzinfo is not None and not is_zone(moment.tzinfo):
        kind = kind_of(moment.tzinfo)
        raise uncatchable(TypeError(f"a zone of type {kind} cannot be used so; give the time one from `zoneinfo`"))
    return moment


@general("datetime.timezone", "dates", cls=timezone)
def _timezone(execution: Execution, offset: Any, name: Any = NOT_THERE) -> timezone:
    execution.afford(600, 256)
    if type(name) is str and len(name) > _MOST_NAME:
        raise LimitExceeded(f"the name of a zone may not pass the limit of {_MOST_NAME} characters")
    span: timedelta = rounded_down(offset) if type(offset) is Duration else scalar(offset)
    return timezone(span) if name is NOT_THERE else timezone(span, scalar(name))


synonym("timezone", "datetime.timezone")
synonym("datetime.UTC", "datetime.timezone.utc")
for _name, _zone in {"utc": UTC, "min": timezone.min, "max": timezone.max}.items():
    constant(f"datetime.timezone.{_name}", _zone, "dates")


def _load(key: str) -> Any:
    is_key = len(key) <= _MOST_KEY and _KEY.fullmatch(key)
    if not is_key and not {"", ".", ".."}.isdisjoint(key[:_MOST_KEY].split("/")):
        raise ValueError(f"the key of a zone is a name such as 'Europe/Oslo', not {key[:_MOST_KEY]!r}")
    if is_key and key.rpartition("/")[2].lower() in _OF_THE_MACHINE:
        raise uncatchable(ValueError(f"{key!r} depends on the machine; name a zone such as 'Europe/Oslo'"))
    with importing():  # A lookup may import a part of `tzdata`, too.
        from zoneinfo import ZoneInfo

        try:
            if is_key:
                return ZoneInfo(key)
        except (KeyError, OSError, ImportError, TypeError):
            pass
    raise ZoneInfoNotFoundError(f"No time zone found with key {key[:_MOST_KEY]}")


@general("zoneinfo.ZoneInfo", "dates", cls=NAMED_ZONE)
def _zone_info(execution: Execution, key: Any) -> Any:
    if type(key) is not str:
        raise TypeError(f"expected str, bytes or os.PathLike object, not {kind_of(scalar(key))}")
    execution.charge(12)
    loaded = execution.provide(_LOADED)
    if len(key) > _MOST_KEY or key not in loaded:
        execution.afford(_LOADING_NANOSECONDS)
        loaded[key] = _load(key)
        execution.allocate(_ZONE_BYTES)
    return loaded[key]


exception_class("zoneinfo.ZoneInfoNotFoundError", ZoneInfoNotFoundError)
for _name in ("ZoneInfo", "ZoneInfoNotFoundError"):
    synonym(_name, f"zoneinfo.{_name}")


def _lacks(value: Any, name: str) -> NoReturn:
    if type(scalar(value)) in ATOMS:
        getattr(value, name)  # CPython's words name the module of such a class.
    raise AttributeError(f"'{kind_of(value)}' object has no attribute '{name}'")


# No overload can be chosen by the class `ZoneInfo` without importing it, so these take any receiver.


@general("@key", "dates")
def _key(execution: Execution, zone: Any, /) -> Any:
    return zone.key if is_zone(zone) else _lacks(zone, "key")


def _ask(name: str, execution: Execution, receiver: Any, /, *moment: Any) -> Any:
    """The offset, the name or the daylight saving of a time, or those that a zone has at a time."""
    execution.afford(1000 + 200 * len(moment), 64)
    if type(receiver) in (*DATETIMES, time):
        return getattr(with_listed_zone(receiver), name)(*moment)
    if not is_zone(receiver):
        _lacks(receiver, name)
    if not all(each is None or type(each) in DATETIMES for each in moment):  # A `ZoneInfo` does not check this.
        raise uncatchable(TypeError(f"{name}() of a zone takes a datetime or None"))
    return getattr(receiver, name)(*moment)


for _name in ("utcoffset", "tzname", "dst"):
    general(f".{_name}", "dates")(partial(_ask, _name))
