"""Truth, equality, order and hashing of what is neither a number nor a time, and the searches that stand on them."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

from pinfold.library.iterators import Iterator, Range, numbered
from pinfold.library.lists import FrozenList, List, bound, items_in, pop, python_class
from pinfold.library.primitives import give_up, instruction, operate, overload, pure, read, static, unsupported
from pinfold.library.utf8 import compare, occurs_at, word_of
from pinfold.library.values import Closure, Date, Items, Money, Row, Span, Text, Time, Zoned
from pinfold.packs.values.internals import Listed

_MIXER = 0x9E3779B97F4A7C15
_FAMILIES = {
    **dict.fromkeys((bool, int, float, Decimal), "number"), **dict.fromkeys((str, date, datetime), "text or time"),
    NoneType: "None", timedelta: "duration", list: "list", tuple: "tuple", dict: "dict", set: "set", frozenset: "set",
}  # fmt: skip
"""Values of two families are never equal. To compare a date with a string is an error."""


@overload("bool")
def _truth(value: object) -> bool:
    if value is None:
        return False
    if isinstance(value, Text):
        return value.size > 0
    if isinstance(value, Money):
        return value.high | value.low != 0
    return isinstance(value, (Iterator, Closure, Zoned)) or operate("!size", value) > 0


@overload("!size")
def _size(value: Items | tuple[Any, ...] | Range) -> int:
    return operate("len", value)


def refuse_nan(value: object) -> None:
    """In a container, whether NaN equals NaN depends on which object it is."""
    if isinstance(value, float) and value != value:
        give_up("a container holds NaN")


def is_equal(first: Any, second: Any) -> bool:
    """The equality of items."""
    if first == second:
        return True
    refuse_nan(first)
    refuse_nan(second)
    return False


@overload("==")
def _equal_texts(first: Text, second: Text) -> bool:
    return first.size == second.size and occurs_at(first, 0, second)


@overload("==")
def _equal_parts(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    if len(first) != len(second):
        return False
    for at, part in numbered(first):
        if not is_equal(part, second[at]):
            return False
    return True


@overload("==")
def _equal_sequences(first: Items | tuple[Any, ...], second: Items | tuple[Any, ...]) -> bool:
    if python_class(first) is not python_class(second):
        return False
    one, other = items_in(first), items_in(second)
    if len(one) != len(other):
        return False
    for at in range(len(one)):
        if not is_equal(one[at], other[at]):
            return False
    return True


@static
def _are_unlike(first: type, second: type) -> bool:
    if NoneType in (first, second):
        return first is not second
    return first in _FAMILIES and second in _FAMILIES and _FAMILIES[first] != _FAMILIES[second]


@overload("!==")
def _equal_otherwise(first: object, second: object) -> bool:
    if first is None and second is None:
        return True
    if not _are_unlike(python_class(first), python_class(second)):
        unsupported()
    return False


@overload("!=")
def _unequal(first: object, second: object) -> bool:
    return not first == second  # noqa: SIM201


@overload("< <= > >=", takes_spelling=True)
def _order_texts(spelling: str, first: Text, second: Text) -> bool:
    return operate(spelling, compare(first, second), 0)


@overload("< <= > >=", takes_spelling=True)
def _order_parts(spelling: str, first: tuple[Any, ...], second: tuple[Any, ...]) -> Any:
    for at, part in numbered(first[: len(second)]):
        if not is_equal(part, second[at]):
            return operate(spelling, part, second[at])
    return operate(spelling, len(first), len(second))


@overload("< <= > >=", takes_spelling=True)
def _order_sequences(spelling: str, first: Items | tuple[Any, ...], second: Items | tuple[Any, ...]) -> Any:
    if python_class(first) is not python_class(second):
        unsupported()
    one, other = items_in(first), items_in(second)
    for at in range(min(len(one), len(other))):
        if not is_equal(one[at], other[at]):
            return operate(spelling, one[at], other[at])
    return operate(spelling, len(one), len(other))


def _mixed(so_far: int, word: int) -> int:
    return (so_far ^ so_far >> 32 ^ word) * _MIXER


@pure
def _hash_rest(text: Text, so_far: int) -> int:
    for at in range(8, text.size - 8, 8):
        so_far = _mixed(so_far, read(text.data, at))
    return _mixed(so_far, read(text.data, text.size - 8))


def hash_of(value: object) -> int:
    """A word whose high bits are well mixed, and that is the same for equal values."""
    if isinstance(value, int):
        return int(value) * _MIXER
    if isinstance(value, Text):
        head = _mixed(value.size, word_of(value, 0))
        return head if value.size <= 8 else _hash_rest(value, head)
    if isinstance(value, float):
        refuse_nan(value)
        is_whole = -(2.0**63) <= value < 2.0**63 and instruction("trunc.f64", value) == value
        return hash_of(int(value)) if is_whole else _mixed(instruction("to_bits.f64", value), 0)
    if isinstance(value, (tuple, Row)):
        so_far = 1
        for part in value:
            so_far = _mixed(so_far, hash_of(part))
        return so_far
    if isinstance(value, (Time, Span)):
        return _mixed(value.ticks, 0)
    if isinstance(value, Date):
        return hash_of(value.days)
    if value is not None:
        unsupported()
    return 0


def position(sequence: Any, wanted: Any, start: int = 0, stop: int = 1 << 62) -> int:
    """The index of the first item that equals a value, or -1."""
    at = 0
    for item in sequence:
        if start <= at < stop and is_equal(item, wanted):
            return at
        at += 1
    return -1


@overload("in")
def among(wanted: Any, iterable: Items | tuple[Any, ...] | Iterator) -> bool:
    for item in iterable:
        if is_equal(item, wanted):
            return True
    return False


@overload(".index")
def _index(sequence: Items | tuple[Any, ...], wanted: Any, start: int = 0, stop: int = 1 << 62, /) -> int:
    count = operate("len", sequence)
    found = position(sequence, wanted, bound(start, count, 0), bound(stop, count, 0))
    if found < 0:
        give_up("a value is not in the list")
    return found


@overload(".count")
def occurrences(sequence: Items | tuple[Any, ...], wanted: Any, /) -> int:
    count = 0
    for item in sequence:
        count += int(is_equal(item, wanted))
    return count


@overload(".remove")
def _remove(items: List, wanted: Any, /) -> None:
    pop(items, _index(items, wanted))


@overload("!holds_none")
def _holds_none(iterable: object) -> bool:
    if isinstance(iterable, (List, FrozenList, tuple, Row)):
        for item in iterable:
            if item is None:
                return True
    return False


@overload("== !is")
@static
def _same_built_in(first: Listed, second: Listed) -> bool:
    return first is second


@overload("!is")
def _identical(first: object, second: object) -> bool:
    if python_class(first) is not python_class(second):
        return False
    if not isinstance(first, (bool, NoneType)):
        unsupported()
    return first == second
