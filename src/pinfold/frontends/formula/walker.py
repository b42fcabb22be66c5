"""Walks a formula's tree and gives a piece for each node. Only the nodes in `_HANDLERS` exist.

A handler is a generator that yields each child and is sent its piece, so a deep formula needs no deep stack.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import TYPE_CHECKING, Any

from pinfold import air
from pinfold.diagnostics import Span
from pinfold.errors import CompileError
from pinfold.frontends.formula import calls, collections, comparisons
from pinfold.frontends.formula.operations import Operations
from pinfold.frontends.formula.parsing import MOST_DEPTH, MOST_PARTS, TOO_DEEP, Parsed
from pinfold.frontends.formula.pieces import (
    NOTHING,
    TRUE,
    Code,
    Piece,
    after,
    call,
    constant,
    converted,
    either,
    is_none,
    kept,
    present,
)
from pinfold.packs.bools import BOOL, NOT
from pinfold.packs.control import FAIL
from pinfold.packs.floats import F64
from pinfold.packs.optionals import Optional, payload_of
from pinfold.packs.values import formatting
from pinfold.packs.values.containers import AS_SET, JOIN
from pinfold.packs.values.types import LIST, OBJECT, STR
from pinfold.packs.vocabulary import STANDARD
from pinfold.packs.words import OVERFLOW, W64
from pinfold.semantics import Type

if TYPE_CHECKING:
    from pinfold.frontends.formula.compiler import Setting

Steps = Generator[ast.expr, Piece, Piece]

_BINARY: dict[type, tuple[str, str]] = {
    **{cls: (spelling, "arithmetic") for cls, spelling in (
        (ast.Add, "+"), (ast.Sub, "-"), (ast.Mult, "*"), (ast.Div, "/"), (ast.FloorDiv, "//"), (ast.Mod, "%"),
        (ast.Pow, "**"),
    )},
    **{cls: (spelling, "bitwise") for cls, spelling in (
        (ast.LShift, "<<"), (ast.RShift, ">>"), (ast.BitAnd, "&"), (ast.BitOr, "|"), (ast.BitXor, "^"),
    )},
}  # fmt: skip
_UNARY: dict[type, tuple[str, str]] = {
    ast.USub: ("-x", "arithmetic"),
    ast.UAdd: ("+x", "arithmetic"),
    ast.Invert: ("~x", "bitwise"),
}
_REFUSED: dict[type, str] = {
    ast.Lambda: "`lambda`", ast.NamedExpr: "`:=`", ast.Await: "`await`", ast.Yield: "`yield`", ast.YieldFrom: "`yield`",
    ast.Starred: "`*` to unpack", ast.GeneratorExp: "a generator outside a call", ast.Slice: "a slice here",
}  # fmt: skip


def _parts(node: ast.expr) -> int:
    """Each link of a chain, and each argument of a call, may be an operation of its own."""
    if type(node) is ast.Constant:
        return 0
    return len(node.ops) if type(node) is ast.Compare else 1 + len(node.args) // 2 if type(node) is ast.Call else 1


class Walker:
    """`read` gives the piece for a name that no comprehension binds."""

    def __init__(
        self, parsed: Parsed, setting: Setting, operations: Operations, read: Callable[[str, Span, bool], Piece]
    ) -> None:
        self.parsed = parsed
        self.setting = setting
        self.options = setting.options
        self.operations = operations
        self.read = read
        self.span = parsed.span
        self.scope: dict[str, Piece] = {}
        self.not_none: frozenset[str] = frozenset()

    def walk(self) -> Piece:
        waiting: list[Steps] = []
        node, parts = self.parsed.tree, 0
        while True:
            parts += _parts(node)
            if parts > MOST_PARTS:
                message = f"the formula passes the size limit of {MOST_PARTS:,} names and operations"
                raise CompileError.single("limit.size", message, self.span(node))
            outcome = _HANDLERS.get(type(node), Walker.unlisted)(self, node)
            if type(outcome) is GeneratorType:
                if len(waiting) >= MOST_DEPTH:
                    raise CompileError.single("limit.nesting", TOO_DEEP, self.span(node))
                waiting.append(outcome)
                outcome = None
            while waiting:
                try:
                    node = waiting[-1].send(outcome)
                    break
                except StopIteration as stop:
                    waiting.pop()
                    outcome = stop.value
            else:
                return outcome  # type: ignore[no-any-return]

    def unlisted(self, node: ast.expr) -> Piece:
        return self.operations.refuse(
            "syntax", f"a formula cannot use {_REFUSED.get(type(node), 'this')}", self.span(node)
        )

    def literal(self, value: Any, span: Span | None = None) -> Piece:
        if type(value) is int and not W64.holds(value):
            return Piece(W64, [air.Call(FAIL, 0, None, {"fault": OVERFLOW}, span), air.Push(W64, 0)])
        piece = constant(STANDARD.classes[type(value)], value)
        piece.written = TRUE if type(value) is float and math.isfinite(value) else None
        return piece

    def constant(self, node: ast.Constant) -> Piece:
        if type(node.value) not in STANDARD.classes:
            return self.operations.refuse(
                "syntax", f"a formula has no {type(node.value).__name__} values", self.span(node)
            )
        if type(node.value) is str:
            self.operations.require("strings", self.span(node))
        return self.literal(node.value, self.span(node) if type(node.value) is int else None)

    def name(self, node: ast.Name) -> Piece:
        return self.scope.get(node.id) or self.field(node.id, self.span(node), quoted=False)

    def field(self, name: str, span: Span, quoted: bool = True) -> Piece:
        piece = self.read(name, span, quoted)
        if not isinstance(piece.type, Optional):
            return piece
        return (
            present(piece)
            if name in self.not_none
            else Piece(piece.type, piece.code, name=name, if_true=frozenset([name]))
        )

    def unless_absent(self, piece: Piece, use: Callable[[Piece], Piece]) -> Piece:
        if not piece.nullable:
            return use(piece)
        setup: Code = []
        value = kept(piece, setup)
        return after(setup, either(is_none(value), NOTHING, use(present(value))))

    def display(self, type: Type, items: list[Piece], span: Span) -> Piece:
        return collections.build(type, items, span)

    def unary(self, node: ast.UnaryOp) -> Steps:
        operations, span, inner = self.operations, self.span(node), node.operand
        if isinstance(node.op, ast.USub) and isinstance(inner, ast.Constant) and type(inner.value) in (int, float):
            return self.literal(-inner.value, span)  # type: ignore[operator]
        operand = yield inner
        if isinstance(node.op, ast.Not):
            operations.require("conditionals", span)
            negated = call(NOT, [operations.truth(operand, span)], span)
            negated.if_true, negated.if_false = operand.if_false, operand.if_true
            return negated
        spelling, feature = _UNARY[type(node.op)]
        operations.require(feature, span)
        return operations.apply(spelling, [operand], span)

    def operand(self, node: ast.expr, piece: Piece) -> Piece:
        """A view of a dict is a list here, but to an operator it is a set, as in Python."""
        method = node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None
        if method not in ("keys", "items", "values") or payload_of(piece.type) not in (LIST, OBJECT):
            return piece
        operations, span = self.operations, self.span(node)
        if method == "values":
            return operations.refuse("type", "no operator takes `values()`; sort them first", span)
        return operations.without_none([piece], span, lambda found: call(AS_SET, [converted(found[0], OBJECT)], span))

    def binary(self, node: ast.BinOp) -> Steps:
        operations, span = self.operations, self.span(node)
        left, right = self.operand(node.left, (yield node.left)), self.operand(node.right, (yield node.right))
        if type(node.op) not in _BINARY:
            return operations.refuse("syntax", "a formula cannot use `@`", span)
        spelling, feature = _BINARY[type(node.op)]
        on_text = STR in (payload_of(left.type), payload_of(right.type))
        operations.require("strings" if on_text else feature, span, "pow" if spelling == "**" else None)
        if spelling in ("+", "-", "*", "/"):
            return operations.arithmetic(spelling, left, right, span)
        if spelling == "**" and type(right.literal) is int and right.literal < 0:
            if payload_of(left.type) in (BOOL, W64):
                right = converted(right, F64)
            elif left.type is OBJECT:
                right = self.literal(float(right.literal))  # A Decimal base reads it back as a whole decimal.
        return operations.apply(spelling, [left, right], span)

    def boolean(self, node: ast.BoolOp) -> Steps:
        span, is_and, known = self.span(node), isinstance(node.op, ast.And), self.not_none
        self.operations.require("conditionals", span)
        operands = []
        for value in node.values:
            operands.append((yield value))
            self.not_none |= operands[-1].if_true if is_and else operands[-1].if_false
        self.not_none = known
        return self.operations.all_of(is_and, operands, span)

    def if_else(self, node: ast.IfExp) -> Steps:
        span, known = self.span(node), self.not_none
        self.operations.require("conditionals", span)
        test = yield node.test
        self.not_none = known | test.if_true
        then = yield node.body
        self.not_none = known | test.if_false
        otherwise = yield node.orelse
        self.not_none = known
        return self.conditional(test, then, otherwise, span=span)

    def conditional(self, test: Piece, then: Piece, otherwise: Piece, *, span: Span) -> Piece:
        return either(self.operations.truth(test, span), then, otherwise)

    def joined(self, node: ast.JoinedStr) -> Steps:
        span, parts = self.span(node), []
        self.operations.require("strings", span)
        for part in node.values:
            parts.append((yield part))
        if len(parts) == 1:
            return parts[0]
        return call(self.operations.paying(JOIN), [converted(part, OBJECT) for part in parts], span)

    def formatted(self, node: ast.FormattedValue) -> Steps:
        span = self.span(node)
        value = converted((yield node.value), OBJECT)
        if node.conversion >= 0:
            value = converted(call(formatting.CONVERSIONS[chr(node.conversion)], [value], span), OBJECT)
        specification = (yield node.format_spec) if node.format_spec else constant(STR, "")
        callee = formatting.MODEST_FORMAT if formatting.is_modest(specification.literal) else formatting.FORMAT
        return call(self.operations.paying(callee), [value, specification], span)


_HANDLERS: dict[type, Callable[[Walker, Any], Any]] = {
    ast.Constant: Walker.constant,
    ast.Name: Walker.name,
    ast.UnaryOp: Walker.unary,
    ast.BinOp: Walker.binary,
    ast.BoolOp: Walker.boolean,
    ast.IfExp: Walker.if_else,
    ast.JoinedStr: Walker.joined,
    ast.FormattedValue: Walker.formatted,
    ast.Compare: comparisons.compare,
    ast.Call: calls.call,
    ast.Attribute: collections.attribute,
    ast.Subscript: collections.subscript,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.Dict), collections.display),
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp), collections.comprehension),
}
