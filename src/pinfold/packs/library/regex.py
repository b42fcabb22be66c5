"""The module `re`: its functions and flags, and the methods of patterns and matches."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NoReturn

from pinfold.errors import uncatchable
from pinfold.execution import Execution
from pinfold.packs.builtins import Trait
from pinfold.packs.generals import constant, general, synonym
from pinfold.packs.library.regex_engine import (
    FULLMATCH,
    MATCH,
    SEARCH,
    Compiled,
    Spans,
    by_cpython,
    compiled,
    find,
    find_each,
)
from pinfold.packs.library.regex_syntax import unsupported
from pinfold.packs.library.regex_values import Flags, Match, Pattern, span_of
from pinfold.packs.values.internals import Failure, Function, Lazy, kind_of
from pinfold.packs.values.iterators import index_of
from pinfold.packs.values.text import join, width
from pinfold.packs.values.types import DICT, LIST, STR, TUPLE
from pinfold.packs.words import W64

Key = tuple[str, int]
Template = list[str | int]
"""A replacement, as literal texts and the numbers of groups."""

_END = 2**63 - 1
_TEXT_BYTES = 96
"""A short string, and its place in a list."""
_FRESH: dict[str, Any] = {"traits": Trait.FRESH}
_function = partial(general, feature="strings", needs=("re2", "regex"))
_of_pattern = partial(general, feature="strings", on=[Pattern])
_of_match = partial(general, feature="strings", on=[Match])


# Flags and classes

_flags = cache(Flags)
"""Each of the few combinations exists once, as `is` expects."""
for _name in ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "UNICODE", "VERBOSE", "NOFLAG", *"AIMSUX"):
    constant(f"re.{_name}", _flags(int(getattr(re, _name))), "strings")


def _bits(flags: Any) -> int:
    return flags.bits if type(flags) is Flags else index_of(flags)


def _combine(operation: Callable[[int, int], int], execution: Execution, first: Any, second: Any, /) -> Any:
    """Flags and a number give a number, since the front end may already have typed the result as one."""
    execution.afford(300, 64)
    bits = operation(_bits(first), _bits(second))
    return _flags(bits) if type(first) is type(second) else bits


for _spelling, _operation in {"|": operator.or_, "&": operator.and_, "^": operator.xor}.items():
    for _at in (0, 1):
        general(_spelling, on=[Flags], at=_at)(partial(_combine, _operation))


def _uncallable(name: str, /, *_: Any, **__: Any) -> NoReturn:
    raise TypeError(f"cannot create '{name}' instances")


general("re.Pattern", "strings", cls=re.Pattern)(partial(_uncallable, "re.Pattern"))
general("re.Match", "strings", cls=re.Match)(partial(_uncallable, "re.Match"))


@general("re.error", "", cls=re.error)
def _error(execution: Execution, msg: Any) -> Failure:
    execution.allocate(256)
    return Failure(re.error, (msg,))


synonym("re.PatternError", "re.error")


# Searching


def _key(pattern: Any, flags: Any) -> Key:
    if type(pattern) is str:
        return pattern, flags if type(flags) is int else _bits(flags)
    if type(pattern) is not Pattern:
        raise TypeError("first argument must be string or compiled pattern")
    if _bits(flags):
        raise ValueError("cannot process flags argument with a compiled pattern")
    return pattern.key


def _bounds(string: Any, pos: Any = 0, endpos: Any = _END) -> tuple[int, int]:
    """The offsets between which a search runs."""
    if type(string) is not str:
        raise TypeError(f"expected string or bytes-like object, got '{kind_of(string)}'")
    if endpos is _END and type(pos) is int and 0 <= pos <= len(string):
        return pos, len(string)
    return min(max(index_of(pos), 0), len(string)), min(max(index_of(endpos), 0), len(string))


@_function("re.compile", stand_ins={})
def _compile(execution: Execution, pattern: Any, flags: Any = 0) -> Pattern:
    key = _key(pattern, flags)
    if type(pattern) is Pattern:
        return pattern
    python = compiled(execution, key).python
    execution.afford(2000, 512 + min(len(key[0]), 200) * 10)
    return Pattern(key, python)


def _first(mode: int, execution: Execution, key: Key, string: Any, pos: Any = 0, endpos: Any = _END) -> Match | None:
    pattern = compiled(execution, key)
    start, end = _bounds(string, pos, endpos)
    spans = find(execution, pattern, mode, string, start, end)
    if spans is None:
        return None
    execution.allocate(128 + len(spans) * 128)
    return Match(key, pattern.names, string, start, end, spans)


def _matches(execution: Execution, key: Key, pattern: Compiled, string: str, start: int, end: int) -> Iterator[Match]:
    for spans in find_each(execution, pattern, string, start, end):
        execution.allocate(128 + len(spans) * 128)
        yield Match(key, pattern.names, string, start, end, spans)


def _iterate(execution: Execution, key: Key, string: Any, pos: Any = 0, endpos: Any = _END) -> Lazy:
    pattern = compiled(execution, key)
    execution.afford(1000, 2048)
    return Lazy(_matches(execution, key, pattern, string, *_bounds(string, pos, endpos)), 6)


def _at_once(execution: Execution, pattern: Compiled, string: str, texts: int, added: int = 0) -> int:
    """Pay for CPython to go through all the matches in one call, and give the bytes paid; or 0 if it may not.

    Each match makes that many texts, and `added` bytes.
    """
    rate, length = pattern.rates[SEARCH], len(string) + 1
    count = 2 * length if pattern.outline.may_be_empty else length
    size = count * (texts * _TEXT_BYTES + added) + length * (texts + 1) * width(string)
    nanoseconds = 500 + length * rate + count * (texts * 40 + added)
    if not rate or size > execution.memory or nanoseconds > 200_000_000:
        return 0
    execution.afford(nanoseconds, size)
    return size


def _texts(execution: Execution, string: str, spans: Spans, default: Any) -> list[Any]:
    size = sum([end - start for start, end in spans]) * (1 if string.isascii() else 4)
    execution.afford(200 + len(spans) * 150 + size, size + (len(spans) + 1) * _TEXT_BYTES)
    return [default if start < 0 else string[start:end] for start, end in spans]


def _find_all(execution: Execution, key: Key, string: Any, pos: Any = 0, endpos: Any = _END) -> list[Any]:
    pattern = compiled(execution, key)
    start, end = _bounds(string, pos, endpos)
    groups = pattern.python.groups
    texts = groups + 1 if groups > 1 else 1
    if paid := _at_once(execution, pattern, string, texts):
        found = pattern.python.findall(string, start, end)
        execution.memory += max(paid - (len(found) * _TEXT_BYTES + len(string) * width(string)) * texts, 0)
        return found
    found, character_bytes = [], width(string)
    for spans in find_each(execution, pattern, string, start, end):
        if groups > 1:
            found.append(tuple(_texts(execution, string, spans[1:], "")))
        else:
            first, last = spans[groups]
            execution.allocate(_TEXT_BYTES + (last - first) * character_bytes)
            found.append(string[first:last])
    return found


def _some(execution: Execution, pattern: Compiled, string: str, count: int) -> Iterator[Spans]:
    """The first `count` matches, where 0 stands for all."""
    matches = find_each(execution, pattern, string, 0, len(string))
    return islice(matches, max(count, 0)) if count else matches


def _split(execution: Execution, key: Key, string: Any, maxsplit: Any = 0) -> list[Any]:
    pattern, count = compiled(execution, key), index_of(maxsplit)
    _bounds(string)
    texts = pattern.python.groups + 1
    if paid := _at_once(execution, pattern, string, texts):
        parts = pattern.python.split(string, count)
        execution.memory += max(paid - len(parts) * _TEXT_BYTES - len(string) * width(string) * texts, 0)
        return parts
    execution.afford(len(string), len(string) * width(string))
    parts, passed = [], 0
    for spans in _some(execution, pattern, string, count):
        execution.allocate(_TEXT_BYTES)
        parts.append(string[passed : spans[0][0]])
        if texts > 1:
            parts += _texts(execution, string, spans[1:], None)
        passed = spans[0][1]
    parts.append(string[passed:])
    return parts


# Replacing


def _template(execution: Execution, pattern: Compiled, text: Any) -> Template:
    if type(text) is not str:
        raise TypeError(f"decoding to str: need a bytes-like object, {kind_of(text)} found")
    execution.afford(len(text))
    if "\\" not in text:
        return [text]
    execution.afford(3000 + len(text) * 1000, len(text) * 128)
    if text.count("\\g<") * len(text) > 10**7:
        unsupported("so long a template")
    parsed = by_cpython(_parser.parse_template, text, pattern.python)
    if type(parsed) is tuple:  # Before Python 3.12 the groups come apart from the literals.
        groups, parsed = parsed
        for index, group in groups:
            parsed[index] = group
    return [each for each in parsed if each != ""]


def _fill(execution: Execution, pieces: list[str], template: Template, string: str, spans: Spans) -> None:
    """Add the pieces of a template for one match."""
    start, end = spans[0]
    size = len(template) * (_TEXT_BYTES + (end - start) * (1 if string.isascii() else 4))
    execution.afford(size, size)
    for each in template:
        pieces.append(each if isinstance(each, str) else string[spans[each][0] : spans[each][1]])


def _replace(execution: Execution, key: Key, repl: Any, string: Any, count: Any = 0) -> tuple[str, int]:
    pattern, count = compiled(execution, key), index_of(count)
    is_function = issubclass(type(repl), Function)
    if not is_function and callable(repl):
        raise uncatchable(TypeError(f"a value of type {kind_of(repl)} cannot be called"))
    template = [] if is_function else _template(execution, pattern, repl)
    _, end = _bounds(string)
    is_literal = not is_function and "\\" not in repl
    if is_literal and (paid := _at_once(execution, pattern, string, 1, (len(repl) + 1) * width(repl, string))):
        result = pattern.python.subn(repl, string, count)
        execution.memory += max(paid - result[0].__sizeof__(), 0)
        return result
    execution.afford(end, end * width(string))
    pieces: list[str] = []
    passed = made = 0
    for spans in _some(execution, pattern, string, count):
        execution.allocate(_TEXT_BYTES + len(spans) * 128 if is_function else _TEXT_BYTES)
        pieces.append(string[passed : spans[0][0]])
        if is_literal:
            pieces.append(repl)
        elif not is_function:
            _fill(execution, pieces, template, string, spans)
        elif (piece := repl(execution, Match(key, pattern.names, string, 0, end, spans))) is not None:
            pieces.append(piece)
        passed, made = spans[0][1], made + 1
    pieces.append(string[passed:])
    return join(execution, "", pieces), made


@_function("re.subn", gives=TUPLE, takes_functions=(1, "repl"), subject=2, stand_ins={1: "", 2: " "})
def _subn(execution: Execution, pattern: Any, repl: Any, string: Any, count: Any = 0, flags: Any = 0) -> Any:
    return _replace(execution, _key(pattern, flags), repl, string, count)


@_function("re.sub", gives=STR, takes_functions=(1, "repl"), subject=2, stand_ins={1: "", 2: " "})
def _sub(execution: Execution, pattern: Any, repl: Any, string: Any, count: Any = 0, flags: Any = 0) -> str:
    return _replace(execution, _key(pattern, flags), repl, string, count)[0]


@_of_pattern(".subn", gives=TUPLE, takes_functions=(1, "repl"), subject=2)
def _pattern_subn(execution: Execution, pattern: Pattern, /, repl: Any, string: Any, count: Any = 0) -> Any:
    return _replace(execution, pattern.key, repl, string, count)


@_of_pattern(".sub", gives=STR, takes_functions=(1, "repl"), subject=2)
def _pattern_sub(execution: Execution, pattern: Pattern, /, repl: Any, string: Any, count: Any = 0) -> str:
    return _replace(execution, pattern.key, repl, string, count)[0]


@_function("re.split", gives=LIST, subject=1, stand_ins={1: " "}, **_FRESH)
def _module_split(execution: Execution, pattern: Any, string: Any, maxsplit: Any = 0, flags: Any = 0) -> Any:
    return _split(execution, _key(pattern, flags), string, maxsplit)


@_of_pattern(".split", gives=LIST)
def _pattern_split(execution: Execution, pattern: Pattern, /, string: Any, maxsplit: Any = 0) -> Any:
    return _split(execution, pattern.key, string, maxsplit)


def _declare_search(name: str, action: Callable[..., Any], **fields: Any) -> None:
    """Declare a function of the module, and the method of that name."""

    @_function(f"re.{name}", subject=1, stand_ins={1: " "}, **fields, **_FRESH)
    def function(execution: Execution, pattern: Any, string: Any, flags: Any = 0) -> Any:
        return action(execution, _key(pattern, flags), string)

    @_of_pattern(f".{name}", subject=1, **fields, **_FRESH)
    def method(execution: Execution, pattern: Pattern, /, string: Any, pos: Any = 0, endpos: Any = _END) -> Any:
        return action(execution, pattern.key, string, pos, endpos)


for _name, _mode in {"search": SEARCH, "match": MATCH, "fullmatch": FULLMATCH}.items():
    _declare_search(_name, partial(_first, _mode))
_declare_search("finditer", _iterate)
_declare_search("findall", _find_all, gives=LIST)


@general("re.escape", "strings", STR)
def _escape(execution: Execution, pattern: Any) -> str:
    if type(pattern) is not str:
        raise TypeError(f"decoding to str: need a bytes-like object, {kind_of(pattern)} found")
    execution.afford(300 + len(pattern) * 100, len(pattern) * 3 * width(pattern))
    return re.escape(pattern)


_of_pattern("@pattern")(lambda execution, pattern, /: pattern.key[0])
_of_pattern("@flags")(lambda execution, pattern, /: pattern.flags)
_of_pattern("@groups")(lambda execution, pattern, /: compiled(execution, pattern.key).python.groups)


# Matches


@_of_match("[]")
def _item(execution: Execution, match: Match, group: Any, /) -> str | None:
    start, end = span_of(match, group)
    size = (end - start) * (1 if match.string.isascii() else 4)
    execution.afford(200 + size, _TEXT_BYTES + size)
    return None if start < 0 else match.string[start:end]


@_of_match(".group", **_FRESH)
def _group(execution: Execution, match: Match, first: Any = 0, /, *more: Any) -> Any:
    if not more:
        return _item(execution, match, first)
    return tuple([_item(execution, match, each) for each in (first, *more)])


@_of_match(".groups", gives=TUPLE)
def _groups(execution: Execution, match: Match, /, default: Any = None) -> tuple[Any, ...]:
    return tuple(_texts(execution, match.string, match.regs[1:], default))


@_of_match(".groupdict", gives=DICT)
def _group_dict(execution: Execution, match: Match, /, default: Any = None) -> dict[str, Any]:
    execution.allocate(256 + len(match.names) * 64)
    spans = [match.regs[index] for index in match.names.values()]
    return dict(zip(match.names, _texts(execution, match.string, spans, default), strict=True))


_of_match(".span", gives=TUPLE)(lambda execution, match, group=0, /: span_of(match, group))
_of_match(".start", gives=W64)(lambda execution, match, group=0, /: span_of(match, group)[0])
_of_match(".end", gives=W64)(lambda execution, match, group=0, /: span_of(match, group)[1])
_of_match("@string")(lambda execution, match, /: match.string)
_of_match("@pos")(lambda execution, match, /: match.pos)
_of_match("@endpos")(lambda execution, match, /: match.endpos)
_of_match("@re")(lambda execution, match, /: _compile(execution, *match.key))


@_of_match(".expand", gives=STR)
def _expand(execution: Execution, match: Match, /, template: Any) -> str:
    pieces: list[str] = []
    _fill(execution, pieces, _template(execution, compiled(execution, match.key), template), match.string, match.regs)
    return join(execution, "", pieces)


@_of_match("@lastindex")
def _last_index(execution: Execution, match: Match, /) -> int | None:
    """The group that closed last, which is one of those that end last."""
    outline, spans = compiled(execution, match.key).outline, match.regs
    execution.afford(500 + len(spans) * 200)
    end = max([end for _, end in spans[1:]], default=-1)
    last = [group for group in outline.closing if spans[group][1] == end >= 0]
    if len(last) > 1 and any(group in outline.looping and spans[group][0] == end for group in last):
        unsupported("`lastindex` after an empty group inside a repeat")
    return last[-1] if last else None


@_of_match("@lastgroup")
def _last_group(execution: Execution, match: Match, /) -> str | None:
    last = _last_index(execution, match)
    return next((name for name, index in match.names.items() if index == last), None)
