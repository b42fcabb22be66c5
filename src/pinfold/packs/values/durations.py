"""Durations with nanoseconds, as pandas, NumPy and Arrow have them. Only their order and equality see those."""

from __future__ import annotations

import operator
from collections.abc import Callable
from datetime import timedelta
from typing import Any


def _nanoseconds(span: timedelta) -> int:
    return getattr(span, "nanoseconds", 0)


def rounded_down(span: timedelta) -> timedelta:
    return timedelta(span.days, span.seconds, span.microseconds)


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: Duration, other: Any) -> Any:
        if not isinstance(other, timedelta):
            return NotImplemented
        return compare((rounded_down(self), self.nanoseconds), (rounded_down(other), _nanoseconds(other)))

    return method


class Duration(timedelta):
    """A `timedelta` and up to 999 nanoseconds more. As an instant does, it keeps those when a plain one is added."""

    nanoseconds = 0
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = timedelta.__hash__

    def __repr__(self) -> str:
        return repr(rounded_down(self))

    def __add__(self, other: Any) -> Any:
        total = timedelta.__add__(self, other)
        return duration(total, self.nanoseconds) if type(other) is timedelta else total

    __radd__ = __add__

    def __sub__(self, other: Any) -> Any:
        difference = timedelta.__sub__(self, other)
        return duration(difference, self.nanoseconds) if type(other) is timedelta else difference

    def __abs__(self) -> timedelta:
        return self if self.days >= 0 else -self


def duration(span: timedelta, nanoseconds: int) -> timedelta:
    """A span of whole microseconds and some nanoseconds more. With none, a plain `timedelta` does just the same."""
    if not nanoseconds:
        return rounded_down(span)
    made = Duration(span.days, span.seconds, span.microseconds)
    made.nanoseconds = nanoseconds
    return made
