"""A parser for long formulas, which hands CPython's parser one chunk at a time.

`ast.parse` holds the GIL and cannot be interrupted, so a long text would stall every thread and pass any deadline. A
scan finds parts that can stand alone: a bracket, or a run of the items in one. Each is parsed by itself, and leaves a
placeholder in the text around it. The tree, with its positions, is the one that a single parse gives.

    f(1, 2, 3, 4, k=[5, 6, 7])    =>    _(1, 2, 3,)    [5, 6, 7]    f(_, 4, k=(_))
"""

from __future__ import annotations

import ast
import keyword
import re
import sys
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from pinfold.support.deadline import check_deadline

MOST_TOKENS = 50_000
"""In what is left when every chunk has been taken out. CPython reads about a thousand in a millisecond."""

CHUNK_TOKENS = 3000
_LEAST_TOKENS = 8
"""A smaller bracket is hardly more than its placeholder."""
_FIELD_TOKENS = 20
"""What a field of an f-string counts for, beside its characters. CPython starts a parser for each."""
_MOST_BRACKETS = 200

_TOKEN = re.compile(
    rb"""
      (?P<comment> \#[^\n]* )
    | (?P<string> (?P<prefix> [A-Za-z]{0,2} ) (?:
          '{3} [^'\\]* (?: (?: \\. | '(?!'') ) [^'\\]* )* '{3} | (?!'{3}) ' [^'\\\n]* (?: \\. [^'\\\n]* )* '
        | "{3} [^"\\]* (?: (?: \\. | "(?!"") ) [^"\\]* )* "{3} | (?!"{3}) " [^"\\\n]* (?: \\. [^"\\\n]* )* " ) )
    | (?P<number> 0[xX][\da-fA-F_]+ | 0[bBoO][\d_]+ | \d[\d_]* (?: \.[\d_]* )? (?: [eE][-+]?\d[\d_]* )? [jJ]? )
    | (?P<word> [\w\x80-\xff]+ )
    | (?P<open> [(\[{] ) | (?P<close> [)\]}] ) | (?P<comma> , ) | (?P<quote> ['"] ) | (?P<operator> [^\s\\] )
    """,
    re.VERBOSE | re.DOTALL,
)
_PLAIN_FIELDS = re.compile(
    rb"""(?: [^{}] | \{\{ | \}\} | \{ (?!\{) (?: [^{}'"\#] | '[^{}'"\\]*' | "[^{}'"\\]*" | \{ [^{}'"\#]* \} )* \} )*""",
    re.VERBOSE,
)
"""An f-string that surely ends where a plain string would. From Python 3.12, a field may hold the same quotes."""

_FORMAT_PREFIXES = frozenset(b"f fr rf t tr rt".split())
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}", b"": b""}
_OPERATOR_WORDS = frozenset(word.encode() for word in keyword.kwlist if word.islower())
_OWN_COMMAS = (b"for", b"lambda", b"yield")
"""After one of these, a comma may not separate the items of its bracket."""
_LEAVES = (ast.Constant, ast.Name)
_LINE_IN_MESSAGE = re.compile(r" \(detected at line \d+\)| on line \d+")


class Undivided(Exception):
    """Raised where too much of a text cannot be divided into chunks."""


class _Segment(NamedTuple):
    """Text for the parser, and where it stands in the source. A placeholder has the node that it stands for."""

    text: bytes
    start: int
    node: Any = None
    is_run: bool = False
    """Whether the node's items take the placeholder's place, and not the node itself."""


class _Mark(NamedTuple):
    """A place in the scan: its offset, and the numbers of segments and of tokens that are kept before it."""

    offset: int
    segments: int
    tokens: int


@dataclass(slots=True)
class _Bracket:
    """A bracket that is open. The whole formula is one with an empty sign."""

    sign: bytes
    start: _Mark
    is_trailer: bool = False
    """Whether it calls or indexes what stands before it."""
    run: _Mark | None = None
    """Where the items start that are in no chunk yet."""
    has_items: bool = True


def parse_in_chunks(code: str, read: Callable[[str], ast.expr]) -> ast.expr:
    """The tree that `read` would give for the whole of `code`. Raises what it raises, or `Undivided`."""
    return _Chunker(code.encode(), read).parse()


class _Chunker:
    """The state of one scan. `holes` are the placeholders so far, each with the offset at which the source resumes."""

    def __init__(self, source: bytes, read: Callable[[str], ast.expr]) -> None:
        self.source = source
        self.read = read
        self.lines = _line_starts(source)
        self.holes: list[tuple[_Segment, int]] = []
        self.tokens = 0

    def parse(self) -> ast.expr:
        whole = _Mark(0, 0, 0)
        self.scan([_Bracket(b"", whole)])
        return self.take(whole, len(self.source))

    def scan(self, brackets: list[_Bracket]) -> None:
        """Take out every chunk. The scan ends early at a mistake, which the last parse then reports."""
        after_operand = False
        for token in _TOKEN.finditer(self.source):
            check_deadline()
            kind, text, bracket = token.lastgroup, token[0], brackets[-1]
            if kind == "comment":
                continue
            if bracket.run is None:
                bracket.run = self.mark(token.start())
            if kind == "open":
                brackets.append(_Bracket(text, self.mark(token.start()), after_operand))
            self.tokens += 1
            if kind == "quote" or len(brackets) > _MOST_BRACKETS + 1:
                return
            if kind == "close":
                if text != _CLOSERS[bracket.sign]:
                    return
                self.close(brackets.pop(), token.end())
            elif kind == "comma":
                if bracket.has_items and self.tokens - bracket.run.tokens >= CHUNK_TOKENS:
                    self.take_run(bracket, bracket.run, token.start())
            elif kind == "string" and token["prefix"].lower() in _FORMAT_PREFIXES:
                is_lost = sys.version_info >= (3, 12) and not _PLAIN_FIELDS.fullmatch(text)
                counted = self.source[token.start() :] if is_lost else text
                self.tokens += len(counted) + _FIELD_TOKENS * counted.count(b"{")
                if is_lost:
                    return
            elif text in _OWN_COMMAS:
                bracket.has_items = False
            after_operand = kind in ("string", "number", "word", "close") and text not in _OPERATOR_WORDS

    def mark(self, offset: int) -> _Mark:
        return _Mark(offset, len(self.holes), self.tokens)

    def close(self, bracket: _Bracket, end: int) -> None:
        """Take out a whole bracket, if it is an expression by itself and enough has gathered."""
        start = bracket.start
        if not bracket.is_trailer and self.tokens >= CHUNK_TOKENS and self.tokens - start.tokens >= _LEAST_TOKENS:
            node = self.take(start, end)
            self.holes += [(_Segment(b"(", start.offset), end), (_Segment(b"_", start.offset, node), end)]
            self.holes.append((_Segment(b")", end - 1), end))
            self.tokens += 3

    def take_run(self, bracket: _Bracket, start: _Mark, end: int) -> None:
        """Take out the items up to a comma. The placeholder is of their kind, so that their order is still checked."""
        opening = b"_" + bracket.sign if bracket.is_trailer else bracket.sign
        node: Any = self.take(start, end, opening, b"," + _CLOSERS[bracket.sign])
        if isinstance(node, ast.Subscript):
            node = node.slice
        text = b"**_" if isinstance(node, ast.Dict) else b"_"
        if isinstance(node, ast.Call) and node.keywords:
            text = b"_,_=_" if node.args else b"_=_"
        self.holes.append((_Segment(text, start.offset, node, is_run=True), end))
        self.tokens += 2
        bracket.run = None

    def take(self, start: _Mark, end: int, opening: bytes = b"", closing: bytes = b"") -> ast.expr:
        """Parse the source from `start` to `end`, and forget its tokens and placeholders."""
        if self.tokens - start.tokens > MOST_TOKENS:
            raise Undivided
        segments, offset = [_Segment(opening, start.offset)], start.offset
        for hole, resumed in self.holes[start.segments :]:
            segments += [_Segment(self.source[offset : hole.start], offset), hole]
            offset = resumed
        segments += [_Segment(self.source[offset:end], offset), _Segment(closing, end)]
        del self.holes[start.segments :]
        self.tokens = start.tokens
        chunk = _Chunk([each for each in segments if each.text], self.source, self.lines)
        try:
            tree = self.read(chunk.text.decode())
        except SyntaxError as error:
            raise chunk.moved(error) from None
        return chunk.completed(tree)


class _Chunk:
    """The text of one parse, and the way back from its positions and placeholders to those of the source."""

    def __init__(self, segments: list[_Segment], source: bytes, source_lines: list[int]) -> None:
        self.segments = segments
        self.source = source
        self.source_lines = source_lines
        self.text = b"".join(each.text for each in segments)
        self.lines = _line_starts(self.text)
        self.starts = list(accumulate((len(each.text) for each in segments[:-1]), initial=0))

    def offset(self, line: int, column: int) -> int:
        return self.lines[line - 1] + column if line <= len(self.lines) else len(self.text)

    def segment_of(self, node: Any) -> _Segment:
        return self.segments[bisect_right(self.starts, self.offset(node.lineno, node.col_offset)) - 1]

    def in_source(self, offset: int, is_end: bool = False) -> tuple[int, int]:
        """The line and the byte in it. An end belongs to the segment that it closes, not to the next."""
        index = max(bisect_right(self.starts, offset - 1 if is_end else offset) - 1, 0)
        offset += self.segments[index].start - self.starts[index]
        line = bisect_right(self.source_lines, offset)
        return line, offset - self.source_lines[line - 1]

    def moved(self, error: SyntaxError) -> SyntaxError:
        """The error at its place in the source. Its column counts characters, from 1."""
        if error.lineno and error.offset:
            before = self.text[self.offset(error.lineno, 0) :].decode()[: error.offset - 1]
            error.lineno, column = self.in_source(self.offset(error.lineno, len(before.encode())))
            start = self.source_lines[error.lineno - 1]
            error.offset = len(self.source[start : start + column].decode(errors="ignore")) + 1
        error.msg = _LINE_IN_MESSAGE.sub("", error.msg)
        return error

    def completed(self, tree: ast.expr) -> ast.expr:
        """The tree with the source's positions, and with what each placeholder stands for."""
        root = ast.Expression(tree)
        pending: list[Any] = [root]
        while pending:
            check_deadline()
            node = pending.pop()
            if isinstance(node, ast.JoinedStr):  # It has no placeholder, and Python 3.11 may misplace its parts.
                for part in ast.walk(node):
                    check_deadline()
                    self.move(part)
                continue
            self.move(node)
            if isinstance(node, _LEAVES):
                continue
            if isinstance(node, ast.Dict):
                self.restore_keys(node)
            for field, value in ast.iter_fields(node):
                if isinstance(value, list):
                    setattr(node, field, [each for item in value for each in self.filled(item, field, pending)])
                elif isinstance(value, ast.AST):
                    setattr(node, field, self.filled(value, field, pending)[0])
        return root.body

    def move(self, node: Any) -> None:
        """Give a node the position that it has in the source."""
        if hasattr(node, "lineno"):
            node.lineno, node.col_offset = self.in_source(self.offset(node.lineno, node.col_offset))
            end = self.offset(node.end_lineno, node.end_col_offset)
            node.end_lineno, node.end_col_offset = self.in_source(end, is_end=True)

    def restore_keys(self, node: ast.Dict) -> None:
        """Put a placeholder among the keys for each run. The `**_` that stands for one has none."""
        for index, value in enumerate(node.values):
            if node.keys[index] is None and isinstance(value, ast.Name) and self.segment_of(value).is_run:
                node.keys[index] = value

    def filled(self, node: Any, field: str, pending: list[Any]) -> list[Any]:
        """What belongs in the node's place in a `field` of its parent. A node that stays is added to `pending`."""
        if isinstance(node, (ast.Name, ast.keyword)) and (segment := self.segment_of(node)).node:
            if segment.is_run:
                return _items(segment.node, field)
            if isinstance(node, ast.Name):
                return [segment.node]
        if isinstance(node, ast.AST):
            pending.append(node)
        return [node]


def _items(run: Any, field: str) -> list[Any]:
    """The items of a run that belong in a `field` of the node around it."""
    if field not in run._fields:  # As in `...(1, 2)`, where the scan takes a call for a tuple.
        raise SyntaxError("invalid syntax")
    return list(getattr(run, field))


def _line_starts(text: bytes) -> list[int]:
    return list(accumulate((len(line) + 1 for line in text.split(b"\n")[:-1]), initial=0))
