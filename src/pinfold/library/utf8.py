"""UTF-8 a word at a time: counting, copying, comparing, searching and building. Places here are in bytes."""

from __future__ import annotations

from pinfold.boundary.shapes import PADDING
from pinfold.library.primitives import (
    Bytes,
    Transient,
    allocate,
    below,
    choose,
    copy_block,
    give_up,
    outlined,
    pure,
    read,
    write,
)
from pinfold.library.values import Text

ONES, HIGHS, LOWS = 0x0101010101010101, 0x8080808080808080, 0x7F7F7F7F7F7F7F7F
_MOST_WALKED = 1 << 14
_MOST_BYTES = 1 << 40


def first_bytes(count: int) -> int:
    """A mask of the first bytes of a word."""
    return choose(count > 7, -1, (1 << count * 8) - 1)


def word_of(text: Text, at: int) -> int:
    """Eight bytes of a text, with zeros past its end."""
    return read(text.data, at) & first_bytes(text.size - at)


def count_flags(flags: int) -> int:
    """How many bytes of a word have their high bit set, where no other bit is."""
    return (flags >> 7) * ONES >> 56


def first_flag(flags: int) -> int:
    """The place of the first such byte."""
    return ((flags & -flags) >> 7) * 0x0001020304050607 >> 56


def flag_equal(word: int, byte: int) -> int:
    """The high bit of each byte that is that one."""
    other = word ^ byte * ONES
    return ~((other & LOWS) + LOWS | other) & HIGHS


def flag_between(word: int, low: int, high: int) -> int:
    """The high bit of each byte that is ASCII, and from `low` to `high`."""
    seven = word & LOWS
    return (seven + (128 - low) * ONES) & ~(seven + (127 - high) * ONES) & ~word & HIGHS


def _flag_continuations(word: int) -> int:
    return word & ~(word << 1) & HIGHS


@pure
def count_characters(data: Bytes, size: int) -> int:
    count, at = size, 0
    while at < size - 16:
        count -= count_flags(_flag_continuations(read(data, at)))
        at += 8
    head = read(data, at) & first_bytes(size - at)
    tail = read(data, at + 8) & first_bytes(max(size - at - 8, 0))
    return count - (((_flag_continuations(head) >> 7) + (_flag_continuations(tail) >> 7)) * ONES >> 56)


def text_at(data: Bytes, start: int, size: int) -> Text:
    part = data[start : start + size + PADDING]
    return Text(part, count_characters(part, size))


def part_of(text: Text, start: int, stop: int) -> Text:
    return text_at(text.data, start, stop - start)


def width_of(lead: int) -> int:
    """The bytes of the character that starts with one."""
    return 1 + int(lead >= 0xC0) + int(lead >= 0xE0) + int(lead >= 0xF0)


def decode(data: Bytes, at: int) -> int:
    word: int = read(data, at, "u4")
    lead, second, third = word & 0xFF, word >> 8 & 0x3F, word >> 16 & 0x3F
    if lead < 0x80:
        return lead
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third
    return (lead & 0x07) << 18 | second << 12 | third << 6 | word >> 24 & 0x3F


def previous(data: Bytes, at: int) -> int:
    """The start of the character that ends there."""
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at


def _offset_in_word(word: int, index: int) -> int:
    """Where that character starts, among those that start in eight bytes, or else 8. The index is below 8."""
    so_far = ((_flag_continuations(word) ^ HIGHS) >> 7) * ONES
    return 8 - count_flags(so_far + (127 - index) * ONES & HIGHS)


def offset_near(text: Text, index: int) -> int:
    """Where the character at an index below 8 starts, or else the end. It needs neither the length nor a guess."""
    at = _offset_in_word(word_of(text, 0), index)
    return min(at if at < 8 else _walk_forward(text.data, index), text.size)


def offset_of(text: Text, index: int) -> int:
    """Where the character at an index from 0 to the length starts."""
    return index if text.is_ascii else _walk(text, index)


@outlined
def _walk(text: Text, index: int) -> int:
    if index >= 64 and text.length - index < 16:
        at = text.size
        for _ in range(text.length - index):
            at = previous(text.data, at)
        return at
    if index > _MOST_WALKED:
        give_up("an index lies far into a long text that is not ASCII")
    return _walk_forward(text.data, index)


@outlined
def _walk_forward(data: Bytes, index: int) -> int:
    at = 0
    while True:
        word = read(data, at) & first_bytes(max(len(data) - PADDING - at, 0))
        count = 8 - count_flags(_flag_continuations(word))
        if index < count:
            return at + _offset_in_word(word, index)
        index, at = index - count, at + 8


def index_of(text: Text, at: int) -> int:
    return at if text.is_ascii else count_characters(text.data, at)


def room_for(size: int) -> Bytes:
    if not below(size, _MOST_BYTES):
        give_up("a text is too long")
    return allocate(size + PADDING, "u1")


def copy(to: Bytes, at: int, source: Bytes, start: int, size: int) -> None:
    """Copy by blocks, and so up to `PADDING` bytes more."""
    copy_block(to, at, source, start, PADDING)
    if size > PADDING:
        _copy_rest(to, at, source, start, size)


@outlined
def _copy_rest(to: Bytes, at: int, source: Bytes, start: int, size: int) -> None:
    for done in range(PADDING, size, PADDING):
        copy_block(to, at + done, source, start + done, PADDING)


def occurs_at(text: Text, at: int, part: Text) -> bool:
    """Whether the part lies there. It must fit."""
    size = part.size
    if (read(text.data, at) ^ read(part.data, 0)) & first_bytes(size):
        return False
    return size <= 8 or _same_rest(text.data, at, part.data, size)


@pure
def _same_rest(data: Bytes, at: int, other: Bytes, size: int) -> bool:
    for done in range(8, size - 8, 8):
        if read(data, at + done) != read(other, done):
            return False
    return read(data, at + size - 8) == read(other, size - 8)


def compare(first: Text, second: Text) -> int:
    """A number that is negative, zero or positive as the first text is less, equal or greater."""
    size, at = min(first.size, second.size), 0
    while True:
        one, other = read(first.data, at), read(second.data, at)
        difference = (one ^ other) & first_bytes(size - at)
        if difference:
            byte = ((difference & LOWS) + LOWS | difference) & HIGHS
            mask = ((byte & -byte) >> 7) * 0xFF
            return choose(below(one & mask, other & mask), -1, 1)
        at += 8
        if at >= size:
            return first.size - second.size


def search(text: Text, part: Text, start: int, stop: int) -> int:
    """Where a part first lies in those bounds, or -1. Eight places are tried at once, by its first and last bytes."""
    size = part.size
    if size == 0:
        return choose(start <= stop, start, -1)
    data, first, last, end = text.data, part.data[0], part.data[size - 1], stop - size + 1
    at = start
    while at < end:
        flags = flag_equal(read(data, at), first) & flag_equal(read(data, at + size - 1), last) & first_bytes(end - at)
        while flags:
            found = at + first_flag(flags)
            if size <= 2 or occurs_at(text, found, part):
                return found
            flags &= flags - 1
        at += 8
    return -1


def search_back(text: Text, part: Text, start: int, stop: int) -> int:
    for at in range(stop - part.size, start - 1, -1):
        if occurs_at(text, at, part):
            return at
    return -1


@outlined
def larger(data: Bytes, size: int, needed: int) -> Bytes:
    made = room_for(max(needed, 2 * size))
    copy(made, 0, data, 0, size)
    return made


class Builder(Transient, moving=("data", "size", "length")):
    """A text that grows at its end."""

    data: Bytes
    size: int
    length: int

    def reserve(self, more: int) -> None:
        if self.size + more + PADDING > len(self.data):
            self.data = larger(self.data, self.size, self.size + more)

    def add_bytes(self, source: Bytes, start: int, size: int) -> None:
        """Add some bytes, whose characters the caller counts."""
        self.reserve(size)
        copy(self.data, self.size, source, start, size)
        self.size += size

    def add(self, text: Text) -> None:
        self.add_bytes(text.data, 0, text.size)
        self.length += text.length

    def add_word(self, word: int, size: int, length: int) -> None:
        self.reserve(size)
        write(self.data, self.size, word)
        self.size += size
        self.length += length

    def text(self) -> Text:
        return Text(self.data[: self.size + PADDING], self.length)


def builder(size: int) -> Builder:
    return Builder(room_for(size), 0, 0)


def joined(*texts: Text) -> Text:
    size = length = at = 0
    for text in texts:
        size, length = size + text.size, length + text.length
    data = room_for(size)
    for text in texts:
        copy(data, at, text.data, 0, text.size)
        at += text.size
    return Text(data, length)
