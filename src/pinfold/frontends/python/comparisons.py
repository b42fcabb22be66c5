"""Comparisons, chained or not, and membership."""

from __future__ import annotations

import ast
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python.collections import build
from pinfold.frontends.python.fragments import (
    FALSE,
    NOT_LITERAL,
    TRUE,
    Fragment,
    after,
    call,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.operations import Operations, is_short_text
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.floats import F64
from pinfold.packs.numbers.comparisons import MEMBER
from pinfold.packs.optionals import NONE, Optional, payload_of
from pinfold.packs.values import text
from pinfold.packs.values.containers import AMONG
from pinfold.packs.values.decimals import as_written
from pinfold.packs.values.types import DATE, DATETIME, OBJECT, SET, STR, TUPLE
from pinfold.packs.words import W64

_SPELLINGS: dict[type, str] = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_MOST_UNROLLED = 16


def compare(walker: Walker, node: ast.Compare) -> Steps:
    """The handler of a comparison. A chain is its links joined by `and`, with each operand computed once."""
    operations, span = walker.operations, walker.span(node)
    operations.require("comparison", span)
    left = yield node.left
    if not isinstance(node.ops[0], ast.In | ast.NotIn):
        left = operations.operand(left, walker.span(node.left))
    links: list[tuple[air.Builder, Fragment]] = []
    for index, (operator, operand) in enumerate(zip(node.ops, node.comparators, strict=True)):
        setup = air.Builder()
        last = index == len(node.ops) - 1
        if last and isinstance(operator, ast.In | ast.NotIn) and isinstance(operand, ast.List | ast.Tuple | ast.Set):
            members = []
            for element in operand.elts:
                members.append((yield element))
            test = _among(walker, left, members, isinstance(operand, ast.Set), span)
        else:
            right = yield operand
            if not isinstance(operator, ast.In | ast.NotIn):
                right = operations.operand(right, walker.span(operand))
            if not last:
                left, right = kept(left, setup), kept(right, setup)
            test = _link(operations, operator, left, right, span)
            left = right
        if isinstance(operator, ast.NotIn):
            test = operations.without_none([test], span, lambda found: call(NOT, found, span))
        links.append((setup, test))
    # A link reads the operand that the one before it computed, so it must lie inside that one's true branch.
    *earlier, chain = [after(setup, test) for setup, test in links]
    for link in reversed(earlier):
        chain = operations.all_of(True, [link, chain], span)
    return chain


def _link(operations: Operations, operator: ast.cmpop, left: Fragment, right: Fragment, span: Span) -> Fragment:
    """One comparison of a chain. For `not in`, it is the test before its negation."""
    if isinstance(operator, ast.Is | ast.IsNot):
        return _identity(operations, isinstance(operator, ast.Is), left, right, span)
    if isinstance(operator, ast.Eq | ast.NotEq):
        return operations.equal(left, right, span, _SPELLINGS[type(operator)])
    if not isinstance(operator, ast.In | ast.NotIn):
        return operations.apply(_SPELLINGS[type(operator)], [left, right], span)

    def contains(values: list[Fragment]) -> Fragment:
        if values[1].type is STR and is_short_text(left):
            return call(text.CONTAINS_LITERAL, values[::-1], span)
        return operations.resolve("in", values, span)

    in_text = payload_of(right.type) is STR
    return operations.without_none([left, right], span, contains, [not in_text, False])


def _identity(operations: Operations, same: bool, left: Fragment, right: Fragment, span: Span) -> Fragment:
    """The test `is None` or `is not None`."""
    if left.literal is None:
        left, right = right, left
    if right.literal is not None:
        return operations.refuse("syntax", "`is` compares only with None; write `==`", span)
    test = is_none(left) if same else call(NOT, [is_none(left)], span)
    known = frozenset([left.name] if left.name else ())
    return Fragment(test.type, test.code, if_false=known) if same else Fragment(test.type, test.code, if_true=known)


def _among(walker: Walker, value: Fragment, members: list[Fragment], hashed: bool, span: Span) -> Fragment:
    """Membership in a display, without building it where that can be avoided."""
    operations, setup = walker.operations, air.Builder()
    literals = [member.literal for member in members]
    if any(literal is NOT_LITERAL or isinstance(literal, tuple) for literal in literals):
        if hashed or len(members) > _MOST_UNROLLED or OBJECT in [each.type for each in (value, *members)]:
            return operations.resolve("in", [value, build(SET if hashed else TUPLE, members, span)], span)
        value, *members = [kept(each, setup) for each in (value, *members)]
        found = FALSE
        for member in reversed(members):
            found = either(operations.equal(value, member, span), TRUE, found)
        return after(setup, found)
    if isinstance(value.type, Optional) or value.type is NONE:
        value = kept(value, setup)
        inner = _among(walker, present(value), members, hashed, span)
        return after(setup, either(is_none(value), TRUE if None in literals else FALSE, inner))
    if value.type in (BOOL, W64, F64):
        type = F64 if value.type is F64 else W64
        cls: Any = float if type is F64 else int
        numbers = [each for each in literals if isinstance(each, int | float) and (type is F64 or abs(each) <= 2**63)]
        values = frozenset(cls(each) for each in numbers if cls(each) == each and type.holds(cls(each)))
        return call(MEMBER[type], [converted(value, type)], span, {"values": values})
    if value.type is STR:
        values = frozenset(each for each in literals if isinstance(each, str))
        return call(text.FEW if len(values) <= text.MOST_COMPARED else text.MANY, [value], span, {"values": values})
    if value.type in (DATE, DATETIME) and any(isinstance(each, str) for each in literals):
        return operations.equal(value, next(each for each in members if each.type is STR), span)
    decimals = frozenset(as_written(member.literal) if member.written else member.literal for member in members)
    table = frozenset(literals)
    return call(AMONG, [converted(value, OBJECT)], span, {"values": table, "decimals": decimals, "hashed": hashed})
