"""Regular expressions, which RE2 matches in linear time."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

from pinfold.execution import Execution
from pinfold.packs.bools import BOOL
from pinfold.packs.values.text import width
from pinfold.packs.values.types import STR, value_callable
from pinfold.support.locks import importing

MOST_PATTERN = 2000
_SMALL_BYTES, _LARGE_BYTES = 1 << 19, 1 << 23
"""What RE2 may use for one pattern. A class of Unicode takes a thousand instructions each time that it is repeated."""
_LARGE_NANOSECONDS = 1500
"""To compile an instruction."""
_UNICODE_CLASS = re.compile(r"(\\\\)|\\[pP](?:\{[^}]*\}|.)")
_CLASS_INSTRUCTIONS = 1400


class _Pattern(NamedTuple):
    compiled: Any
    """None if it needs more memory than a small pattern has."""
    nanoseconds: int
    """For a byte of text, at worst."""
    size: int


def _compile(pattern: str, most_bytes: int) -> Any:
    """The compiled pattern, or None if it is too large."""
    with importing():
        import re2

    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = most_bytes, False, True
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        if reason.startswith("pattern too large"):
            return None
        raise ValueError(f"bad pattern: {reason}") from None


def _size(compiled: Any) -> int:
    if compiled is None:
        raise ValueError("bad pattern: it is too large; repeat its parts fewer times")
    return int(compiled.programsize)


@lru_cache(maxsize=256)
def _pattern(pattern: str) -> _Pattern:
    """However large a class is, a match is at only one place in it. So time goes by the pattern with small ones."""
    compiled = _compile(pattern, _SMALL_BYTES)
    if not any(found[1] is None for found in _UNICODE_CLASS.finditer(pattern)):
        return _Pattern(compiled, 10 + 4 * _size(compiled), _size(compiled))
    one, two = (
        _size(_compile(_UNICODE_CLASS.sub(lambda found, class_=each: found[1] or class_, pattern), _SMALL_BYTES))  # type: ignore[misc]
        for each in (r"\d", r"\s")
    )
    classes = max(two - one, 1)  # `\s` is one or two ranges more than `\d`, so this counts them, repeats and all.
    size = compiled.programsize if compiled else one + classes * _CLASS_INSTRUCTIONS // 2
    return _Pattern(compiled, 10 + min(4 * size, 4 * one + 100 * classes), size)


@lru_cache(maxsize=16)
def _large(pattern: str) -> Any:
    return _compile(pattern, _LARGE_BYTES)


def _matches(execution: Execution, text: str, pattern: str) -> bool:
    if len(pattern) > MOST_PATTERN:
        raise ValueError(f"a pattern may not pass the limit of {MOST_PATTERN:,} characters")
    execution.afford(pattern.lower().count("\\p") * 200_000 + len(pattern) * 50)
    compiled, nanoseconds, size = _pattern(pattern)
    if compiled is None:
        execution.require_time(min(size, _LARGE_BYTES // 40) * _LARGE_NANOSECONDS)
        _size(compiled := _large(pattern))
    execution.afford(2000 + len(text) * width(text) * nanoseconds)
    execution.look_at_clock()
    return compiled.search(text) is not None


value_callable("matches", [STR, STR], BOOL, _matches, charged=True)
