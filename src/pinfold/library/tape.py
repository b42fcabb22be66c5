"""Reads arguments from their tape, and writes a result to one. `boundary/shapes.py` describes both."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from pinfold.boundary.shapes import MAKERS, PADDING, Tag
from pinfold.library import dicts
from pinfold.library.arrays import Array, Traits
from pinfold.library.deques import Deque
from pinfold.library.dicts import Counter, DefaultDict, Dict, OrderedDict, Record, View
from pinfold.library.digits import digits_of, magnitude
from pinfold.library.iterators import Iterator, Range
from pinfold.library.lists import List, as_list, list_of
from pinfold.library.primitives import (
    Buffer,
    Bytes,
    Struct,
    Transient,
    allocate,
    give_up,
    instruction,
    is_known,
    note_own,
    operate,
    read,
    static,
    unsupported,
    write,
)
from pinfold.library.sets import FrozenSet, Set
from pinfold.library.tables import ITEMS, empty, entries_of, put, rebuild
from pinfold.library.utf8 import copy, joined, larger
from pinfold.library.values import Date, Money, Row, Span, Text, Time
from pinfold.packs.values.internals import Listed

_TIMES = {date: Date, datetime: Time, timedelta: Span}
_NONE, _BOOL, _INT, _FLOAT, _TEXT, _LIST, _TUPLE, _SET, _DICT, _HELD, _MADE, _LENT = map(int, Tag)
FIRST_ROOM = 512
"""Bytes of a result that are there before the code runs, so that a few numbers cannot fail to be written."""


class Reader(Transient, moving=("at",)):
    data: Bytes
    at: int

    def word(self, dtype: str = "i8") -> Any:
        self.at += 8
        return read(self.data, self.at - 8, dtype)

    def text(self) -> Text:
        size, length, start = self.word(), self.word(), self.at
        self.at = start + (size + 7 & -8)
        return Text(self.data[start : start + size + PADDING], length)


def read_value(tape: Reader, shape: Any) -> Any:
    cls = shape.cls
    if cls is None:
        return _read_alternative(tape, shape.parts, tape.word())
    if cls is type(None) or cls is object:
        return dicts.UNREAD if cls is object else None
    if cls in (bool, int, float):
        return tape.word("f8") if cls is float else tape.word() if cls is int else tape.word() != 0
    if cls in (str, Decimal):
        return tape.text() if cls is str else operate("Decimal", tape.text())
    if cls in _TIMES:
        return _TIMES[cls](tape.word())
    if shape.is_record:
        origin = tape.word()
        return Record(shape.detail, _read_parts(tape, shape.parts), origin)
    if shape.detail:
        return _read_parts(tape, shape.parts)
    count = tape.word()
    if cls in (list, tuple):
        items = allocate(count)
        for at in range(count):
            items[at] = read_value(tape, shape.parts[0])
        return list_of(items) if cls is list else Row(items)
    rebuild(table := empty(Dict if cls is dict else Set if cls is set else FrozenSet), count)
    for _ in range(count):
        put(table, read_value(tape, shape.parts[0]), read_value(tape, shape.parts[1]) if cls is dict else None)
    return table


def _read_parts(tape: Reader, shapes: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(shapes) > 8:
        return (*_read_parts(tape, shapes[:8]), *_read_parts(tape, shapes[8:]))
    parts: tuple[Any, ...] = ()
    for each in shapes:
        parts = (*parts, read_value(tape, each))
    return parts


def _read_alternative(tape: Reader, shapes: tuple[Any, ...], index: int) -> Any:
    for each in shapes:
        if not index:
            return read_value(tape, each)
        index -= 1
    give_up("an argument has a class that was not foreseen")


@static
def _traits(shape: Any, origin: int) -> Traits:
    return Traits(shape.detail.dtype, shape.detail.count, origin, shape.detail.is_contiguous, False)


@static
def _axes(count: int) -> tuple[None, ...]:
    return (None,) * count


def _read_words(tape: Reader, count: int) -> tuple[int, ...]:
    words: tuple[int, ...] = ()
    for _ in _axes(count):
        words = (*words, tape.word())
    return words


def read_array(tape: Reader, shape: Any, origin: int, items: Buffer[Any]) -> Array:
    traits = _traits(shape, origin)
    sizes = _read_words(tape, traits.axes)
    if traits.is_contiguous:
        return Array(traits, items, sizes, None, None)
    strides = _read_words(tape, traits.axes)
    return Array(traits, items, sizes, tape.word(), strides)


class Writer(Transient, moving=("data", "at")):
    """With `gives_own`, the host may be given its own objects back."""

    data: Bytes
    at: int
    gives_own: Any

    def reserve(self, more: int) -> None:
        if self.at + more + PADDING > len(self.data):
            self.data = larger(self.data, self.at, self.at + more)

    def word(self, word: int) -> None:
        if not (is_known(self.at) and self.at + 8 <= FIRST_ROOM):
            self.reserve(8)
        write(self.data, self.at, word)
        self.at += 8

    def head(self, tag: int, count: int = 0) -> None:
        self.word(count << 8 | tag)

    def made(self, maker: str, *arguments: Any) -> None:
        self.head(_MADE, _maker_index(maker))
        write_value(self, arguments)


@static
def _maker_index(name: str) -> int:
    return list(MAKERS).index(name)


class Lent(Struct):
    """An array whose items are the buffer at an index among those that the function gives."""

    index: int
    form: Any


class Given(Struct):
    """The argument at a position."""

    position: int


class _Plain(Struct):
    """A table as a plain `dict` or `set`, for the maker of its own class."""

    table: Dict | FrozenSet


def lent(array: Array, index: int) -> Lent:
    return Lent(index, (array.traits.dtype, operate("@shape", array)))


def _once(container: Any) -> None:
    if container.is_written:
        give_up("a result holds one container twice")
    container.is_written = True


@static
def _factory_name(factory: Any) -> str | None:
    cls = factory.cls if type(factory) is Listed else None
    return "" if cls is None else cls.__name__ if cls in (bool, int, float, str, list, tuple, set, dict) else None


def write_value(out: Writer, value: object) -> None:
    if value is None:
        out.head(_NONE)
    elif isinstance(value, bool):
        out.head(_BOOL, int(value))
    elif isinstance(value, (int, float)):
        out.head(_INT if isinstance(value, int) else _FLOAT)
        out.word(value if isinstance(value, int) else instruction("to_bits.f64", value))
    elif isinstance(value, Text):
        out.head(_TEXT, value.size)
        out.reserve(value.size + 8)
        copy(out.data, out.at, value.data, 0, value.size)
        out.at += value.size + 7 & -8
    elif isinstance(value, tuple) and len(value) <= 32:
        out.head(_TUPLE, len(value))
        for part in value:
            write_value(out, part)
    elif isinstance(value, (List, Row, tuple, Iterator, View)):
        _write_sequence(out, value)
    elif isinstance(value, (Dict, Set, FrozenSet, _Plain)):
        _write_table(out, value)
    else:
        _write_made(out, value)


def _write_sequence(out: Writer, value: object) -> None:
    if isinstance(value, List):
        _once(value)
    items = value.items if isinstance(value, (List, Row)) else as_list(value).items
    out.head(_TUPLE if isinstance(value, (Row, tuple)) else _LIST, len(items))
    out.reserve(16 * len(items))
    for at in range(len(items)):
        write_value(out, items[at])


def _write_table(out: Writer, value: Dict | Set | FrozenSet | _Plain) -> None:
    if isinstance(value, DefaultDict):
        name = _factory_name(value.factory) if is_known(value.factory) else ""
        if name is None:
            unsupported()
        out.made("defaultdict", name, _Plain(value))
    elif isinstance(value, (Counter, OrderedDict, FrozenSet)):
        name = (
            "Counter" if isinstance(value, Counter) else "frozenset" if isinstance(value, FrozenSet) else "OrderedDict"
        )
        out.made(name, _Plain(value))
    else:
        table = value.table if isinstance(value, _Plain) else value
        _once(table)
        out.head(_DICT if isinstance(table, Dict) else _SET, table.count)
        for key, item in entries_of(table, ITEMS):
            write_value(out, key)
            if isinstance(table, Dict):
                write_value(out, item)


def _write_made(out: Writer, value: object) -> None:
    if isinstance(value, Money):
        high = digits_of(value.high, 0)
        sign: Any = "-" if value.is_negative else ""
        mark: Any = "E-" if value.exponent < 0 else "E"
        out.made("Decimal", joined(sign, high, digits_of(value.low, 18), mark, digits_of(magnitude(value.exponent))))
    elif isinstance(value, Date):
        out.made("date", value.days)
    elif isinstance(value, (Time, Span)):
        out.made("datetime" if isinstance(value, Time) else "timedelta", value.ticks)
    elif isinstance(value, Range):
        out.made("range", value.start, value.stop, value.step)
    elif isinstance(value, Deque):
        _once(value)
        out.made("deque", iter(value), value.most)  # type: ignore[call-overload]
    elif isinstance(value, Lent):
        out.head(_LENT, value.index)
        write_value(out, value.form)
    elif isinstance(value, Given):
        out.head(_HELD, value.position)
    elif isinstance(value, Record) and out.gives_own is not None:
        note_own()
        out.head(_HELD, value.origin)
    else:
        unsupported()
