"""The handler of each kind of expression. Only the nodes in `_HANDLERS` exist."""

from __future__ import annotations

import ast
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.frontends.python import (
    calls,
    collections,
    comparisons,
    fields,
    functions,
    listed,
    statements,
    tracing,
    variables,
)
from pinfold.frontends.python.fragments import (
    NOTHING,
    Fragment,
    after,
    as_money,
    boxed,
    call,
    constant,
    converted,
    either,
    failing,
    kept,
    loaded,
    perform,
    small_decimal,
    stored,
)
from pinfold.frontends.python.scopes import REFUSED
from pinfold.frontends.python.spellings import NOT_LITERAL, OPERATORS, Hole, literal_of
from pinfold.frontends.python.walker import Steps, Walker
from pinfold.packs.bools import NOT
from pinfold.packs.builtins import BUILTINS, IN_PLACE
from pinfold.packs.numbers.integers import BY_ZERO
from pinfold.packs.optionals import payload_of
from pinfold.packs.values import formatting
from pinfold.packs.values.decimals import AS_WRITTEN, DIVIDEND, FLOAT_AGAIN
from pinfold.packs.values.displays import JOIN, SLICE
from pinfold.packs.values.pytypes import INTEGERS
from pinfold.packs.values.types import DICT, LIST, OBJECT, SET, STR
from pinfold.packs.vocabulary import STANDARD
from pinfold.semantics import Descriptor, TypeTrait

_REFUSED = REFUSED | {ast.Starred: "`*` here"}


def handle(walker: Walker, node: ast.AST) -> Any:
    """An expression's fragment, or the steps that give it. A statement appends its code."""
    if walker.evaluated and node in walker.evaluated:
        return walker.evaluated[node]
    outcome = _HANDLERS.get(type(node), _unlisted)(walker, node)
    return tracing.noted(walker, node, outcome) if walker.operations.traces else outcome


def _unlisted(walker: Walker, node: ast.AST) -> Fragment:
    what = "a program" if walker.parsed.is_program else "a formula"
    refused = walker.operations.refuse(
        "syntax", f"{what} cannot use {_REFUSED.get(type(node), 'this')}", walker.span(node)
    )
    if isinstance(node, ast.stmt):
        perform(walker.frame.code, refused)
    return refused


def _constant(walker: Walker, node: ast.Constant) -> Fragment:
    operations, cls = walker.operations, type(node.value)
    if cls not in STANDARD.classes:
        return operations.refuse(
            "syntax",
            f"a {'program' if walker.parsed.is_program else 'formula'} has no {cls.__name__} values",
            walker.span(node),
        )
    if cls is str:
        operations.require("strings", walker.span(node))
    return _literal(walker, node, node.value)


def _literal(walker: Walker, node: ast.expr, value: Any) -> Fragment:
    if walker.is_decimal(node):
        return small_decimal(Decimal(repr(value)))
    return walker.literal(value, walker.span(node) if type(value) is int else None)


def _hole(walker: Walker, node: Hole) -> Fragment:
    if node.cls is str:
        walker.operations.require("strings", walker.span(node))
    value = loaded(walker.operations.holes[node.index])
    return _on_objects(AS_WRITTEN, value) if walker.is_decimal(node) else value


def _name(walker: Walker, node: ast.Name) -> Any:
    names, span = walker.names, walker.span(node)
    if walker.parsed.is_program and node.id == "__name__" and not names.variable(node):
        return constant(STR, "__main__" if walker.parsed.is_main else "program")
    if (names.bindings or names.passed) and (spelling := names.spelling_of(node)):
        return listed.value_of(walker, spelling, node)
    if variable := names.variable(node):
        literal = variables.constant_of(walker, variable)
        return handle(walker, literal) if literal else variables.read(walker, node)
    if walker.parsed.is_program and node.id.isidentifier():
        known = [each.name for each in walker.bindings.variables.values() if each.assignments]
        hint = walker.operations.suggest("name", node.id, known)
        return walker.operations.refuse("name", f"there is no name `{node.id:.200}`{hint}", span)
    if walker.frame is not walker.top:
        return variables.read(walker, node)
    return walker.field(walker.parsed.as_written(node.id, node), span, quoted=False)


def _named(walker: Walker, node: ast.NamedExpr) -> Steps:
    walker.operations.require("statements", walker.span(node))
    code = air.Builder()
    value = stored((yield node.value), code)
    variables.assign(walker, walker.bindings.webs[node.target], value, code)
    return after(code, value)


def _generator(walker: Walker, node: ast.GeneratorExp) -> Steps:
    return collections.comprehension(walker, node) if node in walker.names.inline else functions.generator(walker, node)


def _slice(walker: Walker, node: ast.Slice) -> Steps:
    bounds = []
    for bound in (node.lower, node.upper, node.step):
        bounds.append((yield bound) if bound else NOTHING)
    return call(SLICE, boxed(bounds), walker.span(node))


def _unary(walker: Walker, node: ast.UnaryOp) -> Steps:
    operations, span, inner = walker.operations, walker.span(node), node.operand
    if (value := literal_of(node)) is not NOT_LITERAL:
        return _literal(walker, node, value)
    operand = yield inner
    if isinstance(node.op, ast.Not):
        operations.require("conditionals", span)
        negated = call(NOT, [operations.truth(operand, span)], span)
        negated.if_true, negated.if_false = operand.if_false, operand.if_true
        return negated
    row = BUILTINS[OPERATORS[type(node.op)]]
    operations.require(row.feature, span)
    return operations.apply(row.spelling, [operand], span)


def _binary(walker: Walker, node: ast.BinOp) -> Steps:
    operations, span = walker.operations, walker.span(node)
    left = operations.operand((yield node.left), walker.span(node.left))
    right = operations.operand((yield node.right), walker.span(node.right))
    if type(node.op) not in OPERATORS:
        return operations.refuse("syntax", "a formula cannot use `@`", span)
    row = BUILTINS[OPERATORS[type(node.op)]]
    on_text = STR in (payload_of(left.type), payload_of(right.type))
    operations.require("strings" if on_text else row.feature, span, row.name)
    if node.left in walker.names.passed or node.right in walker.names.passed:  # A union of classes.
        return operations.dynamic(row.spelling, [left, right], [], span)
    if node in walker.in_place and _may_change(f"{row.spelling}=", left, right):
        if not walker.names.is_fresh(node.left if isinstance(node.left, ast.Name) else None):
            walker.guesses.own()
        spared = [walker.options.nulls == "error"] * 2
        return operations.without_none(
            [left, right], span, lambda both: operations.change(f"{row.spelling}=", both, span), spared
        )
    tentative = walker.typed.tentative if walker.typed else ()
    if not (walker.is_decimal(node) or node.left in tentative or node.right in tentative):
        return operations.apply(row.spelling, [left, right], span)

    def in_money(operands: list[Fragment]) -> Fragment:
        setup = air.Builder()
        first, second = (kept(each, setup) for each in operands)
        if node.left in tentative:
            first = kept(_on_objects(FLOAT_AGAIN, first, second), setup)
        if node.right in tentative:
            second = kept(_on_objects(FLOAT_AGAIN, second, first), setup)
        if walker.is_decimal(node):
            if {first.type, second.type} <= INTEGERS:
                quotient = operations.resolve(row.spelling, [as_money(first), second], span)
                return after(setup, either(operations.truth(second, span), quotient, failing([], BY_ZERO, span)))
            first = _on_objects(DIVIDEND, first, second)
        return after(setup, operations.resolve(row.spelling, [first, second], span))

    return operations.without_none([left, right], span, in_money)


def _may_change(spelling: str, left: Fragment, right: Fragment) -> bool:
    """Whether an augmented assignment may work on a container in place."""
    is_iterable = TypeTrait.MUTABLE in right.type.traits or payload_of(right.type) is STR
    takes_right = is_iterable or (spelling == "*=" and payload_of(right.type) in INTEGERS)
    return spelling in IN_PLACE and takes_right and payload_of(left.type) in (OBJECT, LIST, DICT, SET)


def _on_objects(callee: Descriptor, *operands: Fragment) -> Fragment:
    return call(callee, boxed(operands), None)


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


def _text_of(walker: Walker, parts: list[Fragment], span: Span, use: Callable[[list[Fragment]], Fragment]) -> Fragment:
    """Text made of some parts. Under nulls="propagate", one that is None gives None."""
    return walker.operations.without_none(parts, span, use) if walker.options.nulls == "propagate" else use(parts)


def _joined(walker: Walker, node: ast.JoinedStr) -> Steps:
    span, parts = walker.span(node), list[Fragment]()
    walker.operations.require("strings", span)
    for part in node.values:
        parts.append((yield part))
    if len(parts) == 1 and not walker.operations.always_pays:
        return parts[0]
    join = walker.operations.paying(JOIN)
    return _text_of(walker, parts, span, lambda texts: call(join, [converted(each, OBJECT) for each in texts], span))


def _formatted(walker: Walker, node: ast.FormattedValue) -> Steps:
    span = walker.span(node)
    parts = [(yield node.value), (yield node.format_spec) if node.format_spec else constant(STR, "")]

    def formatted(present: list[Fragment]) -> Fragment:
        value, specification = converted(present[0], OBJECT), present[1]
        if node.conversion >= 0:
            value = converted(call(formatting.CONVERSIONS[chr(node.conversion)], [value], span), OBJECT)
        callee = formatting.MODEST_FORMAT if formatting.is_modest(specification.literal) else formatting.FORMAT
        return call(walker.operations.paying(callee, is_temporary=True), [value, specification], span)

    return _text_of(walker, parts, span, formatted)


_HANDLERS: dict[type, Callable[[Walker, Any], Any]] = {
    ast.Constant: _constant,
    Hole: _hole,
    ast.Name: _name,
    ast.UnaryOp: _unary,
    ast.BinOp: _binary,
    ast.BoolOp: _boolean,
    ast.IfExp: _if_else,
    ast.JoinedStr: _joined,
    ast.FormattedValue: _formatted,
    ast.Compare: comparisons.compare,
    ast.Call: calls.call,
    ast.Attribute: fields.attribute,
    ast.Subscript: fields.subscript,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.Dict), collections.display),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), collections.comprehension),
    ast.GeneratorExp: _generator,
    ast.Lambda: functions.as_value,
    ast.NamedExpr: _named,
    ast.Slice: _slice,
    **statements.HANDLERS,
}
