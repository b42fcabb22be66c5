"""Regular expressions, which RE2 matches in linear time: `matches`, and each formula's cache of compiled patterns."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from pinfold.execution import Execution, Traced
from pinfold.packs.bools import BOOL
from pinfold.packs.values.text import width
from pinfold.packs.values.types import STR, value_callable
from pinfold.support.locks import fork_safe_lock, importing

MOST_PATTERN = 2000
MOST_KEPT_BYTES = 64 << 20
"""In one cache. It also holds no more than the memory limit."""
TINY_BYTES, SMALL_BYTES, LARGE_BYTES = 1 << 16, 1 << 19, 1 << 23
"""What RE2 may use for one pattern. A class of Unicode takes a thousand instructions each time that it is repeated."""
TINY_SIZE = 64
"""The instructions of a pattern for whose automata `TINY_BYTES` is room enough."""
INSTRUCTION_NANOSECONDS = 1500
"""To compile an instruction."""
_UNICODE_CLASS = re.compile(r"(\\\\)|\\[pP](?:\{[^}]*\}|.)")
_CLASS_INSTRUCTIONS = 1400
_KEEPING = fork_safe_lock()
_TOTAL = object()
"""The key under which a cache has the sum of its weights."""


class Weighed(Traced):
    """A stand-in for `weight` bytes that a count of live memory could not find."""

    __slots__ = ("weight",)

    def __init__(self, weight: int) -> None:
        self.weight = weight

    def __sizeof__(self) -> int:
        return self.weight


_W = TypeVar("_W", bound=Weighed)


def keep(execution: Execution, key: Any, entry: _W) -> _W:
    """Put an entry in the formula's cache, and give it. The cache always has room for one.

    Victims are scattered, since dropping the oldest would miss every time on a cycle of one pattern too many.
    """
    cache, room = execution.patterns, min(MOST_KEPT_BYTES, execution.limits.amount("memory"))
    execution.afford(len(cache) * 20)
    with _KEEPING:
        total = cache.pop(_TOTAL, 0) + entry.weight - (cache.pop(key).weight if key in cache else 0)
        keys = list(cache) if total > room else []
        while total > room and keys:
            total -= cache.pop(keys.pop(hash((key, len(keys))) % len(keys))).weight
        cache[key], cache[_TOTAL] = entry, total
    return entry


def binding() -> Any:
    """RE2's own class and its options. The functions around them keep a cache for the whole process."""
    with importing():
        import re2

    return re2._re2


def program_of(source: bytes, most_bytes: int, on_bytes: bool = False) -> Any:
    """The compiled pattern, or None if it is too large. Only one that works `on_bytes` has groups."""
    engine = binding().RE2
    options = engine.Options()
    options.max_mem, options.log_errors, options.never_capture = most_bytes, False, not on_bytes
    if on_bytes:
        options.encoding = engine.Options.Encoding.LATIN1
    program = engine(source, options)
    if program.ok():
        return program
    reason = program.error().decode(errors="replace")
    if reason.startswith("pattern too large"):
        return None
    raise ValueError(f"bad pattern: {reason}")


class _Test(Weighed):
    """A pattern of `matches`. `nanoseconds` are for a byte of text, at worst."""

    __slots__ = ("anywhere", "nanoseconds", "program")

    def __init__(self, program: Any, nanoseconds: int, weight: int) -> None:
        super().__init__(weight)
        self.program = program
        self.nanoseconds = nanoseconds
        self.anywhere = binding().RE2.Anchor.UNANCHORED


def _size(program: Any) -> int:
    if program is None:
        raise ValueError("bad pattern: it is too large; repeat its parts fewer times")
    return int(program.ProgramSize())


def _compile(execution: Execution, pattern: str, most_bytes: int) -> Any:
    execution.afford(20_000 + pattern.lower().count("\\p") * 200_000 + len(pattern) * 50)
    program = program_of(pattern.encode(), most_bytes)
    execution.charge((program.ProgramSize() if program else most_bytes // 40) * 8)
    return program


def _test_of(execution: Execution, pattern: str) -> _Test:
    """However large a class is, a match is at only one place in it. So time goes by the pattern with small ones."""
    if len(pattern) > MOST_PATTERN:
        raise ValueError(f"a pattern may not pass the limit of {MOST_PATTERN:,} characters")
    paused = execution.pause()
    binding()
    execution.resume(paused)
    if not any(found[1] is None for found in _UNICODE_CLASS.finditer(pattern)):
        program, weight = _compile(execution, pattern, TINY_BYTES), TINY_BYTES
        if program is None or _size(program) > TINY_SIZE:
            program, weight = _compile(execution, pattern, SMALL_BYTES), SMALL_BYTES
        return _Test(program, 10 + 4 * _size(program), weight)
    program, weight = _compile(execution, pattern, SMALL_BYTES), SMALL_BYTES
    one, two = (_size(_compile(execution, _with_class(pattern, each), SMALL_BYTES)) for each in (r"\d", r"\s"))
    classes = max(two - one, 1)  # `\s` is one or two ranges more than `\d`, so this counts them, repeats and all.
    size = _size(program) if program else one + classes * _CLASS_INSTRUCTIONS // 2
    if program is None:
        execution.require_time(min(size, LARGE_BYTES // 40) * INSTRUCTION_NANOSECONDS)
        _size(program := _compile(execution, pattern, weight := LARGE_BYTES))
    return _Test(program, 10 + min(4 * size, 4 * one + 100 * classes), weight)


def _with_class(pattern: str, small: str) -> str:
    return _UNICODE_CLASS.sub(lambda found: found[1] or small, pattern)


def test_for(execution: Execution, pattern: str) -> _Test:
    test = execution.patterns.get(pattern) if len(pattern) <= MOST_PATTERN else None
    return test or keep(execution, pattern, _test_of(execution, pattern))


def _matches(execution: Execution, text: str, pattern: str) -> bool:
    test = test_for(execution, pattern)
    execution.afford(2000 + len(pattern) + len(text) * width(text) * test.nanoseconds)
    execution.look_at_clock()
    data = text.encode()
    return bool(test.program.Match(test.anywhere, data, 0, len(data))[0][0] >= 0)


MATCHES = value_callable("matches", [STR, STR], BOOL, _matches, charged=True)
