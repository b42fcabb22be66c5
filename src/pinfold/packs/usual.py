"""The usual cases of each operation, which bytecode tests for inline where the operation may run many times.

A case is CPython's own operation, on operands for which that is little work. Any others go to the overloads, which
define what it means. What a case allocates is paid for in `steps` of fuel.
"""

from __future__ import annotations

from collections import defaultdict, deque
from functools import lru_cache
from typing import NamedTuple

from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import IN_PLACE
from pinfold.packs.floats import F64
from pinfold.packs.optionals import NONE
from pinfold.packs.values.arrays import Array
from pinfold.packs.values.internals import TABLES
from pinfold.packs.values.iterators import SIZED
from pinfold.packs.values.types import ADMITTING, DICT, LIST, OBJECT, SET, STR, TUPLE, is_ready
from pinfold.packs.values.walks import LONG_KEY, is_flat
from pinfold.packs.words import W64, checked_text, overflow
from pinfold.semantics import Inline, Type
from pinfold.semantics.inline import OPERANDS

_BRIEF = 48
_NAMES = {
    "tables": TABLES, "sized": SIZED, "numbers": frozenset({bool, int, float}), "deque": deque, "absent": object(),
    "hashed": TABLES | {set, frozenset}, "overflow": overflow, "is_flat": is_flat, "ndarray": Array, **ADMITTING,
}  # fmt: skip

Kind = dict[Type, str]
"""For each static type that an operand of this kind may have, the test that it is one. The operand is `{}`."""


def _exactly(type: Type, cls: str, also: str = "") -> Kind:
    return {type: also, OBJECT: f"type({{0}}) is {cls}" + (also and f" and {also}")}


def _either(*kinds: Kind) -> Kind:
    merged = {type: test for kind in kinds for type, test in kind.items()}
    return merged | {OBJECT: f"({' or '.join(kind[OBJECT] for kind in kinds)})"}


ANY: Kind = defaultdict(str)
INT, FLOAT, TEXT, ITEMS = _exactly(W64, "int"), _exactly(F64, "float"), _exactly(STR, "str"), _exactly(LIST, "list")
BRIEF = _exactly(STR, "str", f"len({{0}}) < {_BRIEF}")
SHORT = _exactly(STR, "str", f"len({{0}}) < {LONG_KEY}")
NUMBER: Kind = {W64: "", F64: "", BOOL: "", OBJECT: "type({0}) in numbers"}
KEY = _either(SHORT, INT, _exactly(TUPLE, "tuple", "is_flat({0})"))
BOUND = INT | {NONE: ""}
TABLE: Kind = dict.fromkeys([DICT, OBJECT], "type({0}) in tables")
QUEUE: Kind = {OBJECT: "type({0}) is deque"}
ARRAY: Kind = {OBJECT: "type({0}) is ndarray"}
PAIR = _exactly(TUPLE, "tuple", "len({0}) == 2")
SEQUENCE = _either(ITEMS, TEXT, _exactly(TUPLE, "tuple"))


class Case(NamedTuple):
    """`expression` on `{0}`, `{1}` and so on, for operands of those kinds that also meet `condition`."""

    kinds: tuple[Kind, ...]
    expression: str
    steps: int = 0
    condition: str = ""
    gives_item: bool = False
    may_miss: bool = False
    """It takes a key that is not found by its hash to be absent, which is not so of an enum's members."""


_CASES = defaultdict[str, list[Case]](list)
for _operator in "+-*":
    _both = f"{{0}} {_operator} {{1}}"
    _CASES[_operator] += [
        Case((INT, INT), checked_text(_both)), Case((FLOAT, NUMBER), _both), Case((INT, FLOAT), _both)
    ]  # fmt: skip
_CASES["+"].append(Case((TEXT, TEXT), "{0} + {1}", 20, f"len({{0}}) + len({{1}}) < {_BRIEF}"))
_CASES["/"].append(Case((NUMBER, NUMBER), "{0} / {1}"))
_CASES["//"].append(Case((INT, INT), checked_text("{0} // {1}")))
for _operator in ("%", "&", "|", "^", ">>"):
    _CASES[_operator].append(Case((INT, INT), f"{{0}} {_operator} {{1}}"))
for _operator in ("==", "!=", "<", "<=", ">", ">="):
    _CASES[_operator] += [
        Case(kinds, f"{{0}} {_operator} {{1}}") for kinds in ((INT, INT), (SHORT, TEXT), (NUMBER, NUMBER))
    ]
for _spelling, _expression in {"-x": "-{0}", "abs": "abs({0})"}.items():
    _CASES[_spelling] += [Case((INT,), checked_text(_expression)), Case((FLOAT,), _expression)]
_CONTAINER: Kind = {LIST: "", TUPLE: "", SET: "", DICT: "type({0}) in sized", OBJECT: "type({0}) in sized"}
_CASES["len"].append(Case((_CONTAINER,), "len({0})"))
_CASES["!bool"].append(Case((_CONTAINER | {OBJECT: "(type({0}) in ready or type({0}) is int)"},), "not not {0}"))
_CASES["str"].append(Case((INT,), "str({0})", 8))
_CASES["ord"].append(Case((TEXT,), "ord({0})"))
_CASES["chr"].append(Case((INT,), "chr({0})", 8))
_CASES["in"] += [
    Case((KEY, dict.fromkeys([DICT, SET, OBJECT], "type({0}) in hashed")), "{0} in {1}", may_miss=True),
    Case((TEXT, BRIEF), "{0} in {1}"),
    Case((_either(INT, BRIEF), ITEMS), "{0} in {1}", 20, f"len({{1}}) < {_BRIEF} and a.is_plain"),
]
_CASES["[]"] += [
    Case((SEQUENCE, INT), "{0}[{1}]", gives_item=True),
    Case((TABLE, KEY), "u", 0, "(u := {0}.get({1}, absent)) is not absent", gives_item=True),
]
_CASES["[:]"].append(Case((SEQUENCE, BOUND, BOUND, BOUND), "{0}[{1}:{2}:{3}]", 40, f"len({{0}}) < {_BRIEF}"))
_CASES["[]="] += [
    Case((ITEMS, INT, ANY), "setitem({0}, {1}, {2})", 2),
    Case((TABLE, KEY, ANY), "setitem({0}, {1}, {2})", 12),
]
_IN_MATRIX = "type(t := {1}[0]) is type(u := {1}[1]) is int and 0 <= t < {0}.rows and 0 <= u < {0}.columns"
_IS_STORABLE = "(type({2}) in {0}.takes or type({2}) is int and {2} in {0}.span)"
for _index, _is_inside in ((INT, "0 <= {1} < {0}.length"), (PAIR, _IN_MATRIX)):
    _CASES["[]"].append(Case((ARRAY, _index), "{0}.cells[{1}]", 0, _is_inside))
    _CASES["[]="].append(
        Case((ARRAY, _index, ANY), "setitem({0}.cells, {1}, {2})", 0, f"{_is_inside} and {_IS_STORABLE}")
    )
_CASES[".get"] += [
    Case((TABLE, KEY), "{0}.get({1})", gives_item=True, may_miss=True),
    Case((TABLE, KEY, ANY), "{0}.get({1}, {2})", gives_item=True, may_miss=True),
]
_CASES[".append"].append(Case((_either(ITEMS, QUEUE), ANY), "{0}.append({1})", 6))
_CASES[".pop"].append(Case((ITEMS,), "{0}.pop()", gives_item=True))
_CASES[".popleft"].append(Case((QUEUE,), "{0}.popleft()", gives_item=True))
_CASES[".add"].append(Case((dict.fromkeys([SET, OBJECT], "type({0}) is set"), KEY), "{0}.add({1})", 14))
for _name in ("lower", "upper", "strip"):
    _CASES[f".{_name}"].append(Case((BRIEF,), f"{{0}}.{_name}()", 24))
for _name in ("isalnum", "isalpha", "isdigit", "islower", "isspace", "isupper"):
    _CASES[f".{_name}"].append(Case((BRIEF,), f"{{0}}.{_name}()"))
for _name in ("startswith", "endswith"):
    _CASES[f".{_name}"].append(Case((TEXT, SHORT), f"{{0}}.{_name}({{1}})"))
for _spelling, _operator in IN_PLACE.items():
    _CASES[_spelling] = _CASES[_operator]


class Situation(NamedTuple):
    """What a call's cases depend on: the static type of each operand, and what the host's data may hold."""

    spelling: str
    types: tuple[Type, ...]
    holds_raw: bool
    holds_declared: bool

    def __repr__(self) -> str:
        return f"({', '.join(map(str, self.types))})"


@lru_cache(maxsize=1024)
def cases_for(situation: Situation) -> list[Case]:
    types = situation.types
    return [
        case
        for case in _CASES.get(situation.spelling, ())
        if len(case.kinds) == len(types)
        and all(kind is ANY or type in kind for kind, type in zip(case.kinds, types, strict=True))
        and not (case.may_miss and situation.holds_declared)
    ]


@lru_cache(maxsize=1024)
def expression_for(situation: Situation) -> Inline:
    """The cases in turn, and then the call through the attribute `table`. The execution is `a`."""
    operands = OPERANDS[1 : len(situation.types) + 1]
    tests = defaultdict[str, list[str]](list)
    for case in cases_for(situation):
        each = [kind[type].format(name) for kind, type, name in zip(case.kinds, situation.types, operands, strict=True)]
        expression = case.expression.format(*operands)
        if case.gives_item and situation.holds_raw:
            expression = f"t if {is_ready(expression)} else admit(t, a)"
        tests[expression].append(" and ".join(filter(None, [*each, case.condition.format(*operands)])))
    text = ""
    for expression, alternatives in tests.items():
        if not all(alternatives):
            return Inline(text + expression, **_NAMES)
        text += f"({expression}) if {' or '.join(alternatives)} else "
    classes = "".join(f"type({name}), " for name in operands)
    return Inline(f"{text}table.paying[{classes or '()'}](a, {', '.join(operands)})", **_NAMES)
