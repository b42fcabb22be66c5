"""Tokens, and a cursor over them, for the front ends that parse their own text."""

from __future__ import annotations

import re
from collections.abc import Callable, Container
from typing import NamedTuple, TypeVar

from pinfold.diagnostics import Diagnostic, Source, Span
from pinfold.errors import CompileError

MOST_PROBLEMS = 200
MOST_PARAMETERS = 255
"""LLVM's time for one call grows with the square of its arguments."""
END = "the end of the file"

_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"0": b"\0", b"\\": b"\\", b'"': b'"', b"'": b"'"}
_T = TypeVar("_T")


class Token(NamedTuple):
    """The kind of a keyword or a symbol is its text."""

    kind: str
    text: str
    start: int


class Abandon(Exception):
    """A problem has been reported, and the parser gives up on the construct that it was in."""


def scan(source: Source, pattern: re.Pattern[str], keywords: Container[str] = ()) -> list[Token]:
    """`pattern` skips blanks and comments, then matches one group named for its kind, or `symbol`, or nothing."""
    tokens, new = [], tuple.__new__
    for match in pattern.finditer(source.text):
        if kind := match.lastgroup:
            text = match[kind]
            tokens.append(
                new(Token, (text if kind == "symbol" or text in keywords else f"<{kind}>", text, match.start(kind)))
            )
    return [*tokens, Token(END, "", len(source.text.rstrip()))]


class Problems(list[Diagnostic]):
    def report(self, code: str, message: str, span: Span | None) -> None:
        self.append(Diagnostic(code, message, span))
        if len(self) >= MOST_PROBLEMS:
            self.raise_any()

    def raise_any(self) -> None:
        if self:
            raise CompileError(sorted(dict.fromkeys(self), key=lambda each: each.span.start if each.span else 0))


class Cursor:
    def __init__(self, source: Source, tokens: list[Token], language: str, most_depth: int) -> None:
        self.source = source
        self.tokens = tokens
        self.language = language
        self.problems = Problems()
        self.most_depth = most_depth
        self.depth = 0
        self.seek(0)

    def seek(self, index: int) -> None:
        self.index = index
        self.token = self.tokens[index]

    def advance(self) -> Token:
        token = self.token
        if token.kind is not END:
            self.index += 1
            self.token = self.tokens[self.index]
        return token

    def peek(self) -> Token:
        return self.tokens[min(self.index + 1, len(self.tokens) - 1)]

    def accept(self, text: str) -> bool:
        if self.token.text != text:
            return False
        self.index += 1
        self.token = self.tokens[self.index]
        return True

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"`{text}`")

    def take(self, kind: str, what: str) -> Token:
        if self.token.kind != kind:
            raise self.unexpected(what)
        return self.advance()

    def listed(self, item: Callable[[], _T], closing: str) -> list[_T]:
        """Items between commas, up to and with `closing`."""
        items = []
        while not self.accept(closing):
            items.append(item())
            if not self.accept(",") and self.token.text != closing:
                raise self.unexpected(f"`,` or `{closing}`")
        return items

    def span_of(self, token: Token) -> Span:
        return Span(self.source, token.start, token.start + len(token.text))

    def since(self, start: int) -> Span:
        last = self.tokens[self.index - 1]
        return Span(self.source, start, max(last.start + len(last.text), start))

    def abandon(self, message: str, span: Span | None = None, code: str = "syntax") -> Abandon:
        self.problems.report(
            code if "." in code else f"{self.language}.{code}", message, span or self.span_of(self.token)
        )
        return Abandon()

    def unexpected(self, wanted: str, hint: str = "") -> Abandon:
        found = END if self.token.kind is END else f"`{self.token.text[:40]}`"
        if self.token.kind.startswith('"'):
            return self.abandon("this string is never closed")
        return self.abandon(f"expected {wanted}, found {found}{hint}")

    def deeper(self) -> None:
        self.depth += 1
        if self.depth > self.most_depth:
            raise self.abandon(f"this passes the nesting limit of {self.most_depth}", code="limit.nesting")

    def quoted(self, token: Token) -> bytes:
        def unescape(match: re.Match[bytes]) -> bytes:
            if len(match[1]) == 3:
                return bytes.fromhex(match[1][1:].decode())
            if match[1] not in _ESCAPED:
                raise self.abandon(f"unknown escape `\\{match[1].decode(errors='replace')}`", self.span_of(token))
            return _ESCAPED[match[1]]

        return _ESCAPE.sub(unescape, token.text[1:-1].encode(errors="replace"))

    def number(self, token: Token) -> int | float:
        text = token.text
        try:
            if len(text) > 400:
                raise ValueError
            if text.lstrip("-")[:2].lower() in ("0x", "0b", "0o"):
                return int(text, 0)
            return int(text) if text.lstrip("-").replace("_", "").isdigit() else float(text)
        except ValueError:
            raise self.abandon(f"`{text[:40]}` is not a number", self.span_of(token)) from None
