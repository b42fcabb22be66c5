"""The reading of a formula with Python's own parser, within limits on size and nesting."""

from __future__ import annotations

import ast
import re
import sys
import threading
import unicodedata
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextvars import copy_context
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from pinfold.diagnostics import Source, Span
from pinfold.errors import CompileError
from pinfold.frontends.python.chunks import MOST_TOKENS, Undivided, parse_in_chunks
from pinfold.frontends.python.suites import parse_statements
from pinfold.options.reading import clean_text
from pinfold.support.deadline import check_deadline
from pinfold.support.locks import PARSING, parse_python

Tree = ast.expr | ast.Module
_T = TypeVar("_T", bound=ast.AST)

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
    "=": "to compare, write `==`",
}
_SIGNS = re.compile(r"&&|\|\||<>|[=!<>]=|[=!?]")
_CONTINUED = re.compile(r"(?:[-+*/]|\b(?:and|or))[ \t]*\n|\n\s*(?:[-+*/.]|(?:and|or)\b)")
_UNDIVIDED = f"the formula passes the size limit of {MOST_TOKENS:,} tokens in one chain or f-string"
_SHALLOW = 600
_MOST_AT_ONCE = 12_000
"""The characters that CPython parses in about 25 ms at worst. A longer text is parsed in chunks."""
_PARSER_STACK = 32 << 20
_SUSPECT = re.compile(r"\\|\d[a-z]", re.IGNORECASE)
_TRAILING_BYTE = re.compile(rb"[\x80-\xbf]")


def _descendants(root: ast.AST) -> Iterator[ast.AST]:
    """Each node from `root` down, with parents before their children."""
    for node in ast.walk(root):
        check_deadline()
        yield node


class EntryCall(NamedTuple):
    """A call of one of a program's functions by the host, with that many arguments by position, and keywords."""

    function: str
    positional: int
    keywords: tuple[str, ...]
    is_direct: bool
    """Whether the host itself calls, and not other code."""

    @property
    def inputs(self) -> list[str]:
        """The names by which the code reads the arguments. No text can spell them."""
        return [f"argument {each}" for each in (*range(1, self.positional + 1), *self.keywords)]


class Parsed:
    """The source of a formula or a program, with its syntax tree and the way from a node to its span.

    The tree of a program ends with `entry`, if there is one. `is_main` says what its `__name__` is.
    """

    __slots__ = (
        "_is_one_line",
        "_offset",
        "_starts",
        "_trailing",
        "_tree",
        "entry",
        "holes",
        "is_main",
        "is_program",
        "source",
    )

    def __init__(
        self, source: Source, is_program: bool = False, entry: EntryCall | None = None, is_main: bool = False
    ) -> None:
        self.source = source
        self.is_program, self.entry, self.is_main = is_program, entry, is_main
        self.holes: Sequence[type] = ()
        """For a template, the class of each hole."""
        self._offset = len(source.text) - len(source.text.lstrip())
        lines = source.text[self._offset :].split("\n")
        self._is_one_line = len(lines) == 1 and source.text.isascii() and "{" not in source.text and not is_program
        """Whether a node's columns are its offsets. Before 3.12, those inside an f-string may be wrong."""
        self._starts = list(accumulate((len(line) + 1 for line in lines), initial=self._offset))
        self._trailing: dict[int, list[int]] = {}
        """For a line that is not ASCII, where the bytes are that start no character."""
        self._tree: Tree | None = None

    @property
    def tree(self) -> Tree:
        tree = self._tree
        if tree is None:
            tree = self._tree = self._parse()
        return tree

    def _parse(self) -> Tree:
        """One expression if the text is that, and else statements."""
        code, failure = self.source.text.strip(), None
        if not self.is_program:
            try:
                return _tree_of(code)
            except (SyntaxError, Undivided) as error:
                failure = error
                if "nested" in str(error):
                    raise
        text = self.source.text
        indent = text[text.rfind("\n", 0, self._offset) + 1 : self._offset]
        try:
            module = _statements_of(code, indent)
        except SyntaxError:
            if failure is None or "\n" in code:
                raise
            raise failure from None
        match module.body:
            case [ast.Expr()] if isinstance(failure, Undivided):
                raise failure
        if self.entry:
            module.body.append(_call_of(self.entry, module))
        return module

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

    def span(self, node: Any) -> Span:
        if type(node) is ast.Module:
            return self.span(node.body[-1]) if node.body else Span(self.source, 0, 0)
        if self._is_one_line:
            return Span(self.source, self._offset + node.col_offset, self._offset + node.end_col_offset)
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

    def refusal(self, code: str, message: str, line: int = 1, column: int = 0) -> CompileError:
        start = self.position(line, column, in_bytes=False)
        return CompileError.single(code, message, Span(self.source, start, start + 1))


def parse(text: str, name: str = "<formula>", is_program: bool = False) -> Parsed:
    """Parse a formula or a program, or raise `CompileError`."""
    check_deadline()
    source = Source(clean_text(text, "a program" if is_program else "a formula", MOST_CHARACTERS), name)
    source.lists_calls = True
    parsed = Parsed(source, is_program)
    code = parsed.source.text.strip()
    if not (code or is_program):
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
        elif _CONTINUED.search(parsed.source.text[max(start - 10, 0) : start + 10]) and "\n" in code:
            message += "; to spread an expression over several lines, put it in brackets"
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


def _is_shallow(code: str) -> bool:
    return len(code) + 40 * sum(map(code.count, "([{")) <= _SHALLOW


def _tree_of(code: str) -> ast.expr:
    read: Callable[[str], ast.expr] = partial(_quietly if _SUSPECT.search(code) else parse_python, mode="eval")
    if _is_shallow(code):
        return read(code)
    if len(code) > _MOST_AT_ONCE:
        read = partial(parse_in_chunks, read=read)
    return _on_a_large_stack(lambda: _with_flat_hold(read(code)))


def _statements_of(code: str, indent: str) -> ast.Module:
    def read() -> ast.Module:
        return ast.Module(parse_statements(code, indent, partial(_quietly, mode="exec"), _MOST_AT_ONCE), [])

    return read() if _is_shallow(code) else _on_a_large_stack(lambda: _with_flat_hold(read()))


def _quietly(code: str, mode: str) -> Any:
    """Parse without CPython's warnings, as of `"\\d"` and `1if`. A tenant's spelling must not reach the host's log."""
    with PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return parse_python(code, mode)


def _call_of(entry: EntryCall, module: ast.Module) -> ast.stmt:
    """The statement that makes the host's call. It stands at the place of the function's name."""
    function = next(each for each in module.body if getattr(each, "name", None) == entry.function)
    column = function.col_offset + len("def ")
    place: dict[str, Any] = {"lineno": function.lineno, "col_offset": column, "end_lineno": function.lineno}
    place["end_col_offset"] = column + len(entry.function.encode())
    name, *arguments = (ast.Name(each, ast.Load(), **place) for each in (entry.function, *entry.inputs))
    keywords = [ast.keyword(*pair, **place) for pair in zip(entry.keywords, arguments[entry.positional :], strict=True)]
    return ast.Expr(ast.Call(name, list(arguments[: entry.positional]), keywords, **place), **place)


def _with_flat_hold(tree: _T) -> _T:
    """The tree, holding a list of its nodes. From 3.13, CPython would otherwise free them by recursing in C."""
    if sys.version_info >= (3, 13):
        # A list frees its last item first, so each parent goes while its children are still held.
        vars(tree)["descendants"] = list(_descendants(tree))[1:][::-1]
    return tree


def _on_a_large_stack(function: Callable[[], _T]) -> _T:
    """Run a parse on a thread of its own. CPython's parser recurses in C, as deep as a main thread's stack allows."""
    outcome: list[_T | BaseException] = []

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
