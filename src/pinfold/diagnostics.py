"""Places in a source text, and coded messages about them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

_EXCERPT_WIDTH = 100
_BLOCK = 4096
"""Characters between two entries of a source's line index."""

# These bound the cost of a suggestion to about a millisecond.
_MOST_NAMES = 1500
_LONGEST_NAME = 200
_MOST_STEPS = 4000
"""A step compares one character of a known name."""
_STEPS_PER_NAME = 6
_LEAST_SIMILARITY = 0.65


class _SourceFields(NamedTuple):
    text: str
    name: str = "<input>"


class Source(_SourceFields):
    """A text, and the name that messages give it."""

    lists_calls = False
    """Whether a trap lists the calls in it. Machine code keeps no record of them, so only Python's are listed."""
    _line_index: list[tuple[int, int]] | None = None
    """For the first character of each block: its line, and where that line starts. It is built on first need."""

    def __getstate__(self) -> None:
        """Leave the line index out of pickles."""

    def _line_at(self, position: int) -> tuple[int, int]:
        """The number of the line that holds a position, and where that line starts."""
        block = min(position, len(self.text)) // _BLOCK
        if block <= 0:
            return self._line_after((1, 0), 0, position)
        if self._line_index is None:
            index = [(1, 0)]
            for start in range(0, len(self.text), _BLOCK):
                index.append(self._line_after(index[-1], start, start + _BLOCK))
            self._line_index = index
        return self._line_after(self._line_index[block], block * _BLOCK, position)

    def _line_after(self, known: tuple[int, int], start: int, end: int) -> tuple[int, int]:
        """The line at `end`, given the one at `start`."""
        last_break = self.text.rfind("\n", start, end)
        if last_break < 0:
            return known
        return known[0] + self.text.count("\n", start, end), last_break + 1


class Span(NamedTuple):
    """Characters `start` up to `end` of a source. Lines and columns count from 1, and are found on demand."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.source._line_at(self.start)[0]

    @property
    def column(self) -> int:
        return self.start - self.source._line_at(self.start)[1] + 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The source line with carets under this span. A long line is cut to the part that matters."""
        text = self.source.text
        line_start = self.start - self.column + 1
        horizon = min(self.start + _EXCERPT_WIDTH + 1, len(text))
        line_end = text.find("\n", self.start, horizon)
        if line_end < 0:
            line_end = horizon
        first = max(line_start, min(self.start - _EXCERPT_WIDTH // 2, line_end - _EXCERPT_WIDTH))
        last = min(line_end, first + _EXCERPT_WIDTH)
        lead = "..." if first > line_start else ""
        shown = "".join(c if c.isprintable() else " " for c in text[first:last])
        carets = " " * (len(lead) + self.start - first) + "^" * max(1, min(self.end, last) - self.start)
        number = str(self.line)
        return f" {number} | {lead}{shown}{'...' if last < line_end else ''}\n {' ' * len(number)} | {carets}"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """An error or a warning, with a stable code and its place in the source."""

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
    """A message with its place before it and an excerpt of the source after it."""
    return f"{span}: {message}\n{span.excerpt()}" if span else message


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the most similar known one, or nothing.

    Similarity is the share of two names' characters, ignoring case, that lie in their longest common subsequence.
    The cost is bounded, so among very many names the best may be missed.
    """
    if not 0 < len(wanted) <= _LONGEST_NAME:
        return ""
    lowered = wanted.lower()
    positions: dict[str, int] = {}
    for index, character in enumerate(lowered):
        positions[character] = positions.get(character, 0) | (1 << index)
    best, nearest, steps = (_LEAST_SIMILARITY, ""), None, 0
    for name in _candidates(wanted, known):
        other = name.lower()
        steps += _STEPS_PER_NAME + len(other)
        if steps > _MOST_STEPS:
            break
        score = 2 * _common_length(positions, len(lowered), other) / (len(lowered) + len(other)), other
        if score >= best and name != wanted:
            best, nearest = score, name
    return f"; did you mean `{nearest}`?" if nearest else ""


def _candidates(wanted: str, known: Iterable[str]) -> list[str]:
    """The known names that are worth comparing: those of a similar length and, if they are many, a similar end."""
    shortest, longest = max(len(wanted) // 2, len(wanted) - 15), min(2 * len(wanted) + 2, len(wanted) + 15)
    names = [name for name in islice(known, _MOST_NAMES) if shortest <= len(name) <= longest]
    if _STEPS_PER_NAME * len(names) + sum(map(len, names)) <= _MOST_STEPS:
        return names
    # One slip leaves the start or the end of a name as it was.
    kept = max(len(wanted) // 3, 1)
    head, tail = wanted[:kept], wanted[-kept:]
    return [name for name in names if name[:kept] == head or name[-kept:] == tail]


def _common_length(positions: dict[str, int], length: int, other: str) -> int:
    """The length of the longest common subsequence of `other` and a name of that `length`.

    `positions` has, for each character of the name, a bit for each place where it stands. This is the bit-parallel
    form of the usual table (Allison and Dix, 1986): `row` has a zero bit wherever the table's current row steps up,
    and the addition's carry moves each step down to the first match below it.
    """
    row = all_ones = (1 << length) - 1
    for character in other:
        if character in positions:
            matches = row & positions[character]
            row = (row + matches) | (row - matches)
    return length - (row & all_ones).bit_count()
