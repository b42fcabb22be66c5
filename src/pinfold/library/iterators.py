"""Iterators, ranges, and the lazy built-ins. In a loop, one is a few variables."""

from __future__ import annotations

from typing import Any

from pinfold.library.primitives import (
    Buffer,
    Struct,
    Transient,
    allocate,
    below,
    choose,
    give_up,
    is_known,
    operate,
    overload,
    unsupported,
    without,
)
from pinfold.library.values import DONE, Items, Row

_ENDED = 1 << 62
_MOST_CHOSEN = 8


class Iterator(Transient):
    """Its `__next__` gives an item, or raises `StopIteration`."""

    def __iter__(self) -> Iterator:
        return self

    def __next__(self) -> Any:
        unsupported()


@overload("iter")
def _itself(iterator: Iterator) -> Iterator:
    return iterator


def next_of(iterator: Iterator) -> Any:
    return iterator.__next__()


@overload("next")
def _next(iterator: Iterator, default: Any = DONE, /) -> Any:
    try:
        return next_of(iterator)
    except StopIteration:
        if default is DONE:
            give_up("an iterator has no next item")
        return default


class Forward(Iterator, moving=("at",)):
    """It looks at its sequence for each item, since a list may change meanwhile."""

    sequence: Items
    at: int

    def __next__(self) -> Any:
        items, at = self.sequence.items, self.at
        if at >= len(items):
            self.at = _ENDED
            raise StopIteration
        self.at = at + 1
        return items[at]


class Backward(Iterator, moving=("at",)):
    sequence: Items
    at: int

    def __next__(self) -> Any:
        items, at = self.sequence.items, self.at
        if not below(at, len(items)):
            self.at = -1
            raise StopIteration
        self.at = at - 1
        return items[at]


class Parts(Iterator, moving=("at",)):
    """The items of a short tuple, which stay in registers."""

    parts: Any
    at: int

    def __next__(self) -> Any:
        self.at += 1
        return part_at(self.parts, self.at - 1)


def part_at(parts: tuple[Any, ...], index: int) -> Any:
    """An item of a tuple, or `StopIteration` past its end."""
    for at, part in numbered(parts):
        if index == at:
            return part
    raise StopIteration


def numbered(parts: tuple[Any, ...]) -> tuple[tuple[int, Any], ...]:
    """What `enumerate` gives for a short tuple, as a tuple."""
    pairs: tuple[tuple[int, Any], ...] = ()
    for part in parts:
        pairs = (*pairs, (len(pairs), part))
    return pairs


@overload("iter")
def _iterate(sequence: Items) -> Iterator:
    return Forward(sequence, 0)


@overload("iter")
def _iterate_parts(parts: tuple[Any, ...]) -> Iterator:
    return Parts(parts, 0) if len(parts) <= _MOST_CHOSEN else Forward(Row(operate("!buffer", parts)), 0)


@overload("reversed")
def _reversed(sequence: Items) -> Iterator:
    return Backward(sequence, len(sequence.items) - 1)


@overload("reversed")
def _reversed_parts(parts: tuple[Any, ...]) -> Iterator:
    return _reversed(Row(operate("!buffer", parts)))


class Range(Struct, python=range):
    start: int
    stop: int
    step: int

    @property
    def length(self) -> int:
        step = self.step
        distance = operate("-", self.stop, self.start) if step > 0 else operate("-", self.start, self.stop)
        return choose(distance > 0, (distance - 1) // choose(step > 0, step, -step) + 1, 0)


@overload("range")
def _range_to(stop: int, /) -> Range:
    return Range(0, stop, 1)


@overload("range")
def _range(start: int, stop: int, step: int = 1, /) -> Range:
    if step == 0:
        raise ValueError("range() arg 3 must not be zero")
    operate("abs", operate("-", stop, start))
    return Range(start, stop, step)


class Steps(Iterator, moving=("at",)):
    start: int
    step: int
    count: int
    at: int

    def __next__(self) -> int:
        at = self.at
        if not at < self.count:
            raise StopIteration
        self.at = at + 1
        return self.start + at * self.step


@overload("iter")
def _iterate_range(numbers: Range) -> Iterator:
    return Steps(numbers.start, numbers.step, numbers.length, 0)


@overload("reversed")
def _reversed_range(numbers: Range) -> Iterator:
    count = numbers.length
    return Steps(numbers.start + (count - 1) * numbers.step, -numbers.step, count, 0)


@overload("len")
def _range_length(numbers: Range) -> int:
    return numbers.length


@overload("[]")
def _range_item(numbers: Range, index: int) -> int:
    count = numbers.length
    index = choose(index < 0, index + count, index)
    if not below(index, count):
        raise IndexError("range object index out of range")
    return numbers.start + index * numbers.step


@overload("in")
def _in_range(number: int, numbers: Range) -> bool:
    distance = operate("-", number, numbers.start)
    return operate("%", distance, numbers.step) == 0 and below(operate("//", distance, numbers.step), numbers.length)


class Numbered(Iterator, moving=("count",)):
    source: Iterator
    count: int

    def __next__(self) -> tuple[int, Any]:
        item, count = next_of(self.source), self.count
        self.count = count + 1
        return count, item


@overload("enumerate")
def _enumerate(iterable: Any, start: int = 0) -> Iterator:
    if start > _ENDED - 1:
        give_up("a count may pass 64 bits")
    return Numbered(iter(iterable), start)


def iterators_of(iterables: tuple[Any, ...]) -> tuple[Any, ...]:
    made: tuple[Any, ...] = ()
    for each in iterables:
        made = (*made, iter(each))
    return made


def next_of_each(sources: tuple[Any, ...]) -> tuple[Any, ...]:
    row: tuple[Any, ...] = ()
    for each in sources:
        row = (*row, next_of(each))
    return row


class Zipped(Iterator):
    sources: tuple[Any, ...]

    def __next__(self) -> tuple[Any, ...]:
        return next_of_each(self.sources)


@overload("zip")
def _zip(first: Any, /, *others: Any) -> Iterator:
    return Zipped(iterators_of((first, *others)))


class Mapped(Iterator):
    function: Any
    sources: tuple[Any, ...]

    def __next__(self) -> Any:
        return self.function(*next_of_each(self.sources))


@overload("map")
def _map(function: Any, first: Any, /, *others: Any) -> Iterator:
    return Mapped(function, iterators_of((first, *others)))


class Filtered(Iterator):
    test: Any
    source: Iterator

    def __next__(self) -> Any:
        while True:
            item = next_of(self.source)
            if item if self.test is None else self.test(item):
                return item


@overload("filter")
def _filter(test: Any, iterable: Any, /) -> Iterator:
    return Filtered(test, iter(iterable))


class Generated(Iterator, moving=("is_over",)):
    """A generator expression. `step` is the function that gives its next item."""

    step: Any
    is_over: bool

    def __next__(self) -> Any:
        if self.is_over:
            raise StopIteration
        self.is_over = True
        item = self.step()
        if item is DONE:
            raise StopIteration
        self.is_over = False
        return without(item, DONE)


@overload("!generator")
def _generator(step: Any) -> Iterator:
    return Generated(step, False)


@overload("!buffer")
def _buffer_of(parts: tuple[Any, ...]) -> Buffer[Any]:
    """The items of a tuple, in a new buffer."""
    if is_known(parts) and len(parts) > _MOST_CHOSEN and operate("!is_uniform", parts):
        return operate("!constants", parts)
    items = allocate(len(parts))
    _fill(items, 0, parts)
    return items


def _fill(items: Buffer[Any], at: int, parts: tuple[Any, ...]) -> None:
    if len(parts) > 2 * _MOST_CHOSEN:
        _fill(items, at, parts[: len(parts) // 2])
        _fill(items, at + len(parts) // 2, parts[len(parts) // 2 :])
        return
    for part in parts:
        items[at] = part
        at += 1
