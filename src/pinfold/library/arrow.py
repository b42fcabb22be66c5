"""Reads Arrow's columns from their buffers, and gives results in the form that Arrow's hold. See `boundary.unboxed`."""

from __future__ import annotations

from typing import Any

from pinfold.boundary.shapes import PADDING
from pinfold.library.comparisons import among
from pinfold.library.dates import zoned
from pinfold.library.decimals import money, quantized
from pinfold.library.dicts import UNREAD, Record
from pinfold.library.iterators import Iterator
from pinfold.library.lists import as_list, wrapped
from pinfold.library.primitives import (
    Buffer,
    Bytes,
    Struct,
    below,
    choose,
    give_up,
    instruction,
    operate,
    outlined,
    overload,
    read,
    start_over,
    static,
    unsupported,
)
from pinfold.library.tape import Reader
from pinfold.library.utf8 import count_characters, first_bytes, room_for
from pinfold.library.values import DIGITS, LIMB, Date, Money, Span, Text, Time, Zoned
from pinfold.packs.values.types import DATE, DATETIME, TIME_RANGES, TIMEDELTA

_MOST_INLINE = 12
_LOW_HALF = 0xFFFFFFFF


class Column(Struct, is_keyed=True):
    """An array. Index 0 is item `first` of its buffers."""

    nest: Any
    first: int
    validity: Bytes
    """Empty for a chunk that has no null."""
    items: Bytes
    more: Any
    """The bytes of texts, or the views and then their other buffers."""
    children: tuple[Any, ...]


def open_column(words: Reader, buffers: Buffer[Any], nest: Any) -> Any:
    """`words` has the array's first item, and where its buffers start and end. Those of its children follow."""
    if nest.kind in ("unread", "null"):
        return UNREAD if nest.kind == "unread" else None
    first, start, stop = words.word(), words.word(), words.word()
    own = buffers[start:stop]
    more = own[2] if nest.kind == "text" else own[1:] if nest.kind == "views" else None
    return Column(nest, first, own[0], own[1], more, _open_children(words, buffers, nest.children))


def _open_children(words: Reader, buffers: Buffer[Any], nests: tuple[Any, ...]) -> tuple[Any, ...]:
    children: tuple[Any, ...] = ()
    for each in nests:
        children = (*children, open_column(words, buffers, each))
    return children


def _bit(bits: Bytes, at: int) -> bool:
    return bits[at >> 3] >> (at & 7) & 1 != 0


@static
def _size(dtype: str) -> int:
    return int(dtype[1:])


def _number(column: Column, at: int) -> Any:
    return read(column.items, at * _size(column.nest.dtype), column.nest.dtype)


def value_at(column: object, index: int, is_owned: Any) -> Any:
    """With `is_owned`, the code may change a list, which is then a copy."""
    if not isinstance(column, Column):
        return column
    nest, at = column.nest, column.first + index
    if nest.is_masked and len(column.validity) != 0 and not _bit(column.validity, at):
        return None
    if nest.kind in ("text", "list"):
        start, stop = _number(column, at), _number(column, at + 1)
        if nest.kind == "text":
            return _text(column.more, start, stop - start)
        items = Stored(is_owned, column.children[0], start, stop - start)
        return items if is_owned is None else as_list(items)
    if nest.kind == "views":
        size, place = read(column.items, at * 16, "u4"), read(column.items, at * 16 + 8)
        is_long = size > _MOST_INLINE
        data = column.more[choose(is_long, 1 + (place & _LOW_HALF), 0)]
        return _text(data, choose(is_long, place >> 32, at * 16 + 4), size)
    if nest.kind == "struct":
        fields: tuple[Any, ...] = ()
        for child in column.children:
            fields = (*fields, value_at(child, at, is_owned))
        return Record(nest.detail, fields, -1)
    if nest.kind == "dictionary":
        return value_at(column.children[0], _number(column, at), is_owned)
    if nest.kind == "decimal":
        return _decimal(read(column.items, at * 16), read(column.items, at * 16 + 8), nest.detail)
    return _bit(column.items, at) if nest.kind == "bool" else _scalar(_number(column, at), nest)


def value_of(nest: Any, is_there: bool, parts: Any) -> Any:
    """That of a direct column. `parts` are its own words, or its children's values."""
    if nest.kind == "unread":
        return UNREAD
    if nest.kind == "null" or not is_there:
        return None
    if nest.kind == "struct":
        return Record(nest.detail, parts, -1)
    if nest.kind == "decimal":
        return _decimal(parts[0], parts[1], nest.detail)
    return parts[0] if nest.kind == "bool" else _scalar(parts[0], nest)


def _scalar(number: Any, nest: Any) -> Any:
    if nest.kind == "number":
        if nest.dtype == "u8" and number < 0:
            give_up("an integer does not fit in 64 bits")
        return number
    if nest.kind == "date":
        return Date(_within(number, DATE))
    nanoseconds, zone = nest.detail
    if nanoseconds == 1 and operate("%", number, 1000):
        give_up("a time has nanoseconds")
    ticks = operate("//", number, 1000) if nanoseconds == 1 else operate("*", number, nanoseconds // 1000)
    if nest.kind == "span":
        return Span(_within(ticks, TIMEDELTA))
    return Time(_within(ticks, DATETIME)) if zone is None else zoned(zone, ticks)


def _within(number: int, type: Any) -> int:
    low, high = TIME_RANGES[type]
    if not below(number - low, high - low + 1):
        give_up("a time is out of range")
    return number


def _text(data: Bytes, start: int, size: int) -> Text:
    is_inside = start + size + PADDING <= len(data)
    padded = data[start : start + size + PADDING] if is_inside else _with_padding(data[start : start + size])
    return Text(padded, count_characters(padded, size))


@outlined
def _with_padding(data: Bytes) -> Bytes:
    made = room_for(len(data))
    for at in range(len(data)):
        made[at] = data[at]
    return made


def _decimal(low: int, high: int, scale: int) -> Money:
    size = choose(low < 0, -low, low)
    if (high == -int(low < 0)) & below(size, LIMB):
        return Money(low < 0, 0, size, -scale)
    start_over()
    first, second = _limbs(low, high)
    return Money(high < 0, first, second, -scale)


@outlined
def _limbs(low: int, high: int) -> tuple[int, int]:
    """Those of the magnitude of a number of 128 bits. The upper one is estimated in floats, and then put right."""
    if high < 0:
        low, high = -low, ~high + int(low == 0)
    rough = instruction("from_unsigned.f64", high) * 2.0**64 + instruction("from_unsigned.f64", low)
    first = int(min(rough / 1e18, 1e11))
    second = low - first * LIMB
    carry = int(second >= LIMB) - int(second < 0)
    if first + carry >= 10 ** (DIGITS - 18):
        give_up("a decimal has more than 28 digits")
    return first + carry, second - carry * LIMB


class Stored(Struct, python=list, is_keyed=True):
    """A list that is read where it lies. An operation that it lacks gets a copy."""

    is_owned: Any
    column: Any
    start: int
    count: int

    def as_plain(self) -> Any:
        return as_list(self)


@overload("len !size")
def _length(items: Stored) -> int:
    return items.count


@overload("[]")
def _item(items: Stored, index: int) -> Any:
    index = wrapped(index, items.count)
    if not below(index, items.count):
        raise IndexError("list index out of range")
    return value_at(items.column, items.start + index, items.is_owned)


class _Items(Iterator, moving=("at",)):
    items: Stored
    at: int

    def __next__(self) -> Any:
        items, at = self.items, self.at
        if not at < items.count:
            raise StopIteration
        self.at = at + 1
        return value_at(items.column, items.start + at, items.is_owned)


@overload("iter")
def _iterate(items: Stored) -> Iterator:
    return _Items(items, 0)


@overload("in")
def _contains(wanted: Any, items: Stored) -> bool:
    return among(wanted, _iterate(items))


@overload("!holds_none", is_first=True)
def _holds_none(items: Stored) -> bool:
    return among(None, _iterate(items))


# Results


def as_view(text: Text | None, nothing: Bytes) -> tuple[bool, int, int, Bytes]:
    """Whether it is there, the two words of its view, and its bytes with their padding."""
    if text is None:
        return False, 0, 0, nothing
    size = text.size
    head = (read(text.data, 0) & first_bytes(size)) << 32 | size & _LOW_HALF
    tail = read(text.data, 4) & first_bytes(max(size - 4, 0))
    return True, head, tail, text.data


def as_words(value: Money | int | float | None, scale: int) -> tuple[bool, int, int]:
    """Whether it is there, and its 128 bits at that scale."""
    return (False, 0, 0) if value is None else (True, *_words(quantized(money(value), -scale, most=36)))


def with_scale(value: Money | None) -> tuple[bool, int, int, int]:
    """The same at its own scale, which follows."""
    if value is None:
        return False, 0, 0, 0
    if not below(-value.exponent, DIGITS + 1) or (value.is_negative and not value.high | value.low):
        give_up("a decimal has an exponent or a sign that a column lacks")
    return True, *_words(value), -value.exponent


def _words(value: Money) -> tuple[int, int]:
    low, high = value.high * LIMB + value.low, 0
    if value.high:
        high = _upper_product(value.high) + int(below(low, value.low))
    return choose(value.is_negative, -low, low), choose(value.is_negative, ~high + int(low == 0), high)


def _upper_product(number: int) -> int:
    """The upper word of `number * LIMB`."""
    first, second = number & _LOW_HALF, number >> 32
    middle = second * (LIMB & _LOW_HALF) + (first * (LIMB & _LOW_HALF) >> 32)
    return second * (LIMB >> 32) + (middle >> 32) + (first * (LIMB >> 32) + (middle & _LOW_HALF) >> 32)


def as_float(number: int | float | None) -> Any:
    if isinstance(number, int) and not below(number + (1 << 53), 1 << 54):
        give_up("an integer may not be exact as a float")
    return number if number is None else float(number)


def as_integer(number: int | None) -> Any:
    return number


def is_float(number: object) -> bool:
    return isinstance(number, float)


def in_utc(moment: Zoned | None, zone: Any) -> Any:
    if moment is not None and not _is_same(moment.zone, zone):
        unsupported()
    return moment if moment is None else Time(moment.ticks)


@static
def _is_same(zone: Any, other: Any) -> bool:
    return bool(zone == other)
