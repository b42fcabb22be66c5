"""A parser for statements, which hands CPython's parser a few of them at a time.

`ast.parse` holds the GIL and cannot be interrupted. So a long text is cut where a statement of the top level seems to
start. A piece that does not parse was cut in the wrong place, or has an error, and is tried again at twice the size.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable

from pinfold.support import deadline

_SECONDS_PER_CHARACTER = 2e-6
_SECONDS_PER_FIELD_AND_CHARACTER = 1e-9
"""Before Python 3.12, each field of an f-string takes as long as the string is."""
_FORMATTED = re.compile(r"""\b(?:f|fr|rf)['"]""", re.IGNORECASE)
_FIRST_CODE = re.compile(r"^([ \t]*)[^#\s]", re.MULTILINE)


def parse_statements(code: str, indent: str, read: Callable[[str], list[ast.stmt]], size: int) -> list[ast.stmt]:
    """The statements of a stripped text, whose first line had that indent. All its lines may share one.

    Lines and columns are those of the stripped text.
    """
    first = _FIRST_CODE.search(indent + code)
    margin = first[1] if first else ""
    if margin and first and not first.start() and not re.search(rf"\n{margin}[^#\s]|\n{margin}[ \t]+[^#\s]", code):
        margin = ""
    starts = re.compile(rf"\n(?={margin}(?!(?:else|elif|except|finally)\b)[A-Za-z_@])")
    statements: list[ast.stmt] = []
    start, wanted = 0, size
    while start < len(code):
        cut = starts.search(code, start + wanted)
        end = cut.end() if cut else len(code)
        piece = code[start:end] if start or not margin else indent + code[:end]
        try:
            statements += _parse_piece(piece, code.count("\n", 0, start), bool(margin), len(indent) * (not start), read)
        except SyntaxError:
            if not cut:
                raise
            wanted = 2 * (end - start)
        else:
            start, wanted = end, size
    return statements


def _parse_piece(
    piece: str, lines_before: int, is_indented: bool, added: int, read: Callable[[str], list[ast.stmt]]
) -> list[ast.stmt]:
    """An indented piece is parsed as the body of an `if`. `added` is the indent that its first line was given."""
    fields = piece.count("{") if _FORMATTED.search(piece) else 0
    if (
        len(piece) * (_SECONDS_PER_CHARACTER + fields * _SECONDS_PER_FIELD_AND_CHARACTER)
        > deadline.seconds_left() + 0.02
    ):
        raise deadline.overrun()
    if not is_indented:
        return read("\n" * lines_before + piece)
    try:
        opening, *others = read("\n" * lines_before + "if 1:\n" + piece)
    except SyntaxError as error:
        error.lineno = max((error.lineno or 2) - 1, 1)
        error.offset = (error.offset or 1) - (added if error.lineno == 1 else 0)
        raise
    assert isinstance(opening, ast.If)
    statements = [*opening.body, *others]
    for statement in statements:
        for node in ast.walk(statement):
            deadline.check_deadline()
            _shift(node, added)
    return statements


def _shift(node: ast.AST, added: int) -> None:
    for line, column in (("lineno", "col_offset"), ("end_lineno", "end_col_offset")):
        if (number := getattr(node, line, None)) is not None:
            setattr(node, line, number - 1)
            if number == 2:
                setattr(node, column, getattr(node, column) - added)
