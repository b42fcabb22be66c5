"""Places in a source text, and coded messages about them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

_EXCERPT_WIDTH = 100
_MOST_COMPARED = 1500


class Source(NamedTuple):
    text: str
    name: str = "<input>"


class Span(NamedTuple):
    """Characters `start` up to `end` of a source. Lines and columns count from 1, and are found on demand."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line with carets under this span. A long line is cut to the part that matters."""
        text = self.source.text
        line_start = self.start - self.column + 1
        line_end = text.find("\n", self.start)
        line_end = len(text) if line_end < 0 else line_end
        first = max(line_start, min(self.start - _EXCERPT_WIDTH // 2, line_end - _EXCERPT_WIDTH))
        last = min(line_end, first + _EXCERPT_WIDTH)
        lead = "..." if first > line_start else ""
        shown = "".join(c if c.isprintable() else " " for c in text[first:last])
        carets = " " * (len(lead) + self.start - first) + "^" * max(1, min(self.end, last) - self.start)
        number = str(self.line)
        return f" {number} | {lead}{shown}{'...' if last < line_end else ''}\n {' ' * len(number)} | {carets}"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: str
    message: str
    span: Span | None = None
    severity: Literal["error", "warning"] = "error"

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        return located(f"{self.severity}[{self.code}]: {self.message}", self.span)


def located(message: str, span: Span | None) -> str:
    return f"{span}: {message}\n{span.excerpt()}" if span else message


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or nothing."""
    import difflib

    by_lower_case = {
        name.lower(): name
        for name in islice(known, _MOST_COMPARED)
        if name != wanted and abs(len(name) - len(wanted)) < 16
    }
    nearest = difflib.get_close_matches(wanted[:200].lower(), by_lower_case, n=1, cutoff=0.65)
    return f"; did you mean `{by_lower_case[nearest[0]]}`?" if nearest else ""
