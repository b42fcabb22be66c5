"""`datetime.strptime`, which makes a pattern of its format for Python's backtracking engine.

A directive cannot occur twice, so the engine has few ways to divide a text. Those are counted and paid for first.
"""

from __future__ import annotations

import re
from datetime import datetime
from functools import cache, lru_cache
from importlib import import_module
from math import prod
from typing import Any, NamedTuple

from pinfold.errors import LimitExceeded
from pinfold.execution import Execution, Provider
from pinfold.packs.generals import general
from pinfold.packs.library.numbers import scalar
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.types import DATETIME
from pinfold.support.locks import importing

_MOST_FORMAT = 200
_DIRECTIVE = re.compile(r"%[-_^#\d]*[EO]?(.)", re.DOTALL)
_WIDTHS = {"f": 6, "j": 3, "Y": 1, "G": 1, "y": 1, "w": 1, "u": 1, "%": 1}
"""How many lengths the text of a directive may have, where that is not 2."""
_ANYWHERE = {"z": 10, "d": 2, "e": 2, "c": 64, "x": 8, "X": 8, "r": 8, "R": 4, "T": 8, "D": 8, "F": 8}
"""The ways to match that even a separator leaves open: optional parts, a leading space, or other directives inside."""
_UNIVERSAL = ("UTC", "GMT")
_MOST_REMEMBERED = 64
_COMPILED = Provider("time formats", lambda execution: set())
"""The formats whose compiling a call has paid for."""


class _Format(NamedTuple):
    """The ways in which a format may match. `universal` has it with each name that all machines know for `%Z`."""

    ways: int
    universal: tuple[str, ...]


@lru_cache(maxsize=_MOST_REMEMBERED)
def _studied(format: str) -> _Format:
    ways, universal = {}, tuple[str, ...]()
    for found in _DIRECTIVE.finditer(format):
        letter, after = found[1], format[found.end() : found.end() + 1]
        is_separated = after != "%" and not after.isdigit()
        ways[letter] = _ANYWHERE.get(letter, 1) * (1 if is_separated else _WIDTHS.get(letter, 2))
        if letter == "Z":
            universal = tuple(format[: found.start()] + name + format[found.end() :] for name in _UNIVERSAL)
    return _Format(prod(ways.values()), universal)


@cache
def _import_parser() -> None:
    with importing():
        import_module("_strptime")


def _parse(execution: Execution, text: str, format: str, ways: int) -> datetime:
    compiled = execution.provide(_COMPILED)
    if format not in compiled:
        execution.afford(300_000 + len(format) * 10_000, 1024)
        if len(compiled) == _MOST_REMEMBERED:
            compiled.clear()
        compiled.add(format)
    # The message of a failure quotes all of the text.
    execution.afford(10_000 + (len(text) + len(format)) * (ways + 2) * 30, len(text) * (4 if text.isascii() else 40))
    try:
        return datetime.strptime(text, format)
    except re.error as error:
        raise caught_as(ValueError("a directive occurs twice in the format"), error) from None


def _matches(execution: Execution, text: str, format: str, ways: int) -> bool:
    try:
        _parse(execution, text, format, ways)
    except ValueError as error:
        return not str(error).startswith("time data ")
    return True


@general("datetime.strptime", "dates", DATETIME)
def _strptime(execution: Execution, text: Any, format: Any, /) -> datetime:
    _import_parser()
    if type(text) is not str or type(format) is not str:
        return datetime.strptime(scalar(text), scalar(format))
    if len(format) > _MOST_FORMAT:
        raise LimitExceeded(f"the format of strptime() may not pass the limit of {_MOST_FORMAT} characters")
    ways, universal = _studied(format)
    if universal and not any(_matches(execution, text, each, ways) for each in universal):
        raise ValueError(f"time data {text!r} does not match format {format!r}")
    return _parse(execution, text, format, ways)
