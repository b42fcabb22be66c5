"""The values of the module `re`: flags, patterns and matches, and the form in which the host gets a match."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from pinfold.execution import Execution
from pinfold.packs.library.regex_engine import Spans
from pinfold.packs.values.internals import Internal


class Flags(Internal):
    """One flag or several. It equals its number, and prints by name."""

    __slots__ = ("bits",)
    kind = "RegexFlag"
    python_class = re.RegexFlag

    def __init__(self, bits: int) -> None:
        self.bits = bits

    def exported(self, execution: Execution) -> Any:
        return re.RegexFlag(self.bits)

    def prepare(self, clean: Callable[[Any], tuple[Any, int]]) -> int:
        return 128

    def equals(self, other: Any) -> bool:
        number = other.bits if type(other) is Flags else other
        return type(number) in (int, bool, float) and bool(number == self.bits)

    __eq__ = equals

    def __hash__(self) -> int:
        return self.bits

    def truth(self) -> bool:
        return self.bits != 0

    def __repr__(self) -> str:
        return repr(re.RegexFlag(self.bits))


class Pattern(Internal):
    """What `re.compile` gives. The compiled form stays in the formula's cache, under `key`."""

    __slots__ = ("flags", "key", "shown")
    kind = "re.Pattern"
    python_class = re.Pattern

    def __init__(self, key: tuple[str, int], python: re.Pattern[str]) -> None:
        self.key = key
        self.flags = python.flags
        self.shown = repr(python)

    def prepare(self, clean: Callable[[Any], tuple[Any, int]]) -> int:
        return len(self.shown) * 10

    def equals(self, other: Any) -> bool:
        return type(other) is Pattern and (self.key[0], self.flags) == (other.key[0], other.flags)

    __eq__ = equals

    def __hash__(self) -> int:
        return hash((self.key[0], self.flags))

    def __repr__(self) -> str:
        return self.shown


def span_of(match: Match | MatchResult, group: Any) -> tuple[int, int]:
    """Where the group with that number or name lies."""
    index = match.names.get(group, -1) if type(group) is str else group
    if type(index) not in (int, bool) or not 0 <= index < len(match.regs):
        raise IndexError("no such group")
    return match.regs[index]


def _shown(match: Match | MatchResult) -> str:
    start, end = match.regs[0]
    return f"<re.Match object; span=({start}, {end}), match={match.string[start:end]!r:.50}>"


class Match(Internal):
    """A match. `key` is that of its pattern, and `names` has the number of each named group."""

    __slots__ = ("endpos", "key", "names", "pos", "regs", "string")
    kind = "re.Match"
    python_class = re.Match

    def __init__(
        self, key: tuple[str, int], names: dict[str, int], string: str, pos: int, endpos: int, regs: Spans
    ) -> None:
        self.key = key
        self.names = names
        self.string = string
        self.pos = pos
        self.endpos = endpos
        self.regs = regs

    def exported(self, execution: Execution) -> MatchResult:
        execution.afford(2000, 256 + len(self.regs) * 8)
        return MatchResult(self.string, tuple(self.regs), MappingProxyType(self.names), self.pos, self.endpos)

    def prepare(self, clean: Callable[[Any], tuple[Any, int]]) -> int:
        start, end = self.regs[0]
        return 400 + (end - start) * (4 if self.string.isascii() else 40)

    __repr__ = _shown


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class MatchResult:
    """A match as the host gets it: read-only, with the methods of `re.Match` that read groups."""

    string: str
    regs: tuple[tuple[int, int], ...]
    names: Mapping[str, int]
    pos: int
    endpos: int

    def span(self, group: int | str = 0, /) -> tuple[int, int]:
        return span_of(self, group)

    def start(self, group: int | str = 0, /) -> int:
        return span_of(self, group)[0]

    def end(self, group: int | str = 0, /) -> int:
        return span_of(self, group)[1]

    def _text(self, group: int | str, default: Any = None) -> Any:
        start, end = span_of(self, group)
        return default if start < 0 else self.string[start:end]

    def __getitem__(self, group: int | str) -> Any:
        return self._text(group)

    def group(self, first: int | str = 0, /, *more: int | str) -> Any:
        return tuple(map(self._text, (first, *more))) if more else self._text(first)

    def groups(self, default: Any = None) -> tuple[Any, ...]:
        return tuple(self._text(group, default) for group in range(1, len(self.regs)))

    def groupdict(self, default: Any = None) -> dict[str, Any]:
        return {name: self._text(name, default) for name in self.names}

    __repr__ = _shown
