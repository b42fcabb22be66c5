"""The usual cases of each operation, which bytecode tests for inline where the operation may run many times.

A case is CPython's own operation, on operands for which that is little work. Any others go to the overloads, which
define what it means. What a case allocates is paid for by its call's attribute `allocates`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.builtins import IN_PLACE
from pinfold.packs.floats import F64
from pinfold.packs.optionals import NONE
from pinfold.packs.values.arrays import Array
from pinfold.packs.values.internals import TABLES, Deque, Listed
from pinfold.packs.values.iterators import SIZED
from pinfold.packs.values.types import (
    ADMITTING,
    DECIMAL,
    DICT,
    EVERYDAY,
    LIST,
    OBJECT,
    REALS,
    SET,
    STR,
    TUPLE,
    is_ready,
)
from pinfold.packs.values.walks import LONG_KEY, is_flat
from pinfold.packs.words import W64, checked_text, overflow
from pinfold.semantics import Inline, Type
from pinfold.semantics.inline import OPERANDS

_BRIEF, _LINE = 48, 200
APPENDED_BYTES = 16


def _paid(execution: Execution, value: Any, size: int) -> Any:
    """A value of a few kilobytes at most, which is paid for once it is made."""
    execution.portion -= size >> 4
    execution.memory -= size + 56
    if execution.memory < 0:
        execution.allocate(0)
    return value


def _are_brief(items: Iterable[Any]) -> bool:
    """Whether each item is a number or a line of text, and so is quick to compare, hash and join."""
    for item in items:  # noqa: SIM110  (A generator would take twice as long.)
        if len(item) >= _LINE if type(item) is str else type(item) not in REALS:
            return False
    return True


_NAMES = {
    "tables": TABLES, "sized": SIZED, "numbers": REALS, "deque": Deque, "absent": object(),
    "paid": _paid, "ndarray": Array, "are_brief": _are_brief, "listed": Listed, "scalars": REALS | {str},
    "asks_for_much": re.compile(r"\d{3}|\*").search,
    "everyday": EVERYDAY,
    "hashed": TABLES | {set, frozenset}, "overflow": overflow, "is_flat": is_flat, **ADMITTING,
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
WORD = _exactly(STR, "str", "len({0}) < 16")
LINE = _exactly(STR, "str", f"len({{0}}) < {_LINE}")
SHORT = _exactly(STR, "str", f"len({{0}}) < {LONG_KEY}")
NUMBER: Kind = {W64: "", F64: "", BOOL: "", OBJECT: "type({0}) in numbers"}
_IS_FLAT = "(len({0}) == 2 and type({0}[0]) is type({0}[1]) is int or is_flat({0}))"
FLAT = _exactly(TUPLE, "tuple", _IS_FLAT)
KEY = _either(SHORT, INT, FLAT)
_SMALL = _exactly(W64, "int", "abs({0}) < 1 << 60")
BOUND: Kind = {W64: "", NONE: "", OBJECT: "({0} is None or type({0}) is int)"}
TABLE: Kind = dict.fromkeys([DICT, OBJECT], "type({0}) in tables")
QUEUE: Kind = {OBJECT: "type({0}) is deque"}
ARRAY: Kind = {OBJECT: "type({0}) is ndarray"}
PAIR = _exactly(TUPLE, "tuple", "len({0}) == 2")
ROW = _either(ITEMS, _exactly(TUPLE, "tuple"))
SEQUENCE = _either(ROW, TEXT)
MEMBERS: Kind = dict.fromkeys([SET, OBJECT], "type({0}) is set")
_FEW = f"len({{0}}) < {_BRIEF}"
_ARE_NUMBERS = "numbers.issuperset(map(type, {0}))"


class Case(NamedTuple):
    """`expression` on `{0}`, `{1}` and so on, for operands of those kinds that also meet `condition`."""

    kinds: tuple[Kind, ...]
    expression: str
    allocates: int = 0
    condition: str = ""
    gives_item: bool = False
    keeps: bool = False
    """Whether it puts its last operand in a container."""
    may_miss: bool = False
    """It takes a key that is not found by its hash to be absent, which is not so of an enum's members."""


def _method(name: str, *kinds: Kind, size: str = "", **fields: Any) -> None:
    """Add a case of a method. `size` is an expression for the bytes of its result `u`, if that is to be paid for."""
    expression = f"{{0}}.{name}({', '.join(f'{{{index}}}' for index in range(1, len(kinds)))})"
    _CASES[f".{name}"].append(Case(kinds, _paying(expression, size) if size else expression, **fields))


def _paying(expression: str, size: str = "len(u) * 8") -> str:
    return f"paid(a, u := {expression}, {size})"


_CASES = defaultdict[str, list[Case]](list)

# Numbers
for _operator in "+-*":
    _both = f"{{0}} {_operator} {{1}}"
    _CASES[_operator] += [
        Case((INT, INT), checked_text(_both)), Case((FLOAT, NUMBER), _both), Case((INT, FLOAT), _both),
        Case((INT, _exactly(BOOL, "bool")), checked_text(_both)),
    ]  # fmt: skip
_CASES["**"].append(Case((INT, INT), checked_text("{0} ** {1}"), 0, "0 <= {1} < 64"))
_CASES["/"].append(Case((NUMBER, NUMBER), "{0} / {1}"))
_CASES["//"].append(Case((INT, INT), checked_text("{0} // {1}")))
for _operator in ("%", "&", "|", "^", ">>"):
    _CASES[_operator].append(Case((INT, INT), f"{{0}} {_operator} {{1}}"))
for _operator in ("==", "!=", "<", "<=", ">", ">="):
    for _kinds in ((INT, INT), (SHORT, TEXT), (NUMBER, NUMBER)):
        _CASES[_operator].append(Case(_kinds, f"{{0}} {_operator} {{1}}"))
for _operator in ("==", "!="):
    _CASES[_operator].append(Case((FLAT, FLAT), f"{{0}} {_operator} {{1}}"))
for _spelling, _expression in {"-x": "-{0}", "abs": "abs({0})"}.items():
    _CASES[_spelling] += [Case((INT,), checked_text(_expression)), Case((FLOAT,), _expression)]
_CASES["round"] += [
    Case((FLOAT,), checked_text("round({0})")),
    Case((FLOAT, INT), "round({0}, {1})", 0, "0 <= {1} < 16 and -1e15 < {0} < 1e15"),
]
_CASES["divmod"].append(Case((INT, INT), "divmod({0}, {1})", 120, "{1} > 0"))
_CASES["int"] += [Case((_either(BRIEF, FLOAT),), checked_text("int({0})")), Case((INT,), "{0}")]
_CASES["float"].append(Case((_either(BRIEF, INT, FLOAT),), "float({0})"))

# Text
_CASES["+"].append(Case((TEXT, TEXT), "{0} + {1}", 96, f"len({{0}}) + len({{1}}) < {_BRIEF // 2}"))
_CASES["+"].append(Case((SHORT, SHORT), _paying("{0} + {1}", "len(u) * 4")))
_CASES["*"].append(Case((BRIEF, INT), _paying("{0} * {1}", "len(u) * 4"), 0, f"{{1}} < {_BRIEF}"))
_INTERPOLATED = _paying("{0} % {1}", "len(u) * 4")
_CASES["%"] += [
    Case((LINE, _either(INT, FLOAT, LINE)), _INTERPOLATED, 0, "not asks_for_much({0})"),
    Case(
        (LINE, _exactly(TUPLE, "tuple", "len({0}) < 8")), _INTERPOLATED, 0, "not asks_for_much({0}) and are_brief({1})"
    ),
]
_CASES["str"] += [Case((_either(INT, FLOAT),), "str({0})"), Case((TEXT,), "{0}")]
_CASES["ord"].append(Case((TEXT,), "ord({0})"))
_CASES["chr"].append(Case((INT,), "chr({0})"))
_CASES["in"].append(Case((TEXT, LINE), "{0} in {1}"))
for _name in ("lower", "upper", "strip", "lstrip", "rstrip", "title", "capitalize"):
    _method(_name, WORD, allocates=64)
    _method(_name, SHORT, size="len(u) * 4")
for _name in ("strip", "lstrip", "rstrip", "removeprefix", "removesuffix"):
    _method(_name, WORD, BRIEF, allocates=64)
    _method(_name, LINE, BRIEF, size="len(u) * 4")
for _name in ("isalnum", "isalpha", "isdigit", "islower", "isspace", "isupper"):
    _method(_name, LINE)
for _name in ("startswith", "endswith"):
    _method(_name, TEXT, SHORT)
for _name in ("find", "index", "count"):
    _method(_name, LINE, BRIEF)
_method("replace", LINE, BRIEF, BRIEF, size="len(u) * 4")
_method("join", BRIEF, ROW, size="len(u) * 4", condition=f"len({{1}}) < {_BRIEF} and are_brief({{1}})")
_method("split", SHORT, size="len(u) * 80 + len(b) * 4")
_method("split", SHORT, BRIEF, size="len(u) * 80 + len(b) * 4")

# Containers
_CONTAINER: Kind = {LIST: "", TUPLE: "", SET: "", DICT: "type({0}) in sized", OBJECT: "type({0}) in sized"}
_CASES["len"].append(Case((_CONTAINER,), "len({0})"))
_CASES["!bool"].append(Case((_CONTAINER | {OBJECT: "(type({0}) in ready or type({0}) is int)"},), "not not {0}"))
_CASES["bool"] = _CASES["!bool"]
_CASES["+"].append(Case((ITEMS, ITEMS), "{0} + {1}", 56 + 8 * 12, "len({0}) + len({1}) <= 12"))
_CASES["+"].append(Case((ITEMS, ITEMS), _paying("{0} + {1}"), 0, f"len({{0}}) + len({{1}}) < {LONG_KEY}"))
_CASES["in"][:0] = [Case((KEY, dict.fromkeys([DICT, SET, OBJECT], "type({0}) in hashed")), "{0} in {1}", may_miss=True)]
_IS_SEARCHABLE = f"len({{1}}) < {_LINE} and (a.is_plain or scalars.issuperset(map(type, {{1}})))"
_CASES["in"].append(Case((_either(INT, BRIEF), ROW), "{0} in {1}", 0, _IS_SEARCHABLE))
_CASES["sum"].append(Case((ROW,), f"t if {is_ready('sum({0})')} else admit(t, a)", 0, f"{_FEW} and {_ARE_NUMBERS}"))
for _name in ("min", "max"):
    _CASES[_name].append(Case((ROW,), f"{_name}({{0}})", 0, f"{{0}} and {_FEW} and {_ARE_NUMBERS}", gives_item=True))
for _name in ("any", "all"):
    _CASES[_name].append(Case((ROW,), f"{_name}({{0}})", 0, f"{_FEW} and {_ARE_NUMBERS}"))
for _name in ("sorted", "set"):
    _made = _paying(f"{_name}({{0}})", "len(u) * 160 + 160")
    _CASES[_name] += [Case((BRIEF,), _made), Case((ROW,), _made, 0, f"{_FEW} and are_brief({{0}})")]
for _name in ("list", "set", "dict"):
    _CASES[_name].append(Case((), f"{_name}()", 216))
for _name in ("list", "tuple"):
    _CASES[_name].append(Case((SEQUENCE,), _paying(f"{_name}({{0}})", "len(u) * 88"), 0, _FEW))
for _operator in "&|-^":
    _made = _paying(f"{{0}} {_operator} {{1}}", "len(u) * 64 + 160")
    _CASES[_operator].append(Case((MEMBERS, MEMBERS), _made, 0, f"len({{0}}) + len({{1}}) < {_BRIEF}", may_miss=True))
_IS_EVERYDAY = "type({0}) in everyday and type({1}) is listed and {1}.cls in everyday"
_CASES["isinstance"].append(Case((ANY, ANY), "isinstance({0}, {1}.cls)", 0, _IS_EVERYDAY))
_CASES["[]"] += [
    Case((SEQUENCE, INT), "{0}[{1}]", gives_item=True),
    Case((TABLE, KEY), "u", 0, "(u := {0}.get({1}, absent)) is not absent", gives_item=True),
]
_CASES["[:]"] += [
    Case((SEQUENCE, BOUND, BOUND, BOUND), "{0}[{1}:{2}:{3}]", 96, "len({0}) < 16"),
    Case((SEQUENCE, BOUND, BOUND, BOUND), _paying("{0}[{1}:{2}:{3}]"), 0, f"len({{0}}) < {LONG_KEY}"),
    Case((SEQUENCE, INT, INT, BOUND), _paying("{0}[{1}:{2}:{3}]"), 0, f"0 <= {{1}} <= {{2}} < {{1}} + {LONG_KEY}"),
]
_CASES["[]="] += [
    Case((ITEMS, INT, ANY), "setitem({0}, {1}, {2})", keeps=True),
    Case((TABLE, KEY, ANY), "setitem({0}, {1}, {2})", 96, keeps=True),
]
_IN_MATRIX = "type(t := {1}[0]) is type(u := {1}[1]) is int and 0 <= t < {0}.rows and 0 <= u < {0}.columns"
_IS_STORABLE = "(type({2}) in {0}.takes or type({2}) is int and {2} in {0}.span)"
for _index, _is_inside in ((INT, "0 <= {1} < {0}.length"), (PAIR, _IN_MATRIX)):
    _CASES["[]"].append(Case((ARRAY, _index), "{0}.cells[{1}]", 0, _is_inside))
    _CASES["[]="].append(
        Case((ARRAY, _index, ANY), "setitem({0}.cells, {1}, {2})", 0, f"{_is_inside} and {_IS_STORABLE}")
    )
_method("get", TABLE, KEY, gives_item=True, may_miss=True)
_method("get", TABLE, KEY, ANY, gives_item=True, may_miss=True)
_method("append", _either(ITEMS, QUEUE), ANY, allocates=APPENDED_BYTES, keeps=True)
_method("setdefault", TABLE, KEY, ANY, allocates=96, keeps=True, gives_item=True, may_miss=True)
_method("appendleft", QUEUE, ANY, allocates=APPENDED_BYTES, keeps=True)
_method("extend", ITEMS, ROW, allocates=8 * 9, condition="len({1}) <= 8")
_method("pop", _either(ITEMS, QUEUE), gives_item=True)
_method("pop", ITEMS, INT, condition=f"len({{0}}) < {LONG_KEY}", gives_item=True)
_method("popleft", QUEUE, gives_item=True)
_method("add", MEMBERS, KEY, allocates=96, keeps=True)
for _count in (1, 2, 3):
    _bounds = ", ".join(f"{{{index}}}" for index in range(_count))
    _CASES["range"].append(Case((_SMALL,) * _count, f"range({_bounds})", 128))
for _spelling, _operator in IN_PLACE.items():
    _CASES[_spelling] = [each for each in _CASES[_operator] if ITEMS not in each.kinds and MEMBERS not in each.kinds]
_CASES["+="].append(Case((ITEMS, ROW), "{0}.__iadd__({1})", 8 * 9, "len({1}) <= 8"))


def bytes_to_keep(type: Type) -> int:
    """What a container pays for a value that it takes, since nothing is paid for making one so small."""
    return _KEPT_BYTES.get(type, 56)


_KEPT_BYTES = {NONE: 0, BOOL: 0, LIST: 0, DICT: 0, SET: 0, W64: 32, F64: 24, DECIMAL: 104}


class Situation(NamedTuple):
    """What a call's cases depend on: the static type of each operand, and what the host's data may hold."""

    spelling: str
    types: tuple[Type, ...]
    holds_raw: bool
    holds_declared: bool
    is_settled: bool = False
    """Whether the spelling has only one overload, which takes any operands."""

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


def allocated_by(situation: Situation, last: Type) -> int:
    """The most bytes that a call's cases take without asking. `last` is the type of its last operand."""
    return max([each.allocates + each.keeps * bytes_to_keep(last) for each in cases_for(situation)], default=0)


@lru_cache(maxsize=1024)
def expression_for(situation: Situation) -> Inline:
    """The cases in turn, and then the call through the attribute `table`. The execution is `a`."""
    classes = "".join(f"type({name}), " for name in OPERANDS[1 : len(situation.types) + 1])
    overload = "table.only" if situation.is_settled else f"table.paying[{classes or '()'}]"
    return Inline(_text_for(situation, overload), **_NAMES)


def unary_function(spelling: str, otherwise: Callable[[Execution, Any], Any]) -> Callable[[Execution, Any], Any]:
    """A function of the execution and one operand, which takes the usual cases itself."""
    situation = Situation(spelling, (OBJECT,), holds_raw=True, holds_declared=True)
    if not cases_for(situation):
        return otherwise
    return Inline(_text_for(situation, "otherwise"), otherwise=otherwise, **_NAMES).function(2)


def _text_for(situation: Situation, otherwise: str) -> str:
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
            return text + expression
        text += f"({expression}) if {' or '.join(alternatives)} else "
    return f"{text}{otherwise}(a, {', '.join(operands)})"
