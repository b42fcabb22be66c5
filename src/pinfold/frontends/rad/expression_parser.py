"""Parses types and expressions."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from pinfold.diagnostics import Span
from pinfold.frontends.rad import syntax
from pinfold.frontends.rad.scanner import KEYWORDS
from pinfold.frontends.rad.syntax import Name, Node, TypeSyntax
from pinfold.frontends.tokens import MOST_PARAMETERS, Abandon, Cursor
from pinfold.support.deadline import check_deadline

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LEVELS = [("or",), ("and",), COMPARISONS, ("|",), ("^",), ("&",), ("<<", ">>"), ("+", "-"), ("*", "/", "%")]
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators}
_UNARY = frozenset({"-", "~", "not", "&", "*"})
_POSTFIX = frozenset({"(", "[", "."})
_WORDS = {"true": True, "false": False, "nil": None, "undefined": ...}
_T = TypeVar("_T")
_SUFFIXED = re.compile(r"([\d._]{1,40}?)_?([iuf](?:8|16|32|64))")
_CHOICE = "write `a if c else b`"
_FROM_ELSEWHERE = {
    "||": "write `or`",
    "!": "write `not`",
    "=": "to compare, write `==`",
    "?": _CHOICE,
    "->": "to reach a field, write `.`",
    "++": "write `+= 1`",
    "-;": "to count down, write `-= 1`",
    "..=": "a range leaves out its end, so write `a..b + 1`",
    "..": "a range stands only in `for` and in `&a[i..j]`",
    "{..": "a pattern may simply leave fields out",
    ",..": "a pattern may simply leave fields out, and a value needs them all",
    "=if": _CHOICE,
    "returnif": _CHOICE,
    "=match": "`match` is a statement, so assign in its arms",
    "):": "a result's type comes after `->`",
    "'": "a character is one byte, and text takes double quotes",
    "#": "a comment starts with `//`",
    "/": "a comment starts with `//`",
}
"""Habits from other languages, by the token that was found, or by that and the one before."""


class ExpressionParser(Cursor):
    """The parser of types and expressions, by precedence climbing."""

    records_allowed = True
    """False before a block, where `name {` would be ambiguous."""

    def name(self, what: str = "a name") -> Name:
        if self.token.kind != "<name>":
            raise self.unexpected(what, ", which is a keyword" if self.token.kind in KEYWORDS else "")
        token = self.advance()
        return Name(Span(self.source, token.start, token.start + len(token.text)), token.text)

    def hint(self) -> str:
        """Advice for a token that is a habit from another language, or nothing."""
        text = self.token.text
        found = _FROM_ELSEWHERE.get(self.tokens[self.index - 1].text + text) or _FROM_ELSEWHERE.get(text)
        return f"; {found}" if found else ""

    def unexpected(self, wanted: str, hint: str = "") -> Abandon:
        return super().unexpected(wanted, hint or self.hint())

    def parameters(self, item: Callable[[], _T]) -> list[_T]:
        start = self.token.start
        self.expect("(")
        found = self.listed(item, ")")
        if len(found) > MOST_PARAMETERS:
            message = f"a function may not pass the limit of {MOST_PARAMETERS} parameters"
            self.problems.report("limit.parameters", message, self.since(start))
        return found

    def type(self) -> TypeSyntax:
        start, mutable, length = self.token.start, False, None
        if self.token.kind == "<name>":
            name = self.name()
            return TypeSyntax(name.span, name.text, [])
        self.deeper()
        parts: list[TypeSyntax | None]
        if self.accept("fn"):
            kind, parts = "fn", [*self.parameters(self.type)]
            parts.append(self.type() if self.accept("->") else None)
        elif self.accept("?"):
            kind, parts = "?", [self.type()]
        elif self.accept("["):
            kind, parts = "[]", [self.type()]
            if self.accept(";"):
                length = self.enclosed()
            self.expect("]")
        elif self.accept("*"):
            mutable, target = self.accept("mut"), self.type()
            kind, parts = "*", [target]
            if target.kind == "[]" and target.length is None:
                kind, parts = "*[]", target.parts
        else:
            raise self.unexpected("a type", "; a pointer type starts with `*`" if self.token.text == "&" else "")
        self.depth -= 1
        return TypeSyntax(self.since(start), kind, parts, mutable, length)

    def enclosed(self, records_allowed: bool = True) -> Node:
        """Parse a whole expression, in a place that says whether a record literal may stand there."""
        outer, self.records_allowed = self.records_allowed, records_allowed
        try:
            return self.expression()
        finally:
            self.records_allowed = outer

    def expression(self) -> Node:
        start = self.token.start
        node = self.binary(1)
        if self.token.kind != "if" or self.starts_statement():
            return node
        self.advance()
        self.deeper()
        test = self.binary(1)
        self.expect("else")
        otherwise = self.expression()
        self.depth -= 1
        return syntax.Conditional(self.since(start), test, node, otherwise)

    def starts_statement(self) -> bool:
        """Whether this `if` opens a block on a line of its own, as it does after a missing semicolon."""
        if not self.starts_line():
            return False
        text, start = self.source.text, self.token.start
        line = text[start : max(text.find("\n", start, start + 400), start)]
        return "{" in line and " else " not in line.partition("{")[0]

    def starts_line(self) -> bool:
        """Whether a line ends between the last token and this one."""
        check_deadline()  # The gap may be most of the text.
        return self.source.text.find("\n", self.since(0).end, self.token.start) >= 0

    def binary(self, loosest: int) -> Node:
        """Parse an expression whose operators have at least the precedence `loosest`."""
        start, depth = self.token.start, self.depth
        self.deeper()
        node = self.unary()
        while self.token.kind == "as":
            self.advance()
            self.deeper()
            type = self.type()
            node = syntax.Cast(self.since(start), node, type)
        while (level := _PRECEDENCE.get(self.token.kind, 0)) >= loosest:
            links: list[syntax.Link] = []
            while _PRECEDENCE.get(self.token.kind) == level:
                if links and self.token.kind in COMPARISONS:
                    raise self.abandon("comparisons do not chain; join them with `and`")
                operator = self.advance()
                if operator.kind == "&" and self.token.kind == "&" and self.token.start == operator.start + 1:
                    raise self.abandon("there is no `&&`; write `and`", self.span_of(operator))
                links.append(syntax.Link(operator.kind, self.binary(level + 1)))
            node = syntax.Binary(self.since(start), node, links)
        self.depth = depth
        return node

    def unary(self) -> Node:
        start = self.token.start
        if self.token.kind not in _UNARY:
            node = self.primary()
            while self.token.kind in _POSTFIX:
                self.deeper()
                node = self.postfix(node, start)
            return node
        operator = self.advance().kind
        self.deeper()
        if operator == "&" and self.accept("mut"):
            operator = "&mut"
        operand = self.unary()
        if operator == "-" and type(operand) is syntax.Literal and type(operand.value) in (int, float):
            return syntax.Literal(self.since(start), -operand.value)
        return syntax.Unary(self.since(start), operator, operand)

    def postfix(self, base: Node, start: int) -> Node:
        opening = self.advance().kind
        if opening == "(":
            arguments = self.listed(self.enclosed, ")")
            return syntax.Call(self.since(start), base, arguments)
        if opening == ".":
            name = self.name("a field's name")
            return syntax.Field(self.since(start), base, name)
        first = None if self.token.kind == ".." else self.enclosed()
        if first and self.token.kind != "..":
            self.expect("]")
            return syntax.Index(self.since(start), base, first)
        self.advance()
        end = None if self.token.kind == "]" else self.enclosed()
        self.expect("]")
        return syntax.Range(self.since(start), base, first, end)

    def primary(self) -> Node:
        token = self.token
        kind = token.kind
        if kind == "<name>":
            return self.named()
        if kind == "<number>":
            if not token.text.isdigit() and (suffixed := _SUFFIXED.fullmatch(token.text)):
                raise self.abandon(
                    f"a number takes its type from its context; or write `{suffixed[1]} as {suffixed[2]}`"
                )
            return syntax.Literal(self.span_of(self.advance()), self.number(token))
        if kind in _WORDS:
            return syntax.Literal(self.span_of(self.advance()), _WORDS[kind])
        if kind in ("<string>", "<character>"):
            data = self.quoted(self.advance())
            if kind == "<character>" and len(data) != 1:
                raise self.abandon("a character literal must be one byte", self.span_of(token))
            return syntax.Literal(self.span_of(token), data if kind == "<string>" else data[0], kind == "<character>")
        if self.accept("("):
            inner = self.enclosed()
            self.expect(")")
            return inner
        if self.accept("["):
            return self.array(token.start)
        if self.accept("unsafe"):
            self.expect("{")
            inner = self.enclosed()
            self.expect("}")
            return syntax.Unary(self.since(token.start), "unsafe", inner)
        if kind != "<builtin>":
            raise self.unexpected("an expression")
        self.advance()
        self.expect("(")
        type = self.type()
        self.accept(",")
        arguments = self.listed(self.enclosed, ")")
        return syntax.Builtin(self.since(token.start), token.text, type, arguments)

    def named(self) -> Node:
        head: Name | syntax.Path = self.name()
        start = head.span.start
        if isinstance(head, Name) and self.accept("::"):
            variant = self.name("a variant's name")
            head = syntax.Path(self.since(start), head, variant)
        if self.token.kind != "{" or not self.records_allowed:
            return head
        self.advance()
        fields = self.listed(self.field_value, "}")
        return syntax.RecordLiteral(self.since(start), head, fields)

    def field_value(self) -> tuple[Name, Node]:
        name = self.name("a field's name")
        return name, self.expression() if self.accept(":") else name

    def array(self, start: int) -> Node:
        items, count = [] if self.token.kind == "]" else [self.enclosed()], None
        if items and self.accept(";"):
            count = self.enclosed()
            self.expect("]")
        elif self.accept(","):
            items += self.listed(self.enclosed, "]")
        else:
            self.expect("]")
        return syntax.ArrayLiteral(self.since(start), items, count)
