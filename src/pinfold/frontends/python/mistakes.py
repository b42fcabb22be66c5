"""Comparisons that Python allows, but that no one means: those which can never be true."""

from __future__ import annotations

from typing import Any

from pinfold.boundary.forms import describe
from pinfold.diagnostics import suggestion
from pinfold.frontends.python.results import NUMBERS
from pinfold.frontends.python.spellings import NOT_LITERAL
from pinfold.packs.values.pytypes import INSTANCE, NAIVE_OR_ZONED, PyType
from pinfold.packs.values.types import DATE, DATETIME, DICT, LIST, SET, STR, TIMEDELTA, TUPLE
from pinfold.packs.vocabulary import Vocabulary

DATE_AND_TEXT = "a date never equals a string; write date(year, month, day)"
_KINDS = {type: kind for kind in (NUMBERS, frozenset({DICT, INSTANCE})) for type in kind} | {
    type: frozenset({type}) for type in (STR, DATE, DATETIME, TIMEDELTA, LIST, TUPLE, SET)
}
"""Values of different kinds are never equal. A pack's types may equal anything."""
_MOST_SHOWN = 8


def never_equal(left: PyType, right: PyType, vocabulary: Vocabulary) -> str | None:
    """Why no value of one type equals any of the other, None aside, with what to write instead."""
    members = left.present | right.present
    if not (left.present and right.present and members <= _KINDS.keys()) or (left.record and right.record):
        return None
    if (
        members == {DATETIME}
        and {left.zone, right.zone}.isdisjoint({None, NAIVE_OR_ZONED})
        and bool(left.zone) != bool(right.zone)
    ):
        return 'a time with a zone never equals one without; write datetime.fromisoformat("2030-01-31T12:00+01:00")'
    if not {_KINDS[each] for each in left.present}.isdisjoint(_KINDS[each] for each in right.present):
        return None
    if STR in members and members & {DATE, DATETIME}:
        return DATE_AND_TEXT
    hint = ""
    if members == {DATE, DATETIME}:
        hint = "; compare the time's .date()"
    elif len(members & {LIST, TUPLE, SET}) == 1:
        hint = "; to look among its items, write `in`"
    elif STR in members and members & NUMBERS and not (left.stands_for or right.stands_for):
        hint = "; write the number without quotes, or convert the text with int() or float()"
    names = [describe(each.without_none(), vocabulary) for each in (left, right)]
    return f"a value of type {names[0]} never equals one of type {names[1]}{hint}"


def not_a_choice(type: PyType, literal: Any) -> str | None:
    """Why a value of an `Enum` or a `Literal` cannot equal a literal."""
    if type.choices is None or literal is NOT_LITERAL or literal is None or literal in type.choices:
        return None
    choices = sorted(type.choices, key=repr)
    near = suggestion(literal, [each for each in choices if isinstance(each, str)]) if isinstance(literal, str) else ""
    listed = ", ".join(map(repr, choices[:_MOST_SHOWN])) + ", ..." * (len(choices) > _MOST_SHOWN)
    return f"{literal!r:.100} is not among the values that this can have, which are {listed}{near}"
