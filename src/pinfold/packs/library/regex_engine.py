"""The search for a pattern of Python's, in linear time.

CPython's own engine runs a pattern that can waste only a few steps at each place. RE2 runs any other, on a copy of
the text with one byte for each character. Characters share a byte if the pattern cannot tell them apart. So offsets
are Python's, a class of Unicode is a few bytes, and a lone surrogate is like any other character. The bytes are chosen
to suit RE2's own anchors: a letter of any script gets one that `\\b` takes for a letter, and a newline gets the byte 10
only where an anchor should see it.
"""

from __future__ import annotations

import re
import string
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain
from re import _compiler, _parser  # type: ignore[attr-defined]
from time import thread_time_ns
from typing import Any, NamedTuple

from pinfold.errors import uncatchable
from pinfold.execution import Execution, Provider
from pinfold.packs.library.regex_syntax import FIRST_ATOM, FIRST_GROUP, Outline, backtracking, unsupported
from pinfold.packs.values.exceptions import caught_as
from pinfold.packs.values.patterns import (
    INSTRUCTION_NANOSECONDS,
    LARGE_BYTES,
    MOST_PATTERN,
    SMALL_BYTES,
    TINY_BYTES,
    TINY_SIZE,
    Weighed,
    binding,
    keep,
    program_of,
)
from pinfold.support.locks import fork_safe_lock

Spans = Sequence[tuple[int, int]]
"""Where a match and each of its groups lie. A group that took no part has -1 twice."""
SEARCH, MATCH, FULLMATCH = range(3)
ABSENT = (-1, -1)

_KNOWN_FLAGS = int(re.IGNORECASE | re.LOCALE | re.MULTILINE | re.DOTALL | re.UNICODE | re.VERBOSE | re.ASCII)
_MOST_WASTE = 64
_NEWLINE, _HIDDEN_NEWLINE = 10, 11
_WORD_BYTES = f"{string.digits}_{string.ascii_uppercase}{string.ascii_lowercase}".encode()
_OTHER_BYTES = bytes(sorted(set(range(256)) - {*_WORD_BYTES, _NEWLINE, _HIDDEN_NEWLINE}))
_IS_WORD, _IS_NEWLINE = 1, 2
_LATIN = "".join(map(chr, range(256)))
_MOST_CHARACTERS, _CHARACTER_BYTES = 4096, 128
_LONG_TEXT, _BLOCK, _MOST_SUBJECTS = 256, 1024, 32
_MAY_WARN = re.compile(r"\[\[|--|&&|~~|\|\||\(\?\(|\\g<[^>]*[^a-zA-Z0-9_>]|\\g<[0-9]+_")
_QUIET = fork_safe_lock()


def by_cpython(function: Any, source: str, *operands: Any) -> Any:
    """A call of CPython's parser or compiler, which gives the host no warning. Code sees its error as `re.error`."""
    try:
        if not _MAY_WARN.search(source):
            return function(source, *operands)
        with _QUIET, warnings.catch_warnings(action="ignore"):
            return function(source, *operands)
    except re.error as error:
        raise as_trap(error) from None
    except RecursionError:
        unsupported("groups that are nested so deep")


def as_trap(error: re.error) -> ValueError:
    """An error that a trap can be made from, with the same attributes."""
    made = ValueError(f"bad pattern: {error}")
    vars(made).update(vars(error))
    return caught_as(made, error.with_traceback(None))


class Compiled(Weighed):
    """A pattern that has been checked. `python` may run only in a mode that has `rates`: nanoseconds a character."""

    __slots__ = ("key", "names", "outline", "python", "rates")

    def __init__(self, execution: Execution, source: str, flags: int) -> None:
        if len(source) > MOST_PATTERN:
            raise uncatchable(ValueError(f"a pattern may not pass the limit of {MOST_PATTERN:,} characters"))
        if flags & ~_KNOWN_FLAGS:
            unsupported("these flags")
        execution.afford(50_000 + len(source) * 10_000)
        tree = by_cpython(_parser.parse, source, flags)
        self.outline = outline = Outline(execution, tree)
        execution.afford(outline.class_span * 500)
        self.python: re.Pattern[str] = by_cpython(_compiler.compile, source, flags)
        self.names = dict(self.python.groupindex)
        self.key = source, flags, "matcher"
        loose, exact = (backtracking(tree, 1, is_sure)[0] * outline.class_steps for is_sure in (True, False))
        self.rates = [10 + 8 * int(waste) if waste <= _MOST_WASTE else 0 for waste in (loose, loose, exact)]
        super().__init__(2048 + len(source) * 400 + self.python.__sizeof__() + 4 * len(outline.advancing or ""))
        execution.allocate(self.weight)


def compiled(execution: Execution, key: tuple[str, int]) -> Compiled:
    """The pattern with that text and those flags."""
    return execution.patterns.get(key) or keep(execution, key, Compiled(execution, *key))


class _UnknownCharacterError(Exception):
    pass


class _Table(dict[int, int]):
    """The byte for each character that has been met."""

    def __missing__(self, code: int) -> int:
        raise _UnknownCharacterError


class _Program(NamedTuple):
    """An outline as RE2 runs it. `groups` has Python's number for each of RE2's, unless they are the same."""

    run: Any
    groups: list[int] | None
    rate: int
    weight: int


class _Matcher(Weighed):
    """A pattern for the texts whose characters are of some kinds. It never changes, so threads may share it.

    A kind has a bit for each atom that accepts it, above `_IS_WORD` and `_IS_NEWLINE`.
    """

    __slots__ = ("advancing", "anchors", "atoms", "codes", "kinds", "latin", "main", "table")
    advancing: _Program | None
    main: _Program

    def __init__(self, execution: Execution, pattern: Compiled, text: str, earlier: _Matcher | None) -> None:
        outline = pattern.outline
        if earlier is None:
            paused = execution.pause()
            binding()
            execution.resume(paused)
            execution.afford(outline.class_span * 500 + len(outline.atoms) * 30_000)
        self.atoms: list[re.Pattern[str]] = earlier.atoms if earlier else outline.compiled_atoms()
        anchor = binding().RE2.Anchor
        self.anchors = anchor.UNANCHORED, anchor.ANCHOR_START, anchor.ANCHOR_BOTH
        text = "" if text.isascii() else text
        execution.afford(len(text) * 40)
        characters: set[str] = set(_LATIN)
        for start in range(0, len(text), _MOST_CHARACTERS):
            before = len(characters)
            characters.update(text[start : start + _MOST_CHARACTERS])
            execution.afford((len(characters) - before) * 500, (len(characters) - before) * 3 * _CHARACTER_BYTES)
        known = earlier.kinds if earlier else {}
        self.kinds: dict[str, int] = self._kinds(execution, pattern, "".join(characters.difference(known)))
        self.kinds |= {each: known[each] for each in characters.intersection(known)}
        codes = None
        if earlier and len(known) < _MOST_CHARACTERS:
            codes = _codes(outline, {*earlier.codes, *self.kinds.values()})
            self.kinds |= known if codes else {}
        self.codes: dict[int, int] = (
            codes or _codes(outline, set(self.kinds.values())) or unsupported("so many different characters")
        )
        execution.afford(len(self.kinds) * 200)
        self.table = _Table({ord(each): self.codes[kind] for each, kind in self.kinds.items()})
        self.latin = bytes(map(self.table.__getitem__, range(256)))
        if earlier and earlier.codes == self.codes:
            self.main, self.advancing = earlier.main, earlier.advancing
        else:
            self.main = self._program(execution, outline, outline.text, 1)
            copies = len(outline.advancing or "") // max(len(outline.text), 1) + 1
            self.advancing = self._program(execution, outline, outline.advancing, copies) if outline.advancing else None
        weight = len(self.kinds) * (2 * _CHARACTER_BYTES + len(self.atoms) // 7) + pattern.weight
        super().__init__(weight + sum(each.weight for each in (self.main, self.advancing) if each))
        execution.allocate(self.weight)

    def encode(self, text: str) -> bytes:
        """The text's bytes. A block that is all Latin-1 is converted thirty times as fast as another."""
        blocks = []
        for start in range(0, len(text), _BLOCK):
            block = text[start : start + _BLOCK]
            try:
                blocks.append(block.encode("latin-1").translate(self.latin))
            except UnicodeEncodeError:
                blocks.append(block.translate(self.table).encode("latin-1"))
        return b"".join(blocks)

    def _kinds(self, execution: Execution, pattern: Compiled, characters: str) -> dict[str, int]:
        outline, kinds = pattern.outline, dict.fromkeys(characters, 0)
        tests = {4 << index: atom for index, atom in enumerate(self.atoms)}
        if outline.anchors & {"AT_BOUNDARY", "AT_NON_BOUNDARY"}:
            tests[_IS_WORD] = re.compile(r"\w", pattern.python.flags & re.ASCII)
        execution.allocate(len(characters) * len(tests) // 7)
        for bit, test in tests.items():
            execution.afford(500 + len(characters) * (200 + 8 * outline.class_steps))
            for character in test.findall(characters):
                kinds[character] |= bit
        if "\n" in kinds:
            kinds["\n"] |= _IS_NEWLINE
        return kinds

    def _program(self, execution: Execution, outline: Outline, text: str, copies: int) -> _Program:
        execution.afford(len(self.atoms) * len(self.codes) * 400)
        groups = [ord(each) - FIRST_GROUP for each in text if ord(each) >= FIRST_GROUP]
        pieces = {FIRST_GROUP + group: "(" for group in groups}
        for index in range(len(self.atoms)):
            members = {code for kind, code in self.codes.items() if kind & 4 << index}
            members |= {_NEWLINE} if _HIDDEN_NEWLINE in members else set()
            listed = "".join(f"\\x{code:02x}" for code in sorted(members))
            pieces[FIRST_ATOM + index] = f"[{listed}]" if listed else r"[^\x00-\xff]"
        longest = max(map(len, pieces.values()), default=1)
        execution.afford(50_000 + len(text) * longest * 50, len(text) * longest * 2)
        source, size = text.translate(pieces).encode(), outline.size * copies
        for weight in (TINY_BYTES, SMALL_BYTES, LARGE_BYTES)[size > TINY_SIZE :]:
            instructions = min(size * (2 + longest // 8), weight // 16)
            execution.afford(instructions * INSTRUCTION_NANOSECONDS + size * size)  # As `a{0,999}`, it is quadratic.
            if program := program_of(source, weight, on_bytes=True):
                is_in_order = groups == list(range(1, len(outline.closing) + 1))
                # Each thread of RE2's simulation has its own copy of the groups.
                threads = min(program.ProgramSize(), 2 * size + 4)
                rate = 20 + program.ProgramSize() * 4 + threads * (4 + len(groups))
                weight += len(source) * 2 + threads * len(groups) * 32
                return _Program(program.Match, None if is_in_order else groups, rate, weight)
        unsupported("so large a pattern; repeat its parts fewer times")


def _codes(outline: Outline, kinds: set[int]) -> dict[int, int] | None:
    """A byte for each kind, or None if there are too few."""
    words = sorted(kind for kind in kinds if kind & _IS_WORD)
    others = sorted(kind for kind in kinds if not kind & (_IS_WORD | _IS_NEWLINE))
    spare = _OTHER_BYTES if words else _OTHER_BYTES + _WORD_BYTES
    if len(words) > len(_WORD_BYTES) or len(others) > len(spare):
        return None
    newline = _HIDDEN_NEWLINE if "AT_END" in outline.anchors and not _sees_lines(outline) else _NEWLINE
    codes = dict(chain(zip(words, _WORD_BYTES, strict=False), zip(others, spare, strict=False)))
    return codes | {kind: newline for kind in kinds if kind & _IS_NEWLINE}


def _sees_lines(outline: Outline) -> bool:
    return "AT_END_LINE" in outline.anchors or "AT_BEGINNING_LINE" in outline.anchors


_SUBJECTS = Provider("subjects", lambda execution: {})
"""The latest long text of each pattern, with its end and its bytes, so that a scanner's loop converts it once."""


def _subject(execution: Execution, pattern: Compiled, text: str, end: int) -> tuple[_Matcher, bytes]:
    """The text up to `end` as bytes, and the matcher that reads them."""
    matcher = execution.patterns.get(pattern.key)
    if end <= _LONG_TEXT:
        return _converted(execution, pattern, matcher, text[:end])
    recent = execution.provide(_SUBJECTS)
    last = recent.get(pattern.key)
    if last and matcher and last[0] is text and last[1] == end and last[2] is matcher.codes:
        return matcher, last[3]
    execution.allocate(end * 4 if end < len(text) else 0)
    matcher, data = _converted(execution, pattern, matcher, text[:end])
    if len(recent) >= _MOST_SUBJECTS or sum(len(each[0]) for each in recent.values()) > execution.room // 16:
        recent.clear()
    recent[pattern.key] = text, end, matcher.codes, data
    return matcher, data


def _converted(execution: Execution, pattern: Compiled, matcher: Any, text: str) -> tuple[_Matcher, bytes]:
    matcher = matcher or keep(execution, pattern.key, _Matcher(execution, pattern, text, None))
    if text.isascii():
        execution.afford(len(text) * 3, len(text) * 2)
        data = text.encode().translate(matcher.latin)
    else:
        execution.afford(len(text) * 100, len(text) * 3)
        try:
            data = matcher.encode(text)
        except _UnknownCharacterError:
            matcher = keep(execution, pattern.key, _Matcher(execution, pattern, text, matcher))
            data = matcher.encode(text)
    outline = pattern.outline
    if "AT_END" in outline.anchors:
        if _sees_lines(outline) and text.find("\n", 0, -1) >= 0:
            unsupported("a `$` without MULTILINE beside an anchor with it, on a text of several lines")
        data = data[:-1] + b"\n" if text.endswith("\n") else data
    if not text and outline.may_be_empty and "AT_NON_BOUNDARY" in outline.anchors:
        unsupported(r"`\B` on an empty text, where versions of Python differ")
    return matcher, data


def _run(execution: Execution, pattern: Compiled, program: Any, anchor: Any, data: bytes, start: int) -> Any:
    """One search by RE2, which pays for its call. The caller pays for the distance that it advances.

    RE2 may read far past that, and does not say how far. The clock bounds it; with no time limit, it costs fuel.
    """
    run, groups, rate, _ = program
    execution.require_time((len(data) - start) * rate)
    if execution.limits.seconds is None and len(data) - start > _LONG_TEXT:
        began = thread_time_ns()
        spans = run(anchor, data, start, len(data))
        execution.afford(max(thread_time_ns() - began - 20_000 - max(spans[0][1] - start, 0) * rate, 0))
    else:
        spans = run(anchor, data, start, len(data))
    if spans[0][0] < 0:
        execution.afford(2000)
        return None
    execution.afford(2000 + len(spans) * 100 + (spans[0][1] - start) * rate)
    if groups is None:
        return spans
    merged = [spans[0], *[ABSENT] * pattern.python.groups]
    for group, span in zip(groups, spans[1:], strict=True):
        merged[group] = merged[group] if span == ABSENT else span
    return merged


def find(execution: Execution, pattern: Compiled, mode: int, text: str, start: int, end: int) -> Spans | None:
    """The first match between two offsets, which lie within the text."""
    if rate := pattern.rates[mode]:
        if end - start > _LONG_TEXT:
            execution.require_time((end - start) * rate)
        python = pattern.python
        found = (python.search, python.match, python.fullmatch)[mode](text, start, end)
        reached = found.end() if found else end if mode == SEARCH else start
        execution.afford(600 + (max(reached - start, 0) + 1) * rate)
        return found.regs if found else None
    if start > end:
        return unsupported("a `pos` after `endpos`") if mode != SEARCH else None
    matcher, data = _subject(execution, pattern, text, end)
    spans: Spans | None = _run(execution, pattern, matcher.main, matcher.anchors[mode], data, start)
    if spans is None and mode == SEARCH:
        execution.charge((end - start) * matcher.main.rate >> 5)
    return spans


def find_each(execution: Execution, pattern: Compiled, text: str, start: int, end: int) -> Iterator[Spans]:
    """The matches that do not overlap. Each step pays for itself."""
    if rate := pattern.rates[SEARCH]:
        execution.require_time((end - start) * rate)
        for found in pattern.python.finditer(text, start, end):
            spans = found.regs
            execution.afford(300 + len(spans) * 50 + (spans[0][1] - start + 1) * rate)
            start = spans[0][1]
            yield spans
            if end - start > _LONG_TEXT:
                execution.require_time((end - start) * rate)
        execution.charge(max(end - start, 0) * rate >> 5)
        return
    matcher, data = _subject(execution, pattern, text, end)
    main, (anywhere, here, _) = matcher.main, matcher.anchors
    while start <= end:
        spans = _run(execution, pattern, main, anywhere, data, start)
        if spans is None:
            execution.charge((end - start) * main.rate >> 5)
            return
        yield spans
        first, start = spans[0]
        if first == start:
            if pattern.outline.advancing is None and start < end:
                unsupported("a search past an empty match of a pattern with so many ways to be empty")
            if matcher.advancing and (spans := _run(execution, pattern, matcher.advancing, here, data, start)):
                yield spans
                start = spans[0][1]
            else:
                start += 1
