"""Tokens, and a cursor over them, for the front ends that parse their own text."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple, TypeVar

from pinfold.diagnostics import Diagnostic, Source, Span
from pinfold.errors import CompileError
from pinfold.support.deadline import check_deadline

MOST_PROBLEMS = 200
MOST_PARAMETERS = 255
"""LLVM's time for one call grows with the square of its arguments."""
_STRIDE = 64
"""Tokens between two looks at the clock."""
MOST_TOKEN = 20_000
"""Characters in a name or a number. Strings and comments may have any length."""
MOST_TOKENS = 2_000_000
"""Tokens in a text. Each is an object, so this bounds the memory that compiling takes."""
END = "the end of the file"

_LOOKAHEAD = 8
"""No pattern looks further than this past the end of what it matches."""
_MOST_MESSAGE = 2000
_STRING_PIECE = re.compile(r"""(?:[^"\\\n]{1,1024}|\\x[0-9a-fA-F]{2}|\\.){1,256}+""")
"""A part of a string's inside that is quick to match, and that cuts no escape."""
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"0": b"\0", b"\\": b"\\", b'"': b'"', b"'": b"'"}
_T = TypeVar("_T")


class Token(NamedTuple):
    """A word, a literal or a symbol of a text. The kind of a keyword or a symbol is its text."""

    kind: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class _LongToken(Token):
    """A string or a comment that is longer than the scanner's window.

    Its `text` is only its first characters, since one copy of a huge string could overrun the deadline.
    """

    end: int = 0


class Abandon(Exception):
    """The signal that a parser gives up on the construct that it was in. The problem is already reported."""


def scan(source: Source, pattern: re.Pattern[str], keywords: Container[str] = ()) -> list[Token]:
    """The tokens of a text, ending with one of the kind `END`.

    `pattern` skips blanks, then matches one group named for a token's kind, or `symbol`, or `comment`, or the end.
    A match cannot be interrupted, so the pattern sees one window of the text at a time.
    """
    text, new = source.text, tuple.__new__
    tokens: list[Token] = []
    position = last_end = 0
    while position < len(text):
        check_deadline()
        first, horizon = position, position + MOST_TOKEN
        for match in pattern.finditer(text, first, horizon + _LOOKAHEAD):
            kind = match.lastgroup
            if kind is None:
                position = match.end()
                break
            position, end = match.span(kind)
            if end > horizon:
                # The window may have cut this token. Unless it fills the window, the next one starts with it.
                if position == first:
                    token = _long_token(source, position)
                    if token.kind != "<comment>":
                        tokens.append(token)
                    position = last_end = token.end
                break
            if kind != "comment":
                word = match[kind]
                kind = word if kind == "symbol" or word in keywords else f"<{kind}>"
                tokens.append(new(Token, (kind, word, position)))
            position = last_end = end
        if len(tokens) > MOST_TOKENS:
            extra, message = tokens[MOST_TOKENS], f"the program passes the size limit of {MOST_TOKENS:,} tokens"
            raise CompileError.single("limit.tokens", message, Span(source, extra.start, extra.end))
    tokens.append(Token(END, "", last_end))
    return tokens


def _long_token(source: Source, start: int) -> Token:
    """Scan a token that is longer than the scanner's window. Only a string or a comment may be."""
    text = source.text
    if text.startswith("//", start):
        kind, end = "<comment>", _line_end(text, start)
    elif text[start] == '"':
        end = start + 1
        while piece := _STRING_PIECE.match(text, end):
            check_deadline()
            end = piece.end()
        # A string that is never closed is a symbol, to the end of its line.
        kind, end = ("<string>", end + 1) if text.startswith('"', end) else ('"', _line_end(text, end))
    else:
        message = f"a name or a number may not pass the limit of {MOST_TOKEN:,} characters"
        raise CompileError.single("limit.token", message, Span(source, start, start + MOST_TOKEN))
    token = _LongToken(kind, text[start : start + 100], start)
    token.end = end
    return token


def _line_end(text: str, start: int) -> int:
    found = text.find("\n", start)
    return len(text) if found < 0 else found


class Problems(list[Diagnostic]):
    """The diagnostics of one compile. Their number and length are bounded, and so is the work of wording them."""

    def report(self, code: str, message: str, span: Span | None) -> None:
        check_deadline()
        if len(message) > _MOST_MESSAGE:
            message = f"{message[: _MOST_MESSAGE // 2]}...{message[-_MOST_MESSAGE // 2 :]}"
        self.include([Diagnostic(code, message, span)])

    def include(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Add diagnostics, and end the compile if there are now too many."""
        self.extend(diagnostics)
        if len(self) >= MOST_PROBLEMS:
            self.raise_any()

    def raise_any(self) -> None:
        if self:
            raise CompileError(sorted(dict.fromkeys(self), key=lambda each: each.span.start if each.span else 0))


class Cursor:
    """A position in a list of tokens, and the base of the parsers. Moving it checks the compile's deadline."""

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
            if not self.index % _STRIDE:
                check_deadline()
        return token

    def peek(self) -> Token:
        return self.tokens[min(self.index + 1, len(self.tokens) - 1)]

    def accept(self, text: str) -> bool:
        if self.token.text != text:
            return False
        self.index += 1
        self.token = self.tokens[self.index]
        if not self.index % _STRIDE:
            check_deadline()
        return True

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"`{text}`")

    def take(self, kind: str, what: str) -> Token:
        if self.token.kind != kind:
            raise self.unexpected(what)
        return self.advance()

    def listed(self, item: Callable[[], _T], closing: str) -> list[_T]:
        """Parse items between commas, up to and with `closing`."""
        items = []
        while not self.accept(closing):
            items.append(item())
            if not self.accept(",") and self.token.text != closing:
                raise self.unexpected(f"`,` or `{closing}`")
        return items

    def span_of(self, token: Token) -> Span:
        return Span(self.source, token.start, token.end)

    def since(self, start: int) -> Span:
        """The span from `start` to the end of the last token that was consumed."""
        return Span(self.source, start, max(self.tokens[self.index - 1].end, start))

    def abandon(self, message: str, span: Span | None = None, code: str = "syntax") -> Abandon:
        """Report a problem, and give the exception that leaves the construct."""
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
        """Count one more level of nesting, and refuse it if that passes the limit."""
        self.depth += 1
        if self.depth > self.most_depth:
            raise self.abandon(f"this passes the nesting limit of {self.most_depth}", code="limit.nesting")

    def quoted(self, token: Token) -> bytes:
        """The bytes that a string or a character literal stands for."""

        def unescape(match: re.Match[bytes]) -> bytes:
            if len(match[1]) == 3:
                return bytes.fromhex(match[1][1:].decode())
            if match[1] not in _ESCAPED:
                raise self.abandon(f"unknown escape `\\{match[1].decode(errors='replace')}`", self.span_of(token))
            return _ESCAPED[match[1]]

        if not isinstance(token, _LongToken):
            return _ESCAPE.sub(unescape, token.text[1:-1].encode(errors="replace"))
        pieces = []
        for piece in _STRING_PIECE.finditer(self.source.text, token.start + 1, token.end - 1):
            check_deadline()
            pieces.append(_ESCAPE.sub(unescape, piece[0].encode(errors="replace")))
        return b"".join(pieces)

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
