"""The classes that stand for Python's immutable values, with their constants, and for its functions."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from pinfold.boundary.shapes import PADDING
from pinfold.library.primitives import Buffer, Bytes, Struct
from pinfold.packs.values.instants import elapsed, is_zone
from pinfold.packs.values.types import DATE, DATETIME, MICROSECOND, TIMEDELTA
from pinfold.packs.words import W64

LIMB = 10**18
DIGITS = 28
DONE: Any = type("Done", (), {})()
"""Stands where there is no item."""
_MOST_FOLDED = 1 << 16


class Atom(Struct):
    """A value of which code may have constants."""

    @classmethod
    def class_for(cls, value: Any) -> type[Atom]:
        return cls

    @staticmethod
    def fields_for(value: Any) -> tuple[Any, ...] | None:
        """The fields of a constant, with `bytes` for a buffer, or None if it cannot be held."""
        raise NotImplementedError


class Text(Atom, python=str):
    """UTF-8, and its number of characters. `data` goes on for `PADDING` bytes, which may hold anything."""

    data: Bytes
    length: int

    @property
    def size(self) -> int:
        return len(self.data) - PADDING

    @property
    def is_ascii(self) -> bool:
        return len(self.data) - PADDING == self.length

    @staticmethod
    def fields_for(value: str) -> tuple[Any, ...] | None:
        try:
            return value.encode() + bytes(PADDING), len(value)
        except UnicodeEncodeError:
            return None


class Money(Atom, python=Decimal):
    """A finite decimal. Its coefficient is `high * LIMB + low`, and has at most `DIGITS` digits."""

    is_negative: bool
    high: int
    low: int
    exponent: int

    @staticmethod
    def fields_for(value: Decimal) -> tuple[Any, ...] | None:
        sign, digits, exponent = value.as_tuple()
        if not isinstance(exponent, int) or len(digits) > DIGITS or abs(exponent) > 1000:
            return None
        return bool(sign), *divmod(int("".join(map(str, digits))), LIMB), exponent


class Date(Atom, python=date):
    days: int

    @staticmethod
    def fields_for(value: date) -> tuple[Any, ...]:
        return (DATE.encode(value),)


class Time(Atom, python=datetime):
    """A time with no zone, in microseconds."""

    ticks: int

    @classmethod
    def class_for(cls, value: datetime) -> type[Atom]:
        return cls if value.tzinfo is None else Aware

    @staticmethod
    def fields_for(value: datetime) -> tuple[Any, ...]:
        return (DATETIME.encode(value),)


class Zoned(Atom, python=datetime, is_keyed=True):
    """An instant, as a zoned column holds it: microseconds in UTC, under a constant zone."""

    zone: Any
    ticks: int


class Aware(Atom, python=datetime):
    """A constant `datetime` with a zone. It serves only to meet an instant, since its own sums go by the wall clock."""

    ticks: int

    @staticmethod
    def fields_for(value: datetime) -> tuple[Any, ...] | None:
        return (elapsed(value) // MICROSECOND,) if is_zone(value.tzinfo) else None


class Span(Atom, python=timedelta):
    ticks: int

    @staticmethod
    def fields_for(value: timedelta) -> tuple[Any, ...] | None:
        return (TIMEDELTA.encode(value),) if TIMEDELTA.holds(value) else None


HELD_AS: dict[type, type[Atom]] = {str: Text, Decimal: Money, date: Date, datetime: Time, timedelta: Span}


def is_constant(value: Any) -> bool:
    """Whether it is a value of the tenant's that nothing can change."""
    cls = type(value)
    if cls is tuple:
        return len(value) < _MOST_FOLDED and all(map(is_constant, value))
    if cls is int:
        return W64.holds(value)
    return value is None or cls in (bool, float) or cls in HELD_AS or is_zone(value)


class Items:
    """A list or a tuple whose items lie in one buffer."""

    items: Buffer[Any]


class Row(Struct, Items, python=tuple):
    """A tuple whose length only the running code knows."""

    items: Buffer[Any]


class Method(Struct, is_keyed=True):
    """A function, or a built-in, with its first argument."""

    function: Any
    receiver: Any


class Code(NamedTuple):
    """One of the tenant's functions: its name in the module, and its `Parameters`."""

    name: str
    parameters: Any


class Raised(Struct, is_keyed=True):
    """An exception on its way to a handler."""

    cls: Any


class Closure(Struct, is_keyed=True):
    code: Code
    environment: Any
    defaults: Any
    keyword_defaults: Any


class Keywords(Struct, python=dict, is_keyed=True):
    """The named arguments of a call."""

    names: tuple[str, ...]
    values: tuple[Any, ...]


class Arguments(Struct):
    positional: Any
    named: Keywords
