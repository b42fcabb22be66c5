"""Python's regular expressions, from the tree that its own parser makes to an outline in RE2's syntax.

An outline has a placeholder for each atom, which is a test of one character, and for each group's opening bracket.
What an atom accepts is left to CPython, so classes and case folding cannot differ from Python's.
"""

from __future__ import annotations

import math
import re
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution

FIRST_ATOM, FIRST_GROUP = 0x1000, 0x4000
"""The code points from which placeholders are numbered."""
_MOST_DEPTH, _MOST_REPEATS, _MOST_SIZE, _MOST_WAYS = 32, 1000, 20_000, 64
_ATOMS = frozenset({"LITERAL", "NOT_LITERAL", "ANY", "IN"})
_REFUSED = {
    "ASSERT": "look-ahead or look-behind", "ASSERT_NOT": "look-ahead or look-behind",
    "FAILURE": "look-ahead or look-behind", "GROUPREF": "a back-reference", "GROUPREF_EXISTS": "a conditional group",
    "ATOMIC_GROUP": "an atomic group", "POSSESSIVE_REPEAT": "a possessive repeat",
}  # fmt: skip
_ANCHORS = {
    "AT_BEGINNING": r"\A", "AT_BEGINNING_STRING": r"\A", "AT_END_STRING": r"\z", "AT_BOUNDARY": r"\b",
    "AT_NON_BOUNDARY": r"\B", "AT_END": "(?m:$)", "AT_END_LINE": "(?m:$)", "AT_BEGINNING_LINE": "(?m:^)",
}  # fmt: skip


def unsupported(what: str) -> NoReturn:
    raise uncatchable(ValueError(f"`re` runs in linear time here, and does not take {what}"))


class Way(NamedTuple):
    """Some of the paths through a piece: either one that reads nothing, or any number that all read something."""

    text: str
    is_empty: bool


class Piece(NamedTuple):
    """Part of an outline. `size` counts its repeats written out.

    `ways` has its paths in the order in which Python tries them. It is None if they are too many.
    """

    text: str
    size: int
    may_be_empty: bool
    ways: list[Way] | None


_NOTHING = Piece("", 0, True, [Way("", True)])


def _solid(text: str, size: int) -> Piece:
    return Piece(text, size, False, [Way(text, False)])


def _followed(first: Piece, second: Piece) -> Piece:
    text, size = first.text + second.text, first.size + second.size
    if not (first.may_be_empty and second.may_be_empty):
        return _solid(text, size)
    if first.ways is None or second.ways is None:
        return Piece(text, size, True, None)
    ways = []
    for way in first.ways:
        rests = second.ways if way.is_empty else [Way(second.text, False)]
        ways += [Way(way.text + rest.text, rest.is_empty) for rest in rests]
    return Piece(text, size, True, ways if len(ways) <= _MOST_WAYS else None)


def _either(pieces: list[Piece]) -> Piece:
    text, size = f"(?:{'|'.join(each.text for each in pieces)})", sum(each.size + 1 for each in pieces)
    if not any(each.may_be_empty for each in pieces):
        return _solid(text, size)
    ways = [way for each in pieces for way in each.ways or ()]
    return Piece(text, size, True, ways if all(each.ways for each in pieces) and len(ways) <= _MOST_WAYS else None)


def _repeated(body: Piece, least: int, most: int, is_lazy: bool) -> Piece:
    if most == 0:
        return _NOTHING
    if (least, most) == (0, 1):
        return _either([_NOTHING, body] if is_lazy else [body, _NOTHING])
    if body.may_be_empty and least != most:  # RE2 and Python disagree on what follows a turn that reads nothing.
        unsupported("a repeat of what can be empty, as in `(a*)*`")
    is_open = most == _parser.MAXREPEAT
    size = (body.size + 1) * (least + 1 if is_open else most)
    text, solid = (f"(?:{body.text}){{{low},{'' if is_open else most}}}{'?' if is_lazy else ''}" for low in (least, 1))
    if body.may_be_empty:
        return Piece(text, size, True, None)
    if least:
        return _solid(text, size)
    ways = [Way(solid, False), Way("", True)]
    return Piece(text, size, True, ways[::-1] if is_lazy else ways)


class Outline:
    """A translated pattern.

    After an empty match Python looks for a longer one at the same place. `advancing` is the outline for that: empty if
    there can be none, and None if it is too large.
    """

    def __init__(self, execution: Execution, tree: Any) -> None:
        self.atoms: dict[tuple[str, Any, int], int] = {}
        """The number of each atom, by its operator, operand and flags."""
        self.anchors: set[str] = set()
        self.closing: list[int] = []
        """The groups, in the order of their closing brackets."""
        self.looping: set[int] = set()
        """The groups that are inside a repeat."""
        self.class_steps = 1
        """The most work that one atom is."""
        self.class_span = 0
        """The characters in all ranges. CPython's compiler visits each."""
        whole = self._sequence(execution, tree, tree.state.flags, 1, 0)
        if whole.size > _MOST_SIZE:
            unsupported("so large a pattern; repeat its parts fewer times")
        self.text, self.size, self.may_be_empty = whole.text, whole.size, whole.may_be_empty
        self.advancing = _advancing(whole)

    def _sequence(self, execution: Execution, nodes: Any, flags: int, repeats: int, depth: int) -> Piece:
        if depth > _MOST_DEPTH:
            unsupported(f"groups, choices and repeats nested more than {_MOST_DEPTH} deep")
        whole = _NOTHING
        for operator, operand in nodes:
            execution.afford(3000 + 2000 * len(whole.ways or ()))
            whole = _followed(whole, self._node(execution, operator.name, operand, flags, repeats, depth + 1))
        return whole

    def _node(self, execution: Execution, name: str, operand: Any, flags: int, repeats: int, depth: int) -> Piece:
        if name in _ATOMS:
            return self._atom(name, operand, flags)
        if name == "AT":
            is_by_line = flags & re.MULTILINE and operand.name in ("AT_BEGINNING", "AT_END")
            self.anchors.add(anchor := f"{operand.name}_LINE" if is_by_line else operand.name)
            return Piece(_ANCHORS[anchor], 1, True, [Way(_ANCHORS[anchor], True)])
        if name == "BRANCH":
            return _either([self._sequence(execution, each, flags, repeats, depth) for each in operand[1]])
        if name in ("MAX_REPEAT", "MIN_REPEAT"):
            least, most, nodes = operand
            repeats *= max(least if most == _parser.MAXREPEAT else most, 1)
            if repeats > _MOST_REPEATS:
                unsupported(f"a count of more than {_MOST_REPEATS:,} repeats")
            before = len(self.closing)
            body = self._sequence(execution, nodes, flags, repeats, depth)
            self.looping.update(self.closing[before:] if most > 1 else ())
            return _repeated(body, least, most, name == "MIN_REPEAT")
        if name != "SUBPATTERN":
            unsupported(_REFUSED.get(name, name))
        group, added, removed, nodes = operand
        if added & (re.ASCII | re.UNICODE) & ~flags:
            unsupported("the flag `a` or `u` for only a part of a pattern")
        body = self._sequence(execution, nodes, (flags | added) & ~removed, repeats, depth)
        if group is None:
            return body
        self.closing.append(group)
        opening = chr(FIRST_GROUP + group)
        ways = body.ways and [Way(f"{opening}{way.text})", way.is_empty) for way in body.ways]
        return Piece(f"{opening}{body.text})", body.size + 2, body.may_be_empty, ways)

    def _atom(self, name: str, operand: Any, flags: int) -> Piece:
        if name == "IN":
            operand = tuple(operand)
            ranges = [bounds for kind, bounds in operand if kind is _parser.RANGE]
            self.class_span += 500 + sum(max(min(high, 0xFFFF) - low, 0) for low, high in ranges)
            wide = sum(high > 0xFFFF for _, high in ranges)
            wide += sum(kind is _parser.LITERAL and code > 0xFFFF for kind, code in operand)
            self.class_steps = max(self.class_steps, 1 + wide + sum(kind is _parser.CATEGORY for kind, _ in operand))
        return _solid(chr(FIRST_ATOM + self.atoms.setdefault((name, operand, flags), len(self.atoms))), 1)

    def compiled_atoms(self) -> list[re.Pattern[str]]:
        """Each atom as a pattern of its own."""
        return [
            _compiler.compile(_parser.SubPattern(_parser.State(), [(getattr(_parser, name), operand)]), flags)
            for name, operand, flags in self.atoms
        ]


def _advancing(whole: Piece) -> str | None:
    if whole.ways is None:
        return None
    first_empty = next((at for at, way in enumerate(whole.ways) if way.is_empty), len(whole.ways))
    later = [way.text for way in whole.ways[first_empty:] if not way.is_empty]
    return "|".join(later) if len(later) * whole.size <= _MOST_SIZE else None


def _is_whole_word(least: int, most: int, body: Any) -> bool:
    """Whether a greedy repeat is like `\\w+`, after which `\\b` always holds."""
    word = _parser.IN, [(_parser.CATEGORY, _parser.CATEGORY_WORD)]
    return bool(least > 0 and most == _parser.MAXREPEAT and body.data == [word])


def backtracking(nodes: Any, rest: float, is_sure: bool) -> tuple[float, bool]:
    """A bound on the steps that CPython wastes on a try at one place, and whether that try cannot fail.

    `rest` and `is_sure` are the same for what follows. A greedy run that nothing can undo is part of the match, and so
    no waste. The bound is infinite if it may grow with the text.
    """
    ends_at_boundary = False
    for operator, operand in reversed(nodes.data):
        is_sure |= ends_at_boundary and operator is _parser.MAX_REPEAT and _is_whole_word(*operand)
        ends_at_boundary = is_sure and operator is _parser.AT and operand is _parser.AT_BOUNDARY
        if operator is _parser.SUBPATTERN:
            rest, is_sure = backtracking(operand[3], rest + 1, is_sure)
        elif operator is _parser.BRANCH:
            choices = [backtracking(each, rest, is_sure) for each in operand[1]]
            rest, is_sure = sum(steps + 1 for steps, _ in choices), any(sure for _, sure in choices)
        elif operator in (_parser.MAX_REPEAT, _parser.MIN_REPEAT):
            least, most, body = operand
            if len(body) != 1 or body[0][0].name not in _ATOMS:
                rest += backtracking(body, rest, is_sure)[0] + 4 if most == 1 else math.inf
            elif is_sure and operator is _parser.MAX_REPEAT:
                rest += least + 1
            else:
                rest = math.inf if most == _parser.MAXREPEAT else least + (most - least + 1) * (rest + 1)
            is_sure &= least == 0
        else:
            rest, is_sure = rest + 1, False
    return rest, is_sure
