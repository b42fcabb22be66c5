"""The operators and methods of `str`, but for those on case."""

from __future__ import annotations

from typing import Any

from pinfold.boundary.shapes import PADDING
from pinfold.library.characters import is_space
from pinfold.library.iterators import Iterator
from pinfold.library.lists import List, append, as_list, bound, reverse_items, slice_of, wrapped
from pinfold.library.primitives import (
    Struct,
    allocate,
    below,
    choose,
    give_up,
    is_known,
    operate,
    outlined,
    overload,
    static,
    table,
)
from pinfold.library.utf8 import (
    builder,
    copy,
    decode,
    index_of,
    joined,
    occurs_at,
    offset_near,
    offset_of,
    part_of,
    previous,
    room_for,
    search,
    search_back,
    width_of,
)
from pinfold.library.values import Text


@overload("len")
def _length(text: Text) -> int:
    return text.length


@overload("+")
def _concatenate(first: Text, second: Text) -> Text:
    return joined(first, second)


@overload("*")
def repeat(text: Text, times: int) -> Text:
    times = choose(text.size > 0, max(times, 0), 0)
    data = room_for(operate("*", text.size, times))
    for index in range(times):
        copy(data, index * text.size, text.data, 0, text.size)
    return Text(data, text.length * times)


@overload("*")
def _repeat_after(times: int, text: Text) -> Text:
    return repeat(text, times)


def _character_at(text: Text, at: int) -> Text:
    return Text(text.data[at : at + width_of(text.data[at]) + PADDING], 1)


@overload("[]")
def _character(text: Text, index: int) -> Text:
    index = wrapped(index, text.length)
    if not below(index, text.length):
        raise IndexError("string index out of range")
    if text.is_ascii:
        return Text(text.data[index : index + 1 + PADDING], 1)
    return _character_at(text, offset_of(text, index))


def _is_near(index: Any) -> bool:
    return index is not None and is_known(index) and 0 <= index < 8


@overload("[:]")
def _sliced(text: Text, start: Any, stop: Any, step: int | None) -> Text:
    if step is None and (start is None or _is_near(start)) and _is_near(stop):
        first = 0 if start is None else offset_near(text, start)
        return part_of(text, first, max(offset_near(text, stop), first))
    indices = slice_of(text.length, start, stop, step)
    if step is not None:
        return _stepped(text, indices.start, step, indices.length)
    first = 0 if start is None else offset_of(text, indices.start)
    last = text.size if stop is None else offset_of(text, indices.stop)
    return Text(text.data[first : last + PADDING], indices.stop - indices.start)


@outlined
def _stepped(text: Text, start: int, step: int, count: int) -> Text:
    if text.is_ascii:
        data = room_for(count)
        for at in range(count):
            data[at] = text.data[start + at * step]
        return Text(data, count)
    characters, made = as_list(text).items, builder(text.size)
    for at in range(count):
        made.add(characters[start + at * step])
    return made.text()


class _Characters(Iterator, moving=("at",)):
    text: Text
    at: int

    def __next__(self) -> Text:
        text, at = self.text, self.at
        if at >= text.size:
            raise StopIteration
        lead = text.data[at]
        width = 1 if lead < 0x80 else width_of(lead)
        self.at = at + width
        return Text(text.data[at : at + width + PADDING], 1)


class _CharactersBack(Iterator, moving=("at",)):
    text: Text
    at: int

    def __next__(self) -> Text:
        if self.at <= 0:
            raise StopIteration
        self.at = previous(self.text.data, self.at)
        return _character_at(self.text, self.at)


@overload("iter")
def _iterate(text: Text) -> Iterator:
    return _Characters(text, 0)


@overload("reversed")
def _reversed(text: Text) -> Iterator:
    return _CharactersBack(text, text.size)


@overload("ord")
def _code_point(text: Text, /) -> int:
    if text.length != 1:
        give_up("ord() is not given one character")
    return decode(text.data, 0)


@overload("chr")
def _from_code_point(point: int, /) -> Text:
    if below(point, 128):
        return Text(table(bytes(range(128 + PADDING)))[point : point + 1 + PADDING], 1)
    if not below(point, 0x110000) or 0xD800 <= point < 0xE000:
        give_up("a code point has no UTF-8")
    width = 2 + int(point >= 0x800) + int(point >= 0x10000)
    data = room_for(width)
    for at in range(width - 1, 0, -1):
        data[at], point = 0x80 | point & 0x3F, point >> 6
    data[0] = 0xF00 >> width | point
    return Text(data, 1)


@static
def _ascii_members(text: str) -> bytes:
    return bytes(chr(byte) in text for byte in range(128)).ljust(256, b"\0")


@overload("in")
def _in_constant(part: Text, text: str) -> bool:
    if part.size == 1:
        return table(_ascii_members(text))[part.data[0]] != 0
    return _find(text, part, 0, text.size) >= 0


@overload("in")
def _contains(part: Text, text: Text) -> bool:
    return search(text, part, 0, text.size) >= 0


@outlined
def _find(text: Text, part: Text, start: int, stop: int) -> int:
    return search(text, part, start, stop)


def _bounds(text: Text, start: int | None, stop: int | None) -> tuple[int, int]:
    """The bytes that a search covers. A start past the end stays past it."""
    if start is not None and start > text.length:
        return 1, 0
    first = 0 if start is None else offset_of(text, bound(start, text.length, 0))
    return first, text.size if stop is None else offset_of(text, bound(stop, text.length, 0))


@overload(".find .rfind .index .rindex", takes_spelling=True)
def _index(spelling: str, text: Text, part: Text, start: Any = None, stop: Any = None, /) -> int:
    first, last = _bounds(text, start, stop)
    at = search_back(text, part, first, last) if spelling[1] == "r" else search(text, part, first, last)
    if at >= 0:
        return index_of(text, at)
    if spelling.endswith("index"):
        raise ValueError("substring not found")
    return -1


@overload(".count")
def _count(text: Text, part: Text, start: Any = None, stop: Any = None, /) -> int:
    at, last = _bounds(text, start, stop)
    if part.size == 0:
        return part_of(text, at, last).length + 1 if at <= last else 0
    count = 0
    while True:
        at = search(text, part, at, last)
        if at < 0:
            return count
        at, count = at + part.size, count + 1


@overload(".startswith .endswith", takes_spelling=True)
def _has_end(spelling: str, text: Text, part: Text, start: Any = None, stop: Any = None, /) -> bool:
    first, last = _bounds(text, start, stop)
    return part.size <= last - first and occurs_at(text, first if spelling == ".startswith" else last - part.size, part)


@overload(".startswith .endswith", takes_spelling=True)
def _has_any_end(spelling: str, text: Text, parts: tuple[Any, ...], /) -> bool:
    found = False
    for part in parts:
        found |= _has_end(spelling, text, part)
    return found


@overload(".removeprefix")
def _remove_prefix(text: Text, part: Text, /) -> Text:
    return Text(text.data[part.size :], text.length - part.length) if _has_end(".startswith", text, part) else text


@overload(".removesuffix")
def _remove_suffix(text: Text, part: Text, /) -> Text:
    if not _has_end(".endswith", text, part):
        return text
    return Text(text.data[: len(text.data) - part.size], text.length - part.length)


def _is_stripped(text: Text, at: int, characters: Text | None) -> bool:
    if characters is None:
        return is_space(decode(text.data, at))
    return operate("in", _character_at(text, at), characters)


@overload(".strip .lstrip .rstrip", takes_spelling=True)
def strip(spelling: str, text: Text, characters: Text | None = None, /) -> Text:
    start, stop, length = 0, text.size, text.length
    while spelling != ".rstrip" and start < stop and _is_stripped(text, start, characters):
        start, length = start + width_of(text.data[start]), length - 1
    while spelling != ".lstrip" and start < stop:
        last = previous(text.data, stop)
        if not _is_stripped(text, last, characters):
            break
        stop, length = last, length - 1
    return Text(text.data[start : stop + PADDING], length)


def padded(text: Text, left: int, right: int, filler: Text) -> Text:
    if filler.length != 1:
        give_up("a filler is not one character")
    return text if left + right <= 0 else _padded(text, left, right, filler)


@outlined
def _padded(text: Text, left: int, right: int, filler: Text) -> Text:
    made = builder(operate("+", text.size, operate("*", left + right, filler.size)))
    for _ in range(left):
        made.add(filler)
    made.add(text)
    for _ in range(right):
        made.add(filler)
    return made.text()


@overload(".ljust .rjust .center", takes_spelling=True)
def _justify(spelling: str, text: Text, width: int, filler: Any = " ", /) -> Text:
    spare = max(width, text.length) - text.length
    left = 0 if spelling == ".ljust" else spare if spelling == ".rjust" else (spare >> 1) + (spare & width & 1)
    return padded(text, left, spare - left, filler)


@overload(".zfill")
def _zero_fill(text: Text, width: int, /) -> Text:
    made = _justify(".rjust", text, width, "0")
    if made.size > text.size > 0 and (text.data[0] == 43 or text.data[0] == 45):
        return joined(part_of(text, 0, 1), _justify(".rjust", part_of(text, 1, text.size), width - 1, "0"))
    return made


def _skip(text: Text, at: int, is_spaces: bool) -> int:
    """The end of a run of spaces, or of other characters."""
    while at < text.size:
        lead = text.data[at]
        if lead < 0x80:
            if is_space(lead) != is_spaces:
                break
            at += 1
        elif is_space(decode(text.data, at)) == is_spaces:
            at += width_of(lead)
        else:
            break
    return at


@overload(".split")
def _split_words(text: Text, /, sep: None = None, maxsplit: int = -1) -> List:
    pieces, at = as_list(), _skip(text, 0, True)
    while at < text.size:
        stop = text.size if len(pieces.items) == maxsplit else _skip(text, at, False)
        append(pieces, part_of(text, at, stop))
        at = _skip(text, stop, True)
    return pieces


def _require_separator(separator: Text) -> None:
    if not separator.size:
        raise ValueError("empty separator")


@overload(".split")
def _split(text: Text, /, sep: Text, maxsplit: int = -1) -> List:
    _require_separator(sep)
    pieces, at = as_list(), 0
    while True:
        found = -1 if len(pieces.items) == maxsplit else search(text, sep, at, text.size)
        append(pieces, part_of(text, at, choose(found < 0, text.size, found)))
        if found < 0:
            return pieces
        at = found + sep.size


class _Pieces(Struct, python=list):
    """What `split` would give, where only one piece is then taken."""

    text: Text
    sep: Text
    maxsplit: int


@overload("!split")
def _split_lazily(text: Text, sep: Text | None = None, maxsplit: int = -1) -> Any:
    return _split_words(text, None, maxsplit) if sep is None else _Pieces(text, sep, maxsplit)


@overload("[]")
def _piece(pieces: _Pieces, index: int) -> Text:
    text, sep, maxsplit = pieces.text, pieces.sep, pieces.maxsplit
    _require_separator(sep)
    if index < 0:
        return operate("[]", _split(text, sep, maxsplit), index)
    at = count = 0
    while True:
        found = -1 if count == maxsplit else search(text, sep, at, text.size)
        if count == index:
            return part_of(text, at, choose(found < 0, text.size, found))
        if found < 0:
            raise IndexError("list index out of range")
        at, count = found + sep.size, count + 1


@overload(".rsplit")
def _split_back(text: Text, /, sep: Text, maxsplit: int = -1) -> List:
    _require_separator(sep)
    pieces, stop = as_list(), text.size
    while True:
        found = -1 if len(pieces.items) == maxsplit else search_back(text, sep, 0, stop)
        append(pieces, part_of(text, choose(found < 0, 0, found + sep.size), stop))
        if found < 0:
            reverse_items(pieces.items)
            return pieces
        stop = found


@overload(".splitlines")
def _split_lines(text: Text, /) -> List:
    pieces, data, start, at = as_list(), text.data, 0, 0
    while at < text.size:
        point, stop = decode(data, at), at
        at += width_of(data[at])
        if 10 <= point <= 13 or 28 <= point <= 30 or point == 0x85 or point | 1 == 0x2029:
            append(pieces, part_of(text, start, stop))
            start = at = at + int(point == 13 and at < text.size and data[at] == 10)
    if start < text.size:
        append(pieces, part_of(text, start, text.size))
    return pieces


@overload(".partition .rpartition", takes_spelling=True)
def _partition(spelling: str, text: Text, separator: Text, /) -> tuple[Any, Any, Any]:
    _require_separator(separator)
    is_first = spelling == ".partition"
    at = search(text, separator, 0, text.size) if is_first else search_back(text, separator, 0, text.size)
    if at < 0:
        return (text, "", "") if is_first else ("", "", text)
    return part_of(text, 0, at), separator, part_of(text, at + separator.size, text.size)


@overload(".join")
def join(separator: Text, iterable: Any, /) -> Text:
    made, is_first = builder(48), True
    for text in iterable:
        if not is_first and separator.size:
            made.add(separator)
        made.add(text)
        is_first = False
    return made.text()


@overload(".replace")
def _replace(text: Text, old: Text, new: Text, most: int = -1, /) -> Text:
    if not old.size:
        give_up("the empty text is replaced")
    found = -1 if most == 0 else search(text, old, 0, text.size)
    if found < 0:
        return text
    made, at, count = builder(text.size + 2 * max(new.size - old.size, 0)), 0, 0
    while found >= 0:
        made.add_bytes(text.data, at, found - at)
        made.add_bytes(new.data, 0, new.size)
        at, count = found + old.size, count + 1
        found = -1 if count == most else search(text, old, at, text.size)
    made.add_bytes(text.data, at, text.size - at)
    made.length = text.length + count * (new.length - old.length)
    return made.text()


@overload("!grow")
def _grow(text: Text, room: Any, piece: Text) -> tuple[Text, Any]:
    """The statement `text += piece`. `room` is empty, or a buffer that starts with the text and is no other's."""
    size = text.size + piece.size
    if size + PADDING > len(room):
        room = room_for(2 * size)
        copy(room, 0, text.data, 0, text.size)
    copy(room, text.size, piece.data, 0, piece.size)
    return Text(room[: size + PADDING], text.length + piece.length), room


@overload("!no_room")
def _no_room() -> Any:
    return allocate(0, "u1")
