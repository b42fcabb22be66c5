"""The handler of each kind of expression. Only the nodes in `_HANDLERS` exist."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from pinfold.frontends.python import calls, collections, comparisons
from pinfold.frontends.python.fragments import Fragment, call, constant, converted, either
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.builtins import BUILTINS, Trait
from pinfold.packs.floats import F64
from pinfold.packs.optionals import payload_of
from pinfold.packs.values import formatting
from pinfold.packs.values.containers import JOIN
from pinfold.packs.values.types import OBJECT, STR
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import W64

_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.USub: "-x", ast.UAdd: "+x", ast.Invert: "~x",
}  # fmt: skip
_REFUSED: dict[type, str] = {
    ast.Lambda: "`lambda`", ast.NamedExpr: "`:=`", ast.Await: "`await`", ast.Yield: "`yield`", ast.YieldFrom: "`yield`",
    ast.Starred: "`*` to unpack", ast.GeneratorExp: "a generator outside a call", ast.Slice: "a slice here",
}  # fmt: skip


def handle(walker: Walker, node: ast.expr) -> Any:
    """The node's fragment, or the steps that give it."""
    return _HANDLERS.get(type(node), _unlisted)(walker, node)


def _unlisted(walker: Walker, node: ast.expr) -> Fragment:
    return walker.operations.refuse(
        "syntax", f"a formula cannot use {_REFUSED.get(type(node), 'this')}", walker.span(node)
    )


def _constant(walker: Walker, node: ast.Constant) -> Fragment:
    operations, cls = walker.operations, type(node.value)
    if cls not in STANDARD.classes:
        return operations.refuse("syntax", f"a formula has no {cls.__name__} values", walker.span(node))
    if cls is str:
        operations.require("strings", walker.span(node))
    return walker.literal(node.value, walker.span(node) if cls is int else None)


def _name(walker: Walker, node: ast.Name) -> Fragment:
    return walker.scope.get(node.id) or walker.field(node.id, walker.span(node), quoted=False)


def _unary(walker: Walker, node: ast.UnaryOp) -> Steps:
    operations, span, inner = walker.operations, walker.span(node), node.operand
    if isinstance(node.op, ast.USub) and isinstance(inner, ast.Constant) and type(inner.value) in (int, float):
        return walker.literal(-inner.value, span)  # type: ignore[operator]
    operand = yield inner
    if isinstance(node.op, ast.Not):
        operations.require("conditionals", span)
        negated = call(NOT, [operations.truth(operand, span)], span)
        negated.if_true, negated.if_false = operand.if_false, operand.if_true
        return negated
    row = BUILTINS[_OPERATORS[type(node.op)]]
    operations.require(row.feature, span)
    return operations.apply(row.spelling, [operand], span)


def _binary(walker: Walker, node: ast.BinOp) -> Steps:
    operations, span = walker.operations, walker.span(node)
    left = operations.operand((yield node.left), walker.span(node.left))
    right = operations.operand((yield node.right), walker.span(node.right))
    if type(node.op) not in _OPERATORS:
        return operations.refuse("syntax", "a formula cannot use `@`", span)
    row = BUILTINS[_OPERATORS[type(node.op)]]
    on_text = STR in (payload_of(left.type), payload_of(right.type))
    operations.require("strings" if on_text else row.feature, span, row.name)
    if Trait.WIDENS in row.traits:
        return operations.arithmetic(row.spelling, left, right, span)
    if isinstance(node.op, ast.Pow) and type(right.literal) is int and right.literal < 0:
        if payload_of(left.type) in (BOOL, W64):
            right = converted(right, F64)
        elif left.type is OBJECT:
            right = walker.literal(float(right.literal))  # A Decimal base reads it back as a whole decimal.
    return operations.apply(row.spelling, [left, right], span)


def _boolean(walker: Walker, node: ast.BoolOp) -> Steps:
    span, is_and = walker.span(node), isinstance(node.op, ast.And)
    walker.operations.require("conditionals", span)
    operands, assumed = [], set[str]()
    for value in node.values:
        operands.append((yield value))
        assumed |= walker.assume_present(operands[-1].if_true if is_and else operands[-1].if_false)
    walker.not_none -= assumed
    return walker.operations.all_of(is_and, operands, span)


def _if_else(walker: Walker, node: ast.IfExp) -> Steps:
    span = walker.span(node)
    walker.operations.require("conditionals", span)
    test = yield node.test
    assumed = walker.assume_present(test.if_true)
    then = yield node.body
    walker.not_none -= assumed
    assumed = walker.assume_present(test.if_false)
    otherwise = yield node.orelse
    walker.not_none -= assumed
    return either(walker.operations.truth(test, span), then, otherwise)


def _joined(walker: Walker, node: ast.JoinedStr) -> Steps:
    span, parts = walker.span(node), []
    walker.operations.require("strings", span)
    for part in node.values:
        parts.append((yield part))
    if len(parts) == 1:
        return parts[0]
    return call(walker.operations.paying(JOIN), [converted(part, OBJECT) for part in parts], span)


def _formatted(walker: Walker, node: ast.FormattedValue) -> Steps:
    span = walker.span(node)
    value = converted((yield node.value), OBJECT)
    if node.conversion >= 0:
        value = converted(call(formatting.CONVERSIONS[chr(node.conversion)], [value], span), OBJECT)
    specification = (yield node.format_spec) if node.format_spec else constant(STR, "")
    callee = formatting.MODEST_FORMAT if formatting.is_modest(specification.literal) else formatting.FORMAT
    return call(walker.operations.paying(callee), [value, specification], span)


_HANDLERS: dict[type, Callable[[Walker, Any], Any]] = {
    ast.Constant: _constant,
    ast.Name: _name,
    ast.UnaryOp: _unary,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.IfExp: _if_else,
    ast.JoinedStr: _joined,
    ast.FormattedValue: _formatted,
    ast.Compare: comparisons.compare,
    ast.Call: calls.call,
    ast.Attribute: collections.attribute,
    ast.Subscript: collections.subscript,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.Dict), collections.display),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), collections.comprehension),
}
