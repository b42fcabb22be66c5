"""The reading of a formula with Python's own parser, within limits on size and nesting."""

from __future__ import annotations

import ast
import re
import sys
import threading
import unicodedata
import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from pinfold.diagnostics import Source, Span
from pinfold.errors import CompileError
from pinfold.frontends.python.chunks import MOST_TOKENS, Undivided, parse_in_chunks
from pinfold.frontends.python.spellings import math_constant
from pinfold.options.reading import clean_text
from pinfold.packs.builtins import BUILTINS, Form
from pinfold.support.deadline import check_deadline
from pinfold.support.locks import PARSING, parse_python

MOST_CHARACTERS = 200_000
MOST_PARTS = 20_000
"""Names and operations. Literals do not count, so a long list of them can follow `in`."""

MOST_DEPTH = 2000
"""Operators inside one another. A sum of n terms is n deep."""

TOO_DEEP = f"the formula passes the nesting limit of {MOST_DEPTH:,} operators, or 200 brackets, inside one another"
TOO_LARGE = f"the formula passes the size limit of {MOST_PARTS:,} names and operations"

_HINTS = {
    "&&": "write `and`, not `&&`",
    "||": "write `or`, not `||`",
    "<>": "write `!=`, not `<>`",
    "!": "write `not`, not `!`",
    "?": "to choose between two values, write `a if condition else b`",
    "=": "a formula cannot assign; to compare, write `==`",
}
_SIGNS = re.compile(r"&&|\|\||<>|[=!<>]=|[=!?]")
_UNDIVIDED = f"the formula passes the size limit of {MOST_TOKENS:,} tokens in one chain or f-string"
_SHALLOW = 600
_MOST_AT_ONCE = 12_000
"""The characters that CPython parses in about 25 ms at worst. A longer text is parsed in chunks."""
_PARSER_STACK = 32 << 20
_SUSPECT = re.compile(r"\\|\d[a-z]", re.IGNORECASE)
_TRAILING_BYTE = re.compile(rb"[\x80-\xbf]")


_INPUTS = frozenset(spelling for spelling, row in BUILTINS.items() if row.form is Form.INPUT)


class _Binding(NamedTuple):
    """A step of a walk at which names come into scope, with a `change` of 1, or leave it, with -1."""

    names: list[str]
    change: int


def _in_scopes(node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> list[ast.AST | _Binding]:
    """The parts of a comprehension in the order in which they run, with the steps at which its names are bound."""
    steps: list[ast.AST | _Binding] = []
    everything: list[str] = []
    for clause in node.generators:
        names = [each.id for each in _descendants(clause.target) if isinstance(each, ast.Name)]
        steps += [clause.iter, _Binding(names, 1), *clause.ifs]
        everything += names
    steps += [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    return [*steps, _Binding(everything, -1)]


def _descendants(root: ast.AST) -> Iterator[ast.AST]:
    """Each node from `root` down, with parents before their children."""
    for node in ast.walk(root):
        check_deadline()
        yield node


class Parsed:
    """A formula's source, with its syntax tree and the way from a node to its span."""

    __slots__ = ("_first_reads", "_offset", "_starts", "_trailing", "_tree", "source")

    def __init__(self, source: Source) -> None:
        self.source = source
        self._offset = len(source.text) - len(source.text.lstrip())
        lines = source.text[self._offset :].split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in lines), initial=self._offset))
        self._trailing: dict[int, list[int]] = {}
        """For a line that is not ASCII, where the bytes are that start no character."""
        self._tree: ast.expr | None = None
        self._first_reads: dict[str, Span] | None = None

    @property
    def tree(self) -> ast.expr:
        tree = self._tree
        if tree is None:
            tree = self._tree = _tree_of(self.source.text.strip())
        return tree

    def forget_tree(self) -> None:
        """Drop the tree, which is fifty times the size of the text, and is made again on demand."""
        self._tree = None

    def position(self, line: int, column: int, in_bytes: bool) -> int:
        """The offset in the source of a place that CPython names."""
        text, start = self.source.text, self._starts[min(max(line, 1), len(self._starts) - 1) - 1]
        if in_bytes and not text.isascii():
            if start not in self._trailing:
                encoded = text[start : text.find("\n", start) + 1 or None].encode()
                self._trailing[start] = [found.start() for found in _TRAILING_BYTE.finditer(encoded)]
            column -= bisect_left(self._trailing[start], column)
        return min(start + max(column, 0), len(text))

    def span(self, node: ast.expr | ast.keyword) -> Span:
        end = self.position(node.end_lineno or node.lineno, node.end_col_offset or 0, in_bytes=True)
        return Span(self.source, self.position(node.lineno, node.col_offset, in_bytes=True), end)

    def as_written(self, name: str, node: ast.expr) -> str:
        """The name that ends a node, as the data would spell it. CPython has normalised it: a micro sign is a mu."""
        if self.source.text.isascii():
            return name
        span = self.span(node)
        text = self.source.text[max(span.start, span.end - 4 * len(name)) : span.end]
        written = text.rpartition(".")[2].strip()
        return written if unicodedata.normalize("NFKC", written) == name else name

    def reads(self) -> Iterator[tuple[str, ast.expr]]:
        """Each name that may be read, and where. A name that a comprehension binds counts outside its scope only."""
        bound = Counter[str]()
        pending: list[ast.AST | _Binding] = [self.tree]
        while pending:
            check_deadline()
            node = pending.pop()
            match node:
                case ast.Constant():
                    pass
                case _Binding(names, change):
                    for name in names:
                        bound[name] += change
                case ast.Name(id=name):
                    if not bound[name]:
                        yield self.as_written(name, node), node
                case ast.Attribute() if math_constant(node) is not None and not bound["math"]:
                    pass
                case ast.Call(func=ast.Name(id=function), args=[ast.Constant(value=str(name))]) if function in _INPUTS:
                    yield name, node
                case ast.Call(func=ast.Name()):
                    pending += reversed([*node.args, *node.keywords])
                case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                    pending += reversed(_in_scopes(node))
                case _:
                    pending += reversed(list(ast.iter_child_nodes(node)))

    def first_read(self, name: str) -> Span | None:
        """Where a name is first read. The tree is walked once, since every record that lacks the name asks."""
        if self._first_reads is None:
            self._first_reads = {read: self.span(node) for read, node in reversed(list(self.reads()))}
        return self._first_reads.get(name)

    def refusal(self, code: str, message: str, line: int = 1, column: int = 0) -> CompileError:
        start = self.position(line, column, in_bytes=False)
        return CompileError.single(code, message, Span(self.source, start, start + 1))


def parse(text: str, name: str = "<formula>") -> Parsed:
    """Parse a formula, or raise `CompileError`."""
    check_deadline()
    parsed = Parsed(Source(clean_text(text, "a formula", MOST_CHARACTERS), name))
    code = parsed.source.text.strip()
    if not code:
        raise parsed.refusal("formula.syntax", "the formula is empty")
    try:
        _ = parsed.tree
    except SyntaxError as error:
        message = error.msg
        if "nested" in message:
            raise parsed.refusal("limit.nesting", TOO_DEEP, error.lineno or 1, (error.offset or 1) - 1) from None
        start = parsed.position(error.lineno or 1, (error.offset or 1) - 1, in_bytes=False)
        signs = (found for found in _SIGNS.finditer(parsed.source.text, max(start - 1, 0)) if found.end() > start)
        if (sign := next(signs, None)) and sign.start() <= start and sign[0] in _HINTS:
            message = _HINTS[sign[0]]
        elif "\n" in code and (error.lineno or 1) > 1 and error.msg in ("invalid syntax", "unexpected indent"):
            message = "a formula is one expression; to spread it over several lines, put it in brackets"
        raise parsed.refusal(
            "formula.syntax", message, error.lineno or 1, (error.offset or len(code) + 1) - 1
        ) from None
    except Undivided:
        raise parsed.refusal("limit.size", _UNDIVIDED) from None
    except ValueError as error:
        raise parsed.refusal("formula.syntax", f"the text cannot be read: {error}") from None
    except (RecursionError, MemoryError):
        raise parsed.refusal("limit.nesting", TOO_DEEP) from None
    return parsed


def _tree_of(code: str) -> ast.expr:
    read: Callable[[str], ast.expr] = _quietly if _SUSPECT.search(code) else _read
    if len(code) + 40 * sum(map(code.count, "([{")) <= _SHALLOW:
        return read(code)
    if len(code) > _MOST_AT_ONCE:
        read = partial(parse_in_chunks, read=read)
    return _on_a_large_stack(lambda: _with_flat_hold(read(code)))


def _read(code: str) -> ast.expr:
    return parse_python(code, "eval")  # type: ignore[no-any-return]


def _quietly(code: str) -> ast.expr:
    """Parse without CPython's warnings, as of `"\\d"` and `1if`. A tenant's spelling must not reach the host's log."""
    with PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _read(code)


def _with_flat_hold(tree: ast.expr) -> ast.expr:
    """The tree, holding a list of its nodes. From 3.13, CPython would otherwise free them by recursing in C."""
    if sys.version_info >= (3, 13):
        # A list frees its last item first, so each parent goes while its children are still held.
        vars(tree)["descendants"] = list(_descendants(tree))[1:][::-1]
    return tree


def _on_a_large_stack(function: Callable[[], ast.expr]) -> ast.expr:
    """Run a parse on a thread of its own. CPython's parser recurses in C, as deep as a main thread's stack allows."""
    outcome: list[ast.expr | BaseException] = []

    def work() -> None:
        try:
            outcome.append(function())
        except BaseException as error:
            error.__context__ = None  # Its frames hold half-made trees, which must be freed on this stack.
            outcome.append(error.with_traceback(None))

    thread = threading.Thread(target=copy_context().run, args=(work,), name="pinfold parser")
    with PARSING:
        previous = threading.stack_size(_PARSER_STACK)
        try:
            thread.start()
        except RuntimeError as error:
            raise CompileError.single("limit.nesting", f"a long formula needs a thread to parse it: {error}") from None
        finally:
            threading.stack_size(previous)
    thread.join()
    if isinstance(result := outcome.pop(), BaseException):
        raise result
    return result
