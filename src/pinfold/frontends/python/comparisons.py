"""Comparisons, chained or not, and membership."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import partial
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python.categories import Order
from pinfold.frontends.python.collections import build
from pinfold.frontends.python.fragments import (
    FALSE,
    NEVER,
    TRUE,
    Fragment,
    after,
    boxed,
    call,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.frontends.python.operations import Operations, is_short_text
from pinfold.frontends.python.spellings import NOT_LITERAL, OPERATORS
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.floats import F64
from pinfold.packs.numbers.comparisons import MEMBER
from pinfold.packs.numbers.mixed import Mixed
from pinfold.packs.optionals import NONE, Optional, payload_of
from pinfold.packs.values import text
from pinfold.packs.values.containers import AMONG, IDENTICAL
from pinfold.packs.values.decimals import money
from pinfold.packs.values.pytypes import PyType, join_all
from pinfold.packs.values.types import DATE, DATETIME, DECIMAL, OBJECT, SET, STR, TUPLE
from pinfold.packs.values.walks import ORDERINGS
from pinfold.packs.words import W64

_MOST_UNROLLED = 16
_BITWISE_IN_CHAIN = "`&` and `|` bind tighter than a comparison; to join two comparisons, write `and` or `or`"


def compare(walker: Walker, node: ast.Compare) -> Steps:
    """The handler of a comparison. A chain is its links joined by `and`, with each operand computed once."""
    operations, span = walker.operations, walker.span(node)
    operations.require("comparison", span)
    walker.names.note(node)
    left = yield node.left
    if not isinstance(node.ops[0], ast.In | ast.NotIn):
        left = operations.operand(left, walker.span(node.left))
    sides = [node.left, *node.comparators]
    for index, side in enumerate(sides):
        if not walker.parsed.is_program and _is_torn(walker, sides, index):
            operations.refuse("syntax", _BITWISE_IN_CHAIN, walker.span(side))
    links: list[tuple[air.Builder, Fragment]] = []
    for index, (operator, operand) in enumerate(zip(node.ops, node.comparators, strict=True)):
        setup = air.Builder()
        last = index == len(node.ops) - 1
        if (
            last
            and isinstance(operator, ast.In | ast.NotIn)
            and isinstance(operand, ast.List | ast.Tuple | ast.Set)
            and ast.Starred not in map(type, operand.elts)
        ):
            members = []
            for element in operand.elts:
                members.append((yield element))
            test = among(operations, left, members, isinstance(operand, ast.Set), span)
        else:
            right = yield operand
            if not isinstance(operator, ast.In | ast.NotIn):
                right = operations.operand(right, walker.span(operand))
            if not last:
                left, right = kept(left, setup), kept(right, setup)
            test = _link(walker, operator, (left, right), list(map(walker.type_of, sides[index : index + 2])), span)
            left = right
        if isinstance(operator, ast.NotIn):
            test = operations.without_none([test], span, lambda found: call(NOT, found, span))
        links.append((setup, test))
    # A link reads the operand that the one before it computed, so it must lie inside that one's true branch.
    *earlier, chain = [after(setup, test) for setup, test in links]
    for link in reversed(earlier):
        chain = operations.all_of(True, [link, chain], span)
    return chain


def _is_torn(walker: Walker, sides: Sequence[ast.expr], index: int) -> bool:
    """Whether an operand is a bare `&` or `|` between two comparisons, which Python reads as no one means it."""
    operand, is_first, is_last = sides[index], index == 0, index == len(sides) - 1
    if not (isinstance(operand, ast.BinOp) and isinstance(operand.op, ast.BitAnd | ast.BitOr)):
        return False
    halves = isinstance(operand.left, ast.Compare), isinstance(operand.right, ast.Compare)
    if (is_first or is_last) and halves != (is_first, is_last):
        return False
    before, after = map(walker.span, sides[:2] if is_first else sides[index - 1 : index + 1])
    return (")" if is_first else "(") not in walker.parsed.source.text[before.end : after.start]


def _link(walker: Walker, operator: ast.cmpop, sides: Sequence[Fragment], types: list[PyType], span: Span) -> Fragment:
    """One comparison of a chain. For `not in`, it is the test before its negation."""
    operations, (left, right) = walker.operations, sides
    seeks_gap = None in (left.literal, right.literal) and any(each.has_gaps for each in types)
    if isinstance(operator, ast.Is | ast.IsNot) or (seeks_gap and isinstance(operator, ast.Eq | ast.NotEq)):
        return _identity(operations, isinstance(operator, ast.Is | ast.Eq), left, right, join_all(types), span)
    if isinstance(operator, ast.Eq | ast.NotEq):
        return operations.equal(left, right, span, OPERATORS[type(operator)])
    if not isinstance(operator, ast.In | ast.NotIn):
        spelling, order = OPERATORS[type(operator)], Order.of(types)
        if order is None:
            return operations.apply(spelling, sides, span)
        return operations.without_none(sides, span, partial(_in_order, walker, spelling, order, span))

    def contains(values: list[Fragment]) -> Fragment:
        if values[1].type is STR and is_short_text(left):
            return call(text.CONTAINS_LITERAL, values[::-1], span)
        return operations.resolve("in", values, span)

    in_text = payload_of(right.type) is STR
    if operations.is_script and walker.options.nulls == "error":
        return contains([converted(each, OBJECT) if each.nullable else each for each in sides])
    return operations.without_none([left, right], span, contains, [not in_text, False])


def _in_order(walker: Walker, spelling: str, order: Order, span: Span, sides: list[Fragment]) -> Fragment:
    """An ordering of categories. With a literal it is a test of membership, which machine code can make."""
    operations, compare = walker.operations, ORDERINGS[spelling]
    places = [order.place_of(operations, each, span) for each in sides]
    first, second = (each.literal for each in places)
    if (first is NOT_LITERAL) == (second is NOT_LITERAL) or NEVER in [each.type for each in places]:
        return operations.resolve(spelling, places, span)
    value = sides[0] if first is NOT_LITERAL else sides[1]
    if value.type is not STR:
        return operations.resolve(spelling, places, span)
    passing = [
        constant(STR, category)
        for category, place in order.places.items()
        if (compare(place, second) if first is NOT_LITERAL else compare(first, place))
    ]
    return among(operations, value, passing, False, span)


def _identity(
    operations: Operations, same: bool, left: Fragment, right: Fragment, type: PyType, span: Span
) -> Fragment:
    """The test `is` or `is not`."""
    if left.literal is None:
        left, right = right, left
    if right.literal is not None:
        if (
            any(each.literal is not NOT_LITERAL and each.literal.__class__ is not bool for each in (left, right))
            and operations.declared
        ):
            return operations.refuse("syntax", "`is` does not compare numbers or strings; write `==`", span)
        test = call(IDENTICAL, boxed([left, right]), span)
        return test if same else call(NOT, [test], span)
    absent = operations.is_absent(left, type, span)
    test = absent if same else call(NOT, [absent], span)
    known = frozenset([left.name] if left.name else ())
    return Fragment(test.type, test.code, if_false=known) if same else Fragment(test.type, test.code, if_true=known)


def among(operations: Operations, value: Fragment, members: list[Fragment], hashed: bool, span: Span) -> Fragment:
    """Membership in a display, without building it where that can be avoided."""
    setup = air.Builder()
    literals = [member.literal for member in members]
    if any(literal is NOT_LITERAL or isinstance(literal, tuple) for literal in literals):
        if hashed or len(members) > _MOST_UNROLLED or OBJECT in [each.type for each in (value, *members)]:
            return operations.resolve("in", [value, build(operations, SET if hashed else TUPLE, members, span)], span)
        value, *members = [kept(each, setup) for each in (value, *members)]
        found = FALSE
        for member in reversed(members):
            found = either(operations.equal(value, member, span), TRUE, found)
        return after(setup, found)
    if isinstance(value.type, Optional) or value.type is NONE:
        value = kept(value, setup)
        inner = among(operations, present(value), members, hashed, span)
        return after(setup, either(is_none(value), TRUE if None in literals else FALSE, inner))
    if isinstance(value.type, Mixed):
        value = kept(value, setup)
        return after(
            setup, operations.by_member(value, lambda number: among(operations, number, members, hashed, span))
        )
    if value.type in (BOOL, W64, F64) and not any(member.type is DECIMAL for member in members):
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
    decimals = frozenset(money(each) if isinstance(each, float) else each for each in literals)
    table = frozenset(literals)
    return call(AMONG, [converted(value, OBJECT)], span, {"values": table, "decimals": decimals, "hashed": hashed})
