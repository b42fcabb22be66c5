"""Case and the classes of characters. ASCII goes a word at a time, and the rest by tables that CPython fills."""

from __future__ import annotations

from array import array
from functools import cache

from pinfold.library.primitives import Bytes, below, give_up, outlined, overload, read, static, table, write
from pinfold.library.utf8 import (
    HIGHS,
    builder,
    decode,
    first_bytes,
    first_flag,
    flag_between,
    room_for,
    width_of,
    word_of,
)
from pinfold.library.values import Text

TABLED = 0x2100
"""The tables have the characters below this: the alphabets, with punctuation and the signs of currencies."""
CASELESS = (
    (0x2500, 0x2C00),
    (0x2E00, 0xA640),
    (0xAC00, 0xD7A4),
    (0xFE00, 0xFF21),
    (0x1F000, 0x1F130),
    (0x1F18A, 0x40000),
)
"""Ranges beyond the tables in which no character has a case."""
_SIGMA = 0x3A3
_TESTS = ("isalpha", "isalnum", "isdecimal", "isdigit", "isnumeric", "isspace", "islower", "isupper", "istitle")
_LOWER, _UPPER, _TITLE = (1 << _TESTS.index(name) for name in ("islower", "isupper", "istitle"))


@static
@cache
def _classes() -> bytes:
    characters = list(map(chr, range(TABLED)))
    flags = [[int(getattr(each, name)()) << bit for each in characters] for bit, name in enumerate(_TESTS)]
    return array("H", map(sum, zip(*flags, strict=True))).tobytes()


@static
@cache
def _mapping(name: str) -> bytes:
    """For each character: up to six bytes of what it becomes, their number, and the number of characters.

    It is 0 where that is longer, or depends on the neighbours, as a capital sigma's lower case does.
    """
    entries = []
    for point in range(TABLED):
        text = getattr(chr(point), name)()
        data = text.encode()
        is_simple = len(data) <= 6 and (point != _SIGMA or name in ("upper", "title", "casefold"))
        entries.append(data.ljust(6, b"\0") + bytes([len(data), len(text)]) if is_simple else bytes(8))
    return b"".join(entries)


@static
def _bit_for(spelling: str) -> int:
    return 1 << _TESTS.index(spelling[1:])


def _require_caseless(point: int) -> None:
    for low, high in CASELESS:
        if low <= point < high:
            return
    give_up("a character lies outside the tables of cases")


def _case_of(point: int) -> int:
    if point < TABLED:
        return table(_classes(), "u2")[point] & (_LOWER | _UPPER | _TITLE)
    _require_caseless(point)
    return 0


def is_space(point: int) -> bool:
    if point < 128:
        return point <= 32 and (1 << point) & 0x1_F000_3E00 != 0
    return table(_classes(), "u2")[point] & _bit_for(".isspace") != 0 if point < TABLED else point == 0x3000


def _recase_word(spelling: str, word: int) -> int:
    if spelling == ".upper":
        return word ^ flag_between(word, 97, 122) >> 2
    if spelling == ".swapcase":
        return word ^ (flag_between(word, 97, 122) | flag_between(word, 65, 90)) >> 2
    return word ^ flag_between(word, 65, 90) >> 2


@overload(".upper .lower .casefold .swapcase", takes_spelling=True)
def recase(spelling: str, text: Text) -> Text:
    size, source = text.size, text.data
    data, seen, at = room_for(size), 0, 0
    while at < size - 16:
        seen |= read(source, at)
        write(data, at, _recase_word(spelling, read(source, at)))
        at += 8
    for offset in (0, 8):
        word = read(source, at + offset)
        seen |= word & first_bytes(max(size - at - offset, 0))
        write(data, at + offset, _recase_word(spelling, word))
    return _recase_others(spelling, text, data) if seen & HIGHS else Text(data, size)


@outlined
def _recase_others(spelling: str, text: Text, data: Bytes) -> Text:
    """`data` has the text with its ASCII done. Most other letters have two bytes in both cases, and change there."""
    length = text.size
    for start in range(0, text.size, 8):
        word = word_of(text, start)
        leads = word & word << 1 & HIGHS
        while leads:
            at = start + first_flag(leads)
            pair = read(text.data, at, "u2")
            entry = table(_mapping(spelling[1:]), "i8")[(pair & 0x1F) << 6 | pair >> 8 & 0x3F]
            if pair & 0x20 or entry >> 48 & 0xFF != 2:
                return _recase_slowly(spelling, text)
            write(data, at, entry, "u2")
            length, leads = length + (entry >> 56) - 2, leads & leads - 1
    return Text(data, length)


@overload(".title .capitalize", takes_spelling=True)
@outlined
def _recase_slowly(spelling: str, text: Text) -> Text:
    data, made, at, is_inside = text.data, builder(text.size + 8), 0, False
    while at < text.size:
        point, width = decode(data, at), width_of(data[at])
        if point >= TABLED:
            _require_caseless(point)
            made.add_word(read(data, at), width, 1)
        else:
            if spelling in (".title", ".capitalize"):
                entry = table(_mapping("lower"), "i8")[point] if is_inside else table(_mapping("title"), "i8")[point]
            else:
                entry = table(_mapping(spelling[1:]), "i8")[point]
            if not entry:
                give_up("a character's case depends on its neighbours")
            made.add_word(entry, entry >> 48 & 0xFF, entry >> 56)
        is_inside = spelling == ".capitalize" or (spelling == ".title" and _case_of(point) != 0)
        at += width
    return made.text()


def _has_class(point: int, bit: int) -> bool:
    if not below(point, TABLED):
        give_up("a character lies outside the table of classes")
    return table(_classes(), "u2")[point] & bit != 0


@overload(".isalpha .isalnum .isdecimal .isdigit .isnumeric .isspace", takes_spelling=True)
def _is_all(spelling: str, text: Text) -> bool:
    at = 0
    while at < text.size:
        point = decode(text.data, at)
        if not (is_space(point) if spelling == ".isspace" else _has_class(point, _bit_for(spelling))):
            return False
        at += width_of(text.data[at])
    return at > 0


@overload(".islower .isupper .istitle", takes_spelling=True)
def _is_cased(spelling: str, text: Text) -> bool:
    """A single character of the table is a title if it is either upper or title case."""
    at, has_case, is_inside = 0, False, False
    while at < text.size:
        case = _case_of(decode(text.data, at))
        wanted = _LOWER if spelling == ".islower" or (spelling == ".istitle" and is_inside) else _bit_for(spelling)
        if case and not case & wanted:
            return False
        is_inside = case != 0
        has_case |= is_inside
        at += width_of(text.data[at])
    return has_case


@overload(".isascii")
def _is_ascii(text: Text) -> bool:
    return text.is_ascii
