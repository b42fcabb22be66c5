"""Numbers whose class only the value says, as that of `min(n, 7.5)`. Nothing widens.

Python holds one as just that. Machine code holds two flags, the integer, and the value as a float, so that an
operation which would convert it anyway needs no branch.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from pinfold.errors import Fault
from pinfold.packs.bools import BOOL
from pinfold.packs.control import operands
from pinfold.packs.declare import builtin
from pinfold.packs.floats import F64
from pinfold.packs.numbers.common import PACK
from pinfold.packs.words import W64
from pinfold.semantics import Descriptor, Refusal, Site, Type, TypeTrait

NUMBERS = (BOOL, W64, F64)
INEXACT = Fault(OverflowError, "the result is an int that a column of floats cannot hold exactly")


class Mixed(Type):
    """The type of a number that is one of `members`. A column of them has the type `widest`."""

    __slots__ = ("members", "widest")

    def __init__(self, name: str, members: Sequence[Type], widest: Type) -> None:
        super().__init__(name, TypeTrait.IMMUTABLE, lambda value: any(each.holds(value) for each in members), zero=0)
        self.members = tuple(members)
        self.widest = widest


_MIXED = {
    frozenset(members): Mixed("_or_".join(map(str, members)), members, members[-1])
    for members in (*combinations(NUMBERS, 2), NUMBERS)
}
USUALLY_INT = Mixed("usually_w64", (W64, F64), W64)
"""That of `int ** int`, and of what follows from it. A column of them holds floats only if one of them is a float."""


def members_of(type: Type) -> tuple[Type, ...]:
    return type.members if isinstance(type, Mixed) else (type,)


def either_number(first: Type, second: Type) -> Type | None:
    """The type of a value that has one of two different types, if both are numbers."""
    if {first, second} == {USUALLY_INT, W64}:
        return USUALLY_INT
    return _MIXED.get(frozenset(members_of(first) + members_of(second)))


def _mix(type: Mixed) -> Descriptor:
    def check(site: Site) -> Type:
        (given,) = operands(site, 1)
        if not set(members_of(given)) <= set(type.members):
            raise Refusal("type.mismatch", f"a {given} is no {type}")
        return type

    return builtin(PACK, f"mixed.{type}", None, None, "a", "mixed.of", hook=check)


def _part(name: str, result: Type, evaluator: str) -> Descriptor:
    def check(site: Site) -> Type:
        if not isinstance(operands(site, 1)[0], Mixed):
            raise Refusal("type.mismatch", f"expected a number of several types, found {site.arguments[0]}")
        return result

    return builtin(PACK, f"mixed.{name}", None, None, evaluator, f"mixed.{name}", hook=check)


MIX = {type: _mix(type) for type in (*_MIXED.values(), USUALLY_INT)}
IS = {F64: _part("is_float", BOOL, "type(a) is float"), BOOL: _part("is_bool", BOOL, "type(a) is bool")}
AS = {
    BOOL: _part("bool", BOOL, "a is True"),
    W64: _part("int", W64, "0 if type(a) is float else +a"),
    F64: _part("float", F64, "float(a)"),
}
"""The value as each member, which means something only if it is one. Any can be had as a float."""
INT_OR_FLOAT = builtin(PACK, "mixed.choose", [BOOL, W64, F64], USUALLY_INT, "c if a else b", "mixed.choose")
