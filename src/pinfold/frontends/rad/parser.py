"""Parses items and statements. After a mistake it skips to the next statement or item, and goes on."""

from __future__ import annotations

from pinfold.diagnostics import Source, Span, suggestion
from pinfold.frontends.rad import syntax
from pinfold.frontends.rad.expression_parser import ExpressionParser
from pinfold.frontends.rad.scanner import KEYWORDS, tokens_of
from pinfold.frontends.rad.syntax import Block, Declared, Name, Node
from pinfold.frontends.rad.types import SCALARS
from pinfold.frontends.tokens import END, Abandon, Problems
from pinfold.support.pacing import paced

MOST_DEPTH = 100
_ITEMS = ("fn", "pub", "extern", "record", "union", "const", "static")
_AFTER_ITEM = ("<name>", "unsafe", "mut", *_ITEMS)
_ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})
_ROUND, _SQUARE, _CURLY = {"(": 1, ")": -1}, {"[": 1, "]": -1}, {"{": 1, "}": -1}
"""What each bracket adds to the depth of its kind."""
_C_TYPES = {name: name for name in SCALARS} | {"int": "i64", "float": "f32", "double": "f64"}
_OTHER_WORDS = {"struct": "record", "enum": "union", "def": "fn", "func": "fn", "var": "let mut", "elif": "else if"}


def parse(source: Source) -> tuple[list[syntax.Item], Problems]:
    """The items of a text, and the problems that did no harm to their tree. Any other raises `CompileError`."""
    parser = Parser(source, tokens_of(source), "rad", MOST_DEPTH)
    items = parser.items()
    if parser.skipped:
        parser.problems.raise_any()
    return items, parser.problems


class Parser(ExpressionParser):
    """The recursive-descent parser of items and statements."""

    skipped = False
    returns_value = False

    def items(self) -> list[syntax.Item]:
        items = []
        while self.token.kind is not END:
            start = self.index
            try:
                items.append(item := self.item())
                if not isinstance(item, syntax.FunctionItem):
                    item.mentions = [token.text for token in self.tokens[start : self.index] if token.kind == "<name>"]
            except Abandon:
                self.skipped, self.depth = True, 0
                self.seek(max(self.index, start + 1))
                while self.token.kind is not END and not self.at_item():
                    self.advance()
        return items

    def at_item(self) -> bool:
        return self.token.kind in _ITEMS and self.peek().kind in _AFTER_ITEM

    def end_statement(self) -> None:
        """Consume a `;`. One that is missing at the end of a line is reported, and parsing goes on."""
        if self.accept(";"):
            return
        end = self.since(0).end
        if self.token.kind != "}" and not self.starts_line():
            in_record = self.token.kind == ":" and self.tokens[self.index - 2].kind == "{"
            raise self.unexpected("`;`", "; before a block, put a record in round brackets" if in_record else "")
        self.problems.report("rad.syntax", "expected `;` at the end of this statement", Span(self.source, end, end + 1))

    def misspelt(self) -> str:
        """A hint at the keyword that this token was meant to be, or nothing."""
        word = self.token.text
        return f"; write `{_OTHER_WORDS[word]}`" if word in _OTHER_WORDS else suggestion(word, KEYWORDS)

    def item(self) -> syntax.Item:
        start, is_public = self.token.start, self.accept("pub")
        if self.accept("record"):
            name = self.name()
            self.expect("{")
            fields = self.listed(self.declared, "}")
            return syntax.RecordItem(name.span, name, fields)
        if self.accept("union"):
            name = self.name()
            self.expect("{")
            return syntax.UnionItem(name.span, name, self.listed(self.variant, "}"))
        if self.token.kind in ("const", "static"):
            is_static = self.advance().kind == "static"
            if is_static:
                self.accept("mut")
            name, type = self.name(), self.type() if self.accept(":") else None
            self.expect("=")
            value = self.enclosed()
            self.end_statement()
            return syntax.GlobalItem(name.span, name, is_static, type, value)
        is_unsafe, is_extern = self.accept("unsafe"), self.accept("extern")
        if not self.accept("fn"):
            raise self.unexpected("`fn`, `record`, `union`, `const` or `static`", self.misspelt())
        name = self.name()
        parameters, result = self.parameters(self.declared), self.type() if self.accept("->") else None
        span, self.returns_value = self.since(start), result is not None
        if is_extern:
            self.end_statement()
        return syntax.FunctionItem(
            span, name, parameters, result, None if is_extern else self.block(), is_public, is_unsafe
        )

    def declared(self) -> Declared:
        mutable, name = self.accept("mut"), self.name()
        if not self.accept(":"):
            raise self.unexpected(f"`:` and the type of `{name.text}`")
        return Declared(name, self.type(), mutable)

    def variant(self) -> tuple[Name, list[Declared]]:
        name = self.name("a variant's name")
        if self.accept("("):
            return name, [
                Declared(Name(type.span, str(index)), type) for index, type in enumerate(self.listed(self.type, ")"))
            ]
        return name, self.listed(self.declared, "}") if self.accept("{") else []

    def block(self, is_unsafe: bool = False) -> Block:
        opening, statements = self.token, []
        self.expect("{")
        self.deeper()
        depth = self.depth
        while not self.accept("}"):
            if self.token.kind is END or (self.at_item() and self.token.kind != "const"):
                raise self.abandon("this `{` is never closed", self.span_of(opening))
            start = self.index
            try:
                if not self.accept(";"):
                    statements.append(self.statement())
            except Abandon:
                if self.token.kind is END or (self.at_item() and self.index > start):
                    raise
                self.skipped, self.depth = True, depth
                self.skip_statement(start)
        self.depth -= 1
        return Block(self.since(opening.start), statements, is_unsafe)

    def skip_statement(self, start: int) -> None:
        """Recover from an error: move past the statement that begins at token `start`."""
        failed_at, braces, brackets = self.index, 0, 0
        self.seek(start)
        while self.token.kind is not END and not (self.token.kind == "}" and not braces and self.index > start):
            kind = self.advance().kind
            braces += _CURLY.get(kind, 0)
            brackets += _SQUARE.get(kind, 0)
            ended = (kind == "}" and self.token.kind not in ("else", ";", ")", ",")) or (
                kind == ";" and (brackets <= 0 or self.token.kind == "let")
            )
            if ended and braces <= 0 and self.index >= failed_at:
                return

    def statement(self) -> Node:
        start = self.token.start
        match self.token.kind:
            case "if":
                return self.if_chain()
            case "while" | "loop":
                condition = self.condition() if self.advance().kind == "while" else None
                return syntax.While(self.since(start), condition, self.block())
            case "for":
                return self.for_loop()
            case "match":
                return self.match()
            case "{":
                return self.block()
            case "unsafe":
                self.advance()
                return self.block(is_unsafe=True)
            case "let":
                return self.let()
            case "const":
                raise self.abandon("a `const` stands outside functions; here, write `let`")
            case "<name>" if self.peek().kind == "<name>" and self.misspelt():
                raise self.unexpected("a statement", self.misspelt())
            case "<name>" if self.peek().kind == "<name>" and self.token.text in _C_TYPES:
                raise self.abandon(f"a variable is declared as `let {self.peek().text}: {_C_TYPES[self.token.text]}`")
        node = self.simple_statement()
        if self.token.kind == "}" and self.returns_value and self.looks_like_result(node):
            self.problems.report(
                "rad.syntax", "to give this value back, write `return` before it and `;` after", node.span
            )
            return syntax.Leave(node.span, "return", node)
        self.end_statement()
        return node

    def looks_like_result(self, node: Node) -> bool:
        """Whether a block's last statement seems meant as the function's result."""
        if isinstance(node, syntax.Call):
            return self.depth == 1
        return not isinstance(node, syntax.Leave | syntax.Assert | syntax.Assign)

    def simple_statement(self) -> Node:
        start, kind = self.token.start, self.token.kind
        if kind in ("return", "break", "continue"):
            self.advance()
            value = self.enclosed() if kind == "return" and self.token.kind not in (";", ",", "}") else None
            return syntax.Leave(self.since(start), kind, value)
        if kind in ("assert", "panic"):
            return self.assertion()
        target = self.enclosed()
        if self.token.kind not in _ASSIGNMENTS:
            return target
        operator, value = self.advance().kind, self.enclosed()
        return syntax.Assign(self.since(start), target, operator[:-1], value)

    def assertion(self) -> Node:
        start, is_panic, test, message = self.token.start, self.advance().kind == "panic", None, None
        bracketed = self.token.kind == "(" and (is_panic or self.message_in_brackets()) and self.accept("(")
        if not is_panic:
            test = self.enclosed()
        if (is_panic and self.token.kind == "<string>") or (
            not is_panic and self.peek().kind == "<string>" and self.accept(",")
        ):
            message = self.quoted(self.advance())
        if bracketed:
            self.expect(")")
        return syntax.Assert(self.since(start), test, message)

    def message_in_brackets(self) -> bool:
        """Whether this is `(test, "message")`."""
        depth = 0
        for index in paced(range(self.index, len(self.tokens))):
            kind = self.tokens[index].kind
            if kind == ";":
                break
            depth += _ROUND.get(kind, 0)
            if not depth:
                return [token.kind for token in self.tokens[index - 2 : index]] == [",", "<string>"]
        return False

    def let(self) -> Node:
        start, mutable, name = self.advance().start, self.accept("mut"), self.name()
        type = self.type() if self.accept(":") else None
        if not self.accept("="):
            hint = "; a variable needs a value, which may be `undefined`" if self.token.kind == ";" else ""
            raise self.unexpected("`=`", hint)
        value = self.enclosed()
        span, otherwise = self.since(start), None
        if self.accept("else"):
            otherwise = self.block() if self.token.kind == "{" else self.enclosed()
        if not isinstance(otherwise, Block):
            self.end_statement()
        return syntax.Let(span, name, mutable, type, value, otherwise)

    def condition(self) -> syntax.Condition:
        mutable, binding = (self.accept("mut"), self.name()) if self.accept("let") else (False, None)
        if binding:
            self.expect("=")
        return syntax.Condition(self.enclosed(records_allowed=False), binding, mutable)

    def if_chain(self) -> Node:
        span, arms = self.span_of(self.token), []
        while self.accept("if"):
            arms.append((self.condition(), self.block()))
            if not self.accept("else"):
                return syntax.If(span, arms, None)
        return syntax.If(span, arms, self.block())

    def for_loop(self) -> Node:
        start, item = self.advance().start, self.name()
        position = self.name() if self.accept(",") else None
        self.expect("in")
        source = self.enclosed(records_allowed=False)
        end = self.enclosed(records_allowed=False) if self.accept("..") else None
        return syntax.For(self.since(start), item, position, source, end, self.block())

    def match(self) -> Node:
        start, subject, arms = self.advance().start, self.enclosed(records_allowed=False), []
        span = self.since(start)
        self.expect("{")
        self.deeper()
        while not self.accept("}"):
            if self.accept("else"):
                patterns: list[Node] = []
                self.expect("=>")
            elif self.accept("case") and self.token.kind != "=>":
                patterns = self.listed(self.enclosed, "=>")
            else:
                raise self.unexpected("`case` and a pattern, or `else`")
            opens_block = self.token.kind in ("{", "if", "while", "loop", "for", "match", "unsafe")
            body = self.statement() if opens_block else self.simple_statement()
            arms.append(syntax.Arm(patterns, Block(body.span, [body])))
            if not (self.accept(",") or self.accept(";") or opens_block or self.token.kind == "}"):
                raise self.unexpected("`,`")
        self.depth -= 1
        return syntax.Match(span, subject, arms)
