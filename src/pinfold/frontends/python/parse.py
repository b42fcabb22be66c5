"""Reads a formula with Python's own parser, within limits on size and nesting."""

from __future__ import annotations

import ast
import re
import threading
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

from pinfold.diagnostics import Source, Span
from pinfold.errors import CompileError
from pinfold.options.reading import clean_text
from pinfold.support.locks import PARSING, parse_python

MOST_CHARACTERS = 200_000
MOST_PARTS = 20_000
"""Names and operations. Literals do not count, so a long list of them can follow `in`."""

MOST_DEPTH = 2000
"""Operators inside one another. A sum of n terms is n deep."""

TOO_DEEP = f"the formula passes the nesting limit of {MOST_DEPTH:,} operators, or 200 brackets, inside one another"

_HINTS = {
    "&&": "write `and`, not `&&`",
    "||": "write `or`, not `||`",
    "<>": "write `!=`, not `<>`",
    "!": "write `not`, not `!`",
    "?": "to choose between two values, write `a if condition else b`",
    "=": "a formula cannot assign; to compare, write `==`",
}
_SIGNS = re.compile(r"&&|\|\||<>|[=!<>]=|[=!?]")
_SHALLOW = 600
_PARSER_STACK = 32 << 20
_SUSPECT = re.compile(r"\\|\d[a-z]", re.IGNORECASE)
_TRAILING_BYTE = re.compile(rb"[\x80-\xbf]")


class Parsed:
    __slots__ = ("_offset", "_starts", "_trailing", "_tree", "source")

    def __init__(self, source: Source) -> None:
        self.source = source
        self._offset = len(source.text) - len(source.text.lstrip())
        lines = source.text[self._offset :].split("\n")
        self._starts = list(accumulate((len(line) + 1 for line in lines), initial=self._offset))
        self._trailing: dict[int, list[int]] = {}
        """For a line that is not ASCII, where the bytes are that start no character."""
        self._tree: ast.expr | None = None

    @property
    def tree(self) -> ast.expr:
        tree = self._tree
        if tree is None:
            code = self.source.text.strip()
            read = partial(_quietly if _SUSPECT.search(code) else _read, code)
            deep = len(code) + 40 * sum(map(code.count, "([{")) > _SHALLOW
            tree = self._tree = _on_a_large_stack(lambda: _with_flat_hold(read())) if deep else read()
        return tree

    def forget_tree(self) -> None:
        """It is fifty times the size of the text, and quick to make again."""
        self._tree = None

    def position(self, line: int, column: int, in_bytes: bool) -> int:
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

    def reads(self) -> Iterator[tuple[str, ast.expr]]:
        """Each name that may be read, and where. A name that a comprehension binds counts outside its scope only."""
        pending: list[tuple[ast.AST, frozenset[str]]] = [(self.tree, frozenset())]
        while pending:
            node, bound = pending.pop()
            children = list(ast.iter_child_nodes(node))
            match node:
                case ast.Name(id=name) if name not in bound:
                    yield name, node
                case ast.Call(func=ast.Name(id="col"), args=[ast.Constant(value=str(name))]):
                    yield name, node
                    continue
                case ast.Call(func=ast.Name()):
                    del children[0]
                case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                    for clause in node.generators:
                        pending.append((clause.iter, bound))
                        bound |= {each.id for each in ast.walk(clause.target) if isinstance(each, ast.Name)}
                        pending += [(test, bound) for test in clause.ifs]
                    children = [child for child in children if not isinstance(child, ast.comprehension)]
            pending += [(child, bound) for child in reversed(children)]

    def first_read(self, name: str) -> Span | None:
        return next((self.span(node) for read, node in self.reads() if read == name), None)

    def refusal(self, code: str, message: str, line: int = 1, column: int = 0) -> CompileError:
        start = self.position(line, column, in_bytes=False)
        return CompileError.single(code, message, Span(self.source, start, start + 1))


def parse(text: str, name: str = "<formula>") -> Parsed:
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
    except ValueError as error:
        raise parsed.refusal("formula.syntax", f"the text cannot be read: {error}") from None
    except (RecursionError, MemoryError):
        raise parsed.refusal("limit.nesting", TOO_DEEP) from None
    return parsed


def _read(code: str) -> ast.expr:
    return parse_python(code, "eval")  # type: ignore[no-any-return]


def _quietly(code: str) -> ast.expr:
    """CPython warns of `"\\d"` and `1if`. A tenant's spelling must not reach the host's log."""
    with PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _read(code)


def _with_flat_hold(tree: ast.expr) -> ast.expr:
    """From 3.13, CPython frees a tree by recursing in C. Held in this list too, the nodes go one at a time."""
    vars(tree)["descendants"] = list(ast.walk(tree))[:0:-1]
    return tree


def _on_a_large_stack(function: Callable[[], ast.expr]) -> ast.expr:
    """CPython's parser recurses in C, to a depth that it checks against a main thread's stack, not this thread's."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        with PARSING:
            previous = threading.stack_size(_PARSER_STACK)
            try:
                future = pool.submit(function)
            finally:
                threading.stack_size(previous)
        return future.result()
