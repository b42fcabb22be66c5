"""The scanner of the program language: its keywords and the pattern of its tokens."""

from __future__ import annotations

import re

from pinfold.diagnostics import Source
from pinfold.frontends.tokens import Token, scan

KEYWORDS = frozenset({
    "and", "as", "assert", "break", "case", "const", "continue", "else", "extern", "false", "fn", "for", "if", "in",
    "let", "loop", "match", "mut", "nil", "not", "or", "panic", "pub", "record", "return", "static", "true",
    "undefined", "union", "unsafe", "while",
})  # fmt: skip

_TOKEN = re.compile(
    r"""\s*+(?:
        (?P<comment>//[^\n]*) | (?P<name>[^\W\d]\w*)
      | (?P<number>0[xX]\w*|\d[\d_]*(?:\.\d[\d_]*)?(?:[eE][-+]\d)?\w*)
      | (?P<string>"(?:[^"\\\n]|\\.)*+") | (?P<character>'(?:[^'\\\n]|\\x..|\\.)') | (?P<builtin>@\w+)
      | (?P<symbol>"[^\n]*|<<=?|>>=?|->|=>|::|\.\.|\|\||[-+*/%&|^<>=!]=|.) | \Z)""",
    re.VERBOSE,
)


def tokens_of(source: Source) -> list[Token]:
    return scan(source, _TOKEN, KEYWORDS)
